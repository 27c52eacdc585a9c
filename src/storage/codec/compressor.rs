//! Compressors and checksums, each from one slice into another of a fixed size.

use std::{
    ffi::{CStr, c_int},
    io,
};

use serde_json::{Value, json};
use zstd::zstd_safe::zstd_sys;

use super::{
    TOO_LONG,
    checksum::Checksum,
    deflate::{Deflate, Wrapper},
};
use crate::storage::{Dtype, json, zarr::Version};

const BLOSC_LIBRARIES: [&CStr; 6] = [c"blosclz", c"lz4", c"lz4hc", c"snappy", c"zlib", c"zstd"];
const SHUFFLES: [&str; 3] = ["noshuffle", "shuffle", "bitshuffle"];
/// Blosc works a block at a time. Left to itself it picks at most this, and old releases twice this.
const BLOSC_BLOCK: u64 = 1 << 20;
/// Blosc and LZ4 count in 32 bits.
const MAX_32_BIT_CHUNK: u64 = 2_000_000_000;
/// Covers the state of any decoder, and of LZ4's encoder, and of zlib's within Blosc.
const SMALL_STATE: u64 = 512 << 10;

#[derive(Clone, Copy, Debug)]
pub enum Compressor {
    Zstd {
        level: i32,
        checksum: bool,
    },
    Deflate(Deflate),
    /// The decoded size in four bytes, then one LZ4 block.
    Lz4 {
        acceleration: i32,
    },
    Blosc(Blosc),
    Checksum(Checksum),
}

#[derive(Clone, Copy, Debug)]
pub struct Blosc {
    library: &'static CStr,
    level: i32,
    /// By nothing, bytes or bits, as 0, 1 and 2. Without it, by what suits the element's size.
    shuffle: Option<c_int>,
    itemsize: u64,
    /// Zero leaves it to Blosc.
    block: u32,
}

impl Compressor {
    /// `None` is a name that is no compressor's.
    pub fn read(name: &str, configuration: &Value, dtype: &Dtype) -> Result<Option<Self>, String> {
        let setting = |key, default| json::setting::<i32>(configuration, key).map(|value| value.unwrap_or(default));
        let deflate = |wrapper| setting("level", 1).map(|level| Self::Deflate(Deflate::new(wrapper, level)));
        Ok(Some(match name {
            "zstd" => Self::Zstd {
                level: setting("level", 0)?.clamp(-131_072, 22),
                checksum: configuration["checksum"] == true,
            },
            "gzip" => deflate(Wrapper::Gzip)?,
            "zlib" => deflate(Wrapper::Zlib)?,
            "lz4" => Self::Lz4 { acceleration: setting("acceleration", 1)? },
            "blosc" => {
                let wanted = configuration["cname"].as_str().unwrap_or("lz4");
                let library = BLOSC_LIBRARIES.into_iter().find(|library| library.to_bytes() == wanted.as_bytes());
                let written = &configuration["shuffle"];
                let number = json::setting::<c_int>(configuration, "shuffle").ok().flatten();
                let mut shuffles = (0..).zip(SHUFFLES);
                Self::Blosc(Blosc {
                    library: library.ok_or_else(|| format!("Blosc has no compressor `{wanted}`"))?,
                    level: setting("clevel", 5)?.clamp(0, 9),
                    shuffle: shuffles
                        .find(|&(code, name)| number == Some(code) || written == name)
                        .map(|(code, _)| code),
                    itemsize: dtype.size(),
                    block: setting("blocksize", 0)?.max(0).unsigned_abs(),
                })
            }
            _ => return Ok(Checksum::read(name, configuration).map(Self::Checksum)),
        }))
    }

    pub fn for_items_of(self, itemsize: u64) -> Self {
        if let Self::Blosc(blosc) = self { Self::Blosc(Blosc { itemsize, ..blosc }) } else { self }
    }

