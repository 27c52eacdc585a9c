//! A file that is read and written at any offset, past the page cache wherever it can be.

use std::{
    fs::File,
    io::{self, IoSliceMut},
    os::unix::fs::FileExt,
    path::Path,
};

use rustix::io::Errno;

use crate::storage::{
    PAGE,
    bytes::{Growing, ReadAt, WriteAt},
    system,
};

/// Disks take addresses that are multiples of this.
const SECTOR: u64 = 512;

pub struct DiskFile {
    cached: File,
    /// Absent where the file system has no direct I/O.
    direct: Option<File>,
}

#[repr(align(4096))]
struct Page([u8; PAGE]);

/// Whether these bytes can go straight to or from that offset of a file.
pub fn lines_up(bytes: &[u8], offset: u64) -> bool {
    bytes.as_ptr().addr() as u64 % SECTOR == offset % SECTOR
}

impl DiskFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { cached: File::open(path)?, direct: system::open_direct(path, false).ok() })
    }

    /// Makes a file, which must not exist yet.
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self { cached: File::create_new(path)?, direct: system::open_direct(path, true).ok() })
    }

    pub fn open_to_write(path: &Path) -> io::Result<Self> {
        Ok(Self {
            cached: File::options().read(true).write(true).open(path)?,
            direct: system::open_direct(path, true).ok(),
        })
    }

    pub fn open_or_create(path: &Path) -> io::Result<Self> {
        let cached = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        Ok(Self { cached, direct: system::open_direct(path, true).ok() })
    }

    pub fn cached(&self) -> &File {
        &self.cached
    }
}

impl ReadAt for DiskFile {
    fn read_index_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        self.cached.read_exact_at(into, offset)
    }

    /// One request for whole pages. Those within `into` land there, and a partial first or last page is copied.
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        let Some(direct) = self.direct.as_ref().filter(|_| lines_up(into, offset)) else {
            return self.cached.read_exact_at(into, offset);
        };
        let (skipped, wanted) = ((offset % PAGE as u64) as usize, into.len());
        let (head, body) = cut(offset, wanted, PAGE);
        let (head, rest) = into.split_at_mut(head);
        let (body, tail) = rest.split_at_mut(body);
        let (mut first, mut last) = (Page([0; PAGE]), Page([0; PAGE]));
        let page_for = |end: &[u8]| if end.is_empty() { 0 } else { PAGE };
        let mut parts = [&mut first.0[..page_for(head)], body, &mut last.0[..page_for(tail)]].map(IoSliceMut::new);
        match rustix::io::preadv(direct, &mut parts, offset - skipped as u64) {
            Ok(read) if read >= skipped + wanted => {
                head.copy_from_slice(&first.0[skipped..][..head.len()]);
                tail.copy_from_slice(&last.0[..tail.len()]);
                Ok(())
            }
            // The read was cut short, or this disk wants a stricter alignment.
            Ok(_) | Err(Errno::INVAL | Errno::INTR) => self.cached.read_exact_at(into, offset),
            Err(cause) => Err(cause.into()),
        }
    }
}

impl WriteAt for DiskFile {
    /// Whole pages go straight to the disk. A partial first or last page is shared with other writes,
    /// so it is left to the page cache to merge.
    fn write_at(&self, offset: u64, from: &[u8]) -> io::Result<()> {
        let Some(direct) = self.direct.as_ref().filter(|_| lines_up(from, offset)) else {
            return self.cached.write_all_at(from, offset);
        };
        let (head, body) = cut(offset, from.len(), rustix::param::page_size());
        let (body_at, tail_at) = (offset + head as u64, offset + (head + body) as u64);
        match direct.write_all_at(&from[head..][..body], body_at) {
            Err(cause) if cause.kind() == io::ErrorKind::InvalidInput => self.cached.write_all_at(from, offset),
            Err(cause) => Err(cause),
            Ok(()) => {
                self.cached.write_all_at(&from[..head], offset)?;
                self.cached.write_all_at(&from[head + body..], tail_at)
            }
        }
    }
}

impl Growing for DiskFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.cached.metadata()?.len())
    }

    fn grow_to(&self, size: u64) -> io::Result<()> {
        self.cached.set_len(size)
    }
}

/// How many of `length` bytes at `offset` come before the first whole page, and how many are in whole pages.
fn cut(offset: u64, length: usize, page: usize) -> (usize, usize) {
    let head = ((offset.next_multiple_of(page as u64) - offset) as usize).min(length);
    (head, (length - head) / page * page)
}
