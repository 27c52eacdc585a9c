//! The integer program, indexed by time: whether each job works in each slice, and where it starts, stops and ends.
//!
//! The engine starts from the baselines and not from the search, so that each checks the other.

use itertools::Itertools;

use super::{
    baselines,
    bound::lower_bound,
    diagnose,
    model::{Cost, Job, Model, NEVER, Runs, Timetable},
    problem::{Problem, Scheme},
    replay,
    search::Steps,
};
use crate::{
    base::{
        budget::Budget,
        error::{Error, Result},
        exact::{Exact, approx, whole},
    },
    engine::{
        Answer,
        program::{Expression, Outcome, Program, Solution, Variable},
    },
};

/// The greatest size that the engine takes, and that is exported.
const SOLVED: u128 = 10_000;
const EXPORTED: u128 = 500_000;
/// The engine may miss the optimum by one part in this many of the best baseline's cost, rounded down.
const TOLERANCE: Cost = 1_000_000;
/// The most jobs among which a reason is looked for.
const DIAGNOSED: usize = 20;

pub fn tolerance(problem: &Problem) -> Exact {
    let model = Model::new(problem);
    diagnose::too_wide(problem)
        .map_or_else(|| model.response(problem, model.cost(&baselines::best(&model)) / TOLERANCE), |_| whole(0))
}

/// The program, with its objective in seconds.
pub fn program(problem: &Problem) -> Result<Program> {
    let model = Model::new(problem);
    let known = on_time_baseline(&model);
    let mut formulation = Formulation::new(problem, &model, known.as_ref(), EXPORTED, "an exported program")?;
    let program = &mut formulation.program;
    program.comment("The objective is the weighted mean response in seconds. A name holds a slice and a job.");
    program.comment("The slices reach only as far as a best timetable can, so export again to change a job.");
    program.minimise(formulation.cost * approx(&model.response(problem, 1)));
    Ok(formulation.program)
}

pub fn solve(problem: &Problem, budget: &Budget) -> Result<Answer<Scheme>> {
    let model = Model::new(problem);
    let known = on_time_baseline(&model);
    let mut formulation = Formulation::new(problem, &model, known.as_ref(), SOLVED, "`milp`")?;
    formulation.program.minimise(formulation.cost.clone());
    let (solution, is_proved) = match formulation.program.solve(budget)? {
        Outcome::Optimal(solution) => (Some(solution), true),
        Outcome::Feasible(solution) => (Some(solution), false),
        Outcome::Infeasible if known.is_none() => return Ok(infeasible(problem, &model, budget)),
        // A baseline is a solution, so only rounding makes the program infeasible.
        Outcome::Infeasible | Outcome::Stopped => (None, false),
    };
    // The solver's answer is in floats, so it counts only if it keeps the rules exactly.
    let found = solution.map(|solution| formulation.timetable(&solution));
    let found = found.filter(|found| replay::unlogged(problem, &model.scheme(problem, found)).is_some());
    let is_proved = is_proved && found.is_some();
    let Some(best) = found.into_iter().chain(known).min_by_key(|timetable| model.cost(timetable)) else {
        return Ok(Answer::Unknown);
    };
    let bound = if is_proved { model.cost(&best) } else { lower_bound(&model.jobs, model.processors) };
    Ok(model.answer(problem, &best, bound))
}

fn on_time_baseline(model: &Model) -> Option<Timetable> {
    let all_fit = model.jobs.iter().all(|job| job.width <= model.processors);
    all_fit.then(|| baselines::best(model)).filter(|timetable| model.lateness(timetable) == 0)
}

fn infeasible(problem: &Problem, model: &Model, budget: &Budget) -> Answer<Scheme> {
    let limited = model.with_jobs(model.jobs.iter().copied().filter(|job| job.latest_start != NEVER));
    Answer::Infeasible(if limited.jobs.len() <= DIAGNOSED {
        diagnose::reasons(problem, limited, &mut Steps::new(budget.clone()))
    } else {
        vec![diagnose::late(problem, &limited.jobs)]
    })
}

struct Formulation<'a> {
    model: &'a Model,
    program: Program,
    cost: Expression,
    jobs: Vec<JobVariables>,
}

/// A variable for each of some slices that follow one another. In any other slice it is 0.
struct Series {
    first: u64,
    variables: Vec<Variable>,
}

impl Series {
    fn at(&self, slice: u64) -> Expression {
        self.sum([slice])
    }

    fn before(&self, slice: u64) -> Expression {
        self.sum(slice.checked_sub(1))
    }

    fn sum(&self, slices: impl IntoIterator<Item = u64>) -> Expression {
        slices.into_iter().filter_map(|slice| self.variables.get(slice.checked_sub(self.first)? as usize)).sum()
    }

    fn total(&self) -> Expression {
        self.variables.iter().sum()
    }

    /// The sum of each variable times its slice's distance from `origin`.
    fn moment(&self, origin: u64) -> Expression {
        (self.first - origin..).zip(&self.variables).map(|(distance, &variable)| distance as f64 * variable).sum()
    }
}

struct JobVariables {
    last_end: u64,
    /// In the slice.
    works: Series,
    resident: Series,
    /// At the slice's beginning, the job's work: begins, goes on after a swap, gives way to a swap, or is done.
    starts: Series,
    resumes: Series,
    stops: Series,
    ends: Series,
}

