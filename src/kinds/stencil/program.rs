//! What one step computes: stages in order, each of which reads fields and the results of earlier stages.

use std::sync::Arc;

use super::stage::{Sides, Stage};

/// An array that a stage can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// A field as the step finds it.
    Field(usize),
    Stage(usize),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub stage: Arc<dyn Stage>,
    /// Each operand, with how far the stage reaches into it.
    pub operands: Vec<(Value, Sides)>,
    /// The value that pads its result under `boundary: constant`.
    pub fill: f64,
}

#[derive(Clone, Debug)]
pub struct Program {
    /// Never empty.
    pub nodes: Vec<Node>,
    /// For each field, the stage whose result it is in the next step. No two fields have the same one.
    pub carried: Vec<Option<usize>>,
    /// For each output, the stage whose result it is. No two outputs have the same one.
    pub outputs: Vec<usize>,
    /// An upper bound on the memory that the program takes, and took to compile.
    pub bytes: u64,
}

impl Program {
    /// The field that a stage's result becomes in the next step.
    pub fn field_of(&self, stage: usize) -> Option<usize> {
        self.carried.iter().position(|&carried| carried == Some(stage))
    }
}
