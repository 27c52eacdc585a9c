//! The values that loading chose for fields that a problem left open, such as `compressor: auto`.
//!
//! All of a problem's costs depend on them, so they are chosen as it loads, and are then written into its scheme. A
//! scheme that says otherwise has the problem loaded again, with [`WrittenChoices`] supplied.

// Only the array kinds leave fields open.
#![cfg_attr(not(feature = "arrays"), allow(dead_code))]

use std::{fmt::Display, sync::Arc};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Document, typed::Node};
use crate::base::error::{Error, Result};

const SCHEME: &str = "scheme";

#[derive(Clone)]
pub struct Choice {
    /// The keys that lead to the part of the scheme that has it.
    pub part: Vec<String>,
    pub key: &'static str,
    pub value: Value,
}

impl Choice {
    pub fn add_to(&self, scheme: &mut Value) {
        self.part.iter().fold(scheme, |part, key| &mut part[key])[self.key] = self.value.clone();
    }

    /// Removes it from a scheme file, and returns whether the file had another value.
    pub fn take_from(&self, file: &mut Document) -> bool {
        let part = self.part.iter().fold(file.tree.get_mut(SCHEME), |part, key| part?.get_mut(key));
        let written = part.and_then(|part| part.as_object_mut()?.shift_remove(self.key));
        written.is_some_and(|written| written != as_text(&self.value))
    }
}

/// A value as a file gives it, with its scalars still text.
fn as_text(value: &Value) -> Value {
    match value {
        Value::Object(entries) => entries.iter().map(|(key, value)| (key.clone(), as_text(value))).collect(),
        Value::Array(items) => items.iter().map(as_text).collect(),
        Value::Number(_) | Value::Bool(_) => value.to_string().into(),
        Value::String(_) | Value::Null => value.clone(),
    }
}

/// A part of a scheme file.
#[derive(Clone)]
pub struct WrittenChoices {
    file: Arc<Document>,
    path: Vec<String>,
}

impl WrittenChoices {
    pub fn supply(file: &Document, problem: &mut Document) {
        problem.supply(SCHEME, Self { file: file.variant().into(), path: vec![SCHEME.into()] });
    }

    pub fn supplied_to(problem: &Document) -> Option<&Self> {
        problem.supplied(SCHEME)
    }

    /// For a problem that is a part of another, and whose scheme lies under these keys.
    pub fn narrow(problem: &mut Document, keys: &[&str]) {
        if let Some(mut part) = Self::supplied_to(problem).cloned() {
            part.path.extend(keys.iter().map(|&key| key.into()));
            problem.supply(SCHEME, part);
        }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let path = self.path_to(key);
        let found = path[1..].iter().fold(self.file.raw(SCHEME), |part, key| part?.get(key));
        found.map(|value| T::deserialize(Node(value)).map_err(|fault| self.file.fault(&path, fault))).transpose()
    }

    pub fn error(&self, key: &str, message: impl Display) -> Error {
        self.file.error_at(&self.path_to(key), message)
    }

    fn path_to<'a>(&'a self, key: &'a str) -> Vec<&'a str> {
        self.path.iter().map(String::as_str).chain([key]).collect()
    }
}
