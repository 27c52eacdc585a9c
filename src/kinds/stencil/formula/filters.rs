//! The filters of the language, each as a few nodes of the graph. Where it can, a filter takes one axis at a time.

use itertools::Itertools;

use super::{
    super::stage::{Choice, Extreme, Function, LONGEST_PLAIN_LINE, Offset},
    graph::{Filter, Graph, Id},
    options::{MAX_DEPTH, Options, Refusal, missing},
};
use crate::arrays::Dims;

/// Each filter, with the options that it takes beside `align` and `skipna`.
pub const FILTERS: [(&str, &[&str]); 11] = [
    ("correlate", &["weights"]),
    ("gaussian", &["sigma", "order"]),
    ("mean", &["size"]),
    ("sum", &["size"]),
    ("std", &["size"]),
    ("min", &["size", "footprint"]),
    ("max", &["size", "footprint"]),
    ("median", &["size", "footprint"]),
    ("percentile", &["q", "size", "footprint"]),
    ("sobel", &["axis"]),
    ("laplace", &[]),
];

/// SciPy cuts a Gaussian off at this many standard deviations.
const TRUNCATE: f64 = 4.0;
/// Each point along an axis of `std` is a term of a formula.
const MAX_STD_SIZE: usize = 4096;

/// Adds one of [`FILTERS`] to the graph.
pub fn filter(graph: &mut Graph, name: &str, operand: Id, options: &Options, dims: &Dims) -> Result<Id, Refusal> {
    let own = FILTERS.iter().find(|filter| filter.0 == name).map_or(&[][..], |filter| filter.1);
    if let Some(option) = options.given().find(|option| !own.contains(option)) {
        let all = own.iter().chain(&["align", "skipna"]).join(", ");
        return Err((option, format!("`{name}` has no such option; it takes {all}")));
    }
    let (skips_nan, mut builder) = (options.skips_nan(), Builder { graph, options, dims });
    match name {
        "std" => builder.deviation(operand),
        "min" | "max" => builder.extreme(operand, Extreme { is_greatest: name == "max", skips_nan }),
        "median" => builder.rank(operand, Choice { percent: 50.0, averages: options.is_trailing(), skips_nan }),
        "percentile" => match options.q.ok_or_else(|| missing("q"))? {
            percent @ 0.0..=100.0 => builder.rank(operand, Choice { percent, averages: false, skips_nan }),
            other => Err(("q", format!("must be from 0 to 100, not {other}"))),
        },
        _ => {
            let passes = builder.linear_passes(name)?;
            builder.linear(operand, passes, name == "sum")
        }
    }
}

struct Builder<'a> {
    graph: &'a mut Graph,
    options: &'a Options,
    dims: &'a Dims,
}

