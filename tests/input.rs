//! Files as people save them, and files that are wrong.

mod common;

use common::{pipe, run, write};
use rstest::rstest;
use serde_json::Value;

const CLEAN: &str = "\
kind: disk-sweep
shape: [480, 560]
variables: 5
depth: 2
kernel_time: 7.5
sweeps: RC
memory: 200 KiB
search:
  period_slots: [5, 8]
  group_edges: [5, 8]
";
const SOLVE: &[&str] = &["solve", "-", "--engine", "search", "--json"];

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

fn with(old: &str, new: &str) -> Vec<u8> {
    assert!(CLEAN.contains(old));
    CLEAN.replace(old, new).into()
}

#[rstest]
#[case::byte_order_mark(format!("\u{feff}{CLEAN}").into())]
#[case::utf16_little(utf16(CLEAN, u16::to_le_bytes))]
#[case::utf16_big(utf16(CLEAN, u16::to_be_bytes))]
#[case::crlf_and_spaces(with("\n", "  \r\n"))]
#[case::document_marks(format!("%YAML 1.2\n---\n{CLEAN}...\n").into())]
#[case::comments(with("\n", " # it's [a {comment\n"))]
#[case::anchors(with("[5, 8]\n  group_edges: [5, 8]", "&range [5, 8]\n  group_edges: *range"))]
#[case::merge_key(with("variables: 5\n", "<<: {variables: 5, depth: 9}\n"))]
#[case::quoted_integer(with("variables: 5", "variables: '5'"))]
#[case::quoted_decimal(with("7.5", "\"7.5\""))]
#[case::float_for_integer(with("[480, 560]", "[480.0, 5.6e2]"))]
#[case::no_space_before_unit(with("200 KiB", "200KiB"))]
#[case::underscores(with("200 KiB", "204_800"))]
#[case::kind_in_capitals(with("disk-sweep", "Disk-Sweep\nobjective: Time\nmachine: ILLIAC-IV"))]
#[case::pattern_in_lower_case(with("RC", "rc"))]
#[case::number_as_name(with("sweeps", "name: 1969\nsweeps"))]
#[case::json(br#"{
	"version": 1, "kind": "disk-sweep", "shape": [480, 560], "variables": 5, "depth": 2, "kernel_time": 7.5,
	"sweeps":"RC","memory":204800,"search":{"period_slots":[5,8],"group_edges":[5,8]}
}"#.into())]
fn an_everyday_file_gives_the_clean_result(#[case] file: Vec<u8>) {
    assert_eq!(pipe(file, SOLVE).json(0), pipe(CLEAN, SOLVE).json(0));
}

#[test]
fn json_may_escape_any_character() {
    let fields = r#""kind": "disk-sweep", "shape": [480, 560], "variables": 5, "kernel_time": 7.5"#;
    let file =
        |depth| format!("{{{},\n{fields},\n\"depth\": {depth}}}", r#""name": "\u00e9\ud83c\udf0a \\ud83c\\udf0a""#);
    let text = pipe(file(2), &["solve", "-"]).stdout;
    assert!(text.starts_with(r"é🌊 \ud83c\udf0a (disk-sweep)"), "{text}");
    pipe(file(-2), SOLVE).refused("<stdin>:3: depth");
}

#[rstest]
#[case::unknown_key(with("depth", "detph"), "<stdin>:4: detph: unknown key `detph`; did you mean `depth`?")]
#[case::unknown_common_key(with("depth", "machin: x\ndepth"), "did you mean `machine`?")]
#[case::far_off_key(with("depth", "skipna: 1\ndepth"), "unknown key `skipna`; the keys here are shape, ")]
#[case::unknown_inner_key(with("group_edges", "group_edge"), ":10: search.group_edge: unknown key")]
#[case::repeated_key(with("sweeps", "depth: 3\nsweeps"), ":6: the key `depth` is repeated")]
#[case::missing_key(with("depth: 2\n", ""), "the key `depth` is missing")]
#[case::no_value(with("depth: 2", "depth:"), ":4: depth: expected a whole number, found no value")]
#[case::unknown_kind(with("disk-sweep", "disk-swep"), "did you mean `disk-sweep`?")]
#[case::zero(with("560", "0"), ":2: shape.1: must be at least 1")]
#[case::three_axes(with("560", "560, 3"), ":2: shape: expected a list of 2, found a list of 3")]
#[case::overflow(with("560", "9223372036854775808"), "past the limit")]
#[case::negative(with("7.5", "-7.5"), ":5: kernel_time: must not be negative")]
#[case::nan(with("7.5", ".nan"), "expected a number")]
#[case::decimal_comma(with("7.5", "7,5"), "the comma in `7,5` is ambiguous")]
#[case::empty_range(with("slots: [5, 8]", "slots: [8, 5]"), ":9: search.period_slots: the range from 8 to 5 is empty")]
#[case::absurd_range(with("slots: [5, 8]", "slots: [5, 4000000000]"), "past the limit of 1024")]
#[case::other_letters(with("RC", "RX"), "only the letters R and C")]
#[case::empty_pattern(with("RC", "''"), "from 1 to 64 letters")]
#[case::long_pattern(with("RC", &"RC".repeat(33)), "from 1 to 64 letters")]
#[case::later_version(with("sweeps", "version: 2\nsweeps"), "reads version 1, not 2")]
#[case::unknown_machine(with("sweeps", "machine: illiac-v\nsweeps"), "did you mean `illiac-iv`?")]
#[case::machine_figure(
    with("sweeps", "machine:\n  disk:\n    track: 9\nsweeps"),
    ":8: machine.disk.track: unknown key"
)]
#[case::tabs(with("  period", "\tperiod"), "spaces, not tabs")]
#[case::no_break_space(with("depth: 2", "depth:\u{a0}2"), "no-break space")]
#[case::markdown(format!("```yaml\n{CLEAN}```").into(), "Markdown fence")]
#[case::colon_in_name(with("sweeps", "name: a: b\nsweeps"), "quote text that holds a colon")]
#[case::latin1([CLEAN.as_bytes(), b"name: caf\xe9"].concat(), ":11: this is not UTF-8")]
#[case::two_documents(format!("{CLEAN}---\n{CLEAN}").into(), "more than one YAML document")]
#[case::empty(Vec::new(), "the file is empty")]
#[case::brackets(format!("a: {}", "[".repeat(50_000)).into(), "nested more deeply")]
#[case::block_nesting(format!("{}1", "- ".repeat(50_000)).into(), "nested more deeply")]
#[case::aliases(format!("a: &a [{0}1]\nb: [{1}1]", "1,".repeat(20_000), "*a,".repeat(20_000)).into(), "aliases included")]
#[case::aliased_text(format!("a: &a {0}\nb: [{1}1]", "x".repeat(1 << 20), "*a,".repeat(20_000)).into(), "aliases included")]
#[case::large_file(vec![b' '; 9 << 20], "larger than the limit of 8 MiB")]
fn a_wrong_file_gets_its_line_and_its_cause(#[case] file: Vec<u8>, #[case] message: &str) {
    pipe(file, SOLVE).refused(message);
}

