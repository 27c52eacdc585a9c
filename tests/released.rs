//! A program written against release 0.1.0 keeps working. Neither this file nor its fixture is ever edited.
//!
//! The fixture holds what that release's binary printed: each command's flags, each kind's fields, and the path
//! and type of every key of each JSON result.

mod common;

use std::{
    collections::BTreeSet,
    error::Error as StdError,
    fmt::Debug,
    fs,
    panic::{RefUnwindSafe, UnwindSafe},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use common::{finish, outcore, root, run};
use outcore::{Engine, Error, Options, Outcome, Problem, Reason, Status, Verdict, Violation};
use serde::Serialize;
use serde_json::{Map, Value, json};

const ARRAY_WORDS: [&str; 4] = ["stencil", "rechunk", "matmul", "calibrate"];

/// A section of the fixture, less what this build leaves out.
fn released(section: &str) -> Map<String, Value> {
    let fixture: Value = serde_json::from_str(include_str!("fixtures/release-0.1.0.json")).unwrap();
    let mut entries = fixture[section].as_object().unwrap().clone();
    entries.retain(|name, _| cfg!(feature = "arrays") || !ARRAY_WORDS.iter().any(|word| name.contains(word)));
    assert!(!entries.is_empty());
    entries
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap())
}

/// Adds `path: type` for each value. The items of a list share the path `*`.
fn collect_keys(value: &Value, path: &str, keys: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Object(entries) => {
            entries.iter().for_each(|(key, entry)| collect_keys(entry, &format!("{path}/{key}"), keys));
            "object"
        }
        Value::Array(items) => {
            items.iter().for_each(|item| collect_keys(item, &format!("{path}/*"), keys));
            "array"
        }
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    keys.insert(format!("{path}: {kind}"));
}

#[test]
fn each_command_keeps_its_flags() {
    for (command, flags) in released("flags") {
        let help = finish(outcore().args(command.split(' ')).arg("--help")).stdout;
        for flag in strings(&flags) {
            assert!(help.split_whitespace().any(|word| word == flag), "`{command}` lost {flag}");
        }
    }
}

#[test]
fn each_kind_keeps_its_fields() {
    for (kind, fields) in released("fields") {
        let schema = run(&["schema", &kind]).json(0);
        for field in strings(&fields) {
            assert!(schema["properties"].get(field).is_some(), "`{kind}` lost `{field}`");
        }
    }
}

#[test]
fn each_result_keeps_its_keys_and_exit_code() {
    let folder = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(root().join("tests/fixtures/v1")).unwrap().map(Result::unwrap) {
        if entry.path().is_file() {
            fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
        }
    }
    let header = format!("{:117}\n", "{'descr': '<f8', 'fortran_order': False, 'shape': (8, 8), }");
    let npy = [&b"\x93NUMPY\x01\x00\x76\x00"[..], header.as_bytes(), &1f64.to_le_bytes().repeat(64)].concat();
    fs::write(folder.path().join("a.npy"), npy).unwrap();

    for (command, printed) in released("results") {
        let ending = finish(outcore().current_dir(&folder).args(command.split(' ')).arg("--json"));
        let mut keys = BTreeSet::new();
        collect_keys(&ending.json(printed["exit"].as_i64().unwrap() as i32), "", &mut keys);
        let lost: Vec<_> = strings(&printed["keys"]).filter(|&key| !keys.contains(key)).collect();
        assert!(lost.is_empty(), "`{command}` lost {lost:?}");
    }
}

