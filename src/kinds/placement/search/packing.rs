//! A bound from bin packing. Drop the edges, and keep the heads and tails that they imply: each processor is then
//! a bin, which holds any set of tasks that it can run by the deadline. If the tasks do not pack, no schedule exists.
//!
//! The search is Korf's bin completion. It takes the longest task left and fills the rest of its bin in every way
//! that leaves the other bins room enough, and that no other way dominates. Where the schedule has little idle time,
//! few ways do.

use std::{cmp::Reverse, collections::HashSet};

use itertools::Itertools;

use super::{
    super::model::Time,
    node::Node,
    sequencing::{self, Job, Moves, OutOfMoves, Short},
    small::{Set, Small, equals, members},
};

/// Sums of 128 times up to this fit a [`Short`].
const MAX_DEADLINE: Time = 1 << 54;

pub enum Packing {
    /// A processor for each task.
    Found(Vec<usize>),
    Impossible,
    Unknown,
}

/// A processor. Its sets and its jobs number the tasks as items: by falling time.
#[derive(PartialEq)]
struct Bin {
    /// The items that must go here, and those that may.
    own: Set,
    candidates: Set,
    jobs: Vec<Job>,
}

/// A bin while it is being filled.
#[derive(Clone, Copy)]
struct Filling {
    bin: usize,
    /// The items and the bins that were left before this one.
    items: Set,
    bins: Set,
    /// The items added so far, and their work.
    added: Set,
    work: Short,
    /// With less work, the other bins would overflow. With more, this one would.
    least_work: Short,
    most_work: Short,
}

struct Packer<'a> {
    deadline: Short,
    bins: Vec<Bin>,
    /// The bins that equal each one.
    alike: Vec<Set>,
    /// Each item's least time.
    work: Vec<Short>,
    /// For each item, the longer ones that it could replace in any bin.
    replaces: Vec<Set>,
    /// The idle times that could come before a bin's first job, and after its last, from the least. Each is that of an
    /// item or of a bin's own jobs, and comes with that item and that bin as sets, one of them empty.
    idle: [Vec<(Short, Set, Set)>; 2],
    own_work: Vec<Short>,
    /// The items and bins that are known not to pack.
    failed: HashSet<(Set, Set)>,
    /// The items that the packing adds to each bin.
    contents: Vec<Set>,
    moves: &'a mut Moves,
    scratch: Vec<Job>,
}

/// Packs the tasks of a node that propagation has not refuted. Tries the packing `hint` first.
pub fn pack(small: &Small, node: &Node, deadline: Time, hint: &[usize], moves: &mut Moves) -> Packing {
    if deadline > MAX_DEADLINE {
        return Packing::Unknown;
    }
    let width = small.processors.len();
    let least_time = |task: usize| members(node.open[task]).map(|here| small.times[task * width + here]).min();
    let tasks = (0..small.tasks).sorted_by_cached_key(|&task| Reverse(least_time(task))).collect_vec();
    let bin = |here: usize| {
        let mut bin = Bin { own: 0, candidates: 0, jobs: vec![Job::default(); tasks.len()] };
        for (item, &task) in tasks.iter().enumerate().filter(|&(_, &task)| node.open[task] >> here & 1 == 1) {
            let [head, time, tail] = node.window(small, task, here);
            bin.jobs[item] = Job { head: head as Short, time: time as Short, tail: tail as Short };
            *(if node.processor(task).is_some() { &mut bin.own } else { &mut bin.candidates }) |= 1 << item;
        }
        bin
    };
    let work = tasks.iter().map(|&task| least_time(task).unwrap_or(0) as Short).collect();
    let mut packer = Packer::new((0..width).map(bin).collect(), work, deadline as Short, moves);
    if !hint.is_empty() {
        tasks.iter().enumerate().for_each(|(item, &task)| packer.contents[hint[task]] |= 1 << item);
    }
    match packer.solve() {
        Ok(true) => {
            let mut processor = vec![0; tasks.len()];
            for (here, (bin, &contents)) in packer.bins.iter().zip(&packer.contents).enumerate() {
                members(bin.own | contents).for_each(|item| processor[tasks[item]] = here);
            }
            Packing::Found(processor)
        }
        Ok(false) => Packing::Impossible,
        Err(OutOfMoves) => Packing::Unknown,
    }
}

impl<'a> Packer<'a> {
    fn new(bins: Vec<Bin>, work: Vec<Short>, deadline: Short, moves: &'a mut Moves) -> Self {
        let sides: [fn(&Job) -> Short; 2] = [|job| job.head, |job| job.tail];
        let idle = sides.map(|side| {
            // A bin that stays empty is idle throughout, which counts as half the deadline on each side.
            let own = |bin: &Bin| members(bin.own).map(|item| side(&bin.jobs[item])).min().unwrap_or(deadline / 2);
            let own = bins.iter().map(own).collect_vec();
            let mut idle = own.iter().enumerate().map(|(bin, &own)| (own, 0, 1 << bin)).collect_vec();
            for item in 0..work.len() {
                let open = bins.iter().zip(&own).filter(|(bin, _)| bin.candidates >> item & 1 == 1);
                let leads = open.map(|(bin, &own)| (side(&bin.jobs[item]), own)).filter(|(lead, own)| lead < own);
                idle.extend(leads.min().map(|(lead, _)| (lead, 1 << item, 0)));
            }
            idle.sort_unstable();
            idle
        });
        Self {
            deadline,
            alike: equals(bins.iter()),
            own_work: bins.iter().map(|bin| members(bin.own).map(|item| bin.jobs[item].time).sum()).collect(),
            contents: vec![0; bins.len()],
            replaces: Vec::new(),
            bins,
            work,
            idle,
            failed: HashSet::new(),
            moves,
            scratch: Vec::new(),
        }
    }

