//! The solver's formulas: what a pass moves, copies and holds, in closed form.

use itertools::{Itertools, izip};
use num_integer::Integer;

use super::{
    family,
    problem::{Scheme, Stage, Turn, smaller},
    scratch::Scratch,
};
use crate::{
    arrays::{
        Layout, footprint,
        model::{Costs, Cuts, Load, Parts, Rounds, Totals, Traffic, picos},
        per_second,
        steps::Store,
        timing::Way,
    },
    base::{
        exact::{Picos, seconds},
        metrics::Metrics,
    },
};

/// Where a pass stands in its scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Only,
    First,
    Middle,
    Last,
}

impl Role {
    pub fn of(index: usize, passes: usize) -> Self {
        match (index == 0, index + 1 == passes) {
            (true, true) => Self::Only,
            (true, false) => Self::First,
            (false, false) => Self::Middle,
            (false, true) => Self::Last,
        }
    }

    pub fn reads_scratch(self) -> bool {
        matches!(self, Self::Middle | Self::Last)
    }

    pub fn writes_scratch(self) -> bool {
        matches!(self, Self::First | Self::Middle)
    }
}

/// What the last pass does with each block, once that is whole in memory.
pub trait Ending {
    fn writing(&self, costs: &Costs, block: &[u64]) -> Traffic;

    /// The processor's time for all the blocks.
    fn computing(&self) -> Picos;

    /// The footprints of the further buffers that it needs.
    fn buffer_bytes(&self, stage: &Stage) -> u128;

    /// The rounds of its pass, from those of one that writes each block.
    fn rounds(&self, plain: Rounds, _block: &[u64]) -> Rounds {
        plain
    }
}

/// By itself, a turn writes each block to the output.
impl Ending for Turn {
    fn writing(&self, costs: &Costs, block: &[u64]) -> Traffic {
        costs.write(Store::Output, self.job.layout(Store::Output), &Cuts::grid(&self.shape, block))
    }

    fn computing(&self) -> Picos {
        0
    }

    fn buffer_bytes(&self, _stage: &Stage) -> u128 {
        0
    }
}

pub struct Model<'a> {
    pub problem: &'a Turn,
    ending: &'a dyn Ending,
    pub costs: Costs<'a>,
}

impl<'a> Model<'a> {
    pub fn new(problem: &'a Turn) -> Self {
        Self::ending_in(problem, problem)
    }

    pub fn ending_in(problem: &'a Turn, ending: &'a dyn Ending) -> Self {
        Self { problem, ending, costs: Costs::new(&problem.job) }
    }

    pub fn totals(&self, scheme: &Scheme) -> Totals {
        let stages = self.problem.stages(scheme);
        let pass = |(index, stage): (usize, &Stage)| {
            let role = Role::of(index, stages.len());
            let mut load = self.load(role, stage, self.block_traffic(role, &stage.block));
            let mut rounds = self.rounds(role, stage);
            if role.reads_scratch() {
                let written = &stages[index - 1].block;
                load.traffic = load.traffic + self.asking(self.cells(written, stage));
                rounds = self.problem.rounds_after(written, stage, rounds);
            }
            let scratch = if role.writes_scratch() { Scratch::bytes(self.problem, &stage.block) } else { Some(0) };
            let scratch_bytes = scratch.unwrap_or(u64::MAX).into();
            Totals { scratch_bytes, ..self.costs.one_pass(&load, &rounds) }
        };
        stages.iter().enumerate().map(pass).fold(Totals::default(), Totals::then)
    }

    pub fn rounds(&self, role: Role, stage: &Stage) -> Rounds {
        let plain = self.problem.rounds(stage, role.reads_scratch(), role.writes_scratch());
        if role.writes_scratch() { plain } else { self.ending.rounds(plain, &stage.block) }
    }

    pub fn buffer_bytes(&self, role: Role, stage: &Stage) -> u128 {
        let problem = self.problem;
        let room_for = |elements: u64| footprint(u128::from(elements) * u128::from(problem.itemsize));
        let (block, piece) = (problem.volume(&stage.block), problem.piece(stage));
        let (incoming, outgoing) =
            (room_for(piece.min(block)), room_for(piece.min(Scratch::row(problem, &stage.block))));
        let buffers = u128::from(stage.buffers);
        let ending = if role.writes_scratch() { 0 } else { self.ending.buffer_bytes(stage) };
        ending
            + match role {
                Role::Only if problem.transposes() => {
                    let slice = problem.volume(&smaller(&stage.block, &problem.input_slices(stage)));
                    buffers * (room_for(block) + room_for(slice))
                }
                Role::Only => buffers * room_for(block),
                Role::First => buffers * (room_for(block) + outgoing),
                Role::Middle => room_for(block) + buffers * (incoming + outgoing),
                Role::Last => buffers * (room_for(block) + incoming),
            }
    }

    /// The part of a pass's traffic that its block alone decides, as `[reading, writing]`.
    pub fn block_traffic(&self, role: Role, block: &[u64]) -> [Traffic; 2] {
        let (problem, job) = (self.problem, &self.problem.job);
        let cuts = self.tiles(block);
        let reading = if role.reads_scratch() {
            self.scratch_reading()
        } else {
            self.costs.read(Store::Input(0), job.layout(Store::Input(0)), &problem.source.as_stored(&cuts))
        };
        [reading, if role.writes_scratch() { Traffic::default() } else { self.ending.writing(&self.costs, block) }]
    }

