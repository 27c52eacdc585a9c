//! Sets of points, as lists of boxes.

use crate::arrays::Region;

pub fn points(region: &Region) -> u128 {
    region.iter().map(|side| u128::from(side.end.saturating_sub(side.start))).product()
}

fn overlap(a: &Region, b: &Region) -> bool {
    a.iter().zip(b).all(|(a, b)| a.start.max(b.start) < a.end.min(b.end))
}

/// A box of `wanted` that none of `held` has, if there is one.
pub fn uncovered(wanted: &Region, held: &[Region]) -> Option<Region> {
    let Some(first) = held.iter().position(|cover| overlap(wanted, cover)) else {
        return (points(wanted) > 0).then(|| wanted.clone());
    };
    // Peels off what sticks out of this cover, axis by axis, and looks for it among the later ones.
    let mut inner = wanted.clone();
    for (axis, cover) in held[first].iter().enumerate() {
        let side = inner[axis].clone();
        for outside in [side.start..cover.start, cover.end..side.end].into_iter().filter(|part| !part.is_empty()) {
            inner[axis] = outside;
            if let Some(gap) = uncovered(&inner, &held[first + 1..]) {
                return Some(gap);
            }
        }
        inner[axis] = side.start.max(cover.start)..side.end.min(cover.end);
    }
    None
}

/// Boxes that do not overlap. Those that together make a box are joined, so a sweep in order keeps only a few.
#[derive(Clone, Debug, Default)]
pub struct Patchwork(pub Vec<Region>);

impl Patchwork {
    /// Adds a box, unless some of it is there already.
    pub fn add(&mut self, mut region: Region) -> bool {
        if self.0.iter().any(|patch| overlap(patch, &region)) {
            return false;
        }
        while let Some((index, axis)) =
            self.0.iter().enumerate().find_map(|(i, patch)| Some((i, seam(patch, &region)?)))
        {
            let side = &self.0.swap_remove(index)[axis];
            region[axis] = side.start.min(region[axis].start)..side.end.max(region[axis].end);
        }
        self.0.push(region);
        true
    }

    /// Adds whatever of a box is not there yet.
    pub fn include(&mut self, region: &Region) {
        while let Some(gap) = uncovered(region, &self.0) {
            self.add(gap);
        }
    }
}

/// The axis along which two boxes join into one.
fn seam(a: &Region, b: &Region) -> Option<usize> {
    let mut differing = (0..a.len()).filter(|&axis| a[axis] != b[axis]);
    let axis = differing.next()?;
    (differing.next().is_none() && (a[axis].end == b[axis].start || b[axis].end == a[axis].start)).then_some(axis)
}

/// `[0:4, 8:16]`, as NumPy would slice it.
pub fn slices(region: &Region) -> String {
    format!("[{}]", itertools::join(region.iter().map(|side| format!("{}:{}", side.start, side.end)), ", "))
}
