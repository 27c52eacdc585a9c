//! The gaps for one shape: branch and bound over the set in which each array starts.
//!
//! An array's *position* is the sum of the gaps before it, in lines. Positions never fall from one array
//! to the next, and the last is the cost. Two bounds prune the search. Each array still to be placed needs
//! a position at which it fits beside those that are placed. And the arrays after it need at least the
//! gaps that they would need alone, which are found first, from the last two arrays backwards.

use std::cmp::Reverse;

use itertools::Itertools;

use super::model::{Footprint, Model, Shape};
use crate::base::budget::Budget;

/// The budget's clock is read once in this many steps.
const STEPS_PER_CHECK: u64 = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Least,
    Any,
}

/// The budget, or the steps that one shape was allowed, ran out.
#[derive(Debug)]
pub struct Stopped;

/// Counts steps against a budget, and against a nearer limit for the shape in hand.
pub struct Meter<'a> {
    pub budget: &'a Budget,
    pub steps: u64,
    pub limit: u64,
}

impl Meter<'_> {
    pub fn is_spent(&self) -> bool {
        self.budget.is_spent(self.steps)
    }

    fn step(&mut self) -> Result<(), Stopped> {
        self.steps += 1;
        let is_due = self.budget.max_steps.is_some() || self.steps.is_multiple_of(STEPS_PER_CHECK);
        if self.steps > self.limit || (is_due && self.is_spent()) { Err(Stopped) } else { Ok(()) }
    }
}

/// What is known of one shape's gaps.
pub struct Found {
    /// The best gaps that were found, in lines.
    pub gaps: Option<Vec<u64>>,
    pub proof: Proof,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Proof {
    /// No gaps work, however large.
    Impossible,
    /// No gaps within the limit are better than those found.
    Complete,
    Unfinished,
}

/// Looks for gaps that add up to at most `most` lines.
pub fn find(
    model: &Model,
    shape: &Shape,
    footprints: Vec<Footprint>,
    most: u64,
    wanted: Wanted,
    meter: &mut Meter,
) -> Found {
    let mut packing = Packing::new(model, shape, footprints, meter);
    let mut gaps = None;
    let proof = packing.solve(most, wanted, &mut gaps).unwrap_or(Proof::Unfinished);
    Found { gaps: gaps.filter(|gaps| gaps.iter().sum::<u64>() <= most), proof }
}

struct Packing<'a, 'b> {
    model: &'a Model<'a>,
    meter: &'a mut Meter<'b>,
    shape: Shape,
    footprints: Vec<Footprint>,
    /// The lines that each cell still has room for.
    room: Vec<u32>,
}

/// Arrays to place one after another, and the state of the search for their positions.
struct Chain {
    /// The box of each array.
    boxes: Vec<usize>,
    /// The sets from the start of one array to the start of the next, at the same position.
    advance: u64,
    /// Whether arrays with the same box may swap places, so that only one of their orders need be tried.
    interchangeable: bool,
    /// The least that the gaps after each array add up to.
    tail: Vec<u64>,
    /// The highest position allowed. It falls as better positions are found.
    most: u64,
    /// Positions that end here or lower end the search.
    enough: u64,
    positions: Vec<u64>,
    best: Option<Vec<u64>>,
}

impl Chain {
    fn new(boxes: Vec<usize>, advance: u64, most: u64) -> Self {
        let (tail, positions) = (vec![0; boxes.len()], vec![0; boxes.len()]);
        Self { boxes, advance, interchangeable: false, tail, most, enough: most, positions, best: None }
    }

    fn is_done(&self) -> bool {
        self.best.as_ref().is_some_and(|best| best[best.len() - 1] <= self.enough)
    }
}

impl<'a, 'b> Packing<'a, 'b> {
    fn new(model: &'a Model, shape: &Shape, footprints: Vec<Footprint>, meter: &'a mut Meter<'b>) -> Self {
        let room = vec![model.ways as u32; (model.sets * shape.shifts) as usize];
        Self { model, meter, shape: *shape, footprints, room }
    }

