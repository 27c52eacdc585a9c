//! The flags that several commands share.

use std::{path::PathBuf, time::Duration};

use clap::Args;

use crate::{
    base::{error::Result, exact::approx},
    engine::Engine,
    input::{Document, Seconds, parse_count},
    kind::{DEFAULT_MAX_EVENTS, Options},
};

#[derive(Args)]
pub struct Source {
    /// The problem file, or - for standard input
    pub problem: PathBuf,
    #[command(flatten)]
    overrides: Overrides,
}

#[derive(Args)]
pub struct Overrides {
    /// Override a field of the problem: a dotted key and a YAML value
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print one JSON document and nothing else
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Search {
    /// How to find the best scheme [default: both for disk-sweep, else search]
    #[arg(long)]
    engine: Option<Engine>,
    /// Stop the search after this long, such as 10s [default: 10s for placement, padding and gang, else none]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    time_limit: Option<Duration>,
    /// Seed the local search
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = parse_count)]
    seed: u64,
    /// Stop the search after this many steps, at the same place every time
    #[arg(long, value_name = "N", value_parser = parse_count)]
    max_steps: Option<u64>,
}

#[derive(Args)]
pub struct Replay {
    /// Skip a replay that would take more events
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_EVENTS, value_parser = parse_count)]
    max_events: u64,
}

impl Source {
    pub fn open(&self) -> Result<Document> {
        let mut document = Document::open(&self.problem)?;
        document.hold(super::HOST_BYTES.get().copied().unwrap_or(0));
        self.overrides.set.iter().try_for_each(|assignment| document.set(assignment))?;
        Ok(document)
    }
}

impl Search {
    pub fn options(&self, replay: &Replay) -> Options {
        let Self { engine, time_limit, seed, max_steps } = *self;
        Options { engine, time_limit, seed, max_steps, ..replay.options() }
    }
}

impl Replay {
    pub fn options(&self) -> Options {
        Options { max_events: self.max_events, ..Options::default() }
    }
}

fn parse_duration(text: &str) -> Result<Duration, String> {
    text.parse().map(|Seconds(seconds)| Duration::from_secs_f64(approx(&seconds)))
}
