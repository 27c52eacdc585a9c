//! Skips ahead through a steadily growing backlog, to reach the first lost unit.
//!
//! A stream that falls behind by a picosecond a round, or that has a billion buffers to fill, repeats a
//! stretch of rounds many times. Each repetition takes the same branches, and moves every count and time
//! by the same amount. So each branch compares quantities that are linear in the number of repetitions.
//! If the stretch takes the same branches now and k repetitions later, it takes them in every repetition
//! between, and the simulation can go straight to the end of the last.

use itertools::izip;

use super::{
    setup::Setup,
    simulation::{Branch, Failure, Simulation, Tally},
    state::State,
};
use crate::sim::{Halt, Log};

/// A stretch's branches are kept in memory, so a stretch with more than this many is not skipped.
const MAX_BRANCHES: usize = 1 << 20;
/// Skipping fewer repetitions costs more events than it saves.
const MIN_REPETITIONS: i128 = 3;
/// Nothing is skipped past this time, so that sums of times cannot overflow.
const MAX_SKIPPED_TIME: i128 = 1 << 115;

/// Watches the state from round to round for a stretch that may recur.
pub struct RecurrenceFinder {
    rounds: u64,
    /// For a backlog that fills buffers, where each job's time left recurs exactly. Its span doubles when it moves.
    filling: Checkpoint,
    /// For times that drift, where only a trial shows whether a stretch recurs. Its span is 1, 2, 3, ... rounds.
    drifting: Checkpoint,
    /// No drift is tried before this event count, which keeps failed trials to under half of all the events.
    no_trial_before: u64,
}

/// The state at the end of `round`, which is replaced after `span` more rounds.
struct Checkpoint {
    state: State,
    round: u64,
    span: u64,
}

impl RecurrenceFinder {
    pub fn new(state: &State) -> Self {
        let [filling, drifting] = [1, 1].map(|span| Checkpoint { state: state.clone(), round: 0, span });
        Self { rounds: 0, filling, drifting, no_trial_before: 0 }
    }

    /// Called after each round. Skips ahead if a stretch recurs.
    pub fn after_round(&mut self, simulation: &mut Simulation, log: &mut Log) -> Result<(), Halt> {
        self.rounds += 1;
        let (round, start) = (self.rounds, log.events);
        let here = |simulation: &Simulation, span| Checkpoint { state: simulation.state.clone(), round, span };

        let in_step = simulation.state.is_in_step(&self.filling.state, simulation.setup);
        let paused = start < self.no_trial_before;
        let due = !paused && round >= self.drifting.round + self.drifting.span;
        if in_step && fast_forward(simulation, &self.filling.state, log)?
            || due
                && simulation.state.is_aligned(&self.drifting.state, simulation.setup)
                && fast_forward(simulation, &self.drifting.state, log)?
        {
            *self = Self::new(&simulation.state);
            return Ok(());
        }
        if in_step || round - self.filling.round >= self.filling.span {
            self.filling = here(simulation, self.filling.span.saturating_mul(2));
        }
        if due || paused {
            self.drifting = here(simulation, self.drifting.span + u64::from(due));
            self.no_trial_before = self.no_trial_before.max(log.events + (log.events - start));
        }
        Ok(())
    }
}

/// Repeats the stretch since `earlier` for as long as its branches stay the same. Returns false if too few would.
fn fast_forward(simulation: &mut Simulation, earlier: &State, log: &mut Log) -> Result<bool, Halt> {
    let stretch = Stretch { setup: simulation.setup, earlier, start: &simulation.state };
    let Some((first, branches)) = stretch.run(0, None, log)? else { return Ok(false) };
    let Some((_, next)) = stretch.run(1, Some(&branches), log)? else { return Ok(false) };
    // The first margin to shrink to zero limits the repetitions. Running the last one confirms them all.
    let shrinking = izip!(&branches, &next).filter(|(now, next)| next.margin < now.margin);
    let reaches = shrinking.map(|(now, next)| (now.margin - 1) / (now.margin - next.margin));
    let repetitions =
        reaches.fold((MAX_SKIPPED_TIME - simulation.state.now) / (simulation.state.now - earlier.now), i128::min);
    if repetitions < MIN_REPETITIONS {
        return Ok(false);
    }
    let Some((last, _)) = stretch.run(repetitions, Some(&branches), log)? else { return Ok(false) };

    let mut tally = std::mem::take(&mut simulation.tally);
    for end in [first, last] {
        tally.worst_delay = tally.worst_delay.max(end.worst_delay);
        tally.most_input = tally.most_input.max(end.most_input);
        tally.first_late = tally.first_late.or(end.first_late);
    }
    *simulation = Simulation::resume(simulation.setup, simulation.state.extrapolated(earlier, repetitions + 1));
    simulation.tally = tally;
    simulation.start_drawing(log);
    Ok(true)
}

/// The rounds from `earlier` to `start`, as a pattern for those after them.
struct Stretch<'a> {
    setup: &'a Setup<'a>,
    earlier: &'a State,
    start: &'a State,
}

impl Stretch<'_> {
    /// Runs the stretch after skipping `repetitions`. It must take the `expected` branches, and end as predicted.
    fn run(
        &self,
        repetitions: i128,
        expected: Option<&[Branch]>,
        log: &mut Log,
    ) -> Result<Option<(Tally, Vec<Branch>)>, Halt> {
        let mut simulation = Simulation::resume(self.setup, self.start.extrapolated(self.earlier, repetitions));
        let end = self.start.extrapolated(self.earlier, repetitions + 1);
        let mut branches = Vec::new();
        while simulation.state.input.taken < end.input.taken {
            let made = branches.len();
            simulation.branches = Some(branches);
            match simulation.step(log) {
                Ok(()) => branches = simulation.branches.take().unwrap_or_default(),
                Err(Failure::Loss) => return Ok(None),
                Err(Failure::Halt(halt)) => return Err(halt),
            }
            let differs = |expected: &[Branch]| {
                (made..branches.len())
                    .any(|at| expected.get(at).is_none_or(|same| same.outcome != branches[at].outcome))
            };
            if expected.is_some_and(differs) || branches.len() > MAX_BRANCHES {
                return Ok(None);
            }
        }
        // Each job still under way ends after the last arrival, and must do so in every repetition.
        branches.extend(end.ends().flatten().map(|ends| Branch { outcome: usize::MAX, margin: ends - end.now }));
        Ok((simulation.state == end).then_some((simulation.tally, branches)))
    }
}
