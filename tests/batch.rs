//! `batch`: rows, reuse, shards, and other people's files.

mod common;

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use common::{Ending, finish, outcore, write};
use rstest::{fixture, rstest};
use serde_json::json;
use tempfile::TempDir;

const PROBLEM: &str = "\
kind: disk-sweep
shape: [240, 320]
variables: 5
depth: 2
kernel_time: 7.5
search: {period_slots: [5, 8], joined_tracks: [1, 2], group_edges: [4, 8]}
";
const VARY: &str = "vary:\n  variables: [3, 4, 5]\n  memory: [1 KiB, 750 KiB]\n";

/// A folder with `study/sweep.yaml`, which has six cases, half of them infeasible.
#[fixture]
fn top() -> TempDir {
    let top = tempfile::tempdir().unwrap();
    fs::create_dir(top.path().join("study")).unwrap();
    write(top.path(), "study/sweep.yaml", format!("{PROBLEM}{VARY}"));
    top
}

fn command(top: &TempDir, out: &str, flags: &[&str]) -> Command {
    let mut command = outcore();
    command.current_dir(top).args(["batch", "study", "--out", out, "--engine", "search", "--json"]).args(flags);
    command
}

fn batch(top: &TempDir, out: &str, flags: &[&str]) -> Ending {
    finish(&mut command(top, out, flags))
}

type Rows = Vec<HashMap<String, String>>;

fn rows(out: &Path) -> Rows {
    csv::Reader::from_path(out.join("summary.csv")).unwrap().deserialize().map(Result::unwrap).collect()
}

/// Everything that a batch leaves but its timings.
fn results(out: PathBuf) -> (Rows, BTreeMap<PathBuf, Vec<u8>>) {
    let mut rows = rows(&out);
    rows.iter_mut().for_each(|row| drop(row.remove("seconds")));
    let files = fs::read_dir(out.join("cases")).unwrap().map(Result::unwrap);
    (rows, files.map(|file| (file.file_name().into(), fs::read(file.path()).unwrap())).collect())
}

#[rstest]
fn each_case_has_a_row_and_the_result_of_solve(top: TempDir) {
    let counts = batch(&top, "out", &[]).json(0);
    assert_eq!(
        counts,
        json!({"cases": 6, "optimal": 3, "feasible": 0, "infeasible": 3, "unknown": 0, "errors": 0, "reused": 0})
    );
    let out = top.path().join("out");
    let heading =
        "\u{feff}case,file,name,kind,status,objective,unit,verdict,seconds,message,vary.variables,vary.memory,scheme.";
    assert!(fs::read_to_string(out.join("summary.csv")).unwrap().starts_with(heading));

    let row = &rows(&out)[3];
    assert_eq!([&row["vary.variables"], &row["vary.memory"], &row["verdict"]], ["4", "750 KiB", "passed"]);
    let solved = common::pipe(PROBLEM, &["solve", "-", "--engine", "search", "--set", "variables=4", "--json"]);
    assert_eq!(fs::read_to_string(out.join(format!("cases/{}.json", row["case"]))).unwrap(), solved.stdout);
    assert_eq!(row["objective"], solved.json(0)["objective"]["value"].to_string());

    let index = fs::read_to_string(out.join("index.html")).unwrap();
    assert!(index.contains(&format!("cases/{}.json", row["case"])));
    assert!(index.contains("time against variables") && index.contains("time against memory"));
}

#[rstest]
fn the_tables_show_what_was_chosen(top: TempDir) {
    let halo = "{kind: halo, shape: [8, 80], ranks: 4, depth: 1, point_time: 1 ms}";
    write(top.path(), "study/halo.yaml", halo);
    let tasks: String = (0..40).map(|task| format!("task-{task}: 1, ")).collect();
    write(top.path(), "study/many.yaml", format!("{{kind: placement, processors: 1, tasks: {{{tasks}}}}}"));
    batch(&top, "out", &[]).json(0);
    let out = top.path().join("out");
    let table = rows(&out);
    let solved = common::pipe(halo, &["solve", "-", "--json"]).json(0);
    for section in ["scheme", "metrics"] {
        for (key, value) in solved[section].as_object().unwrap() {
            assert_eq!(table[0][&format!("{section}.{key}")], value.to_string());
        }
    }
    assert_eq!([&table[1]["scheme.order"], &table[1]["scheme.grid"], &table[2]["metrics.time_seconds"]], ["…", "", ""]);
    let index = fs::read_to_string(out.join("index.html")).unwrap();
    assert!(index.contains(">scheme.grid<") && index.contains(">[1,4]") && index.contains(">128 B"), "{index}");

    // Release 0.1.0 kept no such cells in its receipts.
    let path = out.join(".outcore").join(&table[0]["case"]);
    let mut receipt: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    receipt["row"].as_object_mut().unwrap().remove("details").unwrap();
    fs::write(path, receipt.to_string()).unwrap();
    assert_eq!(batch(&top, "out", &[]).json(0)["reused"], 8);
    assert_eq!(rows(&out), table);
}

