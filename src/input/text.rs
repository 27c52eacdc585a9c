//! Bytes to text.

use std::{fs::File, io::Read, path::Path};

use encoding_rs::{Encoding, UTF_8};

use crate::base::{
    error::{Error, Result},
    format,
};

/// Reads a text file of at most `max_bytes`: UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    read_text_with(path, max_bytes, |_| None)
}

/// Finds the encoding that a file states for itself.
type Charset = fn(&[u8]) -> Option<&'static Encoding>;

/// The same for a format in which a file that is not UTF-8 can state its encoding.
pub fn read_text_with(path: &Path, max_bytes: u64, charset: Charset) -> Result<String> {
    let name = path.display().to_string();
    let file = File::open(path).map_err(|cause| Error::Input(format!("{name}: {cause}")))?;
    decode_with(&name, file, max_bytes, charset)
}

pub(super) fn decode(name: &str, source: impl Read, max_bytes: u64) -> Result<String> {
    decode_with(name, source, max_bytes, |_| None)
}

/// The same from any source, for which `name` stands in messages.
pub fn decode_with(name: &str, source: impl Read, max_bytes: u64, charset: Charset) -> Result<String> {
    let refuse = |why: String| Error::Input(format!("{name}: {why}"));
    let mut bytes = Vec::new();
    source.take(max_bytes + 1).read_to_end(&mut bytes).map_err(|cause| refuse(cause.to_string()))?;
    if bytes.len() as u64 > max_bytes {
        return Err(refuse(format!("the file is larger than the limit of {}", format::bytes(max_bytes as f64))));
    }
    let stated = str::from_utf8(&bytes).err().and_then(|_| charset(&bytes));
    let (text, _, malformed) = stated.unwrap_or(UTF_8).decode(&bytes);
    let suspects: &[char] = if malformed { &['\0', char::REPLACEMENT_CHARACTER] } else { &['\0'] };
    match text.find(suspects) {
        None => Ok(text.into_owned()),
        Some(at) => {
            let line = 1 + text[..at].matches('\n').count();
            Err(Error::Input(format!("{name}:{line}: this is not UTF-8 text: save the file as UTF-8")))
        }
    }
}
