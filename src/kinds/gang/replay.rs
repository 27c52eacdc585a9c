//! Runs a timetable, with the start and the end of each run as events.

use super::problem::{Problem, RESPONSE, Scheme};
use crate::{
    base::{
        exact::{ratio, whole},
        format::plural,
        metrics::Metrics,
    },
    sim::{Activity, Halt, Log, Mark, Pool, Queue, Tick},
};

/// Ends come first, so that a run can take the processors that another gives up at the same moment.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    End { job: usize },
    Start { job: usize },
}

/// How far a job has come.
struct Progress {
    runs: Vec<[u64; 2]>,
    /// The number of the run that is under way, or next.
    run: usize,
    worked: u64,
}

#[derive(Default)]
struct Tally {
    /// In processors × slices.
    work: u128,
    swapping: u128,
    preemptions: u64,
    weights: u128,
    weighted_response: u128,
    last_end: u64,
}

struct Replay<'a> {
    problem: &'a Problem,
    log: &'a mut Log,
    ticks_per_slice: Tick,
    queue: Queue<Event>,
    jobs: Vec<Progress>,
    processors: Pool,
    workload: Pool,
    /// The wait that came nearest to its limit, and that limit.
    closest_wait: Option<(u64, u64)>,
    tally: Tally,
}

/// What the replay counts of an admitted scheme, if it breaks no rule.
pub fn unlogged(problem: &Problem, scheme: &Scheme) -> Option<Metrics> {
    replay(problem, scheme, &mut Log::new(u64::MAX, None)).ok()
}

pub fn replay(problem: &Problem, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
    log.expect(scheme.runs.values().map(|runs| 2 * runs.len() as u128).sum())?;
    let mut replay = Replay {
        problem,
        log,
        ticks_per_slice: problem.slice.picos(),
        queue: Queue::default(),
        jobs: problem.jobs.keys().map(|name| Progress { runs: scheme.runs_of(name), run: 0, worked: 0 }).collect(),
        processors: Pool::default(),
        workload: Pool::default(),
        closest_wait: None,
        tally: Tally::default(),
    };
    (0..replay.jobs.len()).for_each(|job| replay.enter(job));
    while let Some((now, event)) = replay.queue.pop() {
        replay.log.event()?;
        match event {
            Event::Start { job } => replay.start(job),
            Event::End { job } => replay.end(job),
        }
        replay.mark_levels(now);
    }
    replay.log_margins();
    if replay.log.violations.is_empty() { Ok(replay.metrics()) } else { Err(Halt::Broken) }
}

