//! Published and hand-worked values, a scheme for each rule, and timetables that were tampered with.

use itertools::Itertools;
use rstest::rstest;

use super::*;
use crate::{
    base::exact::{Exact, whole},
    input::Document,
    kinds::disk_sweep::steps::{Side, orient, ring},
    report::Plot,
    sim::Timeline,
};

const EXAMPLE: &str = "shape: [720, 880], variables: 8, depth: 3, kernel_time: 6";
/// Ten lines of ten blocks of 5 × 5 tiles, so three groups a line at k = 4.
const SQUARE: &str = "shape: [400, 400], variables: 8, depth: 3, kernel_time: 6";
const BEST: Scheme = scheme([6, 1, 4, 52], [5, 5]);

const fn scheme([period_slots, joined_tracks, group_edges, slot_segments]: [u64; 4], block_tiles: [u64; 2]) -> Scheme {
    Scheme { period_slots, joined_tracks, group_edges, slot_segments, block_tiles }
}

fn problem(fields: &str) -> Problem {
    Problem::read(&Document::from_text("test", &format!("{{kind: disk-sweep, {fields}}}")).unwrap()).unwrap()
}

fn log() -> Log {
    Log::new(10_000_000, None)
}

fn run(fields: &str, scheme: &Scheme) -> (Metrics, Log) {
    let mut log = log();
    (replay(&problem(fields), scheme, &mut log).unwrap(), log)
}

fn rules(log: &Log) -> Vec<&'static str> {
    log.violations.iter().map(|violation| violation.rule).unique().collect()
}

#[test]
fn the_example_has_its_published_values() {
    let (metrics, log) = run(EXAMPLE, &BEST);
    assert_eq!(rules(&log), [""; 0]);
    assert_eq!(metrics.get("time_revolutions"), Some(&ratio(2610, 23)));
    assert_eq!(format!("{:.6}", metrics.approx("time_revolutions").unwrap()), "113.478261");
    assert_eq!(format!("{:.2}", metrics.approx("busy_share").unwrap()), "0.87");
    assert_eq!(metrics.get("match"), Some(&ratio(24, 100)));
    assert_eq!(metrics.get("time_seconds"), None);
    // Two blocks of 12,800 words, three groups of 3,840, and 1,472 for the kernel.
    assert_eq!(metrics.get("peak_memory_bytes"), Some(&whole(8 * 38_592)));
}

#[rstest]
#[case("R", scheme([5, 7, 15, 113], [60, 1]), "35.851351")]
#[case("RC", scheme([6, 1, 6, 34], [4, 5]), "46.814286")]
fn the_other_published_optima_pass(#[case] pattern: &str, #[case] scheme: Scheme, #[case] time: &str) {
    let fields = format!("shape: [480, 560], variables: 5, depth: 2, kernel_time: 7.5, sweeps: {pattern}");
    let (metrics, log) = run(&fields, &scheme);
    assert_eq!(rules(&log), [""; 0]);
    assert_eq!(format!("{:.6}", metrics.approx("time_revolutions").unwrap()), time);
}

#[test]
fn one_block_is_counted_by_hand() {
    let (metrics, log) = run("shape: [40, 40], variables: 8, depth: 3, kernel_time: 6", &BEST);
    assert_eq!(rules(&log), [""; 0]);
    assert_eq!(log.events, 2 * 5);
    // The block and its two groups lie at different positions.
    assert_eq!(metrics.get("tracks"), Some(&whole(1)));
    assert_eq!(metrics.get("peak_memory_bytes"), Some(&whole(8 * (12_800 + 2 * 3840 + 1472))));
    assert_eq!(metrics.get("time_revolutions"), Some(&ratio(23 + 11, 23)));
}

