//! Graphviz's DOT language.

mod label;
mod tokens;

use std::{borrow::Cow, collections::HashMap};

use encoding_rs::{BIG5, Encoding, WINDOWS_1252};
use indexmap::{IndexMap, IndexSet};
use itertools::{Itertools, iproduct};
use tokens::{Token, Tokens};

use super::{
    Edge, Fault, Graph, MAX_EDGES, MAX_TASKS, assemble,
    attributes::{Attribute, Cost, Node, Reader},
    check_name, quoted, too_many, with_newlines,
};

pub const MAX_NESTING: usize = 32;
/// Tasks in subgraphs, counted each time a subgraph closes, since a named one can be opened again and again.
const MAX_MEMBERS: usize = 10 * MAX_EDGES;
const MAX_ATTRIBUTES: usize = 10_000;
const KEYWORDS: [&str; 6] = ["strict", "graph", "digraph", "subgraph", "node", "edge"];
/// Graphviz's names for Latin-1.
const LATIN_1: [&str; 7] = ["latin1", "latin-1", "l1", "iso-8859-1", "iso_8859-1", "iso8859-1", "iso-ir-100"];

/// The attributes that `node [...]` and `edge [...]` give to what is created after them.
#[derive(Default)]
struct Defaults {
    node: Node,
    edge: Option<Cost>,
}

impl Defaults {
    fn updated(&self, later: &Self, reader: &mut Reader) -> Self {
        Self { node: reader.update_node(&self.node, &later.node), edge: reader.update(self.edge, later.edge) }
    }
}

/// The graph, or a subgraph.
#[derive(Default)]
struct Scope<'a> {
    /// Those that its own statements set, which a named subgraph keeps when it is opened again.
    own: Defaults,
    /// Its own on top of those of the scopes around it.
    defaults: Defaults,
    members: IndexSet<usize>,
    subgraphs: HashMap<Cow<'a, str>, Scope<'a>>,
}

struct Arrow {
    from: usize,
    to: usize,
    cost: Option<Cost>,
    line: usize,
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    reader: &'a mut Reader,
    /// Each with the line on which it is first named.
    nodes: IndexMap<Cow<'a, str>, (Node, usize)>,
    arrows: Vec<Arrow>,
    /// In a strict graph, naming an edge again means the same edge.
    strict_edges: Option<HashMap<(usize, usize), usize>>,
    edges_named: usize,
    members: usize,
}

/// The encoding that a file names in its `charset` attribute, if that is not UTF-8.
pub fn charset(bytes: &[u8]) -> Option<&'static Encoding> {
    // The syntax is ASCII in every charset, and this encoding can read any byte.
    let text = with_newlines(&WINDOWS_1252.decode_without_bom_handling(bytes).0);
    let mut tokens = Tokens::new(&text).ok()?;
    let words = std::iter::from_fn(|| match tokens.take().ok()? {
        Token::Word(word) | Token::Sign(word) => Some(Cow::from(word)),
        Token::Text(text) => Some(text),
        Token::Html(text) => Some(text.into()),
        Token::End => None,
    });
    let (_, _, name) = words.tuple_windows().find(|(key, sign, _)| key == "charset" && sign == "=")?;
    match name.to_lowercase().as_str() {
        "big5" | "big-5" => Some(BIG5),
        name => LATIN_1.contains(&name).then_some(WINDOWS_1252),
    }
}

pub fn parse(text: &str, reader: &mut Reader) -> Result<Graph, Fault> {
    let mut parser = Parser {
        tokens: Tokens::new(text)?,
        reader,
        nodes: IndexMap::new(),
        arrows: Vec::new(),
        strict_edges: None,
        edges_named: 0,
        members: 0,
    };
    parser.graph()?;
    if parser.nodes.is_empty() {
        return Err(Fault::new(parser.tokens.line, "the graph has no tasks"));
    }
    let task = |(name, (node, line)): (Cow<str>, (Node, usize))| {
        let mut task = node.into_task(&name, Some(line))?;
        task.label = task.label.map(|label| label::expanded(&label, &name));
        Ok((name.into_owned(), task))
    };
    let edge = |Arrow { from, to, cost, line }| (Edge { from, to, time: cost.map_or(0, |cost| cost.time) }, Some(line));
    assemble(parser.nodes.into_iter().map(task).try_collect()?, parser.arrows.into_iter().map(edge).collect())
}

