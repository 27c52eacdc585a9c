//! A scheme as a lazy sequence of reads, copies and writes.

use std::{iter, ops::Range};

use itertools::{Either, Itertools, izip};

use super::{
    problem::{Scheme, Stage, Turn, fit, smaller},
    scratch::Scratch,
};
use crate::arrays::{
    Grid, Layout, Region, ScratchUse, lengths,
    steps::{Part, Pass, Step, Store},
    tiles,
};

/// A copy from a step's first buffer to its second.
#[derive(Clone, Debug)]
pub enum Task {
    /// From a whole block, to a segment of its row in a scratch file.
    Pack { block: Region, order: Order, scratch: usize, segment: Range<u64> },
    /// From equal cells that tile `cells` and lie one after another, to their places in a block.
    Place { cells: Region, cell: Vec<u64>, order: Order, block: Region },
}

/// The order of the axes in a buffer. A task names that of its source, and leaves the output's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Input,
    Output,
}

impl Task {
    /// The elements that it copies.
    pub fn elements(&self) -> u64 {
        match self {
            Self::Pack { segment, .. } => segment.end.saturating_sub(segment.start),
            Self::Place { cells, .. } => cells.iter().map(|range| range.end.saturating_sub(range.start)).product(),
        }
    }
}

/// A scheme's passes and the scratch files between them.
pub struct Plan<'a> {
    pub problem: &'a Turn,
    pub stages: Vec<Stage>,
    /// The last pass finishes each box of this size, which is made of whole blocks, before it starts the next.
    pub tile: Vec<u64>,
    pub scratch: Vec<Scratch>,
}

/// What fills or empties a block, before buffers are assigned.
enum Move {
    Load(Region),
    Gather(Store, Region, Task),
    Scatter(Task, Store, Region),
    Save(Region),
}

/// Equal cells side by side along one axis.
#[derive(Clone, Copy)]
struct Run {
    start: u64,
    side: u64,
    count: u64,
}

impl<'a> Plan<'a> {
    pub fn new(problem: &'a Turn, scheme: &Scheme) -> Self {
        let stages = problem.stages(scheme);
        Self { problem, scratch: Scratch::between(problem, &stages), tile: problem.largest_block(), stages }
    }

    pub fn layouts(&self) -> Vec<Layout> {
        self.scratch.iter().map(|scratch| scratch.layout.clone()).collect()
    }

    pub fn steps(&self) -> impl Iterator<Item = Step<Task>> + Send {
        self.steps_in(None)
    }

    /// The steps of one part of a job, whose stages are the passes, or else all of them.
    pub fn steps_in(&self, part: Option<&Part>) -> impl Iterator<Item = Step<Task>> + Send + use<'_, 'a> {
        let whole: Region = self.problem.shape.iter().map(|&length| 0..length).collect();
        let (passes, region) =
            part.map_or((0..self.stages.len(), whole), |part| (part.stage..part.stage + 1, part.region.clone()));
        passes.flat_map(move |pass| self.pass(pass, region.clone()))
    }

    /// Where each pass may be cut, as far as the turn itself goes.
    pub fn grids(&self) -> Vec<Grid> {
        let grid = |(pass, stage): (usize, &Stage)| {
            let scratch = self.scratch.get(pass).map(|scratch| ScratchUse {
                file: pass,
                shape: scratch.layout.shape.clone(),
                divisors: scratch.written.clone(),
                is_private: false,
            });
            Grid { scratch: Vec::from_iter(scratch), ..Grid::of_blocks(&self.problem.shape, &stage.block) }
        };
        self.stages.iter().enumerate().map(grid).collect()
    }

    /// A number of steps that there are sure to be, found without walking them.
    pub fn fewest_steps(&self) -> u128 {
        let of_pass = |pass: usize| {
            let [_, incoming, outgoing] = self.buffer_elements(pass);
            let blocks = self.problem.grid(&self.stages[pass].block).iter().product::<u64>();
            let side =
                |piece| self.problem.elements().checked_div(piece).map_or(blocks, |pieces| 2 * blocks.max(pieces));
            u128::from(side(incoming)) + u128::from(side(outgoing))
        };
        (0..self.stages.len()).map(of_pass).sum()
    }

