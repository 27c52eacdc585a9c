//! Medians and percentiles, by whichever of three methods is quickest. All are exact.

mod histogram;
mod network;

use std::{cmp::Ordering, ops::Range};

pub use histogram::Levels;
use network::Network;

use super::{Call, Offset, Ordered, Real, Stage, Tap, price_of_taps};
use crate::{arrays::StencilFigures, base::error::Result};

/// A network grows as n log² n, and past this many points its vectors no longer make up for that.
const LARGEST_NETWORK: usize = 2048;
/// The price of a comparison of two vectors, of a point that `select_nth` handles, and of a change to a histogram.
const COMPARISON: u64 = 4;
const SELECTION: u64 = 200;
const COUNT: u64 = 80;

/// Which of a window's points to take, once they are in order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Choice {
    pub percent: f64,
    /// Whether an even number of points gives the mean of the middle pair. If not, it gives the upper one.
    pub averages: bool,
    pub skips_nan: bool,
}

impl Choice {
    /// The two positions, mostly the same, whose mean is wanted among so many points.
    fn positions(self, points: usize) -> [usize; 2] {
        let upper = ((points as f64 * self.percent / 100.0) as usize).min(points - 1);
        [if self.averages { (points - 1) / 2 } else { upper }, upper]
    }

    /// How many of a window's points count, unless its NaNs make the result NaN.
    fn counted(self, points: usize, missing: usize) -> Option<usize> {
        (missing == 0 || (self.skips_nan && missing < points)).then_some(points - missing)
    }
}

/// What is known of an operand's values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Domain {
    Floats,
    /// Whole numbers, few enough for a histogram.
    Levels(Levels),
    /// 64-bit integers, whose bits lie in the place of float64.
    WideIntegers,
}

#[derive(Debug)]
pub struct Rank {
    taps: Vec<Tap>,
    choice: Choice,
    domain: Domain,
    network: Option<Network>,
}

impl Rank {
    pub fn new(choice: Choice, offsets: &[Offset], domain: Domain) -> Self {
        let points = offsets.len();
        let wanted = if choice.skips_nan { (0..points).collect() } else { choice.positions(points).to_vec() };
        let network = (points <= LARGEST_NETWORK).then(|| Network::new(points, &wanted));
        Self { taps: offsets.iter().map(|&offset| Tap { operand: 0, offset }).collect(), choice, domain, network }
    }

    fn sorting_price(&self) -> u64 {
        let by_network = self.network.as_ref().map(|network| COMPARISON * network.comparisons());
        by_network.unwrap_or(SELECTION * self.taps.len() as u64)
    }

    /// The levels of a histogram, if one can serve and may be the quickest.
    fn levels(&self) -> Option<Levels> {
        let [lower, upper] = self.choice.positions(self.taps.len());
        match self.domain {
            Domain::Levels(levels) if lower == upper && histogram_price(1) < self.sorting_price() => Some(levels),
            _ => None,
        }
    }

    fn apply<T: Real>(&self, call: Call<T>) {
        let Call { memory, target, starts, workspace, .. } = call;
        let (memory, workspace) = memory.split_at_mut(workspace);
        if let Some(levels) = self.levels() {
            let sliding = histogram::Sliding::new(starts);
            if histogram_price(sliding.rows()) < self.sorting_price() {
                let [position, _] = self.choice.positions(starts.len());
                return sliding.select(levels, position, memory, target, bytemuck::cast_slice_mut(workspace));
            }
        }
        if self.domain == Domain::WideIntegers {
            self.sort::<i64>(bytemuck::cast_slice_mut(memory), target, starts, bytemuck::cast_slice_mut(workspace));
        } else {
            self.sort(memory, target, starts, workspace);
        }
    }

    fn sort<K: Ordered>(&self, memory: &mut [K], target: Range<usize>, starts: &[usize], workspace: &mut [K]) {
        if let Some(network) = &self.network {
            return network::select(network, self.choice, memory, target, starts, workspace);
        }
        let order = |a: &K, b: &K| a.partial_cmp(b).unwrap_or(Ordering::Equal);
        for (index, result) in target.enumerate() {
            let mut present = 0;
            for start in starts {
                workspace[present] = memory[start + index];
                present += usize::from(!workspace[present].is_missing());
            }
            memory[result] = self.choice.counted(starts.len(), starts.len() - present).map_or(K::MISSING, |points| {
                let [lower, upper] = self.choice.positions(points);
                let (below, &mut value, _) = workspace[..points].select_nth_unstable_by(upper, order);
                if lower == upper { value } else { below.select_nth_unstable_by(lower, order).1.mean(value) }
            });
        }
    }
}

/// Each row of the window loses a point and gains one, and the search for the new value costs about four rows more.
fn histogram_price(rows: usize) -> u64 {
    2 * COUNT * (rows as u64 + 4)
}

impl Stage for Rank {
    fn taps(&self) -> &[Tap] {
        &self.taps
    }

    fn workspace(&self, _run: u64) -> u64 {
        let sorting = self.taps.len() * if self.network.is_some() { network::LANES } else { 1 };
        sorting.max(self.levels().map_or(0, Levels::counters)) as u64
    }

    fn records(&self) -> u64 {
        self.network.as_ref().map_or(0, Network::bytes)
    }

    fn price(&self, figures: &StencilFigures, axes: usize) -> u64 {
        let sorting = price_of_taps(&self.taps, figures, axes) + self.sorting_price();
        let continues = |pair: &[Tap]| {
            (0..axes).all(|axis| pair[1].offset[axis] - pair[0].offset[axis] == i32::from(axis + 1 == axes))
        };
        let rows = 1 + self.taps.windows(2).filter(|pair| !continues(pair)).count();
        self.levels().map_or(sorting, |_| sorting.min(histogram_price(rows)))
    }

    fn apply_f32(&self, call: Call<f32>) -> Result<()> {
        self.apply(call);
        Ok(())
    }

    fn apply_f64(&self, call: Call<f64>) -> Result<()> {
        self.apply(call);
        Ok(())
    }
}
