//! An open array, whose regions move between its files and buffers.

use std::{
    fs::{self, File},
    io,
    ops::Range,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use walkdir::WalkDir;

use super::{
    Buffer, Crew, Format, Layout, Region, Stored, Zarr, corrupt,
    crew::STAGING_BYTES,
    file::{DiskFile, lines_up},
    npy,
    stamp::{METADATA_FILES, changed, is_at},
    system, tiles, unreadable,
    window::{Window, permuted, slabs, volume},
    zarr::Shards,
};
use crate::base::error::{Error, Result};

/// The most that one thread moves in one request. Longer runs are shared out.
const SLAB_BYTES: u64 = 4 << 20;

pub struct OpenArray<'a> {
    /// Where the files are, which for an output is not yet its place.
    path: PathBuf,
    layout: &'a Layout,
    /// The axes, from the slowest on disk to the fastest.
    order: Vec<usize>,
    files: Files<'a>,
    /// How many chunks were read or written, missing ones aside, and their bytes on disk.
    chunks_moved: AtomicU64,
    chunk_bytes_moved: AtomicU64,
}

enum Files<'a> {
    Flat { file: DiskFile, header: u64 },
    Chunked { zarr: &'a Zarr, shards: Shards, folder: File },
}

/// A box that is stored densely from `offset` in a file.
struct Block<'a> {
    file: &'a DiskFile,
    offset: u64,
    bounds: &'a Region,
}

impl<'a> OpenArray<'a> {
    pub fn open(stored: &'a Stored) -> Result<Self> {
        let files = match &stored.format {
            &Format::Npy { header } => Files::Flat {
                file: DiskFile::open(&stored.path).map_err(|cause| Error::io(&stored.path, cause))?,
                header,
            },
            Format::Zarr(zarr) => chunked(zarr, &stored.path).map_err(|cause| Error::io(&stored.path, cause))?,
        };
        Ok(Self::new(&stored.path, &stored.layout, files))
    }

    /// Starts an array at `draft`. Nothing takes it for an array until it is sealed.
    pub fn create(stored: &'a Stored, draft: &Path) -> Result<Self> {
        let files = match &stored.format {
            &Format::Npy { header } => flat(draft, header, stored.layout.bytes()),
            Format::Zarr(zarr) => fs::create_dir(draft).and_then(|()| chunked(zarr, draft)),
        };
        Ok(Self::new(draft, &stored.layout, files.map_err(|cause| Error::io(&stored.path, cause))?))
    }

    /// A flat file with no name, which the system frees however the process ends.
    pub fn scratch(layout: &'a Layout, folder: &Path) -> Result<Self> {
        let named = tempfile::Builder::new().prefix(".outcore-scratch-").make_in(folder, DiskFile::create);
        let file = named.map(|named| named.into_parts().0);
        let file = file.and_then(|file| system::preallocate(file.cached(), layout.bytes()).map(|()| file));
        let file = file.map_err(|cause| Error::io(folder, cause))?;
        Ok(Self::new(folder, layout, Files::Flat { file, header: 0 }))
    }

    fn new(path: &Path, layout: &'a Layout, files: Files<'a>) -> Self {
        let axes = 0..layout.shape.len();
        let order = match &files {
            Files::Chunked { zarr, .. } => zarr.order.clone(),
            Files::Flat { .. } if layout.fortran => axes.rev().collect(),
            Files::Flat { .. } => axes.collect(),
        };
        Self { path: path.into(), layout, order, files, chunks_moved: 0.into(), chunk_bytes_moved: 0.into() }
    }

    /// Whether the array's path still leads to the file or folder that was opened.
    pub fn is_in_place(&self) -> bool {
        match &self.files {
            Files::Flat { file, .. } => is_at(file.cached(), &self.path),
            Files::Chunked { folder, .. } => is_at(folder, &self.path),
        }
    }

