//! Each rule, broken by tampering with a correct list of steps.

use rstest::rstest;

use super::{
    super::{
        axes::{
            Axes,
            Axis::{self, Columns, Inner, Rows},
        },
        steps::{Access, steps},
        tests::{plain, problem},
    },
    *,
};
use crate::arrays::steps::Store;

type Steps = Vec<Step<Product>>;

const OUTPUT_STAYS: [Axis; 3] = [Rows, Columns, Inner];
const LEFT_STAYS: [Axis; 3] = [Inner, Rows, Columns];

fn scheme(order: [Axis; 3]) -> Scheme {
    Scheme { block: Axes::from_fn(|_| 2), order, buffers: 2, symmetric: false }
}

fn broken_rules(problem: &Problem, scheme: &Scheme, tamper: impl FnOnce(&mut Steps)) -> Vec<&'static str> {
    let mut steps = steps(problem, scheme).collect();
    tamper(&mut steps);
    let mut log = Log::new(u64::MAX, None);
    replay(problem, scheme, steps.into_iter(), &mut log).ok();
    log.violations.iter().map(|violation| violation.rule).collect()
}

/// The place of the `n`th product, from 0.
fn product(steps: &Steps, n: usize) -> usize {
    (0..steps.len()).filter(|&at| matches!(steps[at], Step::Compute { .. })).nth(n).unwrap()
}

fn task(steps: &mut Steps, n: usize) -> (&mut Product, &mut Vec<usize>) {
    let at = product(steps, n);
    let Step::Compute { task, buffers } = &mut steps[at] else { unreachable!() };
    (task, buffers)
}

/// The file of the first read of partial sums.
fn source_of_sums(steps: &mut Steps) -> &mut Store {
    let source = steps.iter_mut().find_map(|step| match step {
        Step::Read { from: from @ Store::Scratch(_), .. } => Some(from),
        _ => None,
    });
    source.unwrap()
}

/// The file and the region of the first write.
fn first_write(steps: &mut Steps) -> (&mut Store, &mut Vec<std::ops::Range<u64>>) {
    let write = steps.iter_mut().find_map(|step| match step {
        Step::Write { to, region, .. } => Some((to, region)),
        _ => None,
    });
    write.unwrap()
}

/// With the output staying, step 0 opens the pass, each of a sum's three products follows its two
/// reads, and step 10 writes the first sum.
#[rstest]
#[case::a_write_off_the_grid("block", OUTPUT_STAYS, |s: &mut Steps| first_write(s).1[0] = 1..3)]
#[case::a_short_product("block", OUTPUT_STAYS, |s: &mut Steps| task(s, 0).0.spans.inner = 0..1)]
#[case::a_product_past_the_end("block", OUTPUT_STAYS, |s: &mut Steps| task(s, 0).0.spans = Axes::from_fn(|_| 0..u64::MAX))]
#[case::no_left("attached", OUTPUT_STAYS, |s: &mut Steps| drop(s.remove(1)))]
#[case::a_stale_right("attached", OUTPUT_STAYS, |s: &mut Steps| drop(s.remove(8)))]
#[case::operands_swapped("attached", OUTPUT_STAYS, |s: &mut Steps| task(s, 0).1.swap(0, 1))]
#[case::no_buffer_for_the_sum("attached", OUTPUT_STAYS, |s: &mut Steps| task(s, 0).1.truncate(2))]
#[case::another_blocks_sum("attached", OUTPUT_STAYS, |s: &mut Steps| first_write(s).1[1] = 2..4)]
#[case::sums_not_read_back("attached", LEFT_STAYS, |s: &mut Steps| s.retain(|step| !matches!(step, Step::Read { from: Store::Scratch(_), .. })))]
#[case::an_operand_is_written("read-only", OUTPUT_STAYS, |s: &mut Steps| *first_write(s).0 = Store::Input(0))]
#[case::adding_to_what_the_buffer_held("write-only", OUTPUT_STAYS, |s: &mut Steps| task(s, 3).0.access = Access::ReadWrite)]
#[case::the_output_is_read("write-only", LEFT_STAYS, |s: &mut Steps| *source_of_sums(s) = Store::Output)]
#[case::sums_read_before_they_are_written("write-only", LEFT_STAYS, |s: &mut Steps| drop(s.drain(6..=7)))]
#[case::a_product_twice("added-once", OUTPUT_STAYS, |s: &mut Steps| s.insert(6, s[6].clone()))]
#[case::a_product_left_out("added-once", OUTPUT_STAYS, |s: &mut Steps| drop(s.remove(6)))]
#[case::the_last_product_left_out("added-once", OUTPUT_STAYS, |s: &mut Steps| drop(s.remove(9)))]
#[case::a_sum_overwritten("added-once", OUTPUT_STAYS, |s: &mut Steps| task(s, 1).0.access = Access::WriteOnly)]
#[case::a_whole_sum_twice("added-once", OUTPUT_STAYS, |s: &mut Steps| s.extend_from_within(1..=10))]
#[case::a_sum_never_written("released", OUTPUT_STAYS, |s: &mut Steps| drop(s.remove(10)))]
#[case::a_sum_left_at_the_end("released", OUTPUT_STAYS, |s: &mut Steps| drop(s.pop()))]
#[case::a_sum_left_at_a_pass("released", OUTPUT_STAYS, |s: &mut Steps| s.insert(4, s[0].clone()))]
#[case::a_block_left_out("complete", OUTPUT_STAYS, |s: &mut Steps| drop(s.drain(11..=20)))]
#[case::no_steps("complete", OUTPUT_STAYS, Steps::clear)]
fn tampering_breaks_a_rule(#[case] rule: &str, #[case] order: [Axis; 3], #[case] tamper: fn(&mut Steps)) {
    let problem = plain([4, 6, 4], "1 GiB");
    assert_eq!(broken_rules(&problem, &scheme(order), |_| {}), [""; 0]);
    assert_eq!(broken_rules(&problem, &scheme(order), tamper), [rule]);
}

