//! Selection networks: fixed lists of comparisons, which put many windows in order at once.

use std::ops::Range;

use multiversion::multiversion;

use super::{
    super::{Ordered, split},
    Choice,
};

/// The windows that go through a network together.
pub const LANES: usize = 64;

/// Each comparison leaves the lesser value at its first position, and the greater at its second.
#[derive(Debug)]
pub struct Network(Vec<[u16; 2]>);

impl Network {
    /// Batcher's odd-even merge sort, without the comparisons on which no wanted position depends.
    pub fn new(points: usize, wanted: &[usize]) -> Self {
        let mut comparisons = Vec::new();
        for run in (0..points.next_power_of_two().ilog2()).map(|power| 1usize << power) {
            for gap in (0..=run.ilog2()).rev().map(|power| 1usize << power) {
                let lows = (gap % run..points).step_by(2 * gap).flat_map(|first| first..first + gap);
                let is_merged = |&low: &usize| low + gap < points && low / (2 * run) == (low + gap) / (2 * run);
                comparisons.extend(lows.filter(is_merged).map(|low| [low as u16, (low + gap) as u16]));
            }
        }
        let mut matters = vec![false; points];
        wanted.iter().for_each(|&position| matters[position] = true);
        comparisons.reverse();
        comparisons.retain(|pair| {
            let [low, high] = pair.map(usize::from);
            let is_needed = matters[low] || matters[high];
            (matters[low], matters[high]) = (is_needed, is_needed);
            is_needed
        });
        comparisons.reverse();
        Self(comparisons)
    }

    pub fn comparisons(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn bytes(&self) -> u64 {
        (self.0.capacity() * size_of::<[u16; 2]>()) as u64
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2"))]
pub fn select<K: Ordered>(
    network: &Network,
    choice: Choice,
    memory: &mut [K],
    target: Range<usize>,
    starts: &[usize],
    workspace: &mut [K],
) {
    let (results, operands) = split(memory, target);
    let rows = &mut workspace.as_chunks_mut::<LANES>().0[..starts.len()];
    let [lower, upper] = choice.positions(starts.len());
    for (block, results) in results.chunks_mut(LANES).enumerate() {
        // A NaN is counted, and then sorted to the end.
        let mut missing = [0u32; LANES];
        for (row, &start) in rows.iter_mut().zip(starts) {
            let run = &operands.run(start)[block * LANES..];
            let values: [K; LANES] = match run.first_chunk() {
                Some(values) => *values,
                None => std::array::from_fn(|lane| run[lane.min(run.len() - 1)]),
            };
            for lane in 0..LANES {
                missing[lane] += u32::from(values[lane].is_missing());
                row[lane] = if values[lane] < K::GREATEST { values[lane] } else { K::GREATEST };
            }
        }
        for pair in &network.0 {
            let [low, high] = pair.map(usize::from);
            let (mut lesser, mut greater) = (rows[low], rows[high]);
            for lane in 0..LANES {
                let (a, b) = (lesser[lane], greater[lane]);
                lesser[lane] = if a < b { a } else { b };
                greater[lane] = if a > b { a } else { b };
            }
            (rows[low], rows[high]) = (lesser, greater);
        }
        if lower == upper && missing == [0; LANES] {
            results.copy_from_slice(&rows[upper][..results.len()]);
            continue;
        }
        for (lane, result) in results.iter_mut().enumerate() {
            *result = choice.counted(starts.len(), missing[lane] as usize).map_or(K::MISSING, |points| {
                let [lower, upper] = choice.positions(points);
                if lower == upper { rows[upper][lane] } else { rows[lower][lane].mean(rows[upper][lane]) }
            });
        }
    }
}
