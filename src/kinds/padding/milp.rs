//! The integer program, the `milp` engine that solves it shape by shape, and its export.
//!
//! A binary puts an array at a *position*, the lines of all the gaps before it. It brings the array's
//! footprint into the row of each set and shift, and those rows are the rule `conflict`.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use itertools::Itertools;
use num_integer::Integer;

use super::{
    gaps::Wanted,
    model::{Footprint, Model, Shape},
    problem::{MAX_AXES, Problem, Scheme},
    search::search,
    shapes::Shapes,
};
use crate::{
    base::{
        budget::{Budget, Progress},
        error::{Error, Result},
        exact::whole,
    },
    engine::{
        Answer,
        program::{Expression, Outcome, Program, Variable},
    },
};

/// The most coefficients in a program for the built-in solver, and in an export.
const MAX_SOLVED: u64 = 300_000;
const MAX_EXPORTED: u64 = 2_000_000;
/// The steps of the search that bounds an export. Unlike a time, they give the same file every time.
const EXPORT_STEPS: u64 = 1_000_000;

/// A shape, with gaps that add up to at most `most` lines.
struct Case {
    shape: Shape,
    footprints: Vec<Footprint>,
    most: u64,
}

impl Case {
    fn highest_position(&self, model: &Model, array: usize) -> u64 {
        self.most.min(array as u64 * (model.sets - 1))
    }

    fn coefficients(&self, model: &Model) -> u64 {
        let of_array = |(array, &kept): (usize, &usize)| {
            (self.highest_position(model, array) + 1) * self.footprints[kept].len() as u64
        };
        model.box_of.iter().enumerate().map(of_array).sum()
    }
}

/// The best scheme. An infeasible answer has no reasons yet. A step is one program.
pub fn solve(problem: &Problem, budget: &Budget) -> Result<Answer<Scheme>> {
    let model = Model::new(problem);
    let mut shapes = Shapes::new(&model);
    // Each entry is the least cost that is still open, the shape, and the least sum of gaps not yet ruled out.
    let mut open = BinaryHeap::<Reverse<(u64, Shape, u64)>>::new();
    let mut best: Option<(u64, Scheme)> = None;
    let mut programs = 0;
    let bound = loop {
        let best_cost = best.as_ref().map_or(u64::MAX, |&(cost, _)| cost);
        let open_cost = open.peek().map_or(u64::MAX, |&Reverse((cost, ..))| cost);
        let bound = open_cost.min(shapes.least_cost().unwrap_or(u64::MAX));
        if bound >= best_cost {
            return Ok(best.map_or(Answer::Infeasible(Vec::new()), |(_, scheme)| Answer::Optimal(scheme)));
        }
        if budget.is_spent(programs) {
            break bound;
        }
        if let Some(shape) = shapes.pop_under(open_cost) {
            if shapes.screen(&shape).is_some() {
                shapes.expand(&shape, MAX_AXES);
                open.push(Reverse((shape.extra_bytes, shape, 0)));
            }
            continue;
        }
        let Some(Reverse((_, shape, least))) = open.pop() else { break bound };
        let useful = ((best_cost - 1 - shape.extra_bytes) / model.line).min((model.arrays() - 1) * (model.sets - 1));
        let footprints = model.footprints(&shape, u64::MAX).unwrap_or_default();
        let case = Case { shape, footprints, most: useful.min(2 * least) };
        if case.coefficients(&model) > MAX_SOLVED {
            break bound;
        }
        programs += 1;
        let (program, gaps) = formulate(&model, std::slice::from_ref(&case));
        let (solution, is_proved) = match program.solve(budget)? {
            Outcome::Optimal(solution) => (solution, true),
            Outcome::Feasible(solution) => (solution, false),
            Outcome::Stopped => break bound,
            Outcome::Infeasible => {
                let least = case.most + 1;
                open.extend((least <= useful).then(|| Reverse((shape.extra_bytes + least * model.line, shape, least))));
                continue;
            }
        };
        let scheme =
            model.scheme(&shape, &gaps.into_iter().map(|gap| solution.value(gap).round() as u64).collect_vec());
        if model.loads(&scheme).fullest_set() > model.ways {
            return Err(Error::Bug(format!("the integer programming solver's answer has a conflict: {scheme:?}")));
        }
        let cost = model.extra_bytes(&scheme);
        budget.report(Progress::Search { best: cost as f64, bound: bound as f64 });
        best = Some((cost, scheme));
        if !is_proved {
            break bound;
        }
    };
    Ok(best.map_or(Answer::Unknown, |(_, scheme)| Answer::Feasible { scheme, bound: whole(bound) }))
}

