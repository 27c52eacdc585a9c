//! Series of points on shared axes.

use itertools::Itertools;

use super::{
    axis::Axis,
    element::{
        Element, STRETCH,
        X::{Pixels, Share},
        chart, circle, line, path, round, stretched, text, width,
    },
};
use crate::{
    base::format,
    report::{Scale, clip},
};

const HUES: usize = 8;
/// Each hue is used twice, the second time dashed and hollow.
const MOST_SERIES: usize = 2 * HUES;
const MOST_POINTS: usize = 1600;
/// With more points than this, a line goes without its dots, and dots without their tooltips.
const FEW_POINTS: usize = 300;
const TOP: f64 = 28.0;
const BOTTOM: f64 = 270.0;
const LEGEND_ROW: f64 = 19.0;

type Point = (f64, f64);

/// How to get from a point to the next.
#[derive(Clone, Copy, PartialEq)]
pub enum Join {
    Straight,
    /// Each value holds until the next point, and the last for good.
    Steps,
}

pub fn draw(title: &str, [x, y]: [&Scale; 2], all: &[(String, Vec<Point>)], join: Join) -> Element {
    let shown = &all[..all.len().min(MOST_SERIES)];
    let series = shown.iter().map(|(_, points)| in_order(points)).collect_vec();
    let across = Axis::around(series.iter().flatten().map(|point| point.0), x.logarithmic, x.unit);
    let up = Axis::around(series.iter().flatten().map(|point| point.1), y.logarithmic, y.unit);
    let height = |share: f64| BOTTOM - share * (BOTTOM - TOP);
    let few = series.iter().map(Vec::len).sum::<usize>() <= FEW_POINTS;

    let ticks = up.ticks();
    let left = ticks.iter().map(|(_, label)| width(label)).fold(16.0, f64::max) + 10.0;
    let mut parts = across.across(TOP, BOTTOM);
    for (share, label) in ticks {
        parts.push(line("rule", (Share(0.0), height(share)), (Share(1.0), height(share))));
        parts.push(text("quiet end", Pixels(-8.0), height(share) + 4.0, &label));
    }
    parts.push(line("cut", (Share(0.0), BOTTOM), (Share(1.0), BOTTOM)));
    parts.push(text("", Pixels(-left), 14.0, &up.title(&clip::to_width(&y.label, 32))));
    parts.push(text("middle", Share(0.5), BOTTOM + 36.0, &across.title(&clip::to_width(&x.label, 32))));

    for (index, (points, (name, _))) in series.iter().zip(shown).enumerate() {
        // A line through two values at one x would suggest an order that they do not have.
        let joined = points.len() > 1 && points.iter().map(|point| point.0).tuple_windows().all(|(a, b)| a < b);
        let points = thinned(points, MOST_POINTS / series.len());
        if joined {
            let corners = points.iter().map(|&(x, y)| (STRETCH * across.share(x), height(up.share(y))));
            parts.push(stretched([path(&style("curve", index), outline(corners, join))]));
        }
        let dot = style("dot", index);
        for &(at, value) in points.iter().filter(|_| few || !joined) {
            let dot = circle(&dot, Share(across.share(at)), height(up.share(value)), if few { 3.0 } else { 1.5 });
            let tip = || format!("{name}: {} at {}", format::quantity(value, y.unit), format::quantity(at, x.unit));
            parts.push(if few { dot.tip(tip().trim_start_matches(": ")) } else { dot });
        }
    }

    let mut names = shown.iter().map(|(name, _)| name.as_str()).collect_vec();
    if names == [""] || names == [&y.label] {
        names.clear();
    }
    let (legend, end) = legend(&names, all.len() - shown.len(), BOTTOM + 42.0);
    chart(title, end, [left, 20.0]).with_children(parts).with_children(legend)
}

fn in_order(points: &[Point]) -> Vec<Point> {
    let finite = points.iter().copied().filter(|(x, y)| x.is_finite() && y.is_finite());
    finite.sorted_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1))).dedup().collect()
}

/// About `most` points: the two ends, and the lowest and highest of each run, so that no spike is lost.
fn thinned(points: &[Point], most: usize) -> Vec<Point> {
    let run = (2 * points.len()).div_ceil(most).max(1);
    let extremes = points.chunks(run).filter_map(|run| run.iter().minmax_by(|a, b| a.1.total_cmp(&b.1)).into_option());
    let kept = extremes.flat_map(|(low, high)| [low, high]).chain(points.first()).chain(points.last());
    in_order(&kept.copied().collect_vec())
}

fn outline(corners: impl Iterator<Item = Point>, join: Join) -> String {
    let step = |(index, (x, y))| match (index, join, round(x), round(y)) {
        (0, _, x, y) => format!("M{x} {y}"),
        (_, Join::Straight, x, y) => format!("L{x} {y}"),
        (_, Join::Steps, x, y) => format!("H{x}V{y}"),
    };
    corners.enumerate().map(step).chain((join == Join::Steps).then(|| format!("H{STRETCH}"))).collect()
}

fn style(shape: &str, series: usize) -> String {
    format!("{shape} hue{}{}", series % HUES, if series < HUES { "" } else { " again" })
}

/// The legend under `top`, and where it ends. Short names go in two columns.
fn legend(names: &[&str], left_out: usize, top: f64) -> (Vec<Element>, f64) {
    let columns = if names.iter().all(|name| width(name) < 110.0) { 2 } else { 1 };
    let entry = |(index, name): (usize, &&str)| {
        let y = top + LEGEND_ROW * (index / columns + 1) as f64;
        let place = Element::new("svg", "").set("x", Share((index % columns) as f64 / 2.0));
        place.with_children([
            line(&style("curve", index), (Pixels(0.0), y - 4.0), (Pixels(22.0), y - 4.0)),
            circle(&style("dot", index), Pixels(11.0), y - 4.0, 3.0),
            text("", Pixels(28.0), y, &clip::to_width(name, 70)).tip(name),
        ])
    };
    let mut parts = names.iter().enumerate().map(entry).collect_vec();
    let mut end = top + LEGEND_ROW * names.len().div_ceil(columns) as f64;
    if left_out > 0 {
        end += LEGEND_ROW;
        parts.push(text("quiet", Pixels(0.0), end, &format!("and {left_out} more, not drawn")));
    }
    (parts, end + 6.0)
}
