//! Reads a dataset's problem, and makes of it one problem for each array.

use indexmap::IndexMap;
use serde_json::json;

use super::{Copy, WholeDataset, fields, roles::Roles, selection::Selection};
use crate::{
    arrays::{
        ArrayField, DEFAULT_MACHINE, DatasetKind, HostByDefault, Input, OpenedArray, OutputFields, Treatment,
        VariableFacts, default_memory, execute::group::GroupOutput, locate_output,
    },
    base::error::{Error, Result},
    input::{Bytes, Document, WrittenChoices},
    kind::{self, Kind},
    storage::{Contents, Dataset, Hierarchy, Location, Variable, ome},
};

const MAX_ARRAYS: usize = 100_000;
/// What one array's problem, scheme and part of the result take, besides its metadata and its index of chunks.
const BYTES_PER_ARRAY: u64 = 12 << 10;
const NO_LONGER_AN_IMAGE: &str = "the output is a plain group, since OME-Zarr's axes and scales would be false of its \
                                  arrays; `levels` in a `reduce` makes an image of any of them";

/// Opens `input`, unless the caller has supplied it. Returns a document that has it, and whether it is a dataset.
pub fn open_input<K: DatasetKind>(document: &Document) -> Result<(Document, bool)> {
    let mut opened = document.same_problem();
    let selection = Selection::read::<K>(document)?;
    let variables = selection.variables.as_deref();
    let found = match document.supplied::<Dataset>("input") {
        Some(dataset) => Some(dataset.clone()),
        None => open(document, variables.filter(|_| selection.drops_others))?,
    };
    let array = match found {
        Some(dataset) if !dataset.is_array() => match K::only_variable(document, &dataset, variables)? {
            Some(path) => Some(take_variable(document, dataset, &path)?),
            None => {
                opened.supply("input", dataset);
                return Ok((opened, true));
            }
        },
        _ if variables.is_some() => {
            return Err(document.error("variables", "this needs a dataset as `input`, not one array"));
        }
        array => array,
    };
    if let Some(array) = array {
        let (stored, notes) = array.into_array("".as_ref()).map_err(|why| refuse_input(document, why))?;
        opened.supply("input", OpenedArray { stored, notes });
    }
    Selection::KEYS.iter().for_each(|key| drop(opened.take(key)));
    Ok((opened, false))
}

/// One variable as a dataset of its own.
fn take_variable(document: &Document, mut dataset: Dataset, path: &str) -> Result<Dataset> {
    dataset.notes.push(format!("of the dataset, only `{path}` is read"));
    dataset.select(&[path.into()]).map_err(|why| document.error("variables", why))?;
    Ok(dataset.into_member(path).expect("`select` has found it"))
}

pub fn schema<K: Kind>() -> serde_json::Value {
    let mut schema = kind::schema::of::<K>();
    schema["properties"]["variables"] = json!({
        "description": "If `input` is a dataset, the variables to work on.",
        "anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}],
    });
    schema["properties"]["others"] = json!({
        "description": "What becomes of the variables that `variables` does not list, and that are not their coordinates.",
        "enum": ["copy", "drop"],
    });
    schema
}

fn refuse_input(document: &Document, why: String) -> Error {
    match document.raw("input").and_then(|input| input.as_str()) {
        Some(path) => document.error("input", format!("{path}: {why}")),
        None => document.error("input", why),
    }
}

/// What `input` holds, if it names something that may be a dataset.
fn open(document: &Document, variables: Option<&[String]>) -> Result<Option<Dataset>> {
    if document.supplied::<OpenedArray>("input").is_some() {
        return Ok(None);
    }
    let Some(field) = document.field::<Option<ArrayField>>("input")? else { return Ok(None) };
    let opened = match Input::read(document, "input", &field)? {
        Input::Path(path) => Dataset::open(&path),
        Input::Files(files, None) => files.open(variables),
        _ => return Ok(None),
    };
    opened.map(Some).map_err(|why| document.error("input", why))
}

