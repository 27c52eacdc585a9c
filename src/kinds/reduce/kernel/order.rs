//! The statistics that need all of a window's values at once. A thread gathers a few windows into its lane.

use std::{cmp, sync::Mutex};

use bytemuck::cast_slice_mut;

use super::{
    super::problem::Problem,
    Kernel, PIECE, Reduce,
    convert::{Conversions, Value},
    walk::Walk,
};

pub struct Ordering<V, P> {
    /// Gets at least one value and no NaN, and may reorder them.
    pick: P,
    conversions: Conversions<V>,
    skipna: bool,
    window: usize,
    lanes: [usize; 2],
}

/// The part of a lane that has one window's values.
#[derive(Clone, Copy, Default)]
struct Gathered {
    end: usize,
    has_nan: bool,
}

impl<V: Value, P: Fn(&mut [V]) -> V + Send + Sync + 'static> Ordering<V, P> {
    pub fn kernel(problem: &Problem, conversions: Conversions<V>, pick: P) -> Kernel {
        let window = problem.binnings.first().map_or(1, |binning| binning.largest_window()) as usize;
        let lanes = problem.lanes().map(|size| size as usize);
        Kernel::Ordering(Box::new(Self { pick, conversions, skipna: problem.fields.skipna, window, lanes }))
    }
}

impl<V: Value, P: Fn(&mut [V]) -> V + Send + Sync> Reduce for Ordering<V, P> {
    fn reduce(&self, walk: &Walk, results: &mut [u8], lanes: &mut [u8]) {
        let ([count, lane_bytes], size) = (self.lanes, self.conversions.result_size);
        let lanes: Vec<Mutex<&mut [V]>> =
            lanes.chunks_mut(lane_bytes).take(count).map(|lane| Mutex::new(cast_slice_mut(lane))).collect();
        let start = || {
            let lane = &lanes[rayon::current_thread_index().unwrap_or(0) % lanes.len()];
            (lane.lock().expect("no thread has failed"), [V::zeroed(); PIECE], [Gathered::default(); PIECE])
        };
        // An odd stride keeps windows whose size is a power of two out of one set of the cache.
        let words = lane_bytes / size_of::<V>();
        let stride = words.min(if self.window > PIECE { (self.window + 8) | 1 } else { self.window | 1 });
        let longest = PIECE.min(words / stride);
        walk.for_each_segment((results, size), longest, start, |(lane, values, windows), segment, results| {
            let (lane, windows): (&mut [V], _) = (lane, &mut windows[..results.len() / size]);
            for (index, window) in windows.iter_mut().enumerate() {
                *window = Gathered { end: index * stride, has_nan: false };
            }
            walk.for_each_piece(segment, &self.conversions, values, |piece| {
                piece.spread(windows, |window, values, _| {
                    for &value in values {
                        lane[window.end] = value;
                        window.end += usize::from(!value.is_nan());
                        window.has_nan |= value.is_nan();
                    }
                });
            });
            for (index, (window, result)) in windows.iter().zip(values.iter_mut()).enumerate() {
                let all = &mut lane[index * stride..window.end];
                let has_result = !all.is_empty() && (self.skipna || !window.has_nan);
                *result = V::MISSING.filter(|_| !has_result).unwrap_or_else(|| (self.pick)(all));
            }
            self.conversions.encode(&values[..windows.len()], results);
        });
    }

    fn has_overflowed(&self) -> bool {
        self.conversions.has_overflowed()
    }
}

fn compare<V: Value>(one: &V, other: &V) -> cmp::Ordering {
    if one < other {
        cmp::Ordering::Less
    } else if one > other {
        cmp::Ordering::Greater
    } else {
        cmp::Ordering::Equal
    }
}

/// The commonest value, and the least on a tie.
pub fn mode<V: Value>(all: &mut [V]) -> V {
    // Most windows of a labelled image lie within one label.
    if all.iter().all(|&value| value == all[0]) {
        return all[0];
    }
    all.sort_unstable_by(compare);
    all.chunk_by(V::eq).min_by_key(|run| cmp::Reverse(run.len())).expect("there is a value")[0]
}

pub fn median(all: &mut [f64]) -> f64 {
    let [below, above] = neighbours(all, (all.len() - 1) as f64 / 2.0);
    below.midpoint(above)
}

/// Interpolates from the nearer neighbour, as NumPy does.
pub fn quantile(all: &mut [f64], share: f64) -> f64 {
    let rank = (all.len() - 1) as f64 * share;
    match (neighbours(all, rank), rank.fract()) {
        ([below, above], _) if below == above => below,
        ([below, above], fraction) if fraction < 0.5 => below + (above - below) * fraction,
        ([below, above], fraction) => above - (above - below) * (1.0 - fraction),
    }
}

/// The values whose ranks are this one, rounded down and up.
fn neighbours(all: &mut [f64], rank: f64) -> [f64; 2] {
    let (_, &mut below, greater) = all.select_nth_unstable_by(rank as usize, compare);
    [below, if rank.fract() == 0.0 { below } else { greater.iter().copied().fold(f64::INFINITY, f64::min) }]
}
