//! Reads a problem file.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::izip;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    bins::{Axis, Binning, Groups},
    problem::Problem,
    pyramid::{Levels, Request},
    statistic::{Statistic, Types},
};
use crate::{
    arrays::{Array, ArrayField, ArrayJob, Dtype, Goal, OutputFields, PerAxis, Target, TargetSpec, Values, WithOutput},
    base::{error::Result, format::plural},
    input::{Bytes, Decimal, Document, Never, Shaped},
};

const MAX_LABELS: u64 = 1 << 22;
/// What a label takes of the cap, with the tables that are made from it.
const BYTES_PER_LABEL: u64 = 48;
/// An output chunk that a window has shrunk grows back to this size.
const SMALL_CHUNK_BYTES: u64 = 1 << 20;

pub type Labels = Shaped<String, Vec<i64>, Never>;

/// A statistic over windows, groups or whole axes of an array.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    /// An array or a dataset, or a description for planning alone.
    input: ArrayField,
    /// What to take of each window.
    pub statistic: Statistic,
    /// The side of a window on each axis, as a list or by dimension name. -1 takes a whole axis and drops it. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    window: Option<PerAxis<i64>>,
    /// What becomes of a short last window. Default: partial.
    #[serde(default)]
    edge: Edge,
    /// For one axis, a label for each index: a list of whole numbers, or the path of an array of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<IndexMap<String, Labels>>,
    /// For an OME-Zarr pyramid, how many arrays it has, with the input as the first. `auto` goes on until one is a chunk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub levels: Option<Levels>,
    /// Whether to leave out NaN and missing values. Default: false.
    #[serde(default)]
    pub skipna: bool,
    /// Whether to take packed values as they are stored. Default: false.
    #[serde(default)]
    raw: bool,
    /// The cap on the whole process. Default: half of what the process may use.
    #[serde(skip_serializing)]
    memory: Option<Bytes>,
    /// Decoded bytes over stored bytes, which scales the transfer time of compressed arrays. Default: 1.
    #[serde(skip_serializing)]
    compression_ratio: Option<Decimal>,
    #[serde(rename = "objective", skip_serializing)]
    _objective: Option<Goal>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Edge {
    /// It is kept.
    #[default]
    Partial,
    /// It is dropped.
    Trim,
}

pub fn read(document: &Document) -> Result<Problem> {
    let WithOutput { own: fields, output } = WithOutput::<Fields>::read(document)?;
    let input = Array::read(document, "input", &fields.input)?.native();
    let not_real = || document.error("input", format!("a statistic takes real numbers, not {}", input.dtype));
    let stored = input.dtype.number().ok_or_else(not_real)?;
    if input.layout.shape.is_empty() {
        return Err(document.error("input", "the array has no axes to reduce"));
    }
    if let Statistic::Quantile(share) = fields.statistic
        && !(0.0..=1.0).contains(&share)
    {
        let why = format!("a quantile is from 0 to 1, not {share}: the 90th percentile is 0.9");
        return Err(document.error("statistic", why));
    }
    let window = fields.sides(document, &input)?;
    let packing = if fields.raw { None } else { input.packing(document)? };
    let kept: Vec<usize> = (0..window.len()).filter(|&axis| window[axis].is_some()).collect();
    let (output, binnings, types) = if let Some(levels) = fields.levels {
        let window: Vec<u64> = window.into_iter().flatten().collect();
        if window.len() < input.layout.shape.len() || fields.groups.is_some() {
            return Err(document.error("levels", "a pyramid keeps every axis, so it has no groups and no window of -1"));
        } else if packing.as_ref().is_some_and(|packing| packing.scale < 0.0) {
            return Err(document.error(
                "levels",
                "a negative `scale_factor` reverses the order of the stored values; `raw: true` takes them as they are",
            ));
        }
        let request =
            Request { levels, statistic: fields.statistic, window: &window, trims: fields.edge == Edge::Trim };
        let (output, binnings) = request.plan(document, &output, &input)?;
        (output, binnings, Types::as_stored(fields.statistic, stored, packing))
    } else {
        let binning = fields.binning(document, &input, &window)?;
        let values = if packing.is_some() { Values::Decoded } else { Values::Computed };
        let wanted = output.dtype.as_deref().and_then(|name| Dtype::parse(name).ok()?.number());
        let types = Types::of(fields.statistic, stored, packing, binning.largest_window(), wanted);
        (fields.plan_output(document, &output, &input, &binning, &kept, (&types, values))?, vec![binning], types)
    };

    let mut with_labels = document.same_problem();
    let grouped = binnings.iter().flat_map(|binning| &binning.0).filter(|axis| axis.groups.is_some());
    with_labels.hold(grouped.map(|axis| axis.extent * BYTES_PER_LABEL).sum());
    let job = ArrayJob::read(&with_labels, vec![input], output, fields.memory, fields.compression_ratio.clone())?;
    Ok(Problem { job, statistic: fields.statistic, types, binnings, kept, fields: Arc::new(fields) })
}

