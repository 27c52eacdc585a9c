//! The max-plus recurrence of a pipeline's times, and what its steady state says about buffers.
//!
//! A pool of k buffers is one term: a step waits until the unit k places before has given its buffer
//! back. The input pool has no term, since an arrival cannot wait: its count is read off the solution.

use super::{
    maxplus::{Lag, Moment, Time, Timetable},
    model::Model,
    problem::Buffers,
};

/// The worst case over an endless stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Steady {
    pub delay: Time,
    /// The fewest input buffers that lose nothing.
    pub input: u64,
    /// With these counts or smaller ones, `input` and `node_in` together must have room for this many units...
    pub upstream: u64,
    /// ...and those two with `node_out` and `output` for this many.
    pub overall: u64,
}

/// The budget ran out.
#[derive(Debug)]
pub struct BudgetSpent;

/// About how many times are worked out between two calls of `check_budget`.
const TIMES_PER_CHECK: usize = 1 << 14;

/// The steady state, unless it needs more than `buffers.input` or takes longer than `max_delay`.
pub fn steady_state(model: &Model, buffers: &Buffers, max_delay: Option<u128>) -> Option<Steady> {
    steady_state_within(model, buffers, max_delay, || Ok(())).expect("nothing stops it")
}

/// The same, asking `check_budget` every few milliseconds.
pub fn steady_state_within(
    model: &Model,
    buffers: &Buffers,
    max_delay: Option<u128>,
    check_budget: impl Fn() -> Result<(), BudgetSpent>,
) -> Result<Option<Steady>, BudgetSpent> {
    // A middle stage holds one turn buffer while the next turn fills another.
    if buffers.turn < model.turns.min(2) as u64 {
        return Ok(None);
    }
    let mut recurrence = Recurrence::new(model, buffers);
    let units = 0..model.arrivals.len();
    let input = recurrence.table.lag(buffers.input);
    let max_delay = max_delay.map_or(Time::MAX, |delay| delay as Time);
    let delay = |table: &Timetable, unit| table.time(unit, LEFT) - model.arrivals[unit];
    let (mut unchecked, mut since_loop_search) = (0, 0);
    for sweep in 0.. {
        for unit in units.clone() {
            if sweep == 0 || recurrence.is_stale(unit) {
                recurrence.advance(unit);
                unchecked += (model.turns + 2) * model.shares;
                since_loop_search += usize::from(sweep > 0);
            }
            unchecked += 1;
            if unchecked >= TIMES_PER_CHECK {
                unchecked = 0;
                check_budget()?;
            }
            // Times only grow from sweep to sweep, so a limit that is passed stays passed.
            let table = &recurrence.table;
            if table.before(unit, input, DEALT).time > model.arrivals[unit] || delay(table, unit) > max_delay {
                return Ok(None);
            }
        }
        if recurrence.table.has_settled() {
            break;
        }
        // The search for a loop reads the whole table, so it waits until the sweeps have done comparable work.
        if 4 * since_loop_search >= units.len() || sweep % 8 == 7 {
            since_loop_search = 0;
            if recurrence.table.diverges() {
                return Ok(None);
            }
        }
    }

    let table = &recurrence.table;
    let backlog = |event, later: Time| {
        let behind = |unit| model.arrivals_before(table.time(unit, event) + later) - unit as Time;
        units.clone().map(behind).fold(1, Time::max) as u64
    };
    // A buffer that comes free downstream frees one at the input node no sooner than this.
    let least_work = units.clone().map(|unit| model.work(unit, 0)).min().unwrap_or(0);
    let refill = if model.turns == 0 { least_work } else { model.turn_time() };
    Ok(Some(Steady {
        delay: units.clone().map(|unit| delay(table, unit)).fold(0, Time::max),
        input: backlog(DEALT, 0),
        upstream: backlog(recurrence.emptied(0, model.shares - 1), model.deal),
        overall: backlog(LEFT, model.shares as Time * model.collect + refill + model.deal),
    }))
}

// A unit's events in the timetable. After these two come `turns + 2` rows, with one event for each share.
const DEALT: usize = 0;
const LEFT: usize = 1;

struct Recurrence<'a> {
    model: &'a Model<'a>,
    table: Timetable,
    previous: Lag,
    same_node: Lag,
    node_in: Lag,
    node_out: Lag,
    output: Lag,
    /// For each corner turn, the earlier turn whose buffer it reuses, and the lag to that turn's unit.
    turn: Vec<(usize, Lag)>,
    // For each share of the unit in hand: when its next stage can start, and when its node is free to send.
    ready: Vec<Moment>,
    sender: Vec<Moment>,
    // For each node in a turn: when its buffer is free, and the two results of `latest_on_ring`.
    room: Vec<Moment>,
    after_room: Vec<Moment>,
    after_start: Vec<Moment>,
}

