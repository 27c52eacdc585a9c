//! Runs the engines, and holds them to the same answer.

use std::{sync::atomic::Ordering, thread};

use serde::Serialize;

use crate::{
    base::{
        error::{Error, Result},
        exact::{Exact, json},
        threads,
    },
    engine::{Answer, Engine},
    kind::{IntegerProgram, Kind, Options},
};

/// An answer, and the engines that proved it.
pub type Solved<S> = (Answer<S>, Vec<Engine>);

fn alone<S>(engine: Engine, answer: Answer<S>) -> Solved<S> {
    let proved_by = Vec::from_iter(answer.is_proved().then_some(engine));
    (answer, proved_by)
}

/// Solves a problem of a kind that has no integer program.
pub fn by_search<K: Kind>(problem: &K, options: &Options) -> Result<Solved<K::Scheme>> {
    match options.engine {
        None | Some(Engine::Search) => Ok(alone(Engine::Search, problem.search(&options.budget(problem))?)),
        Some(_) => {
            Err(Error::Input(format!("`{}` has no integer program: its one engine is `search`", problem.name())))
        }
    }
}

pub fn by_chosen_engine<K: IntegerProgram>(problem: &K, options: &Options) -> Result<Solved<K::Scheme>> {
    let budget = options.budget(problem);
    match options.engine.unwrap_or(K::DEFAULT_ENGINE) {
        Engine::Search => Ok(alone(Engine::Search, problem.search(&budget)?)),
        Engine::Milp => Ok(alone(Engine::Milp, problem.milp(&budget)?)),
        Engine::Both => {
            let (search, milp) = thread::scope(|scope| {
                let search = threads::spawn(scope, || problem.search(&budget))?;
                // A refusal should not wait for the search to use up its time.
                let milp = problem.milp(&budget).inspect_err(|_| budget.abandoned.store(true, Ordering::Relaxed));
                Ok::<_, Error>((threads::join(search), milp))
            })?;
            let (milp, search) = (milp?, search?);
            let value = |scheme: &K::Scheme| problem.claimed_objective(scheme);
            reconcile(search, milp, value, &problem.milp_tolerance())
        }
    }
}

/// Joins the two engines' answers, unless one has a scheme that the other proved impossible.
fn reconcile<S: Serialize>(
    search: Answer<S>,
    milp: Answer<S>,
    value: impl Fn(&S) -> Exact,
    tolerance: &Exact,
) -> Result<Solved<S>> {
    let refutes = |finder: &Answer<S>, prover: &Answer<S>, slack: &Exact| {
        finder.scheme().map(&value).is_some_and(|found| match prover {
            Answer::Optimal(best) => found + slack < value(best),
            Answer::Feasible { bound, .. } => found + slack < *bound,
            Answer::Infeasible(_) => true,
            Answer::Unknown => false,
        })
    };
    if refutes(&milp, &search, &Exact::default()) || refutes(&search, &milp, tolerance) {
        let tell = |answer: &Answer<S>| match answer {
            Answer::Optimal(best) => format!("optimal at {} with {}", json(&value(best)), serde_json::json!(best)),
            Answer::Feasible { scheme, bound } => {
                format!("{} with {}, and a bound of {}", json(&value(scheme)), serde_json::json!(scheme), json(bound))
            }
            Answer::Infeasible(_) | Answer::Unknown => "infeasible".to_owned(),
        };
        return Err(Error::Bug(format!("the engines disagree\nsearch: {}\nmilp: {}", tell(&search), tell(&milp))));
    }
    let proofs = [(Engine::Search, search.is_proved()), (Engine::Milp, milp.is_proved())];
    let proved_by = proofs.into_iter().filter_map(|(engine, proved)| proved.then_some(engine)).collect();
    let better = |ours: S, theirs: S| if value(&theirs) < value(&ours) { theirs } else { ours };
    let answer = match (search, milp) {
        (Answer::Feasible { scheme, .. }, Answer::Optimal(best)) => Answer::Optimal(better(scheme, best)),
        (Answer::Feasible { scheme, bound }, Answer::Feasible { scheme: other, .. }) => {
            Answer::Feasible { scheme: better(scheme, other), bound }
        }
        (Answer::Unknown, milp) => milp,
        (search, _) => search,
    };
    Ok((answer, proved_by))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{Answer::*, Engine::*, *};
    use crate::base::exact::whole;

    fn stopped(scheme: u64, bound: u64) -> Answer<u64> {
        Feasible { scheme, bound: whole(bound) }
    }

    #[rstest]
    #[case(Optimal(10), Optimal(10), Some((Optimal(10), vec![Search, Milp])))]
    #[case::within_tolerance(Optimal(10), Optimal(11), Some((Optimal(10), vec![Search, Milp])))]
    #[case::past_tolerance(Optimal(10), Optimal(12), None)]
    #[case::beats_a_proof(Optimal(10), stopped(9, 0), None)]
    #[case::beats_the_bound(stopped(12, 10), Optimal(9), None)]
    #[case(Infeasible(vec![]), Optimal(9), None)]
    #[case(Optimal(9), Infeasible(vec![]), None)]
    #[case(Optimal(10), Unknown, Some((Optimal(10), vec![Search])))]
    #[case(stopped(12, 8), Optimal(10), Some((Optimal(10), vec![Milp])))]
    #[case(stopped(12, 8), stopped(11, 7), Some((stopped(11, 8), vec![])))]
    fn engines_must_agree(
        #[case] search: Answer<u64>,
        #[case] milp: Answer<u64>,
        #[case] joined: Option<(Answer<u64>, Vec<Engine>)>,
    ) {
        assert_eq!(reconcile(search, milp, |&value| whole(value), &whole(1)).ok(), joined);
    }
}
