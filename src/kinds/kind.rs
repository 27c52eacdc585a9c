//! What a kind of problem provides. Solving, verifying, batches, reports and traces are written
//! once, against this trait.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    engine::{Answer, Budget, Reason, program::Program},
    error::{Error, Result},
    exact::{Exact, whole},
    input::Document,
    metrics::{Claim, Metrics},
    report::{Figure, Line, Table},
    sim::{Halt, Log},
    solve::Engine,
    verify::Verified,
};

/// A validated problem of one kind.
pub trait Kind: Sized + Send + Sync + 'static {
    /// The value of `kind` in a problem file.
    const NAME: &'static str;
    /// What `outcore new` prints: a commented problem that solves as it stands, in any folder.
    const STARTER: &'static str;
    const DEFAULT_ENGINE: Engine = Engine::Search;
    const DEFAULT_TIME_LIMIT: Option<Duration> = None;

    /// The kind's own fields of a problem file, whose doc comments are the schema's descriptions.
    type Fields: DeserializeOwned + JsonSchema;
    /// The figures of a machine that the kind uses.
    type Machine: DeserializeOwned + JsonSchema;
    /// The decisions alone.
    type Scheme: Clone + Send + Serialize + DeserializeOwned;

    /// Reads and validates a problem, so that nothing after this overflows or runs away.
    fn load(document: &Document) -> Result<Self>;

    /// The kind's own fields and `machine`, with every default filled in. Loading them gives the same problem.
    fn understood(&self) -> serde_json::Value;

    fn objective(&self) -> Objective;

    /// One sentence on the schemes that the engines cover.
    fn family(&self) -> String;

    /// What is worth knowing about the problem and is no error, such as a part of a file that was ignored.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    // The solver's side, which calculates.

    fn search(&self, budget: &Budget) -> Result<Answer<Self::Scheme>>;

    /// What the formulas say of a scheme that an engine found.
    fn claim(&self, scheme: &Self::Scheme) -> Claim;

    fn claimed_objective(&self, scheme: &Self::Scheme) -> Exact {
        self.claim(scheme).metrics.get(self.objective().metric).expect("a claim holds its objective").clone()
    }

    /// The objective that the usual alternatives reach.
    fn baselines(&self) -> Metrics {
        Metrics::default()
    }

    /// The baselines that do not work, each with what it does wrong. They are not compared with our scheme.
    fn baseline_faults(&self, _budget: &Budget) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    fn milp(&self, _budget: &Budget) -> Result<Answer<Self::Scheme>> {
        Err(lacks::<Self>("integer program: its one engine is `search`"))
    }

    /// By how much `milp` may miss the optimum and still be right.
    fn milp_tolerance(&self) -> Exact {
        whole(0)
    }

    /// The whole problem as one integer program, whose optimum is the objective in its own unit.
    fn program(&self) -> Result<Program> {
        Err(lacks::<Self>("integer program to export"))
    }

    /// The memory caps at which to look for the frontier.
    fn caps(&self) -> Result<Caps<Self::Scheme>> {
        Err(lacks::<Self>("memory limit, and so no frontier"))
    }

    /// The same problem under another cap. A kind with [`Kind::caps`] has this too.
    fn with_memory(&self, _bytes: u64) -> Option<Self> {
        None
    }

    // The verifier's side, which counts.

    /// Refuses a written scheme that makes no sense for this problem, such as one with too few axes.
    /// A scheme that makes sense and breaks a rule is for the replay to reject.
    fn admit(&self, _scheme: &Self::Scheme, _document: &Document) -> Result<()> {
        Ok(())
    }

    /// Runs any admitted scheme event by event, logs what it breaks and returns what it counted.
    fn replay(&self, scheme: &Self::Scheme, log: &mut Log) -> Result<Metrics, Halt>;

    /// Refuses, before any planning, a job that could not be run.
    fn check_runnable(&self, _options: &RunOptions, _budget: &Budget) -> Result<()> {
        Err(lacks::<Self>("`run`: it is planned and replayed only"))
    }

    /// Does the job on real files.
    fn execute(_verified: Verified<'_, Self>, _options: &RunOptions, _budget: &Budget) -> Result<Execution> {
        Err(lacks::<Self>("`run`: it is planned and replayed only"))
    }

    // For people. `metrics` is the claim, or for a written scheme the count, which a rejected one may lack.

    /// The scheme in words, then the few figures that matter.
    fn describe(&self, scheme: &Self::Scheme, metrics: &Metrics) -> Vec<Line>;

    /// Further results, which go into the JSON under their own keys, and pictures of them. Unlike
    /// [`Kind::figures`] they may take more searches, so `verify` leaves them out.
    fn tables(&self, _scheme: &Self::Scheme, _budget: &Budget) -> (Vec<Table>, Vec<Figure>) {
        Default::default()
    }

    /// Pictures for the report, beyond those that it draws from the replay's timeline.
    fn figures(&self, _scheme: &Self::Scheme, _metrics: &Metrics) -> Vec<Figure> {
        Vec::new()
    }
}

fn lacks<K: Kind>(what: &str) -> Error {
    Error::Input(format!("`{}` has no {what}", K::NAME))
}

/// The quantity to make least.
#[derive(Clone, Copy, Debug)]
pub struct Objective {
    pub name: &'static str,
    pub unit: &'static str,
    /// The metric that holds its value, in the claim and in the count.
    pub metric: &'static str,
}

/// Where more memory may buy a better objective, whatever the problem's own `memory`.
pub enum Caps<S> {
    /// Every step, in rising order: the least bytes at which a scheme becomes the best.
    Steps(Vec<(u64, S)>),
    /// Nothing fits under `least`, and nothing improves over `most`.
    Between { least: u64, most: u64 },
    /// No amount of memory helps.
    Infeasible(Vec<Reason>),
}

/// The flags of `run`.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    pub scratch: Option<std::path::PathBuf>,
    /// Whether an output array that exists may be replaced.
    pub force: bool,
}

/// What a run found out by doing the job.
#[derive(Debug)]
pub struct Execution {
    pub measured: Metrics,
    pub notes: Vec<String>,
}
