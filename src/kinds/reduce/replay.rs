//! Follows every element from the input into its result, and believes nothing that a step says.
//!
//! The ledger counts time, bytes and memory, and the corner turn's tracker says which box of the input a buffer holds.
//! This keeps which elements each tile of accumulators has had, and which results a buffer holds.

mod members;
mod split;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, mem, ops::Range};

use itertools::izip;
use members::Members;

use super::{
    problem::{COPY, Problem, Scheme, Split},
    steps::{Plan, Task},
};
use crate::{
    arrays::{
        Region,
        replay::{Ledger, Work},
        steps::{Step, Store},
        timing::Rounds,
        turn::replay::{
            self as turning, Broken,
            cover::{Cover, Flaw},
            flawed, unwritten,
        },
        turn::steps::Task as CopyTask,
    },
    base::{format::plural, metrics::Metrics},
    sim::{Halt, Log},
};

pub fn replay(problem: &Problem, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
    let turn = problem.turn();
    let plan = Plan::new(problem, scheme, &turn);
    log.expect(plan.fewest_steps() * (1 + problem.rank() as u128))?;
    follow(&plan, plan.steps(), log)
}

pub fn follow(plan: &Plan, steps: impl Iterator<Item = Step<Task>>, log: &mut Log) -> Result<Metrics, Halt> {
    let job = &plan.problem.job;
    let mut ledger = Ledger::new(job, &plan.layouts(), plan.problem.work_per_second());
    let mut tracker = Tracker::new(plan);
    let mut rounds = rounds(plan).into_iter();
    for step in steps {
        ledger.step(&step, work(plan, &step), log)?;
        if let Step::Pass(_) = step {
            ledger.set_rounds(rounds.next().unwrap_or(Rounds::ONE));
        }
        (0..plan.problem.rank()).try_for_each(|_| log.event())?;
        tracker.step(step).map_err(|broken| broken.reject(log))?;
    }
    tracker.finish().map_err(|broken| broken.reject(log))?;
    Ok(ledger.finish(log))
}

/// Those of each pass in turn.
fn rounds(plan: &Plan) -> Vec<Rounds> {
    let (problem, scheme) = (plan.problem, plan.scheme);
    let mut rounds: Vec<Rounds> = turning::rounds(&plan.turn).collect();
    if let Some((last, stage)) = rounds.last_mut().zip(plan.turn.stages.last()).filter(|_| !problem.is_pyramid()) {
        *last = problem.rounds_into_tiles(*last, &stage.block);
    }
    rounds.extend(scheme.stream.iter().map(|stream| problem.rounds_of(&problem.normal(stream))));
    rounds.extend(
        scheme.later_passes().map(|(levels, pass)| problem.rounds_from(levels.start, &pass.block, pass.buffers)),
    );
    rounds
}

/// What a step asks of the processor, in sixteenths of a byte copied.
fn work(plan: &Plan, step: &Step<Task>) -> Work {
    let problem = plan.problem;
    let bytes = |level: usize, region: &Region| u128::from(volume(region)) * u128::from(problem.itemsize(level));
    let Step::Compute { task, .. } = step else { return Work::Filling(0) };
    match task {
        Task::Copy(copy) => turning::work(plan.turn.problem, copy, COPY),
        Task::Clear { .. } => Work::Filling(0),
        Task::Add { slab, .. } => Work::Filling(bytes(0, slab) * problem.effort()),
        Task::Merge { tile } => {
            Work::Filling(u128::from(volume(tile)) * u128::from(problem.accumulator_bytes().unwrap_or(0)) * COPY)
        }
        Task::Finish { tile } => Work::Emptying(bytes(1, tile) * COPY),
        Task::Reduce { level, block, .. } => Work::Emptying(problem.binnings.get(*level).map_or(0, |binning| {
            let in_use = izip!(block, &binning.0).map(|(range, axis)| range.start..range.end.min(axis.extent));
            bytes(*level, &in_use.collect()) * problem.effort() + bytes(level + 1, &binning.bins_of(block)) * COPY
        })),
    }
}

