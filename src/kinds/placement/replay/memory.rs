//! Each machine's memory, which tasks take as they start and give back as they end.

use std::collections::BTreeMap;

use super::{Event, Release, Replay, time};
use crate::{
    base::{
        exact::whole,
        format::{bytes, bytes_needed},
    },
    sim::{Mark, Pool, Tick},
};

#[derive(Clone, Default)]
pub struct Memory {
    pool: Pool,
    /// The tasks with no stated start that lack nothing else, by their lowest processor.
    waiting: BTreeMap<usize, usize>,
    last_given_back: Release,
}

impl Replay<'_> {
    /// What a task holds while it runs. One of no length holds nothing.
    pub(super) fn bytes(&self, task: usize) -> u128 {
        if self.length(task) > 0 { self.graph.tasks[task].memory.into() } else { 0 }
    }

    pub(super) fn wait_for_memory(&mut self, task: usize, now: Tick) {
        let machine = self.machine(task);
        self.memory[machine].waiting.insert(self.run.tasks[task].processors[0], task);
        self.queue.push(now, Event::Admit { machine });
    }

    pub(super) fn admit(&mut self, machine: usize, now: Tick) {
        for (processor, task) in self.memory[machine].waiting.clone() {
            if self.memory[machine].pool.held() + self.bytes(task) <= self.problem.memory.into() {
                self.memory[machine].waiting.remove(&processor);
                self.begin(task, now);
                self.take_memory(task, now);
            }
        }
    }

    pub(super) fn take_memory(&mut self, task: usize, now: Tick) {
        let (machine, amount) = (self.machine(task), self.bytes(task));
        let memory = &mut self.memory[machine];
        memory.pool.take(amount);
        let (held, limit) = (memory.pool.held(), self.problem.memory);
        if held > limit.into() {
            self.log.violation("memory", Some(now), || {
                let (name, held, limit) = (self.graph.name(task), bytes_needed(held), bytes(limit as f64));
                format!("`{name}` starts at {}, and machine {machine} then holds {held} of its {limit}", time(now))
            });
        }
        let made_room = memory.last_given_back.filter(|&(at, _)| at == now).map(|(_, other)| other);
        self.run.tasks[task].held_by = self.run.tasks[task].held_by.or(made_room);
        self.mark_memory(machine, now);
    }

    pub(super) fn give_back_memory(&mut self, task: usize, now: Tick) {
        let (machine, amount) = (self.machine(task), self.bytes(task));
        if amount == 0 {
            return;
        }
        let memory = &mut self.memory[machine];
        memory.pool.release(amount);
        memory.last_given_back = Some((now, task));
        if !memory.waiting.is_empty() {
            self.queue.push(now, Event::Admit { machine });
        }
        self.mark_memory(machine, now);
    }

    fn mark_memory(&mut self, machine: usize, at: Tick) {
        self.log.mark(|| Mark::Level {
            gauge: if self.memory.len() == 1 { "memory".into() } else { format!("memory, machine {machine}") },
            unit: "bytes",
            at,
            value: self.memory[machine].pool.held(),
        });
    }

    pub(super) fn record_peak_memory(&mut self) {
        if self.problem.names_memory() {
            let peak = self.memory.iter().map(|memory| memory.pool.peak()).max().unwrap_or(0);
            self.log.margin("memory", whole(peak), whole(self.problem.memory), "bytes");
            self.run.peak_memory = Some(peak);
        }
    }
}
