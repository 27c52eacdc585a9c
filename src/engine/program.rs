//! Integer programs with named variables and rows, and the one place that hands them to a solver.
//!
//! The solver works in floats and accepts a row that is broken by about 1e-7, so a caller checks each
//! answer exactly. It is most reliable when coefficients are within 1e6 of each other.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

pub use good_lp::{Expression, Variable};
use good_lp::{IntoAffineExpression, ProblemVariables, SolverModel, VariableDefinition, variable};
use microlp::{ResumeOptions, SolveOptions, SolveOutcome, TerminationReason};

use crate::base::{
    budget::Budget,
    error::{Error, Result},
};

/// How long the solver should work between two looks at the budget.
const SLICE: Duration = Duration::from_millis(20);

/// Variables, linear rows, and a linear objective to make least.
///
/// A name may be any text and need not be unique: [`super::lp::write`] makes it fit the file.
#[derive(Clone, Default)]
pub struct Program {
    variables: ProblemVariables,
    pub(super) rows: Vec<Row>,
    pub(super) objective: Expression,
    pub(super) comments: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Row {
    pub name: String,
    /// The left side less the right, which `relation` compares with zero.
    pub excess: Expression,
    pub relation: Relation,
}

#[derive(Clone, Copy)]
pub(super) enum Relation {
    AtMost,
    AtLeast,
    Equal,
}

/// How a solve ended.
pub enum Outcome {
    /// Nothing is better, within the solver's tolerance.
    Optimal(Solution),
    /// The budget ran out, and this is the best found.
    Feasible(Solution),
    Infeasible,
    /// The budget ran out before anything was found.
    Stopped,
}

/// A value for each variable of a program.
pub struct Solution(HashMap<Variable, f64>);

impl Solution {
    /// The value of a variable or an expression. An integer's may be off by 1e-6, so round it.
    pub fn value(&self, of: impl IntoAffineExpression) -> f64 {
        of.eval_with(&self.0)
    }
}

impl Program {
    pub fn binary(&mut self, name: impl Into<String>) -> Variable {
        self.integer(name, 0.0, 1.0)
    }

    /// A whole number from `least` to `most`, either of which may be infinite.
    pub fn integer(&mut self, name: impl Into<String>, least: f64, most: f64) -> Variable {
        self.variables.add(variable().name(name).clamp(least, most).integer())
    }

    /// Any number from `least` to `most`, either of which may be infinite.
    pub fn real(&mut self, name: impl Into<String>, least: f64, most: f64) -> Variable {
        self.variables.add(variable().name(name).clamp(least, most))
    }

    /// Adds the row `left ≤ right`.
    pub fn at_most(&mut self, name: impl Into<String>, left: impl Into<Expression>, right: impl Into<Expression>) {
        self.add_row(name.into(), left.into(), Relation::AtMost, right.into());
    }

    /// Adds the row `left ≥ right`.
    pub fn at_least(&mut self, name: impl Into<String>, left: impl Into<Expression>, right: impl Into<Expression>) {
        self.add_row(name.into(), left.into(), Relation::AtLeast, right.into());
    }

    /// Adds the row `left = right`.
    pub fn equal(&mut self, name: impl Into<String>, left: impl Into<Expression>, right: impl Into<Expression>) {
        self.add_row(name.into(), left.into(), Relation::Equal, right.into());
    }

    fn add_row(&mut self, name: String, left: Expression, relation: Relation, right: Expression) {
        self.rows.push(Row { name, excess: left - right, relation });
    }

    pub fn minimise(&mut self, objective: impl Into<Expression>) {
        self.objective = objective.into();
    }

