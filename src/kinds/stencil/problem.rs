//! The problem: the facts that solver and replay share.

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, json};

use super::{
    fields::{Field, Named, Needs, Types, broadcast},
    formula::{Expression, Graph, Id, Names, Nested, Step, is_name},
    kernel::Kernel,
    program::Program,
    stage::MAX_AXES,
};
use crate::{
    arrays::{
        Array, ArrayField, ArrayJob, Boundary, Dims, Dtype, Goal, Layout, Number, OutputFields, PerAxis, Region,
        StencilFigures, Target, TargetSpec, Values, WithOutput, steps::Store,
    },
    base::error::Result,
    input::{Bytes, Count, Decimal, Document, Never, Shaped},
};

const MAX_STEPS: u64 = 1_000_000_000;
/// The most fields, and the most outputs.
const MAX_ARRAYS: usize = 32;

/// Steps of a kernel over arrays on disk.
#[derive(Clone, Debug)]
pub struct Problem {
    /// Its inputs are the fields. Its output has the problem's axes, after one for the members if it is a group,
    /// and one for the snapshots if there are any.
    pub job: ArrayJob,
    pub fields: Vec<Field>,
    /// The first field that is not broadcast, from which an output takes its encoding.
    pub main_field: usize,
    pub shape: Vec<u64>,
    pub program: Program,
    /// The points a second of a kernel that is only planned.
    pub own_rate: Option<u64>,
    pub steps: u64,
    pub snapshots: Option<u64>,
    pub boundaries: [Boundary; MAX_AXES],
    pub fill: f64,
    pub types: Types,
    /// Whether the family has stored edges. A job may do better without them.
    pub may_store_edges: bool,
    /// The fields as the file gives them.
    pub written: Fields,
}

/// Steps of a kernel over arrays on disk, inside a memory cap.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    /// An array of 1 to 5 axes, or a description of one. In a formula it is the field `x`.
    input: Option<ArrayField>,
    /// In place of `input`: several arrays, each with its name.
    fields: Option<IndexMap<String, ArrayField>>,
    /// Numbers for a formula, or lists for the options of its filters.
    constants: Option<IndexMap<String, Nested>>,
    kernel: Kernel,
    /// How many times the kernel is applied. Default: 1.
    steps: Option<Count<1, MAX_STEPS>>,
    /// Writes the state after every so many steps, along a new first axis `step`. It must divide `steps`.
    snapshots: Option<Count<1, MAX_STEPS>>,
    /// The name to write, or a list of several, which makes the output a Zarr group. Default: `x`, or `result`,
    /// or else every field that is assigned.
    keep: Option<Shaped<String, Vec<String>, Never>>,
    /// What lies past the edge, for all axes or for each. Default: `reflect`.
    boundary: Option<PerAxis<Boundary>>,
    /// The value past the edge under `boundary: constant`. Default: 0.
    fill: Option<f64>,
    /// Computes and writes float64, whatever the inputs.
    precision: Option<Precision>,
    /// Whether to take packed values as they are stored, without `scale_factor`, `add_offset` and `_FillValue`.
    #[serde(default)]
    raw: bool,
    /// A cap on the whole process. Default: half of what it may use.
    #[serde(skip_serializing)]
    memory: Option<Bytes>,
    /// Decoded bytes over stored bytes, which scales the transfer time. Default: 1.
    #[serde(skip_serializing)]
    compression_ratio: Option<Decimal>,
    #[serde(rename = "objective", skip_serializing)]
    _objective: Option<Goal>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Precision {
    Float64,
}

impl Fields {
    fn inputs(&self, document: &Document) -> Result<Vec<Named>> {
        let read = |name: &str, key: String, field| {
            Array::read(document, &key, field).map(|array| Named { name: name.into(), key, array: array.native() })
        };
        match (&self.input, &self.fields) {
            (Some(input), None) => Ok(vec![read("x", "input".into(), input)?]),
            (None, Some(fields)) if (1..=MAX_ARRAYS).contains(&fields.len()) => {
                check_names(document, "fields", fields.keys())?;
                fields.iter().map(|(name, field)| read(name, format!("fields.{name}"), field)).collect()
            }
            (None, Some(fields)) => {
                Err(document.error("fields", format!("give from 1 to the limit of {MAX_ARRAYS}, not {}", fields.len())))
            }
            (Some(_), Some(_)) => Err(document.error("fields", "give `input` or `fields`, not both")),
            (None, None) => {
                Err(document.error_at::<&str>(&[], "the key `input` is missing, or `fields` for several arrays"))
            }
        }
    }

    fn constants(&self, document: &Document, inputs: &[Named]) -> Result<IndexMap<String, Nested>> {
        let constants = self.constants.clone().unwrap_or_default();
        check_names(document, "constants", constants.keys())?;
        for (name, value) in &constants {
            if inputs.iter().any(|input| input.name == *name) {
                return Err(document.error_at(&["constants", name], "a field has this name too"));
            }
            if !value.is_finite() {
                return Err(document.error_at(&["constants", name], "must be finite; a formula has `nan` and `inf`"));
            }
        }
        Ok(constants)
    }

