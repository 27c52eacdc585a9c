//! A correlation with constant weights.

use super::{Call, Offset, Real, Stage, Tap, price_of_taps};
use crate::{arrays::StencilFigures, base::error::Result};

#[derive(Debug)]
pub struct Weights {
    taps: Vec<Tap>,
    narrow: Vec<f32>,
    wide: Vec<f64>,
}

impl Weights {
    /// The terms are summed in this order, whatever the scheme.
    pub fn new(terms: impl IntoIterator<Item = (Offset, f64)>) -> Self {
        let (taps, wide): (_, Vec<f64>) =
            terms.into_iter().map(|(offset, weight)| (Tap { operand: 0, offset }, weight)).unzip();
        Self { taps, narrow: wide.iter().map(|&weight| weight as f32).collect(), wide }
    }
}

impl Stage for Weights {
    fn taps(&self) -> &[Tap] {
        &self.taps
    }

    fn price(&self, figures: &StencilFigures, axes: usize) -> u64 {
        price_of_taps(&self.taps, figures, axes)
    }

    fn apply_f32(&self, call: Call<f32>) -> Result<()> {
        f32::weighted_sum(call.memory, call.target, call.starts, &self.narrow);
        Ok(())
    }

    fn apply_f64(&self, call: Call<f64>) -> Result<()> {
        f64::weighted_sum(call.memory, call.target, call.starts, &self.wide);
        Ok(())
    }
}
