//! What must hold of every schedule that keeps some decisions and meets a deadline.
//!
//! For each task and each processor still open to it there is a *head*, the least time before its start
//! there, and a *tail*, the least time after its end. A tail is a head going backward. A processor is
//! closed to a task once head, time and tail pass the deadline. Each rule here holds for every such
//! schedule, and none is a dominance rule, so they can be combined with each other and with symmetry breaking.

use itertools::Itertools;

use super::{
    super::model::{BACKWARD, Direction, FORWARD, Time, opposite},
    node::Node,
    small::{Set, Small, members},
};

/// Later than any schedule, and safe to add to.
const NEVER: Time = Time::MAX / 4;
/// The rules may converge slowly. Stopping early is safe: it only leaves more branching to do.
const MAX_ROUNDS: usize = 6;

/// No schedule meets the deadline.
pub struct Refuted;

/// A task on one processor, seen in one direction.
#[derive(Clone, Copy, Default)]
struct Job {
    task: usize,
    head: Time,
    time: Time,
    tail: Time,
}

/// The earliest that one processor can finish these jobs, which come by rising head.
fn completion<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> Time {
    jobs.into_iter().fold(0, |end, job| end.max(job.head) + job.time)
}

fn insert(jobs: &mut Vec<Job>, job: Job) {
    let place = jobs.iter().rposition(|other| other.head <= job.head).map_or(0, |index| index + 1);
    jobs.insert(place, job);
}

/// The least of a task's ends over its processors, and the least on any other machine than that one.
#[derive(Clone, Copy, Default)]
struct Ends {
    least: Time,
    machine: Set,
    elsewhere: Time,
}

/// For a set of tasks and one processor: their least head and tail there, the processor's idle time between
/// those two, and the total work of the tasks that may run on it.
#[derive(Clone, Copy)]
struct Reach {
    head: Time,
    tail: Time,
    room: Time,
    offered: Time,
}

#[derive(Clone)]
pub struct Propagator<'a> {
    small: &'a Small<'a>,
    width: usize,
    deadline: Time,
    changed: bool,
    /// The tasks assigned to each processor, by rising head.
    assigned: Vec<Vec<Job>>,
    ends: Vec<Ends>,
    // Scratch space.
    shared: Vec<Job>,
    arrivals: Vec<(Time, usize)>,
    unplaced: Vec<(Time, usize)>,
}

impl<'a> Propagator<'a> {
    pub fn new(small: &'a Small) -> Self {
        let width = small.processors.len();
        let (assigned, ends) = (vec![Vec::new(); width], vec![Ends::default(); small.tasks]);
        Self {
            small,
            width,
            deadline: 0,
            changed: false,
            assigned,
            ends,
            shared: Vec::new(),
            arrivals: Vec::new(),
            unplaced: Vec::new(),
        }
    }

    pub fn tighten(&mut self, node: &mut Node, deadline: Time) -> Result<(), Refuted> {
        self.deadline = deadline;
        for _ in 0..MAX_ROUNDS {
            self.changed = false;
            for direction in [FORWARD, BACKWARD] {
                self.list_assigned(node, direction);
                self.follow_edges(node, direction)?;
                self.find_last(node, direction)?;
            }
            if !self.changed {
                break;
            }
        }
        self.list_assigned(node, FORWARD);
        self.check_idle_time(node)?;
        [[1, 0], [0, 1], [1, 1]].into_iter().try_for_each(|weights| self.check_load(node, weights))
    }

    fn job(&self, node: &Node, direction: Direction, task: usize, here: usize) -> Job {
        let at = task * self.width + here;
        Job {
            task,
            head: node.head[direction][at],
            time: self.small.times[at],
            tail: node.head[opposite(direction)][at],
        }
    }

    fn list_assigned(&mut self, node: &Node, direction: Direction) {
        self.assigned.iter_mut().for_each(Vec::clear);
        for task in 0..self.small.tasks {
            if let Some(here) = node.processor(task) {
                let job = self.job(node, direction, task, here);
                insert(&mut self.assigned[here], job);
            }
        }
    }

