//! Results as one screen of text.

use std::fmt::{self, Display};

use anstyle::{AnsiColor, Style};
use itertools::Itertools;
use serde_json::Value;

use super::{Line, Outcome, Score, Status, Subject, Table};
use crate::{
    base::{
        exact::{Exact, approx},
        format::{self, printable},
        metrics::Metrics,
    },
    engine::Reason,
    report::{Frontier, Verdict, Verification},
};

const WIDTH: usize = 100;
const MAX_TABLE_ROWS: usize = 64;
const BOLD: Style = Style::new().bold();

/// The text has colour codes, which the printer strips where they are not wanted.
pub fn outcome(outcome: &Outcome) -> String {
    let colour = match outcome.status {
        Status::Optimal | Status::Feasible => AnsiColor::Green,
        Status::Infeasible | Status::Rejected => AnsiColor::Red,
        Status::Unknown => AnsiColor::Yellow,
    };
    let mut lines = Vec::from_iter(outcome.objective.value.as_ref().map(|_| objective_line(&outcome.objective)));
    lines.extend(outcome.summary.iter().cloned());
    lines.extend(outcome.reasons.iter().map(reason_line));
    lines.extend(baseline_lines(outcome));
    if !outcome.proved_by.is_empty() {
        lines.push(Line::new("family", &outcome.family));
    }
    lines.extend(outcome.verification.iter().flat_map(|verification| replay_lines(verification, outcome)));
    if let Some((measured, verification)) = outcome.measured.as_ref().zip(outcome.verification.as_ref()) {
        lines.extend(measured_lines(measured, &outcome.objective, &verification.metrics));
    }
    lines.extend(note_lines(outcome));
    let (title, style) = (title(&outcome.subject), BOLD.fg_color(Some(colour.into())));
    let tables: String = outcome.tables.iter().map(|rows| format!("\n{}", table(rows))).collect();
    // Not indented, so that Python takes it as it is pasted.
    let code: String =
        outcome.code.iter().map(|code| format!("\n{BOLD}{}{BOLD:#}\n{}\n", code.language, code.text)).collect();
    format!("{BOLD}{title}{BOLD:#}: {style}{}{style:#}\n\n{}{tables}{code}", headline(outcome), Labelled(&lines))
}

pub fn frontier(frontier: &Frontier) -> String {
    let body = if frontier.points.is_empty() {
        Labelled(&frontier.reasons.iter().map(reason_line).collect_vec()).to_string()
    } else {
        columns(frontier_cells(frontier))
    };
    format!("{BOLD}{}{BOLD:#}: {}\n\n{body}", title(&frontier.subject), frontier_headline(frontier))
}

pub fn frontier_headline(frontier: &Frontier) -> &'static str {
    match (frontier.points.is_empty(), frontier.exact) {
        (true, _) => "infeasible with any memory",
        (false, true) => "what more memory buys, every step",
        (false, false) => "what more memory buys, a sample of the steps",
    }
}

/// A heading, then a row for each point.
pub fn frontier_cells(frontier: &Frontier) -> Vec<Vec<String>> {
    let heading = frontier.points.first().map(|first| ["memory", first.objective.name, "replay", "scheme"]);
    let rows = frontier.points.iter().map(|point| {
        let value = point.objective.value.as_ref().map_or(f64::NAN, approx);
        let scheme = point.scheme.to_string().replace('"', "").replace(',', ", ").replace(':', ": ");
        let memory = format::bytes_needed(point.memory_bytes.into());
        vec![memory, format::quantity(value, point.objective.unit), name(&point.verification.verdict), scheme]
    });
    heading.map(|heading| heading.map(String::from).to_vec()).into_iter().chain(rows).collect()
}

fn title(subject: &Subject) -> String {
    subject.name.as_ref().map_or(subject.kind.to_owned(), |name| format!("{} ({})", printable(name), subject.kind))
}

/// The status in a few words.
pub fn headline(outcome: &Outcome) -> String {
    let engines = outcome.proved_by.iter().map(name).join(" and ");
    match outcome.status {
        Status::Optimal => format!("optimal, proved by {engines}"),
        Status::Infeasible => format!("infeasible, proved by {engines}"),
        Status::Feasible if outcome.objective.bound.is_some() && !outcome.claim.has_estimates() => {
            "feasible, not proved optimal before the limit".into()
        }
        Status::Feasible => "feasible".into(),
        Status::Rejected => "rejected".into(),
        Status::Unknown if outcome.verification.is_some() => "unknown, not replayed".into(),
        Status::Unknown => "unknown, stopped before any scheme was found".into(),
    }
}

