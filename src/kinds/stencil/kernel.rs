//! What one step computes: the kernel as written, its taps, and what lies past the array's edge.

use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stage::{Call, MAX_AXES, Offset, Sides, Stage, Tap, Weights};
use crate::{
    arrays::StencilFigures,
    base::error::{Error, Result},
    input::{Count, Document, Never, OneOrMany, Shaped},
};

pub const MAX_DEPTH: u64 = 1 << 15;

/// SciPy cuts a Gaussian off at this many standard deviations.
const TRUNCATE: f64 = 4.0;

/// One of `weights`, `gaussian`, `mean`, or `depth` with `rate`.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Written {
    /// As `scipy.ndimage.correlate`: lists nested once for each axis, of odd lengths.
    #[serde(skip_serializing_if = "Option::is_none")]
    weights: Option<Nested>,
    /// As `scipy.ndimage.gaussian_filter`.
    #[serde(skip_serializing_if = "Option::is_none")]
    gaussian: Option<Gaussian>,
    /// As `scipy.ndimage.uniform_filter`.
    #[serde(skip_serializing_if = "Option::is_none")]
    mean: Option<Mean>,
    /// How far a kernel of your own reaches, in points. It is planned, but not run.
    #[serde(skip_serializing_if = "Option::is_none")]
    depth: Option<OneOrMany<Count<0, MAX_DEPTH>>>,
    /// The points a second that a kernel of your own computes on the whole machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    rate: Option<Count<1, { u64::MAX }>>,
}

