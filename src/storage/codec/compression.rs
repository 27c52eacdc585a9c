//! A problem's `compressor`: a name, or a name with the options that numcodecs gives it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::compressor::Compressor;
use crate::{
    input::{Count, Never, Shaped},
    storage::{Codecs, Dtype, Layout, MemoryNeeds, zarr::Version},
};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Compression(Shaped<Name, Never, WithOptions>);

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Name {
    None,
    Zstd,
    Gzip,
    Blosc,
    Auto,
}

/// Exactly one of these.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct WithOptions {
    #[serde(skip_serializing_if = "Option::is_none")]
    zstd: Option<ZstdOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gzip: Option<GzipOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    blosc: Option<BloscOptions>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(inline)]
struct ZstdOptions {
    /// Up to 22. Negative levels are the fastest, and 0 is zstd's default, 3.
    level: i64,
    checksum: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct GzipOptions {
    /// Default: 1.
    level: Option<Count<0, 9>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct BloscOptions {
    /// Default: lz4.
    cname: Option<BloscLibrary>,
    /// Default: 5.
    clevel: Option<Count<0, 9>>,
    /// noshuffle, shuffle or bitshuffle, or 0, 1 or 2, or -1 for what suits the type. Default: shuffle.
    #[schemars(extend("type" = ["string", "integer", "null"]))]
    shuffle: Option<String>,
    /// In bytes. Default: 0, which leaves it to Blosc.
    #[serde(skip_serializing_if = "Option::is_none")]
    blocksize: Option<Count<0, { 1 << 30 }>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum BloscLibrary {
    Lz4,
    Lz4hc,
    Blosclz,
    Zstd,
    Zlib,
}

impl Compression {
    pub const ZSTD: Self = Self(Shaped::Scalar(Name::Zstd));

    pub fn is_auto(&self) -> bool {
        self.0 == Shaped::Scalar(Name::Auto)
    }

    /// The compressor for elements of this type, unless it is `none`.
    fn compressor(&self, dtype: &Dtype) -> Result<Option<Compressor>, String> {
        let (name, options) = match &self.0 {
            Shaped::Scalar(Name::None) => return Ok(None),
            // Until the choice is made, `auto` is planned as the one that takes a chunk of any size.
            Shaped::Scalar(Name::Zstd | Name::Auto) => ("zstd", Value::Null),
            Shaped::Scalar(Name::Gzip) => ("gzip", Value::Null),
            Shaped::Scalar(Name::Blosc) => ("blosc", json!({"shuffle": 1})),
            Shaped::Mapping(WithOptions { zstd: Some(zstd), gzip: None, blosc: None }) => ("zstd", zstd.checked()?),
            Shaped::Mapping(WithOptions { zstd: None, gzip: Some(gzip), blosc: None }) => ("gzip", json!(gzip)),
            Shaped::Mapping(WithOptions { zstd: None, gzip: None, blosc: Some(blosc) }) => ("blosc", blosc.checked()?),
            Shaped::Mapping(_) => return Err("name one compressor with its options, such as {zstd: {level: 1}}".into()),
            Shaped::List(never) => match *never {},
        };
        Compressor::read(name, &options, dtype)
    }

    pub fn check(&self, dtype: &Dtype) -> Result<(), String> {
        self.compressor(dtype).map(drop)
    }

    pub(in crate::storage) fn codecs(&self, dtype: &Dtype, version: Version) -> Result<Codecs, String> {
        Ok(Codecs::standard(self.compressor(dtype)?, dtype, version))
    }

    /// What it takes to read such an array, unless it is not compressed.
    pub fn decoding_needs(&self, layout: &Layout, dtype: &Dtype) -> Result<Option<MemoryNeeds>, String> {
        if self.is_auto() {
            return Err("`auto` is for an output: name the compressor that this array has".into());
        }
        let codecs = self.codecs(dtype, Version::Three)?;
        Ok((!codecs.is_empty()).then(|| codecs.memory_needs(layout.grain_bytes(), false)))
    }
}

impl ZstdOptions {
    fn checked(&self) -> Result<Value, String> {
        match self.level {
            -131_072..=22 => Ok(json!(self)),
            level => Err(format!("zstd's level must be from -131072 to 22, not {level}")),
        }
    }
}

impl BloscOptions {
    fn checked(&self) -> Result<Value, String> {
        let shuffle = self.shuffle.as_deref().unwrap_or("shuffle").trim().to_lowercase();
        if !["noshuffle", "shuffle", "bitshuffle", "0", "1", "2", "-1"].contains(&shuffle.as_str()) {
            return Err(format!("Blosc's shuffle must be noshuffle, shuffle or bitshuffle, not `{shuffle}`"));
        }
        Ok(json!(Self { shuffle: Some(shuffle), ..self.clone() }))
    }
}

/// As a problem would spell it.
impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&json!(self).to_string().replace('"', "").replace(':', ": ").replace(',', ", "))
    }
}