    /// The nearest compressor that both versions of Zarr have as standard, and its entry in the metadata.
    pub fn standard(self, itemsize: u64, version: Version) -> (Self, Value) {
        let (standard, name, mut options) = match self {
            Self::Zstd { level, checksum } => (self, "zstd", json!({"level": level, "checksum": checksum})),
            Self::Deflate(Deflate { level, .. }) => {
                (Self::Deflate(Deflate::new(Wrapper::Gzip, level)), "gzip", json!({"level": level}))
            }
            Self::Checksum(_) => (Self::Checksum(Checksum::CRC32C), "crc32c", json!({})),
            Self::Lz4 { .. } => {
                let blosc = Blosc { library: c"lz4", level: 5, shuffle: Some(0), itemsize, block: 0 };
                (Self::Blosc(blosc), "blosc", blosc.options(version))
            }
            Self::Blosc(blosc) => {
                let blosc = Blosc { itemsize, ..blosc };
                (Self::Blosc(blosc), "blosc", blosc.options(version))
            }
        };
        if version == Version::Three {
            return (standard, json!({"name": name, "configuration": options}));
        }
        options["id"] = name.into();
        // Neither tensorstore nor older numcodecs takes this key in version 2.
        options.as_object_mut().into_iter().for_each(|all| all.retain(|key, value| key != "checksum" || value == true));
        (standard, options)
    }

    pub fn check_size(&self, chunk: u64) -> Result<(), String> {
        match self {
            Self::Blosc(_) | Self::Lz4 { .. } if chunk > MAX_32_BIT_CHUNK => {
                Err(format!("a chunk of {chunk} bytes is past the 2 GB that Blosc and LZ4 can compress"))
            }
            _ => Ok(()),
        }
    }

    /// The most that `size` bytes can grow to, with any writer's headers.
    pub fn bound(&self, size: u64) -> u64 {
        size.saturating_add(match self {
            Self::Checksum(_) => Checksum::BYTES as u64,
            // Fixed Huffman codes take up to nine bits a byte.
            Self::Deflate(_) => size / 7 + 1024,
            Self::Zstd { .. } | Self::Lz4 { .. } | Self::Blosc(_) => size / 128 + 1024,
        })
    }

    /// What the library allocates for itself to handle `size` bytes.
    pub fn library_bytes(&self, size: u64, encoding: bool) -> u64 {
        SMALL_STATE
            + match *self {
                Self::Zstd { level, .. } if encoding => zstd_encoder_bytes(level, size),
                Self::Deflate(_) if encoding => Deflate::ENCODER_BYTES,
                Self::Blosc(blosc) if encoding => {
                    let block = BLOSC_BLOCK.max(blosc.block.into()).min(size);
                    let level = if blosc.level == 9 { 22 } else { 2 * blosc.level - 1 };
                    3 * block + if blosc.library == c"zstd" { zstd_encoder_bytes(level, block) } else { 0 }
                }
                Self::Blosc(blosc) => 2 * blosc.largest_block().min(size),
                _ => 0,
            }
    }

    pub fn decode(&self, from: &[u8], to: &mut [u8]) -> Result<usize, String> {
        match *self {
            Self::Zstd { .. } => zstd::bulk::decompress_to_buffer(from, to).map_err(|cause| format!("zstd: {cause}")),
            Self::Deflate(deflate) => Ok(deflate.decode(from, to)?),
            Self::Lz4 { .. } => {
                let block = from.get(4..).unwrap_or_default();
                // SAFETY: the function keeps within the two lengths that it is given.
                let size = unsafe {
                    lz4_sys::LZ4_decompress_safe(block.as_ptr().cast(), to.as_mut_ptr().cast(), int(block), int(to))
                };
                usize::try_from(size).map_err(|_| "LZ4 cannot decode it".into())
            }
            Self::Blosc(blosc) => blosc.decode(from, to).ok_or_else(|| "Blosc cannot decode it".into()),
            Self::Checksum(checksum) => {
                let data = checksum.verify(from).ok_or("it fails its checksum")?;
                to.get_mut(..data.len()).ok_or(TOO_LONG)?.copy_from_slice(data);
                Ok(data.len())
            }
        }
    }

