//! A window of a replay as a Gantt chart, with its messages and gauges.

use itertools::Itertools;

use super::{
    sheet::{Sheet, activity_key, length, moment},
    stems::Stems,
    window::Window,
};
use crate::{
    base::format,
    report::{
        Verdict, Verification, clip, lanes,
        svg::{
            View,
            element::{Element, X::Share, circle, line, rect, text, width},
        },
    },
    sim::{Mark, Timeline},
};

const TITLE: &str = "Timeline";
const MOST_MESSAGES: usize = 400;
/// Spans that overlap share their lane's height, in up to this many tiers.
const MOST_TIERS: usize = 4;
/// The least share of the width that a span takes, so that one of no length shows.
const THINNEST: f64 = 0.0015;
/// The chart's assumed width in pixels, which decides whether a label fits its span. A narrower page crops labels.
const USUAL_WIDTH: f64 = 880.0;
const LABEL_HEIGHT: f64 = 13.0;
const MOST_LABELS: usize = 300;

pub fn draw(verification: &Verification, timeline: &Timeline, window: &Window) -> View {
    let mut sheet = Sheet::new(verification, timeline, window.during.clone());
    let pitch = (640.0 / window.lanes.len() as f64).floor().clamp(3.0, 34.0);
    let height = (0.82 * pitch).floor();
    let by_lane = window.spans.iter().copied().into_group_map();
    let stems = timeline.is_coloured_by_name.then(|| Stems::new(window.spans.iter().map(|&(_, span)| span))).flatten();
    let mut labels = Vec::new();
    for (index, lane) in window.lanes.iter().enumerate() {
        sheet.parts.push(rect("ground", Share(0.0), sheet.y, Share(1.0), height));
        if index % (LABEL_HEIGHT / pitch).ceil() as usize == 0 {
            sheet.name("", sheet.y + height / 2.0, lane);
        }
        labels.extend(spans(
            &mut sheet,
            timeline,
            stems.as_ref(),
            by_lane.get(&index).map_or(&[], Vec::as_slice),
            height,
        ));
        sheet.y += pitch;
    }
    let messages = messages(&mut sheet, timeline, window, |lane| pitch * lane as f64 + height / 2.0);
    sheet.parts.extend(labels.into_iter().take(MOST_LABELS));
    let gauges = sheet.gauges(|name| {
        let changes = timeline.marks.iter().filter_map(|mark| match mark {
            Mark::Level { gauge, at, value, .. } if gauge == name => Some((*at, *value)),
            _ => None,
        });
        changes.sorted_by_key(|&(at, _)| at).collect()
    });

    let activities = window.spans.iter().filter_map(|(_, span)| match span {
        Mark::Span { activity, .. } => Some(*activity),
        _ => None,
    });
    let svg = sheet.finish(TITLE, &stems.map_or_else(|| activity_key(activities), |stems| stems.key()), 24.0);
    let caption = extent(verification, timeline, window).into_iter().chain([messages, gauges]).flatten().join(" ");
    View { title: TITLE.into(), caption, svg }
}

/// Draws one lane's spans, and returns the labels that fit in them.
fn spans(sheet: &mut Sheet, timeline: &Timeline, stems: Option<&Stems>, spans: &[&Mark], height: f64) -> Vec<Element> {
    let spans = spans.iter().sorted_by_key(|span| (span.during().start, span.during().end)).collect_vec();
    let (instants, lasting): (Vec<&Mark>, Vec<&Mark>) = spans.into_iter().partition(|span| span.during().is_empty());
    let tiers = lanes::tiers(lasting.iter().map(|span| span.during()));
    let tier_height = height / tiers.iter().max().map_or(1, |last| last + 1).min(MOST_TIERS) as f64;
    let lasting = lasting.into_iter().zip(tiers).map(|(span, tier)| (span, tier % MOST_TIERS, tier_height));

    let mut labels = Vec::new();
    for (span, tier, height) in lasting.chain(instants.into_iter().map(|span| (span, 0, height))) {
        let Mark::Span { activity, label, during, .. } = span else { continue };
        let (x, y) = (sheet.share(during.start), sheet.y + tier as f64 * height);
        let share = (sheet.share(during.end) - x).max(THINNEST);
        // A border would wash out a small span.
        let border = if share > 6.0 * THINNEST && height > 6.0 { " parted" } else { "" };
        let fill = stems.map_or(activity.name().into(), |stems| stems.class(label));
        let class = if during.is_empty() { "instant".into() } else { fill + border };
        sheet.parts.push(rect(&class, Share(x), y, Share(share), height).tip(&tip(timeline, label, span)));
        if height >= LABEL_HEIGHT && share * USUAL_WIDTH > 0.85 * width(label) + 6.0 {
            let frame = Element::new("svg", "").set("x", Share(x)).set("width", Share(share));
            labels.push(frame.with_children([text("inside middle", Share(0.5), y + height / 2.0 + 4.0, label)]));
        }
    }
    labels
}

