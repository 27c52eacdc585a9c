//! Scales, and the round numbers along them.

use itertools::Itertools;

use super::element::{Element, X::Share, line, text};
use crate::base::format;

/// An axis has about this many intervals, or fewer.
const INTERVALS: f64 = 7.0;

pub struct Axis {
    low: f64,
    high: f64,
    logarithmic: bool,
    unit: &'static str,
}

impl Axis {
    /// A linear axis with just these ends.
    pub fn between(low: f64, high: f64, unit: &'static str) -> Self {
        Self { low, high, logarithmic: false, unit }
    }

    /// An axis with room around these finite values. It is logarithmic only if all of them are positive.
    pub fn around(values: impl Iterator<Item = f64>, logarithmic: bool, unit: &'static str) -> Self {
        let (least, most) = values.minmax().into_option().unwrap_or((0.0, 1.0));
        if logarithmic && least > 0.0 && most >= 4.0 * least {
            let room = ((most.ln() - least.ln()) * 0.04).exp();
            return Self {
                low: (least / room).max(f64::MIN_POSITIVE),
                high: (most * room).min(f64::MAX),
                logarithmic,
                unit,
            };
        }
        let size = least.abs().max(most.abs());
        let room = match most * 0.05 - least * 0.05 {
            _ if size < 1e-300 => 1.0,
            room if room < size * 1e-9 => size * 0.1,
            room => room,
        };
        let low = if (0.0..=4.0 * room).contains(&least) { 0.0 } else { least - room };
        Self::between(low.max(f64::MIN), (most + room).min(f64::MAX), unit)
    }

    /// How far along the axis a value lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let [low, high, value] = [self.low, self.high, value].map(|v| if self.logarithmic { v.ln() } else { v / 2.0 });
        (value - low) / (high - low)
    }

    /// The name of the axis, with the unit if the ticks do not carry it.
    pub fn title(&self, label: &str) -> String {
        let unit = Some(self.unit).filter(|unit| !["", "ratio", "bytes", "seconds", label].contains(unit));
        let notes = unit.into_iter().chain(self.logarithmic.then_some("log scale")).join(", ");
        if notes.is_empty() { label.into() } else { format!("{label} ({notes})") }
    }

    /// Round values, each as its share and its label.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        let values = if self.logarithmic { self.powers() } else { self.multiples() };
        let label = |value: f64| {
            let (size, symbol) = self.prefix(if self.logarithmic { value } else { self.high });
            format!("{}{symbol}", short(value / size))
        };
        values.into_iter().map(|value| (self.share(value), label(value))).collect()
    }

    /// Upright lines from `top` to `bottom`, with the labels under them.
    pub fn across(&self, top: f64, bottom: f64) -> Vec<Element> {
        let ticks = self.ticks();
        let crowded = ticks.len() > 4;
        let draw = |(index, (share, label)): (usize, (f64, String))| {
            let class = if crowded && index % 2 == 1 { "quiet middle minor" } else { "quiet middle" };
            let x = Share(share);
            [line("rule", (x, top), (x, bottom + 4.0)), text(class, x, bottom + 17.0, &label)]
        };
        ticks.into_iter().enumerate().flat_map(draw).collect()
    }

    fn multiples(&self) -> Vec<f64> {
        let (size, _) = self.prefix(self.high);
        let least_step = (self.high / INTERVALS - self.low / INTERVALS) / size;
        let decade = 10f64.powf(least_step.log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|step| step * decade >= least_step).unwrap_or(10.0) * decade * size;
        let step = if ["slots", "bytes"].contains(&self.unit) { step.max(1.0) } else { step };
        let first = (self.low / step).ceil();
        (0..=INTERVALS as u8).map(|index| (first + f64::from(index)) * step).filter(|&tick| tick <= self.high).collect()
    }

    fn powers(&self) -> Vec<f64> {
        // Under three decades there are too few powers of ten.
        let base: f64 = if self.unit == "bytes" || (self.high / self.low < 1e3 && self.low > 0.5) { 2.0 } else { 10.0 };
        let (first, last) = (self.low.log(base).floor() as i32, self.high.log(base).floor() as i32);
        let factors: &[f64] = if base == 10.0 && last - first < 3 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let all = (first..=last).flat_map(|power| factors.iter().map(move |factor| factor * base.powi(power)));
        let within = all.filter(|tick| (self.low..=self.high).contains(tick)).collect_vec();
        let stride = within.len().div_ceil(INTERVALS as usize + 1).max(1);
        within.into_iter().step_by(stride).collect()
    }

    /// The multiple of the unit in which to count values up to `high`, and its symbol.
    fn prefix(&self, high: f64) -> (f64, &'static str) {
        const BYTES: [&str; 7] = [" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"];
        const SECONDS: [&str; 5] = [" s", " ms", " µs", " ns", " ps"];
        let nth = |symbols: &[&'static str], base: f64, power: f64| {
            let power = (power as usize).min(symbols.len() - 1);
            (base.powi(power as i32), symbols[power])
        };
        match self.unit {
            "bytes" => nth(&BYTES, 1024.0, high.log2() / 10.0),
            "seconds" => nth(&SECONDS, 1e-3, (-high.log10() / 3.0 - 1e-9).ceil()),
            _ => (1.0, ""),
        }
    }
}

/// A round number with its sign, in exponent form if it would be long.
fn short(value: f64) -> String {
    if value == 0.0 || (1e-4..1e7).contains(&value.abs()) {
        return format::number(value, 12);
    }
    format!("{:e}", format!("{value:.11e}").parse().unwrap_or(value))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(&[0.0, 0.3], false, "", "0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3")]
    #[case(&[0.0, 0.0], false, "", "0, 0.2, 0.4, 0.6, 0.8, 1")]
    #[case(&[50.0], true, "", "46, 48, 50, 52, 54")]
    #[case(&[-2.0, 2.0], true, "", "-2, -1, 0, 1, 2")]
    #[case(&[0.0, 3e9], false, "", "0, 5e8, 1e9, 1.5e9, 2e9, 2.5e9, 3e9")]
    #[case(&[0.0, 0.04], false, "seconds", "0 ms, 10 ms, 20 ms, 30 ms, 40 ms")]
    #[case(&[1e-4, 1.0], true, "seconds", "100 µs, 1 ms, 10 ms, 100 ms, 1 s")]
    #[case(&[512.0, 4096.0], true, "bytes", "512 B, 1 KiB, 2 KiB, 4 KiB")]
    fn ticks_are_round(#[case] values: &[f64], #[case] log: bool, #[case] unit: &'static str, #[case] labels: &str) {
        let ticks = Axis::around(values.iter().copied(), log, unit).ticks();
        assert_eq!(ticks.iter().map(|(_, label)| label).join(", "), labels);
        assert!(ticks.iter().all(|(share, _)| (0.0..=1.0).contains(share)));
    }
}
