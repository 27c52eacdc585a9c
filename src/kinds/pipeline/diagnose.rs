//! Why a problem is infeasible, and the nearest values that work.

use itertools::{Itertools, iproduct};

use super::{
    model::{Model, Stream},
    problem::{Buffers, Cycle, MAX_NODES, MAX_TIME, Mode, Problem},
    recurrence::{BudgetSpent, Steady},
    search::{Search, is_ruled_out},
};
use crate::{
    base::{
        exact::{Picos, approx, ratio, seconds, whole},
        format::{self, plural},
    },
    engine::Reason,
};

/// The largest `memory` that a problem can state.
pub const ANY_MEMORY: u64 = 1 << 62;
/// The largest `max_delay` that a problem can state.
const ANY_DELAY: Picos = MAX_TIME * 1_000_000;
/// How many of the smallest node counts, which are the quickest to solve, are tried before any bisection.
const FIRST_TRIES: usize = 16;

/// Each limit that alone stands in the way. If there is none, changes that work together.
pub fn reasons(problem: &Problem, search: &mut Search) -> Vec<Reason> {
    let found = single_changes(problem, search)
        .and_then(|reasons| if reasons.is_empty() { joint_changes(problem, search) } else { Ok(reasons) });
    let unexplained =
        |why| vec![Reason::new("data-loss", format!("no scheme carries the load within the limits, {why}"))];
    match found {
        Ok(reasons) if reasons.is_empty() => unexplained("even with gaps of 1e6 s"),
        Ok(reasons) => reasons,
        Err(BudgetSpent) => unexplained("and the search for the nearest value that works was stopped"),
    }
}

fn single_changes(problem: &Problem, search: &mut Search) -> Result<Vec<Reason>, BudgetSpent> {
    let reasons = [
        more_nodes(problem, search)?.map(|nodes| nodes_reason(problem, nodes)),
        least_memory(problem, search)?.map(|bytes| memory_reason(problem, bytes)),
        least_delay(problem, search)?.map(|delay| delay_reason(problem, delay)),
    ];
    Ok(reasons.into_iter().flatten().collect())
}

fn joint_changes(problem: &Problem, search: &mut Search) -> Result<Vec<Reason>, BudgetSpent> {
    if let Some(slower) = slower_input(problem, search)? {
        return Ok(vec![rate_reason(problem, &slower)]);
    }
    let unlimited = Problem { memory: ANY_MEMORY, max_delay: None, ..problem.clone() };
    let Some(slower) = slower_input(&unlimited, search)? else { return Ok(Vec::new()) };
    let Some(bytes) = least_memory(&slower, search)? else { return Ok(Vec::new()) };
    let roomier = Problem { memory: bytes.max(problem.memory), max_delay: problem.max_delay, ..slower };
    let delay = least_delay(&roomier, search)?.filter(|&delay| Some(delay) > problem.max_delay);
    let reasons = [
        (roomier.every.0 != problem.every.0).then(|| rate_reason(problem, &roomier)),
        (bytes > problem.memory).then(|| memory_reason(problem, bytes)),
        delay.map(|delay| delay_reason(problem, delay)),
    ];
    let together = |reason: Reason| Reason { message: reason.message + " (with the other changes here)", ..reason };
    Ok(reasons.into_iter().flatten().map(together).collect())
}

fn more_nodes(problem: &Problem, search: &mut Search) -> Result<Option<u64>, BudgetSpent> {
    let stream = Stream::new(problem);
    for (nodes, mode) in iproduct!(problem.max_nodes + 1..=MAX_NODES, problem.modes()) {
        if search.workable(&stream.model(mode, nodes))?.is_some() {
            return Ok(Some(nodes));
        }
    }
    Ok(None)
}

/// The least `memory` under which any scheme works.
pub fn least_memory(problem: &Problem, search: &mut Search) -> Result<Option<u64>, BudgetSpent> {
    let with = |bytes| Problem { memory: bytes as u64, ..problem.clone() };
    let used = |model: &Model, buffers: &Buffers, _: &Steady| model.peak_bytes(buffers);
    Ok(least(problem, search, [problem.input_size.into(), ANY_MEMORY.into()], with, used)?.map(|bytes| bytes as u64))
}

fn least_delay(problem: &Problem, search: &mut Search) -> Result<Option<Picos>, BudgetSpent> {
    let Some(limit) = problem.max_delay else { return Ok(None) };
    let with = |delay| Problem { max_delay: Some(delay), ..problem.clone() };
    least(problem, search, [limit, ANY_DELAY], with, |_, _, steady| steady.delay as u128)
}

/// The problem with all its gaps stretched in proportion, by as little as works.
fn slower_input(problem: &Problem, search: &mut Search) -> Result<Option<Problem>, BudgetSpent> {
    let longest = longest_gap(problem);
    let with = |stretched: Picos| {
        let gaps = problem.every.0.iter().map(|gap| (gap * stretched).div_ceil(longest));
        Problem { every: Cycle(gaps.collect()), ..problem.clone() }
    };
    Ok(least(problem, search, [longest, MAX_TIME], with, |_, _, _| MAX_TIME)?.map(with))
}

fn longest_gap(problem: &Problem) -> Picos {
    problem.every.0.iter().copied().fold(1, Picos::max)
}

