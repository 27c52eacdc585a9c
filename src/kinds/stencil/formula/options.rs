//! The options of a filter, which are the same in a formula and under `kernel`, and the windows that they describe.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::super::stage::{MAX_AXES, Offset};
use crate::{
    arrays::{AxisName, Dims, PerAxis},
    input::{Count, Never, Shaped},
};

pub const MAX_DEPTH: u64 = 1 << 15;
/// The points of a window that is not taken one axis at a time, apart from `weights`.
pub const MAX_WINDOW: u64 = 1 << 16;

/// The option at fault, and why.
pub type Refusal = (&'static str, String);

/// Each filter takes only some of these.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// The window's side, for all axes or for each. 1 leaves an axis alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<PerAxis<Count<1, { 2 * MAX_DEPTH + 1 }>>>,
    /// The points of a rank filter's window, in place of `size`: lists of 0 and 1, or `{ball: RADIUS}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub footprint: Option<Shaped<Never, Vec<Nested>, Ball>>,
    /// The weights of `correlate`: lists nested once for each axis.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weights: Option<Nested>,
    /// The standard deviation of `gaussian` in points, for all axes or for each. 0 leaves an axis alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sigma: Option<PerAxis<f64>>,
    /// Which derivative of `gaussian` to take, for all axes or for each. Default: 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<PerAxis<Count<0, 8>>>,
    /// The percentage of `percentile`, from 0 to 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub q: Option<f64>,
    /// The axis along which `sobel` takes its difference. Default: the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub axis: Option<AxisName>,
    /// Where the window lies. Default: `center`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub align: Option<Align>,
    /// Whether to leave NaNs out. Default: false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipna: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Align {
    /// Around the point. An even window has one point more before it than after.
    #[serde(alias = "centre")]
    Center,
    /// Ending at the point.
    Trailing,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ball {
    /// The radius in points, for all axes or for each. 0 leaves an axis alone.
    ball: PerAxis<Count<0, MAX_DEPTH>>,
}

/// A number, or a list of them for each further axis.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Nested(pub Shaped<f64, Vec<Nested>, Never>);

impl Options {
    pub fn given(&self) -> impl Iterator<Item = &'static str> {
        let options = [
            ("size", self.size.is_some()),
            ("footprint", self.footprint.is_some()),
            ("weights", self.weights.is_some()),
            ("sigma", self.sigma.is_some()),
            ("order", self.order.is_some()),
            ("q", self.q.is_some()),
            ("axis", self.axis.is_some()),
        ];
        options.into_iter().filter_map(|(name, is_given)| is_given.then_some(name))
    }

    pub fn is_trailing(&self) -> bool {
        self.align == Some(Align::Trailing)
    }

    pub fn skips_nan(&self) -> bool {
        self.skipna == Some(true)
    }

    /// The offset of the first of so many points.
    fn first(&self, side: usize) -> i32 {
        if self.is_trailing() { 1 - side as i32 } else { -(side as i32 / 2) }
    }

    pub fn line(&self, axis: usize, side: usize) -> Vec<Offset> {
        let offset = |along| std::array::from_fn(|other| if other == axis { along } else { 0 });
        (self.first(side)..).take(side).map(offset).collect()
    }

    /// The points of a box, in C order.
    fn box_of(&self, sides: &[usize]) -> impl Iterator<Item = Offset> + use<> {
        let ranges = sides.iter().map(|&side| self.first(side)..self.first(side) + side as i32).collect_vec();
        let offset = |point: Vec<i32>| std::array::from_fn(|axis| point.get(axis).copied().unwrap_or(0));
        ranges.into_iter().multi_cartesian_product().map(offset)
    }

    pub fn sizes(&self, dims: &Dims) -> Result<Vec<usize>, Refusal> {
        let sizes = self.size.as_ref().ok_or_else(|| missing("size"))?.resolve(dims).map_err(|why| ("size", why))?;
        Ok(sizes.into_iter().map(|size| size.map_or(1, |size| size.0 as usize)).collect())
    }

    /// The points of a rank filter's window.
    pub fn window(&self, dims: &Dims) -> Result<Vec<Offset>, Refusal> {
        let refuse = |why| ("footprint", why);
        let points: Vec<Offset> = match &self.footprint {
            None => {
                let sizes = self.sizes(dims)?;
                check_window("size", &sizes)?;
                self.box_of(&sizes).collect()
            }
            Some(_) if self.size.is_some() => return Err(refuse("give `size` or `footprint`, not both".into())),
            Some(Shaped::Scalar(never)) => match *never {},
            Some(Shaped::List(items)) => {
                let (sides, values) = Nested(Shaped::List(items.clone())).flatten(dims.0.len()).map_err(refuse)?;
                check_window("footprint", &sides)?;
                self.box_of(&sides).zip(values).filter(|&(_, value)| value != 0.0).map(|(point, _)| point).collect()
            }
            Some(Shaped::Mapping(Ball { ball })) => {
                let radii = ball.resolve(dims).map_err(refuse)?;
                let sides =
                    radii.iter().map(|radius| radius.map_or(1, |radius| 2 * radius.0 as usize + 1)).collect_vec();
                check_window("footprint", &sides)?;
                let pairs = self.box_of(&sides).zip(Self::default().box_of(&sides));
                pairs.filter(|(_, centred)| is_in_ball(centred, &sides)).map(|(point, _)| point).collect()
            }
        };
        if points.is_empty() { Err(refuse("it holds no point".into())) } else { Ok(points) }
    }

    /// The weights that are not zero, in C order.
    pub fn terms(&self, axes: usize) -> Result<Vec<(Offset, f64)>, Refusal> {
        let weights = self.weights.as_ref().ok_or_else(|| missing("weights"))?;
        let (sides, values) = weights.flatten(axes).map_err(|why| ("weights", why))?;
        Ok(self.box_of(&sides).zip(values).filter(|&(_, weight)| weight != 0.0).collect())
    }
}

