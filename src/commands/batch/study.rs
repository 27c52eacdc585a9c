//! From paths to cases: each problem file, times the product of its `vary`.

use std::{collections::HashMap, path::PathBuf};

use itertools::Itertools;
use serde_json::Value;

use super::{
    find::{self, Found},
    folder::digest,
};
use crate::{
    base::error::{Error, Result},
    base::secrets::without_secrets,
    input::Document,
};

const MAX_VARIED_CASES: usize = 100_000;

pub struct Study {
    pub sources: Vec<Source>,
}

pub struct Source {
    pub path: PathBuf,
    /// Hashed into its cases' names. It stays the same when the study's folder is moved.
    identity: String,
    /// The numbers of its cases.
    pub numbers: std::ops::Range<usize>,
    /// A file that cannot be read has one case, which reports why.
    document: Result<Document, String>,
    pub axes: Vec<Axis>,
}

/// A dotted key, and the values that it takes.
pub struct Axis {
    pub key: String,
    pub values: Vec<Value>,
}

pub struct Case<'a> {
    pub source: &'a Source,
    /// Where it is on each axis.
    pub position: Vec<usize>,
    /// Safe as a file name and in a link, and the same when other cases come and go.
    pub name: String,
}

impl Study {
    pub fn gather(paths: &[PathBuf], overrides: &[String]) -> Result<Self> {
        // Refuse a malformed `--set` once, rather than report it for every file.
        overrides.iter().try_for_each(|assignment| Document::parse_assignment(assignment).map(drop))?;
        let (mut sources, mut namesakes, mut next) = (Vec::new(), HashMap::new(), 0);
        for Found { path, within, document, .. } in find::problems(paths) {
            let (document, axes) = match document.and_then(|document| prepare(document, overrides)) {
                Ok((document, axes)) => (Ok(document), axes),
                Err(error) => (Err(error.to_string()), Vec::new()),
            };
            let namesake = *namesakes.entry(within.clone()).and_modify(|count| *count += 1).or_insert(0);
            let numbers = next..next + axes.iter().map(|axis| axis.values.len()).product::<usize>();
            next = numbers.end;
            sources.push(Source {
                path,
                identity: format!("{namesake}:{}", within.display()),
                numbers,
                document,
                axes,
            });
        }
        if sources.is_empty() {
            let paths = paths.iter().map(|path| path.display()).join(", ");
            return Err(Error::Input(format!("{paths}: no problem files (.yaml, .yml or .json) are there")));
        }
        Ok(Self { sources })
    }

    pub fn cases(&self) -> usize {
        self.sources.last().map_or(0, |source| source.numbers.end)
    }

    /// Cases count through the files in order, and within a file its last varied key moves fastest.
    pub fn case(&self, number: usize) -> Case<'_> {
        let source = &self.sources[self.sources.partition_point(|source| source.numbers.end <= number)];
        let mut rest = number - source.numbers.start;
        let mut position = vec![0; source.axes.len()];
        for (index, axis) in position.iter_mut().zip(&source.axes).rev() {
            (rest, *index) = (rest / axis.values.len(), rest % axis.values.len());
        }
        let settings =
            source.axes.iter().zip(&position).map(|(axis, &index)| (&axis.key, &axis.values[index])).collect_vec();
        let stem = source.path.file_stem().unwrap_or_default().to_string_lossy();
        let words = stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let hash = digest(serde_json::json!([source.identity, settings]).to_string().as_bytes());
        let slug: String = words.map(|word| format!("{word}-")).join("").chars().take(48).collect();
        Case { source, position, name: format!("{slug}{}", &hash[..16]) }
    }

    /// Every key that some file varies, in the order first met.
    pub fn varied_keys(&self) -> Vec<&str> {
        self.sources.iter().flat_map(|source| &source.axes).map(|axis| axis.key.as_str()).unique().collect()
    }
}

impl Case<'_> {
    pub fn document(&self) -> Result<Document> {
        let mut document = self.source.document.as_ref().map_err(|message| Error::Input(message.clone()))?.variant();
        for (axis, &index) in self.source.axes.iter().zip(&self.position) {
            let origin = format!("{}: vary {}={}", self.source.path.display(), axis.key, flow(&axis.values[index]));
            document.set_value(&axis.key, axis.values[index].clone(), origin)?;
        }
        Ok(document)
    }

    /// The value that it gives a key, as it was written.
    pub fn setting(&self, key: &str) -> Option<String> {
        let (axis, &index) = self.source.axes.iter().zip(&self.position).find(|(axis, _)| axis.key == key)?;
        Some(flow(&axis.values[index]))
    }
}

/// A value on one line, in YAML's flow style.
fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => without_secrets(text),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).join(", ")),
        Value::Object(map) => {
            format!("{{{}}}", map.iter().map(|(key, value)| format!("{key}: {}", flow(value))).join(", "))
        }
        other => other.to_string(),
    }
}

/// Applies `--set`, and takes the `vary` out of a document.
fn prepare(mut document: Document, overrides: &[String]) -> Result<(Document, Vec<Axis>)> {
    overrides.iter().try_for_each(|assignment| document.set(assignment))?;
    let varied = match document.take("vary") {
        Value::Object(varied) => varied,
        Value::Null => serde_json::Map::new(),
        _ => return Err(document.error("vary", "expected keys, each with a list of values")),
    };
    let (mut axes, mut cases) = (Vec::new(), 1usize);
    for (key, values) in varied.into_iter().filter(|(key, _)| !document.is_overridden(key)) {
        let refuse = |why: &str| document.error_at(&["vary", &key], why);
        let values = match values {
            Value::Array(values) if !values.is_empty() => values,
            Value::Object(_) => {
                return Err(refuse("write an inner key with dots, as in `machine.disk.tracks: [48, 96]`"));
            }
            _ => return Err(refuse("expected a list of one or more values")),
        };
        if let Some(twice) = values.iter().duplicates().next() {
            return Err(refuse(&format!("`{}` is in the list twice", flow(twice))));
        }
        cases = cases.saturating_mul(values.len());
        axes.push(Axis { key, values });
    }
    if cases > MAX_VARIED_CASES {
        return Err(document.error("vary", format!("this makes more cases than the limit of {MAX_VARIED_CASES}")));
    }
    Ok((document, axes))
}