/// One program over every scheme that costs no more than the one that `search` finds.
pub fn export(problem: &Problem) -> Result<Program> {
    let model = Model::new(problem);
    let known = search(problem, Wanted::Least, &Budget { max_steps: Some(EXPORT_STEPS), ..Budget::default() });
    let ceiling = known.scheme().map(|scheme| model.extra_bytes(scheme));
    let limit = ceiling.map_or(u64::MAX, |cost| cost + 1);

    let mut shapes = Shapes::new(&model);
    let mut cases = Vec::new();
    let mut coefficients = 0;
    while let Some(shape) = shapes.pop_under(limit) {
        if model.least_lines(&shape) > model.cache_lines() {
            shapes.expand(&shape, 1);
            continue;
        }
        shapes.expand(&shape, MAX_AXES);
        let footprints = model.footprints(&shape, u64::MAX).unwrap_or_default();
        let case = Case { shape, footprints, most: (limit - 1 - shape.extra_bytes) / model.line };
        coefficients += case.coefficients(&model);
        if coefficients > MAX_EXPORTED {
            return Err(Error::Input(format!("the integer program is past the limit of {MAX_EXPORTED} coefficients")));
        }
        cases.push(case);
    }
    let (mut program, _) = formulate(&model, &cases);
    program.comment("outcore padding. The scheme is the shape_... that is 1, and gap_1, gap_2, ... in cache lines.");
    program.comment("Shapes in which the boxes have more lines than the whole cache are left out.");
    if let Some(ceiling) = ceiling {
        program.comment(format!("So are the schemes of more than {ceiling} extra bytes."));
    }
    Ok(program)
}

/// The program, and its variable for each gap.
fn formulate(model: &Model, cases: &[Case]) -> (Program, Vec<Variable>) {
    let mut program = Program::default();
    let mut cost = Expression::default();
    let mut any_shape = Expression::default();
    let mut positions = vec![Expression::default(); model.box_of.len()];
    // By set, and shift in bytes. Only one shape is taken, so all can share the rows.
    let mut loads = BTreeMap::<(u64, u64), Expression>::new();
    for case @ Case { shape, footprints, .. } in cases {
        let label = model.scheme(shape, &[]).shape.iter().join("x");
        let is_taken = program.binary(format!("shape_{label}"));
        any_shape += is_taken;
        cost.add_mul(shape.extra_bytes as f64, is_taken);
        for (array, &kept) in model.box_of.iter().enumerate() {
            let mut anywhere = Expression::default();
            for position in 0..=case.highest_position(model, array) {
                let is_here = program.binary(format!("array_{array}_after_{position}_in_{label}"));
                anywhere += is_here;
                positions[array].add_mul(position as f64, is_here);
                let first_line = array as u64 * shape.array_lines + position;
                for &(cell, lines) in &footprints[kept] {
                    let (set, shift) = u64::from(cell).div_rem(&shape.shifts);
                    let row = ((first_line + set) % model.sets, shift * shape.shift_bytes);
                    loads.entry(row).or_default().add_mul(lines, is_here);
                }
            }
            program.equal(format!("place_{array}_in_{label}"), anywhere, is_taken);
        }
    }
    program.equal("one_shape", any_shape, 1);
    for ((set, shift), load) in loads {
        program.at_most(format!("conflict_set_{set}_shift_{shift}"), load, model.ways as f64);
    }
    let mut gaps = Vec::new();
    for array in 1..positions.len() {
        let gap = program.integer(format!("gap_{array}"), 0.0, (model.sets - 1) as f64);
        program.equal(format!("read_gap_{array}"), positions[array - 1].clone() + gap, positions[array].clone());
        cost.add_mul(model.line as f64, gap);
        gaps.push(gap);
    }
    program.minimise(cost);
    (program, gaps)
}
