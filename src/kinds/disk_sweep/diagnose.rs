//! Why nothing is feasible: which rules blocked the candidates, and the least change that would help.

use itertools::{Itertools, iproduct};

use super::{
    model::{Candidate, Model, Rule, to_exact},
    problem::{Goal, Problem, Scheme},
    search::Enumeration,
};
use crate::{
    base::{
        budget::Budget,
        exact::{Exact, approx, ratio, whole},
        format,
    },
    engine::{Answer, Reason},
    input::Count,
};

/// The rules whose limit the problem sets, and a user can move.
const LIMITS: [Rule; 4] = [Rule::Memory, Rule::DiskCapacity, Rule::MaxLatency, Rule::KernelOverrun];
/// The rules that only another machine, stencil or search range can get around.
const STRUCTURE: [Rule; 4] = [Rule::Depth, Rule::EdgeFit, Rule::EdgeAddress, Rule::Collision];
/// The tally is a guide, so on very wide ranges it stops after this many candidates.
const MAX_TALLIED: usize = 20_000_000;
const TALLIED_PER_CHECK: usize = 10_000;

/// Gives an infeasible answer its reasons.
pub fn explain(problem: &Problem, answer: Answer<Scheme>, budget: &Budget) -> Answer<Scheme> {
    match answer {
        Answer::Infeasible(_) => Answer::Infeasible(reasons(problem, budget)),
        answer => answer,
    }
}

pub fn reasons(problem: &Problem, budget: &Budget) -> Vec<Reason> {
    let budget = &Budget { max_steps: None, ..budget.clone() };
    let mut reasons = LIMITS.iter().flat_map(|rule| least_change(problem, &[*rule], budget)).collect_vec();
    // If no single limit is enough to change, find the fewest that are enough together.
    for together in (2..=LIMITS.len()).flat_map(|count| LIMITS.into_iter().combinations(count)) {
        if reasons.is_empty() {
            reasons = least_change(problem, &together, budget);
        }
    }
    let (tallied, blocked) = tally(&Model::new(problem), budget);
    for (rule, count) in blocked {
        let share = format!("blocks {count} of {tallied} candidates");
        match reasons.iter_mut().find(|reason| reason.rule == rule.name()) {
            Some(reason) => reason.message = format!("{} ({share})", reason.message),
            None => reasons.push(Reason::new(rule.name(), format!("{share}: {}", meaning(rule)))),
        }
    }
    if budget.is_spent(0) && reasons.iter().all(|reason| reason.need.is_none()) {
        let message = "no scheme is within the limits, and the search for the least change that helps was stopped";
        reasons.push(Reason::new("stopped", message.into()));
    }
    reasons
}

/// Lifts the limits of `rules`, finds the scheme that exceeds them least, and says what it needs.
fn least_change(problem: &Problem, rules: &[Rule], budget: &Budget) -> Vec<Reason> {
    let mut lifted = problem.clone();
    for rule in rules {
        match rule {
            Rule::Memory => lifted.memory = u64::MAX,
            Rule::DiskCapacity => lifted.machine.disk.tracks = Count(1 << 40),
            Rule::MaxLatency => lifted.max_latency = None,
            _ => lifted.kernel_time = ratio(1, 1),
        }
    }
    if rules.contains(&Rule::MaxLatency) && problem.max_latency.is_none() {
        return Vec::new();
    }
    let model = Model::new(&lifted);
    let enumeration = Enumeration::new(&model);
    let needs_less = |a: &Candidate, b: &Candidate| {
        let by = |rule: &Rule| match rule {
            Rule::Memory => a.compare(b, Goal::Memory),
            Rule::DiskCapacity => a.tracks().cmp(&b.tracks()),
            Rule::MaxLatency => a.compare(b, Goal::Latency),
            _ => b.compare(a, Goal::Match),
        };
        rules.iter().map(by).lt(rules.iter().map(|_| std::cmp::Ordering::Equal))
    };
    let mut nearest: Option<Candidate> = None;
    for slot in enumeration.slots() {
        if budget.is_spent(0) {
            return Vec::new();
        }
        for candidate in enumeration.blocks(slot) {
            if nearest.is_none_or(|nearest| needs_less(&candidate, &nearest))
                && STRUCTURE.iter().chain(&LIMITS).all(|&rule| candidate.passes(rule))
            {
                nearest = Some(candidate);
            }
        }
    }
    let also = if rules.len() > 1 { "; the other limits named here must move too" } else { "" };
    let reason = |candidate: Candidate, rule: Rule| {
        let (need, limit, message) = shortfall(problem, &candidate, rule);
        Reason::new(rule.name(), message + also).needing(&need, &limit)
    };
    nearest.map_or(Vec::new(), |candidate| rules.iter().map(|&rule| reason(candidate, rule)).collect())
}