    /// What a pass costs apart from its requests for cells. Only those depend on the pass before.
    pub fn load(&self, role: Role, stage: &Stage, [mut reading, mut writing]: [Traffic; 2]) -> Load {
        let problem = self.problem;
        let turns = role == Role::Only && problem.transposes();
        if turns && !problem.source.chunked {
            reading = self.costs.flat(Way::Read, Store::Input(0), reading.bytes(), self.sliced_runs(stage).into());
        }
        if role.writes_scratch() {
            writing = self.scratch_writing(stage);
        }
        Load {
            traffic: reading + writing,
            filling: if turns || role.reads_scratch() { self.copying(self.array_bytes()) } else { 0 },
            emptying: if role.writes_scratch() { self.copying(writing.bytes()) } else { self.ending.computing() },
            stalls: Traffic::default(),
            memory: self.buffer_bytes(role, stage),
        }
    }

    /// The requests for so many cells.
    pub fn asking(&self, cells: u64) -> Traffic {
        self.costs.flat(Way::Read, Store::Scratch(0), 0, cells.into())
    }

    /// The cells of the scratch file between blocks of `written` and a pass that reads it.
    pub fn cells(&self, written: &[u64], reader: &Stage) -> u64 {
        let slices = Scratch::slices(self.problem, written, reader);
        izip!(&self.problem.shape, written, &reader.block, slices)
            .map(|(&length, &a, &b, c)| parts(length, a, b, c))
            .product()
    }

    /// A lower bound on the time of a pass between two scratch files.
    pub fn least_middle_pass(&self) -> Picos {
        let writing = self.costs.flat(Way::Write, Store::Scratch(0), self.array_bytes(), 0);
        self.costs.prices.storage(&(self.scratch_reading() + writing))
    }

    pub fn baselines(&self) -> Metrics {
        let floor = Metrics::default().with("floor", seconds(self.costs.floor()));
        self.two_stage().into_iter().fold(floor, |baselines, time| baselines.with("two-stage", seconds(time)))
    }

    /// Each side's chunks are merged up to the cap, and the array goes through a store whose chunks are
    /// the smaller of the two on each axis. There is no such plan unless a chunk of each side fits.
    fn two_stage(&self) -> Option<Picos> {
        let problem = self.problem;
        let most = problem.job.room() / problem.itemsize;
        let read = family::merged(problem, &problem.source, &problem.target, most)?;
        let written = family::merged(problem, &problem.target, &problem.source, most)?;
        let store =
            Layout { chunks: Some(smaller(&read, &written)), ..Layout::flat(problem.shape.clone(), problem.itemsize) };
        let traffic = [
            self.block_traffic(Role::First, &read)[0] + self.costs.write(Store::Scratch(0), &store, &self.tiles(&read)),
            self.costs.read(Store::Scratch(0), &store, &self.tiles(&written))
                + self.block_traffic(Role::Last, &written)[1],
        ];
        let stage = |(traffic, block): (Traffic, Vec<u64>)| {
            let (blocks, memory) = (Parts::tiling(&problem.shape, &block), problem.volume(&block) * problem.itemsize);
            // The store's chunks are copied as they move, which is all the work that there is.
            self.costs
                .prices
                .pass(&Load { traffic, memory: memory.into(), ..Load::default() }, &Rounds::new(1, blocks, blocks))
        };
        Some(self.costs.run(izip!(traffic, [read, written]).map(stage).fold(0, Picos::saturating_add)))
    }

    fn tiles(&self, block: &[u64]) -> Vec<Cuts> {
        Cuts::grid(&self.problem.shape, block)
    }

    fn array_bytes(&self) -> u128 {
        (self.problem.elements() * self.problem.itemsize).into()
    }

    /// Every element once and none of the padding, with the requests left out.
    fn scratch_reading(&self) -> Traffic {
        self.costs.flat(Way::Read, Store::Scratch(0), self.array_bytes(), 0)
    }

    /// Every row with its padding, a piece at a time.
    fn scratch_writing(&self, stage: &Stage) -> Traffic {
        let (problem, row) = (self.problem, Scratch::row(self.problem, &stage.block));
        let rows = problem.grid(&stage.block).iter().product::<u64>();
        let layout = Layout::flat(vec![row], problem.itemsize);
        self.costs.write(Store::Scratch(0), &layout, &[Cuts::tiles(row, problem.piece(stage))]) * u128::from(rows)
    }

    /// The contiguous runs in which blocks and slices cut a flat input. No slice is more than one request.
    fn sliced_runs(&self, stage: &Stage) -> u64 {
        let problem = self.problem;
        let axes = izip!(&problem.shape, &stage.block, problem.input_slices(stage));
        let axes = axes.map(|(&length, &side, slice)| (length, parts(length, side, slice, u64::MAX))).collect_vec();
        // A run reaches across the fastest axes as far as they are uncut.
        let mut fastest_first = problem.source.as_stored(&axes).into_iter().rev().skip_while(|&(_, parts)| parts == 1);
        let runs = fastest_first.next().map_or(1, |(_, parts)| parts);
        runs * fastest_first.map(|(length, _)| length).product::<u64>()
    }

    fn copying(&self, bytes: u128) -> Picos {
        let job = &self.problem.job;
        picos(bytes, u128::from(job.cores()) * per_second(&job.machine.core.copy))
    }
}

/// Into how many parts the multiples of three numbers cut an axis, by inclusion and exclusion.
fn parts(length: u64, a: u64, b: u64, c: u64) -> u64 {
    let Some(last) = length.checked_sub(1) else { return 0 };
    let both = |x: u64, y: u64| if x.max(y) > last { u64::MAX } else { (x / x.gcd(&y)).saturating_mul(y) };
    let (ab, ac, bc) = (both(a, b), both(a, c), both(b, c));
    1 + last / a + last / b + last / c + last / both(ab, c) - last / ab - last / ac - last / bc
}
