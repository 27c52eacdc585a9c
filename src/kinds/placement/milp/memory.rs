//! The rows that keep each machine within its memory.
//!
//! Memory flows like a fluid (the model of Artigues, Michelon and Reusser). A task gets what it needs from its
//! machine's stock and from tasks there that have ended, and passes on no more than it got.

use itertools::{Itertools, iproduct};

use super::Formulation;
use crate::engine::program::Expression;

impl Formulation<'_> {
    /// Amounts are shares of `limit`, and no time is after `horizon`.
    pub(super) fn share_memory(&mut self, limit: u64, horizon: f64) {
        let model = self.model;
        let share = |task: usize| model.graph.tasks[task].memory as f64 / limit as f64;
        let users = (0..model.tasks()).filter(|&task| share(task) > 0.0).collect_vec();
        let mut received = vec![Expression::default(); model.tasks()];
        let mut passed = vec![Expression::default(); model.tasks()];

        for machine in 0..model.machines() {
            let mut taken = Expression::default();
            for &task in &users {
                let name = format!("{machine}_{}", model.graph.name(task));
                let takes = self.program.real(format!("takes_{name}"), 0.0, share(task));
                self.program.at_most(format!("stock_{name}"), takes, share(task) * self.is_on(task, machine));
                received[task] += takes;
                taken += takes;
            }
            self.program.at_most(format!("memory_{machine}"), taken, 1);
        }

        let ancestors = self.ancestors(super::FORWARD);
        for (&first, &second) in iproduct!(&users, &users) {
            if first == second || ancestors[first] >> second & 1 == 1 {
                continue;
            }
            let pair = format!("{}_{}", model.graph.name(first), model.graph.name(second));
            let most = share(first).min(share(second));
            let hands_over = self.program.binary(format!("hands_{pair}"));
            let flow = self.program.real(format!("flow_{pair}"), 0.0, most);
            self.program.at_most(format!("handover_{pair}"), flow, most * hands_over);
            self.program.at_most(
                format!("handover_{pair}"),
                self.end(first),
                self.start[second] + horizon * (1 - hands_over),
            );
            for machine in 1..model.machines() {
                for [one, other] in [[first, second], [second, first]] {
                    let leaves = self.is_on(one, machine) - self.is_on(other, machine);
                    self.program.at_most(format!("handover_{machine}_{pair}"), leaves, 1 - hands_over);
                }
            }
            passed[first] += flow;
            received[second] += flow;
        }

        for &task in &users {
            let name = format!("holds_{}", model.graph.name(task));
            self.program.at_most(&name, passed[task].clone(), received[task].clone());
            if model.least_time(task) > 0 {
                self.program.at_least(&name, received[task].clone(), share(task));
                continue;
            }
            // A task needs no memory where it takes no time.
            for here in (0..model.processors()).filter(|&here| model.time(task, here) > 0) {
                self.program.at_least(&name, received[task].clone(), share(task) * self.runs_on(task, [here]));
            }
        }
    }
}
