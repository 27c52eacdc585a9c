//! The rules of a pipeline, checked by moving every buffer until the whole state repeats.
//!
//! A round is the units after which the cycles and the rotation all start again. Once the machine
//! begins a round just as it began the one before, every later round is the same, and so what was
//! counted holds for an endless stream. Nothing here uses the solver's recurrence.

mod leap;
mod machine;
mod marks;
mod setup;
mod state;
#[cfg(test)]
mod tests;

use itertools::Itertools;
use leap::Scout;
use machine::{Machine, Stop};
use setup::Setup;

use super::problem::{Buffers, MAX_NODES, Problem, Scheme};
use crate::{
    base::{
        exact::{approx, ratio, seconds, whole},
        format::{self, plural},
        metrics::Metrics,
    },
    sim::{Halt, Log, Tick},
};

/// Most streams settle or fail within this many rounds, and are never leapt through.
const PATIENCE: i128 = 32;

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

    let mut machine = Machine::new(&setup);
    machine.start_drawing(log);
    let ending = run(&mut machine, log);
    if let (Some((unit, at)), Some(limit)) = (machine.tally.first_late, problem.max_delay) {
        log.violation("max-delay", Some(at as Tick), || {
            let [delay, at, limit] = [at - setup.arrival(unit), at, limit as i128].map(time);
            format!("unit {unit} leaves at {at}, {delay} after it arrived; the limit is {limit}")
        });
    }
    if matches!(ending, Err(Halt::EventLimit)) && check_overload(&machine, log) {
        return Ok(metrics);
    }
    let Some(busy) = ending? else {
        let (unit, at) = (machine.state.input.taken, machine.state.now);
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

    let delay = seconds(machine.tally.worst_delay as Tick);
    log.margin("data-loss", whole(machine.tally.most_input), whole(scheme.buffers.input), "buffers");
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
fn run(machine: &mut Machine, log: &mut Log) -> Result<Option<Vec<i128>>, Halt> {
    let mut scout = None;
    loop {
        let before = machine.state.clone();
        machine.tally.busy.fill(0);
        match machine.run_round(log) {
            Ok(()) if machine.state.repeats(&before, machine.setup) => return Ok(Some(machine.tally.busy.clone())),
            Ok(()) if machine.state.input.taken < PATIENCE * machine.setup.round => {}
            Ok(()) => scout.get_or_insert_with(|| Scout::new(&before)).look(machine, log)?,
            Err(Stop::Loss) => return Ok(None),
            Err(Stop::Halt(halt)) => return Err(halt),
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
    let mut machine = Machine::new(setup);
    machine.run_alone(log)?;
    if let Some(pool) = machine.state.stuck_at() {
        let at = machine.state.now;
        log.violation("deadlock", Some(at as Tick), || {
            format!("from {} on, unit 0 waits for a buffer in `{pool}`, and none will ever be empty", time(at))
        });
    }
    Ok(())
}

/// When the first loss lies past the limit on events, a worker with more than a round's jobs in a round still proves it.
fn check_overload(machine: &Machine, log: &mut Log) -> bool {
    let (setup, arrived) = (machine.setup, machine.state.input.taken);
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
