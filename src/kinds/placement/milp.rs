//! The integer program: a processor for each task, and an order for each pair that may share one.
//!
//! The engine starts from the baselines and not from the search, so that each checks the other. Its
//! answer gives the assignment and the orders, and the starts are found again exactly.

mod cuts;
mod memory;

use itertools::{Itertools, iproduct};

use super::{
    baselines, bound,
    model::{BACKWARD, Direction, FORWARD, Model, Time},
    problem::Scheme,
    schedule::Schedule,
    search,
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

/// The most tasks and processors that the engine takes, and that are exported.
const SOLVED: [usize; 2] = [24, 16];
const EXPORTED: [usize; 2] = [128, 32];
/// Steps of the search before an export, times the square of the tasks, which a step's cost grows with.
const EXPORT_STEPS: u64 = 20_000_000;
/// A known schedule's makespan in the program's own unit, which keeps its coefficients near 1.
const HORIZON: f64 = 100.0;
/// The engine may miss the optimum by one part in this many of the best baseline.
const TOLERANCE: Time = 100_000;

pub fn tolerance(model: &Model) -> Exact {
    model.seconds(baselines::best(model).makespan) / whole(TOLERANCE)
}

/// The program, with its objective in seconds.
pub fn program(model: &Model) -> Result<Program> {
    check_size(model, EXPORTED, "an exported program")?;
    // Solvers ignore gains under about 1e-5, which in seconds can be a short job's whole makespan.
    let baseline = baselines::best(model);
    let is_short = model.seconds(baseline.makespan) < whole(1);
    let budget = Budget { max_steps: Some(EXPORT_STEPS / model.tasks().pow(2) as u64), ..Budget::default() };
    let known = if is_short { search::improve(model, baseline, &budget).0 } else { baseline };
    let Formulation { mut program, makespan, unit, .. } = Formulation::new(model, &known);
    let seconds = approx(&model.seconds(1)) * unit;
    program.comment(format!("The objective is the makespan in seconds. Other times are in units of {seconds:e} s."));
    program.comment("The bounds admit nothing longer than a known schedule, so export again to change a time.");
    program.minimise(seconds * makespan);
    Ok(program)
}

pub fn solve(model: &Model, budget: &Budget) -> Result<Answer<Scheme>> {
    check_size(model, SOLVED, "`milp`")?;
    let (baseline, floor) = (baselines::best(model), bound::lower_bound(model));
    if budget.is_spent(0) || baseline.makespan == 0 {
        return Ok(model.answer(&baseline, floor));
    }
    let mut formulation = Formulation::new(model, &baseline);
    formulation.program.minimise(formulation.makespan);
    let (solution, is_proved) = match formulation.program.solve(budget)? {
        Outcome::Optimal(solution) => (solution, true),
        Outcome::Feasible(solution) => (solution, false),
        // The baseline is a solution, so only rounding makes the program infeasible.
        Outcome::Stopped | Outcome::Infeasible => return Ok(model.answer(&baseline, floor)),
    };
    let promised = solution.value(formulation.makespan) * formulation.unit;
    let slack = baseline.makespan as f64 / TOLERANCE as f64;
    let best = std::cmp::min_by_key(formulation.schedule(&solution), baseline, |schedule| schedule.makespan);
    let holds = is_proved && (best.makespan as f64 - promised).abs() <= slack;
    Ok(model.answer(&best, if holds { best.makespan } else { floor }))
}

fn check_size(model: &Model, [tasks, processors]: [usize; 2], what: &str) -> Result<()> {
    if model.tasks() <= tasks && model.processors() <= processors {
        return Ok(());
    }
    Err(Error::Input(format!(
        "{what} takes up to {tasks} tasks on {processors} processors, and this problem has {} on {}: use `solve \
         --engine search`",
        model.tasks(),
        model.processors()
    )))
}

struct Formulation<'a> {
    model: &'a Model<'a>,
    program: Program,
    /// The ticks in one of the program's units of time.
    unit: f64,
    makespan: Variable,
    start: Vec<Variable>,
    /// Whether each task runs on each processor, where it may.
    runs: Vec<Vec<Option<Variable>>>,
    /// For a task of several cores: its time, and whether it runs on each machine.
    wide: Vec<Option<(Variable, Vec<Variable>)>>,
}

