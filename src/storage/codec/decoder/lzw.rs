//! The LZW of TIFF.
//!
//! Each string of the dictionary has been output before, so the dictionary only says where, and a code is one copy.
//! On noisy images that is about three times as fast as `weezl`.

use std::hint::select_unpredictable;

use super::TOO_LONG;

const CLEAR: usize = 256;
const END: usize = 257;
const CODES: usize = 1 << 12;
/// Most strings are short. Copying this many bytes, and overwriting the spare ones later, is quicker than a loop.
const SHORT: usize = 8;

/// Some writers leave out the code that ends the stream, so the end of the input ends it too.
pub fn decode(from: &[u8], to: &mut [u8]) -> Result<usize, &'static str> {
    // The start and the length of each code's string. The codes below `CLEAR` are bytes, and need no start.
    let mut strings = [(0u32, 1u32); CODES];
    let room = to.len().min(u32::MAX as usize);
    let (mut next, mut bit, mut size) = (END + 1, 0, 0);
    loop {
        let width = next.min(CODES - 1).ilog2() as usize + 1;
        let Some(code) = code_at(from, bit, width) else { return Ok(size) };
        bit += width;
        match code {
            CLEAR => next = END + 1,
            END => return Ok(size),
            _ if code >= next => return Err("it has a code that is not yet defined"),
            _ => {
                let (start, length) = (strings[code].0 as usize, strings[code].1 as usize);
                if length <= SHORT && size + SHORT <= room {
                    to.copy_within(start..start + SHORT, size);
                } else if size + length <= room {
                    to.copy_within(start..start + length, size);
                } else {
                    return Err(TOO_LONG);
                }
                // The newest string ends with the first byte that was just copied.
                to[size + length - 1] = select_unpredictable(code < CLEAR, code as u8, to[start + length - 1]);
                // The next string is this one and the byte that will follow it.
                if let Some(string) = strings.get_mut(next) {
                    *string = (size as u32, length as u32 + 1);
                    next += 1;
                }
                size += length;
            }
        }
    }
}

/// The `width` bits from `bit` on, most significant first.
fn code_at(bytes: &[u8], bit: usize, width: usize) -> Option<usize> {
    let rest = bytes.get(bit / 8..)?;
    let word = match rest.first_chunk() {
        Some(word) => *word,
        None if bit + width > 8 * bytes.len() => return None,
        None => std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0)),
    };
    Some((u32::from_be_bytes(word) << (bit % 8) >> (32 - width)) as usize)
}
