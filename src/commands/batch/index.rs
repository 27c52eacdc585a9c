//! `index.html`: a sortable table of the cases, and the objective against each varied number.

use std::{collections::BTreeMap, io};

use askama::Template;
use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    Counts,
    case::{Receipt, Row},
    details::METRICS,
    folder::{CASES, Folder, INDEX},
    study::{Axis, Case, Source, Study},
};
use crate::{
    base::{
        error::Result,
        exact::approx,
        format::{self, printable},
    },
    input::{Bytes, Decimal, Rate, Seconds},
    report::{Figure, Plot, Scale, svg, text::label_and_unit},
};

/// A browser slows on longer tables; `summary.csv` has every row.
const MAX_ROWS: usize = 10_000;
const MAX_PLOTS: usize = 24;
/// With more combinations of the other keys than this, a plot shows the best and the worst.
const MAX_CURVES: usize = 8;

#[derive(Template)]
#[template(path = "index.html")]
struct Index<'a> {
    study: &'a Study,
    folder: &'a Folder,
    counts: String,
    varied: Vec<&'a str>,
    /// The `scheme.KEY` and `metrics.KEY` columns.
    details: &'a [String],
    headings: Vec<String>,
    /// Each title with its picture.
    plots: Vec<(String, String)>,
}

/// A row of the table.
struct Entry {
    title: String,
    /// The case's page, or its JSON result if it has no page.
    link: Option<String>,
    cells: Vec<Cell>,
}

struct Cell {
    text: String,
    /// What to sort it by, where that is not its text.
    number: Option<f64>,
    class: &'static str,
}

impl Cell {
    fn new(text: &str, number: Option<f64>) -> Self {
        Self { text: printable(text), number, class: "" }
    }
}

pub fn write(study: &Study, folder: &Folder, details: &[String], counts: &Counts) -> Result<()> {
    folder.publish(INDEX, |out| {
        let axes = study.sources.iter().flat_map(|source| (0..source.axes.len()).map(move |axis| (source, axis)));
        let figures = axes.map(|(source, axis)| plots(study, folder, source, axis)).flatten_ok().take(MAX_PLOTS);
        let plots = figures.map_ok(|figure| (printable(&figure.title), svg::figure(&figure))).try_collect()?;
        let varied = study.varied_keys();
        let headings = [&["case", "kind"], &varied[..], &["status", "objective", "replay", "took", "message"]].concat();
        let headings = headings.into_iter().chain(details.iter().map(String::as_str)).map(printable).collect();
        Index { study, folder, counts: counts.in_words(), varied, details, headings, plots }.write_into(out)
    })
}

impl Index<'_> {
    fn entries(&self) -> impl Iterator<Item = io::Result<Entry>> {
        (0..self.study.cases().min(MAX_ROWS)).map(|number| self.entry(number))
    }

    fn entry(&self, number: usize) -> io::Result<Entry> {
        let case = self.study.case(number);
        let Receipt { row, result, page, .. } = Receipt::read(self.folder, &case.name)?;
        let settings = self.varied.iter().map(|key| case.setting(key).unwrap_or_default());
        let class = match row.status.as_str() {
            "optimal" => "good",
            "feasible" | "unknown" => "warn",
            _ => "bad",
        };
        let value = objective(&row);
        let mut cells = vec![Cell::new(&row.kind, None)];
        cells.extend(settings.map(|text| Cell::new(&text, amount(&text).map(|(amount, _)| amount))));
        cells.extend([
            Cell { class, ..Cell::new(&row.status, None) },
            Cell::new(&value.map(|value| format::quantity(value, &row.unit)).unwrap_or_default(), value),
            Cell::new(&row.verdict, None),
            Cell::new(&format!("{:.3} s", row.seconds), Some((1e6 * row.seconds).round())),
            Cell { class: if row.message.is_empty() { "" } else { "message" }, ..Cell::new(&row.message, None) },
        ]);
        let own = row.details.unwrap_or_default();
        cells.extend(self.details.iter().map(|column| detail(column, own.get(column).map_or("", String::as_str))));
        let title = if row.name.is_empty() { case.source.path.display().to_string() } else { row.name };
        let extension = page.map(|_| "html").or(result.map(|_| "json"));
        let link = extension.map(|extension| format!("{CASES}/{}.{extension}", case.name));
        Ok(Entry { title: format!("{number}. {}", printable(&title)), link, cells })
    }
}

