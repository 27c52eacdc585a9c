//! From a graph to the stages of a step. What nothing needs is left out, and arithmetic is fused into one stage
//! until its result is shifted, filtered or used twice.

use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;

use super::{
    super::{
        program::{Node, Program, Value},
        stage::{Combine, Domain, Fold, Offset, Pointwise, Rank, Stage, Tap, Tree, Unknown, Weights},
    },
    graph::{Expression, Filter, Graph, Id},
    options::MAX_DEPTH,
};

const MAX_STAGES: usize = 256;
/// A deeper tree is cut into two stages, so that compiling it cannot overflow the stack.
const MAX_HEIGHT: usize = 64;
/// Upper bounds on the memory for a node of the graph and for a point of a filter, in all the forms that they take.
const NODE_BYTES: u64 = 512;
const POINT_BYTES: u64 = 128;

/// The part of a graph that a step has to compute.
pub struct Step {
    graph: Graph,
    /// For each field, the node that is its value in the next step, if that matters.
    carried: Vec<Option<Id>>,
    outputs: Vec<Id>,
    /// How often each node is an operand or a result.
    uses: Vec<usize>,
}

impl Step {
    /// `assigned` has each field's last value, if it is assigned and there is a next step.
    pub fn new(mut graph: Graph, assigned: &[Option<Id>], kept: &[Id]) -> Self {
        let mut outputs = Vec::new();
        for &id in kept {
            outputs.push(own_array(&mut graph, id, |id| outputs.contains(&id)));
        }
        let (mut carried, mut uses, mut waiting) = (vec![None; assigned.len()], Vec::new(), outputs.clone());
        while let Some(id) = waiting.pop() {
            uses.resize(graph.size(), 0);
            uses[id] += 1;
            if uses[id] > 1 {
                continue;
            }
            waiting.extend(graph.expression(id).operands());
            if let Expression::Field(field) = *graph.expression(id)
                && let Some(value) = assigned[field].filter(|&value| value != id)
            {
                let value = own_array(&mut graph, value, |id| carried.contains(&Some(id)));
                carried[field] = Some(value);
                waiting.push(value);
            }
        }
        Self { graph, carried, outputs, uses }
    }

    fn needed(&self) -> impl Iterator<Item = (Id, &Expression)> {
        self.uses.iter().positions(|&uses| uses > 0).map(|id| (id, self.graph.expression(id)))
    }

    /// Whether it is made of rank filters alone, so that each result is one of the input's values, or the fill value.
    pub fn only_selects(&self) -> bool {
        self.needed().all(|(_, expression)| match *expression {
            Expression::Filter(_, filter) => self.graph.filters[filter].only_selects(),
            Expression::Field(_) => true,
            _ => false,
        })
    }

    /// The greatest value that `index` or `step` can have.
    pub fn greatest_count(&self, shape: &[u64], steps: u64) -> u64 {
        let count = |(_, expression): (Id, &Expression)| match *expression {
            Expression::Index(axis) => shape[axis],
            Expression::Step => steps,
            _ => 0,
        };
        self.needed().map(count).max().unwrap_or(0)
    }

    /// For each node, whether a stage of its own makes it.
    fn stored(&self) -> Vec<bool> {
        let (mut stored, mut heights) = (vec![false; self.uses.len()], vec![0; self.uses.len()]);
        self.outputs.iter().chain(self.carried.iter().flatten()).for_each(|&id| stored[id] = true);
        for (id, expression) in self.needed() {
            let operands = expression.operands().iter();
            heights[id] =
                1 + operands.map(|&operand| if stored[operand] { 0 } else { heights[operand] }).max().unwrap_or(0);
            match *expression {
                Expression::Shift(operand, _) | Expression::Copy(operand) => stored[operand] = true,
                Expression::Filter(operand, _) => (stored[operand], stored[id]) = (true, true),
                Expression::Apply(..) => stored[id] |= self.uses[id] > 1 || heights[id] >= MAX_HEIGHT,
                Expression::Constant(_) | Expression::Field(_) | Expression::Index(_) | Expression::Step => {}
            }
        }
        stored
    }

