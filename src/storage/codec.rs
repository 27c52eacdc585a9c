//! The chain of codecs between a chunk's elements and its stored bytes.
//!
//! Every format with chunks decodes through it. Only Zarr is written, so a compressor also has its entry in Zarr's metadata.

pub(super) mod checksum;
mod compression;
mod compressor;
pub(super) mod decoder;
mod deflate;
mod filter;
mod shuffle;

pub use compression::Compression;

use serde_json::Value;

use self::{compressor::Compressor, decoder::Decoder, filter::Filter};
use super::{Buffer, Dtype, MemoryNeeds, zarr::Version};

const TOO_LONG: &str = "it decodes to more than a chunk";
const MAX_CODECS: usize = 16;

/// In the order in which they encode.
#[derive(Clone, Debug, Default)]
pub struct Codecs(Vec<Codec>);

#[derive(Clone, Debug)]
enum Codec {
    /// Read, and not kept in an output.
    Filter(Filter),
    /// Of another format than Zarr, and likewise.
    Decoder(Decoder),
    /// With its entry in the metadata.
    Compressor(Compressor, Value),
}

impl Codecs {
    /// These compressors, or their nearest kin that the version has as standard.
    pub(super) fn standard(compressors: impl IntoIterator<Item = Compressor>, dtype: &Dtype, version: Version) -> Self {
        let standard = compressors.into_iter().map(|compressor| compressor.standard(dtype.size(), version));
        Self(standard.map(|(compressor, entry)| Codec::Compressor(compressor, entry)).collect())
    }

    pub fn push(&mut self, name: &str, configuration: &Value, entry: &Value, dtype: &Dtype) -> Result<(), String> {
        if self.0.len() == MAX_CODECS {
            return Err(format!("the metadata is past the limit of {MAX_CODECS} codecs"));
        }
        if let Some(compressor) = Compressor::read(name, configuration, dtype)? {
            self.0.push(Codec::Compressor(compressor, entry.clone()));
        } else {
            self.0.extend(Filter::read(name, configuration, dtype)?.map(Codec::Filter));
        }
        Ok(())
    }