#[rstest]
fn results_do_not_depend_on_jobs_or_shards(top: TempDir) {
    batch(&top, "one", &["--jobs", "1"]).json(0);
    batch(&top, "five", &["--jobs", "5"]).json(0);
    let shards = ["0/3", "1/3", "2/3"]
        .map(|shard| command(&top, "shared", &["--shard", shard]).stdout(Stdio::null()).spawn().unwrap());
    assert!(shards.map(|mut shard| shard.wait().unwrap().success()) == [true; 3]);
    assert_eq!(batch(&top, "shared", &[]).json(0)["reused"], 6);
    for other in ["five", "shared"] {
        assert_eq!(results(top.path().join(other)), results(top.path().join("one")));
    }
}

#[rstest]
fn a_killed_batch_goes_on_where_it_was(top: TempDir) {
    let times: Vec<_> = (1..=200).map(|time| format!("{time}e-1")).collect();
    write(top.path(), "study/sweep.yaml", format!("{PROBLEM}vary: {{kernel_time: [{}]}}", times.join(", ")));
    let mut killed = command(&top, "out", &[]).stdout(Stdio::null()).spawn().unwrap();
    while fs::read_dir(top.path().join("out/cases")).map_or(0, Iterator::count) < 5 {
        assert!(killed.try_wait().unwrap().is_none_or(|status| status.success()));
    }
    killed.kill().and_then(|()| killed.wait()).unwrap();
    assert!(batch(&top, "out", &[]).json(0)["reused"].as_u64() >= Some(5));
    batch(&top, "clean", &[]).json(0);
    assert_eq!(results(top.path().join("out")), results(top.path().join("clean")));
}

#[rstest]
fn plain_runs_may_share_a_folder(top: TempDir) {
    let problem = "{kind: halo, shape: [8, 8], ranks: 2, depth: 1, variables: 1, point_time: 1 us";
    write(top.path(), "study/sweep.yaml", format!("{problem}, vary: {{variables: {:?}}}}}", Vec::from_iter(1..=600)));
    std::thread::scope(|scope| {
        scope.spawn(|| assert_eq!(batch(&top, "out", &[]).json(0)["optimal"], 600));
        assert_eq!(batch(&top, "out", &[]).json(0)["optimal"], 600);
    });
    assert_eq!(batch(&top, "out", &[]).json(0)["reused"], 600);
}

#[rstest]
fn a_page_stays_ours_when_another_run_replaces_its_receipt(top: TempDir) {
    batch(&top, "plain", &[]).json(0);
    batch(&top, "out", &["--reports"]).json(0);
    let case = &rows(&top.path().join("out"))[0]["case"];
    let receipt = |out: &str| top.path().join(out).join(".outcore").join(case);
    fs::copy(receipt("plain"), receipt("out")).unwrap();
    assert_eq!(batch(&top, "out", &["--reports"]).json(0)["reused"], 5);

    fs::copy(receipt("plain"), receipt("out")).unwrap();
    let theirs = write(top.path(), &format!("out/cases/{case}.html"), "my notes");
    assert_eq!(batch(&top, "out", &["--reports"]).json(2)["errors"], 1);
    assert_eq!(fs::read_to_string(theirs).unwrap(), "my notes");
}

#[rstest]
fn a_case_is_reused_only_while_nothing_has_changed(top: TempDir) {
    let reused = |flags: &[&str]| batch(&top, "out", flags).json(0)["reused"].as_u64().unwrap();
    let problem = format!("{PROBLEM}machine: disk.yaml\n{VARY}");
    write(top.path(), "study/sweep.yaml", &problem);
    write(top.path(), "study/disk.yaml", "disk: {tracks: 60}");
    assert_eq!((reused(&[]), reused(&[])), (0, 6));

    write(top.path(), "study/sweep.yaml", problem.replace("[3, 4, 5]", "[2, 3, 4, 5]"));
    assert_eq!(reused(&[]), 6);
    write(top.path(), "study/disk.yaml", "disk: {tracks: 61}");
    assert_eq!(reused(&[]), 0);
    assert_eq!(reused(&["--set", "depth=1"]), 0);
    assert_eq!((reused(&["--seed", "1"]), reused(&["--seed", "1", "--jobs", "1"])), (0, 8));

    let damaged = top.path().join(format!("out/cases/{}.json", rows(&top.path().join("out"))[0]["case"]));
    fs::write(damaged, "{").unwrap();
    assert_eq!(reused(&["--seed", "1"]), 7);
}

