//! A scheme in words and pictures.

use itertools::Itertools;

use super::{
    problem::{Problem, Scheme},
    rank_order::MAX_LISTED_RANKS,
};
use crate::{
    base::{
        format::{self, number, percent, plural},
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
    lines.extend(nodes(problem, scheme));
    lines.extend(costs(problem, metrics).into_iter().flatten());
    lines
}

fn nodes(problem: &Problem, scheme: &Scheme) -> Option<Line> {
    let node_grid = scheme.node_grid.as_ref().filter(|_| problem.ranks_on_node() > 1)?;
    let order = match problem.ranks {
        ..=MAX_LISTED_RANKS => "",
        _ => "; the rank order is too long to list, and docs/halo.md has its formula",
    };
    let (nodes, block) = (plural(problem.nodes(), "node"), format::shape(node_grid));
    Some(Line::new("nodes", format!("{nodes}, each with a block of {block} ranks{order}")))
}

fn costs(problem: &Problem, metrics: &Metrics) -> Option<[Line; 3]> {
    let get = |name| metrics.approx(name);
    let (speedup, efficiency) = (number(get("speedup")?, 4), percent(get("efficiency")?));
    let (peak, memory) = (format::bytes(get("peak_memory_bytes")?), format::bytes(problem.memory as f64));
    let mut traffic = format!("the busiest rank sends {} an exchange", format::bytes(get("sent_bytes")?));
    if let Some(bytes) = get("network_bytes") {
        traffic += &format!(", and the busiest node {} to other nodes", format::bytes(bytes));
    }
    Some([
        Line::new("speed-up", format!("{speedup} over one rank, an efficiency of {efficiency}")),
        Line::new("network", traffic),
        Line::new("memory", format!("{peak} of {memory} a rank")),
    ])
}

/// `None` for a written grid that does not cut the domain into blocks.
fn largest_block(problem: &Problem, scheme: &Scheme) -> Option<Vec<u64>> {
    let cuts = problem.axes.iter().zip(&scheme.grid);
    cuts.map(|(axis, &ranks)| (1..=axis.points).contains(&ranks).then(|| axis.points.div_ceil(ranks))).collect()
}

/// The grid of ranks, and that of nodes, across each pair of axes.
pub fn figures(problem: &Problem, scheme: &Scheme) -> Vec<Figure> {
    if largest_block(problem, scheme).is_none() {
        return Vec::new();
    }
    let picture = |what: &str, blocks: &[u64]| Figure {
        title: format!("The {what} of {}", format::shape(blocks)),
        plot: Plot::Splits(views(problem, blocks)),
    };
    let divided = |(&ranks, &per_node): (&u64, &u64)| ranks.is_multiple_of(per_node).then(|| ranks / per_node);
    let nodes: Option<Vec<_>> = scheme.grid.iter().zip(scheme.node_grid()).map(divided).collect();
    let nodes = nodes.filter(|nodes| *nodes != scheme.grid).map(|nodes| picture("nodes, in a grid", &nodes));
    [picture("grid", &scheme.grid)].into_iter().chain(nodes).collect()
}

fn views(problem: &Problem, blocks: &[u64]) -> Vec<Split> {
    let view = |label: String, [rows, columns]: [Option<usize>; 2]| {
        let pick = |lengths: &[u64]| [rows, columns].map(|axis| axis.map_or(1, |axis| lengths[axis]));
        Split { label, shape: pick(&problem.shape()), blocks: pick(blocks) }
    };
    match problem.axes.len() {
        1 => vec![view("axis 0".into(), [None, Some(0)])],
        axes => (0..axes)
            .flat_map(|rows| (rows + 1..axes).map(move |columns| (rows, columns)))
            .map(|(rows, columns)| view(format!("axes {rows} and {columns}"), [Some(rows), Some(columns)]))
            .collect_vec(),
    }
}