impl<'a> Parser<'a> {
    fn graph(&mut self) -> Result<(), Fault> {
        self.strict_edges = self.accept("strict")?.then(HashMap::new);
        if self.sees("graph") {
            return Err(Fault::new(self.tokens.line, "a task graph is directed: write `digraph`, and edges as `->`"));
        }
        self.require("digraph")?;
        if !self.sees("{") {
            self.name()?;
        }
        self.block(&mut Scope::default(), 0)?;
        self.accept(";")?;
        if self.tokens.next == Token::End { Ok(()) } else { Err(self.expected("the end of the file after one graph")) }
    }

    fn block(&mut self, scope: &mut Scope<'a>, depth: usize) -> Result<(), Fault> {
        if depth > MAX_NESTING {
            return Err(too_many(self.tokens.line, "levels of subgraphs", MAX_NESTING));
        }
        self.require("{")?;
        while !self.accept("}")? {
            if self.tokens.next == Token::End {
                return Err(self.expected("`}`"));
            } else if self.accept("node")? {
                let list = self.attributes()?;
                let node = self.reader.node(&list, &|| "the nodes".into())?;
                self.set_defaults(scope, Defaults { node, edge: None });
            } else if self.accept("edge")? {
                let list = self.attributes()?;
                let edge = self.reader.edge(&list, &|| "the edges".into())?;
                self.set_defaults(scope, Defaults { node: Node::default(), edge });
            } else if self.accept("graph")? {
                self.attributes()?;
            } else if !self.accept(";")? {
                self.statement(scope, depth)?;
            }
        }
        Ok(())
    }

    fn set_defaults(&mut self, scope: &mut Scope, defaults: Defaults) {
        scope.defaults = scope.defaults.updated(&defaults, self.reader);
        scope.own = scope.own.updated(&defaults, self.reader);
    }

    /// A graph's attribute, nodes, a subgraph, or a chain of edges.
    fn statement(&mut self, scope: &mut Scope<'a>, depth: usize) -> Result<(), Fault> {
        let is_subgraph = self.sees_subgraph();
        let mut tails = if is_subgraph {
            self.subgraph(scope, depth)?
        } else {
            let first = (self.tokens.line, self.name()?);
            if self.accept("=")? {
                return self.name().map(drop);
            }
            self.node_list(first, scope)?
        };
        let mut pairs = Vec::new();
        let is_chain = self.sees("->");
        while self.sees("->") {
            let line = self.tokens.line;
            self.tokens.take()?;
            let heads = if self.sees_subgraph() {
                self.subgraph(scope, depth)?
            } else {
                let first = (self.tokens.line, self.name()?);
                self.node_list(first, scope)?
            };
            self.edges_named = self.edges_named.saturating_add(tails.len().saturating_mul(heads.len()));
            if self.edges_named > MAX_EDGES {
                return Err(too_many(line, "edges", MAX_EDGES));
            }
            pairs.extend(iproduct!(&tails, &heads).map(|(&from, &to)| (from, to, line)));
            tails = heads;
        }
        if self.sees("--") {
            return Err(Fault::new(self.tokens.line, "a task graph is directed: write `->`, not `--`"));
        }

        let list = self.attributes()?;
        let name = |node: usize| quoted(self.nodes.get_index(node).expect("a node's number").0);
        if let Some(&(from, to, _)) = pairs.first() {
            let cost = self.reader.edge(&list, &|| format!("{} -> {}", name(from), name(to)))?;
            pairs.into_iter().for_each(|(from, to, line)| self.add(Arrow { from, to, cost, line }, scope));
        } else if !is_chain && !is_subgraph {
            let given = self.reader.node(&list, &|| name(tails[0]))?;
            for node in tails {
                self.nodes[node].0 = self.reader.update_node(&self.nodes[node].0, &given);
            }
        }
        Ok(())
    }

