//! One variable of many files: what must agree among them, and how their pieces become a whole.

use std::sync::Arc;

use itertools::Itertools;

use super::{
    Pair,
    adjustment::{Common, Meaning},
    source::{Form, Joined, Part},
    time::{Calendar, TimeUnits},
};
use crate::{
    base::format,
    storage::{
        ArraySource, Contents, Dataset, Location, Metadata, Stamp, Stored, Variable,
        dataset::{MAX_STRINGS, PHONY},
        packing,
        zarr::DIMENSIONS,
    },
};

/// How a variable is joined, and what it is like in the first file.
pub struct Rule<'a> {
    pub path: &'a str,
    first: &'a Variable,
    /// The coordinate whose bounds these are.
    owner: Option<&'a str>,
    units: [Option<&'a str>; 2],
    axis: usize,
    /// The name of that axis, if the files are stacked and so lack it.
    new_name: Option<String>,
}

/// What one file gives to a variable.
pub struct Piece {
    length: u64,
    values: Values,
}

enum Values {
    Array { form: Box<Form>, meaning: Meaning, source: Arc<dyn ArraySource>, stamp: Stamp },
    Strings(Vec<String>),
}

/// The `units` and the `calendar` of a variable. Bounds may leave them to their owner.
fn units<'a>(dataset: &'a Dataset, variable: &'a Variable, owner: Option<&str>) -> [Option<&'a str>; 2] {
    let owner = owner.and_then(|path| dataset.variables.get(path));
    ["units", "calendar"].map(|key| variable.text(key).or_else(|| owner?.text(key)).map(str::trim))
}

fn time_units([units, calendar]: [Option<&str>; 2]) -> Option<TimeUnits> {
    TimeUnits::parse(units?, Calendar::parse(calendar)?)
}

impl<'a> Rule<'a> {
    pub fn new(
        dataset: &'a Dataset,
        path: &'a str,
        owner: Option<&'a str>,
        axis: usize,
        new_name: Option<String>,
    ) -> Self {
        let first = &dataset.variables[path];
        Self { path, first, owner, units: units(dataset, first, owner), axis, new_name }
    }

    /// Its name for a message.
    fn label(&self) -> String {
        if self.path.is_empty() { "the array".into() } else { format!("`{}`", self.path) }
    }

    pub(super) fn piece(&self, dataset: &Dataset, pair: Pair) -> Result<Piece, String> {
        let own = pair.counterpart(dataset, self.path)?;
        let units = units(dataset, own, self.owner);
        if let Some((what, [first, other])) = self.difference(own, units) {
            return Err(format!("{pair} differ in the {what} of {}: {first}, and {other}", self.label()));
        }
        let values = match &own.contents {
            Contents::Strings(strings) => Values::Strings(strings.clone()),
            _ => {
                let array = own.array()?;
                let meaning = Meaning::of(array, own.float32_packing, time_units(units));
                let meaning = meaning.map_err(|why| format!("{}: {why}", pair.other.display()))?;
                let form = Form::of(array, pair.other, self.new_name.is_none().then_some(self.axis)).into();
                Values::Array { form, meaning, source: array.source.clone(), stamp: array.stamp }
            }
        };
        Ok(Piece { length: if self.new_name.is_some() { 1 } else { own.shape[self.axis] }, values })
    }

    /// What cannot be reconciled with the first file, and how it is in each.
    fn difference(&self, own: &Variable, units: [Option<&str>; 2]) -> Option<(&str, [String; 2])> {
        let (both, rank) = ([self.first, own], self.first.shape.len());
        let names = |axis| both.map(|variable| variable.dimension(axis).filter(|name| !name.starts_with(PHONY)));
        if (0..rank).any(|axis| matches!(names(axis), [Some(first), Some(other)] if first != other)) {
            return Some(("dimensions", both.map(|variable| format!("({})", variable.dimensions().join(", ")))));
        }
        let mut fixed_axes = (0..rank).filter(|&axis| axis != self.axis || self.new_name.is_some());
        if own.shape.len() != rank || fixed_axes.any(|axis| own.shape[axis] != self.first.shape[axis]) {
            return Some(("shape", both.map(|variable| format::shape(&variable.shape))));
        }
        let types = both.map(|variable| variable.array().ok().map(|array| &array.dtype));
        if !matches!(types, [None, None]) && types[0].zip(types[1]).and_then(|(a, b)| Common::dtype_for(a, b)).is_none()
        {
            return Some(("type", types.map(|dtype| dtype.map_or("strings".into(), ToString::to_string))));
        }
        let shown = |key: usize| [self.units, units].map(|texts| texts[key].unwrap_or("none").to_owned());
        let calendars = Calendar::parse(self.units[1]).zip(Calendar::parse(units[1]));
        if self.units[1] != units[1] && !calendars.is_some_and(|(first, other)| first.agrees_with(other)) {
            return Some(("calendar", shown(1)));
        }
        let are_times = || time_units(self.units).and(time_units(units)).is_some();
        (self.units[0] != units[0] && !are_times()).then(|| ("units", shown(0)))
    }
}

