//! The product of two blocks in memory, from the `gemm` crate.
//!
//! Given a whole block, `gemm` packs a panel as large as the last-level cache. It is given tiles
//! instead, one thread to a tile of the output, which bounds its memory on any processor and lets a
//! thread that the disk has interrupted fall behind the others. An operand of another type is
//! converted tile by tile, so its block stays as small as it is on the disk.

mod tile;

use std::{
    ops::Range,
    sync::Mutex,
    time::{Duration, Instant},
};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use itertools::{Itertools, iproduct};
use rayon::prelude::*;
pub use tile::Format;

use super::axes::Axes;
use crate::{arrays::View, storage::system};

/// The most that one call of the library multiplies.
const TILE: Axes<u64> = Axes { rows: 512, inner: 256, columns: 1024 };
/// A tile's side is not halved below this to find work for more threads.
const LEAST_SIDE: usize = 64;
/// The width of the steps in which a tile on the diagonal follows it.
const STAIR: usize = 64;

/// The most memory that the threads take for themselves while they multiply blocks with these
/// sides, in a type of `itemsize` bytes, to which the left and the right may have to be converted.
pub fn workspace(sides: Axes<u64>, itemsize: u64, [left, right]: [bool; 2], threads: u64) -> u64 {
    // The library pads to its registers: at most 8 rows by 256 bytes.
    const PADDING: [u64; 2] = [8, 256];
    // It packs the right tile in strips of 8 registers, or whole if that is at most two strips.
    const STRIP_BYTES: u64 = 8 * PADDING[1];

    let Axes { rows, inner, columns } = Axes::from_fn(|axis| sides[axis].min(TILE[axis]));
    let packed = (rows + PADDING[0]) * itemsize + 3 * (columns * itemsize + PADDING[1]).min(STRIP_BYTES);
    let converted = if left { rows } else { 0 } + if right { columns } else { 0 };
    threads * inner * (packed + converted * itemsize)
}

/// A type in which the library multiplies.
pub trait Float: Pod + Send + Sync {
    fn nearest(value: f64) -> Self;
}

impl Float for f32 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }
}

/// One block product.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub sides: Axes<usize>,
    /// The left block and the right, as stored.
    pub blocks: [&'a [u8]; 2],
    /// Whether it adds to the output, or replaces it.
    pub add: bool,
    /// Whether the right block is the transpose of the left. The output below its diagonal is then left undefined.
    pub is_symmetric: bool,
}

pub struct Kernel<T> {
    formats: [Format<T>; 2],
    /// For each thread, room for a converted tile of each operand. It is kept from product to product, since
    /// memory that is freed and asked for again leaves gaps in the heap that count against the cap.
    converted: Vec<Mutex<[Vec<T>; 2]>>,
}

impl<T: Float> Kernel<T> {
    /// For blocks of up to these sides.
    pub fn new(sides: Axes<u64>, formats: [Format<T>; 2], threads: usize) -> Self {
        let Axes { rows, inner, columns } = Axes::from_fn(|axis| sides[axis].min(TILE[axis]) as usize);
        let room =
            |side: usize, length| vec![T::zeroed(); if formats[side].load.is_some() { inner * length } else { 0 }];
        let converted = (0..threads).map(|_| Mutex::new([room(0, rows), room(1, columns)])).collect();
        Self { formats, converted }
    }

    /// Works on the threads of the current pool. Once `stop` says so it gives up, and returns false.
    pub fn multiply(&self, task: Task, output: &mut [T], stop: impl Fn() -> bool + Sync) -> bool {
        let Axes { rows, inner, columns } = task.sides;
        let output = &mut output[..rows * columns];
        if inner == 0 && !task.add {
            output.fill(T::zeroed());
        }
        let threads = rayon::current_num_threads();
        let block = View::new(cast_slice_mut(output), &[0..rows as u64, 0..columns as u64], size_of::<T>() as u64);
        let mut tiles = block.into_tiles(tile_sides(task, threads)).collect_vec();
        if task.is_symmetric {
            // Those on the diagonal are half the work, so they go last, to even out the threads.
            tiles.retain(|tile| tile.region()[0].start <= tile.region()[1].start);
            tiles.sort_by_key(|tile| tile.region()[0] == tile.region()[1]);
        }
        let workers = threads.min(tiles.len());
        let queue = Mutex::new(tiles.into_iter());
        let next = || queue.lock().expect("no holder panics").next();
        let work = |_| std::iter::from_fn(&next).all(|tile| self.multiply_tile(task, tile, &stop));
        (0..workers).into_par_iter().with_max_len(1).all(work)
    }

