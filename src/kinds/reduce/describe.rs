//! A scheme in words and pictures.

use std::ops::Range;

use itertools::Itertools;

use super::problem::{Problem, Scheme};
use crate::{
    arrays::turn,
    base::{format, metrics::Metrics},
    report::{Figure, Grid, Line, Plot},
};

pub fn summary(problem: &Problem, scheme: &Scheme, metrics: &Metrics) -> Vec<Line> {
    let mut lines = match scheme.stream.as_ref().map(|stream| problem.normal(stream)) {
        Some(stream) => {
            let buffering = if stream.buffers > 1 { "double-buffered" } else { "single-buffered" };
            let (tile, slab) = (format::shape(&stream.tile), problem.largest_slab(&stream));
            let size = format::bytes((problem.volume(0, &slab) * problem.itemsize(0)) as f64);
            vec![
                Line::new("scheme", format!("one pass, with accumulators for {tile} results")),
                Line::new("slabs", format!("{} ({size}), {buffering}", format::shape(&slab))),
            ]
        }
        None => turn::describe::summary(&problem.turn(), &scheme.turn()),
    };
    let written = |levels: Range<usize>| match levels.len() {
        1 => format!("level {}", levels.start),
        _ => format!("levels {} to {}", levels.start, levels.end - 1),
    };
    lines.extend(scheme.levels.map(|count| Line::new("", format!("which writes {}", written(0..count)))));
    for (index, (levels, pass)) in scheme.later_passes().enumerate() {
        let text = format!("{}, from blocks of {} in scratch", written(levels), format::shape(&pass.block));
        lines.push(Line::new(format!("pass {}", scheme.passes.len() + index + 1), text));
    }
    if !scheme.later.is_empty() {
        lines[0].text = format!("{} passes", scheme.passes.len() + scheme.later.len());
    }
    let output = problem.job.output.arrays().last().expect("there is an output");
    let shape = if output.shape.is_empty() { "one value".into() } else { format::shape(&output.shape) };
    let levels = if problem.is_pyramid() {
        format!("{} down to ", format::plural(problem.levels() as u64, "level"))
    } else {
        String::new()
    };
    lines.push(Line::new("result", format!("{}, {levels}{shape}", problem.statistic)));
    lines.extend(problem.job.describe(metrics));
    lines
}

/// What is in memory at a time, on two axes of the input: the one that shrinks most, and the longest other.
pub fn blocks(problem: &Problem, scheme: &Scheme) -> Figure {
    let shape = problem.shape(0);
    let widest = |axis: usize| problem.binnings.first().map_or(1, |binning| binning.0[axis].widest);
    let reduced = (0..shape.len()).rev().max_by_key(|&axis| widest(axis));
    let longest = (0..shape.len()).filter(|&axis| Some(axis) != reduced).max_by_key(|&axis| shape[axis]);
    let axes = reduced.into_iter().chain(longest).sorted().collect_vec();

    let seen = |sides: &[u64]| [0, 1].map(|index| axes.get(index).map_or(1, |&axis| sides[axis].max(1)));
    let grid = |label: String, block: &[u64]| Grid { label, shape: seen(&shape), block: seen(block) };
    let mut grids = Vec::from_iter(problem.input().chunks.as_ref().map(|chunks| grid("Input chunks".into(), chunks)));
    grids.extend(
        scheme.stream.iter().map(|stream| grid("Slabs".into(), &problem.largest_slab(&problem.normal(stream)))),
    );
    grids.extend(
        scheme.passes.iter().enumerate().map(|(index, stage)| grid(format!("Pass {}", index + 1), &stage.block)),
    );
    let title = match axes[..] {
        [down, across] => format!("What is read at a time, on the input's axes {down} (down) and {across} (across)"),
        _ => "What is read at a time".into(),
    };
    Figure { title, plot: Plot::Grids(grids) }
}
