//! The rules for computations: opening a tile, and moving its front on.

use std::{ops::Range, rc::Rc, sync::Arc};

use itertools::Itertools;

use super::{
    super::{
        program::Value,
        scheme::Phase,
        steps::{Advance, Route, Task},
    },
    Broken, Buffer, Holding, Slab, State, Version,
    cone::Cone,
    edges::{Stamp, Stamps},
    work::Done,
};
use crate::arrays::{
    Region,
    replay::boxes::{points, slices, uncovered},
};

/// The tile that is in the window.
pub struct OpenTile {
    stamp: Rc<Stamp>,
    pub route: Arc<Route>,
    cone: Cone,
}

impl State<'_> {
    /// Returns the work that the task takes.
    pub(super) fn compute(&mut self, task: &Task, buffers: &[usize]) -> Result<u128, Broken> {
        let unusable = || Broken("buffer", format!("a computation cannot use the buffers {buffers:?}"));
        let Some((&window, rest)) =
            buffers.split_first().filter(|_| buffers.iter().all(|&buffer| buffer < self.buffers.len()))
        else {
            return Err(unusable());
        };
        let advance = match task {
            Task::Open { tile, phase, route } => return self.open(tile, *phase, route, window).map(|()| 0),
            Task::Advance(advance) => advance,
        };
        let Holding::Window(mut tile) = std::mem::replace(&mut self.buffers[window].holds, Holding::Nothing) else {
            return Err(Broken("window", "planes are fed to a buffer that holds no open window".into()));
        };
        let (sinks, rest) = rest.split_at_checked(tile.route.sinks.len()).ok_or_else(unusable)?;
        let (edge, pieces) = rest.split_at_checked(usize::from(advance.edge.is_some())).ok_or_else(unusable)?;
        if pieces.len() != advance.pieces.len() {
            return Err(unusable());
        }
        let (fronts, due) = (&advance.fronts, &tile.cone.fronts);
        if fronts.start != due.start || fronts.is_empty() || fronts.end > due.end {
            return Err(Broken(
                "missing-halo",
                format!("the front takes {fronts:?}, and the window waits for {due:?}"),
            ));
        }

        self.check_feed(&tile, advance, pieces)?;
        let mut done = Done { handed_on: self.hand_on(&tile, advance, edge.first().copied())?, ..Done::default() };
        self.emit(&tile, advance, sinks, &mut done)?;
        let (sources, results) = tile.cone.arrays.split_at(tile.cone.sources);
        done.moved =
            sources.iter().map(|source| tile.cone.points(source, fronts)).fold(done.moved, u128::saturating_add);
        done.computed = vec![0; self.plan.phases[tile.stamp.phase].phase.stages.len()];
        for (result, stage) in results.iter().zip((0..done.computed.len()).cycle()) {
            done.computed[stage] = done.computed[stage].saturating_add(tile.cone.points(result, fronts));
        }
        let work = self.phases[tile.stamp.phase].1.of(&done, self.buffers[window].bytes);
        tile.cone.fronts.start = fronts.end;
        self.buffers[window].holds = Holding::Window(tile);
        Ok(work)
    }

    fn open(&mut self, tile: &Region, index: usize, route: &Arc<Route>, window: usize) -> Result<(), Broken> {
        let (shape, steps) = (&self.problem.shape, &route.steps);
        let is_tile = |phase: &&Phase| {
            let fits = |(axis, side): (usize, &Range<u64>)| match axis == phase.stream {
                // Stored edges are laid out for the whole stream.
                true if phase.edges.is_some() => *side == (0..shape[axis]),
                true => side.start < side.end && side.end <= shape[axis],
                false => side.start < side.end && side.end <= shape[axis] && side.end - side.start <= phase.tile[axis],
            };
            tile.len() == shape.len()
                && tile.iter().enumerate().all(fits)
                && (steps.start + 1..=steps.start + phase.fused).contains(&steps.end)
                && steps.end <= self.problem.steps
                && route.sinks.iter().all(|(stage, _)| phase.stages.contains(stage))
        };
        let Some(phase) = self.plan.phases.get(index).map(|own| &own.phase).filter(is_tile) else {
            return Err(Broken("bounds", format!("{} is not a tile to take through steps {steps:?}", slices(tile))));
        };
        if self.is_overlapped && phase.buffers == 1 {
            return Err(Broken("buffer", "with one buffer each way, the disk and the kernel cannot overlap".into()));
        }
        let mut cone = Cone::new(self.problem, &self.phases[index].0, phase, tile, steps.end - steps.start);
        route.sinks.iter().for_each(|&(stage, _)| cone.emit(stage));
        let (need, bytes) =
            (cone.least_window().saturating_mul(self.problem.itemsize().into()), self.buffers[window].bytes);
        // A size that saturated is far past any cap, which is the rule to report.
        if need > bytes.into() && bytes < u64::MAX {
            return Err(Broken(
                "window",
                format!("the window of {} needs {need} bytes, and has {bytes}", slices(tile)),
            ));
        }
        let row = self.plan.phases[index].window.edge_row();
        if let Some(need) = phase.tiling().edge_axis().map(|axis| cone.least_edge(axis)).filter(|&need| need > row) {
            return Err(Broken(
                "window",
                format!("the edge of {} needs {need} points a plane, and has {row}", slices(tile)),
            ));
        }
        let stamp = Rc::new(Stamp { tile: tile.clone(), phase: index, steps: steps.clone(), first: cone.fronts.start });
        self.buffers[window].holds = Holding::Window(Box::new(OpenTile { stamp, route: route.clone(), cone }));
        Ok(())
    }

    /// Checks that the pieces hold the planes that come next, with all their halos, in the version that is due.
    fn check_feed(&self, tile: &OpenTile, advance: &Advance, buffers: &[usize]) -> Result<(), Broken> {
        let (problem, cone) = (self.problem, &tile.cone);
        let due = |value: Value| Version::of(problem, value, tile.route.steps.start);
        for ((value, piece), &buffer) in advance.pieces.iter().zip(buffers) {
            match &self.buffers[buffer].holds {
                Holding::Slab(Slab { version, store, region }) if region == piece => {
                    if *version != due(*value) || !tile.route.sources.contains(&(*value, *store)) {
                        let [version, due] = [*version, due(*value)].map(|version| version.name(problem));
                        return Err(Broken("stale-halo", format!("{} is of {version}, not of {due}", slices(piece))));
                    }
                }
                _ => return Err(Broken("missing-halo", format!("buffer {buffer} does not hold {}", slices(piece)))),
            }
        }
        for source in &cone.arrays[..cone.sources] {
            let held = advance
                .pieces
                .iter()
                .filter(|piece| piece.0 == source.value)
                .map(|piece| piece.1.clone())
                .collect_vec();
            if let Some(gap) =
                cone.needs(source, &advance.fronts, &problem.shape).find_map(|need| uncovered(&need, &held))
            {
                let (tile, version) = (slices(&tile.stamp.tile), due(source.value).name(problem));
                return Err(Broken(
                    "missing-halo",
                    format!("{tile} needs {} of {version}, which no buffer holds", slices(&gap)),
                ));
            }
        }
        Ok(())
    }

    /// Takes the last tile's edge and leaves this one's in its place. Returns the points that this moves.
    fn hand_on(&mut self, tile: &OpenTile, advance: &Advance, buffer: Option<usize>) -> Result<u128, Broken> {
        let (own, fronts, plan) = (&tile.stamp, &advance.fronts, &self.plan.phases[tile.stamp.phase]);
        let Some(axis) = plan.phase.tiling().edge_axis() else { return Ok(0) };
        let (name, row) = (slices(&own.tile), plan.window.edge_row());
        let missing = || Broken("missing-edge", format!("no buffer holds the edge that {name} needs at {fronts:?}"));
        let (buffer, part) = buffer.zip(advance.edge.as_ref()).ok_or_else(missing)?;
        let Buffer { bytes, holds } = &mut self.buffers[buffer];
        let need = row.saturating_mul(u128::from(part.end.abs_diff(part.start)) * u128::from(self.problem.itemsize()));
        if part.start > fronts.start || part.end < fronts.end || need > (*bytes).into() {
            return Err(Broken("buffer", format!("buffer {buffer} cannot take the edge of {name} at {fronts:?}")));
        }
        let mut stamps = match std::mem::replace(holds, Holding::Nothing) {
            Holding::Edge(laid_out, stamps) if laid_out == *part => stamps,
            _ => Stamps::default(),
        };
        let (takes, gives) = (own.tile[axis].start > 0, own.tile[axis].end < self.problem.shape[axis]);
        if takes {
            let found = stamps.of(fronts).ok_or_else(missing)?;
            let adjoins = |other: usize| match other == axis {
                true => found.tile[axis].end == own.tile[axis].start,
                false => found.tile[other] == own.tile[other],
            };
            if (found.phase, &found.steps) != (own.phase, &own.steps) || !(0..own.tile.len()).all(adjoins) {
                let (other, steps) = (slices(&found.tile), &found.steps);
                return Err(Broken(
                    "stale-edge",
                    format!("{name} in steps {:?} is given the edge of {other} in steps {steps:?}", own.steps),
                ));
            }
        }
        if gives {
            stamps.set(fronts.clone(), own);
        }
        *holds = Holding::Edge(part.clone(), stamps);
        Ok(row * u128::from(fronts.end.abs_diff(fronts.start)) * (u128::from(takes) + u128::from(gives)))
    }

    /// Adds the planes that are emitted to each sink's slab.
    fn emit(&mut self, tile: &OpenTile, advance: &Advance, buffers: &[usize], done: &mut Done) -> Result<(), Broken> {
        let (region, own, stream) = (&advance.slab, &tile.stamp.tile, self.plan.phases[tile.stamp.phase].phase.stream);
        let emitted = |front: i64| front.max(own[stream].start as i64) as u64;
        let planes = emitted(advance.fronts.start)..emitted(advance.fronts.end);
        let spans_tile = region.len() == own.len()
            && (0..own.len()).all(|axis| axis == stream || region[axis] == own[axis])
            && (planes.end..=own[stream].end).contains(&region[stream].end);
        if !spans_tile {
            return Err(Broken(
                "buffer",
                format!("{} cannot take planes {planes:?} of {}", slices(region), slices(own)),
            ));
        }
        let (is_full, plane) =
            (planes.end == region[stream].end, points(own) / u128::from(own[stream].end - own[stream].start));
        for (&(stage, store), &buffer) in tile.route.sinks.iter().zip(buffers) {
            let Buffer { bytes, holds } = &mut self.buffers[buffer];
            if points(region) * u128::from(self.problem.itemsize_in(store)) > (*bytes).into() {
                return Err(Broken("buffer", format!("buffer {buffer} is too small for {}", slices(region))));
            }
            let slab = Slab {
                version: Version::Result { stage, step: tile.route.steps.end - 1 },
                store,
                region: region.clone(),
            };
            let filled = match holds {
                Holding::PartOfSlab(held, filled) if *held == slab => *filled,
                _ => region[stream].start,
            };
            if filled != planes.start {
                return Err(Broken(
                    "unfinished",
                    format!("{} is filled to plane {filled}, not {}", slices(region), planes.start),
                ));
            }
            *holds = if is_full { Holding::Slab(slab) } else { Holding::PartOfSlab(slab, planes.end) };
            done.moved += plane * u128::from(planes.end - planes.start);
        }
        done.slabs = is_full.into();
        Ok(())
    }
}
