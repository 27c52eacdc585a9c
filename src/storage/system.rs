//! The calls that differ between Linux and other Unix systems.

use std::{fs::File, io, path::Path, time::Duration};

pub use this::*;

fn sync_each(folder: &Path) -> io::Result<()> {
    walkdir::WalkDir::new(folder).into_iter().try_for_each(|entry| File::open(entry?.path())?.sync_all())
}

/// The processor time that this thread has taken.
pub fn thread_time() -> Duration {
    time_on(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// The processor time that all this process's threads have taken.
pub fn process_time() -> Duration {
    time_on(libc::CLOCK_PROCESS_CPUTIME_ID)
}

fn time_on(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only fills in `time`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Call this just before a library takes and frees large aligned blocks, as Blosc and `gemm` do in every call.
///
/// glibc cuts a few bytes off each end of such a block, and keeps them in the thread's cache of small blocks. There
/// they stop the block from merging with its neighbours once it is freed, and the next request, which needs those
/// bytes again, takes fresh memory: tens of times over. If the cache is full, the ends merge and the block is reused.
pub fn prepare_for_aligned_blocks() {
    /// More blocks than glibc caches of one size.
    const BLOCKS: usize = 32;
    /// No end is longer, at an alignment of 128 bytes.
    const LONGEST_END: usize = 184;

    if cfg!(all(target_os = "linux", target_env = "gnu")) {
        for size in (24..=LONGEST_END).step_by(16) {
            drop(std::hint::black_box([(); BLOCKS].map(|()| Vec::<u8>::with_capacity(size))));
        }
    }
}

#[cfg(target_os = "linux")]
mod this {
    use std::{
        fs::{self, File},
        io,
        os::unix::fs::OpenOptionsExt,
        path::Path,
    };

    use memmap2::{Advice, MmapMut};
    use rustix::{fs::FallocateFlags, io::Errno};

    const FEW_FILES: usize = 100;

    /// Opens a file past the page cache.
    pub fn open_direct(path: &Path, write: bool) -> io::Result<File> {
        File::options().read(true).write(write).custom_flags(libc::O_DIRECT).open(path)
    }

    /// Direct I/O pins its buffer page by page, and was measured at three times the speed with huge ones.
    pub fn prefer_huge_pages(pages: &MmapMut) {
        pages.advise(Advice::HugePage).ok();
    }

    /// Claims a file's space now, so that a full disk shows at once and writes need not wait for each other.
    pub fn preallocate(file: &File, bytes: u64) -> io::Result<()> {
        match rustix::fs::fallocate(file, FallocateFlags::empty(), 0, bytes.max(1)) {
            Ok(()) | Err(Errno::OPNOTSUPP) => file.set_len(bytes),
            Err(cause) => Err(cause.into()),
        }
    }

    /// Makes all under a folder durable. One flush of the file system is far quicker than one for each
    /// of many chunks, but it also waits for what other programs have written.
    pub fn sync_folder(folder: &Path) -> io::Result<()> {
        if walkdir::WalkDir::new(folder).into_iter().nth(FEW_FILES).is_none() {
            return super::sync_each(folder);
        }
        Ok(rustix::fs::syncfs(File::open(folder)?)?)
    }

    pub fn evict(file: &File) {
        rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed).ok();
    }

    /// Whether a folder's files are held in memory, as on tmpfs.
    pub fn is_in_memory(folder: &Path) -> bool {
        const TMPFS_AND_RAMFS: [u32; 2] = [0x0102_1994, 0x8584_58f6];
        rustix::fs::statfs(folder).is_ok_and(|found| TMPFS_AND_RAMFS.contains(&(found.f_type as u32)))
    }

    /// A name that only processes which see each other's file locks share: those under one running kernel.
    pub fn lock_domain() -> Option<String> {
        fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
    }
}

#[cfg(not(target_os = "linux"))]
mod this {
    use std::{fs::File, io, path::Path};

    use memmap2::MmapMut;

    pub fn open_direct(path: &Path, write: bool) -> io::Result<File> {
        let file = File::options().read(true).write(write).open(path)?;
        #[cfg(target_vendor = "apple")]
        rustix::fs::fcntl_nocache(&file, true)?;
        Ok(file)
    }

    pub fn prefer_huge_pages(_: &MmapMut) {}

    pub fn preallocate(file: &File, bytes: u64) -> io::Result<()> {
        file.set_len(bytes)
    }

    pub fn sync_folder(folder: &Path) -> io::Result<()> {
        super::sync_each(folder)
    }

    pub fn evict(_: &File) {}

    pub fn is_in_memory(_: &Path) -> bool {
        false
    }

    pub fn lock_domain() -> Option<String> {
        sysinfo::System::host_name()
    }
}
