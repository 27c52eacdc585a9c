//! Checks that each call has every point that it needs, and believes nothing that a step says.
//!
//! The ledger counts time, bytes and memory, and the corner turn's tracker says which box a turn has put in a buffer.
//! This keeps what was read into each buffer, walks the calls, and sees each result written once.

use std::{collections::BTreeSet, ops::Range};

use itertools::{Itertools, iproduct, izip};

use super::{
    problem::{Axis, Problem, Scheme},
    steps::{Plan, Task},
};
use crate::{
    arrays::{
        Region, lengths, per_second,
        replay::{Ledger, Work},
        steps::{Pass, Step, Store},
        tiles,
        timing::Rounds,
        turn::{
            replay::{self as turning, Broken, cover::Cover, flawed, unwritten},
            steps::Task as CopyTask,
        },
    },
    base::metrics::Metrics,
    sim::{Halt, Log},
};

pub fn replay(problem: &Problem, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
    let turn = problem.turn();
    let plan = Plan::new(problem, scheme, &turn);
    follow(&plan, plan.steps(), log)
}

pub fn follow(plan: &Plan, steps: impl Iterator<Item = Step<Task>>, log: &mut Log) -> Result<Metrics, Halt> {
    let job = &plan.problem.job;
    let mut ledger = Ledger::new(job, &plan.layouts(), u128::from(job.cores()) * per_second(&job.machine.core.copy));
    let mut tracker = Tracker {
        plan,
        turn: turning::Tracker::new(plan.turn.problem, &plan.turn.scratch),
        pass: Pass::default(),
        held: Vec::new(),
        last_used: Vec::new(),
        output: Cover::new(job.output.layout.elements()),
    };
    let mut rounds = turning::rounds(&plan.turn);
    for step in steps {
        if let Step::Compute { task: Task::Calls { block, parts }, .. } = &step {
            let mut boxes = parts.iter().chain([block]);
            boxes.try_for_each(|region| check_bounds(&plan.problem.axes, region)).map_err(|it| it.reject(log))?;
        }
        let work = match &step {
            Step::Compute { task: Task::Copy(copy), .. } => turning::work(plan.turn.problem, copy, 1),
            Step::Compute { task: Task::Calls { block, .. }, .. } => {
                Work::Emptying(call_points(plan, block).sum::<u128>() * plan.problem.point_price())
            }
            _ => Work::Filling(0),
        };
        ledger.step(&step, work, log)?;
        if let Step::Pass(_) = step {
            ledger.set_rounds(rounds.next().unwrap_or(Rounds::ONE));
        }
        tracker.step(step).map_err(|broken| broken.reject(log))?;
    }
    match tracker.output.missing {
        0 => Ok(ledger.finish(log)),
        missing => Err(unwritten(missing, "the output").reject(log)),
    }
}

/// The points of each call of a block, with its halo.
fn call_points(plan: &Plan, block: &Region) -> impl Iterator<Item = u128> {
    let side = |(axis, range): (&Axis, Range<u64>)| u128::from(axis.depth + (range.end - range.start) + axis.depth);
    tiles(block.clone(), plan.scheme.call.clone()).map(move |call| izip!(&plan.problem.axes, call).map(side).product())
}

fn check_bounds(axes: &[Axis], region: &Region) -> Result<(), Broken> {
    let is_inside = |(axis, range): (&Axis, &Range<u64>)| !range.is_empty() && range.end <= axis.length;
    if region.len() == axes.len() && izip!(axes, region).all(is_inside) {
        Ok(())
    } else {
        Err(Broken("bounds", format!("calls take {region:?}, which is no box of the input")))
    }
}

struct Tracker<'a> {
    plan: &'a Plan<'a>,
    turn: turning::Tracker<'a>,
    pass: Pass,
    /// The box of an input or of the output that each buffer holds.
    held: Vec<Option<(Store, Region)>>,
    /// The buffers of the last block's calls.
    last_used: Vec<usize>,
    output: Cover,
}

