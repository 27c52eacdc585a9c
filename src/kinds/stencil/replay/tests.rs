//! One tampered list of steps for each rule.

use itertools::Itertools;
use rstest::rstest;

use super::{
    super::{
        scheme::{Edges, Through},
        segment::Segment,
        steps::Advance,
        tests::{plain, problem},
    },
    *,
};
use crate::{arrays::tests::claimable, kind::Kind};

type Steps = Vec<Step<Task>>;

/// Three passes of two steps, over two tiles of four slabs each.
fn broken_rule(boundary: &str, tamper: impl FnOnce(&mut Steps)) -> Option<&'static str> {
    let problem = problem(&format!(
        "input: {{shape: [16, 12], dtype: float32}}, kernel: {{mean: {{size: 3}}}}, steps: 6, boundary: {boundary}, memory: 1 GiB"
    ));
    first_violation(&problem, &plain(0, &[4, 6], 2, 2), tamper)
}

fn first_violation(problem: &Problem, scheme: &Scheme, tamper: impl FnOnce(&mut Steps)) -> Option<&'static str> {
    let plan = Plan::new(problem, scheme);
    let mut steps: Steps = plan.steps().collect();
    tamper(&mut steps);
    let mut log = Log::new(u64::MAX, None);
    let ending = replay_steps(problem, &plan, steps.into_iter(), &mut log);
    assert!(ending.is_ok() || !log.violations.is_empty());
    log.violations.first().map(|broken| broken.rule)
}

fn is_read(step: &Step<Task>) -> bool {
    matches!(step, Step::Read { .. })
}

fn is_write(step: &Step<Task>) -> bool {
    matches!(step, Step::Write { .. })
}

fn is_advance(step: &Step<Task>) -> bool {
    matches!(step, Step::Compute { task: Task::Advance(_), .. })
}

fn remove(steps: &mut Steps, is_wanted: fn(&Step<Task>) -> bool, nth: usize) {
    let index = (0..steps.len()).filter(|&index| is_wanted(&steps[index])).nth(nth).unwrap();
    steps.remove(index);
}

fn advances(steps: &mut Steps) -> impl Iterator<Item = (&mut Advance, &mut Vec<usize>)> {
    steps.iter_mut().filter_map(|step| match step {
        Step::Compute { task: Task::Advance(advance), buffers } => Some((advance, buffers)),
        _ => None,
    })
}

fn first_pass_buffers(steps: &mut Steps) -> &mut Vec<u64> {
    let Step::Pass(pass) = &mut steps[0] else { panic!("a pass comes first") };
    &mut pass.buffers
}

/// The first tile reads, and owns up to reading, one column too few.
fn narrow_the_halo(steps: &mut Steps) {
    let Some(Step::Read { region, .. }) = steps.iter_mut().find(|step| is_read(step)) else { panic!() };
    region[1].end -= 1;
    advances(steps).next().unwrap().0.pieces[0].1[1].end -= 1;
}

fn drop_the_far_halo(steps: &mut Steps) {
    let (advance, buffers) = advances(steps).next().unwrap();
    advance.pieces.pop();
    buffers.pop();
}

fn read_the_input_in_every_pass(steps: &mut Steps) {
    for step in steps {
        if let Step::Read { from, .. } = step {
            *from = Store::Input(0);
        }
    }
}

fn write_the_first_pass_to_the_output(steps: &mut Steps) {
    let Some(Step::Write { to, .. }) = steps.iter_mut().find(|step| is_write(step)) else { panic!() };
    *to = Store::Output;
}

fn repeat_the_last_write(steps: &mut Steps) {
    let Some(Step::Write { buffer, to, region }) = steps.last() else { panic!("a write comes last") };
    steps.push(Step::Write { buffer: *buffer, to: *to, region: region.clone() });
}

fn repeat_the_first_write(steps: &mut Steps) {
    let index = steps.iter().position(is_write).unwrap();
    let Step::Write { buffer, to, region } = &steps[index] else { panic!("a write") };
    steps.insert(index, Step::Write { buffer: *buffer, to: *to, region: region.clone() });
}

fn write_too_early(steps: &mut Steps) {
    let index = steps.iter().position(is_write).unwrap();
    steps.swap(index - 1, index);
}

#[rstest]
fn the_steps_of_a_scheme_break_no_rule(#[values("reflect", "wrap", "constant")] boundary: &str) {
    assert_eq!(broken_rule(boundary, |_| {}), None);
}

