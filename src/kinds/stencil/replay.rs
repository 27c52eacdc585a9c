//! The replay: which box of which version of which array each buffer and each file holds, event by event.
//!
//! From the stages' reaches and the boundaries it works out what each plane depends on, and looks for
//! that in the buffers. The [`Ledger`] counts time, bytes and memory, and has the rules that all array
//! kinds share. [`Work`] turns the points and slabs of each computation into the kernel's work. The sizes of the
//! window, of a strip and of a stored edge come with the steps; no strip is followed inside the window.

mod compute;
mod cone;
mod edges;
#[cfg(test)]
mod tests;
mod work;

use std::{fmt, ops::Range};

use compute::OpenTile;
use cone::Halos;
use edges::{EdgeFile, Stamps};
use work::Work;

use super::{
    problem::Problem,
    program::Value,
    scheme::Scheme,
    steps::{PhasePlan, Plan, Task},
};
use crate::{
    arrays::{
        Region,
        replay::{
            self as shared, Ledger,
            boxes::{Patchwork, slices, uncovered},
        },
        steps::{Step, Store},
    },
    base::metrics::Metrics,
    sim::{Halt, Log},
};

pub fn replay(problem: &Problem, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
    log.expect(fewest_events(problem, scheme))?;
    let plan = Plan::new(problem, scheme);
    replay_steps(problem, &plan, plan.steps(), log)
}

/// Each slab that is filled takes an event for every step, and one for its computation.
pub fn fewest_events(problem: &Problem, scheme: &Scheme) -> u128 {
    let stream = scheme.stream_axis;
    let thickest = scheme.tile[stream].next_multiple_of(problem.grain(Store::Output, stream));
    let cuts =
        |(axis, length): (usize, &u64)| length.div_ceil(if axis == stream { thickest } else { scheme.tile[axis] });
    let slabs: u128 = problem.shape.iter().enumerate().map(cuts).map(u128::from).product();
    slabs * u128::from(problem.steps + 1)
}

pub fn replay_steps(
    problem: &Problem,
    plan: &Plan,
    steps: impl Iterator<Item = Step<Task>>,
    log: &mut Log,
) -> Result<Metrics, Halt> {
    let mut state = State::new(problem, plan);
    let mut ledger = Ledger::new(&problem.job, &plan.scratch, 1);
    plan.phases.iter().filter_map(|phase| phase.edge_file).for_each(|file| ledger.allow_rereading(file));
    for step in steps {
        // The ledger needs a computation's work, and vouches for a transfer's buffer and region.
        let work = match &step {
            Step::Compute { task, buffers } => state.compute(task, buffers).map_err(|broken| broken.log(log))?,
            _ => 0,
        };
        ledger.step(&step, shared::Work::Filling(work), log)?;
        match step {
            Step::Pass(pass) => state.begin_pass(&pass.buffers, pass.overlapped),
            Step::Read { from, region, buffer } => {
                state.read(from, region, buffer).map_err(|broken| broken.log(log))?
            }
            Step::Write { buffer, to, region } => state.write(buffer, to, region).map_err(|broken| broken.log(log))?,
            Step::Compute { task: Task::Open { phase, route, .. }, .. } => {
                ledger.set_work_rate(state.phases[phase].1.per_second);
                let PhasePlan { phase, segment, .. } = &plan.phases[phase];
                ledger.set_rounds(phase.tiling().rounds(problem, segment, &route, phase.slab(), phase.buffers));
            }
            Step::Compute { buffers, .. } => {
                if let Holding::Window(tile) = &state.buffers[buffers[0]].holds {
                    tile.route.steps.clone().try_for_each(|_| log.event())?;
                }
            }
        }
    }
    state.finish().map_err(|broken| broken.log(log))?;
    Ok(ledger.finish(log))
}

/// A rule, and how it was broken. Nothing that follows can be right, so the replay ends.
struct Broken(&'static str, String);

impl Broken {
    fn log(self, log: &mut Log) -> Halt {
        log.violation(self.0, None, || self.1);
        Halt::Broken
    }
}

/// An array at one time.
#[derive(Clone, Copy, PartialEq)]
enum Version {
    Input(usize),
    /// A stage's result in a step, counted from 0.
    Result {
        stage: usize,
        step: u64,
    },
}

impl Version {
    /// What a stage of this step means by a value.
    fn of(problem: &Problem, value: Value, step: u64) -> Self {
        match value {
            Value::Stage(stage) => Self::Result { stage, step },
            Value::Field(field) => match problem.program.carried[field] {
                Some(stage) if step > 0 => Self::Result { stage, step: step - 1 },
                _ => Self::Input(field),
            },
        }
    }

    fn name(self, problem: &Problem) -> impl fmt::Display {
        match self {
            Self::Input(field) => format!("the input `{}`", problem.fields[field].name),
            Self::Result { stage, step } => match problem.program.field_of(stage) {
                Some(field) => format!("`{}` after step {}", problem.fields[field].name, step + 1),
                None => format!("stage {stage} of step {}", step + 1),
            },
        }
    }
}

/// A box of one version, laid out in full, in the type of the store that it came from or is meant for.
#[derive(PartialEq)]
struct Slab {
    version: Version,
    store: Store,
    region: Region,
}

enum Holding {
    Nothing,
    Slab(Slab),
    /// A slab that is filled up to a plane.
    PartOfSlab(Slab, u64),
    Window(Box<OpenTile>),
    /// A stored edge, laid out for these positions of the front.
    Edge(Range<i64>, Stamps),
}

struct Buffer {
    bytes: u64,
    holds: Holding,
}

/// The parts of a scratch file that hold the version which was last written to it.
#[derive(Clone, Default)]
struct File {
    version: Option<Version>,
    written: Patchwork,
}

struct State<'a> {
    problem: &'a Problem,
    plan: &'a Plan<'a>,
    phases: Vec<(Halos, Work)>,
    is_overlapped: bool,
    buffers: Vec<Buffer>,
    scratch: Vec<File>,
    edge_file: EdgeFile,
    output: Patchwork,
}

