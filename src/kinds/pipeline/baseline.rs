//! The usual first try: the nodes that the mean load suggests, and two buffers in every pool.

use super::{
    model::Stream,
    problem::{Buffers, MAX_NODES, Mode, Problem},
    recurrence::{BudgetSpent, steady_state_within},
};
use crate::base::{
    budget::Budget,
    exact::{Exact, json},
};

const DOUBLE: Buffers = Buffers { input: 2, node_in: 2, node_out: 2, turn: 2, output: 2 };

pub struct Trial {
    pub mode: Mode,
    pub nodes: Exact,
    /// Whatever the limits on memory and delay. Unknown if there are too many nodes or the budget ran out.
    pub loses_data: Option<bool>,
    /// Why it is no alternative to our scheme, as the end of a sentence.
    pub fault: Option<&'static str>,
}

impl Trial {
    pub fn new(problem: &Problem, budget: &Budget) -> Self {
        let stream = Stream::new(problem);
        let (mode, nodes) = (problem.mode.unwrap_or(Mode::Local), stream.mean_load());
        let check_budget = || {
            let out_of_time = budget.time_left().is_some_and(|left| left.is_zero());
            if out_of_time || budget.is_interrupted() { Err(BudgetSpent) } else { Ok(()) }
        };
        let model = json(&nodes).as_u64().filter(|&nodes| nodes <= MAX_NODES).map(|nodes| stream.model(mode, nodes));
        let tried = model.and_then(|model| {
            let buffers = Buffers { turn: if model.turns == 0 { 0 } else { DOUBLE.turn }, ..DOUBLE };
            Some((steady_state_within(&model, &buffers, None, check_budget).ok()?, model.peak_bytes(&buffers)))
        });
        let fault = match tried {
            None => Some("it was not tried"),
            Some((None, _)) => Some("with two buffers in every pool it loses data"),
            Some((_, bytes)) if bytes > problem.memory.into() => Some("two buffers in every pool do not fit `memory`"),
            Some((Some(steady), _)) if problem.max_delay.is_some_and(|limit| steady.delay as u128 > limit) => {
                Some("with two buffers in every pool it passes `max_delay`")
            }
            Some(_) => None,
        };
        Self { mode, nodes, loses_data: tried.map(|(steady, _)| steady.is_none()), fault }
    }
}
