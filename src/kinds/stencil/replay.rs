//! The replay: which region of which step each buffer and each file holds, event by event.
//!
//! From the kernel's depth and the boundary it works out what each plane depends on, and looks for
//! that in the buffers. The [`Ledger`] counts time, bytes and memory, and has the rules that all array
//! kinds share. [`Work`] turns the points and slabs of each computation into the kernel's work. The
//! window's size and a strip's sides come with the steps; no strip is followed inside the window.

mod boxes;
mod fronts;
#[cfg(test)]
mod tests;
mod work;

use std::ops::Range;

use boxes::{Patchwork, points, slices, uncovered};
use fronts::Fronts;
use work::{Done, Work};

use super::{
    problem::{MAX_FUSED_STEPS, Problem, Scheme},
    steps::{self, Advance, Task},
};
use crate::{
    arrays::{
        Region,
        replay::Ledger,
        steps::{Step, Store},
    },
    base::metrics::Metrics,
    sim::{Halt, Log},
};

pub fn replay(problem: &Problem, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
    // Each slab of the output takes an event for every step, one for its computation and one for its write.
    let stream = scheme.stream_axis;
    let thickest = scheme.tile[stream].next_multiple_of(problem.output().grain()[stream]);
    let cuts =
        |(axis, length): (usize, &u64)| length.div_ceil(if axis == stream { thickest } else { scheme.tile[axis] });
    let slabs: u128 = problem.shape().iter().enumerate().map(cuts).map(u128::from).product();
    log.expect(slabs * u128::from(problem.steps + 2))?;
    replay_steps(problem, scheme, steps::steps(problem, scheme), log)
}

