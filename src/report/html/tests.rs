//! Pages and traces of made-up results, at the sizes and with the names that are hardest to show.

use std::ops::Range;

use rstest::rstest;
use serde_json::{Value, json};

use super::*;
use crate::{
    Problem,
    base::{exact::whole, metrics::Metrics},
    engine::Engine,
    kind::Options,
    report::{self, Figure, Grid, Plot, RingSlot, Verdict, Verification, trace},
    sim::{Activity, Log, Mark, Tick, Timeline},
};

const MICROSECOND: Tick = 1_000_000;

/// A real outcome, but with the replay that `play` logs.
fn replayed(play: impl Fn(&mut Log)) -> Outcome {
    let problem = Problem::from_yaml("{kind: disk-sweep, shape: [480, 560], variables: 5, depth: 2, kernel_time: 7.5}");
    let options = Options { engine: Some(Engine::Search), max_events: 0, ..Options::default() };
    let mut log = Log::new(0, Some(Timeline::new(TIMELINE_MARKS)));
    play(&mut log);
    if let Some(second_pass) = log.second_pass() {
        log = second_pass;
        play(&mut log);
    }
    let Log { events, violations, margins, timeline, .. } = log;
    let (verdict, reason, metrics) = (Verdict::Passed, None, Metrics::default());
    let verification = Some(Verification { verdict, reason, events, metrics, violations, margins, timeline });
    Outcome { verification, figures: Vec::new(), ..problem.unwrap().solve(&options).unwrap() }
}

fn span(log: &mut Log, lane: &str, label: &str, during: Range<Tick>) {
    log.mark(|| Mark::Span { lane: lane.into(), activity: Activity::Compute, label: label.into(), during });
}

fn message(log: &mut Log, [from, to]: [&str; 2], label: &str, during: Range<Tick>) {
    log.mark(|| Mark::Message { from: from.into(), to: to.into(), label: label.into(), during });
}

fn curves(logarithmic: bool, series: Vec<(String, Vec<(f64, f64)>)>) -> Figure {
    let scale = |label: &str, unit| Scale { label: label.into(), unit, logarithmic };
    Figure {
        title: "Scaling".into(),
        plot: Plot::Curves { x: scale("nodes", "nodes"), y: scale("time", "seconds"), series },
    }
}

#[track_caller]
fn assert_drawable(html: &str) {
    for flaw in ["NaN", "\"inf", "-inf", "width=\"-", "height=\"-"] {
        assert!(!html.contains(flaw), "{flaw} in {}", &html[html.find(flaw).unwrap_or(0)..][..20]);
    }
}

fn events(outcome: &Outcome) -> (Vec<Value>, Value) {
    let mut text = Vec::new();
    trace::write(outcome, &mut text).unwrap();
    let trace: Value = serde_json::from_slice(&text).unwrap();
    (trace["traceEvents"].as_array().unwrap().clone(), trace["otherData"].clone())
}

#[rstest]
fn the_largest_page_is_under_two_megabytes_and_names_stay_text(#[values(16, 5000)] lanes: usize) {
    let name = |index: usize| format!("{index}<script>\u{1b}{}", "\"&".repeat(50));
    let mut outcome = replayed(|log| {
        let mut random = fastrand::Rng::with_seed(1);
        for index in 0..60_000 {
            let (lane, at) = (name(index % lanes), (index / lanes) as Tick * MICROSECOND);
            let (activity, during) = (Activity::ALL[random.usize(..4)], at..at + random.u128(..MICROSECOND));
            log.mark(|| Mark::Span { lane: lane.clone(), activity, label: name(index), during: during.clone() });
            log.mark(|| Mark::Level { gauge: name(index % 20), unit: "bytes", at, value: random.u128(..) >> 70 });
            message(log, [&lane, &name(random.usize(..lanes))], &name(0), during);
        }
        log.violation("collision", Some(5 * MICROSECOND), || name(0).repeat(1000));
    });
    let names = || (0..2000).map(name);
    let used = names().zip(0..).map(|(label, slot)| RingSlot { slot, activity: Activity::Read, label }).collect();
    let plots = [
        Plot::Ring { slots: 2000, dead: 0.1, used },
        Plot::Bars { unit: "bytes", bars: names().map(|name| (name, 1.0)).collect() },
        Plot::Grids(names().map(|label| Grid { label, shape: [u64::MAX; 2], block: [1; 2] }).collect()),
        curves(false, names().map(|name| (name, (0..300).map(|y| (1.0, y.into())).collect())).collect()).plot,
    ];
    outcome.figures = plots.map(|plot| Figure { title: name(0), plot }).into();
    outcome.summary = names().map(|name| Line::new(&name, name.repeat(10))).collect();
    let row = |name| json!({"name": name}).as_object().unwrap().clone();
    outcome.tables = vec![report::Table { key: "scaling", rows: names().map(row).collect() }];
    outcome.subject.name = Some(name(0));
    outcome.subject.resolved = json!({"tasks": names().take(320).collect_vec()});
    outcome.scheme = json!(names().take(320).collect_vec());

    let html = super::outcome(&outcome);
    assert!(!html.contains("Too long for this page"), "the listings should count toward the size");
    assert!(html.len() < 2_000_000, "{}", html.len());
    assert!(!html.contains("<script") && !html.contains('\u{1b}') && !html.contains("\"&\""));
    assert!(html.contains("0&#60;script&#62;\\u{1b}&#34;&#38;"));
    assert_drawable(&html);
}

