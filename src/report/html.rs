//! Results as one HTML file that needs nothing else.
//!
//! A page is drawn from the result alone, so a new kind needs no code here. Each part of it has a
//! bounded size, and together they stay under 2 MB.

mod listing;
mod tables;
#[cfg(test)]
mod tests;

use askama::Template;
use itertools::Itertools;

use self::{listing::Listing, tables::Table};
use super::{
    Line, Outcome, Scale, Status, Subject, clip,
    svg::{self, View},
    text,
};
use crate::{
    base::{exact::approx, format},
    report::{Frontier, Point},
};

/// How many marks of a replay to keep for a page.
pub const TIMELINE_MARKS: usize = 50_000;
const MOST_LINES: usize = 40;
const LINE_BYTES: usize = 1000;
const NAME_BYTES: usize = 200;

/// What every page has at its head and its foot.
struct Page {
    title: String,
    kind: &'static str,
    version: &'static str,
    command: String,
    listings: Vec<Listing>,
}

#[derive(Template)]
#[template(path = "outcome.html")]
struct OutcomePage {
    page: Page,
    tone: &'static str,
    headline: String,
    objective: Option<String>,
    faults: Vec<Line>,
    summary: Vec<Line>,
    checks: Vec<Table>,
    replay: Vec<View>,
    figures: Vec<View>,
    tables: Vec<Table>,
    code: Vec<super::Code>,
}

#[derive(Template)]
#[template(path = "frontier.html")]
struct FrontierPage {
    page: Page,
    tone: &'static str,
    headline: &'static str,
    faults: Vec<Line>,
    summary: Vec<Line>,
    steps: Option<(View, Table)>,
}

/// The report of `solve`, `verify` or `run`.
pub fn outcome(outcome: &Outcome) -> String {
    let mut page = Page::new(&outcome.subject, &outcome.command);
    page.listings.extend(outcome.scheme_file().map(|file| Listing::new("scheme", &file)));

    let mut faults = outcome.reasons.iter().map(text::reason_line).collect_vec();
    let mut summary = clipped(outcome.summary.iter().cloned());
    if !outcome.proved_by.is_empty() {
        summary.push(Line::new("family", clip::to_weight(&outcome.family, LINE_BYTES)));
    }
    let mut checks = Vec::new();
    if let Some(verification) = &outcome.verification {
        let mut replay = text::replay_lines(verification, outcome);
        // The violations come last, after the verdict and its notes.
        faults.extend(replay.split_off(replay.len() - verification.violations.len()));
        summary.extend(replay);
        if let Some(measured) = &outcome.measured {
            summary.extend(text::measured_lines(measured, &outcome.objective, &verification.metrics));
        }
        checks.extend([tables::counts(outcome, verification), tables::margins(verification)]);
    }
    checks.push(tables::baselines(outcome));
    summary.extend(clipped(text::note_lines(outcome)));

    let figure = |figure| View {
        svg: svg::figure(figure),
        title: clip::to_weight(&figure.title, NAME_BYTES),
        caption: String::new(),
    };
    let table = |table: &super::Table| Table::of_cells(&capitalised(table.key), &text::cells(table));
    let page = OutcomePage {
        page,
        tone: match outcome.status {
            Status::Optimal | Status::Feasible => "good",
            Status::Infeasible | Status::Rejected => "bad",
            Status::Unknown => "warn",
        },
        headline: text::headline(outcome),
        objective: outcome.objective.value.as_ref().map(|_| text::objective_line(&outcome.objective).text),
        faults: clipped(faults),
        summary,
        checks: checks.into_iter().flatten().collect(),
        replay: outcome.verification.as_ref().map(svg::replay).unwrap_or_default(),
        figures: outcome.figures.iter().map(figure).collect(),
        tables: outcome.tables.iter().filter_map(table).collect(),
        code: outcome.code.clone(),
    };
    page.to_string()
}

/// The report of `frontier`, which tried `points` caps if it is a sample.
pub fn frontier(frontier: &Frontier, points: usize) -> String {
    let flags = if frontier.exact { String::new() } else { format!(" --points {points}") };
    let end = |label, point: &Point| {
        let memory = format::bytes_needed(point.memory_bytes.into());
        Line::new(label, format!("{} with {memory}", text::objective_line(&point.objective).text))
    };
    let summary = [
        frontier.points.first().map(|point| end("least memory", point)),
        frontier.points.last().map(|point| end("best value", point)),
        Some(Line::new("family", &frontier.family)),
    ];
    let page = FrontierPage {
        page: Page::new(&frontier.subject, &format!("outcore frontier problem.yaml{flags}")),
        tone: if frontier.points.is_empty() { "bad" } else { "good" },
        headline: text::frontier_headline(frontier),
        faults: clipped(frontier.reasons.iter().map(text::reason_line)),
        summary: clipped(summary.into_iter().flatten()),
        steps: staircase(frontier).zip(Table::of_cells("The steps", &text::frontier_cells(frontier))),
    };
    page.to_string()
}

fn staircase(frontier: &Frontier) -> Option<View> {
    let corner = |point: &Point| Some((point.memory_bytes as f64, approx(point.objective.value.as_ref()?)));
    let corners = frontier.points.iter().filter_map(corner).collect_vec();
    let (first, last, objective) = (corners.first()?, corners.last()?, &frontier.points.first()?.objective);
    let x = Scale { label: "memory".into(), unit: "bytes", logarithmic: last.0 > 10.0 * first.0 };
    let y = Scale { label: objective.name.into(), unit: objective.unit, logarithmic: first.1 > 10.0 * last.1 };
    let title = format!("The best {} against memory", objective.name);
    let caption = if frontier.exact {
        "Each dot is the least memory at which a better scheme fits."
    } else {
        "Each dot is a cap that was tried. Between two dots the best value may lie under the line."
    };
    Some(View { svg: svg::staircase(&title, [&x, &y], corners), title, caption: caption.into() })
}

impl Page {
    fn new(subject: &Subject, command: &str) -> Self {
        Self {
            title: clip::to_weight(subject.name.as_deref().unwrap_or(subject.kind), LINE_BYTES),
            kind: subject.kind,
            version: env!("CARGO_PKG_VERSION"),
            command: command.into(),
            listings: vec![Listing::new("problem", &subject.resolved)],
        }
    }
}

fn clipped(lines: impl IntoIterator<Item = Line>) -> Vec<Line> {
    let clip =
        |line: Line| Line::new(clip::to_weight(&line.label, NAME_BYTES), clip::to_weight(&line.text, LINE_BYTES));
    let mut lines = lines.into_iter();
    let mut shown = lines.by_ref().take(MOST_LINES).map(clip).collect_vec();
    shown.extend(lines.next().map(|_| Line::new("", format!("and {} more", 1 + lines.count()))));
    shown
}

fn capitalised(key: &str) -> String {
    key.chars().take(1).flat_map(char::to_uppercase).chain(key.replace('_', " ").chars().skip(1)).collect()
}
