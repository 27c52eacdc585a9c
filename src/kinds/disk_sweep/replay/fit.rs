//! The sizes of the records, and the rules that those sizes decide before the disk turns.

use itertools::Itertools;

use crate::{
    base::exact::whole,
    kinds::disk_sweep::{
        problem::{Direction, Problem, Scheme},
        steps::{Sweep, lap_slots},
    },
    sim::Log,
};

/// What one sweep moves and keeps.
pub struct Sizes {
    /// The words of a block's data.
    pub block_words: u128,
    /// The words of the data in a full group.
    pub group_words: u128,
    /// The words of a block's buffer, in whole segments as the next two are.
    pub block_buffer: u128,
    pub group_buffer: u128,
    pub edge_buffer: u128,
    /// The words of the kernel's kept edge and scratch.
    pub kept: u128,
    /// e, the segments of a single edge.
    pub edge_segments: u128,
    /// w, the segments from one place in a slot to the next.
    pub place_segments: u128,
    /// The slots that a kernel can work before it needs the next block.
    pub reach_slots: u128,
}

impl Sizes {
    pub fn new(problem: &Problem, scheme: &Scheme, sweep: &Sweep) -> Self {
        let machine = &problem.machine;
        let [tile, segment, variables, depth] =
            [machine.tile.0, machine.disk.segment_words.0, problem.variables, problem.depth].map(u128::from);
        let [along, across, edges, period] =
            [sweep.along, sweep.across, scheme.group_edges, scheme.period_slots].map(u128::from);
        let edge_words = |tiles: u128| tiles * tile * depth * variables;
        let block_words = along * tile * across * tile * variables;
        let group_words = edges * edge_words(along);
        let edge_segments = edge_words(along.max(across)).div_ceil(segment);
        let edge_buffer = edge_segments * segment;
        Self {
            block_words,
            group_words,
            block_buffer: block_words.next_multiple_of(segment),
            group_buffer: if problem.sweeps.is_mixed() {
                edges * edge_buffer
            } else {
                group_words.next_multiple_of(segment)
            },
            edge_buffer,
            kept: edge_words(across).next_multiple_of(tile * tile) + tile * tile * variables,
            edge_segments,
            place_segments: data_segments(problem, scheme) / edges,
            reach_slots: period * (along * tile).saturating_sub(depth) / (along * tile),
        }
    }
}

/// The next block is in memory this many slots after a kernel starts.
pub const NEXT_BLOCK_SLOTS: u128 = 2;

/// The segments of a slot that are left once the heads have switched.
fn data_segments(problem: &Problem, scheme: &Scheme) -> u128 {
    scheme.slot_segments.saturating_sub(problem.machine.disk.switch_segments.0).into()
}

pub fn check(problem: &Problem, scheme: &Scheme, sweeps: &[Sweep], log: &mut Log) {
    let room = data_segments(problem, scheme) * u128::from(problem.machine.disk.segment_words.0);
    let sizes = Sizes::new(problem, scheme, &sweeps[0]);
    require(log, "block-fit", [sizes.block_words, room], "words", "a block", "a slot holds");
    check_track(problem, scheme, log);
    if problem.sweeps.is_mixed() {
        let Sizes { edge_segments, place_segments, .. } = sizes;
        require(log, "edge-address", [edge_segments, place_segments], "segments", "an edge", "its place in a slot has");
        let need = edge_segments + u128::from(problem.machine.disk.switch_segments.0);
        let apart = u128::from(scheme.group_edges / 2) * place_segments;
        require(
            log,
            "edge-address",
            [need, apart],
            "segments",
            "an edge with a head switch",
            "a slot's next read starts after",
        );
    }
    for sweep in sweeps.iter().unique_by(|sweep| sweep.direction) {
        let by = if sweep.direction == Direction::Rows { "by rows" } else { "by columns" };
        let sizes = Sizes::new(problem, scheme, sweep);
        require(
            log,
            "edge-fit",
            [sizes.group_words, room],
            "words",
            &format!("{by}, a group of edges"),
            "a slot holds",
        );

        let [depth, period] = [problem.depth, scheme.period_slots].map(u128::from);
        let [along, across] = [sweep.along, sweep.across].map(|tiles| u128::from(tiles * problem.machine.tile.0));
        let stencil = format!("{by}, the stencil");
        require(log, "depth", [depth, across], "points", &stencil, "a line is as wide as");
        let ahead = along * (period - NEXT_BLOCK_SLOTS) / period;
        require(log, "depth", [depth, ahead], "points", &stencil, "the next block is read in time for at most");
    }
}

fn check_track(problem: &Problem, scheme: &Scheme, log: &mut Log) {
    let disk = &problem.machine.disk;
    let [slot, track, joined] = [scheme.slot_segments, disk.track_segments.0, scheme.joined_tracks].map(u128::from);
    let (slots, segments) = (lap_slots(scheme), track * joined);
    let used = slot * u128::from(slots);
    require(log, "track-fit", [used, segments], "segments", &format!("a lap of {slots} slots"), "a logical track has");
    // The heads switch at the start of each slot anyway, so a join between two slots is free.
    if used <= segments && joined > 1 && track % slot != 0 {
        let switches = u128::from(disk.switch_segments.0) * (joined - 1);
        require(log, "track-fit", [switches, segments - used], "segments", "joining the tracks", "the dead area has");
    }
}

fn require(log: &mut Log, rule: &'static str, [need, limit]: [u128; 2], unit: &'static str, what: &str, room: &str) {
    if !log.margin(rule, whole(need), whole(limit), unit) {
        let unit = if need == 1 { unit.trim_end_matches('s') } else { unit };
        log.violation(rule, None, || format!("{what} needs {need} {unit}, and {room} {limit}"));
    }
}
