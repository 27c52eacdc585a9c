//! In a job, each pass is a stage, and a part is a box of its blocks.

use super::Problem;
use crate::{
    arrays::{
        Divisible, Grid,
        parts::replay::Walk,
        turn::{Scheme, replay::follow, steps::Plan},
    },
    base::metrics::Metrics,
    sim::{Halt, Log},
};

impl Divisible for Problem {
    fn grids(&self, scheme: &Scheme) -> Vec<Grid> {
        let mut grids = Plan::new(self, scheme).grids();
        grids.last_mut().expect("a scheme has a pass").keep_whole(&self.job.output.layout.file_sides());
        grids
    }

    fn replay_parts(&self, scheme: &Scheme, parts: &Walk, log: &mut Log) -> Result<Metrics, Halt> {
        let plan = Plan::new(self, scheme);
        log.expect(plan.fewest_steps() * (1 + self.shape.len() as u128))?;
        follow(&plan, parts.steps(|part| plan.steps_in(Some(part))), log)
    }
}
