//! The 1969 report's own results: its table of acceptable groups, and its survey of schemes.
//!
//! The survey follows the report's program, faults and all, because its point is to reproduce the
//! report's Table 4. It is no solver: it tries one block shape for each slot and number of groups.

use std::ops::RangeInclusive;

use indexmap::IndexMap;
use itertools::{Itertools, iproduct};
use serde::Serialize;

use super::{
    acceptable::{Mode, is_acceptable},
    model::{Candidate, Model, Rule, to_float},
    problem::{Problem, Scheme},
};
use crate::{base::error::Result, input::Document};

/// The meshes of the report's Table 4, in tiles.
pub const REPORT_MESHES: [[u64; 2]; 11] =
    [[20, 20], [28, 32], [30, 40], [35, 35], [47, 47], [45, 55], [55, 65], [60, 70], [90, 70], [60, 110], [90, 110]];
/// Table 4's columns of memory, in quadrant words.
pub const MEMORY_CLASSES: [u64; 3] = [400, 800, 1200];
const QUADRANT_WORD: u64 = 64;

/// The acceptable numbers of groups at each period.
#[derive(Serialize)]
pub struct Acceptability {
    pub normal: IndexMap<u64, Vec<u64>>,
    pub transposed: IndexMap<u64, Vec<u64>>,
}

pub fn table(periods: RangeInclusive<u64>, group_edges: u64, max_groups: u64) -> Acceptability {
    let column = |mode| {
        let groups = |period| (1..=max_groups).filter(|&l| is_acceptable(period, group_edges, l, mode)).collect();
        periods.clone().map(|period| (period, groups(period))).collect()
    };
    Acceptability { normal: column(Mode::Normal), transposed: column(Mode::Transposed) }
}

/// One row of Table 4. With no solutions there is no range and no percentage.
#[derive(Serialize)]
pub struct Mesh {
    pub tiles: [u64; 2],
    pub solutions: usize,
    /// The least and the most T_R.
    pub real_period: Option<[f64; 2]>,
    /// The share of the solutions that fit each of [`MEMORY_CLASSES`].
    pub memory_percent: IndexMap<u64, Option<f64>>,
    /// The solutions in which two transfers want one slot.
    pub collisions: usize,
}

pub fn survey(tiles: [u64; 2]) -> Result<Mesh> {
    let found = solutions(tiles)?;
    let percent = |class| {
        let fitting = found.iter().filter(|solution| solution.memory_words <= class * QUADRANT_WORD).count();
        (!found.is_empty()).then(|| 100.0 * fitting as f64 / found.len() as f64)
    };
    Ok(Mesh {
        tiles,
        solutions: found.len(),
        real_period: found.iter().map(|solution| solution.real_period).minmax().into_option().map(Into::into),
        memory_percent: MEMORY_CLASSES.into_iter().map(|class| (class, percent(class))).collect(),
        collisions: found.iter().filter(|solution| solution.collides).count(),
    })
}

/// One solution of the report's program.
#[derive(Serialize)]
pub struct Solution {
    /// The fields in which the survey's problems differ.
    pub shape: [u64; 2],
    pub variables: u64,
    pub sweeps: String,
    pub scheme: Scheme,
    /// The l that the program assumed, which may be more than the scheme's lines need.
    pub groups: u64,
    pub real_period: f64,
    /// By the report's formula.
    pub memory_words: u64,
    /// With that many groups in each line.
    pub collides: bool,
}

pub fn solutions(tiles: [u64; 2]) -> Result<Vec<Solution>> {
    let mut found = Vec::new();
    for problem in problems(tiles)? {
        let model = Model::new(&problem);
        found.extend(candidates(&model).map(|candidate| {
            let sweep = &model.sweeps[0];
            let (lines, groups) = (sweep.orient(candidate.blocks)[0], sweep.orient(candidate.groups)[1]);
            let Scheme { period_slots, group_edges, .. } = candidate.scheme;
            Solution {
                shape: problem.shape,
                variables: problem.variables,
                sweeps: problem.sweeps.clone().into(),
                scheme: candidate.scheme,
                groups,
                real_period: to_float(candidate.real_period()),
                memory_words: memory_words(&model, &candidate),
                collides: lines > 1 && !is_acceptable(period_slots, group_edges, groups, Mode::Normal),
            }
        }));
    }
    Ok(found)
}

