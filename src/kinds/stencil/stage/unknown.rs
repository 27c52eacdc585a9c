//! A kernel of someone's own, of which only the reach is known. It is planned, and its work is counted in points.

use super::{Call, Sides, Stage, Tap};
use crate::{
    arrays::StencilFigures,
    base::error::{Error, Result},
};

#[derive(Debug)]
pub struct Unknown(pub Sides);

impl Unknown {
    pub fn cannot_run() -> Error {
        Error::Input(
            "a kernel with `depth` and `rate` can be planned, but to run it takes a filter or a `formula`".into(),
        )
    }
}

impl Stage for Unknown {
    fn taps(&self) -> &[Tap] {
        &[]
    }

    fn reach(&self, _operand: usize) -> Sides {
        self.0
    }

    fn price(&self, _figures: &StencilFigures, _axes: usize) -> u64 {
        1
    }

    fn apply_f32(&self, _call: Call<f32>) -> Result<()> {
        Err(Self::cannot_run())
    }

    fn apply_f64(&self, _call: Call<f64>) -> Result<()> {
        Err(Self::cannot_run())
    }
}
