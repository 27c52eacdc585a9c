//! A problem's `machine`: a built-in name, a path, or a mapping, each of which may build on another.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Document, choose, typed::Node};
use crate::base::error::Result;

/// The built-in machines: each name with its file.
pub const MACHINES: &[(&str, &str)] = &[
    ("illiac-iv", include_str!("../../models/illiac-iv.yaml")),
    ("cluster", include_str!("../../models/cluster.yaml")),
    ("laptop-ssd", include_str!("../../models/laptop-ssd.yaml")),
    ("spinning-disk", include_str!("../../models/spinning-disk.yaml")),
    ("cloud-vm", include_str!("../../models/cloud-vm.yaml")),
    ("l1-cache", include_str!("../../models/l1-cache.yaml")),
];

/// Keys that describe a machine file, not the machine.
const LABELS: [&str; 4] = ["version", "name", "description", "base"];
/// `calibrate` writes the figures of both of these in one file. A kind that builds on one skips those of the other.
const CALIBRATED: [&str; 2] = ["laptop-ssd", "l1-cache"];
/// The machine that the program runs on, for the kinds that can measure it.
const HOST: &str = "host";
const MAX_BASES: usize = 16;

type Measure<'a> = &'a mut dyn FnMut() -> Result<Value>;

impl Document {
    /// The problem's machine. One that names no `base` builds on the built-in machine `default`.
    pub fn machine<M: DeserializeOwned>(&self, default: &str) -> Result<M> {
        self.layered_machine(default, default, None)
    }

    /// The same for a kind that takes `host`, which is `default` under the figures that `measure` gives.
    /// If `by_default`, a problem with no `machine` takes that too.
    #[cfg(feature = "arrays")]
    pub fn machine_or_host<M: DeserializeOwned>(&self, default: &str, by_default: bool, measure: Measure) -> Result<M> {
        let is_unnamed = self.tree.get("machine").is_none_or(Value::is_null);
        self.layered_machine(default, if by_default && is_unnamed { HOST } else { default }, Some(measure))
    }

    fn layered_machine<M: DeserializeOwned>(
        &self,
        default: &str,
        unnamed: &str,
        measure: Option<Measure>,
    ) -> Result<M> {
        let own = self.tree.get("machine").and_then(Value::as_object);
        let base_key = if own.is_some() { "machine.base" } else { "machine" };
        let first_base = own.map_or(self.tree.get("machine"), |own| own.get("base"));

        // The chain of `base` files, from the one that the problem names. It ends at a built-in machine.
        let mut files: Vec<Document> = Vec::new();
        let (built_in, is_host) = loop {
            let (referrer, key, base) =
                files.last().map_or((self, base_key, first_base), |file| (file, "base", file.tree.get("base")));
            let name = match base {
                None | Some(Value::Null) => unnamed,
                Some(Value::String(name)) => name,
                Some(_) => return Err(referrer.error(key, "expected a built-in machine's name, or a path")),
            };
            let path = referrer.path(name);
            // A file of that name was a machine before `host` was one.
            let is_written = base.is_some_and(Value::is_string);
            let is_host = measure.is_some() && name.eq_ignore_ascii_case(HOST) && !(is_written && path.is_file());
            match choose(if is_host { default } else { name }, MACHINES, |machine| machine.0) {
                Ok((name, text)) => break (Document::from_text(name, text)?, is_host),
                Err(_) if files.len() == MAX_BASES => {
                    return Err(referrer
                        .error(key, format!("machines build on each other in a circle, or over {MAX_BASES} deep")));
                }
                Err(_) if path.is_file() => files.push(Document::open(&self.depend_on(path))?),
                Err(why) => return Err(referrer.error(key, format!("there is no file {}, and {why}", path.display()))),
            }
        };

        if CALIBRATED.contains(&default) {
            skip_other_figures(&mut files, &built_in)?;
        }
        let measured = measure.filter(|_| is_host).map(|measure| measure()).transpose()?;
        let bases = [&built_in.tree].into_iter().chain(measured.as_ref().and_then(Value::as_object));
        let mut figures = Value::Null;
        for layer in bases.chain(files.iter().rev().map(|file| &file.tree)).chain(own) {
            let layer: Map<_, _> =
                layer.clone().into_iter().filter(|(key, _)| !LABELS.contains(&key.as_str())).collect();
            overlay(&mut figures, layer.into());
        }
        M::deserialize(Node(&figures)).map_err(|fault| {
            let holds_fault = |layer: &Map<String, Value>| holds(layer, &fault.path);
            if own.is_some_and(holds_fault) {
                self.fault(&["machine"], fault)
            } else if let Some(file) = files.iter().find(|file| holds_fault(&file.tree)) {
                file.fault(&[], fault)
            } else {
                self.error(
                    base_key,
                    format!("this machine is for other kinds of problem; this kind's default is `{default}`"),
                )
            }
        })
    }
}

/// Drops the figures of the other [`CALIBRATED`] machine, if the files also give some of `built_in`'s.
fn skip_other_figures(files: &mut [Document], built_in: &Document) -> Result<()> {
    let is_ours = |key: &String| built_in.tree.contains_key(key);
    let mut given = files.iter().flat_map(|file| file.tree.keys());
    if !given.any(|key| is_ours(key) && !LABELS.contains(&key.as_str())) {
        return Ok(());
    }
    for (name, text) in MACHINES.iter().filter(|(name, _)| CALIBRATED.contains(name)) {
        let machine = Document::from_text(name, text)?;
        for file in files.iter_mut() {
            file.tree.retain(|key, _| is_ours(key) || !machine.tree.contains_key(key));
        }
    }
    Ok(())
}

/// Puts the values of one tree in place of another's, key by key.
pub fn overlay(below: &mut Value, above: Value) {
    match (below, above) {
        (Value::Object(below), Value::Object(above)) => {
            above.into_iter().for_each(|(key, value)| overlay(below.entry(key).or_insert(Value::Null), value));
        }
        (below, above) => *below = above,
    }
}

/// Whether a layer gives the value at `path`.
fn holds(layer: &Map<String, Value>, path: &[String]) -> bool {
    let Some((key, rest)) = path.split_first() else { return false };
    match layer.get(key) {
        Some(Value::Object(inner)) if !rest.is_empty() => holds(inner, rest),
        value => value.is_some(),
    }
}
