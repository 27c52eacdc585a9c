//! Which indices of the input go into which index of the output. A window or a group on one axis is a *bin*.

use std::{ops::Range, sync::Arc};

use itertools::{Either, Itertools, izip};

use crate::arrays::Region;

/// The bins of one axis.
#[derive(Clone, Debug)]
pub struct Axis {
    /// The indices below this one are in use.
    pub extent: u64,
    pub bins: u64,
    /// The most indices in a bin, and at least 1. Without groups, it is the window's side.
    pub widest: u64,
    pub groups: Option<Arc<Groups>>,
}

#[derive(Debug)]
pub struct Groups {
    /// The distinct labels, in rising order.
    pub labels: Vec<i64>,
    pub bin_of: Vec<u32>,
    /// The indices, by bin and then in rising order, and where each bin starts among them.
    members: Vec<u32>,
    starts: Vec<u32>,
}

/// The bins of every axis.
#[derive(Clone, Debug)]
pub struct Binning(pub Vec<Axis>);

impl Groups {
    pub fn new(each: &[i64]) -> Self {
        let members = (0..each.len() as u32).sorted_by_key(|&index| each[index as usize]).collect_vec();
        let (mut labels, mut starts, mut bin_of) = (Vec::new(), Vec::new(), vec![0; each.len()]);
        for (rank, &index) in members.iter().enumerate() {
            let label = each[index as usize];
            if labels.last() != Some(&label) {
                labels.push(label);
                starts.push(rank as u32);
            }
            bin_of[index as usize] = labels.len() as u32 - 1;
        }
        starts.push(each.len() as u32);
        Self { labels, bin_of, members, starts }
    }

    fn members(&self, bins: &Range<u64>) -> &[u32] {
        &self.members[self.starts[bins.start as usize] as usize..self.starts[bins.end as usize] as usize]
    }
}

impl Axis {
    pub fn windows(length: u64, side: u64, trims: bool) -> Self {
        let extent = if trims { length - length % side } else { length };
        Self { extent, bins: extent.div_ceil(side), widest: side.min(extent).max(1), groups: None }
    }

    /// One bin, even if the axis is empty.
    pub fn whole(length: u64) -> Self {
        Self { extent: length, bins: 1, widest: length.max(1), groups: None }
    }

    pub fn grouped(groups: Arc<Groups>) -> Self {
        let widest = groups.starts.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(1).into();
        Self { extent: groups.bin_of.len() as u64, bins: groups.labels.len() as u64, widest, groups: Some(groups) }
    }

    /// The side of the least blocks that cut no bin.
    pub fn grain(&self) -> u64 {
        if self.groups.is_some() { self.extent.max(1) } else { self.widest }
    }

    /// Indices among which are all those of these bins. With windows there are no others.
    pub fn span(&self, bins: &Range<u64>) -> Range<u64> {
        match self.groups {
            Some(_) => 0..self.extent,
            None => self.extent.min(bins.start * self.widest)..self.extent.min(bins.end * self.widest),
        }
    }

    /// Bins among which are all those of these indices. With windows there are no others.
    pub fn bins_of(&self, indices: &Range<u64>) -> Range<u64> {
        match self.groups {
            Some(_) => 0..self.bins,
            None if indices.start >= self.extent => self.bins..self.bins,
            None => indices.start / self.widest..self.bins.min(indices.end.div_ceil(self.widest)),
        }
    }

    /// The indices of a bin that lie in a range, in rising order.
    pub fn members(&self, bin: u64, within: &Range<u64>) -> impl Iterator<Item = u64> {
        let Some(groups) = &self.groups else {
            let span = self.span(&(bin..bin + 1));
            return Either::Left(span.start.max(within.start)..span.end.min(within.end));
        };
        let all = groups.members(&(bin..bin + 1));
        let below = |end: u64| all.partition_point(|&index| u64::from(index) < end);
        Either::Right(all[below(within.start)..below(within.end)].iter().map(|&index| index.into()))
    }

    /// The longest runs of indices that are in these bins, in rising order.
    pub fn stretches(&self, bins: &Range<u64>) -> Vec<Range<u64>> {
        let Some(groups) = &self.groups else {
            return Some(self.span(bins)).into_iter().filter(|span| !span.is_empty()).collect();
        };
        let indices = groups.members(bins).iter().sorted_unstable().map(|&index| u64::from(index));
        let join = |a: Range<u64>, b: Range<u64>| if a.end == b.start { Ok(a.start..b.end) } else { Err((a, b)) };
        indices.map(|index| index..index + 1).coalesce(join).collect()
    }
}

impl Binning {
    pub fn each(&self, of_axis: impl Fn(&Axis) -> u64) -> Vec<u64> {
        self.0.iter().map(of_axis).collect()
    }

    pub fn elements_in_use(&self) -> u64 {
        self.0.iter().map(|axis| axis.extent).product()
    }

    /// The most values that go into one result.
    pub fn largest_window(&self) -> u64 {
        self.0.iter().map(|axis| axis.widest).product()
    }

    pub fn bins_of(&self, region: &[Range<u64>]) -> Region {
        izip!(&self.0, region).map(|(axis, indices)| axis.bins_of(indices)).collect()
    }

    /// The sides of the results of a box that starts at a corner of a window.
    pub fn shrink(&self, sides: &[u64]) -> Vec<u64> {
        izip!(&self.0, sides).map(|(axis, &side)| axis.bins_of(&(0..side)).end.max(1)).collect()
    }
}
