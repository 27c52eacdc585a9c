//! Shows on standard error how long work is going: in place on a terminal, and elsewhere as lines.

use std::{
    io::{self, IsTerminal},
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use indicatif::ProgressBar;

use super::{signals, terminal};
use crate::{
    base::{budget::Progress, format},
    kind::Options,
};

/// Quicker work shows no progress.
const QUIET_START: Duration = Duration::from_secs(1);
const REDRAW: Duration = Duration::from_millis(100);
const BAR_STEPS: u64 = 1000;

static DISPLAY: Mutex<Option<Display>> = Mutex::new(None);

struct Display {
    started: Instant,
    next_update: Instant,
    activity: Activity,
    status: ProgressBar,
    bar: ProgressBar,
}

enum Activity {
    Searching(Option<Scores>),
    Replaying,
    Running,
}

struct Scores {
    best: f64,
    bound: f64,
    unit: &'static str,
}

/// The same options, with progress shown and signals heeded.
pub fn interactive(options: Options) -> Options {
    let started = Instant::now();
    *display() = Some(Display {
        started,
        next_update: started + QUIET_START,
        activity: Activity::Searching(None),
        status: terminal::bar(0, "{msg}"),
        bar: terminal::bar(BAR_STEPS, "{wide_bar} {percent}%, {eta} left"),
    });
    Options { interrupt: signals::interrupt(), listener: Some(std::sync::Arc::new(record)), ..options }
}

fn record(progress: Progress, unit: &'static str) {
    if let Progress::Run { .. } = progress {
        signals::never_exit_early();
    }
    let mut display = display();
    let Some(display) = display.as_mut() else { return };
    display.activity = match progress {
        Progress::Search { best, bound } => Activity::Searching(Some(Scores { best, bound, unit })),
        Progress::Replay => Activity::Replaying,
        Progress::Run { done } => {
            if !matches!(display.activity, Activity::Running) {
                display.status.finish_and_clear();
                display.bar.reset();
            }
            display.bar.set_position((done * BAR_STEPS as f64) as u64);
            Activity::Running
        }
    };
}

/// Says what is going on, if it is time to.
pub fn tick() {
    let now = Instant::now();
    let mut display = display();
    let Some(display) = display.as_mut().filter(|display| now >= display.next_update) else { return };
    let elapsed = now - display.started;
    let news = match &display.activity {
        Activity::Searching(Some(Scores { best, bound, unit })) => {
            format!("searching: best {}, bound {}", format::quantity(*best, unit), format::quantity(*bound, unit))
        }
        Activity::Searching(None) => format!("searching: {} s so far", elapsed.as_secs()),
        Activity::Replaying => format!("replaying: {} s so far", elapsed.as_secs()),
        Activity::Running => return,
    };
    if io::stderr().is_terminal() {
        display.status.set_message(news);
        display.next_update = now + REDRAW;
    } else {
        terminal::note(&news);
        // Ever rarer, so that an hour's search does not fill a log.
        display.next_update = now + QUIET_START.max(elapsed / 10);
    }
}

/// Clears the display, before a result or an error is printed.
pub fn finish() {
    display().take();
}

fn display() -> MutexGuard<'static, Option<Display>> {
    DISPLAY.lock().expect("no holder panics")
}
