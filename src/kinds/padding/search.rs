//! The exact search: shapes in order of cost, and for each the least gaps.
//!
//! One shape's gaps can be very hard to prove, and the next shape's easy. So a shape gets a number of
//! steps, and is put off if they run out. Each round allows more steps, and more shapes to be put off.

use super::{
    gaps::{self, Meter, Proof, Wanted},
    model::{Model, Shape},
    problem::{MAX_AXES, Problem, Scheme},
    shapes::Shapes,
};
use crate::{
    base::{
        budget::{Budget, Progress},
        exact::whole,
    },
    engine::Answer,
};

const FIRST_STEPS_A_SHAPE: u64 = 128;
const FIRST_SHAPES_PUT_OFF: usize = 32;

/// The best scheme, or the first if any is wanted. An infeasible answer has no reasons yet.
pub fn search(problem: &Problem, wanted: Wanted, budget: &Budget) -> Answer<Scheme> {
    let model = Model::new(problem);
    let meter = Meter { budget, steps: 0, limit: 0 };
    let mut search =
        Search { model: &model, wanted, meter, shapes: Shapes::new(&model), put_off: Vec::new(), best: None };
    let (mut steps_a_shape, mut most_put_off) = (FIRST_STEPS_A_SHAPE, FIRST_SHAPES_PUT_OFF);
    while !search.is_over() && search.bound().is_some() {
        search.round(steps_a_shape, most_put_off);
        steps_a_shape = steps_a_shape.saturating_mul(4);
        most_put_off = most_put_off.saturating_mul(2);
    }
    match (search.bound(), search.best) {
        (None, Some((_, scheme))) => Answer::Optimal(scheme),
        (Some(bound), Some((_, scheme))) => Answer::Feasible { scheme, bound: whole(bound) },
        (None, None) => Answer::Infeasible(Vec::new()),
        (Some(_), None) => Answer::Unknown,
    }
}

struct Search<'a> {
    model: &'a Model<'a>,
    wanted: Wanted,
    meter: Meter<'a>,
    shapes: Shapes<'a>,
    /// The shapes whose steps ran out, cheapest first.
    put_off: Vec<Shape>,
    /// The best scheme so far, after its cost.
    best: Option<(u64, Scheme)>,
}

impl Search<'_> {
    fn best_cost(&self) -> u64 {
        self.best.as_ref().map_or(u64::MAX, |&(cost, _)| cost)
    }

    /// The least cost of the shapes that could still beat the best scheme, if there are any.
    fn bound(&self) -> Option<u64> {
        let cheapest = self.put_off.first().map(|shape| shape.extra_bytes).or(self.shapes.least_cost());
        cheapest.filter(|&cost| cost < self.best_cost())
    }

    fn is_over(&self) -> bool {
        (self.wanted == Wanted::Any && self.best.is_some()) || self.meter.is_spent()
    }

    fn round(&mut self, steps_a_shape: u64, most_put_off: usize) {
        for shape in std::mem::take(&mut self.put_off) {
            if self.is_over() {
                self.put_off.push(shape);
            } else if shape.extra_bytes < self.best_cost() {
                self.try_shape(&shape, steps_a_shape);
            }
        }
        while self.put_off.len() < most_put_off
            && !self.is_over()
            && let Some(shape) = self.shapes.pop_under(self.best_cost())
        {
            if let Some(axes) = self.try_shape(&shape, steps_a_shape) {
                self.shapes.expand(&shape, axes);
            }
        }
    }

    /// Returns how many of the fastest axes are worth padding further, unless screening has seen to that.
    fn try_shape(&mut self, shape: &Shape, steps: u64) -> Option<usize> {
        let model = self.model;
        self.meter.steps += 1;
        let footprints = self.shapes.screen(shape)?;
        self.meter.limit = self.meter.steps.saturating_add(steps);
        let most = (self.best_cost() - 1 - shape.extra_bytes) / model.line;
        let found = gaps::find(model, shape, footprints, most, self.wanted, &mut self.meter);
        if let Some(gaps) = found.gaps {
            let scheme = model.scheme(shape, &gaps);
            self.best = Some((model.extra_bytes(&scheme), scheme));
        }
        if found.proof == Proof::Unfinished {
            self.put_off.push(*shape);
        }
        if let Some((best, _)) = self.best {
            let bound = self.put_off.first().unwrap_or(shape).extra_bytes;
            self.meter.budget.report(Progress::Search { best: best as f64, bound: bound as f64 });
        }
        Some(if found.proof == Proof::Impossible { axes_that_move_boxes(model) } else { MAX_AXES })
    }
}

/// Padding an axis changes only the strides of the slower ones. If no box reaches along those, it just moves the arrays.
fn axes_that_move_boxes(model: &Model) -> usize {
    let is_reached = |&axis: &usize| model.boxes.iter().any(|kept| kept.at[axis] + kept.keep[axis] > 1);
    // The fastest axis always counts, because its padding decides the shifts.
    (1..MAX_AXES).rfind(is_reached).unwrap_or(1)
}