/// Adds to a message the variable that it is about.
fn naming(variable: &str) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Input(message) => Error::Input(format!("{message} (for the variable `{variable}`)")),
        other => other,
    }
}

impl<K: DatasetKind> WholeDataset<K> {
    pub(super) fn read(document: &Document) -> Result<Self> {
        let mut dataset = document.supplied::<Dataset>("input").expect("`open_input` has opened it").clone();
        let Selection { variables, drops_others } = Selection::read::<K>(document)?;
        if let Some(names) = &variables {
            let mut selection = dataset.clone();
            selection.select(names).map_err(|why| document.error("variables", why))?;
            if drops_others {
                dataset = selection;
            }
        }
        K::prepare(document, &mut dataset, variables.as_deref())?;
        check_readable(document, &dataset)?;
        ome::name_axes(&mut dataset);
        let encoding = OutputFields::read(document)?;
        let path = output_path(document, &dataset, &encoding)?;
        let zarr_format = zarr_format(&dataset, &encoding);
        let hierarchy = Hierarchy::plan(&dataset, zarr_format).map_err(|why| document.error("input", why))?;

        // Read here too, so that a machine file counts among the problem's inputs.
        document.machine_or_host::<serde_json::Value>(DEFAULT_MACHINE, false, &mut || Ok(json!({})))?;
        let mut shared = document.variant();
        let memory = document.field::<Option<Bytes>>("memory")?.map_or_else(default_memory, |bytes| bytes.0);
        shared.fields_mut().insert("memory".into(), memory.to_string().into());
        shared.fields_mut().insert("zarr_format".into(), zarr_format.to_string().into());
        let mut resolved = shared.fields_mut().clone();
        resolved.retain(|key, _| !["version", "name", "kind", "vary"].contains(&key.as_str()));
        for key in ["input", "vary"].into_iter().chain(Selection::KEYS) {
            shared.take(key);
        }
        let arrays = dataset.variables.values().filter_map(|variable| variable.array().ok());
        let held: u64 = arrays.map(|array| array.memory_needs().resident + BYTES_PER_ARRAY).sum();
        shared.hold(document.peak_bytes() + hierarchy.resident_bytes() + held);

        let output = GroupOutput { path, hierarchy, inputs: document.named_files() };
        let mut whole = Self {
            arrays: IndexMap::new(),
            copies: IndexMap::new(),
            output,
            resolved: resolved.into(),
            notes: dataset.notes.clone(),
            host_fields: None,
        };
        let roles = Roles::of::<K>(document, &dataset, shared.fields_mut(), variables)?;
        let top = encoding.output.as_deref().unwrap_or("output.zarr");
        whole.fit_host(&mut shared, &roles, top)?;
        for (name, variable) in &dataset.variables {
            whole.add(&shared, &roles, top, name, variable).map_err(naming(name))?;
        }
        let keeps_axes =
            |(name, problem): (&String, &K)| problem.job().output.has_axes_of(&dataset.variables[name.as_str()]);
        if ome::is_ome(&dataset) && !whole.arrays.iter().all(keeps_axes) {
            ome::drop_description(&mut dataset);
            whole.output.hierarchy =
                Hierarchy::plan(&dataset, zarr_format).map_err(|why| document.error("input", why))?;
            whole.notes.push(NO_LONGER_AN_IMAGE.into());
        }
        if let Some(job) = whole.jobs().first() {
            whole.resolved["machine"] = json!(job.machine);
        }
        Ok(whole)
    }

