//! The kernel's work, by the table in "The cost model" of `docs/stencil.md`.

use super::{
    super::{problem::Problem, program::Value, scheme::Phase},
    cone::Halos,
};
use crate::arrays::{StencilFigures, per_second};

/// What one computation did.
#[derive(Default)]
pub struct Done {
    /// For each stage, its points of any step, halos of tiles included.
    pub computed: Vec<u128>,
    /// Points that went between slabs and the window.
    pub moved: u128,
    /// Points that went between a stored edge and the window.
    pub handed_on: u128,
    /// Slabs that were filled.
    pub slabs: u128,
}

/// The work of one point of each kind: in bytes of operands or, for a kernel of one's own, in points.
pub struct Work {
    /// The rate of all the cores that have a strip. Never 0.
    pub per_second: u128,
    /// For each stage, that of a point, and whether the stage reaches along the stream.
    computed: Vec<(u128, bool)>,
    moved: u128,
    handed_on: u128,
    /// The strips, or the copies of the one strip.
    strips: u128,
    /// For each stage, the points that a slab's stretches compute twice.
    repeated: Vec<u128>,
    /// A kernel of one's own pays nothing for the caches.
    caches: Option<StencilFigures>,
}

impl Work {
    /// `strip` has the sides of a full tile's strips, without their halos. A slab is cut into so many `stretches`.
    pub fn new(problem: &Problem, phase: &Phase, strip: &[u64], stretches: u64, halos: &Halos) -> Self {
        if let Some(rate) = problem.own_rate {
            return Self {
                per_second: rate.into(),
                computed: vec![(1, false)],
                moved: 0,
                handed_on: 0,
                strips: 1,
                repeated: Vec::new(),
                caches: None,
            };
        }
        let (machine, itemsize, last) = (&problem.job.machine, u128::from(problem.itemsize()), problem.shape.len() - 1);
        let (figures, nodes) = (machine.stencil, &problem.program.nodes[phase.stages.clone()]);
        let mut computed = Vec::new();
        for node in nodes {
            let reaches_along_stream = node.operands.iter().any(|(_, reach)| reach[phase.stream] > 0);
            computed.push((u128::from(node.stage.price(&figures, last + 1)) * itemsize, reaches_along_stream));
        }

        let (widest, mut strips, mut plane, mut is_outermost) = (halos.widest(phase.fused), 1u128, 1u128, true);
        for axis in (0..=last).filter(|&axis| axis != phase.stream) {
            let (tile, side) = (u128::from(phase.tile[axis]), u128::from(strip[axis].max(1)));
            plane = plane.saturating_mul(side);
            if side < tile {
                for (stage, (price, _)) in phase.stages.clone().zip(&mut computed) {
                    let [first, last] =
                        [phase.fused - 1, 0].map(|later| halos.at(Value::Stage(stage), later, axis) as u64);
                    let beside = if is_outermost { first + last } else { 2 * widest[axis] };
                    *price = price.saturating_add(price.saturating_mul(beside.into()) / side);
                }
                strips = strips.saturating_mul(tile.div_ceil(side));
            }
            is_outermost &= side == 1 && widest[axis] == 0;
        }
        let repeated = |stage: usize| {
            let [first, last] =
                [phase.fused - 1, 0].map(|later| halos.at(Value::Stage(stage), later, phase.stream) as u128);
            u128::from((stretches - 1) * phase.fused) * (first + last) * plane
        };
        let repeated = phase.stages.clone().filter(|_| stretches > 1).map(repeated).collect();
        let strips = strips.saturating_mul(stretches.into());
        let handed_on = u128::from(figures.transfer.0) * itemsize;
        let slowdown = if phase.stream == last && plane > 1 { figures.gather_slowdown.0 } else { 1 };
        let per_second = per_second(&machine.core.stencil).saturating_mul(strips.min(machine.cores.0.into()));
        Self {
            per_second,
            computed,
            moved: handed_on * u128::from(slowdown),
            handed_on,
            strips,
            repeated,
            caches: Some(figures),
        }
    }

