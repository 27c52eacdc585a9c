//! Choices, tables and products: how a formula in a few discrete decisions becomes linear.

use std::{
    collections::BTreeMap,
    ops::{Add, Mul},
};

use itertools::Itertools;

use crate::engine::program::{Expression, Program, Solution, Variable};

/// Floats this close differ only by rounding. As a coefficient, their difference would ruin a solver's scaling.
const ROUNDING: f64 = 1e-13;

/// A linear expression, with the range that it keeps to whenever the choices are whole.
#[derive(Clone)]
pub struct Amount {
    pub sum: Expression,
    pub least: f64,
    pub most: f64,
}

/// Options of which exactly one is taken, each with the variable that is then 1.
pub struct Choice<K>(pub Vec<(K, Variable)>);

impl<K: Copy> Choice<K> {
    /// A function of the option taken.
    pub fn table(&self, value: impl Fn(K) -> f64) -> Amount {
        let values = self.0.iter().map(|&(option, _)| value(option)).collect_vec();
        let (least, most) = values.iter().copied().minmax().into_option().unwrap_or_default();
        let is_above = |value: f64| value - least > ROUNDING * least.abs();
        // One option is always taken, so the part that they share is a constant.
        let mut sum = Expression::from(least);
        for (value, &(_, taken)) in values.into_iter().zip(&self.0).filter(|&(value, _)| is_above(value)) {
            sum.add_mul(value - least, taken);
        }
        Amount { sum, least, most: if is_above(most) { most } else { least } }
    }

    /// For each value of `key`, the expression that is 1 if the option taken has it.
    fn split<V: Ord>(&self, key: impl Fn(K) -> V) -> BTreeMap<V, Expression> {
        let mut parts = BTreeMap::<V, Expression>::new();
        for &(option, taken) in &self.0 {
            *parts.entry(key(option)).or_default() += taken;
        }
        parts
    }

    /// Makes `value` a decision: a binary for each of its values, and a variable `name` that holds it.
    pub fn decide(&self, program: &mut Program, name: &str, value: impl Fn(K) -> u64) -> Choice<u64> {
        let binary = |(value, taken)| {
            let binary = program.binary(format!("{name}_is_{value}"));
            program.equal(format!("choose_{name}_{value}"), binary, taken);
            (value, binary)
        };
        let decision = Choice(self.split(value).into_iter().map(binary).collect());
        let Amount { sum, least, most } = decision.table(|value| value as f64);
        let chosen = program.real(name, least, most);
        program.equal(format!("read_{name}"), chosen, sum);
        decision
    }

    pub fn taken(&self, solution: &Solution) -> K {
        let weight = |&(_, taken): &(K, Variable)| solution.value(taken);
        self.0.iter().max_by(|a, b| weight(a).total_cmp(&weight(b))).expect("a solved choice has an option").0
    }

    /// The product of `amount` and a function of the option taken. Neither may be negative.
    ///
    /// The amount is shared among the function's values, and only the value taken can hold any.
    pub fn times(&self, program: &mut Program, name: &str, value: impl Fn(K) -> f64, amount: &Amount) -> Amount {
        let factor = self.table(&value);
        let (least, most, spread) =
            (factor.least * amount.least, factor.most * amount.most, amount.most - amount.least);
        if factor.least == factor.most {
            return amount.clone() * factor.least;
        }
        let mut sum = factor.sum * amount.least;
        if spread > 0.0 {
            let mut shares = Expression::default();
            for (i, (bits, taken)) in self.split(|option| value(option).to_bits()).into_iter().enumerate() {
                let share = program.real(format!("{name}_share_{i}"), 0.0, 1.0);
                program.at_most(format!("{name}_gate_{i}"), share, taken);
                sum.add_mul(f64::from_bits(bits) * spread, share);
                shares += share;
            }
            program.equal(format!("{name}_shares"), shares * spread + amount.least, amount.sum.clone());
        }
        Amount { sum, least, most }
    }
}

impl Amount {
    /// An integer that is at least the amount. A larger one never helps, so it acts as the ceiling.
    pub fn rounded_up(self, program: &mut Program, name: &str) -> Self {
        // The ends are sums of floats, so the range is widened past their error.
        let (least, most) = (self.least.floor().max(0.0), self.most.floor() + 1.0);
        let whole = program.integer(name, least, most);
        program.at_least(format!("{name}_rounding"), whole, self.sum);
        Self { sum: whole.into(), least, most }
    }

    /// A number that is no less than one of two amounts, whichever a binary picks.
    pub fn lesser(program: &mut Program, name: &str, [first, second]: [Self; 2]) -> Self {
        let (least, most) = (first.least.min(second.least), first.most.min(second.most));
        let (lesser, is_first) = (program.real(name, least, most), program.binary(format!("{name}_by_rows")));
        program.at_least(format!("{name}_rows"), lesser, first.sum - (first.most - least) * (1 - is_first));
        program.at_least(format!("{name}_columns"), lesser, second.sum - (second.most - least) * is_first);
        Self { sum: lesser.into(), least, most }
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { sum: self.sum + other.sum, least: self.least + other.least, most: self.most + other.most }
    }
}

/// The factor must not be negative.
impl Mul<f64> for Amount {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { sum: self.sum * factor, least: self.least * factor, most: self.most * factor }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_error_does_not_become_a_coefficient() {
        let mut program = Program::default();
        let choice = Choice([0.3, 0.1 + 0.2].map(|value| (value, program.binary("option"))).to_vec());
        let Amount { sum, least, most } = choice.table(|value| value);
        assert_eq!((sum, least, most), (Expression::from(0.3), 0.3, 0.3));
    }
}
