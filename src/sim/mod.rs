//! The replays' tools. Nothing here knows a solver: time is an integer, and
//! everything else is counted.

mod log;
mod pool;
mod queue;
mod server;
mod timeline;

pub use log::{Halt, Log, Margin, PassCount, Stop, Violation};
pub use pool::Pool;
pub use queue::Queue;
pub use server::Server;
pub use timeline::{Activity, Clock, Mark, Timeline};

/// A moment of a replay, in the ticks of its [`Clock`].
pub type Tick = u128;
