//! The disk's heads, which serve one transfer a slot, or two single edges far enough apart.

use super::{fit::Sizes, log_violation};
use crate::{
    kinds::disk_sweep::{
        problem::Problem,
        steps::{Action, Step},
    },
    sim::Log,
};

pub struct Heads {
    /// The transfers of the latest slot.
    busy_with: Vec<Step>,
    place_segments: u128,
    /// The segments from the start of one single read until the heads are ready for another.
    turnaround: u128,
}

impl Heads {
    pub fn new(problem: &Problem, sizes: &Sizes) -> Self {
        let turnaround = sizes.edge_segments + u128::from(problem.machine.disk.switch_segments.0);
        Self { busy_with: Vec::new(), place_segments: sizes.place_segments, turnaround }
    }

    pub fn transfer(&mut self, step: &Step, log: &mut Log) {
        self.busy_with.retain(|other| other.slot == step.slot);
        for other in &self.busy_with {
            match (other.action, step.action) {
                (Action::ReadEdge { place: first, .. }, Action::ReadEdge { place: second, .. })
                    if other.line == step.line =>
                {
                    let apart = u128::from(first.abs_diff(second)) * self.place_segments;
                    if apart < self.turnaround {
                        let need = self.turnaround;
                        let fault = || format!("and {other} start {apart} segments apart, and the heads need {need}");
                        log_violation(log, "edge-address", step, fault);
                    }
                }
                _ => log_violation(log, "collision", step, || format!("collides with {other}")),
            }
        }
        self.busy_with.push(*step);
    }
}
