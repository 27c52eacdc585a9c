//! The rules that make parts independent, and the time that workers take over them.
//!
//! A kind's own replay follows the steps of all the parts, one part after another. Each part starts a pass, which
//! empties every buffer, so that replay already finds an overlap, a gap, or a part that leans on the one before. A
//! [`Walk`] hands it those steps, and checks on the way which files each part touches.

mod workers;

use std::{cell::RefCell, collections::HashMap, iter, ops::Range};

use itertools::izip;
pub use workers::PART_PICOS;

use crate::{
    arrays::{
        ArrayJob, Grid, OBJECTIVE, Region, cells,
        steps::{Part, Step, Store},
        volume,
    },
    base::{
        exact::{seconds, whole},
        metrics::Metrics,
    },
    sim::{Halt, Log, PassCount},
};

/// One array's share of a job.
pub struct ArrayParts<'a> {
    /// Within a dataset, or nothing.
    pub name: &'a str,
    pub job: &'a ArrayJob,
    pub grids: &'a [Grid],
    /// In the order of their stages.
    pub parts: Vec<Part>,
    pub replay: Box<KindReplay<'a>>,
}

type KindReplay<'a> = dyn Fn(&Walk, &mut Log) -> Result<Metrics, Halt> + 'a;

/// A rule, and how it was broken.
type Broken = (&'static str, String);

/// The counts that add up over the arrays. Of memory, the largest counts.
const SUMMED: [&str; 4] = ["bytes_read", "bytes_written", "requests", "scratch_bytes"];
const MEMORY: &str = "peak_memory_bytes";

pub fn replay(arrays: &[ArrayParts], workers: u64, log: &mut Log) -> Result<Metrics, Halt> {
    // The picture is of the workers, and not of each part's steps.
    let timeline = log.timeline.take();
    let counted: Result<Vec<_>, _> = arrays.iter().map(|array| array.follow(log)).collect();
    log.timeline = timeline;
    let counted = counted?;

    let mut stages = vec![Vec::new(); arrays.iter().map(|array| array.grids.len()).max().unwrap_or(0)];
    for (array, (_, counts)) in izip!(arrays, &counted) {
        izip!(&array.parts, counts).for_each(|(part, count)| stages[part.stage].push(*count));
    }
    let shared = arrays.first().and_then(|array| array.job.machine.shared.as_ref());
    let time = stages
        .iter()
        .fold(0, |start: u128, parts| start.saturating_add(workers::stage_time(parts, workers, shared, start, log)));

    let each = |metric| counted.iter().filter_map(move |(metrics, _)| metrics.get(metric).cloned());
    let metrics =
        Metrics::default().with(OBJECTIVE.metric, seconds(time)).with(MEMORY, each(MEMORY).max().unwrap_or(whole(0)));
    Ok(SUMMED.into_iter().fold(metrics, |metrics, metric| metrics.with(metric, each(metric).sum())))
}

impl ArrayParts<'_> {
    /// Returns what the kind's replay counted, and what each part came to.
    fn follow(&self, log: &mut Log) -> Result<(Metrics, Vec<PassCount>), Halt> {
        if !self.name.is_empty() {
            log.begin_part(self.name, 0);
        }
        let walk = Walk { job: self.job, grids: self.grids, parts: &self.parts, state: RefCell::default() };
        let earlier_violations = log.violations.len();
        log.passes = Some(Vec::new());
        let counted = (self.replay)(&walk, log);
        let mut passes = log.passes.take().into_iter().flatten();
        let state = walk.state.into_inner();
        if let Some((rule, message)) = state.broken {
            // The steps ended there, so the gap that the kind's replay has found is no fault of the plan.
            log.violations.truncate(earlier_violations);
            log.violation(rule, None, || message);
            return Err(Halt::Broken);
        }
        Ok((counted?, state.passes.iter().map(|&count| passes.by_ref().take(count).sum()).collect()))
    }
}

pub struct Walk<'a> {
    job: &'a ArrayJob,
    grids: &'a [Grid],
    parts: &'a [Part],
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    /// How many passes each part so far has begun.
    passes: Vec<usize>,
    /// The shards that this part has begun, each under its array and its index, with the elements that it lacks.
    open_shards: HashMap<(u64, Vec<u64>), u64>,
    broken: Option<Broken>,
}

