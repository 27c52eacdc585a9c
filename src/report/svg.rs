//! Pictures, as SVG to put inside a page. Their colours are the page's, in `templates/page.css`.
//!
//! Each picture has a bounded size, whatever it is given, and says what it leaves out.

mod axis;
mod bars;
mod curves;
mod element;
mod grids;
mod loads;
mod matrix;
mod replay;
mod ring;

use itertools::Itertools;

use self::curves::Join;
pub use self::replay::replay;
use super::{Figure, Plot, Scale};

pub fn figure(Figure { title, plot }: &Figure) -> String {
    match plot {
        Plot::Ring { slots, dead, used } => ring::draw(title, *slots, *dead, used).to_string(),
        Plot::Bars { unit, bars } => bars::draw(title, unit, bars).to_string(),
        Plot::Loads { holder, unit, limit, rows } => loads::draw(title, holder, unit, *limit, rows).to_string(),
        Plot::Curves { x, y, series } => curves::draw(title, [x, y], series, Join::Straight).to_string(),
        Plot::Matrix(blocks) => matrix::draw(title, blocks).to_string(),
        Plot::Grids(grids) => grids::draw(grids).iter().join(""),
        Plot::Splits(splits) => grids::draw_splits(splits).iter().join(""),
    }
}

/// A step chart: each point's value holds until the next point.
pub fn staircase(title: &str, scales: [&Scale; 2], points: Vec<(f64, f64)>) -> String {
    curves::draw(title, scales, &[(String::new(), points)], Join::Steps).to_string()
}

/// A picture with the words that go above it.
pub struct View {
    pub title: String,
    pub caption: String,
    pub svg: String,
}
