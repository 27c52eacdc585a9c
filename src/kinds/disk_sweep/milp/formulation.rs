//! The integer program over any set of tracks: the decisions, a row for each rule, and the objective.
//!
//! Binaries choose the value of each of T, t, k, p and q. Real variables stand for their products:
//! one for each track, and one for each track with each p or each q. They are 0 or 1 whenever the
//! binaries are, so any function of a track and one side of the block is a table. What depends on
//! both sides is a product of two tables.

use std::collections::HashMap;

use itertools::Itertools;

use super::{
    super::{
        acceptable::{Mode, is_acceptable},
        model::{Model, Sweep},
        problem::{Goal, Scheme},
    },
    bounds::{Bounds, Case},
    linear::{Amount, Choice},
    track::Track,
};
use crate::{
    base::exact::approx,
    engine::program::{Expression, Program, Solution},
};

const SIZE: [&str; 2] = ["p", "q"];
/// The sweeps whose lines run along each axis.
const SWEEP: [&str; 2] = ["by_columns", "by_rows"];

/// One side of a block, on one track.
#[derive(Clone, Copy)]
struct Side {
    track: Track,
    /// p or q.
    size: u64,
    /// m or n.
    blocks: u64,
    /// l_m or l_n.
    groups: u64,
}

pub struct Formulation<'a> {
    pub program: Program,
    /// In the problem's own unit.
    objective: Expression,
    model: &'a Model<'a>,
    track: Choice<Track>,
    sizes: [Choice<u64>; 2],
    sides: [Choice<Side>; 2],
}

impl<'a> Formulation<'a> {
    /// The program over `cases`, each of a different track. With none, it is infeasible.
    pub fn new(model: &'a Model<'a>, bounds: &Bounds, cases: &[Case]) -> Self {
        let mut formulation = Self::decisions(model, bounds, cases);
        formulation.rules_and_objective();
        formulation
    }

    /// The scheme that a solution stands for.
    pub fn scheme(&self, solution: &Solution) -> Scheme {
        self.track.taken(solution).scheme([0, 1].map(|axis| self.sizes[axis].taken(solution)))
    }

    /// Forbids an objective above `cutoff`.
    pub fn cut_off(&mut self, cutoff: f64) {
        self.program.at_most("cutoff", self.objective.clone(), cutoff);
    }

    /// Forbids one block.
    pub fn exclude(&mut self, block_tiles: [u64; 2]) {
        let [p, q] = [0, 1].map(|axis| self.sizes[axis].table(|size| f64::from(size == block_tiles[axis])).sum);
        self.program.at_most("excluded", p + q, 1);
    }

    /// Adds the cases' floors, which cut off no scheme and spare the solver most of its branching.
    pub fn add_floors(&mut self, cases: &[Case]) {
        let floors: HashMap<_, _> = cases.iter().map(|case| (case.track, case.floor)).collect();
        // Two rows, because in one the floor and the objective would cancel and leave rounding error as coefficients.
        let floor = self.program.real("floor", 0.0, f64::INFINITY);
        self.program.equal("read_floor", floor, self.track.table(|track| floors[&track]).sum);
        self.program.at_least("objective_floor", self.objective.clone(), floor);
    }

