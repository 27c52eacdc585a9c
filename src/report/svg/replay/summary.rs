//! A whole replay at a glance: how busy the lanes were, and how high the gauges.

use itertools::Itertools;

use super::{
    sheet::{Sheet, activity_key, length},
    window::Window,
};
use crate::{
    base::format,
    report::{
        Verification, lanes,
        svg::{
            View,
            element::{STRETCH, X::Share, path, rect, round, stretched, text},
        },
    },
    sim::{Activity, Clock, Timeline},
};

const TITLE: &str = "The whole replay";
/// With more lanes than this, neighbours share a row.
const MOST_ROWS: usize = 16;
const ROW_HEIGHT: f64 = 26.0;
const RIGHT_MARGIN: f64 = 88.0;

pub fn draw(verification: &Verification, timeline: &Timeline, window: &Window) -> View {
    let overview = &timeline.overview;
    let mut sheet = Sheet::new(verification, timeline, 0..overview.end.max(window.during.end));
    let periods = overview.periods().filter(|period| !period.is_empty()).collect_vec();
    let names = Vec::from_iter(lanes::in_order(overview.lanes.keys().map(String::as_str)));
    let per_row = names.len().div_ceil(MOST_ROWS).max(1);
    let mut activities = Vec::new();
    let (whole, shares) = match timeline.clock {
        Clock::Slots { .. } => {
            ("of slots", "A slot counts in full even if its work ends early, so the shares exceed the busy share.")
        }
        Clock::Picoseconds => ("in use", "The shares are of this replay from its start to its end."),
    };

    for names in names.chunks(per_row) {
        let lanes = names.iter().map(|&name| &overview.lanes[name]).collect_vec();
        let busy = |activity| lanes.iter().map(|lane| lane.busy(activity)).sum::<f64>();
        let bottom = sheet.y + ROW_HEIGHT;
        // Each area holds those before it too, and they are painted from the last.
        let area = |activity: Activity| {
            let steps = periods.iter().enumerate().map(|(index, period)| {
                let ticks: f64 = lanes.iter().flat_map(|lane| &lane.0[index][..=activity as usize]).sum();
                let share = ticks / (period.end - period.start) as f64 / lanes.len() as f64;
                (sheet.x(period.start), round(bottom - ROW_HEIGHT * share.min(1.0)))
            });
            let steps = steps.dedup_by(|a, b| a.1 == b.1).map(|(x, y)| format!("H{x}V{y}")).join("");
            path(activity.name(), format!("M0 {bottom}{steps}H{STRETCH}V{bottom}"))
        };
        let present = Activity::ALL.into_iter().filter(|&activity| busy(activity) > 0.0).collect_vec();
        let areas = stretched(present.iter().rev().copied().map(area));
        let share = present.iter().copied().map(busy).sum::<f64>() / overview.end.max(1) as f64 / lanes.len() as f64;
        let note = text("quiet", Share(1.0), bottom - 9.0, &format!("{} {whole}", format::percent(share.min(1.0))))
            .set("dx", 8);
        sheet.parts.extend([rect("ground", Share(0.0), sheet.y, Share(1.0), ROW_HEIGHT), areas, note]);
        sheet.name("", bottom - ROW_HEIGHT / 2.0, &row_name(names));
        sheet.y = bottom + 6.0;
        activities.extend(present);
    }
    let gauges =
        sheet.gauges(|name| periods.iter().map(|period| period.start).zip(overview.gauges[name].peaks()).collect());

    let (from, to) = (sheet.share(window.during.start), sheet.share(window.during.end));
    let frame = rect("window", Share(from), sheet.top - 3.0, Share((to - from).max(0.002)), sheet.y - sheet.top + 6.0);
    sheet.parts.push(frame);
    let period = length(timeline.clock, periods.first().map_or(0, |period| period.end));
    let and_peaks = if overview.gauges.is_empty() { "" } else { ", and each gauge's peak" };
    let caption = [
        Some(format!("How much each lane is in use{and_peaks}, in steps of {period}. The frame is the window above.")),
        Some(shares.into()),
        (per_row > 1).then(|| format!("A row is the mean of {per_row} lanes.")),
        gauges,
        overview.partial.then(|| "Some lanes or gauges are left out.".into()),
    ];
    let svg = sheet.finish(TITLE, &activity_key(activities.into_iter()), RIGHT_MARGIN);
    View { title: TITLE.into(), caption: caption.into_iter().flatten().join(" "), svg }
}

/// `disk`, or for several lanes `node 16 – 31`.
fn row_name(names: &[&str]) -> String {
    let [first, .., last] = names else { return names.concat() };
    let stem = first.trim_end_matches(char::is_numeric);
    format!("{first} – {}", last.strip_prefix(stem).unwrap_or(last))
}