    /// Whether the array has chunks, and none of those read so far was there.
    pub fn found_no_chunk(&self) -> bool {
        let is_chunked = matches!(self.files, Files::Chunked { .. });
        is_chunked && self.layout.elements() > 0 && self.chunks_moved.load(Ordering::Relaxed) == 0
    }

    /// Whether an output holds all that was written to it, and nothing else.
    pub fn holds_what_was_written(&self) -> bool {
        let holds_all = match &self.files {
            Files::Flat { file, header } => {
                file.cached().metadata().is_ok_and(|found| found.len() == header + self.layout.bytes())
            }
            Files::Chunked { .. } => {
                let files = WalkDir::new(&self.path).into_iter().flatten().filter(|entry| entry.file_type().is_file());
                let chunks = files.filter(|file| !METADATA_FILES.iter().any(|name| file.file_name() == *name));
                let sizes = chunks.flat_map(|file| file.metadata()).map(|found| found.len());
                let found = sizes.fold([0, 0], |[files, bytes], size| [files + 1, bytes + size]);
                found == [&self.chunks_moved, &self.chunk_bytes_moved].map(|count| count.load(Ordering::Relaxed))
            }
        };
        holds_all && self.is_in_place()
    }

    /// Writes the header or the metadata, last of all, and waits until all is on the disk.
    pub fn seal(&self, stored: &Stored) -> Result<()> {
        let sealed = match &self.files {
            Files::Flat { file, .. } => file.write(0, &npy::header(&stored.layout.shape, &stored.dtype)),
            Files::Chunked { zarr, .. } => zarr.write_metadata(&self.path, stored),
        };
        sealed.map_err(|cause| Error::io(&stored.path, cause)).and_then(|()| self.flush())
    }

    /// Waits until all that was written is on the disk, and drops a flat file from the page cache.
    pub fn flush(&self) -> Result<()> {
        let flushed = match &self.files {
            Files::Flat { file, .. } => file.cached().sync_all().map(|()| system::evict(file.cached())),
            Files::Chunked { .. } => system::sync_folder(&self.path),
        };
        flushed.map_err(|cause| Error::io(&self.path, cause))
    }

    /// Fills the start of a buffer with a region, and returns the bytes that the files gave.
    pub fn read(&self, region: &[Range<u64>], buffer: &mut Buffer, crew: &Crew) -> Result<u64> {
        buffer.align_with(self.first_offset(region));
        let window = &Window::new(buffer, region, self.layout.item as usize, &self.order);
        match &self.files {
            Files::Flat { file, header } => self.share_slabs(file, *header, window, crew, |block, slab| {
                block.read(slab, window, crew).map_err(|cause| unreadable(&self.path, cause))
            }),
            Files::Chunked { zarr, shards, .. } => {
                self.share_chunks(region, crew, |index| self.read_chunk(zarr, shards, index, window, crew))
            }
        }
    }

    /// Stores the region at the start of a buffer, and returns the bytes that the files took.
    pub fn write(&self, region: &[Range<u64>], buffer: &mut Buffer, crew: &Crew) -> Result<u64> {
        let window = &Window::new(buffer, region, self.layout.item as usize, &self.order);
        let failed = |cause| Error::io(&self.path, cause);
        match &self.files {
            Files::Flat { file, header } => self.share_slabs(file, *header, window, crew, |block, slab| {
                block.write(slab, window, &[], crew).map_err(failed)
            }),
            Files::Chunked { zarr, .. } => {
                self.share_chunks(region, crew, |index| self.write_chunk(zarr, index, window, crew).map_err(failed))
            }
        }
    }

    /// Where a region starts in a flat file, unless a buffer that started there would misalign its elements.
    fn first_offset(&self, region: &[Range<u64>]) -> u64 {
        let Files::Flat { header, .. } = self.files else { return 0 };
        let elements = region.iter().zip(&self.layout.shape).fold(0, |at, (range, length)| at * length + range.start);
        if header % 16 == 0 && !self.layout.fortran { header + elements * self.layout.item } else { 0 }
    }

