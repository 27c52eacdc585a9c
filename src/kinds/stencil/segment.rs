//! How far each array of a pass runs ahead of the tile, and how much of it the window has to keep.
//!
//! A pass takes a run of a step's stages, or all of them several times over. When the tile has got to plane `p`,
//! an array has been computed up to `p + halo`, and its readers still need it from `p + low` on. The same two
//! numbers serve across the stream, where `halo - low` is the width of a stored edge.

use std::ops::Range;

use itertools::Itertools;

use super::{
    problem::Problem,
    program::Value,
    stage::{MAX_AXES, Sides},
};

pub type Signed = [i64; MAX_AXES];

/// The stages of one pass, for one step.
pub struct Segment {
    pub stages: Range<usize>,
    /// What they read from files.
    pub sources: Vec<Member>,
    /// What each of them makes.
    pub results: Vec<Member>,
    /// What each further fused step adds to the halos: the widest halo of a field that changes.
    pub depth: Sides,
    /// The widest halo of all.
    pub widest: Sides,
    /// The most arrays that have a plane more than they keep, at one time.
    pub in_flight: u64,
}

/// An array, as the stages of one step need it.
pub struct Member {
    pub value: Value,
    pub halo: Sides,
    low: Option<Signed>,
    /// The furthest that a stage reaches into it.
    pub reach: Sides,
    last_reader: Option<usize>,
    /// For a source, whether each step has its own. For a result, whether a file may take it.
    changes_hands: bool,
    /// For a result, the source that it is in the next step.
    next: Option<usize>,
    /// For a result, whether a stage of a later pass of the same step reads it.
    pub is_read_later: bool,
}

/// An array's place beside the tile, in one step of a pass.
#[derive(Clone, Copy)]
pub struct Span {
    pub halo: Signed,
    pub low: Signed,
}

impl Span {
    pub fn kept(&self, axis: usize) -> u64 {
        (self.halo[axis] - self.low[axis]) as u64
    }
}

fn each<T>(value: impl FnMut(usize) -> T) -> [T; MAX_AXES] {
    std::array::from_fn(value)
}

impl Member {
    fn new(value: Value) -> Self {
        Self {
            value,
            halo: [0; MAX_AXES],
            low: None,
            reach: [0; MAX_AXES],
            last_reader: None,
            changes_hands: false,
            next: None,
            is_read_later: false,
        }
    }

    fn add_reader(&mut self, stage: usize, halo: Sides, reach: Sides) {
        let low = each(|axis| halo[axis] as i64 - reach[axis] as i64);
        self.halo = each(|axis| self.halo[axis].max(halo[axis] + reach[axis]));
        self.low = Some(self.low.map_or(low, |own| each(|axis| own[axis].min(low[axis]))));
        self.reach = each(|axis| self.reach[axis].max(reach[axis]));
        self.last_reader = self.last_reader.max(Some(stage));
    }

    /// The source that this result is in the next step.
    pub fn next(&self) -> Option<usize> {
        self.next
    }
}

impl Segment {
    pub fn new(problem: &Problem, stages: Range<usize>) -> Self {
        let program = &problem.program;
        let is_own = |value: Value| matches!(value, Value::Stage(stage) if stage >= stages.start);
        let read = program.nodes[stages.clone()].iter().flat_map(|node| &node.operands).map(|operand| operand.0);
        let mut sources = read.filter(|&value| !is_own(value)).unique().map(Member::new).collect_vec();
        let mut results = stages.clone().map(Value::Stage).map(Member::new).collect_vec();
        for stage in stages.clone().rev() {
            let halo = results[stage - stages.start].halo;
            for &(value, reach) in &program.nodes[stage].operands {
                let member = sources.iter_mut().chain(&mut results).find(|member| member.value == value);
                member.expect("an operand is a source or a result").add_reader(stage, halo, reach);
            }
        }

        for source in &mut sources {
            source.changes_hands = matches!(source.value, Value::Field(field) if program.carried[field].is_some());
        }
        let later =
            program.nodes[stages.end..].iter().flat_map(|node| &node.operands).map(|operand| operand.0).collect_vec();
        for (stage, result) in stages.clone().zip(&mut results) {
            let field = program.field_of(stage);
            result.next = sources.iter().position(|source| Some(source.value) == field.map(Value::Field));
            result.is_read_later = later.contains(&result.value);
            result.changes_hands = result.is_read_later || field.is_some() || program.outputs.contains(&stage);
        }

        let widest_of = |members: &mut dyn Iterator<Item = &Member>| {
            members.fold([0; MAX_AXES], |widest: Sides, member| each(|axis| widest[axis].max(member.halo[axis])))
        };
        let depth = widest_of(&mut sources.iter().filter(|source| source.changes_hands));
        let widest = widest_of(&mut sources.iter().chain(&results));
        let in_flight_at = |stage: usize| {
            let is_unread = |member: &Member| member.last_reader >= Some(stage);
            let waiting =
                sources.iter().filter(|source| is_unread(source) || (problem.steps > 1 && !source.changes_hands));
            let made =
                results[..stage - stages.start].iter().filter(|result| is_unread(result) || result.changes_hands);
            (waiting.count() + made.count() + 1) as u64
        };
        let in_flight = stages.clone().map(in_flight_at).max().unwrap_or(0);
        Self { stages, sources, results, depth, widest, in_flight }
    }

    /// A halo of one step, when so many fused steps follow that one.
    pub fn widened(&self, halo: &Sides, later_steps: u64) -> Sides {
        each(|axis| halo[axis] + later_steps * self.depth[axis])
    }

    /// The widest halo of a pass of so many steps.
    pub fn halo(&self, steps: u64) -> Sides {
        self.widened(&self.widest, steps - 1)
    }

    /// A field that never changes is fed once, and stays until the last step has read it.
    pub fn source_span(&self, source: &Member, steps: u64) -> Span {
        let low = source.low.expect("a source has a reader");
        let later_steps = if source.changes_hands { steps - 1 } else { 0 };
        Span {
            halo: self.widened(&source.halo, steps - 1).map(|halo| halo as i64),
            low: each(|axis| low[axis] + (later_steps * self.depth[axis]) as i64),
        }
    }

    pub fn result_span(&self, result: &Member, later_steps: u64) -> Span {
        let low = |axis: usize| {
            let depth = self.depth[axis] as i64;
            let handed_on = match later_steps {
                0 => result.changes_hands.then_some(0),
                _ => result.next.and_then(|next| self.sources[next].low).map(|low| low[axis] - depth),
            };
            let lows = result.low.map(|low| low[axis]).into_iter().chain(handed_on);
            lows.fold(result.halo[axis] as i64, i64::min) + later_steps as i64 * depth
        };
        Span { halo: self.widened(&result.halo, later_steps).map(|halo| halo as i64), low: each(low) }
    }

    /// How much is kept along an axis of each array of a pass, and how many arrays keep that much.
    pub fn kept(&self, axis: usize, steps: u64) -> impl Iterator<Item = (u64, u64)> {
        let sources = self.sources.iter().map(move |source| (self.source_span(source, steps).kept(axis), 1));
        let results = move |(later_steps, count): (u64, u64)| {
            self.results.iter().map(move |result| (self.result_span(result, later_steps).kept(axis), count))
        };
        sources.chain([(0, 1), (1, steps - 1)].into_iter().flat_map(results))
    }
}
