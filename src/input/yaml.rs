//! YAML text to a tree of mappings, lists, nulls and scalars that are still text.

mod outline;
mod parser;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use itertools::Itertools;
pub use outline::Outline;
use serde::de::IgnoredAny;
use serde_json::Value;

pub const MAX_FILE_BYTES: u64 = 8 << 20;

/// What is wrong with the text, and on which line.
#[derive(Debug)]
pub struct SyntaxError {
    pub line: usize,
    pub message: String,
}

impl SyntaxError {
    fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}

/// The tree, and the outline that knows its lines.
pub fn parse(text: &str) -> Result<(Value, Outline), SyntaxError> {
    let outline = Outline::read(&join_surrogates(text))?;
    Ok((outline.tree()?, outline))
}

/// JSON escapes a character past U+FFFF as a surrogate pair, which YAML refuses, so this writes the character itself.
/// Text that is not JSON is left alone, since a backslash in it need not start an escape.
fn join_surrogates(text: &str) -> Cow<'_, str> {
    const PAIR: usize = r"\ud83d\ude00".len();
    if !text.contains(r"\u") || serde_json::from_str::<IgnoredAny>(text).is_err() {
        return text.into();
    }
    let join = |part: &str| {
        let (mut joined, mut done) = (String::new(), 0);
        for (at, _) in part.match_indices(r"\u") {
            let character = part.get(at..at + PAIR).and_then(|pair| serde_json::from_str(&format!("\"{pair}\"")).ok());
            if let Some(character) = character {
                joined += &part[done..at];
                joined.push(character);
                done = at + PAIR;
            }
        }
        joined + &part[done..]
    };
    text.split(r"\\").map(join).join(r"\\").into()
}

/// The likely cause of the parser's complaint, whose own words seldom name it.
fn likely_cause(text: &str, line: usize, complaint: &str) -> Option<&'static str> {
    // The parser often notices on the line after the fault.
    let near = |sign: &str| text.lines().take(line).skip(line.saturating_sub(2)).any(|line| line.contains(sign));
    if near("\u{a0}") {
        Some("a no-break space is not a space in YAML: type the spaces here again")
    } else if near("```") {
        Some("remove the Markdown fence")
    } else if near("\t") {
        Some("YAML is indented with spaces, not tabs")
    } else if complaint.contains("escape") || complaint.contains("hexadecimal") {
        Some("inside double quotes a backslash starts an escape: use single quotes, and write characters as they are")
    } else if complaint.contains("mapping values are not allowed") {
        Some("check the indentation and the space after each colon, and quote text that holds a colon")
    } else {
        None
    }
}
