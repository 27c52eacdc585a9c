//! An array that a problem names: real files, or a description for planning alone.

use std::sync::{Arc, OnceLock};

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::{
    Dims,
    input_field::{ArrayField, Description, Input},
};
use crate::{
    base::{budget::Budget, error::Result},
    input::{Document, Shaped},
    storage::{Compression, Dtype, Layout, MemoryNeeds, Metadata, Packing, Stamp, Stored, changed},
};

#[derive(Clone, Debug)]
pub struct Array {
    pub layout: Layout,
    /// The type of the elements as reads deliver them.
    pub dtype: Dtype,
    pub dims: Dims,
    /// What reading it takes of the cap.
    pub(super) needs: MemoryNeeds,
    pub(super) stored: Option<Stored>,
    pub(super) key: String,
    /// What was left out or changed in reading it.
    pub(super) notes: Vec<String>,
    field: ArrayField,
    /// The state of all the files when a run began.
    run_from: Arc<OnceLock<Stamp>>,
}

/// What a [`Document`] may be supplied with in place of an array's field.
pub struct OpenedArray {
    pub stored: Stored,
    pub notes: Vec<String>,
}

impl Array {
    /// Reads the array at `key` of a problem: its metadata, and none of its elements.
    pub fn read(document: &Document, key: &str, field: &ArrayField) -> Result<Self> {
        if let Some(OpenedArray { stored, notes }) = document.supplied(key) {
            return Ok(Self { notes: notes.clone(), ..Self::of(stored.clone(), key, field) });
        }
        match Input::read(document, key, field)? {
            Input::Described(description) => Self::described(document, description, key, field),
            files => {
                let (stored, notes) = files.open_array().map_err(|why| document.error(key, why))?;
                Ok(Self { notes, ..Self::of(stored, key, field) })
            }
        }
    }

    fn of(stored: Stored, key: &str, field: &ArrayField) -> Self {
        let rank = stored.layout.shape.len();
        let names = stored.metadata.dimension_names.clone().filter(|names| names.len() == rank);
        Self {
            layout: stored.layout.clone(),
            dtype: stored.dtype.clone(),
            dims: names.map_or_else(|| Dims::unnamed(rank), Dims),
            needs: stored.memory_needs(),
            stored: Some(stored),
            key: key.into(),
            notes: Vec::new(),
            field: field.clone(),
            run_from: Arc::default(),
        }
    }

    fn described(document: &Document, description: &Description, key: &str, field: &ArrayField) -> Result<Self> {
        let Description { dims, compressor, .. } = description;
        let refuse = |inner: &str, why: String| document.error(&format!("{key}.{inner}"), why);
        let (layout, dtype) = description.elements(document, key)?;
        let rank = layout.shape.len();
        let dims = match dims {
            None => Dims::unnamed(rank),
            Some(names) if names.len() == rank => Dims(names.iter().cloned().map(Some).collect()),
            Some(_) => return Err(refuse("dims", "give as many names as `shape` has lengths".into())),
        };
        let needs = compressor.as_ref().map_or(Ok(None), |compressor| compressor.decoding_needs(&layout, &dtype));
        let needs = needs.map_err(|why| refuse("compressor", why))?;
        if needs.is_some() && layout.chunks.is_none() {
            return Err(refuse("compressor", "only an array with `chunks` is compressed".into()));
        }
        Ok(Self {
            layout: Layout { compressed: needs.is_some(), ..layout },
            dtype,
            dims,
            needs: needs.unwrap_or_default(),
            stored: None,
            key: key.into(),
            notes: Vec::new(),
            field: field.clone(),
            run_from: Arc::default(),
        })
    }

    pub(super) fn described_compression(&self) -> Option<&Compression> {
        match &self.field {
            Shaped::Mapping(description) => description.compressor.as_ref(),
            _ => None,
        }
    }

    /// Records the state of the files the first time, and checks that the metadata is what was read.
    pub(super) fn watch(&self, budget: &Budget) -> Result<()> {
        let Some(Stored { path, source, stamp, .. }) = &self.stored else { return Ok(()) };
        if self.run_from.get().is_none() {
            self.run_from.set(source.stamp_contents(path, &|| budget.is_interrupted())?).ok();
        }
        if source.stamp_metadata(path) == *stamp { Ok(()) } else { Err(changed(path)) }
    }

    /// Checks that no file has changed since [`Self::watch`].
    pub(super) fn check_unchanged(&self, budget: &Budget) -> Result<()> {
        self.watch(budget)?;
        let Some(Stored { path, source, .. }) = &self.stored else { return Ok(()) };
        let now = source.stamp_contents(path, &|| budget.is_interrupted())?;
        if self.run_from.get() == Some(&now) { Ok(()) } else { Err(changed(path)) }
    }

