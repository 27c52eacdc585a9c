//! A gang scheduler that knows nothing of the future: heavier classes go first, and preempt lighter ones.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap},
};

use itertools::Itertools;

use super::waiting::Waiting;
use crate::kinds::gang::model::{Job, Model, NEVER, Timetable};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    /// The job has done its work in this many runs, unless it was moved out since.
    Finished {
        runs: usize,
    },
    MovedOut,
    Submitted,
    /// It has waited half its `max_wait`, unless it started since.
    Urgent,
    /// It has done the work that may not be disturbed.
    Movable,
}

/// Here a job goes by its rank: by falling weight, and then by submission.
struct Scheduler<'a> {
    model: &'a Model,
    jobs: Vec<Job>,
    now: u64,
    events: BinaryHeap<Reverse<(u64, Event, usize)>>,
    /// Each job needs its width in processors, and in workload too if it has not started.
    waiting: Waiting,
    /// Latest starts, with their jobs.
    urgent: BTreeSet<(u64, usize)>,
    movable: BTreeSet<usize>,
    free: u64,
    /// The processors of the jobs that are being moved out.
    leaving: u64,
    free_workload: u64,
    /// The work of each job that no run holds yet. A run is planned to the job's end, and cut short by a preemption.
    left: Vec<u64>,
    timetable: Timetable,
}

pub fn timetable(model: &Model) -> Timetable {
    let ranked = (0..model.jobs.len()).sorted_by_key(|&index| Reverse(model.jobs[index].weight)).collect_vec();
    let jobs = ranked.iter().map(|&index| model.jobs[index]).collect_vec();
    let mut scheduler = Scheduler {
        model,
        now: 0,
        events: jobs.iter().enumerate().map(|(rank, job)| Reverse((job.submit, Event::Submitted, rank))).collect(),
        waiting: Waiting::new(jobs.len()),
        urgent: BTreeSet::new(),
        movable: BTreeSet::new(),
        free: model.processors,
        leaving: 0,
        free_workload: model.max_workload,
        left: jobs.iter().map(|job| job.time).collect(),
        timetable: vec![Vec::new(); jobs.len()],
        jobs,
    };
    while let Some(Reverse((now, event, rank))) = scheduler.events.pop() {
        scheduler.now = now;
        scheduler.handle(event, rank);
        if scheduler.events.peek().is_none_or(|&Reverse((next, ..))| next > now) {
            scheduler.dispatch();
        }
    }
    ranked.into_iter().zip(scheduler.timetable).sorted_by_key(|&(index, _)| index).map(|(_, runs)| runs).collect()
}

impl Scheduler<'_> {
    fn expect(&mut self, after: u64, event: Event, rank: usize) {
        self.events.push(Reverse((self.now + after, event, rank)));
    }

    fn handle(&mut self, event: Event, rank: usize) {
        let job = self.jobs[rank];
        match event {
            Event::Finished { runs } if self.left[rank] == 0 && runs == self.timetable[rank].len() => {
                self.movable.remove(&rank);
                self.free += job.width;
                self.free_workload += job.width;
            }
            Event::MovedOut => {
                self.leaving -= job.width;
                self.free += job.width;
                self.waiting.insert(rank, [job.width, 0]);
            }
            Event::Submitted => {
                self.waiting.insert(rank, [job.width, job.width]);
                if job.latest_start != NEVER {
                    self.expect((job.latest_start - job.submit) / 2, Event::Urgent, rank);
                }
            }
            Event::Urgent if self.timetable[rank].is_empty() => drop(self.urgent.insert((job.latest_start, rank))),
            Event::Movable => drop(self.movable.insert(rank)),
            Event::Finished { .. } | Event::Urgent => {}
        }
    }

    fn dispatch(&mut self) {
        loop {
            let urgent = self.urgent.first().map(|&(_, rank)| rank);
            let admitted = urgent.filter(|&rank| self.jobs[rank].width <= self.free_workload);
            // While an urgent job waits for room in the workload, no other may take any.
            let room = if urgent.is_some() { 0 } else { self.free_workload };
            let Some(first) = admitted.or_else(|| self.waiting.first(|[_, workload]| workload <= room)) else { return };
            if self.jobs[first].width <= self.free {
                self.start(first);
            } else if self.make_room(first, admitted.is_some()) || urgent.is_some() {
                return;
            } else {
                break;
            }
        }
        while let Some(rank) = self.waiting.first(|[width, load]| width <= self.free && load <= self.free_workload) {
            self.start(rank);
        }
    }

    fn start(&mut self, rank: usize) {
        let job = self.jobs[rank];
        let is_first = self.timetable[rank].is_empty();
        if is_first {
            self.urgent.remove(&(job.latest_start, rank));
            self.free_workload -= job.width;
        }
        self.waiting.remove(rank);
        self.free -= job.width;
        let moving_in = if is_first { 0 } else { self.model.swap };
        let work = std::mem::take(&mut self.left[rank]);
        self.timetable[rank].push(self.now..self.now + moving_in + work);
        self.expect(moving_in + work, Event::Finished { runs: self.timetable[rank].len() }, rank);
        if job.least_work < work {
            self.expect(moving_in + job.least_work, Event::Movable, rank);
        }
    }

    /// Moves out the lowest jobs, if that is enough for this one. Returns whether there will be room.
    fn make_room(&mut self, rank: usize, is_urgent: bool) -> bool {
        let job = self.jobs[rank];
        let mut lowest =
            self.movable.iter().rev().take_while(|&&other| is_urgent || self.jobs[other].weight < job.weight);
        let mut room = self.free + self.leaving;
        let mut moved = Vec::new();
        while room < job.width {
            let Some(&other) = lowest.next() else { return false };
            room += self.jobs[other].width;
            moved.push(other);
        }
        for other in moved {
            // A wide job may have made one that was chosen before it needless.
            if room - self.jobs[other].width >= job.width {
                room -= self.jobs[other].width;
            } else {
                self.move_out(other);
            }
        }
        true
    }

    fn move_out(&mut self, rank: usize) {
        let run = self.timetable[rank].last_mut().expect("the job is running");
        self.left[rank] = run.end - self.now;
        run.end = self.now + self.model.swap;
        self.movable.remove(&rank);
        self.leaving += self.jobs[rank].width;
        self.expect(self.model.swap, Event::MovedOut, rank);
    }
}
