//! The commands that describe outcore itself: `new`, `schema` and `machines`.

use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use super::{flags::Format, terminal};
use crate::{
    base::{
        error::{Error, Result},
        output,
    },
    commands::kinds::{Entry, KINDS},
    input::{MACHINES, choose},
    report::text,
};

#[derive(Args)]
pub struct KindName {
    #[arg(help = format!("One of {}", itertools::join(KINDS.iter().map(|kind| kind.name()), ", ")))]
    kind: String,
}

impl KindName {
    fn entry(&self) -> Result<&'static dyn Entry> {
        choose(&self.kind, KINDS, |kind| kind.name()).copied().map_err(Error::Input)
    }
}

pub fn new(kind: &KindName) -> Result<u8> {
    terminal::print(kind.entry()?.starter()).map(|()| 0)
}

pub fn schema(kind: &KindName) -> Result<u8> {
    terminal::print(&output::json(&kind.entry()?.schema())).map(|()| 0)
}

#[derive(Serialize)]
struct Machine {
    name: &'static str,
    description: String,
    figures: serde_json::Map<String, Value>,
}

pub fn machines(format: Format) -> Result<u8> {
    let read = |&(name, text): &(&'static str, &str)| {
        let mut figures: serde_json::Map<_, _> = serde_yaml::from_str(text).expect("built-in machines are mappings");
        figures.shift_remove("version");
        let description = text::name(&figures.shift_remove("description"));
        Machine { name, description, figures }
    };
    let machines: Vec<_> = MACHINES.iter().map(read).collect();
    let rows = machines.iter().map(|machine| vec![machine.name.to_owned(), machine.description.clone()]);
    terminal::show(format, &json!({ "machines": machines }), |_| text::columns(rows.collect())).map(|()| 0)
}
