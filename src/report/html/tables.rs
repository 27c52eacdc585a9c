//! The tables of a page: claim beside count, the rules' margins, the baselines, and a kind's own.

use itertools::Itertools;

use crate::{
    base::{
        exact::{Exact, approx, ratio, whole},
        format,
    },
    report::{Outcome, Verdict, Verification, clip, text},
    sim::Margin,
};

/// A rule binds when no more than this much of its limit is spare.
const BINDING_PERCENT: u8 = 5;
const PREFIXED_UNITS: [&str; 2] = ["bytes", "seconds"];
/// A column with a cell longer than this keeps its width on a narrow page.
const LONG_CELL: usize = 50;
const CELL_BYTES: usize = 300;
/// The rows of one table stop when they weigh this much.
const TABLE_BYTES: usize = 100_000;
const MARKUP_BYTES: usize = "<td class=\"number\"></td>".len();

pub struct Table {
    pub title: String,
    pub heading: Vec<Cell>,
    pub rows: Vec<Vec<Cell>>,
    pub note: String,
}

pub struct Cell {
    pub text: String,
    pub class: &'static str,
    /// How much of a bar under the text to fill, in percent.
    pub meter: Option<u8>,
}

impl Cell {
    fn new(class: &'static str, text: impl AsRef<str>) -> Self {
        Self { text: clip::to_weight(text.as_ref(), CELL_BYTES), class, meter: None }
    }

    fn amount(value: &Exact, unit: &str) -> Self {
        let prefixed = if PREFIXED_UNITS.contains(&unit) { unit } else { "" };
        Self::new("number", format::quantity(approx(value), prefixed))
    }

    /// Names some amounts, with the unit if they do not carry it themselves.
    fn label(name: &str, unit: &str) -> Self {
        let said = PREFIXED_UNITS.contains(&unit) || ["", "ratio", name].contains(&unit);
        Self::new("", if said { name.into() } else { format!("{name} ({unit})") })
    }

    fn metered(self, share: f64) -> Self {
        Self { meter: Some((100.0 * share).round().min(100.0) as u8), ..self }
    }
}

impl Table {
    /// A table, unless it has no rows. Each heading is aligned as its column is.
    fn new(title: &str, heading: &[&str], mut rows: Vec<Vec<Cell>>, note: &str) -> Option<Self> {
        let align = |cell: &Cell| if cell.class == "number" { cell.class } else { "" };
        let heading = heading.iter().zip(rows.first()?).map(|(name, cell)| Cell::new(align(cell), name)).collect();
        let (all, mut total) = (rows.len(), 0);
        rows.retain(|row| {
            total += row.iter().map(|cell| MARKUP_BYTES + clip::weight(&cell.text)).sum::<usize>();
            total <= TABLE_BYTES
        });
        let cut = (rows.len() < all).then(|| format!("The first {} of {all} rows; --json has them all.", rows.len()));
        Some(Self { title: title.into(), heading, rows, note: cut.unwrap_or(note.into()) })
    }

    /// A table of a heading and rows in words, in which the columns of numbers are set to the right.
    pub fn of_cells(title: &str, cells: &[Vec<String>]) -> Option<Self> {
        let (heading, rows) = cells.split_first()?;
        let is_number = |cell: &String| cell == "-" || cell.starts_with(|c: char| c.is_ascii_digit());
        let class = |column| match rows.iter().filter_map(|row| row.get(column)) {
            cells if cells.clone().all(is_number) => "number",
            cells if cells.clone().any(|cell| cell.len() > LONG_CELL) => "long",
            _ => "",
        };
        let classes = (0..heading.len()).map(class).collect_vec();
        let row = |row: &Vec<String>| row.iter().zip(&classes).map(|(text, class)| Cell::new(class, text)).collect();
        Self::new(title, &heading.iter().map(String::as_str).collect_vec(), rows.iter().map(row).collect(), "")
    }
}