    /// Adds a line for the reader of the exported file.
    pub fn comment(&mut self, text: impl Into<String>) {
        self.comments.push(text.into());
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = (Variable, &VariableDefinition)> {
        self.variables.iter_variables_with_def()
    }

    pub fn solve(&self, budget: &Budget) -> Result<Outcome> {
        if budget.is_interrupted() {
            return Ok(Outcome::Stopped);
        }
        let mut model = self.variables.clone().minimise(&self.objective).using(good_lp::microlp);
        for Row { excess, relation, .. } in &self.rows {
            model.add_constraint(match relation {
                Relation::AtMost => excess.clone().leq(0),
                Relation::AtLeast => excess.clone().geq(0),
                Relation::Equal => excess.clone().eq(0),
            });
        }
        let ending = match solve_in_slices(model.as_inner(), budget) {
            Ok(ending) => ending,
            Err(microlp::Error::Infeasible) => return Ok(Outcome::Infeasible),
            Err(fault) => return Err(Error::Bug(format!("the integer programming solver failed: {fault}"))),
        };
        let Some(found) = ending.solution() else { return Ok(Outcome::Stopped) };
        let values = self.variables().zip(found.iter()).map(|((variable, _), (_, value))| (variable, value));
        let solution = Solution(values.collect());
        Ok(if ending.is_optimal() { Outcome::Optimal(solution) } else { Outcome::Feasible(solution) })
    }
}

/// The solver cannot be interrupted, but it can be resumed. A slice is a number of nodes, since a search
/// that is cut by nodes takes the path of an uncut one, and one that is cut by time may not.
fn solve_in_slices(problem: &microlp::Problem, budget: &Budget) -> Result<SolveOutcome, microlp::Error> {
    let mut nodes = 1;
    let mut first = SolveOptions::default();
    first.node_limit = Some(nodes);
    first.time_limit = budget.time_left();
    let mut ending = problem.solve_with(first)?;
    while ending.termination_reason() == TerminationReason::NodeLimit && !budget.is_interrupted() {
        let mut next = ResumeOptions::default();
        next.node_limit = Some(nodes);
        next.time_limit = budget.time_left();
        let started = Instant::now();
        ending = ending.resume_with(next)?;
        nodes = if started.elapsed() < SLICE { 2 * nodes } else { nodes.div_ceil(2) };
    }
    Ok(ending)
}

#[cfg(test)]
mod tests {
    use std::{sync::atomic::Ordering, thread};

    use super::*;

    /// The least 3x + 4y + 10 with x + 2y ≥ 5 and 3x + y ≥ 4: 21, at (1, 2).
    fn example() -> (Program, [Variable; 2]) {
        let mut program = Program::default();
        let [x, y] = ["x", "y"].map(|name| program.integer(name, 0.0, 10.0));
        program.at_least("first", x + 2 * y, 5);
        program.at_most("second", 4, 3 * x + y);
        program.minimise(3 * x + 4 * y + 10);
        (program, [x, y])
    }

    #[test]
    fn the_optimum_is_in_integers() {
        let (program, [x, y]) = example();
        let Ok(Outcome::Optimal(solution)) = program.solve(&Budget::default()) else { panic!("no optimum") };
        assert_eq!([x, y].map(|variable| solution.value(variable).round()), [1.0, 2.0]);
        assert_eq!(solution.value(&program.objective).round(), 21.0);
    }

    /// A market split is easy to satisfy and takes branch and bound years to prove.
    #[test]
    fn ctrl_c_does_not_wait_for_the_solver() {
        let (mut program, mut random) = (Program::default(), fastrand::Rng::with_seed(1));
        let choices: Vec<_> = (0..60).map(|_| program.binary("choice")).collect();
        let misses: Vec<_> = (0..7).map(|_| program.real("miss", 0.0, f64::INFINITY)).collect();
        for &miss in &misses {
            let taken: Expression = choices.iter().map(|&choice| random.i32(0..100) * choice).sum();
            program.equal("half", taken + miss, 1500);
        }
        program.minimise(misses.iter().sum::<Expression>());
        let budget = Budget::default();
        let outcome = thread::scope(|scope| {
            let solver = scope.spawn(|| program.solve(&budget));
            thread::sleep(Duration::from_millis(100));
            budget.interrupt.store(true, Ordering::Relaxed);
            solver.join().unwrap()
        });
        assert!(matches!(outcome, Ok(Outcome::Feasible(_) | Outcome::Stopped)));
    }

    #[test]
    fn running_out_of_time_is_not_infeasibility() {
        let (mut program, [x, y]) = example();
        let spent = Budget { deadline: Some(Instant::now()), ..Budget::default() };
        assert!(matches!(program.solve(&spent), Ok(Outcome::Stopped)));
        program.equal("odd", 2 * x + 2 * y, 7);
        assert!(matches!(program.solve(&Budget::default()), Ok(Outcome::Infeasible)));
    }
}
