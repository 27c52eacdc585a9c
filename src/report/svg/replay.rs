//! A replay in pictures: a window in which each span can be told apart, and a summary if that is not all of it.

mod gantt;
mod sheet;
mod stems;
mod summary;
mod window;

use self::window::Window;
use super::View;
use crate::{report::Verification, sim::Violation};

pub fn replay(verification: &Verification) -> Vec<View> {
    let Some(timeline) = verification.timeline.as_ref().filter(|timeline| !timeline.marks.is_empty()) else {
        return Vec::new();
    };
    let window = Window::new(timeline, Violation::first_moment(&verification.violations));
    let summary = (!window.whole).then(|| summary::draw(verification, timeline, &window));
    [gantt::draw(verification, timeline, &window)].into_iter().chain(summary).collect()
}
