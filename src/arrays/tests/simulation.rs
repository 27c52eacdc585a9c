//! The simulation and the formula, against times worked by hand.

use rstest::rstest;

use super::*;
use crate::{
    arrays::{
        replay::{Ledger, SIMULATED, Work},
        timing::{Parts, Rounds},
    },
    base::exact::{Exact, ratio},
    sim::Log,
};

/// Four slabs of 1000 bytes, of which each takes 1 s to read and 2 s to write.
fn slabs(input: &str, machine: &str) -> ArrayJob {
    let disk = "disk: {read: 1000, write: 500, request: 0, file: 0}";
    let text =
        format!("{{input: {{shape: [4000], dtype: uint8, {input}}}, machine: {{cores: 2, {disk}, {NO_OVERHEAD}}}}}");
    let mut document = Document::from_text("problem", &text).unwrap();
    machine.split_terminator(", ").for_each(|figure| document.set(&format!("machine.{figure}")).unwrap());
    job_of(&document).unwrap()
}

/// The formula's time and the simulation's, where each slab is read, worked on for so many seconds, and written.
fn times(job: &ArrayJob, buffers: usize, work: u128) -> [Exact; 2] {
    let (mut ledger, mut log) = (Ledger::new(job, &[], 1), Log::new(u64::MAX, None));
    let mut steps = vec![Step::Pass(Pass { buffers: vec![1000; 2 * buffers], ..Pass::default() })];
    for (region, from) in tiles(job.output.layout.whole(), vec![1000]).zip((0..buffers).cycle()) {
        steps.push(Step::Read { from: Store::Input(0), region: region.clone(), buffer: from });
        steps.push(Step::Compute { task: (), buffers: vec![from, buffers + from] });
        steps.push(Step::Write { buffer: buffers + from, to: Store::Output, region });
    }
    for step in steps {
        ledger.step(&step, Work::Filling(work), &mut log).unwrap();
        ledger.set_rounds(Rounds::new(buffers as u64, Parts::along(4, 1), Parts::along(4, 1)));
    }
    let counted = ledger.finish(&mut log);
    [OBJECTIVE.metric, SIMULATED].map(|name| counted.get(name).unwrap().clone())
}

#[rstest]
#[case::nothing_overlaps("", 1, 5, 4 * (1 + 5 + 2))]
#[case::the_kernel_waits_for_the_first_read_and_the_last_write("", 2, 5, 1 + 4 * 5 + 2)]
#[case::the_disk_waits_for_the_last_computation("disk.read=250", 2, 1, 4 * (4 + 2) + 1)]
#[case::a_start_and_a_sync("overhead.start=10, overhead.sync=100", 2, 5, 10 + 23 + 100)]
#[case::four_buffers_of_two_pages("overhead.page=1", 2, 5, 4 * 2 + 23)]
#[case::each_step_takes_the_disk_and_a_core("cores=1, overhead.step=1", 2, 9, 3 + 4 * 9 + 6 + 4)]
#[case::a_handover_that_the_buffers_hide("overhead.handover=1", 2, 5, 2 + 4 * 5 + 3)]
#[case::latency_that_the_buffers_hide("disk.latency=2", 2, 5, 3 + 4 * 5 + 4)]
fn slabs_worked_by_hand(#[case] machine: &str, #[case] buffers: usize, #[case] work: u128, #[case] seconds: u64) {
    let [formula, simulated] = times(&slabs("", machine), buffers, work);
    assert_eq!(simulated, ratio(seconds, 1));
    assert!(ratio(95, 100) * &simulated <= formula && formula <= ratio(105, 100) * &simulated, "{formula}");
}

/// Each slab is ten requests, which wait for 10 s each. The link has no limit to speak of, and the output is local.
#[rstest]
#[case::one_by_one(1, 4 * 100)]
#[case::five_at_once(5, 4 * 20)]
#[case::all_at_once(40, 10)]
fn requests_in_flight_share_their_latency(#[case] in_flight: u64, #[case] waiting: u64) {
    let machine = format!("store.in_flight={in_flight}, store.latency=10, store.read=1e15, disk.write=1e15");
    let mut job = slabs("chunks: [100]", &machine);
    job.remote.inputs = vec![true];
    let [_, simulated] = times(&job, 4, 0);
    assert_eq!(simulated.round(), ratio(waiting, 1));
}

