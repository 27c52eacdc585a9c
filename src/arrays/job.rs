//! The facts that every array problem has: its arrays, its machine, its cap, and what is set aside from that cap.

use std::{collections::HashSet, path::PathBuf};

use serde_json::{Map, Value, json};

use super::{
    Array, Layout, Machine, Target, footprint,
    host::{self, Measured},
    machine::per_second,
    steps::Store,
};
use crate::{
    base::{
        error::{Error, Result},
        exact::{approx, ratio, whole},
        threads,
    },
    input::{Bytes, Decimal, Document, Rate},
    storage::{IoPool, Location, Stamp, Stored, limits::usable_memory},
};

/// The program's code and its small allocations, with the threads that wait on the disk.
const PROGRAM_BYTES: u64 = 12 << 20;
/// The requests in flight whose threads that covers.
const PROGRAM_REQUESTS: u64 = 4;
/// The part of `PROGRAM_BYTES` that is for the problem file. A longer file, such as one with many weights, takes more.
const DOCUMENT_BYTES: u64 = 256 << 10;
/// The stacks of the threads for one core, or for one further request in flight.
const STACK_BYTES: u64 = 256 << 10;
/// Workspaces after the first may take the codecs up to one part in this many of the cap.
const CODEC_SHARE: u64 = 3;
/// Chunks that can be on their way to or from the disk while every core has one.
const SPARE_WORKSPACES: u64 = 2;
const MAX_RATIO: u64 = 1_000_000;

#[derive(Clone, Debug)]
pub struct ArrayJob {
    pub machine: Machine,
    /// The cap on the whole process's resident size.
    pub memory: u64,
    pub inputs: Vec<Array>,
    pub output: Target,
    /// What else the problem reads, such as an array of labels, which the output must not replace either.
    pub(super) other_files: Vec<PathBuf>,
    pub remote: RemoteArrays,
    /// Where those are.
    pub(super) stores: Vec<Location>,
    /// The requests in flight to a store, each way.
    pub(super) in_flight: u64,
    pub(super) compression_ratio: Decimal,
    /// What `machine: host` came to.
    pub(super) measured: Option<Measured>,
    /// The part of the reserve that does not depend on the cap.
    base: u64,
    /// The size of each of a workspace's two buffers.
    pub(super) workspace_buffer: u64,
    /// All the memory that coding one chunk takes, or zero if nothing is compressed.
    pub(super) workspace: u64,
}

/// Which arrays are in an object store, and not on the disk.
#[derive(Clone, Debug, Default)]
pub struct RemoteArrays {
    pub inputs: Vec<bool>,
    pub output: bool,
    pub scratch: bool,
}

impl ArrayJob {
    pub fn read(
        document: &Document,
        inputs: Vec<Array>,
        output: Target,
        memory: Option<Bytes>,
        compression_ratio: Option<Decimal>,
    ) -> Result<Self> {
        let memory = memory.map_or_else(default_memory, |bytes| bytes.0);
        let (machine, measured) = host::machine(document, &inputs, &output, memory)?;
        let has_own_ratio = compression_ratio.is_some();
        let compression_ratio = compression_ratio.unwrap_or(Decimal(whole(1)));
        if !(ratio(1, MAX_RATIO)..=whole(MAX_RATIO)).contains(&compression_ratio.0) {
            return Err(document.error("compression_ratio", "must be from 1e-6 to 1e6"));
        }
        let layouts = inputs.iter().map(|input| &input.layout).chain([&output.layout]);
        let largest_element = layouts.map(|layout| layout.itemsize.max(layout.disk_itemsize())).fold(1, u64::max);
        if machine.disk.largest_request.0 < largest_element {
            let why = format!("`disk.largest_request` must hold an element, of {largest_element} bytes");
            return Err(document.error("machine", why));
        }
        let in_flight = machine.disk.in_flight.0;
        let threads = machine.cores.0 + in_flight.saturating_sub(PROGRAM_REQUESTS);
        let mut base = PROGRAM_BYTES + 2 * IoPool::footprint(in_flight) + threads * STACK_BYTES;
        base += document.peak_bytes().next_multiple_of(DOCUMENT_BYTES) - DOCUMENT_BYTES;
        let read = inputs.iter().map(|input| input.needs);
        base += read.chain([output.planned.memory_needs()]).map(|needs| needs.resident).sum::<u64>();
        let arrays = inputs.iter().filter_map(|input| input.stored.as_ref());
        let array_files: HashSet<_> = arrays.flat_map(|stored| stored.source.paths(&stored.path)).collect();
        let other_files = document.named_files().into_iter().filter(|path| !array_files.contains(path)).collect();
        let mut job = Self {
            other_files,
            in_flight: machine.store.in_flight.0,
            machine,
            memory,
            inputs,
            output,
            remote: RemoteArrays::default(),
            stores: Vec::new(),
            compression_ratio,
            measured,
            base,
            workspace_buffer: 0,
            workspace: 0,
        };
        job.find_stores(document);
        job.choose_compressor(document)?;
        job.size_workspaces();
        job.fit_host(document, has_own_ratio)?;
        Ok(job)
    }

