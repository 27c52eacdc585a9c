//! The dimensions of HDF5 arrays, as netCDF sees them.
//!
//! A dimension is an array that is marked as a *scale*, and to which other arrays refer. An axis
//! without one gets a *phony* dimension, which it shares with the axes of its length in its group.

use std::collections::HashMap;

use hdf5_reader::{Attribute, Dataset};

use super::types;
use crate::storage::{
    dataset::{PHONY, child, split},
    formats::header::unsigned,
};

/// How the `NAME` of a scale starts if it has no values of its own.
const NOT_A_VARIABLE: &str = "This is a netCDF dimension but not a netCDF variable";
/// Before the name of a variable that shares it with a dimension, and is not that dimension's coordinate.
const NOT_A_COORDINATE: &str = "_nc4_non_coord_";

/// An array of the file.
pub struct Member {
    pub path: String,
    pub array: Dataset,
    pub attributes: Vec<Attribute>,
}

pub struct Axes {
    pub names: Vec<String>,
    /// An array that stops short of the end of an unlimited dimension reads as the fill value from there.
    pub shape: Vec<u64>,
}

struct Dimension<'a> {
    group: &'a str,
    name: String,
    length: u64,
    unlimited: bool,
    /// Whether netCDF made it, and so keeps all that lies along it at one length.
    is_netcdf: bool,
}

pub fn has_names(array: &Dataset) -> bool {
    ["DIMENSION_LIST", "CLASS"].iter().any(|name| array.attribute(name).is_ok())
}

impl Member {
    pub fn new(path: String, array: Dataset) -> Self {
        Self { path, attributes: array.attributes(), array }
    }

    /// Its path as a variable, unless it is only a dimension.
    pub fn variable_path(&self) -> Option<String> {
        let (group, name) = split(&self.path);
        (!self.is_only_a_dimension()).then(|| child(group, name.strip_prefix(NOT_A_COORDINATE).unwrap_or(name)))
    }

    fn is_only_a_dimension(&self) -> bool {
        self.text("NAME").is_some_and(|name| name.starts_with(NOT_A_VARIABLE))
    }

    fn is_scale(&self) -> bool {
        self.array.ndim() > 0 && self.text("CLASS").is_some_and(|class| class == "DIMENSION_SCALE")
    }

    fn is_unlimited(&self, axis: usize) -> bool {
        self.array.max_dims().and_then(|most| most.get(axis)) == Some(&u64::MAX)
    }

    fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    fn text(&self, name: &str) -> Option<String> {
        types::texts(self.attribute(name)?)?.pop()
    }

    fn integer(&self, name: &str, index: usize) -> Option<i128> {
        let (dtype, bytes) = types::numbers(self.attribute(name)?)?;
        bytes.chunks_exact(dtype.size() as usize).nth(index).map(|element| dtype.load(element).int())
    }

    /// The address of the first scale that is attached to an axis.
    fn scale_address(&self, axis: usize) -> Option<u64> {
        let size = self.array.vlen_reference_size();
        let reference = self.attribute("DIMENSION_LIST")?.raw_data.chunks_exact(size).nth(axis)?;
        // A reference to a list has an address between two 4-byte integers.
        let addresses = self.array.resolve_vlen_reference_bytes(reference, size - 8).ok()?;
        addresses.get(..size - 8).map(|address| unsigned(address, false))
    }

    fn dimension(&self, name: String, axis: usize) -> Dimension<'_> {
        Dimension {
            group: split(&self.path).0,
            name,
            length: self.array.shape()[axis],
            unlimited: self.is_unlimited(axis),
            is_netcdf: self.is_scale() && self.attribute("_Netcdf4Dimid").is_some(),
        }
    }
}

/// The axes of each member.
pub fn resolve(members: &[Member]) -> Vec<Axes> {
    let mut dimensions = Vec::new();
    let mut by_address = HashMap::new();
    let mut by_id = HashMap::new();
    for scale in members.iter().filter(|member| member.is_scale()) {
        by_address.entry(scale.array.address()).or_insert(dimensions.len());
        by_id.extend(scale.integer("_Netcdf4Dimid", 0).map(|id| (id, dimensions.len())));
        dimensions.push(scale.dimension(split(&scale.path).1.into(), 0));
    }
    let mut chosen = Vec::new();
    for member in members {
        let mut own: Vec<usize> = Vec::new();
        for (axis, &length) in member.array.shape().iter().enumerate() {
            let address =
                if axis == 0 && member.is_scale() { Some(member.array.address()) } else { member.scale_address(axis) };
            let attached = address.and_then(|address| by_address.get(&address));
            let named = attached.or_else(|| by_id.get(&member.integer("_Netcdf4Coordinates", axis)?)).copied();
            let grows = |dimension: &Dimension| dimension.unlimited && member.is_unlimited(axis);
            let named = named.filter(|&index| dimensions[index].length == length || grows(&dimensions[index]));
            let index = named.unwrap_or_else(|| phony(&mut dimensions, member, axis, &own));
            dimensions[index].length = dimensions[index].length.max(length);
            own.push(index);
        }
        chosen.push(own);
    }
    let axes = |(member, own): (&Member, Vec<usize>)| {
        let length = |(axis, &index): (usize, &usize)| match &dimensions[index] {
            dimension if dimension.is_netcdf => dimension.length,
            _ => member.array.shape()[axis],
        };
        let names = own.iter().map(|&index| dimensions[index].name.clone()).collect();
        Axes { names, shape: own.iter().enumerate().map(length).collect() }
    };
    members.iter().zip(chosen).map(axes).collect()
}

/// A dimension of the member's group that suits an axis and is not yet `taken` by another, or else a new one.
fn phony<'a>(dimensions: &mut Vec<Dimension<'a>>, member: &'a Member, axis: usize, taken: &[usize]) -> usize {
    let new = member.dimension(format!("{PHONY}{}", dimensions.len()), axis);
    let suits = |old: &Dimension| (old.length, old.unlimited, old.group) == (new.length, new.unlimited, new.group);
    (0..dimensions.len()).find(|index| suits(&dimensions[*index]) && !taken.contains(index)).unwrap_or_else(|| {
        dimensions.push(new);
        dimensions.len() - 1
    })
}
