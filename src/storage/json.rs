//! JSON as Python writes it, which has `NaN`, `Infinity` and integers of any length among its numbers,
//! and lone surrogates for bytes that were not UTF-8, such as the degree sign of an old netCDF file.
//!
//! Those are held in strings behind a mark, so that attributes are written back as they came.

use std::io::Read;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Location, dtype::Scalar, location::cause};

const MAX_BYTES: u64 = 2 << 20;
const MARK: char = '\0';
const ESCAPED_MARK: &str = "\\u0000";
const NOT_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

pub fn is_there(path: &Location) -> Result<bool, String> {
    path.is_file().map_err(|error| format!("{}: {}", path.file_name().unwrap_or_default().display(), cause(error)))
}

pub fn read(path: &Location) -> Result<Value, String> {
    let failed = |why: String| format!("{}: {why}", path.file_name().unwrap_or_default().display());
    let mut bytes = Vec::new();
    let read = path.reader().and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| failed(cause.to_string()))? as u64 > MAX_BYTES {
        return Err(failed("metadata is past the limit of 2 MiB".into()));
    }
    parse(&bytes).map_err(|cause| failed(format!("this is not JSON: {cause}")))
}

pub fn parse(bytes: &[u8]) -> serde_json::Result<Value> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    serde_json::from_str(&mark_pythons(&text))
}

/// Without indentation, which would make nested values many times as long as they were read.
pub fn text(value: &Value) -> String {
    let text = value.to_string().replace(&format!("{ESCAPED_MARK}udc"), "\\udc");
    let opening = format!("\"{ESCAPED_MARK}");
    let mut parts = text.split(&opening);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| match part.split_once('"') {
        Some((word, rest)) if is_pythons_number(word) => text + word + rest,
        _ => text + &opening + part,
    })
}

fn is_pythons_number(word: &str) -> bool {
    let digits = word.strip_prefix('-').unwrap_or(word);
    let is_long = digits.len() > 18 && word.parse::<i64>().is_err() && word.parse::<u64>().is_err();
    NOT_FINITE.contains(&word) || (is_long && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

fn mark_pythons(mut rest: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    let (mut in_string, mut in_pair) = (false, false);
    while let Some(first) = rest.chars().next() {
        // A whole escape within a string, a whole word outside one, or else one character.
        let length = match first {
            '\\' if rest.starts_with("\\u") => 6,
            '\\' => 2,
            _ if in_string => 1,
            _ => rest.find(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c)).unwrap_or(rest.len()).max(1),
        };
        let token;
        (token, rest) = rest.split_at(rest.ceil_char_boundary(length));
        let unit = token.strip_prefix("\\u").and_then(|digits| u16::from_str_radix(digits, 16).ok());
        match unit {
            Some(unit @ 0xdc80..=0xdcff) if !in_pair => text += &format!("{ESCAPED_MARK}u{unit:x}"),
            _ if is_pythons_number(token) => text += &format!("\"{ESCAPED_MARK}{token}\""),
            _ => text += token,
        }
        in_string ^= token == "\"";
        in_pair = matches!(unit, Some(0xd800..=0xdbff));
    }
    text
}

/// A number, which may be one that is not finite, bare or in quotes.
pub fn float(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim_start_matches(MARK).parse().ok())
}

pub fn scalar(value: &Value) -> Option<Scalar> {
    let whole = value.as_bool().map(i128::from).or_else(|| value.as_number()?.as_i128());
    whole.map(Scalar::Int).or_else(|| float(value).map(Scalar::Float))
}

/// An attribute's number. One that is not finite is written bare.
pub fn number(value: Scalar) -> Value {
    match value {
        Scalar::Int(whole) => serde_json::Number::from_i128(whole).into(),
        Scalar::Float(value) => not_finite(value).map_or(value.into(), |word| format!("{MARK}{word}").into()),
    }
}

/// The word for a number that JSON lacks.
pub fn not_finite(value: f64) -> Option<&'static str> {
    let [nan, above, below] = NOT_FINITE;
    match value {
        f64::INFINITY => Some(above),
        f64::NEG_INFINITY => Some(below),
        _ => value.is_nan().then_some(nan),
    }
}

/// The value of a key, with a message that names the key if it is missing or of the wrong type.
pub fn field<T: DeserializeOwned>(object: &Value, key: &str) -> Result<T, String> {
    T::deserialize(&object[key]).map_err(|cause| format!("the metadata has a bad `{key}`: {cause}"))
}

/// A codec's whole number, which netCDF-C writes in quotes.
pub fn setting<T: DeserializeOwned>(configuration: &Value, key: &str) -> Result<Option<T>, String> {
    let unquoted = configuration[key].as_str().and_then(|text| serde_json::from_str(text).ok());
    unquoted.map_or_else(|| field(configuration, key), Ok)
}

/// The name of a version 3 extension, which is a string or has a `name`, and its configuration.
pub fn named(extension: &Value) -> (&str, &Value) {
    (extension.as_str().or(extension["name"].as_str()).unwrap_or_default(), &extension["configuration"])
}

/// The memory that a value may take while it is read, copied and written.
pub fn weight(value: &Value) -> usize {
    4 * size_of::<Value>()
        + match value {
            Value::String(text) => 4 * text.len(),
            // A parsed list has room for at least four items.
            Value::Array(items) => 4 * size_of::<Value>() + items.iter().map(weight).sum::<usize>(),
            Value::Object(entries) => entries.iter().map(|(key, value)| 256 + 4 * key.len() + weight(value)).sum(),
            _ => 0,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_only_python_writes_comes_back_as_it_was() {
        let written =
            r#"[NaN,-Infinity,1180591620717411303425,-9223372036854775809,1e+22,"\udcb0C","\"NaN\\udcb0","\u0000é"]"#;
        let value: Value = serde_json::from_str(&mark_pythons(written)).unwrap();
        assert_eq!(text(&value), written);
        assert_eq!([float(&value[1]), float(&value[2])], [Some(f64::NEG_INFINITY), Some(2f64.powi(70))]);
        assert_eq!(serde_json::from_str::<String>(&mark_pythons(r#""\ud83d\udcb0""#)).unwrap(), "💰");
    }
}
