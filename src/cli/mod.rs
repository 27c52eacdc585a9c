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
mod process;
mod progress;
mod signals;
mod terminal;

use std::process::ExitCode;

use args::{Cli, Command};
use clap::Parser;

use crate::base::error::Result;

/// The whole of the `outcore` binary. It is not part of the library's interface.
pub fn command_line() -> ExitCode {
    let cli = Cli::parse();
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
    ExitCode::from(code.unwrap_or(70))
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
        Command::Calibrate(args) => calibrate::run(&args),
        Command::New(kind) => catalogue::new(&kind),
        Command::Schema(kind) => catalogue::schema(&kind),
        Command::Machines(format) => catalogue::machines(format),
        Command::DiskSweep(command) => disk_sweep::run(command),
    }
}
