//! From a tree to instructions. Operands may change sides, but nothing is regrouped, so the bits are NumPy's.

use std::collections::HashSet;

use indexmap::IndexSet;
use itertools::Itertools;

use super::{
    super::Tap,
    Function::{self, Add, Divide, Multiply, Square, Subtract},
    Operation, Pointwise, Slot, Tree,
    chain::Link,
};

/// Joining longer chains saves nothing, and takes time to check.
const LONGEST_JOINED_CHAIN: usize = 64;

impl Pointwise {
    pub fn new(tree: &Tree) -> Self {
        let mut compiler = Compiler::default();
        compiler.find_taps(tree);
        let operation = compiler.operation(tree);
        let Compiler { taps, temporaries, mut instructions, .. } = compiler;
        instructions.push((operation, taps.len()));
        Self {
            taps: taps.into_iter().collect(),
            temporaries,
            instructions: instructions.into_iter().coalesce(join).collect(),
        }
    }
}

type Instruction = (Operation, Slot);

/// Makes two chains one, which goes through the run once. The blocks of a chain may overlap, so it must not
/// overwrite a temporary that it was given.
fn join(first: Instruction, second: Instruction) -> Result<Instruction, (Instruction, Instruction)> {
    let ((Operation::Chain(before), between), (Operation::Chain(after), result)) = (&first, &second) else {
        return Err((first, second));
    };
    let links = [before, &[Link::Store(*between)][..], after].concat();
    let (mut given, mut stored) = (HashSet::new(), HashSet::new());
    for link in &links {
        match link {
            Link::Store(slot) => stored.extend([*slot]),
            _ => given.extend(link.slot().filter(|slot| !stored.contains(slot))),
        }
    }
    let is_safe = given.is_disjoint(&stored) && !given.contains(result);
    if is_safe && links.len() <= LONGEST_JOINED_CHAIN {
        Ok((Operation::Chain(links), *result))
    } else {
        Err((first, second))
    }
}

#[derive(Default)]
struct Compiler {
    taps: IndexSet<Tap>,
    temporaries: usize,
    free: Vec<Slot>,
    instructions: Vec<Instruction>,
}

impl Compiler {
    fn find_taps(&mut self, tree: &Tree) {
        match tree {
            Tree::Tap(tap) => drop(self.taps.insert(*tap)),
            Tree::Apply(_, operands) => operands.iter().for_each(|operand| self.find_taps(operand)),
            Tree::Constant(_) | Tree::Index(_) | Tree::Step => {}
        }
    }

    fn operation(&mut self, tree: &Tree) -> Operation {
        match tree {
            Tree::Index(axis) => Operation::Index(*axis),
            Tree::Step => Operation::Step,
            Tree::Apply(function, operands) if !matches!(function, Add | Subtract | Multiply | Divide | Square) => {
                Operation::Function(*function, operands.iter().map(|operand| self.slot(operand)).collect())
            }
            _ => Operation::Chain(self.chain(tree)),
        }
    }

    /// Where a tree's value is: in a tap, or in a temporary that a new instruction fills.
    fn slot(&mut self, tree: &Tree) -> Slot {
        if let Tree::Tap(tap) = tree {
            return self.taps.get_index_of(tap).expect("all taps were found first");
        }
        let operation = self.operation(tree);
        // The result is placed before its operands are freed, so that it overlaps none of them.
        let slot = self.free.pop().unwrap_or_else(|| {
            self.temporaries += 1;
            self.taps.len() + self.temporaries
        });
        let operands = match &operation {
            Operation::Chain(links) => links.iter().filter_map(Link::slot).collect(),
            Operation::Function(_, operands) => operands.clone(),
            Operation::Index(_) | Operation::Step => Vec::new(),
        };
        self.free.extend(operands.into_iter().filter(|&operand| operand > self.taps.len()));
        self.instructions.push((operation, slot));
        slot
    }

    fn chain(&mut self, tree: &Tree) -> Vec<Link> {
        let (first, last) = match tree {
            Tree::Constant(value) => return vec![Link::Constant((*value).into())],
            Tree::Apply(Square, operands) => (&operands[0], vec![Link::Square]),
            Tree::Apply(function @ (Add | Subtract | Multiply | Divide), operands) => {
                let (left, right) = (&operands[0], &operands[1]);
                if effort(left) < effort(right) {
                    (right, self.reversed_links(*function, left))
                } else {
                    (left, vec![self.link(*function, right)])
                }
            }
            _ => return vec![Link::Load(self.slot(tree))],
        };
        let mut links = self.chain(first);
        links.extend(last);
        links
    }

    /// The running value, combined with an operand on its right.
    fn link(&mut self, function: Function, operand: &Tree) -> Link {
        match (function, operand, scaled(operand)) {
            (Add, &Tree::Constant(value), _) => Link::AddConstant(value.into()),
            (Subtract, &Tree::Constant(value), _) => Link::AddConstant((-value).into()),
            (Multiply, &Tree::Constant(value), _) => Link::MultiplyConstant(value.into()),
            (Divide, &Tree::Constant(value), _) => Link::DivideConstant(value.into()),
            (Add, _, Some((factor, rest))) => Link::AddScaled(self.slot(rest), factor.into()),
            (Subtract, _, Some((factor, rest))) => Link::AddScaled(self.slot(rest), (-factor).into()),
            (Add, ..) => Link::Add(self.slot(operand)),
            (Subtract, ..) => Link::Subtract(self.slot(operand)),
            (Multiply, ..) => Link::Multiply(self.slot(operand)),
            _ => Link::Divide(self.slot(operand)),
        }
    }

    /// The same, with the operand on its left.
    fn reversed_links(&mut self, function: Function, operand: &Tree) -> Vec<Link> {
        match function {
            Subtract => vec![Link::MultiplyConstant((-1.0).into()), self.link(Add, operand)],
            Divide => vec![Link::DivideInto(self.slot(operand))],
            _ => vec![self.link(function, operand)],
        }
    }
}

/// A product with a constant, as the constant and the other factor.
fn scaled(tree: &Tree) -> Option<(f64, &Tree)> {
    let Tree::Apply(Multiply, operands) = tree else { return None };
    match &operands[..] {
        [Tree::Constant(factor), rest] | [rest, Tree::Constant(factor)] => Some((*factor, rest)),
        _ => None,
    }
}

/// The operand that takes more is the one to keep in registers.
fn effort(tree: &Tree) -> u8 {
    match (tree, scaled(tree)) {
        (Tree::Constant(_), _) => 0,
        (Tree::Tap(_), _) => 1,
        (_, Some((_, Tree::Tap(_)))) => 2,
        _ => 3,
    }
}