/// What the solver claims, beside what the replay counted. A written scheme has only the count.
pub fn counts(outcome: &Outcome, verification: &Verification) -> Option<Table> {
    let (claim, counted) = (&outcome.claim, &verification.metrics);
    if claim.metrics.iter().next().is_none() {
        let row = |(metric, value)| {
            let (label, unit) = text::label_and_unit(metric);
            vec![Cell::label(&label, unit), Cell::amount(value, unit)]
        };
        return Table::new("What the replay counted", &["metric", "replay"], counted.iter().map(row).collect(), "");
    }
    let row = |metric: &str| {
        let (label, unit) = text::label_and_unit(metric);
        let (claimed, count, bounded) = (claim.metrics.get(metric), counted.get(metric), claim.is_upper_bound(metric));
        let agreement = match claimed.zip(count) {
            None => Cell::new("", ""),
            Some((claimed, count)) if count == claimed => Cell::new("good", "equal"),
            Some((claimed, count)) if bounded && count < claimed => Cell::new("good", "within"),
            Some(_) => Cell::new("bad", "differs"),
        };
        let [mut claimed, count] =
            [claimed, count].map(|value| value.map_or(Cell::new("number", "–"), |value| Cell::amount(value, unit)));
        if bounded {
            claimed.text.insert_str(0, "≤ ");
        }
        vec![Cell::label(&label, unit), claimed, count, agreement]
    };
    let rows = claim.metrics.iter().chain(counted.iter()).map(|(metric, _)| metric).unique().map(row).collect();
    let note = match verification.verdict {
        Verdict::Skipped => "The replay was skipped, so nothing bears these claims out.",
        _ => "The solver calculates and the replay counts. They are compared exactly, before any rounding.",
    };
    Table::new("Claim and count", &["metric", "solver", "replay", ""], rows, note)
}

/// Each rule's closest call, tightest first, after the rules that were broken and have no limit.
pub fn margins(verification: &Verification) -> Option<Table> {
    let margins = &verification.margins;
    let is_measured = |rule| margins.iter().any(|margin| margin.rule == rule && margin.need > margin.limit);
    let broken_rules = verification.violations.iter().map(|broken| broken.rule).unique().collect_vec();
    let unmeasured = broken_rules.iter().filter(|&&rule| !is_measured(rule));
    let blank = || Cell::new("number", "–");
    let broken = unmeasured.map(|rule| vec![Cell::new("", rule), blank(), blank(), Cell::new("bad", "broken")]);
    // A rule that was broken in some other way must not also be shown as holding.
    let is_telling = |margin: &&Margin| margin.need > margin.limit || !broken_rules.contains(&margin.rule);
    let measured = margins.iter().filter(is_telling).sorted_by(|a, b| used(b).total_cmp(&used(a))).map(|margin| {
        let Margin { rule, need, limit, unit } = margin;
        vec![Cell::label(rule, unit), Cell::amount(need, unit), Cell::amount(limit, unit), spare(margin)]
    });
    let note = format!("Each rule's closest call. It is binding if at most {BINDING_PERCENT}% of its limit is spare.");
    Table::new("Rules and margins", &["rule", "need", "limit", "spare"], broken.chain(measured).collect(), &note)
}

/// The share of its limit that a rule uses.
fn used(Margin { need, limit, .. }: &Margin) -> f64 {
    if need == limit { 1.0 } else { approx(need) / approx(limit) }
}

fn spare(margin: &Margin) -> Cell {
    let spare = &margin.limit - &margin.need;
    let share = format::percent((approx(&spare) / approx(&margin.limit)).abs());
    let cell = if spare < whole(0) {
        Cell::new("bad", if margin.limit > whole(0) { format!("broken, {share} over") } else { "broken".into() })
    } else if spare == whole(0) {
        Cell::new("warn", "none, binding")
    } else if spare <= &margin.limit * ratio(BINDING_PERCENT, 100) {
        Cell::new("warn", format!("{share}, binding"))
    } else {
        Cell::new("", share)
    };
    cell.metered(used(margin))
}

/// Our objective beside those of the usual alternatives.
pub fn baselines(outcome: &Outcome) -> Option<Table> {
    let ours = outcome.objective.value.as_ref()?;
    let largest = outcome.baselines.iter().map(|(_, value)| value).max()?.max(ours);
    let row = |(name, value): (&str, &Exact)| {
        let times = approx(value) / approx(ours);
        let against = if times.is_finite() { format!("{} ×", format::number(times, 4)) } else { "–".into() };
        let against =
            outcome.baseline_fault(name).map_or(Cell::new("number", against), |fault| Cell::new("bad", fault));
        let name = Cell::new("", name).metered(approx(value) / approx(largest));
        vec![name, Cell::amount(value, outcome.objective.unit), against]
    };
    let rows = [row(("this scheme", ours))].into_iter().chain(outcome.baselines.iter().map(row)).collect();
    let note = "The usual alternatives, on the same problem and cost model. Less is better.";
    let objective = Cell::label(outcome.objective.name, outcome.objective.unit).text;
    Table::new("Baselines", &["scheme", &objective, "against ours"], rows, note)
}
