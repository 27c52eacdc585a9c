//! Settings of the whole process, which the binary may make and the library may not.

pub fn prepare() {
    // A limit on the size of files is then an error to clean up after, like a full disk.
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };

    // glibc would take 64 MiB of a limited address space for the heap of each thread.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if crate::storage::limits::address_space().is_some() {
        // SAFETY: `mallopt` only sets a parameter, under the allocator's own lock.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}
