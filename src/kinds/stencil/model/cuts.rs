//! The intervals into which the tiles' reads cut one axis.

use std::ops::Range;

use crate::arrays::model::Cuts;

/// Tiles whose halos overlap. A halo that wraps is an interval of its own.
pub fn with_halos(length: u64, side: u64, halo: u64, wraps: bool) -> Cuts {
    if side == length || halo == 0 {
        return Cuts::tiles(length, side);
    }
    let tiles = length.div_ceil(side);
    let inner_start = halo.div_ceil(side).min(tiles);
    let inner_end = ((length - halo) / side).max(inner_start);
    let mut cuts = Cuts::default();
    if inner_start < inner_end {
        cuts = cuts.and(inner_start * side - halo, side + 2 * halo, side, inner_end - inner_start);
    }
    for tile in (0..inner_start).chain(inner_end..tiles) {
        let (start, end) = (tile * side, length.min((tile + 1) * side));
        let (below, above) = (halo.saturating_sub(start), (end + halo).saturating_sub(length));
        cuts = and_one(cuts, start + below - halo..end + halo - above);
        if wraps {
            cuts = and_one(and_one(cuts, length - below..length), 0..above);
        }
    }
    cuts
}

/// Tiles with stored edges, each of which reads on from where the last one stopped.
pub fn with_edges(length: u64, side: u64, halo: u64, wraps: bool) -> Cuts {
    let first_end = side + halo;
    let cuts = and_cut(Cuts::default(), 0..length, first_end, side);
    if !wraps {
        return cuts;
    }
    let cut_past_the_end = first_end + (length + 1).saturating_sub(first_end).next_multiple_of(side) - length;
    and_cut(and_one(cuts, length - halo..length), 0..halo, cut_past_the_end, side)
}

/// The first `rest` planes of the stream and its last `rest`, in slabs.
pub fn both_ends(length: u64, rest: u64, thickness: u64) -> Cuts {
    let start = length - rest;
    and_cut(Cuts::tiles(rest, thickness), start..length, start.next_multiple_of(thickness), thickness)
}

/// Adds an interval that is cut at `first`, and then at every `step`.
fn and_cut(cuts: Cuts, interval: Range<u64>, first: u64, step: u64) -> Cuts {
    let start = first.min(interval.end);
    let whole = (interval.end - start) / step;
    let cuts = and_one(and_one(cuts, interval.start..start), start + whole * step..interval.end);
    cuts.and(start, step, step, whole)
}

fn and_one(cuts: Cuts, interval: Range<u64>) -> Cuts {
    cuts.and(interval.start, interval.end - interval.start, 0, 1)
}