/// Draws the messages, given how far down the middle of each lane is, and says how.
fn messages(sheet: &mut Sheet, timeline: &Timeline, window: &Window, depth: impl Fn(usize) -> f64) -> Option<String> {
    let (start, end) = (window.during.start, window.during.end);
    let top = sheet.top;
    let y = |lane: &str| window.lanes.get_index_of(lane).map(|lane| top + depth(lane));
    let within = timeline.marks.iter().filter_map(|mark| match mark {
        Mark::Message { from, to, label, during } if (during.start < end || window.whole) && during.end >= start => {
            Some((mark, label, y(from)?, y(to)?))
        }
        _ => None,
    });
    let within = within.collect_vec();
    let stride = within.len().div_ceil(MOST_MESSAGES).max(1);
    let class = if within.len() > MOST_MESSAGES / 4 { "message faint" } else { "message" };
    for &(mark, label, from, to) in within.iter().step_by(stride) {
        let during = mark.during();
        // A message that crosses the window's edge is cut there.
        let point = |at: u128, otherwise: f64| match at.clamp(start, end) {
            edge if edge == at => (Share(sheet.share(at)), otherwise),
            edge => {
                let way = (edge - during.start) as f64 / (during.end - during.start) as f64;
                (Share(sheet.share(edge)), from + way * (to - from))
            }
        };
        let (tail, head) = (point(during.start, from), point(during.end, to));
        sheet.parts.push(line(class, tail, head).tip(&tip(timeline, label, mark)));
        sheet.parts.extend((during.end <= end).then(|| circle(class, head.0, head.1, 1.5)));
    }
    match within.len() {
        0 => None,
        _ if stride == 1 => Some("A line is a message, with a dot where it arrives.".into()),
        all => Some(format!("A line is a message; of the {all} here, one in {stride} is drawn.")),
    }
}

fn tip(timeline: &Timeline, label: &str, mark: &Mark) -> String {
    let (clock, during) = (timeline.clock, mark.during());
    let (from, lasts) = (moment(clock, during.start), length(clock, during.end - during.start));
    format!("{}: {lasts} from {from}", clip::name_to_weight(label, 100))
}

/// What the picture shows, and what it leaves out.
fn extent(verification: &Verification, timeline: &Timeline, window: &Window) -> [Option<String>; 6] {
    let clock = timeline.clock;
    let (shown, all) = (length(clock, window.during.end - window.during.start), length(clock, timeline.overview.end));
    let skipped = verification.verdict == Verdict::Skipped;
    let part = match window.violation {
        _ if window.whole => format!("All {all} of the replay."),
        Some(at) => format!("{shown} around the first violation, at {}, of a replay of {all}.", moment(clock, at)),
        None => format!("The first {shown} of a replay of {all}."),
    };
    let untimed = verification.violations.iter().filter(|broken| broken.at.is_none()).map(|broken| broken.rule);
    let untimed = untimed.unique().join(", ");
    let instants = window.spans.iter().any(|(_, span)| span.during().is_empty());
    let left_out = |count: usize, noun| {
        (count > 0).then(|| format!("There is no room for {}.", format::plural(count as u64, &format!("more {noun}"))))
    };
    [
        Some(part),
        skipped.then(|| "It stopped there, at the limit on events.".into()),
        (!untimed.is_empty()).then(|| format!("These violations have no time, and are not marked: {untimed}.")),
        instants.then(|| "A tick is a span of no length.".into()),
        left_out(window.lanes_left_out, "lane"),
        left_out(window.spans_left_out, "span"),
    ]
}
