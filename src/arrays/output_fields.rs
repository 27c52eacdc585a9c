//! The fields by which a problem of any array kind says where its output goes and how it is encoded.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{PerAxis, chunking::Side, locate::store_settings};
use crate::{
    base::error::Result,
    input::{Count, Document},
    storage::{Compression, StoreSettings},
};

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct OutputFields {
    /// A .npy file or a Zarr array to write. Only `run` needs it.
    pub output: Option<String>,
    /// The chunks of a Zarr output, as a list or by dimension name. -1 is the whole axis. Default: like the input's.
    pub chunks: Option<PerAxis<Side>>,
    /// The shards of a Zarr 3 output, spelled as `chunks` and made of whole chunks. Default: none.
    pub shards: Option<PerAxis<Side>>,
    /// none, zstd, gzip or blosc, or one with its options, such as {zstd: {level: 1}}, or auto, which
    /// chooses on a sample. Default: the input's.
    pub compressor: Option<Compression>,
    /// Default: the input's, or the group's, or 3.
    pub zarr_format: Option<Count<2, 3>>,
    /// A type to convert to, such as uint16. To an integer it rounds and saturates.
    pub dtype: Option<String>,
    /// Whether to write chunks that hold only the fill value. Default: false.
    pub write_empty_chunks: Option<bool>,
    /// How to reach the URLs of the inputs and the output: s3://, gs://, az:// and https://.
    pub storage: Option<StoreSettings>,
}

/// A kind's own fields, and its output's.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, description = "A job on arrays, inside a memory cap.")]
pub struct WithOutput<Own> {
    #[schemars(flatten)]
    pub own: Own,
    #[schemars(flatten)]
    pub output: OutputFields,
}

impl OutputFields {
    pub const KEYS: [&str; 8] =
        ["output", "chunks", "shards", "compressor", "zarr_format", "dtype", "write_empty_chunks", "storage"];

    pub fn read(document: &Document) -> Result<Self> {
        store_settings(document)?;
        document.select(&Self::KEYS)
    }

    /// The first field given that only a Zarr output can have.
    pub(super) fn zarr_key(&self) -> Option<&'static str> {
        let given = [
            ("chunks", self.chunks.is_some()),
            ("shards", self.shards.is_some()),
            ("compressor", self.compressor.is_some()),
            ("zarr_format", self.zarr_format.is_some()),
            ("write_empty_chunks", self.write_empty_chunks.is_some()),
        ];
        given.into_iter().find(|&(_, is_given)| is_given).map(|(key, _)| key)
    }
}

impl<Own: DeserializeOwned> WithOutput<Own> {
    /// Serde's own `flatten` would lose both the line of a mistake and the refusal of unknown keys.
    pub fn read(document: &Document) -> Result<Self> {
        Ok(Self { own: document.fields_beside(&OutputFields::KEYS)?, output: OutputFields::read(document)? })
    }
}