pub fn missing(option: &'static str) -> Refusal {
    (option, "this option is missing".into())
}

fn check_window(option: &'static str, sides: &[usize]) -> Result<(), Refusal> {
    if sides.iter().map(|&side| side as u128).product::<u128>() > MAX_WINDOW.into() {
        return Err((
            option,
            format!("a window of {} is past the limit of {MAX_WINDOW} points", sides.iter().join(" × ")),
        ));
    }
    Ok(())
}

/// Whether the sum of (offset / radius)² is at most 1, in whole numbers.
fn is_in_ball(point: &Offset, sides: &[usize]) -> bool {
    let squares = sides.iter().map(|&side| (side as u128 / 2).max(1).pow(2)).collect_vec();
    let all: u128 = squares.iter().product();
    point
        .iter()
        .zip(&squares)
        .map(|(offset, square)| u128::from(offset.unsigned_abs()).pow(2) * all / square)
        .sum::<u128>()
        <= all
}

impl Nested {
    /// The lengths of the first list, its first item and so on.
    pub fn sides(&self) -> Vec<usize> {
        let lists = std::iter::successors(self.items(), |items| items.first()?.items());
        lists.map(<[Self]>::len).collect()
    }

    fn items(&self) -> Option<&[Self]> {
        if let Shaped::List(items) = &self.0 { Some(items) } else { None }
    }

    pub fn is_finite(&self) -> bool {
        match &self.0 {
            Shaped::Scalar(value) => value.is_finite(),
            _ => self.items().into_iter().flatten().all(Self::is_finite),
        }
    }

    /// Its shape, and its numbers in C order.
    fn flatten(&self, axes: usize) -> Result<(Vec<usize>, Vec<f64>), String> {
        let sides = self.sides();
        if sides.contains(&0) {
            return Err("a list of weights is empty".into());
        }
        if sides.len() != axes || axes > MAX_AXES {
            let noun = if axes == 1 { "axis" } else { "axes" };
            return Err(format!("the array has {axes} {noun}, and the weights have {}", sides.len()));
        }
        if let Some(side) = sides.iter().find(|&&side| side as u64 / 2 > MAX_DEPTH) {
            return Err(format!("{side} weights along an axis are past the limit of {}", 2 * MAX_DEPTH + 1));
        }
        if !self.is_finite() {
            return Err("every weight must be finite".into());
        }
        let mut values = Vec::new();
        if !self.gather(&sides, &mut values) {
            return Err(format!("the lists are ragged: the first ones give the shape {}", sides.iter().join(" × ")));
        }
        Ok((sides, values))
    }

    /// Appends its numbers, and returns whether it has this shape.
    fn gather(&self, sides: &[usize], values: &mut Vec<f64>) -> bool {
        match (&self.0, sides) {
            (&Shaped::Scalar(value), []) => {
                values.push(value);
                true
            }
            (Shaped::List(items), [side, rest @ ..]) => {
                items.len() == *side && items.iter().all(|item| item.gather(rest, values))
            }
            _ => false,
        }
    }
}