#[derive(Debug)]
enum Held {
    Nothing,
    /// A whole box of a level.
    Box(usize, Region),
    /// The accumulators of a tile, and the elements that they have had, by their ranks among the tile's.
    Sums(Region, Cover),
    /// Accumulators from this region of a split stream's scratch.
    Stretch(Region),
    /// A box of a level, and those of its results that are there.
    Part(usize, Region, Cover),
}

struct Tracker<'a> {
    problem: &'a Problem,
    turn: turning::Tracker<'a>,
    sizes: Vec<u64>,
    held: Vec<Held>,
    members: Members<'a>,
    /// What has been written of each array of the output.
    output: Vec<Cover>,
    /// The scratch files that are not the turn's, each with its level and what has been written of it.
    waiting: HashMap<usize, (usize, Cover)>,
    /// With what has been written of its scratch file.
    split: Option<(Split, Cover)>,
}

impl<'a> Tracker<'a> {
    fn new(plan: &'a Plan) -> Self {
        let problem = plan.problem;
        let waiting =
            plan.levels_in_scratch().into_iter().map(|level| (level, Cover::new(problem.in_scratch(level).elements())));
        Self {
            problem,
            turn: turning::Tracker::new(plan.turn.problem, &plan.turn.scratch),
            sizes: Vec::new(),
            held: Vec::new(),
            members: Members::new(problem),
            split: plan.scheme.split.map(|split| (split, Cover::new(split.scratch(problem).elements()))),
            output: problem.job.output.arrays().iter().map(|array| Cover::new(array.elements())).collect(),
            waiting: (plan.turn.scratch.len()..).zip(waiting).collect(),
        }
    }

    fn step(&mut self, step: Step<Task>) -> Result<(), Broken> {
        match step {
            Step::Pass(pass) => {
                self.sizes = pass.buffers.clone();
                self.held = self.sizes.iter().map(|_| Held::Nothing).collect();
                self.turn.step(Step::Pass(pass))
            }
            Step::Read { from: Store::Scratch(_), region, buffer } if self.split.is_some() => {
                self.fetch_stretch(region, buffer)
            }
            Step::Write { buffer, to: Store::Scratch(_), region } if self.split.is_some() => {
                self.save_stretch(buffer, region)
            }
            Step::Read { from: Store::Scratch(file), region, buffer } if self.waiting.contains_key(&file) => {
                self.fetch(file, region, buffer)
            }
            Step::Write { buffer, to: Store::Scratch(file), region } if self.waiting.contains_key(&file) => {
                self.put_aside(buffer, file, region)
            }
            Step::Read { from, region, buffer } => self.turn_step(Step::Read { from, region, buffer }),
            Step::Write { buffer, to: Store::Output, region } => self.save(buffer, region),
            Step::Write { buffer, to, region } => self.turn.step(Step::Write { buffer, to, region }),
            Step::Compute { task, buffers } => match (task, &buffers[..]) {
                (Task::Copy(task), _) => self.turn_step(Step::Compute { task, buffers }),
                (Task::Clear { tile }, &[sums]) => self.clear(sums, tile),
                (Task::Add { slab, tile }, &[from, sums]) => self.add(from, sums, &slab, &tile),
                (Task::Merge { tile }, &[from, sums]) => self.merge(from, sums, &tile),
                (Task::Finish { tile }, &[sums, to]) => self.results(sums, to, tile),
                (Task::Reduce { level, block, tile }, &[from, to, lanes]) => {
                    self.set(lanes, self.problem.lane_bytes().into(), Held::Nothing)?;
                    self.reduce(from, to, level, &block, tile)
                }
                (task, _) => {
                    Err(Broken("buffer", format!("{task:?} cannot take {}", plural(buffers.len() as u64, "buffer"))))
                }
            },
        }
    }

