//! The layers, and the line between the solver and the replay. `docs/architecture.md` gives the reasons.

use std::{fs, iter::Peekable, path::Path};

use itertools::Itertools;
use walkdir::WalkDir;

/// A module may import from earlier lines only.
const LAYERS: &[&[&str]] = &[
    &["base"],
    &["input"],
    &["engine", "sim"],
    &["report"],
    &["kind"],
    &["storage"],
    &["arrays"],
    &["kinds"],
    &["commands"],
    &["cli"],
    &["embed"],
];

/// All that any replay, or the steps that it reads, may import. `KIND` is its own kind, and `arrays::*` the
/// facts that `arrays/mod.rs` exports: boxes, layouts, the machine's prices and the size of a buffer.
const FOR_EVERY_REPLAY: &[&str] = &[
    "base::exact",
    "base::format",
    "base::metrics::Metrics",
    "sim",
    "arrays::replay",
    "arrays::steps",
    "arrays::timing",
    "arrays::turn::problem",
    "arrays::turn::replay",
    "arrays::turn::steps",
    "arrays::*",
    "KIND::problem",
    "KIND::replay",
    "KIND::steps",
];

/// The further facts that one replay shares with its solver.
const SHARED_FACTS: &[&str] = &[
    // The input's own structure.
    "kinds::matmul::axes",
    "kinds::placement::graph",
    "kinds::stencil::program",
    "kinds::stencil::scheme",
    "kinds::stencil::stage::Sides",
    // Where a scheme puts things.
    "kinds::halo::decomposition",
    "kinds::stencil::route",
    "kinds::stencil::segment",
    "arrays::turn::scratch",
    // The program's own needs, which only real runs check.
    "kinds::matmul::kernel",
    "kinds::stencil::window",
    // The picture of a track, which is drawn from the steps.
    "report::Plot",
    "report::RingSlot",
];

/// A source file, less its tests.
struct Module {
    path: Vec<String>,
    /// The items that it names in this crate, each from the root.
    imports: Vec<String>,
    code: Vec<String>,
}

impl Module {
    fn name(&self) -> String {
        self.path.join("::")
    }

    /// The kind that it belongs to, as `kinds::NAME`.
    fn kind(&self) -> Option<String> {
        (self.path.len() > 1 && self.path[0] == "kinds").then(|| self.path[..2].join("::"))
    }

    fn is_replay(&self) -> bool {
        self.path[0] == "sim"
            || (["arrays", "kinds"].contains(&&*self.path[0])
                && self.path.iter().any(|part| part == "replay" || part == "steps"))
    }
}

fn modules() -> Vec<Module> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = WalkDir::new(&source).min_depth(2).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |file: &Path| {
        let relative = file.strip_prefix(&source).unwrap().with_extension("");
        let path = relative.iter().map(|part| part.to_str().unwrap().to_owned()).filter(|part| part != "mod");
        parse(path.collect(), &fs::read_to_string(file).unwrap())
    };
    let modules = files.filter(|file| file.extension().is_some_and(|ending| ending == "rs")).map(|file| read(&file));
    modules.filter(|module| !module.path.iter().any(|part| part == "tests")).collect()
}

fn parse(path: Vec<String>, text: &str) -> Module {
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    let text = lines.filter(|line| !line.trim_start().starts_with("//")).join("\n");
    let mut code = Vec::new();
    for (is_word, run) in &text.chars().chunk_by(|c| c.is_alphanumeric() || *c == '_') {
        match is_word {
            true => code.push(run.collect::<String>()),
            false => code.extend(run.filter(|c| !c.is_whitespace()).map(String::from)),
        }
    }
    let mut imports = Vec::new();
    let mut tokens = code.iter().map(String::as_str).peekable();
    while let Some(token) = tokens.next() {
        if tokens.peek() == Some(&":") {
            match token {
                "crate" => follow(Vec::new(), &mut tokens, &mut imports),
                "super" => follow(path[..path.len() - 1].to_vec(), &mut tokens, &mut imports),
                _ => {}
            }
        }
    }
    Module { path, imports, code }
}

/// Reads the rest of a path such as `::a::{b, c::d}`, and adds each item that it names.
fn follow<'a>(mut path: Vec<String>, tokens: &mut Peekable<impl Iterator<Item = &'a str>>, found: &mut Vec<String>) {
    loop {
        while tokens.next_if_eq(&":").is_some() {}
        match tokens.next() {
            Some("{") => {
                while tokens.next_if_eq(&"}").is_none() {
                    follow(path.clone(), tokens, found);
                    while tokens.next_if(|token| ![",", "}"].contains(token)).is_some() {}
                    tokens.next_if_eq(&",");
                }
                return;
            }
            Some("super") => drop(path.pop()),
            Some("self" | "<") | None => {}
            Some(name) => path.push(name.into()),
        }
        if tokens.peek() != Some(&":") {
            return found.push(path.join("::"));
        }
    }
}

