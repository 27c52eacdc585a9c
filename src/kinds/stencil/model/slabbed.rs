//! A tiling with slabs of one thickness, for which only the number of buffers is yet to be chosen.

use itertools::izip;

use super::Tiled;
use crate::{
    arrays::model::{Load, Rounds, Totals},
    base::exact::Picos,
};

pub struct Slabbed<'a> {
    pub(super) tiled: &'a Tiled<'a>,
    /// For each kind of pass. The loads lack their memory, and the rounds their buffers.
    pub(super) each: Vec<(Load, Rounds, Memory)>,
}

/// The bytes that a pass takes beside the reserve.
#[derive(Clone, Copy)]
pub struct Memory {
    pub fixed: u128,
    pub for_each_buffer: u128,
}

impl Memory {
    pub fn with(self, buffers: u64) -> u128 {
        self.fixed.saturating_add(self.for_each_buffer.saturating_mul(buffers.into()))
    }
}

impl Slabbed<'_> {
    pub fn buffer_bytes(&self, buffers: u64) -> u128 {
        self.each.iter().map(|(_, _, memory)| memory.with(buffers)).max().unwrap_or(0)
    }

    /// A lower bound on the time with any buffers, and with any thinner slabs.
    pub fn least_time(&self) -> Picos {
        let prices = &self.tiled.model.costs.prices;
        let times = izip!(self.tiled.passes, &self.each)
            .map(|(passes, (load, rounds, _))| prices.busiest(load, rounds).saturating_mul(passes.count.into()));
        times.fold(0, Picos::saturating_add)
    }

    /// All but the scratch.
    pub fn totals(&self, buffers: u64) -> Totals {
        let alike = izip!(self.tiled.passes, &self.each).map(|(passes, &(load, rounds, memory))| {
            let load = Load { memory: memory.with(buffers), ..load };
            self.tiled.model.costs.one_pass(&load, &Rounds { buffers, ..rounds }).times(passes.count)
        });
        alike.fold(Totals::default(), Totals::then)
    }
}
