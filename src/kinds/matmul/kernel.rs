//! The product of two blocks in memory, from the `gemm` crate.
//!
//! Given a whole block, `gemm` packs a panel as large as the last-level cache. It is given tiles
//! instead, one thread to a tile of the output, which bounds its memory on any processor and lets a
//! thread that the disk has interrupted fall behind the others.

use std::{
    ops::Range,
    sync::Mutex,
    time::{Duration, Instant},
};

use bytemuck::{Pod, cast_slice_mut};
use itertools::Itertools;
use rayon::prelude::*;

use super::axes::Axes;
use crate::{arrays::View, storage::system};

/// The most that one call of the library multiplies.
const TILE: Axes<u64> = Axes { rows: 512, inner: 256, columns: 1024 };
/// A tile's side is not halved below this to find work for more threads.
const LEAST_SIDE: usize = 64;

/// The most memory that the threads take for themselves while they multiply blocks with these
/// sides. `items` are the bytes of an element of the left, the right and the output.
pub fn workspace(sides: Axes<u64>, itemsizes: [u64; 3], threads: u64) -> u64 {
    // The library pads to its registers: at most 8 rows by 256 bytes.
    const PADDING: [u64; 2] = [8, 256];
    // It packs the right tile in strips of 8 registers, or whole if that is at most two strips.
    const STRIP_BYTES: u64 = 8 * PADDING[1];

    let [left, right, itemsize] = itemsizes;
    let Axes { rows, inner, columns } = Axes::from_fn(|axis| sides[axis].min(TILE[axis]));
    let packed = (rows + PADDING[0]) * itemsize + 3 * (columns * itemsize + PADDING[1]).min(STRIP_BYTES);
    let widened = if left < itemsize { rows } else { 0 } + if right < itemsize { columns } else { 0 };
    threads * inner * (packed + widened * itemsize)
}

/// A type in which the library multiplies.
pub trait Float: Pod + From<f32> + Send + Sync {}

impl Float for f32 {}
impl Float for f64 {}

