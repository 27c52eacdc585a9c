//! The facts that solver and replay share: the problem, the machine and the scheme.

use num_integer::Integer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    base::{
        error::Result,
        exact::{PICOS_PER_SECOND, Picos, seconds, whole},
    },
    input::{
        Bytes, Count, Document, Never, Seconds, Shaped,
        cluster::{Cluster, DEFAULT_MACHINE},
    },
};

pub const MAX_NODES: u64 = 16_384;
pub const MAX_STAGES: usize = 64;
/// The most units after which all the cycles may start again together.
pub const MAX_PERIOD: usize = 10_000;
/// The longest gap, stage or message.
pub const MAX_TIME: Picos = 1_000_000 * PICOS_PER_SECOND;
const DEFAULT_MAX_NODES: u64 = 1024;

/// An endless stream of units, and the stages that each must pass.
#[derive(Clone, Debug)]
pub struct Problem {
    pub input_size: u64,
    /// From each unit's arrival to the next one's. Unit 0 arrives at time 0.
    pub every: Cycle,
    pub output_size: u64,
    /// The output link's time for a unit.
    pub output_time: Picos,
    /// Each stage's time on one node. Never empty.
    pub stages: Vec<Cycle>,
    pub mode: Option<Mode>,
    /// Bytes on each node, the input and output nodes too.
    pub memory: u64,
    pub max_delay: Option<Picos>,
    pub max_nodes: u64,
    /// The units after which all the cycles start again together.
    pub period: usize,
    pub machine: Cluster,
}

/// Times that repeat for ever. Never empty.
#[derive(Clone, Debug)]
pub struct Cycle(pub Vec<Picos>);

