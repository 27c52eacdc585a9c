//! The integer program: a processor for each task, and an order for each pair that may share one.
//!
//! The engine starts from the baselines and not from the search, so that each checks the other. Its
//! answer gives the assignment and the orders, and the starts are found again exactly.

use itertools::{Itertools, iproduct};

use super::{
    baselines, bound,
    model::{BACKWARD, Direction, FORWARD, Model, Schedule, Time},
    problem::Scheme,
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
            let may = model.graph.tasks[task].may_run_on(here) && model.time(task, here) <= known.makespan;
            may.then(|| program.binary(format!("runs_{here}_{name}")))
        });
        let runs = runs.collect_vec().chunks(model.processors()).map(<[_]>::to_vec).collect();
        let mut formulation = Self { model, program, unit, makespan, start, runs };
        formulation.assign();
        // An edge of this cost already cannot cross machines, so dearer edges are capped at it.
        let forbidding = 2.0 * horizon;
        formulation.wait_for_inputs(forbidding);
        formulation.keep_apart(horizon);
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

    /// 1 if the task runs on one of these processors.
    fn runs_on(&self, task: usize, processors: impl IntoIterator<Item = usize>) -> Expression {
        processors.into_iter().filter_map(|here| self.runs[task][here]).sum()
    }

    fn time_on(&self, task: usize, here: usize) -> Expression {
        self.scaled(self.model.time(task, here)) * self.runs_on(task, [here])
    }

    fn end(&self, task: usize) -> Expression {
        (0..self.model.processors()).map(|here| self.time_on(task, here)).sum::<Expression>() + self.start[task]
    }

    fn assign(&mut self) {
        for (task, name) in self.model.graph.tasks.keys().enumerate() {
            self.program.equal(format!("missing-task_{name}"), self.runs_on(task, 0..self.model.processors()), 1);
            if self.model.inputs[BACKWARD][task].is_empty() {
                self.program.at_most(format!("makespan_{name}"), self.end(task), self.makespan);
            }
        }
    }

    fn wait_for_inputs(&mut self, forbidding: f64) {
        let model = self.model;
        let machines = (0..model.processors()).into_group_map_by(|&here| model.machine_of[here]);
        for (to, links) in model.inputs[FORWARD].iter().enumerate() {
            for link in links {
                let edge = format!("{}_{}", model.graph.name(link.task), model.graph.name(to));
                let mut arrival = self.end(link.task);
                if link.cost > 0 {
                    let crosses = self.program.real(format!("crosses_{edge}"), 0.0, 1.0);
                    for (machine, processors) in machines.iter().sorted() {
                        let [sender, receiver] = [link.task, to].map(|task| self.runs_on(task, processors.clone()));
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
                let before = self.program.binary(format!("before_{pair}"));
                for (one, other, is_off) in [(first, second, 2 - shares - before), (second, first, 1 - shares + before)]
                {
                    let name = format!("overlap_{}_{}", model.graph.name(one), model.graph.name(other));
                    self.program.at_most(name, self.end(one), self.start[other] + horizon * is_off);
                }
            }
        }
    }

    /// No processor has more work than the makespan. These rows only tighten the relaxation.
    fn bound_loads(&mut self) {
        for here in 0..self.model.processors() {
            let load = self.load(here, 0..self.model.tasks());
            self.program.at_most(format!("load_{here}"), load, self.makespan);
        }
    }

    /// A task starts after each processor has run its share of the task's ancestors, and the same going
    /// backward. If inputs that cost at least c run on another machine, it starts c after them.
    fn bound_queues(&mut self, direction: Direction, forbidding: f64) {
        let (model, ancestors) = (self.model, self.ancestors(direction));
        let heads = bound::heads(model, direction);
        for (task, here) in iproduct!(0..model.tasks(), 0..model.processors()) {
            let queue = |tasks: Vec<usize>| {
                let head = tasks.iter().map(|&task| heads[task]).min().unwrap_or(0);
                self.load(here, tasks) + self.scaled(head)
            };
            let inputs = &model.inputs[direction][task];
            let costing = |least: Time| inputs.iter().filter(|link| link.cost >= least).map(|link| link.task).collect();
            let earlier = (0..model.tasks()).filter(|other| ancestors[task] >> other & 1 == 1).collect_vec();
            let mut queues = Vec::from_iter((earlier.len() > inputs.len()).then(|| queue(earlier)));
            if inputs.len() > 1 {
                let machine = model.machine_of.iter().positions(|&machine| machine == model.machine_of[here]);
                queues.push(queue(costing(0)));
                queues.extend(inputs.iter().filter(|link| link.cost > 0).map(|link| {
                    let crosses = self.runs_on(link.task, [here]) - self.runs_on(task, machine.clone());
                    queue(costing(link.cost)) + self.scaled(link.cost).min(forbidding) * crosses
                }));
            }
            for queue in queues {
                let lead = if direction == FORWARD { self.start[task].into() } else { self.makespan - self.end(task) };
                self.program.at_least(format!("queue_{here}_{}", model.graph.name(task)), lead, queue);
            }
        }
    }

    fn load(&self, here: usize, tasks: impl IntoIterator<Item = usize>) -> Expression {
        tasks.into_iter().map(|task| self.time_on(task, here)).sum()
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

    /// Of two adjacent, interchangeable processors, the first gets the lowest-numbered of their tasks.
    fn break_symmetry(&mut self) {
        let model = self.model;
        let is_alone =
            |here: usize| model.machine_of.iter().filter(|&&other| other == model.machine_of[here]).count() == 1;
        for (first, second) in (0..model.processors()).tuple_windows() {
            let time = |task: usize, here: usize| self.runs[task][here].map(|_| model.time(task, here));
            let are_alike = (0..model.tasks()).all(|task| time(task, first) == time(task, second));
            if are_alike && (model.machine_of[first] == model.machine_of[second] || is_alone(first) && is_alone(second))
            {
                for task in 0..model.tasks() {
                    let opened: Expression = (0..task).map(|lower| self.runs_on(lower, [first])).sum();
                    let name = format!("symmetry_{second}_{}", model.graph.name(task));
                    self.program.at_most(name, self.runs_on(task, [second]), opened);
                }
            }
        }
    }

    fn schedule(&self, solution: &Solution) -> Schedule {
        let home = |task: usize| {
            let share = |here: &usize| solution.value(self.runs_on(task, [*here]));
            self.model.allowed(task).iter().copied().max_by(|a, b| share(a).total_cmp(&share(b))).unwrap_or(0)
        };
        // Midpoints put a task of no length on the right side of a neighbour that starts with it.
        let midpoint = |task: usize| (solution.value(self.end(task) + self.start[task]) * 1e12) as i64;
        self.model.schedule(self.model.graph.sorted_by(midpoint), (0..self.model.tasks()).map(home).collect())
    }
}