    /// `domains` says what is known of each field's values at the start.
    pub fn program(self, domains: &[Domain]) -> Result<Program, String> {
        let (stored, only_selects) = (self.stored(), self.only_selects());
        let mut values: Vec<Option<(Value, Domain)>> = vec![None; stored.len()];
        let mut nodes = Vec::new();
        for (id, expression) in self.needed() {
            let (stage, operands, domain): (Arc<dyn Stage>, _, _) = match *expression {
                Expression::Field(field) => {
                    let lasts = only_selects || self.carried[field].is_none();
                    values[id] = Some((Value::Field(field), if lasts { domains[field] } else { Domain::Floats }));
                    continue;
                }
                _ if !stored[id] => continue,
                Expression::Filter(operand, filter) => {
                    let (filter, (operand, domain)) =
                        (&self.graph.filters[filter], values[operand].expect("it is stored"));
                    (
                        stage_of(filter, domain),
                        vec![operand],
                        if filter.only_selects() { domain } else { Domain::Floats },
                    )
                }
                _ => {
                    let mut operands = IndexSet::new();
                    let tree = self.tree(id, &values, &mut operands);
                    (Arc::new(Pointwise::new(&tree)), operands.into_iter().collect(), Domain::Floats)
                }
            };
            let operands =
                operands.into_iter().enumerate().map(|(index, value)| (value, stage.reach(index))).collect_vec();
            if let Some(reach) = operands.iter().flat_map(|operand| operand.1).find(|&reach| reach > MAX_DEPTH) {
                return Err(format!("a filter that reaches {reach} points is past the limit of {MAX_DEPTH}"));
            }
            if nodes.len() == MAX_STAGES {
                return Err(format!("a step has more than the limit of {MAX_STAGES} stages"));
            }
            values[id] = Some((Value::Stage(nodes.len()), domain));
            nodes.push(Node { stage, operands, fill: self.graph.fill_of(id) });
        }
        let stage = |id: Id| match values[id] {
            Some((Value::Stage(stage), _)) => stage,
            _ => unreachable!("every result has a stage"),
        };
        let records: u64 = nodes.iter().map(|node| node.stage.records()).sum();
        Ok(Program {
            carried: self.carried.iter().map(|id| id.map(stage)).collect(),
            outputs: self.outputs.iter().copied().map(stage).collect(),
            bytes: records + NODE_BYTES * self.graph.size() as u64 + POINT_BYTES * self.graph.filter_points as u64,
            nodes,
        })
    }

    /// The arithmetic of a node, down to the arrays that are stored. Those are added to `operands`.
    fn tree(&self, id: Id, values: &[Option<(Value, Domain)>], operands: &mut IndexSet<Value>) -> Tree {
        let mut tap = |id: Id, offset| {
            let (value, _) = values[id].expect("it is stored");
            Tree::Tap(Tap { operand: operands.insert_full(value).0, offset })
        };
        match self.graph.expression(id) {
            Expression::Constant(bits) => Tree::Constant(bits.value()),
            Expression::Index(axis) => Tree::Index(*axis),
            Expression::Step => Tree::Step,
            Expression::Shift(operand, offset) => tap(*operand, *offset),
            Expression::Apply(function, inner) if values[id].is_none() => {
                Tree::Apply(*function, inner.iter().map(|&inner| self.tree(inner, values, operands)).collect())
            }
            Expression::Copy(operand) if values[id].is_none() => tap(*operand, Offset::default()),
            _ => tap(id, Offset::default()),
        }
    }
}

/// A node that a stage makes and that is not taken, so that each field and each output has a stage of its own.
fn own_array(graph: &mut Graph, mut id: Id, is_taken: impl Fn(Id) -> bool) -> Id {
    while is_taken(id) || matches!(graph.expression(id), Expression::Field(_)) {
        id = graph.add(Expression::Copy(id));
    }
    id
}

fn stage_of(filter: &Filter, domain: Domain) -> Arc<dyn Stage> {
    match filter {
        Filter::Weights(terms) => Arc::new(Weights::new(terms.iter().copied())),
        Filter::Sum(offsets, scale) => Arc::new(Fold::new(Combine::Sum(*scale), offsets)),
        Filter::Extreme(offsets, extreme) if domain == Domain::WideIntegers => {
            Arc::new(Fold::new(Combine::IntegerExtreme(*extreme), offsets))
        }
        Filter::Extreme(offsets, extreme) => Arc::new(Fold::new(Combine::Extreme(*extreme), offsets)),
        Filter::Rank(offsets, choice) => Arc::new(Rank::new(*choice, offsets, domain)),
        Filter::Unknown(reach) => Arc::new(Unknown(*reach)),
    }
}
