//! Chooses one array's scheme for a job, and the sides of each stage's parts.
//!
//! The best scheme for one worker often has a few large blocks. So the kind's own search runs again with half the
//! memory for buffers, and again, for as long as that may pay. Each scheme gets its best cuts, by [`Estimate`].

use itertools::Itertools;
use serde_json::Value;

use super::{
    AnyArray, Grid, MAX_STAGES,
    model::{Estimate, PART_SECONDS, claimed_seconds, shared_seconds, stage_seconds},
};
use crate::{
    base::{budget::Budget, error::Result},
    engine::Answer,
};

/// A scheme this near to an even share of the best time ends the search.
const GOOD_ENOUGH: f64 = 1.04;
const MOST_HALVINGS: usize = 24;
/// More parts cost little, so among cuts a part that is too long counts this many times over.
const LONG_PART_WEIGHT: f64 = 4.0;
/// From one count of parts that is tried to the next.
const GROWTH: f64 = 1.06;

pub struct Aim {
    /// This array's share of the workers.
    pub workers: u64,
    /// The seconds that a kill may lose.
    pub longest_part: f64,
    pub most_parts: u64,
    /// The part of the shared storage's bandwidth that is this array's.
    pub storage_share: f64,
}

pub struct Cut {
    pub scheme: Value,
    pub sides: Vec<Vec<u64>>,
    /// The job's time, less the fixed cost of one part in each stage, plus what a kill may lose beyond the aim.
    score: f64,
}

/// `best` is the best scheme for one worker.
pub fn search(array: &dyn AnyArray, best: &Value, aim: &Aim, budget: &Budget) -> Result<Cut> {
    let even_share = |scheme: &Value| {
        let claim = array.claim(scheme);
        (claimed_seconds(&claim) / aim.workers as f64).max(shared_seconds(array.job(), &claim) / aim.storage_share)
    };
    let good_enough = GOOD_ENOUGH * even_share(best);
    let (mut chosen, mut latest) = (best_variant(array, best, aim), best.clone());
    let mut narrower: Option<Box<dyn AnyArray>> = None;
    for _ in 0..MOST_HALVINGS {
        if chosen.score <= good_enough || budget.is_spent(0) {
            break;
        }
        let family = narrower.as_deref().unwrap_or(array);
        let mut next = family.easier_to_cut(&latest).unwrap_or_else(|| family.with_memory(halved_cap(array, &latest)));
        let mut answer = next.search(budget)?;
        if let Some(least) = least_cap(&answer).filter(|&least| least < array.job().memory) {
            next = next.with_memory(least);
            answer = next.search(budget)?;
        }
        match answer.scheme() {
            Some(scheme) if *scheme != latest && even_share(scheme) < chosen.score => latest = scheme.clone(),
            _ => break,
        }
        narrower = Some(next);
        let candidate = best_variant(array, &latest, aim);
        if candidate.score < chosen.score {
            chosen = candidate;
        }
    }
    Ok(chosen)
}

/// If a cap was too small, the least that would do.
fn least_cap(answer: &Answer<Value>) -> Option<u64> {
    let Answer::Infeasible(reasons) = answer else { return None };
    reasons.first()?.need.as_ref()?.as_u64()
}

/// The cap that leaves room for half of a scheme's buffers.
fn halved_cap(array: &dyn AnyArray, scheme: &Value) -> u64 {
    let buffer_bytes = peak_bytes(array, scheme).saturating_sub(array.job().reserve().into());
    array.job().cap_for(buffer_bytes / 2)
}

fn peak_bytes(array: &dyn AnyArray, scheme: &Value) -> u128 {
    let peak = array.claim(scheme).metrics.get("peak_memory_bytes").expect("a claim holds its memory").to_integer();
    peak.try_into().unwrap_or(u128::MAX)
}

/// The best cut of a scheme, or of a variant of it that has more parts and fits the cap.
fn best_variant(array: &dyn AnyArray, scheme: &Value, aim: &Aim) -> Cut {
    let wanted = (claimed_seconds(&array.claim(scheme)) / aim.longest_part).ceil() as u64;
    let variants = array.with_more_parts(scheme, wanted.next_multiple_of(aim.workers).min(aim.most_parts / 2));
    let fitting = variants.into_iter().filter(|variant| peak_bytes(array, variant) <= array.job().memory.into());
    let cuts = std::iter::once(scheme.clone()).chain(fitting).map(|scheme| cut(array, scheme, aim));
    cuts.min_by(|a, b| a.score.total_cmp(&b.score)).expect("the scheme itself is one")
}

fn cut(array: &dyn AnyArray, scheme: Value, aim: &Aim) -> Cut {
    let grids = array.grids(&scheme);
    let claim = array.claim(&scheme);
    let most = (aim.most_parts / grids.len() as u64).max(1);
    let excess = |estimate: &Estimate| (estimate.longest_part - aim.longest_part).max(0.0);
    let (mut sides, mut time, mut loss) = (Vec::new(), 0.0, 0.0_f64);
    for (grid, seconds) in grids.iter().zip(stage_seconds(&grids, claimed_seconds(&claim))) {
        let rated = candidates(grid, aim.workers, most).into_iter().map(|sides| {
            let estimate = Estimate::new(grid, &sides, seconds);
            (estimate.time(aim.workers as f64) + LONG_PART_WEIGHT * excess(&estimate), estimate, sides)
        });
        let (_, estimate, best) = rated.min_by(|a, b| a.0.total_cmp(&b.0)).expect("a stage can be one part");
        time += estimate.time(aim.workers as f64) - PART_SECONDS;
        loss = loss.max(excess(&estimate));
        sides.push(best);
    }
    let time = f64::max(time, shared_seconds(array.job(), &claim) / aim.storage_share);
    Cut { scheme, sides, score: if grids.len() > MAX_STAGES { f64::INFINITY } else { time + loss } }
}

/// Sides that give up to `most` parts, fewest first. The axes are cut in turn, each down to its unit before the next
/// is cut at all: first those where a cut repeats least, and among equals the slowest.
fn candidates(grid: &Grid, workers: u64, most: u64) -> Vec<Vec<u64>> {
    let mut sides = grid.shape.iter().map(|&length| length.max(1)).collect_vec();
    let mut found = vec![sides.clone()];
    let waste = |&axis: &usize| grid.repeated[axis] as f64 / grid.shape[axis].max(1) as f64;
    for axis in (0..sides.len()).sorted_by(|a, b| waste(a).total_cmp(&waste(b))) {
        let (length, unit, earlier) = (sides[axis], grid.unit[axis], grid.boxes(&sides));
        let units = length.div_ceil(unit);
        let growing = || std::iter::successors(Some(1u64), |&count| Some((count as f64 * GROWTH).ceil() as u64));
        let in_whole_rounds = growing().map(|rounds| rounds.saturating_mul(workers) / earlier);
        let within = |count: &u64| *count <= units.min(most / earlier);
        let counts = growing().take_while(within).chain(in_whole_rounds.take_while(within)).chain([units]);
        for count in counts.filter(|count| *count > 1 && within(count)).sorted() {
            sides[axis] = (units.div_ceil(count) * unit).min(length);
            found.push(sides.clone());
        }
        if !within(&units) {
            break;
        }
    }
    found.dedup();
    found
}
