//! Finds the members of a JSON object in a file without parsing their values.
//!
//! A group's consolidated metadata has no limit on its size, and its parsed tree takes fifty times as much.

use std::{
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    ops::Range,
};

use serde_json::Value;

use crate::storage::{Location, bytes::ObjectReader, json};

/// Keys, and the values that are looked up, are short.
const MAX_PARSED_BYTES: usize = 16 << 10;

pub struct Member {
    pub key: String,
    /// Where the value's text lies in the file.
    pub value: Range<u64>,
}

/// The members of one object, in their order.
pub struct Members {
    file: BufReader<ObjectReader>,
    position: u64,
    has_ended: bool,
}

impl Members {
    /// Those of the object that `keys` lead to, unless they lead to nothing or to something else.
    pub fn of(path: &Location, keys: &[&str]) -> io::Result<Option<Self>> {
        let mut members = Self { file: path.reader()?, position: 0, has_ended: false };
        if members.file.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
            members.seek(3)?;
        }
        if members.next_token()? != b'{' {
            return Err(not_json());
        }
        for key in keys {
            let Some(value) = members.value_of(key)? else { return Ok(None) };
            members.seek(value.start)?;
            if members.next_token()? != b'{' {
                return Ok(None);
            }
        }
        Ok(Some(members))
    }

    /// How far the file has been read. At first, that is just past the opening brace.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn value_of(&mut self, key: &str) -> io::Result<Option<Range<u64>>> {
        while let Some(member) = self.next_member()? {
            if member.key == key {
                return Ok(Some(member.value));
            }
        }
        Ok(None)
    }

    pub fn next_member(&mut self) -> io::Result<Option<Member>> {
        if self.has_ended {
            return Ok(None);
        }
        match self.next_token()? {
            b'}' => return Ok(None),
            b'"' => {}
            _ => return Err(not_json()),
        }
        let key = self.finish_key()?;
        if self.next_token()? != b':' {
            return Err(not_json());
        }
        Ok(Some(Member { key, value: self.skip_value()? }))
    }

    /// Reads past a value and the comma or brace after it. Nearly all of a large file goes through this loop.
    fn skip_value(&mut self) -> io::Result<Range<u64>> {
        let mut value = self.position..self.position;
        let (mut depth, mut in_string, mut is_escaped) = (0u64, false, false);
        loop {
            let block = self.file.fill_buf()?;
            if block.is_empty() {
                return Err(not_json());
            }
            for (index, &byte) in block.iter().enumerate() {
                self.position += 1;
                match byte {
                    _ if is_escaped => is_escaped = false,
                    b'\\' => is_escaped = true,
                    b'"' => in_string = !in_string,
                    _ if in_string => {}
                    b' ' | b'\n' | b'\r' | b'\t' => continue,
                    b',' | b'}' if depth == 0 => {
                        self.has_ended = byte == b'}';
                        self.file.consume(index + 1);
                        return Ok(value);
                    }
                    b'{' | b'[' => depth += 1,
                    b'}' | b']' => depth = depth.checked_sub(1).ok_or_else(not_json)?,
                    _ => {}
                }
                value.end = self.position;
            }
            let length = block.len();
            self.file.consume(length);
        }
    }

    fn seek(&mut self, position: u64) -> io::Result<()> {
        self.position = self.file.seek(SeekFrom::Start(position))?;
        self.has_ended = false;
        Ok(())
    }

    /// Reads from just past the opening quote.
    fn finish_key(&mut self) -> io::Result<String> {
        let (mut text, mut is_escaped) = (vec![b'"'], false);
        while text.len() < MAX_PARSED_BYTES {
            let byte = self.next_byte()?;
            text.push(byte);
            if byte == b'"' && !is_escaped {
                break;
            }
            is_escaped = byte == b'\\' && !is_escaped;
        }
        json::parse(&text).and_then(serde_json::from_value).map_err(|_| not_json())
    }

    /// The next byte that is not white space.
    fn next_token(&mut self) -> io::Result<u8> {
        loop {
            let byte = self.next_byte()?;
            if !byte.is_ascii_whitespace() {
                return Ok(byte);
            }
        }
    }

    fn next_byte(&mut self) -> io::Result<u8> {
        self.position += 1;
        self.file.by_ref().bytes().next().unwrap_or_else(|| Err(not_json()))
    }
}

/// The short value of a key at the top of a file.
pub fn look_up(path: &Location, key: &str) -> Option<Value> {
    let mut members = Members::of(path, &[]).ok()??;
    let value = members.value_of(key).ok()??;
    let mut text = vec![0; MAX_PARSED_BYTES.min((value.end - value.start) as usize)];
    members.seek(value.start).and_then(|()| members.file.read_exact(&mut text)).ok()?;
    json::parse(&text).ok()
}

fn not_json() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "this is not a JSON object")
}
