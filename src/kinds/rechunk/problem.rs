//! The problem: an array, and the chunks and order of axes that it should have.

use std::ops::Deref;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    arrays::{
        Array, ArrayField, ArrayJob, AxisName, Dims, Goal, Target, TargetSpec, Values, WithOutput,
        turn::{Side, Turn},
    },
    base::error::Result,
    input::{Bytes, Decimal, Document},
};

/// A corner turn whose last pass writes its blocks as they are.
#[derive(Clone)]
pub struct Problem {
    pub input: Array,
    /// The output's axis `i` is the input's axis `axes[i]`.
    pub axes: Vec<usize>,
    /// Its input has the axes of a Fortran `.npy` reversed.
    pub(super) turn: Turn,
}

impl Deref for Problem {
    type Target = Turn;

    fn deref(&self) -> &Turn {
        &self.turn
    }
}

/// An array to copy into other chunks, or another order of axes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    /// A .npy file, a Zarr array, or a description for planning alone.
    input: ArrayField,
    /// The input's axis for each of the output's, by name or as in numpy.transpose. Default: the same order.
    axes: Option<Vec<AxisName>>,
    /// The cap on the whole process. Default: half of what the process may use.
    memory: Option<Bytes>,
    /// Decoded bytes over stored bytes, which scales the transfer time of compressed arrays. Default: 1.
    compression_ratio: Option<Decimal>,
    #[serde(rename = "objective")]
    _objective: Option<Goal>,
}

impl Problem {
    pub fn read(document: &Document) -> Result<Self> {
        let WithOutput { own: fields, output } = WithOutput::<Fields>::read(document)?;
        let input = Array::read(document, "input", &fields.input)?;
        let rank = input.layout.shape.len();
        let axes = match &fields.axes {
            Some(written) => permutation(written, &input.dims).map_err(|why| document.error("axes", why))?,
            None => (0..rank).collect(),
        };
        let shape = axes.iter().map(|&axis| input.layout.shape[axis]).collect_vec();
        let wanted = TargetSpec {
            fields: &output,
            shape: shape.clone(),
            dtype: input.dtype.clone(),
            like: &input,
            axes: Some(&axes),
            values: Values::Copied,
        };
        let output = Target::plan(document, wanted)?;

        let (stored, reversed) = input.clone().into_stored_order();
        let stored_axis = |axis: usize| if reversed { rank - 1 - axes[axis] } else { axes[axis] };
        let source = Side::new(&stored.layout, (0..rank).sorted_by_key(|&axis| stored_axis(axis)).collect());
        let target = Side::new(&output.layout, (0..rank).collect());
        let job = ArrayJob::read(document, vec![stored], output, fields.memory, fields.compression_ratio)?;
        let turn = Turn { job, shape, itemsize: input.layout.itemsize, source, target, coarse_grain: None };
        Ok(Self { input, axes, turn })
    }

    pub fn under(&self, memory: u64) -> Self {
        Self { turn: Turn { job: self.job.with_memory(memory), ..self.turn.clone() }, ..self.clone() }
    }
}

/// Reads `axes` as numpy.transpose does: each axis once, and negative numbers count from the end.
fn permutation(written: &[AxisName], dims: &Dims) -> Result<Vec<usize>, String> {
    let rank = dims.0.len();
    let example = format!("[{}]", (0..rank).rev().join(", "));
    if written.len() != rank {
        return Err(format!("must list each of the input's axes once, such as {example}; it lists {}", written.len()));
    }
    dims.positions(written.iter().map(|axis| axis.0.as_str()))
}