/// The pieces of the files so far.
pub struct Joining<'a> {
    rule: &'a Rule<'a>,
    paths: &'a Arc<[Location]>,
    length: u64,
    parts: Vec<Part>,
    stamp: Stamp,
    /// With the length of each piece.
    strings: Vec<(u64, Vec<String>)>,
    string_count: u64,
    failure: Option<String>,
}

impl<'a> Joining<'a> {
    pub fn new(rule: &'a Rule, paths: &'a Arc<[Location]>) -> Self {
        let parts = Vec::with_capacity(paths.len());
        Self {
            rule,
            paths,
            length: 0,
            parts,
            stamp: Stamp::default(),
            strings: Vec::new(),
            string_count: 0,
            failure: None,
        }
    }

    pub fn push(&mut self, piece: Result<Piece, String>) {
        let Piece { length, values } = match piece {
            _ if self.failure.is_some() => return,
            Ok(piece) => piece,
            Err(why) => return self.failure = Some(why),
        };
        self.length = self.length.saturating_add(length);
        match values {
            Values::Array { form, meaning, source, stamp } => {
                let last = self.parts.last();
                let form = shared(*form, last.map(|last| &last.form));
                let meaning = shared(meaning, last.map(|last| &last.meaning));
                self.parts.push(Part { end: self.length, form, meaning, source });
                self.stamp = [self.stamp, stamp].into_iter().sum();
            }
            Values::Strings(strings) => {
                self.string_count += strings.len() as u64;
                self.strings.push((length, strings));
                if self.string_count > MAX_STRINGS {
                    self.failure = Some(format!("it is past the limit of {MAX_STRINGS} strings"));
                }
            }
        }
    }

    pub fn finish(self, notes: &mut Vec<String>) -> Result<Variable, String> {
        if let Some(why) = self.failure {
            return Err(why);
        }
        let Rule { first, axis, .. } = *self.rule;
        let mut shape = first.shape.clone();
        let mut metadata = Metadata::clone(&first.metadata);
        metadata.attributes.shift_remove(DIMENSIONS);
        if let Some(name) = &self.rule.new_name {
            metadata.dimension_names.get_or_insert_with(|| vec![None; shape.len()]).insert(0, Some(name.clone()));
            shape.insert(0, 0);
        }
        shape[axis] = self.length;
        if self.parts.is_empty() {
            let strings = interleave(self.strings, &shape, axis);
            return Ok(Variable::new(shape, metadata.into(), Contents::Strings(strings)));
        }

        let common = Common::of(self.parts.iter().map(|part| (&part.form.dtype, &*part.meaning)));
        self.describe(&common, &mut metadata, notes);
        let (dtype, is_stacked) = (common.dtype.clone(), self.rule.new_name.is_some());
        let joined = Joined { paths: self.paths.clone(), parts: self.parts, axis, is_stacked, common };
        let layout = joined.layout(shape).checked()?;
        if layout.shape.len() > 1 && !joined.keeps_to(&layout) {
            let why = "the files' chunks do not form one grid, so a run may read more than the plan counts";
            notes.push(why.into());
        }
        let path = self.paths[0].parent().unwrap_or_else(|| self.paths[0].clone());
        Ok(Stored { path, layout, dtype, metadata: metadata.into(), source: Arc::new(joined), stamp: self.stamp }
            .into())
    }

    /// Makes the first file's metadata true of the whole.
    fn describe(&self, common: &Common, metadata: &mut Metadata, notes: &mut Vec<String>) {
        let (label, dtype) = (self.rule.label(), &common.dtype);
        metadata.fill = common.fill(&self.parts[0].form.dtype, metadata.fill.as_deref());
        if common.decodes {
            metadata.attributes.retain(|key, _| !packing::ATTRIBUTES.contains(&key.as_str()));
            metadata.fill_is_missing = false;
            notes.push(format!("the files pack {label} differently, so it is decoded to {dtype}"));
        } else if !self.parts.iter().map(|part| part.form.dtype.clone().native()).all_equal() {
            notes.push(format!("the files have {label} in different types, so it is read as {dtype}"));
        }
        if let Some((_, Some(unit))) = common.time
            && let Some((_, date)) = self.rule.first.text("units").and_then(|units| units.split_once(" since "))
        {
            metadata.attributes["units"] = format!("{unit} since {date}").into();
            notes.push(format!("{label} counts {unit} since {date}, so that the files' times stay exact"));
        }
    }
}

/// Most files are like the one before, and take no memory to say so.
fn shared<T: PartialEq>(value: T, previous: Option<&Arc<T>>) -> Arc<T> {
    previous.filter(|previous| ***previous == value).map_or_else(|| value.into(), Arc::clone)
}

/// Joins pieces in C order, each with its length along `axis`, into an array of `shape`.
fn interleave(pieces: Vec<(u64, Vec<String>)>, shape: &[u64], axis: usize) -> Vec<String> {
    if shape.contains(&0) {
        return Vec::new();
    }
    let (outer, inner): (u64, u64) = (shape[..axis].iter().product(), shape[axis + 1..].iter().product());
    let mut pieces = pieces.into_iter().map(|(length, strings)| (length * inner, strings.into_iter())).collect_vec();
    let mut all = Vec::new();
    for _ in 0..outer {
        pieces.iter_mut().for_each(|(run, strings)| all.extend(strings.take(*run as usize)));
    }
    all
}