/// The mesh with each number of variables, by columns and, unless it is square, by rows.
fn problems(tiles: [u64; 2]) -> Result<Vec<Problem>> {
    let [rows, columns] = tiles.map(|tiles| 8 * tiles);
    let directions = if rows == columns { "C" } else { "CR" };
    let problem = |(variables, sweeps)| {
        let text = format!(
            "{{shape: [{rows}, {columns}], variables: {variables}, sweeps: {sweeps}, depth: 3, kernel_time: 1, max_latency: 0.12}}"
        );
        Problem::read(&Document::from_text("survey", &text)?)
    };
    iproduct!(3..=8, directions.chars()).map(problem).collect()
}

/// What the report's program keeps for one problem.
fn candidates<'a>(model: &'a Model) -> impl Iterator<Item = Candidate<'a>> {
    let sweep = &model.sweeps[0];
    let [width, length] = sweep.orient(model.tiles);
    // The report has one table for every k, and it is right from k = 5 up.
    let table_2 = table(5..=6, 5, 10).normal.into_iter().flat_map(|(period, groups)| iproduct!([period], groups));
    let candidate = move |((period_slots, l), joined_tracks, group_edges): ((u64, u64), u64, u64)| {
        let slot_segments = model.slot_segments(period_slots, joined_tracks, group_edges)?;
        let along = length.div_ceil(l * group_edges - 2);
        let widest = Some(model.slot_words(slot_segments) / (model.tile_words * along)).filter(|&tiles| tiles > 0)?;
        let block_tiles = sweep.orient([width.div_ceil(width.div_ceil(widest)), along]);
        let mut candidate =
            model.candidate(Scheme { period_slots, joined_tracks, group_edges, slot_segments, block_tiles });
        // It keeps this l even where fewer groups would hold the line.
        candidate.groups = sweep.orient([sweep.orient(candidate.groups)[0], l]);
        Some(candidate)
    };
    iproduct!(table_2, 1..=5, 4..=30).filter_map(candidate).filter(|candidate| {
        [Rule::EdgeFit, Rule::DiskCapacity, Rule::MaxLatency].into_iter().all(|rule| candidate.passes(rule))
            && memory_words(model, candidate) * model.problem.machine.word.0 <= model.problem.memory
    })
}

/// The report's formula, which is a buffer short for some schemes with k = 4.
fn memory_words(model: &Model, candidate: &Candidate) -> u64 {
    let [block, group, kept] = candidate.buffer_words(&model.sweeps[0]);
    3 * group + block + group.max(block) + kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        base::{budget::Budget, exact::whole, format::percent},
        kind::{Kind, Options, verify},
        report::Verdict,
    };

    fn busy_share(problem: &Problem, scheme: &Scheme) -> Option<f64> {
        let (verification, _) = verify::replay(problem, scheme, &Options::default()).unwrap();
        verification.metrics.approx("busy_share").filter(|_| verification.verdict == Verdict::Passed)
    }

    #[test]
    fn the_manual_compares_the_survey_with_the_optimum() {
        let mut table = String::new();
        for (tiles, kernel_time) in iproduct!([[30, 40], [55, 65], [90, 110]], [6, 10]) {
            let (mut theirs, mut ours) = (Vec::new(), Vec::new());
            for surveyed in problems(tiles).unwrap().into_iter().filter(|problem| problem.variables == 8) {
                let problem = Problem { kernel_time: whole(kernel_time), max_latency: None, ..surveyed.clone() };
                theirs.extend(
                    candidates(&Model::new(&surveyed)).filter_map(|candidate| busy_share(&problem, &candidate.scheme)),
                );
                ours.extend(
                    problem.search(&Budget::default()).unwrap().scheme().and_then(|best| busy_share(&problem, best)),
                );
            }
            let [theirs, ours] =
                [theirs, ours].map(|shares| shares.into_iter().reduce(f64::max).map_or("none".into(), percent));
            table += &format!("| {} × {} | {kernel_time} | {theirs} | {ours} |\n", tiles[0], tiles[1]);
        }
        assert!(include_str!("../../../docs/disk-sweep.md").contains(&table), "\n{table}");
    }
}