    /// Each axis's boundary, and the fill value if any of them has one.
    fn boundaries(&self, document: &Document, dims: &Dims) -> Result<([Boundary; MAX_AXES], Option<f64>)> {
        let given = self.boundary.as_ref().map_or(Ok(Vec::new()), |boundary| boundary.resolve(dims));
        let given = given.map_err(|why| document.error("boundary", why))?;
        let boundaries = std::array::from_fn(|axis| given.get(axis).copied().flatten().unwrap_or_default());
        let has_fill = boundaries.contains(&Boundary::Constant);
        if self.fill.is_some() && !has_fill {
            return Err(document.error("fill", "only `boundary: constant` has a fill value"));
        }
        Ok((boundaries, has_fill.then_some(self.fill.unwrap_or(0.0))))
    }

    fn kept(&self, document: &Document, fields: &[Field], assigned: &IndexMap<String, Id>) -> Result<Vec<String>> {
        let names = || fields.iter().map(|field| &field.name);
        let kept = match &self.keep {
            Some(Shaped::Scalar(name)) => vec![name.clone()],
            Some(Shaped::List(names)) => names.clone(),
            Some(Shaped::Mapping(never)) => match *never {},
            None if self.input.is_some() && assigned.contains_key("x") => vec!["x".into()],
            None if assigned.contains_key("result") => vec!["result".into()],
            None => names().filter(|&name| assigned.contains_key(name)).cloned().collect(),
        };
        let known = names().chain(assigned.keys()).unique().collect_vec();
        let why = if kept.is_empty() && self.keep.is_none() {
            let why = "it assigns no field: end it with a bare expression, or name what to write in `keep`";
            return Err(document.error("kernel.formula", why));
        } else if let Some(name) = kept.iter().find(|name| !known.contains(name)) {
            format!("`{name}` is neither a field nor assigned; the names here are {}", known.iter().join(", "))
        } else if let Some(name) = kept.iter().duplicates().next() {
            format!("`{name}` is listed twice")
        } else if !(1..=MAX_ARRAYS).contains(&kept.len()) {
            format!("give from 1 to the limit of {MAX_ARRAYS} names, not {}", kept.len())
        } else {
            return Ok(kept);
        };
        Err(document.error("keep", why))
    }
}

fn check_names<'a>(document: &Document, key: &str, mut names: impl Iterator<Item = &'a String>) -> Result<()> {
    let refuse =
        |name: &String| document.error_at(&[key, name], "a name is letters, digits and `_`, and begins with no digit");
    names.find(|name| !is_name(name)).map_or(Ok(()), |name| Err(refuse(name)))
}

impl Problem {
    pub fn read(document: &Document) -> Result<Self> {
        let WithOutput { own: written, output } = WithOutput::<Fields>::read(document)?;
        let inputs = written.inputs(document)?;
        let (shape, dims) = broadcast(document, &inputs)?;
        let fields: Vec<_> =
            inputs.iter().map(|input| Field::read(document, input, &shape, written.raw)).try_collect()?;
        let (boundaries, fill) = written.boundaries(document, &dims)?;
        let (steps, snapshots) = (written.steps.map_or(1, |steps| steps.0), written.snapshots.map(|period| period.0));
        if let Some(period) = snapshots.filter(|&period| !steps.is_multiple_of(period)) {
            return Err(
                document.error("snapshots", format!("must divide `steps`, and {period} does not divide {steps}"))
            );
        }

        let is_smaller = |input: &Named| (input.name.clone(), input.array.layout.shape != shape);
        let names = Names {
            fields: &inputs.iter().map(is_smaller).collect_vec(),
            constants: &written.constants(document, &inputs)?,
            dims: &dims,
            result: if written.input.is_some() { "x" } else { "result" },
        };
        let mut graph = Graph::new(fill);
        let assigned = written.kernel.build(document, &names, &mut graph)?;
        let kept = written.kept(document, &fields, &assigned)?;
        let field_of = |name: &String| fields.iter().position(|field| field.name == *name);
        let mut last_value =
            |name| assigned.get(name).copied().or_else(|| Some(graph.add(Expression::Field(field_of(name)?))));
        let results = kept.iter().filter_map(&mut last_value).collect_vec();
        let next = fields.iter().map(|field| assigned.get(&field.name).copied().filter(|_| steps > 1)).collect_vec();
        let step = Step::new(graph, &next, &results);

        let (only_selects, greatest_count) = (step.only_selects(), step.greatest_count(&shape, steps));
        let types =
            Types::new(&fields, &Needs { float64: written.precision.is_some(), only_selects, greatest_count, fill });
        let domains = fields.iter().map(|field| field.domain(types, fill)).collect_vec();
        let program = step.program(&domains).map_err(|why| document.error("kernel", why))?;

        let main_field = fields.iter().position(Field::is_whole).unwrap_or(0);
        let output_dims = if kept.len() > 1 { dims.all_named() } else { dims.clone() };
        let wanted = |name: &String| {
            let like = field_of(name).filter(|&field| fields[field].is_whole()).unwrap_or(main_field);
            let values = if fields[like].packing.is_some() { Values::Decoded } else { Values::Computed };
            (inputs[like].array.broadcast_to(&shape, &output_dims), values)
        };
        let members = kept.iter().map(|name| (name.as_str(), wanted(name))).collect_vec();
        let output = plan_output(document, &output, &members, types.output, snapshots.map(|period| steps / period))?;
        let inputs = inputs.into_iter().map(|input| input.array).collect();
        Ok(Self {
            job: ArrayJob::read(document, inputs, output, written.memory, written.compression_ratio.clone())?,
            fields,
            main_field,
            shape,
            program,
            own_rate: written.kernel.own_rate(),
            steps,
            snapshots,
            boundaries,
            fill: fill.unwrap_or(0.0),
            types,
            may_store_edges: true,
            written,
        })
    }

