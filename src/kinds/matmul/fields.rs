//! The fields of a problem file, and the checks that make a problem of them.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    axes::{Axes, Axis, Matrix},
    operand::{self, Operand},
    problem::Problem,
};
use crate::{
    arrays::{
        Array, ArrayField, ArrayJob, Dims, Dtype, Goal, Number, OutputFields, Target, TargetSpec, Values, WithOutput,
    },
    base::{error::Result, format},
    input::{Bytes, Decimal, Document},
};

/// Enough for square matrices of 2 PiB each.
const MAX_MULTIPLY_ADDS: u128 = 1 << 72;
/// An output's default chunk is no larger than this, unless an operand's is.
const CHUNK_ELEMENTS: u64 = 1 << 19;

/// The product of two matrices larger than memory.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    /// The left matrix or vector, of real numbers.
    left: ArrayField,
    /// The right matrix or vector, with as many rows as the left has columns. Default, if one operand is
    /// transposed: the same array as `left`.
    right: Option<ArrayField>,
    /// The operands that are transposed in the product. No copy is made.
    transpose: Option<Transpose>,
    /// Sums and writes float64, whatever the operands' types.
    precision: Option<Precision>,
    /// Takes values as stored, with no scale_factor, add_offset or _FillValue applied.
    #[serde(default)]
    raw: bool,
    /// The cap on the whole process. Default: half of what it may use.
    memory: Option<Bytes>,
    /// Decoded bytes for each byte on the disk. Default: 1.
    compression_ratio: Option<Decimal>,
    #[serde(rename = "objective")]
    _objective: Option<Goal>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Transpose {
    /// As in XᵀY.
    Left,
    /// As in XYᵀ.
    Right,
    /// As in XᵀYᵀ.
    Both,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Precision {
    /// Double precision.
    Float64,
}

pub fn read(document: &Document) -> Result<Problem> {
    let WithOutput { own: fields, output } = WithOutput::<Fields>::read(document)?;
    let left = Array::read(document, "left", &fields.left)?.native();
    let right = match (&fields.right, fields.transpose) {
        (Some(field), _) => Array::read(document, "right", field)?.native(),
        (None, Some(Transpose::Left | Transpose::Right)) => left.clone(),
        (None, _) => {
            let message = "missing field `right`: only with `transpose: left` or `right` may it be left out";
            return Err(document.error("right", message));
        }
    };
    let as_stored = [
        Operand::read(document, Matrix::Left, &left, fields.raw)?,
        Operand::read(document, Matrix::Right, &right, fields.raw)?,
    ];
    let operands = transposed(&as_stored, fields.transpose);
    if !fits(&operands) {
        return Err(document.error("right", mismatch(&as_stored, fields.transpose)));
    }
    let shape = Axes::from_fn(|axis| operands[usize::from(axis == Axis::Columns)].extent(axis));
    if shape.area(Matrix::Output).checked_mul(shape.inner.into()).is_none_or(|volume| volume > MAX_MULTIPLY_ADDS) {
        let Axes { rows, inner, columns } = shape;
        let message = format!("{rows} × {inner} × {columns} multiply-adds are past the limit of 2^72");
        return Err(document.error("right", message));
    }

    let (summed_in, written_as) = operand::types(&operands, fields.precision.is_some());
    let default_dtype = (written_as != summed_in).then(|| Dtype::of(written_as).to_string());
    let mut output = output;
    output.dtype = output.dtype.or(default_dtype);
    let (output_axes, output) = plan_output(document, &output, [&left, &right], &operands, shape, summed_in)?;

    let is_one_array = fields.right.is_none() || left.is_same_as(&right, document);
    let is_symmetric = is_one_array && operands[0].position(Axis::Inner) == operands[1].position(Axis::Inner);
    let inputs = if is_symmetric { vec![left] } else { vec![left, right] };
    let job = ArrayJob::read(document, inputs, output, fields.memory, fields.compression_ratio)?;
    let given = [
        ("left", json!(fields.left)),
        ("right", json!(fields.right)),
        ("transpose", json!(fields.transpose)),
        ("precision", json!(fields.precision)),
        ("raw", json!(fields.raw.then_some(true))),
    ];
    let given = given.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.into(), value));
    Ok(Problem { job, shape, operands, output_axes, summed_in, is_symmetric, given: given.collect() })
}

