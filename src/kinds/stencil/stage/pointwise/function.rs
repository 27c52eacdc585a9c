//! What a formula can do at a point. True is 1 and false is 0, and any operand but 0 counts as true.

use std::ops::Range;

use itertools::izip;
use multiversion::multiversion;

use super::super::{Real, split};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Add,
    Subtract,
    Multiply,
    Divide,
    Square,
    Power,
    Less,
    LessOrEqual,
    Equal,
    Unequal,
    And,
    Or,
    Abs,
    Sqrt,
    Exp,
    Log,
    Sin,
    Cos,
    Tanh,
    Floor,
    Hypot,
    Minimum,
    Maximum,
    Where,
    IsNan,
}

impl Function {
    /// Its work beyond reading and storing, in operands. The system's library takes one point at a time.
    pub fn price(self) -> u64 {
        use Function::*;
        match self {
            Power | Exp | Log | Sin | Cos | Tanh | Hypot => 200,
            Sqrt => 8,
            _ => 0,
        }
    }

    /// Its value for constant operands.
    pub fn of(self, operands: &[f64]) -> f64 {
        let mut memory = [operands, &[0.0]].concat();
        let count = operands.len();
        apply(self, &mut memory, count..count + 1, [0, 1, 2].map(|index: usize| index.min(count - 1)));
        memory[count]
    }
}

/// A function of fewer than three operands ignores the rest.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2"))]
pub fn apply<T: Real>(function: Function, memory: &mut [T], target: Range<usize>, starts: [usize; 3]) {
    let (results, operands) = split(memory, target);
    let [first, second, third] = starts.map(|start| operands.run(start));
    let (zero, truth) = (T::zero(), |holds: bool| if holds { T::one() } else { T::zero() });
    macro_rules! each {
        (|$a:pat_param, $b:pat_param, $c:pat_param| $value:expr) => {
            for (result, &$a, &$b, &$c) in izip!(results, first, second, third) {
                *result = $value;
            }
        };
    }
    match function {
        Function::Add => each!(|a, b, _| a + b),
        Function::Subtract => each!(|a, b, _| a - b),
        Function::Multiply => each!(|a, b, _| a * b),
        Function::Divide => each!(|a, b, _| a / b),
        Function::Square => each!(|a, _, _| a * a),
        Function::Power => each!(|a, b, _| a.powf(b)),
        Function::Less => each!(|a, b, _| truth(a < b)),
        Function::LessOrEqual => each!(|a, b, _| truth(a <= b)),
        Function::Equal => each!(|a, b, _| truth(a == b)),
        Function::Unequal => each!(|a, b, _| truth(a != b)),
        Function::And => each!(|a, b, _| truth((a != zero) & (b != zero))),
        Function::Or => each!(|a, b, _| truth((a != zero) | (b != zero))),
        Function::Abs => each!(|a, _, _| a.abs()),
        Function::Sqrt => each!(|a, _, _| a.sqrt()),
        Function::Exp => each!(|a, _, _| a.exp()),
        Function::Log => each!(|a, _, _| a.ln()),
        Function::Sin => each!(|a, _, _| a.sin()),
        Function::Cos => each!(|a, _, _| a.cos()),
        Function::Tanh => each!(|a, _, _| a.tanh()),
        Function::Floor => each!(|a, _, _| a.floor()),
        Function::Hypot => each!(|a, b, _| a.hypot(b)),
        Function::Minimum => each!(|a, b, _| if (b < a) | b.is_nan() { b } else { a }),
        Function::Maximum => each!(|a, b, _| if (b > a) | b.is_nan() { b } else { a }),
        Function::Where => each!(|a, b, c| if a != zero { b } else { c }),
        Function::IsNan => each!(|a, _, _| truth(a.is_nan())),
    }
}

/// Fills a piece of a run with `first`, `first` + 1 and so on.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2"))]
pub fn count_up<T: Real>(points: &mut [T], first: T) {
    for (index, point) in points.iter_mut().enumerate() {
        *point = first + T::from_f64((index as i32).into());
    }
}
