//! Moves elements that are stored as they are, with no codec: a whole flat array, or an uncompressed chunk.
//!
//! They move in *runs*, which are boxes that are contiguous in the file. A run goes straight between the file and the
//! view if it is contiguous there too and aligned for direct I/O. Otherwise it passes through a staging buffer.

use std::io;

use super::{
    IoPool, Region, View,
    bytes::{Object, WriteAt, local::file::lines_up},
    dense_strides,
    io_pool::STAGING_BYTES,
    layout::volume,
    lengths,
    outgoing::Outgoing,
    tiles,
    view::{offset, sides},
};
use crate::base::error::Result;

/// The most that one thread moves in one request. Longer runs are shared out.
const RUN_BYTES: u64 = 4 << 20;

/// A box that is stored in C order from `offset` on. Views that go with it have their axes in the same order.
pub struct DenseBlock {
    pub offset: u64,
    pub bounds: Region,
}

impl DenseBlock {
    /// Cuts a view into runs, to be shared among threads.
    pub fn split<'a>(&self, view: View<'a>) -> impl Iterator<Item = View<'a>> + Send + use<'a> {
        let run = run_shape(&self.bounds, view.region(), view.itemsize(), RUN_BYTES);
        view.into_tiles(run)
    }

    /// Reads `part` of the block on this thread, keeps what lies within the view, and returns the bytes read.
    pub fn read(&self, object: &Object, part: &Region, view: &mut View, pool: &IoPool) -> Result<u64> {
        let itemsize = view.itemsize();
        for (offset, run) in self.runs(part, itemsize, RUN_BYTES) {
            if let Some(bytes) = view.contiguous(&run).filter(|bytes| lines_up(bytes, offset)) {
                object.read(offset, bytes)?;
                continue;
            }
            let mut staging = pool.staging();
            for (offset, run) in self.runs(&run, itemsize, STAGING_BYTES) {
                staging.align_with(offset);
                let bytes = &mut staging[..(volume(&run) * itemsize) as usize];
                object.read(offset, bytes)?;
                view.copy_from(&run, bytes);
            }
        }
        Ok(volume(part) * itemsize)
    }

    /// Writes `part` of the block on this thread.
    pub fn write(&self, file: &dyn WriteAt, part: &Region, view: &mut Outgoing, pool: &IoPool) -> io::Result<()> {
        let itemsize = view.itemsize();
        for (offset, run) in self.runs(part, itemsize, RUN_BYTES) {
            if let Some(bytes) = view.contiguous(&run).filter(|bytes| lines_up(bytes, offset)) {
                file.write_at(offset, bytes)?;
                continue;
            }
            let mut staging = pool.staging();
            for (offset, run) in self.runs(&run, itemsize, STAGING_BYTES) {
                staging.align_with(offset);
                let bytes = &mut staging[..(volume(&run) * itemsize) as usize];
                view.copy_to(&run, bytes);
                file.write_at(offset, bytes)?;
            }
        }
        Ok(())
    }

    /// Cuts a part of the block into runs of at most `limit` bytes, each with its offset in the file.
    fn runs(&self, part: &Region, itemsize: u64, limit: u64) -> impl Iterator<Item = (u64, Region)> + use<'_> {
        let strides = dense_strides(&sides(&self.bounds), itemsize as usize);
        let runs = tiles(part.clone(), run_shape(&self.bounds, part, itemsize, limit));
        runs.map(move |run| (self.offset + offset(&self.bounds, &strides, &run) as u64, run))
    }
}

/// The largest box of `part` that is contiguous in the dense box `bounds` and takes at most `limit` bytes.
pub fn run_shape(bounds: &Region, part: &Region, itemsize: u64, limit: u64) -> Vec<u64> {
    let mut shape = vec![1; part.len()];
    let mut room = limit / itemsize;
    for (axis, length) in lengths(part).into_iter().enumerate().rev() {
        shape[axis] = length.min(room).max(1);
        if part[axis] != bounds[axis] || shape[axis] != length {
            break;
        }
        room /= shape[axis];
    }
    shape
}
