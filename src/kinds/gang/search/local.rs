//! Local search: takes some jobs out, and puts each back in turn where it ends soonest.
//!
//! Lateness counts before cost, so the same moves mend a timetable that breaks `max_wait`.

mod ranking;

use std::{collections::BTreeSet, ops::Range};

use fastrand::Rng;
use itertools::Itertools;
use ranking::Ranking;

use super::{Steps, profile::Profile};
use crate::kinds::gang::model::{Cost, Job, Model, NEVER, Runs, Timetable, span};

/// More runs than this would not fit the limit on a scheme file.
const MAX_RUNS: usize = 100_000;
/// About the most runs that a job is cut into.
const MOST_RUNS: u64 = 64;
/// The most jobs that a move takes from around one moment.
const NEIGHBOURS: usize = 5;
/// One move in this many takes all the jobs around a late one, up to a number on each side.
const WIDE_ODDS: u32 = 8;
const CONTEMPORARIES: f64 = 1000.0;
const PLACINGS_PER_STEP: usize = 8;

pub struct Local<'a> {
    model: &'a Model,
    timetable: Timetable,
    profile: Profile<'a>,
    /// The start and the end of each run, with its job.
    edges: BTreeSet<(u64, usize)>,
    late: BTreeSet<usize>,
    runs: usize,
    random: Rng,
}

impl<'a> Local<'a> {
    pub fn new(model: &'a Model, timetable: Timetable, seed: u64) -> Self {
        let mut local = Self {
            model,
            timetable: vec![Runs::new(); timetable.len()],
            profile: Profile::new(model),
            edges: BTreeSet::new(),
            late: BTreeSet::new(),
            runs: 0,
            random: Rng::with_seed(seed),
        };
        local.replace(0..timetable.len(), timetable);
        local
    }

    pub fn timetable(&self) -> &Timetable {
        &self.timetable
    }

    pub fn cost(&self) -> Cost {
        self.model.cost(&self.timetable)
    }

    pub fn first_late(&self) -> Option<usize> {
        self.late.first().copied()
    }

    /// Gives some jobs new runs, which must fit beside the others.
    pub fn replace(&mut self, jobs: Range<usize>, timetable: Timetable) {
        for (index, runs) in jobs.zip(timetable) {
            self.profile.remove(&self.model.jobs[index], &self.timetable[index]);
            self.profile.add(&self.model.jobs[index], &runs);
            self.record(index, runs);
        }
    }

    /// Notes a job's runs, which the profile already holds.
    fn record(&mut self, index: usize, runs: Runs) {
        let edges = |run: &Range<u64>| [(run.start, index), (run.end, index)];
        for edge in self.timetable[index].iter().flat_map(edges) {
            self.edges.remove(&edge);
        }
        self.edges.extend(runs.iter().flat_map(edges));
        if self.model.jobs[index].lateness(&runs) > 0 {
            self.late.insert(index);
        } else {
            self.late.remove(&index);
        }
        self.runs = self.runs + runs.len() - self.timetable[index].len();
        self.timetable[index] = runs;
    }

    /// Places all the jobs anew, in each of some likely orders.
    pub fn rebuild(&mut self, steps: &mut Steps) {
        let model = self.model;
        let most_runs = MOST_RUNS.min((8 * MAX_RUNS / model.jobs.len()) as u64);
        for ranking in Ranking::all(model) {
            let mut profile = Profile::new(model);
            let mut timetable = vec![Runs::new(); model.jobs.len()];
            let order = ranking.sort(model, (0..model.jobs.len()).collect(), &mut self.random);
            for (turn, index) in order.into_iter().enumerate() {
                if turn % PLACINGS_PER_STEP == 0 && !steps.take(1) {
                    return;
                }
                timetable[index] = profile.place(&model.jobs[index], most_runs);
                profile.add(&model.jobs[index], &timetable[index]);
            }
            self.take_better_parts(&timetable);
        }
    }

    /// Cuts wherever both our timetable and the `other` leave no job unfinished, and keeps the better of each part.
    pub fn take_better_parts(&mut self, other: &Timetable) {
        let model = self.model;
        let ends = self.timetable.iter().zip(other).map(|(ours, theirs)| span(ours).end.max(span(theirs).end));
        for part in model.busy_periods(ends) {
            let score = |timetable: &Timetable| Score::of(model, timetable, part.clone());
            if self.may_replace(score(&self.timetable), score(other)) {
                self.replace(part.clone(), other[part].to_vec());
            }
        }
    }

    fn may_replace(&self, old: Score, new: Score) -> bool {
        new.is_no_worse_than(old) && self.runs + new.runs - old.runs <= MAX_RUNS.max(self.runs)
    }

    /// Gives some jobs the runs of `timetable` and places all the others anew, if that is no worse.
    pub fn rebuild_around(&mut self, jobs: &[usize], timetable: Timetable, steps: &mut Steps) {
        let others = (0..self.timetable.len()).filter(|index| !jobs.contains(index)).collect();
        let others = Ranking::USUAL.sort(self.model, others, &mut self.random);
        self.attempt(&[jobs, &others].concat(), &timetable, MOST_RUNS, false, steps);
    }

