//! The commands, for a problem of any kind: file to scheme, scheme to replay, replay to outcome.

#[cfg(feature = "arrays")]
use super::jobs::{Arrays, Job};
use super::kinds::Commands;
use crate::{
    base::{budget::Progress, error::Result, memory, metrics::Metrics, secrets::hide_secrets},
    engine::{Answer, program::Program},
    input::{Document, FORMAT_VERSION, WrittenChoices},
    kind::{Kind, Options, RunOptions, Verified, verify},
    report::{Frontier, Outcome, RESULT_KEYS, Status, Subject, Verdict},
};

/// A problem whose kind is known only at run time.
pub trait AnyProblem: Send + Sync {
    fn subject(&self) -> Subject;
    fn solve(&self, options: &Options) -> Result<Outcome>;
    fn verify(&self, scheme: &Document, options: &Options) -> Result<Outcome>;
    /// Solves, or takes the given scheme, then replays it and runs it.
    fn run(&self, scheme: Option<&Document>, options: &Options, run: &RunOptions) -> Result<Outcome>;
    fn frontier(&self, points: usize, options: &Options) -> Result<Frontier>;
    fn program(&self) -> Result<Program>;

    /// What a job makes its parts of, if the kind has arrays.
    #[cfg(feature = "arrays")]
    fn arrays(&self) -> Option<Arrays> {
        None
    }

    /// The problem, if it was read as a job.
    #[cfg(feature = "arrays")]
    fn job(&self) -> Option<&Job> {
        None
    }
}

pub struct Loaded<K: Kind> {
    name: Option<String>,
    problem: K,
    commands: &'static Commands<K>,
    /// Kept if loading made choices, which a written scheme may make otherwise.
    document: Option<Document>,
    has_urls: bool,
}

impl<K: Kind> Loaded<K> {
    pub fn read(document: &Document, commands: &'static Commands<K>) -> Result<Self> {
        let (name, problem) = (document.field("name")?, K::load(document)?);
        let has_urls = document.clients.get().is_some();
        let document = (!problem.choices().is_empty()).then(|| document.same_problem());
        Ok(Self { name, problem, commands, document, has_urls })
    }

    pub fn problem(&self) -> &K {
        &self.problem
    }

    /// Splits a scheme file into the decisions, and the problem under the file's choices if they are not its own.
    fn split_choices(&self, file: &Document) -> Result<(Document, Option<Self>)> {
        let mut decisions = file.same_problem();
        let differing = self.problem.choices().iter().filter(|choice| choice.take_from(&mut decisions)).count();
        let Some(mut problem) = self.document.as_ref().filter(|_| differing > 0).map(Document::same_problem) else {
            return Ok((decisions, None));
        };
        WrittenChoices::supply(file, &mut problem);
        Ok((decisions, Some(Self::read(&problem, self.commands)?)))
    }

    fn blank_outcome(&self) -> Outcome {
        let problem = &self.problem;
        Outcome {
            notes: problem.notes(),
            host: problem.host_fields(),
            ..Outcome::new(self.subject(), problem.objective(), problem.family())
        }
    }

    /// Adds a scheme to an outcome, with the metrics to describe it by.
    fn present(&self, outcome: &mut Outcome, status: Status, scheme: &K::Scheme, metrics: &Metrics) {
        outcome.status = status;
        outcome.objective.value = metrics.get(self.problem.objective().metric).cloned();
        outcome.scheme = serde_json::json!(scheme);
        self.problem.choices().iter().for_each(|choice| choice.add_to(&mut outcome.scheme));
        outcome.summary = self.problem.describe(scheme, metrics);
        outcome.figures = self.problem.figures(scheme, metrics);
        if status != Status::Rejected {
            outcome.code = self.problem.code(scheme);
        }
    }

