//! The figures of a disk, measured on files in a staged output that is never published.
//!
//! Writes are timed to the end of their sync, and reads start with nothing in the page cache.

use std::{
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::{Effort, cores::median};
use crate::{
    arrays::{Buffer, Dtype, Layout, Number, Region, View},
    base::{
        budget::Budget,
        error::{Error, Result},
        threads,
    },
    storage::{
        ArrayReader, ArrayWriter, Encoding, IoPool, Metadata, PAGE, Place, ScratchFile, StagedOutput, Stored,
        Workspaces, Zarr, system,
    },
};

pub const LARGEST_REQUEST: u64 = 8 << 20;
/// How many requests are under way in each direction.
pub const IN_FLIGHT: usize = 4;
/// A request this small is nearly all fixed cost.
const SMALL: u64 = 16 << 10;
const MOST_CHUNKS: u64 = 1024;
/// As in a double-buffered run.
const STREAMS: usize = 2;

/// In bytes a second, and seconds.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Figures {
    /// Each by itself, with its requests.
    pub read: f64,
    pub write: f64,
    /// The time for reading and writing at once, over that for one after the other.
    pub together: f64,
    pub request: f64,
    pub file: f64,
    pub latency: f64,
    /// The processor's time for a request, a file and a page.
    pub core_request: f64,
    pub core_file: f64,
    pub core_page: f64,
}

impl Figures {
    /// The model charges each request apart, so its cost is taken out of a bandwidth. A disk that streams pays only
    /// part of it, so at most half the time is taken out.
    pub fn without_requests(&self, bandwidth: f64) -> f64 {
        let each = LARGEST_REQUEST as f64 / bandwidth;
        LARGEST_REQUEST as f64 / (each - self.request).max(each / 2.0)
    }
}

pub fn measure(
    staged: &StagedOutput,
    effort: Effort,
    budget: &Budget,
    reached: impl Fn(f64) -> Result<()>,
) -> Result<Figures> {
    Place::check_space(&[(staged.folder(), (2 * effort.file_bytes).into())])?;
    // The test files are rows of one request each. A slow disk fills fewer.
    let row = LARGEST_REQUEST.min(effort.memory / (2 * STREAMS as u64));
    // Files that are held in memory count against the cap, as buffers do.
    let file_bytes = if system::is_in_memory(staged.folder()) { effort.memory / 2 } else { effort.file_bytes };
    let layout = Layout::flat(vec![file_bytes / row, row], 1);
    let pool = || IoPool::new(IN_FLIGHT, Workspaces::new(0, 0)?, budget.interrupt.clone());
    let (mut reader, mut writer) =
        (Streams::new(pool()?, row, effort.time_limit)?, Streams::new(pool()?, row, effort.time_limit)?);
    let mut rounds = Vec::new();
    for done in 1..=effort.rounds {
        let chunks = chunks(&mut reader, &mut writer, &staged.folder().join(done.to_string()))?;
        rounds.push(round(&mut reader, &mut writer, &layout, staged.folder(), chunks)?);
        reached(done as f64 / effort.rounds as f64)?;
    }
    let typical = |figure: fn(&Figures) -> f64| median(rounds.iter().map(figure).collect());
    Ok(Figures {
        read: typical(|round| round.read),
        write: typical(|round| round.write),
        together: typical(|round| round.together),
        request: typical(|round| round.request),
        file: typical(|round| round.file),
        latency: typical(|round| round.latency),
        core_request: typical(|round| round.core_request),
        core_file: typical(|round| round.core_file),
        core_page: typical(|round| round.core_page),
    })
}

/// `chunk` is the cost of a small chunk.
fn round(reader: &mut Streams, writer: &mut Streams, layout: &Layout, folder: &Path, chunk: Cost) -> Result<Figures> {
    let (most_rows, row_bytes) = (layout.shape[0], layout.shape[1]);
    let (first, second) = (ScratchFile::create(layout, folder)?, ScratchFile::create(layout, folder)?);
    let row = |row| vec![row..row + 1, 0..row_bytes];
    let (rows, write) = writer.write(&first.writer, most_rows, row)?;
    let (_, read) = reader.read(&first.reader, rows, row)?;

    // A run reads and writes at once, which a disk does better or worse than one after the other.
    let (reading, writing) = thread::scope(|scope| {
        let reading = threads::spawn(scope, || reader.read(&first.reader, rows, row));
        let writing = writer.write(&second.writer, rows, row);
        (reading.and_then(threads::join), writing)
    });
    let ((rows_read, each_read), (rows_written, each_written)) = (reading?, writing?);
    let (rows_read, rows_written) = (rows_read as f64, rows_written as f64);
    let at_once = (rows_read * each_read.wall).max(rows_written * each_written.wall);

    // A column must fit a buffer, which holds one row.
    let height = rows.min(row_bytes / SMALL);
    let (column, columns) = (|column| vec![0..height, column * SMALL..(column + 1) * SMALL], row_bytes / SMALL / 8);
    drop(second);
    let third = ScratchFile::create(layout, folder)?;
    let scattered =
        Cost::mean(reader.read(&first.reader, columns, column)?.1, writer.write(&third.writer, columns, column)?.1);
    let (small, large) = (scattered.over(height as f64), Cost::mean(read, write));
    let request = small.less(large.over((row_bytes / SMALL) as f64));
    let (_, alone) = reader.read(&first.reader, rows, |row| vec![row..row + 1, 0..SMALL])?;
    Ok(Figures {
        read: row_bytes as f64 / read.wall,
        write: row_bytes as f64 / write.wall,
        together: at_once / (rows_read * read.wall + rows_written * write.wall),
        request: request.wall,
        file: chunk.less(small).wall,
        latency: (alone.wall * STREAMS as f64 - small.wall).max(0.0),
        core_request: request.processor,
        core_file: chunk.less(small).processor,
        core_page: large.less(request).processor / (row_bytes / PAGE as u64) as f64,
    })
}