impl Fields {
    /// The window's side on each axis, or none where the axis is dropped.
    fn sides(&self, document: &Document, input: &Array) -> Result<Vec<Option<u64>>> {
        let Some(window) = &self.window else {
            return match self.groups {
                Some(_) => Ok(vec![Some(1); input.layout.shape.len()]),
                None => Err(document.error("window", "give `window` or `groups`, such as `window: {time: 24}`")),
            };
        };
        let side = |given: Option<i64>| match given.unwrap_or(1) {
            -1 => Ok(None),
            side @ 1.. => Ok(Some(side as u64)),
            side => Err(format!("a side must be at least 1, or -1 for the whole axis, not {side}")),
        };
        let sides = window.resolve(&input.dims).and_then(|given| given.into_iter().map(side).collect());
        sides.map_err(|why| document.error("window", why))
    }

    fn binning(&self, document: &Document, input: &Array, window: &[Option<u64>]) -> Result<Binning> {
        let axis = |(&length, side): (&u64, &Option<u64>)| match *side {
            Some(side) => Axis::windows(length, side, self.edge == Edge::Trim),
            None => Axis::whole(length),
        };
        let mut axes: Vec<Axis> = izip!(&input.layout.shape, window).map(axis).collect();
        let refuse = |why: String| document.error("groups", why);
        for (index, (name, labels)) in self.groups.iter().flatten().enumerate() {
            let axis = input.dims.position(name).map_err(refuse)?;
            if index > 0 {
                return Err(refuse("only one axis can have groups".into()));
            } else if window[axis] != Some(1) {
                return Err(refuse(format!("`{name}` has a window too: give it one or the other")));
            }
            axes[axis] = Axis::grouped(read_groups(document, labels, name, input.layout.shape[axis])?.into());
        }
        if self.statistic.picks_a_value()
            && axes.iter().any(|axis| axis.extent == 0)
            && axes.iter().all(|axis| axis.bins > 0)
        {
            return Err(document.error("window", format!("an empty axis has no {}", self.statistic)));
        }
        Ok(Binning(axes))
    }

    fn plan_output(
        &self,
        document: &Document,
        fields: &OutputFields,
        input: &Array,
        binning: &Binning,
        kept: &[usize],
        (types, values): (&Types, Values),
    ) -> Result<Target> {
        let dtype = Dtype::of(types.written);
        let mut like = input.clone();
        like.layout.chunks = input.layout.chunks.as_ref().map(|chunks| shrunk_chunks(chunks, binning, dtype.size()));
        let has_windows = |axis: usize| kept.contains(&axis) && binning.0[axis].groups.is_none();
        let sides = binning.0.iter().enumerate().map(|(axis, bins)| has_windows(axis).then_some(bins.widest));
        like.scale_steps(&sides.collect::<Vec<_>>());
        if matches!(self.statistic, Statistic::Count | Statistic::Var) {
            like.drop_attribute("units");
        }
        let shape = kept.iter().map(|&axis| binning.0[axis].bins).collect();
        Target::plan(document, TargetSpec { fields, shape, dtype, like: &like, axes: Some(kept), values })
    }
}

/// The groups of the axis `name`, which has this length.
pub fn read_groups(document: &Document, labels: &Labels, name: &str, length: u64) -> Result<Groups> {
    let refuse = |why: String| document.error("groups", why);
    let check_count = |count: u64| match count {
        _ if count != length => {
            Err(refuse(format!("`{name}` is {length} long, so it needs {}, not {count}", plural(length, "label"))))
        }
        _ if count > MAX_LABELS => Err(refuse(format!("{count} labels are past the limit of {MAX_LABELS}"))),
        _ => Ok(()),
    };
    match labels {
        Shaped::List(each) => check_count(each.len() as u64).map(|()| Groups::new(each)),
        Shaped::Scalar(path) => {
            let array = Array::read(document, "groups", &Shaped::Scalar(path.clone()))?;
            let [count] = array.layout.shape[..] else {
                return Err(refuse(format!("{path}: labels have one axis, not {}", array.layout.shape.len())));
            };
            check_count(count)?;
            Ok(Groups::new(&array.load_integers().map_err(|why| refuse(format!("{path}: {why}")))?))
        }
        Shaped::Mapping(never) => match *never {},
    }
}

/// The results of one input chunk, doubled back toward its shape while that is small, shortest side first.
fn shrunk_chunks(chunks: &[u64], binning: &Binning, itemsize: u64) -> Vec<u64> {
    let largest: Vec<u64> = izip!(chunks, &binning.0).map(|(&side, axis)| side.min(axis.bins).max(1)).collect();
    let mut sides: Vec<u64> =
        izip!(chunks, &binning.0, &largest).map(|(side, axis, &most)| side.div_ceil(axis.widest).min(most)).collect();
    while sides != largest && sides.iter().product::<u64>().saturating_mul(itemsize) < SMALL_CHUNK_BYTES {
        let short = (0..sides.len()).rev().filter(|&axis| sides[axis] < largest[axis]);
        let axis = short.min_by_key(|&axis| sides[axis]).expect("the two differ");
        sides[axis] = largest[axis].min(2 * sides[axis]);
    }
    sides
}
