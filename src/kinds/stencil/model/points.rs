//! The points that all the tiles together compute of an array, as a function of its halo.

use super::super::{
    problem::Problem,
    scheme::Tiling,
    stage::{MAX_AXES, Sides},
};

pub struct Points([Axis; MAX_AXES]);

#[derive(Clone, Copy)]
struct Axis {
    length: u64,
    /// How many halos lie whole within the array, or run on past its ends.
    halos: u64,
    /// The room for the one halo that may not: the last tile's side.
    last_tile: u64,
}

impl Points {
    pub fn new(problem: &Problem, tiling: Tiling) -> Self {
        let mut axes = [Axis { length: 1, halos: 0, last_tile: 0 }; MAX_AXES];
        for (axis, &length) in problem.shape.iter().enumerate() {
            // Along the stream, and with stored edges, only the array's own two ends have halos.
            let is_one_sweep = axis == tiling.stream || Some(axis) == tiling.edge_axis();
            let tiles = if is_one_sweep { 1 } else { length.div_ceil(tiling.tile[axis]) };
            let (halos, last_tile) = match tiles {
                _ if problem.wraps(axis) && (is_one_sweep || tiles > 1) => (2 * tiles, 0),
                1 => (0, 0),
                _ => (2 * tiles - 3, length - (tiles - 1) * tiling.tile[axis]),
            };
            axes[axis] = Axis { length, halos, last_tile };
        }
        Self(axes)
    }

    pub fn with(&self, halo: &Sides) -> u128 {
        let side = |(axis, &halo): (&Axis, &u64)| axis.length + axis.halos * halo + halo.min(axis.last_tile);
        self.0.iter().zip(halo).map(side).map(u128::from).product()
    }
}
