//! The kernel's work, by the table in "The cost model" of `docs/stencil.md`.

use super::super::problem::{Problem, Scheme};
use crate::arrays::{StencilFigures, per_second};

/// What one computation did.
#[derive(Clone, Copy)]
pub struct Done {
    /// Points of any step, halos of tiles included.
    pub computed: u128,
    /// Points that entered or left the window.
    pub moved: u128,
    /// Slabs that were filled.
    pub slabs: u128,
}

pub enum Work {
    /// A kernel of one's own, whose work is in points.
    Points { per_second: u128 },
    /// Work in bytes of operands. `computed` and `moved` are those of one point.
    Operands { per_second: u128, strips: u128, computed: u128, moved: u128, figures: StencilFigures },
}

impl Work {
    /// `strip` has the sides of a full tile's strips, without their halos.
    pub fn new(problem: &Problem, scheme: &Scheme, strip: &[u64]) -> Self {
        let (kernel, machine) = (&problem.kernel, &problem.job.machine);
        if let Some(rate) = kernel.own_rate() {
            return Self::Points { per_second: rate.into() };
        }
        let (itemsize, last) = (u128::from(problem.itemsize()), problem.shape().len() - 1);
        let figures = machine.stencil;
        let operands: u64 = kernel.stages.iter().map(|stage| stage.price(&figures, last + 1)).sum();
        let mut computed = u128::from(operands) * itemsize;

        let (mut strips, mut plane) = (1u128, 1u128);
        for axis in (0..=last).filter(|&axis| axis != scheme.stream_axis) {
            let (tile, side) = (u128::from(scheme.tile[axis]), u128::from(strip[axis].max(1)));
            plane = plane.saturating_mul(side);
            if side < tile {
                let halo = u128::from(scheme.fused_steps) * u128::from(kernel.depth[axis]);
                computed = computed.saturating_add(computed.saturating_mul(halo) / side);
                strips = strips.saturating_mul(tile.div_ceil(side));
            }
        }
        let slowdown = if scheme.stream_axis == last && plane > 1 { figures.gather_slowdown.0 } else { 1 };
        let moved = u128::from(figures.transfer.0 * slowdown);
        let busy_cores = strips.min(machine.cores.0.into());
        let per_second = per_second(&machine.core.stencil).saturating_mul(busy_cores);
        Self::Operands { per_second, strips, computed, moved: moved * itemsize, figures }
    }

    /// The rate of all the cores that have a strip. Never 0.
    pub fn per_second(&self) -> u128 {
        let (Self::Points { per_second } | Self::Operands { per_second, .. }) = *self;
        per_second
    }

