//! The layouts that people try first, and how often each would miss.

use serde_json::json;

use super::{
    model::Model,
    problem::{Problem, Scheme},
};
use crate::{
    base::{exact::whole, metrics::Metrics},
    report::Table,
};

pub fn unpadded(problem: &Problem) -> Scheme {
    Scheme { shape: problem.shape.clone(), gaps: Vec::new() }
}

pub fn schemes(problem: &Problem) -> Vec<(&'static str, Scheme)> {
    let line = problem.cache.line.0;
    let mut schemes = vec![("unpadded", unpadded(problem))];
    if problem.shape.len() == 1 {
        schemes.push(("one-line", Scheme { gaps: vec![line; problem.arrays.len() - 1], ..unpadded(problem) }));
        return schemes;
    }
    for (name, elements) in [("one-element", 1), ("one-line", line / problem.dtype.itemsize())] {
        let mut scheme = unpadded(problem);
        scheme.shape[problem.axes_fastest_first()[0]] += elements;
        schemes.push((name, scheme));
    }
    schemes
}

pub fn extra_bytes(problem: &Problem) -> Metrics {
    let model = Model::new(problem);
    let add = |metrics: Metrics, (name, scheme)| metrics.with(name, whole(model.extra_bytes(&scheme)));
    schemes(problem).into_iter().fold(Metrics::default(), add)
}

pub fn faults(problem: &Problem) -> Vec<(&'static str, String)> {
    let model = Model::new(problem);
    let fault = |(name, scheme)| {
        let misses = model.loads(&scheme).misses(model.ways);
        (misses > 0).then(|| (name, format!("up to {misses} lines miss in each round")))
    };
    schemes(problem).into_iter().filter_map(fault).collect()
}

pub fn misses(problem: &Problem) -> Table {
    let model = Model::new(problem);
    let row = |(name, scheme)| {
        let loads = model.loads(&scheme);
        let row = json!({
            "baseline": name,
            "kept_lines": loads.kept_lines(),
            "fullest_set_lines": loads.fullest_set(),
            "misses": loads.misses(model.ways),
        });
        row.as_object().cloned()
    };
    Table { key: "misses", rows: schemes(problem).into_iter().filter_map(row).collect() }
}
