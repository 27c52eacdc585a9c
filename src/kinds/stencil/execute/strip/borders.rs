//! The points of a plane that a strip does not compute: a neighbour's stored edge, and the padding past the array's ends.

use super::{
    super::{
        super::stage::{MAX_AXES, Real},
        pipeline::{Level, Pipeline},
    },
    Edge, Strip,
};

impl Strip {
    /// Copies the last tile's edge into the planes, and then this tile's edge into its place. The first of the
    /// planes belongs to the position `front`.
    pub(super) fn swap_edges<T: Real>(
        &self,
        pipeline: &Pipeline<T>,
        level: &Level<T>,
        planes: &mut [T],
        front: i64,
        edge: &mut Edge<T>,
    ) {
        let Some((axis, row_points)) = pipeline.edge.filter(|&(axis, _)| level.span.kept(axis) > 0) else { return };
        let (grid, side) = (&pipeline.grid, &self.interior[axis]);
        let (length, stride) = (grid.lengths[axis], grid.strides[axis]);
        let beside = |border: i64| {
            let limit = if self.runs_on[axis] { i64::MAX } else { length };
            let at = |offset: i64| ((border + offset).min(limit) - self.corner[axis]) as usize * stride;
            at(level.span.low[axis])..at(level.span.halo[axis])
        };
        let taken = if side.start > 0 { beside(side.start) } else { 0..0 };
        let given = if side.end < length { beside(side.end) } else { 0..0 };
        let rows = edge.points.chunks_exact_mut(row_points).skip((front - edge.first_front) as usize);
        for (plane, row) in planes.chunks_exact_mut(grid.plane()).zip(rows) {
            let stored = row[level.edge_start..].chunks_exact_mut(level.span.kept(axis) as usize * stride);
            for (line, stored) in plane.chunks_exact_mut(grid.sides[axis] * stride).zip(stored) {
                line[taken.clone()].copy_from_slice(&stored[..taken.len()]);
                stored[..given.len()].copy_from_slice(&line[given.clone()]);
            }
        }
    }

    /// Writes the points past the array's edges that later stages read. One axis after another
    /// gives the corners too, as `numpy.pad` does.
    pub(super) fn pad<T: Real>(&self, pipeline: &Pipeline<T>, level: &Level<T>, planes: &mut [T]) {
        let grid = &pipeline.grid;
        for axis in (0..MAX_AXES).filter(|&axis| level.pad[axis] > 0 && axis != grid.stream && !self.runs_on[axis]) {
            let (length, stride, side) = (grid.lengths[axis], grid.strides[axis], &self.interior[axis]);
            let (pad, halo) = (level.pad[axis], level.span.halo[axis]);
            let below = (side.start - halo).max(-pad).max(self.corner[axis])..0;
            let above = length..(side.end + halo).min(length + pad);
            let at = |point: i64| (point - self.corner[axis]) as usize * stride;
            for ghost in below.chain(above) {
                let (to, from) = (at(ghost), pipeline.boundaries[axis].source(ghost, length).map(at));
                for line in planes.chunks_exact_mut(grid.sides[axis] * stride) {
                    match from {
                        Some(from) if stride == 1 => line[to] = line[from],
                        Some(from) => line.copy_within(from..from + stride, to),
                        None => line[to..to + stride].fill(level.fill),
                    }
                }
            }
        }
    }
}
