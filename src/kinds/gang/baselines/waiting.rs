//! A queue that finds the first job that fits without reading all those before it.

/// Two amounts that a job needs.
type Needs = [u64; 2];

const ABSENT: Needs = [u64::MAX; 2];

/// A complete binary tree whose leaves are the places in the queue. A node holds the least of each need below it.
pub struct Waiting {
    nodes: Vec<Needs>,
    leaves: usize,
}

impl Waiting {
    pub fn new(places: usize) -> Self {
        let leaves = places.next_power_of_two();
        Self { nodes: vec![ABSENT; 2 * leaves], leaves }
    }

    pub fn insert(&mut self, place: usize, needs: Needs) {
        let mut node = self.leaves + place;
        self.nodes[node] = needs;
        while node > 1 {
            node /= 2;
            self.nodes[node] = [0, 1].map(|need| self.nodes[2 * node][need].min(self.nodes[2 * node + 1][need]));
        }
    }

    pub fn remove(&mut self, place: usize) {
        self.insert(place, ABSENT);
    }

    /// The first place whose job `fits`, which must also hold for any smaller needs.
    pub fn first(&self, fits: impl Fn(Needs) -> bool) -> Option<usize> {
        self.first_below(1, &fits)
    }

    fn first_below(&self, node: usize, fits: &impl Fn(Needs) -> bool) -> Option<usize> {
        if self.nodes[node] == ABSENT || !fits(self.nodes[node]) {
            return None;
        }
        if node >= self.leaves {
            return Some(node - self.leaves);
        }
        self.first_below(2 * node, fits).or_else(|| self.first_below(2 * node + 1, fits))
    }
}
