//! The engines against known values, against every scheme as the replay scores it, and against each other.

use fastrand::Rng;
use itertools::Itertools;
use rstest::rstest;
use serde_json::json;

use super::*;
use crate::{
    base::exact::{ratio, whole},
    engine::Reason,
    kind::{Options, verify},
    report::Verdict,
};

pub fn problem(text: &str) -> Problem {
    Problem::load(&Document::from_text("test", text).unwrap()).unwrap()
}

/// The seeds of a property test. `OUTCORE_CASES=100` runs a hundred times as many.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("OUTCORE_CASES").map_or(1, |factor| factor.parse().unwrap())
}

/// A problem on 4 processors with any of the rules, and now and then two jobs that are alike.
pub fn random_problem(seed: u64, jobs: usize, longest: u64, last_submit: u64) -> Problem {
    let mut random = Rng::with_seed(seed);
    let mut class = || {
        json!({
            "weight": ([1.0, 1.0, 2.5, 10.0][random.usize(..4)]),
            "preempt": random.u32(..6) > 0,
            "do_not_disturb": ([0.0, 0.0, 0.4, 1.0][random.usize(..4)]),
            "max_wait": (random.u32(..3) == 0).then(|| random.u64(..=longest * jobs as u64 / 3)),
        })
    };
    let classes = json!({"a": class(), "b": class(), "c": class()});
    let mut listed: Vec<serde_json::Value> = Vec::new();
    for _ in 0..jobs {
        let job = json!({
            "processors": random.u64(1..=4), "time": random.u64(1..=longest), "submit": random.u64(..=last_submit),
            "class": (["a", "b", "c"][random.usize(..3)]),
        });
        listed.push(listed.last().filter(|_| random.u32(..6) == 0).cloned().unwrap_or(job));
    }
    let jobs = serde_json::Value::from_iter(listed.into_iter().enumerate().map(|(name, job)| (name.to_string(), job)));
    let (swap, max_workload) = ([0, 0, 1, 1, 2][random.usize(..5)], (random.u32(..3) == 0).then(|| random.u64(4..=7)));
    let fields = json!({"processors": 4, "slice": 1, "swap": swap, "max_workload": max_workload, "classes": classes, "jobs": jobs});
    problem(&fields.to_string())
}

/// The response that the replay counts, which must match the claim.
pub fn replayed(problem: &Problem, scheme: &Scheme) -> Exact {
    let (verification, _) = verify::replay(problem, scheme, &Options::default()).unwrap();
    verify::confirm(scheme, &problem.claim(scheme), &verification).unwrap();
    assert_eq!(verification.verdict, Verdict::Passed);
    verification.metrics.get(RESPONSE).unwrap().clone()
}

/// The optimum, or `None` if it is proved that there is none.
pub fn proved(problem: &Problem, answer: Result<Answer<Scheme>>) -> Option<Exact> {
    match answer.unwrap() {
        Answer::Optimal(scheme) => Some(replayed(problem, &scheme)),
        Answer::Infeasible(_) => None,
        other => panic!("not proved: {other:?} for {}", problem.written),
    }
}

pub fn steps(most: u64) -> Budget {
    Budget { max_steps: Some(most), ..Budget::default() }
}

/// These values come from a shortest path over all states, worked out apart from this code.
#[rstest]
#[case("swap: 1", "", 89)]
#[case("swap: 0", "", 84)]
#[case("swap: 1", "max_wait: 0", 90)]
#[case("swap: 1", "max_wait: 0, do_not_disturb: 1 s", 206)]
#[case("swap: 1", "max_wait: 0, preempt: false", 427)]
#[case("swap: 1, max_workload: 12", "max_wait: 0", 106)]
fn both_engines_reach_the_known_values(#[case] machine: &str, #[case] class_of_a: &str, #[case] total: u64) {
    let problem = problem(&format!(
        "{{processors: 8, slice: 1 s, {machine}, classes: {{a: {{{class_of_a}}}, heavy: {{weight: 10}}}}, jobs: {{
            A: {{processors: 8, time: 20, class: a}},
            B: {{processors: 4, time: 2, submit: 3, class: heavy}},
            C: {{processors: 4, time: 3, submit: 4, class: heavy}},
            D: {{processors: 2, time: 6, submit: 1}}}}}}"
    ));
    assert_eq!(proved(&problem, problem.search(&Budget::default())), Some(ratio(total, 22)));
    assert_eq!(proved(&problem, problem.milp(&Budget::default())), Some(ratio(total, 22)));
}

