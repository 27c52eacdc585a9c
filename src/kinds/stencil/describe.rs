//! A scheme in words and pictures.

use super::{
    family::LEAST_OVERLAPPED_SLABS,
    problem::{Problem, Scheme},
};
use crate::{
    base::{
        format::{self, plural},
        metrics::Metrics,
    },
    report::{Figure, Grid, Line, Plot},
};

pub fn summary(problem: &Problem, scheme: &Scheme, metrics: &Metrics) -> Vec<Line> {
    let (shape, stream) = (problem.shape(), scheme.stream_axis);
    let across = || (0..shape.len()).filter(|&axis| axis != stream);
    let tiles: u64 = across().map(|axis| shape[axis].div_ceil(scheme.tile[axis])).product();
    let have_halos = across().any(|axis| scheme.tile[axis] < shape[axis] && problem.kernel.depth[axis] > 0);
    let what = match tiles {
        0 | 1 => "the whole array".into(),
        _ if have_halos => format!("{tiles} overlapping tiles"),
        _ => format!("{tiles} tiles"),
    };
    let mut slab = scheme.tile.clone();
    slab[stream] = slab[stream].next_multiple_of(problem.input().grain()[stream]).min(shape[stream]);
    let passes = plural(problem.steps.div_ceil(scheme.fused_steps), "pass");
    let buffering = match scheme.buffers {
        1 => "the disk and the kernel take turns".into(),
        buffers if tiles * shape[stream].div_ceil(slab[stream].max(1)) < LEAST_OVERLAPPED_SLABS => {
            format!("{buffers} buffers each way, but with so few slabs a run overlaps less than the time assumes")
        }
        buffers => format!("{buffers} buffers each way let the disk and the kernel overlap"),
    };
    let mut lines = vec![
        Line::new("scheme", format!("stream {what} along axis {stream}, in slabs of {}", format::shape(&slab))),
        Line::new("", format!("{} in {passes}; {buffering}", plural(problem.steps, "step"))),
    ];
    lines.extend(costs(problem, metrics).into_iter().flatten());
    lines
}

fn costs(problem: &Problem, metrics: &Metrics) -> Option<[Line; 3]> {
    let bytes = |name| metrics.approx(name).map(format::bytes);
    let scratch = metrics.approx("scratch_bytes").filter(|&size| size > 0.0);
    let scratch = scratch.map_or(String::new(), |size| format!(", with {} of scratch", format::bytes(size)));
    let requests = format::quantity(metrics.approx("requests")?, "requests");
    let [cap, reserve] = [problem.job.memory, problem.job.reserve()].map(|size| format::bytes(size as f64));
    Some([
        Line::new("time", format::quantity(metrics.approx("time_seconds")?, "seconds")),
        Line::new(
            "disk",
            format!("{} read and {} written in {requests}{scratch}", bytes("bytes_read")?, bytes("bytes_written")?),
        ),
        Line::new("memory", format!("{} of {cap}, with {reserve} in reserve", bytes("peak_memory_bytes")?)),
    ])
}

/// The streamed axis against each of the others.
pub fn figures(problem: &Problem, scheme: &Scheme) -> Vec<Figure> {
    let (shape, stream) = (problem.shape(), scheme.stream_axis);
    let grid = |label, length, side| Grid { label, shape: [shape[stream], length], block: [scheme.tile[stream], side] };
    let across = (0..shape.len()).filter(|&axis| axis != stream);
    let mut grids: Vec<Grid> = across
        .map(|axis| grid(format!("axis {stream} down, axis {axis} across"), shape[axis], scheme.tile[axis]))
        .collect();
    if grids.is_empty() {
        grids.push(grid("axis 0 down".into(), 1, 1));
    }
    let figure = Figure { title: "The tiles, each streamed downwards slab by slab".into(), plot: Plot::Grids(grids) };
    Vec::from_iter((!problem.is_empty()).then_some(figure))
}
