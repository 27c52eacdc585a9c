//! Turns what a problem says into a [`Location`].

use crate::{base::error::Result, input::Document, storage::Location};

/// The path, which is relative to the problem's file, or the URL that is written at `key`.
pub fn locate(document: &Document, key: &str, written: &str) -> Result<Location> {
    if ["s3://", "gs://", "az://", "http://", "https://"].iter().any(|scheme| written.starts_with(scheme)) {
        return Err(document.error(key, "a URL needs a build with `--features object-stores`"));
    }
    Ok(document.path(written).into())
}
