//! The states of the whole machine, slice by slice, that may still lead to a better timetable.
//!
//! If a slice has more of them than the beam is wide, only the most promising go on. So a pass is a heuristic, and if
//! it drops nothing it is a proof.
//!
//! In a best timetable no run could begin a slice sooner or, if it is not the last, end a slice later: that would
//! bring its job's end forward and harm no other. States that break this are never made.

use std::{
    collections::{HashMap, HashSet},
    hash::{Hash, Hasher},
};

use super::{JobSet, MAX_JOBS, SCALE, job::JobState, prices::Relaxation};
use crate::kinds::gang::{
    model::{Job, Model, Timetable},
    search::Steps,
};

/// Many moves lead to one state, so this many are kept for each state that the beam has room for.
const MOVES_PER_STATE: usize = 8;
/// Choices that are tried in one step.
const CHOICES_PER_STEP: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Jobs([JobState; MAX_JOBS]);

impl Hash for Jobs {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let word = |job: &JobState| u64::from(job.left) << 17 | u64::from(job.committed) << 1 | u64::from(job.running);
        hasher.write_u64(self.0.iter().fold(0, |hash: u64, job| hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ word(job)));
    }
}

struct State {
    jobs: Jobs,
    /// The weighted response of the jobs that have ended.
    paid: f64,
    /// The jobs that could have started in the last slice, and so may not in this one.
    passed_over: JobSet,
    /// The jobs that held processors in the last slice.
    held: JobSet,
}

/// A way from a state of one slice to a state of the next.
#[derive(Clone, Copy)]
struct Move {
    bound: f64,
    from: u32,
    switched: JobSet,
    passed_over: JobSet,
}

/// What a pass found.
pub struct Pass {
    /// The best timetable that costs no more than the target.
    pub found: Option<Timetable>,
    /// The least bound of a state that was not followed.
    pub least_unexplored: f64,
}

/// What to do when a slice has more states than the beam is wide.
#[derive(Clone, Copy, PartialEq)]
pub enum Overflow {
    Drop,
    Stop,
}

/// What follows for one job from going on as it is, or from switching.
#[derive(Clone, Copy, Default)]
struct Choice {
    cost: f64,
    processors: u64,
    workload: u64,
}

/// A job that is free to switch.
struct Fork {
    job: usize,
    choices: [Choice; 2],
    /// A job just like this one, which may as well be the first of the two to start.
    after: JobSet,
    /// The least cost of the forks after this one.
    rest: f64,
}

struct Beam<'a, 'm> {
    relaxation: &'a mut Relaxation<'m>,
    model: &'m Model,
    steps: &'a mut Steps,
    width: usize,
    /// No move with a higher bound is of interest.
    target: f64,
    slice: usize,
    /// For a set of jobs that have not ended, the most that all slices from each one on can be paid.
    incomes: HashMap<JobSet, Vec<f64>>,
    forks: Vec<Fork>,
    moves: Vec<Move>,
    /// No move of this slice with a higher bound is kept.
    cutoff: f64,
    choices: u64,
    is_spent: bool,
    /// For each slice and each of its states, the state before and the jobs that switched.
    history: Vec<Vec<(u32, JobSet)>>,
    pass: Pass,
}

/// Follows the states whose bound at the prices in force is at most `target`.
pub fn pass(relaxation: &mut Relaxation, target: f64, width: usize, overflow: Overflow, steps: &mut Steps) -> Pass {
    let model = relaxation.model;
    let mut beam = Beam {
        relaxation,
        model,
        steps,
        width,
        target,
        slice: 0,
        incomes: HashMap::new(),
        forks: Vec::new(),
        moves: Vec::new(),
        cutoff: target,
        choices: 0,
        is_spent: false,
        history: Vec::new(),
        pass: Pass { found: None, least_unexplored: f64::INFINITY },
    };
    let mut jobs = Jobs([JobState::default(); MAX_JOBS]);
    jobs.0.iter_mut().zip(&model.jobs).for_each(|(state, job)| *state = JobState::new(job));
    let mut states = vec![State { jobs, paid: 0.0, passed_over: 0, held: 0 }];
    while !states.is_empty() {
        states = beam.advance(&states);
        if beam.is_spent || overflow == Overflow::Stop && beam.pass.least_unexplored <= beam.target {
            return Pass { least_unexplored: 0.0, ..beam.pass };
        }
    }
    beam.pass
}

