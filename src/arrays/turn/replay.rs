//! Follows every element from the input to the output, and believes nothing that a step says.
//!
//! The ledger counts time, bytes and memory. This keeps what each buffer holds, which it works out
//! from the reads alone, and which parts of the output and the scratch files have been written. A
//! scratch file may only be given what its layout says, so nothing need be kept for each row.

pub mod cover;
#[cfg(test)]
mod tests;

use std::{mem, ops::Range};

use cover::{Cover, Flaw, MAX_FRAGMENTS};
use itertools::{Itertools, izip};

use super::{
    problem::{Scheme, Turn},
    scratch::Scratch,
    steps::{Order, Plan, Task},
};
use crate::{
    arrays::{
        Region, lengths, per_second,
        replay::{Ledger, Work},
        steps::{Step, Store},
        timing::Rounds,
    },
    base::{format::plural, metrics::Metrics},
    sim::{Halt, Log},
};

pub fn replay(problem: &Turn, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
    let plan = Plan::new(problem, scheme);
    log.expect(plan.fewest_steps() * (1 + problem.shape.len() as u128))?;
    follow(&plan, plan.steps(), log)
}

pub fn follow(plan: &Plan, steps: impl Iterator<Item = Step<Task>>, log: &mut Log) -> Result<Metrics, Halt> {
    let (problem, job) = (plan.problem, &plan.problem.job);
    let copy_rate = u128::from(job.cores()) * per_second(&job.machine.core.copy);
    let mut ledger = Ledger::new(job, &plan.layouts(), copy_rate);
    let mut tracker = Tracker::new(problem, &plan.scratch);
    let mut rounds = rounds(plan);
    for step in steps {
        let work = if let Step::Compute { task, .. } = &step { work(problem, task, 1) } else { Work::Filling(0) };
        ledger.step(&step, work, log)?;
        if let Step::Pass(_) = step {
            ledger.set_rounds(rounds.next().unwrap_or(Rounds::ONE));
        }
        // The limit on events bounds the replay's time, and each axis makes a step slower to check.
        problem.shape.iter().try_for_each(|_| log.event())?;
        tracker.step(step).map_err(|broken| broken.reject(log))?;
    }
    tracker.finish().map_err(|broken| broken.reject(log))?;
    Ok(ledger.finish(log))
}

/// Those of each pass in turn.
pub fn rounds(plan: &Plan) -> impl Iterator<Item = Rounds> {
    plan.stages.iter().enumerate().map(|(pass, stage)| {
        let rounds = plan.problem.rounds(stage, pass > 0, pass < plan.scratch.len());
        let before = pass.checked_sub(1).map(|before| &plan.stages[before].block);
        before.map_or(rounds, |written| plan.problem.rounds_after(written, stage, rounds))
    })
}

/// In units of which copying a byte takes `per_byte`.
pub fn work(problem: &Turn, task: &Task, per_byte: u128) -> Work {
    let work = u128::from(task.elements()) * u128::from(problem.itemsize) * per_byte;
    match task {
        Task::Place { .. } => Work::Filling(work),
        Task::Pack { .. } => Work::Emptying(work),
    }
}

/// A rule, and how it was broken.
pub struct Broken(pub &'static str, pub String);

impl Broken {
    pub fn reject(self, log: &mut Log) -> Halt {
        log.violation(self.0, None, || self.1);
        Halt::Broken
    }
}

/// What a buffer holds. Regions of the array are in the output's axes.
#[derive(Debug, PartialEq)]
enum Held {
    Nothing,
    /// A box of the array.
    Box(Region, Order),
    /// A box of the array that is being put together, and is not yet whole.
    Part(Region),
    /// A region of a scratch file.
    Packed(usize, Region),
}

struct Buffer {
    elements: u64,
    held: Held,
    /// What has arrived of a [`Held::Part`].
    placed: Cover,
}

pub struct Tracker<'a> {
    problem: &'a Turn,
    scratch: &'a [Scratch],
    buffers: Vec<Buffer>,
    /// In a pass that claims to overlap, the buffers of the last read and of the last write.
    last_moved: Option<[Option<usize>; 2]>,
    scratch_written: Vec<Cover>,
    output_written: Cover,
}

impl<'a> Tracker<'a> {
    pub fn new(problem: &'a Turn, scratch: &'a [Scratch]) -> Self {
        let scratch_written = scratch.iter().map(|file| Cover::new(file.layout.elements())).collect();
        Self {
            problem,
            scratch,
            buffers: Vec::new(),
            last_moved: None,
            scratch_written,
            output_written: Cover::new(problem.elements()),
        }
    }

