//! The inner loop of a formula: a running value, to which each link applies one operation.
//!
//! The value fills half the vector registers, so choosing the next link costs little beside doing it. The
//! vectors are explicit because the compiler does not keep an array in registers across that choice.

use std::ops::Range;

use super::{super::LINE, Slot};

/// A division's price, in operands.
const DIVISION: u64 = 4;

#[derive(Clone, Copy, Debug)]
pub struct Constant {
    narrow: f32,
    wide: f64,
}

impl From<f64> for Constant {
    fn from(wide: f64) -> Self {
        Self { narrow: wide as f32, wide }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Link {
    Load(Slot),
    Constant(Constant),
    Add(Slot),
    Subtract(Slot),
    Multiply(Slot),
    Divide(Slot),
    DivideInto(Slot),
    AddScaled(Slot, Constant),
    AddConstant(Constant),
    MultiplyConstant(Constant),
    DivideConstant(Constant),
    Square,
    /// Puts the value in a temporary, for a later link to read. The next link begins a new one.
    Store(Slot),
}

impl Link {
    pub fn slot(&self) -> Option<Slot> {
        use Link::*;
        match *self {
            Load(slot) | Add(slot) | Subtract(slot) | Multiply(slot) | Divide(slot) | DivideInto(slot) => Some(slot),
            AddScaled(slot, _) | Store(slot) => Some(slot),
            Constant(_) | AddConstant(_) | MultiplyConstant(_) | DivideConstant(_) | Square => None,
        }
    }

    pub fn price(&self, read: impl Fn(Slot) -> u64, store: u64) -> u64 {
        if let Self::Store(_) = self {
            return store;
        }
        let divides = matches!(self, Self::Divide(_) | Self::DivideInto(_) | Self::DivideConstant(_));
        self.slot().map_or(0, read) + if divides { DIVISION } else { 0 }
    }
}

/// Fills a range of memory. Each slot is the start of an operand, which does not overlap that range.
pub type Run<T> = fn(&mut [T], Range<usize>, &[usize], &[Link]);

/// # Safety
/// Each method needs a processor that has the type, and `LANES` valid points behind its pointer.
trait Vector: Copy {
    type Point;
    const LANES: usize = size_of::<Self>() / size_of::<Self::Point>();

    unsafe fn splat(constant: Constant) -> Self;
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn subtract(self, other: Self) -> Self;
    unsafe fn multiply(self, other: Self) -> Self;
    unsafe fn divide(self, other: Self) -> Self;
}

macro_rules! vector {
    ($vector:ty, $point:ty, $field:ident, $splat:expr, $($method:ident: $operation:expr),*) => {
        #[allow(unused_unsafe, reason = "the portable types need none")]
        impl Vector for $vector {
            type Point = $point;

            #[inline(always)]
            unsafe fn splat(constant: Constant) -> Self {
                unsafe { $splat(constant.$field) }
            }
            $(
                #[inline(always)]
                unsafe fn $method(self, other: Self) -> Self {
                    unsafe { $operation(self, other) }
                }
            )*
        }
    };
}

macro_rules! portable {
    ($point:ty, $field:ident, $($lanes:literal),*) => {$(
        vector!(
            [$point; $lanes], $point, $field, |value| [value; $lanes],
            add: |a: Self, b: Self| std::array::from_fn(|lane| a[lane] + b[lane]),
            subtract: |a: Self, b: Self| std::array::from_fn(|lane| a[lane] - b[lane]),
            multiply: |a: Self, b: Self| std::array::from_fn(|lane| a[lane] * b[lane]),
            divide: |a: Self, b: Self| std::array::from_fn(|lane| a[lane] / b[lane])
        );
    )*};
}

portable!(f32, narrow, 1, 4);
portable!(f64, wide, 1, 2);

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Constant, Link, Range, Vector, run};

