//! The figures of a disk, measured on files in a staged output that is never published.
//!
//! Writes are timed to the end of their sync, and reads start with nothing in the page cache.

use std::{
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
    thread,
    time::{Duration, Instant},
};

use super::median;
use crate::{
    arrays::{Buffer, Dtype, Layout, Number, Region, View},
    base::{
        budget::Budget,
        error::{Error, Result},
        threads,
    },
    storage::{
        ArrayReader, ArrayWriter, Encoding, IoPool, Metadata, Place, ScratchFile, StagedOutput, Stored, Workspaces,
        Zarr,
    },
};

/// The test files are rows of one large request each. A slow disk fills fewer.
pub const ROW: u64 = 8 << 20;
/// How many requests are under way in each direction.
pub const IN_FLIGHT: usize = 4;
const MOST_ROWS: u64 = 128;
/// A request this small is nearly all fixed cost.
const SMALL: u64 = 16 << 10;
const MOST_CHUNKS: u64 = 1024;
/// As in a double-buffered run.
const STREAMS: usize = 2;
const ROUNDS: usize = 5;
/// No part of a round starts a transfer after this long.
const PART: Duration = Duration::from_millis(400);

/// In bytes a second, and seconds.
pub struct Figures {
    pub read: f64,
    pub write: f64,
    pub request: f64,
    pub file: f64,
}

pub fn measure(staged: &StagedOutput, budget: &Budget, reached: impl Fn(f64) -> Result<()>) -> Result<Figures> {
    Place::check_space(&[(staged.folder(), (2 * MOST_ROWS * ROW).into())])?;
    let pool = || IoPool::new(IN_FLIGHT, Workspaces::new(0, 0)?, budget.interrupt.clone());
    let (mut reader, mut writer) = (Mover::new(pool()?)?, Mover::new(pool()?)?);
    let mut rounds = Vec::new();
    for done in 1..=ROUNDS {
        rounds.push(round(&mut reader, &mut writer, staged.folder(), &staged.folder().join(done.to_string()))?);
        reached(done as f64 / ROUNDS as f64)?;
    }
    let typical = |figure: fn(&Figures) -> f64| median(rounds.iter().map(figure).collect());
    Ok(Figures {
        read: typical(|round| round.read),
        write: typical(|round| round.write),
        request: typical(|round| round.request),
        file: typical(|round| round.file),
    })
}

fn round(reader: &mut Mover, writer: &mut Mover, folder: &Path, store: &Path) -> Result<Figures> {
    let layout = Layout::flat(vec![MOST_ROWS, ROW], 1);
    let (first, second) = (ScratchFile::create(&layout, folder)?, ScratchFile::create(&layout, folder)?);
    let row = |row| vec![row..row + 1, 0..ROW];
    let (rows, write) = writer.write(&first.writer, MOST_ROWS, row)?;
    let (_, read) = reader.read(&first.reader, rows, row)?;

    // A run reads and writes at once, which a disk does better or worse than one after the other.
    let (reading, writing) = thread::scope(|scope| {
        let reading = threads::spawn(scope, || reader.read(&first.reader, rows, row));
        let writing = writer.write(&second.writer, rows, row);
        (reading.and_then(threads::join), writing)
    });
    let ((rows_read, each_read), (rows_written, each_written)) = (reading?, writing?);
    let (rows_read, rows_written) = (rows_read as f64, rows_written as f64);
    let together = (rows_read * each_read).max(rows_written * each_written) / (rows_read * read + rows_written * write);

    let column = |column| vec![0..rows, column * SMALL..(column + 1) * SMALL];
    drop(second);
    let third = ScratchFile::create(&layout, folder)?;
    let scattered = reader.read(&first.reader, ROW / SMALL / 8, column)?.1
        + writer.write(&third.writer, ROW / SMALL / 8, column)?.1;
    let small = scattered / 2.0 / rows as f64;
    let request = (small - (read + write) / 2.0 * SMALL as f64 / ROW as f64).max(0.0);

    let chunked = Layout { chunks: Some(vec![1, SMALL]), ..Layout::flat(vec![MOST_CHUNKS, SMALL], 1) };
    let encoding = Encoding { write_empty_chunks: true, ..Encoding::default() };
    let planned = Zarr::plan(&store.into(), chunked, Dtype::of(Number::U8), Metadata::default(), &encoding);
    let planned = planned.expect("Zarr has bytes");
    let chunks = planned.create(store)?;
    let eight = |index| vec![8 * index..8 * (index + 1), 0..SMALL];
    let (made, making) = writer.write(&*chunks, MOST_CHUNKS / 8, eight)?;
    chunks.write_metadata()?;
    let stored = Stored::of_zarr(&store.into()).map_err(Error::Stopped)?;
    let file = ((making + reader.read(&*stored.open()?, made, eight)?.1) / 16.0 - small).max(0.0);

    // The model charges each request apart, so its cost is taken out here. A disk that streams pays only part of
    // it, so at most half the time is taken out.
    let bandwidth = |alone: f64| ROW as f64 / (alone * together - request).max(alone * together / 2.0);
    Ok(Figures { read: bandwidth(read), write: bandwidth(write), request, file })
}

/// Moves data in one direction.
struct Mover {
    pool: IoPool,
    buffers: Vec<Buffer>,
}

impl Mover {
    fn new(pool: IoPool) -> Result<Self> {
        let mut buffers = (0..STREAMS).map(|_| Buffer::new(ROW)).collect::<Result<Vec<_>>>()?;
        // Some disks and file systems compress, and would store zeros unrealistically fast.
        buffers.iter_mut().for_each(|buffer| fastrand::fill(buffer));
        Ok(Self { pool, buffers })
    }

    fn read(
        &mut self,
        array: &dyn ArrayReader,
        most: u64,
        region: impl Fn(u64) -> Region + Sync,
    ) -> Result<(u64, f64)> {
        self.time(most, |index, buffer, pool| array.read_into(buffer, &region(index), 1, pool), || Ok(()))
    }

    fn write(
        &mut self,
        array: &dyn ArrayWriter,
        most: u64,
        region: impl Fn(u64) -> Region + Sync,
    ) -> Result<(u64, f64)> {
        self.time(most, |index, buffer, pool| array.write(View::new(buffer, &region(index), 1), pool), || array.sync())
    }

    /// Makes up to `most` transfers. Returns how many, and the seconds for each.
    fn time(
        &mut self,
        most: u64,
        transfer: impl Fn(u64, &mut Buffer, &IoPool) -> Result<u64> + Sync,
        finish: impl FnOnce() -> Result<()>,
    ) -> Result<(u64, f64)> {
        let (started, next) = (Instant::now(), AtomicU64::new(0));
        let stream = |buffer: &mut Buffer| {
            while let index = next.fetch_add(1, Ordering::Relaxed)
                && index < most
            {
                transfer(index, buffer, &self.pool)?;
                if started.elapsed() > PART {
                    break;
                }
            }
            Ok(())
        };
        thread::scope(|scope| {
            let streams = self.buffers.iter_mut().map(|buffer| threads::spawn(scope, || stream(buffer)));
            streams.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(threads::join)
        })?;
        finish()?;
        let count = next.into_inner().min(most);
        Ok((count, started.elapsed().as_secs_f64() / count as f64))
    }
}
