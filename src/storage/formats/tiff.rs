//! TIFF and BigTIFF. A file's pages make up one array or several, which are named `0`, `1` and so on.

mod directory;
mod ome;
mod page;
mod stack;

use directory::{Directory, Tiff};
use indexmap::IndexMap;
use itertools::Itertools;
use page::{Geometry, Page};
use stack::Stack;

use super::{
    attributes::Attributes,
    header::HeaderReader,
    in_file::{Declaration, Elements, Offsets, Placement},
};
use crate::storage::{
    dataset::{Dataset, Variable},
    dtype::Scalar,
};

const SUBFILE_TYPE: u64 = 254;
const DESCRIPTION: u64 = 270;
const RESOLUTIONS: [u64; 2] = [282, 283];
const GEO_KEYS: u64 = 34735;
const GDAL_NO_DATA: u64 = 42113;
/// The bits of the subfile type that mark a smaller copy of another page, or a mask for one.
const COPY_OR_MASK: u64 = 0b101;

/// What the first page says of the whole file.
struct Summary {
    description: String,
    /// Along x and y.
    pixel_size: [Option<f64>; 2],
    no_data: Option<f64>,
    is_georeferenced: bool,
}

impl Summary {
    fn read(directory: &Directory) -> Result<Self, String> {
        let pixel_size = RESOLUTIONS.map(|tag| match directory.integers(tag).as_deref() {
            Ok(&[pixels, units]) => Some(units as f64 / pixels as f64),
            _ => None,
        });
        Ok(Self {
            description: directory.text(DESCRIPTION)?,
            pixel_size,
            no_data: directory.text(GDAL_NO_DATA)?.trim().parse().ok(),
            is_georeferenced: directory.has(GEO_KEYS),
        })
    }
}

pub fn read(file: &HeaderReader) -> Result<Dataset, String> {
    let mut summary = None;
    // A page that cannot be read, such as a thumbnail in JPEG, matters only if an array needs it.
    let mut pages = Vec::new();
    let mut full_size = Vec::new();
    Tiff::open(file)?.each_directory(|directory| {
        if summary.is_none() {
            summary = Some(Summary::read(directory)?);
        }
        if directory.integer(SUBFILE_TYPE)?.unwrap_or(0) & COPY_OR_MASK == 0 {
            full_size.push(pages.len());
        }
        pages.push(Page::read(directory));
        Ok(())
    })?;
    let summary = summary.filter(|_| !full_size.is_empty()).ok_or("the file has no pages of full size")?;

    let mut dataset = Dataset::new(Default::default());
    if summary.is_georeferenced {
        dataset.notes.push("the GeoTIFF's place on the Earth is not carried over".into());
    }
    for (number, stack) in stacks(&summary, &pages, &full_size, &mut dataset.notes)?.into_iter().enumerate() {
        let own: Vec<&Page> = stack.pages.iter().map(|&page| pages[page].as_ref()).try_collect()?;
        dataset.variables.insert(number.to_string(), variable(file, stack, &own, summary.no_data)?);
    }
    if dataset.variables.len() == 1 {
        return Ok(dataset.into_member("0").expect("it is the one array"));
    }
    Ok(dataset)
}

fn stacks(
    summary: &Summary,
    pages: &[Result<Page, String>],
    full_size: &[usize],
    notes: &mut Vec<String>,
) -> Result<Vec<Stack>, String> {
    let samples = pages.iter().map(|page| page.as_ref().map_or(1, |page| page.geometry.samples())).collect_vec();
    let images = ome::stacks(&summary.description, &samples, notes)?;
    if !images.is_empty() {
        return Ok(images);
    }
    let mut alike: IndexMap<_, Vec<usize>> = IndexMap::new();
    for &page in full_size {
        let geometry = &pages[page].as_ref()?.geometry;
        alike.entry((&geometry.shape, geometry.dtype.name())).or_default().push(page);
    }
    if alike.len() == 1 {
        let geometry = &pages[full_size[0]].as_ref()?.geometry;
        let described = stack::imagej(&summary.description, summary.pixel_size, full_size)?;
        if let Some(stack) = described.or_else(|| stack::tifffile(&summary.description, geometry, full_size)) {
            return Ok(vec![stack]);
        }
    }
    Ok(alike.into_values().map(|pages| Stack::new([("page", pages.len() as u64)], pages)).collect())
}

fn variable(file: &HeaderReader, stack: Stack, pages: &[&Page], no_data: Option<f64>) -> Result<Variable, String> {
    let Geometry { names, shape, dtype, segment, .. } = &pages[0].geometry;
    let own_axes = names.iter().zip(shape).map(|(name, &length)| (name.to_string(), length));
    let (names, shape): (Vec<String>, Vec<u64>) = stack.axes.iter().cloned().chain(own_axes).unzip();
    let placement = placement(&stack, pages)?;
    let chunks =
        matches!(placement, Placement::Chunked(_)).then(|| [&vec![1; stack.axes.len()], &segment[..]].concat());

    let mut attributes = Attributes::default();
    attributes.values = stack.attributes;
    let mut fill = None;
    if let Some(value) = no_data.filter(|_| dtype.number().is_some()) {
        let mut element = vec![0; dtype.size() as usize];
        dtype.store(Scalar::Float(value), &mut element);
        if dtype.kind == 'f' || dtype.load(&element).float() == value {
            attributes.insert_numbers("_FillValue".into(), dtype, &element)?;
            fill = Some(element);
        }
    }
    let elements = Elements { dtype: dtype.clone(), fill, chunks, placement }.checked(file, &shape)?;
    Ok(Declaration { shape, dimensions: names, attributes }.with_elements(file, elements))
}

fn placement(stack: &Stack, pages: &[&Page]) -> Result<Placement, String> {
    let (geometry, axes) = (&pages[0].geometry, stack.axes.len());
    if pages.iter().any(|page| page.geometry != *geometry) {
        return Err("its pages differ in their size, type, strips or compression: save it again with tifffile".into());
    }
    let is_complete = stack.planes() == pages.len() as u64;
    match pages.iter().map(|page| page.dense_offset()).collect::<Option<Vec<u64>>>() {
        // This is how ImageJ gets past 4 GB.
        Some(offsets) if offsets.len() == 1 && stack.planes() > 0 => Ok(Placement::Contiguous(offsets[0])),
        _ if !is_complete => Err(format!(
            "the file is truncated or corrupt: it describes {} pages, and has {}",
            stack.planes(),
            pages.len()
        )),
        Some(offsets) if offsets.windows(2).all(|pair| pair[0] + geometry.bytes() == pair[1]) => {
            Ok(Placement::Contiguous(offsets[0]))
        }
        Some(offsets) => Ok(Placement::Planes { axes, offsets: Offsets::Listed(offsets) }),
        None => geometry.index(pages).map(Placement::Chunked),
    }
}