    pub(super) fn push_decoder(&mut self, decoder: Decoder) {
        self.0.push(Codec::Decoder(decoder));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any codec reads the elements as numbers.
    pub fn computes(&self) -> bool {
        self.0.iter().any(|codec| matches!(codec, Codec::Filter(Filter::Numeric { .. })))
    }

    fn compressors(&self) -> impl Iterator<Item = (&Compressor, &Value)> {
        self.0.iter().filter_map(|codec| match codec {
            Codec::Compressor(compressor, entry) => Some((compressor, entry)),
            Codec::Filter(_) | Codec::Decoder(_) => None,
        })
    }

    /// The same compressors, for elements of another type.
    pub fn for_output(&self, dtype: &Dtype) -> Self {
        let retyped = self.compressors().map(|(compressor, entry)| {
            let mut entry = entry.clone();
            if let Some(typesize) = entry.pointer_mut("/configuration/typesize") {
                *typesize = dtype.size().into();
            }
            // zarr-python cannot write with the numbers that netCDF-C puts in quotes.
            for setting in entry.as_object_mut().into_iter().flat_map(|settings| settings.values_mut()) {
                if let Some(number) = setting.as_str().and_then(|text| text.parse::<i64>().ok()) {
                    *setting = number.into();
                }
            }
            Codec::Compressor(compressor.for_items_of(dtype.size()), entry)
        });
        Self(retyped.collect())
    }

    /// Like [`Self::for_output`], in the other version of Zarr.
    pub(super) fn for_version(&self, dtype: &Dtype, version: Version) -> Self {
        Self::standard(self.compressors().map(|(compressor, _)| *compressor), dtype, version)
    }

    pub fn metadata(&self) -> Vec<Value> {
        self.compressors().map(|(_, entry)| entry.clone()).collect()
    }

    /// Refuses a chunk that one of the compressors could not take.
    pub fn check_size(&self, chunk: u64) -> Result<(), String> {
        self.compressors().try_for_each(|(compressor, _)| compressor.check_size(chunk))
    }

    /// The most bytes that a chunk can take at any point of the chain.
    pub fn widest(&self, chunk: u64) -> u64 {
        let sizes = self.0.iter().scan(chunk, |size, codec| {
            *size = match codec {
                Codec::Filter(filter) => filter.encoded_size(*size),
                Codec::Decoder(decoder) => decoder.bound(*size),
                Codec::Compressor(compressor, _) => compressor.bound(*size),
            };
            Some(*size)
        });
        sizes.fold(chunk, u64::max)
    }

    /// For chunks of up to `chunk` bytes.
    pub fn memory_needs(&self, chunk: u64, encoding: bool) -> MemoryNeeds {
        let widest = if self.is_empty() { 0 } else { self.widest(chunk) };
        let library = self.compressors().map(|(compressor, _)| compressor.library_bytes(widest, encoding)).max();
        MemoryNeeds { resident: 0, workspace_buffer: widest, library: library.unwrap_or(0) }
    }

    /// Decodes the first `size` bytes of the first buffer. No codec can write past a buffer's end.
    pub fn decode<'a>(&self, workspace: &'a mut [Buffer; 2], size: usize, chunk: u64) -> Result<&'a [u8], String> {
        let bytes = self.decode_within(workspace, size, self.widest(chunk) as usize)?;
        check_decoded(bytes.len(), chunk).map(|()| bytes)
    }

    /// The same, for a chunk of any size up to `room`.
    pub fn decode_within<'a>(
        &self,
        workspace: &'a mut [Buffer; 2],
        size: usize,
        room: usize,
    ) -> Result<&'a [u8], String> {
        decode_through(&self.0, workspace, size, room)
    }

    /// Like [`Self::decode`], into a chunk's place. A compressor that comes last writes there itself, which saves a copy.
    pub fn decode_into(&self, workspace: &mut [Buffer; 2], size: usize, chunk: &mut [u8]) -> Result<(), String> {
        let [Codec::Compressor(last, _), earlier @ ..] = &self.0[..] else {
            return self.decode(workspace, size, chunk.len() as u64).map(|bytes| chunk.copy_from_slice(bytes));
        };
        let room = self.widest(chunk.len() as u64) as usize;
        check_decoded(last.decode(decode_through(earlier, workspace, size, room)?, chunk)?, chunk.len() as u64)
    }

    /// Encodes the first `size` bytes of the first buffer.
    pub fn encode<'a>(&self, workspace: &'a mut [Buffer; 2], size: usize) -> Result<&'a [u8], String> {
        encode_through(self.compressors().map(|(compressor, _)| compressor), workspace, size)
    }

    /// The same, for a chunk that lies elsewhere. There must be a compressor.
    pub fn encode_from<'a>(&self, chunk: &[u8], workspace: &'a mut [Buffer; 2]) -> Result<&'a [u8], String> {
        let mut compressors = self.compressors().map(|(compressor, _)| compressor);
        let first = compressors.next().expect("the chunk is compressed");
        let size = first.encode(chunk, &mut workspace[0][..first.bound(chunk.len() as u64) as usize])?;
        encode_through(compressors, workspace, size)
    }
}

fn decode_through<'a>(
    codecs: &[Codec],
    workspace: &'a mut [Buffer; 2],
    mut size: usize,
    room: usize,
) -> Result<&'a [u8], String> {
    let [mut from, mut to] = workspace.each_mut();
    for codec in codecs.iter().rev() {
        size = match codec {
            Codec::Filter(filter) => filter.decode(&from[..size], &mut to[..room])?,
            Codec::Decoder(decoder) => decoder.decode(&from[..size], &mut to[..room])?,
            Codec::Compressor(compressor, _) => compressor.decode(&from[..size], &mut to[..room])?,
        };
        (from, to) = (to, from);
    }
    Ok(&from[..size])
}

fn check_decoded(size: usize, chunk: u64) -> Result<(), String> {
    if size as u64 == chunk { Ok(()) } else { Err(format!("it decodes to {size} bytes, not {chunk}")) }
}

fn encode_through<'a, 'b>(
    compressors: impl Iterator<Item = &'b Compressor>,
    workspace: &'a mut [Buffer; 2],
    mut size: usize,
) -> Result<&'a [u8], String> {
    let [mut from, mut to] = workspace.each_mut();
    for compressor in compressors {
        size = compressor.encode(&from[..size], &mut to[..compressor.bound(size as u64) as usize])?;
        (from, to) = (to, from);
    }
    Ok(&from[..size])
}
