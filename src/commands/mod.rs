//! The commands, each written once for every kind.

pub mod batch;
#[cfg(feature = "arrays")]
pub mod calibrate;
#[cfg(feature = "arrays")]
mod dataset;
mod frontier;
#[cfg(feature = "arrays")]
pub mod jobs;
pub mod kinds;
mod library;
mod problem;
mod solve;

pub use library::Problem;
pub use problem::AnyProblem;
