//! A problem small enough for branch and bound: its sets fit in machine words, and its symmetries are known.

use itertools::Itertools;

use super::super::model::{BACKWARD, FORWARD, Model, Time};

/// A set of tasks, or of processors.
pub type Set = u128;
const MAX_MEMBERS: usize = Set::BITS as usize;

pub fn members(mut set: Set) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let member = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        member
    })
}

fn set_of(count: usize, holds: impl Fn(usize) -> bool) -> Set {
    (0..count).filter(|&member| holds(member)).map(|member| 1 << member).sum()
}

pub struct Small<'a> {
    pub model: &'a Model<'a>,
    pub tasks: usize,
    /// The model's number for each processor here. Spare ones, which no schedule needs, are left out.
    pub processors: Vec<usize>,
    /// By task, then by processor.
    pub times: Vec<Time>,
    pub allowed: Vec<Set>,
    /// The processors of each processor's machine.
    pub machine: Vec<Set>,
    /// For each processor, those with the same times and pins, on the same machine or on an identical one.
    pub alike: Vec<Set>,
    /// The tasks with the same times, pins, cores, memory, edges and costs as each one.
    pub twins: Vec<Set>,
}

impl<'a> Small<'a> {
    pub fn new(model: &'a Model) -> Option<Self> {
        let tasks = model.tasks();
        if tasks > MAX_MEMBERS {
            return None;
        }
        let classes = Classes::new(model);
        let processors = classes.needed(model);
        let count = processors.len();
        if count > MAX_MEMBERS {
            return None;
        }
        let times =
            (0..tasks).flat_map(|task| processors.iter().map(move |&here| model.time(task, here))).collect_vec();
        let allowed = (0..tasks).map(|task| set_of(count, |here| model.allows(task, processors[here])));
        let allowed = allowed.collect_vec();
        let likeness = |task: usize| {
            let links = [FORWARD, BACKWARD].map(|way| model.inputs[way][task].iter().sorted().collect_vec());
            (&times[task * count..][..count], allowed[task], model.cores(task), model.memory(task, 1), links)
        };
        Some(Self {
            model,
            tasks,
            machine: equals(processors.iter().map(|&here| model.machine_of[here])),
            alike: equals(processors.iter().map(|&here| classes.of(model, here))),
            twins: equals((0..tasks).map(likeness)),
            processors,
            times,
            allowed,
        })
    }

    /// The processors that could swap places with `here` while those in `used` stay where they are.
    pub fn interchangeable(&self, here: usize, used: Set) -> Set {
        if used >> here & 1 == 1 {
            return 1 << here;
        }
        let opened = members(used).fold(0, |opened, other| opened | self.machine[other]);
        self.alike[here] & if opened >> here & 1 == 1 { self.machine[here] & !used } else { !opened }
    }
}

/// For each item, the set of those that equal it.
pub fn equals<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<Set> {
    let items = items.collect_vec();
    items.iter().map(|item| set_of(items.len(), |other| items[other] == *item)).collect()
}

/// Processors are of one class if they have the same times and pins, and machines if their processors are.
struct Classes {
    processor: Vec<usize>,
    machine: Vec<usize>,
}

impl Classes {
    fn new(model: &Model) -> Self {
        let column = |here: usize| {
            let time = |task: usize| model.allows(task, here).then(|| model.time(task, here));
            (0..model.tasks()).map(time).collect_vec()
        };
        let processor = numbered((0..model.processors()).map(column));
        let machines = (0..model.processors()).chunk_by(|&here| model.machine_of[here]);
        let make_up = machines.into_iter().map(|(_, all)| all.map(|here| processor[here]).sorted().collect_vec());
        Self { machine: numbered(make_up), processor }
    }

    /// The class of a processor's machine, and its own.
    fn of(&self, model: &Model, here: usize) -> (usize, usize) {
        (self.machine[model.machine_of[here]], self.processor[here])
    }

    /// n tasks can use no more than n machines of a class, nor more like processors of a machine than they have cores.
    fn needed(&self, model: &Model) -> Vec<usize> {
        let is_needed = |&here: &usize| {
            let machine = model.machine_of[here];
            let like_machines = self.machine[..machine].iter().filter(|&&class| class == self.machine[machine]);
            let like_processors = (0..here)
                .filter(|&other| model.machine_of[other] == machine && self.processor[other] == self.processor[here]);
            like_machines.count() < model.tasks() && like_processors.count() < model.total_cores()
        };
        (0..model.processors()).filter(is_needed).collect()
    }
}

/// The same number for items that are equal.
fn numbered<T: std::hash::Hash + Eq>(items: impl Iterator<Item = T>) -> Vec<usize> {
    let mut seen = indexmap::IndexSet::new();
    items.map(|item| seen.insert_full(item).0).collect()
}