    fn size_workspaces(&mut self) {
        let mut library = 0;
        for needs in self.inputs.iter().map(|input| input.needs).chain([self.output.planned.memory_needs()]) {
            self.workspace_buffer = needs.workspace_buffer.max(self.workspace_buffer);
            library = needs.library.max(library);
        }
        self.workspace = (2 * footprint(self.workspace_buffer.into()) + u128::from(library)).min(1 << 63) as u64;
    }

    /// What is worth knowing of the inputs and the output.
    pub fn notes(&self) -> Vec<String> {
        self.inputs.iter().flat_map(|input| &input.notes).chain(&self.output.notes).cloned().collect()
    }

    pub fn with_memory(&self, memory: u64) -> Self {
        Self { memory, ..self.clone() }
    }

    pub fn cores(&self) -> u64 {
        self.machine.cores.0
    }

    /// How many threads compute in a run on this host.
    pub fn compute_threads(&self) -> usize {
        threads::host_cores().min(self.cores() as usize)
    }

    /// The most bytes that one request moves.
    pub fn request_bytes(&self) -> u64 {
        self.machine.disk.largest_request.0
    }

    /// The layout of an input or of the output. Scratch files are the scheme's.
    pub fn layout(&self, store: Store) -> &Layout {
        match store {
            Store::Input(index) => &self.inputs[index].layout,
            Store::Output => &self.output.layout,
            Store::Scratch(_) => unreachable!("scratch files are the scheme's"),
        }
    }

    /// The memory for all but the scheme's buffers: the program, its threads, staging, codecs and stores.
    pub fn reserve(&self) -> u64 {
        (self.base + self.codec_reserve(self.memory.into()) as u64).saturating_add(self.store_reserve())
    }

    /// The memory for the scheme's buffers.
    pub fn room(&self) -> u64 {
        self.memory.saturating_sub(self.reserve())
    }

    /// Grows smoothly, and more slowly than the cap, so that a higher cap never leaves less room.
    fn codec_reserve(&self, cap: u128) -> u128 {
        let one = u128::from(self.workspace);
        (cap / u128::from(CODEC_SHARE)).clamp(one, one * u128::from(self.cores() + SPARE_WORKSPACES))
    }

    /// The least cap that leaves room for these buffers.
    pub fn least_cap(&self, buffer_bytes: u128) -> u128 {
        let need = buffer_bytes.saturating_add(u128::from(self.base) + u128::from(self.store_reserve()));
        let mut cap = need;
        // A higher cap has a higher reserve. This converges, since the reserve grows by only a third as much.
        loop {
            match need.saturating_add(self.codec_reserve(cap)) {
                enough if enough <= cap => return cap,
                more => cap = more,
            }
        }
    }