    fn solve(&mut self, most: u64, wanted: Wanted, gaps: &mut Option<Vec<u64>>) -> Result<Proof, Stopped> {
        if self.is_overfull() {
            return Ok(Proof::Impossible);
        }
        let sets = self.model.sets;
        *gaps = self.first_fit();
        // With a low limit the search below is the quicker way to fail.
        if gaps.is_none() && most >= sets {
            *gaps = self.in_any_order()?;
            if gaps.is_none() {
                return Ok(Proof::Impossible);
            }
        }
        let total = gaps.as_ref().map(|gaps| gaps.iter().sum::<u64>());
        if total == Some(0) || (total.is_some() && wanted == Wanted::Any) {
            return Ok(Proof::Complete);
        }
        let most = total.map_or(most, |total| most.min(total - 1));
        let mut chain = Chain::new(self.model.box_of.clone(), self.shape.array_lines % sets, most);
        let ending = self.minimise(&mut chain, wanted);
        if let Some(best) = chain.best {
            *gaps = Some(best.iter().tuple_windows().map(|(position, next)| next - position).collect());
        }
        ending.map(|()| Proof::Complete)
    }

    /// Whether counting alone shows that the boxes cannot fit. A set has room for only ⌊ways / n⌋ groups of n lines,
    /// so for n = 1 this counts lines, and for a large n it counts the sets that boxes cannot share.
    fn is_overfull(&self) -> bool {
        let (model, shifts) = (self.model, self.shape.shifts as u32);
        let mut copies = vec![0; self.footprints.len()];
        model.box_of.iter().for_each(|&kept| copies[kept] += 1);
        let fullest = self.footprints.iter().flatten().map(|&(_, lines)| lines).fold(0, u32::max);
        (1..=fullest).any(|group| {
            let mut groups = vec![0; shifts as usize];
            for (footprint, copies) in self.footprints.iter().zip(&copies) {
                for &(cell, lines) in footprint.iter().filter(|&&(_, lines)| lines >= group) {
                    // The number of shifts is a power of two.
                    groups[(cell & (shifts - 1)) as usize] += copies * u64::from(lines / group);
                }
            }
            groups.into_iter().any(|groups| groups > model.sets * (model.ways / u64::from(group)))
        })
    }

    /// Gives each array in turn the least gap at which it fits.
    fn first_fit(&mut self) -> Option<Vec<u64>> {
        let (model, empty) = (self.model, self.room.clone());
        let mut first_line = 0;
        let place = |&kept: &usize| {
            let gap = (0..model.sets).find(|gap| self.fits(kept, first_line + gap))?;
            self.occupy(kept, first_line + gap, |room, lines| room - lines);
            first_line += gap + self.shape.array_lines;
            Some(gap)
        };
        let gaps: Option<Vec<_>> = model.box_of.iter().map(place).collect();
        self.room = empty;
        gaps.map(|mut gaps| gaps.split_off(1))
    }

    /// Any gaps that work. Gaps can start each array in any set, so the arrays may be placed largest first.
    fn in_any_order(&mut self) -> Result<Option<Vec<u64>>, Stopped> {
        let (model, sets) = (self.model, self.model.sets);
        let size = |kept: usize| self.footprints[kept].iter().map(|&(_, lines)| u64::from(lines).pow(2)).sum::<u64>();
        let by_size = |&array: &usize| (Reverse(size(model.box_of[array])), model.box_of[array]);
        let order = (0..model.box_of.len()).sorted_by_cached_key(by_size).collect_vec();
        let boxes = order.iter().map(|&array| model.box_of[array]).collect_vec();
        // Arrays that keep the same box are much quicker to search alone, and often do not fit even so.
        let mut positions = None;
        for alike in boxes.chunk_by(|a, b| a == b).filter(|alike| alike.len() > 1) {
            // Around the ring of sets, let the first array be the one after the widest space.
            let most = sets - sets.div_ceil(alike.len() as u64);
            let mut chain = Chain::new(alike.to_vec(), 0, most);
            self.minimise(&mut chain, Wanted::Any)?;
            positions = chain.best;
            if positions.is_none() {
                return Ok(None);
            }
        }
        if model.boxes.len() > 1 {
            let mut chain = Chain { interchangeable: true, ..Chain::new(boxes, 0, model.arrays() * sets) };
            self.search_from(0, &mut chain)?;
            positions = chain.best;
        }
        Ok(positions.map(|positions| {
            let first_sets = order.into_iter().zip(positions).sorted().map(|(_, position)| position % sets);
            let advance = self.shape.array_lines % sets;
            first_sets.tuple_windows().map(|(first, next)| (next + 2 * sets - first - advance) % sets).collect()
        }))
    }