/// The word that a status, a verdict or an engine has in JSON.
pub fn name(value: &impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

pub fn objective_line(score: &Score) -> Line {
    let show = |value: &Exact| format::quantity(approx(value), score.unit);
    let text = match (&score.value, &score.bound) {
        (Some(value), Some(bound)) if bound < value => {
            let gap = format::percent(approx(&((value - bound) / value)));
            format!("{}; no scheme beats {}, a gap of {gap}", show(value), show(bound))
        }
        (value, _) => value.as_ref().map(show).unwrap_or_default(),
    };
    Line::new(
        "objective",
        if score.name == score.unit { text } else { format!("{} {text}", score.name.replace('_', " ")) },
    )
}

pub fn reason_line(reason: &Reason) -> Line {
    Line::new(reason.rule, &reason.message)
}

pub fn note_lines(outcome: &Outcome) -> impl Iterator<Item = Line> {
    outcome.notes.iter().map(|note| Line::new("note", note))
}

pub fn baseline_lines(outcome: &Outcome) -> impl Iterator<Item = Line> {
    let ours = outcome.objective().unwrap_or(f64::NAN);
    outcome.baselines.iter().enumerate().map(move |(index, (baseline, value))| {
        let theirs = approx(value);
        let comparison = match ours.partial_cmp(&theirs) {
            Some(std::cmp::Ordering::Less) if theirs > 2.0 * ours && ours > 0.0 => {
                format!(", {} times ours", format::number(theirs / ours, 3))
            }
            Some(std::cmp::Ordering::Less) => format!("; ours is {} less", format::percent(1.0 - ours / theirs)),
            Some(std::cmp::Ordering::Equal) => ", the same as ours".into(),
            _ if theirs > 0.0 => format!("; ours is {} more", format::percent(ours / theirs - 1.0)),
            _ => String::new(),
        };
        let comparison = outcome.baseline_fault(baseline).map_or(comparison, |fault| format!(", but {fault}"));
        let text = format!("{baseline}: {}{comparison}", format::quantity(theirs, outcome.objective.unit));
        Line::new(if index == 0 { "baselines" } else { "" }, text)
    })
}

pub fn replay_lines(verification: &Verification, outcome: &Outcome) -> Vec<Line> {
    let events = format::plural(verification.events, "event");
    let verdict = match verification.verdict {
        Verdict::Passed if outcome.objective.bound.is_some() && !outcome.claim.has_estimates() => {
            format!("passed: {events}, and its counts match the solver's")
        }
        Verdict::Passed => format!("passed: {events}"),
        Verdict::Failed => format!("failed after {events}"),
        Verdict::Skipped => format!("skipped: {}", verification.reason.as_deref().unwrap_or_default()),
    };
    let violations = verification.violations.iter().map(|violation| Line::new(violation.rule, &violation.message));
    // The summary gives the solver's figures, and where one is only an upper bound the count may be lower.
    let under_bound = |(metric, counted): (&str, &Exact)| {
        let claimed = outcome.claim.metrics.get(metric).filter(|&claimed| claimed != counted)?;
        let (label, unit) = label_and_unit(metric);
        let [counted, claimed] = [counted, claimed].map(|value| format::quantity(approx(value), unit));
        Some(Line::new("", format!("{label}: {counted} counted, under the solver's bound of {claimed}")))
    };
    let counts = verification.metrics.iter().filter_map(under_bound);
    [Line::new("replay", verdict)].into_iter().chain(counts).chain(violations).collect()
}

pub fn measured_lines(measured: &Metrics, objective: &Score, counted: &Metrics) -> Vec<Line> {
    let line = |(index, (metric, value))| {
        let predicted = if metric == "seconds" { objective.value.as_ref() } else { counted.get(metric) };
        let (label, unit) = label_and_unit(metric);
        let show = |value| format::quantity(approx(value), unit);
        let predicted = predicted.map_or(String::new(), |predicted| format!(", predicted {}", show(predicted)));
        Line::new(if index == 0 { "measured" } else { "" }, format!("{label}: {}{predicted}", show(value)))
    };
    measured.iter().enumerate().map(line).collect()
}

/// A metric's key in words, and the unit that the key holds.
pub fn label_and_unit(key: &str) -> (String, &'static str) {
    let unit = ["bytes", "seconds", "revolutions"].into_iter().find(|&unit| key.split('_').any(|word| word == unit));
    let label = unit.and_then(|unit| key.strip_suffix(unit)?.strip_suffix('_')).unwrap_or(key);
    (if key == "seconds" { "time".into() } else { label.replace('_', " ") }, unit.unwrap_or(""))
}

/// A table's heading, then its rows, in words.
pub fn cells(table: &Table) -> Vec<Vec<String>> {
    let cell = |(key, value): (&String, &Value)| match value {
        Value::Number(number) => format::quantity(number.as_f64().unwrap_or(f64::NAN), label_and_unit(key).1),
        Value::Array(items) => items.iter().join(" × "),
        Value::String(text) => text.clone(),
        Value::Null => "-".into(),
        other => other.to_string(),
    };
    let heading = table.rows.first().map(|row| row.keys().map(|key| label_and_unit(key).0).collect());
    let rows = table.rows.iter().take(MAX_TABLE_ROWS).map(|row| row.iter().map(cell).collect());
    let left_out = table.rows.len().saturating_sub(MAX_TABLE_ROWS);
    let rest = (left_out > 0).then(|| vec!["…".into(), format!("{left_out} more in the JSON result")]);
    heading.into_iter().chain(rows).chain(rest).collect()
}

fn table(table: &Table) -> String {
    columns(cells(table))
}

/// Rows of cells, lined up under the first row.
pub fn columns(rows: Vec<Vec<String>>) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths = (0..).map_while(width).collect_vec();
    let line = |row: &Vec<String>| {
        row.iter().zip(&widths).map(|(cell, &width)| format!("  {:width$}", printable(cell))).join("")
    };
    rows.iter().map(|row| format!("{}\n", line(row).trim_end())).collect()
}

/// Labels in one column, and beside them their text, wrapped.
struct Labelled<'a>(&'a [Line]);

impl Display for Labelled<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let indent = self.0.iter().map(|line| line.label.chars().count()).max().unwrap_or(0);
        for line in self.0 {
            write!(f, "  {:indent$} ", printable(&line.label))?;
            let mut column = indent + 3;
            for word in printable(&line.text).split(' ') {
                let length = 1 + word.chars().count();
                if column + length > WIDTH && column > indent + 3 {
                    write!(f, "\n  {:indent$} ", "")?;
                    column = indent + 3;
                }
                write!(f, " {word}")?;
                column += length;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
