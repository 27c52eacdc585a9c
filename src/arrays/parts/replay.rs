//! The rules that make parts independent, and the time that workers take over them.
//!
//! A kind's own replay follows the steps of all the parts, one part after another. Each part starts a pass, which
//! empties every buffer, so that replay already finds an overlap, a gap, or a part that leans on the one before. A
//! [`Walk`] hands it those steps, and checks on the way what each part reads and writes. The plan says where a part
//! may write, and only the steps say what is there to read.

mod workers;

use std::{cell::RefCell, collections::HashMap, iter, ops::Range};

use itertools::izip;
pub use workers::PART_PICOS;

use crate::{
    arrays::{
        ArrayJob, Grid, OBJECTIVE, Region, cells,
        replay::boxes::{Patchwork, points, uncovered},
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
    stage: usize,
    /// Each file, under the stage that writes it and its number. A private one lasts only as long as its part.
    scratch: HashMap<(usize, usize), ScratchFile>,
    /// The first file of which this part has read something unwritten, and where.
    gap: Option<(usize, Region)>,
    broken: Option<Broken>,
}

#[derive(Default)]
struct ScratchFile {
    written: Patchwork,
    /// Those of the parts that have ended.
    pieces: Patchwork,
}

impl State {
    fn read(&mut self, stage: usize, file: usize, region: &Region) {
        if self.gap.is_none() {
            let written = &self.scratch.entry((stage, file)).or_default().written;
            self.gap = uncovered(region, &written.0).map(|gap| (file, gap));
        }
    }

    /// Gaps and overlaps wait until here, so that the kind's replay names those that it can see.
    fn end_part(&mut self, part: &Part, grid: &Grid) -> Result<(), Broken> {
        if let Some((file, gap)) = &self.gap {
            let what = format!("reads {gap:?} of scratch file {}, which is in no piece that it can see", file + 1);
            return Err(("earlier-stage", what));
        }
        for own in &grid.scratch {
            let (key, piece) = ((part.stage, own.file), own.piece(grid, &part.region));
            if own.is_private {
                self.scratch.remove(&key);
            } else if points(&piece) > 0 && !self.scratch.entry(key).or_default().pieces.add(piece) {
                return Err(("own-piece", format!("shares its piece of scratch file {} with another", own.file + 1)));
            }
        }
        match self.open_shards.keys().min() {
            Some((_, index)) => Err(("whole-shards", format!("writes only some of the shard {index:?}"))),
            None => Ok(()),
        }
    }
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
            _ if part.stage < state.stage => Err(("earlier-stage", format!("follows one of stage {}", state.stage))),
            Some(Step::Pass(_)) => {
                *passes += 1;
                state.stage = part.stage;
                Ok(())
            }
            _ if *passes == 0 => Err(("own-buffers", "starts with the buffers of another".into())),
            Some(Step::Read { from: Store::Scratch(file), region, .. }) => {
                self.stage_to_read(part, *file, region).map(|stage| state.read(stage, *file, region))
            }
            Some(Step::Write { to: Store::Scratch(file), region, .. }) => self
                .check_piece(part, *file, region)
                .map(|()| state.scratch.entry((part.stage, *file)).or_default().written.include(region)),
            Some(Step::Write { to: Store::Output, region, .. }) => {
                self.add_to_shards(region, &mut state.open_shards);
                Ok(())
            }
            Some(_) => Ok(()),
            None => state.end_part(part, &self.grids[part.stage]),
        };
        checked.map_err(|(rule, what)| (rule, format!("the part {:?} of stage {} {what}", part.region, part.stage)))
    }

    /// The stage whose pieces a read gets. Those of the stages before it have been removed.
    fn stage_to_read(&self, part: &Part, file: usize, region: &Region) -> Result<usize, Broken> {
        let mut writers = (0..=part.stage).rev().filter_map(|stage| {
            self.grids[stage].scratch.iter().find(|scratch| scratch.file == file).map(|scratch| (stage, scratch))
        });
        let what = match writers.next() {
            Some((stage, scratch)) if stage == part.stage && scratch.is_private => {
                return self.check_piece(part, file, region).map(|()| stage);
            }
            Some((stage, _)) if stage == part.stage => "its own stage writes",
            Some((stage, scratch)) if !scratch.is_private => return Ok(stage),
            _ => "no earlier stage has left",
        };
        Err(("earlier-stage", format!("reads scratch file {}, which {what}", file + 1)))
    }

    fn check_piece(&self, part: &Part, file: usize, region: &Region) -> Result<(), Broken> {
        let grid = &self.grids[part.stage];
        let piece = grid.scratch.iter().find(|own| own.file == file).map(|own| own.piece(grid, &part.region));
        let is_inside =
            |(outer, inner): (&Range<u64>, &Range<u64>)| outer.start <= inner.start && inner.end <= outer.end;
        if piece.is_some_and(|piece| piece.len() == region.len() && izip!(&piece, region).all(is_inside)) {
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
