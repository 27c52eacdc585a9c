//! A job's scratch: an array in pieces that tile it, each a dense object that one part has written.

use itertools::{Itertools, izip};

use super::{
    ArrayReader, IoPool, Layout, Location, Region, View, corrupt,
    dense::DenseBlock,
    flat::position,
    layout::{cell_bounds, overlap, volume},
};
use crate::base::error::Result;

#[derive(Clone, Debug)]
pub struct Pieces {
    pub folder: Location,
    pub sides: Vec<u64>,
}

pub struct PieceReader<'a> {
    pub pieces: &'a Pieces,
    pub layout: &'a Layout,
}

impl Pieces {
    /// The piece that holds the first element of a region.
    pub fn location(&self, region: &Region) -> Location {
        self.folder.join(format!("piece{}", self.index(region).iter().map(|index| format!("-{index}")).join("")))
    }

    fn index(&self, region: &Region) -> Vec<u64> {
        izip!(region, &self.sides).map(|(range, side)| range.start / side).collect()
    }
}

impl PieceReader<'_> {
    fn bounds(&self, region: &Region) -> Option<Region> {
        overlap(&cell_bounds(&self.pieces.index(region), &self.pieces.sides), &self.layout.whole())
    }
}

impl ArrayReader for PieceReader<'_> {
    fn read(&self, view: View, pool: &IoPool) -> Result<u64> {
        pool.share(view.into_cells(self.pieces.sides.clone()), |(_, view)| {
            let bounds = self.bounds(view.region()).expect("the view is within the array");
            let (object, size) = (self.pieces.location(&bounds).open()?, volume(&bounds) * self.layout.itemsize);
            if object.size != size {
                return Err(corrupt(&object.path, format!("this scratch holds {} bytes, not {size}", object.size)));
            }
            let block = DenseBlock { offset: 0, bounds };
            pool.share(block.split(view), |mut run| block.read(&object, &run.region().clone(), &mut run, pool))
        })
    }

    fn file_offset(&self, region: &Region) -> Option<u64> {
        Some(position(&self.bounds(region)?, region) * self.layout.itemsize)
    }
}