    /// `to` must hold [`Self::bound`] bytes.
    pub fn encode(&self, from: &[u8], to: &mut [u8]) -> Result<usize, String> {
        let positive =
            |size: c_int| usize::try_from(size).ok().filter(|&size| size > 0).ok_or(io::ErrorKind::Other.into());
        let encoded = match *self {
            Self::Zstd { level, checksum } => zstd::bulk::Compressor::new(level).and_then(|mut encoder| {
                encoder.include_checksum(checksum)?;
                encoder.compress_to_buffer(from, to)
            }),
            Self::Deflate(deflate) => deflate.encode(from, to).ok_or(io::ErrorKind::Other.into()),
            Self::Lz4 { acceleration } => {
                let (size, block) = to.split_at_mut(4);
                size.copy_from_slice(&int(from).to_le_bytes());
                let (source, target) = (from.as_ptr().cast(), block.as_mut_ptr().cast());
                // SAFETY: the function keeps within the two lengths that it is given.
                positive(unsafe { lz4_sys::LZ4_compress_fast(source, target, int(from), int(block), acceleration) })
                    .map(|size| 4 + size)
            }
            Self::Blosc(blosc) => positive(blosc.encode(from, to)),
            Self::Checksum(checksum) => Ok(checksum.attach(from, to)),
        };
        encoded.map_err(|cause| format!("cannot compress a chunk: {cause}"))
    }
}

impl Blosc {
    fn shuffle(&self) -> c_int {
        self.shuffle.unwrap_or(if self.itemsize == 1 { 2 } else { 1 })
    }

    fn options(&self, version: Version) -> Value {
        let name = self.library.to_string_lossy();
        let mut options =
            json!({"cname": name, "clevel": self.level, "shuffle": self.shuffle(), "blocksize": self.block});
        if version == Version::Three {
            options["shuffle"] = SHUFFLES[self.shuffle() as usize].into();
            options["typesize"] = self.itemsize.into();
        }
        options
    }

    fn largest_block(&self) -> u64 {
        (2 * BLOSC_BLOCK).max(self.block.into())
    }

    fn decode(&self, from: &[u8], to: &mut [u8]) -> Option<usize> {
        let (source, mut size, mut stored, mut block) = (from.as_ptr().cast(), 0, 0, 0);
        crate::storage::system::prepare_for_aligned_blocks();
        // SAFETY: a buffer that passes validation is safe to decode, and no more than `to.len()` is written.
        unsafe {
            (blosc_src::blosc_cbuffer_validate(source, from.len(), &mut size) == 0).then_some(())?;
            blosc_src::blosc_cbuffer_sizes(source, &mut size, &mut stored, &mut block);
            (size <= to.len() && block as u64 <= self.largest_block()).then_some(())?;
            usize::try_from(blosc_src::blosc_decompress_ctx(source, to.as_mut_ptr().cast(), size, 1)).ok()
        }
    }

    fn encode(&self, from: &[u8], to: &mut [u8]) -> c_int {
        crate::storage::system::prepare_for_aligned_blocks();
        // SAFETY: the function keeps within the two lengths that it is given.
        unsafe {
            blosc_src::blosc_compress_ctx(
                self.level,
                self.shuffle(),
                self.itemsize as usize,
                from.len(),
                from.as_ptr().cast(),
                to.as_mut_ptr().cast(),
                to.len(),
                self.library.as_ptr(),
                self.block as usize,
                1,
            )
        }
    }
}

fn zstd_encoder_bytes(level: i32, size: u64) -> u64 {
    // SAFETY: both are functions of their arguments alone.
    unsafe { zstd_sys::ZSTD_estimateCCtxSize_usingCParams(zstd_sys::ZSTD_getCParams(level, size, 0)) as u64 }
}

/// A slice's length for a C library, which never uses more of it than an `int` can count.
fn int(bytes: &[u8]) -> c_int {
    bytes.len().try_into().unwrap_or(c_int::MAX)
}
