//! The output of a problem, as it is planned before anything is written. Every array kind chooses its encoding here.

use std::{ops::Range, path::Path};

use serde_json::{Map, Value, json};

use super::{
    Array, Dims, OutputFields, PerAxis,
    chunking::{self, Side},
    locate_output,
};
use crate::{
    base::{error::Result, format},
    input::Document,
    storage::{
        Compression, Dtype, Encoding, Inheritance, Layout, Location, Losses, Metadata, Planned, Values, Variable, Zarr,
        permuted,
    },
};

/// What a kind asks of its output.
pub struct TargetSpec<'a> {
    pub fields: &'a OutputFields,
    pub shape: Vec<u64>,
    /// The type that the kind produces.
    pub dtype: Dtype,
    /// The input that gives the attributes, and all of the encoding that the fields leave open.
    pub like: &'a Array,
    /// The output's axis `i` is the axis `axes[i]` of `like`.
    pub axes: Option<&'a [usize]>,
    pub values: Values,
}

#[derive(Clone, Debug)]
pub struct Target {
    /// Its elements are of the type that the kind produces.
    pub layout: Layout,
    pub(super) fields: OutputFields,
    pub(super) planned: Planned,
    /// What the output lacks of its input.
    pub notes: Vec<String>,
    /// The first axes, of a series or a group, which `chunks` and `shards` do not mention.
    pub(super) added_axes: usize,
    /// The members of a group, if they differ in shape. `layout` is then only the box around them all.
    pub(super) members: Vec<Layout>,
    /// How its elements come from the input's: the axis behind each of its own, and the values.
    pub(super) axes: Vec<usize>,
    pub(super) values: Values,
    /// What `compressor: auto` came to.
    pub(super) chosen_compressor: Option<Compression>,
}

impl Target {
    pub fn plan(document: &Document, spec: TargetSpec) -> Result<Self> {
        let TargetSpec { fields, like, values, dtype: produced, .. } = &spec;
        let path = fields.output.as_ref().map(|written| locate_output(document, written)).transpose()?;
        let is_zarr = match &path {
            Some(path) => names_zarr(path).map_err(|why| document.error("output", why))?,
            None => fields.zarr_key().is_some() || like.layout.chunks.is_some(),
        };
        if let Some(key) = fields.zarr_key().filter(|_| !is_zarr) {
            return Err(
                document.error(key, format!("a .npy output has no {key}: drop the key, or end `output` in .zarr"))
            );
        }
        let dtype = spec.stored_type().map_err(|why| document.error("dtype", why))?;
        let inheritance = Inheritance::of(like.stored.as_ref(), &spec.axes(), *values, produced, &dtype);
        let Inheritance { metadata, conversion, outdated } =
            inheritance.map_err(|why| document.error(&like.key, why))?;

        let refuse = |why| document.error(fields.zarr_key().unwrap_or("output"), why);
        let flat = Layout::flat(spec.shape.clone(), dtype.size()).checked().map_err(refuse)?;
        let mut planned = if is_zarr {
            spec.plan_zarr(document, &path.unwrap_or_default(), flat, dtype, metadata)?
        } else {
            Planned::npy(path.unwrap_or_default(), flat, dtype)
        };
        let converted_itemsize = conversion.as_ref().map(|conversion| conversion.to.size());
        planned.conversion = conversion;
        let layout = Layout { itemsize: produced.size(), converted_itemsize, ..planned.layout.clone() };
        let notes = spec.notes(document, &planned, &outdated);
        Ok(Self {
            layout: layout.checked().map_err(refuse)?,
            fields: OutputFields::clone(fields),
            planned,
            notes,
            added_axes: 0,
            members: Vec::new(),
            axes: spec.axes(),
            values: *values,
            chosen_compressor: None,
        })
    }

    /// Whether the problem says where it goes.
    pub fn is_named(&self) -> bool {
        self.fields.output.is_some()
    }

    /// Whether its axes are the variable's, in the same order and at the same lengths.
    pub fn has_axes_of(&self, variable: &Variable) -> bool {
        let name = |axis: usize| self.planned.metadata.dimension_names.as_ref()?.get(axis)?.as_deref();
        self.planned.layout.shape == variable.shape
            && (0..variable.shape.len()).all(|axis| variable.dimension(axis).is_none_or(|own| name(axis) == Some(own)))
    }

    /// All that is written.
    pub fn arrays(&self) -> &[Layout] {
        if self.members.is_empty() { std::slice::from_ref(&self.layout) } else { &self.members }
    }

    /// The one of [`Self::arrays`] that a region is in, and the region there.
    pub(super) fn locate<'a>(&self, region: &'a [Range<u64>]) -> Option<(&Layout, &'a [Range<u64>])> {
        if self.members.is_empty() {
            return Some((&self.layout, region));
        }
        let (member, within) =
            region.split_first().filter(|(member, _)| member.end.checked_sub(member.start) == Some(1))?;
        Some((self.members.get(member.start as usize)?, within))
    }

    /// The fields, with chunks and shards as lists. One that the problem leaves out is null, except for `chunks`.
    pub(super) fn resolved(&self) -> Map<String, Value> {
        let Value::Object(mut fields) = json!(self.fields) else { unreachable!("the fields are a struct") };
        fields["chunks"] = json!(self.layout.chunks.as_ref().map(|sides| &sides[self.added_axes..]));
        fields["shards"] = json!(self.layout.shards.as_ref().map(|sides| &sides[self.added_axes..]));
        fields
    }

    /// What a run has to say of the values that `dtype` could not keep.
    pub(super) fn notes_on(&self, Losses { clipped, filled }: Losses) -> Vec<String> {
        let Some(conversion) = &self.planned.conversion else { return Vec::new() };
        let (dtype, mut notes) = (&conversion.to, Vec::new());
        if clipped > 0 {
            let fate = if dtype.is_float() { "became infinite" } else { "clipped to it" };
            notes.push(format!("{} outside the range of {dtype}: {fate}", format::plural(clipped, "value")));
        }
        if filled > 0 {
            let (count, fill) = (format::plural(filled, "value"), conversion.fill.int());
            notes.push(format!("{count} NaN or missing: written as {fill}, since {dtype} has no NaN"));
        }
        notes
    }
}

