//! `padding`, as a user meets it, and against tools that we did not write.

mod common;

use std::{fs, path::Path, process::Command};

use common::{finish, optional_tool, pipe, run, write};
use itertools::Itertools;
use rstest::rstest;
use serde_json::{Value, json};

const STRIP: &str = "problems/padding/column-strip.yaml";
const NINE: &str = "problems/padding/lattice-boltzmann.yaml";
const JACOBI: &str = "problems/padding/tiled-jacobi.yaml";
const T3E: &str = "problems/padding/direct-mapped.yaml";
/// Its names are keywords, or no identifiers, or differ only by case. Its arrays do not end on a line.
const AWKWARD: &str = "{kind: padding, machine: {cache: {size: 1 KiB, ways: 1, line: 32}}, shape: [63, 67], dtype: float32, \
    order: F, arrays: {in: {keep: [8, 3]}, '2 </pre>': {keep: [8, 3]}, IN: {keep: [8, 1], at: [0, 1]}}}";

#[test]
fn the_baselines_say_how_often_they_miss() {
    let result = run(&["solve", STRIP, "--engine", "both", "--json"]).json(0);
    assert_eq!(result["scheme"], json!({"shape": [512, 514], "gaps": []}));
    assert_eq!(result["proved_by"], json!(["search", "milp"]));
    assert_eq!(result["baselines"], json!({"unpadded": 0, "one-element": 4096, "one-line": 32768}));
    for (row, columns) in result["misses"].as_array().unwrap().iter().zip([512, 513, 520]) {
        let scheme = format!("{{kind: padding, scheme: {{shape: [512, {columns}]}}}}");
        let verified = pipe(scheme, &["verify", STRIP, "-", "--json"]).json((columns != 520).into());
        assert_eq!(verified["verification"]["metrics"]["misses"], row["misses"]);
    }
}

#[test]
fn boxes_that_cannot_fit_are_given_a_size_that_does() {
    let solve = |rows: &Value, code| {
        run(&["solve", STRIP, "--json", "--set", "step=1", "--set", &format!("arrays.a.keep.0={rows}")]).json(code)
    };
    let reasons = solve(&json!(512), 1)["reasons"].take();
    assert_eq!(
        (&reasons[0]["rule"], &reasons[0]["need"], &reasons[0]["limit"]),
        (&json!("conflict"), &json!(960), &json!(512))
    );
    let rows = reasons[1]["need"].as_u64().unwrap();
    solve(&json!(rows), 0);
    solve(&json!(rows + 1), 1);
}

#[rstest]
#[case("arrays.a.keep=[513, 8]", "arrays.a.keep: the box is outside the array: on axis 0 it takes 513 from 0")]
#[case("arrays.a.at=[0, 505]", "arrays.a.at: the box is outside the array: on axis 1 it takes 8 from 505")]
#[case("arrays.a.keep=[8]", "arrays.a.keep: expected 2 numbers")]
#[case("arrays={}", "arrays: expected 1 to 64 arrays, found 0")]
#[case("machine.cache.size=32 kB", "machine.cache.size: 32000 B is not a whole number of sets")]
#[case("machine.cache.size=0", "machine.cache.size: 0 B is not a whole number of sets")]
#[case("machine.cache.size=32 MiB", "past the limit of 16 MiB")]
#[case("machine.cache.line=48", "machine.cache.line: must be a power of two")]
#[case("machine.cache.line=4", "from one element (8 B)")]
#[case("machine.cores=4", "cores")]
#[case("machine=cluster", "this kind's default is `l1-cache`")]
#[case("shape=[1, 1, 1, 1, 1]", "shape: expected 1 to 4 axes, found 5")]
#[case("shape=[1e12, 1e12]", "shape: an array is past the limit")]
#[case("step=0", "step: must be at least 1")]
fn bad_input_names_its_cause(#[case] assignment: &str, #[case] cause: &str) {
    run(&["solve", STRIP, "--set", assignment]).refused(cause);
}

#[rstest]
#[case("shape: [512]", "scheme.shape: expected 2 lengths")]
#[case("shape: [512, 514], gaps: [64]", "scheme.gaps: expected 0 gaps")]
#[case("shape: [512, 4000000000000000000]", "past the limit of 4 EiB")]
fn a_scheme_that_makes_no_sense_is_bad_input(#[case] fields: &str, #[case] cause: &str) {
    pipe(format!("{{kind: padding, scheme: {{{fields}}}}}"), &["verify", STRIP, "-"]).refused(cause);
}

