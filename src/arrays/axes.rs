//! Axes as a problem names them: by number or by dimension name.

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use crate::input::Shaped;

/// The name of each of an array's axes, where it has one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dims(pub Vec<Option<String>>);

/// A dimension's name, or an axis counted from 0, or from the end if negative.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(inline, extend("type" = ["string", "integer"]))]
pub struct AxisName(pub String);

/// One value for all axes, a list with one for each, or a mapping from some of the axes to theirs.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct PerAxis<T>(pub Shaped<T, Vec<T>, IndexMap<String, T>>);

impl Dims {
    pub fn unnamed(rank: usize) -> Self {
        Self(vec![None; rank])
    }

    /// The axis that has this name or, failing that, this number.
    pub fn position(&self, written: &str) -> Result<usize, String> {
        let rank = self.0.len();
        match self.0.iter().positions(|name| name.as_deref() == Some(written)).collect_vec()[..] {
            [axis] => return Ok(axis),
            [first, second, ..] => {
                return Err(format!("axes {first} and {second} are both `{written}`: give a number"));
            }
            [] => {}
        }
        let numbers = match rank {
            0 => "it has no axes".into(),
            _ => format!("its axes are 0 to {}, or -{rank} to -1 from the end", rank - 1),
        };
        let Ok(number) = written.parse::<i64>() else {
            return Err(match self.0.iter().flatten().join(", ") {
                names if names.is_empty() => format!("the array has no dimension names, so no `{written}`: {numbers}"),
                names => format!("the array has no dimension `{written}`: it has {names}"),
            });
        };
        let counted = if number < 0 { number + rank as i64 } else { number };
        let axis = usize::try_from(counted).ok().filter(|&axis| axis < rank);
        axis.ok_or_else(|| format!("the array has no axis {number}: {numbers}"))
    }

    /// The positions of several axes, none of which may come twice.
    pub fn positions<'a>(&self, written: impl IntoIterator<Item = &'a str>) -> Result<Vec<usize>, String> {
        let axes: Vec<usize> = written.into_iter().map(|axis| self.position(axis)).try_collect()?;
        match axes.iter().duplicates().next() {
            Some(axis) => Err(format!("axis {axis} is listed twice")),
            None => Ok(axes),
        }
    }
}

impl Serialize for AxisName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.parse::<i64>() {
            Ok(number) if number.to_string() == self.0 => number.serialize(serializer),
            _ => self.0.serialize(serializer),
        }
    }
}

impl<T: Clone> PerAxis<T> {
    /// The value of each axis. Only a mapping can leave one out.
    pub fn resolve(&self, dims: &Dims) -> Result<Vec<Option<T>>, String> {
        let rank = dims.0.len();
        match &self.0 {
            Shaped::Scalar(value) => Ok(vec![Some(value.clone()); rank]),
            Shaped::List(values) if values.len() == rank => Ok(values.iter().cloned().map(Some).collect()),
            Shaped::List(values) => {
                let axes = if rank == 1 { "axis" } else { "axes" };
                Err(format!("the array has {rank} {axes}, and this list has {}", values.len()))
            }
            Shaped::Mapping(named) => {
                let mut values = vec![None; rank];
                for (axis, value) in dims.positions(named.keys().map(String::as_str))?.into_iter().zip(named.values()) {
                    values[axis] = Some(value.clone());
                }
                Ok(values)
            }
        }
    }
}
