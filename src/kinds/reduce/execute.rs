//! The steps on real files.

use super::{
    kernel::{Kernel, Walk},
    problem::{Problem, Scheme},
    steps::{Plan, Task},
};
use crate::{
    arrays::{
        Buffer, Dtype, Region,
        execute::{self, Run},
        lengths,
        turn::copy::copy,
    },
    base::{
        budget::Budget,
        error::{Error, Result},
    },
    kind::Execution,
};

pub fn execute(problem: &Problem, scheme: &Scheme, run: Run, budget: &Budget) -> Result<Execution> {
    let turn = problem.turn();
    let (plan, kernel) = (Plan::new(problem, scheme, &turn), Kernel::new(problem));
    let compute = |task, buffers: &mut [Buffer]| compute(&plan, &kernel, task, buffers);
    execute::run(&problem.job, &plan.layouts(), || plan.steps_in(run.part()), compute, run, budget)
}

pub fn compute(plan: &Plan, kernel: &Kernel, task: Task, buffers: &mut [Buffer]) -> Result<()> {
    let problem = plan.problem;
    let used =
        |tile: &Region| (lengths(tile).iter().product::<u64>() * problem.accumulator_bytes().unwrap_or(0)) as usize;
    match (task, buffers) {
        (Task::Copy(task), [from, to]) => copy(&plan.turn, task, from, to),
        (Task::Clear { tile }, [sums]) => kernel.on_slabs().clear(&mut sums[..used(&tile)]),
        (Task::Add { slab, tile }, [from, sums]) => {
            let walk = Walk::new(problem.binning(), from, problem.itemsize(0), &slab, &tile);
            kernel.on_slabs().add(&walk, &mut sums[..used(&tile)]);
        }
        (Task::Merge { tile }, [more, sums]) => kernel.on_slabs().merge(&more[..used(&tile)], &mut sums[..used(&tile)]),
        (Task::Finish { tile }, [sums, to]) => kernel.on_slabs().finish(&sums[..used(&tile)], to),
        (Task::Reduce { level, block, tile }, [from, to, lanes]) => {
            let walk = Walk::new(&problem.binnings[level], from, problem.itemsize(level), &block, &tile);
            kernel.on_blocks().reduce(&walk, to, lanes);
        }
        _ => unreachable!("the replay has seen that each task has its buffers"),
    }
    if kernel.on_blocks().has_overflowed() {
        let dtype = Dtype::of(problem.types.written);
        return Err(Error::Input(format!("a sum does not fit {dtype}; `dtype: float64` would hold it, rounded")));
    }
    Ok(())
}
