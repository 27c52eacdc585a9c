//! Names the tasks that wait for each other.

use itertools::Itertools;

use super::Replay;

const WAITS_SHOWN: usize = 6;

/// Why a task that is next on a processor cannot begin.
struct Wait {
    task: usize,
    /// An input that has not ended or, if all have, the task itself.
    awaited: usize,
    /// One of `awaited`'s processors, and the task that is next there.
    processor: usize,
    next: usize,
}

impl Replay<'_> {
    /// Reports a deadlock if tasks remain when no event does.
    pub(super) fn check_all_ended(&mut self) {
        let Some(first) = self.processors.iter().find_map(|processor| processor.list.get(processor.done)) else {
            return;
        };
        // Following one wait for each processor is sure to end inside the cycle of waits.
        let waits = std::iter::successors(Some(self.wait_of(*first)), |wait| Some(self.wait_of(wait.next)));
        let cycle = waits.skip(self.processors.len()).take(WAITS_SHOWN).unique_by(|wait| wait.task);
        let in_words = |Wait { task, awaited, processor, next }| {
            let name = |task| self.graph.name(task);
            let needs = if awaited == task { String::new() } else { format!(" needs `{}`, which", name(awaited)) };
            let behind = if awaited == next { String::new() } else { format!(" behind `{}`", name(next)) };
            format!("`{}`{needs} waits{behind} on processor {processor}", name(task))
        };
        let message = cycle.map(in_words).join("; ");
        self.log.violation("deadlock", None, || message);
    }

    fn wait_of(&self, task: usize) -> Wait {
        let mut senders = self.graph.inputs[task].iter().map(|&edge| self.graph.edges[edge].from);
        let awaited = senders.find(|&sender| !self.progress[sender].has_ended).unwrap_or(task);
        let next_on = |processor: usize| self.processors[processor].list[self.processors[processor].done];
        let processors = &self.run.tasks[awaited].processors;
        let processor = processors.iter().copied().find(|&here| next_on(here) != awaited).unwrap_or(processors[0]);
        Wait { task, awaited, processor, next: next_on(processor) }
    }
}
