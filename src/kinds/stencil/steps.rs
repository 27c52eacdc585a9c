//! A scheme as a lazy sequence of reads, computations and writes, for the replay and for the run.

mod reader;
mod sweep;

use std::{iter, ops::Range, sync::Arc};

use sweep::Sweep;

pub use super::route::Route;
use super::{
    problem::Problem,
    program::Value,
    route::Groups,
    scheme::{Phase, Scheme, Through},
    segment::Segment,
    window::WindowShape,
};
use crate::arrays::{
    Layout, Region,
    steps::{Part, Pass, Step},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    /// Empties the window, to take a tile through a phase. Its buffer is the window.
    Open { tile: Region, phase: usize, route: Arc<Route> },
    /// Its buffers are the window, a slab for each sink, the stored edge if there is one, and one for each piece.
    Advance(Advance),
}

/// Moves the window's front on. At position `p`, each array gains its plane `p + halo`, and plane `p` is emitted.
#[derive(Clone, Debug, PartialEq)]
pub struct Advance {
    pub fronts: Range<i64>,
    /// The boxes from which each source is fed: one, unless a halo wraps round the array. A box of a field that is
    /// broadcast along an axis spans all of that axis.
    pub pieces: Vec<(Value, Region)>,
    /// The box that the emitted planes go into.
    pub slab: Region,
    /// The positions of the front for which the buffer of the stored edge is laid out.
    pub edge: Option<Range<i64>>,
}

/// A phase, with its window.
pub struct PhasePlan {
    pub phase: Phase,
    pub segment: Segment,
    pub window: WindowShape,
    /// The scratch file of its stored edges.
    pub edge_file: Option<usize>,
}

/// What the steps of a scheme are made from.
pub struct Plan<'a> {
    problem: &'a Problem,
    groups: Groups,
    pub phases: Vec<PhasePlan>,
    /// For each stage, the scratch files in which its results take turns.
    files: Vec<Range<usize>>,
    pub scratch: Vec<Layout>,
}

impl<'a> Plan<'a> {
    pub fn new(problem: &'a Problem, scheme: &Scheme) -> Self {
        let groups = Groups::new(problem, scheme.fused_steps);
        let mut plan = Self { problem, groups, phases: Vec::new(), files: Vec::new(), scratch: Vec::new() };
        for phase in scheme.phases(problem).into_iter().filter(|_| !problem.is_empty()) {
            let segment = Segment::new(problem, phase.stages.clone());
            let window = WindowShape::new(problem, &segment, phase.tiling());
            for stage in phase.stages.clone() {
                let (first, count) = (plan.scratch.len(), groups.files(problem, &segment, stage) as usize);
                plan.scratch.extend(iter::repeat_n(problem.scratch(), count));
                plan.files.push(first..first + count);
            }
            let edge_file = phase.tiling().edges_go(Through::Scratch).then_some(plan.scratch.len());
            if edge_file.is_some() {
                plan.scratch.push(Layout::flat(vec![window.fronts, window.edge_row() as u64], problem.itemsize()));
            }
            plan.phases.push(PhasePlan { phase, segment, window, edge_file });
        }
        plan
    }

    pub fn passes(&self) -> usize {
        self.groups.count as usize * self.phases.len()
    }

    /// A pass's phase, and its files.
    pub fn route(&self, pass: usize) -> (usize, Route) {
        let (group, phase) = (pass / self.phases.len(), pass % self.phases.len());
        let file = |stage: usize, group: u64| self.files[stage].start + group as usize % self.files[stage].len();
        (phase, self.groups.route(self.problem, &self.phases[phase].segment, group as u64, file))
    }

    pub fn steps(&self) -> impl Iterator<Item = Step<Task>> + Send + '_ {
        self.steps_in(None)
    }

    /// The steps of one part of a job, whose stages are the passes, or else all of them.
    pub fn steps_in(&self, part: Option<&Part>) -> impl Iterator<Item = Step<Task>> + Send + use<'_, 'a> {
        let idle = self.phases.is_empty().then(|| Step::Pass(Pass::default()));
        let (passes, region) = match part.filter(|_| idle.is_none()) {
            Some(part) => (part.stage..part.stage + 1, part.region.clone()),
            None => (0..self.passes(), self.problem.scratch().whole()),
        };
        idle.into_iter().chain(passes.flat_map(move |pass| {
            let (phase, route) = self.route(pass);
            let mut sweep = Sweep::new(self.problem, &self.phases[phase], phase, route, region.clone());
            iter::once(Step::Pass(sweep.pass())).chain(iter::from_fn(move || sweep.next_steps()).flatten())
        }))
    }
}
