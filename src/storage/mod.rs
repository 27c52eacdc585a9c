//! Arrays on a local disk: `.npy` and Zarr, moved box by box with direct I/O, and outputs that
//! appear whole or not at all.
//!
//! Chunks go to the compression libraries directly, into buffers of a known size. That is what
//! lets a plan reserve for them, and what stops a chunk that inflates past its size.

mod buffer;
mod crew;
mod draft;
mod dtype;
mod file;
mod layout;
pub mod limits;
mod npy;
mod place;
mod stamp;
mod store;
mod strided;
pub mod system;
mod window;
mod zarr;

use std::{
    fmt::Display,
    fs, io,
    path::{Path, PathBuf},
};

pub use buffer::{Buffer, PAGE};
pub use crew::{Crew, Workspaces};
pub use draft::Draft;
pub use dtype::{Dtype, Number};
pub use layout::{Layout, Region, lengths, tiles};
pub use place::Place;
pub use stamp::{Stamp, changed};
pub use store::OpenArray;
pub use strided::{copy_box, dense_strides};
pub use zarr::{Packing, Values, Zarr};

use crate::base::error::{Error, Result};

/// An array's files, as its metadata describes them.
#[derive(Clone, Debug)]
pub struct Stored {
    pub path: PathBuf,
    pub layout: Layout,
    pub dtype: Dtype,
    pub format: Format,
}

#[derive(Clone, Debug)]
pub enum Format {
    /// One file, with the elements after a header of this many bytes.
    Npy {
        header: u64,
    },
    Zarr(std::sync::Arc<Zarr>),
}

impl Stored {
    /// Reads an array's metadata and none of its elements.
    pub fn inspect(path: &Path) -> Result<Self, String> {
        let found = match fs::metadata(path) {
            Ok(found) if found.is_dir() => zarr::inspect(path),
            Ok(found) if found.is_file() => npy::inspect(path),
            Ok(_) => Err("this is neither a .npy file nor a Zarr folder".into()),
            Err(cause) => Err(cause.to_string()),
        };
        found.map_err(|why| format!("{}: {why}", path.display()))
    }

    /// A `.npy` file that is yet to be written.
    pub fn npy(path: PathBuf, layout: Layout, dtype: Dtype) -> Self {
        let header = npy::header(&layout.shape, &dtype).len() as u64;
        Self { path, layout, dtype, format: Format::Npy { header } }
    }

    pub fn zarr(&self) -> Option<&Zarr> {
        match &self.format {
            Format::Npy { .. } => None,
            Format::Zarr(zarr) => Some(zarr),
        }
    }
}

fn corrupt(path: &Path, why: impl Display) -> Error {
    Error::Input(format!("{}: {why}", path.display()))
}

/// A file that ends early is bad input. Any other failure to read is the system's.
fn unreadable(path: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => corrupt(path, "the file is truncated"),
        _ => Error::io(path, cause),
    }
}

pub fn interrupted() -> Error {
    Error::Cancelled
}
