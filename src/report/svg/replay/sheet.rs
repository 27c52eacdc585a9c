//! Rows that share an axis of time, with the violations marked across them.

use std::{cmp::Reverse, ops::Range};

use itertools::Itertools;

use crate::{
    base::{
        exact::{PICOS_PER_SECOND, approx, whole},
        format,
    },
    report::{
        Verification, clip,
        svg::{
            axis::Axis,
            element::{
                Element, STRETCH,
                X::{Pixels, Share},
                chart, key, line, path, rect, round, stretched, text, width,
            },
        },
    },
    sim::{Activity, Clock, Margin, Tick, Timeline, Violation},
};

const MOST_GAUGES: usize = 6;
const GAUGE_HEIGHT: f64 = 56.0;
/// A gauge is drawn in this many columns, however often it changes.
const GAUGE_COLUMNS: f64 = 500.0;
const NAMED_VIOLATIONS: usize = 4;
const NAME_CHARACTERS: usize = 22;
const TEXT_ROW: f64 = 15.0;

pub struct Sheet<'a> {
    verification: &'a Verification,
    timeline: &'a Timeline,
    during: Range<Tick>,
    /// The violations within `during`, earliest first.
    violations: Vec<(Tick, &'a Violation)>,
    margin: f64,
    pub top: f64,
    /// Where the next row goes.
    pub y: f64,
    pub parts: Vec<Element>,
}

impl<'a> Sheet<'a> {
    pub fn new(verification: &'a Verification, timeline: &'a Timeline, during: Range<Tick>) -> Self {
        let timed = verification.violations.iter().filter_map(|violation| Some((violation.at?, violation)));
        let within = timed.filter(|(at, _)| (during.start..=during.end).contains(at));
        let violations = within.sorted_by_key(|&(at, _)| at).collect_vec();
        let names = violations.iter().unique_by(|(_, violation)| violation.rule).take(NAMED_VIOLATIONS).count();
        let top = 8.0 + TEXT_ROW * names as f64;
        Self { verification, timeline, during, violations, margin: 24.0, top, y: top, parts: Vec::new() }
    }

    /// How far across a moment lies, from 0 to 1.
    pub fn share(&self, moment: Tick) -> f64 {
        let Range { start, end } = self.during;
        (moment.min(end).saturating_sub(start)) as f64 / (end - start).max(1) as f64
    }

    /// The same for a path.
    pub fn x(&self, moment: Tick) -> f64 {
        round(STRETCH * self.share(moment))
    }

    /// Writes in the left margin, centred on `y`.
    pub fn name(&mut self, class: &str, y: f64, name: &str) {
        let short = clip::to_width(name, NAME_CHARACTERS);
        self.margin = self.margin.max(width(&short) + 10.0);
        let label = text(&format!("end {class}"), Pixels(-8.0), y + 4.0, &short);
        self.parts.push(if short == name { label } else { label.tip(name) });
    }

    /// Adds a row for each of the highest gauges, given its changes in order, and says what it left out.
    pub fn gauges(&mut self, changes: impl Fn(&str) -> Vec<(Tick, u128)>) -> Option<String> {
        let gauges = &self.timeline.overview.gauges;
        let highest = (0..gauges.len()).sorted_by_cached_key(|&index| Reverse(gauges[index].peak())).take(MOST_GAUGES);
        for (name, gauge) in highest.sorted().filter_map(|index| gauges.get_index(index)) {
            self.gauge(name, gauge.unit, gauge.peak(), &changes(name));
        }
        (gauges.len() > MOST_GAUGES)
            .then(|| format!("Of {} gauges, the {MOST_GAUGES} highest are drawn.", gauges.len()))
    }