/// The values come from listing every buffer's and record's lifetime, and overlaying the lists.
#[rstest]
#[case::example([720, 880], "R", 308_736, 28)]
#[case::a_fourth_group_on_long_lines([200, 1360], "R", 339_456, 13)]
#[case::turning([400, 400], "RC", 388_608, 11)]
#[case::both_modes([400, 880], "RRC", 388_608, 18)]
fn memory_and_tracks_are_counted(
    #[case] shape: [u64; 2],
    #[case] pattern: &str,
    #[case] bytes: u64,
    #[case] tracks: u64,
) {
    let (metrics, _) =
        run(&format!("shape: {shape:?}, variables: 8, depth: 3, kernel_time: 6, sweeps: {pattern}"), &BEST);
    assert_eq!(metrics.get("peak_memory_bytes"), Some(&whole(bytes)));
    assert_eq!(metrics.get("tracks"), Some(&whole(tracks)));
}

#[test]
fn a_revolution_gives_seconds() {
    let (metrics, _) = run(&format!("{EXAMPLE}, machine: {{disk: {{revolution: 46 ms}}}}"), &BEST);
    assert_eq!(metrics.get("time_seconds"), Some(&ratio(522, 100)));
}

/// The report's time, L_R and L_RL for one sweep on the ILLIAC IV.
fn closed_forms(problem: &Problem, scheme: &Scheme, number: usize) -> [Exact; 3] {
    let sweep = Sweep::new(problem, scheme, number);
    let [period, t, k, b] =
        [scheme.period_slots, scheme.joined_tracks, scheme.group_edges, scheme.slot_segments].map(whole);
    let [lines, l, across, along] = [sweep.lines, sweep.groups, sweep.across, sweep.along].map(whole);
    let [x, y] = orient(sweep.direction, problem.tiles()).map(whole);
    let (lap, f) = (&k * &period - whole(1), y / along);
    let turn = &period * whole(u8::from(Sweep::new(problem, scheme, number + 1).transposed));
    let wait = (((&lines - whole(2)) * &period + &l + turn) / &lap).ceil();
    // A lone line is charged at least its own kernels' slots.
    let usual_slots = &l * &lap + &period;
    let slots = if sweep.lines == 1 { usual_slots.max(&period * whole(sweep.blocks)) } else { usual_slots };
    let laps = (&slots / &lap).floor();
    let line = &laps * whole(1200) * &t + (&slots - laps * &lap) * &b;
    [
        t * (&lines * &l + wait + (whole(2) * &period - whole(1)) / lap),
        &b * (slots - &period * &f) / &line,
        period * b * f / line * (whole(1) - x / (across * lines)),
    ]
}

#[test]
fn any_scheme_is_counted_as_the_closed_forms_say() {
    let mut random = fastrand::Rng::with_seed(311);
    let mut timed = 0;
    for _ in 0..400 {
        let [rows, columns] = [(); 2].map(|()| random.choice([8, 60, 300, 700]).unwrap() - random.u64(..8));
        let pattern = random.choice(["R", "C", "RR", "RC", "CR", "RRC", "RRCC"]).unwrap();
        let problem =
            problem(&format!("shape: [{rows}, {columns}], variables: 2, depth: 2, kernel_time: 1, sweeps: {pattern}"));
        let scheme =
            scheme([5..12, 1..4, 4..9, 1..60].map(|range| random.u64(range)), [(); 2].map(|()| random.u64(1..12)));
        let mut log = log();
        let metrics = replay(&problem, &scheme, &mut log).unwrap();
        let is_timed = !rules(&log).iter().any(|rule| ["track-fit", "kernel-overrun"].contains(rule));
        timed += u32::from(is_timed);
        let forms = (0..pattern.len()).map(|number| closed_forms(&problem, &scheme, number)).collect_vec();
        for (term, name) in ["time_revolutions", "latency_line_change", "latency_last_line"].into_iter().enumerate() {
            let mean = forms.iter().map(|sweep| &sweep[term]).sum::<Exact>() / whole(forms.len());
            assert_eq!(metrics.get(name), is_timed.then_some(&mean), "{name} of {scheme:?} for {problem:?}");
        }
        assert!(
            !rules(&log).contains(&"wrong-record") && !rules(&log).contains(&"stale-record"),
            "{:?}",
            log.violations
        );
    }
    assert!(timed > 150, "{timed} schemes kept to their timetable");
}