impl Beam<'_, '_> {
    /// The states of the next slice.
    fn advance(&mut self, states: &[State]) -> Vec<State> {
        self.cutoff = self.target;
        states.iter().zip(0..).for_each(|(state, index)| self.expand(state, index));
        let mut moves = std::mem::take(&mut self.moves);
        // Of the moves to one state, the cheapest then comes first.
        moves.sort_by(|a, b| a.bound.total_cmp(&b.bound));
        self.is_spent |= !self.steps.take(1 + (states.len() + moves.len()) as u64 / 32);
        let (mut next, mut links) = (Vec::new(), Vec::new());
        let mut seen = HashSet::with_capacity(moves.len().min(self.width));
        for step in moves {
            let state = self.apply(&states[step.from as usize], step);
            if step.bound > self.target || !seen.insert(state.jobs) {
                continue;
            }
            if state.jobs.0.iter().all(|job| job.has_ended()) {
                if state.paid <= self.target {
                    self.target = state.paid - SCALE;
                    self.pass.found = Some(timetable(self.model, &self.history, step));
                }
            } else if next.len() < self.width {
                next.push(state);
                links.push((step.from, step.switched));
            } else {
                self.pass.least_unexplored = self.pass.least_unexplored.min(step.bound);
                break;
            }
        }
        self.history.push(links);
        self.slice += 1;
        next
    }

    /// Lists the moves from a state.
    fn expand(&mut self, state: &State, from: u32) {
        let (model, slice) = (self.model, self.slice);
        let mut fixed = Choice { cost: state.paid, ..Choice::default() };
        let mut alive = 0;
        self.forks.clear();
        for (index, (job, &now)) in model.jobs.iter().zip(&state.jobs.0).enumerate() {
            if now.has_ended() {
                continue;
            }
            alive |= 1 << index;
            let choice = |switch| {
                let (next, holds) = now.next(job, model.swap as u16, switch);
                Choice {
                    cost: self.relaxation.jobs[index].cost(slice + 1, next),
                    processors: if holds { job.width } else { 0 },
                    workload: if next.has_started(job) { job.width } else { 0 },
                }
            };
            if now.committed > 0 || job.submit > slice as u64 || state.passed_over >> index & 1 == 1 {
                fixed = fixed.plus(choice(false));
            } else {
                let is_twin = |other: &usize| Job { number: job.number, ..model.jobs[*other] } == *job;
                let twin = index.checked_sub(1).filter(is_twin).filter(|&twin| !state.jobs.0[twin].has_started(job));
                let after = twin.map_or(0, |twin| 1 << twin);
                self.forks.push(Fork { job: index, choices: [choice(false), choice(true)], after, rest: 0.0 });
            }
        }
        let mut rest = 0.0;
        for fork in self.forks.iter_mut().rev() {
            fork.rest = rest;
            rest += fork.choices[0].cost.min(fork.choices[1].cost);
        }
        fixed.cost -= self.income_from(slice + 1, alive);
        if fixed.cost + rest <= self.cutoff && fixed.fits(model) {
            self.choose(state, from, 0, fixed, 0);
        }
    }

    fn income_from(&mut self, slice: usize, alive: JobSet) -> f64 {
        let relaxation = &mut *self.relaxation;
        let sums = self.incomes.entry(alive).or_insert_with(|| {
            let mut sums = vec![0.0; relaxation.horizon() + 1];
            for later in (slice..relaxation.horizon()).rev() {
                sums[later] = sums[later + 1] + relaxation.income(later, alive);
            }
            sums
        });
        sums.get(slice).copied().unwrap_or(0.0)
    }