    fn decisions(model: &'a Model<'a>, bounds: &Bounds, cases: &[Case]) -> Self {
        let mut program = Program::default();
        let label = |track: Track| format!("T{}_t{}_k{}", track.period, track.joined, track.group_edges);
        let weigh = |case: &Case| (case.track, program.real(label(case.track), 0.0, 1.0));
        let track = Choice(cases.iter().map(weigh).collect());
        program.equal("one_track", track.0.iter().map(|&(_, taken)| taken).sum::<Expression>(), 1);
        track.decide(&mut program, "period_slots", |track| track.period);
        track.decide(&mut program, "joined_tracks", |track| track.joined);
        track.decide(&mut program, "group_edges", |track| track.group_edges);

        let sides = [0, 1].map(|axis| {
            let mut sides = Vec::new();
            for (case, &(track, taken)) in cases.iter().zip(&track.0) {
                let mut any_size = Expression::default();
                for &size in bounds.sizes(case, axis) {
                    let both = program.real(format!("{}_{}{size}", label(track), SIZE[axis]), 0.0, 1.0);
                    let blocks = model.tiles[axis].div_ceil(size);
                    sides.push((Side { track, size, blocks, groups: track.groups(blocks) }, both));
                    any_size += both;
                }
                program.equal(format!("one_{}_{}", SIZE[axis], label(track)), any_size, taken);
            }
            Choice(sides)
        });
        let sizes = [0, 1].map(|axis| sides[axis].decide(&mut program, SIZE[axis], |side| side.size));
        Self { program, objective: Expression::default(), model, track, sizes, sides }
    }

    fn rules_and_objective(&mut self) {
        let problem = self.model.problem;
        let columns = self.sizes[1].table(|q| q as f64);
        let area = self.sizes[0].times(&mut self.program, "area", |p| p as f64, &columns);
        self.track_rules(&area);
        for along in self.line_axes() {
            self.line_rules(along);
        }
        self.disk_capacity();
        let memory = self.memory(area);
        let latency = (problem.max_latency.is_some() || problem.objective == Goal::Latency).then(|| self.latency());
        if let (Some(latency), Some(limit)) = (&latency, &problem.max_latency) {
            // Latency is always under 1.
            self.program.at_most("max_latency", latency.clone(), approx(limit).min(1.0));
        }
        self.objective = match problem.objective {
            Goal::Time => self.time(),
            Goal::Latency => latency.unwrap_or_default(),
            Goal::Match => self.real_period() - approx(&problem.kernel_time),
            Goal::Memory => memory,
        };
        self.program.minimise(self.objective.clone());
    }

    /// The axes along which some sweep's lines run.
    fn line_axes(&self) -> Vec<usize> {
        (0..2).filter(|&along| self.sweeps(along).next().is_some()).collect()
    }

    fn sweeps(&self, along: usize) -> impl Iterator<Item = &'a Sweep> + use<'a> {
        self.model.sweeps.iter().filter(move |sweep| sweep.orient([0, 1])[1] == along)
    }

    /// The share of the pattern that these sweeps make up.
    fn share(&self, sweeps: impl Iterator<Item = &'a Sweep>) -> f64 {
        sweeps.map(|sweep| sweep.repeats).sum::<u64>() as f64 / self.model.problem.sweeps.0.len() as f64
    }

    /// Adds the row `amount ≤ limit`. The limit is capped at the amount's maximum, to keep the coefficients small.
    fn limit(&mut self, name: impl Into<String>, amount: Amount, limit: impl Fn(Track) -> u64) {
        let limit = self.track.table(|track| (limit(track) as f64).min(amount.most));
        self.program.at_most(name, amount.sum, limit.sum);
    }

    fn track_rules(&mut self, area: &Amount) {
        let model = self.model;
        let slot_segments = self.track.table(|track| (track.slot_segments * track.slots()) as f64);
        self.limit("track_fit", slot_segments, |track| model.track_segments * track.joined);
        self.limit("block_fit", area.clone(), |track| track.slot_tiles(model));
        self.limit("kernel_overrun", area.clone(), |track| track.kernel_tiles(model));
    }

