//! The solver against the replay. The Python tests check the values.

mod tampered;

use std::sync::Arc;

use itertools::Itertools;

use super::{problem::Axis, *};
use crate::{
    arrays::{Array, ArrayJob, Boundary, Region, Target, TargetSpec, Values},
    kind::{Options, verify},
};

struct NeverCalled;

impl Kernel for NeverCalled {
    fn apply(
        &self,
        _: &Region,
        _: &(dyn Fn(usize, &mut [u8]) + Sync),
        _: &mut (dyn FnMut(&[u8]) + Send),
    ) -> Result<()> {
        unreachable!("these tests run nothing")
    }
}

fn problem(axes: Vec<Axis>, input_chunks: &[u64], output_chunks: &[u64]) -> Problem {
    let shape = axes.iter().map(|axis| axis.length).collect_vec();
    let input = serde_json::json!({"shape": shape, "dtype": "float32", "chunks": input_chunks});
    let document = Document::from_value("problem", &serde_json::json!({"input": input, "chunks": output_chunks}));
    let document = document.unwrap();
    let output = WithOutput::<fields::Fields>::read(&document).unwrap().output;
    let input = Array::read(&document, "input", &document.field("input").unwrap()).unwrap();
    let dtype = input.dtype.clone();
    let wanted = TargetSpec { fields: &output, shape, dtype, like: &input, axes: None, values: Values::Computed };
    let target = Target::plan(&document, wanted).unwrap();
    let job = ArrayJob::read(&document, vec![input], target, None, None).unwrap().with_memory(1 << 30);
    let (kernel, written) = (Arc::new(NeverCalled), serde_json::Map::new());
    Problem { job, axes, kernel, rate: 50_000_000, workspace: 2.0, point_bytes: 12, written }
}

fn padded(length: u64, depth: u64, boundary: Boundary) -> Axis {
    Axis { length, depth, boundary, is_whole: false }
}

fn confirm(problem: &Problem, scheme: &Scheme) {
    let (verification, _) = verify::replay(problem, scheme, &Options::default()).unwrap();
    verify::confirm(scheme, &problem.claim(scheme), &verification).unwrap();
}

#[test]
fn the_replay_counts_what_the_solver_says_of_each_single_pass() {
    use Boundary::*;
    let mut random = fastrand::Rng::with_seed(1);
    let mut rolled = 0;
    for _ in 0..30 {
        let rank = random.usize(1..=3);
        let boundaries = [Reflect, Mirror, Nearest, Wrap, Constant];
        let mut axis = |_| padded(random.u64(1..20), random.u64(0..7), random.choice(boundaries).unwrap());
        let axes = (0..rank).map(&mut axis).collect();
        let [input, output] = [(); 2].map(|()| (0..rank).map(|_| random.u64(2..9)).collect_vec());
        let problem = problem(axes, &input, &output);
        for (scheme, _) in random.choose_multiple(search::single_passes(&problem), 12) {
            confirm(&problem, &scheme);
            rolled += usize::from(scheme.rolling.is_some());
        }
    }
    assert!(rolled > 10);
}

#[test]
fn maps_are_turned_where_series_would_read_them_again_and_again() {
    let time = Axis { is_whole: true, ..padded(2000, 0, Boundary::Reflect) };
    let space = padded(500, 0, Boundary::Reflect);
    let problem = problem(vec![time, space, space], &[1, 500, 500], &[2000, 10, 10]).under(128 << 20);
    let answer = problem.search(&Budget::default()).unwrap();
    assert_eq!(answer.scheme().unwrap().passes.len(), 2);
    confirm(&problem, answer.scheme().unwrap());
}

/// The formula is further out here than for the kinds of `tests/simulation.rs`, as `docs/pass-time.md` says.
#[test]
fn the_chosen_scheme_takes_about_as_long_as_its_simulation() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..20 {
        let depth = random.u64(0..9);
        let mut axes = [(); 3].map(|()| padded(random.u64(300..900), depth, Boundary::Reflect)).to_vec();
        let mut chunks = [[64; 3]; 2];
        if random.bool() {
            axes.iter_mut().for_each(|axis| axis.depth = 0);
            axes[0].is_whole = true;
            chunks = [[4, axes[1].length, axes[2].length], [axes[0].length, 16, 16]];
        }
        let rate = random.choice([20_000_000, 200_000_000]).unwrap();
        let problem = Problem { rate, ..problem(axes, &chunks[0], &chunks[1]).under(256 << 20) };
        let answer = problem.search(&Budget::default()).unwrap();
        let counted = problem.replay(answer.scheme().unwrap(), &mut Log::new(u64::MAX, None)).unwrap();
        let [formula, simulated] = ["time_seconds", "simulated_seconds"].map(|name| counted.approx(name).unwrap());
        assert!((formula / simulated - 1.0).abs() < 0.2, "{formula} s against {simulated} s for {answer:?}");
    }
}
