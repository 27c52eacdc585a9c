//! Reads a joined array: each file fills its own part of a box, and is open only for that long.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use itertools::{Itertools, izip};

use super::adjustment::{Common, Meaning};
use crate::{
    base::error::Result,
    storage::{
        ArrayReader, ArraySource, Dtype, IoPool, Layout, Location, MemoryNeeds, Metadata, Stamp, Stored, View, corrupt,
        volume,
    },
};

/// A file without chunks is planned as one chunk, up to this size.
const SMALL_FILE: u64 = 4 << 20;
/// The memory of a file's source, apart from what it reports, with the allocator's overhead.
const SOURCE_BYTES: usize = 256;
/// The same for a form or a meaning that the file before does not share.
const FORM_BYTES: usize = 512;
const MEANING_BYTES: usize = 256;
/// What stays with the allocator after the files have been examined.
const SURVEY_BYTES: u64 = 4 << 20;
const LOOKED_UP_AT_ONCE: usize = 128;

#[derive(Debug)]
pub struct Joined {
    pub paths: Arc<[Location]>,
    /// One for each path.
    pub parts: Vec<Part>,
    pub axis: usize,
    /// Whether the files lack that axis.
    pub is_stacked: bool,
    pub common: Common,
}

#[derive(Debug)]
pub struct Part {
    /// Where it ends along the joined axis.
    pub end: u64,
    pub form: Arc<Form>,
    pub meaning: Arc<Meaning>,
    pub source: Arc<dyn ArraySource>,
}

/// What a file's source needs to be opened, apart from the file's path and length.
#[derive(Debug, PartialEq)]
pub struct Form {
    holder: Holder,
    layout: Layout,
    pub dtype: Dtype,
    fill: Option<Vec<u8>>,
}

/// Where an array's own file or folder is, from the path that was listed.
#[derive(Debug, PartialEq)]
enum Holder {
    /// Within a Zarr group.
    Below(PathBuf),
    /// So many levels up, if the path goes on into a file.
    Above(usize),
}

impl Form {
    pub fn of(array: &Stored, file: &Path, joined_axis: Option<usize>) -> Self {
        let mut layout = array.layout.clone();
        joined_axis.into_iter().for_each(|axis| layout.shape[axis] = 0);
        let holder = match file.ancestors().position(|above| above == &*array.path) {
            Some(levels) => Holder::Above(levels),
            None => Holder::Below(array.path.strip_prefix(file).expect("a member is below its group").into()),
        };
        Self { holder, layout, dtype: array.dtype.clone(), fill: array.metadata.fill.clone() }
    }
}

impl Joined {
    fn start(&self, index: usize) -> u64 {
        index.checked_sub(1).map_or(0, |before| self.parts[before].end)
    }

    fn path(&self, index: usize) -> Location {
        let file = &self.paths[index];
        match &self.parts[index].form.holder {
            Holder::Below(member) => file.join(member),
            &Holder::Above(levels) => file.ancestors().nth(levels).expect("the array's path was found above"),
        }
    }

    /// Each part's path. A store is asked about many at once.
    fn looked_up(&self) -> impl Iterator<Item = Location> {
        (0..self.parts.len()).step_by(LOOKED_UP_AT_ONCE).flat_map(|start| {
            let batch = (start..self.parts.len()).take(LOOKED_UP_AT_ONCE).map(|index| self.path(index)).collect_vec();
            batch[0].store().prefetch(&batch.iter().map(|path| path.to_path_buf()).collect_vec(), false);
            batch
        })
    }

    fn layout_of(&self, index: usize) -> Layout {
        let mut layout = self.parts[index].form.layout.clone();
        if !self.is_stacked {
            layout.shape[self.axis] = self.parts[index].end - self.start(index);
        }
        layout
    }

    /// The least box of a file that is worth reading alone, on the axes of the whole.
    fn grain_of(&self, index: usize) -> Option<Vec<u64>> {
        let layout = self.layout_of(index);
        let is_small = layout.bytes() <= SMALL_FILE;
        let mut grain = layout.chunks.or_else(|| is_small.then(|| layout.shape.clone()))?;
        if self.is_stacked {
            grain.insert(0, 1);
        }
        grain[self.axis] = grain[self.axis].min(self.parts[index].end - self.start(index));
        Some(grain.into_iter().map(|length| length.max(1)).collect())
    }

    /// One grid of the files' largest chunks.
    pub fn layout(&self, shape: Vec<u64>) -> Layout {
        let grains = (0..self.parts.len()).filter_map(|index| self.grain_of(index));
        let chunks = grains.reduce(|all, own| izip!(all, own).map(|(all, own)| all.max(own)).collect());
        let compressed = self.parts.iter().any(|part| part.form.layout.compressed);
        Layout { chunks, compressed, ..Layout::flat(shape, self.common.dtype.size()) }
    }