    vector!(__m512, f32, narrow, _mm512_set1_ps,
        add: _mm512_add_ps, subtract: _mm512_sub_ps, multiply: _mm512_mul_ps, divide: _mm512_div_ps);
    vector!(__m512d, f64, wide, _mm512_set1_pd,
        add: _mm512_add_pd, subtract: _mm512_sub_pd, multiply: _mm512_mul_pd, divide: _mm512_div_pd);
    vector!(__m256, f32, narrow, _mm256_set1_ps,
        add: _mm256_add_ps, subtract: _mm256_sub_ps, multiply: _mm256_mul_ps, divide: _mm256_div_ps);
    vector!(__m256d, f64, wide, _mm256_set1_pd,
        add: _mm256_add_pd, subtract: _mm256_sub_pd, multiply: _mm256_mul_pd, divide: _mm256_div_pd);

    macro_rules! run_with {
        ($($name:ident: $feature:literal, $vector:ty, $point:ty, $wide:literal, $half:literal;)*) => {$(
            #[target_feature(enable = $feature)]
            pub fn $name(memory: &mut [$point], target: Range<usize>, slots: &[usize], links: &[Link]) {
                // SAFETY: the feature is enabled.
                unsafe { run::<$vector, [$point; 1], $wide, $half>(memory, target, slots, links) }
            }
        )*};
    }

    run_with! {
        avx512_f32: "avx512f", __m512, f32, 16, 8;
        avx512_f64: "avx512f", __m512d, f64, 16, 8;
        avx_f32: "avx", __m256, f32, 8, 4;
        avx_f64: "avx", __m256d, f64, 8, 4;
    }
}

macro_rules! run_widest {
    ($name:ident, $point:ty, $avx512:ident, $avx:ident, $lanes:literal) => {
        pub fn $name(memory: &mut [$point], target: Range<usize>, slots: &[usize], links: &[Link]) {
            // SAFETY: each feature is detected first, and the portable types need none.
            unsafe {
                #[cfg(target_arch = "x86_64")]
                if is_x86_feature_detected!("avx512f") {
                    return x86::$avx512(memory, target, slots, links);
                } else if is_x86_feature_detected!("avx") {
                    return x86::$avx(memory, target, slots, links);
                }
                run::<[$point; $lanes], [$point; 1], 8, 4>(memory, target, slots, links)
            }
        }
    };
}

run_widest!(run_f32, f32, avx512_f32, avx_f32, 4);
run_widest!(run_f64, f64, avx512_f64, avx_f64, 2);

/// Covers the run with blocks of `WIDE` vectors that start on a cache line. The blocks at its ends overlap their neighbours.
///
/// # Safety
/// The processor must have the type `V`.
#[inline(always)]
unsafe fn run<V: Vector, One: Vector<Point = V::Point>, const WIDE: usize, const HALF: usize>(
    memory: &mut [V::Point],
    target: Range<usize>,
    slots: &[usize],
    links: &[Link],
) {
    let (length, wide, half) = (target.len(), WIDE * V::LANES, HALF * V::LANES);
    let fits = |start: usize| start.checked_add(length).is_some_and(|end| end <= memory.len());
    assert!(fits(target.start) && links.iter().filter_map(Link::slot).all(|slot| fits(slots[slot])));
    let (points, mut done) = (memory.as_mut_ptr(), 0);
    let head = points.wrapping_add(target.start).align_offset(LINE) % V::LANES;
    while done < length {
        let rest = length - done;
        // SAFETY: each block lies within the run, and the run within the memory at the target and at every slot.
        unsafe {
            if length < V::LANES {
                block::<One, 1>(points.add(done), target.start, slots, links);
                done += 1;
            } else if length < half || rest <= V::LANES || done < head {
                block::<V, 1>(points.add(done.min(length - V::LANES)), target.start, slots, links);
                done = if done < head { head } else { done + V::LANES };
            } else if length < wide || rest <= half {
                block::<V, HALF>(points.add(done.min(length - half)), target.start, slots, links);
                done += half;
            } else {
                block::<V, WIDE>(points.add(done.min(length - wide)), target.start, slots, links);
                done += wide;
            }
        }
    }
}