    /// Whether the one pass reads its blocks piece by piece, to transpose them.
    fn turns_pieces(&self) -> bool {
        self.scratch.is_empty() && self.problem.transposes()
    }

    /// The sizes of a block, a piece on its way in and a piece on its way out, or 0 where there is none.
    fn buffer_elements(&self, pass: usize) -> [u64; 3] {
        let (problem, stage) = (self.problem, &self.stages[pass]);
        let (block, piece) = (problem.volume(&stage.block), problem.piece(stage));
        let incoming = match pass {
            0 if self.turns_pieces() => problem.volume(&smaller(&stage.block, &problem.input_slices(stage))),
            0 => 0,
            _ => piece.min(block),
        };
        [block, incoming, self.scratch.get(pass).map_or(0, |scratch| piece.min(scratch.row))]
    }

    fn pass(&self, pass: usize, region: Region) -> impl Iterator<Item = Step<Task>> + Send {
        let stage = &self.stages[pass];
        let pieces = stage.buffers as usize;
        // Between two scratch files the disk moves only pieces, so a second block would lie idle.
        let blocks = if pass > 0 && pass < self.scratch.len() { 1 } else { pieces };
        let sizes = izip!(self.buffer_elements(pass), [blocks, pieces, pieces]);
        let buffers =
            sizes.flat_map(|(elements, count)| iter::repeat_n(elements * self.problem.itemsize, count)).collect();

        let tile = if pass < self.scratch.len() { self.problem.largest_block() } else { self.tile.clone() };
        let in_order = tiles(region, tile).flat_map(|tile| tiles(tile, stage.block.clone()));
        let moves = in_order.zip((0..blocks).cycle()).flat_map(move |(block, buffer)| {
            self.fill(pass, block.clone()).chain(self.empty(pass, block)).zip(iter::repeat(buffer))
        });
        let (mut incoming, mut outgoing) = (0, 0);
        let steps = moves.flat_map(move |(next, block)| match next {
            Move::Load(region) => [Some(Step::Read { from: Store::Input(0), region, buffer: block }), None],
            Move::Save(region) => [Some(Step::Write { buffer: block, to: Store::Output, region }), None],
            Move::Gather(from, region, task) => {
                let buffer = blocks + incoming;
                incoming = (incoming + 1) % pieces;
                [Step::Read { from, region, buffer }, Step::Compute { task, buffers: vec![buffer, block] }].map(Some)
            }
            Move::Scatter(task, to, region) => {
                let buffer = blocks + pieces + outgoing;
                outgoing = (outgoing + 1) % pieces;
                [Step::Compute { task, buffers: vec![block, buffer] }, Step::Write { buffer, to, region }].map(Some)
            }
        });
        iter::once(Step::Pass(Pass { buffers, private: 0, overlapped: pieces > 1 })).chain(steps.flatten())
    }

