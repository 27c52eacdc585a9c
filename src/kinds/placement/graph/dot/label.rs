//! A node's `label` as one line of text.

use itertools::Itertools;

/// Replaces Graphviz's escapes: `\N` is the node's name, and `\n`, `\l` and `\r` end a line.
pub fn expanded(label: &str, name: &str) -> String {
    let mut text = String::new();
    let mut characters = label.chars();
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            Some('N') => text.push_str(name),
            Some('n' | 'l' | 'r') => text.push(' '),
            escaped => text.push(escaped.unwrap_or(character)),
        }
    }
    text.split_whitespace().join(" ")
}

/// The text between the tags of an HTML label, as a plain label.
pub fn from_html(html: &str) -> String {
    let text = html.split(['<', '>']).step_by(2).flat_map(str::split_whitespace).join(" ");
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&nbsp;", " "), ("&amp;", "&")];
    entities.iter().fold(text, |text, (entity, character)| text.replace(entity, character))
}
