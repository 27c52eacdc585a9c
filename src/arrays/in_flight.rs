//! How many requests a job keeps in flight to an object store, and the memory that they take.
//!
//! More of them hide more latency, and leave less room for the scheme's buffers. All of a job's prices depend on the
//! number, so it is chosen as the problem loads, by a search for each candidate, and is written into the scheme.

use serde_json::json;

use super::{ArrayJob, job::RemoteArrays, steps::Store};
use crate::{
    base::{budget::Budget, error::Result},
    input::{Choice, Count, Document, WrittenChoices},
    kind::Kind,
    storage::{IoPool, Location, UPLOAD_BYTES},
};

const KEY: &str = "in_flight";
/// The client's code, threads and certificates, its cache of metadata, and its requests for that.
const CLIENT_BYTES: u64 = 16 << 20;
/// A connection's buffers, and the stacks of the threads that wait on it.
const CONNECTION_BYTES: u64 = 1 << 20;

/// Gives a problem the number that a written scheme has. Otherwise it gets the least of the fastest, among the powers
/// of two and the machine's most. If nothing fits that is 1, so that a refusal names the least cap of all.
pub fn choose_in_flight<K: Kind>(mut problem: K, job: fn(&mut K) -> &mut ArrayJob, document: &Document) -> Result<K> {
    if !job(&mut problem).uses_a_store() {
        return Ok(problem);
    }
    let most = job(&mut problem).machine.store.in_flight.0;
    if let Some(given) = WrittenChoices::supplied_to(document)
        && let Some(Count(written)) = given.get::<Count<1, 1024>>(KEY)?
    {
        if written > most {
            return Err(given.error(KEY, format!("the machine's `store.in_flight` allows at most {most}")));
        }
        job(&mut problem).in_flight = written;
        return Ok(problem);
    }

    let budget = Budget { interrupt: document.interrupt.clone(), ..Budget::default() };
    let mut times = Vec::new();
    for count in (0..).map(|power| 1 << power).take_while(|&count| count < most).chain([most]) {
        job(&mut problem).in_flight = count;
        let answer = problem.search(&budget)?;
        budget.check_interrupt()?;
        // More would leave still less room.
        let Some(scheme) = answer.scheme() else { break };
        times.push((problem.claimed_objective(scheme), count));
    }
    job(&mut problem).in_flight = times.into_iter().min().map_or(1, |(_, count)| count);
    Ok(problem)
}

impl ArrayJob {
    /// Finds which arrays are in a store. A job's folder, which holds its scratch, is supplied.
    pub(super) fn find_stores(&mut self, document: &Document) {
        let inputs = self.inputs.iter().map(|input| input.stored.as_ref().map(|stored| &stored.path));
        let (output, scratch) = (&self.output.planned.path, document.supplied::<Location>("scratch"));
        self.remote = RemoteArrays {
            inputs: inputs.clone().map(|path| path.is_some_and(Location::is_remote)).collect(),
            output: output.is_remote(),
            scratch: scratch.is_some_and(Location::is_remote),
        };
        self.stores =
            inputs.flatten().chain([output]).chain(scratch).filter(|path| path.is_remote()).cloned().collect();
        if self.uses_a_store() {
            self.in_flight = 1;
        }
    }

    pub(super) fn uses_a_store(&self) -> bool {
        !self.stores.is_empty()
    }

    pub(super) fn in_flight_choice(&self) -> Option<Choice> {
        self.uses_a_store().then(|| Choice { part: Vec::new(), key: KEY, value: json!(self.in_flight) })
    }

    /// What the stores take of the cap.
    pub(super) fn store_reserve(&self) -> u64 {
        if !self.uses_a_store() {
            return 0;
        }
        let (plain, coded, upload) =
            (self.reads_from_a_store(false), self.reads_from_a_store(true), self.upload_bytes());
        let needs = [
            (plain || coded, CONNECTION_BYTES),
            (plain, IoPool::footprint(1)),
            (coded, self.workspace),
            (upload > 0, CONNECTION_BYTES + upload),
        ];
        let each: u64 = needs.into_iter().filter(|(applies, _)| *applies).map(|(_, bytes)| bytes).sum();
        each.saturating_mul(self.in_flight).saturating_add(CLIENT_BYTES)
    }

    fn reads_from_a_store(&self, compressed: bool) -> bool {
        let mut inputs = (0..self.inputs.len()).map(Store::Input).filter(|&input| self.is_remote(input));
        inputs.any(|input| self.layout(input).compressed == compressed) || (self.remote.scratch && !compressed)
    }

    /// The most that one put copies.
    fn upload_bytes(&self) -> u64 {
        let planned = &self.output.planned;
        if self.remote.scratch || (self.remote.output && planned.layout.shards.is_some()) {
            UPLOAD_BYTES
        } else if self.remote.output {
            // What does not compress grows a little, and a workspace's buffer has room for that.
            planned.layout.grain_bytes().max(planned.memory_needs().workspace_buffer).min(UPLOAD_BYTES)
        } else {
            0
        }
    }

    /// The further threads that wait for a store to be read: those with a staging buffer, and those with a workspace.
    pub(super) fn store_readers(&self) -> [u64; 2] {
        [false, true].map(|compressed| if self.reads_from_a_store(compressed) { self.in_flight } else { 0 })
    }

    /// Tells the stores of the run that is about to use them.
    pub(super) fn prepare_stores(&self, budget: &Budget) {
        self.stores.iter().for_each(|store| store.start_run(&budget.interrupt, self.in_flight as usize));
    }
}
