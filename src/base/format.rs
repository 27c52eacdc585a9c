//! Quantities as people say them, for summaries and messages.

const BINARY_PREFIXES: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const TIME_UNITS: [(f64, &str); 7] =
    [(3600.0, "h"), (60.0, "min"), (1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"), (1e-12, "ps")];

/// A number to `digits` significant digits, without trailing zeros. Whole digits are all kept.
pub fn number(value: f64, digits: usize) -> String {
    if value == 0.0 || !value.is_finite() {
        return value.abs().to_string();
    }
    let decimals = (digits as f64 - 1.0 - value.abs().log10().floor()).max(0.0) as usize;
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_owned() }
}

/// A value in a named unit: `bytes`, `seconds`, another plural noun, or empty for a ratio.
///
/// A time gets three digits, since it is only as good as the machine's figures.
pub fn quantity(value: f64, unit: &str) -> String {
    match unit {
        "bytes" => bytes(value),
        "seconds" => duration_to(value, 3),
        "" | "ratio" => number(value, 6),
        _ if value == 1.0 => format!("1 {}", unit.trim_end_matches('s')),
        _ => format!("{} {unit}", number(value, 6)),
    }
}

pub fn bytes(size: f64) -> String {
    let power = ((size.max(1.0).log2() / 10.0) as usize).min(BINARY_PREFIXES.len() - 1);
    format!("{} {}", number(size / 1024f64.powi(power as i32), 4), BINARY_PREFIXES[power])
}

/// A size rounded up, so that a user who copies it into `memory` has enough.
pub fn bytes_needed(size: u128) -> String {
    let power = (size.max(1).ilog2() as usize / 10).min(BINARY_PREFIXES.len() - 1);
    let unit = 1u128 << (10 * power);
    let hundredths = size / unit * 100 + (size % unit * 100).div_ceil(unit);
    format!("{} {}", hundredths as f64 / 100.0, BINARY_PREFIXES[power])
}

/// A time to six digits, for comparing it with a limit.
pub fn duration(seconds: f64) -> String {
    duration_to(seconds, 6)
}

fn duration_to(seconds: f64, digits: usize) -> String {
    // 90 s reads better than 1.5 min.
    let fits = |size: f64| seconds.abs() >= if size > 1.0 { 3.0 * size } else { size };
    let (size, unit) = TIME_UNITS.into_iter().find(|&(size, _)| fits(size)).unwrap_or((1.0, "s"));
    format!("{} {unit}", number(seconds / size, digits))
}

pub fn percent(share: f64) -> String {
    format!("{}%", number(100.0 * share, 3))
}

/// `1 track`, `48 tracks`.
pub fn plural(count: impl Into<u128>, noun: &str) -> String {
    match count.into() {
        1 => format!("1 {noun}"),
        count if noun.ends_with('s') => format!("{count} {noun}es"),
        count => format!("{count} {noun}s"),
    }
}

/// `720 × 880`.
pub fn shape(lengths: &[u64]) -> String {
    itertools::join(lengths, " × ")
}

/// At most `most` characters of a name, and an ellipsis in place of its middle. Generated names, such as Dask's,
/// say what they are at the start and differ at the end.
pub fn shorten(name: &str, most: usize) -> String {
    let length = name.chars().count();
    if length <= most {
        return name.to_owned();
    }
    let end = name.chars().skip(length - most / 2);
    name.chars().take(most.div_ceil(2)).chain(['…']).chain(end).collect()
}

/// Users' text with its control characters spelled out, so that it cannot steer a terminal or forge a line.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let spell = |c: char| if c.is_control() || reorders(c) { c.escape_default().collect() } else { String::from(c) };
    text.chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(70144.0, "bytes", "68.5 KiB")]
    #[case(0.0, "bytes", "0 B")]
    #[case(0.0228, "seconds", "22.8 ms")]
    #[case(4221.156, "seconds", "70.4 min")]
    #[case(90.0, "seconds", "90 s")]
    #[case(113.478_260_8, "revolutions", "113.478 revolutions")]
    #[case(1.0, "nodes", "1 node")]
    #[case(1_200_000.0, "", "1200000")]
    fn quantities_read_well(#[case] value: f64, #[case] unit: &str, #[case] expected: &str) {
        assert_eq!(quantity(value, unit), expected);
    }

    #[test]
    fn a_need_is_rounded_up() {
        assert_eq!(bytes_needed(70144), "68.5 KiB");
        assert_eq!(bytes_needed(70145), "68.51 KiB");
        assert_eq!(bytes_needed(1 << 127), format!("{} EiB", 2f64.powi(67)));
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("é\u{1b}[2J\n"), "é\\u{1b}[2J\\n");
    }
}
