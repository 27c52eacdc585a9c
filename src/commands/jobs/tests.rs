mod cuts;
mod rules;

use serde_json::{Value, json};

use super::{load::as_job, schedule};
use crate::{
    commands::{AnyProblem, kinds},
    input::Document,
    kind::{Kind, Options},
    report::{Status, Verdict},
};

fn job(fields: &str) -> Box<dyn AnyProblem> {
    kinds::load(&as_job(&Document::from_text("problem", &format!("{{{fields}}}")).unwrap())).unwrap()
}

fn solved(fields: &str) -> Value {
    let outcome = job(fields).solve(&Options::default()).unwrap();
    assert_eq!(outcome.status(), Status::Feasible);
    json!(outcome)
}

fn parts(result: &Value) -> Vec<u64> {
    result["stages"].as_array().unwrap().iter().map(|stage| stage["parts"].as_u64().unwrap()).collect()
}

fn seconds(result: &Value) -> f64 {
    result["objective"]["value"].as_f64().unwrap()
}

const CUBE: &str = "input: {shape: [4000, 1000, 1000], dtype: float32, chunks: [10, 1000, 1000]}, memory: 2 GiB";

#[rstest::rstest]
#[case::a_turn("kind: rechunk, chunks: [4000, 25, 25]")]
#[case::one_tile("kind: stencil, kernel: {mean: {size: 3}}")]
#[case::one_chunk_of_results("kind: reduce, statistic: mean, window: [-1, 1, 1]")]
#[case::windows("kind: reduce, statistic: mean, window: [10, 1, 1], chunks: [1, 1000, 1000]")]
fn one_worker_loses_about_a_twentieth_and_pays_little(#[case] fields: &str) {
    let fields = format!("{CUBE}, {fields}");
    let problem = job(&fields);
    let outcome = problem.solve(&Options::default()).unwrap();
    let (time, job) = (outcome.objective().unwrap(), problem.job().unwrap());
    let estimates = schedule::Schedule::new(job, &outcome.scheme).estimates();
    let longest = estimates.iter().flatten().map(|stage| stage.longest_part).fold(0.0, f64::max);
    assert!(longest <= time / 15.0, "{longest} of {time}");
    assert!(time <= 1.15 * json!(outcome)["objective"]["bound"].as_f64().unwrap(), "{:#}", json!(outcome));
    assert_eq!(job.notes_on(&outcome.scheme), [""; 0]);
}

#[test]
fn more_workers_pay_until_the_shared_storage_is_full() {
    let fields = format!("{CUBE}, kind: rechunk, chunks: [10, 100, 100]");
    let time = |more: &str| seconds(&solved(&format!("{fields}, {more}")));
    assert!(time("workers: 1") > 7.0 * time("workers: 8"));
    // 16 GB are read at 2 GB/s, and written at 1 GB/s.
    assert_eq!(time("workers: 64, machine: {shared: {read: 2 GB/s, write: 1 GB/s}}"), 24.0);
}

#[test]
fn a_petabyte_on_a_thousand_workers_keeps_within_the_limit_of_parts() {
    let result = solved(
        "kind: rechunk, input: {shape: [250000, 25000, 40000], dtype: float32, chunks: [1, 2500, 4000]}, \
         chunks: [250000, 5, 5], memory: 16 GiB, workers: 1000",
    );
    assert!(parts(&result).iter().all(|&parts| parts >= 1000) && parts(&result).iter().sum::<u64>() <= 100_000);
    assert_eq!(result["verification"]["verdict"], json!(Verdict::Skipped));
    assert!(result["notes"][0].as_str().unwrap().contains("only the solver's estimates"));
}

#[test]
fn a_product_that_fits_in_memory_is_still_shared() {
    let square = "{shape: [16000, 16000], dtype: float64, chunks: [1000, 1000]}";
    let result = solved(&format!("kind: matmul, left: {square}, right: {square}, memory: 16 GiB, workers: 8"));
    assert!(seconds(&result) < 2.0 * result["objective"]["bound"].as_f64().unwrap(), "{result:#}");
}

#[test]
fn a_job_that_cannot_be_cut_says_why() {
    let result =
        solved(&format!("{CUBE}, kind: stencil, kernel: {{mean: {{size: 3}}}}, shards: [-1, -1, -1], workers: 4"));
    assert_eq!(parts(&result), [1]);
    assert!(result["notes"][0].as_str().unwrap().contains("smaller `chunks` or `shards`"), "{result:#}");
}

#[test]
fn a_solved_scheme_verifies_and_a_bad_cut_is_refused() {
    let fields = format!("{CUBE}, kind: rechunk, chunks: [10, 100, 100], shards: [40, 1000, 1000], workers: 3");
    let mut result = solved(&fields);
    let verify =
        |result: &Value| job(&fields).verify(&Document::from_value("scheme", result).unwrap(), &Options::default());
    assert_eq!(verify(&result).unwrap().objective(), Some(seconds(&result)));

    result["scheme"]["parts"][0][0] = 50.into();
    assert!(
        verify(&result).unwrap_err().to_string().contains("scheme.parts: in stage 0, a part's sides are multiples of")
    );
    result["scheme"]["parts"] = json!([]);
    assert!(verify(&result).unwrap_err().to_string().contains("for each of the scheme's 1 stage"));
}
