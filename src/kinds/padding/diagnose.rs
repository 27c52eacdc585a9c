//! Why nothing fits, and the largest boxes that would.

use itertools::Itertools;

use super::{
    gaps::Wanted,
    model::Model,
    problem::{Problem, Scheme},
    search::search,
};
use crate::{
    base::{
        budget::Budget,
        exact::whole,
        format::{self, plural},
    },
    engine::{Answer, Reason},
};

/// The steps that each size of box is given. Boxes that only just fit can take any number.
const STEPS_A_TRIAL: u64 = 400;
const ARRAYS_NAMED: usize = 4;

/// Gives an infeasible answer its reasons.
pub fn explain(problem: &Problem, answer: Answer<Scheme>, budget: &Budget) -> Answer<Scheme> {
    match answer {
        Answer::Infeasible(_) => Answer::Infeasible([vec![cause(problem)], remedies(problem, budget)].concat()),
        answer => answer,
    }
}

fn cause(problem: &Problem) -> Reason {
    let model = Model::new(problem);
    let (need, limit) = (model.least_lines_in_any_shape(), model.cache_lines());
    if need > limit {
        let message = format!("the boxes take at least {need} lines with any padding, and the cache has {limit}");
        return Reason::new("conflict", message).needing(&whole(need), &whole(limit));
    }
    let ways = plural(model.ways, "line");
    Reason::new("conflict", format!("with any padding and gaps, some set is wanted by more than its {ways}"))
}

/// Each axis that is enough to cut alone. If there is none, the axes are cut to 1 from the slowest until one is enough.
fn remedies(problem: &Problem, budget: &Budget) -> Vec<Reason> {
    let budget = &Budget { max_steps: Some(STEPS_A_TRIAL), listener: None, ..budget.clone() };
    let mut remedies =
        (0..problem.shape.len()).filter_map(|axis| longest(problem, problem, axis, budget)).collect_vec();
    let mut smaller = problem.clone();
    for (slower, axis) in problem.axes_fastest_first().into_iter().rev().tuple_windows() {
        if remedies.is_empty() {
            smaller = cut(&smaller, slower, 1);
            remedies.extend(longest(problem, &smaller, axis, budget));
        }
    }
    remedies
}

/// The longest that the boxes of `smaller`, which do not fit, can be on one axis.
fn longest(problem: &Problem, smaller: &Problem, axis: usize, budget: &Budget) -> Option<Reason> {
    let present = smaller.arrays.iter().map(|array| array.keep[axis]).max()?;
    let (mut fitting, mut failing) = (0, present);
    let mut is_proved = true;
    while fitting + 1 < failing {
        let length = fitting.midpoint(failing);
        let answer = search(&cut(smaller, axis, length), Wanted::Any, budget);
        if answer.scheme().is_some() {
            fitting = length;
        } else {
            (failing, is_proved) = (length, answer.is_proved());
        }
    }
    if fitting == 0 {
        return None;
    }
    let remedy = cut(smaller, axis, fitting);
    let changed = remedy.arrays.iter().zip(&problem.arrays).filter(|(new, old)| new.keep != old.keep).collect_vec();
    let mut boxes =
        changed.iter().take(ARRAYS_NAMED).map(|(new, _)| format!("{} keeps {}", new.name, format::shape(&new.keep)));
    let others = match changed.len().saturating_sub(ARRAYS_NAMED) {
        0 => String::new(),
        more => format!(", and likewise {more} more"),
    };
    let doubt = if is_proved { "" } else { "; a longer box was not ruled out" };
    let message = format!("they fit with at most {fitting} on axis {axis}: {}{others}{doubt}", boxes.join(", "));
    Some(Reason::new("keep", message).needing(&whole(fitting), &whole(present)))
}

/// The problem with no box longer than `length` on an axis.
pub fn cut(problem: &Problem, axis: usize, length: u64) -> Problem {
    let mut smaller = problem.clone();
    for array in &mut smaller.arrays {
        array.keep[axis] = array.keep[axis].min(length);
    }
    smaller
}
