//! Carries out one part of a job. What it writes is a draft, which the caller syncs and puts in its place.

use std::{path::PathBuf, sync::OnceLock};

use super::{
    StepTotals, carry_out,
    open::{Finished, OpenArrays, Scratch},
    tampered,
};
use crate::{
    arrays::{
        ArrayJob, Buffer, Layout, Region,
        preflight::check_address_space,
        steps::{Part, Step},
    },
    base::{budget::Budget, error::Result, exact::whole, memory::PeakMemory, metrics::Metrics},
    kind::{Execution, RunOptions},
    storage::{Losses, PieceReader, Pieces, ScratchFile},
};

/// What there is to do: all of a scheme, or one part of a job.
#[derive(Clone, Copy)]
pub enum Run<'a> {
    Whole(&'a RunOptions),
    Part(&'a Assignment),
}

pub struct Assignment {
    pub part: Part,
    /// Where the part's chunks go, as an array of their own. An output that is one file is filled in place, here.
    pub output: PathBuf,
    /// Each scratch file that the part may use, by its number.
    pub scratch: Vec<(usize, PartScratch)>,
    /// Set when the part is done.
    pub totals: OnceLock<PartTotals>,
}

pub enum PartScratch {
    /// What an earlier stage wrote.
    Earlier(Pieces),
    /// The part's own box of it, in a file that is yet to be made.
    Own(Region, PathBuf),
}

pub struct PartTotals {
    pub bytes_read: u64,
    pub bytes_written: u64,
    pub peak_memory_bytes: Option<u64>,
    pub losses: Losses,
    /// The inputs of which it found a chunk.
    pub found: Vec<usize>,
}

impl<'a> Run<'a> {
    pub fn part(self) -> Option<&'a Part> {
        match self {
            Self::Whole(_) => None,
            Self::Part(assignment) => Some(&assignment.part),
        }
    }
}

pub(super) fn run<T: Send, S: Iterator<Item = Step<T>>>(
    job: &ArrayJob,
    scratch: &[Layout],
    steps: impl Fn() -> S,
    kernel: impl FnMut(T, &mut [Buffer]) -> Result<()> + Send,
    assignment: &Assignment,
    budget: &Budget,
) -> Result<Execution> {
    let peak = PeakMemory::above(budget.memory_in_use);
    let totals = StepTotals::count(job, steps(), budget)?;
    let arrays = assignment.open(job, scratch, &totals, budget)?;
    carry_out(&arrays, steps(), &totals, kernel, &peak, budget)?;
    assignment.close(arrays, &peak)
}

impl Assignment {
    fn open<'a>(
        &'a self,
        job: &'a ArrayJob,
        layouts: &'a [Layout],
        totals: &StepTotals,
        budget: &Budget,
    ) -> Result<OpenArrays<'a>> {
        check_address_space(totals.peak, OpenArrays::threads(job) + totals.cores + 1)?;
        let mut scratch: Vec<_> = layouts.iter().map(|_| Scratch::Unused).collect();
        for (file, own) in &self.scratch {
            scratch[*file] = match own {
                PartScratch::Earlier(pieces) => Scratch::Pieces(PieceReader { pieces, layout: &layouts[*file] }),
                PartScratch::Own(piece, path) => {
                    Scratch::File(ScratchFile::piece(&layouts[*file], piece, path)?.into())
                }
            };
        }
        OpenArrays::with(job, job.output.planned.open_for_part(&self.output)?, scratch, layouts, budget)
    }

    fn close(&self, arrays: OpenArrays, peak: &PeakMemory) -> Result<Execution> {
        let Finished { output, bytes_read, bytes_written, found } = arrays.close();
        output.seal()?;
        if !output.is_intact() {
            return Err(tampered(&self.output));
        }
        let (losses, peak_memory_bytes) = (output.losses(), peak.bytes());
        self.totals.get_or_init(|| PartTotals { bytes_read, bytes_written, peak_memory_bytes, losses, found });
        let measured = peak_memory_bytes.map(|peak| Metrics::default().with("peak_memory_bytes", whole(peak)));
        Ok(Execution { measured: measured.unwrap_or_default(), notes: Vec::new() })
    }
}
