//! Calls of functions and filters, with their arguments.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::{
    super::{
        super::stage::Function,
        filters::{FILTERS, filter},
        graph::Expression,
        options::{Nested, Options},
        tokens::{Kind, Token},
    },
    Parsed, Parser,
};
use crate::input::{Shaped, from_tree};

/// The points of all the windows of a formula's filters, and the nodes of its graph.
const MAX_FILTER_POINTS: usize = 1 << 20;
const MAX_NODES: usize = 1 << 17;

/// Each function with the number of its operands. `clip` is a `maximum`, and then a `minimum`.
const FUNCTIONS: [(&str, Function, usize); 14] = [
    ("abs", Function::Abs, 1),
    ("sqrt", Function::Sqrt, 1),
    ("exp", Function::Exp, 1),
    ("log", Function::Log, 1),
    ("sin", Function::Sin, 1),
    ("cos", Function::Cos, 1),
    ("tanh", Function::Tanh, 1),
    ("floor", Function::Floor, 1),
    ("hypot", Function::Hypot, 2),
    ("minimum", Function::Minimum, 2),
    ("maximum", Function::Maximum, 2),
    ("clip", Function::Maximum, 3),
    ("where", Function::Where, 3),
    ("isnan", Function::IsNan, 1),
];

impl Parser<'_> {
    /// What follows a name and its opening bracket.
    pub(super) fn call(&mut self, name: Token) -> Parsed {
        if name.text == "index" {
            return self.index();
        }
        if FILTERS.iter().any(|filter| filter.0 == name.text) {
            return self.filter(name);
        }
        let Some(&(_, function, count)) = FUNCTIONS.iter().find(|function| function.0 == name.text) else {
            let known =
                FUNCTIONS.iter().map(|function| function.0).chain(["index"]).chain(FILTERS.map(|filter| filter.0));
            return Err(name.error(format!("unknown function `{}`; there are {}", name.text, { known }.join(", "))));
        };
        let operands = self.list(")", Self::expression)?;
        if operands.len() != count {
            let noun = if count == 1 { "argument" } else { "arguments" };
            return Err(name.error(format!("`{}` takes {count} {noun}, not {}", name.text, operands.len())));
        }
        if name.text == "clip" {
            let raised = self.graph.apply(function, &operands[..2]);
            return Ok(self.graph.apply(Function::Minimum, &[raised, operands[2]]));
        }
        Ok(self.graph.apply(function, &operands))
    }

    fn index(&mut self) -> Parsed {
        if self.peek(0).text == "axis" && self.peek(1).is("=") {
            self.next += 2;
        }
        let (first, axis) = (self.peek(0), self.option_value()?);
        let axis = axis.as_str().ok_or_else(|| first.error("expected an axis's number or name"))?;
        let axis = self.names.dims.position(axis).map_err(|why| first.error(why))?;
        self.expect(")").map(|()| self.graph.add(Expression::Index(axis)))
    }

    fn filter(&mut self, name: Token) -> Parsed {
        let operand = self.expression()?;
        if !self.peek(0).is(")") {
            self.expect(",")?;
        }
        let given = self.list(")", |parser| {
            let key = parser.take();
            if key.kind != Kind::Name || !parser.accept("=") {
                let hint = match name.text {
                    "min" | "max" => format!("; to compare two values, use `{}imum`", name.text),
                    _ => String::new(),
                };
                let example = if name.text == "gaussian" { "sigma=2" } else { "size=3" };
                return Err(key.error(format!("the options of `{}` go by name, as in `{example}`{hint}", name.text)));
            }
            Ok((key, parser.option_value()?))
        })?;
        if let Some((key, _)) = given.iter().duplicates_by(|(key, _)| key.text).next() {
            return Err(key.error(format!("`{}` is given twice", key.text)));
        }
        let refuse = |option: &str, why: String| {
            let place = given.iter().map(|(key, _)| key).find(|key| key.text == option).unwrap_or(&name);
            place.error(format!("`{option}` of `{}`: {why}", name.text))
        };
        let tree: Map<_, _> = given.iter().map(|(key, value)| (key.text.to_owned(), value.clone())).collect();
        let options: Options = from_tree(&tree.into()).map_err(|(option, why)| refuse(&option, why))?;
        let result = filter(self.graph, name.text, operand, &options, self.names.dims);
        if self.graph.filter_points > MAX_FILTER_POINTS || self.graph.size() > MAX_NODES {
            return Err(name.error(format!(
                "the filters so far are past the limit of {MAX_FILTER_POINTS} points in their windows, or {MAX_NODES} terms"
            )));
        }
        result.map_err(|(option, why)| refuse(option, why))
    }

    /// A value as a problem file would hold it, with its scalars still text.
    fn option_value(&mut self) -> Parsed<Value> {
        let (first, second) = (self.peek(0), self.peek(1));
        let is_alone = [",", ")", "]", "}"].iter().any(|sign| second.is(sign));
        let inner = |parser: &mut Self| parser.nested(Self::option_value);
        if first.is("[") || (first.is("(") && self.is_tuple()) {
            self.next += 1;
            return self.list(if first.is("[") { "]" } else { ")" }, inner).map(Value::Array);
        }
        if self.accept("{") {
            let entry = |parser: &mut Self| {
                let sign = if parser.accept("-") { "-" } else { "" };
                let key = format!("{sign}{}", parser.take().text);
                parser.expect(":")?;
                Ok((key, inner(parser)?))
            };
            let entries = self.list("}", entry)?;
            return match entries.iter().map(|entry| &entry.0).duplicates().next() {
                Some(key) => Err(first.error(format!("`{key}` is given twice"))),
                None => Ok(Value::Object(entries.into_iter().collect())),
            };
        }
        if first.text == "ball" && second.is("(") {
            self.next += 2;
            let radius = inner(self)?;
            return self.expect(")").map(|()| json!({ "ball": radius }));
        }
        if first.kind == Kind::Quoted || (first.kind == Kind::Name && is_alone) {
            self.next += 1;
            return Ok(self.word(first));
        }
        let value = self.expression()?;
        let value =
            self.graph.as_constant(value).ok_or_else(|| first.error("an option must be the same at every point"))?;
        Ok(value.to_string().into())
    }

    /// A constant's value, or else the word itself, such as `trailing` or a dimension's name.
    fn word(&self, token: Token) -> Value {
        let assigned = self.assigned.get(token.text).and_then(|&value| self.graph.as_constant(value));
        match (token.kind, assigned, self.names.constants.get(token.text)) {
            (Kind::Name, Some(value), _) => value.to_string().into(),
            (Kind::Name, _, Some(constant)) => as_text(constant),
            _ => token.text.into(),
        }
    }

    /// Whether the bracket that comes next holds a comma of its own.
    fn is_tuple(&self) -> bool {
        let mut depth = 0;
        for token in self.tokens[self.next..].iter().filter(|token| token.kind == Kind::Sign) {
            match token.text {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" if depth == 1 => break,
                ")" | "]" | "}" => depth -= 1,
                "," if depth == 1 => return true,
                _ => {}
            }
        }
        false
    }
}

fn as_text(constant: &Nested) -> Value {
    match &constant.0 {
        Shaped::Scalar(value) => value.to_string().into(),
        Shaped::List(items) => items.iter().map(as_text).collect(),
        Shaped::Mapping(never) => match *never {},
    }
}
