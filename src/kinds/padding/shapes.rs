//! The family's shapes, cheapest first.
//!
//! They form a tree. A shape's children have one more element on its slowest padded axis, or on an axis
//! slower than that. So a fault that the slower axes cannot mend cuts off a whole subtree.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{
    model::{Footprint, Model, SelfConflict, Shape},
    problem::MAX_AXES,
};

pub struct Shapes<'a> {
    model: &'a Model<'a>,
    waiting: BinaryHeap<Reverse<Shape>>,
}

impl<'a> Shapes<'a> {
    pub fn new(model: &'a Model<'a>) -> Self {
        let root = model.shape([0; MAX_AXES]).filter(|_| model.least_lines_in_any_shape() <= model.cache_lines());
        Self { model, waiting: root.into_iter().map(Reverse).collect() }
    }

    /// The cost of the next shape, which is the least of all that are left.
    pub fn least_cost(&self) -> Option<u64> {
        self.waiting.peek().map(|Reverse(shape)| shape.extra_bytes)
    }

    /// The next shape, if it costs less than `limit`. Its children come only after [`Self::expand`].
    pub fn pop_under(&mut self, limit: u64) -> Option<Shape> {
        self.least_cost().filter(|&cost| cost < limit)?;
        self.waiting.pop().map(|Reverse(shape)| shape)
    }

    /// Queues the children of `shape` that pad one of the first `axes` axes further.
    pub fn expand(&mut self, shape: &Shape, axes: usize) {
        let model = self.model;
        let way_elements = model.sets * model.line / model.itemsize;
        let slowest_padded = shape.pads.iter().rposition(|&pad| pad > 0).unwrap_or(0);
        for axis in slowest_padded..axes.min(model.axes - 1) {
            let mut pads = shape.pads;
            pads[axis] += 1;
            if pads[axis] < way_elements {
                self.waiting.extend(model.shape(pads).map(Reverse));
            }
        }
    }

    /// The footprints of a shape in which the boxes may fit. Any other shape is expanded here, as far as can help.
    pub fn screen(&mut self, shape: &Shape) -> Option<Vec<Footprint>> {
        let model = self.model;
        let footprints = if model.least_lines(shape) > model.cache_lines() {
            Err(SelfConflict { axis: 1 })
        } else {
            model.footprints(shape, model.ways)
        };
        footprints.inspect_err(|conflict| self.expand(shape, conflict.axis)).ok()
    }
}
