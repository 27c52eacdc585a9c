//! Processors against time, with a block for each run of a job.

use std::ops::Range;

use itertools::Itertools;

use super::{
    axis::Axis,
    element::{
        Element,
        X::{Pixels, Share},
        chart, line, rect, text, width,
    },
};
use crate::{
    base::format,
    report::{Block, Matrix, clip},
};

const MOST_BLOCKS: usize = 1200;
const HUES: usize = 8;
const LONG_UNITS: [(f64, &str); 3] = [(86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes")];
const TOP: f64 = 30.0;
const HEIGHT: f64 = 320.0;
/// The width, in pixels, for which to choose the blocks that hold their labels. On less, the labels are cropped.
const USUAL_WIDTH: f64 = 880.0;
const LABEL_HEIGHT: f64 = 13.0;

pub fn draw(title: &str, matrix: &Matrix) -> Element {
    let Range { start, end } = matrix.during;
    let (size, unit) = LONG_UNITS.into_iter().find(|(size, _)| end - start >= 3.0 * size).unwrap_or((1.0, "seconds"));
    let time = Axis::between(start / size, end / size, unit);
    let y = |row: u64| TOP + HEIGHT * (1.0 - row as f64 / matrix.rows as f64);
    let shown = &matrix.blocks[..matrix.blocks.len().min(MOST_BLOCKS)];
    let groups = shown.iter().map(|block| block.group.as_str()).unique().collect_vec();

    let mut parts = vec![rect("ground", Share(0.0), TOP, Share(1.0), HEIGHT)];
    parts.extend(time.across(TOP, TOP + HEIGHT));
    for row in (0..=4).map(|quarter| matrix.rows * quarter / 4).dedup() {
        parts.push(line("rule", (Pixels(-4.0), y(row)), (Share(1.0), y(row))));
        parts.push(text("quiet end", Pixels(-8.0), y(row) + 4.0, &row.to_string()));
    }
    for block in shown {
        let hue = groups.iter().position(|&group| group == block.group).unwrap_or(0) % HUES;
        parts.push(
            draw_block(block, &Axis::between(start, end, "seconds"), [y(block.rows.end), y(block.rows.start)])
                .set("class", format!("hue{hue}")),
        );
    }
    parts.extend(key(&groups, matrix));
    let left_out = matrix.blocks.len() - shown.len();
    let note = if left_out > 0 { format!(", and {left_out} later blocks are not drawn") } else { String::new() };
    parts.push(text("quiet middle", Share(0.5), TOP + HEIGHT + 36.0, &(time.title("time") + &note)));
    chart(title, TOP + HEIGHT + 42.0, [width(&matrix.rows.to_string()) + 12.0, 24.0]).with_children(parts)
}

fn draw_block(block: &Block, time: &Axis, [top, bottom]: [f64; 2]) -> Element {
    let across = |during: &Range<f64>| (time.share(during.start), time.share(during.end) - time.share(during.start));
    let area = |class, (x, share)| rect(class, Share(x), top, Share(share), (bottom - top).max(0.5));
    let (x, share) = across(&block.working);
    // A border would wash out a small block.
    let is_roomy = share * USUAL_WIDTH > 6.0 && bottom - top > 6.0;
    let mut parts = Vec::from_iter((block.working != block.during).then(|| area("block faint", across(&block.during))));
    parts.push(area(if is_roomy { "block parted" } else { "block" }, (x, share)));
    if bottom - top >= LABEL_HEIGHT && share * USUAL_WIDTH > 0.85 * width(&block.label) + 6.0 {
        let frame = Element::new("svg", "").set("x", Share(x)).set("width", Share(share));
        parts.push(frame.with_children([text("inside middle", Share(0.5), (top + bottom) / 2.0 + 4.0, &block.label)]));
    }
    let [lasts, from] = [block.during.end - block.during.start, block.during.start].map(format::duration);
    Element::new("g", "")
        .tip(&format!("{}: {lasts} from {from}", clip::to_weight(&block.label, 80)))
        .with_children(parts)
}

/// A swatch for each group that has a hue to itself, and one for the pale ends.
fn key(groups: &[&str], matrix: &Matrix) -> Vec<Element> {
    let named =
        groups.iter().take(HUES).enumerate().map(|(hue, group)| (format!("block hue{hue}"), clip::to_width(group, 14)));
    let has_overhead = matrix.blocks.iter().any(|block| block.working != block.during);
    let pale = has_overhead.then(|| ("dead faint".to_owned(), format!("pale: {}", matrix.overhead)));
    let mut x = 0.0;
    let mut parts = Vec::new();
    for (class, name) in named.chain(pale) {
        parts.push(rect(&class, Pixels(x), 6.0, Pixels(11.0), 11.0));
        parts.push(text("quiet", Pixels(x + 16.0), 16.0, &name));
        x += 24.0 + width(&name);
    }
    parts
}
