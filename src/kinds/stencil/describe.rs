//! A scheme in words and pictures.

use itertools::Itertools;

use super::{
    problem::Problem,
    route::Groups,
    scheme::{Edges, Phase, Scheme, Through},
    segment::Segment,
};
use crate::{
    arrays::steps::Store,
    base::{
        format::{self, plural},
        metrics::Metrics,
    },
    report::{Figure, Grid, Line, Plot},
};

pub fn summary(problem: &Problem, scheme: &Scheme, metrics: &Metrics) -> Vec<Line> {
    let phases = scheme.phases(problem);
    let passes = plural(Groups::new(problem, scheme.fused_steps).count * phases.len() as u64, "pass");
    let steps = format!("{} in {passes}", plural(problem.steps, "step"));
    let mut lines = match &phases[..] {
        [whole] => {
            let (streaming, buffering) = phase(problem, whole);
            vec![Line::new("scheme", streaming), Line::new("", format!("{steps}; {buffering}"))]
        }
        _ => {
            let line = |own: &Phase| {
                let ((streaming, buffering), last) = (phase(problem, own), own.stages.end - 1);
                let stages = if own.stages.len() == 1 {
                    format!("stage {last}")
                } else {
                    format!("stages {} to {last}", own.stages.start)
                };
                Line::new("", format!("{stages}: {streaming}; {buffering}"))
            };
            let first = Line::new("scheme", format!("{steps}, with a step's stages split among {}", phases.len()));
            std::iter::once(first).chain(phases.iter().map(line)).collect()
        }
    };
    lines.extend(problem.job.describe(metrics));
    lines
}

/// How a phase streams, and how it is buffered.
fn phase(problem: &Problem, phase: &Phase) -> (String, String) {
    let (shape, stream, reach) = (&problem.shape, phase.stream, Segment::new(problem, phase.stages.clone()).widest);
    let cut = phase.tiling().across().filter(|&axis| phase.tile[axis] < shape[axis]).collect_vec();
    let tiles: u64 = cut.iter().map(|&axis| shape[axis].div_ceil(phase.tile[axis])).product();
    let overlap = cut.iter().any(|&axis| reach[axis] > 0 && Some(axis) != phase.tiling().edge_axis());
    let what = match tiles {
        1 if problem.fields.len() > 1 => "the whole arrays".into(),
        1 => "the whole array".into(),
        _ if overlap => format!("{tiles} overlapping tiles"),
        _ => format!("{tiles} tiles"),
    };
    let mut slab = phase.tile.clone();
    slab[stream] =
        slab[stream].next_multiple_of(problem.grain(Store::Input(problem.main_field), stream)).min(shape[stream]);
    let edges = match phase.edges {
        Some(Edges { axis, through: Through::Memory }) => format!(", with edges along axis {axis} stored in memory"),
        Some(Edges { axis, through: Through::Scratch }) => format!(", with edges along axis {axis} stored in scratch"),
        None => String::new(),
    };
    let buffering = match phase.buffers {
        1 => "the disk and the kernel take turns".into(),
        buffers => format!("{buffers} buffers each way let the disk and the kernel overlap"),
    };
    (format!("stream {what} along axis {stream}, in slabs of {}{edges}", format::shape(&slab)), buffering)
}

/// For each phase, the streamed axis against each of the others.
pub fn figures(problem: &Problem, scheme: &Scheme) -> Vec<Figure> {
    let figure = |(index, phase): (usize, &Phase)| {
        let (shape, stream) = (&problem.shape, phase.stream);
        let grid = |label, length, side| Grid { label, shape: [shape[stream], length], block: [phase.slab(), side] };
        let across = phase.tiling().across();
        let mut grids = across
            .map(|axis| grid(format!("axis {stream} down, axis {axis} across"), shape[axis], phase.tile[axis]))
            .collect_vec();
        if grids.is_empty() {
            grids.push(grid("axis 0 down".into(), 1, 1));
        }
        let which = if scheme.splits.is_empty() { String::new() } else { format!(" of a step's pass {}", index + 1) };
        Figure { title: format!("The tiles{which}, each streamed downwards slab by slab"), plot: Plot::Grids(grids) }
    };
    scheme.phases(problem).iter().enumerate().filter(|_| !problem.is_empty()).map(figure).collect()
}
