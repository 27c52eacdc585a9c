//! This process's resident size and address space.

use std::sync::atomic::{AtomicU64, Ordering};

pub use system::{mapped_bytes, release_code_pages, resident_bytes};

/// Gives back to the system what `malloc` has kept of freed memory.
pub fn release_freed() {
    // SAFETY: it changes no setting and touches no memory that is in use, under the allocator's own locks.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}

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

    /// The address space that this process has taken.
    pub fn mapped_bytes() -> Option<u64> {
        status("VmSize:")
    }

    /// `getrusage` would count the process that started this one too.
    pub fn peak_resident_bytes() -> Option<u64> {
        status("VmHWM:")
    }

    /// Takes our own code out of the resident size. Planning maps megabytes of it that a run never uses again, and
    /// what the run does use comes back from the page cache.
    pub fn release_code_pages() {
        let maps = std::fs::read_to_string("/proc/self/smaps").unwrap_or_default();
        let mappings = unchanged_read_only_mappings(&maps);
        let here = release_code_pages as fn() as usize;
        let Some((_, own_file)) = mappings.iter().find(|(addresses, _)| addresses.contains(&here)) else { return };
        for (addresses, _) in mappings.iter().filter(|(_, file)| file == own_file) {
            // SAFETY: the pages cannot be written and are the file's own, so they come back with the same bytes.
            unsafe { libc::madvise(addresses.start as *mut _, addresses.len(), libc::MADV_DONTNEED) };
        }
    }

    /// Each with the device and the inode of its file. Pages that the loader has patched count as anonymous.
    fn unchanged_read_only_mappings(smaps: &str) -> Vec<(std::ops::Range<usize>, [&str; 2])> {
        let (mut found, mut current) = (Vec::new(), None);
        for line in smaps.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["Anonymous:", size, ..] if size != "0" => current = None,
                ["Swap:", size, ..] => found.extend(current.take().filter(|_| size == "0")),
                [addresses, "r-xp" | "r--p", _, device, inode, ..] if inode != "0" => {
                    let parse = |address| usize::from_str_radix(address, 16).ok();
                    let range = addresses.split_once('-').and_then(|(start, end)| Some(parse(start)?..parse(end)?));
                    current = range.map(|range| (range, [device, inode]));
                }
                _ => {}
            }
        }
        found
    }

    fn status(label: &str) -> Option<u64> {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let kibibytes: u64 = status.split_once(label)?.1.split_whitespace().next()?.parse().ok()?;
        Some(kibibytes << 10)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub fn release_code_pages() {}

    pub fn mapped_bytes() -> Option<u64> {
        None
    }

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