impl<'a> State<'a> {
    fn new(problem: &'a Problem, plan: &'a Plan) -> Self {
        let phases = plan.phases.iter().map(|own| {
            let halos = Halos::new(problem, own.phase.stages.clone());
            let work = Work::new(problem, &own.phase, &own.window.strip, own.window.stretches, &halos);
            (halos, work)
        });
        Self {
            problem,
            plan,
            phases: phases.collect(),
            is_overlapped: false,
            buffers: Vec::new(),
            scratch: vec![File::default(); plan.scratch.len()],
            edge_file: EdgeFile::default(),
            output: Patchwork::default(),
        }
    }

    fn begin_pass(&mut self, sizes: &[u64], is_overlapped: bool) {
        self.buffers = sizes.iter().map(|&bytes| Buffer { bytes, holds: Holding::Nothing }).collect();
        self.edge_file.begin_pass();
        self.is_overlapped = is_overlapped;
    }

    fn holds_edges(&self, store: Store) -> bool {
        self.plan.phases.iter().any(|phase| phase.edge_file.map(Store::Scratch) == Some(store))
    }

    fn read(&mut self, store: Store, mut region: Region, buffer: usize) -> Result<(), Broken> {
        let version = match store {
            Store::Scratch(index) if self.holds_edges(store) => {
                self.buffers[buffer].holds = self.edge_file.read(index, &self.plan.scratch[index], &region, buffer)?;
                return Ok(());
            }
            Store::Scratch(index) => {
                let file = &self.scratch[index];
                let stale = || {
                    Broken("stale-halo", format!("{} is read from a file that lacks its latest step", slices(&region)))
                };
                file.version.filter(|_| uncovered(&region, &file.written.0).is_none()).ok_or_else(stale)?
            }
            Store::Input(field) => {
                // One point of a field stands for all of an axis along which it is broadcast.
                let lacking = self.problem.fields[field].lacking_axes;
                let side =
                    |(axis, &length): (usize, &u64)| match axis.checked_sub(lacking).map(|own| region[own].clone()) {
                        Some(side) if side.is_empty() || !self.problem.is_broadcast(store, axis) => side,
                        _ => 0..length,
                    };
                region = self.problem.shape.iter().enumerate().map(side).collect();
                Version::Input(field)
            }
            Store::Output => unreachable!("the ledger lets nothing read an output"),
        };
        self.buffers[buffer].holds = Holding::Slab(Slab { version, store, region });
        Ok(())
    }

    fn write(&mut self, buffer: usize, store: Store, region: Region) -> Result<(), Broken> {
        let (problem, holds, name) = (self.problem, &self.buffers[buffer].holds, slices(&region));
        if let Store::Scratch(index) = store
            && self.holds_edges(store)
        {
            return self.edge_file.write(index, &self.plan.scratch[index], &region, buffer, holds);
        }
        let (place, own) = region.split_at(region.len() - problem.shape.len());
        let version = match holds {
            Holding::Slab(slab) if slab.region == own && slab.store == store => slab.version,
            _ => {
                return Err(Broken(
                    "unfinished",
                    format!("{name} is written from a buffer that was not filled for it"),
                ));
            }
        };
        let written = if store == Store::Output {
            let is_due = matches!(version, Version::Result { stage, step } if problem.place_in_output(stage, step + 1).as_deref() == Some(place));
            if !is_due {
                return Err(Broken(
                    "unfinished",
                    format!("{} does not belong in {name} of the output", version.name(problem)),
                ));
            }
            &mut self.output
        } else {
            let Store::Scratch(index) = store else { unreachable!("the ledger lets nothing write an input") };
            if self.scratch[index].version != Some(version) {
                self.scratch[index] = File { version: Some(version), written: Patchwork::default() };
            }
            &mut self.scratch[index].written
        };
        let twice =
            || Broken("written-twice", format!("some of {name} of {} was written before", version.name(problem)));
        written.add(region).then_some(()).ok_or_else(twice)
    }

    fn finish(&self) -> Result<(), Broken> {
        let gap = uncovered(&self.problem.job.output.layout.whole(), &self.output.0);
        gap.map_or(Ok(()), |gap| Err(Broken("unwritten", format!("{} of the output is never written", slices(&gap)))))
    }
}
