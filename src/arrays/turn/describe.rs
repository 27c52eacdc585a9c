//! A scheme in words and pictures.

use itertools::Itertools;

use super::problem::{Scheme, Side, Stage, Turn};
use crate::{
    base::format::{self, plural},
    report::{Figure, Grid, Line, Plot},
};

pub fn summary(problem: &Turn, scheme: &Scheme) -> Vec<Line> {
    let stages = problem.stages(scheme);
    let route = match stages.len() as u64 {
        1 => "one pass, with no scratch".into(),
        passes => format!("{passes} passes, through {}", plural(passes - 1, "scratch file")),
    };
    let in_pieces = stages.len() > 1 || problem.transposes();
    let pass = |(index, stage): (usize, &Stage)| {
        let size = |elements: u64| format::bytes((elements * problem.itemsize) as f64);
        let (volume, shape) = (problem.volume(&stage.block), format::shape(&stage.block));
        let blocks = if shape.is_empty() { "one element".into() } else { format!("blocks of {shape}") };
        let pieces = format!(" in pieces of {}", size(problem.piece(stage).min(volume)));
        let buffering = if stage.buffers > 1 { "double-buffered" } else { "single-buffered" };
        let text = format!("{blocks} ({}){}, {buffering}", size(volume), if in_pieces { &pieces } else { "" });
        Line::new(format!("pass {}", index + 1), text)
    };
    let mut lines = vec![Line::new("scheme", route)];
    lines.extend(stages.iter().enumerate().map(pass));
    lines
}

/// The chunks and the blocks, on the two axes along which the chunks change most.
pub fn blocks(problem: &Turn, scheme: &Scheme) -> Figure {
    let growth = |axis: usize| problem.target.grain[axis] as f64 / problem.source.grain[axis] as f64;
    let long = (0..problem.shape.len()).filter(|&axis| problem.shape[axis] > 1);
    let by_growth = long.sorted_by(|&one, &other| growth(one).total_cmp(&growth(other))).collect_vec();
    let axes = by_growth.first().into_iter().chain(by_growth.last()).copied().sorted().dedup().collect_vec();

    let seen = |sides: &[u64]| [0, 1].map(|index| axes.get(index).map_or(1, |&axis| sides[axis]));
    let grid = |label: String, block: &[u64]| Grid { label, shape: seen(&problem.shape), block: seen(block) };
    let chunks = |label: &str, side: &Side| side.chunked.then(|| grid(label.into(), &side.grain));
    let stages = problem.stages(scheme);
    let passes = stages.iter().enumerate().map(|(index, stage)| grid(format!("Pass {}", index + 1), &stage.block));
    let grids = chunks("Input chunks", &problem.source).into_iter().chain(passes);
    let title = match axes[..] {
        [down, across] => format!("The blocks, on the output's axes {down} (down) and {across} (across)"),
        _ => "The blocks".into(),
    };
    Figure { title, plot: Plot::Grids(grids.chain(chunks("Output chunks", &problem.target)).collect()) }
}
