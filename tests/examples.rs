//! Every example that a user can meet: the problem files, the starters, the manual and `--help`.

mod common;

use std::{
    fs,
    path::{Path, PathBuf},
};

use common::{finish, outcore, root, run, write};
use serde_json::Value;
use walkdir::WalkDir;

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths =
        WalkDir::new(root().join(folder)).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

fn pages() -> Vec<PathBuf> {
    [vec![root().join("README.md")], files("docs", "md")].concat()
}

/// The kinds, each of which has a folder of problems.
fn kinds() -> Vec<String> {
    fs::read_dir(root().join("problems"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

/// The fenced blocks of a page that are in `language`.
fn blocks(page: &Path, language: &str) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let fenced = text.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned())).collect()
}

#[track_caller]
fn solved(problem: &str) -> Value {
    // A terabyte job is planned here; replaying it in full is for the benchmarks.
    let result = run(&["solve", problem, "--max-events", "2e5", "--json"]).json(0);
    // The cut of a job is not proved to be the best.
    let is_job = result.get("stages").is_some();
    assert_eq!(result["status"], if is_job { "feasible" } else { "optimal" }, "{problem}");
    result
}

#[test]
fn every_problem_file_is_solved() {
    let problems = files("problems", "yaml");
    assert!(problems.len() >= kinds().len());
    problems.iter().for_each(|problem| drop(solved(problem.to_str().unwrap())));
}

#[test]
fn every_starter_solves_and_verifies_in_an_empty_folder() {
    for kind in kinds() {
        let folder = tempfile::tempdir().unwrap();
        let problem = write(folder.path(), "problem.yaml", run(&["new", &kind]).stdout);
        let there =
            |args: &[&str]| finish(outcore().current_dir(&folder).args(args).stdin(fs::File::open(&problem).unwrap()));
        let solved = there(&[
            "solve",
            "-",
            "--out",
            "scheme.yaml",
            "--report",
            "report.html",
            "--trace",
            "trace.json",
            "--json",
        ]);
        let result = solved.json(0);
        assert_eq!((&result["kind"], &result["verification"]["verdict"]), (&kind.into(), &"passed".into()));
        for scheme in ["scheme.yaml", &write(folder.path(), "result.json", &solved.stdout)] {
            assert_eq!(
                there(&["verify", "-", scheme, "--json"]).json(0)["objective"]["value"],
                result["objective"]["value"]
            );
        }
    }
}

#[test]
fn every_schema_knows_the_keys_of_its_problem_files() {
    for kind in kinds() {
        let schema = run(&["schema", &kind]).json(0);
        assert_eq!(
            (&schema["properties"]["kind"]["const"], &schema["additionalProperties"]),
            (&kind.as_str().into(), &false.into())
        );
        for problem in files(&format!("problems/{kind}"), "yaml") {
            let fields: serde_yaml::Mapping = serde_yaml::from_str(&fs::read_to_string(&problem).unwrap()).unwrap();
            let keys: Vec<_> = fields.keys().map(|key| key.as_str().unwrap()).collect();
            assert!(keys.iter().all(|key| schema["properties"].get(key).is_some()), "{problem:?}");
            assert!(
                schema["required"].as_array().unwrap().iter().all(|key| keys.contains(&key.as_str().unwrap())),
                "{problem:?}"
            );
        }
    }
}

#[test]
fn the_manuals_problems_solve_and_its_schemes_verify() {
    let folder = tempfile::tempdir().unwrap();
    let mut schemes = 0;
    for page in pages() {
        let mut problem = String::new();
        for block in
            blocks(&page, "yaml").into_iter().filter(|block| block.lines().any(|line| line.starts_with("kind:")))
        {
            assert!(!block.contains("://"), "{page:?}: solving this would contact another host");
            let name = page.file_stem().unwrap().to_str().unwrap();
            if block.lines().any(|line| line.starts_with("scheme:")) {
                run(&["verify", &problem, &write(folder.path(), &format!("{name}-scheme.yaml"), block), "--json"])
                    .json(0);
                schemes += 1;
            } else {
                problem = write(folder.path(), &format!("{name}.yaml"), block);
                solved(&problem);
            }
        }
    }
    assert!(schemes >= kinds().len());
}

#[test]
fn the_manual_shows_real_output() {
    let mut shown = 0;
    for block in pages().iter().flat_map(|page| blocks(page, "console")) {
        let (command, output) = block.split_once('\n').unwrap();
        let args =
            ["$ cargo run --release -- ", "$ outcore "].iter().find_map(|prompt| command.strip_prefix(prompt)).unwrap();
        assert_eq!(run(&args.split(' ').collect::<Vec<_>>()).stdout, output, "{command}");
        shown += 1;
    }
    assert!(shown > 0);
}

#[test]
fn the_manuals_links_lead_somewhere() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains("://")) {
            assert!(page.with_file_name(target).exists(), "{page:?} links to {target}");
        }
    }
}

#[test]
fn every_command_has_an_example() {
    let help = run(&["--help"]).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect();
    assert!(commands.len() >= 10);
    for command in commands {
        assert!(run(&[command, "--help"]).stdout.contains(&format!("Example:\n  outcore {command}")), "{command}");
    }
}
