//! The steps on real files.

use super::Problem;
use crate::{
    arrays::{
        Buffer,
        execute::{self, Run},
        turn::{Scheme, copy::copy, steps::Plan},
    },
    base::{budget::Budget, error::Result},
    kind::Execution,
};

pub fn execute(problem: &Problem, scheme: &Scheme, run: Run, budget: &Budget) -> Result<Execution> {
    let plan = Plan::new(problem, scheme);
    let kernel = |task, buffers: &mut [Buffer]| {
        let [from, to] = buffers else { unreachable!("the replay has seen that a copy has two buffers") };
        copy(&plan, task, from, to);
        Ok(())
    };
    execute::run(&problem.job, &plan.layouts(), || plan.steps_in(run.part()), kernel, run, budget)
}
