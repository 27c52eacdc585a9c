//! The commands, for a problem of any kind: file to scheme, scheme to replay, replay to outcome.

use crate::{
    engine::{Answer, Progress, program::Program},
    error::Result,
    frontier::{self, Frontier},
    input::{Document, FORMAT_VERSION},
    kinds::{Kind, RunOptions},
    report::{Outcome, RESULT_KEYS, Status, Subject},
    solve::{self, Options},
    verify::{self, Verdict, Verified},
};

/// A problem whose kind is known only at run time.
pub trait Job: Send + Sync {
    fn subject(&self) -> Subject;
    fn solve(&self, options: &Options) -> Result<Outcome>;
    fn verify(&self, scheme: &Document, options: &Options) -> Result<Outcome>;
    /// Solves, or takes the given scheme, then replays it and runs it.
    fn run(&self, scheme: Option<&Document>, options: &Options, run: &RunOptions) -> Result<Outcome>;
    fn frontier(&self, points: usize, options: &Options) -> Result<Frontier>;
    fn program(&self) -> Result<Program>;
}

pub struct Loaded<K> {
    name: Option<String>,
    problem: K,
}

impl<K: Kind> Loaded<K> {
    pub fn boxed(document: &Document) -> Result<Box<dyn Job>> {
        Ok(Box::new(Self { name: document.field("name")?, problem: K::load(document)? }))
    }

    fn solved(&self, options: &Options, run: Option<&RunOptions>) -> Result<Outcome> {
        let problem = &self.problem;
        let (answer, proved_by) = solve::solve(problem, options)?;
        let gives_best_so_far = options.best_so_far && options.is_interrupted();
        let check_interrupt = || if gives_best_so_far { Ok(()) } else { options.check_interrupt() };
        check_interrupt()?;
        let command = match run {
            Some(_) => "outcore run problem.yaml".into(),
            None => format!("outcore solve problem.yaml{}{}", options.search_flags::<K>(), options.replay_flags()),
        };
        let mut outcome = Outcome { proved_by, command, ..Outcome::new(self.subject(), problem) };
        let (status, scheme, bound) = match answer {
            Answer::Optimal(scheme) => (Status::Optimal, scheme, None),
            Answer::Feasible { scheme, bound } => (Status::Feasible, scheme, Some(bound)),
            Answer::Infeasible(reasons) => return Ok(Outcome { status: Status::Infeasible, reasons, ..outcome }),
            Answer::Unknown => return Ok(outcome),
        };
        let claim = problem.claim(&scheme);
        let (verification, verified) = verify::replay(problem, &scheme, options)?;
        verify::confirm(&scheme, &claim, &verification)?;

        outcome.present(status, problem, &scheme, &claim.metrics);
        outcome.objective.bound = bound.or_else(|| outcome.objective.value.clone());
        let budget = options.budget(problem);
        let (tables, figures) = problem.tables(&scheme, &budget);
        outcome.baseline_faults = problem.baseline_faults(&budget);
        outcome.tables = tables;
        outcome.figures.extend(figures);
        let outcome = Outcome { claim, baselines: problem.baselines(), verification: Some(verification), ..outcome };
        check_interrupt()?;
        self.executed(outcome, verified, options, run)
    }

    fn replayed(&self, document: &Document, options: &Options, run: Option<&RunOptions>) -> Result<Outcome> {
        let problem = &self.problem;
        document.allow_only(RESULT_KEYS)?;
        document.choice("kind", &[K::NAME], |name| name)?;
        let scheme: K::Scheme = document.field("scheme")?;
        problem.admit(&scheme, document)?;

        let (verification, verified) = verify::replay(problem, &scheme, options)?;
        let status = match verification.verdict {
            Verdict::Passed => Status::Feasible,
            Verdict::Failed => Status::Rejected,
            Verdict::Skipped => Status::Unknown,
        };
        let command = match run {
            Some(_) => "outcore run problem.yaml --scheme scheme.yaml".into(),
            None => format!("outcore verify problem.yaml scheme.yaml{}", options.replay_flags()),
        };
        let mut outcome = Outcome { command, ..Outcome::new(self.subject(), problem) };
        outcome.present(status, problem, &scheme, &verification.metrics);
        self.executed(Outcome { verification: Some(verification), ..outcome }, verified, options, run)
    }

    fn executed(
        &self,
        mut outcome: Outcome,
        verified: Option<Verified<K>>,
        options: &Options,
        run: Option<&RunOptions>,
    ) -> Result<Outcome> {
        if let Some((verified, run)) = verified.zip(run) {
            let budget = options.budget(&self.problem);
            budget.report(Progress::Run { done: 0.0 });
            let execution = K::execute(verified, run, &budget)?;
            outcome.measured = Some(execution.measured);
            outcome.notes.extend(execution.notes);
        }
        Ok(outcome)
    }
}

impl<K: Kind> Job for Loaded<K> {
    fn subject(&self) -> Subject {
        let mut understood = serde_json::Map::from_iter([("version".into(), FORMAT_VERSION.into())]);
        understood.extend(self.name.clone().map(|name| ("name".into(), name.into())));
        understood.insert("kind".into(), K::NAME.into());
        if let serde_json::Value::Object(fields) = self.problem.understood() {
            understood.extend(fields);
        }
        Subject { name: self.name.clone(), kind: K::NAME, understood: understood.into() }
    }

    fn solve(&self, options: &Options) -> Result<Outcome> {
        self.solved(options, None)
    }

    fn verify(&self, scheme: &Document, options: &Options) -> Result<Outcome> {
        self.replayed(scheme, options, None)
    }

    fn run(&self, scheme: Option<&Document>, options: &Options, run: &RunOptions) -> Result<Outcome> {
        self.problem.check_runnable(run, &options.budget(&self.problem))?;
        let options = &Options { max_events: u64::MAX, ..options.clone() };
        match scheme {
            Some(scheme) => self.replayed(scheme, options, Some(run)),
            None => self.solved(options, Some(run)),
        }
    }

    fn frontier(&self, points: usize, options: &Options) -> Result<Frontier> {
        frontier::trace(self.subject(), &self.problem, points, options)
    }

    fn program(&self) -> Result<Program> {
        self.problem.program()
    }
}
