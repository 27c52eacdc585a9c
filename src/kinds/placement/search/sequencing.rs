//! Whether one processor can run a set of jobs, each within its head and tail, by a deadline.

use super::small::{Set, members};

/// A time in ticks. The packing search runs only where times fit this type, which is much quicker than `Time`.
pub type Short = i64;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Job {
    pub head: Short,
    pub time: Short,
    pub tail: Short,
}

/// The search gave up.
pub struct OutOfMoves;

/// How many more moves a search may try.
pub struct Moves(pub u64);

impl Moves {
    pub fn spend(&mut self) -> Result<(), OutOfMoves> {
        self.0 = self.0.checked_sub(1).ok_or(OutOfMoves)?;
        Ok(())
    }
}

/// Whether some order of the jobs meets the deadline. Leaves them in any order.
pub fn fits(jobs: &mut [Job], deadline: Short, moves: &mut Moves) -> Result<bool, OutOfMoves> {
    let work: Short = jobs.iter().map(|job| job.time).sum();
    let (head, tail) = jobs.iter().fold((0, 0), |(head, tail), job| (job.head.max(head), job.tail.max(tail)));
    if head + work + tail <= deadline {
        return Ok(true);
    }
    jobs.sort_unstable_by_key(|job| (-job.tail, job.head));
    let all = Set::MAX >> (Set::BITS as usize - jobs.len());
    continues(jobs, all, 0, deadline, moves)
}

/// Whether the jobs in `left` can follow from `now`. The jobs come by falling tail, so the first is the most urgent.
fn continues(jobs: &[Job], left: Set, now: Short, deadline: Short, moves: &mut Moves) -> Result<bool, OutOfMoves> {
    moves.spend()?;
    let (mut first_start, mut first_end, mut work, mut in_order) = (Short::MAX, Short::MAX, 0, now);
    let mut is_in_time = true;
    for job in members(left).map(|index| jobs[index]) {
        let start = job.head.max(now);
        first_start = first_start.min(start);
        first_end = first_end.min(start + job.time);
        work += job.time;
        if (first_start + work).max(start + job.time) + job.tail > deadline {
            return Ok(false);
        }
        in_order = in_order.max(job.head) + job.time;
        is_in_time &= in_order + job.tail <= deadline;
    }
    if is_in_time {
        return Ok(true);
    }
    // A job need not go next if another could end before it starts, or if one that is ready is the most urgent.
    let urgent = left.trailing_zeros() as usize;
    let choices = if jobs[urgent].head <= first_start { 1 << urgent } else { left };
    for index in members(choices) {
        let (start, time) = (jobs[index].head.max(now), jobs[index].time);
        if (start < first_end || start + time == first_end)
            && continues(jobs, left & !(1 << index), start + time, deadline, moves)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