    /// The box of the array that a buffer holds whole, in the output's order of axes.
    pub fn block_in(&self, buffer: usize) -> Option<&Region> {
        match &self.buffers[buffer].held {
            Held::Box(region, order) if *order == Order::Output || !self.problem.transposes() => Some(region),
            _ => None,
        }
    }

    /// Notes that a step which is not the turn's has written over a buffer.
    pub fn forget(&mut self, buffer: usize) {
        self.buffers[buffer].held = Held::Nothing;
    }

    pub fn step(&mut self, step: Step<Task>) -> Result<(), Broken> {
        match step {
            Step::Pass(pass) => {
                let empty = |bytes| Buffer {
                    elements: bytes / self.problem.itemsize,
                    held: Held::Nothing,
                    placed: Cover::new(0),
                };
                self.buffers = pass.buffers.into_iter().map(empty).collect();
                self.last_moved = pass.overlapped.then_some([None; 2]);
            }
            Step::Read { from, region, buffer } => {
                self.buffers[buffer].held = self.read(from, region)?;
                self.check_rotation(0, buffer)?;
            }
            Step::Write { buffer, to, region } => {
                self.write(buffer, to, region)?;
                self.check_rotation(1, buffer)?;
            }
            Step::Compute { task, buffers } => {
                let &[from, to] = &buffers[..] else {
                    return Err(Broken("buffer", format!("a copy takes two buffers, not {}", buffers.len())));
                };
                match task {
                    Task::Pack { block, order, scratch, segment } => {
                        self.pack(from, to, block, order, scratch, segment)?
                    }
                    Task::Place { cells, cell, order, block } => {
                        self.check_cells(from, &cells, &cell, order)?;
                        self.place(to, cells, block)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Transfers overlap the processor's work only if successive reads, and successive writes, use different buffers.
    pub fn check_rotation(&mut self, way: usize, buffer: usize) -> Result<(), Broken> {
        if self.last_moved.as_mut().and_then(|last| last[way].replace(buffer)) == Some(buffer) {
            return Err(Broken("buffer", format!("a double-buffered pass moves buffer {buffer} twice running")));
        }
        Ok(())
    }

    fn read(&self, from: Store, region: Region) -> Result<Held, Broken> {
        match from {
            Store::Input(_) => {
                let mut turned = region.clone();
                izip!(&self.problem.source.order, region).for_each(|(&axis, range)| turned[axis] = range);
                Ok(Held::Box(turned, Order::Input))
            }
            Store::Scratch(file) => match self.scratch_written[file].missing {
                0 => Ok(Held::Packed(file, region)),
                missing => Err(unwritten(missing, &format!("scratch file {}, which is now read,", file + 1))),
            },
            Store::Output => Err(Broken("wrong-source", "the output is read".into())),
        }
    }

    fn write(&mut self, buffer: usize, to: Store, region: Region) -> Result<(), Broken> {
        let (right, written, name) = match (to, &self.buffers[buffer].held) {
            (Store::Output, _) => (self.block_in(buffer) == Some(&region), &mut self.output_written, "the output"),
            (Store::Scratch(file), held) => {
                let right = matches!(held, Held::Packed(holds, part) if (*holds, part) == (file, &region));
                (right, &mut self.scratch_written[file], "scratch")
            }
            (Store::Input(_), _) => return Err(Broken("wrong-source", "the input is written".into())),
        };
        if !right {
            return Err(self.wrong_source(buffer, format!("{region:?} of {name} is written")));
        }
        written.add(region.clone()).map_err(|flaw| flawed(flaw, &region, name))
    }

    fn pack(
        &mut self,
        from: usize,
        to: usize,
        block: Region,
        order: Order,
        file: usize,
        segment: Range<u64>,
    ) -> Result<(), Broken> {
        if !matches!(&self.buffers[from].held, Held::Box(holds, held) if (holds, *held) == (&block, order)) {
            return Err(self.wrong_source(from, format!("{block:?} is packed in the {order:?} order")));
        }
        let row_of = |scratch: &Scratch| {
            let indices = izip!(&block, &scratch.written).map(|(range, side)| range.start / side).enumerate();
            let row =
                indices.map(|(axis, index)| (scratch.span(axis, index) == block[axis]).then_some(index..index + 1));
            row.chain([Some(segment.clone())]).collect::<Option<Region>>()
        };
        let Some(region) = self.scratch.get(file).and_then(row_of) else {
            return Err(Broken("wrong-source", format!("{block:?} is packed, but its scratch file has no row for it")));
        };
        self.check_room(to, segment.end.saturating_sub(segment.start))?;
        self.buffers[to].held = Held::Packed(file, region);
        Ok(())
    }

    /// Checks that a buffer holds what a copy takes it to hold.
    fn check_cells(&self, from: usize, cells: &Region, cell: &[u64], order: Order) -> Result<(), Broken> {
        let right = match &self.buffers[from].held {
            Held::Box(holds, held) => (holds, *held) == (cells, order) && lengths(holds) == cell,
            Held::Packed(file, region) => {
                order == Order::Output
                    && cells_in(&self.scratch[*file], region).is_some_and(|found| found.0 == *cells && found.1 == cell)
            }
            Held::Nothing | Held::Part(_) => false,
        };
        if right { Ok(()) } else { Err(self.wrong_source(from, format!("{cells:?} is placed in cells of {cell:?}"))) }
    }

    fn place(&mut self, to: usize, cells: Region, block: Region) -> Result<(), Broken> {
        let within = |(cells, block, &length): (&Range<u64>, &Range<u64>, &u64)| {
            block.start <= cells.start && cells.end <= block.end && block.end <= length
        };
        if block.len() != cells.len() || !izip!(&cells, &block, &self.problem.shape).all(within) {
            return Err(Broken("bounds", format!("{cells:?} is placed in {block:?}, which is no block around it")));
        }
        let elements = lengths(&block).iter().product();
        self.check_room(to, elements)?;
        let buffer = &mut self.buffers[to];
        if !matches!(mem::replace(&mut buffer.held, Held::Nothing), Held::Part(part) if part == block) {
            buffer.placed = Cover::new(elements);
        }
        buffer.placed.add(cells.clone()).map_err(|flaw| flawed(flaw, &cells, "a block"))?;
        buffer.held = if buffer.placed.missing == 0 { Held::Box(block, Order::Output) } else { Held::Part(block) };
        Ok(())
    }

    fn check_room(&self, buffer: usize, elements: u64) -> Result<(), Broken> {
        match self.buffers[buffer].elements {
            room if room < elements => {
                Err(Broken("buffer", format!("a copy needs {elements} elements, and buffer {buffer} holds {room}")))
            }
            _ => Ok(()),
        }
    }

    fn finish(&self) -> Result<(), Broken> {
        match self.output_written.missing {
            0 => Ok(()),
            missing => Err(unwritten(missing, "the output")),
        }
    }

    fn wrong_source(&self, index: usize, action: String) -> Broken {
        let buffer = &self.buffers[index];
        let held = match &buffer.held {
            Held::Nothing => "nothing".into(),
            Held::Box(region, Order::Input) => format!("{region:?} in the input's order of axes"),
            Held::Box(region, Order::Output) => format!("{region:?}"),
            Held::Part(region) => format!("{region:?} less {}", plural(buffer.placed.missing, "element")),
            Held::Packed(file, region) => format!("{region:?} of scratch file {}", file + 1),
        };
        Broken("wrong-source", format!("{action} from buffer {index}, which holds {held}"))
    }
}

/// The box of the array in a region of scratch, and the size of the cells that tile it, if the
/// region is one whole cell of each of its rows.
fn cells_in(scratch: &Scratch, region: &[Range<u64>]) -> Option<(Region, Vec<u64>)> {
    let (segment, rows) = region.split_last().filter(|_| !region.iter().any(Range::is_empty))?;
    let first_block = rows.iter().enumerate().map(|(axis, rows)| scratch.span(axis, rows.start)).collect_vec();
    let (mut cells, into_cell) = scratch.cell_at(&first_block, segment.start)?;
    let cell = lengths(&cells);
    if into_cell != 0 || cell.iter().product::<u64>() != segment.end - segment.start {
        return None;
    }
    // Along an axis, rows are packed alike only if they are equally long and no grid cuts them.
    for (axis, rows) in rows.iter().enumerate().filter(|(_, rows)| rows.end - rows.start > 1) {
        let span = first_block[axis].start..scratch.span(axis, rows.end - 1).end;
        let uncut = |side: u64| span.start / side == (span.end - 1) / side;
        if span.end != rows.end * scratch.written[axis] || !uncut(scratch.read[axis]) || !uncut(scratch.slices[axis]) {
            return None;
        }
        cells[axis] = span;
    }
    Some((cells, cell))
}

pub fn flawed(flaw: Flaw, region: &Region, name: &str) -> Broken {
    match flaw {
        Flaw::Twice => Broken("written-twice", format!("some of {region:?} of {name} is written a second time")),
        Flaw::Scattered => {
            Broken("scattered", format!("at {region:?}, {name} is written in over {MAX_FRAGMENTS} separate parts"))
        }
    }
}

pub fn unwritten(missing: u64, name: &str) -> Broken {
    Broken("unwritten", format!("{name} still lacks {}", plural(missing, "element")))
}
