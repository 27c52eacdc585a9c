//! Named amounts, one bar under another.

use super::element::{
    Element,
    X::{Pixels, Share},
    chart, line, rect, text,
};
use crate::{base::format, report::clip};

const MOST_BARS: usize = 40;
const ROW: f64 = 42.0;

pub fn draw(title: &str, unit: &str, bars: &[(String, f64)]) -> Element {
    let shown = &bars[..bars.len().min(MOST_BARS)];
    let longest = shown.iter().map(|bar| bar.1).filter(|value| value.is_finite()).fold(f64::MIN_POSITIVE, f64::max);
    let mut parts = Vec::new();
    let mut y = 18.0;
    for (name, value) in shown {
        let share = if value.is_nan() { 0.0 } else { (value / longest).clamp(0.0, 1.0) };
        let amount = if unit == "share" { format::percent(*value) } else { format::quantity(*value, unit) };
        parts.extend([
            text("", Pixels(0.0), y, &clip::to_width(name, 32)).tip(name),
            text("end", Share(1.0), y, &amount),
            line("rule", (Share(0.0), y + 20.5), (Share(1.0), y + 20.5)),
            rect("read", Share(0.0), y + 6.0, Share(share), 14.0),
        ]);
        y += ROW;
    }
    if bars.len() > shown.len() {
        parts.push(text("quiet", Pixels(0.0), y, &format!("and {} more, not drawn", bars.len() - shown.len())));
        y += ROW / 2.0;
    }
    chart(title, y - 14.0, [0.0, 0.0]).with_children(parts)
}
