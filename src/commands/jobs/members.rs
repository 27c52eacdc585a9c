//! The arrays of a job's problem, apart from their kind: one, or those of a dataset.

use serde_json::Value;

use crate::{
    arrays::{ArrayJob, Divisible, execute::group::GroupOutput, parts::AnyArray},
    input::Choice,
    kind::Kind,
};

/// A problem of an array kind, as a job sees it.
pub struct Arrays {
    pub members: Vec<Member>,
    /// For a dataset.
    pub group: Option<GroupOutput>,
    pub(super) kind: &'static str,
    pub(super) resolved: Value,
    pub(super) notes: Vec<String>,
    pub(super) choices: Vec<Choice>,
    pub(super) host_fields: Option<Value>,
}

pub struct Member {
    /// The keys that lead to its part of the scheme. In a dataset, the last is its name.
    pub keys: Vec<String>,
    pub array: Box<dyn AnyArray>,
}

impl Arrays {
    pub fn one<K: Divisible>(problem: &K) -> Self {
        Self::new(problem, vec![Member { keys: Vec::new(), array: Box::new(problem.clone()) }], None)
    }

    pub fn new<K: Kind>(problem: &K, members: Vec<Member>, group: Option<GroupOutput>) -> Self {
        let (resolved, notes, choices) = (problem.resolved(), problem.notes(), problem.choices());
        Self { members, group, kind: K::NAME, resolved, notes, choices, host_fields: problem.host_fields() }
    }

    pub fn jobs(&self) -> Vec<&ArrayJob> {
        self.members.iter().map(|member| member.array.job()).collect()
    }
}

impl Member {
    /// Its path within a dataset, or nothing.
    pub fn name(&self) -> &str {
        self.keys.last().map_or("", String::as_str)
    }

    /// Says which array a message is about, if there are several.
    pub fn about(&self, message: &str) -> String {
        self.keys.last().map_or_else(|| message.into(), |name| format!("`{name}`: {message}"))
    }
}
