//! The formula language of `docs/formulas.md`: from text to a [`Graph`] of whole-array expressions, and from
//! that to the stages of a step.

mod filters;
mod graph;
mod lower;
mod options;
mod parser;
#[cfg(test)]
mod tests;
mod tokens;

pub use filters::{FILTERS, filter};
pub use graph::{Expression, Filter, Graph, Id};
pub use lower::Step;
pub use options::{MAX_DEPTH, Nested, Options};
pub use parser::{Names, parse};
pub use tokens::is_name;