    fn line_rules(&mut self, along: usize) {
        let (model, sweep) = (self.model, SWEEP[along]);
        let [width, length] = [1 - along, along].map(|axis| self.sizes[axis].table(|size| size as f64));
        let (depth, reach) = (model.problem.depth, self.track.table(|track| track.reach_tiles(model) as f64));
        self.program.at_least(
            format!("depth_across_{sweep}"),
            width.sum * model.problem.machine.tile.0 as f64,
            depth as f64,
        );
        self.program.at_least(format!("depth_along_{sweep}"), length.sum.clone(), reach.sum);
        self.limit(format!("edge_fit_{sweep}"), length, |track| track.edge_tiles(model));
        if model.mixed {
            let edge = self.sizes[along].table(|size| edge_segments(model, size) as f64);
            self.limit(format!("edge_address_{sweep}"), edge, |track| track.place_segments(model));
        }
        let modes = self.sweeps(along).map(|sweep| sweep.mode).unique().collect_vec();
        let collides = |Side { track: Track { period, group_edges, .. }, groups, .. }| {
            groups > 2 * period || !modes.iter().all(|&mode| is_acceptable(period, group_edges, groups, mode))
        };
        self.program.equal(format!("collision_{sweep}"), self.sides[along].table(|side| collides(side).into()).sum, 0);
    }

    fn disk_capacity(&mut self) {
        let mut tracks = |name: &str, lines: fn(Side) -> u64, tracks_each: fn(Side) -> u64| {
            let ways = [1, 0].map(|along| {
                let lines = self.sides[1 - along].table(|side| lines(side) as f64);
                let name = format!("{name}_{}", SWEEP[along]);
                self.sides[along].times(&mut self.program, &name, |side| tracks_each(side) as f64, &lines)
            });
            Amount::lesser(&mut self.program, name, ways)
        };
        let blocks = tracks("block_tracks", |side| side.blocks, |side| side.groups / side.track.period + 1);
        let edges = tracks("edge_tracks", |side| side.groups, |side| side.groups.div_ceil(side.track.period));
        let disk_tracks = self.model.problem.machine.disk.tracks.0;
        self.limit("disk_capacity", blocks + edges * 4.0, |track| disk_tracks / track.joined);
    }

    /// Adds the `memory` rule and returns the peak in bytes. The rows count in segments.
    fn memory(&mut self, area: Amount) -> Expression {
        let (model, machine) = (self.model, &self.model.problem.machine);
        let segment = model.segment_words as f64;
        let block = (area * (model.tile_words as f64 / segment)).rounded_up(&mut self.program, "block_buffer");
        let peak = self.program.real("peak_segments", 0.0, f64::INFINITY);
        let mut most = 0.0_f64;
        for (along, mode) in model.sweeps.iter().map(|sweep| (sweep.orient([0, 1])[1], sweep.mode)).unique() {
            let kept_words =
                |size: u64| (model.edge_words * size).next_multiple_of(machine.tile.0.pow(2)) + model.tile_words;
            let kept = self.sizes[1 - along].table(|size| kept_words(size) as f64 / segment);
            // In a mixed pattern the longer side sizes every edge, so each side has its rows.
            for axis in (0..2).filter(|&axis| model.mixed || axis == along) {
                let name = format!("peak_{}_{}", SWEEP[along], SIZE[axis]);
                for (sort, buffers) in self.buffers(&name, along, axis, mode, &block) {
                    let total = buffers + kept.clone();
                    most = most.max(total.most);
                    self.program.at_least(format!("{name}_{sort}"), peak, total.sum);
                }
            }
        }
        let limit = (model.problem.memory / machine.word.0) as f64 / segment;
        self.program.at_most("memory", peak, limit.min(most + 1.0));
        peak * (segment * machine.word.0 as f64)
    }

    /// The sets of buffers that a sweep may hold at once, if its edges are as long as the side on `axis`.
    fn buffers(
        &mut self,
        name: &str,
        along: usize,
        axis: usize,
        mode: Mode,
        block: &Amount,
    ) -> Vec<(&'static str, Amount)> {
        let model = self.model;
        if mode == Mode::Transposed {
            let edges = |side: Side| (5 * side.track.group_edges + 3) * edge_segments(model, side.size);
            return vec![("transposed", block.clone() * 2.0 + self.sides[axis].table(|side| edges(side) as f64))];
        }
        let group = self.sides[axis].table(|Side { track, size, .. }| match model.mixed {
            true => (track.group_edges * edge_segments(model, size)) as f64,
            false => edge_segments(model, track.group_edges * size) as f64,
        });
        let overlaps = |side: Side| f64::from(side.track.group_edges == 4 && side.groups > side.track.period + 2);
        let early_group = self.sides[along].times(&mut self.program, &format!("{name}_overlap"), overlaps, &group);
        vec![
            ("blocks", block.clone() * 2.0 + group.clone() * 3.0 + early_group),
            ("groups", block.clone() + group * 4.0),
        ]
    }

