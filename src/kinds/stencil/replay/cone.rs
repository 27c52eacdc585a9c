//! What a tile depends on: for each array of each fused step, the box that the tile computes or is fed.

use std::{collections::HashMap, ops::Range};

use itertools::Itertools;

use super::super::{problem::Problem, program::Value, scheme::Phase};
use crate::arrays::Region;

/// The halos of one step, by "Halos" in `docs/stencil.md`.
pub struct Halos {
    /// Each array that the stages make or read. One with no reader among them has a halo of 0.
    of: HashMap<Value, Vec<i64>>,
    /// What each later step adds.
    growth: Vec<i64>,
}

impl Halos {
    pub fn new(problem: &Problem, stages: Range<usize>) -> Self {
        let none = vec![0; problem.shape.len()];
        let mut of: HashMap<Value, Vec<i64>> = HashMap::new();
        for stage in stages.rev() {
            let own = of.entry(Value::Stage(stage)).or_insert(none.clone()).clone();
            for (operand, reach) in &problem.program.nodes[stage].operands {
                for (axis, halo) in of.entry(*operand).or_insert(none.clone()).iter_mut().enumerate() {
                    *halo = (*halo).max(own[axis] + reach[axis] as i64);
                }
            }
        }
        let changing = problem.program.carried.iter().positions(Option::is_some);
        let changing = changing.filter_map(|field| of.get(&Value::Field(field))).collect_vec();
        let growth = (0..none.len()).map(|axis| changing.iter().map(|halo| halo[axis]).max().unwrap_or(0)).collect();
        Self { of, growth }
    }

    pub fn at(&self, value: Value, later_steps: u64, axis: usize) -> i64 {
        self.of[&value][axis] + later_steps as i64 * self.growth[axis]
    }

    /// The widest halo on each axis, in a pass of so many steps.
    pub fn widest(&self, steps: u64) -> Vec<u64> {
        let on = |axis| self.of.keys().map(|&value| self.at(value, steps - 1, axis)).max().unwrap_or(0) as u64;
        (0..self.growth.len()).map(on).collect()
    }
}

/// One array of one step.
pub struct Array {
    pub value: Value,
    /// What this tile computes of it, or is fed. Under `wrap` that may run on past the array's ends.
    pub extent: Vec<Range<i64>>,
    halo: Vec<i64>,
    /// The lowest point that any reader needs, counted from where the tile has got to.
    low: Vec<i64>,
}

pub struct Cone {
    stream: usize,
    /// The axis along which the tile takes a stored edge, and where the tile starts on it.
    taken_edge: Option<(usize, i64)>,
    /// The sources, and then the results in the order in which they are computed.
    pub arrays: Vec<Array>,
    pub sources: usize,
    /// The positions that the front is yet to take.
    pub fronts: Range<i64>,
}

impl Cone {
    pub fn new(problem: &Problem, halos: &Halos, phase: &Phase, tile: &Region, steps: u64) -> Self {
        let (program, shape, stream) = (&problem.program, &problem.shape, phase.stream);
        let array = |value: Value, later_steps: u64| {
            let halo = (0..shape.len()).map(|axis| halos.at(value, later_steps, axis)).collect_vec();
            let side = |(axis, side): (usize, &Range<u64>)| {
                let takes_edge = Some(axis) == phase.tiling().edge_axis() && side.start > 0;
                let (start, end) = (
                    side.start as i64 + if takes_edge { halo[axis] } else { -halo[axis] },
                    side.end as i64 + halo[axis],
                );
                // Only `wrap` reaches points that are not at hand: those of a far tile, or of the stream's other end.
                let runs_on = problem.wraps(axis) && (axis == stream || *side != (0..shape[axis]));
                if runs_on { start..end } else { start.clamp(0, shape[axis] as i64)..end.min(shape[axis] as i64) }
            };
            Array { value, extent: tile.iter().enumerate().map(side).collect(), low: halo.clone(), halo }
        };
        let is_source = |value: &&Value| !matches!(value, Value::Stage(stage) if phase.stages.contains(stage));
        let mut arrays = halos.of.keys().filter(is_source).map(|&value| array(value, steps - 1)).collect_vec();
        let sources = arrays.len();

        let mut latest: HashMap<Value, usize> =
            arrays.iter().enumerate().map(|(index, array)| (array.value, index)).collect();
        for later_steps in (0..steps).rev() {
            for stage in phase.stages.clone() {
                let result = array(Value::Stage(stage), later_steps);
                for (operand, reach) in &program.nodes[stage].operands {
                    for (axis, low) in arrays[latest[operand]].low.iter_mut().enumerate() {
                        *low = (*low).min(result.halo[axis] - reach[axis] as i64);
                    }
                }
                latest.insert(result.value, arrays.len());
                arrays.push(result);
            }
            for (field, stage) in program.carried.iter().enumerate() {
                if let Some(&index) = stage.and_then(|stage| latest.get(&Value::Stage(stage))) {
                    latest.insert(Value::Field(field), index);
                }
            }
        }
        let first = arrays.iter().map(|array| array.extent[stream].start - array.halo[stream]).min().unwrap_or(0);
        let edge_axis = phase.tiling().edge_axis().filter(|&axis| tile[axis].start > 0);
        let taken_edge = edge_axis.map(|axis| (axis, tile[axis].start as i64));
        Self { stream, taken_edge, arrays, sources, fronts: first..tile[stream].end as i64 }
    }

