//! Reads a formula line by line, with Python's precedence, straight into a graph.

mod calls;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    super::stage::{Function, Offset},
    graph::{Expression, Graph, Id},
    options::{MAX_DEPTH, Nested},
    tokens::{Kind, Token, tokens},
};
use crate::{arrays::Dims, input::Shaped};

const MAX_NESTING: usize = 64;
const BUILT_IN: [(&str, f64); 7] = [
    ("nan", f64::NAN),
    ("inf", f64::INFINITY),
    ("pi", std::f64::consts::PI),
    ("true", 1.0),
    ("True", 1.0),
    ("false", 0.0),
    ("False", 0.0),
];

/// The binary operators below `**`, from the one that binds least.
const LEVELS: [&[&str]; 5] = [&["<", "<=", ">", ">=", "==", "!="], &["|"], &["&"], &["+", "-"], &["*", "/"]];

/// What a formula may refer to.
pub struct Names<'a> {
    /// Each field, and whether it is broadcast.
    pub fields: &'a [(String, bool)],
    pub constants: &'a IndexMap<String, Nested>,
    pub dims: &'a Dims,
    /// The name to which a last line that is a bare expression is assigned.
    pub result: &'a str,
}

/// Returns each name that the formula assigns, with its last value.
pub fn parse(text: &str, names: &Names, graph: &mut Graph) -> Result<IndexMap<String, Id>, String> {
    let mut parser = Parser { tokens: tokens(text)?, next: 0, depth: 0, names, graph, assigned: IndexMap::new() };
    parser.skip_line_ends();
    while parser.peek(0).kind != Kind::End {
        parser.line()?;
    }
    if parser.assigned.is_empty() { Err("the formula is empty".into()) } else { Ok(parser.assigned) }
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
    names: &'a Names<'a>,
    graph: &'a mut Graph,
    assigned: IndexMap<String, Id>,
}

