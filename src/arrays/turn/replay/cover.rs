//! Which elements of a box have arrived, kept as a few disjoint boxes.
//!
//! A box that continues the last one is merged with it. Boxes that arrive in any nested order then
//! leave a few for each axis, however many there were.

use std::ops::Range;

use itertools::{Itertools, izip};

use crate::arrays::Region;

pub const MAX_FRAGMENTS: usize = 1024;

#[derive(Clone, Debug)]
pub struct Cover {
    fragments: Vec<Region>,
    /// The elements that have not arrived.
    pub missing: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Flaw {
    /// Some of the elements had arrived already.
    Twice,
    /// The order leaves more than [`MAX_FRAGMENTS`] boxes to remember.
    Scattered,
}

impl Cover {
    pub fn new(elements: u64) -> Self {
        Self { fragments: Vec::new(), missing: elements }
    }

    /// Adds a region, which must lie within the box.
    pub fn add(&mut self, mut region: Region) -> Result<(), Flaw> {
        if region.iter().any(Range::is_empty) {
            return Ok(());
        }
        let meets =
            |seen: &Region| izip!(seen, &region).all(|(seen, new)| seen.start < new.end && new.start < seen.end);
        if self.fragments.iter().any(meets) {
            return Err(Flaw::Twice);
        }
        self.missing -= region.iter().map(|range| range.end - range.start).product::<u64>();
        while let Some(last) = self.fragments.last()
            && let Ok(axis) = (0..region.len()).filter(|&axis| last[axis] != region[axis]).exactly_one()
            && last[axis].end == region[axis].start
        {
            let start = last[axis].start;
            region[axis].start = start;
            self.fragments.pop();
        }
        self.fragments.push(region);
        if self.fragments.len() > MAX_FRAGMENTS { Err(Flaw::Scattered) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arrays::tiles;

    #[test]
    fn memory_does_not_grow_with_the_boxes() {
        let mut cover = Cover::new(41 * 50 * 33);
        for outer in tiles(vec![0..41, 0..50, 0..33], vec![7, 9, 10]) {
            for inner in tiles(outer, vec![2, 4, 3]) {
                assert_eq!(cover.add(inner), Ok(()));
                assert!(cover.fragments.len() <= 6);
            }
        }
        assert_eq!((cover.missing, cover.fragments.len()), (0, 1));
    }

    #[test]
    fn one_shared_element_is_seen() {
        let mut cover = Cover::new(100);
        assert_eq!(cover.add(vec![0..3, 0..3]), Ok(()));
        assert_eq!(cover.add(vec![3..9, 2..9]), Ok(()));
        assert_eq!(cover.add(vec![2..3, 2..9]), Err(Flaw::Twice));
    }
}
