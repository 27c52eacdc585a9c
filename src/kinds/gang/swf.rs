//! The Standard Workload Format of the Parallel Workloads Archive, version 2.2.
//!
//! A line is a comment, which starts with `;`, or 18 numbers, in which -1 stands for an unknown value. A job that was
//! swapped out may have a line for each partial execution, with or without one that sums them up.

use std::{fs::File, io::Read, path::Path};

use flate2::read::MultiGzDecoder;
use indexmap::IndexMap;
use itertools::Itertools;

use super::problem::MAX_JOBS;
use crate::{
    base::{
        error::{Error, Result},
        format::plural,
    },
    input::{Seconds, decode_with, parse_count},
};

const MAX_FILE_BYTES: u64 = 64 << 20;
const FIELDS: usize = 18;
/// The statuses of a partial execution: to be continued, completed, and failed.
const PARTIAL: [u64; 3] = [2, 3, 4];

pub struct Trace {
    /// The file, for messages.
    pub name: String,
    /// The size of the machine, if the header gives it.
    pub processors: Option<u64>,
    /// In file order. There is at least one.
    pub jobs: Vec<TracedJob>,
    /// What was left out.
    pub notes: Vec<String>,
}

pub struct TracedJob {
    pub line: usize,
    pub number: u64,
    pub submit: Seconds,
    pub time: Seconds,
    pub processors: u64,
    pub queue: Option<u64>,
}

/// The fields that we use of one line, or of a job's partial executions together.
struct Record {
    line: usize,
    is_partial: bool,
    submit: Option<Seconds>,
    time: Option<Seconds>,
    processors: Option<u64>,
    queue: Option<u64>,
}

pub fn open(path: &Path) -> Result<Trace> {
    let name = path.display().to_string();
    let file = File::open(path).map_err(|cause| Error::Input(format!("{name}: {cause}")))?;
    let is_zipped = path.extension().is_some_and(|extension| extension == "gz");
    let source: Box<dyn Read> = if is_zipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    // Only comments can be other than ASCII, so any encoding that takes every byte will do.
    let text = decode_with(&name, source, MAX_FILE_BYTES, |_| Some(encoding_rs::WINDOWS_1252))?;
    parse(name, &text)
}

fn parse(name: String, text: &str) -> Result<Trace> {
    let mut records: IndexMap<u64, Record> = IndexMap::new();
    let mut comments = Vec::new();
    for (line, content) in (1..).zip(text.lines().flat_map(|line| line.trim_end().split('\r'))) {
        let refuse = |why: String| Error::Input(format!("{name}:{line}: {why}"));
        let (numbers, comment) = content.split_once(';').unwrap_or((content, ""));
        if numbers.trim().is_empty() {
            comments.extend(comment.split_once(':'));
            continue;
        }
        let (number, record) = Record::parse(line, numbers).map_err(refuse)?;
        if let Some(earlier) = records.get_mut(&number) {
            earlier.join(record).map_err(|first| refuse(format!("job {number} is already on line {first}")))?;
        } else {
            records.insert(number, record);
        }
    }
    let (jobs, notes) = usable(records);
    match jobs.len() {
        0 => Err(Error::Input(format!("{name}: the trace has no job with a run time, processors and a submit time"))),
        1..=MAX_JOBS => {
            let processors = header(&comments, "MaxProcs").or_else(|| header(&comments, "MaxNodes"));
            Ok(Trace { name, processors, jobs, notes })
        }
        count => Err(Error::Input(format!("{name}: {count} jobs are past the limit of {MAX_JOBS}: use a part"))),
    }
}

/// The positive number that a header comment gives. Words may follow it, such as the sizes of the partitions.
fn header(comments: &[(&str, &str)], label: &str) -> Option<u64> {
    let (_, value) = comments.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(label))?;
    parse_count(value.split('(').next()?.split_whitespace().next()?).ok().filter(|&count| count > 0)
}

/// The jobs that can be scheduled, and notes on the others.
fn usable(records: IndexMap<u64, Record>) -> (Vec<TracedJob>, Vec<String>) {
    let mut jobs = Vec::new();
    let mut left_out: IndexMap<&str, Vec<u64>> = IndexMap::new();
    for (number, Record { line, submit, time, processors, queue, .. }) in records {
        let lacks = match (time.filter(|time| !time.is_zero()), processors, submit) {
            (None, ..) => "run time",
            (_, None, _) => "processors",
            (.., None) => "submit time",
            (Some(time), Some(processors), Some(submit)) => {
                jobs.push(TracedJob { line, number, submit, time, processors, queue });
                continue;
            }
        };
        left_out.entry(lacks).or_default().push(number);
    }
    let note = |(lacks, numbers): (&str, Vec<u64>)| {
        let more = if numbers.len() > 3 { ", …" } else { "" };
        let count = plural(numbers.len() as u64, "job");
        format!("Left out of the trace: {count} with no {lacks} ({}{more}).", numbers.iter().take(3).join(", "))
    };
    (jobs, left_out.into_iter().map(note).collect())
}

impl Record {
    /// A line's job number and record.
    fn parse(line: usize, text: &str) -> Result<(u64, Self), String> {
        let fields = text.split_whitespace().collect_vec();
        if fields.len() != FIELDS {
            return Err(format!(
                "a job's line has {FIELDS} numbers with spaces between, and this has {}",
                fields.len()
            ));
        }
        let count = |place, what| field(&fields, place, what, parse_count);
        let time = |place, what| field(&fields, place, what, str::parse::<Seconds>);
        let number = count(1, "job number")?.ok_or("the job has no number")?;
        let widths = [count(5, "allocated processors")?, count(8, "requested processors")?];
        let record = Self {
            line,
            is_partial: count(11, "status")?.is_some_and(|status| PARTIAL.contains(&status)),
            submit: time(2, "submit time")?,
            time: time(4, "run time")?,
            processors: widths.into_iter().flatten().find(|&width| width > 0),
            queue: count(15, "queue")?,
        };
        Ok((number, record))
    }

    /// Takes in another line of the same job. If both are of the whole job, it returns the line of the first.
    fn join(&mut self, other: Self) -> Result<(), usize> {
        match (self.is_partial, other.is_partial) {
            (false, false) => return Err(self.line),
            (false, true) => {}
            (true, false) => *self = other,
            (true, true) => {
                self.time = self.time.take().into_iter().chain(other.time).reduce(|a, b| Seconds(a.0 + b.0));
                self.submit = self.submit.take().into_iter().chain(other.submit).min_by(|a, b| a.0.cmp(&b.0));
                self.processors = self.processors.max(other.processors);
                self.queue = self.queue.or(other.queue);
            }
        }
        Ok(())
    }
}

/// The field at a place that counts from 1, unless it is unknown.
fn field<T>(
    fields: &[&str],
    place: usize,
    what: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    let text = fields[place - 1];
    if text.parse().is_ok_and(|value: f64| value < 0.0) {
        return Ok(None);
    }
    parse(text).map(Some).map_err(|why| format!("field {place}, the {what}: {why}"))
}
