//! From files to typed values, with errors that point at a line.
//!
//! A file becomes a tree whose scalars are still text ([`yaml`]). Overrides and machines are merged
//! into the tree, and only then does each field's type say what its text means ([`typed`]). So
//! `"8"`, `8` and `8e0` are one count, and a task named `1.10` keeps its name.

mod choices;
pub mod cluster;
mod document;
mod element_type;
mod machine;
mod shaped;
mod spelling;
mod text;
mod typed;
mod units;
mod yaml;

pub use choices::{Choice, WrittenChoices};
pub use document::{Document, FORMAT_VERSION};
pub use element_type::ElementType;
pub use machine::MACHINES;
#[cfg(feature = "arrays")]
pub use machine::overlay;
pub use shaped::{Count, Never, OneOrMany, Shaped};
pub use spelling::{alternatives, choose};
pub use text::{decode_with, read_text_with};
pub use typed::from_tree;
pub use units::{Bytes, Decimal, Rate, Seconds, parse_count};
