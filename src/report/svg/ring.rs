//! A track seen from above, with what each slot carries.

use std::f64::consts::TAU;

use itertools::Itertools;

use super::element::{Element, X::Pixels, key, path, picture, round, text};
use crate::{base::format, report::RingSlot};

const SIZE: f64 = 340.0;
const CENTRE: f64 = SIZE / 2.0;
const OUTER: f64 = 150.0;
const INNER: f64 = 108.0;
/// With more slots than this, they are too thin for borders and tooltips.
const DISTINCT_SLOTS: u64 = 400;
/// A slot is drawn at least this share of a turn wide, and only one is drawn in each such share.
const THINNEST: f64 = 1.0 / 1500.0;

pub fn draw(title: &str, slots: u64, dead: f64, used: &[RingSlot]) -> Element {
    let live = 1.0 - dead.clamp(0.0, 1.0);
    let turn = |slot: u64| live * slot as f64 / slots.max(1) as f64;
    let distinct = slots <= DISTINCT_SLOTS;

    let mut parts = vec![path("free", sector(0.0, live))];
    let used = used.iter().filter(|used| used.slot < slots).collect_vec();
    for used in used.iter().unique_by(|used| (turn(used.slot) / THINNEST) as u64) {
        let from = turn(used.slot);
        let slot = path(used.activity.name(), sector(from, turn(used.slot + 1).max(from + THINNEST)));
        parts.push(if distinct { slot.tip(&format!("slot {}: {}", used.slot, used.label)) } else { slot });
    }
    if live < 1.0 {
        parts.push(path("dead", sector(live, 1.0)).tip("dead area"));
    }
    if distinct {
        let border = |slot| format!("M{}L{}", corner(turn(slot), INNER), corner(turn(slot), OUTER));
        parts.push(path("parted", (0..=slots).map(border).join("")));
    }
    let stride = slots.div_ceil(8).max(1);
    for slot in (0..8).filter_map(|index| stride.checked_mul(index)).filter(|&slot| slot < slots && distinct) {
        let (x, y) = place(turn(slot) + turn(1) / 2.0, OUTER + 11.0);
        parts.push(text("quiet middle", Pixels(x), y + 4.0, &slot.to_string()));
    }
    parts.push(text("large middle", Pixels(CENTRE), CENTRE, &format::plural(slots, "slot")));
    parts.push(text("quiet middle", Pixels(CENTRE), CENTRE + 20.0, &format!("{} dead area", format::percent(dead))));

    let activities = used.iter().map(|used| used.activity).sorted().dedup().map(|activity| activity.name());
    let classes = activities.chain(["free", "dead"]).map(|name| (name.to_owned(), name)).collect_vec();
    parts.extend(key(&classes, 55.0, SIZE + 16.0).0);
    let height = SIZE + 24.0;
    picture("ring", title, height).set("viewBox", format!("0 0 {SIZE} {height}")).with_children(parts)
}

/// Clockwise from the top.
fn place(turn: f64, radius: f64) -> (f64, f64) {
    let (sine, cosine) = (TAU * turn).sin_cos();
    (round(CENTRE + radius * sine), round(CENTRE - radius * cosine))
}

fn corner(turn: f64, radius: f64) -> String {
    let (x, y) = place(turn, radius);
    format!("{x} {y}")
}

/// The band between two turns. Each edge is two arcs, since one arc cannot close a circle.
fn sector(from: f64, to: f64) -> String {
    let edge = |radius, clockwise: u8, end| {
        [from.midpoint(to), end].map(|turn| format!("A{radius} {radius} 0 0 {clockwise} {}", corner(turn, radius)))
    };
    let (outer, inner) = (edge(OUTER, 1, to).concat(), edge(INNER, 0, from).concat());
    format!("M{}{outer}L{}{inner}Z", corner(from, OUTER), corner(to, INNER))
}
