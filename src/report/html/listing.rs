//! A problem or a scheme as YAML that can be pasted back.
//!
//! The YAML library gives every number of a list a line of its own, and leaves invisible characters bare.

use itertools::Itertools;
use serde_json::Value;

use crate::{base::format::printable, report::clip};

const LISTING_BYTES: usize = 200_000;
/// A list stays on one line up to this length.
const SHORT_LIST: usize = 40;

pub struct Listing {
    pub name: &'static str,
    pub yaml: String,
    /// The fields that were too long to list.
    pub left_out: String,
}

impl Listing {
    /// Lists a mapping, without its longest fields if the whole is too long.
    pub fn new(name: &'static str, file: &Value) -> Self {
        let fields = file.as_object().into_iter().flatten();
        let mut fields = fields.map(|(key, value)| (key, field(key, value, ""))).collect_vec();
        let mut left_out = Vec::new();
        while fields.iter().map(|(_, yaml)| clip::weight(yaml)).sum::<usize>() > LISTING_BYTES
            && let Some(longest) = fields.iter().position_max_by_key(|(_, yaml)| clip::weight(yaml))
        {
            // The key stays, so that a pasted listing is refused and not taken for a smaller problem.
            let (key, yaml) = &mut fields[longest];
            *yaml = field(key, &"left out".into(), "");
            left_out.push(*key);
        }
        Self { name, yaml: fields.into_iter().map(|(_, yaml)| yaml).collect(), left_out: left_out.iter().join(", ") }
    }
}

fn field(key: &str, value: &Value, indent: &str) -> String {
    let deeper = format!("{indent}  ");
    let body = match value {
        Value::Object(fields) if !fields.is_empty() => {
            format!("\n{}", fields.iter().map(|(key, value)| field(key, value, &deeper)).join(""))
        }
        Value::Array(items) if flow(value).len() > SHORT_LIST => {
            format!("\n{}", items.iter().map(|item| format!("{deeper}- {}\n", flow(item))).join(""))
        }
        _ => format!(" {}\n", flow(value)),
    };
    format!("{indent}{}:{body}", scalar(key))
}

fn flow(value: &Value) -> String {
    match value {
        Value::Object(fields) => {
            format!("{{{}}}", fields.iter().map(|(key, value)| format!("{}: {}", scalar(key), flow(value))).join(", "))
        }
        Value::Array(items) => format!("[{}]", items.iter().map(flow).join(", ")),
        Value::String(text) => scalar(text),
        _ => value.to_string(),
    }
}

/// Bare if it is made of words and the library would leave it bare too, and otherwise quoted.
fn scalar(text: &str) -> String {
    let wordy = text.chars().all(|c| c.is_alphanumeric() || " ._-/".contains(c));
    if wordy && serde_yaml::to_string(text).is_ok_and(|yaml| yaml.trim_end() == text) {
        return text.into();
    }
    let escape = |c: char| {
        let plain = String::from(c);
        let hidden = printable(&plain) != plain || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(c);
        match c {
            '"' | '\\' => format!("\\{c}"),
            _ if hidden => format!("\\u{:04x}", u32::from(c)),
            _ => plain,
        }
    };
    format!("\"{}\"", text.chars().map(escape).join(""))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_listing_reads_back_as_it_was() {
        let texts =
            ["", " a", "a ", "null", "1e3", "- a", "-", "---", "a: b, c #d", "\"\\", "\n\0\u{85}\u{202e}\u{2028}é"];
        for text in texts {
            let file = json!({"name": text, text: {"empty": {}, "list": [text, 1.5, null, {text: []}]}, "long": vec![text; 40]});
            let yaml = Listing::new("problem", &file).yaml;
            assert_eq!(serde_yaml::from_str::<Value>(&yaml).ok(), Some(file), "{yaml}");
            assert!(yaml.lines().all(|line| printable(line) == line), "{yaml}");
        }
    }

    #[test]
    fn a_field_that_is_too_long_is_named_and_left_out() {
        let listing = Listing::new("problem", &json!({"tasks": vec!["task"; 100_000], "shape": [720, 880]}));
        assert_eq!(
            (listing.yaml.as_str(), listing.left_out.as_str()),
            ("tasks: left out\nshape: [720, 880]\n", "tasks")
        );
    }
}