/// A metric is shown in the unit that its name ends in, and the rest as they are.
fn detail(column: &str, text: &str) -> Cell {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    match column.strip_prefix(METRICS).zip(number) {
        Some((name, value)) => Cell::new(&format::quantity(value, label_and_unit(name).1), number),
        None => Cell::new(text, number),
    }
}

fn objective(row: &Row) -> Option<f64> {
    row.objective.as_ref()?.as_f64()
}

/// A varied value as a number, with the unit that it was written in.
fn amount(text: &str) -> Option<(f64, &'static str)> {
    let plain = text.parse().map(|Decimal(number)| (approx(&number), ""));
    let size = || text.parse().map(|Bytes(size)| (size as f64, "bytes"));
    let time = || text.parse().map(|Seconds(time)| (approx(&time), "seconds"));
    let rate = || text.parse().map(|Rate(rate)| (approx(&rate), "bytes a second"));
    plain.or_else(|_| size()).or_else(|_| time()).or_else(|_| rate()).ok()
}

/// The plots of one varied key: one for each objective, or none if its values are not all numbers.
fn plots(study: &Study, folder: &Folder, source: &Source, axis: usize) -> io::Result<Vec<Figure>> {
    let Axis { key, values } = &source.axes[axis];
    let Some(amounts) = values.iter().map(|value| amount(value.as_str()?)).collect::<Option<Vec<_>>>() else {
        return Ok(Vec::new());
    };
    let each_has_a_curve = source.numbers.len() / values.len() <= MAX_CURVES;
    let curve_of = |case: &Case| {
        let others = source.axes.iter().filter(|other| other.key != *key && other.values.len() > 1);
        others.map(|other| format!("{} {}", other.key, case.setting(&other.key).unwrap_or_default())).join(", ")
    };

    // For each objective and curve, its height at each value of the key.
    let mut heights = IndexMap::<(String, String), IndexMap<String, BTreeMap<usize, f64>>>::new();
    for case in source.numbers.clone().map(|number| study.case(number)) {
        let row = Receipt::read(folder, &case.name)?.row;
        let Some(value) = objective(&row) else { continue };
        let curves = heights.entry((row.objective_name, row.unit)).or_default();
        let mut plot = |curve: String, keep: fn(f64, f64) -> f64| {
            let height = curves.entry(curve).or_default().entry(case.position[axis]).or_insert(value);
            *height = keep(*height, value);
        };
        if each_has_a_curve {
            plot(curve_of(&case), f64::min);
        } else {
            plot("best over the other keys".into(), f64::min);
            plot("worst".into(), f64::max);
        }
    }

    let (least, most) = amounts.iter().map(|amount| amount.0).minmax().into_option().unwrap_or_default();
    let unit = amounts.iter().map(|amount| amount.1).max().unwrap_or_default();
    let x = Scale { label: key.clone(), unit, logarithmic: least > 0.0 && most >= 100.0 * least };
    let figure = |((name, unit), curves): ((String, String), IndexMap<String, BTreeMap<usize, f64>>)| {
        let points =
            |heights: BTreeMap<usize, f64>| heights.into_iter().map(|(index, y)| (amounts[index].0, y)).collect();
        let series = curves
            .into_iter()
            .map(|(curve, heights)| (if curve.is_empty() { name.clone() } else { curve }, points(heights)));
        let unit =
            ["seconds", "bytes", "revolutions", "nodes"].into_iter().find(|known| *known == unit).unwrap_or_default();
        let y = Scale { label: name.clone(), unit, logarithmic: false };
        Figure {
            title: format!("{}: {name} against {key}", source.path.display()),
            plot: Plot::Curves { x: x.clone(), y, series: series.collect() },
        }
    };
    Ok(heights.into_iter().map(figure).collect())
}