    /// Solves ever longer tails of the chain, each with the bounds of the shorter ones, and last the whole of it.
    fn minimise(&mut self, chain: &mut Chain, wanted: Wanted) -> Result<(), Stopped> {
        let most = chain.most;
        for first in (0..chain.boxes.len() - 1).rev() {
            chain.enough = if first == 0 && wanted == Wanted::Any { most } else { chain.tail[first + 1] };
            let ending = self.search_from(first, chain);
            if first == 0 {
                return ending;
            }
            let best = chain.best.take();
            ending?;
            let Some(best) = best else { break };
            chain.tail[first] = best[best.len() - 1];
            chain.most = most;
        }
        Ok(())
    }

    /// Searches the arrays from number `first` on, as if there were no others.
    fn search_from(&mut self, first: usize, chain: &mut Chain) -> Result<(), Stopped> {
        self.place(first, 0, &vec![0; chain.boxes.len()], chain)
    }

    /// Puts an array at a position where it fits, and tries every position for the next.
    /// No array fits at a lower position than its entry in `earliest`.
    fn place(&mut self, array: usize, position: u64, earliest: &[u64], chain: &mut Chain) -> Result<(), Stopped> {
        self.meter.step()?;
        chain.positions[array] = position;
        if array + 1 == chain.boxes.len() {
            chain.best = Some(chain.positions.clone());
            chain.most = position.saturating_sub(1);
            return Ok(());
        }
        let (kept, first_line) = (chain.boxes[array], array as u64 * chain.advance + position);
        self.occupy(kept, first_line, |room, lines| room - lines);
        let ending = self.place_next(array + 1, earliest, chain);
        self.occupy(kept, first_line, |room, lines| room + lines);
        ending
    }

    fn place_next(&mut self, array: usize, earliest: &[u64], chain: &mut Chain) -> Result<(), Stopped> {
        let Some(earliest) = self.earliest_positions(array, earliest, chain) else { return Ok(()) };
        let kept = chain.boxes[array];
        // A whole lap of the sets past this array would repeat a position that was tried.
        let anchor = match chain.boxes[..array].iter().position(|&other| other == kept) {
            Some(first_alike) if chain.interchangeable => first_alike,
            _ => array - 1,
        };
        for position in earliest[array]..chain.positions[anchor] + self.model.sets {
            if position + chain.tail[array] > chain.most || chain.is_done() {
                break;
            }
            if position == earliest[array] || self.fits(kept, array as u64 * chain.advance + position) {
                self.place(array, position, &earliest, chain)?;
            }
        }
        Ok(())
    }

    /// The lowest position of each array from `next` on, given only those before `next`. `None` if one has none.
    fn earliest_positions(&mut self, next: usize, known: &[u64], chain: &Chain) -> Option<Vec<u64>> {
        let mut earliest = known.to_vec();
        let mut lowest = chain.positions[next - 1];
        for array in next..chain.boxes.len() {
            lowest = lowest.max(known[array]);
            let highest = chain.most.checked_sub(chain.tail[array])?.min(lowest + self.model.sets - 1);
            let base = array as u64 * chain.advance;
            lowest = (lowest..=highest).find(|position| self.fits(chain.boxes[array], base + position))?;
            earliest[array] = lowest;
        }
        Some(earliest)
    }

    /// Whether there is room for a box whose array starts at this line.
    fn fits(&mut self, kept: usize, first_line: u64) -> bool {
        let cell_at = self.rotation(first_line);
        let footprint = &mut self.footprints[kept];
        let Some(blocked) = footprint.iter().position(|&(cell, lines)| self.room[cell_at(cell)] < lines) else {
            return true;
        };
        // An entry that found no room is likely to find none nearby, so it moves toward the front.
        footprint.swap(blocked, blocked / 8);
        false
    }

    /// Changes the room of each cell of a box whose array starts at this line.
    fn occupy(&mut self, kept: usize, first_line: u64, change: impl Fn(u32, u32) -> u32) {
        let cell_at = self.rotation(first_line);
        for &(cell, lines) in &self.footprints[kept] {
            let room = &mut self.room[cell_at(cell)];
            *room = change(*room, lines);
        }
    }

    /// Where each cell of a footprint lands if its array starts at this line.
    fn rotation(&self, first_line: u64) -> impl Fn(u32) -> usize + use<> {
        let (offset, cells) = ((first_line % self.model.sets * self.shape.shifts) as usize, self.room.len());
        move |cell| {
            let moved = cell as usize + offset;
            if moved < cells { moved } else { moved - cells }
        }
    }
}
