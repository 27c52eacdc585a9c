//! A scheme in words and pictures.

use super::{
    problem::{Problem, Scheme},
    steps,
};
use crate::{
    base::{
        format::{self, number, percent, plural},
        metrics::Metrics,
    },
    report::{Figure, Line, Plot},
};

const LATENCY_TERMS: [(&str, &str); 3] =
    [("latency_dead_area", "dead area"), ("latency_line_change", "line changes"), ("latency_last_line", "last line")];

pub fn summary(problem: &Problem, scheme: &Scheme, metrics: &Metrics) -> Vec<Line> {
    let Scheme { period_slots, joined_tracks, group_edges, slot_segments, block_tiles } = *scheme;
    let blocks = [0, 1].map(|axis| problem.tiles()[axis].div_ceil(block_tiles[axis]));
    let mut lines = vec![
        Line::new(
            "scheme",
            format!(
                "{} blocks of {} tiles, one every {period_slots} slots, with edges in groups of {group_edges}",
                format::shape(&blocks),
                format::shape(&block_tiles)
            ),
        ),
        Line::new(
            "",
            format!(
                "{} slots of {} around {}",
                group_edges * period_slots - 1,
                plural(slot_segments, "segment"),
                if joined_tracks == 1 { "one track".into() } else { format!("{joined_tracks} joined tracks") }
            ),
        ),
    ];
    lines.extend(costs(problem, metrics));
    lines
}

/// A line for each figure that there is. A rejected scheme may lack some.
fn costs(problem: &Problem, metrics: &Metrics) -> Vec<Line> {
    let get = |name| metrics.approx(name);
    let time = get("time_revolutions").map(|time| {
        let seconds = get("time_seconds").map_or(String::new(), |seconds| format!(" ({})", format::duration(seconds)));
        Line::new("time", format!("{}{seconds} a sweep", format::quantity(time, "revolutions")))
    });
    let processor = get("real_period").map(|period| {
        let busy = get("busy_share").map_or(String::new(), |share| format!("busy {} of the time; ", percent(share)));
        let (period, kernel) = (number(period, 4), number(crate::base::exact::approx(&problem.kernel_time), 6));
        Line::new(
            "processor",
            format!("{busy}a block's period is {period} reading times, and the kernel needs {kernel}"),
        )
    });
    // The report's terms overlap a little, and pass 100% where a block lies mostly outside the mesh.
    let latency = get("latency").filter(|&latency| latency <= 1.0).map(|latency| {
        let terms =
            LATENCY_TERMS.iter().filter_map(|&(metric, term)| Some(format!("{term} {}", percent(get(metric)?))));
        Line::new("latency", format!("{}: {}", percent(latency), itertools::join(terms, ", ")))
    });
    let memory = get("peak_memory_bytes").map(|peak| {
        Line::new("memory", format!("{} of {}", format::bytes(peak), format::bytes(problem.memory as f64)))
    });
    let disk = get("tracks")
        .map(|tracks| Line::new("disk", format!("{tracks} of {}", plural(problem.machine.disk.tracks.0, "track"))));
    [time, processor, latency, memory, disk].into_iter().flatten().collect()
}

pub fn figures(problem: &Problem, scheme: &Scheme, metrics: &Metrics) -> Vec<Figure> {
    let mut figures = vec![Figure { title: "The slots around the disk".into(), plot: steps::ring(problem, scheme) }];
    let bar = |&(metric, term): &(&str, &str)| Some((term.to_owned(), metrics.approx(metric)?));
    if let Some(bars) = LATENCY_TERMS.iter().map(bar).collect() {
        figures.push(Figure {
            title: "Where the latency goes, in percent of the time".into(),
            plot: Plot::Bars { unit: "share", bars },
        });
    }
    figures
}
