//! The kinds of problem. No kind imports another.
//!
//! To add one: make a folder whose problem type implements [`Kind`], list it in [`KINDS`], and put
//! an example under `problems/`.

pub mod disk_sweep;
mod halo;
mod kind;
#[cfg(feature = "arrays")]
pub mod matmul;
mod pipeline;
mod placement;
#[cfg(feature = "arrays")]
mod rechunk;
mod schema;
#[cfg(feature = "arrays")]
pub mod stencil;

pub use kind::{Caps, Execution, Kind, Objective, RunOptions};

use crate::{
    error::Result,
    input::Document,
    job::{Job, Loaded},
};

pub const KINDS: &[Entry] = &[
    Entry::of::<disk_sweep::Problem>(),
    Entry::of::<placement::Problem>(),
    #[cfg(feature = "arrays")]
    Entry::of::<stencil::Problem>(),
    #[cfg(feature = "arrays")]
    Entry::of::<rechunk::Problem>(),
    #[cfg(feature = "arrays")]
    Entry::of::<matmul::Problem>(),
    Entry::of::<pipeline::Problem>(),
    Entry::of::<halo::Problem>(),
];

/// A kind, as found by its name.
pub struct Entry {
    pub name: &'static str,
    pub starter: &'static str,
    pub schema: fn() -> serde_json::Value,
    load: fn(&Document) -> Result<Box<dyn Job>>,
}

impl Entry {
    const fn of<K: Kind>() -> Self {
        Self { name: K::NAME, starter: K::STARTER, schema: schema::of::<K>, load: Loaded::<K>::boxed }
    }
}

/// Reads a problem of the kind that it names.
pub fn load(document: &Document) -> Result<Box<dyn Job>> {
    (document.choice("kind", KINDS, |kind| kind.name)?.load)(document)
}