impl TargetSpec<'_> {
    fn axes(&self) -> Vec<usize> {
        self.axes.map_or_else(|| (0..self.shape.len()).collect(), <[usize]>::to_vec)
    }

    fn stored_type(&self) -> Result<Dtype, String> {
        let Some(written) = &self.fields.dtype else { return Ok(self.dtype.clone()) };
        let dtype = Dtype::parse(written)?;
        if dtype != self.dtype && (dtype.number().is_none() || self.dtype.number().is_none()) {
            return Err(format!("only real numbers are converted, not {} to {dtype}", self.dtype));
        }
        Ok(dtype)
    }

    fn plan_zarr(
        &self,
        document: &Document,
        path: &Location,
        flat: Layout,
        dtype: Dtype,
        metadata: Metadata,
    ) -> Result<Planned> {
        let Self { fields, like, .. } = self;
        let layout = self.cut(document, flat)?;
        let version = fields.zarr_format.map(|version| version.0);
        if layout.shards.is_some() && version == Some(2) {
            return Err(document.error("shards", "Zarr 2 has no shards: drop them, or set `zarr_format: 3`"));
        }
        let compression = fields.compressor.as_ref().or(like.described_compression());
        compression.map_or(Ok(()), |given| given.check(&dtype)).map_err(|why| document.error("compressor", why))?;
        let encoding = Encoding {
            version,
            compression,
            write_empty_chunks: fields.write_empty_chunks.unwrap_or(false),
            input: like.stored.as_ref(),
            is_unrelated: self.values == Values::Unrelated,
        };
        let planned = layout.checked().and_then(|layout| Zarr::plan(path, layout, dtype, metadata, &encoding));
        planned.map_err(|why| document.error(fields.zarr_key().unwrap_or("output"), why))
    }

    /// Adds the chunks and the shards.
    fn cut(&self, document: &Document, flat: Layout) -> Result<Layout> {
        let (axes, rank) = (self.axes(), self.shape.len());
        let dims = Dims(axes.iter().map(|&axis| self.like.dims.0.get(axis).cloned().flatten()).collect());
        let given = |key, field: &Option<PerAxis<Side>>| {
            field.as_ref().map(|field| field.resolve(&dims).map_err(|why| document.error(key, why))).transpose()
        };
        let inherited = |sides: &Option<Vec<u64>>| {
            let sides = sides.as_ref().filter(|sides| axes.iter().all(|&axis| axis < sides.len()));
            sides.map(|sides| permuted(sides, &axes))
        };
        let (chunks, shards) = (given("chunks", &self.fields.chunks)?, given("shards", &self.fields.shards)?);
        let Layout { chunks: own_chunks, shards: own_shards, .. } = &self.like.layout;

        let chunks = chunks.unwrap_or_else(|| vec![None; rank]);
        let chunks = chunking::chunks(&flat, &chunks, inherited(own_chunks).as_deref(), shards.as_deref());
        let shards =
            shards.map(|given| chunking::shards(&flat.shape, &chunks, &given, inherited(own_shards).as_deref()));
        let shards = shards.transpose().map_err(|why| document.error("shards", why))?;
        Ok(Layout { chunks: Some(chunks), shards, ..flat })
    }

    fn notes(&self, document: &Document, output: &Planned, outdated: &[String]) -> Vec<String> {
        let (key, mut notes) = (&self.like.key, Vec::new());
        if output.zarr().is_none() {
            if self.values == Values::Copied && self.like.is_packed(document) {
                notes.push(format!("`{key}` is packed or masked, and a .npy file has no attributes to say so"));
            }
            return notes;
        }
        if self.like.layout.shards.is_some() && output.layout.shards.is_none() {
            notes.push(format!("`{key}` has shards, and without `shards` each chunk of the output is a file"));
        }
        if !outdated.is_empty() {
            notes.push(format!("these attributes no longer hold, and the output drops them: {}", outdated.join(", ")));
        }
        notes
    }
}

/// Whether a path names a Zarr array rather than a `.npy` file.
fn names_zarr(path: &Location) -> Result<bool, &'static str> {
    let ends_in = |path: &Path, extension| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
    match path.parent() {
        _ if ends_in(path, "npy") && path.is_remote() => Err("an output in a store is Zarr: end its name in .zarr"),
        _ if ends_in(path, "npy") => Ok(false),
        _ if ends_in(path, "zarr") => Ok(true),
        Some(folder) if ends_in(&folder, "zarr") || Zarr::is_group(&folder) => Ok(true),
        _ => Err("the name must end in .npy or .zarr, or be inside a Zarr group"),
    }
}
