//! What is measured of a machine and one of its file systems, whatever the job.

use std::{path::Path, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{cores, disk};
use crate::{
    base::{
        budget::{Budget, Progress},
        error::Result,
        threads,
    },
    storage::StagedOutput,
};

/// How much time, memory and disk a measurement takes.
#[derive(Clone, Copy)]
pub struct Effort {
    pub(super) rounds: usize,
    /// No test in a round starts anything new after this long.
    pub(super) time_limit: Duration,
    /// The bytes of one of the two test files.
    pub(super) file_bytes: u64,
    /// The bytes of all the buffers together.
    pub(super) memory: u64,
}

impl Effort {
    pub const THOROUGH: Self =
        Self { rounds: 5, time_limit: Duration::from_millis(300), file_bytes: 1 << 30, memory: 64 << 20 };

    /// A few seconds, in no more memory than a job with this cap may take.
    pub(super) fn within(cap: u64) -> Self {
        let memory = if cap >= 96 << 20 { 64 << 20 } else { 4 << 20 };
        Self { rounds: 3, time_limit: Duration::from_millis(120), file_bytes: 512 << 20, memory }
    }
}

/// In bytes a second, and seconds.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Figures {
    pub cores: usize,
    disk: disk::Figures,
    copy: f64,
    staging: f64,
    /// To get a page of new memory.
    page: f64,
}

impl Figures {
    /// Measures this machine and the storage under `folder`, which is left as it was. Reports `share` of the progress.
    pub fn measure(folder: &Path, effort: Effort, budget: &Budget, share: f64) -> Result<Self> {
        let page = cores::page_time(effort)?;
        let disk = disk::measure(&StagedOutput::begin(folder)?, effort, budget, |done| {
            budget.report(Progress::Run { done: done * share });
            budget.check_interrupt()
        })?;
        let [copy, staging] = [cores::transposing, cores::by_rows].map(|copy| cores::copy_rate(effort, copy));
        Ok(Self { cores: threads::host_cores().min(1024), disk, copy: copy?, staging: staging?, page })
    }

    /// Whether they could have been measured. A file that was kept may have been damaged.
    pub(super) fn are_possible(&self) -> bool {
        let disk::Figures { read, write, together, request, file, latency, core_request, core_file, core_page } =
            self.disk;
        let (rates, times) = (
            [read, write, self.copy, self.staging],
            [request, file, latency, core_request, core_file, core_page, self.page],
        );
        rates.iter().all(|rate| (1e3..1e14).contains(rate))
            && times.iter().all(|time| (0.0..1e3).contains(time))
            && (0.01..100.0).contains(&together)
            && (1..=1024).contains(&self.cores)
    }

    /// The figures as a machine file has them, for a job that reads and writes at once for this share of its time.
    pub fn layer(&self, at_once: f64) -> Value {
        let disk = &self.disk;
        let rate = |bytes: f64| format!("{:.3} MB/s", bytes / 1e6);
        let time = |seconds: f64| format!("{:.3} us", seconds * 1e6);
        let bandwidth = |alone: f64| rate(disk.without_requests(alone / (1.0 + (disk.together - 1.0) * at_once)));
        json!({
            "cores": self.cores.to_string(),
            "disk": {
                "read": bandwidth(disk.read),
                "write": bandwidth(disk.write),
                "request": time(disk.request),
                "file": time(disk.file),
                "largest_request": format!("{} MiB", disk::LARGEST_REQUEST >> 20),
                "in_flight": disk::IN_FLIGHT.to_string(),
                "latency": time(disk.latency),
            },
            "core": {
                "copy": rate(self.copy),
                "staging": rate(self.staging),
                "request": time(disk.core_request),
                "file": time(disk.core_file),
                "page": time(disk.core_page),
            },
            "overhead": {"page": time(self.page)},
        })
    }
}
