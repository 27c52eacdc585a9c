//! The result of `solve`, `verify` and `run`.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{Code, Figure, Line, Table};
use crate::{
    base::{
        exact::{self, Exact},
        metrics::{Claim, Metrics},
    },
    engine::{Engine, Reason},
    input::FORMAT_VERSION,
    report::{Verdict, Verification},
    sim::Violation,
};

/// The keys that a result may have. A result is a valid scheme file, so a scheme file may have them too.
pub const RESULT_KEYS: &[&str] = &[
    "version",
    "name",
    "kind",
    "scheme",
    "status",
    "objective",
    "family",
    "proved_by",
    "metrics",
    "baselines",
    "reasons",
    "notes",
    "verification",
    "measured",
    "host",
    "scaling",
    "rank_order",
    "busy",
    "mean_load",
    "misses",
    "code",
    "classes",
    "stages",
];

/// What is known of a problem, or of a given scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// No scheme of the family is better, and that is proved.
    Optimal,
    /// The scheme works; a better one may exist.
    Feasible,
    /// No scheme of the family works.
    Infeasible,
    /// The given scheme broke a rule.
    Rejected,
    /// A limit stopped the work before there was an answer.
    Unknown,
}

/// The result of solving a problem or of verifying a scheme. It serializes as the JSON of `--json`.
#[derive(Debug, Serialize)]
pub struct Outcome {
    pub(crate) version: u64,
    #[serde(rename = "kind")]
    pub(crate) subject: Subject,
    pub(crate) status: Status,
    pub(crate) objective: Score,
    pub(crate) family: String,
    pub(crate) proved_by: Vec<Engine>,
    pub(crate) scheme: Value,
    #[serde(rename = "metrics", serialize_with = "claimed_metrics")]
    pub(crate) claim: Claim,
    pub(crate) baselines: Metrics,
    #[serde(skip)]
    pub(crate) baseline_faults: Vec<(&'static str, String)>,
    pub(crate) reasons: Vec<Reason>,
    pub(crate) notes: Vec<String>,
    pub(crate) verification: Option<Verification>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) measured: Option<Metrics>,
    /// The fields that `machine: host` came to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) host: Option<Value>,
    #[serde(flatten, serialize_with = "by_key")]
    pub(crate) tables: Vec<Table>,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "by_language")]
    pub(crate) code: Vec<Code>,
    #[serde(skip)]
    pub(crate) summary: Vec<Line>,
    #[serde(skip)]
    pub(crate) figures: Vec<Figure>,
    /// The command that gives this result again, from `problem.yaml` and `scheme.yaml`.
    #[serde(skip)]
    pub(crate) command: String,
}

/// The problem that a result is about. In JSON it is the kind's name.
#[derive(Clone, Debug)]
pub struct Subject {
    pub name: Option<String>,
    pub kind: &'static str,
    /// A problem file with every default filled in.
    pub resolved: Value,
}

/// The quantity to make least.
#[derive(Clone, Copy, Debug)]
pub struct Objective {
    pub name: &'static str,
    pub unit: &'static str,
    /// The metric that holds its value, in the claim and in the count.
    pub metric: &'static str,
}

/// An objective with its value and the best proved lower bound.
#[derive(Clone, Debug, Serialize)]
pub struct Score {
    pub name: &'static str,
    #[serde(serialize_with = "number")]
    pub value: Option<Exact>,
    pub unit: &'static str,
    #[serde(serialize_with = "number")]
    pub bound: Option<Exact>,
}

impl Outcome {
    /// What was proved or found.
    pub fn status(&self) -> Status {
        self.status
    }

    /// The objective's value, if there is a scheme: the solver's, or for a given scheme the replay's.
    pub fn objective(&self) -> Option<f64> {
        self.objective.value.as_ref().map(exact::approx)
    }

    /// What the replay made of the scheme, if there is one.
    pub fn verdict(&self) -> Option<Verdict> {
        self.verification.as_ref().map(|verification| verification.verdict)
    }

    /// The rules that the scheme broke.
    pub fn violations(&self) -> &[Violation] {
        self.verification.as_ref().map_or(&[], |verification| &verification.violations)
    }

    /// Why the problem is infeasible.
    pub fn reasons(&self) -> &[Reason] {
        &self.reasons
    }

    /// What is worth knowing and is no error, such as an attribute that was dropped.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The text of a scheme file, if there is a scheme.
    pub fn scheme_yaml(&self) -> Option<String> {
        self.scheme_file().map(|file| serde_yaml::to_string(&file).expect("JSON values are YAML values"))
    }

    pub(crate) fn scheme_file(&self) -> Option<Value> {
        (!self.scheme.is_null())
            .then(|| json!({"version": self.version, "kind": self.subject.kind, "scheme": self.scheme}))
    }

    /// An outcome in which nothing is known yet.
    pub(crate) fn new(subject: Subject, objective: Objective, family: String) -> Self {
        Self {
            version: FORMAT_VERSION,
            subject,
            status: Status::Unknown,
            objective: Score::new(objective),
            family,
            proved_by: Vec::new(),
            scheme: Value::Null,
            claim: Claim::default(),
            baselines: Metrics::default(),
            baseline_faults: Vec::new(),
            reasons: Vec::new(),
            notes: Vec::new(),
            verification: None,
            measured: None,
            host: None,
            tables: Vec::new(),
            code: Vec::new(),
            summary: Vec::new(),
            figures: Vec::new(),
            command: String::new(),
        }
    }

    /// What a baseline does wrong, if it does not work.
    pub(crate) fn baseline_fault(&self, baseline: &str) -> Option<&str> {
        self.baseline_faults.iter().find(|(name, _)| *name == baseline).map(|(_, fault)| fault.as_str())
    }

    pub(crate) fn exit_code(&self) -> u8 {
        match self.status {
            Status::Optimal | Status::Feasible => 0,
            Status::Infeasible | Status::Rejected => 1,
            Status::Unknown => 3,
        }
    }
}

impl Score {
    pub fn new(objective: Objective) -> Self {
        Self { name: objective.name, value: None, unit: objective.unit, bound: None }
    }
}

impl Serialize for Subject {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.kind)
    }
}

fn number<S: Serializer>(value: &Option<Exact>, serializer: S) -> Result<S::Ok, S::Error> {
    value.as_ref().map(exact::json).serialize(serializer)
}

fn claimed_metrics<S: Serializer>(claim: &Claim, serializer: S) -> Result<S::Ok, S::Error> {
    claim.metrics.serialize(serializer)
}

fn by_key<S: Serializer>(tables: &[Table], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(tables.iter().map(|table| (table.key, table)))
}

fn by_language<S: Serializer>(code: &[Code], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(code.iter().map(|code| (code.language.to_lowercase(), &code.text)))
}
