//! The engine's calls back into Python, which come from its own threads.

use std::{
    slice,
    sync::{Arc, Mutex},
};

use outcore::{
    Error,
    embed::{Function, Kernel, Owner, Region},
};
use pyo3::{
    buffer::PyBuffer,
    exceptions::PyBufferError,
    prelude::*,
    types::{PyBytes, PyCFunction},
};

use crate::allocator::Allocator;

/// What the callbacks of one call share.
pub struct Session {
    allocator: Allocator,
    /// The first exception. It is raised as itself once the engine has stopped and cleaned up.
    raised: Mutex<Option<PyErr>>,
}

impl Session {
    pub fn new(py: Python) -> PyResult<Arc<Self>> {
        Ok(Arc::new(Self { allocator: Allocator::new(py)?, raised: Mutex::default() }))
    }

    pub fn keep(&self, error: PyErr) {
        let mut first = self.raised.lock().expect("no holder panics");
        if first.is_none() {
            *first = Some(error);
        }
    }

    pub fn end(&self) -> PyResult<()> {
        self.allocator.close();
        self.raised.lock().expect("no holder panics").take().map_or(Ok(()), Err)
    }
}

pub struct Callback {
    object: Py<PyAny>,
    session: Arc<Session>,
}

impl Callback {
    pub fn new(object: Py<PyAny>, session: &Arc<Session>) -> Self {
        Self { object, session: session.clone() }
    }

    fn attached<T>(&self, work: impl FnOnce(&Bound<PyAny>) -> PyResult<T>) -> Result<T, Error> {
        Python::attach(|py| {
            self.session.allocator.in_use(py, || work(self.object.bind(py))).map_err(|error| {
                self.session.keep(error);
                Error::Stopped("Python raised an exception".into())
            })
        })
    }
}

impl Owner for Callback {
    fn read(&self, variable: &str, region: &Region, receive: &mut (dyn FnMut(&[u8]) + Send)) -> Result<(), Error> {
        self.attached(|read| lend(&read.call1((variable, ends(region)))?, receive))
    }
}

impl Function for Callback {
    fn prepare(&self, setup: &str, samples: &[Vec<u8>]) -> Result<(String, Arc<dyn Kernel>), Error> {
        let (trial, kernel) = self.attached(|prepare| {
            let samples: Vec<_> = samples.iter().map(|sample| PyBytes::new(prepare.py(), sample)).collect();
            let session = self.session.clone();
            let take_peak =
                PyCFunction::new_closure(prepare.py(), None, None, move |_, _| session.allocator.take_peak())?;
            prepare.call1((setup, samples, take_peak))?.extract::<(String, Py<PyAny>)>()
        })?;
        Ok((trial, Arc::new(Self::new(kernel, &self.session))))
    }
}

impl Kernel for Callback {
    fn apply(
        &self,
        region: &Region,
        fill: &(dyn Fn(usize, &mut [u8]) + Sync),
        receive: &mut (dyn FnMut(&[u8]) + Send),
    ) -> Result<(), Error> {
        self.attached(|kernel| {
            let blocks = kernel.call_method1("allocate", (ends(region),))?;
            for (input, block) in blocks.try_iter()?.enumerate() {
                let buffer = dense(&block?)?;
                // SAFETY: the block is new and writable, and nothing else reaches it before it is handed on below.
                let bytes = unsafe { slice::from_raw_parts_mut(buffer.buf_ptr().cast::<u8>(), buffer.len_bytes()) };
                kernel.py().detach(|| fill(input, bytes));
            }
            lend(&kernel.call_method1("apply", (blocks, ends(region)))?, receive)
        })
    }
}

fn ends(region: &Region) -> Vec<(u64, u64)> {
    region.iter().map(|range| (range.start, range.end)).collect()
}

/// Lends out the bytes of an array of `uint8`, with the interpreter's lock released meanwhile.
fn lend(array: &Bound<PyAny>, receive: &mut (dyn FnMut(&[u8]) + Send)) -> PyResult<()> {
    let buffer = dense(array)?;
    // SAFETY: the bytes lie together, and while `buffer` lives Python neither frees nor moves them.
    let bytes = unsafe { slice::from_raw_parts(buffer.buf_ptr().cast::<u8>(), buffer.len_bytes()) };
    array.py().detach(|| receive(bytes));
    Ok(())
}

fn dense(array: &Bound<PyAny>) -> PyResult<PyBuffer<u8>> {
    let buffer = PyBuffer::<u8>::get(array)?;
    if !buffer.is_c_contiguous() || buffer.len_bytes() == 0 {
        return Err(PyBufferError::new_err("the elements are missing or scattered"));
    }
    Ok(buffer)
}
