//! An operand as it is stored: its axes, its type and its packing.

use super::axes::{Axis, Matrix};
use crate::{
    arrays::{Array, Dtype, Number, Packing},
    base::{error::Result, format},
    input::Document,
};

#[derive(Clone, Debug)]
pub struct Operand {
    matrix: Matrix,
    /// The product's axis that each stored axis is. A vector has only the inner one.
    pub axes: Vec<Axis>,
    shape: Vec<u64>,
    /// The type that the stored bits stand for.
    pub number: Number,
    /// Only if it changes values.
    pub packing: Option<Packing>,
}

impl Operand {
    /// The array as it stands, not transposed.
    pub fn read(document: &Document, matrix: Matrix, array: &Array, raw: bool) -> Result<Self> {
        let refuse = |message| document.error(matrix.name(), message);
        let shape = array.layout.shape.clone();
        let axes = match shape.len() {
            1 => vec![Axis::Inner],
            2 => matrix.axes().into(),
            rank => return Err(refuse(format!("a vector has 1 axis, a matrix has 2 axes, and this has {rank}"))),
        };
        let not_real = || refuse(format!("its type is {}, and a product takes real numbers", array.dtype));
        let stored = array.dtype.number().ok_or_else(not_real)?;
        let packing = if raw { None } else { array.packing(document)? };
        let number = packing.as_ref().map_or(stored, |packing| packing.read_as);
        Ok(Self { matrix, axes, shape, number, packing: packing.filter(Packing::changes_values) })
    }

    pub fn transposed_if(&self, transpose: bool) -> Self {
        let mut operand = self.clone();
        if transpose {
            operand.axes.reverse();
        }
        operand
    }

    /// Which of the stored axes this is, if any.
    pub fn position(&self, axis: Axis) -> Option<usize> {
        self.axes.iter().position(|&own| own == axis)
    }

    /// A vector counts as one row on the left, and as one column on the right.
    pub fn extent(&self, axis: Axis) -> u64 {
        self.position(axis).map_or(1, |position| self.shape[position])
    }

    pub fn is_vector(&self) -> bool {
        self.axes.len() == 1
    }

    /// Whether a block in a buffer lies column by column.
    pub fn is_column_major(&self) -> bool {
        self.axes.last() != self.matrix.axes().last()
    }

    /// Such as "3 × 4 matrix", with the sides that it has in the product.
    pub fn noun(&self) -> String {
        if self.is_vector() {
            format!("vector of {}", self.shape[0])
        } else {
            format!("{} matrix", format::shape(&self.matrix.axes().map(|axis| self.extent(axis))))
        }
    }

    /// Whether float32 holds every stored value.
    fn is_narrow(&self) -> bool {
        self.number == Number::F32 || Dtype::of(self.number).size() <= 2
    }
}

/// The type in which products are summed, and the output's type before any `dtype`.
pub fn types(operands: &[Operand; 2], float64: bool) -> (Number, Number) {
    if float64 || !operands.iter().all(Operand::is_narrow) {
        (Number::F64, Number::F64)
    } else if operands.iter().filter_map(|operand| operand.packing.as_ref()).any(Packing::rescales) {
        (Number::F64, Number::F32)
    } else if operands.iter().all(|operand| operand.number == Number::F16) {
        (Number::F32, Number::F16)
    } else {
        (Number::F32, Number::F32)
    }
}