    /// The same as a value for `memory`, which saturates.
    pub fn cap_for(&self, buffer_bytes: u128) -> u64 {
        self.least_cap(buffer_bytes).try_into().unwrap_or(u64::MAX)
    }

    /// How many chunks can be in the codecs at once, on this many cores.
    pub(super) fn workspaces(&self, cores: u64) -> u64 {
        let reserved = (self.codec_reserve(self.memory.into()) as u64).checked_div(self.workspace).unwrap_or(0);
        reserved.min(cores + SPARE_WORKSPACES)
    }

    /// How many of the machine's cores can be in the codecs at once.
    pub(super) fn coding_cores(&self) -> u64 {
        self.workspaces(self.cores()).clamp(1, self.cores())
    }

    pub(super) fn is_remote(&self, store: Store) -> bool {
        match store {
            Store::Input(index) => self.remote.inputs.get(index) == Some(&true),
            Store::Output => self.remote.output,
            Store::Scratch(_) => self.remote.scratch,
        }
    }

    /// Whether `compression_ratio` applies: to what is compressed or, if nothing is, to all but scratch.
    pub(super) fn is_shrunk(&self, store: Store) -> bool {
        !matches!(store, Store::Scratch(_)) && (self.workspace == 0 || self.layout(store).compressed)
    }

    /// What decoded bytes come to in storage, where `compression_ratio` applies.
    pub(super) fn shrunk_bytes(&self, decoded: u128) -> u128 {
        (whole(decoded) / &self.compression_ratio.0).ceil().to_integer().try_into().unwrap_or(u128::MAX)
    }

    pub(super) fn compression_ratio(&self) -> f64 {
        approx(&self.compression_ratio.0)
    }

    /// Decoded bytes a second, where `compression_ratio` applies.
    pub(super) fn shrunk_rate(&self, bandwidth: &Rate) -> u128 {
        per_second(&Rate(&bandwidth.0 * &self.compression_ratio.0))
    }

    /// The fields that the array kinds share, with their defaults filled in.
    pub fn resolved(&self) -> Map<String, Value> {
        let fields = [
            ("memory", json!(self.memory)),
            ("compression_ratio", json!(self.compression_ratio)),
            ("machine", json!(self.machine)),
        ];
        let fields = fields.into_iter().map(|(key, value)| (key.into(), value));
        self.output.resolved().into_iter().chain(fields).filter(|(_, value)| !value.is_null()).collect()
    }

    /// The state of the metadata of each input that is in a store, when it was read.
    pub fn remote_stamps(&self) -> impl Iterator<Item = Stamp> {
        let stored = self.inputs.iter().filter_map(|input| input.stored.as_ref());
        stored.filter(|stored| stored.path.is_remote()).map(|stored| stored.stamp)
    }

    pub(super) fn stored_inputs(&self) -> Result<Vec<&Stored>> {
        let described = |key| Error::Input(format!("`run` needs files, and `{key}` is only a description"));
        self.inputs.iter().map(|input| input.stored.as_ref().ok_or_else(|| described(&input.key))).collect()
    }

    /// The space that the output is expected to take on disk.
    pub fn output_space(&self) -> u128 {
        let on_disk = self.output.arrays().iter().filter(|_| !self.output.planned.path.is_remote());
        on_disk.map(|layout| self.space_of(layout)).fold(0, u128::saturating_add)
    }

    fn space_of(&self, layout: &Layout) -> u128 {
        let padded = layout.shape.iter().zip(layout.grain()).map(|(length, grain)| length.next_multiple_of(grain));
        let bytes =
            padded.fold(u128::from(layout.disk_itemsize()), |bytes, length| bytes.saturating_mul(length.into()));
        if layout.compressed { per_second(&Rate(whole(bytes) / &self.compression_ratio.0)) } else { bytes }
    }
}

pub fn default_memory() -> u64 {
    usable_memory() / 2
}
