//! What the attributes of a node or an edge say about a task or a transfer.

use std::{borrow::Cow, rc::Rc};

use indexmap::IndexMap;

use super::{Fault, Line, MAX_NAME_BYTES, Task, TaskMemory, Transfers, quantity, quoted, weight};
use crate::{
    base::{exact::Picos, format::shorten},
    input::{Bytes, parse_count},
};

const KEYS: [&str; 6] = ["Weight", "time", "size", "cores", "memory", "label"];

/// An attribute as a file gives it.
pub struct Attribute<'a> {
    pub line: Line,
    pub key: Cow<'a, str>,
    pub value: Cow<'a, str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Node,
    Edge,
}

/// The time of a task or of an edge.
#[derive(Clone, Copy)]
pub struct Cost {
    pub time: Picos,
    /// The attribute that gave it, and its line.
    source: (&'static str, Line),
}

/// What the attributes so far say of a task.
#[derive(Clone, Default)]
pub struct Node {
    cost: Option<Cost>,
    cores: Option<usize>,
    memory: Option<u64>,
    label: Option<Rc<str>>,
}

impl Node {
    pub fn into_task(self, name: &str, line: Line) -> Result<Task, Fault> {
        let no_time = || Fault::new(line, format!("task {} has no `Weight` and no `time`", quoted(name)));
        Ok(Task {
            cores: self.cores.unwrap_or(1),
            memory: self.memory.unwrap_or(0),
            label: self.label.map(|label| label.to_string()),
            ..Task::new(vec![self.cost.ok_or_else(no_time)?.time])
        })
    }
}

/// Reads attributes, and remembers those that it had to ignore.
pub struct Reader {
    pub transfers: Transfers,
    /// For each key and cause, the first case and the number of cases.
    ignored: IndexMap<(&'static str, Cause), (Fault, usize)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cause {
    Unreadable,
    Overruled,
    Unused,
}

impl Reader {
    pub fn new(transfers: Transfers) -> Self {
        Self { transfers, ignored: IndexMap::new() }
    }

    /// What one list of attributes says of a node. `name` names it in messages.
    pub fn node(&mut self, list: &[Attribute], name: &dyn Fn() -> String) -> Result<Node, Fault> {
        Ok(Node {
            cost: self.cost(list, Owner::Node, name)?,
            cores: self.optional(list, "cores", name, cores).map(|(_, cores)| cores),
            memory: self.optional(list, "memory", name, memory).map(|(_, memory)| memory),
            label: find(list, "label").map(|label| shorten(&label.value, MAX_NAME_BYTES).into()),
        })
    }

    pub fn edge(&mut self, list: &[Attribute], name: &dyn Fn() -> String) -> Result<Option<Cost>, Fault> {
        self.cost(list, Owner::Edge, name)
    }

    pub fn update_node(&mut self, earlier: &Node, later: &Node) -> Node {
        Node {
            cost: self.update(earlier.cost, later.cost),
            cores: later.cores.or(earlier.cores),
            memory: later.memory.or(earlier.memory),
            label: later.label.clone().or_else(|| earlier.label.clone()),
        }
    }

    /// Notes that something under this key has no effect.
    pub fn note(&mut self, key: &'static str, message: impl FnOnce() -> String) {
        self.ignore(key, Cause::Unused, None, message);
    }

    /// The cost that one list of attributes gives: by its `Weight`, or else its `time`, or else an edge's `size`.
    fn cost(&mut self, list: &[Attribute], owner: Owner, name: &dyn Fn() -> String) -> Result<Option<Cost>, Fault> {
        let mut costs = Vec::new();
        if let Some(Attribute { line, value, .. }) = find(list, "Weight") {
            let time = weight(value).map_err(|why| Fault::new(*line, format!("the weight of {}: {why}", name())))?;
            costs.push(Cost { time, source: ("Weight", *line) });
        }
        if let Some((line, time)) = self.optional(list, "time", name, weight) {
            costs.push(Cost { time, source: ("time", line) });
        }
        if owner == Owner::Edge
            && let Some((line, size)) = self.optional(list, "size", name, size)
        {
            let time = self.transfers.time(size).map_err(|why| Fault::new(line, format!("{}: {why}", name())))?;
            costs.push(Cost { time, source: ("size", line) });
        }
        Ok(costs.into_iter().reduce(|winner, loser| self.overrule(winner, loser)))
    }

    /// A later cost replaces an earlier one, such as a default, except that nothing else replaces a `Weight`.
    pub fn update(&mut self, earlier: Option<Cost>, later: Option<Cost>) -> Option<Cost> {
        let (Some(earlier), Some(later)) = (earlier, later) else { return later.or(earlier) };
        Some(match [earlier, later].map(|cost| cost.source.0 == "Weight") {
            [true, false] => self.overrule(earlier, later),
            _ => later,
        })
    }

    /// One note for each kind of value that was ignored.
    pub fn notes(self) -> impl Iterator<Item = Fault> {
        self.ignored.into_values().map(|(first, count)| match count {
            1 => first,
            _ => Fault::new(first.line, format!("{} (and {} more like it)", first.message, count - 1)),
        })
    }

    /// The line and the value of an attribute. Other programs use the same keys, so a bad value is only noted.
    fn optional<T>(
        &mut self,
        list: &[Attribute],
        key: &'static str,
        name: &dyn Fn() -> String,
        parse: fn(&str) -> Result<T, String>,
    ) -> Option<(Line, T)> {
        let Attribute { line, value, .. } = find(list, key)?;
        let note = |why: String| {
            self.ignore(key, Cause::Unreadable, *line, || format!("the `{key}` of {} is ignored: {why}", name()));
        };
        parse(value).map_err(note).ok().map(|value| (*line, value))
    }

    fn overrule(&mut self, winner: Cost, loser: Cost) -> Cost {
        let (key, line) = loser.source;
        self.ignore(key, Cause::Overruled, line, || format!("`{key}` is ignored, because `{}` wins", winner.source.0));
        winner
    }

    fn ignore(&mut self, key: &'static str, cause: Cause, line: Line, message: impl FnOnce() -> String) {
        let (_, count) = self.ignored.entry((key, cause)).or_insert_with(|| (Fault::new(line, message()), 0));
        *count += 1;
    }
}

pub fn is_known(key: &str) -> bool {
    KEYS.iter().any(|known| known.eq_ignore_ascii_case(key))
}

/// The last attribute with this key, in any letter case.
fn find<'a>(list: &'a [Attribute<'a>], key: &str) -> Option<&'a Attribute<'a>> {
    // Graphviz writes an empty value for one that is not set.
    let matches = list.iter().filter(|found| found.key.eq_ignore_ascii_case(key) && !found.value.is_empty());
    // `weight` is also Graphviz's own hint for layout, so another spelling beside it wins.
    matches.max_by_key(|found| found.key != "weight")
}

fn cores(text: &str) -> Result<usize, String> {
    match parse_count(&shorten(text, MAX_NAME_BYTES))? {
        0 => Err("a task has at least one core".into()),
        cores => Ok(usize::try_from(cores).unwrap_or(usize::MAX)),
    }
}

fn memory(text: &str) -> Result<u64, String> {
    if text.contains(['.', 'e', 'E']) { quantity(text).map(|TaskMemory(Bytes(bytes))| bytes) } else { size(text) }
}

pub fn size(text: &str) -> Result<u64, String> {
    // Up to 18 plain digits are under the limit on a size, and need no slow exact ratio.
    match text.parse() {
        Ok(size) if text.len() <= 18 => Ok(size),
        _ => quantity(text).map(|Bytes(size)| size),
    }
}
