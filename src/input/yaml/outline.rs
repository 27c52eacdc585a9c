//! A document's nodes in one flat list, each with its line.
//!
//! A node takes 24 bytes here and hundreds in the tree, so the limits are checked on the outline, and
//! it is what is kept for finding lines.

use std::{collections::HashMap, iter::successors};

use itertools::Itertools;
use serde_json::{Map, Value};

use super::{
    SyntaxError,
    parser::{Event, EventKind, Parser},
};

/// Values in a file, with its aliases expanded.
const MAX_VALUES: usize = 1_000_000;
const MAX_NESTING: usize = 64;
/// This many bytes of a scalar count as one more value, or a long text could be aliased for free.
const BYTES_PER_VALUE: usize = 64;
const MERGE_KEY: &str = "<<";
const NULL_TAG: &str = "tag:yaml.org,2002:null";

/// Each list or mapping is followed by its contents, and a mapping's keys and values alternate.
#[derive(Default)]
pub struct Outline {
    nodes: Vec<Node>,
    /// The text of all the scalars, end to end.
    scalars: String,
}

#[derive(Clone, Copy)]
struct Node {
    shape: Shape,
    /// Whether it has a tag such as `!include`, whose meaning only some other program knows.
    has_local_tag: bool,
    line: usize,
    /// This node and all those inside it; 0 until its end has been read.
    size: u32,
    /// Where its text is in `scalars`.
    start: u32,
    length: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Null,
    Text,
    List,
    Mapping,
}

impl Outline {
    pub fn read(text: &str) -> Result<Self, SyntaxError> {
        let mut reader =
            Reader { parser: Parser::new(text), outline: Self::default(), anchors: HashMap::new(), values: 0 };
        loop {
            let event = reader.parser.next()?;
            match event.kind {
                EventKind::Stream => {}
                EventKind::Document if reader.outline.nodes.is_empty() => reader.contents(0)?,
                EventKind::Document => {
                    let message = "the file holds more than one YAML document: keep one to a file";
                    return Err(SyntaxError::new(event.line, message));
                }
                _ => return Ok(reader.outline),
            }
        }
    }

    pub fn tree(&self) -> Result<Value, SyntaxError> {
        if self.nodes.is_empty() { Ok(Value::Null) } else { self.value(0, 0) }
    }

    /// The line of the value at `path`, or of the innermost list or mapping on the way to it.
    pub fn line_of(&self, path: &[String]) -> Option<usize> {
        let mut at = 0;
        for (depth, step) in path.iter().enumerate() {
            let mut children = self.children(at);
            let next = match self.nodes.get(at)?.shape {
                Shape::List => step.parse().ok().and_then(|index| children.nth(index)),
                _ => {
                    let entry = children.tuples().find(|&(key, _)| self.text(key) == step);
                    // A value may start on the line after its key.
                    entry.map(|(key, value)| if depth + 1 == path.len() { key } else { value })
                }
            };
            let Some(next) = next else { break };
            at = next;
        }
        self.nodes.get(at).map(|node| node.line)
    }

    fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let after = |at: usize| self.nodes.get(at).map(|node| at + node.size as usize);
        successors(Some(parent + 1), move |&child| after(child)).take_while(move |&child| Some(child) < after(parent))
    }

    fn text(&self, at: usize) -> &str {
        let Node { start, length, .. } = self.nodes[at];
        &self.scalars[start as usize..][..length as usize]
    }

    fn value(&self, at: usize, depth: usize) -> Result<Value, SyntaxError> {
        let Node { shape, has_local_tag, line, .. } = self.nodes[at];
        match shape {
            _ if has_local_tag => Err(SyntaxError::new(line, "expected YAML without `!` tags")),
            Shape::Null => Ok(Value::Null),
            Shape::Text => Ok(self.text(at).into()),
            // An alias can nest more deeply than the text does.
            _ if depth == MAX_NESTING => Err(too_deep(line)),
            Shape::List => {
                let mut items = Vec::with_capacity(self.children(at).count());
                for item in self.children(at) {
                    items.push(self.value(item, depth + 1)?);
                }
                Ok(items.into())
            }
            Shape::Mapping => self.mapping(at, depth).map(Value::Object),
        }
    }

    fn mapping(&self, at: usize, depth: usize) -> Result<Map<String, Value>, SyntaxError> {
        let mut map = Map::with_capacity(self.children(at).count() / 2);
        let mut merge_line = None;
        for (key, value) in self.children(at).tuples() {
            let Node { shape, line, .. } = self.nodes[key];
            let key = self.text(key);
            if matches!(shape, Shape::List | Shape::Mapping) {
                return Err(SyntaxError::new(line, "expected a name as a key"));
            }
            if map.insert(key.into(), self.value(value, depth + 1)?).is_some() {
                return Err(SyntaxError::new(line, format!("the key `{key}` is repeated")));
            }
            if key == MERGE_KEY {
                merge_line = Some(line);
            }
        }
        if let Some(line) = merge_line {
            merge(&mut map).map_err(|why| SyntaxError::new(line, why))?;
        }
        Ok(map)
    }
}