    fn gauge(&mut self, name: &str, unit: &str, peak: u128, changes: &[(Tick, u128)]) {
        let is_ours = |margin: &&Margin| margin.rule == name && margin.unit == unit;
        let limit = self.verification.margins.iter().find(is_ours).map(|margin| &margin.limit);
        // A limit far above the peak would flatten the picture.
        let limit = limit.filter(|&limit| *limit <= whole(peak) * whole(2)).map(approx);
        let full = 1.1 * limit.unwrap_or(0.0).max(peak.max(1) as f64);
        let (top, bottom) = (self.y + 8.0, self.y + 8.0 + GAUGE_HEIGHT);
        let y = |value: f64| round(bottom - GAUGE_HEIGHT * value / full);

        self.parts.push(rect("ground", Share(0.0), top, Share(1.0), GAUGE_HEIGHT));
        self.name("", top + 10.0, name);
        self.name("quiet", top + 10.0 + TEXT_ROW, &format!("peak {}", format::quantity(peak as f64, unit)));
        let held = changes.partition_point(|&(at, _)| at <= self.during.start).saturating_sub(1);
        let changes = &changes[held..changes.partition_point(|&(at, _)| at <= self.during.end).max(held)];
        if let Some(&(first, _)) = changes.first() {
            let column = |&(at, _): &(Tick, u128)| (self.share(at) * GAUGE_COLUMNS) as u32;
            let step = |run: &[(Tick, u128)]| {
                let highest = run.iter().map(|&(_, value)| value).max().unwrap_or(0);
                let ends = [highest, run[run.len() - 1].1].into_iter().dedup();
                format!("H{}{}", self.x(run[0].0), ends.map(|value| format!("V{}", y(value as f64))).join(""))
            };
            let steps = changes.chunk_by(|a, b| column(a) == column(b)).map(step).join("");
            let outline = format!("M{} {bottom}{steps}H{STRETCH}V{bottom}", self.x(first));
            self.parts.push(stretched([path("level", outline)]));
        }
        if let Some(limit) = limit {
            self.parts.push(line("limit", (Share(0.0), y(limit)), (Share(1.0), y(limit))));
            self.name("quiet", top + 10.0 + 2.0 * TEXT_ROW, &format!("limit {}", format::quantity(limit, unit)));
        }
        self.y = bottom;
    }

    /// The picture, with a key to these classes and their names. `right` is its right margin.
    pub fn finish(self, title: &str, classes: &[(String, &str)], right: f64) -> String {
        let (Range { start, end }, clock, bottom) = (self.during.clone(), self.timeline.clock, self.y + 4.0);
        // Far into a replay, the moments of a short window differ only in their last digits.
        let origin = if start / 1000 > end - start { start } else { 0 };
        let (size, unit) = tick(clock);
        let axis = Axis::between((start - origin) as f64 * size, (end - origin).max(1) as f64 * size, unit);
        let label = match clock {
            _ if origin > 0 => axis.title(&format!("time after {}", moment(clock, origin))),
            Clock::Slots { seconds: Some(seconds) } => format!("time, in slots of {}", format::duration(seconds)),
            _ => axis.title("time"),
        };

        let (mut foot, last_row) = key(classes, 0.0, bottom + 38.0);
        foot.push(text("quiet end", Share(1.0), bottom + 38.0, &label));
        let mut named = Vec::new();
        for &(at, violation) in &self.violations {
            let (share, mut top) = (self.share(at), self.top);
            if named.len() < NAMED_VIOLATIONS && !named.contains(&violation.rule) {
                top = 4.0 + TEXT_ROW * named.len() as f64;
                named.push(violation.rule);
                let (class, gap) = if share > 0.75 { ("alarm end", -5) } else { ("alarm", 5) };
                foot.push(text(class, Share(share), top + 10.0, violation.rule).set("dx", gap));
            }
            foot.push(line("violation", (Share(share), top), (Share(share), bottom)).tip(&violation.message));
        }
        let chart = chart(title, last_row + 8.0, [self.margin, right]).with_children(axis.across(self.top, bottom));
        chart.with_children(self.parts).with_children(foot).to_string()
    }
}

pub fn activity_key(activities: impl Iterator<Item = Activity>) -> Vec<(String, &'static str)> {
    activities.sorted().dedup().map(|activity| (activity.name().into(), activity.name())).collect()
}

/// The size of a tick, in the unit in which time is shown.
fn tick(clock: Clock) -> (f64, &'static str) {
    match clock {
        Clock::Picoseconds => (1.0 / PICOS_PER_SECOND as f64, "seconds"),
        Clock::Slots { .. } => (1.0, "slots"),
    }
}

/// A length of time in words.
pub fn length(clock: Clock, ticks: Tick) -> String {
    let (size, unit) = tick(clock);
    let amount = ticks as f64 * size;
    // The axis counts in seconds too, where a summary would say minutes.
    if unit == "seconds" && amount >= 1.0 {
        format!("{} s", format::number(amount, 6))
    } else {
        format::quantity(amount, unit)
    }
}

/// A moment in words, with the digits to tell it from its neighbours.
pub fn moment(clock: Clock, at: Tick) -> String {
    match clock {
        Clock::Picoseconds if at >= PICOS_PER_SECOND => format!("{} s", format::number(at as f64 * tick(clock).0, 10)),
        Clock::Picoseconds => length(clock, at),
        Clock::Slots { .. } => format!("slot {at}"),
    }
}
