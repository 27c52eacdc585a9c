//! Arrays that lie in one piece in one file: `.npy`, and scratch.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    ArrayReader, ArraySource, ArrayWriter, Conversion, IoPool, Layout, Losses, Region, Stored, View,
    bytes::{Object, WriteAt, local::file::DiskFile},
    dense::DenseBlock,
    layout::{permuted, volume},
    outgoing::{Converter, Outgoing},
    stamp::is_at,
    system,
};
use crate::base::error::{Error, Result};

/// The elements start at `offset` in the array's file.
#[derive(Debug)]
pub struct FlatSource {
    pub offset: u64,
}

impl ArraySource for FlatSource {
    fn open<'a>(&'a self, array: &'a Stored) -> Result<Box<dyn ArrayReader + 'a>> {
        Ok(Box::new(FlatReader::new(array.path.open()?, self.offset, &array.layout)))
    }
}

pub struct FlatReader<'a> {
    object: Object,
    block: DenseBlock,
    layout: &'a Layout,
}

impl<'a> FlatReader<'a> {
    pub fn new(object: Object, offset: u64, layout: &'a Layout) -> Self {
        Self { object, block: DenseBlock { offset, bounds: permuted(&layout.whole(), &order(layout)) }, layout }
    }
}

/// The axes, from the slowest in the file to the fastest.
fn order(layout: &Layout) -> Vec<usize> {
    let axes = 0..layout.shape.len();
    if layout.fortran { axes.rev().collect() } else { axes.collect() }
}

/// How many elements of a dense box come before the first of a region.
pub(super) fn position(bounds: &Region, region: &Region) -> u64 {
    region.iter().zip(bounds).fold(0, |at, (range, own)| at * (own.end - own.start) + range.start - own.start)
}

impl ArrayReader for FlatReader<'_> {
    fn read(&self, view: View, pool: &IoPool) -> Result<u64> {
        let runs = self.block.split(view.permuted(&order(self.layout)));
        pool.share(runs, |mut run| self.block.read(&self.object, &run.region().clone(), &mut run, pool))
    }

    fn file_offset(&self, region: &Region) -> Option<u64> {
        let elements = position(&self.block.bounds, region);
        // A buffer that started at an odd offset would misalign its elements.
        let is_usable = self.block.offset.is_multiple_of(16) && !self.layout.fortran;
        is_usable.then(|| self.block.offset + elements * self.layout.itemsize)
    }
}

/// Writes a header, and then the elements in C order.
pub struct FlatWriter {
    file: Arc<DiskFile>,
    path: PathBuf,
    header: Vec<u8>,
    block: DenseBlock,
    size: u64,
    converter: Converter,
}

impl FlatWriter {
    pub fn create(path: &Path, header: Vec<u8>, layout: &Layout, conversion: Option<Conversion>) -> Result<Self> {
        let file = DiskFile::create(path).map_err(|cause| Error::io(path, cause))?;
        Self { converter: Converter::new(conversion), ..Self::new(file, path, header, layout.whole(), layout) }
            .preallocated()
    }

    /// Opens what [`Self::create`] made.
    pub fn reopen(path: &Path, header: Vec<u8>, layout: &Layout, conversion: Option<Conversion>) -> Result<Self> {
        let file = DiskFile::open_to_write(path).map_err(|cause| Error::io(path, cause))?;
        let writer =
            Self { converter: Converter::new(conversion), ..Self::new(file, path, header, layout.whole(), layout) };
        let shortened = || Error::Stopped(format!("{}: another program changed the unfinished output", path.display()));
        writer.is_intact().then_some(writer).ok_or_else(shortened)
    }

    /// The file holds the box `bounds` of an array.
    fn new(file: DiskFile, path: &Path, header: Vec<u8>, bounds: Region, layout: &Layout) -> Self {
        let size = header.len() as u64 + volume(&bounds) * layout.itemsize;
        let block = DenseBlock { offset: header.len() as u64, bounds };
        Self { file: Arc::new(file), path: path.into(), header, block, size, converter: Converter::default() }
    }

    fn preallocated(self) -> Result<Self> {
        system::preallocate(self.file.cached(), self.size).map_err(|cause| Error::io(&self.path, cause))?;
        Ok(self)
    }
}

impl ArrayWriter for FlatWriter {
    fn write(&self, view: View, pool: &IoPool) -> Result<u64> {
        pool.share(self.block.split(view), |view| {
            let part = view.region().clone();
            let mut run = Outgoing { view, converter: &self.converter, fill: &[] };
            self.block.write(&*self.file, &part, &mut run, pool).map_err(|cause| Error::io(&self.path, cause))?;
            Ok(volume(&part) * run.itemsize())
        })
    }

    fn write_metadata(&self) -> Result<()> {
        self.file.write_at(0, &self.header).map_err(|cause| Error::io(&self.path, cause))
    }

    fn sync(&self) -> Result<()> {
        self.file.cached().sync_all().map_err(|cause| Error::io(&self.path, cause))?;
        system::evict(self.file.cached());
        Ok(())
    }

    fn is_intact(&self) -> bool {
        let file = self.file.cached();
        file.metadata().is_ok_and(|found| found.len() == self.size) && is_at(file, &self.path)
    }

    fn losses(&self) -> Losses {
        self.converter.losses()
    }
}

/// A file that is written and read back.
pub struct ScratchFile<'a> {
    pub reader: FlatReader<'a>,
    pub writer: FlatWriter,
}

impl<'a> ScratchFile<'a> {
    /// A file with no name, which the system frees however the process ends.
    pub fn create(layout: &'a Layout, folder: &Path) -> Result<Self> {
        let named = tempfile::Builder::new().prefix(".outcore-scratch-").make_in(folder, DiskFile::create);
        let file = named.map_err(|cause| Error::io(folder, cause))?.into_parts().0;
        Self::of(file, folder, layout.whole(), layout)
    }

    /// A new file, for one box of the array.
    pub fn piece(layout: &'a Layout, bounds: &Region, path: &Path) -> Result<Self> {
        Self::of(DiskFile::create(path).map_err(|cause| Error::io(path, cause))?, path, bounds.clone(), layout)
    }

    /// Gives its space back now. If that fails, closing it will.
    pub fn free(&self) {
        self.writer.file.cached().set_len(0).ok();
    }

    fn of(file: DiskFile, path: &Path, bounds: Region, layout: &'a Layout) -> Result<Self> {
        let writer = FlatWriter::new(file, path, Vec::new(), bounds.clone(), layout).preallocated()?;
        let object = Object { path: path.into(), size: writer.size, bytes: writer.file.clone() };
        let reader = FlatReader { object, block: DenseBlock { offset: 0, bounds }, layout };
        Ok(Self { reader, writer })
    }
}
