//! The memory of the arrays that NumPy makes during a callback, by its handlers for data memory (NEP 49).
//!
//! `malloc` would keep freed blocks for each thread, long after the call. Here they are mapped, used again while the
//! call lasts, and then given back. A handler holds only in its own context, so the rest of the process sees none of it.

use std::{
    cell::Cell,
    ffi::c_void,
    ptr,
    sync::{Mutex, MutexGuard},
};

use pyo3::{ffi, prelude::*};

/// Before each allocation, for its size. It is a cache line, so that a mapped array starts on one.
const HEADER: usize = 64;
const LEAST_MAPPED: usize = 128 << 10;
/// The place of `PyDataMem_SetHandler` in NumPy's table of functions, which its ABI fixes.
const SET_HANDLER: usize = 304;

/// The address and the size of each mapping that is free to be used again.
static SPARES: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());

thread_local! {
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
    /// What this thread has allocated less what it has freed since [`take_peak`], and the most that this has been.
    static GROWTH: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
}

/// `PyDataMem_Handler`, version 1.
#[repr(C)]
struct Handler {
    name: [u8; 127],
    version: u8,
    context: usize,
    malloc: extern "C" fn(usize, usize) -> *mut u8,
    calloc: extern "C" fn(usize, usize, usize) -> *mut u8,
    realloc: unsafe extern "C" fn(usize, *mut u8, usize) -> *mut u8,
    free: unsafe extern "C" fn(usize, *mut u8, usize),
}

static HANDLER: Handler = {
    let mut name = [0; 127];
    name.split_at_mut(7).0.copy_from_slice(b"outcore");
    Handler { name, version: 1, context: 0, malloc, calloc, realloc, free }
};

/// Does some work with NumPy's new arrays in this memory.
pub fn in_use<T>(py: Python, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    type SetHandler = unsafe extern "C" fn(*mut ffi::PyObject) -> *mut ffi::PyObject;
    let api = py.import("numpy._core._multiarray_umath")?.getattr("_ARRAY_API")?;
    // SAFETY: the capsule holds NumPy's table, and NumPy only reads the handler, which lives for good.
    let (set_handler, handler) = unsafe {
        let table = ffi::PyCapsule_GetPointer(api.as_ptr(), ptr::null()).cast::<SetHandler>();
        if table.is_null() {
            return Err(PyErr::fetch(py));
        }
        let handler = ffi::PyCapsule_New((&raw const HANDLER).cast_mut().cast(), c"mem_handler".as_ptr(), None);
        (*table.add(SET_HANDLER), Bound::from_owned_ptr_or_err(py, handler)?)
    };
    // SAFETY: it takes a handler's capsule, and returns a new reference to the one before.
    let swap = |handler: &Bound<PyAny>| unsafe { Bound::from_owned_ptr_or_err(py, set_handler(handler.as_ptr())) };
    let previous = swap(&handler)?;
    let was_in_callback = IS_IN_CALLBACK.replace(true);
    let done = work();
    IS_IN_CALLBACK.set(was_in_callback);
    swap(&previous).and(done)
}

/// The most that this thread's arrays have grown by since the last call.
#[pyfunction]
pub fn take_peak() -> isize {
    GROWTH.set(0);
    PEAK.take()
}

fn count(bytes: isize) {
    GROWTH.set(GROWTH.get().wrapping_add(bytes));
    PEAK.set(PEAK.get().max(GROWTH.get()));
}

pub fn release_spares() {
    spares().drain(..).for_each(unmap);
}

fn spares() -> MutexGuard<'static, Vec<(usize, usize)>> {
    SPARES.lock().expect("no holder panics")
}

fn allocate(bytes: usize, is_zeroed: bool) -> *mut u8 {
    let size = bytes.saturating_add(HEADER);
    // SAFETY: the start is null or has `size` bytes, and is aligned for its header.
    unsafe {
        let start = if size < LEAST_MAPPED { libc::calloc(1, size).cast() } else { map(size, is_zeroed) };
        if start.is_null() {
            return start;
        }
        start.cast::<usize>().write(size);
        count(size.cast_signed());
        start.add(HEADER)
    }
}

/// A new mapping takes the place of as many spare bytes, so spares never raise the peak.
fn map(size: usize, is_zeroed: bool) -> *mut u8 {
    let mut spares = spares();
    if let Some(index) = spares.iter().rposition(|spare| spare.1 == size) {
        let start = spares.remove(index).0 as *mut u8;
        drop(spares);
        if is_zeroed {
            // SAFETY: the mapping has this size, and is no one else's.
            unsafe { start.write_bytes(0, size) };
        }
        return start;
    }
    let mut released = 0;
    while released < size && !spares.is_empty() {
        released += spares[0].1;
        unmap(spares.remove(0));
    }
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping touches nothing that exists.
    let start = unsafe { libc::mmap(ptr::null_mut(), size, access, kind, -1, 0) };
    if start == libc::MAP_FAILED { ptr::null_mut() } else { start.cast() }
}

fn unmap((start, size): (usize, usize)) {
    // SAFETY: it is a whole mapping of ours, which nothing uses any more.
    unsafe { libc::munmap(start as *mut c_void, size) };
}

extern "C" fn malloc(_context: usize, bytes: usize) -> *mut u8 {
    allocate(bytes, false)
}

extern "C" fn calloc(_context: usize, elements: usize, each: usize) -> *mut u8 {
    allocate(elements.saturating_mul(each), true)
}

/// # Safety
/// `old` is null, or came from this handler and is not yet freed.
unsafe extern "C" fn realloc(context: usize, old: *mut u8, bytes: usize) -> *mut u8 {
    let new = allocate(bytes, false);
    if !old.is_null() && !new.is_null() {
        // SAFETY: the header says how many bytes `old` has.
        unsafe {
            new.copy_from_nonoverlapping(old, bytes.min(old.sub(HEADER).cast::<usize>().read() - HEADER));
            free(context, old, 0);
        }
    }
    new
}

/// # Safety
/// As for [`realloc`].
unsafe extern "C" fn free(_context: usize, elements: *mut u8, _bytes: usize) {
    if elements.is_null() {
        return;
    }
    let start = elements.wrapping_sub(HEADER);
    // SAFETY: `allocate` wrote the header, which also tells where the memory came from.
    let size = unsafe { start.cast::<usize>().read() };
    count(-size.cast_signed());
    match size {
        ..LEAST_MAPPED => unsafe { libc::free(start.cast()) },
        size if IS_IN_CALLBACK.get() => spares().push((start as usize, size)),
        size => unmap((start as usize, size)),
    }
}