    /// Under `machine: host` the largest variable is measured, and its figures serve for all.
    fn fit_host(&mut self, shared: &mut Document, roles: &Roles, top: &str) -> Result<()> {
        let size = |variable: &Variable| variable.array().map_or(0, |array| array.layout.bytes());
        let variables = roles.dataset.variables.iter();
        let largest = variables.max_by_key(|(name, variable)| (roles.picked.contains(*name), size(variable)));
        let Some((name, variable)) = largest else { return Ok(()) };
        if shared.raw("machine").is_none() && shared.supplied::<HostByDefault>("machine").is_none() {
            return Ok(());
        }
        self.add(shared, roles, top, name, variable).map_err(naming(name))?;
        self.host_fields = self.jobs().first().and_then(|job| job.host_fields());
        self.arrays.clear();
        self.copies.clear();
        if let Some(fields) = &self.host_fields {
            shared.fields_mut().append(Document::from_value("the host's figures", fields)?.fields_mut());
            self.resolved["compression_ratio"] = fields["compression_ratio"].clone();
        }
        Ok(())
    }

    fn add(&mut self, shared: &Document, roles: &Roles, top: &str, name: &str, variable: &Variable) -> Result<()> {
        let Contents::Array(stored) = &variable.contents else { return Ok(()) };
        let mut own = shared.variant();
        own.supply("input", OpenedArray { stored: (**stored).clone(), notes: Vec::new() });
        let facts = VariableFacts {
            is_picked: roles.picked.contains(name),
            is_float: stored.dtype.is_float(),
            dimensions: variable.dimensions().map(Into::into).collect(),
        };
        let fields = own.fields_mut();
        fields.insert("input".into(), name.into());
        fields.insert("output".into(), format!("{top}/{name}").into());
        fields::keep_dimensions(fields, K::DIMENSION_KEYS, &facts.dimensions);
        fields::keep_cuts(fields, variable.shape.len());
        if roles.dataset.is_dimension_coordinate(name) && variable.shape.len() == 1 {
            fields::as_one_chunk(fields);
        }
        let is_converted = if K::SELECTS_VARIABLES { roles.is_data(name) } else { facts.is_picked };
        if !is_converted {
            fields.shift_remove("dtype");
        }
        match K::treat(&facts, fields) {
            Treatment::Work => {
                WrittenChoices::narrow(&mut own, &["arrays", name]);
                self.arrays.insert(name.into(), K::load(&own)?);
            }
            Treatment::Copy => {
                fields::for_a_copy(fields);
                WrittenChoices::narrow(&mut own, &["copies", name]);
                self.copies.insert(name.into(), Copy::load(&own)?);
            }
        }
        Ok(())
    }
}

fn check_readable(document: &Document, dataset: &Dataset) -> Result<()> {
    if dataset.variables.len() > MAX_ARRAYS {
        return Err(document.error("input", format!("the dataset is past the limit of {MAX_ARRAYS} arrays")));
    }
    for (name, variable) in &dataset.variables {
        if let Contents::Unreadable(why) = &variable.contents {
            let why = format!("`{name}` cannot be read: {why}; `variables` in a `rechunk` can leave it out");
            return Err(refuse_input(document, why));
        }
    }
    Ok(())
}

fn output_path(document: &Document, dataset: &Dataset, encoding: &OutputFields) -> Result<Option<Location>> {
    let Some(written) = &encoding.output else { return Ok(None) };
    let path = locate_output(document, written)?;
    if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("zarr")) {
        return Ok(Some(path));
    }
    let input = document.raw("input").and_then(|input| input.as_str()).unwrap_or_default();
    let arrays = dataset.list_arrays(input.as_ref());
    let why =
        format!("`input` is a dataset, so the output is a Zarr group, whose name ends in .zarr; or else {arrays}");
    Err(document.error("output", why))
}

/// One for all the arrays, since a group cannot mix them.
fn zarr_format(dataset: &Dataset, encoding: &OutputFields) -> u64 {
    let inherited = || dataset.variables.values().find_map(|variable| Some(variable.array().ok()?.zarr()?.format()));
    let implied = || if encoding.shards.is_some() { None } else { inherited() };
    encoding.zarr_format.map(|given| given.0).or_else(implied).unwrap_or(3)
}