/// Expands the key `<<`: a mapping's own keys win, then those of the earlier source.
fn merge(map: &mut Map<String, Value>) -> Result<(), &'static str> {
    let sources = match map.shift_remove(MERGE_KEY) {
        Some(Value::Array(sources)) => sources,
        source => Vec::from_iter(source),
    };
    for source in sources {
        let Value::Object(source) = source else { return Err("`<<` merges a mapping or a list of mappings") };
        for (key, value) in source {
            map.entry(key).or_insert(value);
        }
    }
    Ok(())
}

struct Reader<'a> {
    parser: Parser<'a>,
    outline: Outline,
    /// The latest node of each name.
    anchors: HashMap<String, usize>,
    values: usize,
}

impl Reader<'_> {
    /// Reads up to the end of the document, list or mapping that has just begun.
    fn contents(&mut self, depth: usize) -> Result<(), SyntaxError> {
        loop {
            let Event { kind, line, anchor, tag } = self.parser.next()?;
            let at = self.outline.nodes.len();
            self.anchors.extend(anchor.map(|name| (name, at)));
            let (shape, text) = match kind {
                EventKind::Scalar { text, plain } => {
                    let may_be_null = tag.as_ref().map_or(plain, |tag| tag == NULL_TAG);
                    let is_null = may_be_null && matches!(text.as_str(), "" | "~" | "null" | "Null" | "NULL");
                    if !is_null && tag.as_deref() == Some(NULL_TAG) {
                        return Err(SyntaxError::new(line, format!("`{text}` is tagged as null, and is not")));
                    }
                    (if is_null { Shape::Null } else { Shape::Text }, text)
                }
                EventKind::List | EventKind::Mapping if depth == MAX_NESTING => return Err(too_deep(line)),
                EventKind::List => (Shape::List, String::new()),
                EventKind::Mapping => (Shape::Mapping, String::new()),
                EventKind::Alias(name) => {
                    self.expand(&name, line)?;
                    continue;
                }
                _ => return Ok(()),
            };
            // Within the limit on values, every offset fits in 32 bits.
            self.count(text.len(), line)?;
            let has_local_tag = tag.is_some_and(|tag| tag.starts_with('!'));
            let (start, length) = (self.outline.scalars.len() as u32, text.len() as u32);
            self.outline.scalars += &text;
            self.outline.nodes.push(Node { shape, has_local_tag, line, size: 0, start, length });
            if matches!(shape, Shape::List | Shape::Mapping) {
                self.contents(depth + 1)?;
            }
            self.outline.nodes[at].size = (self.outline.nodes.len() - at) as u32;
        }
    }

    /// Appends a copy of the anchor's nodes.
    fn expand(&mut self, anchor: &str, line: usize) -> Result<(), SyntaxError> {
        let Some(&first) = self.anchors.get(anchor) else {
            return Err(SyntaxError::new(line, format!("unknown anchor `{anchor}`; quote text that starts with `*`")));
        };
        let size = self.outline.nodes[first].size as usize;
        if size == 0 {
            return Err(SyntaxError::new(line, format!("`*{anchor}` is inside the value that it stands for")));
        }
        for at in first..first + size {
            let node = self.outline.nodes[at];
            self.count(node.length as usize, line)?;
            self.outline.nodes.push(node);
        }
        Ok(())
    }

    /// Counts a node with this much text against the limit.
    fn count(&mut self, bytes: usize, line: usize) -> Result<(), SyntaxError> {
        self.values += 1 + bytes / BYTES_PER_VALUE;
        if self.values > MAX_VALUES {
            let message = format!("the file holds more than the limit of {MAX_VALUES} values, aliases included");
            return Err(SyntaxError::new(line, message));
        }
        Ok(())
    }
}

fn too_deep(line: usize) -> SyntaxError {
    SyntaxError::new(line, format!("nested more deeply than the limit of {MAX_NESTING} levels"))
}