    fn add(&mut self, arrow: Arrow, scope: &Scope) {
        let fresh = self.arrows.len();
        let known = self.strict_edges.as_mut().map(|known| *known.entry((arrow.from, arrow.to)).or_insert(fresh));
        let number = known.unwrap_or(fresh);
        if number == fresh {
            self.arrows.push(Arrow { cost: scope.defaults.edge, ..arrow });
        }
        self.arrows[number].cost = self.reader.update(self.arrows[number].cost, arrow.cost);
    }

    /// The nodes of a subgraph, with those from earlier blocks of its name.
    fn subgraph(&mut self, outer: &mut Scope<'a>, depth: usize) -> Result<Vec<usize>, Fault> {
        let name = if self.accept("subgraph")? && !self.sees("{") { Some(self.name()?) } else { None };
        let mut scope = name.as_ref().and_then(|name| outer.subgraphs.remove(name)).unwrap_or_default();
        scope.defaults = outer.defaults.updated(&scope.own, self.reader);
        self.block(&mut scope, depth + 1)?;
        self.members += scope.members.len();
        if self.members > MAX_MEMBERS {
            return Err(too_many(self.tokens.line, "members of subgraphs", MAX_MEMBERS));
        }
        let members = scope.members.iter().copied().collect_vec();
        outer.members.extend(&members);
        outer.subgraphs.extend(name.map(|name| (name, scope)));
        Ok(members)
    }

    /// Nodes with commas between them. `first` is the line and the name of the one already taken.
    fn node_list(&mut self, first: (usize, Cow<'a, str>), scope: &mut Scope) -> Result<Vec<usize>, Fault> {
        let ((mut line, mut name), mut nodes) = (first, Vec::new());
        loop {
            check_name(&name).map_err(|why| Fault::new(line, why))?;
            let entry = self.nodes.entry(name);
            let node = entry.index();
            if node == MAX_TASKS {
                return Err(too_many(line, "tasks", MAX_TASKS));
            }
            entry.or_insert_with(|| (scope.defaults.node.clone(), line));
            scope.members.insert(node);
            nodes.push(node);
            // A port only says where on the node to draw the edge.
            while self.accept(":")? {
                self.name()?;
            }
            if !self.accept(",")? {
                return Ok(nodes);
            }
            (line, name) = (self.tokens.line, self.name()?);
        }
    }

    /// Any lists of attributes, as one.
    fn attributes(&mut self) -> Result<Vec<Attribute<'a>>, Fault> {
        let mut list = Vec::new();
        while self.accept("[")? {
            while !self.accept("]")? {
                if list.len() == MAX_ATTRIBUTES {
                    return Err(too_many(self.tokens.line, "attributes in one statement", MAX_ATTRIBUTES));
                }
                let key = self.name()?;
                self.require("=")?;
                let (line, is_html) = (Some(self.tokens.line), matches!(self.tokens.next, Token::Html(_)));
                let value = self.name()?;
                let value = if is_html && key == "label" { label::from_html(&value).into() } else { value };
                list.push(Attribute { line, key, value });
                while self.accept(",")? || self.accept(";")? {}
            }
        }
        Ok(list)
    }

    fn name(&mut self) -> Result<Cow<'a, str>, Fault> {
        let name = match &mut self.tokens.next {
            Token::Word(word) if !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(word)) => (*word).into(),
            Token::Text(text) => std::mem::take(text),
            Token::Html(text) => (*text).into(),
            _ => return Err(self.expected("a name or a value")),
        };
        self.tokens.take().map(|_| name)
    }

    fn sees_subgraph(&self) -> bool {
        self.sees("{") || self.sees("subgraph")
    }

    /// Whether this sign or keyword is next.
    fn sees(&self, wanted: &str) -> bool {
        matches!(self.tokens.next, Token::Word(next) | Token::Sign(next) if next.eq_ignore_ascii_case(wanted))
    }

    fn accept(&mut self, wanted: &str) -> Result<bool, Fault> {
        if self.sees(wanted) { self.tokens.take().map(|_| true) } else { Ok(false) }
    }

    fn require(&mut self, wanted: &str) -> Result<(), Fault> {
        if self.accept(wanted)? { Ok(()) } else { Err(self.expected(&format!("`{wanted}`"))) }
    }

    fn expected(&self, what: &str) -> Fault {
        Fault::new(self.tokens.line, format!("expected {what}, found {}", self.tokens.next))
    }
}