    /// A step of the corner turn, which changes its last buffer.
    fn turn_step(&mut self, step: Step<CopyTask>) -> Result<(), Broken> {
        let changed = step.buffers().last().copied();
        self.turn.step(step)?;
        if let Some(buffer) = changed {
            self.held[buffer] = self.turn.block_in(buffer).map_or(Held::Nothing, |block| Held::Box(0, block.clone()));
        }
        Ok(())
    }

    fn clear(&mut self, sums: usize, tile: Region) -> Result<(), Broken> {
        self.check_within(1, &tile)?;
        let Some(accumulator) = self.problem.accumulator_bytes() else {
            return Err(Broken("whole-windows", "this statistic has no accumulators".into()));
        };
        let (bytes, elements) = (u128::from(volume(&tile)) * u128::from(accumulator), self.members.count(&tile));
        self.set(sums, bytes, Held::Sums(tile, Cover::new(elements)))
    }

    fn add(&mut self, from: usize, sums: usize, slab: &Region, tile: &Region) -> Result<(), Broken> {
        self.check_holds(from, 0, slab)?;
        let added = match &mut self.held[sums] {
            Held::Sums(held, added) if held == tile => added,
            _ => return Err(self.wrong_source(sums, format!("the accumulators of {tile:?}"))),
        };
        let stray = || Broken("wrong-source", format!("{slab:?} is added to {tile:?}, where not all of it belongs"));
        added.add(self.members.ranks(tile, slab).ok_or_else(stray)?).map_err(|flaw| match flaw {
            Flaw::Twice => Broken("counted-twice", format!("some of {slab:?} is added a second time")),
            other => flawed(other, slab, "a tile"),
        })
    }

    fn results(&mut self, sums: usize, to: usize, tile: Region) -> Result<(), Broken> {
        match &self.held[sums] {
            Held::Sums(held, Cover { missing: 0, .. }) if *held == tile => {
                self.set(to, self.bytes(1, &tile), Held::Box(1, tile))
            }
            Held::Sums(held, Cover { missing, .. }) if *held == tile => {
                Err(Broken("incomplete", format!("{tile:?} is finished without {}", plural(*missing, "element"))))
            }
            _ => Err(self.wrong_source(sums, format!("the accumulators of {tile:?}"))),
        }
    }

    fn reduce(&mut self, from: usize, to: usize, level: usize, block: &Region, tile: Region) -> Result<(), Broken> {
        self.check_holds(from, level, block)?;
        self.check_within(level + 1, &tile)?;
        let binning = &self.problem.binnings[level];
        for (axis, range) in izip!(&binning.0, block) {
            let is_edge = |index: u64| index.is_multiple_of(axis.grain()) || index >= axis.extent;
            let skips_groups = axis.groups.is_some() && range.is_empty() && axis.extent > 0;
            if !is_edge(range.start) || !is_edge(range.end) || skips_groups {
                return Err(Broken("whole-windows", format!("{block:?} is reduced, and cuts a window or a group")));
            }
        }
        let results = binning.bins_of(block);
        if !izip!(&results, &tile).all(|(results, tile)| tile.start <= results.start && results.end <= tile.end) {
            return Err(Broken("bounds", format!("the results {results:?} are put in {tile:?}")));
        }
        let mut there = match mem::replace(&mut self.held[to], Held::Nothing) {
            Held::Part(held_level, held, there) if (held_level, &held) == (level + 1, &tile) => there,
            _ => Cover::new(volume(&tile)),
        };
        there.add(results.clone()).map_err(|flaw| flawed(flaw, &results, "a tile"))?;
        let bytes = self.bytes(level + 1, &tile);
        self.set(
            to,
            bytes,
            if there.missing == 0 { Held::Box(level + 1, tile) } else { Held::Part(level + 1, tile, there) },
        )
    }