/// A weight, or a list of them for each further axis.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(transparent)]
struct Nested(Shaped<f64, Vec<Nested>, Never>);

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Gaussian {
    /// The standard deviation in points, for all axes or for each. 0 leaves an axis alone.
    sigma: OneOrMany<f64>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Mean {
    /// An odd number of points, for all axes or for each. 1 leaves an axis alone.
    size: OneOrMany<Count<1, { 2 * MAX_DEPTH + 1 }>>,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub written: Written,
    /// What a step applies, in turn. A separable kernel has a stage for each axis. Never empty.
    pub stages: Vec<Arc<dyn Stage>>,
    /// How far each of them reaches.
    pub reaches: Vec<Sides>,
    /// How far a whole step reaches along each axis.
    pub depth: Vec<u64>,
}

/// A kernel of someone's own, of which only the reach is known. Its work is counted in points.
#[derive(Debug)]
struct Unknown(Sides);

impl Stage for Unknown {
    fn taps(&self) -> &[Tap] {
        &[]
    }

    fn reach(&self, _operand: usize) -> Sides {
        self.0
    }

    fn price(&self, _figures: &StencilFigures, _axes: usize) -> u64 {
        1
    }

    fn apply_f32(&self, _call: Call<f32>) -> Result<()> {
        Err(cannot_run())
    }

    fn apply_f64(&self, _call: Call<f64>) -> Result<()> {
        Err(cannot_run())
    }
}

pub fn cannot_run() -> Error {
    Error::Input(
        "a kernel with `depth` and `rate` can be planned, but to run it takes `weights`, `gaussian` or `mean`".into(),
    )
}

impl Kernel {
    pub fn read(written: Written, axes: usize, document: &Document) -> Result<Self> {
        let refuse = |key: &str, why: String| document.error(&format!("kernel.{key}"), why);
        let miscounted =
            |key| refuse(key, format!("the array has {}: give one value, or one for each", count_axes(axes)));
        let stages: Vec<Arc<dyn Stage>> = match &written {
            Written { weights: Some(weights), gaussian: None, mean: None, depth: None, rate: None } => {
                vec![Arc::new(Weights::new(weights.taps(axes).map_err(|why| refuse("weights", why))?))]
            }
            Written { weights: None, gaussian: Some(Gaussian { sigma }), mean: None, depth: None, rate: None } => {
                let sigmas = sigma.for_each_of(axes).ok_or_else(|| miscounted("gaussian.sigma"))?;
                let most = MAX_DEPTH as f64 / TRUNCATE;
                if let Some(sigma) = sigmas.iter().find(|sigma| !(0.0..=most).contains(*sigma)) {
                    return Err(refuse("gaussian.sigma", format!("must be from 0 to {most}, not {sigma}")));
                }
                separable(sigmas.into_iter().map(bell).collect())
            }
            Written { weights: None, gaussian: None, mean: Some(Mean { size }), depth: None, rate: None } => {
                let sizes = size.for_each_of(axes).ok_or_else(|| miscounted("mean.size"))?;
                if let Some(Count(size)) = sizes.iter().find(|size| size.0 % 2 == 0) {
                    return Err(refuse("mean.size", format!("must be odd, so that it has a centre, not {size}")));
                }
                separable(sizes.into_iter().map(|Count(size)| vec![1.0 / size as f64; size as usize]).collect())
            }
            Written { weights: None, gaussian: None, mean: None, depth: Some(depth), rate: Some(_) } => {
                let depth = depth.for_each_of(axes).ok_or_else(|| miscounted("depth"))?;
                vec![Arc::new(Unknown(std::array::from_fn(|axis| depth.get(axis).map_or(0, |depth| depth.0))))]
            }
            _ => {
                return Err(
                    document.error("kernel", "give one of `weights`, `gaussian`, `mean`, or `depth` with `rate`")
                );
            }
        };
        let reaches = stages.iter().map(|stage| stage.reach(0)).collect_vec();
        let depth = (0..axes).map(|axis| reaches.iter().map(|reach| reach[axis]).sum()).collect();
        Ok(Self { written, stages, reaches, depth })
    }

    /// The points a second of someone's own kernel, which has no taps to run.
    pub fn own_rate(&self) -> Option<u64> {
        self.written.rate.map(|rate| rate.0)
    }

    pub fn taps(&self) -> u64 {
        self.stages.iter().map(|stage| stage.taps().len() as u64).sum()
    }
}

pub fn count_axes(axes: usize) -> String {
    if axes == 1 { "1 axis".into() } else { format!("{axes} axes") }
}

/// A stage for each axis whose line of weights does anything.
fn separable(lines: Vec<Vec<f64>>) -> Vec<Arc<dyn Stage>> {
    let stage = |axis: usize| -> Arc<dyn Stage> {
        let line = &lines[axis];
        let tap = |(index, &weight): (usize, &f64)| {
            let mut offset = [0; MAX_AXES];
            offset[axis] = index as i32 - line.len() as i32 / 2;
            (offset, weight)
        };
        Arc::new(Weights::new(line.iter().enumerate().map(tap)))
    };
    let stages = (0..lines.len()).filter(|&axis| lines[axis].len() > 1).map(stage).collect_vec();
    if stages.is_empty() { vec![stage(0)] } else { stages }
}

fn bell(sigma: f64) -> Vec<f64> {
    let radius = (TRUNCATE * sigma + 0.5) as i64;
    let height = |x: i64| if x == 0 { 1.0 } else { (-0.5 * (x as f64 / sigma).powi(2)).exp() };
    let total: f64 = (-radius..=radius).map(height).sum();
    (-radius..=radius).map(|x| height(x) / total).collect()
}

impl Nested {
    fn taps(&self, axes: usize) -> Result<Vec<(Offset, f64)>, String> {
        let (mut sides, mut first) = (Vec::new(), self);
        while let Shaped::List(items) = &first.0 {
            sides.push(items.len());
            first = items.first().ok_or("a list of weights is empty")?;
        }
        if sides.len() != axes {
            return Err(format!("the array has {}, and the weights have {}", count_axes(axes), sides.len()));
        }
        if let Some(side) = sides.iter().find(|&&side| side % 2 == 0) {
            return Err(format!("every axis needs an odd number of weights, so that it has a centre, not {side}"));
        }
        if let Some(side) = sides.iter().find(|&&side| side as u64 / 2 > MAX_DEPTH) {
            return Err(format!("{side} weights along an axis are past the limit of {}", 2 * MAX_DEPTH + 1));
        }
        let mut taps = Vec::new();
        self.gather(&sides, 0, [0; MAX_AXES], &mut taps)?;
        Ok(taps)
    }

    fn gather(
        &self,
        sides: &[usize],
        axis: usize,
        mut offset: Offset,
        taps: &mut Vec<(Offset, f64)>,
    ) -> Result<(), String> {
        match (&self.0, sides.get(axis)) {
            (Shaped::Scalar(weight), None) if !weight.is_finite() => {
                Err(format!("a weight must be finite, not {weight}"))
            }
            (&Shaped::Scalar(weight), None) => {
                taps.extend((weight != 0.0).then_some((offset, weight)));
                Ok(())
            }
            (Shaped::List(items), Some(&side)) if items.len() == side => {
                items.iter().enumerate().try_for_each(|(index, item)| {
                    offset[axis] = index as i32 - side as i32 / 2;
                    item.gather(sides, axis + 1, offset, taps)
                })
            }
            _ => Err(format!("the lists are ragged: the first ones give the shape {}", sides.iter().join(" × "))),
        }
    }
}

/// What lies past the array's edge, by SciPy's names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Boundary {
    /// `d c b a | a b c d | d c b a`
    #[default]
    Reflect,
    /// `d c b | a b c d | c b a`
    Mirror,
    /// `a a a a | a b c d | d d d d`
    Nearest,
    /// `a b c d | a b c d | a b c d`
    Wrap,
    /// `k k k k | a b c d | k k k k`, where k is `fill`.
    Constant,
}

impl Boundary {
    /// The point of an axis of `length` whose value stands at `index`, or `None` for the fill value.
    #[inline]
    pub fn source(self, index: i64, length: i64) -> Option<i64> {
        if (0..length).contains(&index) {
            return Some(index);
        }
        let fold = |period: i64, turn: i64| {
            let phase = index.rem_euclid(period.max(1));
            if phase < length { phase } else { turn - phase }
        };
        match self {
            Self::Reflect => Some(fold(2 * length, 2 * length - 1)),
            Self::Mirror => Some(fold(2 * length - 2, 2 * length - 2)),
            Self::Nearest => Some(index.clamp(0, length - 1)),
            Self::Wrap => Some(index.rem_euclid(length)),
            Self::Constant => None,
        }
    }
}