    /// The results of the last step stay until the tile has emitted them.
    pub fn emit(&mut self, stage: usize) {
        if let Some(result) = self.arrays.iter_mut().rfind(|array| array.value == Value::Stage(stage)) {
            result.low.iter_mut().for_each(|low| *low = (*low).min(0));
        }
    }

    /// The points of a box, over all the axes but the streamed one and `without`.
    fn across(&self, array: &Array, without: Option<usize>) -> u128 {
        let sides = array.extent.iter().enumerate().filter(|&(axis, _)| axis != self.stream && Some(axis) != without);
        sides.fold(1, |points, (_, side)| points.saturating_mul((side.end - side.start) as u128))
    }

    /// The points of an array's plane that the window holds: the tile's own, and those that a stored edge gives it.
    fn held(&self, array: &Array) -> u128 {
        let Some((axis, start)) = self.taken_edge else { return self.across(array, None) };
        let (own, lowest) = (&array.extent[axis], (start + array.low[axis]).max(0));
        self.across(array, Some(axis)).saturating_mul((own.end - own.start.min(lowest)) as u128)
    }

    /// The fewest points that can hold the planes which are computed and still to be read.
    pub fn least_window(&self) -> u128 {
        let points = |array: &Array| {
            let (planes, kept) = (&array.extent[self.stream], array.halo[self.stream] - array.low[self.stream]);
            self.held(array).saturating_mul(kept.min(planes.end - planes.start) as u128)
        };
        self.arrays.iter().map(points).fold(0, u128::saturating_add)
    }

    /// The fewest points that the next tile along an axis needs of this one, for each position of the front.
    pub fn least_edge(&self, axis: usize) -> u128 {
        let points =
            |array: &Array| self.across(array, Some(axis)).saturating_mul((array.halo[axis] - array.low[axis]) as u128);
        self.arrays.iter().map(points).fold(0, u128::saturating_add)
    }

    /// The planes that an array gains as the front passes these positions.
    pub fn planes(&self, array: &Array, fronts: &Range<i64>) -> Range<i64> {
        let own = &array.extent[self.stream];
        let plane = |front: i64| (front + array.halo[self.stream]).clamp(own.start, own.end);
        plane(fronts.start)..plane(fronts.end)
    }

    pub fn points(&self, array: &Array, fronts: &Range<i64>) -> u128 {
        let planes = self.planes(array, fronts);
        self.across(array, None).saturating_mul((planes.end - planes.start) as u128)
    }

    /// The boxes of a source from which those planes must be fed.
    pub fn needs(&self, source: &Array, fronts: &Range<i64>, shape: &[u64]) -> impl Iterator<Item = Region> + use<> {
        let side = |axis: usize| match axis == self.stream {
            true => wound(&self.planes(source, fronts), shape[axis]),
            false => wound(&source.extent[axis], shape[axis]),
        };
        (0..shape.len()).map(side).collect_vec().into_iter().multi_cartesian_product()
    }
}

/// The indices that a range covers when it is wound round an axis.
fn wound(range: &Range<i64>, length: u64) -> Vec<Range<u64>> {
    let start = range.start.rem_euclid(length as i64) as u64;
    let end = start + range.end.abs_diff(range.start).min(length);
    [start..end.min(length), 0..end.saturating_sub(length)].into_iter().filter(|part| !part.is_empty()).collect()
}
