//! The ways in which a command ends without a result.

use std::{
    any::Any,
    io,
    panic::{RefUnwindSafe, UnwindSafe},
    path::{Path, PathBuf},
};

use super::secrets::without_secrets;

/// Why there is no result. An infeasible problem and a rejected scheme are results, not errors.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input or the request is wrong. The message names the file and the line where there is one.
    #[error("{}", without_secrets(.0))]
    Input(String),
    /// The work could not be finished, for want of space or threads, or because a file changed or could not be read.
    #[error("{}", without_secrets(.0))]
    Stopped(String),
    /// Two parts of outcore that must agree did not. The message gives both sides.
    #[error("{}\nThis is a bug in outcore, not in your input. Please report it.", without_secrets(.0))]
    Bug(String),
    /// A file could not be read or written during a run. The other calls report this as [`Error::Stopped`].
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        source: io::Error,
    },
    /// The caller's cancel flag was set.
    #[error("interrupted; nothing was written")]
    Cancelled,
}

// Release 0.1.0 had both. `io::Error` lacks them only because it may box any error, and ours never change.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// A failure to write, or to go on reading, `path`.
    pub(crate) fn io(path: &Path, cause: impl Into<io::Error>) -> Self {
        Self::Io { path: path.into(), source: cause.into() }
    }

    /// A panic that was caught, with its message.
    pub(crate) fn from_panic(panic: &(dyn Any + Send)) -> Self {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Self::Bug(format!("outcore panicked: {}", message.unwrap_or("no message")))
    }

    pub(crate) fn exit_code(&self) -> u8 {
        match self {
            Self::Input(_) => 2,
            Self::Stopped(_) | Self::Io { .. } | Self::Cancelled => 3,
            Self::Bug(_) => 70,
        }
    }
}
