//! Small files that appear whole or not at all.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::Path,
};

use serde::Serialize;
use tempfile::NamedTempFile;

use crate::base::error::{Error, Result};

/// How the name of a file starts until it is whole.
pub const DRAFT_PREFIX: &str = ".outcore-";

/// Builds the file beside its place, then renames it there.
pub fn write_whole(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<()> {
    let existing = fs::metadata(path).ok();
    let attempt = || {
        // A pipe or a device, such as /dev/stdout, cannot be replaced, only written to.
        if existing.as_ref().is_some_and(|found| !found.is_file()) {
            return fill(&File::options().write(true).open(path)?, write);
        }
        let target = if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
        let draft = draft_in(target.parent().unwrap_or(&target), write)?;
        if let Some(existing) = &existing {
            draft.as_file().set_permissions(existing.permissions())?;
        }
        draft.as_file().sync_data()?;
        draft.persist(&target).map(drop).map_err(io::Error::from)
    };
    attempt().map_err(|cause| Error::io(path, cause))
}

/// A hidden file that is deleted unless it is persisted. Unlike most temporary files, others may read it.
pub fn draft_in(
    folder: &Path,
    write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> io::Result<NamedTempFile> {
    let draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).make_in(folder, |draft| File::create_new(draft))?;
    fill(draft.as_file(), write).map(|()| draft)
}

fn fill(file: &File, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    write(&mut out).and_then(|()| out.flush())
}

/// Pretty JSON that is valid YAML too, and safe in a terminal: no control character is left bare.
pub fn json(value: &impl Serialize) -> String {
    let text = serde_json::to_string_pretty(value).expect("results have text for keys");
    let bare = |c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}');
    let mut safe = String::with_capacity(text.len() + 1);
    text.chars().for_each(|c| if bare(c) { safe += &format!("\\u{:04x}", u32::from(c)) } else { safe.push(c) });
    safe + "\n"
}

/// Refuses to write a result over a file that the command reads.
pub fn check_not_an_input(output: &Path, inputs: &[impl AsRef<Path>]) -> Result<()> {
    let Ok(target) = fs::canonicalize(output) else { return Ok(()) };
    if inputs.iter().filter_map(|input| fs::canonicalize(input).ok()).any(|input| target.starts_with(input)) {
        return Err(Error::Input(format!(
            "{}: this is an input, and writing there would destroy it",
            output.display()
        )));
    }
    Ok(())
}
