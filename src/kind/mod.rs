//! What a kind of problem provides. Solving, verifying, batches, reports and traces are written
//! once, against this trait.

mod options;
pub mod schema;
pub mod verify;

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

pub use self::{
    options::{DEFAULT_MAX_EVENTS, Options, RunOptions},
    verify::Verified,
};
pub use crate::report::Objective;
use crate::{
    base::{
        budget::Budget,
        error::Result,
        exact::{Exact, whole},
        metrics::{Claim, Metrics},
    },
    engine::{Answer, Engine, Reason, program::Program},
    input::{Choice, Document},
    report::{Code, Figure, Line, Table},
    sim::{Halt, Log},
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
    type Fields: JsonSchema;
    /// The figures of a machine that the kind uses.
    type Machine: DeserializeOwned + JsonSchema;
    /// The decisions alone.
    type Scheme: Clone + Send + Serialize + DeserializeOwned;

    /// What a problem file calls this one's kind.
    fn name(&self) -> &'static str {
        Self::NAME
    }

    /// Reads and validates a problem, so that nothing after this overflows or runs away.
    fn load(document: &Document) -> Result<Self>;

    /// The kind's own fields and `machine`, with every default filled in. Loading them gives the same problem.
    fn resolved(&self) -> serde_json::Value;

    fn objective(&self) -> Objective;

    /// One sentence on the schemes that the engines cover.
    fn family(&self) -> String;

    /// What is worth knowing about the problem and is no error, such as a part of a file that was ignored.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    /// What loading chose for fields that the problem left open. It is written into the scheme.
    fn choices(&self) -> Vec<Choice> {
        Vec::new()
    }

    /// The fields that `machine: host` came to. With them in its place, the problem gives the same result again.
    fn host_fields(&self) -> Option<serde_json::Value> {
        None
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

    // The replay's side, which counts.

    /// Refuses a written scheme that makes no sense for this problem, such as one with too few axes.
    /// A scheme that makes sense and breaks a rule is for the replay to reject.
    fn admit(&self, _scheme: &Self::Scheme, _document: &Document) -> Result<()> {
        Ok(())
    }

    /// The scheme in a scheme file, once it is admitted.
    fn read_scheme(&self, file: &Document) -> Result<Self::Scheme> {
        let scheme = file.field("scheme")?;
        self.admit(&scheme, file).map(|()| scheme)
    }

    /// Runs any admitted scheme event by event, logs what it breaks and returns what it counted.
    fn replay(&self, scheme: &Self::Scheme, log: &mut Log) -> Result<Metrics, Halt>;

    // For people. `metrics` is the claim, or for a written scheme the count, which a rejected one may lack.

    /// The scheme in words, then the few figures that matter.
    fn describe(&self, scheme: &Self::Scheme, metrics: &Metrics) -> Vec<Line>;

    /// What is worth knowing about a scheme that a search found.
    fn notes_on(&self, _scheme: &Self::Scheme) -> Vec<String> {
        Vec::new()
    }

    /// A scheme that works, as source code to paste.
    fn code(&self, _scheme: &Self::Scheme) -> Vec<Code> {
        Vec::new()
    }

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

/// A kind whose problems are also integer programs, for the engine `milp` and for `export`.
pub trait IntegerProgram: Kind {
    fn milp(&self, budget: &Budget) -> Result<Answer<Self::Scheme>>;

    /// By how much `milp` may miss the optimum and still be right.
    fn milp_tolerance(&self) -> Exact {
        whole(0)
    }

    /// The whole problem as one integer program, whose optimum is the objective in its own unit.
    fn program(&self) -> Result<Program>;
}

/// A kind with a `memory` field, for `frontier`.
pub trait MemoryCapped: Kind {
    /// The memory caps at which to look for the frontier.
    fn caps(&self) -> Result<Caps<Self::Scheme>>;

    /// The same problem under another cap.
    fn with_memory(&self, bytes: u64) -> Self;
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

/// What a run found out by doing the job.
#[derive(Debug)]
pub struct Execution {
    pub measured: Metrics,
    pub notes: Vec<String>,
}
