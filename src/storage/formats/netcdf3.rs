//! NetCDF 3: the classic format, and its variants with 64-bit offsets and 64-bit data.
//!
//! A variable is stored densely and big-endian. Those along the unlimited dimension take turns, a *record* of each.

use super::{
    attributes::{self, Attributes},
    header::{HeaderReader, check_piece, product, unsigned},
    in_file::{Declaration, Elements, Offsets, Placement},
};
use crate::storage::{Dataset, Dtype, layout::MAX_AXES};

const DIMENSIONS: u64 = 10;
const VARIABLES: u64 = 11;
const ATTRIBUTES: u64 = 12;
/// The element types, from the code 1 on.
const TYPES: [&str; 11] = ["i1", "S1", ">i2", ">i4", ">f4", ">f8", "u1", ">u2", ">u4", ">i8", ">u8"];
const READ_AHEAD: u64 = 8 << 10;
const MAX_LISTED: u64 = 1 << 16;

/// A variable as the header gives it.
struct Entry {
    name: String,
    dimensions: Vec<String>,
    /// The unlimited dimension has the length 0.
    shape: Vec<u64>,
    attributes: Attributes,
    dtype: Dtype,
    offset: u64,
}

impl Entry {
    fn record_bytes(&self) -> Option<u64> {
        let record = self.shape.strip_prefix(&[0])?;
        Some(product(record).saturating_mul(self.dtype.size()))
    }
}

pub fn read(file: &HeaderReader) -> Result<Dataset, String> {
    let mut header = Header { file, bytes: Vec::new(), position: 0, version: 0 };
    header.version = header.take(4)?[3];
    let written_records = header.count()?;
    let dimensions = header.list(DIMENSIONS, |header| Ok((header.name()?, header.count()?)))?;
    let mut dataset = Dataset::new(header.attributes()?.values);
    let entries = header.list(VARIABLES, |header| header.variable(&dimensions))?;

    let stride = match entries.iter().filter_map(Entry::record_bytes).collect::<Vec<_>>()[..] {
        // The records of a lone variable are not padded.
        [only] => only,
        ref all => all.iter().fold(0, |sum: u64, bytes| sum.saturating_add(padded(*bytes))),
    };
    // A file that was streamed does not say how many records it has.
    let is_streamed = written_records == if header.version == 5 { u64::MAX } else { u32::MAX.into() };
    let records = match entries.iter().find(|entry| entry.record_bytes().is_some()) {
        Some(first) if is_streamed => file.size.saturating_sub(first.offset) / stride,
        _ => written_records,
    };
    for mut entry in entries {
        let mut placement = Placement::Contiguous(entry.offset);
        if entry.record_bytes().is_some() {
            entry.shape[0] = records;
            placement = Placement::Planes { axes: 1, offsets: Offsets::Even { first: entry.offset, stride } };
        }
        let elements = Elements::plain(entry.dtype, placement).checked(file, &entry.shape)?;
        let declaration =
            Declaration { shape: entry.shape, dimensions: entry.dimensions, attributes: entry.attributes };
        let variable = declaration.with_elements(file, elements);
        if dataset.variables.insert(entry.name, variable).is_some() {
            return Err(corrupt("two variables have one name"));
        }
    }
    Ok(dataset)
}

struct Header<'a> {
    file: &'a HeaderReader,
    /// What has been read of the file, from its start.
    bytes: Vec<u8>,
    position: u64,
    version: u8,
}

impl Header<'_> {
    /// The next bytes. All is padded to a multiple of four.
    fn take(&mut self, length: u64) -> Result<&[u8], String> {
        let extent = self.file.extent(self.position, padded(length))?;
        check_piece(extent.end)?;
        let held = self.bytes.len() as u64;
        if extent.end > held {
            self.bytes.extend(self.file.read_up_to(held, READ_AHEAD.max(extent.end - held))?);
        }
        self.position = extent.end;
        Ok(&self.bytes[extent.start as usize..][..length as usize])
    }

    fn integer(&mut self, width: u64) -> Result<u64, String> {
        Ok(unsigned(self.take(width)?, true))
    }

    fn count(&mut self) -> Result<u64, String> {
        self.integer(if self.version == 5 { 8 } else { 4 })
    }

    fn name(&mut self) -> Result<String, String> {
        let length = self.count()?;
        Ok(attributes::text(self.take(length)?))
    }

    fn dtype(&mut self) -> Result<Dtype, String> {
        let code = self.integer(4)? as usize;
        Dtype::parse(TYPES.get(code.wrapping_sub(1)).ok_or_else(|| corrupt("it names an unknown type"))?)
    }

    fn list<T>(&mut self, tag: u64, mut item: impl FnMut(&mut Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        match (self.integer(4)?, self.count()?) {
            (0, 0) => Ok(Vec::new()),
            (found, _) if found != tag => Err(corrupt("a list is out of place")),
            (_, count @ ..=MAX_LISTED) => (0..count).map(|_| item(self)).collect(),
            (_, count) => Err(format!("a list of {count} in the NetCDF header is past the limit of {MAX_LISTED}")),
        }
    }

    fn attributes(&mut self) -> Result<Attributes, String> {
        let mut found = Attributes::default();
        self.list(ATTRIBUTES, |header| {
            let (name, dtype, count) = (header.name()?, header.dtype()?, header.count()?);
            let bytes = header.take(count.saturating_mul(dtype.size()))?;
            if dtype.number().is_some() {
                return found.insert_numbers(name, &dtype, bytes);
            }
            found.insert(name, vec![attributes::text(bytes).into()]);
            Ok(())
        })?;
        Ok(found)
    }

    fn variable(&mut self, known: &[(String, u64)]) -> Result<Entry, String> {
        let (name, rank) = (self.name()?, self.count()?);
        if rank > MAX_AXES as u64 {
            return Err(format!("{rank} axes are past the limit of {MAX_AXES}"));
        }
        let dimension = |_| known.get(self.count()? as usize).cloned().ok_or_else(|| corrupt("a dimension is missing"));
        let (dimensions, shape): (_, Vec<u64>) = (0..rank).map(dimension).collect::<Result<_, _>>()?;
        if shape.iter().skip(1).any(|&length| length == 0) {
            return Err(corrupt("the unlimited dimension is not a variable's first"));
        }
        let (attributes, dtype) = (self.attributes()?, self.dtype()?);
        // The size that is given here cannot pass 4 GiB, so the shape is trusted instead.
        self.count()?;
        let offset = self.integer(if self.version == 1 { 4 } else { 8 })?;
        Ok(Entry { name, dimensions, shape, attributes, dtype, offset })
    }
}

fn padded(bytes: u64) -> u64 {
    bytes.checked_next_multiple_of(4).unwrap_or(u64::MAX)
}

fn corrupt(why: &str) -> String {
    format!("the NetCDF header is corrupt: {why}")
}
