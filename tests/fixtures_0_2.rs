//! What users stored with release 0.2.0 opens whole. The fixtures are never edited.

#[cfg(feature = "arrays")]
#[path = "common/arrays.rs"]
mod arrays;
mod common;

use std::fs;

use common::{root, run};
use rstest::rstest;

const FIXTURES: &str = "tests/fixtures/release-0.2.0";

#[rstest]
#[case("placement-cores")]
#[case("halo-nodes")]
#[case("padding")]
#[case("gang")]
#[cfg_attr(feature = "arrays", case("reduce-stream"), case("reduce-turn"), case("reduce-groups"))]
#[cfg_attr(feature = "arrays", case("reduce-pyramid"), case("reduce-job"))]
#[cfg_attr(feature = "arrays", case("stencil-formula"), case("stencil-edges"), case("stencil-splits"))]
#[cfg_attr(feature = "arrays", case("matmul-symmetric"), case("rechunk-encoding"), case("dataset"))]
fn a_stored_problem_accepts_its_stored_scheme(#[case] name: &str) {
    let [problem, scheme] = ["problem", "scheme"].map(|file| format!("{FIXTURES}/schemes/{name}.{file}.yaml"));
    let stored: serde_json::Value = serde_yaml::from_str(&fs::read_to_string(root().join(&scheme)).unwrap()).unwrap();
    let result = run(&["verify", &problem, &scheme, "--json"]).json(0);
    assert_eq!((&result["status"], &result["scheme"]), (&"feasible".into(), &stored["scheme"]));
}

#[cfg(feature = "arrays")]
mod jobs {
    use serde_json::{Value, json};
    use tempfile::TempDir;
    use walkdir::WalkDir;

    use super::{FIXTURES, arrays::read_zarr, common, fs, root};

    fn copy_of(name: &str) -> TempDir {
        let (from, to) = (root().join(FIXTURES).join(name), tempfile::tempdir().unwrap());
        for entry in WalkDir::new(&from).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
            let target = to.path().join(entry.path().strip_prefix(&from).unwrap());
            fs::create_dir_all(target.parent().unwrap()).and_then(|()| fs::copy(entry.path(), target)).unwrap();
        }
        to
    }

    fn succeed(folder: &TempDir, args: &[&str]) -> Value {
        common::finish(common::outcore().current_dir(folder).args(args).arg("--json")).json(0)
    }

    /// The stored accumulators of one stretch are merged with new ones of the other.
    #[test]
    fn a_split_reduction_goes_on() {
        let folder = copy_of("split-job");
        // The unfinished output is still empty, and git keeps no empty folder.
        fs::create_dir_all(folder.path().join(".outcore-job-79acbffe3a175f3e")).unwrap();
        let stages = json!([{"parts": 2, "done": 1}, {"parts": 1, "done": 0}]);
        assert_eq!(succeed(&folder, &["job", "status", "job"])["stages"], stages);
        succeed(&folder, &["run", "problem.yaml", "--job", "job"]);
        let variance = |column: i32| {
            let values = (0..8).map(|row| f64::from(3 * row + column).powi(2));
            let mean = values.clone().sum::<f64>() / 8.0;
            (values.map(|value| (value - mean).powi(2)).sum::<f64>() / 8.0) as f32
        };
        assert_eq!(read_zarr::<f32>(folder.path().join("out.zarr")), (vec![3], (0..3).map(variance).collect()));
    }

    #[test]
    fn the_steps_of_a_dataset_go_on() {
        let folder = copy_of("dataset-job");
        let stages = json!([{"parts": 4, "done": 4}, {"parts": 2, "done": 1}]);
        assert_eq!(succeed(&folder, &["job", "status", "job"])["stages"], stages);
        succeed(&folder, &["run", "problem.yaml", "--job", "job"]);
        let moved = (0..48u8).map(|at| f32::from((at + 12) % 48 + 2)).collect();
        assert_eq!(read_zarr::<f32>(folder.path().join("out.zarr/t")), (vec![8, 6], moved));
        assert_eq!(fs::read(folder.path().join("out.zarr/mask/c/0")).unwrap(), [0, 1, 0, 1, 0, 1]);
    }

    #[test]
    fn a_finished_job_stays_so_and_its_group_is_known_as_ours() {
        let folder = copy_of("finished-job");
        assert_eq!(succeed(&folder, &["job", "status", "job"])["finished"], true);
        assert_eq!(succeed(&folder, &["job", "finish", "job"])["measured"]["bytes_written"], 6);
        succeed(&folder, &["run", "problem.yaml", "--set", "variables=t", "--force"]);
        assert_eq!(read_zarr::<f32>(folder.path().join("out.zarr/t")).0, [4, 6]);
    }
}