#[test]
fn a_file_with_a_cache_and_a_disk_serves_both_sorts_of_kind() {
    let folder = tempfile::tempdir().unwrap();
    let machine = write(folder.path(), "machine.yaml", "{cores: 2, cache: {size: 48 KiB, ways: 12}}");
    let flag = format!("machine={machine}");
    assert!(run(&["solve", NINE, "--set", &flag]).stdout.contains("the fullest set 9 of 12"));
    #[cfg(feature = "arrays")]
    run(&["solve", "problems/rechunk/fits-in-memory.yaml", "--set", &flag, "--json"]).json(0);
    write(folder.path(), "machine.yaml", "{cores: 2}");
    run(&["solve", NINE, "--set", &flag]).refused("cores");
}

#[test]
fn a_study_has_a_row_for_each_cache_and_the_report_has_the_loads() {
    let folder = tempfile::tempdir().unwrap();
    let study = fs::read_to_string(common::root().join(NINE)).unwrap().replace("l1-cache", "{cache: {ways: 8}}");
    let study = write(folder.path(), "study.yaml", study + "vary: {machine.cache.ways: [4, 8, 16]}\n");
    let out = folder.path().join("out");
    run(&["batch", &study, "--out", out.to_str().unwrap(), "--json"]).json(0);
    let summary = fs::read_to_string(out.join("summary.csv")).unwrap();
    let values = summary.lines().skip(1).zip([",128,", ",64,", ",0,"]);
    assert_eq!(values.filter(|(row, value)| row.contains("optimal") && row.contains(value)).count(), 3, "{summary}");

    let report = folder.path().join("report.html");
    pipe(AWKWARD, &["solve", "-", "--json", "--report", report.to_str().unwrap()]).json(0);
    let page = fs::read_to_string(report).unwrap();
    assert!(["up to 1 line; a set holds 1", "set 31", "In Fortran"].iter().all(|part| page.contains(part)));
    assert!(!page.contains("2 </pre>"));
}

/// Runs a program that must succeed, and returns what it printed.
fn output_of(program: impl AsRef<Path>, args: &[&str], folder: &Path) -> String {
    let ending = finish(Command::new(program.as_ref()).args(args).current_dir(folder));
    assert_eq!(ending.code, Some(0), "{ending:#?}");
    ending.stdout
}

#[rstest]
fn each_declaration_puts_the_arrays_where_the_scheme_says(#[values("c", "fortran", "numpy")] language: &str) {
    let result = pipe(AWKWARD, &["solve", "-", "--json"]).json(0);
    let (code, scheme) = (result["code"][language].as_str().unwrap(), &result["scheme"]);
    let folder = tempfile::tempdir().unwrap();
    let compiled = |compiler, file, source: String| {
        write(folder.path(), file, source);
        output_of(optional_tool(compiler)?, &[file, "-o", "program"], folder.path());
        Some(output_of(folder.path().join("program"), &[], folder.path()))
    };
    // Each prints the first address modulo the line, then the distance from it to element (1, 2) of each array.
    let names = ["in1", "a2___pre_", "IN2"];
    let printed = match language {
        "c" => {
            let prints = names.map(|name| format!("printf(\"%ld \", (long)&padded.{name}[2][1] - first);")).concat();
            let main =
                format!("int main(void) {{ long first = (long)&padded; printf(\"%ld \", first % 32); {prints} }}");
            compiled("cc", "main.c", format!("#include <stdio.h>\n{code}\n{main}"))
        }
        "fortran" => {
            let prints = names.map(|name| format!("print *, loc({name}(2, 3)) - loc(in1)\n")).concat();
            compiled("gfortran", "main.f90", format!("{code}\nprint *, 0\n{prints}end\n"))
        }
        _ => std::env::var_os("OUTCORE_PYTHON").map(|python| {
            let prints = names.map(|name| format!("print({name}[1:, 2:].ctypes.data - in1.ctypes.data)\n")).concat();
            let script = format!(
                "import numpy as np\n{code}\nassert in1.shape == (63, 67)\nprint(in1.ctypes.data % 32)\n{prints}"
            );
            output_of(python, &["-c", &script], folder.path())
        }),
    };
    let Some(printed) = printed else { return common::left_out(&format!("nothing here runs {language}")) };

    let number = |value: &Value| value.as_u64().unwrap();
    let rows = number(&scheme["shape"][0]);
    let [first, second] = [0, 1].map(|gap| (rows * 67 * 4).next_multiple_of(32) + number(&scheme["gaps"][gap]));
    let element = (1 + 2 * rows) * 4;
    let printed = printed.split_whitespace().map(|number| number.parse::<u64>().unwrap()).collect_vec();
    assert_eq!(printed, [0, element, first + element, first + second + element]);
}