fn is_within(item: &str, module: &str) -> bool {
    item.strip_prefix(module).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

/// The imports that a rule forbids, in words.
fn breaches(forbids: impl Fn(&Module, &str) -> bool) -> Vec<String> {
    let mut found = Vec::new();
    for module in modules() {
        let forbidden = module.imports.iter().filter(|item| forbids(&module, item));
        found.extend(forbidden.map(|item| format!("{} imports {item}", module.name())));
    }
    found
}

const NONE: [&str; 0] = [];

#[test]
fn imports_are_found_however_they_are_written() {
    let text =
        "use crate::{a::{self, B as C}, d::*};\n// crate::e\nuse super::super::f;\nfn g() { crate::h::i::<u8>() }";
    let module = parse(["x", "y", "z"].map(String::from).to_vec(), text);
    assert_eq!(module.imports, ["a", "a::B", "d::*", "x::f", "h::i"]);
}

#[test]
fn imports_go_one_way() {
    let layer = |item: &str| {
        let found = LAYERS.iter().position(|names| names.iter().any(|name| is_within(item, name)));
        found.unwrap_or_else(|| panic!("{item} is in no layer"))
    };
    let forbids =
        |module: &Module, item: &str| !is_within(item, &module.path[0]) && layer(item) >= layer(&module.path[0]);
    assert_eq!(breaches(forbids), NONE);

    let top = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap().map(Result::unwrap);
    let loose = top.filter(|entry| entry.path().is_file()).map(|entry| entry.file_name()).sorted().collect_vec();
    assert_eq!(loose, ["lib.rs", "main.rs"]);
}

#[test]
fn no_kind_imports_another() {
    let forbids = |module: &Module, item: &str| {
        is_within(item, "kinds") && module.kind().is_some_and(|own| !is_within(item, &own))
    };
    assert_eq!(breaches(forbids), NONE);
}

#[test]
fn a_replay_imports_only_what_is_listed() {
    assert!(modules().iter().filter(|module| module.is_replay()).count() > 20);
    let forbids = |module: &Module, item: &str| {
        let kind = module.kind().unwrap_or_default();
        let mut allowed = FOR_EVERY_REPLAY.iter().chain(SHARED_FACTS).map(|name| name.replace("KIND", &kind));
        let is_array_fact = item.strip_prefix("arrays::").is_some_and(|name| !name.contains("::") && name != "model");
        let item = if is_array_fact { "arrays::*" } else { item };
        module.is_replay() && !allowed.any(|name| is_within(item, &name))
    };
    assert_eq!(breaches(forbids), NONE);
}

/// The simulation is the check on the formula for a pass's time.
#[test]
fn the_simulation_knows_nothing_of_the_formula() {
    let simulation = modules().into_iter().find(|module| module.name() == "arrays::replay::simulation").unwrap();
    let allowed = ["sim", "arrays::replay::resource", "arrays::timing::traffic::Way"]
        .into_iter()
        .chain(["arrays::timing::prices::Busy", "arrays::timing::prices::Demand"]);
    let is_allowed = |item: &String| allowed.clone().any(|name| is_within(item, name));
    assert!(simulation.imports.iter().all(is_allowed), "{:?}", simulation.imports);
}

/// A method needs no import, so a replay could call it unseen.
#[test]
fn no_solver_adds_methods_to_the_problem_or_the_scheme() {
    let solver_side = ["model", "search", "milp", "family", "diagnose", "baselines"];
    let adds_methods = |module: &Module| {
        module.path.iter().any(|part| solver_side.contains(&part.as_str()))
            && module
                .code
                .windows(2)
                .any(|pair| pair[0] == "impl" && ["Problem", "Scheme", "Turn"].contains(&&*pair[1]))
    };
    assert_eq!(modules().iter().filter(|module| adds_methods(module)).map(Module::name).collect_vec(), NONE);
}

#[test]
fn only_the_command_line_touches_the_state_of_the_process() {
    let calls = ["signal_hook", "sigaction", "SIG_IGN", "mallopt", "build_global", "set_hook", "println", "eprintln"];
    let touches = |module: &Module| module.path[0] != "cli" && module.code.iter().any(|word| calls.contains(&&**word));
    assert_eq!(modules().iter().filter(|module| touches(module)).map(Module::name).collect_vec(), NONE);
}