impl JobVariables {
    fn new(program: &mut Program, job: &Job, name: &str, last_end: u64, swap: u64) -> Self {
        // The rows make the others whole once these are.
        let mut series = |what: &str, slices: std::ops::Range<u64>, is_binary: bool| {
            let variable = |slice| {
                let name = format!("{what}_{slice}_{name}");
                if is_binary { program.binary(name) } else { program.real(name, 0.0, 1.0) }
            };
            Series { first: slices.start, variables: slices.map(variable).collect() }
        };
        let first_stop = if job.least_work < job.time { job.submit + job.least_work } else { last_end };
        Self {
            last_end,
            works: series("works", job.submit..last_end, true),
            resident: series("resident", job.submit..last_end, false),
            starts: series("starts", job.submit..job.latest_start.min(last_end - job.time) + 1, true),
            resumes: series("resumes", first_stop + 2 * swap..last_end, false),
            stops: series("stops", first_stop..last_end.saturating_sub(2 * swap), false),
            ends: series("ends", job.submit + job.time..last_end + 1, true),
        }
    }

    /// Whether the job holds its processors in a slice: at work, moving out or moving in.
    fn holds(&self, slice: u64, swap: u64) -> Expression {
        let swap = if self.stops.variables.is_empty() { 0 } else { swap };
        self.works.at(slice)
            + self.stops.sum((slice + 1).saturating_sub(swap)..slice + 1)
            + self.resumes.sum(slice + 1..slice + 1 + swap)
    }

    fn add_rows(&self, program: &mut Program, job: &Job, name: &str, swap: u64) {
        let Self { works, resident, starts, resumes, stops, ends, .. } = self;
        program.equal(format!("max_wait_{name}"), starts.total(), 1);
        program.equal(format!("work_{name}"), works.total(), job.time as f64);
        for slice in job.submit..=self.last_end {
            let row = |rule: &str| format!("{rule}_{slice}_{name}");
            let (started, ended) = (starts.at(slice), ends.at(slice));
            program.equal(row("stay"), resident.at(slice) - resident.before(slice), started.clone() - ended.clone());
            let change = started + resumes.at(slice) - stops.at(slice) - ended.clone();
            program.equal(row("run"), works.at(slice) - works.before(slice), change);
            program.at_most(row("swap"), self.holds(slice, swap), resident.at(slice));
            program.at_most(row("worked"), stops.at(slice) + ended, works.before(slice));
            if (2..job.time).contains(&job.least_work) {
                program.at_most(row("do_not_disturb"), stops.sum(slice + 1..=slice + job.least_work), works.at(slice));
            }
        }
        let (time, response) = (job.time as f64, ends.moment(job.submit));
        let swapping = 2.0 * swap as f64 * stops.total();
        program.at_least(format!("length_{name}"), response.clone(), starts.moment(job.submit) + swapping + time);
        program.at_least(format!("mean_{name}"), time * response, works.moment(job.submit) + time * (time + 1.0) / 2.0);
    }

    /// The stretches of work, each with its swaps.
    fn runs(&self, solution: &Solution, swap: u64) -> Runs {
        let slices = (self.works.first..).zip(&self.works.variables);
        let worked = slices.filter(|&(_, &works)| solution.value(works) > 0.5).map(|(slice, _)| slice..slice + 1);
        let mut runs: Runs = worked
            .coalesce(|run, next| if run.end == next.start { Ok(run.start..next.end) } else { Err((run, next)) })
            .collect();
        for later in 1..runs.len() {
            runs[later - 1].end += swap;
            runs[later].start = runs[later].start.saturating_sub(swap);
        }
        runs
    }
}

impl<'a> Formulation<'a> {
    fn new(problem: &Problem, model: &'a Model, known: Option<&Timetable>, limit: u128, what: &str) -> Result<Self> {
        let last_ends = model.latest_ends(known.map(|timetable| model.cost(timetable)));
        let size = |(job, &end): (&Job, &u64)| {
            let reach = if job.least_work < job.time { 2 * model.swap + job.least_work } else { 1 };
            u128::from(end - job.submit) * u128::from(reach)
        };
        let size: u128 = model.jobs.iter().zip(&last_ends).map(size).sum();
        if size > limit {
            return Err(Error::Input(format!(
                "{what} takes a size of up to {limit} jobs × slices, and this problem has {size}: use a longer `slice`, \
                 or `solve --engine search`"
            )));
        }

        let mut formulation =
            Self { model, program: Program::default(), cost: Expression::default(), jobs: Vec::new() };
        for (job, last_end) in model.jobs.iter().zip(last_ends) {
            let name = problem.name(job.number);
            let variables = JobVariables::new(&mut formulation.program, job, name, last_end, model.swap);
            variables.add_rows(&mut formulation.program, job, name, model.swap);
            formulation.cost += job.weight as f64 * variables.ends.moment(job.submit);
            formulation.jobs.push(variables);
        }
        formulation.share_machine();
        Ok(formulation)
    }

    fn share_machine(&mut self) {
        let model = self.model;
        let jobs = model.jobs.iter().zip(&self.jobs);
        let present = jobs.flat_map(|(job, variables)| {
            (job.submit..variables.last_end).map(move |slice| (slice, (job.width, variables)))
        });
        for (slice, jobs) in present.into_group_map().into_iter().sorted_by_key(|&(slice, _)| slice) {
            let all: u64 = jobs.iter().map(|&(width, _)| width).sum();
            if all > model.processors {
                let held = jobs.iter().map(|&(width, job)| width as f64 * job.holds(slice, model.swap));
                self.program.at_most(format!("processors_{slice}"), held.sum::<Expression>(), model.processors as f64);
            }
            if all > model.max_workload {
                let load = jobs.iter().map(|&(width, job)| width as f64 * job.resident.at(slice));
                self.program.at_most(format!("workload_{slice}"), load.sum::<Expression>(), model.max_workload as f64);
            }
        }
    }

    fn timetable(&self, solution: &Solution) -> Timetable {
        self.jobs.iter().map(|job| job.runs(solution, self.model.swap)).collect()
    }
}