    fn share_slabs(
        &self,
        file: &DiskFile,
        header: u64,
        window: &Window,
        crew: &Crew,
        work: impl Fn(&Block, Region) -> Result<u64> + Sync,
    ) -> Result<u64> {
        let block = Block { file, offset: header, bounds: &permuted(&self.layout.whole(), &self.order) };
        crew.share(slabs(block.bounds, window.region.clone(), window.item, SLAB_BYTES), |(_, slab)| work(&block, slab))
    }

    /// `work` moves a chunk, and returns its bytes on disk.
    fn share_chunks(
        &self,
        region: &[Range<u64>],
        crew: &Crew,
        work: impl Fn(&[u64]) -> Result<u64> + Sync,
    ) -> Result<u64> {
        let counted = |index: Vec<u64>| {
            let bytes = work(&index)?;
            self.chunks_moved.fetch_add((bytes > 0).into(), Ordering::Relaxed);
            self.chunk_bytes_moved.fetch_add(bytes, Ordering::Relaxed);
            Ok(bytes)
        };
        let chunks = self.chunks(region);
        if self.layout.compressed { crew.share_coding(chunks, counted) } else { crew.share(chunks, counted) }
    }

    /// The indices of the chunks that a region touches.
    fn chunks(&self, region: &[Range<u64>]) -> impl Iterator<Item = Vec<u64>> + Send + use<> {
        let touched = region
            .iter()
            .zip(self.layout.grain())
            .map(|(range, chunk)| if range.is_empty() { 0..0 } else { range.start / chunk..range.end.div_ceil(chunk) });
        tiles(touched.collect(), vec![1; region.len()]).map(|cell| cell.iter().map(|range| range.start).collect())
    }

    /// A chunk's box, padding included, in the disk's order of axes.
    fn bounds(&self, index: &[u64]) -> Region {
        let bounds: Region =
            index.iter().zip(self.layout.grain()).map(|(i, chunk)| i * chunk..(i + 1) * chunk).collect();
        permuted(&bounds, &self.order)
    }

    fn read_chunk(&self, zarr: &Zarr, shards: &Shards, index: &[u64], window: &Window, crew: &Crew) -> Result<u64> {
        let (bounds, path) = (self.bounds(index), zarr.file_of(&self.path, index));
        let Some((file, extent)) = shards.locate(zarr, &path, index)? else {
            // When a folder above the array is moved, all its chunks look as if they had never been written.
            if !self.is_in_place() {
                return Err(changed(&self.path));
            }
            // SAFETY: each chunk is one job.
            unsafe { window.fill(&bounds, &zarr.fill) };
            return Ok(0);
        };
        let (stored, expected) = (extent.end - extent.start, self.layout.grain_bytes());
        let bad_chunk = |why| corrupt(&path, format!("the chunk {index:?} is corrupt: {why}"));
        if zarr.codecs.is_empty() {
            if stored != expected {
                return Err(bad_chunk(format!("it holds {stored} bytes, not {expected}")));
            }
            let block = Block { file: &file, offset: extent.start, bounds: &bounds };
            return block.read(bounds.clone(), window, crew).map_err(|cause| unreadable(&path, cause));
        }
        if stored > zarr.codecs.widest(expected) {
            return Err(bad_chunk(format!("{stored} bytes are too many for a chunk of {expected}")));
        }
        let mut workspace = crew.workspaces.buffers.borrow();
        workspace[0].align_with(extent.start);
        file.read(extent.start, &mut workspace[0][..stored as usize]).map_err(|cause| unreadable(&path, cause))?;
        let decoded = zarr.codecs.decode(&mut workspace, stored as usize, expected).map_err(bad_chunk)?;
        // SAFETY: each chunk is one job.
        unsafe { window.scatter(&bounds, decoded) };
        Ok(stored)
    }