#[rstest]
#[case(5, &[1, 5, 6, 10])]
#[case(6, &[1, 3, 6, 7, 9])]
#[case(9, &[1, 3, 5, 6, 9, 10])]
#[case(13, &[1, 3, 5, 6, 7, 8, 9, 10])]
fn full_lines_collide_as_in_the_reports_table(#[case] period: u64, #[case] acceptable: &[u64]) {
    let passes = |groups: &u64| {
        let fields = format!("shape: [64, {}], variables: 1, depth: 1, kernel_time: 1", 8 * (5 * groups - 2));
        !rules(&run(&fields, &scheme([period, 1, 5, 10], [1, 1])).1).contains(&"collision")
    };
    assert_eq!((1..=10).filter(passes).collect_vec(), acceptable);
}

#[rstest]
#[case::block([400, 400], 3, "1", scheme([6, 1, 4, 51], [5, 5]), &["block-fit"], "needs 12800 words")]
#[case::track([400, 400], 3, "1", scheme([6, 1, 4, 53], [5, 5]), &["track-fit"], "needs 1219 segments")]
#[case::joins([80, 80], 3, "1", scheme([6, 6, 4, 313], [5, 5]), &["track-fit"], "the dead area has 1")]
#[case::group([400, 400], 11, "1", BEST, &["edge-fit"], "needs 14080 words")]
#[case::place([400, 400], 10, "1, sweeps: RC, memory: 2 MiB", BEST, &["edge-address"], "its place in a slot has 12")]
#[case::switch([80, 80], 3, "1, sweeps: RC", scheme([6, 1, 4, 6], [1, 1]), &["edge-address"], "the heads need 3")]
#[case::across([80, 400], 9, "1", scheme([6, 1, 4, 52], [1, 5]), &["depth"], "as wide as 8")]
#[case::along([400, 80], 6, "1", scheme([6, 1, 4, 52], [5, 1]), &["depth"], "at most 5")]
#[case::slow([400, 400], 3, "6.25", BEST, &["kernel-overrun"], "real period of 6.24")]
#[case::overlap([80, 2960], 3, "1", BEST, &["collision", "kernel-overrun"], "while the kernel on block 74 of line 1")]
#[case::collision([400, 240], 3, "1", BEST, &["collision"], "collides with the ")]
#[case::the_reports_fault([80, 1520], 3, "1", scheme([5, 1, 4, 52], [5, 5]), &["collision"], "lower group 10")]
#[case::memory([400, 400], 3, "1, memory: 301 KiB", BEST, &["memory"], "to 301.5 KiB; the limit is 301 KiB")]
#[case::capacity([400, 400], 3, "1", scheme([6, 8, 4, 400], [5, 5]), &["disk-capacity"], "the disk has 48")]
#[case::latency([400, 400], 3, "1, max_latency: 0.1", BEST, &["max-latency"], "the limit is 0.1")]
#[case::several([400, 240], 3, "7, memory: 1 KiB", scheme([6, 1, 4, 51], [5, 5]), &["block-fit", "collision", "kernel-overrun", "memory"], "")]
fn a_broken_rule_is_named(
    #[case] shape: [u64; 2],
    #[case] depth: u64,
    #[case] rest: &str,
    #[case] scheme: Scheme,
    #[case] broken: &[&str],
    #[case] says: &str,
) {
    let (_, log) = run(&format!("shape: {shape:?}, variables: 8, depth: {depth}, kernel_time: {rest}"), &scheme);
    let messages = log.violations.iter().map(|violation| &violation.message).join("\n");
    assert_eq!(rules(&log), broken, "{messages}");
    assert!(messages.contains(says), "{messages}");
}

const READ_UPPER: Action = Action::ReadGroup(Side::Upper);
const WRITE_UPPER: Action = Action::WriteGroup(Side::Upper);
const KERNEL: Action = Action::Kernel { slots: 6 };
/// Line 3 reads its upper edges from place 3.
const READ_EDGE: Action = Action::ReadEdge { side: Side::Upper, place: 3 };
const LAP: i128 = 23;