#[rstest]
#[case::a_read_left_out(|steps: &mut Steps| remove(steps, is_read, 0), "missing-halo")]
#[case::a_buffer_that_still_holds_an_earlier_slab(|steps: &mut Steps| remove(steps, is_read, 2), "missing-halo")]
#[case::planes_left_out(|steps: &mut Steps| remove(steps, is_advance, 0), "missing-halo")]
#[case::a_narrow_halo(narrow_the_halo, "missing-halo")]
#[case::a_plane_emitted_early(|steps: &mut Steps| advances(steps).next().unwrap().0.fronts.end += 1, "missing-halo")]
#[case::an_earlier_step(read_the_input_in_every_pass, "stale-halo")]
#[case::a_hole_in_scratch(|steps: &mut Steps| remove(steps, is_write, 5), "stale-halo")]
#[case::a_plane_skipped(|steps: &mut Steps| advances(steps).next().unwrap().0.fronts.end -= 1, "missing-halo")]
#[case::a_small_window(|steps: &mut Steps| first_pass_buffers(steps)[0] = 100, "window")]
#[case::a_window_never_opened(|steps: &mut Steps| drop(steps.remove(1)), "window")]
#[case::a_small_slab(|steps: &mut Steps| first_pass_buffers(steps)[1] -= 1, "buffer")]
#[case::no_such_buffer(|steps: &mut Steps| advances(steps).next().unwrap().1[1] = 99, "buffer")]
#[case::a_slab_begun_elsewhere(|steps: &mut Steps| advances(steps).next().unwrap().1[1] = 2, "unfinished")]
#[case::half_a_slab(write_too_early, "unfinished")]
#[case::too_few_steps(write_the_first_pass_to_the_output, "unfinished")]
#[case::a_write_repeated(repeat_the_last_write, "written-twice")]
#[case::a_write_to_scratch_repeated(repeat_the_first_write, "written-twice")]
#[case::a_slab_of_another_tile(|steps: &mut Steps| advances(steps).next().unwrap().0.slab[1] = 6..12, "buffer")]
#[case::a_write_left_out(|steps: &mut Steps| drop(steps.pop()), "unwritten")]
#[case::no_steps(Steps::clear, "unwritten")]
#[case::past_the_cap(|steps: &mut Steps| first_pass_buffers(steps).push(1 << 30), "memory")]
fn tampered_steps_break_their_rule(#[case] tamper: fn(&mut Steps), #[case] rule: &str) {
    assert_eq!(broken_rule("reflect", tamper), Some(rule));
}

#[test]
fn wrap_needs_the_far_side_of_the_array() {
    assert_eq!(broken_rule("wrap", drop_the_far_halo), Some("missing-halo"));
}

#[test]
fn one_buffer_cannot_overlap() {
    let problem = problem("input: {shape: [16], dtype: float32}, kernel: {mean: {size: 3}}, memory: 1 GiB");
    let overlap = |steps: &mut Steps| {
        let Step::Pass(pass) = &mut steps[0] else { panic!("a pass comes first") };
        pass.overlapped = true;
    };
    assert_eq!(first_violation(&problem, &plain(0, &[4], 1, 1), overlap), Some("buffer"));
}

#[test]
fn a_tile_must_lie_in_the_array() {
    let widen = |steps: &mut Steps| {
        let Step::Compute { task: Task::Open { tile, .. }, .. } = &mut steps[1] else {
            panic!("a tile is opened first")
        };
        tile[1] = 7..13;
    };
    assert_eq!(broken_rule("reflect", widen), Some("bounds"));
}

#[test]
fn a_pass_must_not_go_past_the_last_step() {
    let one_step_later = |steps: &mut Steps| {
        let index = opening(steps, 4);
        let Step::Compute { task: Task::Open { route, .. }, .. } = &mut steps[index] else {
            panic!("a tile is opened")
        };
        assert_eq!(route.steps, 4..6);
        std::sync::Arc::make_mut(route).steps = 5..7;
    };
    assert_eq!(broken_rule("reflect", one_step_later), Some("bounds"));
}

/// Two planes of the input are kept. The middle tile is fed 6 columns of them, and takes 2 more from the stored edge.
#[rstest]
#[case(2 * 8, None)]
#[case(2 * 8 - 1, Some("window"))]
fn the_window_holds_what_a_stored_edge_gives_it(#[case] points: u64, #[case] rule: Option<&str>) {
    let problem = problem(
        "input: {shape: [8, 18], dtype: float32}, kernel: {weights: [[0, 1, 0], [1, 1, 1], [0, 1, 0]]}, memory: 1 GiB",
    );
    let scheme = Scheme { edges: Some(Edges { axis: 1, through: Through::Memory }), ..plain(0, &[4, 6], 1, 1) };
    assert_eq!(first_violation(&problem, &scheme, |steps| first_pass_buffers(steps)[0] = 4 * points), rule);
}