impl Cycle {
    pub fn of(&self, unit: usize) -> Picos {
        self.0[unit % self.0.len()]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Each unit goes whole to one node, in rotation.
    Local,
    /// Each unit is shared among all the nodes, with a corner turn between stages.
    Distributed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Scheme {
    pub mode: Mode,
    /// The processing nodes.
    pub nodes: u64,
    pub buffers: Buffers,
}

/// How many buffers each pool has. The order of the fields is the order that breaks ties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Buffers {
    pub input: u64,
    pub node_in: u64,
    pub node_out: u64,
    #[serde(default)]
    pub turn: u64,
    pub output: u64,
}

/// A stream of data, dealt to processing nodes and collected again.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    input: Input,
    output: Output,
    /// A unit's time on one node, for each stage.
    #[schemars(length(min = 1, max = MAX_STAGES))]
    stages: Vec<Times>,
    /// Default: the better one.
    #[serde(skip_serializing_if = "Option::is_none")]
    mode: Option<Mode>,
    /// For each node. Default: the machine's.
    memory: Option<Bytes>,
    /// The longest time from a unit's arrival until it has left.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_delay: Option<Seconds>,
    /// The most processing nodes. Default: 1024.
    max_nodes: Option<Count<1, MAX_NODES>>,
    #[serde(default)]
    objective: Goal,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Input {
    /// The size of a unit.
    size: Bytes,
    /// The time from one unit to the next.
    every: Times,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Output {
    /// The size of a unit's result.
    size: Bytes,
    /// The output link's time for a unit. Default: 0.
    time: Option<Seconds>,
}

type Times = Shaped<Seconds, Never, Repeating>;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Repeating {
    /// Unit i takes entry i, and the list repeats.
    #[schemars(length(min = 1, max = MAX_PERIOD))]
    cycle: Vec<Seconds>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Goal {
    /// The processing nodes.
    #[default]
    Nodes,
}

impl Problem {
    pub fn read(document: &Document) -> Result<Self> {
        document.limit_length("stages", MAX_STAGES, "stages")?;
        document.limit_length("stages.*.cycle", MAX_PERIOD, "times")?;
        document.limit_length("input.every.cycle", MAX_PERIOD, "times")?;
        let fields: Fields = document.fields()?;
        let machine: Cluster = document.machine(DEFAULT_MACHINE)?;
        if fields.stages.is_empty() {
            return Err(document.error("stages", format!("a pipeline has 1 to {MAX_STAGES} stages, not 0")));
        }
        if fields.input.size.0 == 0 {
            return Err(document.error("input.size", "a unit is at least 1 byte"));
        }

        let mut reader = CycleReader { document, period: 1 };
        let every = reader.cycle("input.every", &fields.input.every)?;
        if every.0.iter().all(|&gap| gap == 0) {
            return Err(document.error("input.every", "units cannot all arrive at once: a gap must be 1 ps or more"));
        }
        let stages = fields.stages.iter().enumerate();
        let problem = Self {
            input_size: fields.input.size.0,
            every,
            output_size: fields.output.size.0,
            output_time: fields.output.time.map_or(Ok(0), |time| reader.time("output.time", &time))?,
            stages: stages.map(|(at, times)| reader.cycle(&format!("stages.{at}"), times)).collect::<Result<_>>()?,
            mode: fields.mode,
            memory: fields.memory.unwrap_or(machine.memory).0,
            max_delay: fields.max_delay.map(|delay| delay.picos()),
            max_nodes: fields.max_nodes.map_or(DEFAULT_MAX_NODES, |count| count.0),
            period: reader.period,
            machine,
        };
        for (key, size) in [("input.size", problem.input_size), ("output.size", problem.output_size)] {
            if problem.message_time(size) > MAX_TIME {
                return Err(document.error(key, "sending it over this network is past the limit of 1e6 s"));
            }
        }
        Ok(problem)
    }

    pub fn fields(&self) -> Fields {
        let time = |&picos: &Picos| Seconds(seconds(picos));
        let times = |cycle: &Cycle| match &cycle.0[..] {
            [only] => Shaped::Scalar(time(only)),
            many => Shaped::Mapping(Repeating { cycle: many.iter().map(time).collect() }),
        };
        Fields {
            input: Input { size: Bytes(self.input_size), every: times(&self.every) },
            output: Output { size: Bytes(self.output_size), time: Some(time(&self.output_time)) },
            stages: self.stages.iter().map(times).collect(),
            mode: self.mode,
            memory: Some(Bytes(self.memory)),
            max_delay: self.max_delay.as_ref().map(time),
            max_nodes: Some(Count(self.max_nodes)),
            objective: Goal::Nodes,
        }
    }

    /// The modes that the problem allows.
    pub fn modes(&self) -> impl Iterator<Item = Mode> + Clone + use<> {
        let only = self.mode;
        [Mode::Local, Mode::Distributed].into_iter().filter(move |&mode| only.is_none_or(|only| only == mode))
    }

    pub fn message_time(&self, bytes: u64) -> Picos {
        let network = &self.machine.network;
        Seconds(&network.latency.0 + whole(bytes) / &network.bandwidth.0).picos()
    }

    pub fn admit_scheme(&self, scheme: &Scheme, document: &Document) -> Result<()> {
        if scheme.nodes == 0 {
            Err(document.error("scheme.nodes", "must be at least 1, not 0"))
        } else if self.mode.is_some_and(|mode| mode != scheme.mode) {
            Err(document.error("scheme.mode", "the problem's `mode` asks for the other one"))
        } else {
            Ok(())
        }
    }
}

/// Reads times, and keeps the combined period of the cycles so far.
struct CycleReader<'a> {
    document: &'a Document,
    period: usize,
}

impl CycleReader<'_> {
    fn time(&self, key: &str, time: &Seconds) -> Result<Picos> {
        let picos = Some(time.picos()).filter(|&picos| picos <= MAX_TIME);
        picos.ok_or_else(|| self.document.error(key, "this time is past the limit of 1e6 s"))
    }

    fn cycle(&mut self, key: &str, times: &Times) -> Result<Cycle> {
        let cycle = match times {
            Shaped::Scalar(time) => return Ok(Cycle(vec![self.time(key, time)?])),
            Shaped::List(never) => match *never {},
            Shaped::Mapping(Repeating { cycle }) => cycle,
        };
        let key = format!("{key}.cycle");
        if cycle.is_empty() {
            return Err(self.document.error(&key, "a cycle needs at least one time"));
        }
        self.period = self.period.lcm(&cycle.len());
        if self.period > MAX_PERIOD {
            let why = format!("this makes the combined period {} units, past the limit of {MAX_PERIOD}", self.period);
            return Err(self.document.error(&key, why));
        }
        let times = cycle.iter().enumerate().map(|(at, time)| self.time(&format!("{key}.{at}"), time));
        times.collect::<Result<_>>().map(Cycle)
    }
}
