//! One result value, and its renderings.

mod clip;
mod figure;
mod frontier;
pub mod html;
mod lanes;
mod outcome;
pub mod svg;
pub mod text;
pub mod trace;
mod verification;

pub use figure::{Block, Code, Figure, Grid, Line, Matrix, Plot, RingSlot, Scale, Split, Table};
pub use frontier::{Frontier, Point};
pub use outcome::{Objective, Outcome, RESULT_KEYS, Score, Status, Subject};
pub use verification::{Verdict, Verification};
