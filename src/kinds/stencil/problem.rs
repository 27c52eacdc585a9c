//! The facts that solver and replay share: the problem and the scheme.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    kernel::{Boundary, Kernel, Written, count_axes},
    stage::MAX_AXES,
};
use crate::{
    arrays::{
        Array, ArrayField, ArrayJob, Dtype, Goal, Layout, Number, Packing, StencilFigures, Target, Values, Wanted,
        WithOutput,
    },
    base::error::Result,
    input::{Bytes, Count, Decimal, Document},
};

pub const MAX_STEPS: u64 = 1_000_000_000;
pub const MAX_FUSED_STEPS: u64 = 1024;
pub const MAX_BUFFERS: u64 = 8;

/// Steps of a kernel over an array on disk.
#[derive(Clone, Debug)]
pub struct Problem {
    pub job: ArrayJob,
    pub kernel: Kernel,
    pub steps: u64,
    pub boundary: Boundary,
    pub fill: f64,
    pub raw: bool,
    /// The type of the input's stored values.
    pub stored: Number,
    /// How to decode them, unless they are to be taken as they are.
    pub packing: Option<Packing>,
    /// The type in which steps are computed, and kept between passes.
    pub real: Number,
}

/// Steps of a kernel over an array on disk, inside a memory cap.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    /// A `.npy` file or a Zarr array of 1 to 5 axes, or a description of one.
    input: ArrayField,
    kernel: Written,
    /// How many times the kernel is applied. Default: 1.
    steps: Option<Count<1, MAX_STEPS>>,
    #[serde(default)]
    boundary: Boundary,
    /// The value past the edge under `boundary: constant`. Default: 0.
    fill: Option<f64>,
    /// Whether to take packed values as they are stored, without `scale_factor`, `add_offset` and `_FillValue`.
    #[serde(default)]
    raw: bool,
    /// A cap on the whole process. Default: half of what it may use.
    memory: Option<Bytes>,
    /// Decoded bytes over stored bytes, which scales the transfer time. Default: 1.
    compression_ratio: Option<Decimal>,
    #[serde(rename = "objective")]
    _objective: Option<Goal>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Scheme {
    /// The axis along which each tile is streamed, counted from 0.
    pub stream_axis: usize,
    /// A tile's side on each axis. On the streamed axis it is the thickness of a slab, which is one
    /// transfer; to or from a chunked array that is rounded up to whole chunks.
    pub tile: Vec<u64>,
    /// The steps of one pass. The last pass takes what is left.
    pub fused_steps: u64,
    /// The slabs that can be in flight each way. With more than one, the disk and the kernel overlap.
    pub buffers: u64,
}

impl Problem {
    pub fn read(document: &Document) -> Result<Self> {
        let WithOutput { own: fields, output } = WithOutput::<Fields>::read(document)?;
        let input = Array::read(document, "input", &fields.input)?.native();
        let shape = input.layout.shape.clone();
        if !(1..=MAX_AXES).contains(&shape.len()) {
            return Err(document.error("input", format!("a stencil takes 1 to {MAX_AXES} axes, not {}", shape.len())));
        }
        let not_real = || document.error("input", format!("a stencil takes real numbers, not {}", input.dtype));
        let stored = input.dtype.number().ok_or_else(not_real)?;
        if fields.fill.is_some() && fields.boundary != Boundary::Constant {
            return Err(document.error("fill", "only `boundary: constant` has a fill value"));
        }
        let kernel = Kernel::read(fields.kernel, shape.len(), document)?;

        let packing = if fields.raw { None } else { input.packing(document)? };
        let rescales = packing.as_ref().is_some_and(Packing::rescales);
        let is_narrow = stored == Number::F32 || input.dtype.size() <= 2;
        let real = if is_narrow && !rescales { Number::F32 } else { Number::F64 };
        let dtype = Dtype::of(match stored {
            Number::F16 if !rescales => Number::F16,
            _ if is_narrow => Number::F32,
            _ => Number::F64,
        });
        let values = if packing.is_some() { Values::Decoded } else { Values::Computed };
        let output =
            Target::plan(document, Wanted { fields: &output, shape, dtype, like: &input, axes: None, values })?;
        Ok(Self {
            job: ArrayJob::read(document, vec![input], output, fields.memory, fields.compression_ratio)?,
            kernel,
            steps: fields.steps.map_or(1, |steps| steps.0),
            boundary: fields.boundary,
            fill: fields.fill.unwrap_or(0.0),
            raw: fields.raw,
            stored,
            packing,
            real,
        })
    }

    pub fn fields(&self) -> serde_json::Value {
        let mut fields = serde_json::json!({
            "input": self.job.inputs[0],
            "kernel": self.kernel.written,
            "steps": self.steps,
            "boundary": self.boundary,
            "raw": self.raw,
        });
        if self.boundary == Boundary::Constant {
            // JSON has no NaN or infinity, and their names read back.
            fields["fill"] = if self.fill.is_finite() { self.fill.into() } else { self.fill.to_string().into() };
        }
        self.job.resolved().into_iter().for_each(|(key, value)| fields[key] = value);
        fields
    }

    pub fn input(&self) -> &Layout {
        &self.job.inputs[0].layout
    }

    pub fn output(&self) -> &Layout {
        &self.job.output.layout
    }

    pub fn figures(&self) -> &StencilFigures {
        &self.job.machine.stencil
    }

    pub fn shape(&self) -> &[u64] {
        &self.input().shape
    }

    pub fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    pub fn wraps(&self) -> bool {
        self.boundary == Boundary::Wrap
    }

    /// The bytes of a computed point.
    pub fn itemsize(&self) -> u64 {
        if self.real == Number::F32 { 4 } else { 8 }
    }

    /// A file that holds the array between two passes.
    pub fn scratch(&self) -> Layout {
        Layout::flat(self.shape().to_vec(), self.itemsize())
    }
}

impl Scheme {
    /// Refuses values for which the steps are not defined.
    pub fn admit(&self, problem: &Problem, document: &Document) -> Result<()> {
        let shape = problem.shape();
        if self.tile.len() != shape.len() {
            let message = format!("the array has {}: give a side for each", count_axes(shape.len()));
            return Err(document.error("scheme.tile", message));
        }
        let within = |key: &str, value: u64, least: u64, most: u64| {
            let refusal =
                || document.error(&format!("scheme.{key}"), format!("must be from {least} to {most}, not {value}"));
            (least..=most).contains(&value).then_some(()).ok_or_else(refusal)
        };
        within("stream_axis", self.stream_axis as u64, 0, shape.len() as u64 - 1)?;
        within("fused_steps", self.fused_steps, 1, problem.steps.min(MAX_FUSED_STEPS))?;
        within("buffers", self.buffers, 1, MAX_BUFFERS)?;
        for (axis, (&side, &length)) in self.tile.iter().zip(shape).enumerate() {
            within(&format!("tile.{axis}"), side, 1, length.max(1))?;
            let halo = self.fused_steps * problem.kernel.depth[axis];
            if problem.wraps() && axis != self.stream_axis && side < length && halo > length {
                let message =
                    format!("a halo of {halo} wraps more than once round this axis: leave it whole, at {length}");
                return Err(document.error(&format!("scheme.tile.{axis}"), message));
            }
        }
        Ok(())
    }
}
