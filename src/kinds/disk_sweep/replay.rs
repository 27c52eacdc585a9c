//! The verifier: a discrete-event simulation of the disk, the buffers and the kernel.
//!
//! It follows the pattern through a whole cycle and one sweep more, and counts what happens. It
//! shares no formula with the solver, so what the two both work out is repeated on purpose.
//!
//! A scheme can break the rules `block-fit`, `track-fit`, `edge-fit`, `edge-address`, `depth`,
//! `kernel-overrun`, `collision`, `memory`, `disk-capacity` and `max-latency`. The replay then goes
//! on as if the step had worked, so that each fault is named and none causes another.
//!
//! Nor does it trust the steps. Only a faulty timetable can break these:
//!
//! | Rule | Broken by |
//! |---|---|
//! | `wrong-record` | a read, or the end of the replay, that finds a record out of its place |
//! | `stale-record` | a read of a record that the sweep before did not write |
//! | `missing-input` | a kernel without its block or one of its four neighbours' edges |
//! | `early-write` | a write of a buffer that is not yet up to date |
//! | `stray-step` | a step that is out of order, repeated, or no part of the sweep |
//! | `incomplete` | a sweep that leaves a step out |

mod buffers;
mod checklist;
mod disk;
mod fit;
mod groups;
mod heads;
mod tally;
#[cfg(test)]
mod tests;

use self::{buffers::Buffers, checklist::Checklist, disk::Disk, fit::Sizes, heads::Heads, tally::Tally};
use super::{
    problem::{Problem, Scheme},
    steps::{Action, Step, Steps, Sweep, lap_slots},
};
use crate::{
    base::{
        exact::{approx, ratio},
        metrics::Metrics,
    },
    sim::{Clock, Halt, Log, Mark, Queue, Tick},
};

/// Runs any admitted scheme, logs the rules that it breaks and returns what it counted.
pub fn replay(problem: &Problem, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
    follow(problem, scheme, steps(problem, scheme), log)
}

/// One cycle of the pattern, and the sweep that opens the next.
fn steps<'a>(problem: &'a Problem, scheme: &'a Scheme) -> impl Iterator<Item = Step> + 'a {
    Steps::new(problem, scheme).take_while(|step| step.sweep <= problem.sweeps.0.len())
}

fn follow(
    problem: &Problem,
    scheme: &Scheme,
    steps: impl Iterator<Item = Step>,
    log: &mut Log,
) -> Result<Metrics, Halt> {
    let sweeps: Vec<_> = (0..=problem.sweeps.0.len()).map(|number| Sweep::new(problem, scheme, number)).collect();
    let slot_revolutions = ratio(scheme.joined_tracks, lap_slots(scheme));
    let revolution = problem.machine.disk.revolution.as_ref();
    log.clock(Clock::Slots { seconds: revolution.map(|time| approx(&(&time.0 * slot_revolutions))) });
    fit::check(problem, scheme, &sweeps, log);
    log.expect(sweeps.iter().map(checklist::steps_due).sum())?;

    let mut replay = Replay::new(problem, scheme, &sweeps, log)?;
    for step in steps {
        replay.start(step)?;
    }
    replay.finish()
}

/// Something that happens after a step has started.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    End(Step),
    /// A kernel comes to its last points, which need the first edge of the next block.
    Reach(Step),
}

struct Replay<'a> {
    problem: &'a Problem,
    scheme: &'a Scheme,
    sweeps: &'a [Sweep],
    log: &'a mut Log,
    /// The number of the sweep under way.
    sweep: usize,
    now: Tick,
    complete: bool,
    events: Queue<Event>,
    checklist: Checklist,
    heads: Heads,
    disk: Disk,
    buffers: Buffers,
    tally: Tally,
}

impl<'a> Replay<'a> {
    fn new(problem: &'a Problem, scheme: &'a Scheme, sweeps: &'a [Sweep], log: &'a mut Log) -> Result<Self, Halt> {
        let sizes = Sizes::new(problem, scheme, &sweeps[0]);
        Ok(Self {
            problem,
            scheme,
            sweeps,
            sweep: 0,
            now: 0,
            complete: true,
            events: Queue::default(),
            checklist: Checklist::new(sweeps[0])?,
            heads: Heads::new(problem, &sizes),
            disk: Disk::new(scheme, sweeps)?,
            buffers: Buffers::new(scheme, sweeps[0], sizes, problem.machine.word.0, log),
            tally: Tally::new(problem, sweeps),
            log,
        })
    }

