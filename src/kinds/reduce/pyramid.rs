//! Reads the levels of a pyramid.

use itertools::izip;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{
    bins::{Axis, Binning},
    statistic::Statistic,
};
use crate::{
    arrays::{Array, OutputFields, Pyramid, Target},
    base::error::Result,
    input::{Document, parse_count},
};

const MAX_LEVELS: usize = 32;

/// A number, or none for `auto`.
#[derive(Clone, Copy, JsonSchema)]
#[schemars(inline, with = "serde_json::Value", extend("anyOf" = [{"type": "integer", "minimum": 1, "maximum": MAX_LEVELS}, {"const": "auto"}]))]
pub struct Levels(Option<usize>);

impl<'de> Deserialize<'de> for Levels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = String::deserialize(deserializer)?;
        match parse_count(&written).map(usize::try_from) {
            _ if written.eq_ignore_ascii_case("auto") => Ok(Self(None)),
            Ok(Ok(count @ 1..=MAX_LEVELS)) => Ok(Self(Some(count))),
            _ => Err(de::Error::custom(format!("must be `auto` or from 1 to {MAX_LEVELS}, not {written}"))),
        }
    }
}

impl Serialize for Levels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Some(count) => count.serialize(serializer),
            None => "auto".serialize(serializer),
        }
    }
}

/// What a problem asks of its pyramid.
pub struct Request<'a> {
    pub levels: Levels,
    pub statistic: Statistic,
    pub window: &'a [u64],
    pub trims: bool,
}

impl Request<'_> {
    /// The output, and the binning from each level to the next.
    pub fn plan(&self, document: &Document, fields: &OutputFields, input: &Array) -> Result<(Target, Vec<Binning>)> {
        let Self { levels: Levels(count), statistic, window, trims } = *self;
        if matches!(statistic, Statistic::Sum | Statistic::Count | Statistic::Std | Statistic::Var) {
            let why = format!("each level of a pyramid is the same quantity, which a {statistic} is not: try mean");
            return Err(document.error("statistic", why));
        } else if input.layout.elements() == 0 {
            return Err(document.error("input", "an empty array has no pyramid"));
        }
        let pyramid = Pyramid::new(document, fields, input, window)?;
        let chunks = pyramid.chunks()?;
        let (mut shapes, mut binnings) = (vec![input.layout.shape.clone()], Vec::new());
        while shapes.len() < count.unwrap_or(MAX_LEVELS) {
            let shape = &shapes[shapes.len() - 1];
            let binning =
                Binning(izip!(shape, window).map(|(&length, &side)| Axis::windows(length, side, trims)).collect());
            let is_one_chunk = izip!(shape, &chunks, window).all(|(length, chunk, &side)| length <= chunk || side == 1);
            let is_empty = binning.elements_in_use() == 0;
            if count.is_none() && (is_one_chunk || is_empty) {
                break;
            } else if is_empty {
                return Err(
                    document.error("levels", format!("`edge: trim` leaves nothing after {} levels", shapes.len()))
                );
            }
            shapes.push(binning.each(|axis| axis.bins));
            binnings.push(binning);
        }
        Ok((pyramid.plan(&shapes, statistic != Statistic::First, &statistic.to_string())?, binnings))
    }
}
