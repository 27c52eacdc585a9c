//! A scheme in words, tables and pictures.

use serde_json::{Value, json};

use super::{
    baseline::Trial,
    model::Stream,
    problem::{Buffers, Mode, Problem, Scheme},
};
use crate::{
    base::{
        budget::Budget,
        exact::{self, approx},
        format::{self, percent, plural},
        metrics::Metrics,
    },
    report::{Figure, Line, Plot, Table},
};

/// Past this many nodes, a picture shows only the first.
const MAX_BARS: usize = 32;

pub fn summary(problem: &Problem, scheme: &Scheme, metrics: &Metrics) -> Vec<Line> {
    let Buffers { input, node_in, node_out, turn, output } = scheme.buffers;
    let nodes = plural(scheme.nodes, "node");
    let layout = match (scheme.mode, problem.stages.len() as u64 - 1) {
        (Mode::Local, _) => format!("local: whole units go to {nodes} in rotation"),
        (Mode::Distributed, 0) => format!("distributed: each unit is shared among {nodes}"),
        (Mode::Distributed, turns) => {
            format!("distributed: each unit is shared among {nodes}, with {}", plural(turns, "corner turn"))
        }
    };
    let turn = if turn == 0 { String::new() } else { format!(", {turn} turn") };
    let buffers = format!("{input} input; on each node {node_in} in{turn} and {node_out} out; {output} output");

    let get = |name| metrics.approx(name);
    let memory = get("peak_memory_bytes").zip(get("buffer_bytes")).map(|(peak, all)| {
        let [peak, limit, all] = [peak, problem.memory as f64, all].map(format::bytes);
        Line::new("memory", format!("{peak} of {limit} on the fullest node, and {all} in all"))
    });
    let delay = get("worst_delay_seconds").map(|delay| {
        let limit = problem.max_delay.map(|limit| format::duration(approx(&exact::seconds(limit))));
        let limit = limit.map_or(String::new(), |limit| format!("; the limit is {limit}"));
        Line::new("delay", format!("{} at worst{limit}", format::duration(delay)))
    });
    let busy = get("least_busy_share").zip(get("most_busy_share")).map(|(least, most)| {
        let share = if least == most { percent(most) } else { format!("{} to {}", percent(least), percent(most)) };
        Line::new("nodes", format!("busy {share} of the time"))
    });
    let lines = [Line::new("scheme", layout), Line::new("buffers", buffers)];
    lines.into_iter().chain(memory).chain(delay).chain(busy).collect()
}

pub fn tables(problem: &Problem, scheme: &Scheme, budget: &Budget) -> Vec<Table> {
    let shares = Stream::new(problem).model(scheme.mode, scheme.nodes).busy_shares();
    let step = shares.len() as u64;
    let busy = (0..).zip(&shares).map(|(first, share): (u64, _)| {
        json!({"first_node": first, "last_node": scheme.nodes - step + first, "step": step, "busy_share": approx(share)})
    });
    let Trial { mode, nodes, loses_data, .. } = Trial::new(problem, budget);
    let trial = json!({"baseline": "mean-load", "mode": mode, "nodes": exact::json(&nodes), "buffers": 2, "loses_data": loses_data});
    vec![table("busy", busy), table("mean_load", [trial])]
}

fn table(key: &'static str, rows: impl IntoIterator<Item = Value>) -> Table {
    Table { key, rows: rows.into_iter().filter_map(|row| row.as_object().cloned()).collect() }
}

pub fn figures(problem: &Problem, scheme: &Scheme, metrics: &Metrics) -> Vec<Figure> {
    // A scheme that never settles has no busy shares.
    if metrics.get("most_busy_share").is_none() {
        return Vec::new();
    }
    let shares = Stream::new(problem).model(scheme.mode, scheme.nodes).busy_shares();
    let nodes = (0..scheme.nodes).zip(shares.iter().cycle()).take(MAX_BARS);
    let bars = nodes.map(|(node, share)| (format!("node {node}"), approx(share))).collect();
    vec![Figure { title: "The share of the time that each node computes".into(), plot: Plot::Bars { unit: "", bars } }]
}
