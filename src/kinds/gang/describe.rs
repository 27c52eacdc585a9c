//! A timetable in words and pictures.

use std::{collections::BTreeMap, ops::Range};

use itertools::Itertools;
use serde_json::json;

use super::problem::{Problem, Scheme};
use crate::{
    base::{
        exact::approx,
        format::{percent, plural, quantity, shorten},
        metrics::Metrics,
    },
    report::{Block, Figure, Line, Matrix, Plot, Table},
};

const JOBS_SHOWN: usize = 12;
const RUNS_SHOWN: usize = 6;
const NAME_WIDTH: usize = 40;
const RUNS_DRAWN: usize = 400;

pub fn summary(problem: &Problem, scheme: &Scheme, metrics: &Metrics) -> Vec<Line> {
    let heading = format!(
        "{} in {} on {}, in slices of {}",
        plural(problem.jobs.len() as u64, "job"),
        plural(scheme.runs.values().map(|runs| runs.len() as u64).sum::<u64>(), "run"),
        plural(problem.processors, "processor"),
        problem.duration(1)
    );
    let mut lines = vec![Line::new("scheme", heading)];
    for name in problem.jobs.keys().filter(|_| problem.jobs.len() <= JOBS_SHOWN) {
        let runs = scheme.runs_of(name);
        let mut shown = runs.iter().take(RUNS_SHOWN).map(|[start, end]| format!("{start}–{end}")).collect_vec();
        shown.extend((runs.len() > RUNS_SHOWN).then(|| format!("and {} more", runs.len() - RUNS_SHOWN)));
        lines.push(Line::new(
            "",
            format!(
                "{}: {}",
                shorten(name, NAME_WIDTH),
                if runs.is_empty() { "none".into() } else { shown.join(", ") }
            ),
        ));
    }
    let figures = ["utilization", "swap_share", "makespan_seconds"].map(|metric| metrics.approx(metric));
    if let [Some(work), Some(swapping), Some(makespan)] = figures {
        let (work, swapping, makespan) = (percent(work), percent(swapping), quantity(makespan, "seconds"));
        lines.push(Line::new("utilization", format!("{work} over {makespan}, and {swapping} lost to swapping")));
    }
    lines
}

/// The response and the slowdown of each class that has jobs, in a scheme that breaks no rule.
pub fn classes(problem: &Problem, scheme: &Scheme) -> Table {
    let responses = problem.jobs.iter().map(|(name, job)| {
        let end = scheme.runs[name].iter().map(|&[_, end]| end).max().unwrap_or(job.submit);
        let response = (end - job.submit) as f64;
        (job.class, (response, response / job.time as f64))
    });
    let row = |(class, jobs): (usize, Vec<(f64, f64)>)| {
        let (responses, slowdowns): (Vec<f64>, Vec<f64>) = jobs.into_iter().unzip();
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let cells = [
            ("class", json!(problem.classes.keys()[class])),
            ("jobs", json!(responses.len())),
            ("mean_response_seconds", json!(mean(&responses) * approx(&problem.slice.0))),
            ("mean_slowdown", json!(mean(&slowdowns))),
            ("worst_slowdown", json!(slowdowns.iter().copied().fold(1.0, f64::max))),
        ];
        cells.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    };
    let by_class = responses.into_group_map().into_iter().sorted_by_key(|&(class, _)| class);
    Table { key: "classes", rows: by_class.map(row).collect() }
}

/// Processors against time, for a scheme that breaks no rule. A scheme names no processors, so they are chosen here.
pub fn matrix(problem: &Problem, scheme: &Scheme) -> Figure {
    let mut runs = Vec::new();
    for (job, name) in problem.jobs.keys().enumerate() {
        let own = scheme.runs_of(name);
        for (index, &[start, end]) in own.iter().enumerate() {
            let swap = |is_swapped| if is_swapped { problem.swap } else { 0 };
            runs.push((start..end, start + swap(index > 0)..end - swap(index + 1 < own.len()), job));
        }
    }
    runs.sort_by_key(|(run, ..)| (run.start, std::cmp::Reverse(run.end)));
    let (first, last) = (runs[0].0.start, runs.iter().map(|(run, ..)| run.end).max().unwrap_or(0));
    let cut = runs.get(RUNS_DRAWN).map_or(last, |(run, ..)| run.start.max(first + 1));
    let title = match runs.len() {
        ..=RUNS_DRAWN => "Processors against time".to_owned(),
        all => format!("Processors against time: the first {RUNS_DRAWN} of {all} runs"),
    };

    let slice = approx(&problem.slice.0);
    let seconds = |slices: &Range<u64>| slices.start.min(cut) as f64 * slice..slices.end.min(cut) as f64 * slice;
    let mut machine = Machine { processors: problem.processors, taken: BTreeMap::new() };
    let mut blocks = Vec::new();
    for (run, work, job) in runs.iter().take(RUNS_DRAWN) {
        let facts = problem.jobs[*job];
        blocks.extend(machine.take(facts.processors, run).into_iter().map(|rows| Block {
            label: problem.name(*job).to_owned(),
            group: problem.classes.keys()[facts.class].clone(),
            rows,
            during: seconds(run),
            working: seconds(work),
        }));
    }
    let matrix = Matrix { rows: problem.processors, during: seconds(&(first..cut)), overhead: "swapping", blocks };
    Figure { title, plot: Plot::Matrix(matrix) }
}

/// Hands out processors to runs in order of their starts.
struct Machine {
    processors: u64,
    /// For the first of some processors, the one after their last and the slice until which they are held.
    taken: BTreeMap<u64, (u64, u64)>,
}

impl Machine {
    /// The narrowest gap that holds the run, or else the widest gaps that together do.
    fn take(&mut self, mut count: u64, run: &Range<u64>) -> Vec<Range<u64>> {
        self.taken.retain(|_, &mut (_, until)| until > run.start);
        let edges = self.taken.iter().flat_map(|(&first, &(end, _))| [first, end]);
        let mut gaps = [0].into_iter().chain(edges).chain([self.processors]).tuples().collect_vec();
        gaps.sort_by_key(|&(first, end): &(u64, u64)| (end - first < count, (end - first).abs_diff(count)));
        let mut pieces = Vec::new();
        for (first, end) in gaps {
            let piece = first..end.min(first + count);
            if !piece.is_empty() {
                count -= piece.end - piece.start;
                self.taken.insert(piece.start, (piece.end, run.end));
                pieces.push(piece);
            }
        }
        pieces
    }
}
