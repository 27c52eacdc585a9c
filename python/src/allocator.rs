//! The memory of the arrays that NumPy makes during one call's callbacks, by its handlers for data memory (NEP 49).
//!
//! `malloc` would keep large freed blocks for each thread, long after the call. Here they are mapped, used again while
//! the call lasts, and then given back. NumPy keeps the current handler in a context variable, so no other thread sees
//! it. Each array holds on to the handler that made it, so one that outlives the call stays valid.

use std::{
    collections::{HashMap, VecDeque},
    mem,
    ops::{Deref, DerefMut},
    ptr,
    sync::{Arc, Mutex, MutexGuard},
};

use memmap2::MmapMut;
use pyo3::{ffi, prelude::*, types::PyCapsule};

const LEAST_MAPPED: usize = 128 << 10;
/// The place of `PyDataMem_SetHandler` in NumPy's table of functions, which its ABI fixes.
const SET_HANDLER: usize = 304;

/// Takes a handler's capsule, and returns a new reference to the one before.
type SetHandler = unsafe extern "C" fn(*mut ffi::PyObject) -> *mut ffi::PyObject;
type SharedHeap = Arc<Mutex<Heap>>;

pub struct Allocator {
    heap: SharedHeap,
    handler: Py<PyCapsule>,
    set_handler: SetHandler,
}

impl Allocator {
    pub fn new(py: Python) -> PyResult<Self> {
        let table = py.import("numpy._core._multiarray_umath")?.getattr("_ARRAY_API")?;
        let table = table.cast::<PyCapsule>()?.pointer_checked(None)?.cast::<SetHandler>();
        // SAFETY: the capsule holds NumPy's table, which has had this entry since version 1.22.
        let set_handler = unsafe { table.add(SET_HANDLER).read() };

        let heap = SharedHeap::default();
        let mut name = [0; 127];
        name[..7].copy_from_slice(b"outcore");
        let handler = Handler { name, version: 1, context: Box::new(heap.clone()), malloc, calloc, realloc, free };
        Ok(Self { heap, handler: PyCapsule::new_with_value(py, handler, c"mem_handler")?.unbind(), set_handler })
    }

    /// Does some work with NumPy's new arrays in this memory.
    pub fn in_use<T>(&self, py: Python, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        // SAFETY: the thread is attached, and both capsules that this is given hold handlers.
        let swap = |handler| unsafe { Bound::from_owned_ptr_or_err(py, (self.set_handler)(handler)) };
        let previous = swap(self.handler.as_ptr())?;
        let done = work();
        swap(previous.as_ptr()).and(done)
    }

    /// The most that the arrays have grown by since this was last called.
    pub fn take_peak(&self) -> usize {
        let heap = &mut *lock(&self.heap);
        let (peak, baseline) = (mem::replace(&mut heap.peak, heap.used), mem::replace(&mut heap.baseline, heap.used));
        peak - baseline
    }

    /// Gives back the spare mappings, and keeps none from now on.
    pub fn close(&self) {
        let mut heap = lock(&self.heap);
        heap.is_closed = true;
        heap.spares.clear();
    }
}

#[derive(Default)]
struct Heap {
    /// By their addresses.
    blocks: HashMap<usize, Block>,
    /// Mappings that are free to be used again, the oldest first.
    spares: VecDeque<MmapMut>,
    is_closed: bool,
    used: usize,
    /// `used` when the peak was last taken, and the most that it has been since.
    baseline: usize,
    peak: usize,
}

impl Heap {
    fn allocate(&mut self, bytes: usize, is_zeroed: bool) -> Option<&mut [u8]> {
        let block = match bytes {
            ..LEAST_MAPPED => Block::Small(vec![0; bytes.div_ceil(size_of::<u128>()).max(1)]),
            _ => Block::Mapped(self.map(bytes, is_zeroed)?),
        };
        self.used += block.len();
        self.peak = self.peak.max(self.used);
        Some(self.blocks.entry(block.as_ptr().addr()).or_insert(block))
    }

    /// A new mapping takes the place of as many spare bytes, so spares never raise the peak.
    fn map(&mut self, bytes: usize, is_zeroed: bool) -> Option<MmapMut> {
        if let Some(index) = self.spares.iter().rposition(|spare| spare.len() == bytes) {
            let mut spare = self.spares.remove(index)?;
            if is_zeroed {
                spare.fill(0);
            }
            return Some(spare);
        }
        let mut released = 0;
        while released < bytes
            && let Some(spare) = self.spares.pop_front()
        {
            released += spare.len();
        }
        let pages = MmapMut::map_anon(bytes).ok()?;
        #[cfg(target_os = "linux")]
        pages.advise(memmap2::Advice::HugePage).ok();
        Some(pages)
    }

    fn reallocate(&mut self, address: usize, bytes: usize) -> Option<*mut u8> {
        let new = self.allocate(bytes, false)?.as_ptr().addr();
        if let [Some(from), Some(to)] = self.blocks.get_disjoint_mut([&address, &new]) {
            let common = from.len().min(to.len());
            to[..common].copy_from_slice(&from[..common]);
        }
        self.free(address);
        self.blocks.get_mut(&new).map(|block| block.as_mut_ptr())
    }

    fn free(&mut self, address: usize) {
        let Some(block) = self.blocks.remove(&address) else { return };
        self.used -= block.len();
        if let Block::Mapped(pages) = block
            && !self.is_closed
        {
            self.spares.push_back(pages);
        }
    }
}

enum Block {
    /// Its type gives it the alignment of `malloc`.
    Small(Vec<u128>),
    Mapped(MmapMut),
}

impl Deref for Block {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Small(words) => bytemuck::cast_slice(words),
            Self::Mapped(pages) => pages,
        }
    }
}

impl DerefMut for Block {
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Small(words) => bytemuck::cast_slice_mut(words),
            Self::Mapped(pages) => pages,
        }
    }
}

/// `PyDataMem_Handler`, version 1. NumPy passes `context` to each function.
#[repr(C)]
struct Handler {
    name: [u8; 127],
    version: u8,
    context: Box<SharedHeap>,
    malloc: extern "C" fn(&SharedHeap, usize) -> *mut u8,
    calloc: extern "C" fn(&SharedHeap, usize, usize) -> *mut u8,
    realloc: extern "C" fn(&SharedHeap, *mut u8, usize) -> *mut u8,
    free: extern "C" fn(&SharedHeap, *mut u8, usize),
}

fn lock(heap: &SharedHeap) -> MutexGuard<'_, Heap> {
    heap.lock().expect("no holder panics")
}

extern "C" fn malloc(heap: &SharedHeap, bytes: usize) -> *mut u8 {
    lock(heap).allocate(bytes, false).map_or(ptr::null_mut(), <[u8]>::as_mut_ptr)
}

extern "C" fn calloc(heap: &SharedHeap, elements: usize, each: usize) -> *mut u8 {
    lock(heap).allocate(elements.saturating_mul(each), true).map_or(ptr::null_mut(), <[u8]>::as_mut_ptr)
}

extern "C" fn realloc(heap: &SharedHeap, old: *mut u8, bytes: usize) -> *mut u8 {
    lock(heap).reallocate(old.addr(), bytes).unwrap_or(ptr::null_mut())
}

extern "C" fn free(heap: &SharedHeap, elements: *mut u8, _bytes: usize) {
    lock(heap).free(elements.addr());
}
