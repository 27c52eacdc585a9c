//! What the search knows so far, and how the jobs of a turn add to it from several threads.

use std::{sync::Mutex, thread};

use itertools::Itertools;

use super::super::{
    model::{Model, Time},
    schedule::Schedule,
};
use crate::base::{
    budget::{Budget, Progress},
    exact::approx,
};

pub struct State<'a> {
    pub model: &'a Model<'a>,
    pub budget: Budget,
    pub steps: u64,
    pub best: Schedule,
    /// No makespan is less.
    pub bound: Time,
    /// How many threads a turn may use. The result does not depend on it.
    pub threads: usize,
}

/// A part of a turn, which works on a copy of the state.
pub struct Job<'a> {
    /// About how many steps it takes.
    steps: u64,
    work: Box<dyn FnOnce(&mut State) + Send + 'a>,
}

impl<'a> Job<'a> {
    pub fn new(steps: u64, work: impl FnOnce(&mut State) + Send + 'a) -> Self {
        Self { steps, work: Box::new(work) }
    }
}

impl<'a> State<'a> {
    pub fn new(model: &'a Model, best: Schedule, bound: Time, budget: &Budget) -> Self {
        Self { model, budget: budget.clone(), steps: 0, best, bound, threads: 1 }
    }

    pub fn is_over(&self) -> bool {
        self.bound >= self.best.makespan || self.budget.is_spent(self.steps)
    }

    /// Takes one step, unless the search is over.
    pub fn step(&mut self) -> bool {
        let goes_on = !self.is_over();
        self.steps += u64::from(goes_on);
        goes_on
    }

    /// Keeps a schedule that is at least as good as the best. Accepting ties lets the local search cross plateaus.
    pub fn offer(&mut self, schedule: &Schedule) {
        if schedule.makespan <= self.best.makespan {
            self.best.clone_from(schedule);
        }
    }

    /// Runs the jobs, and then takes in their results in the order of the list.
    pub fn take_turn(&mut self, jobs: Vec<Job>) {
        let mut steps_left = self.budget.max_steps.map(|most| most.saturating_sub(self.steps));
        let mut copy_for = |job: &Job| {
            let budget = Budget { max_steps: steps_left, ..self.budget.clone() };
            steps_left = steps_left.map(|left| left.saturating_sub(job.steps));
            Self::new(self.model, self.best.clone(), self.bound, &budget)
        };
        let mut copies = jobs.iter().map(&mut copy_for).collect_vec();
        run_all(self.threads, jobs.into_iter().zip(&mut copies), |(job, copy)| (job.work)(copy));

        // A job that found nothing must not undo another's move along a plateau.
        let old = self.best.clone();
        for copy in copies {
            self.steps += copy.steps;
            self.bound = self.bound.max(copy.bound);
            if copy.best != old {
                self.offer(&copy.best);
            }
        }
        let [best, bound] = [self.best.makespan, self.bound].map(|time| approx(&self.model.seconds(time)));
        self.budget.report(Progress::Search { best, bound });
    }
}

fn run_all<T>(threads: usize, items: impl ExactSizeIterator<Item = T> + Send, run: impl Fn(T) + Sync) {
    let threads = threads.min(items.len());
    let queue = Mutex::new(items);
    let next = || queue.lock().expect("taking an item cannot panic").next();
    let work = || std::iter::from_fn(next).for_each(&run);
    thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let helpers = (1..threads).map_while(|_| thread::Builder::new().spawn_scoped(scope, work).ok()).collect_vec();
        work();
        for helper in helpers {
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    });
}