    /// Tries both choices of each fork from `depth` on.
    fn choose(&mut self, state: &State, from: u32, depth: usize, sum: Choice, switched: JobSet) {
        self.choices += 1;
        if self.choices.is_multiple_of(CHOICES_PER_STEP) {
            self.is_spent |= !self.steps.take(1);
        }
        let Some(&Fork { job, choices, after, rest }) = self.forks.get(depth) else {
            if let Some(passed_over) = self.passed_over(state, sum, switched) {
                self.keep(Move { bound: sum.cost, from, switched, passed_over });
            }
            return;
        };
        let cheaper = usize::from(choices[1].cost < choices[0].cost);
        for switch in [cheaper, 1 - cheaper] {
            let sum = sum.plus(choices[switch]);
            let is_in_turn = switch == 0 || switched & after == after;
            if sum.cost + rest <= self.cutoff && sum.fits(self.model) && is_in_turn && !self.is_spent {
                self.choose(state, from, depth + 1, sum, switched | (switch as JobSet) << job);
            }
        }
    }

    /// Adds a move, and drops the worse half when there are too many.
    fn keep(&mut self, step: Move) {
        self.moves.push(step);
        let most = MOVES_PER_STATE * self.width;
        if self.moves.len() == 2 * most {
            let first_dropped = self.moves.select_nth_unstable_by(most, |a, b| a.bound.total_cmp(&b.bound)).1.bound;
            self.moves.truncate(most);
            self.pass.least_unexplored = self.pass.least_unexplored.min(first_dropped);
            self.cutoff = first_dropped - 1.0;
        }
    }

    /// The jobs that stay out of this slice though there is room for them, unless that already rules the move out.
    fn passed_over(&self, state: &State, sum: Choice, switched: JobSet) -> Option<JobSet> {
        let model = self.model;
        // With every job submitted, an empty slice could be cut out.
        if sum.processors == 0 && model.jobs.iter().all(|job| job.submit <= self.slice as u64) {
            return None;
        }
        let mut passed_over = 0;
        for (index, (job, &now)) in model.jobs.iter().zip(&state.jobs.0).enumerate() {
            if sum.processors + job.width > model.processors || now.has_ended() || job.submit > self.slice as u64 {
                continue;
            }
            let has_started = now.has_started(job);
            let holds = now.next(job, model.swap as u16, switched >> index & 1 == 1).1;
            if holds || !has_started && sum.workload + job.width > model.max_workload {
                continue;
            }
            let is_free_to_switch = model.swap == 0 && job.least_work == 1;
            if state.held >> index & 1 == 1 || is_free_to_switch && (has_started || !model.limits_workload()) {
                return None;
            }
            passed_over |= 1 << index;
        }
        Some(passed_over)
    }

    fn apply(&self, state: &State, step: Move) -> State {
        let mut next = State { passed_over: step.passed_over, held: 0, ..*state };
        for (index, (job, now)) in self.model.jobs.iter().zip(&mut next.jobs.0).enumerate() {
            if now.has_ended() {
                continue;
            }
            let (then, holds) = now.next(job, self.model.swap as u16, step.switched >> index & 1 == 1);
            *now = then;
            next.held |= JobSet::from(holds) << index;
            if now.has_ended() {
                next.paid += self.relaxation.jobs[index].cost(self.slice + 1, *now);
            }
        }
        next
    }
}

impl Choice {
    fn plus(self, other: Self) -> Self {
        Self {
            cost: self.cost + other.cost,
            processors: self.processors + other.processors,
            workload: self.workload + other.workload,
        }
    }

    fn fits(self, model: &Model) -> bool {
        self.processors <= model.processors && self.workload <= model.max_workload
    }
}

/// Follows the links back from the last move, and makes the moves again.
fn timetable(model: &Model, history: &[Vec<(u32, JobSet)>], last: Move) -> Timetable {
    let mut switches = vec![last.switched];
    let mut from = last.from;
    for links in history.iter().rev() {
        let (earlier, switched) = links[from as usize];
        switches.push(switched);
        from = earlier;
    }
    let mut timetable: Timetable = vec![Vec::new(); model.jobs.len()];
    for (index, (job, runs)) in model.jobs.iter().zip(&mut timetable).enumerate() {
        let mut state = JobState::new(job);
        for (slice, switched) in (0..).zip(switches.iter().rev()) {
            let (next, holds) = state.next(job, model.swap as u16, switched >> index & 1 == 1);
            match runs.last_mut() {
                _ if next.running && !state.running => runs.push(slice..slice + 1),
                Some(run) if holds => run.end += 1,
                _ => {}
            }
            state = next;
        }
    }
    timetable
}