impl<'a> Recurrence<'a> {
    fn new(model: &'a Model<'a>, buffers: &Buffers) -> Self {
        let table = Timetable::new(model.arrivals.len(), 2 + (model.turns + 2) * model.shares, model.period);
        let earlier_turn = |turn: usize| {
            let (turn, turns) = (turn as i64 - buffers.turn as i64, model.turns as i64);
            (turn.rem_euclid(turns) as usize, table.lag(turn.div_euclid(turns).unsigned_abs()))
        };
        let row = || vec![Moment::LONG_AGO; model.shares];
        Self {
            previous: table.lag(1),
            same_node: table.lag(model.stride),
            node_in: table.lag(model.stride * buffers.node_in),
            node_out: table.lag(model.stride * buffers.node_out),
            output: table.lag(buffers.output),
            turn: (0..model.turns).map(earlier_turn).collect(),
            ready: row(),
            sender: row(),
            room: row(),
            after_room: row(),
            after_start: row(),
            model,
            table,
        }
    }

    /// The event that frees a stage's input buffer: the end of its corner turn, or for the last stage its own end.
    fn emptied(&self, stage: usize, share: usize) -> usize {
        2 + stage * self.model.shares + share
    }

    fn worked(&self, share: usize) -> usize {
        self.emptied(self.model.turns, share)
    }

    fn collected(&self, share: usize) -> usize {
        self.emptied(self.model.turns + 1, share)
    }

    /// Whether a unit that this one may wait for has been delayed since this one was worked out.
    /// A unit that left before this one arrived cannot hold it up.
    fn is_stale(&self, unit: usize) -> bool {
        let lags = [self.previous, self.same_node, self.node_in, self.node_out, self.output];
        lags.into_iter().chain(self.turn.iter().map(|&(_, lag)| lag)).any(|lag| {
            self.table.delayed_since_visit(unit, lag)
                && self.table.before(unit, lag, LEFT).time > self.model.arrivals[unit]
        })
    }

    fn advance(&mut self, unit: usize) {
        self.table.visit(unit);
        self.deal(unit);
        for turn in 0..self.model.turns {
            self.corner_turn(unit, turn);
        }
        self.collect(unit);
    }

    fn deal(&mut self, unit: usize) {
        let mut dealt = Moment::fixed(self.model.arrivals[unit]).max(self.table.before(unit, self.previous, DEALT));
        for share in 0..self.model.shares {
            dealt = dealt.max(self.table.before(unit, self.node_in, self.emptied(0, share))) + self.model.deal;
            self.ready[share] = dealt.max(self.table.before(unit, self.same_node, self.worked(share)));
            self.sender[share] = self.table.before(unit, self.same_node, self.collected(share));
        }
        self.table.delay(unit, DEALT, dealt);
    }

    /// A stage and the turn after it. The N² messages come down to two passes around the ring.
    fn corner_turn(&mut self, unit: usize, turn: usize) {
        let (model, (earlier, lag)) = (self.model, self.turn[turn]);
        let (work, turn_time) = (model.work(unit, turn), model.turn_time());
        for node in 0..model.shares {
            self.room[node] = self.table.before(unit, lag, self.emptied(earlier + 1, node));
            self.ready[node] = (self.ready[node] + work).max(self.sender[node]).max(self.room[node]);
        }
        latest_on_ring(&self.ready, model.part, &mut self.after_start);
        latest_on_ring(&self.room, model.part, &mut self.after_room);
        for node in 0..model.shares {
            let next = if node + 1 == model.shares { 0 } else { node + 1 };
            self.sender[node] = (self.ready[node] + turn_time).max(self.after_room[node]);
            // The next node sends here last, after it has waited for room everywhere else.
            self.ready[node] = self.ready[node].max(self.after_start[node]).max(self.after_room[next]);
            self.table.delay(unit, self.emptied(turn, node), self.sender[node]);
        }
    }

    /// The last stage, the collection and the output link.
    fn collect(&mut self, unit: usize) {
        let model = self.model;
        let work = model.work(unit, model.turns);
        let mut collected = (self.table.before(unit, self.previous, self.collected(model.shares - 1)))
            .max(self.table.before(unit, self.output, LEFT));
        for share in 0..model.shares {
            let worked = self.ready[share].max(self.table.before(unit, self.node_out, self.collected(share))) + work;
            collected = collected.max(worked).max(self.sender[share]) + model.collect;
            self.table.delay(unit, self.worked(share), worked);
            self.table.delay(unit, self.collected(share), collected);
        }
        let left = collected.max(self.table.before(unit, self.previous, LEFT)) + model.problem.output_time as Time;
        self.table.delay(unit, LEFT, left);
    }
}

/// For each node of a ring, the latest of the other nodes' moments, each plus `step` for every place it lies behind.
fn latest_on_ring(moments: &[Moment], step: Time, latest: &mut [Moment]) {
    let mut from_below = Moment::LONG_AGO;
    for (&moment, latest) in moments.iter().zip(latest.iter_mut()) {
        *latest = from_below;
        from_below = from_below.max(moment) + step;
    }
    let (mut from_above, lap) = (Moment::LONG_AGO, step * moments.len() as Time);
    for (&moment, latest) in moments.iter().zip(latest).rev() {
        *latest = latest.max(from_above);
        from_above = from_above.max(moment + lap) + -step;
    }
}
