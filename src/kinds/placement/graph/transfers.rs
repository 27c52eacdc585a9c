//! The time that an edge of a given size takes between machines.

use num_bigint::BigInt;
use num_traits::ToPrimitive;

use super::MAX_SECONDS;
use crate::{
    base::exact::{PICOS_PER_SECOND, Picos, whole},
    input::cluster::Network,
};

/// A network's latency and time per byte, in picoseconds over one denominator. Reducing a ratio for each
/// edge would take seconds on a large graph.
pub struct Transfers {
    latency: BigInt,
    per_byte: BigInt,
    denominator: BigInt,
}

impl Transfers {
    pub fn new(network: &Network) -> Self {
        let latency = &network.latency.0 * whole(PICOS_PER_SECOND);
        let per_byte = whole(PICOS_PER_SECOND) / &network.bandwidth.0;
        Self {
            latency: latency.numer() * per_byte.denom(),
            per_byte: per_byte.numer() * latency.denom(),
            denominator: latency.denom() * per_byte.denom(),
        }
    }

    /// latency + size / bandwidth, to the nearest picosecond.
    pub fn time(&self, size: u64) -> Result<Picos, String> {
        let rounded: BigInt = (&self.latency + &self.per_byte * size + &self.denominator / 2) / &self.denominator;
        let time = rounded.to_u128().filter(|&time| time <= Picos::from(MAX_SECONDS) * PICOS_PER_SECOND);
        time.ok_or_else(|| "the transfer takes longer than the limit of 1e12 s".into())
    }
}
