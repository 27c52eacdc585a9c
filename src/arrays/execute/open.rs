//! The open arrays of a run, and the count of what was moved to and from them.

use std::{
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
};

use itertools::Itertools;

use crate::{
    arrays::{Array, ArrayJob, Buffer, Layout, Region, View, steps::Store},
    base::{
        budget::Budget,
        error::{Error, Result},
    },
    storage::{ArrayReader, ArrayWriter, IoPool, PieceReader, ScratchFile, Stored, Workspaces, volume},
};

pub struct OpenArrays<'a> {
    job: &'a ArrayJob,
    inputs: Vec<Box<dyn ArrayReader + 'a>>,
    output: Box<dyn ArrayWriter + 'a>,
    scratch: Vec<Scratch<'a>>,
    scratch_layouts: &'a [Layout],
    /// For each scratch file that is to be freed early, the reads and writes that are still to come.
    transfers_left: Vec<AtomicU64>,
    pub readers: IoPool,
    pub writers: IoPool,
    bytes_read: AtomicU64,
    bytes_written: AtomicU64,
    output_elements: AtomicU64,
}

pub enum Scratch<'a> {
    File(Box<ScratchFile<'a>>),
    /// What an earlier stage of a job wrote.
    Pieces(PieceReader<'a>),
    Unused,
}

/// What is left of a run when its steps are done.
pub struct Finished<'a> {
    pub output: Box<dyn ArrayWriter + 'a>,
    pub bytes_read: u64,
    pub bytes_written: u64,
    /// The inputs of which a chunk was found, or that have none.
    pub found: Vec<usize>,
}

impl<'a> OpenArrays<'a> {
    /// Opens the inputs, and starts the output at `staged`.
    pub fn open(
        job: &'a ArrayJob,
        staged: &Path,
        scratch: &'a [Layout],
        scratch_folder: &Path,
        budget: &Budget,
    ) -> Result<Self> {
        let files = scratch
            .iter()
            .map(|layout| ScratchFile::create(layout, scratch_folder).map(|file| Scratch::File(file.into())))
            .collect::<Result<_>>()?;
        Self::with(job, job.output.planned.create(staged)?, files, scratch, budget)
    }

    /// Opens the inputs, beside an output and scratch that are open.
    pub fn with(
        job: &'a ArrayJob,
        output: Box<dyn ArrayWriter + 'a>,
        scratch: Vec<Scratch<'a>>,
        scratch_layouts: &'a [Layout],
        budget: &Budget,
    ) -> Result<Self> {
        job.prepare_stores(budget);
        let (readers, writers, workspaces) = Self::concurrency(job);
        let coding = job.workspaces(job.compute_threads() as u64) as usize;
        let workspaces = Workspaces::with_waiting(coding, workspaces - coding, job.workspace_buffer)?;
        let pool = |threads| IoPool::new(threads, workspaces.clone(), budget.interrupt.clone());
        Ok(Self {
            job,
            inputs: job.stored_inputs()?.into_iter().map(Stored::open).collect::<Result<_>>()?,
            output,
            scratch,
            scratch_layouts,
            transfers_left: Vec::new(),
            readers: pool(readers)?,
            writers: pool(writers)?,
            bytes_read: AtomicU64::new(0),
            bytes_written: AtomicU64::new(0),
            output_elements: AtomicU64::new(0),
        })
    }

    /// The threads that read, those that write, and the workspaces. A put to a store keeps no thread waiting.
    fn concurrency(job: &ArrayJob) -> (usize, usize, usize) {
        let (disk, [plain, coded]) = (job.machine.disk.in_flight.0, job.store_readers());
        let workspaces = job.workspaces(job.compute_threads() as u64) + coded;
        ((disk + plain) as usize, disk as usize, workspaces as usize)
    }

    /// The threads that moving data takes: those of both pools, the scheduler's that call them, and the codecs'.
    pub fn threads(job: &ArrayJob) -> usize {
        let (readers, writers, workspaces) = Self::concurrency(job);
        readers + readers.max(workspaces) + writers + writers.max(workspaces) + workspaces
    }

    fn itemsize(&self, store: Store) -> u64 {
        match store {
            Store::Scratch(index) => self.scratch_layouts[index].itemsize,
            array => self.job.layout(array).itemsize,
        }
    }

    pub fn read(&self, store: Store, region: &Region, buffer: &mut Buffer) -> Result<()> {
        let reader: &dyn ArrayReader = match store {
            Store::Input(index) => &*self.inputs[index],
            Store::Scratch(index) => match &self.scratch[index] {
                Scratch::File(file) => &file.reader,
                Scratch::Pieces(pieces) => pieces,
                Scratch::Unused => unreachable!("the replay rejects a read of what no stage wrote"),
            },
            Store::Output => unreachable!("the replay rejects a read of the output"),
        };
        let bytes = reader.read_into(buffer, region, self.itemsize(store), &self.readers)?;
        self.bytes_read.fetch_add(bytes, Ordering::Relaxed);
        if let Store::Input(index) = store
            && let Array { dtype, stored: Some(stored), .. } = &self.job.inputs[index]
            && *dtype != stored.dtype
        {
            dtype.swap_bytes(&mut buffer[..(volume(region) * dtype.size()) as usize]);
        }
        Ok(())
    }

    pub fn write(&self, store: Store, region: &Region, buffer: &mut Buffer) -> Result<()> {
        let writer: &dyn ArrayWriter = match store {
            Store::Output => &*self.output,
            Store::Scratch(index) => match &self.scratch[index] {
                Scratch::File(file) => &file.writer,
                _ => unreachable!("the replay rejects a write outside a part's own piece"),
            },
            Store::Input(_) => unreachable!("the replay rejects a write to an input"),
        };
        let bytes = writer.write(View::new(buffer, region, self.itemsize(store)), &self.writers)?;
        self.bytes_written.fetch_add(bytes, Ordering::Relaxed);
        if store == Store::Output {
            self.output_elements.fetch_add(volume(region), Ordering::Relaxed);
        }
        Ok(())
    }

    /// Frees each scratch file after its last read or write. That can be slow, and so overlaps the work on the last
    /// blocks.
    pub fn freeing_scratch_after(self, transfers: &[u64]) -> Self {
        Self { transfers_left: transfers.iter().map(|&count| count.into()).collect(), ..self }
    }

    /// Called after a read or a write, once its buffer has been handed on.
    pub fn count_transfer(&self, store: Store) {
        if let Store::Scratch(index) = store
            && self.transfers_left.get(index).is_some_and(|left| left.fetch_sub(1, Ordering::AcqRel) == 1)
            && let Scratch::File(file) = &self.scratch[index]
        {
            file.free();
        }
    }

    /// Checks that all of the output was written, then writes its metadata.
    pub fn finish(self) -> Result<Finished<'a>> {
        let written = self.output_elements.load(Ordering::Relaxed);
        let elements: u64 = self.job.output.arrays().iter().map(Layout::elements).sum();
        if written != elements {
            return Err(Error::Bug(format!("the run wrote {written} of the output's {elements} elements")));
        }
        let finished = self.close();
        finished.output.write_metadata()?;
        Ok(finished)
    }

    /// Frees the scratch, so that a sync does not write out what is left of it.
    pub fn close(self) -> Finished<'a> {
        Finished {
            found: self.inputs.iter().positions(|reader| !reader.found_no_chunk()).collect(),
            output: self.output,
            bytes_read: self.bytes_read.into_inner(),
            bytes_written: self.bytes_written.into_inner(),
        }
    }
}
