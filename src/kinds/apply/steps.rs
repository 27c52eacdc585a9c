//! A scheme as a lazy sequence of reads, calls and writes.

use std::ops::Range;

use itertools::{Either, Itertools, iproduct, izip};

use super::problem::{Problem, Scheme};
use crate::arrays::{
    Boundary, Layout, Region, lengths,
    steps::{Part, Pass, Step, Store},
    tiles,
    turn::{problem::Turn, steps as turning},
};

#[derive(Clone, Debug)]
pub enum Task {
    /// A copy of the corner turn.
    Copy(turning::Task),
    /// The calls of a block. Its buffers hold each part of the first input, then of the next, and last its results.
    Calls { block: Region, parts: Vec<Region> },
}

pub struct Plan<'a> {
    pub problem: &'a Problem,
    pub scheme: &'a Scheme,
    /// Of a scheme with one pass, only its empty list of scratch files is used.
    pub turn: turning::Plan<'a>,
}

impl<'a> Plan<'a> {
    pub fn new(problem: &'a Problem, scheme: &'a Scheme, turn: &'a Turn) -> Self {
        Self { problem, scheme, turn: turning::Plan::new(turn, &scheme.turn()) }
    }

    pub fn layouts(&self) -> Vec<Layout> {
        self.turn.layouts()
    }

    pub fn steps(&self) -> impl Iterator<Item = Step<Task>> + Send {
        self.steps_in(None)
    }

    /// The steps of one part of a job, whose stages are the passes, or else all of them.
    pub fn steps_in(&self, part: Option<&Part>) -> impl Iterator<Item = Step<Task>> + Send + use<'_, 'a> {
        if self.scheme.passes.len() > 1 {
            return Either::Left(self.turned(part));
        }
        let whole = self.problem.job.inputs[0].layout.whole();
        let region = part.map_or(whole.clone(), |part| part.region.clone());
        let passes = match self.scheme.rolling {
            // Such a column begins by reading three blocks, for which it needs the buffers to itself.
            Some(axis) if region[axis] != whole[axis] => Either::Left(tiles(region, self.column())),
            _ => Either::Right(std::iter::once(region)),
        };
        Either::Right(passes.flat_map(|region| self.one_pass(region)))
    }

    /// The blocks that follow one another along the rolling axis.
    fn column(&self) -> Vec<u64> {
        let mut column = self.scheme.last().block.clone();
        if let Some(axis) = self.scheme.rolling {
            column[axis] = self.problem.axes[axis].length;
        }
        column
    }

    /// Adds the results' buffers and the calls' own memory to the last pass.
    fn with_calls(&self, mut pass: Pass) -> Pass {
        let (problem, stage) = (self.problem, self.scheme.last());
        let first_block: Region = stage.block.iter().map(|&side| 0..side).collect();
        let bytes = points(&lengths(&problem.results_of(&first_block))) * problem.job.output.layout.itemsize;
        pass.buffers.extend(vec![bytes; stage.buffers as usize]);
        let at_once = tiles(first_block, self.scheme.call.clone()).take(problem.job.cores() as usize).count() as u64;
        Pass { private: points(&[at_once, points(&problem.padded(&self.scheme.call)), problem.point_bytes]), ..pass }
    }

    fn compute(&self, block: Region, parts: Vec<Region>, mut buffers: Vec<usize>, results: usize) -> [Step<Task>; 2] {
        let save = Step::Write { buffer: results, to: Store::Output, region: self.problem.results_of(&block) };
        buffers.push(results);
        [Step::Compute { task: Task::Calls { block, parts }, buffers }, save]
    }

    /// The corner turn, with calls before each write of a block.
    fn turned(&self, part: Option<&Part>) -> impl Iterator<Item = Step<Task>> + Send + use<'_, 'a> {
        let mut passes_left = self.scheme.passes.len() - part.map_or(0, |part| part.stage);
        let mut results = (0..0).cycle();
        self.turn.steps_in(part).flat_map(move |step| match step {
            Step::Pass(pass) if passes_left > 1 => {
                passes_left -= 1;
                vec![Step::Pass(pass)]
            }
            Step::Pass(pass) => {
                let (first, pass) = (pass.buffers.len(), self.with_calls(pass));
                results = (first..pass.buffers.len()).cycle();
                vec![Step::Pass(pass)]
            }
            Step::Write { buffer, to: Store::Output, region } => {
                let results = results.next().expect("the last pass has begun");
                self.compute(region.clone(), vec![region], vec![buffer], results).into()
            }
            Step::Write { buffer, to, region } => vec![Step::Write { buffer, to, region }],
            Step::Read { from, region, buffer } => vec![Step::Read { from, region, buffer }],
            Step::Compute { task, buffers } => vec![Step::Compute { task: Task::Copy(task), buffers }],
        })
    }

