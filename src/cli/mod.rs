//! The command line: arguments, printing and exit codes. Nothing else prints or exits.

mod args;
mod batch;
#[cfg(feature = "arrays")]
mod calibrate;
mod catalogue;
mod commands;
mod disk_sweep;
mod flags;
#[cfg(feature = "arrays")]
mod jobs;
#[cfg(feature = "arrays")]
mod process;
mod progress;
#[cfg(feature = "arrays")]
mod sample;
mod signals;
mod terminal;

use std::{ffi::OsString, process::ExitCode, sync::OnceLock};

use args::{Cli, Command};
use clap::Parser;

use crate::base::{error::Result, memory};

/// A host's size is rounded up to this, so that the same problem gives the same scheme.
const HOST_STEP: u64 = 8 << 20;
/// Where the system does not tell, a host is taken to be this large.
const USUAL_HOST_BYTES: u64 = 24 << 20;

/// The memory of the program that the command runs inside, if there is one. A cap covers that too.
static HOST_BYTES: OnceLock<u64> = OnceLock::new();

/// The whole of the `outcore` binary. It is not part of the library's interface.
pub fn command_line() -> ExitCode {
    ExitCode::from(exit_code_of(Cli::parse()))
}

/// The same inside another program, such as an interpreter, which does nothing else from then on.
pub fn command_line_in_host(arguments: Vec<OsString>) -> u8 {
    HOST_BYTES.get_or_init(|| memory::resident_bytes().unwrap_or(USUAL_HOST_BYTES).next_multiple_of(HOST_STEP));
    exit_code_of(Cli::parse_from(arguments))
}

fn exit_code_of(cli: Cli) -> u8 {
    #[cfg(feature = "arrays")]
    process::prepare();
    // The panic's own message is already on standard error.
    let code = std::panic::catch_unwind(|| {
        dispatch(cli.command).unwrap_or_else(|error| {
            signals::never_exit_early();
            terminal::print_error(&error);
            error.exit_code()
        })
    });
    code.unwrap_or(70)
}

fn dispatch(command: Command) -> Result<u8> {
    signals::watch(progress::tick)?;
    match command {
        Command::Solve(args) => commands::solve(&args),
        Command::Verify(args) => commands::verify(&args),
        Command::Frontier(args) => commands::frontier(&args),
        Command::Export(args) => commands::export(&args),
        Command::Batch(args) => batch::run(&args),
        Command::Run(args) => commands::run(&args),
        #[cfg(feature = "arrays")]
        Command::Job(command) => jobs::run(command),
        #[cfg(feature = "arrays")]
        Command::Calibrate(args) => calibrate::run(&args),
        Command::New(kind) => catalogue::new(&kind),
        #[cfg(feature = "arrays")]
        Command::Sample(args) => sample::run(&args),
        Command::Schema(kind) => catalogue::schema(&kind),
        Command::Machines(format) => catalogue::machines(format),
        Command::DiskSweep(command) => disk_sweep::run(command),
    }
}