    /// The work of a computation in a window of this size.
    pub fn of(&self, done: Done, window_bytes: u64) -> u128 {
        let Self::Operands { strips, computed, moved, figures, .. } = *self else { return done.computed };
        let window = u128::from(window_bytes);
        let factor =
            if window > strips.saturating_mul(figures.near_cache.0.into()) { figures.far_slowdown.0.into() } else { 1 };
        let slab = if window_bytes > figures.far_cache.0 { window * u128::from(figures.transfer.0) } else { 0 };
        let charges = [(done.computed, computed.saturating_mul(factor)), (done.moved, moved), (done.slabs, slab)];
        charges.into_iter().fold(0, |work, (count, each)| work.saturating_add(count.saturating_mul(each)))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{super::super::tests::problem, *};

    const MIB: u64 = 1 << 20;
    const POINT: Done = Done { computed: 1, moved: 0, slabs: 0 };
    const MOVE: Done = Done { computed: 0, moved: 1, slabs: 0 };
    const SLAB: Done = Done { computed: 0, moved: 0, slabs: 1 };

    /// Three weights on the last axis's centre, two off it, and a sum: 3 + 4 + 2 operands.
    const CROSS: &str = "{weights: [[0, 1, 0], [1, 1, 1], [0, 1, 0]]}";
    /// On three axes, 3 + 3 + 5 operands for the weights and 6 for the sums.
    const MEAN: &str = "{mean: {size: 3}}";

    /// Two fused steps of one tile, on four cores of 1000 bytes a second.
    fn work(dtype: &str, kernel: &str, stream_axis: usize, tile: &[u64], strip: &[u64]) -> Work {
        let problem = problem(&format!(
            "input: {{shape: {tile:?}, dtype: {dtype}}}, kernel: {kernel}, steps: 2, memory: 1 GiB, \
             machine: {{cores: 4, core: {{stencil: 1000 B/s}}}}"
        ));
        let tile = tile.iter().map(|&side| side.max(1)).collect();
        Work::new(&problem, &Scheme { stream_axis, tile, fused_steps: 2, buffers: 1 }, strip)
    }

    #[rstest]
    #[case::a_cross("float32", CROSS, 9 * 4)]
    #[case::wide_points("float64", CROSS, 9 * 8)]
    #[case::the_computed_type_and_not_the_stored("uint8", CROSS, 9 * 4)]
    #[case::a_column("float32", "{weights: [[1], [0], [1]]}", (2 + 2) * 4)]
    #[case::a_row("float32", "{weights: [[1, 0, 1]]}", (4 + 2) * 4)]
    #[case::a_sum_for_each_axis("float32", "{mean: {size: [3, 5]}}", (3 + 9 + 4) * 4)]
    #[case::an_axis_left_alone("float32", "{gaussian: {sigma: [1, 0]}}", (9 + 2) * 4)]
    fn a_point_costs_its_weights_and_sums(#[case] dtype: &str, #[case] kernel: &str, #[case] bytes: u128) {
        assert_eq!(work(dtype, kernel, 0, &[8, 100], &[1, 100]).of(POINT, MIB), bytes);
    }

    #[rstest]
    #[case::uncut([1, 30, 30], 68)]
    #[case::one_axis([1, 30, 10], 81)] // 68 × 12/10 = 81.6
    #[case::rounded_after_each_axis([1, 3, 4], 169)] // 68 × 5/3 = 113.3, and 113 × 6/4 = 169.5
    #[case::in_the_order_of_the_axes([1, 4, 3], 170)] // 68 × 6/4 = 102, and 102 × 5/3
    fn strips_pay_for_their_halos(#[case] strip: [u64; 3], #[case] bytes: u128) {
        assert_eq!(work("float32", MEAN, 0, &[8, 30, 30], &strip).of(POINT, MIB), bytes);
    }

    #[rstest]
    #[case(100, 4 * MIB, 36)]
    #[case(100, 4 * MIB + 1, 3 * 36)]
    #[case(40, 12 * MIB, 37)] // Three strips, and 36 × 42/40 = 37.8
    #[case(40, 12 * MIB + 1, 3 * 37)]
    fn a_strip_outside_the_near_caches_pays_thrice(#[case] side: u64, #[case] window: u64, #[case] bytes: u128) {
        let work = work("float32", CROSS, 0, &[8, 100], &[1, side]);
        assert_eq!((work.of(POINT, window), work.of(MOVE, window)), (bytes, 32 * 4));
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
        assert_eq!(work("float64", MEAN, stream_axis, tile, strip).of(MOVE, MIB), bytes);
    }

    #[test]
    fn a_slab_pays_for_a_large_window() {
        let work = work("float32", CROSS, 0, &[8, 100], &[1, 100]);
        assert_eq!((work.of(SLAB, 16 * MIB), work.of(SLAB, 16 * MIB + 1)), (0, (512 << 20) + 32));
        let all = Done { computed: 10, moved: 5, slabs: 2 };
        assert_eq!(work.of(all, 20_000_000), 10 * 108 + 5 * 128 + 2 * 640_000_000);
    }

    #[rstest]
    #[case::one_strip([1, 30, 30], 1000)]
    #[case::a_narrow_last_strip([1, 30, 14], 3000)]
    #[case::two_by_two([1, 15, 15], 4000)]
    #[case::more_strips_than_cores([1, 10, 10], 4000)]
    fn a_core_without_a_strip_is_idle(#[case] strip: [u64; 3], #[case] rate: u128) {
        assert_eq!(work("float32", MEAN, 0, &[8, 30, 30], &strip).per_second(), rate);
    }

    #[test]
    fn a_kernel_of_ones_own_costs_its_points_alone() {
        let work = work("float64", "{depth: [1, 1], rate: 5e7}", 1, &[100, 8], &[50, 1]);
        let done = Done { computed: 10, moved: 5, slabs: 2 };
        assert_eq!((work.of(done, 1024 * MIB), work.per_second()), (10, 50_000_000));
    }

    #[test]
    fn an_empty_array_still_has_a_rate() {
        assert_eq!(work("float32", CROSS, 0, &[8, 0], &[1, 0]).per_second(), 1000);
    }

    #[test]
    fn huge_work_saturates() {
        let work = work("float64", "{mean: {size: 65537}}", 0, &[1000; 5], &[1; 5]);
        assert_eq!(work.of(Done { computed: u128::MAX, moved: u128::MAX, slabs: 1 }, u64::MAX), u128::MAX);
    }
}
