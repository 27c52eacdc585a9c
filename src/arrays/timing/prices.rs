//! The one table of prices: how long each amount keeps each part of the machine busy.

use super::traffic::{Flow, Meter, Traffic, Way};
use crate::{
    arrays::{ArrayJob, per_second},
    base::exact::{PICOS_PER_SECOND, Picos, whole},
    input::Rate,
};

const PAGE_BYTES: u128 = 4096;

/// The time for an amount at a rate, rounded up.
pub fn picos(amount: u128, per_second: u128) -> Picos {
    match amount.checked_mul(PICOS_PER_SECOND) {
        Some(0) => 0,
        Some(scaled) => scaled.div_ceil(per_second),
        None => (whole(amount) * whole(PICOS_PER_SECOND) / whole(per_second))
            .ceil()
            .to_integer()
            .try_into()
            .unwrap_or(Picos::MAX),
    }
}

/// What some transfers in one direction ask of the machine.
#[derive(Clone, Copy, Default)]
pub struct Demand {
    /// The latency of the requests, with a lane for each that can be in flight.
    pub waiting: Busy,
    pub disk: Busy,
    /// The link to an object store, which has a bandwidth of its own each way.
    pub link: Busy,
    pub cores: Busy,
    pub pieces: u128,
}

/// The time that a part of the machine takes with all of its lanes at work. One piece can use only one lane.
#[derive(Clone, Copy, Default)]
pub struct Busy {
    pub time: Picos,
    pub lanes: u64,
}

/// A disk, or an object store.
struct Device {
    /// For reading and for writing: plain bytes a second, and shrunk ones.
    bandwidths: [[u128; 2]; 2],
    latency: Picos,
    in_flight: u64,
}

impl Device {
    fn new(job: &ArrayJob, bandwidths: [&Rate; 2], latency: Picos, in_flight: u64) -> Self {
        Self { bandwidths: bandwidths.map(|rate| [per_second(rate), job.shrunk_rate(rate)]), latency, in_flight }
    }

    fn moving(&self, way: Way, plain: u128, shrunk: u128) -> Picos {
        let [plain_rate, shrunk_rate] = self.bandwidths[way as usize];
        picos(plain, plain_rate).saturating_add(picos(shrunk, shrunk_rate))
    }

    fn waiting(&self, requests: u128) -> Picos {
        shared(requests.saturating_mul(self.latency), self.in_flight)
    }
}

/// A job's figures as integers.
pub struct Prices {
    disk: Device,
    store: Device,
    disk_request: Picos,
    disk_file: Picos,
    cores: u64,
    /// The cores that can have a workspace.
    coding_cores: u64,
    /// These rates are the whole machine's. The first is for decoding and for encoding.
    coding: [u128; 2],
    converting: u128,
    staging: u128,
    core_request: Picos,
    core_file: Picos,
    core_page: Picos,
    compression_ratio: f64,
    step: Picos,
    page: Picos,
    /// From when a transfer's buffer is free until the transfer is under way.
    pub handover: Picos,
    /// Before a run's first pass, and after its last.
    pub start: Picos,
    pub sync: Picos,
}

impl Prices {
    pub fn new(job: &ArrayJob) -> Self {
        let machine = &job.machine;
        let (disk, store, core, overhead) = (&machine.disk, &machine.store, &machine.core, &machine.overhead);
        let (cores, coding_cores) = (job.cores(), job.coding_cores());
        Self {
            disk: Device::new(job, [&disk.read, &disk.write], disk.latency.picos(), disk.in_flight.0),
            store: Device::new(job, [&store.read, &store.write], store.latency.picos(), job.in_flight),
            disk_request: disk.request.picos(),
            disk_file: disk.file.picos(),
            cores,
            coding_cores,
            coding: [&core.decode, &core.encode].map(|rate| per_second(rate) * u128::from(coding_cores)),
            converting: per_second(&core.copy) * u128::from(cores),
            staging: per_second(&core.staging) * u128::from(cores),
            core_request: core.request.picos(),
            core_file: core.file.picos(),
            core_page: core.page.picos(),
            compression_ratio: job.compression_ratio(),
            step: overhead.step.picos(),
            page: overhead.page.picos(),
            handover: overhead.handover.picos(),
            start: overhead.start.picos(),
            sync: overhead.sync.picos(),
        }
    }

