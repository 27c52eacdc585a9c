//! Copies a box between two arrays in memory, whatever the order of their axes.

use std::{cmp::Reverse, mem::MaybeUninit, ptr};

use itertools::izip;

/// A transpose goes through square tiles of this side, which fit the first-level cache.
const TILE: usize = 32;

#[derive(Clone, Copy)]
struct Axis {
    length: usize,
    from: usize,
    to: usize,
}

/// The strides, in bytes, of a dense array in C order.
pub fn dense_strides(shape: &[usize], itemsize: usize) -> Vec<usize> {
    (0..shape.len()).map(|axis| itemsize * shape[axis + 1..].iter().product::<usize>()).collect()
}

/// Copies a box of elements of `itemsize` bytes. Strides are in bytes.
pub fn copy_box(
    shape: &[usize],
    itemsize: usize,
    from: &[u8],
    from_strides: &[usize],
    to: &mut [u8],
    to_strides: &[usize],
) {
    let holds = |size: usize, strides: &[usize]| {
        let reach =
            |end: usize, (&length, &stride): (&usize, &usize)| end.checked_add((length - 1).checked_mul(stride)?);
        strides.len() == shape.len()
            && shape.iter().zip(strides).try_fold(itemsize, reach).is_some_and(|end| end <= size)
    };
    if !shape.contains(&0) {
        assert!(holds(from.len(), from_strides) && holds(to.len(), to_strides), "the box leaves its buffer");
        // SAFETY: the box lies within both slices, which cannot overlap.
        unsafe { copy_raw(shape, itemsize, from.as_ptr(), from_strides, to.as_mut_ptr(), to_strides) }
    }
}

/// # Safety
/// The box must not be empty, must be valid to read at `from` and to write at `to`, and the two must not overlap.
pub(super) unsafe fn copy_raw(
    shape: &[usize],
    mut run: usize,
    from: *const u8,
    from_strides: &[usize],
    to: *mut u8,
    to_strides: &[usize],
) {
    let axes = izip!(shape, from_strides, to_strides).map(|(&length, &from, &to)| Axis { length, from, to });
    let mut axes: Vec<_> = axes.filter(|axis| axis.length > 1).collect();
    axes.sort_by_key(|axis| Reverse(axis.to));
    while let Some(axis) = axes.pop_if(|axis| axis.from == run && axis.to == run) {
        run *= axis.length;
    }
    // The plane of the axis that is written in order and the one that is read in order.
    let single = Axis { length: 1, from: 0, to: 0 };
    let written = axes.pop().unwrap_or(single);
    let nearest = (0..axes.len()).min_by_key(|&axis| axes[axis].from);
    let read = nearest.map_or(single, |axis| axes.remove(axis));

    // SAFETY: each plane is a part of the box.
    for_each_offset(&axes, 0, 0, &mut |from_offset, to_offset| unsafe {
        let (from, to) = (from.add(from_offset), to.add(to_offset));
        match run {
            1 => plane::<1>(read, written, from, to),
            2 => plane::<2>(read, written, from, to),
            4 => plane::<4>(read, written, from, to),
            8 => plane::<8>(read, written, from, to),
            16 => plane::<16>(read, written, from, to),
            3 => plane_of_short_runs::<2>(run, read, written, from, to),
            5..8 => plane_of_short_runs::<4>(run, read, written, from, to),
            9..16 => plane_of_short_runs::<8>(run, read, written, from, to),
            17..=32 => plane_of_short_runs::<16>(run, read, written, from, to),
            33..=64 => plane_of_short_runs::<32>(run, read, written, from, to),
            65..=128 => plane_of_short_runs::<64>(run, read, written, from, to),
            _ => for_each_run(read, written, from, to, |from, to| ptr::copy_nonoverlapping(from, to, run)),
        }
    });
}

fn for_each_offset(axes: &[Axis], from: usize, to: usize, visit: &mut impl FnMut(usize, usize)) {
    let Some((axis, inner)) = axes.split_first() else { return visit(from, to) };
    for index in 0..axis.length {
        for_each_offset(inner, from + index * axis.from, to + index * axis.to, visit);
    }
}

/// Copies runs of `N` to `2 N` bytes as their first `N` and their last, which is quicker than a call of `memcpy`.
unsafe fn plane_of_short_runs<const N: usize>(run: usize, read: Axis, written: Axis, from: *const u8, to: *mut u8) {
    // SAFETY: both ends lie within the run.
    unsafe {
        for_each_run(read, written, from, to, |from, to| {
            ptr::copy_nonoverlapping(from, to, N);
            ptr::copy_nonoverlapping(from.add(run - N), to.add(run - N), N);
        });
    }
}

/// Goes tile by tile, each of them a line at a time.
#[inline(always)]
unsafe fn for_each_run(read: Axis, written: Axis, from: *const u8, to: *mut u8, copy: impl Fn(*const u8, *mut u8)) {
    for first in (0..written.length).step_by(TILE) {
        for i in 0..read.length {
            for j in first..written.length.min(first + TILE) {
                let (from_offset, to_offset) = (i * read.from + j * written.from, i * read.to + j * written.to);
                // SAFETY: `i` and `j` are within the plane.
                unsafe { copy(from.add(from_offset), to.add(to_offset)) }
            }
        }
    }
}

/// Turns each tile in a buffer of its own, so that both arrays are touched in whole cache lines.
/// With strides that are powers of two, a direct copy would evict each line before it was used up.
unsafe fn plane<const N: usize>(read: Axis, written: Axis, from: *const u8, to: *mut u8) {
    if read.from != N || written.to != N {
        // SAFETY: this is the same plane.
        return unsafe { for_each_run(read, written, from, to, |from, to| ptr::copy_nonoverlapping(from, to, N)) };
    }
    let mut tile = [[MaybeUninit::<[u8; N]>::uninit(); TILE]; TILE];
    for i in (0..read.length).step_by(TILE) {
        let rows = TILE.min(read.length - i);
        for j in (0..written.length).step_by(TILE) {
            let lines = &mut tile[..TILE.min(written.length - j)];
            // SAFETY: the tile is within the plane, and only the part of it that was filled is read.
            unsafe {
                let (from, to) = (from.add(i * N + j * written.from), to.add(i * read.to + j * N));
                for (column, line) in lines.iter_mut().enumerate() {
                    ptr::copy_nonoverlapping(from.add(column * written.from).cast(), line.as_mut_ptr(), rows);
                }
                for row in 0..rows {
                    let to = to.add(row * read.to).cast::<[u8; N]>();
                    lines.iter().enumerate().for_each(|(column, line)| to.add(column).write(line[row].assume_init()));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;

    #[test]
    fn a_run_of_any_length_is_copied_whole_and_no_further() {
        for run in 1..=130 {
            let from: Vec<u8> = (0..2 * 3 * run).map(|index| (index % 250 + 1) as u8).collect();
            let (mut to, mut expected) = (vec![0; 6 * (run + 1)], vec![0; 6 * (run + 1)]);
            copy_box(&[2, 3], run, &from, &[3 * run, run], &mut to, &[run + 1, 2 * (run + 1)]);
            for (row, column) in iproduct!(0..2, 0..3) {
                expected[(2 * column + row) * (run + 1)..][..run]
                    .copy_from_slice(&from[(3 * row + column) * run..][..run]);
            }
            assert_eq!(to, expected, "runs of {run}");
        }
    }
}