/// The value that would let `candidate` pass a limit, the problem's value, and the two in words.
fn shortfall(problem: &Problem, candidate: &Candidate, rule: Rule) -> (Exact, Exact, String) {
    // A need that a user types back in must be enough, so it is rounded in their favour.
    let places = whole(1_000_000_000);
    match rule {
        Rule::Memory => {
            let (need, limit) = (candidate.memory_bytes(), problem.memory);
            let message =
                format!("needs {}; the limit is {}", format::bytes_needed(need.into()), format::bytes(limit as f64));
            (whole(need), whole(limit), message)
        }
        Rule::DiskCapacity => {
            let (need, limit) = (candidate.tracks(), problem.machine.disk.tracks.0);
            (whole(need), whole(limit), format!("needs {need} tracks; the disk has {limit}"))
        }
        Rule::MaxLatency => {
            let need = (candidate.latency::<Exact>().total() * &places).ceil() / places;
            let limit = problem.max_latency.clone().unwrap_or_default();
            let message = format!("needs a max_latency of {}; the limit is {}", approx(&need), approx(&limit));
            (need, limit, message)
        }
        _ => {
            let need = (to_exact(candidate.real_period()) * &places).floor() / places;
            let message =
                format!("needs a kernel_time of at most {}; it is {}", approx(&need), approx(&problem.kernel_time));
            (need, problem.kernel_time.clone(), message)
        }
    }
}

/// How many candidates there are, and how many each rule was the first to block, most first.
fn tally(model: &Model, budget: &Budget) -> (u64, Vec<(Rule, u64)>) {
    let [rows, columns] = [0, 1].map(|axis| model.tight_sizes(axis));
    let blocks = (rows.len() * columns.len()) as u64;
    let [periods, joined, edges] = model.problem.ranges.bounds().map(|(least, most)| least..=most);
    let (mut tallied, mut examined, mut blocked) = (0, 0, [0; Rule::ALL.len()]);
    let mut next_check = 0;
    for (period_slots, joined_tracks, group_edges) in iproduct!(periods, joined, edges) {
        if examined >= next_check {
            if examined > MAX_TALLIED || budget.is_spent(0) {
                break;
            }
            next_check = examined + TALLIED_PER_CHECK;
        }
        (tallied, examined) = (tallied + blocks, examined + 1);
        let Some(slot_segments) = model.slot_segments(period_slots, joined_tracks, group_edges) else {
            blocked[Rule::TrackFit as usize] += blocks;
            continue;
        };
        blocked[Rule::BlockFit as usize] += blocks;
        let area = model.slot_words(slot_segments) / model.tile_words;
        let fitting = |&p: &u64| columns.iter().take_while(move |&q| p * q <= area).map(move |&q| [p, q]);
        for block_tiles in rows.iter().take_while(|&&p| p <= area).flat_map(fitting) {
            let candidate =
                model.candidate(Scheme { period_slots, joined_tracks, group_edges, slot_segments, block_tiles });
            blocked[Rule::BlockFit as usize] -= 1;
            examined += 1;
            if let Some(rule) = Rule::ALL[2..].iter().find(|&&rule| !candidate.passes(rule)) {
                blocked[*rule as usize] += 1;
            }
        }
    }
    let counts = Rule::ALL.into_iter().zip(blocked).filter(|&(_, count)| count > 0);
    (tallied, counts.sorted_by_key(|&(_, count)| std::cmp::Reverse(count)).collect())
}

fn meaning(rule: Rule) -> &'static str {
    match rule {
        Rule::TrackFit => "the slots do not fit the joined tracks",
        Rule::BlockFit => "a block does not fit a slot",
        Rule::Depth => "the block is too small for the stencil's reach",
        Rule::EdgeFit => "a group of edges does not fit a slot",
        Rule::EdgeAddress => "the edges cannot each have their own place in a slot",
        Rule::Collision => "two transfers would want one slot",
        Rule::KernelOverrun => "the kernel would outlast its period",
        Rule::Memory => "the buffers do not fit the memory",
        Rule::DiskCapacity => "the mesh does not fit the disk",
        Rule::MaxLatency => "the latency is over its limit",
    }
}
