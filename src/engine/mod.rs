//! The solvers' tools: what an engine answers, and integer programs.

pub mod lp;
pub mod program;

use serde::Serialize;

use crate::base::exact::Exact;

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

/// What an engine found out about a problem's family of schemes.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer<S> {
    /// No scheme of the family is better.
    Optimal(S),
    /// The budget ran out. No scheme's objective is below `bound`.
    Feasible { scheme: S, bound: Exact },
    /// The family is empty.
    Infeasible(Vec<Reason>),
    /// The budget ran out before any scheme was found.
    Unknown,
}

impl<S> Answer<S> {
    pub fn is_proved(&self) -> bool {
        matches!(self, Self::Optimal(_) | Self::Infeasible(_))
    }

    #[cfg(feature = "arrays")]
    pub fn map<T>(self, convert: impl FnOnce(S) -> T) -> Answer<T> {
        match self {
            Self::Optimal(scheme) => Answer::Optimal(convert(scheme)),
            Self::Feasible { scheme, bound } => Answer::Feasible { scheme: convert(scheme), bound },
            Self::Infeasible(reasons) => Answer::Infeasible(reasons),
            Self::Unknown => Answer::Unknown,
        }
    }

    pub fn scheme(&self) -> Option<&S> {
        match self {
            Self::Optimal(scheme) | Self::Feasible { scheme, .. } => Some(scheme),
            Self::Infeasible(_) | Self::Unknown => None,
        }
    }
}

/// Why no scheme is feasible, with the least change that would help where there is one.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reason {
    /// The name of the rule that stands in the way.
    pub rule: &'static str,
    /// The reason in words.
    pub message: String,
    /// What the nearest scheme needs, in the rule's own unit.
    pub need: Option<serde_json::Number>,
    /// What the problem allows.
    pub limit: Option<serde_json::Number>,
}

impl Reason {
    pub(crate) fn new(rule: &'static str, message: String) -> Self {
        Self { rule, message, need: None, limit: None }
    }

    pub(crate) fn needing(self, need: &Exact, limit: &Exact) -> Self {
        let number = |value| crate::base::exact::json(value).as_number().cloned();
        Self { need: number(need), limit: number(limit), ..self }
    }
}