/// An operand's block, in C order.
#[derive(Clone, Copy)]
pub enum Block<'a, T> {
    Plain(&'a [T]),
    /// Float32 in a product of a wider type.
    Narrow(&'a [f32]),
}

impl<'a, T: Float> Block<'a, T> {
    /// A tile from its first element to its last, and the distance between its rows.
    fn tile<'b>(self, width: usize, spans: [&Range<usize>; 2], spare: &'b mut Vec<T>) -> (&'b [T], usize)
    where
        'a: 'b,
    {
        let [down, across] = spans;
        let extent = down.start * width + across.start..(down.end - 1) * width + across.end;
        match self {
            Self::Plain(values) => (&values[extent], width),
            Self::Narrow(values) => {
                spare.clear();
                for row in values[extent].chunks(width) {
                    spare.extend(row[..across.len()].iter().map(|&value| T::from(value)));
                }
                (spare, across.len())
            }
        }
    }
}

/// For each thread, room for a tile of each operand in the output's type. It is kept from product to product,
/// since memory that is freed and asked for again leaves gaps in the heap that count against the cap.
pub struct Widened<T> {
    threads: Vec<Mutex<[Vec<T>; 2]>>,
}

impl<T> Widened<T> {
    /// For blocks of up to these sides. `narrow` says which operands need it.
    pub fn new(sides: Axes<u64>, narrow: [bool; 2], threads: usize) -> Self {
        let Axes { rows, inner, columns } = Axes::from_fn(|axis| sides[axis].min(TILE[axis]) as usize);
        let room = |side: usize| Vec::with_capacity(if narrow[side] { inner * [rows, columns][side] } else { 0 });
        Self { threads: (0..threads).map(|_| Mutex::new([room(0), room(1)])).collect() }
    }
}

/// Sets `output` to `left` × `right`, or adds that to it, on the threads of the current pool.
/// Once `stop` says so it gives up, and returns false.
pub fn multiply<T: Float>(
    sides: Axes<usize>,
    [left, right]: [Block<T>; 2],
    output: &mut [T],
    add: bool,
    widened: &Widened<T>,
    stop: impl Fn() -> bool + Sync,
) -> bool {
    let output = &mut output[..sides.rows * sides.columns];
    if sides.inner == 0 && !add {
        output.fill(T::zeroed());
    }
    let one = T::from(1.0);
    let (tile, itemsize) = (tile_sides(sides, rayon::current_num_threads()), size_of::<T>() as u64);
    let block = View::new(cast_slice_mut(output), &[0..sides.rows as u64, 0..sides.columns as u64], itemsize);
    block.into_tiles(tile).collect_vec().into_par_iter().with_max_len(1).all(|mut tile| {
        let [rows, columns] = [0, 1].map(|axis| tile.region()[axis].start as usize..tile.region()[axis].end as usize);
        let (corner, strides) = tile.as_raw_parts();
        let (corner, output_stride) = (corner.cast::<T>(), strides[0] / size_of::<T>());
        let own = &widened.threads[rayon::current_thread_index().unwrap_or(0) % widened.threads.len()];
        let [spare_left, spare_right] = &mut *own.lock().expect("no holder panics");
        system::prepare_for_aligned_blocks();
        spans(sides.inner, sides.inner.div_ceil(TILE.inner as usize)).all(|inner| {
            let (left, left_stride) = left.tile(sides.inner, [&rows, &inner], spare_left);
            let (right, right_stride) = right.tile(sides.columns, [&inner, &columns], spare_right);
            // SAFETY: the operands' slices end at their tiles' last elements, and the output's
            // sides and strides are those of its view. The library takes strides column first.
            unsafe {
                gemm::gemm(
                    rows.len(),
                    columns.len(),
                    inner.len(),
                    corner,
                    1,
                    output_stride as isize,
                    add || inner.start > 0,
                    left.as_ptr(),
                    1,
                    left_stride as isize,
                    right.as_ptr(),
                    1,
                    right_stride as isize,
                    one,
                    one,
                    false,
                    false,
                    false,
                    gemm::Parallelism::None,
                );
            }
            !stop()
        })
    })
}

/// The sides of the output's tiles: there are several for each thread, where the block is large enough.
fn tile_sides(sides: Axes<usize>, threads: usize) -> Vec<u64> {
    let mut down = sides.rows.div_ceil(TILE.rows as usize);
    let mut across = sides.columns.div_ceil(TILE.columns as usize);
    while down * across < 4 * (threads - 1) {
        let (height, width) = (sides.rows / down, sides.columns / across);
        if height.max(width) < 2 * LEAST_SIDE {
            break;
        }
        *if height > width { &mut down } else { &mut across } *= 2;
    }
    vec![step(sides.rows, down) as u64, step(sides.columns, across) as u64]
}

/// The side that cuts a length into at most `count` parts, rounded up to fill the widest registers.
fn step(length: usize, count: usize) -> usize {
    length.div_ceil(count.max(1)).next_multiple_of(LEAST_SIDE).max(LEAST_SIDE)
}

fn spans(length: usize, count: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let step = step(length, count);
    (0..length).step_by(step).map(move |start| start..length.min(start + step))
}

/// Measures the float64 operations a second of the current pool, on blocks too large for its cache.
pub fn kernel_rate() -> f64 {
    const SIDE: usize = 1536;
    let sides = Axes::from_fn(|_| SIDE);
    let [left, right, mut output] = [0.5, 0.25, 1.0].map(|value| vec![value; SIDE * SIDE]);
    let widened = Widened::new(TILE, [false; 2], 1);
    let (start, mut products) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_secs(1) {
        multiply::<f64>(sides, [Block::Plain(&left), Block::Plain(&right)], &mut output, true, &widened, || false);
        products += 1;
    }
    (2 * SIDE.pow(3) * products) as f64 / start.elapsed().as_secs_f64()
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;
    use rstest::rstest;

    use super::*;

    #[rstest]
    fn tiles_add_up_to_the_product(
        #[values([515, 3, 70], [2, 300, 1030], [130, 5, 1], [3, 0, 2])] sides: [usize; 3],
        #[values(false, true)] add: bool,
    ) {
        let [rows, inner, columns] = sides;
        let left = (0..rows * inner).map(|at| (at % 13) as f32).collect_vec();
        let right = (0..inner * columns).map(|at| (at % 7) as f64).collect_vec();
        let mut output = vec![if add { 5.0 } else { f64::NAN }; rows * columns];
        let operands = [Block::Narrow(&left), Block::Plain(&right)];
        assert!(multiply(
            Axes { rows, inner, columns },
            operands,
            &mut output,
            add,
            &Widened::new(TILE, [true, false], 2),
            || false
        ));
        for (row, column) in iproduct!(0..rows, 0..columns) {
            let sum: f64 = (0..inner).map(|at| f64::from(left[row * inner + at]) * right[at * columns + column]).sum();
            assert_eq!(output[row * columns + column], sum + if add { 5.0 } else { 0.0 });
        }
    }

    #[test]
    fn a_long_product_can_be_stopped() {
        let ones = [1f32; 1024];
        let mut output = [0.0];
        let sides = Axes { rows: 1, inner: ones.len(), columns: 1 };
        assert!(!multiply(
            sides,
            [Block::Plain(&ones); 2],
            &mut output,
            false,
            &Widened::new(TILE, [false; 2], 1),
            || true
        ));
        assert_eq!(output, [TILE.inner as f32]);
    }
}