impl Replay<'_> {
    fn tick(&self, slice: u64) -> Tick {
        Tick::from(slice) * self.ticks_per_slice
    }

    fn broken(&mut self, rule: &'static str, job: usize, slice: u64, what: impl FnOnce() -> String) {
        let name = self.problem.name(job);
        self.log.violation(rule, Some(self.tick(slice)), || format!("`{name}` {}", what()));
    }

    /// Queues a job's first run. A job whose runs cannot follow one another is not run at all.
    fn enter(&mut self, job: usize) {
        let runs = &self.jobs[job].runs;
        if let Some(&[[start, end], [next, _]]) = runs.windows(2).find(|pair| pair[1][0] < pair[0][1]) {
            self.broken("work", job, next, || format!("starts a run at slice {next}, inside its run [{start}, {end}]"));
        } else if let Some(&[start, _]) = runs.first() {
            self.queue.push(self.tick(start), Event::Start { job });
        } else {
            self.log.violation("work", None, || format!("`{}` has no runs", self.problem.name(job)));
        }
    }

    fn start(&mut self, job: usize) {
        let (width, machine) = (self.problem.jobs[job].processors, self.problem.processors);
        let Progress { runs, run, .. } = &self.jobs[job];
        let [start, end] = runs[*run];
        if *run == 0 {
            self.first_start(job, start);
        }
        self.processors.take(width.into());
        let held = self.processors.held();
        if held > machine.into() && start < end {
            let what = || format!("starts a run at slice {start}, and then {held} of {machine} processors are held");
            self.broken("processors", job, start, what);
        }
        self.queue.push(self.tick(end), Event::End { job });
    }

    fn first_start(&mut self, job: usize, start: u64) {
        let facts = self.problem.jobs[job];
        if start < facts.submit {
            let what = || format!("starts at slice {start}, but is submitted at slice {}", facts.submit);
            self.broken("early", job, start, what);
        }
        if let Some(limit) = self.problem.classes[facts.class].max_wait {
            let wait = start.saturating_sub(facts.submit);
            if wait > limit {
                let what = || format!("waits {} for its first start, and may wait {limit}", plural(wait, "slice"));
                self.broken("max-wait", job, start, what);
            }
            let calls = self.closest_wait.into_iter().chain([(wait, limit)]);
            self.closest_wait = calls.min_by_key(|&(wait, limit)| i128::from(limit) - i128::from(wait));
        }
        self.workload.take(facts.processors.into());
        let workload = self.workload.held();
        if let Some(limit) = self.problem.max_workload.filter(|&limit| workload > limit.into()) {
            let what = || format!("starts at slice {start}, and then the workload is {workload}, over {limit}");
            self.broken("workload", job, start, what);
        }
    }

    fn end(&mut self, job: usize) {
        let facts = self.problem.jobs[job];
        let Progress { runs, run, .. } = &self.jobs[job];
        let ([start, end], next) = (runs[*run], runs.get(run + 1).copied());
        let work_begins = if *run == 0 { start } else { start.saturating_add(self.problem.swap).min(end) };
        let work_ends = if next.is_none() { end } else { end.saturating_sub(self.problem.swap).max(work_begins) };
        let work = work_ends - work_begins;
        if work == 0 {
            self.broken("work", job, start, || format!("does no work in its run [{start}, {end}]"));
        }
        self.mark_span(job, Activity::Read, "swap in", start, work_begins);
        self.mark_span(job, Activity::Compute, "work", work_begins, work_ends);
        self.mark_span(job, Activity::Write, "swap out", work_ends, end);

        self.processors.release(facts.processors.into());
        self.tally.work += u128::from(facts.processors) * u128::from(work);
        self.tally.swapping += u128::from(facts.processors) * u128::from(end - start - work);
        self.jobs[job].worked += work;
        self.jobs[job].run += 1;
        match next {
            Some([next_start, _]) => {
                self.preempt(job, work, work_ends);
                self.queue.push(self.tick(next_start), Event::Start { job });
            }
            None => self.finish(job, end),
        }
    }

    fn preempt(&mut self, job: usize, work: u64, now: u64) {
        let facts = self.problem.jobs[job];
        let class = &self.problem.classes[facts.class];
        self.tally.preemptions += 1;
        if !class.preempt {
            self.broken("no-preempt", job, now, || format!("is moved out at slice {now}, but may not be preempted"));
        }
        let protected = &class.do_not_disturb * whole(facts.processors);
        if whole(work) < protected {
            self.broken("do-not-disturb", job, now, || {
                let (work, protected) = (plural(work, "slice"), protected.ceil());
                format!("is moved out at slice {now}, after {work} of work, and must be left for {protected}")
            });
        }
    }

    fn finish(&mut self, job: usize, end: u64) {
        let (facts, worked) = (self.problem.jobs[job], self.jobs[job].worked);
        if worked != facts.time {
            let what = || format!("works for {}, and its time is {}", plural(worked, "slice"), facts.time);
            self.broken("work", job, end, what);
        }
        self.workload.release(facts.processors.into());
        let weight = u128::from(self.problem.classes[facts.class].weight);
        self.tally.weights += weight;
        self.tally.weighted_response += weight * u128::from(end.saturating_sub(facts.submit));
        self.tally.last_end = end;
    }

    fn mark_span(&mut self, job: usize, activity: Activity, label: &str, start: u64, end: u64) {
        let during = self.tick(start)..self.tick(end);
        if !during.is_empty() {
            self.log.mark(|| Mark::Span { lane: self.problem.name(job).into(), activity, label: label.into(), during });
        }
    }

    fn mark_levels(&mut self, at: Tick) {
        for (gauge, pool) in [("processors", &self.processors), ("workload", &self.workload)] {
            self.log.mark(|| Mark::Level { gauge: gauge.into(), unit: "processors", at, value: pool.held() });
        }
    }

    fn log_margins(&mut self) {
        self.log.margin("processors", whole(self.processors.peak()), whole(self.problem.processors), "processors");
        if let Some(limit) = self.problem.max_workload {
            self.log.margin("workload", whole(self.workload.peak()), whole(limit), "processors");
        }
        if let Some((wait, limit)) = self.closest_wait {
            let slice = &self.problem.slice.0;
            self.log.margin("max-wait", whole(wait) * slice, whole(limit) * slice, "seconds");
        }
    }

    fn metrics(&self) -> Metrics {
        let (tally, slice) = (&self.tally, &self.problem.slice.0);
        let makespan = tally.last_end - self.problem.jobs.values().map(|job| job.submit).min().unwrap_or(0);
        let offered = u128::from(self.problem.processors) * u128::from(makespan);
        Metrics::default()
            .with(RESPONSE, ratio(tally.weighted_response, tally.weights) * slice)
            .with("makespan_seconds", whole(makespan) * slice)
            .with("utilization", ratio(tally.work, offered))
            .with("swap_share", ratio(tally.swapping, offered))
            .with("preemptions", whole(tally.preemptions))
    }
}

#[cfg(test)]
mod tests;