enum Tamper {
    Drop,
    Repeat,
    Move(i128),
    Become(Action),
}

#[rstest]
#[case::block_read_dropped("R", 0, Action::ReadBlock, 1, Tamper::Drop, "missing-input")]
#[case::next_block_late("R", 0, Action::ReadBlock, 2, Tamper::Move(4), "missing-input")]
#[case::group_read_dropped("R", 1, READ_UPPER, 2, Tamper::Drop, "missing-input")]
#[case::edge_read_dropped("RC", 1, READ_EDGE, 2, Tamper::Drop, "missing-input")]
#[case::kernel_dropped("R", 0, KERNEL, 1, Tamper::Drop, "early-write")]
#[case::kernel_cut_short("R", 0, KERNEL, 1, Tamper::Become(Action::Kernel { slots: 5 }), "kernel-overrun")]
#[case::read_moved("R", 0, READ_UPPER, 2, Tamper::Move(-6), "wrong-record")]
#[case::edge_read_moved("RC", 0, READ_EDGE, 2, Tamper::Move(1), "wrong-record")]
#[case::write_moved("R", 0, Action::WriteBlock, 2, Tamper::Move(2), "wrong-record")]
#[case::write_moved_before_a_turn("RC", 1, WRITE_UPPER, 2, Tamper::Move(1), "wrong-record")]
#[case::last_write_moved("R", 1, Action::WriteBlock, 2, Tamper::Move(2), "wrong-record")]
#[case::write_moved_onto_a_read("R", 0, Action::WriteBlock, 2, Tamper::Move(1), "collision")]
#[case::block_written_a_lap_early("R", 0, Action::WriteBlock, 2, Tamper::Move(-LAP), "early-write")]
#[case::old_edges_written("R", 0, WRITE_UPPER, 2, Tamper::Move(-LAP), "early-write")]
#[case::stale_edge("RC", 1, WRITE_UPPER, 2, Tamper::Drop, "stale-record")]
#[case::stale_block("R", 0, Action::WriteBlock, 2, Tamper::Drop, "stale-record")]
#[case::last_write_dropped("R", 1, Action::WriteBlock, 2, Tamper::Drop, "incomplete")]
#[case::wrong_place("RC", 0, READ_EDGE, 2, Tamper::Become(Action::ReadEdge { side: Side::Upper, place: 0 }), "edge-address")]
#[case::kernel_repeated("R", 0, KERNEL, 2, Tamper::Repeat, "stray-step")]
#[case::edge_read_in_a_normal_sweep("R", 0, READ_UPPER, 2, Tamper::Become(READ_EDGE), "stray-step")]
fn a_tampered_step_is_caught(
    #[case] pattern: &str,
    #[case] sweep: usize,
    #[case] action: Action,
    #[case] index: u64,
    #[case] tamper: Tamper,
    #[case] rule: &str,
) {
    let fields = format!("{SQUARE}, sweeps: {pattern}");
    assert_eq!(rules(&run(&fields, &BEST).1), [""; 0]);
    let problem = problem(&fields);
    let mut steps = steps(&problem, &BEST).collect_vec();
    let at = steps
        .iter()
        .position(|step| (step.sweep, step.action, step.line, step.index) == (sweep, action, 3, index))
        .unwrap();
    match tamper {
        Tamper::Drop => _ = steps.remove(at),
        Tamper::Repeat => steps.push(steps[at]),
        Tamper::Move(slots) => steps[at].slot = steps[at].slot.strict_add_signed(slots),
        Tamper::Become(action) => steps[at].action = action,
    }
    steps.sort();
    let mut log = log();
    let _ = follow(&problem, &BEST, steps.into_iter(), &mut log);
    assert!(rules(&log).contains(&rule), "{:?}", log.violations);
}