fn replay_steps(
    problem: &Problem,
    scheme: &Scheme,
    steps: impl Iterator<Item = Step<Task>>,
    log: &mut Log,
) -> Result<Metrics, Halt> {
    let scratch = steps::scratch(problem, scheme);
    let work = Work::new(problem, scheme, &steps::strip(problem, scheme));
    let mut ledger = Ledger::new(&problem.job, &scratch, work.per_second());
    let mut state = State {
        problem,
        work,
        stream: scheme.stream_axis,
        buffers: Vec::new(),
        scratch: vec![File::default(); scratch.len()],
        output: File { step: problem.steps, ..File::default() },
    };
    for step in steps {
        // The ledger needs a computation's work, and vouches for a transfer's buffer and region.
        let work = match &step {
            Step::Compute { task, buffers } => state.compute(task, buffers).map_err(|broken| broken.log(log))?,
            _ => 0,
        };
        ledger.step(&step, work, log)?;
        match step {
            Step::Pass(pass) if pass.overlapped && scheme.buffers == 1 => {
                return Err(Broken(
                    "buffer",
                    "with one buffer each way, the disk and the kernel cannot overlap".into(),
                )
                .log(log));
            }
            Step::Pass(pass) => state.start_pass(&pass.buffers),
            Step::Read { from, region, buffer } => {
                state.read(from, region, buffer).map_err(|broken| broken.log(log))?
            }
            Step::Write { buffer, to, region } => state.write(buffer, to, region).map_err(|broken| broken.log(log))?,
            Step::Compute { buffers, .. } => {
                if let Holding::Window(fronts) = &state.buffers[buffers[0]].holds {
                    fronts.steps.clone().try_for_each(|_| log.event())?;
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

enum Holding {
    Nothing,
    /// A box of one step, laid out in full and filled in up to a plane.
    Slab {
        step: u64,
        region: Region,
        filled: u64,
    },
    Window(Fronts),
}

struct Buffer {
    bytes: u64,
    holds: Holding,
}

/// The parts of a file that hold one step.
#[derive(Clone, Default)]
struct File {
    step: u64,
    written: Patchwork,
}

struct State<'a> {
    problem: &'a Problem,
    work: Work,
    stream: usize,
    buffers: Vec<Buffer>,
    scratch: Vec<File>,
    output: File,
}

impl State<'_> {
    fn start_pass(&mut self, sizes: &[u64]) {
        self.buffers = sizes.iter().map(|&bytes| Buffer { bytes, holds: Holding::Nothing }).collect();
    }

    fn read(&mut self, from: Store, region: Region, buffer: usize) -> Result<(), Broken> {
        let file = match from {
            Store::Input(_) => None,
            Store::Scratch(index) => Some(&self.scratch[index]),
            Store::Output => Some(&self.output),
        };
        if let Some(gap) = file.and_then(|file| uncovered(&region, &file.written.0)) {
            return Err(Broken(
                "stale-halo",
                format!("{} is read from a file that lacks its latest step", slices(&gap)),
            ));
        }
        let (step, filled) = (file.map_or(0, |file| file.step), region[self.stream].end);
        self.buffers[buffer].holds = Holding::Slab { step, region, filled };
        Ok(())
    }

    fn write(&mut self, buffer: usize, to: Store, region: Region) -> Result<(), Broken> {
        let name = slices(&region);
        let unfinished =
            || Broken("unfinished", format!("{name} is written from a buffer that does not hold all of it"));
        let step = self.whole_slab(buffer, &region).ok_or_else(unfinished)?;
        let file = if let Store::Scratch(index) = to { &mut self.scratch[index] } else { &mut self.output };
        if file.step != step && to == Store::Output {
            return Err(Broken("unfinished", format!("{name} goes to the output after {step} of {} steps", file.step)));
        }
        if file.step != step {
            *file = File { step, ..File::default() };
        }
        let is_new = file.written.add(region);
        is_new
            .then_some(())
            .ok_or_else(|| Broken("written-twice", format!("some of {name} of step {step} was written before")))
    }

    fn finish(&self) -> Result<(), Broken> {
        let whole = self.problem.shape().iter().map(|&length| 0..length).collect();
        let gap = uncovered(&whole, &self.output.written.0);
        gap.map_or(Ok(()), |gap| Err(Broken("unwritten", format!("{} of the output is never written", slices(&gap)))))
    }

    /// The step of which a buffer holds exactly this box.
    fn whole_slab(&self, buffer: usize, wanted: &Region) -> Option<u64> {
        match &self.buffers[buffer].holds {
            Holding::Slab { step, region, filled } if region == wanted && *filled == region[self.stream].end => {
                Some(*step)
            }
            _ => None,
        }
    }

    /// Returns the work that the task takes.
    fn compute(&mut self, task: &Task, buffers: &[usize]) -> Result<u128, Broken> {
        let exist = buffers.iter().all(|&buffer| buffer < self.buffers.len());
        match (task, buffers) {
            (Task::Open { tile, steps }, &[window]) if exist => self.open(tile, steps, window).map(|()| 0),
            (Task::Advance(advance), &[window, slab, ref pieces @ ..])
                if exist && pieces.len() == advance.pieces.len() =>
            {
                let Holding::Window(mut fronts) = std::mem::replace(&mut self.buffers[window].holds, Holding::Nothing)
                else {
                    return Err(Broken("window", "planes are fed to a buffer that holds no open window".into()));
                };
                self.check_feed(&fronts, advance, pieces)?;
                let done = self.emit(&mut fronts, advance, slab)?;
                self.buffers[window].holds = Holding::Window(fronts);
                Ok(self.work.of(done, self.buffers[window].bytes))
            }
            _ => Err(Broken("buffer", format!("a computation cannot use the buffers {buffers:?}"))),
        }
    }

    fn open(&mut self, tile: &Region, steps: &Range<u64>, window: usize) -> Result<(), Broken> {
        let shape = self.problem.shape();
        let is_inside = tile.len() == shape.len()
            && tile.iter().zip(shape).all(|(side, &length)| side.start < side.end && side.end <= length)
            && tile[self.stream] == (0..shape[self.stream]);
        if !is_inside || steps.is_empty() || steps.end - steps.start > MAX_FUSED_STEPS {
            return Err(Broken("bounds", format!("{} is not a tile to take through steps {steps:?}", slices(tile))));
        }
        let fronts = Fronts::new(self.problem, self.stream, tile.clone(), steps.clone());
        let (need, bytes) =
            (fronts.least_points.saturating_mul(self.problem.itemsize().into()), self.buffers[window].bytes);
        // A size that saturated is far past any cap, which is the rule to report.
        if need > bytes.into() && bytes < u64::MAX {
            return Err(Broken(
                "window",
                format!("the window of {} needs {need} bytes, and has {bytes}", slices(tile)),
            ));
        }
        self.buffers[window].holds = Holding::Window(fronts);
        Ok(())
    }

    /// Checks that the planes which are fed come next, with all their halos, from the window's first step.
    fn check_feed(&self, fronts: &Fronts, advance: &Advance, buffers: &[usize]) -> Result<(), Broken> {
        let (Advance { feed, pieces, emit, .. }, first) = (advance, fronts.steps.start);
        if !follows(feed, fronts.unfed()) {
            let message = format!("planes {feed:?} are fed where the window waits for {:?}", fronts.unfed());
            return Err(Broken("missing-halo", message));
        }
        for (piece, &buffer) in pieces.iter().zip(buffers) {
            match self.whole_slab(buffer, piece) {
                Some(step) if step == first => {}
                Some(step) => {
                    return Err(Broken("stale-halo", format!("{} is of step {step}, not {first}", slices(piece))));
                }
                None => return Err(Broken("missing-halo", format!("buffer {buffer} does not hold {}", slices(piece)))),
            }
        }
        if let Some(gap) = fronts.sources(self.stream, feed).find_map(|source| uncovered(&source, pieces)) {
            let message =
                format!("{} needs {} of step {first}, which no buffer holds", slices(&fronts.tile), slices(&gap));
            return Err(Broken("missing-halo", message));
        }
        if !follows(emit, fronts.unemitted()) || feed.end > fronts.room(emit.end) {
            return Err(Broken("window", format!("the window cannot take in planes {feed:?} and give out {emit:?}")));
        }
        Ok(())
    }

    /// Computes the planes that are emitted, and adds them to their slab.
    fn emit(&mut self, fronts: &mut Fronts, advance: &Advance, buffer: usize) -> Result<Done, Broken> {
        let (Advance { feed, emit, slab, .. }, stream, last) = (advance, self.stream, fronts.steps.end);
        let (moved, computed) = fronts.advance(feed.end, emit.end);
        if fronts.unemitted().start < emit.end {
            let message = format!("plane {} of step {last} needs planes that were not fed", fronts.unemitted().start);
            return Err(Broken("missing-halo", message));
        }

        let Buffer { bytes, holds } = &mut self.buffers[buffer];
        let itemsize =
            if last == self.problem.steps { self.problem.output().itemsize } else { self.problem.itemsize() };
        let spans_tile = slab.len() == fronts.tile.len()
            && (0..slab.len()).all(|axis| axis == stream || slab[axis] == fronts.tile[axis])
            && (emit.end as u64..=fronts.tile[stream].end).contains(&slab[stream].end);
        if !spans_tile || points(slab) * u128::from(itemsize) > (*bytes).into() {
            return Err(Broken("buffer", format!("buffer {buffer} cannot take planes {emit:?} as {}", slices(slab))));
        }
        let filled = match holds {
            Holding::Slab { step, region, filled } if *step == last && region == slab => *filled,
            _ => slab[stream].start,
        };
        if filled != emit.start as u64 {
            return Err(Broken(
                "unfinished",
                format!("{} is filled to plane {filled}, not {}", slices(slab), emit.start),
            ));
        }
        *holds = Holding::Slab { step: last, region: slab.clone(), filled: emit.end as u64 };

        Ok(Done { computed, moved, slabs: u128::from(emit.end as u64 == slab[stream].end) })
    }
}

/// Whether `part`, which may be empty, is the beginning of `rest`.
fn follows(part: &Range<i64>, rest: &Range<i64>) -> bool {
    part.start == rest.start && (rest.start..=rest.end).contains(&part.end)
}
