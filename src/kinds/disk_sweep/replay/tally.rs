//! The processor's time: when the kernels ran and on how many points, and the metrics that follow.

use super::{fit::Sizes, log_violation};
use crate::{
    base::{
        exact::{Exact, approx, ratio, whole},
        format::number,
        metrics::Metrics,
    },
    kinds::disk_sweep::{
        problem::{Problem, Scheme},
        steps::{Action, Side, Step, Sweep, lap_slots, orient},
    },
    sim::{Log, Tick},
};

/// What was seen of one sweep.
struct Seen {
    sweep: Sweep,
    /// The mesh's tiles across the lines, and along them.
    mesh: [u64; 2],
    /// The slots in which the first line's kernels began, and the latest line's.
    line_starts: [Tick; 2],
    lines: u64,
    upper_groups: u64,
    kernels: u64,
    kernel_slots: Tick,
    /// Summed over the kernels: the length along the line that is inside the mesh.
    tiles_along: u64,
    /// The tiles computed that are inside the mesh.
    tiles: u64,
}

pub struct Tally {
    seen: Vec<Seen>,
    /// The kernel that started last.
    latest: Option<Step>,
    /// The first of the shortest kernels, and its length in slots.
    shortest: Option<(Step, u64)>,
}

impl Tally {
    pub fn new(problem: &Problem, sweeps: &[Sweep]) -> Self {
        let unseen = |&sweep: &Sweep| Seen {
            sweep,
            mesh: orient(sweep.direction, problem.tiles()),
            line_starts: [0; 2],
            lines: 0,
            upper_groups: 0,
            kernels: 0,
            kernel_slots: 0,
            tiles_along: 0,
            tiles: 0,
        };
        Self { seen: sweeps.iter().map(unseen).collect(), latest: None, shortest: None }
    }

    pub fn count(&mut self, step: &Step, log: &mut Log) {
        match step.action {
            Action::WriteGroup(Side::Upper) => self.seen[step.sweep].upper_groups += 1,
            Action::Kernel { slots } => {
                if let Some(other) = self.latest.filter(|other| other.end() > step.slot) {
                    log_violation(log, "kernel-overrun", step, || {
                        format!("starts while {other} runs until slot {}", other.end())
                    });
                }
                self.latest = Some(*step);
                if self.shortest.is_none_or(|(_, fewest)| slots < fewest) {
                    self.shortest = Some((*step, slots));
                }
                self.seen[step.sweep].count_kernel(step, slots);
            }
            _ => {}
        }
    }

    /// The times and shares of a replay that did all its work, each a mean over one cycle.
    pub fn metrics(&self, problem: &Problem, scheme: &Scheme, log: &mut Log) -> Metrics {
        let disk = &problem.machine.disk;
        let (cycle, next) = (&self.seen[..self.seen.len() - 1], &self.seen[self.seen.len() - 1]);
        let mean = |of: &dyn Fn(&Seen) -> Exact| cycle.iter().map(of).sum::<Exact>() / whole(cycle.len());

        let slots = ratio(next.line_starts[0] - cycle[0].line_starts[0], cycle.len());
        let time = slots * ratio(scheme.joined_tracks, lap_slots(scheme));
        let tile_words = problem.variables * problem.machine.tile.0.pow(2);
        let computing = mean(&|seen| whole(seen.tiles)) * whole(tile_words) * &problem.kernel_time;
        let busy_share = computing / (&time * whole(disk.segment_words.0 * disk.track_segments.0));
        let real_period = self.real_period(problem, scheme, log);
        let periods = |metrics: Metrics| {
            metrics.with("real_period", real_period.clone()).with("match", &real_period - &problem.kernel_time)
        };
        // Slots that overfill the track, or kernels that outlast their period, cannot keep to the timetable.
        // Its times would then give figures such as a processor that is busy 105% of the time.
        if log.violations.iter().any(|violation| ["track-fit", "kernel-overrun"].contains(&violation.rule)) {
            return periods(Metrics::default());
        }

        let lap = Lap {
            slots: lap_slots(scheme),
            slot: scheme.slot_segments,
            segments: disk.track_segments.0 * scheme.joined_tracks,
        };
        let dead_area = whole(1) - whole(lap.slots) * ratio(lap.slot, lap.segments);
        let line_change = mean(&|seen| seen.share(seen.line_slots(&lap) - seen.slots_inside(), &lap));
        let last_line = mean(&|seen| seen.share(seen.slots_inside() - seen.slots_on_points(), &lap));
        let latency = &dead_area + &line_change + &last_line;
        if let Some(limit) = &problem.max_latency
            && !log.margin("max-latency", latency.clone(), limit.clone(), "")
        {
            log.violation("max-latency", None, || {
                format!("the latency is {}; the limit is {}", show(&latency), show(limit))
            });
        }

        let mut metrics = Metrics::default().with("time_revolutions", time.clone());
        if let Some(revolution) = &disk.revolution {
            metrics = metrics.with("time_seconds", time * &revolution.0);
        }
        periods(metrics.with("busy_share", busy_share))
            .with("latency", latency)
            .with("latency_dead_area", dead_area)
            .with("latency_line_change", line_change)
            .with("latency_last_line", last_line)
    }

