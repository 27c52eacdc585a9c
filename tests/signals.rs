//! Ctrl-C, SIGTERM and SIGHUP, in each phase of a command. The work that they cut short would take hours.
#![cfg(unix)]

mod common;

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
};

use common::{outcore, write};
use libc::{SIGHUP, SIGINT, SIGTERM};
use rstest::rstest;
use serde_json::{Value, json};

/// Starts a command, and waits until it reports that it is in `phase`.
fn reach(command: &mut Command, phase: &str) -> Child {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with(phase)), "the command ended before `{phase}`");
    child
}

fn send(child: &Child, signal: i32) {
    // SAFETY: the process is our own child, which has not been waited for.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}

#[track_caller]
fn assert_interrupted(child: Child) {
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(3), 0));
    assert!(String::from_utf8_lossy(&output.stderr).contains("interrupted"));
}

/// Starts `verify` on a problem that never ends, and returns once the command has begun to read it.
fn reading_forever(mut command: Command) -> (Child, impl Write) {
    common::heed_hang_up(&mut command);
    let command = command.args(["verify", "-", "scheme.yaml"]).stdin(Stdio::piped());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    // More than a pipe holds.
    input.write_all(&[b'\n'; 1 << 20]).unwrap();
    (child, input)
}

#[rstest]
fn a_signal_ends_a_command_that_waits_for_its_input(#[values(SIGINT, SIGTERM, SIGHUP)] signal: i32) {
    let (child, _input) = reading_forever(outcore());
    send(&child, signal);
    assert_interrupted(child);
}

#[test]
fn nohup_keeps_a_hang_up_from_ending_a_command() {
    let mut command = Command::new("nohup");
    command.arg(outcore().get_program());
    let (child, input) = reading_forever(command);
    send(&child, SIGHUP);
    drop(input);
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2), "it goes on, and refuses the blank problem: {output:?}");
}

#[test]
fn a_signal_in_the_search_of_solve_gives_the_best_so_far() {
    let mut random = fastrand::Rng::with_seed(1);
    let tasks: serde_json::Map<_, _> = (0..200).map(|task| (format!("t{task}"), random.u32(1..1000).into())).collect();
    let edge =
        |to| json!({"from": format!("t{}", random.u32(0..to)), "to": format!("t{to}"), "time": random.u32(1..2000)});
    let edges: Vec<_> = (1..200).map(edge).collect();
    let folder = tempfile::tempdir().unwrap();
    let problem = json!({"kind": "placement", "processors": 8, "tasks": tasks, "edges": edges});
    let problem = write(folder.path(), "problem.json", problem.to_string());

    let child = reach(outcore().args(["solve", &problem, "--time-limit", "1h", "--json"]), "searching: best");
    send(&child, SIGTERM);
    let output = child.wait_with_output().unwrap();
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &result["status"]), (Some(0), &json!("feasible")));
}

#[cfg(feature = "arrays")]
#[rstest]
#[case::verify(&["verify", "problem.yaml", "scheme.yaml", "--max-events", "1e15"])]
#[case::run(&["run", "problem.yaml", "--scheme", "scheme.yaml"])]
fn a_signal_ends_a_replay(#[case] args: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let array = json!({
        "zarr_format": 2, "shape": [2048, 2048], "chunks": [512, 512], "dtype": "<f8", "fill_value": 0, "order": "C",
        "compressor": null, "filters": null,
    });
    std::fs::create_dir(folder.path().join("a.zarr")).unwrap();
    write(folder.path(), "a.zarr/.zarray", array.to_string());
    write(folder.path(), "problem.yaml", "{kind: matmul, left: a.zarr, right: a.zarr, output: b.npy, memory: 1 GiB}");
    let scheme = "{block: {rows: 1, inner: 1, columns: 1}, order: [rows, columns, inner], buffers: 1}";
    write(folder.path(), "scheme.yaml", format!("{{kind: matmul, scheme: {scheme}}}"));

    let child = reach(outcore().current_dir(&folder).args(args), "replaying");
    send(&child, SIGTERM);
    assert_interrupted(child);
    assert_eq!(folder.path().read_dir().unwrap().count(), 3);
}
