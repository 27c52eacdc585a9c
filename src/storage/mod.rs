//! Arrays in files: moved box by box, with outputs that appear whole or not at all.
//!
//! | Seam | Its traits | Implemented by |
//! |---|---|---|
//! | [`bytes`] | `Store`, behind a [`Location`]; `ReadAt`, `ReadStore`, `WriteStore` | [`bytes::local`], and `bytes::remote` under the feature `object-stores` |
//! | [`source`] | `ArraySource`, `ArrayReader`; `ChunkLocator` in [`chunked`] | [`flat`], [`zarr`], [`formats`], [`join`], [`foreign`] |
//! | [`target`] | `ArrayTarget`, `ArrayWriter` | [`npy`], [`zarr`] |
//!
//! Chunks go to the compression libraries directly, into buffers of a known size. That is what
//! lets a plan reserve for them, and what stops a chunk that inflates past its size.

mod buffer;
mod buffer_pool;
mod bytes;
mod chunked;
mod codec;
mod conversion;
pub mod dataset;
mod dense;
mod dtype;
mod fingerprint;
mod flat;
mod foreign;
mod formats;
mod inherit;
mod inline;
mod io_pool;
mod join;
mod json;
mod layout;
pub mod limits;
mod location;
mod npy;
mod outgoing;
mod output;
mod packing;
mod pieces;
mod sample;
mod source;
mod stamp;
mod strided;
pub mod system;
mod target;
mod url;
mod view;
mod zarr;

use std::{fmt::Display, path::Path};

pub use buffer::{Buffer, PAGE};
pub use bytes::UPLOAD_BYTES;
#[cfg(feature = "object-stores")]
pub use bytes::remote::Clients;
pub use codec::{Codecs, Compression};
pub use conversion::{Conversion, Losses};
pub use dataset::{Contents, Dataset, Variable};
pub use dtype::{Dtype, Number};
pub use fingerprint::Fingerprint;
pub use flat::ScratchFile;
pub use foreign::Owner;
pub use formats::{Raw, container};
pub use inherit::{Inheritance, Values};
pub use io_pool::{IoPool, Workspaces};
pub use join::{Files, JoinAxis, expand, expand_url};
pub use layout::{Layout, Region, cells, lengths, permuted, tiles, volume};
pub use location::Location;
pub use output::{FileCount, InBucket, InFolder, JobOutput, OutputParts, Place, StagedOutput};
pub use packing::Packing;
pub use pieces::{PieceReader, Pieces};
pub use sample::CodecWork;
pub use source::{ArrayReader, ArraySource, MemoryNeeds, Metadata, Stored};
pub use stamp::{Stamp, changed};
pub use strided::{copy_box, dense_strides};
pub use target::{ArrayTarget, ArrayWriter, Planned};
pub use url::{StoreSettings, Url};
pub use view::View;
pub use zarr::{Encoding, Hierarchy, Multiscale, Zarr, ome};

use crate::base::error::Error;

fn corrupt(path: &Path, why: impl Display) -> Error {
    Error::Input(format!("{}: {why}", path.display()))
}
