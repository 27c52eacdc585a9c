//! The kinds of problem. No kind imports another.
//!
//! To add one: make a folder whose problem type implements `Kind`, list it in `commands/kinds.rs`, and put an
//! example under `problems/`.

#[cfg(feature = "arrays")]
pub mod apply;
pub mod disk_sweep;
pub mod gang;
pub mod halo;
#[cfg(feature = "arrays")]
pub mod matmul;
pub mod padding;
pub mod pipeline;
pub mod placement;
#[cfg(feature = "arrays")]
pub mod rechunk;
#[cfg(feature = "arrays")]
pub mod reduce;
#[cfg(feature = "arrays")]
pub mod stencil;