    /// Makes moves for a `turn` of that many steps. While a job is late, most are around such a job.
    pub fn improve(&mut self, steps: &mut Steps, turn: u64) {
        let end = steps.taken + turn;
        while steps.taken < end && steps.take(1) {
            let late = self.late.range(self.random.usize(..self.timetable.len())..).chain(&self.late).next().copied();
            let late = late.filter(|_| self.random.u32(..4) > 0);
            let focus = late.unwrap_or_else(|| self.delayed_job());
            let is_wide = late.is_some() && self.random.u32(..WIDE_ODDS) == 0;
            let neighbours = if is_wide { self.contemporaries(focus) } else { self.neighbours(focus) };
            let mut order = Ranking::random(&mut self.random).sort(self.model, neighbours, &mut self.random);
            if self.random.bool() {
                order.sort_by_key(|&index| index != focus);
            }
            let most_runs = [1, 8, MOST_RUNS, MOST_RUNS][self.random.usize(..4)];
            let keep_starts = self.random.bool();
            self.attempt(&order, &[], most_runs, keep_starts, steps);
        }
    }

    /// Of a few jobs, the one whose delay costs the most.
    fn delayed_job(&mut self) -> usize {
        let delay = |&index: &usize| {
            let job = &self.model.jobs[index];
            job.cost(&self.timetable[index]) - job.least_cost()
        };
        let draws = 1 << self.random.u32(..5);
        (0..draws).map(|_| self.random.usize(..self.timetable.len())).max_by_key(delay).expect("there is a draw")
    }

    /// A job, and all those submitted shortly before and after it.
    fn contemporaries(&mut self, focus: usize) -> Vec<usize> {
        let [before, after] = [(); 2].map(|()| CONTEMPORARIES.powf(self.random.f64().sqrt()) as usize);
        (focus.saturating_sub(before)..self.timetable.len().min(focus + after)).collect()
    }

    /// A job, and some that start or stop near moments that matter to it.
    fn neighbours(&mut self, focus: usize) -> Vec<usize> {
        let (submit, runs) = (self.model.jobs[focus].submit, &self.timetable[focus]);
        let mut jobs = vec![focus];
        for _ in 0..self.random.usize(1..=2) {
            let run = &runs[self.random.usize(..runs.len())];
            let moments = [submit, run.start, run.end, self.random.u64(submit..=run.end)];
            let moment = (moments[self.random.usize(..moments.len())], usize::MAX);
            let near = self.edges.range(..moment).rev().interleave(self.edges.range(moment..)).map(|&(_, index)| index);
            let count = self.random.usize(1..=NEIGHBOURS);
            jobs.extend(near.filter(|_| self.random.bool()).take(count));
        }
        jobs.into_iter().sorted_unstable().dedup().collect()
    }

    /// Places the jobs of `order` anew, the first of them as `given`, and keeps the result if it is no worse.
    ///
    /// With `keep_starts`, a job that meets its `max_wait` holds the beginning of its first run until its turn comes.
    fn attempt(&mut self, order: &[usize], given: &[Runs], most_runs: u64, keep_starts: bool, steps: &mut Steps) {
        let model = self.model;
        let held = |job: &Job, runs: &Runs| {
            let start = span(runs).start;
            let holds = keep_starts && job.latest_start != NEVER && start <= job.latest_start;
            Runs::from_iter(holds.then(|| start..start + job.shortest_first_run(model.swap)))
        };
        let mut placed = order.iter().map(|&index| held(&model.jobs[index], &self.timetable[index])).collect_vec();
        for (&index, held) in order.iter().zip(&placed) {
            self.profile.remove(&model.jobs[index], &self.timetable[index]);
            self.profile.add(&model.jobs[index], held);
        }
        let old = Score::of(model, &self.timetable, order.iter().copied());
        let mut new = Score::default();
        let is_complete = order.iter().zip(&mut placed).enumerate().all(|(turn, (&index, runs))| {
            let job = &model.jobs[index];
            self.profile.remove(job, runs);
            *runs = given.get(turn).cloned().unwrap_or_else(|| self.profile.place(job, most_runs));
            self.profile.add(job, runs);
            new = new.plus(job, runs);
            new.is_no_worse_than(old) && ((turn + 1) % PLACINGS_PER_STEP > 0 || steps.take(1))
        });
        if is_complete && self.may_replace(old, new) {
            for (&index, runs) in order.iter().zip(placed) {
                if runs != self.timetable[index] {
                    self.record(index, runs);
                }
            }
            return;
        }
        for (&index, runs) in order.iter().zip(&placed) {
            self.profile.remove(&model.jobs[index], runs);
            self.profile.add(&model.jobs[index], &self.timetable[index]);
        }
    }
}

/// Sums over some jobs. None falls as a job is added, so an attempt can be given up early.
#[derive(Clone, Copy, Default)]
struct Score {
    lateness: Cost,
    /// The cost beyond that on an empty machine.
    delay: Cost,
    runs: usize,
}

impl Score {
    fn of(model: &Model, timetable: &Timetable, jobs: impl Iterator<Item = usize>) -> Self {
        jobs.fold(Self::default(), |sum, index| sum.plus(&model.jobs[index], &timetable[index]))
    }

    fn is_no_worse_than(self, other: Self) -> bool {
        (self.lateness, self.delay) <= (other.lateness, other.delay)
    }

    fn plus(self, job: &Job, runs: &Runs) -> Self {
        Self {
            lateness: self.lateness + Cost::from(job.lateness(runs)),
            delay: self.delay + job.cost(runs) - job.least_cost(),
            runs: self.runs + runs.len(),
        }
    }
}
