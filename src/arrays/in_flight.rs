//! The requests that a job keeps in flight to an object store.

use super::ArrayJob;
use crate::{base::budget::Budget, storage::Location};

impl ArrayJob {
    /// One of the arrays that are in a store, if any is. All of a problem's stores share their limits.
    fn in_store(&self) -> Option<&Location> {
        let inputs = self.inputs.iter().filter_map(|input| Some(&input.stored.as_ref()?.path));
        inputs.chain([&self.output.planned.path]).find(|location| location.is_remote())
    }

    /// Tells the stores of the run that is about to use them.
    pub(super) fn prepare_stores(&self, budget: &Budget) {
        if let Some(location) = self.in_store() {
            location.start_run(&budget.interrupt, self.machine.disk.in_flight.0 as usize);
        }
    }
}