    fn save(&mut self, buffer: usize, mut stored: Region) -> Result<(), Broken> {
        let (array, level) = match self.problem.is_pyramid() {
            true => [stored.remove(0).start as usize; 2].into(),
            false => (0, 1),
        };
        self.check_holds(buffer, level, &self.problem.results_in(&stored))?;
        self.turn.check_rotation(1, buffer)?;
        self.output[array].add(stored.clone()).map_err(|flaw| flawed(flaw, &stored, "the output"))
    }

    fn put_aside(&mut self, buffer: usize, file: usize, region: Region) -> Result<(), Broken> {
        self.check_holds(buffer, self.waiting[&file].0, &region)?;
        self.turn.check_rotation(1, buffer)?;
        let (_, written) = self.waiting.get_mut(&file).expect("the file is a level's");
        written.add(region.clone()).map_err(|flaw| flawed(flaw, &region, "scratch"))
    }

    fn fetch(&mut self, file: usize, region: Region, buffer: usize) -> Result<(), Broken> {
        let (level, Cover { missing, .. }) = self.waiting[&file];
        if missing > 0 {
            return Err(unwritten(missing, &format!("level {level} in scratch, which is now read,")));
        }
        self.turn.check_rotation(0, buffer)?;
        self.set(buffer, self.bytes(level, &region), Held::Box(level, region))
    }

    fn finish(&self) -> Result<(), Broken> {
        match self.output.iter().map(|array| array.missing).sum() {
            0 => Ok(()),
            missing => Err(unwritten(missing, "the output")),
        }
    }

    /// Puts something of this many bytes in a buffer.
    fn set(&mut self, buffer: usize, bytes: u128, held: Held) -> Result<(), Broken> {
        let size = self.sizes[buffer];
        // A size that saturates is far over any cap, which the ledger has said.
        if bytes > size.into() && size < u64::MAX {
            return Err(Broken("buffer", format!("a step needs {bytes} bytes, and buffer {buffer} has {size}")));
        }
        self.turn.forget(buffer);
        self.held[buffer] = held;
        Ok(())
    }

    fn bytes(&self, level: usize, region: &Region) -> u128 {
        u128::from(volume(region)) * u128::from(self.problem.itemsize(level))
    }

    fn check_within(&self, level: usize, tile: &Region) -> Result<(), Broken> {
        let is_inside = |(range, length): (&Range<u64>, u64)| range.start <= range.end && range.end <= length;
        let exists = level <= self.problem.binnings.len() && tile.len() == self.problem.rank();
        if exists && izip!(tile, self.problem.shape(level)).all(is_inside) {
            return Ok(());
        }
        Err(Broken("bounds", format!("{tile:?} is no tile of level {level}")))
    }

    fn check_holds(&self, buffer: usize, level: usize, region: &Region) -> Result<(), Broken> {
        match &self.held[buffer] {
            Held::Box(held_level, held) if (*held_level, held) == (level, region) => Ok(()),
            _ => Err(self.wrong_source(buffer, format!("{region:?} of level {level}"))),
        }
    }

    fn wrong_source(&self, buffer: usize, wanted: String) -> Broken {
        let held = match &self.held[buffer] {
            Held::Nothing => "no whole box".into(),
            Held::Box(level, region) => format!("{region:?} of level {level}"),
            Held::Stretch(region) => format!("the accumulators {region:?} from scratch"),
            Held::Sums(tile, _) => format!("the accumulators of {tile:?}"),
            Held::Part(level, tile, there) => {
                format!("{tile:?} of level {level} less {}", plural(there.missing, "result"))
            }
        };
        Broken("wrong-source", format!("a step takes {wanted} from buffer {buffer}, which holds {held}"))
    }
}

fn volume(region: &Region) -> u64 {
    region.iter().map(|range| range.end.saturating_sub(range.start)).product()
}
