//! HDF5, and NetCDF 4, which is HDF5 with conventions. `hdf5-reader` parses the metadata.

mod chunks;
mod dimensions;
mod types;

use std::sync::{Arc, Mutex};

use dimensions::{Axes, Member};
use hdf5_reader::{
    BlockCacheStorage, ExternalLinkResolver, Hdf5File, OpenOptions, RangeRequestStorage, Storage, StorageBuffer,
    error::Error, group::Group,
};

use super::{
    IsWanted,
    header::{HeaderReader, MAX_PIECE, check_piece, product},
    in_file::Declaration,
};
use crate::storage::dataset::{Contents, Dataset, MAX_STRINGS, Variable, child};

const SIGNATURE: &[u8; 8] = b"\x89HDF\r\n\x1a\n";
const MAX_OBJECTS: usize = 1 << 16;
/// Metadata is read in blocks of this size, of which this many are kept.
const CACHE: (usize, usize) = (16 << 10, 32);

/// The signature is at the start, or after a block of the user's of 512 bytes, 1,024, 2,048 and so on.
pub fn has_signature(file: &HeaderReader) -> bool {
    let offsets = [0].into_iter().chain((9..63).map(|power| 1 << power));
    offsets.map_while(|offset| file.read(offset, 8).ok()).any(|bytes| bytes == SIGNATURE)
}

/// Lists at least what is at the path `root` and below it.
pub fn read(reader: &HeaderReader, root: &str, wanted: IsWanted) -> Result<Dataset, String> {
    let links = Arc::new(ExternalLinks::default());
    let file = open(reader, links.clone())?;
    let mut dataset = Dataset::default();
    let mut members = Vec::new();
    match file.dataset(root).ok().filter(|array| !dimensions::has_names(array)) {
        // With no names to look up, the rest of the file does not matter.
        Some(array) => members.push(Member::new(root.into(), array)),
        None => walk(&file.root_group().map_err(explain)?, "", &mut Vec::new(), &mut dataset, &mut members)?,
    }
    for (member, axes) in members.iter().zip(dimensions::resolve(&members)) {
        let Some(path) = member.variable_path() else { continue };
        if wanted(&path) {
            let variable = variable(reader, &file, member, axes, &mut dataset.notes);
            dataset.variables.insert(path, variable);
        }
    }
    dataset.notes.append(&mut links.0.lock().expect("no holder panics"));
    Ok(dataset)
}

fn open(reader: &HeaderReader, links: Arc<ExternalLinks>) -> Result<Hdf5File, String> {
    let source = reader.clone();
    let ranges = RangeRequestStorage::new(reader.size, move |offset, length| {
        source.read(offset, length as u64).map_err(Error::Other)
    });
    let cached = BlockCacheStorage::new(Arc::new(ranges), CACHE.0, CACHE.1);
    let options = OpenOptions::default()
        .with_chunk_cache_bytes(0)
        .with_chunk_cache_slots(1)
        .with_max_chunk_bytes(MAX_PIECE as usize)
        .with_max_read_bytes(MAX_PIECE as usize)
        .with_max_object_header_bytes(MAX_PIECE as usize)
        .with_external_link_resolver(links);
    let file = Hdf5File::from_storage_with_options(Arc::new(Limited(cached)), options).map_err(explain)?;
    reader.extent(0, file.superblock().eof_address)?;
    Ok(file)
}

/// Lists a group and all below it. A group's arrays come after its subgroups', which is how netCDF numbers dimensions.
fn walk(
    group: &Group,
    path: &str,
    ancestors: &mut Vec<u64>,
    dataset: &mut Dataset,
    members: &mut Vec<Member>,
) -> Result<(), String> {
    if ancestors.contains(&group.address()) {
        dataset.notes.push(format!("`{path}` is left out: it is a link to a group that holds it"));
        return Ok(());
    }
    if dataset.groups.len() + members.len() > MAX_OBJECTS || ancestors.len() > 64 {
        return Err(format!("the file is past the limit of {MAX_OBJECTS} groups and arrays, 64 deep"));
    }
    let attributes = types::attributes(&group.attributes().map_err(explain)?, path, &mut dataset.notes);
    dataset.groups.insert(path.into(), attributes.values);
    let (groups, arrays) = group.members().map_err(explain)?;
    ancestors.push(group.address());
    for group in groups {
        walk(&group, &child(path, group.name()), ancestors, dataset, members)?;
    }
    ancestors.pop();
    members.extend(arrays.into_iter().map(|array| Member::new(child(path, array.name()), array)));
    Ok(())
}

fn variable(reader: &HeaderReader, file: &Hdf5File, member: &Member, axes: Axes, notes: &mut Vec<String>) -> Variable {
    let attributes = types::attributes(&member.attributes, &member.path, notes);
    let declaration = Declaration { shape: axes.shape, dimensions: axes.names, attributes };
    if types::is_string(member.array.dtype()) {
        let strings = strings(&member.array, &declaration.shape);
        return declaration.with_contents(strings.map_or_else(Contents::Unreadable, Contents::Strings));
    }
    match chunks::locate(reader, file, &member.array, &declaration.shape) {
        Ok(elements) => declaration.with_elements(reader, elements),
        Err(why) => declaration.with_contents(Contents::Unreadable(why)),
    }
}

fn strings(array: &hdf5_reader::Dataset, shape: &[u64]) -> Result<Vec<String>, String> {
    if product(shape) > MAX_STRINGS {
        return Err(format!("it is past the limit of {MAX_STRINGS} strings"));
    }
    array.clone().with_padded_shape(shape).and_then(|array| array.read_strings()).map_err(explain)
}

fn explain(error: Error) -> String {
    match error {
        Error::Context { path, source } => format!("{path}: {}", explain(*source)),
        Error::UnsupportedLayoutClass(3) => "virtual datasets are not supported: join their files with `files`".into(),
        Error::UnexpectedEof { .. } => format!("the file is truncated or corrupt: {error}"),
        _ => format!("the HDF5 metadata cannot be read: {error}"),
    }
}

/// Refuses a length from a corrupt file before it is allocated.
struct Limited(BlockCacheStorage);

impl Storage for Limited {
    fn len(&self) -> u64 {
        self.0.len()
    }

    fn read_range(&self, offset: u64, length: usize) -> Result<StorageBuffer, Error> {
        check_piece(length as u64).map_err(Error::ResourceLimit)?;
        self.0.read_range(offset, length)
    }
}

/// Follows no link to another file, and keeps a note for each such file.
#[derive(Default)]
struct ExternalLinks(Mutex<Vec<String>>);

impl ExternalLinkResolver for ExternalLinks {
    fn resolve_external_link(&self, name: &str) -> Result<Option<Hdf5File>, Error> {
        let note = format!("a link to the file {name} is not followed: name that file to read it");
        let mut notes = self.0.lock().expect("no holder panics");
        if notes.last() != Some(&note) {
            notes.push(note);
        }
        Ok(None)
    }
}