    /// Records that `job` cannot start on `here` before `head`.
    fn delay(
        &mut self,
        node: &mut Node,
        direction: Direction,
        job: Job,
        here: usize,
        head: Time,
    ) -> Result<(), Refuted> {
        if head + job.time + job.tail > self.deadline {
            node.open[job.task] &= !(1 << here);
            self.changed = true;
            return if node.open[job.task] == 0 { Err(Refuted) } else { Ok(()) };
        }
        if head > job.head {
            node.head[direction][job.task * self.width + here] = head;
            self.changed = true;
        }
        Ok(())
    }

    /// Raises each head to what the task's inputs and the earlier tasks of its processor allow.
    fn follow_edges(&mut self, node: &mut Node, direction: Direction) -> Result<(), Refuted> {
        let small = self.small;
        for task in small.model.order(direction) {
            let mut ends = Ends { least: NEVER, machine: 0, elsewhere: NEVER };
            for here in members(node.open[task]) {
                let job = self.job(node, direction, task, here);
                let head = self.earliest_start(node, direction, job, here);
                self.delay(node, direction, job, here, head)?;
                if node.open[task] >> here & 1 == 1 {
                    let end = head + job.time;
                    if ends.machine >> here & 1 == 0 {
                        ends.elsewhere = ends.elsewhere.min(end.max(ends.least));
                    }
                    if end < ends.least {
                        (ends.least, ends.machine) = (end, small.machine[here]);
                    }
                }
            }
            self.ends[task] = ends;
            if let Some(here) = node.processor(task) {
                let job = self.job(node, direction, task, here);
                self.assigned[here].retain(|other| other.task != task);
                insert(&mut self.assigned[here], job);
            }
        }
        Ok(())
    }

    fn earliest_start(&mut self, node: &Node, direction: Direction, job: Job, here: usize) -> Time {
        let (machine, earlier) = (self.small.machine[here], node.earlier[direction][job.task]);
        // A task of this processor comes first if it is known to, or if it has no time to come second.
        let room_after = self.deadline - job.head - job.time;
        let comes_first = |other: &&Job| {
            earlier >> other.task & 1 == 1 || (other.time + other.tail > room_after && other.task != job.task)
        };
        let mut head = job.head.max(completion(self.assigned[here].iter().filter(comes_first)));

        self.arrivals.clear();
        for link in &self.small.model.inputs[direction][job.task] {
            let ends = self.ends[link.task];
            let remote = link.cost + if ends.machine == machine { ends.elsewhere } else { ends.least };
            if remote > head {
                let end_on = |there| self.job(node, direction, link.task, there);
                let near = members(node.open[link.task] & machine).map(end_on).map(|input| input.head + input.time);
                head = head.max(near.fold(remote, Time::min));
                if remote > head && node.open[link.task] != machine {
                    self.arrivals.push((remote, link.task));
                }
            }
        }
        if self.arrivals.is_empty() || !machine.is_power_of_two() {
            return head;
        }

        // Inputs that would arrive late can run here instead, but only one after another.
        self.shared.clear();
        self.shared.extend(self.assigned[here].iter().filter(comes_first));
        let (mut least, mut shared) = (NEVER, head);
        while let Some(last) = (0..self.arrivals.len()).max_by_key(|&index| self.arrivals[index].0) {
            let (arrival, input) = self.arrivals.swap_remove(last);
            if arrival <= shared {
                break;
            }
            least = arrival;
            let input = self.job(node, direction, input, here);
            insert(&mut self.shared, input);
            shared = shared.max(completion(&self.shared));
        }
        least.min(shared)
    }