    fn start(&mut self, step: Step) -> Result<(), Halt> {
        self.log.event()?;
        if step.slot < self.now || !(self.sweep..self.sweeps.len()).contains(&step.sweep) {
            return Err(halt(self.log, "stray-step", &step, "is out of order"));
        }
        while self.sweep < step.sweep {
            self.turn(step.slot)?;
        }
        self.advance(step.slot)?;
        self.checklist.start(&step, self.log)?;
        self.buffers.start(&step, &self.checklist, self.log)?;
        let lane = if let Action::Kernel { .. } = step.action {
            self.events.push(step.slot + self.buffers.reach(), Event::Reach(step));
            "kernel"
        } else {
            self.heads.transfer(&step, self.log);
            self.disk.transfer(&step, self.log);
            "disk"
        };
        self.tally.count(&step, self.log);
        self.events.push(step.end(), Event::End(step));
        self.log.mark(|| span(lane, &step));
        Ok(())
    }

    /// Lets everything happen that is due by `slot`.
    fn advance(&mut self, slot: Tick) -> Result<(), Halt> {
        while let Some((_, event)) = self.events.pop_due(slot) {
            match event {
                Event::End(step) => {
                    self.checklist.end(&step);
                    self.buffers.end(&step, self.log);
                }
                Event::Reach(kernel) => self.buffers.reach_next_block(&kernel, &self.checklist, self.log)?,
            }
        }
        self.now = slot;
        Ok(())
    }

    fn close_sweep(&mut self) -> Result<(), Halt> {
        self.advance(Tick::MAX)?;
        self.complete &= self.checklist.is_complete(self.sweep, self.log);
        Ok(())
    }

    /// Ends one sweep, and begins the next at `slot`.
    fn turn(&mut self, slot: Tick) -> Result<(), Halt> {
        self.close_sweep()?;
        self.sweep += 1;
        let sweep = self.sweeps[self.sweep];
        self.checklist.restart(sweep);
        self.buffers.restart(sweep, Sizes::new(self.problem, self.scheme, &sweep), slot, self.log);
        Ok(())
    }

    fn finish(mut self) -> Result<Metrics, Halt> {
        self.close_sweep()?;
        if self.sweep + 1 < self.sweeps.len() {
            self.log.violation("incomplete", None, || format!("sweep {} never starts", self.sweep + 2));
            return Err(Halt::Broken);
        }
        if !self.complete {
            return Err(Halt::Broken);
        }
        self.disk.check_layout(self.log);
        Ok(self
            .tally
            .metrics(self.problem, self.scheme, self.log)
            .with("peak_memory_bytes", self.buffers.peak_bytes(self.problem.memory, self.log))
            .with("tracks", self.disk.tracks(self.problem.machine.disk.tracks.0, self.log)))
    }
}

fn span(lane: &str, step: &Step) -> Mark {
    Mark::Span {
        lane: lane.into(),
        activity: step.action.activity(),
        label: step.label(),
        during: step.slot..step.end(),
    }
}

/// Logs that `step` breaks a rule. `fault` ends a sentence whose subject is the step.
#[cold]
fn log_violation(log: &mut Log, rule: &'static str, step: &Step, fault: impl FnOnce() -> String) {
    log.violation(rule, Some(step.slot), || format!("in {}, {step} {}", step.when(), fault()));
}

/// Logs a fault after which the replay cannot go on.
#[cold]
fn halt(log: &mut Log, rule: &'static str, step: &Step, fault: &str) -> Halt {
    log_violation(log, rule, step, || fault.into());
    Halt::Broken
}

/// A table with an entry for each block or record. One too large to allocate is past any useful event limit.
fn table<T: Clone + Default>(entries: u64) -> Result<Vec<T>, Halt> {
    let entries = usize::try_from(entries).map_err(|_| Halt::EventLimit)?;
    let mut table = Vec::new();
    table.try_reserve_exact(entries).map_err(|_| Halt::EventLimit)?;
    table.resize(entries, T::default());
    Ok(table)
}
