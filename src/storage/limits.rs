//! The limits that the host sets on this process's memory.

use std::{fs, path::Path};

use rustix::process::{Resource, getrlimit};
use sysinfo::{ProcessesToUpdate, System};

/// The memory that this process may use: the least of the host's, its control groups' and `ulimit -v`.
pub fn usable_memory() -> u64 {
    let own_group = |system: &mut System| {
        let pid = sysinfo::get_current_pid().ok()?;
        system.refresh_processes(ProcessesToUpdate::Some(&[pid]), false);
        system.process(pid)?.cgroup_limits()
    };
    let Ok(mut system) = System::new() else { return 0 };
    system.refresh_memory();
    let hard = [own_group(&mut system), system.cgroup_limits()].map(|limits| Some(limits?.total_memory));
    let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let others = [memory_high(Path::new("/sys/fs/cgroup"), &membership), address_space()];
    hard.into_iter().chain(others).flatten().fold(system.total_memory(), u64::min)
}

/// The least `memory.high` of a control group and of those above it. Past it, the kernel slows a process to a crawl.
fn memory_high(mount: &Path, membership: &str) -> Option<u64> {
    let group = membership.lines().find_map(|line| line.strip_prefix("0::/"))?;
    let limit = |group| fs::read_to_string(mount.join(group).join("memory.high")).ok()?.trim().parse().ok();
    Path::new(group).ancestors().filter_map(limit).min()
}

/// The limit of `ulimit -v`, if there is one.
pub fn address_space() -> Option<u64> {
    getrlimit(Resource::As).current
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_control_group_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (group, high) in [("", "9000\n"), ("job", "7000\n"), ("job/step", "max\n"), ("other", "1\n")] {
            fs::create_dir_all(mount.path().join(group)).unwrap();
            fs::write(mount.path().join(group).join("memory.high"), high).unwrap();
        }
        assert_eq!(memory_high(mount.path(), "1:name=systemd:/other\n0::/job/step\n"), Some(7000));
        assert_eq!(memory_high(mount.path(), "0::/\n"), Some(9000));
        assert_eq!(memory_high(mount.path(), "4:memory:/other\n"), None);
    }
}
