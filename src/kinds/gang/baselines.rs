//! The policies that clusters run. They give whole timetables, which may break `max_wait` and no other rule.

mod priority;
mod waiting;

use std::collections::BTreeSet;

use waiting::Waiting;

use super::model::{Model, Timetable};

pub fn all(model: &Model) -> [(&'static str, Timetable); 3] {
    [("first-come", in_order(model, false)), ("backfill", backfill(model)), ("priority", priority::timetable(model))]
}

pub fn backfill(model: &Model) -> Timetable {
    in_order(model, true)
}

/// The cheapest of those that are least late.
pub fn best(model: &Model) -> Timetable {
    let timetables = all(model).into_iter().map(|(_, timetable)| timetable);
    timetables.min_by_key(|timetable| (model.lateness(timetable), model.cost(timetable))).expect("there are three")
}

/// A machine on which each job runs to its end.
struct Batch<'a> {
    model: &'a Model,
    free: u64,
    /// Ends, with their jobs.
    running: BTreeSet<(u64, usize)>,
    /// Each job needs its width and its time.
    waiting: Waiting,
    timetable: Timetable,
}

/// When the first job of the queue will start, and the processors that it will leave free.
struct Reservation {
    start: u64,
    spare: u64,
}

/// Starts the jobs in order of submission. With `backfill` a later one goes ahead if it does not delay the first (EASY).
fn in_order(model: &Model, backfill: bool) -> Timetable {
    let (waiting, timetable) = (Waiting::new(model.jobs.len()), vec![Vec::new(); model.jobs.len()]);
    let mut batch = Batch { model, free: model.processors, running: BTreeSet::new(), waiting, timetable };
    let mut arrivals = model.jobs.iter().enumerate().peekable();
    let mut reservation = None;
    loop {
        let next_end = batch.running.first().map(|&(end, _)| end);
        let Some(now) = next_end.into_iter().chain(arrivals.peek().map(|(_, job)| job.submit)).min() else {
            return batch.timetable;
        };
        while let Some(&(_, ended)) = batch.running.first().filter(|&&(end, _)| end == now) {
            batch.running.pop_first();
            batch.free += model.jobs[ended].width;
        }
        while let Some((index, job)) = arrivals.next_if(|(_, job)| job.submit == now) {
            batch.waiting.insert(index, [job.width, job.time]);
        }
        while let Some(first) = batch.waiting.first(|_| true) {
            if model.jobs[first].width <= batch.free {
                batch.start(first, now);
                reservation = None;
                continue;
            }
            if backfill {
                batch.backfill(reservation.get_or_insert_with(|| batch.reserve(first)), now);
            }
            break;
        }
    }
}

impl Batch<'_> {
    fn start(&mut self, index: usize, now: u64) {
        let job = &self.model.jobs[index];
        self.waiting.remove(index);
        self.free -= job.width;
        self.running.insert((now + job.time, index));
        self.timetable[index].push(now..now + job.time);
    }

    fn reserve(&self, index: usize) -> Reservation {
        let width = self.model.jobs[index].width;
        let (mut start, mut free) = (0, self.free);
        for &(end, other) in &self.running {
            if free >= width && end > start {
                break;
            }
            start = end;
            free += self.model.jobs[other].width;
        }
        Reservation { start, spare: free - width }
    }

    fn backfill(&mut self, reservation: &mut Reservation, now: u64) {
        let window = reservation.start - now;
        while let Some(index) =
            self.waiting.first(|[width, time]| width <= self.free && (time <= window || width <= reservation.spare))
        {
            let job = &self.model.jobs[index];
            if job.time > window {
                reservation.spare -= job.width;
            }
            self.start(index, now);
        }
    }
}
