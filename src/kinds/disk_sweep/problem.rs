//! The facts that solver and replay share: the problem, the machine and the scheme.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    base::{
        error::Result,
        exact::{Exact, ratio},
    },
    input::{Bytes, Count, Decimal, Document, Seconds},
};

pub const MAX_PATTERN: usize = 64;
pub const MAX_PERIOD_SLOTS: u64 = 1024;
pub const MAX_JOINED_TRACKS: u64 = 256;
pub const MAX_GROUP_EDGES: u64 = 1024;
pub const MAX_SIDE: u64 = 1 << 24;

/// A mesh to stream through a rotating disk.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The mesh in points.
    pub shape: [u64; 2],
    /// Nv, words a point.
    pub variables: u64,
    /// d, the stencil's reach in points.
    pub depth: u64,
    /// T_K, the time to compute a point over the time to read it.
    pub kernel_time: Exact,
    pub sweeps: Pattern,
    /// In bytes.
    pub memory: u64,
    pub objective: Goal,
    pub max_latency: Option<Exact>,
    pub ranges: Ranges,
    pub machine: Machine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Rows,
    Columns,
}

/// The directions of the sweeps, repeated for ever. Never empty.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(pub Vec<Direction>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    /// Revolutions a sweep.
    #[default]
    Time,
    /// The share of the time that the processor waits on the layout.
    Latency,
    /// The real period less the kernel's time.
    Match,
    /// Bytes of buffers.
    Memory,
}

/// The inclusive ranges of the decisions that the engines try.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ranges {
    pub period_slots: [Count<5, MAX_PERIOD_SLOTS>; 2],
    pub joined_tracks: [Count<1, MAX_JOINED_TRACKS>; 2],
    pub group_edges: [Count<4, MAX_GROUP_EDGES>; 2],
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Machine {
    /// The size of a word.
    pub word: Bytes,
    /// a: a tile is a × a points.
    pub tile: Count<1, 256>,
    pub memory: Bytes,
    pub disk: Disk,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Disk {
    /// S, words in a segment.
    pub segment_words: Count<1, 65_536>,
    /// Z, segments around a track.
    pub track_segments: Count<1, 1_048_576>,
    /// H, segments that pass while the heads switch.
    pub switch_segments: Count<0, 1_048_576>,
    pub tracks: Count<1, 4_294_967_296>,
    /// The time of one revolution, which adds times in seconds to the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revolution: Option<Seconds>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Scheme {
    /// T, slots from one block to the next.
    pub period_slots: u64,
    /// t, disk tracks in one logical track.
    pub joined_tracks: u64,
    /// k, edges in a group.
    pub group_edges: u64,
    /// b, segments in a slot.
    pub slot_segments: u64,
    /// p and q, a block's rows and columns in tiles.
    pub block_tiles: [u64; 2],
}

/// A mesh streamed through a rotating disk.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    /// The mesh's rows and columns, in points.
    shape: [Count<1, MAX_SIDE>; 2],
    /// Words a point.
    variables: Count<1, 4096>,
    /// The stencil's reach, in points.
    depth: Count<1, 4096>,
    /// The time to compute a point over the time to read it.
    kernel_time: Decimal,
    /// A repeating pattern of R (by rows) and C (by columns). Default: R.
    #[schemars(with = "Option<String>", pattern("^[RCrc]+$"), length(max = MAX_PATTERN))]
    sweeps: Option<Pattern>,
    /// Default: the machine's.
    memory: Option<Bytes>,
    #[serde(default)]
    objective: Goal,
    /// The most internal latency allowed. Default: 0.12 for `match`, otherwise no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_latency: Option<Decimal>,
    #[serde(default)]
    search: Ranges,
}