impl<'a> Formulation<'a> {
    fn new(model: &'a Model, known: &Schedule) -> Self {
        let mut program = Program::default();
        let unit = known.makespan.max(1) as f64 / HORIZON;
        // A little room keeps the known schedule feasible in floats.
        let horizon = HORIZON * (1.0 + 0.5 / TOLERANCE as f64);
        let makespan = program.real("makespan", 0.0, horizon);
        let names = || model.graph.tasks.keys();
        let start = names().map(|name| program.real(format!("start_{name}"), 0.0, horizon)).collect();
        let runs = iproduct!(names().enumerate(), 0..model.processors()).map(|((task, name), here)| {
            let may = model.allows(task, here) && model.time(task, here) <= known.makespan;
            may.then(|| program.binary(format!("runs_{here}_{name}")))
        });
        let runs = runs.collect_vec().chunks(model.processors()).map(<[_]>::to_vec).collect();
        let wide = names().enumerate().map(|(task, name)| {
            (model.cores(task) > 1).then(|| {
                let time = program.real(format!("time_{name}"), 0.0, horizon);
                (time, (0..model.machines()).map(|machine| program.binary(format!("on_{machine}_{name}"))).collect())
            })
        });
        let wide = wide.collect();
        let mut formulation = Self { model, program, unit, makespan, start, runs, wide };
        formulation.assign();
        // An edge of this cost already cannot cross machines, so dearer edges are capped at it.
        let forbidding = 2.0 * horizon;
        formulation.wait_for_inputs(forbidding);
        formulation.keep_apart(horizon);
        if let Some(limit) = model.memory_limit {
            formulation.share_memory(limit, horizon);
        }
        formulation.bound_loads();
        // On a large graph these rows would outnumber all the others, and still not make it solvable.
        if model.tasks() <= SOLVED[0] {
            formulation.bound_queues(FORWARD, forbidding);
            formulation.bound_queues(BACKWARD, forbidding);
        }
        formulation.break_symmetry();
        formulation
    }

    fn scaled(&self, time: Time) -> f64 {
        time as f64 / self.unit
    }

    /// How many of these processors the task runs on.
    fn runs_on(&self, task: usize, processors: impl IntoIterator<Item = usize>) -> Expression {
        processors.into_iter().filter_map(|here| self.runs[task][here]).sum()
    }

    /// 1 if the task runs on this machine.
    fn is_on(&self, task: usize, machine: usize) -> Expression {
        match &self.wide[task] {
            Some((_, machines)) => machines[machine].into(),
            None => self.runs_on(task, self.model.processors_of(machine)),
        }
    }

    fn time_on(&self, task: usize, here: usize) -> Expression {
        self.scaled(self.model.time(task, here)) * self.runs_on(task, [here])
    }

    fn end(&self, task: usize) -> Expression {
        let time: Expression = match self.wide[task] {
            Some((time, _)) => time.into(),
            None => (0..self.model.processors()).map(|here| self.time_on(task, here)).sum(),
        };
        time + self.start[task]
    }

    fn assign(&mut self) {
        for (task, name) in self.model.graph.tasks.keys().enumerate() {
            self.program.equal(
                format!("missing-task_{name}"),
                (0..self.model.machines()).map(|machine| self.is_on(task, machine)).sum::<Expression>(),
                1,
            );
            self.hold_cores(task);
            if self.model.inputs[BACKWARD][task].is_empty() {
                self.program.at_most(format!("makespan_{name}"), self.end(task), self.makespan);
            }
        }
    }

    /// A task of several cores has them all on its machine, and takes the longest of their times.
    fn hold_cores(&mut self, task: usize) {
        let Some((time, _)) = self.wide[task] else { return };
        let (model, name) = (self.model, self.model.graph.name(task));
        for machine in 0..model.machines() {
            let cores = model.cores(task) as f64 * self.is_on(task, machine);
            self.program.equal(
                format!("cores_{machine}_{name}"),
                self.runs_on(task, model.processors_of(machine)),
                cores,
            );
        }
        self.program.at_least(format!("slowest_{name}"), time, self.scaled(model.least_time(task)));
        for &here in model.allowed(task).iter().filter(|&&here| model.time(task, here) > model.least_time(task)) {
            self.program.at_least(format!("slowest_{here}_{name}"), time, self.time_on(task, here));
        }
    }

