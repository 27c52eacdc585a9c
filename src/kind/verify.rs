//! Replays a scheme, and compares what was counted with what was claimed.

use std::time::{Duration, Instant};

use itertools::Itertools;
use serde::Serialize;

use crate::{
    base::{
        budget::Progress,
        error::{Error, Result},
        exact::json,
        metrics::Claim,
    },
    kind::{Kind, Options},
    report::{Verdict, Verification},
    sim::{Halt, Log, Stop, Timeline},
};

/// How long the best scheme of an interrupted search may be replayed.
const BRIEF_REPLAY: Duration = Duration::from_millis(300);

/// A scheme that has passed its replay. Only this module makes one, and only one of these can run.
pub struct Verified<'a, K: Kind> {
    problem: &'a K,
    scheme: &'a K::Scheme,
}

impl<'a, K: Kind> Verified<'a, K> {
    /// The scheme of a job's plan. That is written only after its replay has passed, and is read under a checksum.
    pub fn by_job_plan(problem: &'a K, scheme: &'a K::Scheme) -> Self {
        Self { problem, scheme }
    }

    pub fn problem(&self) -> &'a K {
        self.problem
    }

    /// One of the problems that this one is made of, with its scheme. Their replays were part of this one's.
    pub fn part<P: Kind>(&self, pick: impl FnOnce(&'a K, &'a K::Scheme) -> (&'a P, &'a P::Scheme)) -> Verified<'a, P> {
        let (problem, scheme) = pick(self.problem, self.scheme);
        Verified { problem, scheme }
    }

    pub fn into_parts(self) -> (&'a K, &'a K::Scheme) {
        (self.problem, self.scheme)
    }
}

pub fn replay<'a, K: Kind>(
    problem: &'a K,
    scheme: &'a K::Scheme,
    options: &Options,
) -> Result<(Verification, Option<Verified<'a, K>>)> {
    let is_brief = options.best_so_far && options.is_interrupted();
    let stop = if is_brief { Stop::At(Instant::now() + BRIEF_REPLAY) } else { Stop::OnFlag(options.interrupt.clone()) };
    options.budget(problem).report(Progress::Replay);
    let mut log = Log::new(options.max_events, options.timeline_marks.map(Timeline::new)).stopping(stop);
    let ending = problem.replay(scheme, &mut log);
    let (verdict, reason) = match ending {
        _ if !log.violations.is_empty() => (Verdict::Failed, None),
        Ok(_) => (Verdict::Passed, None),
        Err(Halt::Broken) => (Verdict::Failed, None),
        Err(Halt::Interrupted) => (Verdict::Skipped, Some("interrupted; `verify` replays the scheme".into())),
        Err(Halt::EventLimit) => {
            let limit = options.max_events;
            let reason = format!("the replay would take more than {limit} events; raise --max-events to run it");
            (Verdict::Skipped, Some(reason))
        }
    };
    if let Some(mut second_pass) = log.second_pass() {
        // It ends as the first replay did; only its timeline is wanted.
        problem.replay(scheme, &mut second_pass).ok();
        log.timeline = second_pass.timeline;
    }
    if !is_brief {
        options.check_interrupt()?;
    }
    let Log { events, violations, margins, timeline, .. } = log;
    let verification =
        Verification { verdict, reason, events, metrics: ending.unwrap_or_default(), violations, margins, timeline };
    Ok((verification, (verdict == Verdict::Passed).then_some(Verified { problem, scheme })))
}

/// Fails if the replay of a solver's scheme contradicts the solver. There is no tolerance.
pub fn confirm(scheme: &impl Serialize, claim: &Claim, verification: &Verification) -> Result<()> {
    let mut conflicts =
        verification.violations.iter().map(|broken| format!("{}: {}", broken.rule, broken.message)).collect_vec();
    for (name, claimed) in claim.metrics.iter().filter(|_| verification.verdict != Verdict::Skipped) {
        let counted = verification.metrics.get(name);
        let bounded = claim.is_upper_bound(name);
        if !counted.is_some_and(|counted| counted == claimed || (bounded && counted < claimed)) {
            let (at_most, counted) = (if bounded { "at most " } else { "" }, counted.map(json).unwrap_or_default());
            conflicts
                .push(format!("{name}: the solver claims {at_most}{}, the replay counted {counted}", json(claimed)));
        }
    }
    if conflicts.is_empty() {
        return Ok(());
    }
    let scheme = serde_json::json!(scheme);
    Err(Error::Bug(format!("the replay contradicts the solver on the scheme {scheme}\n{}", conflicts.join("\n"))))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::base::{exact::whole, metrics::Metrics};

    #[rstest]
    #[case::equal(5, 9, None)]
    #[case::under_the_bound(5, 8, None)]
    #[case::over_the_bound(5, 10, Some("memory: the solver claims at most 9, the replay counted 10"))]
    #[case::under_an_exact_claim(4, 9, Some("time: the solver claims 5, the replay counted 4"))]
    fn a_claim_is_exact_or_a_bound(#[case] time: u64, #[case] memory: u64, #[case] conflict: Option<&str>) {
        let claim = Claim::default().exactly("time", whole(5)).at_most("memory", whole(9));
        let metrics = Metrics::default().with("time", whole(time)).with("memory", whole(memory));
        let verification = Verification {
            verdict: Verdict::Passed,
            reason: None,
            events: 0,
            metrics,
            violations: Vec::new(),
            margins: Vec::new(),
            timeline: None,
        };
        let error = confirm(&(), &claim, &verification).err().map(|error| error.to_string());
        assert_eq!(error.as_deref().and_then(|error| error.lines().nth(1)), conflict);
    }
}
