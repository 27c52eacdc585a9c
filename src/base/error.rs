//! The ways in which a command ends without a result.

use std::{io, path::Path};

/// Why there is no result. An infeasible problem and a rejected scheme are results, not errors.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input or the request is wrong. The message names the file and the line where there is one.
    #[error("{0}")]
    Input(String),
    /// The work could not be finished: an I/O failure or an interruption.
    #[error("{0}")]
    Stopped(String),
    /// Two parts of outcore that must agree did not. The message gives both sides.
    #[error("{0}\nThis is a bug in outcore, not in your input. Please report it.")]
    Bug(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// A failure to write, or to go on reading, `path`.
    pub(crate) fn io(path: &Path, cause: impl Into<io::Error>) -> Self {
        Self::Stopped(format!("{}: {}", path.display(), cause.into()))
    }

    pub(crate) fn interrupted() -> Self {
        Self::Stopped("interrupted; nothing was written".into())
    }

    pub(crate) fn exit_code(&self) -> u8 {
        match self {
            Self::Input(_) => 2,
            Self::Stopped(_) => 3,
            Self::Bug(_) => 70,
        }
    }
}