    pub fn written(&self) -> serde_json::Value {
        let mut fields: Map<_, _> = serde_json::from_value(json!(self.written)).expect("the fields are a struct");
        fields["steps"] = self.steps.into();
        fields["boundary"] =
            self.written.boundary.as_ref().map_or_else(|| json!(Boundary::default()), |given| json!(given));
        if self.boundaries.contains(&Boundary::Constant) {
            // JSON has no NaN or infinity, and their names read back.
            fields["fill"] = if self.fill.is_finite() { self.fill.into() } else { self.fill.to_string().into() };
        }
        fields.into_iter().filter(|(_, value)| !value.is_null()).chain(self.job.resolved()).collect()
    }

    pub fn figures(&self) -> &StencilFigures {
        &self.job.machine.stencil
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    pub fn wraps(&self, axis: usize) -> bool {
        self.boundaries[axis] == Boundary::Wrap
    }

    /// The steps from one writing of the output to the next.
    pub fn period(&self) -> u64 {
        self.snapshots.unwrap_or(self.steps)
    }

    /// The bytes of a computed point.
    pub fn itemsize(&self) -> u64 {
        if self.types.real == Number::F32 { 4 } else { 8 }
    }

    pub fn itemsize_in(&self, store: Store) -> u64 {
        if matches!(store, Store::Scratch(_)) { self.itemsize() } else { self.job.layout(store).itemsize }
    }

    pub fn is_broadcast(&self, store: Store, axis: usize) -> bool {
        matches!(store, Store::Input(field) if self.fields[field].is_broadcast[axis])
    }

    /// The side of a store's chunks on one of the problem's axes, or 1.
    pub fn grain(&self, store: Store, axis: usize) -> u64 {
        if matches!(store, Store::Scratch(_)) || self.is_broadcast(store, axis) {
            return 1;
        }
        self.job.layout(store).chunks.as_ref().map_or(1, |chunks| chunks[chunks.len() + axis - self.shape.len()])
    }

    /// Where a stage's result goes after so many steps, on the output's axes before the problem's own.
    pub fn place_in_output(&self, stage: usize, steps: u64) -> Option<Region> {
        let member = self.program.outputs.iter().position(|&output| output == stage)? as u64;
        let snapshot = steps.is_multiple_of(self.period()).then(|| steps / self.period() - 1)?;
        let indices =
            (self.program.outputs.len() > 1).then_some(member).into_iter().chain(self.snapshots.map(|_| snapshot));
        Some(indices.map(|index| index..index + 1).collect())
    }

    /// A file that holds an array between two passes.
    pub fn scratch(&self) -> Layout {
        Layout::flat(self.shape.clone(), self.itemsize())
    }
}

/// Each member is a name, the input that it takes after, and how their values are related.
fn plan_output(
    document: &Document,
    fields: &OutputFields,
    members: &[(&str, (Array, Values))],
    produced: Number,
    snapshots: Option<u64>,
) -> Result<Target> {
    let plan = |fields: &OutputFields, member: usize| {
        let (_, (like, values)) = &members[member];
        let wanted = TargetSpec {
            fields,
            shape: like.layout.shape.clone(),
            dtype: Dtype::of(produced),
            like,
            axes: None,
            values: *values,
        };
        match snapshots {
            Some(count) => Target::plan_series(document, wanted, "step", count),
            None => Target::plan(document, wanted),
        }
    };
    match members {
        [_] => plan(fields, 0),
        _ => Target::plan_group(document, fields, &members.iter().map(|member| member.0).collect_vec(), plan),
    }
}
