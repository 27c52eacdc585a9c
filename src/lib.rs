//! Finds the best way to move data when a job does not fit one memory or one processor.
//!
//! A [`Problem`] is work, a machine and an objective, written in YAML. Solving it finds the best
//! *scheme* of a named family and proves it so. Then a discrete-event *replay*, which works out
//! no amount as the solver does, runs the scheme and counts what it costs. For arrays,
//! [`Problem::run`] then does the job on real files.
//!
//! The library changes no state of the process, and leaves no thread behind.
//!
//! ```
//! use outcore::{Options, Problem, Status, Verdict};
//!
//! let problem = Problem::from_yaml(
//!     "{kind: disk-sweep, shape: [480, 560], variables: 5, depth: 2, kernel_time: 7.5}",
//! )?;
//! let best = problem.solve(&Options::default())?;
//! assert_eq!(best.status(), Status::Optimal);
//! assert_eq!(format!("{:.2}", best.objective().unwrap()), "35.85");
//!
//! // Anyone's scheme can be replayed, with no solver involved.
//! let check = problem.verify(&best.scheme_yaml().unwrap(), &Options::default())?;
//! assert_eq!(check.verdict(), Some(Verdict::Passed));
//! # Ok::<(), outcore::Error>(())
//! ```

#![cfg_attr(
    not(feature = "arrays"),
    allow(dead_code, unused_imports, reason = "some tools serve only the array kinds")
)]

#[cfg(feature = "arrays")]
mod arrays;
mod base;
mod cli;
mod commands;
#[cfg(feature = "arrays")]
#[doc(hidden)]
pub mod embed;
mod engine;
mod input;
mod kind;
mod kinds;
mod report;
mod sim;
#[cfg(feature = "arrays")]
mod storage;

pub use base::{budget::Progress, error::Error};
#[doc(hidden)]
pub use cli::command_line;
pub use commands::Problem;
pub use engine::{Engine, Reason};
pub use kind::{Options, RunOptions};
pub use report::{Outcome, Status, Verdict};
pub use sim::Violation;
