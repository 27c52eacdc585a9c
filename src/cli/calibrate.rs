//! The `calibrate` command.

use std::{io::Write, path::PathBuf};

use clap::Args;
use serde_json::json;

use super::{flags::Format, progress, terminal};
use crate::{
    arrays::{Core, Disk},
    base::{
        budget::{Budget, Progress},
        error::Result,
        output::write_whole,
    },
    commands::calibrate::calibrate,
    input::{Document, FORMAT_VERSION},
    kind::Options,
    kinds::padding::Cache,
};

#[derive(Args)]
pub struct Calibrate {
    /// A folder on the disk to measure, with 2 GiB free. It is left as it was
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Write the machine to this file, for a problem's `machine`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: &Calibrate) -> Result<u8> {
    let Options { interrupt, listener, .. } = progress::interactive(Options::default());
    let budget = Budget { interrupt, listener, ..Budget::default() };
    budget.report(Progress::Run { done: 0.0 });
    let text = calibrate(&args.folder, &budget)?;
    let file = Document::from_text("the measured machine", &text)?;
    let mut figures = json!({
        "version": FORMAT_VERSION,
        "cores": file.field::<u64>("cores")?,
        "disk": file.field::<Disk>("disk")?,
        "core": file.field::<Core>("core")?,
    });
    if let Some(cache) = file.field::<Option<Cache>>("cache")? {
        figures["cache"] = json!(cache);
    }
    terminal::show(args.format, &figures, |_| text.clone())?;
    args.out.iter().try_for_each(|path| write_whole(path, |out| out.write_all(text.as_bytes()))).map(|()| 0)
}
