//! A scheme in words and pictures.

use itertools::Itertools;

use super::{
    baselines,
    model::Model,
    problem::{Problem, Scheme},
};
use crate::{
    base::{
        format::{self, percent, plural},
        metrics::Metrics,
    },
    report::{Figure, Line, Plot},
};

pub fn summary(problem: &Problem, scheme: &Scheme, metrics: &Metrics) -> Vec<Line> {
    let shape = match format::shape(&problem.shape) {
        unpadded if scheme.shape == problem.shape => format!("{unpadded}, as it is"),
        unpadded => format!("{}, in place of {unpadded}", format::shape(&scheme.shape)),
    };
    let mut lines = vec![Line::new("shape", shape)];
    if problem.arrays.len() > 1 {
        let gaps = problem.arrays.iter().zip(&scheme.gaps).filter(|&(_, &gap)| gap > 0);
        let gaps = gaps.map(|(array, gap)| format!("{gap} B after {}", array.name)).join(", ");
        lines.push(Line::new("gaps", if gaps.is_empty() { "none".into() } else { gaps }));
    }
    lines.extend(costs(problem, metrics).into_iter().flatten());
    lines
}

fn costs(problem: &Problem, metrics: &Metrics) -> Option<[Line; 2]> {
    let get = |name| metrics.approx(name);
    let (extra, total) = (get("extra_bytes")?, get("total_bytes")?);
    let (sets, ways) = (problem.cache.sets(), problem.cache.ways.0);
    let cache = format!(
        "the boxes take {} of {}, and the fullest set {} of {ways}",
        get("kept_lines")?,
        plural(sets * ways, "line"),
        get("fullest_set_lines")?
    );
    let memory = format!("{} in all, {} more than the data", format::bytes(total), percent(extra / (total - extra)));
    Some([Line::new("memory", memory), Line::new("cache", cache)])
}

pub fn figures(problem: &Problem, scheme: &Scheme, metrics: &Metrics) -> Vec<Figure> {
    // A scheme that the replay could not count has no loads.
    if metrics.get("misses").is_none() {
        return Vec::new();
    }
    let model = Model::new(problem);
    let row = |(label, scheme): (&str, &Scheme)| {
        let at_worst = model.loads(scheme).0.into_iter().max_by_key(|sets| sets.iter().copied().max());
        (label.to_owned(), at_worst.unwrap_or_default())
    };
    let rows = [("unpadded", &baselines::unpadded(problem)), ("this scheme", scheme)].map(row).to_vec();
    let plot = Plot::Loads { holder: "set", unit: "line", limit: model.ways, rows };
    vec![Figure { title: "The lines that want each set, at the worst shift".into(), plot }]
}