    /// The same array, read in this machine's byte order.
    pub fn native(self) -> Self {
        Self { dtype: self.dtype.native(), ..self }
    }

    /// A Fortran-order file as its transpose, which is in C order, and whether it was one.
    pub fn into_stored_order(mut self) -> (Self, bool) {
        let transposed = self.layout.fortran;
        if let Some(stored) = self.stored.as_mut().filter(|_| transposed) {
            self.layout.shape.reverse();
            self.dims.0.reverse();
            self.layout.fortran = false;
            stored.layout = self.layout.clone();
        }
        (self, transposed)
    }

    /// For an output that takes after this array, and of which the attribute would be false.
    pub fn drop_attribute(&mut self, key: &str) {
        if let Some(stored) = &mut self.stored {
            Arc::make_mut(&mut stored.metadata).attributes.shift_remove(key);
        }
    }

    /// For an output whose elements lie further apart than this array's.
    pub fn drop_steps(&mut self) {
        self.drop_attribute("physical_size");
        self.drop_attribute("physical_unit");
    }

    /// For an output whose elements lie `factors` times as far apart. An axis with no factor has no step there.
    pub fn scale_steps(&mut self, factors: &[Option<u64>]) {
        let Some(stored) = &mut self.stored else { return };
        let attributes = &mut Arc::make_mut(&mut stored.metadata).attributes;
        let factor = |name: &str| *factors.get(self.dims.0.iter().position(|dim| dim.as_deref() == Some(name))?)?;
        let mut by_axis = |key| match attributes.shift_remove(key) {
            Some(Value::Object(by_axis)) => by_axis,
            _ => Map::new(),
        };
        let (sizes, mut units) = (by_axis("physical_size"), by_axis("physical_unit"));
        let scaled =
            |(name, size): (&String, &Value)| Some((name.clone(), (size.as_f64()? * factor(name)? as f64).into()));
        let sizes: Map<_, _> = sizes.iter().filter_map(scaled).collect();
        units.retain(|name, _| sizes.contains_key(name));
        for (key, by_axis) in [("physical_size", sizes), ("physical_unit", units)] {
            attributes.extend((!by_axis.is_empty()).then(|| (key.into(), by_axis.into())));
        }
    }

    /// The same elements, axes and coordinates, with nothing said of their values.
    pub fn without_attributes(mut self) -> Self {
        if let Some(stored) = &mut self.stored {
            let Metadata { dimension_names, mut attributes, .. } = Metadata::clone(&stored.metadata);
            attributes.retain(|key, _| ["coordinates", "grid_mapping"].contains(&key.as_str()));
            stored.metadata = Arc::new(Metadata { dimension_names, attributes, ..Metadata::default() });
        }
        self
    }

    /// Reads a small box at the array's start while a job is planned, in the stored byte order.
    pub fn corner(&self, document: &Document, sides: &[u64]) -> Result<Vec<u8>> {
        let stored =
            self.stored.as_ref().ok_or_else(|| document.error(&self.key, "this needs values, not a description"))?;
        stored.load_sample(&sides.iter().map(|&side| 0..side).collect()).map_err(|why| document.error(&self.key, why))
    }

    /// Reads all of a small array of whole numbers while a job is planned.
    pub fn load_integers(&self) -> Result<Vec<i64>, String> {
        self.stored.as_ref().ok_or("this needs a file, not a description")?.load_integers()
    }

    /// Whether two arrays of one problem are certainly the same. Two descriptions never are.
    pub fn is_same_as(&self, other: &Self, document: &Document) -> bool {
        let (Some(one), Some(two)) = (&self.stored, &other.stored) else { return false };
        if [self, other].iter().any(|array| document.supplied::<OpenedArray>(&array.key).is_some()) {
            return Arc::ptr_eq(&one.source, &two.source);
        }
        let real_path = |field: &ArrayField| match field {
            Shaped::Scalar(path) => document.path(path).canonicalize().ok(),
            _ => None,
        };
        self.field == other.field || real_path(&self.field).is_some_and(|path| Some(path) == real_path(&other.field))
    }

    /// Whether its stored values differ from what xarray would show.
    pub fn is_packed(&self, document: &Document) -> bool {
        self.packing(document).is_ok_and(|packing| packing.is_some_and(|packing| packing.changes_values()))
    }

    pub fn packing(&self, document: &Document) -> Result<Option<Packing>> {
        let packing = self.stored.as_ref().map_or(Ok(None), Stored::packing);
        packing.map_err(|why| document.error(&self.key, why))
    }
}

impl Serialize for Array {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.field.serialize(serializer)
    }
}
