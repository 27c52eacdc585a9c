//! Numbers, sizes, times and rates, read exactly.

use std::{borrow::Cow, str::FromStr};

use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive, Zero};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::base::exact::{self, Exact, PICOS_PER_SECOND, Picos, ratio, whole};

const MAX_BYTES: u64 = 1 << 62;
/// About 30,000 years: sums of very many such times still fit in 128 bits of picoseconds.
const MAX_SECONDS: u64 = 1_000_000_000_000;
const MAX_DIGITS: usize = 100;
const MAX_EXPONENT: i32 = 100;

/// An exact number that is not negative.
#[derive(Clone, Debug, PartialEq)]
pub struct Decimal(pub Exact);

/// A size, rounded down to whole bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Bytes(pub u64);

/// An exact time that is not negative.
#[derive(Clone, Debug, PartialEq)]
pub struct Seconds(pub Exact);

/// Bytes a second, at least one.
#[derive(Clone, Debug, PartialEq)]
pub struct Rate(pub Exact);

impl Decimal {
    pub fn is_zero(&self) -> bool {
        self.0.is_zero()
    }
}

impl Seconds {
    pub fn is_zero(&self) -> bool {
        self.0.is_zero()
    }

    /// To the nearest picosecond.
    pub fn picos(&self) -> Picos {
        (&self.0 * BigInt::from(PICOS_PER_SECOND)).round().to_integer().to_u128().unwrap_or(Picos::MAX)
    }
}

impl FromStr for Decimal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match split(text)? {
            (number, "") => Ok(Self(number)),
            _ => Err(format!("expected a plain number, found `{text}`")),
        }
    }
}

impl FromStr for Bytes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, unit) = split(text)?;
        let bytes = (number * size_unit(unit)?).to_integer().to_u64().filter(|&bytes| bytes <= MAX_BYTES);
        bytes.map(Self).ok_or_else(|| format!("`{text}` is past the limit of 4 EiB"))
    }
}

impl FromStr for Seconds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, unit) = split(text)?;
        let seconds = if unit.is_empty() { number } else { number * time_unit(unit)? };
        if seconds > whole(MAX_SECONDS) {
            Err(format!("`{text}` is past the limit of 1e12 s"))
        } else {
            Ok(Self(seconds))
        }
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, unit) = split(text)?;
        let unit = unit.replace("bps", "bit/s").replace("Bps", "B/s");
        let rate = match unit.split_once('/') {
            Some((size, time)) if matches!(time.trim(), "s" | "S" | "sec" | "second") => {
                number * size_unit(size.trim())?
            }
            None if unit.is_empty() => number,
            _ => return Err(format!("`{text}` is not a rate: write one like 2 GB/s or 10 Gbit/s")),
        };
        if (whole(1)..=whole(MAX_BYTES)).contains(&rate) {
            Ok(Self(rate))
        } else {
            Err(format!("a rate must be from 1 B/s to 4 EiB/s, not `{text}`"))
        }
    }
}

pub fn parse_count(text: &str) -> Result<u64, String> {
    if let Ok(count) = text.parse() {
        return Ok(count);
    }
    let Decimal(number) = text.parse()?;
    if !number.is_integer() {
        return Err(format!("expected a whole number, found `{text}`"));
    }
    number.to_integer().to_u64().ok_or_else(|| format!("`{text}` is too large"))
}

/// A whole number of either sign.
pub(super) fn parse_integer(text: &str) -> Result<i64, String> {
    let (sign, digits) = text.trim().strip_prefix(['-', '−']).map_or((1, text), |digits| (-1, digits));
    i64::try_from(sign * i128::from(parse_count(digits)?)).map_err(|_| format!("`{text}` is too large"))
}

/// A float of either sign, with YAML's spellings of NaN and infinity.
pub(super) fn parse_float(text: &str) -> Result<f64, String> {
    let plain = plain(text)?.to_ascii_lowercase().replace(".nan", "nan").replace(".inf", "inf");
    plain.parse().map_err(|_| format!("expected a number, found `{text}`"))
}

fn plain(text: &str) -> Result<String, String> {
    if text.contains(',') {
        return Err(format!(
            "the comma in `{text}` is ambiguous: write a decimal point as in 7.5, thousands as in 7500, and a list in [ ]"
        ));
    }
    Ok(text.trim().replace('_', "").replace('−', "-"))
}