    fn wait_for_inputs(&mut self, forbidding: f64) {
        let model = self.model;
        for (to, links) in model.inputs[FORWARD].iter().enumerate() {
            for link in links {
                let edge = format!("{}_{}", model.graph.name(link.task), model.graph.name(to));
                let mut arrival = self.end(link.task);
                if link.cost > 0 {
                    let crosses = self.program.real(format!("crosses_{edge}"), 0.0, 1.0);
                    for machine in 0..model.machines() {
                        let [sender, receiver] = [link.task, to].map(|task| self.is_on(task, machine));
                        self.program.at_least(format!("message_{machine}_{edge}"), crosses, sender - receiver);
                    }
                    arrival += self.scaled(link.cost).min(forbidding) * crosses;
                }
                self.program.at_least(format!("early-start_{edge}"), self.start[to], arrival);
            }
        }
    }

    /// Two tasks that no path orders must not overlap if they share a processor.
    fn keep_apart(&mut self, horizon: f64) {
        let model = self.model;
        let ancestors = self.ancestors(FORWARD);
        for (index, &second) in model.graph.order.iter().enumerate() {
            for &first in model.graph.order[..index].iter().filter(|&&first| ancestors[second] >> first & 1 == 0) {
                let pair = format!("{}_{}", model.graph.name(first), model.graph.name(second));
                let shares = self.program.real(format!("share_{pair}"), 0.0, 1.0);
                for here in 0..model.processors() {
                    if let (Some(one), Some(other)) = (self.runs[first][here], self.runs[second][here]) {
                        self.program.at_least(format!("share_{here}_{pair}"), shares, one + other - 1);
                    }
                }
                for machine in
                    (0..model.machines()).filter(|&machine| exclude_each_other(model, [first, second], machine))
                {
                    let both = self.is_on(first, machine) + self.is_on(second, machine) - 1;
                    self.program.at_least(format!("exclude_{machine}_{pair}"), shares, both);
                }
                let before = self.program.binary(format!("before_{pair}"));
                for (one, other, is_off) in [(first, second, 2 - shares - before), (second, first, 1 - shares + before)]
                {
                    let name = format!("overlap_{}_{}", model.graph.name(one), model.graph.name(other));
                    self.program.at_most(name, self.end(one), self.start[other] + horizon * is_off);
                }
            }
        }
    }

    /// The tasks that each one waits for along any path, as bits.
    fn ancestors(&self, direction: Direction) -> Vec<u128> {
        let mut ancestors = vec![0; self.model.tasks()];
        for task in self.model.order(direction) {
            let inputs = self.model.inputs[direction][task].iter();
            ancestors[task] = inputs.fold(0, |all, link| all | ancestors[link.task] | 1 << link.task);
        }
        ancestors
    }

    fn schedule(&self, solution: &Solution) -> Schedule {
        let model = self.model;
        let mut processor = vec![0; model.total_cores()];
        for task in 0..model.tasks() {
            let share = |here: usize| solution.value(self.runs_on(task, [here]));
            let chosen = model.allowed(task).iter().sorted_by(|&&a, &&b| share(b).total_cmp(&share(a)));
            model.places(task).zip(chosen).for_each(|(place, &here)| processor[place] = here);
        }
        // A moment inside each task puts one of no length on the right side of a neighbour that starts with it.
        // Midpoints are the safest from rounding, but memory has to be handed out in order of the starts.
        let in_order = |latest: f64| {
            let moment = |task: usize| {
                let (start, end) = (solution.value(self.start[task]), solution.value(self.end(task)));
                (start.midpoint(end).min(start + latest) * 1e12) as i64
            };
            model.schedule(model.graph.sorted_by(moment), processor.clone())
        };
        std::cmp::min_by_key(in_order(HORIZON), in_order(HORIZON / TOLERANCE as f64), |schedule| schedule.makespan)
    }
}

/// Whether a machine is too small to run both tasks at once. The other rows imply that, but only in integers.
fn exclude_each_other(model: &Model, pair: [usize; 2], machine: usize) -> bool {
    let cores: usize = pair.map(|task| model.cores(task)).iter().sum();
    let memory: u64 = pair.map(|task| model.memory(task, model.least_time(task))).iter().sum();
    !model.is_simple
        && (cores > model.processors_of(machine).len() || model.memory_limit.is_some_and(|limit| memory > limit))
}
