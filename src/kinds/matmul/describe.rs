//! A scheme in words and pictures.

use super::{
    axes::{Axis, Matrix},
    problem::{Problem, Scheme},
    steps,
};
use crate::{
    base::{
        format::{self, number, plural},
        metrics::Metrics,
    },
    report::{Figure, Grid, Line, Plot},
};

pub fn summary(problem: &Problem, scheme: &Scheme, metrics: &Metrics) -> Vec<Line> {
    let mut lines = if problem.is_empty() {
        vec![Line::new("scheme", "the output is empty, so there is nothing to multiply")]
    } else {
        loops(problem, scheme)
    };
    lines.extend(problem.job.describe(metrics));
    if let Some((moved, bound)) = moved_and_bound(metrics) {
        let (times, bound) = (number(moved / bound, 3), format::bytes(bound));
        lines.push(Line::new("", format!("{times} × the lower bound of {bound} for this memory")));
    }
    lines
}

fn loops(problem: &Problem, scheme: &Scheme) -> Vec<Line> {
    let sides = problem.largest(scheme.block);
    let [left, right] = Matrix::OPERANDS.map(|operand| format::shape(&sides.of(operand)));
    let products = plural(steps::products(problem, scheme), "block product");
    let [outer, middle, innermost] = scheme.order.map(|axis| match axis {
        Axis::Rows => "rows",
        Axis::Inner => "inner",
        Axis::Columns => "columns",
    });
    let stays = Matrix::ALL.into_iter().find(|&matrix| scheme.stays(matrix)).expect("one matrix lacks each axis");
    let staying =
        format!("the {} block stays, the others have {} each", stays.name(), plural(scheme.buffers, "buffer"));
    let mut lines = vec![
        Line::new("scheme", format!("{products} of {left} by {right}")),
        Line::new("", format!("loops over {outer}, {middle}, {innermost}: {staying}")),
    ];
    if scheme.symmetric {
        let reads = match steps::counts(problem, scheme).rows {
            1 => "once".into(),
            sweeps => format!("{sweeps} times"),
        };
        lines.push(Line::new("", format!("half is computed and then mirrored, with the operand read {reads}")));
    }
    lines
}

/// The bytes that move, and the fewest that could.
fn moved_and_bound(metrics: &Metrics) -> Option<(f64, f64)> {
    let moved = metrics.approx("bytes_read")? + metrics.approx("bytes_written")?;
    Some((moved, metrics.approx("io_lower_bound_bytes").filter(|&bound| bound > 0.0)?))
}

pub fn figures(problem: &Problem, scheme: &Scheme, metrics: &Metrics) -> Vec<Figure> {
    let grid = |matrix: Matrix| Grid {
        label: format!("{}{}", matrix.name(), if scheme.stays(matrix) { " (its block stays)" } else { "" }),
        shape: problem.shape.of(matrix),
        block: scheme.block.of(matrix),
    };
    let mut figures = vec![Figure { title: "The blocks".into(), plot: Plot::Grids(Matrix::ALL.map(grid).into()) }];
    if let Some((moved, bound)) = moved_and_bound(metrics) {
        let bars = vec![("this scheme".into(), moved), ("lower bound".into(), bound)];
        figures.push(Figure { title: "Bytes to and from the disk".into(), plot: Plot::Bars { unit: "bytes", bars } });
    }
    figures
}
