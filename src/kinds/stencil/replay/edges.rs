//! Stored edges: which tile, of which steps, left each part of one in a buffer or in scratch.

use std::{collections::HashMap, ops::Range, rc::Rc};

use super::{Broken, Holding};
use crate::arrays::{Layout, Region, replay::boxes::slices};

/// The tile that made a part of an edge.
#[derive(PartialEq)]
pub struct Stamp {
    pub tile: Region,
    pub phase: usize,
    pub steps: Range<u64>,
    /// The first position of its front, which is row 0 of a scratch file.
    pub first: i64,
}

/// Positions of the front, each with the tile that last wrote the edge there. Neighbours with one stamp are joined.
#[derive(Clone, Default)]
pub struct Stamps(Vec<(Range<i64>, Rc<Stamp>)>);

impl Stamps {
    /// The stamp that all of these positions have.
    pub fn of(&self, fronts: &Range<i64>) -> Option<&Rc<Stamp>> {
        self.0.iter().find(|(own, _)| own.start <= fronts.start && fronts.end <= own.end).map(|(_, stamp)| stamp)
    }

    pub fn set(&mut self, mut fronts: Range<i64>, stamp: &Rc<Stamp>) {
        let mut others = Vec::new();
        for (own, other) in self.0.drain(..) {
            if other == *stamp && own.start <= fronts.end && fronts.start <= own.end {
                fronts = own.start.min(fronts.start)..own.end.max(fronts.end);
                continue;
            }
            let rest = [own.start..own.end.min(fronts.start), own.start.max(fronts.end)..own.end];
            others.extend(rest.into_iter().filter(|part| !part.is_empty()).map(|part| (part, other.clone())));
        }
        others.push((fronts, stamp.clone()));
        self.0 = others;
    }
}

/// The scratch files of stored edges. Unlike any other, such a file is read in the pass that writes it.
#[derive(Default)]
pub struct EdgeFile {
    /// For each file, the stamps of its rows.
    rows: HashMap<usize, Stamps>,
    /// The rows of a transfer, and the buffers through which the first transfers of this pass went.
    thickness: u64,
    buffers: Vec<usize>,
    /// Whether a buffer has come round again, so that `buffers` is complete.
    is_cycle: bool,
}

impl EdgeFile {
    pub fn begin_pass(&mut self) {
        *self = Self { rows: std::mem::take(&mut self.rows), ..Self::default() };
    }

    /// Only a shared buffer orders two transfers of a pass. So the file must be cut into parts of one thickness,
    /// which take the buffers in turn.
    fn check_order(&mut self, layout: &Layout, region: &Region, buffer: usize) -> Result<(), Broken> {
        let rows = &region[0];
        if self.buffers.is_empty() {
            self.thickness = (rows.end - rows.start).max(1);
        }
        let part = (rows.start / self.thickness) as usize;
        if part == self.buffers.len() && !self.is_cycle {
            self.is_cycle = self.buffers.first() == Some(&buffer);
            self.buffers.extend((!self.is_cycle).then_some(buffer));
        }
        let is_part = rows.start.is_multiple_of(self.thickness) && rows.end - rows.start <= self.thickness;
        let own = self.buffers.get(if self.is_cycle { part % self.buffers.len() } else { part });
        if !is_part || own != Some(&buffer) || region[1] != (0..layout.shape[1]) {
            let message = format!("{} of a stored edge does not go through the buffer that orders it", slices(region));
            return Err(Broken("scratch-order", message));
        }
        Ok(())
    }

    pub fn read(&mut self, file: usize, layout: &Layout, region: &Region, buffer: usize) -> Result<Holding, Broken> {
        let rows = region[0].start as i64..region[0].end as i64;
        let missing = || {
            Broken(
                "missing-edge",
                format!("{} of a stored edge is read before one tile has written it", slices(region)),
            )
        };
        let stamp = self.rows.get(&file).and_then(|stamps| stamps.of(&rows)).ok_or_else(missing)?.clone();
        self.check_order(layout, region, buffer)?;
        let fronts = rows.start + stamp.first..rows.end + stamp.first;
        Ok(Holding::Edge(fronts.clone(), Stamps(vec![(fronts, stamp)])))
    }

    pub fn write(
        &mut self,
        file: usize,
        layout: &Layout,
        region: &Region,
        buffer: usize,
        holds: &Holding,
    ) -> Result<(), Broken> {
        let rows = region[0].start as i64..region[0].end as i64;
        let stamp = match holds {
            Holding::Edge(fronts, stamps) => {
                stamps.of(fronts).filter(|stamp| *fronts == (rows.start + stamp.first..rows.end + stamp.first))
            }
            _ => None,
        };
        let missing = || {
            Broken(
                "missing-edge",
                format!("{} of a stored edge is written from a buffer that lacks it", slices(region)),
            )
        };
        let stamp = stamp.ok_or_else(missing)?;
        self.check_order(layout, region, buffer)?;
        self.rows.entry(file).or_default().set(rows, stamp);
        Ok(())
    }
}
