//! A problem, scheme or machine file, with the overrides that were applied to it.

use std::{
    any::Any,
    collections::HashMap,
    fmt::Display,
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock, atomic::AtomicBool},
};

use serde::{
    Serialize,
    de::{Deserialize, DeserializeOwned, value::MapAccessDeserializer},
};
use serde_json::{Map, Value};

use super::{
    spelling::{choose, unknown_key},
    text::{decode, read_text},
    typed::{Entries, Fault, Node},
    yaml::{self, MAX_FILE_BYTES, Outline},
};
use crate::base::error::{Error, Result};

/// The version of the problem, scheme and machine formats, and of the JSON results.
pub const FORMAT_VERSION: u64 = 1;

/// The keys of a problem that are the same for every kind.
const COMMON_KEYS: [&str; 5] = ["version", "name", "kind", "machine", "vary"];

pub struct Document {
    name: String,
    text_bytes: u64,
    outline: Option<Arc<Outline>>,
    folder: PathBuf,
    pub(super) tree: Map<String, Value>,
    /// The keys that were overridden, and by what.
    overrides: Vec<(Vec<String>, String)>,
    named_files: Arc<Mutex<Vec<PathBuf>>>,
    /// The keys that messages add after `scheme`, while one array's part of a scheme is read.
    pub scheme_part: Vec<String>,
    /// Values that no file can hold, such as an array that is already open, each in place of a field.
    supplied: HashMap<String, Arc<dyn Any + Send + Sync>>,
    /// Memory that is held along with the document for as long as its problem lives.
    held_bytes: u64,
    /// The caller's cancel flag, for a problem that takes long to load.
    pub interrupt: Arc<AtomicBool>,
    /// The clients of object stores, once it or a variant has named a URL.
    pub clients: Arc<OnceLock<Box<dyn Any + Send + Sync>>>,
}