impl Tracker<'_> {
    fn step(&mut self, step: Step<Task>) -> Result<(), Broken> {
        let is_turn = self.plan.scheme.passes.len() > 1;
        match step {
            Step::Pass(pass) => {
                (self.held, self.pass) = (vec![None; pass.buffers.len()], pass.clone());
                self.last_used.clear();
                self.turn.step(Step::Pass(pass))
            }
            Step::Read { from, region, buffer } if is_turn => self.turn_step(Step::Read { from, region, buffer }),
            Step::Read { from, region, buffer } => self.fill(buffer, from, region),
            Step::Compute { task: Task::Copy(task), buffers } => self.turn_step(Step::Compute { task, buffers }),
            Step::Compute { task: Task::Calls { block, parts }, buffers } => self.calls(&block, &parts, buffers),
            Step::Write { buffer, to: Store::Output, region } => {
                self.check_holds(buffer, Store::Output, &region)?;
                self.output.add(region.clone()).map_err(|flaw| flawed(flaw, &region, "the output"))
            }
            Step::Write { buffer, to, region } => self.turn.step(Step::Write { buffer, to, region }),
        }
    }

    /// A step of the corner turn, which changes its last buffer.
    fn turn_step(&mut self, step: Step<CopyTask>) -> Result<(), Broken> {
        let changed = step.buffers().last().copied();
        self.turn.step(step)?;
        if let Some(buffer) = changed {
            self.held[buffer] = self.turn.block_in(buffer).map(|block| (Store::Input(0), block.clone()));
        }
        Ok(())
    }

    /// In a pass that claims to overlap, a buffer cannot be filled for one block while the block before has it.
    fn fill(&mut self, buffer: usize, store: Store, region: Region) -> Result<(), Broken> {
        if self.pass.overlapped && self.last_used.contains(&buffer) {
            return Err(Broken("buffer", format!("a double-buffered pass refills buffer {buffer} while it is in use")));
        }
        self.turn.forget(buffer);
        self.held[buffer] = Some((store, region));
        Ok(())
    }

    fn calls(&mut self, block: &Region, parts: &[Region], buffers: Vec<usize>) -> Result<(), Broken> {
        let (problem, job) = (self.plan.problem, &self.plan.problem.job);
        let Some((&results, sources)) = buffers.split_last().filter(|it| it.1.len() == job.inputs.len() * parts.len())
        else {
            return Err(Broken("buffer", format!("the calls of {block:?} cannot take the buffers {buffers:?}")));
        };
        for ((input, part), &buffer) in iproduct!(0..job.inputs.len(), parts).zip(sources) {
            self.check_holds(buffer, Store::Input(input), part)?;
        }
        let is_cut = |(axis, range, &call): (&Axis, &Range<u64>, &u64)| {
            axis.is_whole && (*range != (0..axis.length) || call < axis.length)
        };
        if izip!(&problem.axes, block, &self.plan.scheme.call).any(is_cut) {
            return Err(Broken("whole-axes", format!("the calls of {block:?} cut an axis that must be whole")));
        }
        if !has_every_point(&problem.axes, block, parts) {
            return Err(Broken("halo", format!("{block:?} needs points that are not in {parts:?}")));
        }
        let at_once: u128 = call_points(self.plan, block).k_largest(job.cores() as usize).sum();
        if at_once * u128::from(problem.point_bytes) > self.pass.private.into() {
            return Err(Broken("memory", format!("the calls of {block:?} take more than their pass sets aside")));
        }
        let region = problem.results_of(block);
        let bytes = lengths(&region).iter().product::<u64>() * job.output.layout.itemsize;
        if bytes > self.pass.buffers[results] {
            return Err(Broken("buffer", format!("the results of {block:?} overflow buffer {results}")));
        }
        self.fill(results, Store::Output, region)?;
        self.last_used = buffers;
        Ok(())
    }

    fn check_holds(&self, buffer: usize, store: Store, region: &Region) -> Result<(), Broken> {
        match &self.held[buffer] {
            Some(held) if (held.0, &held.1) == (store, region) => Ok(()),
            held => Err(Broken(
                "wrong-source",
                format!("a step takes {region:?} of {store:?} from buffer {buffer}, which holds {held:?}"),
            )),
        }
    }
}

/// Whether each point of a padded block lies in some part. Points that lie in the same parts are checked as one.
fn has_every_point(axes: &[Axis], block: &Region, parts: &[Region]) -> bool {
    let mut classes = BTreeSet::from([vec![true; parts.len()]]);
    for (index, (axis, range)) in izip!(axes, block).enumerate() {
        let (start, end, depth) = (range.start as i64, range.end as i64, axis.depth as i64);
        let halo = (start - depth..start).chain(end..end + depth);
        let halo = halo.filter_map(|point| axis.boundary.source(point, axis.length as i64)).map(|point| point as u64);
        // Inside the block, a point can only be missing at its start or where a part ends.
        let inside = parts.iter().map(|part| part[index].end).chain([range.start]).filter(|it| range.contains(it));
        let holders = |point| parts.iter().map(|part| part[index].contains(&point)).collect_vec();
        let own: BTreeSet<_> = halo.chain(inside).map(holders).collect();
        classes =
            iproduct!(&classes, &own).map(|(one, other)| izip!(one, other).map(|(a, b)| a & b).collect()).collect();
    }
    classes.iter().all(|holders| holders.contains(&true))
}
