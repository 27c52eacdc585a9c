//! Runs the engines, and holds them to the same answer.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use serde::Serialize;

use crate::{
    engine::{Answer, Budget, Listener},
    error::{Error, Result},
    exact::{Exact, json},
    kinds::Kind,
    threads,
};

/// How to look for the best scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Engine {
    /// Exact enumeration with pruning.
    Search,
    /// Integer programming.
    Milp,
    /// Both, which must reach the same value.
    Both,
}

/// The settings of a solve and its replay. Start from the default and set fields.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// By default `Both` for `disk-sweep`, and `Search` elsewhere.
    pub engine: Option<Engine>,
    /// By default 10 s for `placement`, and none elsewhere.
    pub time_limit: Option<Duration>,
    /// A limit on the search that stops at the same place every time.
    pub max_steps: Option<u64>,
    /// Seeds the local search of `placement`.
    pub seed: u64,
    /// A replay that would take more events is skipped.
    pub max_events: u64,
    /// How much of the replay to keep for a report or a trace.
    pub(crate) timeline_marks: Option<usize>,
    pub(crate) interrupt: Arc<AtomicBool>,
    /// Whether an interrupted search gives its best scheme, in place of an error.
    pub(crate) best_so_far: bool,
    pub(crate) listener: Option<Listener>,
}

pub const DEFAULT_MAX_EVENTS: u64 = 10_000_000;

impl Default for Options {
    fn default() -> Self {
        Self {
            engine: None,
            time_limit: None,
            max_steps: None,
            seed: 0,
            max_events: DEFAULT_MAX_EVENTS,
            timeline_marks: None,
            interrupt: Arc::default(),
            best_so_far: false,
            listener: None,
        }
    }
}

impl Options {
    /// A budget that starts now.
    pub(crate) fn budget<K: Kind>(&self, problem: &K) -> Budget {
        Budget {
            deadline: self.time_limit.or(K::DEFAULT_TIME_LIMIT).and_then(|limit| Instant::now().checked_add(limit)),
            max_steps: self.max_steps,
            seed: self.seed,
            interrupt: self.interrupt.clone(),
            abandoned: Arc::default(),
            listener: self.listener.clone(),
            unit: problem.objective().unit,
        }
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }

    pub(crate) fn check_interrupt(&self) -> Result<()> {
        if self.is_interrupted() { Err(Error::interrupted()) } else { Ok(()) }
    }

    /// The flags that ask for this search, each after a space.
    pub(crate) fn search_flags<K: Kind>(&self) -> String {
        let flags = [
            Some(format!(" --engine {}", crate::report::text::name(&self.engine.unwrap_or(K::DEFAULT_ENGINE)))),
            self.time_limit.or(K::DEFAULT_TIME_LIMIT).map(|limit| format!(" --time-limit {}s", limit.as_secs_f64())),
            self.max_steps.map(|steps| format!(" --max-steps {steps}")),
            (self.seed != 0).then(|| format!(" --seed {}", self.seed)),
        ];
        flags.into_iter().flatten().collect()
    }

    /// The flags that ask for this replay, each after a space.
    pub(crate) fn replay_flags(&self) -> String {
        if self.max_events == DEFAULT_MAX_EVENTS { String::new() } else { format!(" --max-events {}", self.max_events) }
    }
}

/// The answer, and the engines that proved it.
pub fn solve<K: Kind>(problem: &K, options: &Options) -> Result<(Answer<K::Scheme>, Vec<Engine>)> {
    let budget = options.budget(problem);
    let alone = |engine, answer: Answer<K::Scheme>| {
        let proved_by = Vec::from_iter(answer.is_proved().then_some(engine));
        (answer, proved_by)
    };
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
) -> Result<(Answer<S>, Vec<Engine>)> {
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
    use crate::exact::whole;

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