/// Every way to do `left` slices of work in runs that start from `earliest` on and end by `horizon`.
fn all_runs(left: u64, moving_in: u64, swap: u64, earliest: u64, horizon: u64) -> Vec<Vec<[u64; 2]>> {
    let mut all = Vec::new();
    for start in earliest..=horizon.saturating_sub(moving_in + left) {
        all.push(vec![[start, start + moving_in + left]]);
        for work in 1..left {
            let end = start + moving_in + work + swap;
            let rests = all_runs(left - work, swap, swap, end, horizon);
            all.extend(rests.into_iter().map(|rest| [vec![[start, end]], rest].concat()));
        }
    }
    all
}

/// Tries each choice of runs for the next job. A choice is given up once the replay rejects the jobs so far, or they
/// alone add up to more than the best.
fn least_of_all(problem: &Problem, choices: &[Vec<Vec<[u64; 2]>>], scheme: &mut Scheme, best: &mut Option<Exact>) {
    let job = scheme.runs.len();
    let mut so_far = problem.clone();
    so_far.jobs.truncate(job + 1);
    let weights = |problem: &Problem| problem.jobs.values().map(|job| problem.classes[job.class].weight).sum::<u64>();
    for runs in &choices[job] {
        scheme.runs.insert(problem.name(job).into(), runs.clone());
        let Some(counted) = replay::unlogged(&so_far, scheme) else { continue };
        let response = counted.get(RESPONSE).unwrap() * ratio(weights(&so_far), weights(problem));
        if best.as_ref().is_some_and(|best| &response >= best) {
            break;
        } else if job + 1 == choices.len() {
            *best = Some(response);
        } else {
            least_of_all(problem, choices, scheme, best);
        }
    }
    scheme.runs.truncate(job);
}

#[test]
fn both_engines_equal_the_best_of_all_schemes() {
    let (mut infeasible, mut preempted) = (0, 0);
    for seed in seeds(80) {
        let problem = random_problem(seed, 3, 3, 2);
        let horizon = 2 + problem.jobs.values().map(|job| job.time).sum::<u64>() + 3 * problem.swap;
        let choices = problem.jobs.values().map(|job| {
            let all = all_runs(job.time, 0, problem.swap, job.submit, horizon);
            all.into_iter().sorted_by_key(|runs| runs[runs.len() - 1][1]).collect()
        });
        let mut best = None;
        least_of_all(&problem, &choices.collect_vec(), &mut Scheme { runs: Default::default() }, &mut best);

        let searched = problem.search(&steps(1_000_000));
        let runs = searched.as_ref().unwrap().scheme().map_or(0, |scheme| scheme.runs.values().flatten().count());
        preempted += usize::from(runs > 3);
        infeasible += usize::from(best.is_none());
        assert_eq!(proved(&problem, searched), best, "{}", problem.written);
        assert_eq!(proved(&problem, problem.milp(&Budget::default())), best, "{}", problem.written);
    }
    assert!(infeasible > 0 && preempted > 0);
}

#[test]
fn the_engines_agree_on_more_jobs() {
    for seed in seeds(12) {
        let problem = random_problem(seed, 4, 5, 6);
        let searched = proved(&problem, problem.search(&steps(1_000_000)));
        assert_eq!(searched, proved(&problem, problem.milp(&Budget::default())), "{}", problem.written);
    }
}

#[test]
fn a_stopped_search_lies_between_its_bound_and_the_baselines() {
    for seed in seeds(30) {
        let problem = random_problem(seed, 7, 8, 12);
        let Some(optimum) = proved(&problem, problem.search(&steps(10_000_000))) else { continue };
        for most in [0, 320, 500] {
            let (scheme, bound) = match problem.search(&steps(most)).unwrap() {
                Answer::Feasible { scheme, bound } => (scheme, bound),
                Answer::Optimal(scheme) => (scheme, optimum.clone()),
                Answer::Unknown if problem.baselines().iter().count() == 0 => continue,
                other => panic!("{other:?} for {}", problem.written),
            };
            let response = replayed(&problem, &scheme);
            assert!(bound <= optimum && optimum <= response, "{}", problem.written);
            assert!(problem.baselines().iter().all(|(_, theirs)| &response <= theirs), "{}", problem.written);
        }
    }
}

#[test]
fn a_baseline_breaks_no_rule_but_the_longest_wait() {
    for seed in seeds(100) {
        let problem = random_problem(seed, 25, 12, 60);
        let model = Model::new(&problem);
        for (name, timetable) in baselines::all(&model) {
            let (verification, _) =
                verify::replay(&problem, &model.scheme(&problem, &timetable), &Options::default()).unwrap();
            let broken = verification.violations.iter().map(|violation| violation.rule).dedup().collect_vec();
            let expected = Vec::from_iter((model.lateness(&timetable) > 0).then_some("max-wait"));
            assert_eq!(broken, expected, "{name} on {}", problem.written);
        }
    }
}

