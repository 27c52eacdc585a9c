//! The inner loop: a weighted sum of shifted runs of points.
//!
//! Each point is `((w₀x₀ + w₁x₁) + w₂x₂) + …`, with every product and sum rounded on its own and no
//! fused multiply-add. So the bits do not depend on the vector width, or on where a run begins.

use std::{cell::Cell, ops::Range};

use multiversion::multiversion;

use super::{LINE, Real};

macro_rules! sum {
    ($float:ty, $sum:ident) => {
        #[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2"))]
        pub fn $sum(memory: &mut [$float], target: Range<usize>, starts: &[usize], weights: &[$float]) {
            const LANES: usize = LINE / size_of::<$float>();
            match starts.len() {
                _ if target.len() < LANES => {}
                3 => return unrolled::<$float, LANES, 3>(memory, target, starts, weights),
                5 => return unrolled::<$float, LANES, 5>(memory, target, starts, weights),
                7 => return unrolled::<$float, LANES, 7>(memory, target, starts, weights),
                9 => return unrolled::<$float, LANES, 9>(memory, target, starts, weights),
                _ => {}
            }
            // Eight vectors of sums stay in registers, and hide the latency of an addition.
            if multiversion::target::target_cfg_f!(target_feature = "avx512f") {
                in_blocks::<$float, LANES, { 8 * LANES }>(memory, target, starts, weights);
            } else if multiversion::target::target_cfg_f!(target_feature = "avx2") {
                in_blocks::<$float, LANES, { 4 * LANES }>(memory, target, starts, weights);
            } else {
                in_blocks::<$float, LANES, { 2 * LANES }>(memory, target, starts, weights);
            }
        }
    };
}

sum!(f32, sum_f32);
sum!(f64, sum_f64);

/// For the common small kernels, whose weights and addresses all stay in registers. The run is at least `LANES` long.
#[inline(always)]
fn unrolled<T: Real, const LANES: usize, const TAPS: usize>(
    memory: &mut [T],
    target: Range<usize>,
    starts: &[usize],
    weights: &[T],
) {
    let (memory, length) = (Cell::from_mut(memory).as_slice_of_cells(), target.len());
    let head = memory[target.start..].as_ptr().align_offset(LINE).min(LANES);
    for (at, lines) in [(0, 1), (head, (length - head) / LANES), (length - LANES, 1)] {
        let run = |start: usize| &memory[start + at..].as_chunks::<LANES>().0[..lines];
        let (target, mut sources) = (run(target.start), [(&[][..], T::zeroed()); TAPS]);
        for (tap, source) in sources.iter_mut().enumerate() {
            *source = (run(starts[tap]), weights[tap]);
        }
        for line in 0..lines {
            let mut sums = [T::zeroed(); LANES];
            for (tap, (source, weight)) in sources.iter().enumerate() {
                for (sum, operand) in sums.iter_mut().zip(&source[line]) {
                    *sum = if tap == 0 { operand.get() * *weight } else { *sum + operand.get() * *weight };
                }
            }
            target[line].iter().zip(sums).for_each(|(point, sum)| point.set(sum));
        }
    }
}

/// Covers the run with blocks of `WIDE` points that start on a cache line, and its two ends with
/// blocks of `NARROW`, which may overlap their neighbours.
#[inline(always)]
fn in_blocks<T: Real, const NARROW: usize, const WIDE: usize>(
    memory: &mut [T],
    target: Range<usize>,
    starts: &[usize],
    weights: &[T],
) {
    let (start, length) = (target.start, target.len());
    if starts.is_empty() {
        return memory[target].fill(T::zeroed());
    }
    if length < NARROW {
        return (0..length).for_each(|at| block::<T, 1>(memory, start, starts, weights, at));
    }
    let mut at = memory[start..].as_ptr().align_offset(LINE).min(NARROW);
    if at > 0 {
        block::<T, NARROW>(memory, start, starts, weights, 0);
    }
    while at + WIDE <= length {
        block::<T, WIDE>(memory, start, starts, weights, at);
        at += WIDE;
    }
    while at < length {
        block::<T, NARROW>(memory, start, starts, weights, at.min(length - NARROW));
        at += NARROW;
    }
}

#[inline(always)]
fn block<T: Real, const N: usize>(memory: &mut [T], start: usize, starts: &[usize], weights: &[T], at: usize) {
    let operands = |start: usize| memory[start + at..].first_chunk::<N>().expect("a run lies in its window");
    let mut sums = *operands(starts[0]);
    for sum in &mut sums {
        *sum = *sum * weights[0];
    }
    for (&start, &weight) in starts[1..].iter().zip(&weights[1..]) {
        for (sum, &operand) in sums.iter_mut().zip(operands(start)) {
            *sum = *sum + operand * weight;
        }
    }
    memory[start + at..][..N].copy_from_slice(&sums);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_vector_width_gives_the_same_bits() {
        let mut random = fastrand::Rng::with_seed(1);
        let source: Vec<f32> = (0..1000).map(|_| random.f32() - 0.5).collect();
        let (starts, weights): (Vec<_>, Vec<_>) = (0..10).map(|_| (random.usize(..500), random.f32())).unzip();
        let widths = [f32::weighted_sum, in_blocks::<f32, 16, 128>, in_blocks::<f32, 16, 64>, in_blocks::<f32, 16, 32>];
        for (skip, length, taps) in
            [(0, 0, 1), (1, 7, 5), (3, 16, 3), (5, 129, 7), (0, 400, 10), (9, 491, 9), (2, 300, 4)]
        {
            let (starts, weights) = (&starts[..taps], &weights[..taps]);
            let point = |at: usize| (0..taps).map(|tap| source[starts[tap] + at] * weights[tap]).reduce(|a, b| a + b);
            let expected: Vec<f32> = (0..length).filter_map(point).collect();
            for sum in widths {
                let mut memory = [source.clone(), vec![f32::NAN; skip + length]].concat();
                sum(&mut memory, 1000 + skip..1000 + skip + length, starts, weights);
                assert_eq!(memory[1000 + skip..], expected);
            }
        }
    }
}