    fn write_chunk(&self, zarr: &Zarr, index: &[u64], window: &Window, crew: &Crew) -> io::Result<u64> {
        let (bounds, path) = (self.bounds(index), zarr.file_of(&self.path, index));
        let file = DiskFile::create(&path).or_else(|_| {
            make_folders_below(&self.path, path.parent().unwrap_or(&self.path))?;
            DiskFile::create(&path)
        })?;
        let size = self.layout.grain_bytes();
        if zarr.codecs.is_empty() {
            if size > STAGING_BYTES {
                system::preallocate(file.cached(), size)?;
            }
            return Block { file: &file, offset: 0, bounds: &bounds }.write(bounds.clone(), window, &zarr.fill, crew);
        }
        let mut workspace = crew.workspaces.buffers.borrow();
        workspace.iter_mut().for_each(|buffer| buffer.align_with(0));
        // SAFETY: nothing writes to the buffer while it is stored.
        unsafe { window.gather(&bounds, &mut workspace[0][..size as usize], &zarr.fill) };
        let encoded = zarr.codecs.encode(&mut workspace, size as usize).map_err(io::Error::other)?;
        file.write(0, encoded).map(|()| encoded.len() as u64)
    }
}

fn flat<'a>(path: &Path, header: u64, bytes: u64) -> io::Result<Files<'a>> {
    let file = DiskFile::create(path)?;
    system::preallocate(file.cached(), header + bytes)?;
    Ok(Files::Flat { file, header })
}

fn chunked<'a>(zarr: &'a Zarr, folder: &Path) -> io::Result<Files<'a>> {
    Ok(Files::Chunked { zarr, shards: Shards::default(), folder: File::open(folder)? })
}

/// Makes the folders from `root` down to `folder`, but never `root`: if that is gone, so are the chunks in it.
fn make_folders_below(root: &Path, folder: &Path) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| folder != root) else { return Ok(()) };
    make_folders_below(root, parent)?;
    fs::create_dir(folder)
        .or_else(|cause| if cause.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(cause) })
}

impl Block<'_> {
    fn read(&self, part: Region, window: &Window, crew: &Crew) -> io::Result<u64> {
        self.each_slab(part, window, crew, |offset, bytes, staged| {
            self.file.read(offset, bytes)?;
            // SAFETY: the slabs of different jobs do not overlap.
            staged.inspect(|slab| unsafe { window.scatter(slab, bytes) });
            Ok(())
        })
    }

    fn write(&self, part: Region, window: &Window, padding: &[u8], crew: &Crew) -> io::Result<u64> {
        self.each_slab(part, window, crew, |offset, bytes, staged| {
            // SAFETY: nothing writes to the buffer while it is stored.
            staged.inspect(|slab| unsafe { window.gather(slab, bytes, padding) });
            self.file.write(offset, bytes)
        })
    }

    /// Gives `transfer` each slab's offset in the file, and memory that lines up with it: the
    /// window's own where possible, or else staging, along with the slab that it stands for.
    fn each_slab(
        &self,
        part: Region,
        window: &Window,
        crew: &Crew,
        transfer: impl Fn(u64, &mut [u8], Option<&Region>) -> io::Result<()>,
    ) -> io::Result<u64> {
        let size = |region: &Region| volume(region) * window.item as u64;
        let total = size(&part);
        for (offset, slab) in slabs(self.bounds, part, window.item, SLAB_BYTES) {
            // SAFETY: the slabs of different jobs do not overlap.
            match unsafe { window.contiguous(&slab) } {
                Some(bytes) if lines_up(bytes, self.offset + offset) => transfer(self.offset + offset, bytes, None)?,
                _ => {
                    let mut staging = crew.staging.borrow();
                    for (offset, slab) in slabs(self.bounds, slab, window.item, STAGING_BYTES) {
                        staging.align_with(self.offset + offset);
                        transfer(self.offset + offset, &mut staging[..size(&slab) as usize], Some(&slab))?;
                    }
                }
            }
        }
        Ok(total)
    }
}