    /// Edge finding: if a set of a processor's tasks would miss its deadline with one more task before or among
    /// them, that task comes after them all.
    fn find_last(&mut self, node: &mut Node, direction: Direction) -> Result<(), Refuted> {
        for here in 0..self.width {
            if self.assigned[here].len() < 2 {
                continue;
            }
            let candidates = (0..self.small.tasks).fold(0, |set, task| set | (node.open[task] >> here & 1) << task);
            for index in 0..self.assigned[here].len() {
                let tail = self.assigned[here][index].tail;
                self.shared.clear();
                self.shared.extend(self.assigned[here].iter().filter(|job| job.tail >= tail));
                let (end, due) = (completion(&self.shared), self.deadline - tail);
                if end > due {
                    return Err(Refuted);
                }
                let inside: Set = self.shared.iter().map(|job| 1 << job.task).sum();
                for task in members(candidates & !inside) {
                    let job = self.job(node, direction, task, here);
                    if job.head < end && end + job.time > due {
                        let (before, after) = self.shared.split_at(self.shared.partition_point(|o| o.head <= job.head));
                        if completion(before.iter().chain([&job]).chain(after)) > due {
                            self.delay(node, direction, job, here, end)?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Each processor is idle before its first task and after its last, and no task is first on two.
    fn check_idle_time(&self, node: &Node) -> Result<(), Refuted> {
        let times = |task: usize| members(node.open[task]).map(move |here| self.small.times[task * self.width + here]);
        let mut taken: Time = (0..self.small.tasks).filter_map(|task| times(task).min()).sum();
        for heads in &node.head {
            let head = |task: usize, here: usize| heads[task * self.width + here];
            let own = |here: usize| self.assigned[here].iter().map(|job| head(job.task, here)).min();
            let own = (0..self.width).map(own).collect_vec();
            // An empty processor is idle throughout, which counts as half the deadline in each direction.
            let mut firsts = own.iter().map(|own| own.unwrap_or(self.deadline / 2)).collect_vec();
            for task in (0..self.small.tasks).filter(|&task| node.processor(task).is_none()) {
                let leads = members(node.open[task]).filter(|&here| own[here].is_none_or(|own| head(task, here) < own));
                firsts.extend(leads.map(|here| head(task, here)).min());
            }
            firsts.select_nth_unstable(self.width - 1);
            taken += firsts[..self.width].iter().sum::<Time>();
        }
        if taken > self.width as Time * self.deadline { Err(Refuted) } else { Ok(()) }
    }

    /// The tasks not yet placed must fit the idle time that their heads and tails let them reach.
    /// Checks those with the greatest weighted sum of head and tail: the first, the first two, and so on.
    fn check_load(&mut self, node: &Node, [head_weight, tail_weight]: [Time; 2]) -> Result<(), Refuted> {
        self.unplaced.clear();
        for task in (0..self.small.tasks).filter(|&task| node.processor(task).is_none()) {
            let jobs = members(node.open[task]).map(|here| self.job(node, FORWARD, task, here));
            let key = jobs.map(|job| head_weight * job.head + tail_weight * job.tail).max();
            self.unplaced.push((key.unwrap_or(0), task));
        }
        self.unplaced.sort_unstable();

        let mut reach = vec![Reach { head: NEVER, tail: NEVER, room: 0, offered: 0 }; self.width];
        let (mut work, mut capacity) = (0, 0);
        for &(_, task) in self.unplaced.iter().rev() {
            let least = members(node.open[task]).map(|here| self.small.times[task * self.width + here]).min();
            let least = least.unwrap_or(0);
            work += least;
            for here in members(node.open[task]) {
                let (job, reach) = (self.job(node, FORWARD, task, here), &mut reach[here]);
                capacity -= reach.room.min(reach.offered);
                if job.head < reach.head || job.tail < reach.tail {
                    (reach.head, reach.tail) = (reach.head.min(job.head), reach.tail.min(job.tail));
                    reach.room = self.room(here, reach.head, reach.tail);
                }
                reach.offered += least;
                capacity += reach.room.min(reach.offered);
            }
            if work > capacity {
                return Err(Refuted);
            }
        }
        Ok(())
    }

    /// The most work with at least this head and tail that a processor can add to its own.
    fn room(&self, here: usize, head: Time, tail: Time) -> Time {
        let jobs = &self.assigned[here];
        let room_before = |tail: Time| {
            let (mut work, mut taken) = (0, head);
            for job in jobs.iter().rev().filter(|job| job.tail >= tail) {
                work += job.time;
                taken = taken.max(job.head.min(head) + work);
            }
            self.deadline - tail - taken
        };
        let shorter_tails = jobs.iter().map(|job| job.tail).filter(|&other| other < tail);
        shorter_tails.map(room_before).fold(room_before(tail), Time::min).max(0)
    }
}
