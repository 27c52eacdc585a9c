//! The amounts that transfers are charged for. Sums and multiples saturate.

use std::{
    iter::Sum,
    ops::{Add, Index, IndexMut, Mul},
};

use itertools::izip;

use crate::arrays::{ArrayJob, Layout, steps::Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Read,
    Write,
}

/// What some transfers of one array come to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moved {
    /// Decoded, and in the type that they have on disk.
    pub bytes: u128,
    pub requests: u128,
    pub files: u128,
    /// The chunks or, of a flat file, the requests. They go through the device and the codec one by one.
    pub pieces: u128,
}

/// Amounts with different prices are counted apart. Shrunk bytes are those to which `compression_ratio` applies.
#[derive(Clone, Copy)]
pub(super) enum Meter {
    DiskBytes,
    ShrunkDiskBytes,
    RemoteBytes,
    ShrunkRemoteBytes,
    DiskRequests,
    RemoteRequests,
    Files,
    Pieces,
    Coded,
    Converted,
    Staged,
}

const METERS: usize = Meter::Staged as usize + 1;

/// The transfers in one direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flow([u128; METERS]);

impl Flow {
    pub fn of(job: &ArrayJob, store: Store, layout: &Layout, moved: Moved) -> Self {
        let mut flow = Self::default();
        let is_remote = job.is_remote(store);
        let bytes = match (is_remote, job.is_shrunk(store)) {
            (false, false) => Meter::DiskBytes,
            (false, true) => Meter::ShrunkDiskBytes,
            (true, false) => Meter::RemoteBytes,
            (true, true) => Meter::ShrunkRemoteBytes,
        };
        flow[bytes] = moved.bytes;
        flow[Meter::Pieces] = moved.pieces;
        if is_remote {
            flow[Meter::RemoteRequests] = moved.requests;
        } else {
            flow[Meter::DiskRequests] = moved.requests;
            flow[Meter::Files] = moved.files;
        }
        if layout.compressed {
            flow[Meter::Coded] = moved.bytes;
        }
        if layout.converted_itemsize.is_some() {
            flow[Meter::Converted] = moved.bytes;
        } else if layout.compressed || has_strided_chunks(layout) {
            flow[Meter::Staged] = moved.bytes;
        }
        flow
    }

    pub fn bytes(&self) -> u128 {
        self.0[..Meter::DiskRequests as usize].iter().copied().fold(0, u128::saturating_add)
    }

    pub(super) fn shrunk_bytes(&self) -> u128 {
        self[Meter::ShrunkDiskBytes].saturating_add(self[Meter::ShrunkRemoteBytes])
    }

    /// What the bytes come to in storage.
    pub fn stored_bytes(&self, job: &ArrayJob) -> u128 {
        (self.bytes() - self.shrunk_bytes()).saturating_add(job.shrunk_bytes(self.shrunk_bytes()))
    }

    pub fn requests(&self) -> u128 {
        self[Meter::DiskRequests].saturating_add(self[Meter::RemoteRequests])
    }

    /// The requests and the files alone.
    pub fn without_bytes(self) -> Self {
        let mut flow = Self::default();
        for meter in [Meter::DiskRequests, Meter::RemoteRequests, Meter::Files, Meter::Pieces] {
            flow[meter] = self[meter];
        }
        flow
    }

    /// The bytes alone.
    pub fn without_requests(self) -> Self {
        self.combine(self.without_bytes(), |all, requests| all - requests)
    }

    /// The same in pieces so small that none waits for another, which can only be quicker.
    pub fn finely_cut(mut self) -> Self {
        self[Meter::Pieces] = u128::MAX;
        self
    }

    fn combine(mut self, other: Self, by: impl Fn(u128, u128) -> u128) -> Self {
        izip!(&mut self.0, other.0).for_each(|(own, other)| *own = by(*own, other));
        self
    }
}

/// Whether a chunk is not one unbroken stretch of the array in C order, so that it is copied on its way.
fn has_strided_chunks(layout: &Layout) -> bool {
    let sides = izip!(layout.chunks.iter().flatten(), &layout.shape);
    sides.skip_while(|&(&side, _)| side == 1).skip(1).any(|(side, length)| side != length)
}

impl Index<Meter> for Flow {
    type Output = u128;

    fn index(&self, meter: Meter) -> &u128 {
        &self.0[meter as usize]
    }
}

impl IndexMut<Meter> for Flow {
    fn index_mut(&mut self, meter: Meter) -> &mut u128 {
        &mut self.0[meter as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub read: Flow,
    pub written: Flow,
}

impl Traffic {
    pub fn one_way(way: Way, flow: Flow) -> Self {
        match way {
            Way::Read => Self { read: flow, written: Flow::default() },
            Way::Write => Self { read: Flow::default(), written: flow },
        }
    }

    pub fn bytes(&self) -> u128 {
        self.read.bytes().saturating_add(self.written.bytes())
    }

    pub fn requests(&self) -> u128 {
        self.read.requests().saturating_add(self.written.requests())
    }

    pub fn without_bytes(self) -> Self {
        Self { read: self.read.without_bytes(), written: self.written.without_bytes() }
    }

    pub fn without_requests(self) -> Self {
        Self { read: self.read.without_requests(), written: self.written.without_requests() }
    }

    fn combine(self, other: Self, by: impl Fn(u128, u128) -> u128) -> Self {
        Self { read: self.read.combine(other.read, &by), written: self.written.combine(other.written, &by) }
    }
}

impl Add for Traffic {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u128::saturating_add)
    }
}

impl Mul<u128> for Traffic {
    type Output = Self;

    fn mul(self, times: u128) -> Self {
        self.combine(self, |amount, _| amount.saturating_mul(times))
    }
}

impl Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}