/// The last entry of each is no time, which would be the complaint if the entries were read before they were counted.
#[rstest]
#[case("placement\ntasks: {LONG}", ":2: tasks: 20001 tasks are past the limit of 20000")]
#[case("placement\ntasks: {a: 1,\n b: [LONG]}", ":3: tasks.b: 20001 times are past the limit of 1024")]
#[case("placement\ntasks: {a: {time: [LONG]}}", "tasks.a.time: 20001 times are past the limit of 1024")]
#[case("pipeline\nstages: [LONG]", "stages: 20001 stages are past the limit of 64")]
#[case("pipeline\nstages: [1, {cycle: [LONG]}]", "stages.1.cycle: 20001 times are past the limit of 10000")]
#[case("pipeline\ninput: {every: {cycle: [LONG]}}", "input.every.cycle: 20001 times are past the limit of 10000")]
fn a_list_that_is_too_long_is_refused_unread(#[case] problem: &str, #[case] message: &str) {
    let entries: String = (0..20_000).map(|entry| format!("{entry}, ")).collect();
    pipe(format!("kind: {}", problem.replace("LONG", &(entries + "last: x"))), SOLVE).refused(message);
}

fn solved_with(overrides: &[&str]) -> common::Ending {
    let flags = overrides.iter().flat_map(|assignment| ["--set", assignment]);
    pipe(CLEAN, &SOLVE.iter().copied().chain(flags).collect::<Vec<_>>())
}

#[test]
fn set_is_the_same_as_editing_the_file() {
    let edited = CLEAN.replace("560", "400") + "machine: {disk: {tracks: 96, revolution: 40 ms}}";
    let set =
        solved_with(&["shape.1=400", "machine=illiac-iv", "machine.disk={tracks: 96}", "machine.disk.revolution=40ms"]);
    assert_eq!(set.json(0), pipe(edited, SOLVE).json(0));
}

#[rstest]
#[case("depth", "--set depth: expected key=value")]
#[case("dept=3", "--set dept=3: dept: unknown key")]
#[case("depth=x", "--set depth=x: depth: expected a number")]
#[case("depth.x=1", "`depth` is a single value")]
#[case("shape.2=1", "no item `2`")]
fn a_wrong_override_is_named(#[case] assignment: &str, #[case] message: &str) {
    solved_with(&[assignment]).refused(message);
}

#[test]
fn machine_files_build_on_each_other_from_where_they_lie() {
    let top = tempfile::tempdir().unwrap();
    let folder = top.path().join("mes modèles");
    std::fs::create_dir(&folder).unwrap();
    write(&folder, "slow.yaml", utf16("base: illiac-iv\ndisk: {revolution: 2 s}", u16::to_le_bytes));
    let machine = write(&folder, "big.yaml", "version: 1\nbase: slow.yaml\ndisk: {tracks: 96}");
    let problem = write(top.path(), "problem.yaml", format!("{CLEAN}machine: mes modèles/big.yaml"));
    let solve = || run(&["solve", &problem, "--engine", "search", "--json"]);

    let metrics: Value = solve().json(0)["metrics"].take();
    assert_eq!(metrics["time_seconds"].as_f64(), metrics["time_revolutions"].as_f64().map(|time| 2.0 * time));
    std::fs::write(&machine, "\ndisk: {tracks: 0}").unwrap();
    solve().refused("big.yaml:2: disk.tracks: must be at least 1");
    std::fs::write(&machine, "base: big.yaml").unwrap();
    solve().refused("in a circle");
}
