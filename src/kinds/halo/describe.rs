//! A scheme in words and pictures.

use itertools::Itertools;

use super::problem::{Problem, Scheme};
use crate::{
    base::{
        format::{self, number, percent},
        metrics::Metrics,
    },
    report::{Figure, Line, Plot, Split},
};

pub fn summary(problem: &Problem, scheme: &Scheme, metrics: &Metrics) -> Vec<Line> {
    let blocks = largest_block(problem, scheme).map_or(String::new(), |block| {
        let is_even = problem.axes.iter().zip(&scheme.grid).all(|(axis, &ranks)| axis.points.is_multiple_of(ranks));
        format!(", with blocks of {}{} points", if is_even { "" } else { "up to " }, format::shape(&block))
    });
    let often = match scheme.steps_per_exchange {
        1 => "every step".into(),
        steps => format!("every {steps} steps"),
    };
    let overlap = if scheme.overlap { "overlapped with the interior" } else { "with no overlap" };
    let mut lines = vec![
        Line::new("scheme", format!("a grid of {}{blocks}", format::shape(&scheme.grid))),
        Line::new("", format!("an exchange {often}, {overlap}")),
    ];
    lines.extend(costs(problem, metrics).into_iter().flatten());
    lines
}

fn costs(problem: &Problem, metrics: &Metrics) -> Option<[Line; 3]> {
    let get = |name| metrics.approx(name);
    let (speedup, efficiency) = (number(get("speedup")?, 4), percent(get("efficiency")?));
    let (peak, memory) = (format::bytes(get("peak_memory_bytes")?), format::bytes(problem.memory as f64));
    Some([
        Line::new("speed-up", format!("{speedup} over one rank, an efficiency of {efficiency}")),
        Line::new("network", format!("the busiest rank sends {} an exchange", format::bytes(get("sent_bytes")?))),
        Line::new("memory", format!("{peak} of {memory} a rank")),
    ])
}

/// `None` for a written grid that does not cut the domain into blocks.
fn largest_block(problem: &Problem, scheme: &Scheme) -> Option<Vec<u64>> {
    let cuts = problem.axes.iter().zip(&scheme.grid);
    cuts.map(|(axis, &ranks)| (1..=axis.points).contains(&ranks).then(|| axis.points.div_ceil(ranks))).collect()
}

/// The grid across each pair of axes.
pub fn figures(problem: &Problem, scheme: &Scheme) -> Vec<Figure> {
    if largest_block(problem, scheme).is_none() {
        return Vec::new();
    }
    let view = |label: String, [rows, columns]: [Option<usize>; 2]| {
        let pick = |lengths: &[u64]| [rows, columns].map(|axis| axis.map_or(1, |axis| lengths[axis]));
        Split { label, shape: pick(&problem.shape()), blocks: pick(&scheme.grid) }
    };
    let views = match problem.axes.len() {
        1 => vec![view("axis 0".into(), [None, Some(0)])],
        axes => (0..axes)
            .flat_map(|rows| (rows + 1..axes).map(move |columns| (rows, columns)))
            .map(|(rows, columns)| view(format!("axes {rows} and {columns}"), [Some(rows), Some(columns)]))
            .collect_vec(),
    };
    vec![Figure { title: format!("The grid of {}", format::shape(&scheme.grid)), plot: Plot::Splits(views) }]
}
