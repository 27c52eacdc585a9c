//! Speed-up against the number of ranks: strong, on the same domain, and scaled, on one that grows with them.

use itertools::Itertools;
use serde_json::{Map, json};

use super::{
    model::Model,
    problem::{Problem, Scheme},
    search::search,
};
use crate::{
    base::{
        budget::Budget,
        exact::{self, Exact, approx, whole},
    },
    engine::Answer,
    report::{Figure, Plot, Scale, Table},
};

struct Row {
    ranks: u64,
    strong: Option<Optimum>,
    scaled: Option<Optimum>,
}

struct Optimum {
    scheme: Scheme,
    time: Exact,
    speedup: Exact,
}

/// The table and its curves, if the problem asks for them.
pub fn study(problem: &Problem, budget: &Budget) -> Option<(Table, Figure)> {
    let row = |&ranks: &u64| Row {
        ranks,
        strong: optimum(&problem.with_ranks(ranks), budget),
        scaled: optimum(&problem.grown(ranks), budget),
    };
    let rows = problem.scaling.iter().map(row).collect_vec();
    (!rows.is_empty())
        .then(|| (Table { key: "scaling", rows: rows.iter().map(|row| row.cells(problem)).collect() }, curves(&rows)))
}

fn optimum(problem: &Problem, budget: &Budget) -> Option<Optimum> {
    let Answer::Optimal(scheme) = search(problem, budget) else { return None };
    let model = Model::new(problem);
    let time = model.time(&scheme);
    Some(Optimum { scheme, speedup: model.serial_time() / &time, time })
}

impl Row {
    /// The f for which Amdahl's law, 1 / (f + (1 − f) / ranks), gives the strong speed-up.
    fn serial_fraction(&self) -> Option<Exact> {
        let strong = self.strong.as_ref().filter(|_| self.ranks > 1)?;
        Some((whole(self.ranks) / &strong.speedup - whole(1)) / whole(self.ranks - 1))
    }

    fn cells(&self, problem: &Problem) -> Map<String, serde_json::Value> {
        let (strong, number) = (self.strong.as_ref(), |value: Option<&Exact>| json!(value.map(exact::json)));
        let cells = [
            ("ranks", json!(self.ranks)),
            ("grid", json!(strong.map(|best| &best.scheme.grid))),
            ("node_grid", json!(strong.map(|best| &best.scheme.node_grid))),
            ("time_seconds", number(strong.map(|best| &best.time))),
            ("strong_speedup", number(strong.map(|best| &best.speedup))),
            ("scaled_speedup", number(self.scaled.as_ref().map(|best| &best.speedup))),
            ("serial_fraction", number(self.serial_fraction().as_ref())),
        ];
        let wanted = cells.into_iter().filter(|&(key, _)| key != "node_grid" || problem.ranks_per_node.is_some());
        wanted.map(|(key, value)| (key.to_owned(), value)).collect()
    }
}

fn curves(rows: &[Row]) -> Figure {
    let curve = |name: &str, speedup: fn(&Row) -> Option<f64>| {
        let rising = rows.iter().sorted_by_key(|row| row.ranks);
        (name.to_owned(), rising.filter_map(|row| Some((row.ranks as f64, speedup(row)?))).collect())
    };
    let series = vec![
        curve("strong", |row| Some(approx(&row.strong.as_ref()?.speedup))),
        curve("scaled", |row| Some(approx(&row.scaled.as_ref()?.speedup))),
        curve("ideal", |row| Some(row.ranks as f64)),
    ];
    let scale = |label: &str| Scale { label: label.into(), unit: "", logarithmic: true };
    Figure {
        title: "Speed-up over one rank".into(),
        plot: Plot::Curves { x: scale("ranks"), y: scale("speed-up"), series },
    }
}
