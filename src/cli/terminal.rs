//! Standard output and standard error.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;
use serde::Serialize;

use super::{flags::Format, progress};
use crate::base::{
    error::{Error, Result},
    format::printable,
    output::json,
};

/// Prints to standard output. A reader that has gone, as `head` does, is not an error.
pub fn print(text: &str) -> Result<()> {
    progress::finish();
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Stopped(format!("standard output: {cause}")))
        }
        _ => Ok(()),
    }
}

/// Prints a result as JSON or as text.
pub fn show<T: Serialize>(format: Format, result: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
    print(&if format.json { json(result) } else { text(result) })
}

pub fn print_error(error: &Error) {
    progress::finish();
    let message = match error {
        Error::Bug(_) => error.to_string().lines().map(printable).join("\n"),
        _ => printable(&error.to_string()),
    };
    note(&format!("error: {message}"));
}

/// Prints a line to standard error, and ignores a closed one.
pub fn note(line: &str) {
    writeln!(io::stderr(), "{line}").ok();
}

/// A bar on standard error, hidden unless that is a terminal.
pub fn bar(length: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("templates are constants");
    ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear)
}
