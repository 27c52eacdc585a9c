//! The commands, with an example of each.

use clap::{Parser, Subcommand};

use super::{batch, catalogue, commands, disk_sweep, flags::Format};

const EXAMPLE: &str = "Example:
  outcore new disk-sweep > problem.yaml
  outcore solve problem.yaml

Exit codes: 0 yes, 1 infeasible or rejected, 2 bad input, 3 stopped without an answer, 70 a bug in outcore.";

/// Finds, proves and replays the best way to move data when a job outgrows one memory or one processor.
#[derive(Parser)]
#[command(name = "outcore", version, after_help = EXAMPLE, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Find the best scheme, then replay it
    #[command(after_help = "Example:\n  outcore solve problem.yaml --set 'memory=256 KiB' --out scheme.yaml")]
    Solve(commands::Solve),
    /// Replay anyone's scheme, with no solver
    #[command(after_help = "Example:\n  outcore verify problem.yaml scheme.yaml")]
    Verify(commands::Verify),
    /// Show what more memory buys
    #[command(after_help = "Example:\n  outcore frontier problem.yaml")]
    Frontier(commands::Frontier),
    /// Write the integer program for an outside solver
    #[command(after_help = "Example:\n  outcore export problem.yaml --lp problem.lp")]
    Export(commands::Export),
    /// Solve and verify many problems, on all cores
    #[command(after_help = "Example:\n  outcore batch study.yaml more-problems/ --out results --reports")]
    Batch(batch::Args),
    /// Solve, replay, then do the job on real files
    #[command(after_help = "Example:\n  outcore run heat.yaml --set 'memory=256 MiB'")]
    Run(commands::Run),
    /// Share a run among workers, part by part
    #[cfg(feature = "arrays")]
    #[command(subcommand, after_help = "Example:\n  outcore job new rechunk.yaml /shared/job --set workers=64")]
    Job(super::jobs::Command),
    /// Measure this machine and the storage under a folder
    #[cfg(feature = "arrays")]
    #[command(after_help = "Example:\n  outcore calibrate /data --out machine.yaml")]
    Calibrate(super::calibrate::Calibrate),
    /// Print a commented starter problem
    #[command(after_help = "Example:\n  outcore new disk-sweep | outcore solve -")]
    New(catalogue::KindName),
    /// Write an array to try `run` on
    #[cfg(feature = "arrays")]
    #[command(after_help = "Example:\n  outcore sample plate.npy")]
    Sample(super::sample::Sample),
    /// Print the JSON Schema of a kind's problem files
    #[command(after_help = "Example:\n  outcore schema disk-sweep > disk-sweep.schema.json")]
    Schema(catalogue::KindName),
    /// List the built-in machines
    #[command(after_help = "Example:\n  outcore machines")]
    Machines(Format),
    /// Reproduce the tables of the 1969 report
    #[command(subcommand, after_help = "Example:\n  outcore disk-sweep survey")]
    DiskSweep(disk_sweep::Command),
}
