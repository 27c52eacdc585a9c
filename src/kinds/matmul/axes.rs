//! The three axes of a product, and the three matrices that span two of them each.

use std::ops::Index;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Axis {
    Rows,
    /// The axis that is summed over.
    Inner,
    Columns,
}

/// A value for each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Axes<T> {
    pub rows: T,
    pub inner: T,
    pub columns: T,
}

/// As a number, its place in every list of the three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matrix {
    Left,
    Right,
    Output,
}

impl<T> Axes<T> {
    pub fn from_fn(mut value: impl FnMut(Axis) -> T) -> Self {
        Self { rows: value(Axis::Rows), inner: value(Axis::Inner), columns: value(Axis::Columns) }
    }

    /// The values for a matrix's own two axes.
    pub fn of(&self, matrix: Matrix) -> [T; 2]
    where
        T: Clone,
    {
        matrix.axes().map(|axis| self[axis].clone())
    }
}

impl Axes<u64> {
    /// The elements of a matrix with these sides.
    pub fn area(&self, matrix: Matrix) -> u128 {
        let [down, across] = self.of(matrix);
        u128::from(down) * u128::from(across)
    }

    /// The multiply-adds of a product with these sides.
    pub fn volume(&self) -> u128 {
        self.area(Matrix::Output) * u128::from(self.inner)
    }
}

impl<T> Index<Axis> for Axes<T> {
    type Output = T;

    fn index(&self, axis: Axis) -> &T {
        match axis {
            Axis::Rows => &self.rows,
            Axis::Inner => &self.inner,
            Axis::Columns => &self.columns,
        }
    }
}

impl Matrix {
    pub const ALL: [Self; 3] = [Self::Left, Self::Right, Self::Output];
    pub const OPERANDS: [Self; 2] = [Self::Left, Self::Right];

    pub fn axes(self) -> [Axis; 2] {
        match self {
            Self::Left => [Axis::Rows, Axis::Inner],
            Self::Right => [Axis::Inner, Axis::Columns],
            Self::Output => [Axis::Rows, Axis::Columns],
        }
    }

    /// The axis that does not index it.
    pub fn absent_axis(self) -> Axis {
        match self {
            Self::Left => Axis::Columns,
            Self::Right => Axis::Rows,
            Self::Output => Axis::Inner,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Left => "left",
            Self::Right => "right",
            Self::Output => "output",
        }
    }
}