impl Builder<'_> {
    /// A line along each axis that `size` does not leave alone.
    fn lines(&self) -> Result<Vec<Vec<Offset>>, Refusal> {
        let sizes = self.options.sizes(self.dims)?.into_iter().enumerate();
        Ok(sizes.filter(|&(_, size)| size > 1).map(|(axis, size)| self.options.line(axis, size)).collect())
    }

    fn along(&self, axis: usize, weights: &[f64]) -> Filter {
        let terms = self.options.line(axis, weights.len()).into_iter().zip(weights.iter().copied());
        Filter::Weights(terms.filter(|&(_, weight)| weight != 0.0).collect())
    }

    /// The correlations that a linear filter applies in turn.
    fn linear_passes(&self, name: &str) -> Result<Vec<Filter>, Refusal> {
        let Self { options, dims, .. } = *self;
        let axes = dims.0.len();
        Ok(match name {
            "correlate" => vec![Filter::Weights(options.terms(axes)?)],
            "mean" => self.lines()?.iter().map(|line| sum(line, 1.0 / line.len() as f64)).collect(),
            "sum" => self.lines()?.iter().map(|line| sum(line, 1.0)).collect(),
            "gaussian" => self.gaussian()?,
            "sobel" => {
                let axis = options.axis.as_ref().map_or(Ok(axes - 1), |axis| dims.position(&axis.0));
                let axis = axis.map_err(|why| ("axis", why))?;
                let across = (0..axes).filter(|&other| other != axis).map(|other| self.along(other, &[1.0, 2.0, 1.0]));
                std::iter::once(self.along(axis, &[-1.0, 0.0, 1.0])).chain(across).collect()
            }
            _ if options.is_trailing() => return Err(("align", "`laplace` is always centred".into())),
            _ => {
                let neighbours = (0..axes).flat_map(|axis| options.line(axis, 3).into_iter().step_by(2));
                let centre = (Offset::default(), -2.0 * axes as f64);
                vec![Filter::Weights(neighbours.map(|offset| (offset, 1.0)).chain([centre]).collect())]
            }
        })
    }

    fn gaussian(&self) -> Result<Vec<Filter>, Refusal> {
        let Self { options, dims, .. } = *self;
        let sigmas =
            options.sigma.as_ref().ok_or_else(|| missing("sigma"))?.resolve(dims).map_err(|why| ("sigma", why))?;
        let orders =
            options.order.as_ref().map(|order| order.resolve(dims)).transpose().map_err(|why| ("order", why))?;
        let (most, mut passes) = (MAX_DEPTH as f64 / TRUNCATE, Vec::new());
        for (axis, sigma) in sigmas.into_iter().map(|sigma| sigma.unwrap_or(0.0)).enumerate() {
            if !(0.0..=most).contains(&sigma) {
                return Err(("sigma", format!("must be from 0 to {most}, not {sigma}")));
            }
            let order = orders.as_ref().and_then(|orders| orders[axis]).map_or(0, |order| order.0);
            // As in SciPy, an axis with no width is left alone whatever its order.
            let weights = if sigma > 1e-15 { bell(sigma, order) } else { vec![1.0] };
            passes.extend((weights != [1.0]).then(|| self.along(axis, &weights)));
        }
        Ok(passes)
    }

    /// With `adds_up`, each pass sees as its fill value the sum of those that the passes before it saw.
    fn linear(&mut self, operand: Id, passes: Vec<Filter>, adds_up: bool) -> Result<Id, Refusal> {
        let totals = passes.iter().map(total_weight).collect_vec();
        let fill = self.graph.fill_of(operand);
        let apply = |graph: &mut Graph, (mut result, mut fill): (Id, f64), passes: Vec<Filter>| {
            for (pass, total) in passes.into_iter().zip(&totals) {
                let padded = graph.padded(result, fill);
                result = graph.filter(padded, pass);
                fill *= if adds_up { *total } else { 1.0 };
            }
            result
        };
        if !self.options.skips_nan() {
            return Ok(apply(self.graph, (operand, fill), passes));
        }
        if passes.iter().any(|pass| matches!(pass, Filter::Weights(terms) if terms.iter().any(|term| term.1 < 0.0))) {
            return Err(("skipna", "negative weights cannot be scaled up to make good a missing point".into()));
        }
        let [values, present] = self.without_nan(operand).map(|part| apply(self.graph, part, passes.clone()));
        let mean = self.graph.apply(Function::Divide, &[values, present]);
        let total: f64 = totals.iter().product();
        Ok(if (total - 1.0).abs() < 1e-14 { mean } else { self.graph.apply_with(Function::Multiply, mean, total) })
    }

    /// The operand with 0 for NaN, and an array that is 1 where it has a number. Each comes with its fill value.
    fn without_nan(&mut self, operand: Id) -> [(Id, f64); 2] {
        let (fill, zero) = (self.graph.fill_of(operand), self.graph.constant(0.0));
        let is_nan = self.graph.apply(Function::IsNan, &[operand]);
        let values = self.graph.apply(Function::Where, &[is_nan, zero, operand]);
        let present = self.graph.apply(Function::Equal, &[operand, operand]);
        [(values, if fill.is_nan() { 0.0 } else { fill }), (present, f64::from(!fill.is_nan()))]
    }

    fn extreme(&mut self, operand: Id, extreme: Extreme) -> Result<Id, Refusal> {
        let mut windows = match self.options.footprint {
            Some(_) => vec![self.options.window(self.dims)?],
            None => self.lines()?,
        };
        if windows.is_empty() {
            windows.push(vec![Offset::default()]);
        }
        Ok(windows
            .into_iter()
            .fold(operand, |result, window| self.graph.filter(result, Filter::Extreme(window, extreme))))
    }

    fn rank(&mut self, operand: Id, choice: Choice) -> Result<Id, Refusal> {
        Ok(self.graph.filter(operand, Filter::Rank(self.options.window(self.dims)?, choice)))
    }

    /// The mean of the squares less the square of the mean would cancel to noise in float32. So each axis adds
    /// the squared distances of the means so far from their own mean, by the law of total variance.
    fn deviation(&mut self, operand: Id) -> Result<Id, Refusal> {
        use Function::{Add, Divide, Maximum, Multiply, Sqrt, Square, Subtract};
        let (lines, skips_nan) = (self.lines()?, self.options.skips_nan());
        if let Some(line) = lines.iter().find(|line| line.len() > MAX_STD_SIZE) {
            return Err(("size", format!("{} is past the limit of {MAX_STD_SIZE} for `std`", line.len())));
        }
        let [(mut mean, fill), (mut count, count_fill)] = match skips_nan {
            true => self.without_nan(operand),
            false => [(operand, self.graph.fill_of(operand)), (self.graph.constant(1.0), 1.0)],
        };
        let graph = &mut *self.graph;
        (mean, count) = (graph.padded(mean, fill), graph.padded(count, count_fill));
        // Over the axes so far: the sum, the sum of squared distances from the mean, and the points of the window.
        let (mut total, mut squares, mut points) = (mean, None, 1.0);
        for line in &lines {
            points *= line.len() as f64;
            total = graph.filter(total, sum(line, 1.0));
            total = graph.padded(total, fill * points);
            let new_count = if skips_nan { graph.filter(count, sum(line, 1.0)) } else { graph.constant(points) };
            let new_count = graph.padded(new_count, count_fill * points);
            let divisor = graph.apply_with(Maximum, new_count, 1.0);
            let new_mean = graph.apply(Divide, &[total, divisor]);
            let new_mean = graph.padded(new_mean, fill);

            let mut terms = Vec::new();
            for &offset in line {
                let (neighbour, weight) =
                    (graph.shift(mean, offset), if skips_nan { graph.shift(count, offset) } else { count });
                let distance = graph.apply(Subtract, &[neighbour, new_mean]);
                let square = graph.apply(Square, &[distance]);
                terms.push(graph.apply(Multiply, &[square, weight]));
            }
            if let Some(earlier) = squares {
                let padded = graph.padded(earlier, 0.0);
                terms.push(graph.filter(padded, sum(line, 1.0)));
            }
            squares = terms.into_iter().tree_reduce(|left, right| graph.apply(Add, &[left, right]));
            (mean, count) = (new_mean, new_count);
        }
        let squares = squares.unwrap_or_else(|| graph.apply(Subtract, &[operand, operand]));
        let variance = graph.apply(Divide, &[squares, count]);
        Ok(graph.apply(Sqrt, &[variance]))
    }
}