/// This test is its compilation.
#[test]
fn each_library_item_keeps_its_signature_and_traits() {
    fn shareable<T: Send + Sync + Unpin + 'static>() {}
    fn data<T: Clone + Debug + Serialize + Send + Sync + UnwindSafe + RefUnwindSafe>() {}
    fn word<T: Copy + Eq + Debug + Serialize + Send + Sync>() {}
    fn result<T: Debug + Serialize + UnwindSafe + RefUnwindSafe>() {}
    fn settings<T: Clone + Default>() {}
    fn error<T: StdError + UnwindSafe + RefUnwindSafe>() {}
    fn comparable<T: PartialEq>() {}
    fn flag<T: clap::ValueEnum>() {}

    shareable::<(Problem, Options, Outcome, Error)>();
    data::<(Reason, Violation)>();
    word::<(Engine, Status, Verdict)>();
    result::<Outcome>();
    settings::<Options>();
    error::<Error>();
    comparable::<Reason>();
    flag::<Engine>();

    let _: fn(PathBuf) -> Result<Problem, Error> = Problem::open;
    let _: fn(&str) -> Result<Problem, Error> = Problem::from_yaml;
    let _: fn(&Problem, &Options) -> Result<Outcome, Error> = Problem::solve;
    let _: fn(&Problem, &str, &Options) -> Result<Outcome, Error> = Problem::verify;
    let _: fn(&Outcome) -> Status = Outcome::status;
    let _: fn(&Outcome) -> Option<f64> = Outcome::objective;
    let _: fn(&Outcome) -> Option<Verdict> = Outcome::verdict;
    let _: fn(&Outcome) -> &[Violation] = Outcome::violations;
    let _: fn(&Outcome) -> &[Reason] = Outcome::reasons;
    let _: fn(&Outcome) -> Option<String> = Outcome::scheme_yaml;
    let _: [fn(String) -> Error; 3] = [Error::Input, Error::Stopped, Error::Bug];
    let _: fn() -> ExitCode = outcore::command_line;

    assert_eq!(json!([Engine::Search, Engine::Milp, Engine::Both]), json!(["search", "milp", "both"]));
    assert_eq!(json!([Verdict::Passed, Verdict::Failed, Verdict::Skipped]), json!(["passed", "failed", "skipped"]));
    let statuses = [Status::Optimal, Status::Feasible, Status::Infeasible, Status::Rejected, Status::Unknown];
    assert_eq!(json!(statuses), json!(["optimal", "feasible", "infeasible", "rejected", "unknown"]));
}

const MESH: &str = "kind: disk-sweep\nshape: [480, 560]\nvariables: 5\ndepth: 2\nkernel_time: 7.5\n";

#[test]
fn a_program_solves_and_verifies() {
    let mut options = Options::default();
    let defaults = (options.engine, options.time_limit, options.max_steps, options.seed, options.max_events);
    assert_eq!(defaults, (None, None, None, 0u64, 10_000_000u64));
    options.engine = Some(Engine::Both);
    options.time_limit = Some(Duration::from_secs(600));
    options.max_steps = Some(u64::MAX);
    options.seed = 7;

    let problem = Problem::from_yaml(MESH).unwrap();
    let best = problem.solve(&options).unwrap();
    assert_eq!((best.status(), best.verdict()), (Status::Optimal, Some(Verdict::Passed)));
    assert_eq!(format!("{:.2}", best.objective().unwrap()), "35.85");
    assert_eq!(json!(best)["proved_by"], json!(["search", "milp"]));
    let scheme = best.scheme_yaml().unwrap();
    assert_eq!(problem.verify(&scheme, &options).unwrap().status(), Status::Feasible);

    let cramped = Problem::from_yaml(&format!("{MESH}memory: 1")).unwrap();
    let refusal = cramped.solve(&options).unwrap();
    let Reason { rule, message, need, limit, .. } = refusal.reasons()[0].clone();
    assert_eq!((refusal.status(), rule, limit), (Status::Infeasible, "memory", Some(serde_json::Number::from(1))));
    assert!(need.is_some() && !String::is_empty(&message));

    let rejection = cramped.verify(&scheme, &options).unwrap();
    let Violation { rule, message, .. } = rejection.violations()[0].clone();
    assert_eq!((rejection.status(), rejection.verdict(), rule), (Status::Rejected, Some(Verdict::Failed), "memory"));
    assert!(!String::is_empty(&message));

    options.max_events = 1;
    let skipped = problem.verify(&scheme, &options).unwrap();
    assert_eq!((skipped.status(), skipped.verdict()), (Status::Unknown, Some(Verdict::Skipped)));
}

#[test]
fn a_program_gets_the_errors_that_it_matches_on() {
    assert!(Problem::open(root().join("tests/fixtures/v1/halo.problem.yaml")).is_ok());
    assert!(matches!(Problem::open("no-such-file.yaml"), Err(Error::Input(why)) if why.contains("no-such-file.yaml")));
    assert!(matches!(Problem::from_yaml("kind: sudoku"), Err(Error::Input(_))));
    let missing_array = "{kind: rechunk, input: no-such-array.npy, chunks: [1]}";
    assert!(matches!(Problem::from_yaml(missing_array), Err(Error::Input(_))));
    assert!(matches!(
        Problem::from_yaml(MESH).unwrap().verify("kind: halo", &Options::default()),
        Err(Error::Input(_))
    ));
}
