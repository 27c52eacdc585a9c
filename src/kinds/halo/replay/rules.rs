//! The rules that can be checked before any rank starts.

use crate::{
    base::{
        exact::whole,
        format::{self, plural},
    },
    kinds::halo::{
        decomposition::Decomposition,
        problem::{Problem, Scheme},
    },
    sim::{Halt, Log},
};

pub fn check_scheme(problem: &Problem, scheme: &Scheme, log: &mut Log) -> Result<(), Halt> {
    if product(&scheme.grid) != Some(problem.ranks) {
        let (grid, ranks) = (format::shape(&scheme.grid), plural(problem.ranks, "rank"));
        log.violation("grid", None, || format!("a grid of {grid} does not have {ranks}"));
        return Err(Halt::Broken);
    }
    check_node_grid(problem, scheme, log)?;
    check_blocks(problem, scheme, log);
    if log.violations.is_empty() { Ok(()) } else { Err(Halt::Broken) }
}

fn check_node_grid(problem: &Problem, scheme: &Scheme, log: &mut Log) -> Result<(), Halt> {
    let node_grid = scheme.node_grid();
    let uneven_axis = (0..node_grid.len()).find(|&axis| !scheme.grid[axis].is_multiple_of(node_grid[axis]));
    let fault = if product(node_grid) != Some(problem.ranks_on_node()) {
        format!("does not have {}", plural(problem.ranks_on_node(), "rank"))
    } else if let Some(axis) = uneven_axis {
        format!("does not divide the {} along axis {axis}", plural(scheme.grid[axis], "rank"))
    } else {
        return Ok(());
    };
    log.violation("node-grid", None, || format!("a node grid of {} {fault}", format::shape(node_grid)));
    Err(Halt::Broken)
}

fn check_blocks(problem: &Problem, scheme: &Scheme, log: &mut Log) {
    // Larger blocks come first, so the last rank's is the thinnest along every axis.
    let last = Decomposition::new(problem, scheme).subdomain(problem.ranks - 1);
    for axis in (0..problem.axes.len()).filter(|&axis| scheme.grid[axis] > 1) {
        if problem.axes[axis].whole {
            let ranks = scheme.grid[axis];
            log.violation("whole", None, || format!("axis {axis} must stay whole, and is cut among {ranks} ranks"));
        }
        let length = (last.block.end[axis] - last.block.start[axis]) as u64;
        let halo = u128::from(scheme.steps_per_exchange) * u128::from(problem.axes[axis].depth);
        if !log.margin("thin-block", whole(halo.max(1)), whole(length), "points") {
            let fault = match length {
                0 => "has no points".into(),
                _ => format!("must send a halo {halo} deep from a block of {}", plural(length, "point")),
            };
            log.violation("thin-block", None, || format!("along axis {axis}, rank {} {fault}", last.rank));
        }
    }
}

fn product(counts: &[u64]) -> Option<u64> {
    counts.iter().try_fold(1u64, |product, &count| product.checked_mul(count))
}