fn transposed([left, right]: &[Operand; 2], transpose: Option<Transpose>) -> [Operand; 2] {
    let names = |side| transpose == Some(side) || transpose == Some(Transpose::Both);
    [left.transposed_if(names(Transpose::Left)), right.transposed_if(names(Transpose::Right))]
}

fn fits([left, right]: &[Operand; 2]) -> bool {
    left.extent(Axis::Inner) == right.extent(Axis::Inner)
}

/// Why the shapes do not fit, and each `transpose` with which they would.
fn mismatch(as_stored: &[Operand; 2], transpose: Option<Transpose>) -> String {
    let [left, right] = transposed(as_stored, transpose);
    let needed = format::plural(left.extent(Axis::Inner), if right.is_vector() { "element" } else { "row" });
    let after = if transpose.is_some() { "after `transpose`, " } else { "" };
    let why =
        format!("{after}a {} cannot be multiplied by a {}: `right` must have {needed}", left.noun(), right.noun());

    // Transposing a vector changes nothing, so it is not suggested.
    let [left, right] = [left, right].map(|operand| !operand.is_vector());
    let choices = [
        (None, true, "dropping `transpose`"),
        (Some(Transpose::Left), left, "`transpose: left`"),
        (Some(Transpose::Right), right, "`transpose: right`"),
        (Some(Transpose::Both), left && right, "`transpose: both`"),
    ];
    let fitting = choices.into_iter().filter(|&(choice, matters, _)| matters && fits(&transposed(as_stored, choice)));
    match fitting.map(|(.., words)| words).join(" or ") {
        advice if advice.is_empty() => why,
        advice => format!("{why}; {advice} would fit"),
    }
}

/// The output, and its axes: the left's rows and the right's columns, where they have them.
fn plan_output(
    document: &Document,
    fields: &OutputFields,
    arrays: [&Array; 2],
    operands: &[Operand; 2],
    shape: Axes<u64>,
    summed_in: Number,
) -> Result<(Vec<Axis>, Target)> {
    let (mut axes, mut dims, mut chunks) = (Vec::new(), Vec::new(), Vec::new());
    for (axis, array, operand) in itertools::izip!(Matrix::Output.axes(), arrays, operands) {
        let Some(position) = operand.position(axis) else { continue };
        axes.push(axis);
        dims.push(array.dims.0[position].clone());
        chunks.push(array.layout.chunks.as_ref().map_or(u64::MAX, |own| own[position]).min(shape[axis]).max(1));
    }
    let most = arrays.iter().map(|array| array.layout.grain().iter().product()).fold(CHUNK_ELEMENTS, u64::max);
    while chunks.iter().copied().fold(1, u64::saturating_mul) > most {
        // Of two equal sides, the rows.
        let longest = chunks.iter_mut().rev().max_by_key(|side| **side).expect("a large chunk has an axis");
        *longest = longest.div_ceil(2);
    }

    let mut like = arrays[usize::from(arrays[0].layout.chunks.is_none())].clone();
    if like.layout.chunks.is_some() || fields.output.is_some() {
        like.layout.chunks = Some(chunks);
    }
    like.dims = Dims(dims);
    let wanted = TargetSpec {
        fields,
        shape: axes.iter().map(|&axis| shape[axis]).collect(),
        dtype: Dtype::of(summed_in),
        like: &like,
        axes: None,
        values: Values::Unrelated,
    };
    Ok((axes, Target::plan(document, wanted)?))
}
