//! Rows that keep an optimum and make the program quicker to solve.

use itertools::{Itertools, iproduct};

use super::{
    super::{
        bound,
        model::{Direction, FORWARD, Time},
    },
    Formulation,
};
use crate::engine::program::Expression;

impl Formulation<'_> {
    /// No processor has more work than the makespan. These rows only tighten the relaxation.
    pub(super) fn bound_loads(&mut self) {
        for here in 0..self.model.processors() {
            let load = self.load(here, 0..self.model.tasks());
            self.program.at_most(format!("load_{here}"), load, self.makespan);
        }
    }

    /// A task starts after each processor has run its share of the task's ancestors, and the same going
    /// backward. If inputs that cost at least c run on another machine, it starts c after them.
    pub(super) fn bound_queues(&mut self, direction: Direction, forbidding: f64) {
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
                queues.push(queue(costing(0)));
                queues.extend(inputs.iter().filter(|link| link.cost > 0).map(|link| {
                    let crosses = self.runs_on(link.task, [here]) - self.is_on(task, model.machine_of[here]);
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

    /// Of two adjacent, interchangeable processors, the first gets the lowest-numbered of their tasks.
    pub(super) fn break_symmetry(&mut self) {
        let model = self.model;
        let is_alone =
            |here: usize| model.machine_of.iter().filter(|&&other| other == model.machine_of[here]).count() == 1;
        for (first, second) in (0..model.processors()).tuple_windows() {
            let time = |task: usize, here: usize| self.runs[task][here].map(|_| model.time(task, here));
            let are_alike = (0..model.tasks()).all(|task| time(task, first) == time(task, second));
            if are_alike && (model.machine_of[first] == model.machine_of[second] || is_alone(first) && is_alone(second))
            {
                for task in 0..model.tasks() {
                    // A task of several cores may be the first on both.
                    let until = if model.cores(task) > 1 { task + 1 } else { task };
                    let opened: Expression = (0..until).map(|lower| self.runs_on(lower, [first])).sum();
                    let name = format!("symmetry_{second}_{}", model.graph.name(task));
                    self.program.at_most(name, self.runs_on(task, [second]), opened);
                }
            }
        }
    }
}
