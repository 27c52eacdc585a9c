//! The rules of a pipeline, checked by moving every buffer until the whole state repeats.
//!
//! A round is the units after which the cycles and the rotation all start again. Once the pipeline
//! begins a round in the same state as the one before, every later round is the same, and so what was
//! counted holds for an endless stream. Nothing here uses the solver's recurrence.

mod fast_forward;
mod marks;
mod setup;
mod simulation;
mod state;
#[cfg(test)]
mod tests;

use fast_forward::RecurrenceFinder;
use itertools::Itertools;
use setup::Setup;
use simulation::{Failure, Simulation};

use super::problem::{Buffers, MAX_NODES, Problem, Scheme};
use crate::{
    base::{
        exact::{approx, ratio, seconds, whole},
        format::{self, plural},
        metrics::Metrics,
    },
    sim::{Halt, Log, Tick},
};

/// Most streams settle or fail within this many rounds, so nothing is skipped before then.
const ROUNDS_BEFORE_SKIPPING: i128 = 32;

pub fn replay(problem: &Problem, scheme: &Scheme, log: &mut Log) -> Result<Metrics, Halt> {
    if !log.margin("max-nodes", whole(scheme.nodes), whole(problem.max_nodes), "nodes") {
        log.violation("max-nodes", None, || {
            format!("the scheme has {}; the limit is {}", plural(scheme.nodes, "node"), problem.max_nodes)
        });
    }
    if scheme.nodes > MAX_NODES {
        return Err(Halt::Broken);
    }
    let setup = Setup::new(problem, scheme);
    let metrics = count_memory(problem, scheme, &setup, log);
    log.expect(setup.messages_per_unit())?;
    check_passage(&setup, log)?;

    let mut simulation = Simulation::new(&setup);
    simulation.start_drawing(log);
    let ending = run(&mut simulation, log);
    if let (Some((unit, at)), Some(limit)) = (simulation.tally.first_late, problem.max_delay) {
        log.violation("max-delay", Some(at as Tick), || {
            let [delay, at, limit] = [at - setup.arrival(unit), at, limit as i128].map(time);
            format!("unit {unit} leaves at {at}, {delay} after it arrived; the limit is {limit}")
        });
    }
    if matches!(ending, Err(Halt::EventLimit)) && check_overload(&simulation, log) {
        return Ok(metrics);
    }
    let Some(busy) = ending? else {
        let (unit, at) = (simulation.state.input.taken, simulation.state.now);
        log.margin("data-loss", whole(scheme.buffers.input) + whole(1), whole(scheme.buffers.input), "buffers");
        log.violation("data-loss", Some(at as Tick), || {
            format!(
                "unit {unit} is lost at {}: none of {} is empty",
                time(at),
                plural(scheme.buffers.input, "input buffer")
            )
        });
        return Ok(metrics);
    };

    let delay = seconds(simulation.tally.worst_delay as Tick);
    log.margin("data-loss", whole(simulation.tally.most_input), whole(scheme.buffers.input), "buffers");
    if let Some(limit) = problem.max_delay {
        log.margin("max-delay", delay.clone(), seconds(limit), "seconds");
    }
    let (least, most) = busy.into_iter().minmax().into_option().unwrap_or_default();
    Ok(metrics
        .with("worst_delay_seconds", delay)
        .with("least_busy_share", ratio(least, setup.round_time))
        .with("most_busy_share", ratio(most, setup.round_time)))
}

/// Runs until a round repeats, and returns each node's busy time in it, or until a unit is lost.
fn run(simulation: &mut Simulation, log: &mut Log) -> Result<Option<Vec<i128>>, Halt> {
    let mut finder = None;
    loop {
        let before = simulation.state.clone();
        simulation.tally.busy.fill(0);
        match simulation.run_round(log) {
            Ok(()) if simulation.state.repeats(&before, simulation.setup) => {
                return Ok(Some(simulation.tally.busy.clone()));
            }
            Ok(()) if simulation.state.input.taken < ROUNDS_BEFORE_SKIPPING * simulation.setup.round => {}
            Ok(()) => finder.get_or_insert_with(|| RecurrenceFinder::new(&before)).after_round(simulation, log)?,
            Err(Failure::Loss) => return Ok(None),
            Err(Failure::Halt(halt)) => return Err(halt),
        }
    }
}

fn count_memory(problem: &Problem, scheme: &Scheme, setup: &Setup, log: &mut Log) -> Metrics {
    let Buffers { input, node_in, node_out, turn, output } = scheme.buffers;
    let bytes = |count: u64, size: u64| u128::from(count) * u128::from(size);
    let on_a_node = bytes(node_in, setup.share_in) + bytes(turn, setup.share_in) + bytes(node_out, setup.share_out);
    let holders = [
        ("the input node", 1, bytes(input, problem.input_size)),
        ("each processing node", scheme.nodes, on_a_node),
        ("the output node", 1, bytes(output, problem.output_size)),
    ];
    for (holder, _, need) in holders {
        if !log.margin("memory", whole(need), whole(problem.memory), "bytes") {
            let (need, limit) = (format::bytes_needed(need), format::bytes(problem.memory as f64));
            log.violation("memory", None, || format!("{holder} has {need} of buffers; the limit is {limit}"));
        }
    }
    Metrics::default()
        .with("nodes", whole(scheme.nodes))
        .with("buffer_bytes", holders.iter().map(|&(_, count, need)| whole(count) * whole(need)).sum())
        .with("peak_memory_bytes", whole(holders.iter().map(|holder| holder.2).fold(0, u128::max)))
}

/// Sends one unit through on its own. No unit waits for a later one, so if this one gets out, they all can.
fn check_passage(setup: &Setup, log: &mut Log) -> Result<(), Halt> {
    let mut simulation = Simulation::new(setup);
    simulation.run_alone(log)?;
    if let Some(pool) = simulation.state.stuck_at() {
        let at = simulation.state.now;
        log.violation("deadlock", Some(at as Tick), || {
            format!("from {} on, unit 0 waits for a buffer in `{pool}`, and none will ever be empty", time(at))
        });
    }
    Ok(())
}

/// Proves a loss that lies past the limit on events, if some worker's jobs for one round take longer than a round.
fn check_overload(simulation: &Simulation, log: &mut Log) -> bool {
    let (setup, arrived) = (simulation.setup, simulation.state.input.taken);
    if arrived < setup.round {
        return false;
    }
    let Some((worker, busy)) = setup.jobs_of_a_round().find(|&(_, busy)| busy > setup.round_time) else { return false };
    log.violation("data-loss", None, || {
        let [behind, round] = [busy - setup.round_time, setup.round_time].map(time);
        format!(
            "{worker} falls {behind} further behind every {round}, so the buffers must run out; the first unit lost \
             is unit {arrived} or a later one, and a higher --max-events will name it"
        )
    });
    true
}

fn time(picos: i128) -> String {
    format::duration(approx(&seconds(picos as Tick)))
}