impl Problem {
    pub fn read(document: &Document) -> Result<Self> {
        let fields: Fields = document.fields()?;
        let machine: Machine = document.machine("illiac-iv")?;
        if !(1..=1024).contains(&machine.word.0) {
            return Err(document.error("machine.word", "a word is from 1 to 1024 bytes"));
        }
        if machine.disk.revolution.as_ref().is_some_and(Seconds::is_zero) {
            return Err(document.error("machine.disk.revolution", "must be more than zero"));
        }
        let memory = fields.memory.unwrap_or(machine.memory).0;
        if memory == 0 {
            let key = if fields.memory.is_some() { "memory" } else { "machine.memory" };
            return Err(document.error(key, "must be more than zero"));
        }
        if fields.kernel_time.is_zero() {
            return Err(document.error("kernel_time", "must be more than zero"));
        }
        for (key, (least, most)) in ["period_slots", "joined_tracks", "group_edges"].iter().zip(fields.search.bounds())
        {
            if least > most {
                let message = format!("the range from {least} to {most} is empty: write [least, most]");
                return Err(document.error(&format!("search.{key}"), message));
            }
        }
        let report_criterion = (fields.objective == Goal::Match).then(|| ratio(12, 100));
        Ok(Self {
            shape: fields.shape.map(|side| side.0),
            variables: fields.variables.0,
            depth: fields.depth.0,
            kernel_time: fields.kernel_time.0,
            sweeps: fields.sweeps.unwrap_or(Pattern(vec![Direction::Rows])),
            memory,
            objective: fields.objective,
            max_latency: fields.max_latency.map(|limit| limit.0).or(report_criterion),
            ranges: fields.search,
            machine,
        })
    }

    pub fn fields(&self) -> Fields {
        Fields {
            shape: self.shape.map(Count),
            variables: Count(self.variables),
            depth: Count(self.depth),
            kernel_time: Decimal(self.kernel_time.clone()),
            sweeps: Some(self.sweeps.clone()),
            memory: Some(Bytes(self.memory)),
            objective: self.objective,
            max_latency: self.max_latency.clone().map(Decimal),
            search: self.ranges,
        }
    }

    /// M and N, the mesh in whole tiles.
    pub fn tiles(&self) -> [u64; 2] {
        self.shape.map(|points| points.div_ceil(self.machine.tile.0))
    }
}

impl Scheme {
    /// The largest value of any field of a written scheme.
    const MAX_FIELD: u64 = 1 << 28;

    /// Refuses values for which the timetable is not defined.
    pub fn admit(&self, document: &Document) -> Result<()> {
        let least = [
            ("period_slots", self.period_slots, 5),
            ("joined_tracks", self.joined_tracks, 1),
            ("group_edges", self.group_edges, 4),
            ("slot_segments", self.slot_segments, 1),
            ("block_tiles.0", self.block_tiles[0], 1),
            ("block_tiles.1", self.block_tiles[1], 1),
        ];
        match least.iter().find(|&&(_, value, least)| !(least..=Self::MAX_FIELD).contains(&value)) {
            Some((key, value, least)) => Err(document
                .error(&format!("scheme.{key}"), format!("must be from {least} to {}, not {value}", Self::MAX_FIELD))),
            None => Ok(()),
        }
    }
}

impl Ranges {
    /// The least and the most of T, t and k.
    pub fn bounds(&self) -> [(u64, u64); 3] {
        [
            (self.period_slots[0].0, self.period_slots[1].0),
            (self.joined_tracks[0].0, self.joined_tracks[1].0),
            (self.group_edges[0].0, self.group_edges[1].0),
        ]
    }
}

impl Default for Ranges {
    fn default() -> Self {
        Self {
            period_slots: [Count(5), Count(32)],
            joined_tracks: [Count(1), Count(8)],
            group_edges: [Count(4), Count(64)],
        }
    }
}

impl Pattern {
    /// Whether the pattern has both directions.
    pub fn is_mixed(&self) -> bool {
        self.0.iter().any(|&direction| direction != self.0[0])
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let direction = |letter: char| match letter {
            'R' | 'r' => Ok(Direction::Rows),
            'C' | 'c' => Ok(Direction::Columns),
            _ => Err(format!("a pattern has only the letters R and C, not `{letter}`")),
        };
        let sweeps: Vec<_> = text.trim().chars().map(direction).collect::<Result<_, _>>()?;
        if (1..=MAX_PATTERN).contains(&sweeps.len()) {
            Ok(Self(sweeps))
        } else {
            Err(format!("a pattern has from 1 to {MAX_PATTERN} letters, not {}", sweeps.len()))
        }
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.iter().map(|&direction| if direction == Direction::Rows { 'R' } else { 'C' }).collect()
    }
}
