//! In a job, each pass is a stage, and a part is a box of its blocks.

use itertools::{Itertools, izip};

use super::{
    problem::{Problem, Scheme},
    replay::follow,
    steps::Plan,
};
use crate::{
    arrays::{Divisible, Grid, parts::replay::Walk},
    base::metrics::Metrics,
    sim::{Halt, Log},
};

impl Divisible for Problem {
    fn grids(&self, scheme: &Scheme) -> Vec<Grid> {
        let turn = self.turn();
        let mut grids = Plan::new(self, scheme, &turn).turn.grids();
        let last = grids.last_mut().expect("a scheme has a pass");
        let files = izip!(&self.axes, self.job.output.layout.file_sides());
        last.keep_whole(&files.map(|(axis, side)| if axis.is_whole { 1 } else { side }).collect_vec());
        if let Some(axis) = scheme.rolling {
            last.repeated[axis] = 2 * scheme.last().block[axis];
        }
        grids
    }

    fn replay_parts(&self, scheme: &Scheme, parts: &Walk, log: &mut Log) -> Result<Metrics, Halt> {
        let turn = self.turn();
        let plan = Plan::new(self, scheme, &turn);
        follow(&plan, parts.steps(|part| plan.steps_in(Some(part))), log)
    }
}
