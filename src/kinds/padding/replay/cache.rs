//! A set-associative cache that evicts the least recently used line of a set.

use crate::kinds::padding::problem;

pub enum Access {
    Hit,
    Miss { set: usize },
}

/// An array's number, and a line's. Lines of different arrays always count as different.
type Tag = (usize, u64);

pub struct Cache {
    line_bytes: u64,
    ways: usize,
    /// Each set's lines, with the most recently used last.
    sets: Vec<Vec<Tag>>,
}

impl Cache {
    pub fn new(cache: &problem::Cache) -> Self {
        Self { line_bytes: cache.line.0, ways: cache.ways.0 as usize, sets: vec![Vec::new(); cache.sets() as usize] }
    }

    pub fn touch(&mut self, array: usize, address: u64) -> Access {
        let line = address / self.line_bytes;
        let set = (line % self.sets.len() as u64) as usize;
        let held = &mut self.sets[set];
        if let Some(way) = held.iter().rposition(|&tag| tag == (array, line)) {
            held[way..].rotate_left(1);
            return Access::Hit;
        }
        if held.len() == self.ways {
            held.remove(0);
        }
        held.push((array, line));
        Access::Miss { set }
    }
}
