//! A tile of an operand's block, in the type and with the strides that the library takes.

use std::ops::Range;

use bytemuck::cast_slice;

use super::Float;
use crate::arrays::decode::{Load, Row};

/// How an operand's blocks lie in their buffers.
pub struct Format<T> {
    pub itemsize: usize,
    /// Unless the elements can be multiplied as they are.
    pub load: Option<Load<T>>,
    pub is_column_major: bool,
}

/// Each of its elements lies within `values`, and it has at least one.
#[derive(Clone, Copy)]
pub struct Tile<'a, T> {
    values: &'a [T],
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<T: Float> Format<T> {
    /// These rows and columns of a block of this shape. If they need converting, that is done in `room`.
    pub fn tile<'a>(
        &self,
        block: &'a [u8],
        shape: [usize; 2],
        spans: [&Range<usize>; 2],
        room: &'a mut [T],
    ) -> Tile<'a, T> {
        let (slow, fast) = if self.is_column_major { (1, 0) } else { (0, 1) };
        let (lines, along, width) = (spans[slow], spans[fast], shape[fast]);
        let (first, end) = (lines.start * width + along.start, (lines.end - 1) * width + along.end);
        let stored = &block[first * self.itemsize..end * self.itemsize];
        let shape = [lines.len(), along.len()];
        let tile = match &self.load {
            None => Tile { values: cast_slice(stored), shape, strides: [width, 1] },
            Some(load) => {
                let values = &mut room[..lines.len() * along.len()];
                if along.len() == width {
                    load(Row::dense(values.len()), stored, values);
                } else {
                    for (from, to) in stored.chunks(width * self.itemsize).zip(values.chunks_mut(along.len())) {
                        load(Row::dense(along.len()), from, to);
                    }
                }
                Tile { values, shape, strides: [along.len(), 1] }
            }
        };
        if self.is_column_major { tile.transposed() } else { tile }
    }
}

impl<T: Float> Tile<'_, T> {
    pub fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    pub fn rows(self, rows: Range<usize>) -> Self {
        assert!(rows.start < rows.end && rows.end <= self.shape[0]);
        Self { values: &self.values[rows.start * self.strides[0]..], shape: [rows.len(), self.shape[1]], ..self }
    }

    /// Sets the matrix at `output`, whose rows are `stride` apart, to `self` × `right`, or adds that to it.
    ///
    /// # Safety
    /// That matrix must be valid for reads and writes, and nothing else may reach it.
    pub unsafe fn multiply(self, right: Tile<T>, output: *mut T, stride: usize, add: bool) {
        assert_eq!(self.shape[1], right.shape[0]);
        let one = T::nearest(1.0);
        // SAFETY: each tile lies within its slice. The library takes strides column first.
        unsafe {
            gemm::gemm(
                self.shape[0],
                right.shape[1],
                self.shape[1],
                output,
                1,
                stride as isize,
                add,
                self.values.as_ptr(),
                self.strides[1] as isize,
                self.strides[0] as isize,
                right.values.as_ptr(),
                right.strides[1] as isize,
                right.strides[0] as isize,
                one,
                one,
                false,
                false,
                false,
                gemm::Parallelism::None,
            );
        }
    }
}
