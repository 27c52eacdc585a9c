//! Huang's method: a histogram that slides with the window, and a value that moves only as far as it must.

use std::ops::Range;

use itertools::{EitherOrBoth, Itertools};

use super::super::{Real, split};

/// The levels that share a coarse count, by which a search skips them all.
const GROUP: usize = 64;
/// No more levels than this are searched without coarse counts.
const FEW_LEVELS: usize = 256;
/// Adding this to a whole number leaves the number in the low bits of a float64.
const TO_BITS: f64 = (1u64 << 52) as f64;

/// The whole numbers from `least` on. Their `count` is a power of two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Levels {
    pub least: i32,
    pub count: usize,
}

impl Levels {
    pub fn counters(self) -> usize {
        self.count + self.count.div_ceil(GROUP)
    }
}

/// The addresses of a window, and those that it loses and gains as it moves on by one point.
pub struct Sliding<'a> {
    starts: &'a [usize],
    lost: Vec<usize>,
    /// Each is the address before the one that is gained.
    last: Vec<usize>,
}

impl<'a> Sliding<'a> {
    pub fn new(starts: &'a [usize]) -> Self {
        let sorted = starts.iter().copied().sorted_unstable().collect_vec();
        let mut sliding = Self { starts, lost: Vec::new(), last: Vec::new() };
        for change in sorted.iter().merge_join_by(&sorted, |&&before, &&after| before.cmp(&(after + 1))) {
            match change {
                EitherOrBoth::Left(&address) => sliding.lost.push(address),
                EitherOrBoth::Right(&address) => sliding.last.push(address),
                EitherOrBoth::Both(..) => {}
            }
        }
        sliding
    }

    pub fn rows(&self) -> usize {
        self.lost.len()
    }

    /// Sets each point of `target` to the value at `position` among its window's.
    pub fn select<T: Real>(
        &self,
        levels: Levels,
        position: usize,
        memory: &mut [T],
        target: Range<usize>,
        counters: &mut [u32],
    ) {
        if levels.count <= FEW_LEVELS {
            self.slide::<T, false>(levels, position as u32, memory, target, counters);
        } else {
            self.slide::<T, true>(levels, position as u32, memory, target, counters);
        }
    }

    fn slide<T: Real, const GROUPED: bool>(
        &self,
        levels: Levels,
        position: u32,
        memory: &mut [T],
        target: Range<usize>,
        counters: &mut [u32],
    ) {
        counters[..levels.counters()].fill(0);
        let (counts, groups) = counters.split_at_mut(levels.count);
        // The mask keeps what lies between the rows within the histogram.
        let (bias, mask) = (TO_BITS - f64::from(levels.least), counts.len() - 1);
        let level = |value: T| (value.widen() + bias).to_bits() as usize & mask;
        let (results, operands) = split(memory, target);
        for &start in self.starts {
            let first = level(operands.run(start)[0]);
            counts[first] += 1;
            groups[first / GROUP] += 1;
        }
        let rows = self.lost.iter().zip(&self.last).map(|(&lost, &last)| (operands.run(lost), operands.run(last)));
        let rows = rows.collect_vec();

        // `below` counts the window's points that are under `current`.
        let (mut current, mut below) = (0, 0u32);
        for (index, result) in results.iter_mut().enumerate() {
            for (lost, last) in if index == 0 { &[][..] } else { &rows } {
                let (lost, gained) = (level(lost[index - 1]), level(last[index]));
                counts[lost] -= 1;
                counts[gained] += 1;
                if GROUPED {
                    groups[lost / GROUP] -= 1;
                    groups[gained / GROUP] += 1;
                }
                below = below + u32::from(gained < current) - u32::from(lost < current);
            }
            while below > position {
                let skips = GROUPED && current % GROUP == 0 && below - groups[current / GROUP - 1] > position;
                current -= if skips { GROUP } else { 1 };
                below -= if skips { groups[current / GROUP] } else { counts[current] };
            }
            while below + counts[current] <= position {
                let skips = GROUPED && current % GROUP == 0 && below + groups[current / GROUP] <= position;
                below += if skips { groups[current / GROUP] } else { counts[current] };
                current += if skips { GROUP } else { 1 };
            }
            *result = T::from_f64((current as i32 + levels.least).into());
        }
    }
}