#[rstest]
fn no_step_can_be_left_out(#[values("R", "RRC")] pattern: &str) {
    // Three blocks a line leave only the rim's edge in the second upper group, and none in the second lower one.
    let problem = problem(&format!("shape: [120, 120], variables: 8, depth: 3, kernel_time: 6, sweeps: {pattern}"));
    let all = steps(&problem, &BEST).collect_vec();
    for dropped in &all {
        let rest = all.iter().copied().filter(|step| step != dropped);
        assert_eq!(follow(&problem, &BEST, rest, &mut log()), Err(Halt::Broken), "{dropped:?}");
    }
}

#[rstest]
#[case::empty(0)]
#[case::one_sweep(1)]
fn a_schedule_that_stops_short_is_incomplete(#[case] sweeps: usize) {
    let (problem, mut log) = (problem(SQUARE), log());
    let steps = steps(&problem, &BEST).take_while(|step| step.sweep < sweeps);
    assert_eq!(follow(&problem, &BEST, steps, &mut log), Err(Halt::Broken));
    assert_eq!(rules(&log), ["incomplete"]);
}

#[test]
fn time_cannot_run_backwards() {
    let (problem, mut log) = (problem(SQUARE), log());
    let mut steps = steps(&problem, &BEST).collect_vec();
    steps.swap(0, 1);
    assert_eq!(follow(&problem, &BEST, steps.into_iter(), &mut log), Err(Halt::Broken));
    assert_eq!(rules(&log), ["stray-step"]);
}

#[test]
fn the_event_limit_is_exact_and_seen_at_once() {
    let fields = format!("{SQUARE}, sweeps: RRC");
    let events = run(&fields, &BEST).1.events;
    assert!(replay(&problem(&fields), &BEST, &mut Log::new(events, None)).is_ok());
    let mut log = Log::new(events - 1, None);
    assert_eq!(replay(&problem(&fields), &BEST, &mut log), Err(Halt::EventLimit));
    assert_eq!(log.events, 0);
}

#[test]
fn extreme_schemes_neither_overflow_nor_run_away() {
    let problem = problem("shape: [16777216, 16777216], variables: 4096, depth: 4096, kernel_time: 1, sweeps: RRC");
    for fields in [5, 1, 4, 1, 1].map(|least| [least, 1 << 28]).into_iter().multi_cartesian_product() {
        let scheme = scheme([fields[0], fields[1], fields[2], fields[3]], [fields[4], fields[4].min(1 << 19)]);
        let mut log = log();
        assert_eq!(replay(&problem, &scheme, &mut log).err(), (fields[4] == 1).then_some(Halt::EventLimit));
        assert!(!log.violations.is_empty());
        assert!(matches!(ring(&problem, &scheme), Plot::Ring { used, .. } if (1..=2000).contains(&used.len())));
    }
}

#[test]
fn the_timeline_has_every_step_and_the_peak() {
    let mut log = Log::new(10_000, Some(Timeline::new(10_000)));
    let metrics = replay(&problem(&format!("{SQUARE}, sweeps: RC")), &BEST, &mut log).unwrap();
    let marks = log.timeline.unwrap().marks;
    let levels = marks.iter().filter_map(|mark| if let Mark::Level { value, .. } = mark { Some(*value) } else { None });
    assert_eq!(levels.max().map(whole).as_ref(), metrics.get("peak_memory_bytes"));
    assert_eq!(marks.iter().filter(|mark| matches!(mark, Mark::Span { .. })).count() as u64, log.events);
}

#[test]
fn the_ring_shows_a_middle_lines_first_lap() {
    let Plot::Ring { slots, dead, used } = ring(&problem(SQUARE), &BEST) else { panic!("not a ring") };
    assert_eq!((slots, format!("{dead:.5}").as_str()), (23, "0.00333"));
    assert!(used.iter().map(|used| used.slot).all_unique());
    let label = |slot| used.iter().find(|used| used.slot == slot).map(|used| used.label.as_str());
    // Block (i, j) lies at (i + j)T + 2.
    assert_eq!(label((6 * 6 + 2) % 23), Some("read block 1 of line 5"));
    assert_eq!(label((6 * 6) % 23), Some("read line 6's lower group 1"));
}
