//! Expressions over whole arrays. Equal ones are one node, and constants are folded in float64, as Python does.

use indexmap::IndexSet;

use super::super::stage::{Choice, Extreme, Function, Offset, Sides};

/// A node of a graph. Its operands have lower numbers.
pub type Id = usize;

/// A float that can be compared and hashed, NaN included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bits(u64);

impl Bits {
    fn of(value: f64) -> Self {
        Self(value.to_bits())
    }

    pub fn value(self) -> f64 {
        f64::from_bits(self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expression {
    Constant(Bits),
    /// A field as the step finds it.
    Field(usize),
    Index(usize),
    Step,
    Copy(Id),
    Apply(Function, Vec<Id>),
    Shift(Id, Offset),
    /// An operand, and the number of one of the graph's filters.
    Filter(Id, usize),
}

impl Expression {
    pub fn operands(&self) -> &[Id] {
        match self {
            Self::Constant(_) | Self::Field(_) | Self::Index(_) | Self::Step => &[],
            Self::Copy(operand) | Self::Shift(operand, _) | Self::Filter(operand, _) => std::slice::from_ref(operand),
            Self::Apply(_, operands) => operands,
        }
    }
}

/// What becomes one stage. The filters of the language are made of these.
#[derive(Clone, Debug)]
pub enum Filter {
    Weights(Vec<(Offset, f64)>),
    /// A sum, with each term multiplied by a number.
    Sum(Vec<Offset>, f64),
    Extreme(Vec<Offset>, Extreme),
    Rank(Vec<Offset>, Choice),
    /// A kernel of someone's own, of which only the reach is known.
    Unknown(Sides),
}

impl Filter {
    fn points(&self) -> usize {
        match self {
            Self::Weights(terms) => terms.len(),
            Self::Sum(offsets, _) | Self::Extreme(offsets, _) | Self::Rank(offsets, _) => offsets.len(),
            Self::Unknown(_) => 0,
        }
    }

    /// Whether every result is one of the operand's own values.
    pub fn only_selects(&self) -> bool {
        match self {
            Self::Extreme(..) => true,
            Self::Rank(offsets, choice) => !choice.averages || (offsets.len() % 2 == 1 && !choice.skips_nan),
            Self::Weights(_) | Self::Sum(..) | Self::Unknown(_) => false,
        }
    }
}

pub struct Graph {
    /// Each expression, with the value that pads it under `boundary: constant`.
    nodes: IndexSet<(Expression, Bits)>,
    pub filters: Vec<Filter>,
    /// The problem's fill value, if any axis has a constant boundary.
    pub fill: Option<f64>,
    /// The points of all the filters' windows.
    pub filter_points: usize,
}

impl Graph {
    pub fn new(fill: Option<f64>) -> Self {
        Self { nodes: IndexSet::new(), filters: Vec::new(), fill, filter_points: 0 }
    }

    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    pub fn expression(&self, id: Id) -> &Expression {
        &self.nodes[id].0
    }

    pub fn fill_of(&self, id: Id) -> f64 {
        self.nodes[id].1.value()
    }

    pub fn as_constant(&self, id: Id) -> Option<f64> {
        if let Expression::Constant(bits) = self.expression(id) { Some(bits.value()) } else { None }
    }

    pub fn add(&mut self, expression: Expression) -> Id {
        self.nodes.insert_full((expression, Bits::of(self.fill.unwrap_or(0.0)))).0
    }

    pub fn constant(&mut self, value: f64) -> Id {
        self.add(Expression::Constant(Bits::of(value)))
    }

    pub fn apply(&mut self, function: Function, operands: &[Id]) -> Id {
        if let Some(values) = operands.iter().map(|&operand| self.as_constant(operand)).collect::<Option<Vec<_>>>() {
            return self.constant(function.of(&values));
        }
        // NumPy has the same short cuts.
        match operands.last().and_then(|&exponent| self.as_constant(exponent)).filter(|_| function == Function::Power) {
            Some(1.0) => operands[0],
            Some(2.0) => self.apply(Function::Square, &operands[..1]),
            Some(0.5) => self.apply(Function::Sqrt, &operands[..1]),
            Some(-1.0) => {
                let one = self.constant(1.0);
                self.apply(Function::Divide, &[one, operands[0]])
            }
            _ => self.add(Expression::Apply(function, operands.to_vec())),
        }
    }

    /// A function whose second operand is a constant.
    pub fn apply_with(&mut self, function: Function, operand: Id, value: f64) -> Id {
        let constant = self.constant(value);
        self.apply(function, &[operand, constant])
    }

    pub fn shift(&mut self, operand: Id, offset: Offset) -> Id {
        if offset == Offset::default() { operand } else { self.add(Expression::Shift(operand, offset)) }
    }

    pub fn filter(&mut self, operand: Id, filter: Filter) -> Id {
        self.filter_points += filter.points();
        self.filters.push(filter);
        self.add(Expression::Filter(operand, self.filters.len() - 1))
    }

    /// The same array with a fill value of its own, as a filter's intermediate results need.
    pub fn padded(&mut self, id: Id, fill: f64) -> Id {
        if self.fill.is_none() || self.nodes[id].1 == Bits::of(fill) {
            return id;
        }
        let expression = match self.expression(id) {
            Expression::Field(_) => Expression::Copy(id),
            other => other.clone(),
        };
        self.nodes.insert_full((expression, Bits::of(fill))).0
    }
}
