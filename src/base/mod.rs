//! What every other layer uses: errors, exact numbers, metrics, formatting, budgets, threads and small files.

pub mod budget;
pub mod error;
pub mod exact;
pub mod format;
pub mod memory;
pub mod metrics;
pub mod output;
pub mod secrets;
pub mod threads;