    fn multiply_tile(&self, task: Task, mut output: View, stop: &impl Fn() -> bool) -> bool {
        let Task { sides, blocks, .. } = task;
        let [rows, columns] =
            [0, 1].map(|axis| output.region()[axis].start as usize..output.region()[axis].end as usize);
        let (corner, strides) = output.as_raw_parts();
        let (corner, stride) = (corner.cast::<T>(), strides[0] / size_of::<T>());
        let own = &self.converted[rayon::current_thread_index().unwrap_or(0) % self.converted.len()];
        let [left_room, right_room] = &mut *own.lock().expect("no holder panics");
        system::prepare_for_aligned_blocks();
        for inner in spans(sides.inner, step(sides.inner, sides.inner.div_ceil(TILE.inner as usize))) {
            let add = task.add || inner.start > 0;
            let left = self.formats[0].tile(blocks[0], [sides.rows, sides.inner], [&rows, &inner], left_room);
            if task.is_symmetric && rows == columns {
                for stair in spans(columns.len(), STAIR) {
                    let (above, right) = (left.rows(0..stair.end), left.rows(stair.clone()).transposed());
                    // SAFETY: the view is square, and these are its columns `stair` down to the diagonal.
                    unsafe { above.multiply(right, corner.add(stair.start), stride, add) }
                }
            } else {
                let shape = [sides.inner, sides.columns];
                let right = self.formats[1].tile(blocks[1], shape, [&inner, &columns], right_room);
                // SAFETY: the product has the view's sides.
                unsafe { left.multiply(right, corner, stride, add) }
            }
            if stop() {
                return false;
            }
        }
        true
    }
}

/// The sides of the output's tiles: there are several for each thread, where the block is large enough.
fn tile_sides(Task { sides, is_symmetric, .. }: Task, threads: usize) -> Vec<u64> {
    let mut down = sides.rows.div_ceil(TILE.rows as usize);
    let mut across = if is_symmetric { down } else { sides.columns.div_ceil(TILE.columns as usize) };
    while down * across < 4 * (threads - 1) {
        let (height, width) = (sides.rows / down, sides.columns / across);
        if height.max(width) < 2 * LEAST_SIDE {
            break;
        }
        *if height > width { &mut down } else { &mut across } *= 2;
    }
    if is_symmetric {
        down = across;
    }
    vec![step(sides.rows, down) as u64, step(sides.columns, across) as u64]
}

/// The side that cuts a length into at most `count` parts, rounded up to fill the widest registers.
fn step(length: usize, count: usize) -> usize {
    length.div_ceil(count.max(1)).next_multiple_of(LEAST_SIDE).max(LEAST_SIDE)
}

fn spans(length: usize, step: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..length).step_by(step).map(move |start| start..length.min(start + step))
}

/// Copies what is above the diagonal of a square block to below it.
pub fn mirror_in_place<T: Copy>(block: &mut [T], side: usize) {
    // Square by square, so that the columns that are read stay in the cache.
    const SQUARE: usize = 16;
    for (rows, columns) in iproduct!(spans(side, SQUARE), spans(side, SQUARE)) {
        for row in rows {
            for column in columns.start..columns.end.min(row) {
                block[row * side + column] = block[column * side + row];
            }
        }
    }
}

/// Writes the transpose of a block at the start of `mirror`.
pub fn mirror<T: Pod>(block: &[T], [rows, columns]: [usize; 2], mirror: &mut [T]) {
    let (down, across) = (0..rows as u64, 0..columns as u64);
    let view = View::new(cast_slice_mut(mirror), &[across.clone(), down.clone()], size_of::<T>() as u64);
    view.permuted(&[1, 0]).copy_from(&[down, across], cast_slice(&block[..rows * columns]));
}