    /// The work of a computation in a window of this size.
    pub fn of(&self, done: &Done, window_bytes: u64) -> u128 {
        let window = u128::from(window_bytes);
        let is_far = |figures: &StencilFigures| window > self.strips.saturating_mul(figures.near_cache.0.into());
        let slowdown = self.caches.filter(is_far).map_or(1, |figures| figures.far_slowdown.0.into());
        let is_large = |figures: &StencilFigures| window_bytes > figures.far_cache.0;
        let slab = self.caches.filter(is_large).map_or(0, |figures| window * u128::from(figures.transfer.0));
        let price = |&(price, reaches): &(u128, bool)| if reaches { price.saturating_mul(slowdown) } else { price };
        let stages = done.computed.iter().copied().zip(self.computed.iter().map(price));
        let seams = self.repeated.iter().map(|points| points * done.slabs).zip(self.computed.iter().map(price));
        let charges =
            stages.chain(seams).chain([(done.moved, self.moved), (done.handed_on, self.handed_on), (done.slabs, slab)]);
        charges.fold(0, |work, (count, each)| work.saturating_add(count.saturating_mul(each)))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{super::super::tests::problem, *};

    const MIB: u64 = 1 << 20;

    fn done(computed: u128, moved: u128, slabs: u128) -> Done {
        Done { computed: vec![computed; 5], moved, handed_on: 0, slabs }
    }

    /// Three weights on the last axis's centre, two off it, and a sum: 3 + 4 + 2 operands.
    const CROSS: &str = "{weights: [[0, 1, 0], [1, 1, 1], [0, 1, 0]]}";
    /// On three axes, 3 + 3 + 5 operands for the weights and 6 for the sums.
    const MEAN: &str = "{mean: {size: 3}}";

    /// Two fused steps of one tile, on four cores of 1000 bytes a second.
    fn work(dtype: &str, kernel: &str, stream_axis: usize, tile: &[u64], strip: &[u64]) -> Work {
        work_in_stretches(dtype, kernel, stream_axis, tile, strip, 1)
    }

    fn work_in_stretches(
        dtype: &str,
        kernel: &str,
        stream_axis: usize,
        tile: &[u64],
        strip: &[u64],
        stretches: u64,
    ) -> Work {
        let problem = problem(&format!(
            "input: {{shape: {tile:?}, dtype: {dtype}}}, kernel: {kernel}, steps: 2, memory: 1 GiB, \
             machine: {{cores: 4, core: {{stencil: 1000 B/s}}}}"
        ));
        let tile = tile.iter().map(|&side| side.max(1)).collect();
        let stages = 0..problem.program.nodes.len();
        let halos = Halos::new(&problem, stages.clone());
        Work::new(
            &problem,
            &Phase { stages, stream: stream_axis, tile, fused: 2, buffers: 1, edges: None },
            strip,
            stretches,
            &halos,
        )
    }

    #[rstest]
    #[case::a_cross("float32", CROSS, 9 * 4)]
    #[case::wide_points("float64", CROSS, 9 * 8)]
    #[case::the_computed_type_and_not_the_stored("uint8", CROSS, 9 * 4)]
    #[case::a_column("float32", "{weights: [[1], [0], [1]]}", (2 + 2) * 4)]
    #[case::a_row("float32", "{weights: [[1, 0, 1]]}", (4 + 2) * 4)]
    #[case::a_sum_for_each_axis("float32", "{mean: {size: [3, 5]}}", (3 + 9 + 4) * 4)]
    #[case::a_long_line_in_two_levels("float32", "{max: {size: [101, 1]}}", (10 + 10 + 1 + 4) * 4)]
    #[case::a_formula("float32", "{formula: 'x[1,0] + 2 * x[0,1]'}", (1 + 2 + 2) * 4)]
    #[case::an_axis_left_alone("float32", "{gaussian: {sigma: [1, 0]}}", (9 + 2) * 4)]
    fn a_point_costs_its_weights_and_sums(#[case] dtype: &str, #[case] kernel: &str, #[case] bytes: u128) {
        assert_eq!(work(dtype, kernel, 0, &[8, 100], &[1, 100]).of(&done(1, 0, 0), MIB), bytes);
    }

    #[rstest]
    #[case::uncut([1, 30, 30], 20 + 20 + 28)]
    #[case::an_inner_axis([1, 30, 10], 28 + 28 + 39)] // 20 × 14/10, and 28 × 14/10 = 39.2
    #[case::the_outermost_axis([1, 10, 30], 26 + 22 + 30)] // The first stage has halos of 2 and 1, the others of 1 and 0.
    #[case::rounded_after_each_axis([1, 3, 4], 80 + 52 + 74)] // 20 × 6/3, 20 × 4/3 = 26.7 and 28 × 4/3 = 37.3, times 8/4
    fn strips_pay_for_their_halos(#[case] strip: [u64; 3], #[case] bytes: u128) {
        assert_eq!(work("float32", MEAN, 0, &[8, 30, 30], &strip).of(&done(1, 0, 0), MIB), bytes);
    }

    #[rstest]
    #[case(100, 4 * MIB, 36)]
    #[case(100, 4 * MIB + 1, 3 * 36)]
    #[case(40, 12 * MIB, 36)] // Three strips, and 36 × 41/40 = 36.9
    #[case(40, 12 * MIB + 1, 3 * 36)]
    fn a_strip_outside_the_near_caches_pays_thrice(#[case] side: u64, #[case] window: u64, #[case] bytes: u128) {
        let work = work("float32", CROSS, 0, &[8, 100], &[1, side]);
        assert_eq!((work.of(&done(1, 0, 0), window), work.of(&done(0, 1, 0), window)), (bytes, 32 * 4));
    }

    #[rstest]
    #[case::the_first_axis(0, &[8, 100], &[1, 100], 32 * 8)]
    #[case::the_last_axis(1, &[8, 100], &[8, 1], 512 * 8)]
    #[case::planes_of_one_point(1, &[1, 100], &[1, 1], 32 * 8)]
    #[case::the_only_axis(0, &[100], &[1], 32 * 8)]
    fn a_point_pays_to_enter_or_leave(
        #[case] stream_axis: usize,
        #[case] tile: &[u64],
        #[case] strip: &[u64],
        #[case] bytes: u128,
    ) {
        assert_eq!(work("float64", MEAN, stream_axis, tile, strip).of(&done(0, 1, 0), MIB), bytes);
    }

    #[test]
    fn a_slab_pays_for_a_large_window() {
        let work = work("float32", CROSS, 0, &[8, 100], &[1, 100]);
        assert_eq!((work.of(&done(0, 0, 1), 16 * MIB), work.of(&done(0, 0, 1), 16 * MIB + 1)), (0, (512 << 20) + 32));
        let all = &done(10, 5, 2);
        assert_eq!(work.of(all, 20_000_000), 10 * 108 + 5 * 128 + 2 * 640_000_000);
    }

    #[rstest]
    #[case::one_strip([1, 30, 30], 1000)]
    #[case::a_narrow_last_strip([1, 30, 14], 3000)]
    #[case::two_by_two([1, 15, 15], 4000)]
    #[case::more_strips_than_cores([1, 10, 10], 4000)]
    fn a_core_without_a_strip_is_idle(#[case] strip: [u64; 3], #[case] rate: u128) {
        assert_eq!(work("float32", MEAN, 0, &[8, 30, 30], &strip).per_second, rate);
    }

    /// At each of two seams, the first step computes a plane of 5 points on either side.
    #[test]
    fn stretches_use_more_cores_and_pay_for_their_seams() {
        let work = work_in_stretches("float32", CROSS, 0, &[8, 5], &[1, 5], 3);
        assert_eq!((work.per_second, work.of(&done(0, 0, 1), MIB)), (3000, 2 * 2 * 5 * 36));
    }

    #[test]
    fn a_kernel_of_ones_own_costs_its_points_alone() {
        let work = work("float64", "{depth: [1, 1], rate: 5e7}", 1, &[100, 8], &[50, 1]);
        let done = &done(10, 5, 2);
        assert_eq!((work.of(done, 1024 * MIB), work.per_second), (10, 50_000_000));
    }

    #[test]
    fn an_empty_array_still_has_a_rate() {
        assert_eq!(work("float32", CROSS, 0, &[8, 0], &[1, 0]).per_second, 1000);
    }

    #[test]
    fn huge_work_saturates() {
        let work = work("float64", "{mean: {size: 65537}}", 0, &[1000; 5], &[1; 5]);
        assert_eq!(work.of(&done(u128::MAX, u128::MAX, 1), u64::MAX), u128::MAX);
    }
}