impl Walk<'_> {
    /// The steps of every part. They end early at the first that breaks a rule.
    pub fn steps<'s, T, S: Iterator<Item = Step<T>>>(
        &'s self,
        steps_of: impl Fn(&'s Part) -> S,
    ) -> impl Iterator<Item = Step<T>> {
        let checked = self.parts.iter().flat_map(move |part| {
            self.state.borrow_mut().passes.push(0);
            let steps = steps_of(part).map(Some).chain(iter::once(None));
            steps.map(move |step| self.check(part, step.as_ref()).map(|()| step))
        });
        checked
            .map_while(|checked| checked.map_err(|broken| self.state.borrow_mut().broken = Some(broken)).ok())
            .flatten()
    }

    /// `None` is the part's end.
    fn check<T>(&self, part: &Part, step: Option<&Step<T>>) -> Result<(), Broken> {
        let state = &mut *self.state.borrow_mut();
        let passes = state.passes.last_mut().expect("the part has begun");
        let checked = match step {
            Some(Step::Pass(_)) => {
                *passes += 1;
                Ok(())
            }
            _ if *passes == 0 => Err(("own-buffers", "starts with the buffers of another".into())),
            Some(Step::Read { from: Store::Scratch(file), region, .. }) => self.check_read(part, *file, region),
            Some(Step::Write { to: Store::Scratch(file), region, .. }) => self.check_piece(part, *file, region),
            Some(Step::Write { to: Store::Output, region, .. }) => {
                self.add_to_shards(region, &mut state.open_shards);
                Ok(())
            }
            Some(_) => Ok(()),
            None => match state.open_shards.keys().min() {
                Some((_, index)) => Err(("whole-shards", format!("writes only some of the shard {index:?}"))),
                None => Ok(()),
            },
        };
        checked.map_err(|(rule, what)| (rule, format!("the part {:?} of stage {} {what}", part.region, part.stage)))
    }

    fn check_read(&self, part: &Part, file: usize, region: &Region) -> Result<(), Broken> {
        let mut writers = (0..=part.stage).rev().filter_map(|stage| {
            self.grids[stage].scratch.iter().find(|scratch| scratch.file == file).map(|scratch| (stage, scratch))
        });
        let what = match writers.next() {
            Some((stage, scratch)) if stage == part.stage && scratch.is_private => {
                return self.check_piece(part, file, region);
            }
            Some((stage, _)) if stage == part.stage => "its own stage writes",
            Some((_, scratch)) if !scratch.is_private => return Ok(()),
            _ => "no earlier stage has left",
        };
        Err(("earlier-stage", format!("reads scratch file {}, which {what}", file + 1)))
    }

    fn check_piece(&self, part: &Part, file: usize, region: &Region) -> Result<(), Broken> {
        let grid = &self.grids[part.stage];
        let piece = grid.scratch.iter().find(|own| own.file == file).map(|own| own.piece(grid, &part.region));
        let is_inside =
            |(outer, inner): (&Range<u64>, &Range<u64>)| outer.start <= inner.start && inner.end <= outer.end;
        if piece.is_some_and(|piece| izip!(&piece, region).all(is_inside)) {
            return Ok(());
        }
        Err(("own-piece", format!("uses {region:?} of scratch file {}, which is not its own", file + 1)))
    }

    /// The ledger holds each write to whole chunks, and the kind's replay lets no element be written twice.
    fn add_to_shards(&self, region: &Region, open: &mut HashMap<(u64, Vec<u64>), u64>) {
        let Some((layout, within)) = self.job.output.locate(region) else { return };
        let Some(sides) = &layout.shards else { return };
        let array = if within.len() < region.len() { region[0].start } else { 0 };
        for (index, bounds) in cells(within, sides.clone()) {
            let shared = |other: &[Range<u64>]| {
                let ranges = izip!(&bounds, other).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end).max(a.start));
                volume(&ranges.collect::<Region>())
            };
            let key = (array, index);
            let lacking = open.remove(&key).unwrap_or_else(|| shared(&layout.whole()));
            if lacking > shared(within) {
                open.insert(key, lacking - shared(within));
            }
        }
    }
}