fn sum(line: &[Offset], scale: f64) -> Filter {
    if line.len() > LONGEST_PLAIN_LINE {
        Filter::Sum(line.to_vec(), scale)
    } else {
        Filter::Weights(line.iter().map(|&offset| (offset, scale)).collect())
    }
}

fn total_weight(pass: &Filter) -> f64 {
    match pass {
        Filter::Weights(terms) => terms.iter().map(|term| term.1).sum(),
        Filter::Sum(line, scale) => line.len() as f64 * scale,
        _ => unreachable!("only linear filters have weights"),
    }
}

/// The weights that correlate with a derivative of a Gaussian, which is the bell times a Hermite polynomial.
fn bell(sigma: f64, order: u64) -> Vec<f64> {
    let radius = (TRUNCATE * sigma + 0.5) as i64;
    let height = |x: i64| if x == 0 { 1.0 } else { (-0.5 * (x as f64 / sigma).powi(2)).exp() };
    let total: f64 = (-radius..=radius).map(height).sum();
    let hermite = |x: f64| (0..order).fold((1.0, 0.0), |(last, before), n| (x * last - n as f64 * before, last)).0;
    (-radius..=radius).map(|x| height(x) / total * hermite(x as f64 / sigma) / sigma.powi(order as i32)).collect()
}