/// Measures the float64 operations a second of the current pool, on blocks too large for its cache.
pub fn kernel_rate() -> f64 {
    const SIDE: usize = 1536;
    let [left, right, mut output] = [0.5f64, 0.25, 1.0].map(|value| vec![value; SIDE * SIDE]);
    let blocks = [cast_slice(&left), cast_slice(&right)];
    let task = Task { sides: Axes::from_fn(|_| SIDE), blocks, add: true, is_symmetric: false };
    let formats = [(); 2].map(|()| Format { itemsize: 8, load: None, is_column_major: false });
    let kernel = Kernel::new(TILE, formats, rayon::current_num_threads());
    let (start, mut products) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_secs(1) {
        kernel.multiply(task, &mut output, || false);
        products += 1;
    }
    (2 * SIDE.pow(3) * products) as f64 / start.elapsed().as_secs_f64()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::arrays::{Number, decode::loader};

    fn bytes(is_column_major: bool) -> Format<f64> {
        Format { itemsize: 1, load: Some(loader(Number::U8, None, f64::nearest)), is_column_major }
    }

    fn plain(is_column_major: bool) -> Format<f64> {
        Format { itemsize: 8, load: None, is_column_major }
    }

    #[rstest]
    fn tiles_add_up_to_the_product(
        #[values([515, 3, 70], [2, 300, 1030], [130, 5, 1], [3, 0, 2])] sides: [usize; 3],
        #[values(false, true)] add: bool,
        #[values(false, true)] by_columns: bool,
    ) {
        let [rows, inner, columns] = sides;
        let left = (0..rows * inner).map(|at| (at % 13) as u8).collect_vec();
        let right = (0..inner * columns).map(|at| (at % 7) as f64).collect_vec();
        let mut output = vec![if add { 5.0 } else { f64::NAN }; rows * columns];
        let blocks = [&left[..], cast_slice(&right)];
        let task = Task { sides: Axes { rows, inner, columns }, blocks, add, is_symmetric: false };
        assert!(Kernel::new(TILE, [bytes(by_columns), plain(by_columns)], 2).multiply(task, &mut output, || false));
        for (row, column) in iproduct!(0..rows, 0..columns) {
            let term = |at| match by_columns {
                true => f64::from(left[at * rows + row]) * right[column * inner + at],
                false => f64::from(left[row * inner + at]) * right[at * columns + column],
            };
            assert_eq!(output[row * columns + column], (0..inner).map(term).sum::<f64>() + if add { 5.0 } else { 0.0 });
        }
    }

    #[rstest]
    fn half_a_symmetric_product_and_its_mirror_are_the_whole(
        #[values([1, 4], [70, 300], [600, 5])] sides: [usize; 2],
        #[values(false, true)] by_columns: bool,
    ) {
        let [side, inner] = sides;
        let values = (0..side * inner).map(|at| (at % 13) as u8).collect_vec();
        let kernel = Kernel::new(TILE, [bytes(by_columns), bytes(!by_columns)], 2);
        let [whole, mut half] = [false, true].map(|is_symmetric| {
            let sides = Axes { rows: side, inner, columns: side };
            let mut output = vec![f64::NAN; side * side];
            kernel.multiply(Task { sides, blocks: [&values; 2], add: false, is_symmetric }, &mut output, || false);
            output
        });
        let computed = half.iter().filter(|value| !value.is_nan()).count();
        assert!(computed <= side * (side + STAIR) / 2, "{computed}");
        mirror_in_place(&mut half, side);
        assert_eq!(half, whole);
    }

    #[test]
    fn a_long_product_can_be_stopped() {
        let ones = [1; 1024];
        let mut output = [0.0];
        let sides = Axes { rows: 1, inner: ones.len(), columns: 1 };
        let task = Task { sides, blocks: [&ones; 2], add: false, is_symmetric: false };
        assert!(!Kernel::new(TILE, [bytes(false), bytes(true)], 1).multiply(task, &mut output, || true));
        assert_eq!(output, [TILE.inner as f64]);
    }
}