    fn solve(&mut self) -> Result<bool, OutOfMoves> {
        let items = self.bins.iter().fold(0, |items, bin| items | bin.candidates);
        if self.holds_hint(items)? {
            return Ok(true);
        }
        self.contents.fill(0);
        for bin in 0..self.bins.len() {
            if !self.fits(bin, 0)? {
                return Ok(false);
            }
        }
        let can_replace = |item: usize, longer: usize| {
            self.bins.iter().filter(|bin| bin.candidates >> longer & 1 == 1).all(|bin| {
                let (new, old) = (bin.jobs[item], bin.jobs[longer]);
                bin.candidates >> item & 1 == 1 && new.head <= old.head && new.time <= old.time && new.tail <= old.tail
            })
        };
        let replaces = |item: usize| {
            let longer = members(items & ((1 << item) - 1)).filter(|&longer| can_replace(item, longer));
            longer.map(|longer| 1 << longer).sum()
        };
        self.replaces = (0..self.work.len()).map(replaces).collect();
        self.pack(items, Set::MAX >> (Set::BITS as usize - self.bins.len()))
    }

    fn holds_hint(&mut self, items: Set) -> Result<bool, OutOfMoves> {
        let mut missing = items;
        for bin in 0..self.bins.len() {
            self.contents[bin] &= self.bins[bin].candidates;
            missing &= !self.contents[bin];
            if !self.fits(bin, self.contents[bin])? {
                return Ok(false);
            }
        }
        Ok(missing == 0)
    }

    /// Whether a bin can take these items besides its own.
    fn fits(&mut self, bin: usize, added: Set) -> Result<bool, OutOfMoves> {
        let bin = &self.bins[bin];
        self.scratch.clear();
        self.scratch.extend(members(bin.own | added).map(|item| bin.jobs[item]));
        sequencing::fits(&mut self.scratch, self.deadline, self.moves)
    }

    /// The most work that these bins can take of these items. Each bin is idle before its first job and after its
    /// last, and no item is first in two bins.
    fn room(&self, items: Set, bins: Set) -> Short {
        let idle = self.idle.iter().flat_map(|side| {
            let present = side.iter().filter(|&&(_, item, bin)| item & items != 0 || bin & bins != 0);
            present.take(bins.count_ones() as usize).map(|&(idle, ..)| idle)
        });
        members(bins).map(|bin| self.deadline - self.own_work[bin]).sum::<Short>() - idle.sum::<Short>()
    }

    fn total_work(&self, items: Set) -> Short {
        members(items).map(|item| self.work[item]).sum()
    }

    /// Whether these items pack into these bins.
    fn pack(&mut self, items: Set, bins: Set) -> Result<bool, OutOfMoves> {
        let Some(longest) = members(items).next() else { return Ok(true) };
        let total = self.total_work(items);
        if total > self.room(items, bins) || self.failed.contains(&(items, bins)) {
            return Ok(false);
        }
        let added = 1 << longest;
        for bin in members(bins) {
            let is_first_of_its_kind = (self.alike[bin] & bins).trailing_zeros() as usize == bin;
            if is_first_of_its_kind && self.bins[bin].candidates & added != 0 && self.fits(bin, added)? {
                let least_work = total - self.room(items & !added, bins & !(1 << bin));
                let most_work = self.room(items, 1 << bin);
                let filling = Filling { bin, items, bins, added, work: self.work[longest], least_work, most_work };
                if self.fill(filling, items & !added & self.bins[bin].candidates)? {
                    return Ok(true);
                }
            }
        }
        self.failed.insert((items, bins));
        Ok(false)
    }

    /// Whether the bin can be filled from `options` so that the other items pack into the other bins.
    fn fill(&mut self, filling: Filling, mut options: Set) -> Result<bool, OutOfMoves> {
        self.moves.spend()?;
        let Filling { bin, items, bins, added, work, least_work, most_work } = filling;
        let mut reachable = work + self.total_work(options);
        let mut is_maximal = true;
        for item in members(options) {
            if reachable < least_work {
                return Ok(false);
            }
            options &= !(1 << item);
            reachable -= self.work[item];
            let fuller = Filling { added: added | 1 << item, work: work + self.work[item], ..filling };
            if fuller.work <= most_work && self.fits(bin, fuller.added)? {
                is_maximal = false;
                if self.fill(fuller, options)? {
                    return Ok(true);
                }
            }
        }
        let (items, bins) = (items & !added, bins & !(1 << bin));
        let packs = is_maximal
            && work >= least_work
            && self.total_work(items) <= self.room(items, bins)
            && !self.is_dominated(&filling)?
            && self.pack(items, bins)?;
        if packs {
            self.contents[bin] = added;
        }
        Ok(packs)
    }

    /// Whether the bin could take one more item, or a longer one in exchange. That leaves the others less to do.
    fn is_dominated(&mut self, filling: &Filling) -> Result<bool, OutOfMoves> {
        let Filling { bin, added, .. } = *filling;
        let spare = filling.most_work - filling.work;
        for other in members(filling.items & !added & self.bins[bin].candidates) {
            if self.work[other] <= spare && self.fits(bin, added | 1 << other)? {
                return Ok(true);
            }
            for item in members(added) {
                let may_swap = self.replaces[item] >> other & 1 == 1 && self.work[other] - self.work[item] <= spare;
                if may_swap && self.fits(bin, added & !(1 << item) | 1 << other)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
