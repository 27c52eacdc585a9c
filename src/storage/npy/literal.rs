//! The Python literals of a `.npy` header, read as JSON values in linear time. A tuple becomes a list.

use serde_json::{Map, Value};

const MAX_DEPTH: usize = 64;

pub fn parse(text: &str) -> Option<Value> {
    let mut rest = Rest(text);
    rest.value(0).filter(|_| rest.0.trim().is_empty())
}

struct Rest<'a>(&'a str);

impl Rest<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.0 = self.0.trim_start();
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH {
            return None;
        }
        if self.eat("{") {
            let entry = |rest: &mut Self| {
                let key = rest.string().filter(|_| rest.eat(":"))?;
                Some((key, rest.value(depth + 1)?))
            };
            return Some(Map::from_iter(self.items("}", entry)?).into());
        }
        if let Some((_, close)) = [("[", "]"), ("(", ")")].into_iter().find(|(open, _)| self.eat(open)) {
            return self.items(close, |rest| rest.value(depth + 1)).map(Value::Array);
        }
        if let Some((_, truth)) = [("True", true), ("False", false)].into_iter().find(|(word, _)| self.eat(word)) {
            return Some(truth.into());
        }
        self.integer().map(Value::from).or_else(|| self.string().map(Value::from))
    }

    fn items<T>(&mut self, close: &str, itemsize: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(itemsize(self)?);
            if !self.eat(",") {
                return self.eat(close).then_some(items);
            }
        }
        Some(items)
    }

    fn integer(&mut self) -> Option<u64> {
        let after = self.0.trim_start_matches(|c: char| c.is_ascii_digit());
        let value = self.0[..self.0.len() - after.len()].parse().ok()?;
        // Python 2 marked its long integers.
        self.0 = after.strip_prefix('L').unwrap_or(after);
        Some(value)
    }

    fn string(&mut self) -> Option<String> {
        self.eat("u");
        let mut chars = self.0.chars();
        let quote = chars.next().filter(|quote| matches!(quote, '\'' | '"'))?;
        let mut text = String::new();
        loop {
            text.push(match chars.next()? {
                '\\' => match chars.next()? {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    'x' => code_point(&mut chars, 2)?,
                    'u' => code_point(&mut chars, 4)?,
                    'U' => code_point(&mut chars, 8)?,
                    itself => itself,
                },
                end if end == quote => break,
                plain => plain,
            });
        }
        self.0 = chars.as_str();
        Some(text)
    }
}

fn code_point(chars: &mut std::str::Chars, digits: usize) -> Option<char> {
    char::from_u32(u32::from_str_radix(&chars.take(digits).collect::<String>(), 16).ok()?)
}
