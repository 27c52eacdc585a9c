//! A call as the package writes it, in JSON.

use std::{path::PathBuf, time::Duration};

use serde::Deserialize;
use serde_json::Value;

use super::job::Defaults;
use crate::{
    base::{error::Result, exact::approx},
    engine::Engine,
    input::{Count, Document, Seconds},
    kind::Options,
    report::html,
};

const ENGINES: [(&str, Engine); 3] = [("search", Engine::Search), ("milp", Engine::Milp), ("both", Engine::Both)];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub command: Command,
    pub problem: Given,
    pub scheme: Option<Given>,
    /// The folder or the URL of a job.
    pub job: Option<PathBuf>,
    /// The command's flags, as [`Settings`].
    pub settings: Value,
    /// Whether the report is to show the replay.
    pub timeline: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Command {
    Solve,
    Verify,
    Frontier,
    Run,
    Plan,
    Status,
    Work { stage: usize, part: u64 },
    Discard,
}

/// The path of a file, or its fields.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Given {
    File(PathBuf),
    Fields(Value),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub engine: Option<String>,
    pub time_limit: Option<Seconds>,
    pub seed: Option<u64>,
    pub max_steps: Option<u64>,
    pub max_events: Option<u64>,
    pub points: Option<Count<1, 1000>>,
    pub scratch: Option<String>,
    #[serde(default)]
    pub force: bool,
    /// How long an executor has worked on the job.
    pub worked: Option<Seconds>,
    #[serde(default)]
    pub defaults: Defaults,
}

impl Given {
    pub fn open(&self, name: &str) -> Result<Document> {
        match self {
            Self::File(path) => Document::open(path),
            Self::Fields(fields) => Document::from_value(name, fields),
        }
    }
}

impl Request {
    /// The settings as a document, so that they are read and refused as a problem's fields are.
    pub fn flags(&self) -> Result<Document> {
        Document::from_value("problem", &self.settings)
    }

    /// The settings, and the caller's options with those laid over them.
    pub fn settings(&self, options: Options) -> Result<(Settings, Options)> {
        let flags = self.flags()?;
        let settings: Settings = flags.fields()?;
        let engine =
            settings.engine.as_ref().map(|_| flags.choice("engine", &ENGINES, |engine| engine.0)).transpose()?;
        let options = Options {
            engine: engine.map(|engine| engine.1),
            time_limit: settings.time_limit.as_ref().map(|Seconds(seconds)| Duration::from_secs_f64(approx(seconds))),
            seed: settings.seed.unwrap_or(options.seed),
            max_steps: settings.max_steps,
            max_events: settings.max_events.unwrap_or(options.max_events),
            timeline_marks: self.timeline.then_some(html::TIMELINE_MARKS),
            ..options
        };
        Ok((settings, options))
    }
}
