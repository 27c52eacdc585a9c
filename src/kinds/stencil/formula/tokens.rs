//! A formula's text as words, numbers and signs, each with its place.

use std::fmt::Display;

const MAX_BYTES: usize = 64 << 10;
/// Longer signs come before their beginnings.
const SIGNS: [&str; 29] = [
    "**", "<=", ">=", "==", "!=", "+=", "-=", "*=", "/=", "+", "-", "*", "/", "<", ">", "&", "|", "~", "=", "(", ")",
    "[", "]", "{", "}", ",", ":", ";", "\n",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Name,
    Number(f64),
    /// Text in quotes, such as a dimension's name. The token's text is without them.
    Quoted,
    Sign,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    line: usize,
    column: usize,
}

impl Token<'_> {
    pub fn is(&self, sign: &str) -> bool {
        self.kind == Kind::Sign && self.text == sign
    }

    pub fn error(&self, message: impl Display) -> String {
        format!("line {}, column {}: {message}", self.line, self.column)
    }

    pub fn unexpected(&self, wanted: &str) -> String {
        self.error(match self.kind {
            Kind::End => format!("expected {wanted}, found the end of the formula"),
            _ if self.is("\n") => format!("expected {wanted}, found the end of the line"),
            _ => format!("expected {wanted}, found `{}`", self.text),
        })
    }
}

fn continues_name(character: char) -> bool {
    character.is_alphabetic() || character.is_ascii_digit() || character == '_'
}

pub fn is_name(text: &str) -> bool {
    text.chars().all(continues_name) && text.starts_with(|first: char| !first.is_ascii_digit())
}

/// As in Python, a line goes on inside brackets and after a backslash. The last token is the end.
pub fn tokens(text: &str) -> Result<Vec<Token<'_>>, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("the formula is longer than the limit of {} KiB", MAX_BYTES >> 10));
    }
    let (mut tokens, mut rest, mut depth) = (Vec::new(), text, 0usize);
    let mut here = Token { kind: Kind::End, text: "", line: 1, column: 1 };
    while let Some(first) = rest.chars().next() {
        let sign = SIGNS.iter().find(|&sign| rest.starts_with(sign) && !(first == '\n' && depth > 0));
        let until = |is_end: &dyn Fn(char) -> bool| rest.find(is_end).unwrap_or(rest.len());
        let (kind, length) = match (first, sign) {
            (_, Some(sign)) => (Some(Kind::Sign), sign.len()),
            ('#', _) => (None, until(&|character| character == '\n')),
            ('\\', _) if rest[1..].trim_start_matches([' ', '\r']).starts_with('\n') => {
                (None, until(&|character| character == '\n') + 1)
            }
            ('"' | '\'', _) => match rest[1..].find([first, '\n']).filter(|&end| rest[1 + end..].starts_with(first)) {
                Some(end) => (Some(Kind::Quoted), end + 2),
                None => return Err(here.error("this quote is never closed")),
            },
            ('0'..='9' | '.', _) => {
                let text = &rest[..number_length(rest)];
                let value = text.replace('_', "").parse().map_err(|_| here.error(not_a_number(text)))?;
                (Some(Kind::Number(value)), text.len())
            }
            _ if continues_name(first) => (Some(Kind::Name), until(&|character| !continues_name(character))),
            _ if first.is_whitespace() => (None, first.len_utf8()),
            _ => return Err(here.error(not_a_sign(first))),
        };
        let (taken, after) = rest.split_at(length);
        let text = if kind == Some(Kind::Quoted) { &taken[1..length - 1] } else { taken };
        tokens.extend(kind.map(|kind| Token { kind, text, ..here }));
        match taken {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        (here.line, here.column) =
            if taken.ends_with('\n') { (here.line + 1, 1) } else { (here.line, here.column + taken.chars().count()) };
        rest = after;
    }
    tokens.push(here);
    Ok(tokens)
}

/// Takes in letters too, so that `2x` is one bad number.
fn number_length(text: &str) -> usize {
    let is_part = |&(at, character): &(usize, char)| {
        continues_name(character) || character == '.' || ("+-".contains(character) && text[..at].ends_with(['e', 'E']))
    };
    text.char_indices().find(|item| !is_part(item)).map_or(text.len(), |(at, _)| at)
}

fn not_a_number(text: &str) -> String {
    if text.starts_with('.') && is_name(&text[1..]) {
        format!("a formula has no modules or methods: write `{}(...)`", &text[1..])
    } else {
        format!("`{text}` is not a number; a product needs `*`")
    }
}

fn not_a_sign(character: char) -> String {
    let hint = match character {
        '^' | '²' | '³' => "; a power is `**`",
        '!' => "; `not` is `~`",
        '−' | '–' => "; type `-`",
        '×' | '·' => "; type `*`",
        '%' => "; a remainder is `a - b * floor(a / b)`",
        _ => "",
    };
    format!("`{}` has no meaning in a formula{hint}", character.escape_debug())
}
