//! The result of `frontier`.

use serde::Serialize;

use super::{Score, Subject, Verification};
use crate::{base::metrics::Metrics, engine::Reason};

#[derive(Debug, Serialize)]
pub struct Frontier {
    pub version: u64,
    #[serde(rename = "kind")]
    pub subject: Subject,
    pub family: String,
    /// Whether these are all the steps, and not a sample of them.
    pub exact: bool,
    /// Memory rises and the objective falls from each point to the next.
    pub points: Vec<Point>,
    /// Why there are no points.
    pub reasons: Vec<Reason>,
}

#[derive(Debug, Serialize)]
pub struct Point {
    pub memory_bytes: u64,
    pub objective: Score,
    pub scheme: serde_json::Value,
    pub metrics: Metrics,
    pub verification: Verification,
}