    fn fill(&self, pass: usize, block: Region) -> Box<dyn Iterator<Item = Move> + Send + '_> {
        match pass {
            0 if self.turns_pieces() => Box::new(self.input_pieces(block)),
            0 => Box::new(iter::once(Move::Load(self.problem.source.as_stored(&block)))),
            _ => Box::new(self.scratch_pieces(pass, block)),
        }
    }

    fn empty(&self, pass: usize, block: Region) -> impl Iterator<Item = Move> + Send {
        let Some(scratch) = self.scratch.get(pass) else { return Either::Left(iter::once(Move::Save(block))) };
        let piece = self.problem.piece(&self.stages[pass]);
        let order = if pass == 0 { Order::Input } else { Order::Output };
        Either::Right((0..scratch.row).step_by(piece as usize).map(move |start| {
            let segment = start..start + piece.min(scratch.row - start);
            let row =
                izip!(&block, &scratch.written).map(|(range, side)| range.start / side).map(|index| index..index + 1);
            let region = row.chain([segment.clone()]).collect();
            Move::Scatter(
                Task::Pack { block: block.clone(), order, scratch: pass, segment },
                Store::Scratch(pass),
                region,
            )
        }))
    }

    /// A block's slices, in the order in which the input stores them.
    fn input_pieces(&self, block: Region) -> impl Iterator<Item = Move> + Send {
        let (source, slices) = (&self.problem.source, self.problem.input_slices(&self.stages[0]));
        let touched =
            izip!(&block, &slices).map(|(range, &slice)| range.start / slice * slice..range.end).collect_vec();
        tiles(source.as_stored(&touched), source.as_stored(&slices)).map(move |mut stored| {
            let mut cells = block.clone();
            for (range, &axis) in izip!(&mut stored, &source.order) {
                range.start = range.start.max(block[axis].start);
                cells[axis] = range.clone();
            }
            let place = Task::Place { cell: lengths(&cells), cells, order: Order::Input, block: block.clone() };
            Move::Gather(Store::Input(0), stored, place)
        })
    }

    /// A block's cells. Equal cells of neighbouring rows lie equally far into them, so one step reads many.
    fn scratch_pieces(&self, pass: usize, block: Region) -> impl Iterator<Item = Move> + Send {
        let (scratch, piece) = (&self.scratch[pass - 1], self.problem.piece(&self.stages[pass]));
        groups(scratch, block.clone()).flat_map(move |group| {
            let (cell, counts): (Vec<_>, Vec<_>) = group.iter().map(|run| (run.side, run.count)).unzip();
            let size = cell.iter().product::<u64>();
            // A cell is a request. Whole rows would run together into one, so they are read singly.
            let most = if size == scratch.row { 1 } else { piece / size };
            let batch = fit(&counts, &vec![1; counts.len()], &self.problem.target.order, most);
            let (offset, block) = (offset_in_row(scratch, &group), block.clone());
            tiles(counts.iter().map(|&count| 0..count).collect(), batch).map(move |chosen| {
                let cells: Region = izip!(&group, chosen)
                    .map(|(run, chosen)| run.start + chosen.start * run.side..run.start + chosen.end * run.side)
                    .collect();
                let rows =
                    izip!(&cells, &scratch.written).map(|(range, &side)| range.start / side..range.end.div_ceil(side));
                let region = rows.chain(iter::once(offset..offset + size)).collect();
                let place = Task::Place { cells, cell: cell.clone(), order: Order::Output, block: block.clone() };
                Move::Gather(Store::Scratch(pass - 1), region, place)
            })
        })
    }
}

/// Cuts a block that is being read into boxes of equal cells, in C order.
fn groups(scratch: &Scratch, block: Region) -> impl Iterator<Item = Vec<Run>> + Send {
    let run_from = |block: &Region, axis: usize, start: u64| {
        let (written, slice) = (scratch.written[axis], scratch.slices[axis]);
        let end = block[axis].end.min((start / slice + 1) * slice);
        let side = end.min((start / written + 1) * written) - start;
        Run { start, side, count: if side == written { (end - start) / side } else { 1 } }
    };
    let first = (0..block.len()).map(|axis| run_from(&block, axis, block[axis].start)).collect_vec();
    iter::successors(Some(first.clone()), move |group| {
        let end = |axis: usize| group[axis].start + group[axis].side * group[axis].count;
        let axis = (0..group.len()).rfind(|&axis| end(axis) < block[axis].end)?;
        Some([&group[..axis], &[run_from(&block, axis, end(axis))], &first[axis + 1..]].concat())
    })
}

/// How many elements of its row come before the first cell of a group.
fn offset_in_row(scratch: &Scratch, group: &[Run]) -> u64 {
    let (mut offset, mut across) = (0, 1);
    for (axis, run) in group.iter().enumerate() {
        let span = scratch.span(axis, run.start / scratch.written[axis]);
        offset = offset * (span.end - span.start) + across * (run.start - span.start);
        across *= run.side;
    }
    offset
}