#[test]
fn an_edge_needs_room_in_its_row() {
    let problem = problem("input: {shape: [8, 18], dtype: float32}, kernel: {mean: {size: 3}}, memory: 1 GiB");
    let scheme = Scheme { edges: Some(Edges { axis: 1, through: Through::Memory }), ..plain(0, &[4, 6], 1, 1) };
    let (mut plan, mut log) = (Plan::new(&problem, &scheme), Log::new(u64::MAX, None));
    let steps: Steps = plan.steps().collect();
    // A window of three points needs two of the tile before.
    plan.phases[0].window.edge_points = 1;
    assert_eq!(replay_steps(&problem, &plan, steps.into_iter(), &mut log), Err(Halt::Broken));
    assert_eq!(log.violations[0].rule, "window");
}

/// The index of the step that opens a tile, counted over all passes.
fn opening(steps: &Steps, nth: usize) -> usize {
    steps.iter().positions(|step| matches!(step, Step::Compute { task: Task::Open { .. }, .. })).nth(nth).unwrap()
}

fn leave_out_tile(steps: &mut Steps, nth: usize) {
    steps.drain(opening(steps, nth)..opening(steps, nth + 1));
}

/// The array between the passes is in scratch file 0, and the edges in file 1.
fn writes_edge(step: &Step<Task>) -> bool {
    matches!(step, Step::Write { to: Store::Scratch(1), .. })
}

fn reads_edge(step: &Step<Task>) -> bool {
    matches!(step, Step::Read { from: Store::Scratch(1), .. })
}

fn read_an_edge_into_another_buffer(steps: &mut Steps) {
    let Some(Step::Read { buffer, .. }) = steps.iter_mut().find(|step| reads_edge(step)) else { panic!() };
    *buffer += 1;
}

fn write_an_edge_from_the_window(steps: &mut Steps) {
    let Some(Step::Write { buffer, .. }) = steps.iter_mut().find(|step| writes_edge(step)) else { panic!() };
    *buffer = 0;
}

fn give_no_buffer_for_the_edge(steps: &mut Steps) {
    let (advance, buffers) = advances(steps).next().unwrap();
    advance.edge = None;
    buffers.remove(2);
}

/// Two passes of two steps, over three tiles.
#[rstest]
#[case::in_memory(Through::Memory, |_: &mut Steps| {}, None)]
#[case::through_scratch(Through::Scratch, |_: &mut Steps| {}, None)]
#[case::no_tile_before(Through::Memory, |steps: &mut Steps| leave_out_tile(steps, 0), Some("missing-edge"))]
#[case::no_buffer(Through::Memory, give_no_buffer_for_the_edge, Some("missing-edge"))]
#[case::a_small_buffer(Through::Memory, |steps: &mut Steps| first_pass_buffers(steps)[3] -= 1, Some("buffer"))]
#[case::never_written(Through::Scratch, |steps: &mut Steps| remove(steps, writes_edge, 4), Some("missing-edge"))]
#[case::written_from_elsewhere(Through::Scratch, write_an_edge_from_the_window, Some("missing-edge"))]
#[case::never_read(Through::Scratch, |steps: &mut Steps| remove(steps, reads_edge, 0), Some("missing-edge"))]
#[case::of_another_tile(Through::Scratch, |steps: &mut Steps| remove(steps, writes_edge, 6), Some("stale-edge"))]
#[case::of_an_earlier_pass(Through::Scratch, |steps: &mut Steps| leave_out_tile(steps, 3), Some("stale-edge"))]
#[case::out_of_order(Through::Scratch, read_an_edge_into_another_buffer, Some("scratch-order"))]
fn a_stored_edge_must_be_the_last_tiles(
    #[case] through: Through,
    #[case] tamper: fn(&mut Steps),
    #[case] rule: Option<&str>,
) {
    let problem =
        problem("input: {shape: [16, 18], dtype: float32}, kernel: {mean: {size: 3}}, steps: 4, memory: 1 GiB");
    let scheme = Scheme { edges: Some(Edges { axis: 1, through }), ..plain(0, &[4, 6], 2, 2) };
    assert_eq!(first_violation(&problem, &scheme, tamper), rule);
}

#[test]
fn an_edge_in_memory_goes_stale_when_a_tile_is_skipped() {
    let problem = problem("input: {shape: [16, 18], dtype: float32}, kernel: {mean: {size: 3}}, memory: 1 GiB");
    let scheme = Scheme { edges: Some(Edges { axis: 1, through: Through::Memory }), ..plain(0, &[4, 6], 1, 1) };
    assert_eq!(first_violation(&problem, &scheme, |steps| leave_out_tile(steps, 1)), Some("stale-edge"));
}