    /// The demand of a flow that takes so many steps.
    pub fn demand(&self, way: Way, flow: &Flow, steps: u128) -> Demand {
        let stepping = steps.saturating_mul(self.step);
        let is_local = flow[Meter::RemoteBytes] == 0 && flow[Meter::ShrunkRemoteBytes] == 0;
        let (on_disk, on_link) = if is_local { (stepping, 0) } else { (0, stepping) };
        let waiting =
            sum([self.disk.waiting(flow[Meter::DiskRequests]), self.store.waiting(flow[Meter::RemoteRequests])]);
        let link = self.store.moving(way, flow[Meter::RemoteBytes], flow[Meter::ShrunkRemoteBytes]);
        Demand {
            waiting: Busy { time: waiting, lanes: if is_local { self.disk.in_flight } else { self.store.in_flight } },
            disk: Busy { time: sum([self.on_disk(way, flow), on_disk]), lanes: 1 },
            link: Busy { time: sum([link, on_link]), lanes: 1 },
            cores: Busy {
                time: sum([self.on_cores(way, flow), shared(stepping, self.cores)]),
                lanes: if flow[Meter::Coded] > 0 { self.coding_cores } else { self.cores },
            },
            pieces: flow[Meter::Pieces],
        }
    }

    /// The local disk's time.
    pub fn disk(&self, traffic: &Traffic) -> Picos {
        sum([self.on_disk(Way::Read, &traffic.read), self.on_disk(Way::Write, &traffic.written)])
    }

    /// The time of whichever is busiest of the disk, a store's link and the requests in flight.
    pub fn storage(&self, traffic: &Traffic) -> Picos {
        busiest(&self.demand(Way::Read, &traffic.read, 0), &self.demand(Way::Write, &traffic.written, 0))
    }

    /// The cores' part in transfers: codecs, copies and calls to the system.
    pub fn cores(&self, traffic: &Traffic) -> Picos {
        sum([self.on_cores(Way::Read, &traffic.read), self.on_cores(Way::Write, &traffic.written)])
    }

    /// The time to get a pass's memory from the system.
    pub fn allocating(&self, bytes: u128) -> Picos {
        bytes.div_ceil(PAGE_BYTES).saturating_mul(self.page)
    }

    fn on_disk(&self, way: Way, flow: &Flow) -> Picos {
        sum([
            self.disk.moving(way, flow[Meter::DiskBytes], flow[Meter::ShrunkDiskBytes]),
            flow[Meter::DiskRequests].saturating_mul(self.disk_request),
            flow[Meter::Files].saturating_mul(self.disk_file),
        ])
    }

    fn on_cores(&self, way: Way, flow: &Flow) -> Picos {
        let shrunk = flow.shrunk_bytes();
        let stored = (flow.bytes() - shrunk) as f64 + shrunk as f64 / self.compression_ratio;
        let calls = [
            flow.requests().saturating_mul(self.core_request),
            flow[Meter::Files].saturating_mul(self.core_file),
            (stored / PAGE_BYTES as f64 * self.core_page as f64) as Picos,
        ];
        sum([
            picos(flow[Meter::Coded], self.coding[way as usize]),
            picos(flow[Meter::Converted], self.converting),
            picos(flow[Meter::Staged], self.staging),
            shared(sum(calls), self.cores),
        ])
    }
}

/// The time of the busiest part of the machine other than the cores.
pub(super) fn busiest(reads: &Demand, writes: &Demand) -> Picos {
    let apart = [reads.waiting, reads.link, writes.waiting, writes.link];
    apart.iter().map(|busy| busy.time).fold(sum([reads.disk.time, writes.disk.time]), Picos::max)
}

pub(super) fn sum<const N: usize>(times: [Picos; N]) -> Picos {
    times.into_iter().fold(0, Picos::saturating_add)
}

fn shared(time: Picos, lanes: u64) -> Picos {
    if time == 0 { 0 } else { time.div_ceil(lanes.into()) }
}
