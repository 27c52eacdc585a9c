//! Reads a problem, and tries its function.

use std::sync::Arc;

use itertools::{Itertools, izip};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    function::{FUNCTION, Function, Kernel, Trial},
    problem::{Axis, Problem},
};
use crate::{
    arrays::{
        Array, ArrayField, ArrayJob, AxisName, Boundary, Dtype, OutputFields, Packing, PerAxis, Target, TargetSpec,
        Values, WithOutput, default_memory,
    },
    base::{
        error::{Error, Result},
        exact::approx,
        format,
    },
    input::{Bytes, Count, Decimal, Document},
};

const MAX_DEPTH: u64 = 1 << 16;
const MAX_PADDED_AXES: usize = 5;
const MAX_INPUTS: usize = 32;
/// A trial block has about this many points, unless its halo and its whole axes take more.
const TRIAL_POINTS: u64 = 1 << 16;
/// Of a whole axis a trial reads only this much, which may take as many chunks.
const SAMPLE_SIDE: u64 = 16;
/// For the gaps that `malloc` leaves, and for what is allocated past NumPy.
const WORKSPACE_MARGIN: f64 = 1.25;
/// The size of an output's chunks that span whole axes.
const CHUNK_BYTES: u64 = 2 << 20;

/// A function of the caller's own over the blocks of some arrays.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    /// A fingerprint of the function, so that a job is not resumed with another.
    func: Option<String>,
    /// An array or a dataset.
    input: Option<ArrayField>,
    /// In place of `input`: several arrays of one shape.
    inputs: Option<Vec<ArrayField>>,
    /// How far the function reads to either side, for all axes or for each. Default: 0.
    depth: Option<PerAxis<Count<0, MAX_DEPTH>>>,
    /// What lies past the edge, for all axes or for each. Default: `reflect`.
    boundary: Option<PerAxis<Boundary>>,
    /// The value past the edge under `boundary: constant`. Default: 0.
    fill: Option<f64>,
    /// The axes along which a block is whole, and whose length the function may change.
    axes: Option<Vec<AxisName>>,
    /// The points of padded blocks that one core computes in a second. Default: from a trial.
    rate: Option<Count<1, { u64::MAX }>>,
    /// What the function allocates, with its result, as a multiple of its blocks' bytes. Default: from a trial.
    workspace: Option<Decimal>,
    /// Whether to take packed values as they are stored. Default: false.
    #[serde(default)]
    raw: bool,
    /// What the call may add to the process. Default: half of what the process may use.
    memory: Option<Bytes>,
    /// Decoded bytes over stored bytes, which scales the transfer time of compressed arrays. Default: 1.
    compression_ratio: Option<Decimal>,
}

pub fn read(document: &Document) -> Result<Problem> {
    let WithOutput { own: fields, output } = WithOutput::<Fields>::read(document)?;
    let inputs = fields.inputs(document)?;
    let axes = fields.axes(document, &inputs[0])?;
    let packing = |input: &Array| if fields.raw { Ok(None) } else { input.packing(document) };
    let packings: Vec<_> = inputs.iter().map(packing).try_collect()?;
    let (trial, points, kernel) = fields.try_function(document, &inputs, &packings, &axes, &output)?;

    let dtype = Dtype::from_descr(&trial.descr).map_err(|why| document.error(FUNCTION, why))?;
    let shape =
        izip!(&axes, &trial.sides).map(|(axis, &side)| if axis.is_whole { side } else { axis.length }).collect();
    let target = plan_output(document, &output, (&inputs[0], packings[0].is_some()), &axes, shape, dtype)?;
    let rate = fields.rate.map_or((points as f64 / trial.seconds) as u64, |rate| rate.0).max(1);
    let tried = (trial.peak as f64 / trial.given as f64 - 1.0).max(1.0) * WORKSPACE_MARGIN;
    let workspace = fields.workspace.as_ref().map_or(tried, |given| approx(&given.0));
    let point_bytes = (trial.given as f64 / points as f64 * (1.0 + workspace)).ceil() as u64;

    let mut written: serde_json::Map<_, _> = serde_json::from_value(json!(fields)).expect("the fields are a struct");
    written.extend([("rate".into(), rate.into()), ("workspace".into(), workspace.into())]);
    let job = ArrayJob::read(document, inputs, target, fields.memory, fields.compression_ratio)?;
    Ok(Problem { job, axes, kernel, rate, workspace, point_bytes, written })
}

