//! Opens a path in any format that is read. A format is known by its content, and a path may go on into a file.

mod attributes;
mod hdf5;
mod header;
mod in_file;
mod netcdf3;
mod raw;
mod tiff;

use std::fs;

use header::HeaderReader;
pub use raw::Raw;

use super::{
    Location, Stored, Zarr,
    dataset::{Dataset, within},
    location::cause,
    npy, zarr,
};

/// Whether the variable at a path will be used. A format may skip the work of finding the others' chunks.
pub(super) type IsWanted<'a> = &'a (dyn Fn(&str) -> bool + Sync);

/// The magic numbers of common formats that are not read, and what to do about each.
const UNSUPPORTED: [(&[u8], &str); 8] = [
    (b"PK\x03\x04", "a zip archive, such as .npz: unzip it first"),
    (b"\x1f\x8b", "compressed with gzip: unpack it first"),
    (b"GRIB", "GRIB: convert it to NetCDF, for instance with grib_to_netcdf"),
    (b"\x0e\x03\x13\x01", "HDF4: convert it to HDF5 with h4toh5"),
    (b"SIMPLE  =", "FITS: read its image as raw binary, with `path`, `shape`, `dtype` and `offset`"),
    (b"\x89PNG", "PNG: convert it to TIFF"),
    (b"\xff\xd8\xff", "JPEG: convert it to TIFF"),
    (b"ZISRAWFILE", "CZI: convert it to OME-TIFF"),
];

impl Dataset {
    /// Reads the metadata of a file or folder, or of a group or array in a file.
    pub fn open(path: &Location) -> Result<Self, String> {
        Self::open_some(path, &|_| true)
    }

    pub(super) fn open_some(path: &Location, wanted: IsWanted) -> Result<Self, String> {
        let failed = |at: &Location, why: String| format!("{}: {why}", at.display());
        match find(path).map_err(|why| failed(path, why))? {
            Found::File(file) => {
                let member = path.strip_prefix(&*file).expect("it is an ancestor").to_string_lossy();
                open_member(&file, &member, wanted).map_err(|why| failed(&file, why))
            }
            Found::Folder if Zarr::holds_group(path) => zarr::list(path, wanted).map_err(|why| failed(path, why)),
            Found::Folder => Stored::of_zarr(path).map(Self::of_array),
        }
    }

    /// Like [`Self::open`], for a path that must lead to one array.
    pub fn open_array(path: &Location) -> Result<(Stored, Vec<String>), String> {
        if let Ok(Found::Folder) = find(path) {
            return Ok((Stored::of_zarr(path)?, Vec::new()));
        }
        Self::open(path)?.into_array(path).map_err(|why| format!("{}: {why}", path.display()))
    }
}

enum Found {
    /// The path is this file, or goes on into it.
    File(Location),
    Folder,
}

fn find(path: &Location) -> Result<Found, String> {
    let Some(local) = path.local() else { return find_remote(path) };
    if let Some(file) = local.ancestors().find(|above| above.exists()).filter(|found| found.is_file()) {
        return Ok(Found::File(file.into()));
    }
    match fs::metadata(local) {
        Ok(found) if found.is_dir() => Ok(Found::Folder),
        Ok(_) => Err("this is neither a file nor a Zarr folder".into()),
        Err(cause) => Err(cause.to_string()),
    }
}

/// A store has no folders, only objects whose names start alike. It may refuse a name that it does not have.
fn find_remote(path: &Location) -> Result<Found, String> {
    let mut refusal = None;
    let mut holds = |answer: Result<bool, String>| answer.map_err(|why| _ = refusal.get_or_insert(why)) == Ok(true);
    if holds(path.is_file().map_err(cause)) {
        return Ok(Found::File(path.clone()));
    } else if holds(zarr::is_node(path)) {
        return Ok(Found::Folder);
    }
    // A web server may answer for a folder with anything, so there a file is one with an extension.
    let mut candidates =
        path.ancestors().skip(1).filter(|above| above.store().can_list() || above.extension().is_some());
    let file = candidates.find(|above| holds(above.is_file().map_err(cause)));
    file.map(Found::File).ok_or_else(|| refusal.unwrap_or_else(|| "there is no such object, nor Zarr metadata".into()))
}

/// The local file that a path goes on into, or else the path itself.
pub fn container(path: &Location) -> Location {
    match path.local().map(|_| find(path)) {
        Some(Ok(Found::File(file))) => file,
        _ => path.clone(),
    }
}

fn open_member(path: &Location, member: &str, wanted: IsWanted) -> Result<Dataset, String> {
    let file = HeaderReader::open(path)?;
    if let Some(found) = read(&file, member, &|path| within(member, path).is_some_and(wanted))?.into_member(member) {
        return Ok(found);
    }
    let all = read(&file, "", &|_| true)?;
    let clues = [all.list_arrays(path)].into_iter().chain(all.notes).collect::<Vec<_>>().join("; ");
    Err(format!("there is no `{member}` in it; {clues}"))
}

fn read(file: &HeaderReader, member: &str, wanted: IsWanted) -> Result<Dataset, String> {
    match &file.read_up_to(0, 16)?[..] {
        start if start.starts_with(npy::MAGIC) => {
            npy::inspect(&file.path).map(|array| Dataset::of_array(Stored { stamp: file.stamp, ..array }))
        }
        [b'C', b'D', b'F', 1 | 2 | 5, ..] => netcdf3::read(file),
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => tiff::read(file),
        _ if hdf5::has_signature(file) => hdf5::read(file, member, wanted),
        start => Err(match UNSUPPORTED.iter().find(|(magic, _)| start.starts_with(magic)) {
            Some((_, what)) => format!("this is {what}"),
            None if start.len() < 8 => "the file is truncated within its header".into(),
            None => "this is not a .npy file, NetCDF, HDF5 or TIFF; for Zarr, name the array's folder, and for raw \
                     binary, give `path`, `shape` and `dtype`"
                .into(),
        }),
    }
}