type Parsed<T = Id> = Result<T, String>;

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> Token<'a> {
        self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    fn take(&mut self) -> Token<'a> {
        let token = self.peek(0);
        self.next += 1;
        token
    }

    fn accept(&mut self, sign: &str) -> bool {
        let is_next = self.peek(0).is(sign);
        self.next += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, sign: &str) -> Parsed<()> {
        if self.accept(sign) { Ok(()) } else { Err(self.peek(0).unexpected(&format!("`{sign}`"))) }
    }

    fn skip_line_ends(&mut self) -> bool {
        let before = self.next;
        while self.accept("\n") || self.accept(";") {}
        self.next > before
    }

    /// Items between commas, up to a closing bracket.
    fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(close) {
            items.push(item(self)?);
            if !self.accept(",") && !self.peek(0).is(close) {
                return Err(self.peek(0).unexpected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return Err(self.peek(0).error(format!("nested more deeply than the limit of {MAX_NESTING} levels")));
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    fn line(&mut self) -> Parsed<()> {
        let (first, second) = (self.peek(0), self.peek(1));
        let is_assignment =
            first.kind == Kind::Name && ["=", "+=", "-=", "*=", "/="].iter().any(|sign| second.is(sign));
        let name = if is_assignment { first.text } else { self.names.result };
        if self.names.constants.contains_key(name) {
            return Err(first.error(format!("`{name}` is a constant, and cannot be assigned")));
        }
        if self.names.fields.iter().any(|(field, is_broadcast)| field == name && *is_broadcast) {
            return Err(first.error(format!("`{name}` is smaller than the other fields, so it can only be read")));
        }
        self.next += if is_assignment { 2 } else { 0 };
        let before = (is_assignment && !second.is("=")).then(|| self.name(first)).transpose()?;
        let value = self.expression()?;
        let value = before.map_or(value, |before| self.operator(&second.text[..1], before, value));
        self.assigned.insert(name.into(), value);

        let (after, has_ended) = (self.peek(0), self.skip_line_ends());
        match self.peek(0).kind {
            Kind::End => Ok(()),
            _ if after.is("=") => Err(after.error("only a whole array can be assigned: use `where` for a part of one")),
            _ if !has_ended => Err(after.unexpected("an operator or the end of the line")),
            _ if !is_assignment => {
                Err(first.error("only the last line may be a bare expression: assign this to a name"))
            }
            _ if self.peek(0).is("+") || self.peek(0).is("-") => Err(self
                .peek(0)
                .error("a line cannot begin with a sign: to continue the one above, put both in brackets")),
            _ => Ok(()),
        }
    }

    fn expression(&mut self) -> Parsed {
        self.binary(0)
    }

    fn binary(&mut self, level: usize) -> Parsed {
        let Some(signs) = LEVELS.get(level) else { return self.nested(Self::unary) };
        let (mut left, mut has_operator) = (self.binary(level + 1)?, false);
        while signs.iter().any(|sign| self.peek(0).is(sign)) {
            let sign = self.take();
            if level == 0 && has_operator {
                return Err(sign.error("comparisons cannot be chained: bracket each one, as in `(a < b) & (b < c)`"));
            }
            let right = self.binary(level + 1)?;
            (left, has_operator) = (self.operator(sign.text, left, right), true);
        }
        Ok(left)
    }

    fn operator(&mut self, sign: &str, left: Id, right: Id) -> Id {
        let function = match sign {
            "+" => Function::Add,
            "-" => Function::Subtract,
            "*" => Function::Multiply,
            "/" => Function::Divide,
            "&" => Function::And,
            "|" => Function::Or,
            "==" => Function::Equal,
            "!=" => Function::Unequal,
            "<" | ">" => Function::Less,
            _ => Function::LessOrEqual,
        };
        self.graph.apply(function, &if sign.starts_with('>') { [right, left] } else { [left, right] })
    }

    fn unary(&mut self) -> Parsed {
        for (sign, function, constant) in [("-", Function::Multiply, -1.0), ("~", Function::Equal, 0.0)] {
            if self.accept(sign) {
                let operand = self.nested(Self::unary)?;
                return Ok(self.graph.apply_with(function, operand, constant));
            }
        }
        if self.accept("+") {
            return self.nested(Self::unary);
        }
        let mut base = self.atom()?;
        while self.peek(0).is("[") {
            base = self.shift(base)?;
        }
        if !self.accept("**") {
            return Ok(base);
        }
        let exponent = self.nested(Self::unary)?;
        Ok(self.graph.apply(Function::Power, &[base, exponent]))
    }

    fn atom(&mut self) -> Parsed {
        let token = self.take();
        match token.kind {
            Kind::Number(value) => Ok(self.graph.constant(value)),
            Kind::Name if self.accept("(") => self.call(token),
            Kind::Name => self.name(token),
            _ if token.is("(") => {
                let inner = self.expression()?;
                self.expect(")").map(|()| inner)
            }
            _ => Err(token.unexpected("a number, a name or `(`")),
        }
    }

    fn shift(&mut self, operand: Id) -> Parsed {
        let (open, axes) = (self.take(), self.names.dims.0.len());
        let offsets = self.list("]", |parser| {
            let (first, value) = (parser.peek(0), parser.expression()?);
            match parser.graph.as_constant(value).filter(|offset| offset.fract() == 0.0) {
                Some(offset) if offset.abs() <= MAX_DEPTH as f64 => Ok(offset as i32),
                Some(offset) => Err(first.error(format!("an offset of {offset} is past the limit of {MAX_DEPTH}"))),
                None => Err(first.error("an offset must be a whole number, counted from the point itself")),
            }
        })?;
        if offsets.len() != axes {
            return Err(
                open.error(format!("expected an offset for each axis, which is {axes}, found {}", offsets.len()))
            );
        }
        let mut offset = Offset::default();
        offset[..axes].copy_from_slice(&offsets);
        Ok(self.graph.shift(operand, offset))
    }

    /// The value of a name. The user's own names hide the built-in ones.
    fn lookup(&mut self, name: &str) -> Option<Id> {
        if let Some(&value) = self.assigned.get(name) {
            return Some(value);
        }
        if let Some(field) = self.names.fields.iter().position(|field| field.0 == name) {
            return Some(self.graph.add(Expression::Field(field)));
        }
        match self.names.constants.get(name) {
            Some(Nested(Shaped::Scalar(value))) => Some(self.graph.constant(*value)),
            Some(_) => None,
            None if name == "step" => Some(self.graph.add(Expression::Step)),
            None => BUILT_IN.iter().find(|built_in| built_in.0 == name).map(|built_in| self.graph.constant(built_in.1)),
        }
    }

    fn name(&mut self, token: Token) -> Parsed {
        let name = token.text;
        self.lookup(name).ok_or_else(|| {
            let is_set = |pair: &[Token]| pair[0].text == name && pair[1].is("=");
            let fields = self.names.fields.iter().map(|field| &field.0);
            let known = fields.chain(self.names.constants.keys()).chain(self.assigned.keys()).unique().join(", ");
            token.error(if self.names.constants.contains_key(name) {
                format!("`{name}` is a list, which can only be an option of a filter")
            } else if self.tokens.windows(2).any(is_set) {
                format!("`{name}` is read before it is set; only a field keeps its value from step to step")
            } else {
                format!("unknown name `{name}`; the names here are {known}")
            })
        })
    }
}
