//! The result of a replay.

use serde::Serialize;

use crate::{
    base::metrics::Metrics,
    sim::{Margin, Timeline, Violation},
};

/// What the replay made of a scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// It ran to the end and broke no rule.
    Passed,
    /// It broke a rule.
    Failed,
    /// It would have passed the limit on events, or there was no time left for it.
    Skipped,
}

#[derive(Debug, Serialize)]
pub struct Verification {
    pub verdict: Verdict,
    /// Why the replay was skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub events: u64,
    pub metrics: Metrics,
    pub violations: Vec<Violation>,
    #[serde(skip)]
    pub margins: Vec<Margin>,
    #[serde(skip)]
    pub timeline: Option<Timeline>,
}
