//! Users' text cut to a size, so that a page stays small whatever the names are.

use crate::base::format::{printable, shorten};

/// The bytes that `text` takes in HTML, once escaped.
pub fn weight(text: &str) -> usize {
    text.chars().map(char_weight).sum()
}

fn char_weight(c: char) -> usize {
    if "<>&\"'".contains(c) { "&#60;".len() } else { c.len_utf8() }
}

/// Printable prose whose [`weight`] is at most `most`, before the ellipsis that replaces its end.
pub fn to_weight(text: &str, most: usize) -> String {
    let mut text = printable(&text.chars().take(most + 1).collect::<String>());
    let mut total = 0;
    let excess = text.char_indices().find(|&(_, c)| {
        total += char_weight(c);
        total > most
    });
    if let Some((index, _)) = excess {
        text.replace_range(index.., "…");
    }
    text
}

/// A printable name of at most `most` characters, besides the ellipsis that replaces its middle.
pub fn to_width(name: &str, most: usize) -> String {
    shorten(&printable(&shorten(name, most)), most)
}

/// A printable name whose [`weight`] is at most `most`, besides the ellipsis that replaces its middle.
pub fn name_to_weight(name: &str, most: usize) -> String {
    let mut width = most;
    loop {
        let short = to_width(name, width);
        match weight(&short).saturating_sub(most + '…'.len_utf8()) {
            0 => return short,
            excess => width = width.min(short.chars().count()).saturating_sub(excess.div_ceil(char_weight('<'))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_between_characters_and_only_if_too_long() {
        assert_eq!(to_width("été", 3), "été");
        assert_eq!(to_width("étés", 3), "ét…s");
        assert_eq!(to_weight("a<b<c", 8), "a<b…");
        assert_eq!(to_weight("a\n", 8), "a\\n");
    }

    #[test]
    fn a_long_name_keeps_both_ends() {
        let name = format!("('sum-{}', 10, 7)", "f".repeat(90));
        assert_eq!(to_width(&name, 16), "('sum-ff…, 10, 7)");
        assert_eq!(name_to_weight(&name, 20), "('sum-ff…, 10, 7)");
        assert_eq!(name_to_weight(&"<".repeat(99), 10), "<…<");
    }
}
