//! Which steps each pass takes, and the files from which and to which its arrays go.

use std::ops::Range;

use super::{problem::Problem, program::Value, segment::Segment};
use crate::arrays::steps::Store;

/// The steps, in groups that are fused. A group ends at each snapshot, and takes one pass for each phase.
#[derive(Clone, Copy)]
pub struct Groups {
    fused: u64,
    period: u64,
    pub per_period: u64,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub steps: Range<u64>,
    /// In the order of the segment's sources.
    pub sources: Vec<(Value, Store)>,
    /// Stages whose results of the last step are written.
    pub sinks: Vec<(usize, Store)>,
}

impl Route {
    pub fn fused(&self) -> u64 {
        self.steps.end - self.steps.start
    }
}

impl Groups {
    pub fn new(problem: &Problem, fused: u64) -> Self {
        let (period, per_period) = (problem.period(), problem.period().div_ceil(fused));
        Self { fused, period, per_period, count: problem.steps / period * per_period }
    }

    /// The scratch files of a stage's result. A field's two take turns, since a pass reads one and writes the other.
    pub fn files(self, problem: &Problem, segment: &Segment, stage: usize) -> u64 {
        let within_step = u64::from(segment.results[stage - segment.stages.start].is_read_later);
        if problem.program.field_of(stage).is_some() { (self.count - 1 + within_step).min(2) } else { within_step }
    }

    /// `file` gives the scratch file for a stage's result in a group.
    pub fn route(self, problem: &Problem, segment: &Segment, group: u64, file: impl Fn(usize, u64) -> usize) -> Route {
        let (program, period_start) = (&problem.program, group / self.per_period * self.period);
        let first = period_start + group % self.per_period * self.fused;
        let steps = first..(first + self.fused).min(period_start + self.period);

        let store = |value: Value| match value {
            Value::Stage(stage) => Store::Scratch(file(stage, group)),
            Value::Field(field) => match program.carried[field] {
                Some(stage) if group > 0 => Store::Scratch(file(stage, group - 1)),
                _ => Store::Input(field),
            },
        };
        let sources = segment.sources.iter().map(|source| (source.value, store(source.value))).collect();

        let mut sinks = Vec::new();
        for (stage, result) in segment.stages.clone().zip(&segment.results) {
            if result.is_read_later || (group + 1 < self.count && program.field_of(stage).is_some()) {
                sinks.push((stage, Store::Scratch(file(stage, group))));
            }
        }
        if steps.end == period_start + self.period {
            let outputs = program.outputs.iter().filter(|stage| segment.stages.contains(stage));
            sinks.extend(outputs.map(|&stage| (stage, Store::Output)));
        }
        Route { steps, sources, sinks }
    }
}