#[test]
fn one_field_cannot_stand_for_another_nor_one_snapshot_for_the_next() {
    let array = "{shape: [8], dtype: float32}";
    let problem = problem(&format!(
        "fields: {{u: {array}, v: {array}}}, kernel: {{formula: 'u = u[1] + v'}}, steps: 2, snapshots: 1, memory: 1 GiB"
    ));
    let read_only_u = |steps: &mut Steps| {
        let Some(Step::Read { from, .. }) = steps.iter_mut().filter(|step| is_read(step)).nth(1) else { panic!() };
        *from = Store::Input(0);
    };
    let write_the_first_again = |steps: &mut Steps| {
        let Some(Step::Write { region, .. }) = steps.last_mut() else { panic!("a write comes last") };
        region[0] = 0..1;
    };
    assert_eq!(first_violation(&problem, &plain(0, &[8], 1, 1), read_only_u), Some("stale-halo"));
    assert_eq!(first_violation(&problem, &plain(0, &[8], 1, 1), write_the_first_again), Some("unfinished"));
}

#[test]
fn a_hopeless_replay_is_skipped_at_once() {
    let problem = problem("input: {shape: [1e7, 1e7], dtype: float32}, kernel: {mean: {size: 3}}, memory: 1 GiB");
    let mut log = Log::new(10_000_000, None);
    let scheme = plain(0, &[1, 1000], 1, 1);
    assert_eq!((problem.replay(&scheme, &mut log), log.events), (Err(Halt::EventLimit), 0));
}

/// Small arrays have neither strips nor large windows, so these are wide and short.
#[test]
fn claims_equal_counts_with_strips_and_large_windows() {
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..500 {
        let axes = random.usize(1..=4);
        let (stream_axis, widest) = (random.usize(..axes), [0, 22, 12, 8][axes - 1]);
        let mut length = |axis| {
            let most = if axis == stream_axis { 12 } else { 1 << random.u32(0..=widest) };
            random.u64(1..=most)
        };
        let shape: Vec<_> = (0..axes).map(&mut length).collect();
        let tile: Vec<_> = shape.iter().map(|&length| random.u64(length.div_ceil(3)..=length)).collect();
        let sizes: Vec<_> = (0..axes).map(|_| random.choice([1, 3, 3, 9, 101]).unwrap()).collect();
        let (dtype, boundary) = (["float32", "float64"][random.usize(..2)], ["wrap", "reflect"][random.usize(..2)]);
        let (steps, cores) = (random.u64(1..=6), random.u64(1..=16));
        let fields = format!(
            "input: {{shape: {shape:?}, dtype: {dtype}}}, kernel: {{mean: {{size: {sizes:?}}}}}, steps: {steps}, \
             boundary: {boundary}, memory: 1000 TB, machine: {{cores: {cores}}}"
        );
        let problem = problem(&fields);
        let mut scheme = plain(stream_axis, &tile, random.u64(1..=steps), 1);
        let halo = Segment::new(&problem, 0..problem.program.nodes.len()).halo(scheme.fused_steps);
        // The formulas hold for the family, in which no tile is thinner than its halo.
        for (axis, side) in scheme.tile.iter_mut().enumerate().filter(|&(axis, _)| axis != stream_axis) {
            *side = halo[axis].clamp(*side, shape[axis]);
            if *side < shape[axis] && halo[axis] > 0 && random.bool() {
                scheme.edges =
                    Some(Edges { axis, through: random.choice([Through::Memory, Through::Scratch]).unwrap() });
            }
        }
        let counted = problem.replay(&scheme, &mut Log::new(u64::MAX, None));
        assert_eq!(
            counted.map(|counted| claimable(&counted)),
            Ok(problem.claim(&scheme).metrics),
            "{fields} {scheme:?}"
        );
    }
}

/// Chunks as long as the array make one read serve every slab.
#[test]
fn a_replay_within_the_limit_is_not_skipped() {
    let problem = problem(
        "input: {shape: [1000, 4], dtype: float32, chunks: [1000, 4]}, output: o.npy, kernel: {mean: {size: 3}}, \
         memory: 1 GiB",
    );
    let scheme = plain(0, &[1, 4], 1, 1);
    let mut log = Log::new(u64::MAX, None);
    let counted = problem.replay(&scheme, &mut log).unwrap();
    assert_eq!(problem.replay(&scheme, &mut Log::new(log.events, None)), Ok(counted));
}