#[test]
fn the_baselines_follow_their_policies() {
    let problem = problem(
        "{processors: 8, slice: 1, swap: 1, classes: {heavy: {weight: 10}, default: {do_not_disturb: 0.5}}, jobs: {
            running: {processors: 5, time: 10},
            blocked: {processors: 6, time: 4, submit: 1, class: heavy},
            too-long: {processors: 3, time: 20, submit: 2},
            beside: {processors: 2, time: 20, submit: 2},
            short: {processors: 1, time: 3, submit: 3}}}",
    );
    let model = Model::new(&problem);
    let [first_come, backfill, priority] = baselines::all(&model)
        .map(|(_, timetable)| json!(model.scheme(&problem, &timetable).runs.values().collect_vec()));
    assert_eq!(first_come, json!([[[0, 10]], [[10, 14]], [[14, 34]], [[14, 34]], [[14, 17]]]));
    assert_eq!(backfill, json!([[[0, 10]], [[10, 14]], [[14, 34]], [[2, 22]], [[3, 6]]]));
    // `too-long` starts while `running` may not be disturbed, so that `blocked` must then wait for both to leave.
    assert_eq!(priority, json!([[[0, 5], [9, 16]], [[5, 9]], [[2, 5], [16, 35]], [[5, 25]], [[9, 12]]]));
}

fn reasons(answer: Result<Answer<Scheme>>) -> Vec<Reason> {
    let Ok(Answer::Infeasible(reasons)) = answer else { panic!("not infeasible") };
    reasons
}

#[test]
fn a_reason_names_the_jobs_in_conflict_and_the_least_changes() {
    let with = |max_wait: u64, max_workload: u64| {
        problem(&format!(
            "{{processors: 8, slice: 1, max_workload: {max_workload}, classes: {{default: {{max_wait: {max_wait}}}}}, jobs: {{
                a: {{processors: 8, time: 9}}, b: {{processors: 6, time: 7}}, c: {{processors: 1, time: 1, submit: 20}}}}}}"
        ))
    };
    let tight = with(2, 10);
    for found in [reasons(tight.search(&Budget::default())), reasons(tight.milp(&Budget::default()))] {
        let wait = "`a` and `b` cannot all start within their `max_wait`; they could if each might wait 5 s longer";
        assert_eq!(found[0].message, wait);
        let needs = found.iter().map(|reason| json!([reason.rule, reason.need, reason.limit])).collect_vec();
        assert_eq!(needs, [json!(["max-wait", 7, 2]), json!(["workload", 14, 10])]);
    }
    for (max_wait, max_workload, is_feasible) in [(7, 10, true), (6, 10, false), (2, 14, true), (2, 13, false)] {
        let problem = with(max_wait, max_workload);
        assert_eq!(proved(&problem, problem.search(&Budget::default())).is_some(), is_feasible);
    }
    assert_eq!(reasons(with(9, 7).search(&Budget::default()))[0].need, Some(8.into()));
}

#[test]
fn a_conflict_is_found_among_many_jobs_and_fine_slices() {
    let others = (0..300).map(|job| format!("{job}: {{processors: 1, time: 1 min, submit: {job} h}}")).join(", ");
    let problem = problem(&format!(
        "{{processors: 8, slice: 1 s, classes: {{default: {{max_wait: 10 min, preempt: false}}}}, jobs: {{{others},
            x: {{processors: 5, time: 3 h, submit: 100 h}}, y: {{processors: 5, time: 3 h, submit: 101 h}}}}}}"
    ));
    let found = reasons(problem.search(&steps(1_000_000)));
    assert!(found[0].message.starts_with("`x` and `y` cannot"), "{found:?}");
    assert_eq!(found[0].need, Some(7200.into()));
}

#[test]
fn the_largest_numbers_do_not_overflow() {
    let jobs = (0..300).map(|job| format!("{job}: {{processors: 1e7, time: 4e9, submit: {job}e7}}")).join(", ");
    let problem = problem(&format!(
        "{{processors: 1e7, slice: 1, swap: 4e9, classes: {{default: {{weight: 1e4, do_not_disturb: 1e12}},
            free: {{weight: 0.001}}}}, jobs: {{{jobs}, last: {{processors: 1, time: 4e9, class: free}}}}}}"
    ));
    let answer = problem.search(&steps(2000)).unwrap();
    assert!(replayed(&problem, answer.scheme().unwrap()) > whole(4_000_000_000_u64));
    assert!(problem.program().is_err());
}
