//! The facts that solver and replay share: the problem, the scheme, and the prices of the processor's work.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::axes::{Axes, Axis, Matrix};
use crate::{
    arrays::{
        Array, ArrayField, ArrayJob, Dims, Dtype, Goal, Layout, Number, Target, Values, Wanted, WithOutput,
        steps::Store,
    },
    base::{error::Result, format},
    input::{Bytes, Decimal, Document},
};

/// Enough for square matrices of 2 PiB each.
pub const MAX_MULTIPLY_ADDS: u128 = 1 << 72;
/// An output's default chunk is no larger than this, unless an operand's is.
const CHUNK_ELEMENTS: u64 = 1 << 19;

/// What keeps the processor busy, in the time of one float32 operation at the library's full speed.
pub struct Prices {
    /// A multiply-add, for each four bytes of the output's type.
    pub multiply_add: u128,
    /// The rest are the machine's `matmul` figures.
    pub element: u128,
    pub product: u128,
    pub request: u128,
    pub byte: u128,
}

/// A product to compute within a memory cap.
#[derive(Clone, Debug)]
pub struct Problem {
    /// Its inputs are the left matrix and the right.
    pub job: ArrayJob,
    pub shape: Axes<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Scheme {
    /// The sides of a block product. The last block of an axis may be short.
    pub block: Axes<u64>,
    /// The loops over the blocks, outermost first.
    pub order: [Axis; 3],
    /// Buffers for each of the two matrices that stream.
    pub buffers: u64,
}

/// The product of two matrices larger than memory.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    /// The left matrix, of float32 or float64.
    left: ArrayField,
    /// The right matrix, with as many rows as the left has columns.
    right: ArrayField,
    /// The cap on the whole process. Default: half of what it may use.
    memory: Option<Bytes>,
    /// Decoded bytes for each byte on the disk. Default: 1.
    compression_ratio: Option<Decimal>,
    #[serde(rename = "objective")]
    _objective: Option<Goal>,
}

impl Problem {
    pub fn read(document: &Document) -> Result<Self> {
        let WithOutput { own: fields, output } = WithOutput::<Fields>::read(document)?;
        let (left, [rows, inner]) = read_matrix(document, "left", &fields.left)?;
        let (right, [right_rows, columns]) = read_matrix(document, "right", &fields.right)?;
        if inner != right_rows {
            let message = format!(
                "a {rows} × {inner} matrix cannot be multiplied by a {right_rows} × {columns} one: `right` must have {}",
                format::plural(inner, "row")
            );
            return Err(document.error("right", message));
        }
        let shape = Axes { rows, inner, columns };
        if shape.area(Matrix::Output).checked_mul(inner.into()).is_none_or(|volume| volume > MAX_MULTIPLY_ADDS) {
            let message = format!("{rows} × {inner} × {columns} multiply-adds are past the limit of 2^72");
            return Err(document.error("right", message));
        }

        let is_double = |array: &Array| array.dtype.number() == Some(Number::F64);
        let mut like = if left.layout.chunks.is_some() { &left } else { &right }.clone();
        if like.layout.chunks.is_some() || output.output.is_some() {
            like.layout.chunks = Some(default_chunks(shape, &left.layout, &right.layout).into());
        }
        like.dims = Dims(vec![left.dims.0[0].clone(), right.dims.0[1].clone()]);
        let wanted = Wanted {
            fields: &output,
            shape: vec![rows, columns],
            dtype: Dtype::of(if is_double(&left) || is_double(&right) { Number::F64 } else { Number::F32 }),
            like: &like,
            axes: None,
            values: Values::Unrelated,
        };
        let mut output = Target::plan(document, wanted)?;
        for (key, operand) in [("left", &left), ("right", &right)] {
            if operand.is_packed(document) {
                output.notes.push(format!("`{key}` is packed or masked, and its values are multiplied as stored"));
            }
        }
        let job = ArrayJob::read(document, vec![left, right], output, fields.memory, fields.compression_ratio)?;
        Ok(Self { job, shape })
    }

    pub fn layout(&self, matrix: Matrix) -> &Layout {
        self.job.layout(matrix.store())
    }