/// The cost of writing or reading a small chunk.
fn chunks(reader: &mut Streams, writer: &mut Streams, store: &Path) -> Result<Cost> {
    let chunked = Layout { chunks: Some(vec![1, SMALL]), ..Layout::flat(vec![MOST_CHUNKS, SMALL], 1) };
    let encoding = Encoding { write_empty_chunks: true, ..Encoding::default() };
    let planned = Zarr::plan(&store.into(), chunked, Dtype::of(Number::U8), Metadata::default(), &encoding);
    let planned = planned.expect("Zarr has bytes");
    let chunks = planned.create(store)?;
    let eight = |index| vec![8 * index..8 * (index + 1), 0..SMALL];
    let (made, making) = writer.write(&*chunks, MOST_CHUNKS / 8, eight)?;
    chunks.write_metadata()?;
    let stored = Stored::of_zarr(&store.into()).map_err(Error::Stopped)?;
    Ok(Cost::mean(making, reader.read(&*stored.open()?, made, eight)?.1).over(8.0))
}

/// Seconds on the clock, and of all the process's threads.
#[derive(Clone, Copy)]
struct Cost {
    wall: f64,
    processor: f64,
}

impl Cost {
    fn mean(one: Self, other: Self) -> Self {
        Self { wall: one.wall + other.wall, processor: one.processor + other.processor }.over(2.0)
    }

    fn over(self, count: f64) -> Self {
        Self { wall: self.wall / count, processor: self.processor / count }
    }

    fn less(self, part: Self) -> Self {
        Self { wall: (self.wall - part.wall).max(0.0), processor: (self.processor - part.processor).max(0.0) }
    }
}

/// The buffers and threads that move data in one direction.
struct Streams {
    pool: IoPool,
    buffers: Vec<Buffer>,
    /// It starts no transfer after this long.
    time_limit: Duration,
}

impl Streams {
    fn new(pool: IoPool, row: u64, time_limit: Duration) -> Result<Self> {
        let mut buffers = (0..STREAMS).map(|_| Buffer::new(row)).collect::<Result<Vec<_>>>()?;
        // Some disks and file systems compress, and would store zeros unrealistically fast.
        buffers.iter_mut().for_each(|buffer| fastrand::fill(buffer));
        Ok(Self { pool, buffers, time_limit })
    }

    fn read(
        &mut self,
        array: &dyn ArrayReader,
        most: u64,
        region: impl Fn(u64) -> Region + Sync,
    ) -> Result<(u64, Cost)> {
        self.time(most, |index, buffer, pool| array.read_into(buffer, &region(index), 1, pool), || Ok(()))
    }

    fn write(
        &mut self,
        array: &dyn ArrayWriter,
        most: u64,
        region: impl Fn(u64) -> Region + Sync,
    ) -> Result<(u64, Cost)> {
        self.time(most, |index, buffer, pool| array.write(View::new(buffer, &region(index), 1), pool), || array.sync())
    }

    /// Makes up to `most` transfers. Returns how many, and the cost of each.
    fn time(
        &mut self,
        most: u64,
        transfer: impl Fn(u64, &mut Buffer, &IoPool) -> Result<u64> + Sync,
        finish: impl FnOnce() -> Result<()>,
    ) -> Result<(u64, Cost)> {
        let (started, used, next) = (Instant::now(), system::process_time(), AtomicU64::new(0));
        let stream = |buffer: &mut Buffer| {
            while let index = next.fetch_add(1, Ordering::Relaxed)
                && index < most
            {
                transfer(index, buffer, &self.pool)?;
                if started.elapsed() > self.time_limit {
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
        let cost =
            Cost { wall: started.elapsed().as_secs_f64(), processor: (system::process_time() - used).as_secs_f64() };
        Ok((count, cost.over(count as f64)))
    }
}
