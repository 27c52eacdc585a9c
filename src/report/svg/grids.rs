//! Arrays cut into blocks, side by side and to one scale.

use super::element::{Element, X::Pixels, path, picture, rect, round, text};
use crate::{
    base::format,
    report::{Grid, Split, clip},
};

const MOST_GRIDS: usize = 24;
const LONGEST_SIDE: f64 = 200.0;
const SHORTEST_SIDE: f64 = 24.0;
/// Cuts that are closer than this would merge into a solid, so they are drawn this far apart.
const FINEST: f64 = 3.0;
const TOP: f64 = 22.0;

/// A picture for each grid, so that they wrap on a narrow page.
pub fn draw(all: &[Grid]) -> Vec<Element> {
    let grids = &all[..all.len().min(MOST_GRIDS)];
    let scale = scale(grids.iter().flat_map(|grid| grid.shape));
    let sides = |grid: &Grid| [0, 1].map(|axis| Side::new(grid.shape[axis], grid.block[axis], scale));
    let rest = (all.len() > grids.len()).then(|| {
        let note = format!("and {} more, not drawn", all.len() - grids.len());
        picture("array", &note, TOP).set("width", LONGEST_SIDE).with_children([text("quiet", Pixels(0.0), 14.0, &note)])
    });
    grids.iter().map(|grid| one(grid, sides(grid), "")).chain(rest).collect()
}

pub fn draw_splits(splits: &[Split]) -> Vec<Element> {
    let scale = scale(splits.iter().flat_map(|split| split.shape));
    let draw = |&Split { ref label, shape, blocks }: &Split| {
        let block = [0, 1].map(|axis| shape[axis].div_ceil(blocks[axis]));
        let sides = [0, 1].map(|axis| Side::even(shape[axis], blocks[axis], scale));
        let is_even = (0..2).all(|axis| shape[axis].is_multiple_of(blocks[axis]));
        one(&Grid { label: label.clone(), shape, block }, sides, if is_even { "" } else { "up to " })
    };
    splits.iter().map(draw).collect()
}

fn scale(extents: impl Iterator<Item = u64>) -> f64 {
    LONGEST_SIDE / extents.max().unwrap_or(0).max(1) as f64
}

fn one(grid: &Grid, [down, across]: [Side; 2], qualifier: &str) -> Element {
    let rows = down.cuts().map(|y| format!("M1 {}h{}", round(TOP + y), round(across.length)));
    let columns = across.cuts().map(|x| format!("M{} {TOP}v{}", round(1.0 + x), round(down.length)));
    let area = |class, width, height| rect(class, Pixels(1.0), TOP, Pixels(width), height);
    let mut parts = vec![
        text("strong", Pixels(0.0), 14.0, &clip::to_width(&grid.label, 32)).tip(&grid.label),
        area("ground", across.length, down.length),
        area("read", across.step, down.step),
        path("cut", rows.chain(columns).collect::<String>()),
        area("cut", across.length, down.length),
    ];
    let notes = [
        Some(format!("{} in all", format::shape(&grid.shape))),
        Some(format!("{qualifier}{} a block", format::shape(&grid.block))),
        Some(format!("{} blocks", format::shape(&[down.blocks, across.blocks]))),
        (down.coarsened || across.coarsened).then(|| "finer than drawn".into()),
    ];
    let mut y = TOP + down.length + 2.0;
    for note in notes.into_iter().flatten() {
        y += 16.0;
        parts.push(text("quiet", Pixels(0.0), y, &note));
    }
    picture("array", &grid.label, y + 6.0).set("width", LONGEST_SIDE + 20.0).with_children(parts)
}

/// One axis of a grid, in pixels.
struct Side {
    length: f64,
    step: f64,
    blocks: u64,
    coarsened: bool,
}

impl Side {
    fn new(extent: u64, block: u64, scale: f64) -> Self {
        let extent = extent.max(1);
        let block = block.clamp(1, extent);
        let length = (extent as f64 * scale).max(SHORTEST_SIDE);
        let step = length * block as f64 / extent as f64;
        Self { length, step: step.max(FINEST), blocks: extent.div_ceil(block), coarsened: step < FINEST }
    }

    fn even(extent: u64, blocks: u64, scale: f64) -> Self {
        Self::new(blocks, 1, scale * extent as f64 / blocks as f64)
    }

    fn cuts(&self) -> impl Iterator<Item = f64> {
        (1..self.blocks).map(|index| index as f64 * self.step).take_while(|&at| at < self.length)
    }
}
