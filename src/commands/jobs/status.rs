//! How far a job has got.

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use crate::report::Table;

#[derive(Serialize)]
pub struct Status {
    pub stages: Vec<StageStatus>,
    pub finished: bool,
    /// For each stage, the parts that are not done.
    #[serde(skip)]
    pub missing: Vec<Vec<u64>>,
}

#[derive(Serialize)]
pub struct StageStatus {
    pub parts: u64,
    pub done: u64,
}

impl Status {
    pub fn untouched(parts: impl Iterator<Item = u64>) -> Self {
        let stages = parts.map(|parts| StageStatus { parts, done: 0 }).collect_vec();
        Self { missing: stages.iter().map(|stage| (0..stage.parts).collect()).collect(), stages, finished: false }
    }

    pub fn table(&self) -> Table {
        Table { key: "stages", rows: serde_json::from_value(json!(self.stages)).expect("a stage is a struct") }
    }
}