#[rstest]
fn pages_are_written_on_request_and_never_go_stale(top: TempDir) {
    let pages = || fs::read_dir(top.path().join("out/cases")).unwrap().count() - 6;
    batch(&top, "out", &[]).json(0);
    batch(&top, "out", &["--reports"]).json(0);
    assert_eq!(pages(), 6);
    batch(&top, "out", &["--set", "depth=1"]).json(0);
    assert_eq!(pages(), 0);
}

#[rstest]
fn a_bad_file_or_case_costs_one_row(top: TempDir) {
    write(top.path(), "study/a.yaml", "kind: [");
    write(top.path(), "study/b.yml", format!("{PROBLEM}vary: {{depth: [2, -2]}}"));
    let hundred = format!("{:?}", (1..=100).collect::<Vec<_>>());
    write(
        top.path(),
        "study/c.yaml",
        format!("{PROBLEM}vary: {{depth: {hundred}, variables: {hundred}, memory: {hundred}}}"),
    );
    let counts = batch(&top, "out", &[]).json(2);
    assert_eq!((&counts["cases"], &counts["errors"]), (&json!(10), &json!(3)));
    let rows = rows(&top.path().join("out"));
    assert!(rows[2]["message"].contains("vary depth=-2: depth: must not be negative"), "{rows:?}");
    assert!(rows[3]["message"].contains("limit of 100000"));
    assert_eq!(batch(&top, "out", &["--max-steps", "0"]).json(3)["unknown"], 7);
}

#[rstest]
fn users_text_stays_text(top: TempDir) {
    write(top.path(), "study/sweep.yaml", format!("{PROBLEM}vary: {{name: ['=1+1', ' @a', '-1', '<script>a&b\"é']}}"));
    batch(&top, "out", &[]).json(0);
    let names: Vec<_> = rows(&top.path().join("out")).into_iter().map(|row| row["name"].clone()).collect();
    assert_eq!(names, ["'=1+1", "' @a", "-1", "<script>a&b\"é"]);
    assert!(!fs::read_to_string(top.path().join("out/index.html")).unwrap().contains("<script>a"));
}

#[rstest]
fn other_peoples_files_are_never_replaced(top: TempDir, #[values("summary.csv", "index.html")] name: &str) {
    batch(&top, "edited", &[]).json(0);
    fs::create_dir(top.path().join("theirs")).unwrap();
    for out in ["edited", "theirs"] {
        let theirs = write(&top.path().join(out), name, "my notes");
        batch(&top, out, &[]).refused("did not write this");
        assert_eq!(fs::read_to_string(theirs).unwrap(), "my notes");
    }
}

#[rstest]
fn a_file_in_a_cases_place_costs_that_case(top: TempDir) {
    batch(&top, "first", &[]).json(0);
    fs::create_dir_all(top.path().join("out/cases")).unwrap();
    let theirs =
        write(top.path(), &format!("out/cases/{}.json", rows(&top.path().join("first"))[0]["case"]), "my notes");
    for _ in 0..2 {
        assert_eq!(batch(&top, "out", &[]).json(2)["errors"], 1);
        assert_eq!(fs::read_to_string(&theirs).unwrap(), "my notes");
    }
}

#[rstest]
fn results_and_schemes_among_the_problems_are_not_cases(top: TempDir) {
    write(top.path(), "study/scheme.yaml", "{kind: disk-sweep, scheme: {}}");
    for _ in 0..2 {
        assert_eq!(batch(&top, "study/out", &[]).json(0)["cases"], 6);
    }
}

#[rstest]
fn set_fixes_a_varied_key(top: TempDir) {
    assert_eq!(batch(&top, "out", &["--set", "memory=1 MiB"]).json(0)["cases"], 3);
}

#[rstest]
#[case(&["--shard", "3/3"], "I from 0 to N - 1")]
#[case(&["--jobs", "0"], "0 is not in 1")]
#[case(&["--set", "depth"], "expected key=value")]
fn bad_flags_are_refused(top: TempDir, #[case] flags: &[&str], #[case] cause: &str) {
    batch(&top, "out", flags).refused(cause);
}
