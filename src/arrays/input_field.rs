//! How a problem names an input: by a path, as raw binary, as many files, or by a description for planning alone.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::locate;
use crate::{
    base::error::Result,
    input::{Document, Never, Shaped},
    storage::{self, Compression, Dataset, Dtype, Files, JoinAxis, Layout, Location, Raw, Stored},
};

/// The path or URL of an array in .npy, Zarr, NetCDF, HDF5 or TIFF; raw binary; many files; or a description for planning.
pub type ArrayField = Shaped<String, Never, Box<Description>>;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Description {
    /// A file of raw binary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    /// The files to join or stack: a pattern such as `era5/*.nc`, or a list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    files: Option<Shaped<String, Vec<String>, Never>>,
    /// The dimension along which the files are joined, or its number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("type" = ["string", "integer", "null"]))]
    along: Option<String>,
    /// The name of a new first axis, along which the files are stacked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stack: Option<String>,
    /// The array to take from each of the files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    variable: Option<String>,
    /// The length of each axis.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shape: Option<Vec<u64>>,
    /// A NumPy type, such as float32 or ">i2".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    dtype: Option<String>,
    /// The order of raw binary. Default: C.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    order: Option<Order>,
    /// The bytes before the first element of raw binary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    offset: Option<u64>,
    /// The shape of a chunk of a described array. Without it, the array is one file in C order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    chunks: Option<Vec<u64>>,
    /// The name of each axis of a described array.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) dims: Option<Vec<String>>,
    /// How the chunks of a described array are compressed. Default: none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) compressor: Option<Compression>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(inline)]
enum Order {
    /// The last axis varies fastest.
    C,
    /// The first axis varies fastest.
    F,
}

/// What an input's field names. No file has been opened yet.
pub enum Input<'a> {
    Path(Location),
    Raw(Location, Raw),
    /// With the `variable` to take from each.
    Files(Files, Option<&'a String>),
    Described(&'a Description),
}

impl<'a> Input<'a> {
    pub fn read(document: &Document, key: &str, field: &'a ArrayField) -> Result<Self> {
        let input = match field {
            Shaped::Scalar(path) => {
                let location = locate(document, key, path)?;
                if path.contains('*') && location.local().is_some_and(|_| !storage::container(&location).exists()) {
                    let why = format!("a pattern goes in a mapping, such as {{files: \"{path}\", along: time}}");
                    return Err(document.error(key, why));
                }
                Self::Path(location)
            }
            Shaped::Mapping(fields) => fields.input(document, key)?,
            Shaped::List(never) => match *never {},
        };
        let paths = match &input {
            Self::Path(path) | Self::Raw(path, _) => std::slice::from_ref(path),
            Self::Files(files, _) => &files.paths,
            Self::Described(..) => &[],
        };
        for path in paths {
            document.depend_on(storage::container(path).to_path_buf());
        }
        Ok(input)
    }

    /// Reads the metadata of one array, and what is worth noting of it.
    pub fn open_array(&self) -> Result<(Stored, Vec<String>), String> {
        match self {
            Self::Path(path) => Dataset::open_array(path),
            Self::Raw(path, raw) => raw.open(path)?.into_array(path),
            Self::Files(files, variable) => files.open_array(*variable),
            Self::Described(..) => Err("a description has no files".into()),
        }
    }
}

impl Description {
    fn input(&self, document: &Document, key: &str) -> Result<Input<'_>> {
        let (has_path, has_files) = (self.path.is_some(), self.files.is_some());
        let is_raw = has_path || (has_files && (self.shape.is_some() || self.dtype.is_some()));
        let misplaced = [
            ("path", has_path && has_files, "cannot go with `files`"),
            ("along", self.along.is_some() && !has_files, "needs `files`"),
            ("stack", self.stack.is_some() && !has_files, "needs `files`"),
            ("variable", self.variable.is_some() && !has_files, "needs `files`; of one file, write a.nc/t2m"),
            ("order", self.order.is_some() && !is_raw, "is for raw binary, with `path`, `shape` and `dtype`"),
            ("offset", self.offset.is_some() && !is_raw, "is for raw binary, with `path`, `shape` and `dtype`"),
            (
                "chunks",
                self.chunks.is_some() && (has_path || has_files),
                "is for a described array, which has no files",
            ),
            ("dims", self.dims.is_some() && (has_path || has_files), "is for a described array, which has no files"),
            (
                "compressor",
                self.compressor.is_some() && (has_path || has_files),
                "is for a described array, which has no files",
            ),
        ];
        if let Some((field, _, why)) = misplaced.into_iter().find(|(_, is_misplaced, _)| *is_misplaced) {
            return Err(document.error(&format!("{key}.{field}"), why));
        }
        let raw = || self.elements(document, key).map(|(layout, dtype)| Raw { layout, dtype, offset: self.offset });
        let Some(files) = &self.files else {
            return match &self.path {
                Some(path) => Ok(Input::Raw(locate(document, &format!("{key}.path"), path)?, raw()?)),
                None => Ok(Input::Described(self)),
            };
        };
        let axis = match (&self.along, &self.stack) {
            (Some(name), None) => JoinAxis::Along(name.clone()),
            (None, Some(name)) => JoinAxis::Stack(name.clone()),
            _ => return Err(document.error(key, "`files` needs one of `along: DIMENSION` and `stack: NEW_DIMENSION`")),
        };
        let paths = locate_files(document, &format!("{key}.files"), files)?.into();
        let files = Files {
            paths,
            axis,
            listed: matches!(files, Shaped::List(_)),
            raw: is_raw.then(raw).transpose()?,
            interrupt: document.interrupt.clone(),
        };
        Ok(Input::Files(files, self.variable.as_ref()))
    }

    pub(super) fn elements(&self, document: &Document, key: &str) -> Result<(Layout, Dtype)> {
        let missing = |field| document.error(key, format!("missing field `{field}`"));
        let shape = self.shape.clone().ok_or_else(|| missing("shape"))?;
        let dtype = Dtype::parse(self.dtype.as_ref().ok_or_else(|| missing("dtype"))?);
        let dtype = dtype.map_err(|why| document.error(&format!("{key}.dtype"), why))?;
        let fortran = self.order == Some(Order::F) && shape.len() > 1;
        let layout = Layout { chunks: self.chunks.clone(), fortran, ..Layout::flat(shape, dtype.size()) };
        Ok((layout.checked().map_err(|why| document.error(key, why))?, dtype))
    }
}

fn locate_files(document: &Document, key: &str, files: &Shaped<String, Vec<String>, Never>) -> Result<Vec<Location>> {
    let found = match files {
        Shaped::Scalar(pattern) => match locate(document, key, pattern)? {
            url if url.is_remote() => storage::expand_url(&url),
            _ => storage::expand(&document.path(""), pattern).map(|paths| paths.into_iter().map(Into::into).collect()),
        },
        Shaped::List(paths) if paths.is_empty() => Err("the list is empty".into()),
        Shaped::List(paths) => {
            let paths = paths.iter().map(|path| locate(document, key, path)).collect::<Result<Vec<_>>>()?;
            let is_mixed = paths.iter().any(|path| path.is_remote() != paths[0].is_remote());
            if is_mixed { Err("the files must be all paths or all URLs".into()) } else { Ok(paths) }
        }
        Shaped::Mapping(never) => match *never {},
    };
    found.map_err(|why| document.error(key, why))
}