    /// A file of partial sums.
    pub fn scratch_layout(&self) -> Layout {
        Layout::flat(self.shape.of(Matrix::Output).into(), self.layout(Matrix::Output).itemsize)
    }

    /// The bytes of an element of each matrix.
    pub fn itemsizes(&self) -> [u64; 3] {
        Matrix::ALL.map(|matrix| self.layout(matrix).itemsize)
    }

    /// Whether the output has no elements, so that there is nothing to do.
    pub fn is_empty(&self) -> bool {
        self.shape.area(Matrix::Output) == 0
    }

    pub fn prices(&self) -> Prices {
        let figures = self.job.machine.matmul;
        Prices {
            multiply_add: 2,
            element: figures.element.0.into(),
            product: figures.product.0.into(),
            request: figures.request.0.into(),
            byte: figures.byte.0.into(),
        }
    }

    /// The units of [`Prices`] that the whole machine gets through in a second.
    pub fn work_per_second(&self) -> u128 {
        2 * u128::from(self.job.machine.core.matmul.0) * u128::from(self.job.cores())
    }

    /// The sides of a scheme's first and largest block product.
    pub fn largest(&self, block: Axes<u64>) -> Axes<u64> {
        Axes::from_fn(|axis| if self.is_empty() { 0 } else { block[axis].min(self.shape[axis]) })
    }
}

fn read_matrix(document: &Document, key: &str, field: &ArrayField) -> Result<(Array, [u64; 2])> {
    let array = Array::read(document, key, field)?;
    let refuse = |message| Err(document.error(key, message));
    let sides = match array.layout.shape[..] {
        [rows, columns] => [rows, columns],
        [length] => {
            let shape = if key == "left" { [1, length] } else { [length, 1] };
            return refuse(format!("a matrix has 2 axes, and this has 1: store it as {}", format::shape(&shape)));
        }
        ref shape => return refuse(format!("a matrix has 2 axes, and this has {}", shape.len())),
    };
    if !matches!(array.dtype.number(), Some(Number::F32 | Number::F64)) {
        return refuse(format!("its type is {}: convert it to float32 or float64", array.dtype));
    }
    Ok((array.native(), sides))
}

/// The rows of the left's chunks and the columns of the right's, with the longer side halved while that is too large.
fn default_chunks(shape: Axes<u64>, left: &Layout, right: &Layout) -> [u64; 2] {
    let side = |layout: &Layout, axis: usize, extent: u64| {
        layout.chunks.as_ref().map_or(extent, |chunks| chunks[axis].min(extent)).max(1)
    };
    let [mut rows, mut columns] = [side(left, 0, shape.rows), side(right, 1, shape.columns)];
    let most = [left, right].into_iter().map(|layout| layout.grain().iter().product()).fold(CHUNK_ELEMENTS, u64::max);
    while rows.saturating_mul(columns) > most {
        let longer = if rows >= columns { &mut rows } else { &mut columns };
        *longer = longer.div_ceil(2);
    }
    [rows, columns]
}

impl Matrix {
    pub fn store(self) -> Store {
        match self {
            Self::Left => Store::Input(0),
            Self::Right => Store::Input(1),
            Self::Output => Store::Output,
        }
    }
}

impl Scheme {
    pub fn admit(&self, document: &Document) -> Result<()> {
        let Axes { rows, inner, columns } = self.block;
        if [rows, inner, columns].contains(&0) {
            Err(document.error("scheme.block", "a block is at least 1 long on every axis"))
        } else if !self.order.iter().all_unique() {
            Err(document.error("scheme.order", "name each of rows, inner and columns once"))
        } else if !(1..=2).contains(&self.buffers) {
            Err(document.error("scheme.buffers", "must be 1 or 2"))
        } else {
            Ok(())
        }
    }

    /// Whether a matrix keeps its block all through the innermost loop.
    pub fn stays(&self, matrix: Matrix) -> bool {
        matrix.absent_axis() == self.order[2]
    }

    pub fn buffers_of(&self, matrix: Matrix) -> u64 {
        if self.stays(matrix) { 1 } else { self.buffers }
    }
}
