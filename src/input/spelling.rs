//! Words as people type them: which valid word was meant, and what to say when none was.

use itertools::Itertools;

/// A longer list, such as a graph's tasks, is cut short.
const MAX_LISTED: usize = 24;

/// The one of `choices` that was typed, in any letter case.
pub fn choose<'a, T>(typed: &str, choices: &'a [T], name: impl Fn(&T) -> &str) -> Result<&'a T, String> {
    let chosen = choices.iter().find(|choice| same_word(name(choice), typed));
    chosen.ok_or_else(|| unknown_word(typed, &choices.iter().map(&name).collect_vec()))
}

/// Whether `typed` is `word` in another letter case, or with `_` or a space for `-`.
pub(super) fn same_word(word: &str, typed: &str) -> bool {
    normalized(word) == normalized(typed)
}

pub(super) fn unknown_word(word: &str, valid: &[&str]) -> String {
    let hint = guess(word, valid).map(|meant| format!("; did you mean `{meant}`?"));
    format!("`{word}` is not one of {}{}", list(valid), hint.unwrap_or_default())
}

pub(super) fn unknown_key(key: &str, valid: &[&str]) -> String {
    let comma = "; inside { } a comma ends a value, so write 7.5 or 7500, not 7,5 or 7,500";
    let cause = if key.starts_with(|c: char| c.is_ascii_digit()) { comma } else { "" };
    format!("unknown key `{key}`{cause}; {}", alternatives(key, "keys here", valid))
}

/// The end of a message about an unknown name: a guess, if there is a good one, and the valid names.
pub fn alternatives(typed: &str, plural_noun: &str, valid: &[&str]) -> String {
    match guess(typed, valid) {
        Some(meant) => format!("did you mean `{meant}`? The {plural_noun} are {}", list(valid)),
        None => format!("the {plural_noun} are {}", list(valid)),
    }
}

/// The valid word that a slip of the fingers would turn into `typed`, unless another is as close.
///
/// A slip adds, drops or changes a letter, or swaps two. A long word may have two slips.
fn guess<'a>(typed: &str, valid: &[&'a str]) -> Option<&'a str> {
    let typed = normalized(typed);
    let typed_length = typed.chars().count();
    let slips = |word: &str| {
        let length = word.chars().count();
        let allowed = match length.max(typed_length) {
            0..3 => 0,
            3..8 => 1,
            _ => 2,
        };
        if length.abs_diff(typed_length) > allowed {
            return None;
        }
        Some(strsim::osa_distance(&typed, &normalized(word))).filter(|&slips| slips <= allowed)
    };
    let close = valid.iter().filter_map(|&word| Some((slips(word)?, word)));
    match close.min_set_by_key(|&(slips, _)| slips)[..] {
        [(_, word)] => Some(word),
        _ => None,
    }
}

fn normalized(word: &str) -> String {
    word.trim().replace(['_', ' '], "-").to_ascii_lowercase()
}

fn list(valid: &[&str]) -> String {
    let listed = valid.iter().take(MAX_LISTED).join(", ");
    match valid.len().saturating_sub(MAX_LISTED) {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const KEYS: [&str; 8] = ["kind", "periodic", "depth", "kernel_time", "m", "task-1", "task-2", "memory"];

    #[rstest]
    #[case("detph", Some("depth"))]
    #[case("dept", Some("depth"))]
    #[case("Depth", Some("depth"))]
    #[case("Kernel time", Some("kernel_time"))]
    #[case("kernal_tme", Some("kernel_time"))]
    #[case("skipna", None)]
    #[case("grid", None)]
    #[case("kernel", None)]
    #[case("mem", None)]
    #[case("n", None)]
    #[case("task-3", None)]
    fn only_a_slip_gets_a_guess(#[case] typed: &str, #[case] meant: Option<&str>) {
        assert_eq!(guess(typed, &KEYS), meant);
        for message in [unknown_key(typed, &KEYS), unknown_word(typed, &KEYS)] {
            assert!(message.contains(&KEYS.join(", ")), "{message}");
            assert_eq!(message.contains("did you mean"), meant.is_some());
        }
    }

    #[test]
    fn a_long_list_is_cut_short() {
        assert!(alternatives("b", "tasks", &["a"; 20_000]).ends_with("a, a and 19976 more"));
    }
}