/// # Safety
/// The slots of the links must exist, and `N` vectors at each of them and at `target` must lie behind `points`.
#[inline(always)]
unsafe fn block<V: Vector, const N: usize>(points: *mut V::Point, target: usize, slots: &[usize], links: &[Link]) {
    // SAFETY: the caller's promise.
    unsafe {
        let mut values = [V::splat(Constant::from(0.0)); N];
        macro_rules! each {
            (|$value:pat_param| $result:expr) => {
                for index in 0..N {
                    let $value = values[index];
                    values[index] = $result;
                }
            };
            ($slot:ident, |$value:pat_param, $operand:ident| $result:expr) => {{
                let operands = points.add(*slots.get_unchecked($slot)).cast::<V>();
                for index in 0..N {
                    let ($value, $operand) = (values[index], operands.add(index).read_unaligned());
                    values[index] = $result;
                }
            }};
        }
        macro_rules! store {
            ($start:expr) => {{
                let results = points.add($start).cast::<V>();
                for (index, value) in values.iter().enumerate() {
                    results.add(index).write_unaligned(*value);
                }
            }};
        }
        for link in links {
            match *link {
                Link::Load(slot) => each!(slot, |_, operand| operand),
                Link::Add(slot) => each!(slot, |value, operand| value.add(operand)),
                Link::Subtract(slot) => each!(slot, |value, operand| value.subtract(operand)),
                Link::Multiply(slot) => each!(slot, |value, operand| value.multiply(operand)),
                Link::Divide(slot) => each!(slot, |value, operand| value.divide(operand)),
                Link::DivideInto(slot) => each!(slot, |value, operand| operand.divide(value)),
                Link::AddScaled(slot, by) => each!(slot, |value, operand| value.add(operand.multiply(V::splat(by)))),
                Link::Constant(constant) => each!(|_| V::splat(constant)),
                Link::AddConstant(constant) => each!(|value| value.add(V::splat(constant))),
                Link::MultiplyConstant(constant) => each!(|value| value.multiply(V::splat(constant))),
                Link::DivideConstant(constant) => each!(|value| value.divide(V::splat(constant))),
                Link::Square => each!(|value| value.multiply(value)),
                Link::Store(slot) => store!(*slots.get_unchecked(slot)),
            }
        }
        store!(target);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_vector_width_gives_the_same_bits() {
        let mut random = fastrand::Rng::with_seed(1);
        let source: Vec<f32> = (0..1000).map(|_| random.f32() - 0.5).collect();
        let links =
            [Link::Load(0), Link::AddScaled(1, 0.3.into()), Link::Square, Link::DivideInto(2), Link::Subtract(0)];
        // SAFETY: every processor has the portable types.
        let mut widths: Vec<Run<f32>> =
            vec![run_f32, |a, b, c, d| unsafe { run::<[f32; 4], [f32; 1], 8, 4>(a, b, c, d) }];
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx") {
            // SAFETY: the feature was detected.
            widths.push(|a, b, c, d| unsafe { x86::avx_f32(a, b, c, d) });
        }
        for (skip, length) in [(0, 1), (1, 7), (3, 16), (5, 129), (0, 400), (9, 491)] {
            let point = |at: usize| {
                let sum = source[at] + source[7 + at] * 0.3;
                source[300 + at] / (sum * sum) - source[at]
            };
            for run in &widths {
                let mut memory = [source.clone(), vec![f32::NAN; skip + length]].concat();
                run(&mut memory, 1000 + skip..1000 + skip + length, &[0, 7, 300], &links);
                assert_eq!(memory[1000 + skip..], (0..length).map(point).collect::<Vec<_>>());
            }
        }
    }
}