    /// Whether each chunk of each file lies within one chunk of the whole.
    pub fn keeps_to(&self, whole: &Layout) -> bool {
        let grid = whole.grain();
        let mut chunked = (0..self.parts.len()).filter(|&index| self.parts[index].form.layout.chunks.is_some());
        chunked.all(|index| {
            let (start, end) = (self.start(index), self.parts[index].end);
            let grain = self.grain_of(index).expect("it has chunks");
            izip!(0.., grain, &grid, &whole.shape).all(|(axis, own, &step, &length)| {
                let (start, end) = if axis == self.axis { (start, end) } else { (0, length) };
                end <= (start / step + 1) * step || (step % own == 0 && start % own == 0)
            })
        })
    }

    fn read_part(&self, index: usize, view: View, pool: &IoPool) -> Result<u64> {
        let Part { form, meaning, source, .. } = &self.parts[index];
        let mut view =
            if self.is_stacked { view.without_first_axis() } else { view.counted_from(self.axis, self.start(index)) };
        let array = Stored {
            path: self.path(index),
            layout: self.layout_of(index),
            dtype: form.dtype.clone(),
            metadata: Metadata { fill: form.fill.clone(), ..Metadata::default() }.into(),
            source: source.clone(),
            stamp: Stamp::default(),
        };
        // Each element lands at the start of its place, and grows there.
        let bytes = array.open()?.read(view.narrowed(form.dtype.size()), pool)?;
        if let Some(adjustment) = self.common.adjustment(&form.dtype, meaning) {
            view.try_for_each_run(|run| adjustment.apply(run)).map_err(|why| corrupt(&array.path, why))?;
        }
        Ok(bytes)
    }
}

impl ArraySource for Joined {
    fn open<'a>(&'a self, array: &'a Stored) -> Result<Box<dyn ArrayReader + 'a>> {
        Ok(Box::new(JoinedReader { joined: self, has_codecs: array.layout.compressed }))
    }

    fn memory_needs(&self, _: &Layout) -> MemoryNeeds {
        let forms = self.parts.iter().map(|part| Arc::as_ptr(&part.form)).dedup().count();
        let meanings = self.parts.iter().map(|part| Arc::as_ptr(&part.meaning)).dedup().count();
        // The problem keeps the paths too, and a run lists them once more.
        let paths: usize = self.paths.iter().map(|path| 3 * (path.as_os_str().len() + 48)).sum();
        let own = self.parts.len() * (size_of::<Part>() + SOURCE_BYTES) + forms * FORM_BYTES + meanings * MEANING_BYTES;
        let mut all = MemoryNeeds { resident: SURVEY_BYTES + (own + paths) as u64, ..MemoryNeeds::default() };
        for (index, part) in self.parts.iter().enumerate() {
            let needs = part.source.memory_needs(&self.layout_of(index));
            all.resident += needs.resident;
            all.workspace_buffer = all.workspace_buffer.max(needs.workspace_buffer);
            all.library = all.library.max(needs.library);
        }
        all
    }

    fn paths(&self, _: &Path) -> Vec<PathBuf> {
        (0..self.parts.len()).map(|index| self.path(index).to_path_buf()).collect()
    }

    fn stamp_metadata(&self, _: &Location) -> Stamp {
        self.looked_up().map(|path| Stamp::of_metadata(&path)).sum()
    }

    fn stamp_contents(&self, _: &Location, is_interrupted: &dyn Fn() -> bool) -> Result<Stamp> {
        (0..self.parts.len()).map(|index| self.path(index)).for_each(|path| path.store().forget(&path));
        self.looked_up().map(|path| Stamp::of_contents(&path, is_interrupted)).sum()
    }
}

struct JoinedReader<'a> {
    joined: &'a Joined,
    has_codecs: bool,
}

impl ArrayReader for JoinedReader<'_> {
    fn read(&self, mut view: View, pool: &IoPool) -> Result<u64> {
        let Joined { parts, axis, .. } = self.joined;
        let cut = std::iter::from_fn(move || {
            let left = (volume(view.region()) > 0).then(|| view.region()[*axis].clone())?;
            let index = parts.partition_point(|part| part.end <= left.start);
            Some((index, view.split_off_front(*axis, parts[index].end.min(left.end))))
        });
        let read = |(index, part)| self.joined.read_part(index, part, pool);
        if self.has_codecs { pool.share_coding(cut, read) } else { pool.share(cut, read) }
    }
}