/// A step on the first slab, and the seconds of its work.
type Timed = (Step<()>, u128);

fn pass() -> Timed {
    (Step::Pass(Pass { buffers: vec![1000; 2], ..Pass::default() }), 0)
}

fn read(buffer: usize) -> Timed {
    (Step::Read { from: Store::Input(0), region: std::iter::once(0..1000).collect(), buffer }, 0)
}

fn compute(buffer: usize, seconds: u128) -> Timed {
    (Step::Compute { task: (), buffers: vec![buffer] }, seconds)
}

fn write(buffer: usize) -> Timed {
    (Step::Write { buffer, to: Store::Output, region: std::iter::once(0..1000).collect() }, 0)
}

fn simulated(job: &ArrayJob, steps: &[Timed]) -> Exact {
    let (mut ledger, mut log) = (Ledger::new(job, &[], 1), Log::new(u64::MAX, None));
    for (step, work) in [pass()].iter().chain(steps) {
        ledger.step(step, Work::Filling(*work), &mut log).unwrap();
    }
    ledger.finish(&mut log).get(SIMULATED).unwrap().clone()
}

#[rstest]
#[case::other_buffers_overlap(&[compute(0, 5), read(1)], 5)]
#[case::a_pass_waits_for_every_buffer(&[compute(0, 5), pass(), read(1)], 5 + 1)]
#[case::a_read_waits_for_its_buffer(&[compute(0, 5), read(0)], 5 + 1)]
#[case::a_write_waits_for_its_buffer(&[compute(0, 5), write(0)], 5 + 2)]
#[case::a_computation_waits_for_a_write(&[write(0), compute(0, 5)], 2 + 5)]
#[case::computations_keep_their_order(&[read(0), compute(0, 5), compute(1, 5)], 1 + 5 + 5)]
#[case::reads_keep_their_order(&[compute(0, 5), read(0), read(1)], 5 + 1 + 1)]
#[case::writes_keep_their_order(&[compute(0, 5), write(0), write(1)], 5 + 2 + 2)]
#[case::a_write_takes_the_disk_before_and_after_an_earlier_read(&[compute(0, 1), read(0), write(1)], 3)]
fn steps_wait_as_the_rules_say(#[case] steps: &[Timed], #[case] seconds: u64) {
    assert_eq!(simulated(&slabs("", ""), steps), ratio(seconds, 1));
}

/// Each chunk takes one of the two cores for `core.request`.
#[rstest]
#[case::one_piece_has_one_core("chunks: [1000]", 3.0, read(0), 1000 + 3000)]
#[case::the_cores_start_on_the_first_piece("chunks: [250]", 1.0, read(0), 250 + 2000)]
#[case::the_cores_wait_for_the_last_piece("chunks: [250]", 0.1, read(0), 1000 + 100)]
#[case::the_disk_starts_on_the_first_piece("chunks: [250]", 1.0, write(0), 1000 + 2000)]
#[case::the_disk_waits_for_the_last_piece("chunks: [250]", 4.0, write(0), 8000 + 500)]
fn pieces_follow_one_another(#[case] input: &str, #[case] request: f64, #[case] step: Timed, #[case] millis: u64) {
    assert_eq!(simulated(&slabs(input, &format!("core.request={request}")), &[step]), ratio(millis, 1000));
}

/// A read and a write, each with a buffer of its own. The link takes 2 s for the one and 4 s for the other.
#[rstest]
#[case::both_ways_share_the_disk(false, "", 1 + 2)]
#[case::each_way_has_its_own_requests_in_flight(false, ", disk.in_flight=1, disk.latency=10", 10 + 1 + 2)]
#[case::each_way_has_its_own_link(true, "", 4)]
fn the_two_ways_meet_only_on_a_disk(#[case] is_remote: bool, #[case] more: &str, #[case] seconds: u64) {
    let mut job = slabs("chunks: [1000]", &format!("store.latency=0, store.read=500, store.write=250{more}"));
    (job.remote.inputs, job.remote.output) = (vec![is_remote], is_remote);
    assert_eq!(simulated(&job, &[read(0), write(1)]), ratio(seconds, 1));
}