impl Fields {
    fn inputs(&self, document: &Document) -> Result<Vec<Array>> {
        let inputs = match (&self.input, &self.inputs) {
            (Some(input), None) => vec![Array::read(document, "input", input)?],
            (None, Some(inputs)) if (1..=MAX_INPUTS).contains(&inputs.len()) => {
                let read = |(index, input)| Array::read(document, &format!("inputs.{index}"), input);
                inputs.iter().enumerate().map(read).try_collect()?
            }
            _ => return Err(document.error("input", format!("give one array, or a list of 1 to {MAX_INPUTS}"))),
        };
        let shapes = inputs.iter().map(|input| &input.layout.shape).unique().collect_vec();
        let names = inputs.iter().map(|input| &input.dims.0).filter(|names| names.iter().all(Option::is_some));
        let names = names.map(|names| names.iter().flatten().join(", ")).unique().collect_vec();
        let is_reordered = |(one, other): (&String, &String)| one.split(", ").sorted().eq(other.split(", ").sorted());
        let why = if let [one, other, ..] = shapes[..] {
            format!("the arrays must have one shape, not {} and {}", format::shape(one), format::shape(other))
        } else if let Some((one, other)) = names.iter().tuple_windows().find(|&pair| is_reordered(pair)) {
            format!("the arrays must have their axes in one order, not ({one}) and ({other})")
        } else if shapes[0].is_empty() || shapes[0].contains(&0) {
            "the array is empty or has no axes, so there is no block to call the function on".into()
        } else {
            return Ok(inputs);
        };
        Err(document.error("input", why))
    }

    fn axes(&self, document: &Document, input: &Array) -> Result<Vec<Axis>> {
        let depths = self.depth.as_ref().map_or(Ok(Vec::new()), |depth| depth.resolve(&input.dims));
        let depths = depths.map_err(|why| document.error("depth", why))?;
        let boundaries = self.boundary.as_ref().map_or(Ok(Vec::new()), |boundary| boundary.resolve(&input.dims));
        let boundaries = boundaries.map_err(|why| document.error("boundary", why))?;
        let whole = input.dims.positions(self.axes.iter().flatten().map(|name| name.0.as_str()));
        let whole = whole.map_err(|why| document.error("axes", why))?;
        let axis = |(index, &length): (usize, &u64)| Axis {
            length,
            depth: depths.get(index).copied().flatten().map_or(0, |depth| depth.0),
            boundary: boundaries.get(index).copied().flatten().unwrap_or_default(),
            is_whole: whole.contains(&index),
        };
        let axes = input.layout.shape.iter().enumerate().map(axis).collect_vec();
        if self.axes.is_some() && self.depth.is_some() {
            Err(document.error("depth", "`map_overlap` takes `depth`, and `apply_along` takes `axes`"))
        } else if axes.iter().filter(|axis| axis.depth > 0).count() > MAX_PADDED_AXES {
            Err(document.error("depth", format!("a halo on more than {MAX_PADDED_AXES} axes is past the limit")))
        } else if self.fill.is_some() && axes.iter().all(|axis| axis.boundary != Boundary::Constant) {
            Err(document.error("fill", "only `boundary: constant` has a fill value"))
        } else {
            Ok(axes)
        }
    }