    /// Blocks take the sets of buffers in turn. A set has a buffer for each input and each slot of [`Self::parts`].
    fn one_pass(&self, region: Region) -> impl Iterator<Item = Step<Task>> + Send {
        let (problem, stage, rolling) = (self.problem, self.scheme.last(), self.scheme.rolling);
        let slots = (0..stage.block.len()).map(|axis| self.longest_reads(axis)).multi_cartesian_product().collect_vec();
        let (inputs, sets) = (problem.job.inputs.len(), stage.buffers as usize + 2 * usize::from(rolling.is_some()));
        let sizes = iproduct!(0..sets, &problem.job.inputs, &slots);
        let buffers = sizes.map(|(_, input, sides)| points(sides) * input.layout.itemsize).collect_vec();
        let (first_result, slots) = (buffers.len(), slots.len());
        let buffer = move |number: usize, input: usize, slot: usize| (number % sets * inputs + input) * slots + slot;
        let pass = self.with_calls(Pass { buffers, private: 0, overlapped: stage.buffers > 1 });

        let columns = tiles(region, self.column());
        let blocks = columns.flat_map(|column| tiles(column, stage.block.clone()));
        // Counted from a whole round of the sets, so that the first block can have one before it.
        let first = sets * stage.buffers as usize;
        let steps = (first..).zip(blocks).flat_map(move |(number, block)| {
            let (before, after) = self.neighbours(&block);
            // A block that has one before it was read as that one's neighbour.
            let unread = if number == first { 0 } else { number + usize::from(before.is_some()) };
            let before = before.map(|before| (number - 1, before));
            let around = before.into_iter().chain([(number, block.clone())]).chain(after.map(|it| (number + 1, it)));
            let held = around.flat_map(|(number, block)| iproduct!([number], self.parts(&block))).collect_vec();
            let (mut steps, mut buffers) = (Vec::new(), Vec::new());
            for (input, (number, (slot, region))) in iproduct!(0..inputs, &held) {
                let buffer = buffer(*number, input, *slot);
                buffers.push(buffer);
                if *number >= unread {
                    steps.push(Step::Read { from: Store::Input(input), region: region.clone(), buffer });
                }
            }
            let parts = held.into_iter().map(|(_, (_, region))| region).collect();
            steps.extend(self.compute(block, parts, buffers, first_result + number % stage.buffers as usize));
            steps
        });
        [Step::Pass(pass)].into_iter().chain(steps)
    }

    /// The blocks before and after one on the rolling axis.
    fn neighbours(&self, block: &Region) -> (Option<Region>, Option<Region>) {
        let Some(axis) = self.scheme.rolling else { return (None, None) };
        let (side, length) = (self.scheme.last().block[axis], self.problem.axes[axis].length);
        let starting_at = |start: u64| {
            let mut moved = block.clone();
            moved[axis] = start..length.min(start + side);
            moved
        };
        let Range { start, end } = block[axis];
        (start.checked_sub(side).map(starting_at), (end < length).then(|| starting_at(end)))
    }

    /// The longest that a block's own read can be along an axis, and that of the far end if any block wraps around.
    fn longest_reads(&self, axis: usize) -> Vec<u64> {
        let (facts, side) = (&self.problem.axes[axis], self.scheme.last().block[axis]);
        let halo = self.scheme.halo_read(self.problem, axis);
        let mut longest = vec![facts.length.min(halo + side + halo)];
        if facts.boundary == Boundary::Wrap && halo > 0 && side < facts.length {
            longest.push(facts.length.min(halo));
        }
        longest
    }

    /// The boxes that are read for a block, each with its slot.
    fn parts(&self, block: &Region) -> Vec<(usize, Region)> {
        let along = |(axis, range): (usize, &Range<u64>)| {
            let (facts, halo) = (&self.problem.axes[axis], self.scheme.halo_read(self.problem, axis));
            let (start, end) = (range.start.checked_sub(halo), range.end + halo);
            let far_end = match start {
                _ if facts.boundary != Boundary::Wrap => None,
                None if end <= facts.length => Some(facts.length - (halo - range.start)..facts.length),
                Some(_) if end > facts.length => Some(0..end - facts.length),
                // A block that passes both ends has the whole axis.
                _ => None,
            };
            let reads = [Some(start.unwrap_or(0)..end.min(facts.length)), far_end];
            izip!(reads, self.longest_reads(axis)).map(|(read, _)| read).collect_vec()
        };
        let slots = block.iter().enumerate().map(along).multi_cartesian_product().enumerate();
        slots.filter_map(|(slot, ranges)| Some((slot, ranges.into_iter().collect::<Option<_>>()?))).collect()
    }
}

fn points(sides: &[u64]) -> u64 {
    sides.iter().copied().fold(1, u64::saturating_mul)
}
