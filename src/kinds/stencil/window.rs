//! The shape of the rolling window.
//!
//! A *plane* is one index of the streamed axis. For each stage of each fused step, the window has a
//! *ring* of the few planes that the stage still needs. A tile is cut into *strips*, each with rings
//! and halos of its own, so that a strip stays in one core's cache through all the fused steps and
//! no core waits for another.

use super::{kernel::Boundary, problem::Problem, stage::MAX_AXES};

/// A plane of fewer points is not worth a call of the kernel, and goes in a batch with others.
const THIN_PLANE: u128 = 1024;
const BATCH_POINTS: u128 = 8192;
/// Rows at least this long are padded to whole cache lines.
const LONG_ROW: u64 = 128;
const LINE_BYTES: u64 = 64;
/// Cutting a row costs about as much as a halo of this many points, whatever the kernel.
const ROW_OVERHEAD: u64 = 32;
/// Upper bounds on the bytes that keep track of a ring, of one of its planes, and of a tap.
const RING_RECORD: u128 = 128;
const PLANE_RECORD: u128 = 32;
const TAP_RECORD: u128 = 64;

#[derive(Clone, Copy, Debug)]
pub struct WindowShape {
    pub stream_axis: usize,
    /// A strip's sides, without halos. This and `plane` are 1 on the streamed axis.
    pub strip: [u64; MAX_AXES],
    /// The sides of a ring's plane: a strip with its halos.
    pub plane: [u64; MAX_AXES],
    /// The halo on each axis along which strips have neighbours in their tile, and otherwise 0.
    pub overlap: [u64; MAX_AXES],
    /// How many strips a full tile has.
    pub strips: u64,
    /// The planes that a ring takes at once.
    pub batch: u64,
    /// The planes that stream through, of which no ring needs more.
    length: u64,
    /// The planes, and the points, that one strip takes.
    pub planes: u64,
    pub strip_points: u128,
}

impl WindowShape {
    /// Halves the strips until they fit the cache and share out evenly among the cores, for as long
    /// as their halos stay small beside them.
    pub fn new(problem: &Problem, stream_axis: usize, tile: &[u64], fused_steps: u64) -> Self {
        let across = || (0..tile.len()).filter(|&axis| axis != stream_axis);
        let overhead = |axis: usize| {
            let halo = fused_steps * problem.kernel.depth[axis];
            if Some(axis) == across().next_back() { halo.max(ROW_OVERHEAD) } else { halo }
        };
        let cores = problem.job.cores();
        let mut strip = [1; MAX_AXES];
        across().for_each(|axis| strip[axis] = tile[axis]);
        loop {
            let window = Self::of_strips(problem, stream_axis, tile, fused_steps, strip);
            let spills =
                window.strip_points.saturating_mul(problem.itemsize().into()) > problem.figures().strip_cache.0.into();
            let is_uneven = !window.strips.is_multiple_of(cores) && window.strips < 4 * cores;
            let least_ratio = match () {
                () if is_uneven => 2,
                () if spills && window.plane_points() >= 2 * THIN_PLANE => 8,
                () => return window,
            };
            let ratio = |axis: usize| strip[axis].div_ceil(2).checked_div(overhead(axis)).unwrap_or(u64::MAX);
            match across().filter(|&axis| strip[axis] > 1).rev().max_by_key(|&axis| ratio(axis)) {
                Some(axis) if ratio(axis) >= least_ratio => strip[axis] = strip[axis].div_ceil(2),
                _ => return window,
            }
        }
    }

    fn of_strips(
        problem: &Problem,
        stream_axis: usize,
        tile: &[u64],
        fused_steps: u64,
        strip: [u64; MAX_AXES],
    ) -> Self {
        let (shape, depth) = (problem.shape(), &problem.kernel.depth);
        let (mut plane, mut overlap, mut strips) = ([1; MAX_AXES], [0; MAX_AXES], 1);
        let across = || (0..tile.len()).filter(|&axis| axis != stream_axis);
        for axis in across() {
            let with_halos = strip[axis] + 2 * fused_steps * depth[axis];
            let runs_on = problem.wraps() && strip[axis] < shape[axis];
            plane[axis] = if runs_on { with_halos } else { with_halos.min(shape[axis].max(1) + 2 * depth[axis]) };
            overlap[axis] = if strip[axis] < tile[axis] { fused_steps * depth[axis] } else { 0 };
            strips *= tile[axis].div_ceil(strip[axis]);
        }
        let line = LINE_BYTES / problem.itemsize();
        if let Some(row) = across().next_back().filter(|&row| plane[row] >= LONG_ROW) {
            plane[row] = plane[row].next_multiple_of(line);
        }
        let length = shape[stream_axis] + if problem.wraps() { 2 * fused_steps * depth[stream_axis] } else { 0 };
        let mut window =
            Self { stream_axis, strip, plane, overlap, strips, batch: 1, length, planes: 0, strip_points: 0 };
        let points = window.plane_points();
        if points < THIN_PLANE {
            window.batch = (BATCH_POINTS / points) as u64;
        }
        let step: u64 = problem.kernel.reaches.iter().map(|reach| window.ring(reach[stream_axis])).sum();
        // The planes in flight: a batch on its way out, or the one that a stage is given and the one that it makes.
        let in_flight = if window.batch > 1 { window.ring(0) } else { 2 };
        window.planes = u64::from(problem.boundary == Boundary::Constant) + fused_steps * step + in_flight;
        let run = points.saturating_mul(window.batch.into()).try_into().unwrap_or(u64::MAX);
        let workspace = problem.kernel.stages.iter().map(|stage| stage.workspace(run)).max().unwrap_or(0);
        window.strip_points = points
            .saturating_mul(window.planes.into())
            .saturating_add(workspace.into())
            .min(u64::MAX.into())
            .next_multiple_of(line.into());
        window
    }

    pub fn plane_points(&self) -> u128 {
        self.plane.iter().fold(1, |points, &side| points.saturating_mul(side.into()))
    }

    /// The planes set aside for a ring whose stage reaches `depth` along the stream.
    pub fn ring(&self, depth: u64) -> u64 {
        (2 * depth + if self.batch > 1 { self.batch } else { 0 }).min(self.length)
    }

    /// The size of the one buffer that holds every ring.
    pub fn bytes(&self, problem: &Problem) -> u64 {
        let points = self.strip_points.saturating_mul(self.strips.into());
        points.saturating_mul(problem.itemsize().into()).try_into().unwrap_or(u64::MAX)
    }

    /// The bytes that the kernel allocates beside that buffer.
    pub fn records(&self, problem: &Problem, fused_steps: u64) -> u64 {
        let rings = u128::from(fused_steps) * problem.kernel.stages.len() as u128 + 2;
        let taps = u128::from(problem.kernel.taps()) * u128::from(problem.job.cores().min(self.strips) + 1);
        let planes = if self.batch > 1 { 0 } else { u128::from(self.planes) };
        ((RING_RECORD * rings + PLANE_RECORD * planes) * (u128::from(self.strips) + 1) + TAP_RECORD * taps)
            .try_into()
            .unwrap_or(u64::MAX)
    }
}