/// The least value in a range at which `with` makes a feasible problem. A larger value must never hurt.
/// `used` gives a value that is enough for a scheme that works.
fn least(
    problem: &Problem,
    search: &mut Search,
    [first, last]: [u128; 2],
    with: impl Fn(u128) -> Problem,
    used: impl Fn(&Model, &Buffers, &Steady) -> u128,
) -> Result<Option<u128>, BudgetSpent> {
    // In a shuffled order only a few candidates beat all before them, and only those need a bisection.
    let mut candidates = iproduct!(1..=problem.max_nodes, problem.modes()).collect_vec();
    fastrand::Rng::with_seed(0).shuffle(&mut candidates);
    // The formulas are far cheaper than a steady state, and the least value that they allow often works.
    let allowed = |model: &Model| search.check_budget().map(|()| (!is_ruled_out(model)).then_some(last));
    let Some(first) = least_passing(&candidates, [first, last], &with, allowed)? else { return Ok(None) };
    let at_first = with(first);
    let stream = Stream::new(&at_first);
    let rising = iproduct!(1..=problem.max_nodes, problem.modes()).map(|(nodes, mode)| stream.model(mode, nodes));
    for model in rising.filter(|model| !is_ruled_out(model)).take(FIRST_TRIES) {
        if search.workable(&model)?.is_some() {
            return Ok(Some(first));
        }
    }
    let works = |model: &Model| Ok(search.workable(model)?.map(|(buffers, steady)| used(model, &buffers, &steady)));
    least_passing(&candidates, [first, last], &with, works)
}

/// The least value at which some candidate passes `test`, which then gives a value that is enough for it.
fn least_passing(
    candidates: &[(u64, Mode)],
    [first, last]: [u128; 2],
    with: impl Fn(u128) -> Problem,
    mut test: impl FnMut(&Model) -> Result<Option<u128>, BudgetSpent>,
) -> Result<Option<u128>, BudgetSpent> {
    let mut candidates = candidates.iter().copied();
    let mut best = None;
    let mut limit = last;
    loop {
        let to_beat = with(limit);
        let stream = Stream::new(&to_beat);
        let ((nodes, mode), mut high) = loop {
            let Some((nodes, mode)) = candidates.next() else { return Ok(best) };
            if let Some(enough) = test(&stream.model(mode, nodes))? {
                break ((nodes, mode), enough.clamp(first, limit));
            }
        };
        let mut low = first;
        // The answer is most often at one end of the range.
        let mut ends = [first, high.saturating_sub(1)].into_iter();
        while low < high {
            let value = ends.next().unwrap_or(low.midpoint(high).min(2 * low));
            match test(&Stream::new(&with(value)).model(mode, nodes))? {
                Some(enough) => high = enough.clamp(low, value),
                None => low = value + 1,
            }
        }
        best = Some(high);
        if high == first {
            return Ok(best);
        }
        limit = high - 1;
    }
}

fn nodes_reason(problem: &Problem, nodes: u64) -> Reason {
    let message = format!("needs {}; the limit is {}", plural(nodes, "node"), problem.max_nodes);
    Reason::new("max-nodes", message).needing(&whole(nodes), &whole(problem.max_nodes))
}

fn memory_reason(problem: &Problem, bytes: u64) -> Reason {
    let (need, limit) = (format::bytes_needed(bytes.into()), format::bytes(problem.memory as f64));
    Reason::new("memory", format!("needs {need} on a node; the limit is {limit}"))
        .needing(&whole(bytes), &whole(problem.memory))
}

fn delay_reason(problem: &Problem, delay: Picos) -> Reason {
    let limit = seconds(problem.max_delay.unwrap_or(0));
    let message = format!("needs {}; the limit is {}", time_needed(delay), format::duration(approx(&limit)));
    Reason::new("max-delay", message).needing(&seconds(delay), &limit)
}

fn rate_reason(problem: &Problem, slower: &Problem) -> Reason {
    let mode = problem.mode.unwrap_or(Mode::Local);
    let stream = Stream::new(problem);
    let models = (1..=problem.max_nodes).map(|nodes| stream.model(mode, nodes).bottleneck());
    // With one node the links are at their best, and with many the processors.
    let cause = match models.collect::<Option<Vec<_>>>().as_deref() {
        Some([.., with_most]) => with_most,
        _ => "units arrive faster than any scheme within the limits can take them",
    };
    let cure = match slower.every.0[..] {
        [gap] => format!("the shortest `input.every` that works is {}", time_needed(gap)),
        _ => {
            let factor = (1000 * longest_gap(slower)).div_ceil(longest_gap(problem)) as f64 / 1000.0;
            format!("it works with every gap of `input.every` {factor} times as long")
        }
    };
    let mean_gap = |problem: &Problem| seconds(problem.every.0.iter().sum()) * ratio(1, problem.every.0.len());
    let message = format!("no node count up to {} carries the load: {cause}; {cure}", problem.max_nodes);
    Reason::new("data-loss", message).needing(&mean_gap(slower), &mean_gap(problem))
}

/// A time rounded up to the digits that are shown, so that a user who copies it has enough.
fn time_needed(time: Picos) -> String {
    let step = 10u128.pow(time.max(1).ilog10().saturating_sub(5));
    let rounded = approx(&seconds(time.next_multiple_of(step)));
    if rounded < 100.0 { format::duration(rounded) } else { format!("{rounded} s") }
}
