//! What a message costs on one link.

use num_traits::ToPrimitive;

use crate::{
    base::exact::{Exact, PICOS_PER_SECOND, Picos, whole},
    input::cluster::Network,
};

pub struct LinkCost {
    pub latency: Picos,
    /// The time on the wire of one point.
    point_transfer: Exact,
    /// The same ratio in machine words, which are many times quicker, if it fits them.
    short_transfer: Option<(u64, u64)>,
}

impl LinkCost {
    pub fn new(link: &Network, point_bytes: u128) -> Self {
        let point_transfer = whole(point_bytes * PICOS_PER_SECOND) / &link.bandwidth.0;
        let short_transfer = point_transfer.numer().to_u64().zip(point_transfer.denom().to_u64());
        Self { latency: link.latency.picos(), point_transfer, short_transfer }
    }

    /// The time on the wire of a message, to the nearest picosecond.
    pub fn transfer(&self, points: u128) -> Picos {
        match self.short_transfer.zip(u64::try_from(points).ok()) {
            Some(((picos, 1), _)) => points * u128::from(picos),
            Some(((picos, per), _)) => (points * u128::from(picos) + u128::from(per / 2)) / u128::from(per),
            None => (&self.point_transfer * whole(points)).round().to_integer().to_u128().expect("within the limits"),
        }
    }
}
