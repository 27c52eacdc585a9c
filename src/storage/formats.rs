//! Opens a path in any format that is read. A format is known by its content, and a path may go on into a file.

mod attributes;
mod hdf5;
mod header;
mod in_file;
mod netcdf3;
mod raw;
mod tiff;

use std::{fs, path::Path};

use header::HeaderReader;
pub use raw::Raw;

use super::{
    Stored, Zarr,
    dataset::{Dataset, within},
    npy, zarr,
};

/// Whether the variable at a path will be used. A format may skip the work of finding the others' chunks.
pub(super) type Wanted<'a> = &'a (dyn Fn(&str) -> bool + Sync);

/// How files start that people bring and outcore does not read, and what to do about each.
const FOREIGN: [(&[u8], &str); 8] = [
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
    pub fn open(path: &Path) -> Result<Self, String> {
        Self::open_some(path, &|_| true)
    }

    pub(super) fn open_some(path: &Path, wanted: Wanted) -> Result<Self, String> {
        let file = container(path);
        let opened = match fs::metadata(file) {
            Ok(found) if found.is_file() => {
                let member = path.strip_prefix(file).expect("it is an ancestor").to_string_lossy();
                open_member(file, &member, wanted)
            }
            Ok(_) if Zarr::holds_group(path) => zarr::list(path, wanted),
            _ => return Stored::inspect(path).map(Self::of_array),
        };
        opened.map_err(|why| format!("{}: {why}", file.display()))
    }

    /// Like [`Self::open`], for a path that must lead to one array.
    pub fn open_array(path: &Path) -> Result<(Stored, Vec<String>), String> {
        if path.is_dir() {
            return Ok((Stored::inspect(path)?, Vec::new()));
        }
        Self::open(path)?.into_array(path).map_err(|why| format!("{}: {why}", path.display()))
    }
}

/// The file that a path goes on into, or else the path itself.
pub fn container(path: &Path) -> &Path {
    path.ancestors().find(|above| above.exists()).filter(|found| found.is_file()).unwrap_or(path)
}

fn open_member(path: &Path, member: &str, wanted: Wanted) -> Result<Dataset, String> {
    let file = HeaderReader::open(path)?;
    if let Some(found) = read(&file, member, &|path| within(member, path).is_some_and(wanted))?.into_member(member) {
        return Ok(found);
    }
    let all = read(&file, "", &|_| true)?;
    let clues = [all.list_arrays(path)].into_iter().chain(all.notes).collect::<Vec<_>>().join("; ");
    Err(format!("there is no `{member}` in it; {clues}"))
}

fn read(file: &HeaderReader, member: &str, wanted: Wanted) -> Result<Dataset, String> {
    match &file.read_up_to(0, 16)?[..] {
        start if start.starts_with(npy::MAGIC) => {
            npy::inspect(&file.path).map(|array| Dataset::of_array(Stored { stamp: file.stamp, ..array }))
        }
        [b'C', b'D', b'F', 1 | 2 | 5, ..] => netcdf3::read(file),
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => tiff::read(file),
        _ if hdf5::has_signature(file) => hdf5::read(file, member, wanted),
        start => Err(match FOREIGN.iter().find(|(magic, _)| start.starts_with(magic)) {
            Some((_, what)) => format!("this is {what}"),
            None if start.len() < 8 => "the file is truncated within its header".into(),
            None => "this is not a .npy file, NetCDF, HDF5 or TIFF; for Zarr, name the array's folder, and for raw \
                     binary, give `path`, `shape` and `dtype`"
                .into(),
        }),
    }
}
