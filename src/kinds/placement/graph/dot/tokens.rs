//! The tokens of the DOT language.

use std::{borrow::Cow, fmt};

use super::super::{Fault, quoted};

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    /// A bare word or a numeral, which may be a keyword.
    Word(&'a str),
    /// A quoted string, which is never one.
    Text(Cow<'a, str>),
    /// The inside of `<...>`.
    Html(&'a str),
    /// `->`, `--`, or one of `{}[]=;,:`.
    Sign(&'a str),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Word(text) | Self::Html(text) | Self::Sign(text) => f.write_str(&quoted(text)),
            Self::Text(text) => f.write_str(&quoted(text)),
            Self::End => f.write_str("the end of the file"),
        }
    }
}

/// A text whose lines end in `\n`, read one token ahead.
pub struct Tokens<'a> {
    pub next: Token<'a>,
    /// The line on which `next` starts.
    pub line: usize,
    rest: &'a str,
    rest_line: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self, Fault> {
        let mut tokens = Self { next: Token::End, line: 1, rest: text, rest_line: 1 };
        tokens.take().map(|_| tokens)
    }

    pub fn take(&mut self) -> Result<Token<'a>, Fault> {
        self.skip_blanks()?;
        if !self.rest.is_empty() {
            self.line = self.rest_line;
        }
        let following = self.scan()?;
        Ok(std::mem::replace(&mut self.next, following))
    }

    fn scan(&mut self) -> Result<Token<'a>, Fault> {
        Ok(match self.rest.as_bytes() {
            [] => Token::End,
            [b'-', b'>' | b'-', ..] => Token::Sign(self.advance(2)),
            [b'{' | b'}' | b'[' | b']' | b'=' | b';' | b',' | b':', ..] => Token::Sign(self.advance(1)),
            [b'"', ..] => Token::Text(self.joined_strings()?),
            [b'<', ..] => Token::Html(self.html()?),
            _ => Token::Word(self.word()?),
        })
    }

    fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        self.rest_line += taken.bytes().filter(|&byte| byte == b'\n').count();
        taken
    }

    fn skip_blanks(&mut self) -> Result<(), Fault> {
        loop {
            self.advance(self.rest.len() - self.rest.trim_start().len());
            let comment = match self.rest.as_bytes() {
                [b'#', ..] | [b'/', b'/', ..] => self.rest.find('\n').unwrap_or(self.rest.len()),
                [b'/', b'*', ..] => 4 + self.rest[2..].find("*/").ok_or_else(|| self.unclosed("comment"))?,
                _ => return Ok(()),
            };
            self.advance(comment);
        }
    }

    /// Graphviz splits `1e-3` and `2a` in two, with a warning. Whoever wrote them meant one word.
    fn word(&mut self) -> Result<&'a str, Fault> {
        let bytes = self.rest.as_bytes();
        let is_numeral = matches!(bytes[0], b'0'..=b'9' | b'.' | b'-');
        let is_sign = |at: usize| {
            (at == 0 || (is_numeral && bytes[at - 1].eq_ignore_ascii_case(&b'e')))
                && bytes.get(at + 1).is_some_and(|&next| next.is_ascii_digit() || next == b'.')
        };
        let in_word = |&(at, c): &(usize, char)| match c {
            '-' | '+' => is_sign(at),
            '_' | '.' => true,
            _ => c.is_ascii_alphanumeric() || !(c.is_ascii() || c.is_whitespace()),
        };
        match self.rest.char_indices().find(|found| !in_word(found)) {
            Some((0, c)) => Err(Fault::new(self.line, format!("unexpected `{c}`; a name that holds it needs quotes"))),
            end => Ok(self.advance(end.map_or(bytes.len(), |(at, _)| at))),
        }
    }

    /// Quoted strings with `+` between them.
    fn joined_strings(&mut self) -> Result<Cow<'a, str>, Fault> {
        let mut text = self.string()?;
        loop {
            self.skip_blanks()?;
            if !self.rest.starts_with('+') {
                return Ok(text);
            }
            self.advance(1);
            self.skip_blanks()?;
            if !self.rest.starts_with('"') {
                return Err(Fault::new(self.rest_line, "expected a quoted string after `+`"));
            }
            text.to_mut().push_str(&self.string()?);
        }
    }

    /// `\"` is a quote and a backslash ends a line that goes on. Every other backslash stays.
    fn string(&mut self) -> Result<Cow<'a, str>, Fault> {
        let mut escaped = false;
        let closes = |byte: u8| {
            let closes = byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
            closes
        };
        let length = self.rest[1..].bytes().position(closes).ok_or_else(|| self.unclosed("string"))?;
        let inside = &self.advance(length + 2)[1..=length];
        if !inside.contains('\\') {
            return Ok(inside.into());
        }
        let unescape = |piece: &str| piece.replace("\\\"", "\"").replace("\\\n", "");
        Ok(itertools::join(inside.split("\\\\").map(unescape), "\\\\").into())
    }

    fn html(&mut self) -> Result<&'a str, Fault> {
        let mut depth = 0;
        let closes = |byte: u8| {
            depth += i32::from(byte == b'<') - i32::from(byte == b'>');
            depth == 0
        };
        let end = self.rest.bytes().position(closes).ok_or_else(|| self.unclosed("HTML string"))?;
        Ok(&self.advance(end + 1)[1..end])
    }

    fn unclosed(&self, what: &str) -> Fault {
        Fault::new(self.rest_line, format!("the {what} that starts here is never closed"))
    }
}
