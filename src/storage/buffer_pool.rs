//! A fixed number of buffers for threads to borrow, which is what keeps their memory within the reserve.

use std::ops::{Deref, DerefMut};

use crossbeam_channel::{Receiver, Sender};

use crate::base::error::Result;

pub struct BufferPool<T> {
    free: Receiver<T>,
    returns: Sender<T>,
}

impl<T> BufferPool<T> {
    pub fn new(count: usize, make: impl Fn() -> Result<T>) -> Result<Self> {
        let (returns, free) = crossbeam_channel::bounded(count);
        for _ in 0..count {
            returns.send(make()?).expect("the receiver is alive");
        }
        Ok(Self { free, returns })
    }

    /// Waits while all are in use.
    pub fn borrow(&self) -> Guard<'_, T> {
        Guard { buffer: self.free.recv().ok(), returns: &self.returns }
    }
}

/// Returns its buffer to the pool when dropped.
pub struct Guard<'a, T> {
    buffer: Option<T>,
    returns: &'a Sender<T>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.buffer.as_ref().expect("held until dropped")
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.buffer.as_mut().expect("held until dropped")
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.buffer.take().map(|buffer| self.returns.send(buffer));
    }
}