impl Document {
    /// Reads a file, or standard input if the path is `-`.
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Self::from_text("<stdin>", &decode("<stdin>", io::stdin(), MAX_FILE_BYTES)?);
        }
        let document = Self::from_text(&path.display().to_string(), &read_text(path, MAX_FILE_BYTES)?)?;
        Ok(Self { folder: path.parent().map(Path::to_owned).unwrap_or_default(), ..document })
    }

    /// `name` stands for the file in messages. Paths in the text are relative to the current folder.
    pub fn from_text(name: &str, text: &str) -> Result<Self> {
        let (tree, outline) =
            yaml::parse(text).map_err(|error| Error::Input(format!("{name}:{}: {}", error.line, error.message)))?;
        let tree = match tree {
            Value::Object(tree) => tree,
            Value::Null => return Err(Error::Input(format!("{name}: the file is empty"))),
            _ => return Err(Error::Input(format!("{name}:1: expected lines of the form `key: value`"))),
        };
        let document = Self {
            name: name.into(),
            text_bytes: text.len() as u64,
            outline: Some(outline.into()),
            folder: PathBuf::new(),
            tree,
            overrides: Vec::new(),
            named_files: Arc::default(),
            supplied: HashMap::new(),
            held_bytes: 0,
            scheme_part: Vec::new(),
            interrupt: Arc::default(),
            clients: Arc::default(),
        };
        match document.field::<Option<u64>>("version")? {
            None | Some(FORMAT_VERSION) => Ok(document),
            Some(other) => {
                Err(document.error("version", format!("this release reads version {FORMAT_VERSION}, not {other}")))
            }
        }
    }

    /// The same from a value, within the limits of a file. Messages name no line.
    pub fn from_value(name: &str, value: &impl Serialize) -> Result<Self> {
        let text = serde_yaml::to_string(value).map_err(|cause| Error::Input(format!("{name}: {cause}")))?;
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(Error::Input(format!("{name}: as text it is over the limit of {} MiB", MAX_FILE_BYTES >> 20)));
        }
        Ok(Self { outline: None, ..Self::from_text(name, &text)? })
    }

    /// The same, with its paths relative to a folder.
    pub fn relative_to(self, folder: &Path) -> Self {
        Self { folder: folder.into(), ..self }
    }

    /// Applies `--set key=value`, with a dotted key and a YAML value.
    pub fn set(&mut self, assignment: &str) -> Result<()> {
        let (key, value) = Self::parse_assignment(assignment)?;
        self.set_value(key, value, format!("--set {assignment}"))
    }

    pub fn parse_assignment(assignment: &str) -> Result<(&str, Value)> {
        let refuse = |why: &str| Error::Input(format!("--set {assignment}: {why}"));
        let (key, value) = assignment.split_once('=').ok_or_else(|| refuse("expected key=value"))?;
        let (value, _) = yaml::parse(value).map_err(|error| refuse(&error.message))?;
        Ok((key.trim(), value))
    }

    pub fn is_overridden(&self, key: &str) -> bool {
        self.overrides.iter().any(|(overridden, _)| steps(key).starts_with(overridden))
    }

    /// Overrides a dotted key with a part of a document's tree. Messages about it will name `origin`.
    pub fn set_value(&mut self, key: &str, value: Value, origin: String) -> Result<()> {
        let refuse = |why: String| Error::Input(format!("{origin}: {why}"));
        let path = steps(key);
        if path.iter().any(String::is_empty) || path.len() > 16 {
            return Err(refuse(format!("`{key}` is not a key")));
        }
        if path[0] == "version" && u64::deserialize(Node(&value)).ok() != Some(FORMAT_VERSION) {
            return Err(refuse(format!("this release reads version {FORMAT_VERSION}")));
        }
        let mut node = self.tree.entry(&path[0]).or_insert(Value::Null);
        // `machine: cluster` becomes `machine: {base: cluster}`, so that a figure can be set in it.
        if path[0] == "machine" && path.len() > 1 && node.is_string() {
            *node = serde_json::json!({ "base": node.take() });
        }
        for (depth, step) in path.iter().enumerate().skip(1) {
            let parent = path[..depth].join(".");
            node = match node {
                Value::String(_) => {
                    return Err(refuse(format!("`{parent}` is a single value, with no `{step}` in it")));
                }
                Value::Array(items) => (step.parse().ok().and_then(|index: usize| items.get_mut(index)))
                    .ok_or_else(|| refuse(format!("the list `{parent}` has no item `{step}`; items count from 0")))?,
                mapping_or_null => &mut mapping_or_null[step],
            };
        }
        *node = value;
        self.overrides.push((path, origin));
        Ok(())
    }

    /// A copy to apply overrides to, with an empty list of [`Self::named_files`].
    pub fn variant(&self) -> Self {
        Self {
            name: self.name.clone(),
            text_bytes: self.text_bytes,
            outline: self.outline.clone(),
            folder: self.folder.clone(),
            tree: self.tree.clone(),
            overrides: self.overrides.clone(),
            named_files: Arc::default(),
            supplied: self.supplied.clone(),
            held_bytes: self.held_bytes,
            scheme_part: self.scheme_part.clone(),
            interrupt: self.interrupt.clone(),
            clients: self.clients.clone(),
        }
    }

    /// A copy that adds to this one's [`Self::named_files`].
    pub fn same_problem(&self) -> Self {
        Self { named_files: self.named_files.clone(), ..self.variant() }
    }

    pub fn supply(&mut self, key: &str, value: impl Any + Send + Sync) {
        self.supplied.insert(key.into(), Arc::new(value));
    }

    pub fn supplied<T: Any>(&self, key: &str) -> Option<&T> {
        self.supplied.get(key)?.downcast_ref()
    }

    /// Counts more memory in [`Self::peak_bytes`].
    pub fn hold(&mut self, bytes: u64) {
        self.held_bytes += bytes;
    }

    /// The keys at the top, with their scalars still text.
    pub fn fields_mut(&mut self) -> &mut Map<String, Value> {
        &mut self.tree
    }

    /// An upper bound on the memory that it takes to parse this file, and to repeat its values in a result.
    pub fn peak_bytes(&self) -> u64 {
        const BYTES_PER_VALUE: u64 = 320;
        const COPIES_OF_TEXT: u64 = 6;
        fn bytes(node: &Value) -> u64 {
            let inside = match node {
                Value::Array(items) => items.iter().map(bytes).sum(),
                Value::Object(map) => map.values().map(|value| BYTES_PER_VALUE + bytes(value)).sum(),
                Value::String(text) => text.len() as u64,
                _ => 0,
            };
            BYTES_PER_VALUE + inside
        }
        self.tree.values().map(bytes).sum::<u64>() + COPIES_OF_TEXT * self.text_bytes + self.held_bytes
    }

    /// What a key at the top holds, with its scalars still text.
    pub fn raw(&self, key: &str) -> Option<&Value> {
        self.tree.get(key)
    }

    /// Removes a key at the top, and returns what it held.
    pub fn take(&mut self, key: &str) -> Value {
        self.tree.shift_remove(key).unwrap_or_default()
    }

    /// The value of one key at the top. Ask for an `Option` if it may be absent.
    pub fn field<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        match self.tree.get(key) {
            Some(value) => T::deserialize(Node(value)).map_err(|fault| self.fault(&[key], fault)),
            None => T::deserialize(Node(&Value::Null))
                .map_err(|_| self.error_at::<&str>(&[], format!("the key `{key}` is missing"))),
        }
    }

    /// The one of `choices` that a key at the top names, in any letter case.
    pub fn choice<'a, T>(&self, key: &str, choices: &'a [T], name: impl Fn(&T) -> &str) -> Result<&'a T> {
        let typed: String = self.field(key)?;
        choose(&typed, choices, name).map_err(|why| self.error(key, why))
    }

    /// A problem's own fields: all but those that every kind has.
    pub fn fields<T: DeserializeOwned>(&self) -> Result<T> {
        self.fields_beside(&[])
    }

    /// The fields with these keys at the top, whatever others there are.
    #[cfg(feature = "arrays")]
    pub fn select<T: DeserializeOwned>(&self, keys: &[&str]) -> Result<T> {
        let selected = self.tree.iter().filter(|(key, _)| keys.contains(&key.as_str()));
        T::deserialize(MapAccessDeserializer::new(Entries::new(selected))).map_err(|fault| self.fault(&[], fault))
    }

    /// A problem's own fields, other than those that are read by their keys.
    pub fn fields_beside<T: DeserializeOwned>(&self, selected: &[&str]) -> Result<T> {
        let others = [selected, &COMMON_KEYS].concat();
        let own = self.tree.iter().filter(|(key, _)| !others.contains(&key.as_str()));
        T::deserialize(MapAccessDeserializer::new(Entries::new(own))).map_err(|mut fault| {
            if let (Some(own_keys), [key]) = (fault.valid_keys, &fault.path[..]) {
                fault.message = unknown_key(key, &[own_keys, &others].concat());
            }
            self.fault(&[], fault)
        })
    }

    /// Refuses a list or mapping of more than `most` entries at a dotted key, in which `*` is any inner key or position.
    ///
    /// Call it before [`Self::fields`]: reading a million exact numbers takes seconds, and counting them does not.
    pub fn limit_length(&self, pattern: &str, most: usize, plural_noun: &str) -> Result<()> {
        let pattern = steps(pattern);
        let (top, inner) = pattern.split_at(1);
        match self.tree.get(&top[0]).and_then(|value| first_too_long(value, inner, most)) {
            None => Ok(()),
            Some((path, length)) => {
                Err(self
                    .error_at(&[top, &path].concat(), format!("{length} {plural_noun} are past the limit of {most}")))
            }
        }
    }

    /// Refuses any key at the top but these.
    pub fn allow_only(&self, keys: &[&str]) -> Result<()> {
        match self.tree.keys().find(|key| !keys.contains(&key.as_str())) {
            Some(key) => Err(self.error_at(&[key], unknown_key(key, keys))),
            None => Ok(()),
        }
    }

    /// A path that the file gives, which is relative to the file.
    pub fn path(&self, written: &str) -> PathBuf {
        self.folder.join(written)
    }

    /// Like [`Self::path`], and records that the problem depends on the file.
    pub fn input_path(&self, written: &str) -> PathBuf {
        self.depend_on(self.path(written))
    }

    pub fn depend_on(&self, path: PathBuf) -> PathBuf {
        self.named_files.lock().expect("no holder panics").push(path.clone());
        path
    }

    /// The files and folders that loading the problem has read.
    pub fn named_files(&self) -> Vec<PathBuf> {
        self.named_files.lock().expect("no holder panics").clone()
    }

    /// An error at a dotted key, such as `search.period_slots.0`.
    pub fn error(&self, key: &str, message: impl Display) -> Error {
        self.error_at(&steps(key), message)
    }

    /// An error at a path whose keys may hold dots.
    pub fn error_at<S: AsRef<str>>(&self, path: &[S], message: impl Display) -> Error {
        let mut path: Vec<String> = path.iter().map(|step| step.as_ref().to_owned()).collect();
        if path.is_empty() {
            return Error::Input(format!("{}: {message}", self.name));
        } else if path[0] == "scheme" {
            path.splice(1..1, self.scheme_part.iter().cloned());
        }
        let overridden = self.overrides.iter().rev().find(|(key, _)| path.starts_with(key) || key.starts_with(&path));
        let place = overridden.map_or_else(
            || place(&self.name, self.outline.as_ref().and_then(|outline| outline.line_of(&path))),
            |(_, origin)| origin.clone(),
        );
        Error::Input(format!("{place}: {}: {message}", path.join(".")))
    }

    pub(super) fn fault(&self, under: &[&str], fault: Fault) -> Error {
        let path: Vec<&str> = under.iter().copied().chain(fault.path.iter().map(String::as_str)).collect();
        self.error_at(&path, fault.message)
    }
}

/// The path and the length of the first list or mapping that matches `pattern` and is longer than `most`.
fn first_too_long(value: &Value, pattern: &[String], most: usize) -> Option<(Vec<String>, usize)> {
    let Some((step, rest)) = pattern.split_first() else {
        let length = value.as_array().map(Vec::len).or(value.as_object().map(Map::len))?;
        return (length > most).then(|| (Vec::new(), length));
    };
    let inside = |key: &dyn Display, inner| {
        let (mut path, length) = first_too_long(inner, rest, most)?;
        path.insert(0, key.to_string());
        Some((path, length))
    };
    match value {
        Value::Array(items) if step == "*" => items.iter().enumerate().find_map(|(index, item)| inside(&index, item)),
        Value::Object(map) if step == "*" => map.iter().find_map(|(key, item)| inside(key, item)),
        _ => inside(step, value.get(step)?),
    }
}

fn steps(key: &str) -> Vec<String> {
    key.split('.').map(str::to_owned).collect()
}

fn place(name: &str, line: Option<usize>) -> String {
    line.map_or_else(|| name.to_owned(), |line| format!("{name}:{line}"))
}