    /// The mean of t·(lines·l + laps + (2T − 1)/K), where laps are those of the drift from line to line.
    fn time(&mut self) -> Expression {
        let mut time =
            self.track.table(|track| (track.joined * (2 * track.period - 1)) as f64 / track.slots() as f64).sum;
        for along in self.line_axes() {
            let (across, tiles) = (1 - along, self.model.tiles[1 - along]);
            let line = self.sides[along].table(|side| (side.track.joined * side.groups) as f64);
            let name = format!("lines_{}", SWEEP[along]);
            let lines = self.sizes[across].times(&mut self.program, &name, |size| tiles.div_ceil(size) as f64, &line);
            time += lines.sum * self.share(self.sweeps(along));
            for turn in self.sweeps(along).map(|sweep| sweep.before_turn).unique() {
                let periods = |side: Side| side.blocks as f64 - 2.0 + f64::from(turn);
                let drift = self.sides[across]
                    .table(|side| periods(side) * side.track.period as f64 / side.track.slots() as f64)
                    + self.sides[along].table(|side| side.groups as f64 / side.track.slots() as f64);
                let name = format!("laps_{}{}", SWEEP[along], if turn { "_before_turn" } else { "" });
                let laps = drift.rounded_up(&mut self.program, &name);
                let wait = self.track.times(&mut self.program, &name, |track| track.joined as f64, &laps);
                time += wait.sum * self.share(self.sweeps(along).filter(|sweep| sweep.before_turn == turn));
            }
        }
        time
    }

    /// The three terms sum to 1 − (Tb/Λ)(F·u − L_D), where u is the share of the lines that lies in the mesh.
    fn latency(&mut self) -> Expression {
        let model = self.model;
        let mut latency = Expression::from(1);
        for along in self.line_axes() {
            let [width, length] = [1 - along, along].map(|axis| model.tiles[axis]);
            let period_share = |side: Side| side.track.period_share(model, side.groups);
            let busy = self.sides[along].table(|side| period_share(side) * length as f64 / side.size as f64);
            let dead = self.sides[along].table(|side| period_share(side) * side.track.dead_share(model));
            let in_mesh = |size: u64| width as f64 / width.next_multiple_of(size) as f64;
            let useful =
                self.sizes[1 - along].times(&mut self.program, &format!("useful_{}", SWEEP[along]), in_mesh, &busy);
            latency -= (useful.sum - dead.sum) * self.share(self.sweeps(along));
        }
        latency
    }

    fn real_period(&mut self) -> Expression {
        let one_row = self.sides[1].table(|side| side.track.period_tiles(self.model) / side.size as f64);
        self.sizes[0].times(&mut self.program, "real_period", |p| 1.0 / p as f64, &one_row).sum
    }
}

/// The segments that so many tiles of edge fill.
fn edge_segments(model: &Model, tiles: u64) -> u64 {
    (model.edge_words * tiles).div_ceil(model.segment_words)
}

#[cfg(test)]
impl Formulation<'_> {
    /// Fixes every decision to that of `scheme`.
    pub fn fix(&mut self, scheme: Scheme) {
        let track = self.track.table(|track| f64::from(track.scheme(scheme.block_tiles) == scheme));
        let [p, q] = [0, 1].map(|axis| self.sizes[axis].table(|size| f64::from(size == scheme.block_tiles[axis])));
        self.program.equal("fixed", (track + p + q).sum, 3);
    }

    pub fn value(&self, solution: &Solution) -> f64 {
        solution.value(&self.objective)
    }
}
