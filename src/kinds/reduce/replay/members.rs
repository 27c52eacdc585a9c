//! The elements of the input that belong to a tile.
//!
//! Along a grouped axis they are scattered. Counted by their rank among the tile's own, they fill a box again.

use std::ops::Range;

use itertools::izip;

use super::super::problem::Problem;
use crate::arrays::Region;

pub struct Members<'a> {
    problem: &'a Problem,
    /// The groups that were last asked about, and their indices in rising order.
    groups: Range<u64>,
    indices: Vec<u64>,
}

impl<'a> Members<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        Self { problem, groups: 0..0, indices: Vec::new() }
    }

    pub fn count(&mut self, tile: &Region) -> u64 {
        self.look_up(tile);
        let along = izip!(&self.problem.binning().0, tile).map(|(axis, bins)| match axis.groups {
            Some(_) => self.indices.len() as u64,
            None => axis.extent.min(bins.end * axis.widest).saturating_sub(bins.start * axis.widest),
        });
        along.product()
    }

    /// The ranks of a slab's elements, if all of them belong to the tile.
    pub fn ranks(&mut self, tile: &Region, slab: &Region) -> Option<Region> {
        self.look_up(tile);
        let along = izip!(&self.problem.binning().0, tile, slab).map(|(axis, bins, slab)| {
            if axis.groups.is_none() {
                let ends_in_time = slab.end <= axis.extent && slab.end.div_ceil(axis.widest) <= bins.end;
                return (bins.start <= slab.start / axis.widest && ends_in_time).then(|| slab.clone());
            }
            let [first, end] =
                [slab.start, slab.end].map(|end| self.indices.partition_point(|&index| index < end) as u64);
            (end - first == slab.end - slab.start).then_some(first..end)
        });
        along.collect()
    }

    /// The ranks of the tile's elements whose index on one axis is in a range.
    pub fn within(&mut self, tile: &Region, cut_axis: usize, indices: Range<u64>) -> Region {
        self.look_up(tile);
        let along = izip!(&self.problem.binning().0, tile).enumerate().map(|(position, (axis, bins))| {
            let wanted = if position == cut_axis { [indices.start, indices.end] } else { [0, u64::MAX] };
            let [first, end] = wanted.map(|index| match axis.groups {
                Some(_) => self.indices.partition_point(|&own| own < index) as u64,
                None => index.clamp(bins.start * axis.widest, bins.end * axis.widest).min(axis.extent),
            });
            first..end
        });
        along.collect()
    }

    fn look_up(&mut self, tile: &Region) {
        for (axis, bins) in izip!(&self.problem.binning().0, tile) {
            if axis.groups.is_some() && *bins != self.groups {
                self.groups = bins.clone();
                self.indices.clear();
                bins.clone().for_each(|bin| self.indices.extend(axis.members(bin, &(0..axis.extent))));
                self.indices.sort_unstable();
            }
        }
    }
}
