//! The `milp` engine: the family as an integer program.
//!
//! [`formulation`] builds the program over any set of logical tracks. With all of them it is too slow
//! for the built-in solver, so [`solve`] takes them one at a time, in the order of their [`bounds`].
//! [`program`] takes them together, for an outside solver.

mod bounds;
mod formulation;
mod linear;
mod sequence;
#[cfg(test)]
mod tests;
mod track;

use itertools::Itertools;

use self::{bounds::Bounds, formulation::Formulation, sequence::Sequence, track::Track};
use super::{
    model::Model,
    problem::{Problem, Scheme},
};
use crate::{
    base::{
        budget::Budget,
        error::{Error, Result},
    },
    engine::{Answer, program::Program},
};

/// An export's size is its number of variables for a track with a p or a q. CBC and GLPK solve this many
/// in a second or so, and beyond it only the tracks that could hold the optimum are written.
const EASY_EXPORT: usize = 2_000;
const MAX_EXPORT: usize = 100_000;

/// The best scheme of the family. A step of the budget is one program solved.
pub fn solve(problem: &Problem, budget: &Budget) -> Result<Answer<Scheme>> {
    let model = Model::new(problem);
    Sequence::new(&model, &Bounds::new(&model), budget).run()
}

/// The problem as one program, whose optimum is the objective in its own unit.
pub fn program(problem: &Problem) -> Result<Program> {
    program_within(problem, MAX_EXPORT)
}

fn program_within(problem: &Problem, max_size: usize) -> Result<Program> {
    let model = Model::new(problem);
    let bounds = Bounds::new(&model);
    let mut cases = Track::all(&model)
        .filter_map(|track| bounds.narrow(&bounds.whole(track)?, None))
        .k_smallest_by(max_size, |a, b| a.floor.total_cmp(&b.floor))
        .collect_vec();
    let fitting = |most: usize| {
        let totals = cases.iter().scan(0, |total, case| {
            *total += bounds.sizes(case, 0).len() + bounds.sizes(case, 1).len();
            Some(*total)
        });
        totals.take_while(|&total| total <= most).count()
    };

    let mut kept = fitting(EASY_EXPORT);
    if kept < cases.len() {
        let unlimited = Budget::default();
        let mut sequence = Sequence::new(&model, &bounds, &unlimited);
        sequence.run()?;
        kept = kept.max(cases.partition_point(|case| case.floor <= sequence.cutoff()));
    }
    if kept > fitting(max_size) {
        return Err(Error::Input(format!(
            "the integer program would have more than {max_size} variables: narrow the ranges under `search`"
        )));
    }
    let left_out = cases.get(kept).map(|case| case.floor);
    cases.truncate(kept);
    cases.sort_by_key(|case| case.track);

    let mut formulation = Formulation::new(&model, &bounds, &cases);
    formulation.add_floors(&cases);
    let mut program = formulation.program;
    program.comment("outcore disk-sweep. The scheme is in period_slots, joined_tracks, group_edges, p and q.");
    program.comment("Values that bounds show to be infeasible are left out, so export again to loosen a limit.");
    if let Some(floor) = left_out {
        program.comment(format!("So are some (T, t, k) whose objective cannot be under {floor}."));
    }
    Ok(program)
}