#[rstest]
#[case("bool", ["_Bool a[8]", "logical(1)", "np.bool_"])]
#[case("bfloat16", ["uint16_t a[8]", "integer(2)", "np.uint16"])]
fn the_types_of_halo_have_declarations(#[case] dtype: &str, #[case] names: [&str; 3]) {
    let problem = format!("{{kind: padding, shape: [8], dtype: {dtype}, arrays: {{a: {{keep: [8]}}}}}}");
    let result = pipe(problem, &["solve", "-", "--json"]).json(0);
    for (language, name) in ["c", "fortran", "numpy"].into_iter().zip(names) {
        assert!(result["code"][language].as_str().unwrap().contains(name), "{}", result["code"]);
    }
}

/// A C program that reads the boxes in as many rounds as it has arguments, at each shift in turn.
/// Its loops live in registers, so that the boxes are all that it touches.
fn sweeping_program(declaration: &str, problem: &Value, shifts: &str) -> String {
    let mut reads = String::new();
    for (name, kept) in problem["arrays"].as_object().unwrap() {
        let mut axes = (0..kept["keep"].as_array().unwrap().len()).collect_vec();
        if problem["order"] == "F" {
            axes.reverse();
        }
        let mut element = format!("padded.{name}");
        for axis in axes {
            reads += &format!("for (long i{axis} = 0; i{axis} < {}; i{axis}++) ", kept["keep"][axis]);
            element += &format!("[i{axis} + {}]", kept["at"][axis].as_u64().unwrap_or(0));
        }
        reads += &format!("(void)((volatile double *)&{element})[shift];\n");
    }
    format!(
        "{declaration}\nint main(int rounds, char **arguments) {{\n{shifts} for (int round = 0; round < rounds; round++) {{\n{reads}}}\n}}\n"
    )
}

#[rstest]
#[case(STRIP, "32768,8,64", 2)]
#[case(NINE, "32768,8,64", 8)]
#[case(JACOBI, "32768,8,64", 8)]
#[case(T3E, "32768,1,64", 1)]
fn cachegrind_sees_no_misses_after_the_first_round(#[case] file: &str, #[case] cache: &str, #[case] least_move: u64) {
    const EXTRA_ROUNDS: usize = 200;
    let Some((compiler, valgrind)) = optional_tool("cc").zip(optional_tool("valgrind")) else { return };
    let problem: Value = serde_yaml::from_str(&fs::read_to_string(common::root().join(file)).unwrap()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let later_misses = |result: Value| {
        let shifts = format!("for (long shift = 0; shift < 8; shift += {least_move})");
        write(folder.path(), "sweep.c", sweeping_program(result["code"]["c"].as_str().unwrap(), &problem, &shifts));
        output_of(&compiler, &["-O1", "sweep.c", "-o", "sweep"], folder.path());
        let [once, often] = [0, EXTRA_ROUNDS].map(|rounds| {
            let first_level = format!("--D1={cache}");
            let flags = [
                "--tool=cachegrind",
                "--cache-sim=yes",
                &first_level,
                "--LL=8388608,16,64",
                "--cachegrind-out-file=counts",
                "./sweep",
            ];
            output_of(&valgrind, &[&flags[..], &vec!["again"; rounds]].concat(), folder.path());
            read_misses(&fs::read_to_string(folder.path().join("counts")).unwrap())
        });
        often.saturating_sub(once) as f64 / EXTRA_ROUNDS as f64
    };
    let padded = run(&["solve", file, "--json"]).json(0);
    let predicted = padded["misses"][0]["misses"].as_f64().unwrap();
    // A cache that is large enough takes the unpadded layout, and so gives its declaration.
    let scheme = json!({"kind": "padding", "scheme": {"shape": problem["shape"]}}).to_string();
    let roomy = "machine={cache: {size: 16 MiB, ways: 1024, line: 64}}";
    let unpadded = pipe(scheme, &["verify", file, "-", "--json", "--set", roomy]).json(0);
    let (ours, theirs) = (later_misses(padded), later_misses(unpadded));
    assert!(
        ours < 0.5 && theirs > 0.9 * predicted && predicted >= 9.0,
        "{ours} and {theirs} misses a round, of {predicted}"
    );
}

/// The first-level read misses in a cachegrind file.
fn read_misses(counts: &str) -> u64 {
    let fields = |label| counts.lines().find_map(|line| line.strip_prefix(label)).unwrap().split_whitespace();
    fields("events:").zip(fields("summary:")).find(|&(event, _)| event == "D1mr").unwrap().1.parse().unwrap()
}
