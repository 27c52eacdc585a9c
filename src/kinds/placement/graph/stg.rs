//! The format of Kasahara's Standard Task Graph Set.
//!
//! After the number of tasks, each row has a task's number, its time and how many predecessors it
//! has. Their numbers follow on that row or, each with its edge's cost, on a row of their own. The
//! set's files add a dummy entry and a dummy exit that the first line does not count.

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Edge, Fault, Graph, MAX_EDGES, MAX_TASKS, Task, assemble, quoted, too_many, weight};
use crate::base::exact::Picos;

const DUMMY_TASKS: usize = 2;

/// The words of a line that are not a comment.
struct Row<'a> {
    line: usize,
    words: std::str::SplitWhitespace<'a>,
}

impl<'a> Row<'a> {
    fn word(&mut self, what: &str) -> Result<&'a str, Fault> {
        self.words.next().ok_or_else(|| Fault::new(self.line, format!("the line ends before {what}")))
    }

    fn count(&mut self, what: &str) -> Result<usize, Fault> {
        let word = self.word(what)?;
        word.parse().map_err(|_| Fault::new(self.line, format!("expected {what}, found {}", quoted(word))))
    }

    fn time(&mut self, what: &str) -> Result<Picos, Fault> {
        weight(self.word(what)?).map_err(|why| Fault::new(self.line, format!("{what}: {why}")))
    }

    fn words_left(&self) -> usize {
        self.words.clone().count()
    }
}

pub fn parse(text: &str) -> Result<Graph, Fault> {
    let row = |(line, text): (usize, _)| Row { line, words: before_comment(text).split_whitespace() };
    let mut rows = (1..).zip(text.lines()).map(row).filter(|row| row.words.clone().next().is_some());
    let mut heading = rows.next().ok_or_else(|| Fault::new(1, "the file holds no graph"))?;
    let stated = heading.count("the number of tasks")?;
    if stated > MAX_TASKS {
        return Err(too_many(heading.line, "tasks", MAX_TASKS));
    }
    // The set's prototype files also give a number of processors, which is the problem's to say.
    if heading.words_left() > 1 {
        return Err(Fault::new(heading.line, "the first line of an STG file holds the number of tasks"));
    }

    let (mut tasks, mut links) = (IndexMap::new(), Vec::new());
    while let Some(mut row) = rows.next() {
        let (line, to) = (row.line, tasks.len());
        if to == MAX_TASKS {
            return Err(too_many(line, "tasks", MAX_TASKS));
        }
        let number = row.count("a task's number")?;
        let time = row.time(&format!("the time of task {number}"))?;
        let inputs = row.count("the number of predecessors")?;
        if tasks.insert(number, Task::new(vec![time])).is_some() {
            return Err(Fault::new(line, format!("task {number} is repeated")));
        }
        if inputs > MAX_EDGES - links.len() {
            return Err(too_many(line, "edges", MAX_EDGES));
        }
        let listed = row.words_left();
        let miscounted =
            |found| Fault::new(line, format!("task {number} states {inputs} predecessors, but has {found}"));
        if listed != 0 && listed != inputs {
            return Err(miscounted(listed));
        }
        for found in 0..inputs {
            if listed == 0 {
                row = rows.next().filter(|row| row.words_left() == 2).ok_or_else(|| miscounted(found))?;
            }
            let from = row.count("a predecessor's number")?;
            let time = if listed == 0 { row.time("the edge's cost")? } else { 0 };
            links.push((Edge { from, to, time }, row.line));
        }
    }

    // A file that counts from 0 must have both dummy tasks: without the last, it may have been cut off.
    let least = if tasks.keys().min() == Some(&1) { stated } else { stated + DUMMY_TASKS };
    if !(least..=stated + DUMMY_TASKS).contains(&tasks.len()) {
        let found = tasks.len();
        let message = format!("{stated} tasks are stated, which with the dummy entry and exit make {}", stated + 2);
        return Err(Fault::new(heading.line, format!("{message}, but the file has {found}")));
    }
    let resolve = |(edge, line): (Edge, usize)| match tasks.get_index_of(&edge.from) {
        Some(from) => Ok((Edge { from, ..edge }, Some(line))),
        None => Err(Fault::new(line, format!("there is no task {}", edge.from))),
    };
    let edges = links.into_iter().map(resolve).try_collect()?;
    assemble(tasks.into_iter().map(|(number, task)| (number.to_string(), task)).collect(), edges)
}

fn before_comment(line: &str) -> &str {
    line.split_once('#').map_or(line, |(data, _)| data)
}