    /// T_R: the words that pass the heads during the shortest kernel, for each word of its block.
    fn real_period(&self, problem: &Problem, scheme: &Scheme, log: &mut Log) -> Exact {
        let Some((kernel, slots)) = &self.shortest else { return whole(0) };
        let passing = whole(*slots) * whole(scheme.slot_segments * problem.machine.disk.segment_words.0);
        let real_period = passing / whole(Sizes::new(problem, scheme, &self.seen[0].sweep).block_words);
        if !log.margin("kernel-overrun", problem.kernel_time.clone(), real_period.clone(), "") {
            let (has, needs) = (show(&real_period), show(&problem.kernel_time));
            log_violation(log, "kernel-overrun", kernel, || {
                format!("has a real period of {has}, and the kernel time is {needs}")
            });
        }
        real_period
    }
}

/// One turn of a logical track.
struct Lap {
    slots: u64,
    /// The segments of a slot.
    slot: u64,
    /// The segments of the whole, dead area included.
    segments: u64,
}

impl Seen {
    fn count_kernel(&mut self, step: &Step, slots: u64) {
        if step.index == 1 {
            self.line_starts = [if self.lines == 0 { step.slot } else { self.line_starts[0] }, step.slot];
            self.lines += 1;
        }
        let inside = |mesh: u64, block: u64, number: u64| block.min(mesh - (number - 1) * block);
        let along = inside(self.mesh[1], self.sweep.along, step.index);
        self.kernels += 1;
        self.kernel_slots += Tick::from(slots);
        self.tiles_along += along;
        self.tiles += along * inside(self.mesh[0], self.sweep.across, step.line);
    }

    fn period(&self) -> Exact {
        ratio(self.kernel_slots, self.kernels)
    }

    /// The slots from one line to the next. A lone line has no next, and is charged what one would
    /// have waited: a lap for each group that it wrote on a side, and the skew of one period.
    /// It is never charged less than its own kernels take.
    fn line_slots(&self, lap: &Lap) -> Exact {
        match self.lines {
            1 => (whole(self.upper_groups) * whole(lap.slots) + self.period()).max(whole(self.kernel_slots)),
            lines => ratio(self.line_starts[1] - self.line_starts[0], lines - 1),
        }
    }

    /// The slots of a mean line's kernels, up to where the line leaves the mesh.
    fn slots_inside(&self) -> Exact {
        self.period() * ratio(self.tiles_along, self.lines * self.sweep.along)
    }

    /// The same, less the part of the last line that hangs over the mesh's side.
    fn slots_on_points(&self) -> Exact {
        self.period() * ratio(self.tiles, self.lines * self.sweep.along) / whole(self.sweep.across)
    }

    /// Slots as a share of a line's time, in which each whole lap passes the dead area too.
    fn share(&self, slots: Exact, lap: &Lap) -> Exact {
        let line = self.line_slots(lap);
        let laps = (&line / whole(lap.slots)).floor();
        let segments = &laps * whole(lap.segments) + (line - &laps * whole(lap.slots)) * whole(lap.slot);
        slots * whole(lap.slot) / segments
    }
}

fn show(value: &Exact) -> String {
    number(approx(value), 6)
}