#[test]
fn a_late_violation_is_drawn_with_the_spans_around_it() {
    let outcome = replayed(|log| {
        (0..200_000).for_each(|at| span(log, "disk", &format!("step {at}"), at..at + 1));
        log.violation("memory", Some(150_000), || "too full".into());
    });
    let html = super::outcome(&outcome);
    assert!(["step 149990:", "step 150000:", "step 150010:"].iter().all(|step| html.contains(step)));
    assert!(!html.contains("step 10:"));
    assert_eq!(html.matches("class=\"violation\"").count(), 2, "once in the window and once in the summary");
    assert_eq!(events(&outcome).1["truncated"], true);
}

#[rstest]
#[case::no_length(0..0)]
#[case::backwards(Range { start: 9, end: 3 })]
#[case::end_of_time(Tick::MAX - 1..Tick::MAX)]
#[case::all_of_time(0..Tick::MAX)]
fn spans_at_one_odd_moment_are_drawn(
    #[case] during: Range<Tick>,
    #[values(1, 500)] count: usize,
    #[values(None, Some(Tick::MAX))] violation: Option<Tick>,
) {
    let outcome = replayed(|log| {
        (0..count).for_each(|_| span(log, "node 0", "task", during.clone()));
        message(log, ["node 0", "node 1"], "data", during.clone());
        log.violation("overlap", violation, String::new);
    });
    let html = super::outcome(&outcome);
    assert!(html.contains("<title>task: "));
    assert_drawable(&html);
    assert_eq!(events(&outcome).0.iter().filter(|event| event["name"] == "task").count(), count);
}

#[rstest]
#[case::none(vec![], 0, false)]
#[case::one(vec![(3.0, 3.0)], 1, false)]
#[case::zeros(vec![(0.0, 0.0), (1.0, 0.0)], 2, true)]
#[case::unsorted(vec![(3.0, 1.0), (1.0, 1.0), (2.0, 1.0)], 3, true)]
#[case::repeated(vec![(1.0, 1.0), (1.0, 2.0), (2.0, 9.0)], 3, false)]
#[case::not_finite(vec![(1.0, f64::NAN), (f64::INFINITY, 1.0), (2.0, 2.0)], 1, false)]
#[case::extremes(vec![(f64::MIN, 1e-300), (f64::MAX, 1e300)], 2, true)]
fn curves_take_any_points(
    #[case] points: Vec<(f64, f64)>,
    #[case] dots: usize,
    #[case] joined: bool,
    #[values(false, true)] logarithmic: bool,
) {
    let svg = svg::figure(&curves(logarithmic, vec![(String::new(), points)]));
    assert_eq!((svg.matches("<circle").count(), svg.contains("<path")), (dots, joined));
    assert_drawable(&svg);
}

#[test]
fn a_thinned_curve_keeps_its_spike() {
    let points = (0..100_000).map(|x| (f64::from(x), if x == 54_321 { 10.0 } else { 0.0 })).collect();
    let svg = svg::figure(&curves(false, vec![(String::new(), points)]));
    assert!(svg.len() < 30_000 && svg.contains("L517.3 39.5"), "{svg}");
}

#[rstest]
#[case(94, ">6%<")]
#[case(95, ">5%, binding<")]
#[case(100, ">none, binding<")]
#[case(150, ">broken, 50% over<")]
fn a_rule_is_spare_binding_or_broken(#[case] need: u64, #[case] mark: &str) {
    let outcome = replayed(|log| _ = log.margin("memory", whole(need), whole(100), "bytes"));
    assert!(super::outcome(&outcome).contains(mark));
}

#[test]
fn a_trace_has_a_thread_for_each_overlap_and_a_flow_for_each_message() {
    let (events, _) = events(&replayed(|log| {
        span(log, "a&b\"", "second", MICROSECOND..3 * MICROSECOND);
        span(log, "a&b\"", "first", 0..2 * MICROSECOND);
        message(log, ["a&b\"", "c"], "data", 3 * MICROSECOND..9 * MICROSECOND / 2);
    }));
    let thread = |event: &Value| {
        let naming = events.iter().find(|other| other["name"] == "thread_name" && other["tid"] == event["tid"]);
        naming.unwrap()["args"]["name"].clone()
    };
    let timed = events.iter().filter(|event| event["ph"] != "M");
    let timed = timed.map(|event| json!([event["ph"], thread(event), event["ts"], event["dur"], event["id"]]));
    let expected = json!([
        ["X", "a&b\"", 0.0, 2.0, null],
        ["X", "a&b\" (2)", 1.0, 2.0, null],
        ["X", "a&b\" sends", 3.0, 1.5, null],
        ["s", "a&b\" sends", 3.0, null, 2],
        ["X", "c receives", 4.5, 0.0, null],
        ["f", "c receives", 4.5, null, 2],
    ]);
    assert_eq!(Value::from_iter(timed), expected);
}