#[test]
fn no_step_can_be_left_out() {
    // With three blocks to an axis, none is still in a buffer when its turn comes again.
    let problem = plain([6, 5, 5], "1 GiB");
    for scheme in [OUTPUT_STAYS, [Columns, Rows, Inner], LEFT_STAYS, [Inner, Columns, Rows]].map(scheme) {
        for at in 0..steps(&problem, &scheme).count() {
            assert_ne!(broken_rules(&problem, &scheme, |steps| drop(steps.remove(at))), [""; 0], "{at} of {scheme:?}");
        }
    }
}

fn gram() -> Problem {
    problem("left: {shape: [4, 5], dtype: int8}\ntranspose: left\nmemory: 1 GiB")
}

/// The first block is on the diagonal, and step 5 writes it. The second follows two reads for each of its products,
/// and steps 12 and 13 write it and its mirror image.
#[rstest]
#[case::no_buffer_for_the_mirror_image("attached", |s: &mut Steps| task(s, 3).1.truncate(3))]
#[case::one_block_as_both_operands("attached", |s: &mut Steps| drop(s.remove(7)))]
#[case::a_mirror_image_before_the_sum_is_whole("attached", |s: &mut Steps| s.insert(9, s[13].clone()))]
#[case::a_mirror_image_never_written("released", |s: &mut Steps| drop(s.remove(13)))]
#[case::a_block_and_its_image_twice("added-once", |s: &mut Steps| s.extend_from_within(6..=13))]
#[case::a_block_and_its_image_left_out("complete", |s: &mut Steps| drop(s.drain(6..=13)))]
fn tampering_with_a_symmetric_scheme_breaks_a_rule(#[case] rule: &str, #[case] tamper: fn(&mut Steps)) {
    assert_eq!(broken_rules(&gram(), &Scheme::symmetric(2, 2, 2), |_| {}), [""; 0]);
    assert_eq!(broken_rules(&gram(), &Scheme::symmetric(2, 2, 2), tamper), [rule]);
}

#[test]
fn no_step_of_a_symmetric_scheme_can_be_left_out() {
    let (problem, scheme) = (gram(), Scheme::symmetric(2, 2, 1));
    for at in 0..steps(&problem, &scheme).count() {
        assert_ne!(broken_rules(&problem, &scheme, |steps| drop(steps.remove(at))), [""; 0], "{at}");
    }
}

#[test]
fn blocks_must_fit_the_cap() {
    let scheme = Scheme { block: Axes::from_fn(|_| 2000), ..scheme(OUTPUT_STAYS) };
    assert_eq!(broken_rules(&plain([2000; 3], "64 MiB"), &scheme, |_| {}), ["memory"]);
}

#[test]
fn blocks_must_hold_whole_chunks_of_the_output() {
    let problem = problem(
        "left: {shape: [4, 2], dtype: float32}\nright: {shape: [2, 4], dtype: float32}\nchunks: [3, 2]\nmemory: 1 GiB",
    );
    assert_eq!(broken_rules(&problem, &scheme(OUTPUT_STAYS), |_| {})[0], "whole-chunks");
}