/// A number that is not negative, and the unit after it.
fn split(text: &str) -> Result<(Exact, &str), String> {
    let trimmed = text.trim();
    // `e` starts an exponent only before a digit or a sign: 1EB is an exabyte.
    let is_exponent = |at: usize| trimmed[at + 1..].starts_with(|c: char| c.is_ascii_digit() || c == '+' || c == '-');
    let in_number =
        |&(at, c): &(usize, char)| c.is_ascii_digit() || "+-−._,".contains(c) || ("eE".contains(c) && is_exponent(at));
    let end = trimmed.char_indices().find(|found| !in_number(found)).map_or(trimmed.len(), |(at, _)| at);
    if end > MAX_DIGITS {
        return Err(format!("a number has at most {MAX_DIGITS} digits"));
    }
    let number = plain(&trimmed[..end])?;
    let not_a_number = || format!("expected a number, found `{text}`");
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((&number, "0"));
    let (units, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if fraction.starts_with(['+', '-']) {
        return Err(not_a_number());
    }
    let digits: BigInt = format!("{units}{fraction}").parse().map_err(|_| not_a_number())?;
    let exponent: BigInt = exponent.parse().map_err(|_| not_a_number())?;
    let Some(exponent) = exponent.to_i32().filter(|exponent| (-MAX_EXPONENT..=MAX_EXPONENT).contains(exponent)) else {
        return Err(format!("the exponent of `{text}` is past the limit of ±{MAX_EXPONENT}"));
    };
    if digits.is_negative() {
        return Err(format!("must not be negative, but is `{text}`"));
    }
    Ok((whole(digits) * whole(10).pow(exponent - fraction.len() as i32), trimmed[end..].trim()))
}

fn size_unit(unit: &str) -> Result<Exact, String> {
    let lower = unit.to_lowercase();
    let power = lower.chars().next().and_then(|first| "kmgtpe".find(first)).map_or(0, |index| index + 1);
    let rest = &lower[power.min(1)..];
    let (base, rest) = rest.strip_prefix('i').filter(|_| power > 0).map_or((1000, rest), |rest| (1024, rest));
    let prefix = lower[..lower.len() - rest.len()].to_uppercase().replace('I', "i");
    let scale = whole(base).pow(power as i32);
    match rest {
        "" if power > 0 && base == 1000 => Err(format!("`{unit}` is ambiguous: write {prefix}B or {prefix}iB")),
        "b" if unit.ends_with('b') && unit != lower => {
            Err(format!("`{unit}` is ambiguous: write {prefix}B or {prefix}bit"))
        }
        "" | "b" | "byte" | "bytes" => Ok(scale),
        "bit" | "bits" => Ok(scale / whole(8)),
        _ => Err(format!("`{unit}` is not a unit of size: use B, kB, MB, GB, TB, or KiB, MiB, GiB, TiB")),
    }
}

fn time_unit(unit: &str) -> Result<Exact, String> {
    Ok(match unit.to_lowercase().as_str() {
        "ps" => ratio(1, PICOS_PER_SECOND),
        "ns" | "nsec" => ratio(1, 1_000_000_000),
        "us" | "µs" | "μs" | "usec" => ratio(1, 1_000_000),
        "ms" | "msec" => ratio(1, 1000),
        "s" | "sec" | "secs" | "second" | "seconds" => whole(1),
        "min" | "mins" | "minute" | "minutes" => whole(60),
        "h" | "hr" | "hour" | "hours" => whole(3600),
        _ => return Err(format!("`{unit}` is not a unit of time: use ps, ns, us, ms, s, min or h")),
    })
}

/// Writes a JSON number if that reads back exactly, and otherwise a string with all the digits.
fn serialize_exactly<S: Serializer>(value: &Exact, serializer: S) -> Result<S::Ok, S::Error> {
    let number = exact::json(value);
    if number.to_string().parse() == Ok(Decimal(value.clone())) {
        return number.serialize(serializer);
    }
    let scaled = |places| value * whole(10).pow(places);
    let places = (0..MAX_EXPONENT).find(|&places| scaled(places).is_integer()).unwrap_or(MAX_EXPONENT);
    serializer.serialize_str(&format!("{}e-{places}", scaled(places).round()))
}

macro_rules! quantities {
    ($($name:ident: $what:literal),*) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct Text;
                impl de::Visitor<'_> for Text {
                    type Value = $name;

                    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                        f.write_str($what)
                    }

                    fn visit_str<E: de::Error>(self, text: &str) -> Result<$name, E> {
                        text.parse().map_err(E::custom)
                    }
                }
                deserializer.deserialize_str(Text)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": ["number", "string"], "minimum": 0, "description": $what})
            }
        }
    )*};
}

quantities!(Decimal: "a number", Bytes: "a size such as 256 MiB", Seconds: "a time such as 40 ms", Rate: "a rate such as 2 GB/s");

macro_rules! serialized_exactly {
    ($($name:ident),*) => {$(
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serialize_exactly(&self.0, serializer)
            }
        }
    )*};
}

serialized_exactly!(Decimal, Seconds, Rate);

#[cfg(test)]
mod tests;
