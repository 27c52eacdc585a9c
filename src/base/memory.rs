//! This process's resident size.

use std::sync::atomic::{AtomicU64, Ordering};

pub use system::resident_bytes;

/// The most that the process has held since this was made, over what was the caller's.
pub struct PeakMemory {
    in_use: u64,
    earlier_peak: Option<u64>,
    sampled: AtomicU64,
}

impl PeakMemory {
    pub fn above(in_use: u64) -> Self {
        Self { in_use, earlier_peak: system::peak_resident_bytes(), sampled: AtomicU64::new(0) }
    }

    /// The system keeps one peak for the process's whole life. Samples stand in when the caller's own was higher.
    pub fn sample(&self) {
        if self.in_use > 0 {
            self.sampled.fetch_max(resident_bytes().unwrap_or(0), Ordering::Relaxed);
        }
    }

    pub fn bytes(&self) -> Option<u64> {
        let peak = system::peak_resident_bytes()?;
        let is_ours = self.in_use == 0 || Some(peak) > self.earlier_peak;
        Some(if is_ours { peak } else { self.sampled.load(Ordering::Relaxed) }.saturating_sub(self.in_use))
    }
}

#[cfg(target_os = "linux")]
mod system {
    pub fn resident_bytes() -> Option<u64> {
        status("VmRSS:")
    }

    /// `getrusage` would count the process that started this one too.
    pub fn peak_resident_bytes() -> Option<u64> {
        status("VmHWM:")
    }

    fn status(label: &str) -> Option<u64> {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let kibibytes: u64 = status.split_once(label)?.1.split_whitespace().next()?.parse().ok()?;
        Some(kibibytes << 10)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    /// Unknown, so a run's peak is the whole process's.
    pub fn resident_bytes() -> Option<u64> {
        None
    }

    #[cfg(unix)]
    pub fn peak_resident_bytes() -> Option<u64> {
        // SAFETY: all zeros are a valid `rusage`, and the call only fills it in.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        let found = unsafe { libc::getrusage(libc::RUSAGE_SELF, &mut usage) } == 0;
        found.then_some(usage.ru_maxrss as u64 * if cfg!(target_vendor = "apple") { 1 } else { 1024 })
    }

    #[cfg(not(unix))]
    pub fn peak_resident_bytes() -> Option<u64> {
        None
    }
}
