//! What the tests of the command line share.
#![allow(dead_code, reason = "each test binary uses its own part of this")]

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

/// The binary, run in the repository's root.
pub fn outcore() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_outcore"));
    command.current_dir(root());
    command
}

/// Undoes a `nohup` that the tests themselves may be running under.
#[cfg(unix)]
pub fn heed_hang_up(command: &mut Command) {
    use std::os::unix::process::CommandExt;
    // SAFETY: `signal` may be called between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        });
    }
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// How a command ended.
#[derive(Debug)]
pub struct Ending {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn finish(command: &mut Command) -> Ending {
    ending(command.output().expect("the command starts"))
}

/// Runs the binary with these arguments.
pub fn run(args: &[&str]) -> Ending {
    finish(outcore().args(args))
}

/// Runs the binary with these arguments and this standard input.
pub fn pipe(input: impl Into<Vec<u8>>, args: &[&str]) -> Ending {
    ending(assert_cmd::Command::from_std(outcore()).args(args).write_stdin(input).output().expect("the command starts"))
}

fn ending(output: std::process::Output) -> Ending {
    let text = |bytes| String::from_utf8(bytes).expect("output is UTF-8");
    Ending { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Ending {
    /// The JSON on standard output, given that the exit code is `code`.
    #[track_caller]
    pub fn json(&self, code: i32) -> Value {
        assert_eq!(self.code, Some(code), "{self:#?}");
        serde_json::from_str(&self.stdout).expect("standard output is one JSON document")
    }

    /// Asserts exit 2, nothing on standard output, and a message that holds `cause`.
    #[track_caller]
    pub fn refused(&self, cause: &str) {
        assert_eq!((self.code, self.stdout.as_str()), (Some(2), ""), "{self:#?}");
        assert!(self.stderr.contains(cause), "expected `{cause}` in: {}", self.stderr);
    }
}

/// Writes a file, and returns its path as an argument.
pub fn write(folder: &Path, name: &str, contents: impl AsRef<[u8]>) -> String {
    let path = folder.join(name);
    std::fs::write(&path, contents).expect("the folder is writable");
    path.to_str().expect("test paths are UTF-8").to_owned()
}

/// An outside program on the PATH, or `None` after saying that the test was left out.
pub fn optional_tool(name: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file());
    if found.is_none() {
        left_out(&format!("`{name}` is not installed"));
    }
    found
}

/// Says that the running test is left out. `.ci/run` installs every tool, and there this fails instead.
pub fn left_out(why: &str) {
    assert!(std::env::var_os("OUTCORE_REQUIRE_TOOLS").is_none(), "{why}");
    // Written past the harness, which hides what a passing test prints.
    writeln!(std::io::stderr(), "left out: {}: {why}", std::thread::current().name().unwrap_or("a test")).ok();
}
