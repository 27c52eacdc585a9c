//! Colours for spans by the stems of their labels, such as `sort` for `sort-1` and `sort-2`.

use std::cmp::Reverse;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::sim::{Mark, Tick};

/// The page's hues, less its grey, which is for all the other stems.
const HUES: [usize; 7] = [0, 1, 2, 3, 4, 6, 7];
const GREY: usize = 5;

/// The stems that take the most time, each with its hue.
pub struct Stems<'a> {
    hues: IndexMap<&'a str, usize>,
    has_others: bool,
}

impl<'a> Stems<'a> {
    /// Nothing if all the spans have one stem, since colours would then say nothing.
    pub fn new(spans: impl Iterator<Item = &'a Mark>) -> Option<Self> {
        let mut times = IndexMap::<&str, Tick>::new();
        for span in spans {
            if let Mark::Span { label, during, .. } = span
                && !during.is_empty()
            {
                *times.entry(stem(label)).or_default() += during.end - during.start;
            }
        }
        let named = times.iter().filter(|(stem, _)| !stem.is_empty()).sorted_by_key(|&(_, time)| Reverse(time));
        let hues: IndexMap<_, _> = named.map(|(&stem, _)| stem).zip(HUES).collect();
        (times.len() > 1).then(|| Self { has_others: hues.len() < times.len(), hues })
    }

    pub fn class(&self, label: &str) -> String {
        class(self.hues.get(stem(label)).copied().unwrap_or(GREY))
    }

    /// Each class with its name.
    pub fn key(&self) -> Vec<(String, &'a str)> {
        let others = self.has_others.then(|| (class(GREY), "others"));
        self.hues.iter().map(|(&stem, &hue)| (class(hue), stem)).chain(others).collect()
    }
}

fn class(hue: usize) -> String {
    format!("stem hue{hue}")
}

/// A name without the numbers, hashes and single letters at its end.
fn stem(name: &str) -> &str {
    let is_separator = |c: char| !c.is_alphanumeric();
    let mut stem = name.trim_matches(is_separator);
    while let Some((rest, word)) = stem.rsplit_once(is_separator) {
        if word.chars().nth(1).is_some() && !word.contains(char::is_numeric) {
            break;
        }
        stem = rest.trim_end_matches(is_separator);
    }
    match stem {
        _ if stem.starts_with(char::is_numeric) && !stem.contains(is_separator) => "",
        // In `bowtie2_7` the digit is part of the name, and in `task7` it is not.
        _ if stem == name => stem.trim_end_matches(char::is_numeric),
        _ => stem,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::sim::Activity;

    #[rstest]
    #[case("sort-a", "sort")]
    #[case("t12", "t")]
    #[case("('sum-aggregate-5f3a9c', 0, 17)", "sum-aggregate")]
    #[case("mProject_ID0000001", "mProject")]
    #[case("bowtie2_7", "bowtie2")]
    #[case("split (ID0000001)", "split")]
    #[case("größe", "größe")]
    #[case("2a", "")]
    #[case("", "")]
    fn a_stem_is_what_like_tasks_share(#[case] name: &str, #[case] expected: &str) {
        assert_eq!(stem(name), expected);
    }

    #[test]
    fn the_longest_stems_get_the_colours() {
        let span = |(label, end): (&str, Tick)| Mark::Span {
            lane: String::new(),
            activity: Activity::Compute,
            label: label.into(),
            during: 0..end,
        };
        let spans = "aa bb cc dd ee ff gg hh aa-2".split(' ').zip(1..).map(span).collect_vec();
        let stems = Stems::new(spans.iter()).unwrap();
        assert_eq!(["aa-9", "hh", "bb"].map(|label| stems.class(label)), ["stem hue0", "stem hue1", "stem hue5"]);
        assert_eq!(stems.key().last().unwrap().1, "others");
        assert!(Stems::new([&spans[0], &spans[8]].into_iter()).is_none());
    }
}