    fn solved(&self, options: &Options, run: Option<&RunOptions>) -> Result<Outcome> {
        let problem = &self.problem;
        let (answer, proved_by) = (self.commands.solve)(problem, options)?;
        let gives_best_so_far = options.best_so_far && options.is_interrupted();
        let check_interrupt = || if gives_best_so_far { Ok(()) } else { options.check_interrupt() };
        check_interrupt()?;
        let command = match run {
            Some(_) => "outcore run problem.yaml".into(),
            None => format!("outcore solve problem.yaml{}{}", options.search_flags::<K>(), options.replay_flags()),
        };
        let mut outcome = Outcome { proved_by, command, ..self.blank_outcome() };
        let (status, scheme, bound) = match answer {
            Answer::Optimal(scheme) => (Status::Optimal, scheme, None),
            Answer::Feasible { scheme, bound } => (Status::Feasible, scheme, Some(bound)),
            Answer::Infeasible(reasons) => return Ok(Outcome { status: Status::Infeasible, reasons, ..outcome }),
            Answer::Unknown => return Ok(outcome),
        };
        let claim = problem.claim(&scheme);
        run.map_or(Ok(()), |run| self.check_scratch(&claim.metrics, options, run))?;
        let (verification, verified) = verify::replay(problem, &scheme, options)?;
        let claim = claim.settle(&verification.metrics);
        verify::confirm(&scheme, &claim, &verification)?;

        self.present(&mut outcome, status, &scheme, &claim.metrics);
        outcome.objective.bound = bound.or_else(|| outcome.objective.value.clone());
        outcome.notes.extend(problem.notes_on(&scheme));
        if claim.has_estimates() {
            outcome.objective.bound = outcome.objective.bound.min(outcome.objective.value.clone());
            if verification.verdict == Verdict::Skipped {
                outcome.notes.push("without the replay, the time and the reads are only the solver's estimates".into());
            }
        }
        let budget = options.budget(problem);
        let (tables, figures) = problem.tables(&scheme, &budget);
        outcome.baseline_faults = problem.baseline_faults(&budget);
        outcome.tables = tables;
        outcome.figures.extend(figures);
        let outcome = Outcome { claim, baselines: problem.baselines(), verification: Some(verification), ..outcome };
        check_interrupt()?;
        self.executed(outcome, verified, options, run)
    }

    /// Refuses a scheme whose scratch would not fit, ahead of a replay that may be long.
    fn check_scratch(&self, claimed: &Metrics, options: &Options, run: &RunOptions) -> Result<()> {
        let Some(bytes) = claimed.approx("scratch_bytes").filter(|&bytes| bytes > 0.0) else { return Ok(()) };
        let run = RunOptions { scratch_bytes: bytes as u128, ..run.clone() };
        (self.commands.check_runnable)(&self.problem, &run, &options.budget(&self.problem))
    }

    fn replayed(&self, file: &Document, options: &Options, run: Option<&RunOptions>) -> Result<Outcome> {
        let (decisions, reloaded) = self.split_choices(file)?;
        reloaded.as_ref().unwrap_or(self).replay_decisions(&decisions, options, run)
    }

    fn replay_decisions(&self, document: &Document, options: &Options, run: Option<&RunOptions>) -> Result<Outcome> {
        let problem = &self.problem;
        document.allow_only(RESULT_KEYS)?;
        document.choice("kind", &[problem.name()], |name| name)?;
        let scheme = problem.read_scheme(document)?;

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
        let mut outcome = Outcome { command, ..self.blank_outcome() };
        self.present(&mut outcome, status, &scheme, &verification.metrics);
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
            memory::release_code_pages();
            let execution = (self.commands.execute)(verified, run, &budget)?;
            outcome.measured = Some(execution.measured);
            outcome.notes.extend(execution.notes);
        }
        Ok(outcome)
    }
}

impl<K: Kind> AnyProblem for Loaded<K> {
    fn subject(&self) -> Subject {
        let mut resolved = serde_json::Map::from_iter([("version".into(), FORMAT_VERSION.into())]);
        resolved.extend(self.name.clone().map(|name| ("name".into(), name.into())));
        resolved.insert("kind".into(), self.problem.name().into());
        if let serde_json::Value::Object(mut fields) = self.problem.resolved() {
            fields.values_mut().filter(|_| self.has_urls).for_each(hide_secrets);
            resolved.extend(fields);
        }
        Subject { name: self.name.clone(), kind: self.problem.name(), resolved: resolved.into() }
    }

    fn solve(&self, options: &Options) -> Result<Outcome> {
        self.solved(options, None)
    }

    fn verify(&self, scheme: &Document, options: &Options) -> Result<Outcome> {
        self.replayed(scheme, options, None)
    }

    fn run(&self, scheme: Option<&Document>, options: &Options, run: &RunOptions) -> Result<Outcome> {
        (self.commands.check_runnable)(&self.problem, run, &options.budget(&self.problem))?;
        let options = &Options { max_events: u64::MAX, ..options.clone() };
        match scheme {
            Some(scheme) => self.replayed(scheme, options, Some(run)),
            None => self.solved(options, Some(run)),
        }
    }

    fn frontier(&self, points: usize, options: &Options) -> Result<Frontier> {
        (self.commands.frontier)(self.subject(), &self.problem, points, options)
    }

    fn program(&self) -> Result<Program> {
        (self.commands.program)(&self.problem)
    }

    #[cfg(feature = "arrays")]
    fn arrays(&self) -> Option<Arrays> {
        self.commands.arrays.map(|arrays| arrays(&self.problem))
    }
}
