//! Rows of columns against a limit, such as the lines in each set of a cache.

use super::element::{
    Element,
    X::{Pixels, Share},
    chart, line, rect, text,
};
use crate::base::format::plural;

/// With more holders than this, neighbours share a column, which shows the highest of them.
const MOST_COLUMNS: usize = 128;
const HEIGHT: f64 = 90.0;
/// A column is cut off at this many times the limit, so that those under the limit can be told apart.
const TALLEST: u64 = 2;

pub fn draw(title: &str, holder: &str, unit: &str, limit: u64, rows: &[(String, Vec<u64>)]) -> Element {
    let height = |load: u64| HEIGHT * (load as f64 / (TALLEST * limit) as f64).min(1.0);
    let mut parts = Vec::new();
    let mut y = 18.0;
    for (name, loads) in rows {
        let bottom = y + 8.0 + HEIGHT;
        let most = loads.iter().copied().fold(0, u64::max);
        parts.extend([
            text("strong", Pixels(0.0), y, name),
            text("end", Share(1.0), y, &format!("up to {}; a {holder} holds {limit}", plural(most, unit))),
            rect("ground", Share(0.0), bottom - HEIGHT, Share(1.0), HEIGHT),
        ]);
        let per_column = loads.len().div_ceil(MOST_COLUMNS).max(1);
        let width = 1.0 / loads.len().div_ceil(per_column) as f64;
        for (column, shared) in loads.chunks(per_column).enumerate() {
            let (offset, &load) = shared.iter().enumerate().max_by_key(|&(_, load)| load).unwrap_or((0, &0));
            let class = if load > limit { "write" } else { "read" };
            let bar =
                rect(class, Share(column as f64 * width), bottom - height(load), Share(0.85 * width), height(load));
            let tip = format!("{holder} {}: {}", column * per_column + offset, plural(load, unit));
            parts.extend((load > 0).then(|| bar.tip(&tip)));
        }
        parts.extend([
            line("limit", (Share(0.0), bottom - height(limit)), (Share(1.0), bottom - height(limit))),
            text("quiet", Pixels(0.0), bottom + 14.0, &format!("{holder} 0")),
            text("quiet end", Share(1.0), bottom + 14.0, &format!("{holder} {}", loads.len().saturating_sub(1))),
        ]);
        y = bottom + 40.0;
    }
    parts.push(text("quiet", Pixels(0.0), y - 4.0, "Columns are cut off at twice the dashed limit."));
    chart(title, y + 4.0, [0.0, 0.0]).with_children(parts)
}
