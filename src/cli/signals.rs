//! Ends any command within a second of Ctrl-C, SIGTERM or SIGHUP, with exit 3.
//!
//! A signal sets a flag, on which most work stops by itself. Some cannot, such as a read of standard input, so a
//! thread then ends the process, unless there are files to remove first. A second signal ends it at once.

use std::{
    io,
    sync::{
        Arc, LazyLock, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::terminal;
use crate::base::error::{Error, Result};

const POLL: Duration = Duration::from_millis(20);
const WATCHER_STACK_BYTES: usize = 128 << 10;

static INTERRUPT: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// How long the command has to end by itself after a signal. `None` is as long as it needs.
static GRACE: Mutex<Option<Duration>> = Mutex::new(Some(Duration::ZERO));

/// The flag that the first signal sets.
pub fn interrupt() -> Arc<AtomicBool> {
    INTERRUPT.clone()
}

pub fn is_interrupted() -> bool {
    INTERRUPT.load(Ordering::Relaxed)
}

/// Gives the command this long to end by itself after a signal.
pub fn allow(time: Duration) {
    *grace() = Some(time);
}

/// From now on the command ends only by itself: it has files to remove, or a result to deliver.
pub fn never_exit_early() {
    *grace() = None;
}

/// Installs the handlers, and calls `tick` many times a second from then on.
pub fn watch(tick: impl Fn() + Send + 'static) -> Result<()> {
    let watcher = move || {
        while !is_interrupted() {
            tick();
            thread::sleep(POLL);
        }
        exit_when_overdue();
    };
    let start = || -> io::Result<()> {
        for signal in [SIGINT, SIGTERM].into_iter().chain(hang_up()) {
            signal_hook::flag::register_conditional_default(signal, interrupt())?;
            signal_hook::flag::register(signal, interrupt())?;
        }
        thread::Builder::new().stack_size(WATCHER_STACK_BYTES).spawn(watcher).map(drop)
    };
    start().map_err(|cause| Error::Stopped(format!("cannot watch for Ctrl-C: {cause}")))
}

fn exit_when_overdue() {
    let signalled = Instant::now();
    loop {
        // The lock is held to the end, so that the command cannot start a file meanwhile.
        match *grace() {
            None => return,
            Some(time) if signalled.elapsed() >= time => {
                let error = Error::Cancelled;
                terminal::print_error(&error);
                signal_hook::low_level::exit(error.exit_code().into());
            }
            Some(_) => {}
        }
        thread::sleep(POLL);
    }
}

fn grace() -> MutexGuard<'static, Option<Duration>> {
    GRACE.lock().expect("no holder panics")
}

/// SIGHUP, unless it is ignored, as under `nohup`.
#[cfg(unix)]
fn hang_up() -> Option<i32> {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    let handler = unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut current);
        current.sa_sigaction
    };
    (handler != libc::SIG_IGN).then_some(libc::SIGHUP)
}

#[cfg(not(unix))]
fn hang_up() -> Option<i32> {
    None
}
