//! What the solver and the replay share about time: the kinds of amount, their prices, and the rule that makes a
//! pass's time of its totals. Each side works out the amounts for itself.
//!
//! The replay's simulation uses the prices and not the rule, and so is a check on it.

pub mod overlap;
pub mod prices;
mod rounds;
pub mod traffic;

pub use overlap::Load;
pub use prices::Prices;
pub use rounds::{Parts, Rounds};
pub use traffic::{Flow, Moved, Traffic, Way};