    /// Calls the function on values from the inputs' first corner. Also returns the points of that block.
    fn try_function(
        &self,
        document: &Document,
        inputs: &[Array],
        packings: &[Option<Packing>],
        axes: &[Axis],
        output: &OutputFields,
    ) -> Result<(Trial, u64, Arc<dyn Kernel>)> {
        let sides = halved_to(axes, axes.iter().map(|axis| axis.length).collect(), TRIAL_POINTS);
        let points = izip!(axes, &sides).map(|(axis, side)| side + 2 * axis.depth).fold(1, u64::saturating_mul);
        let bytes = points.saturating_mul(inputs.iter().map(|input| input.layout.itemsize).sum());
        // A small trial does no harm, and lets the solver say what cap would do.
        if points > TRIAL_POINTS << 6 && bytes > self.memory.map_or_else(default_memory, |cap| cap.0) {
            let why = format!("it cannot hold even a trial block, of {}", format::bytes(bytes as f64));
            return Err(document.error("memory", why));
        }
        let sample = izip!(axes, &sides).map(|(axis, &side)| if axis.is_whole { side.min(SAMPLE_SIDE) } else { side });
        let sample = sample.collect_vec();
        let samples: Vec<_> = inputs.iter().map(|input| input.corner(document, &sample)).try_collect()?;

        let described = izip!(inputs, packings).map(|(input, packing)| {
            let unpack = |packing: &Packing| {
                let missing = packing.missing.iter().map(f64::to_string).collect_vec();
                let read_as = Dtype::of(packing.read_as).descr();
                json!({"read_as": read_as, "scale": packing.scale, "offset": packing.offset, "missing": missing})
            };
            json!({"descr": input.dtype.descr(), "packing": packing.as_ref().map(unpack)})
        });
        let dtype =
            output.dtype.as_deref().map(Dtype::parse).transpose().map_err(|why| document.error("dtype", why))?;
        let setup = json!({
            "inputs": described.collect_vec(),
            "axes": axes,
            // JSON has no NaN.
            "fill": self.fill.unwrap_or(0.0).to_string(),
            "dtype": dtype.as_ref().map(Dtype::descr),
            "sample": sample,
            "trial": sides,
        });
        let function = document.supplied::<Arc<dyn Function>>(FUNCTION).expect("the kind is posed with a function");
        let (trial, kernel) = function.prepare(&setup.to_string(), &samples)?;
        let trial = serde_json::from_str(&trial).map_err(|cause| Error::Bug(format!("a trial's report: {cause}")))?;
        Ok((trial, points, kernel))
    }
}

/// Halves the longest side that may be cut, until a box has at most so many points.
fn halved_to(axes: &[Axis], mut sides: Vec<u64>, most: u64) -> Vec<u64> {
    while sides.iter().copied().fold(1, u64::saturating_mul) > most {
        let cuttable = (0..axes.len()).rev().filter(|&axis| !axes[axis].is_whole && sides[axis] > 1);
        let Some(longest) = cuttable.max_by_key(|&axis| sides[axis]) else { break };
        sides[longest] = sides[longest].div_ceil(2);
    }
    sides
}

fn plan_output(
    document: &Document,
    fields: &OutputFields,
    (input, is_packed): (&Array, bool),
    axes: &[Axis],
    shape: Vec<u64>,
    dtype: Dtype,
) -> Result<Target> {
    let (mut like, mut values) = (input.clone(), if is_packed { Values::Decoded } else { Values::Computed });
    if axes.iter().any(|axis| axis.is_whole) {
        // The input's chunks may lie the other way, and then no block could hold both.
        like.layout.chunks = Some(halved_to(axes, shape.clone(), CHUNK_BYTES / dtype.size()));
    }
    // Values of another length or sort, such as a spectrum, are another quantity, of which the units would be false.
    if shape != input.layout.shape || dtype.number().is_none() || input.dtype.number().is_none() {
        (like, values) = (like.without_attributes(), Values::Computed);
    }
    Target::plan(document, TargetSpec { fields, shape, dtype, like: &like, axes: None, values })
}
