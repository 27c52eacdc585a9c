//! `batch`.

use std::path::PathBuf;

use super::{
    flags::{Format, Overrides, Replay, Search},
    terminal,
};
use crate::{
    base::{error::Result, format::printable, threads},
    commands::batch::{Batch, Shard},
};

#[derive(clap::Args)]
pub struct Args {
    /// Problem files, and folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The folder for the results. Cases that are finished there are reused
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How many cases to solve at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    jobs: Option<u16>,
    /// Do every Nth case, from case I (counting from 0), and write no summary
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    shard: Option<Shard>,
    /// Write an HTML report for each case
    #[arg(long)]
    reports: bool,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    search: Search,
    #[command(flatten)]
    replay: Replay,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: &Args) -> Result<u8> {
    let batch = Batch::prepare(&args.paths, &args.overrides.set, &args.out, args.shard)?;
    let jobs = args.jobs.map_or_else(threads::host_cores, usize::from);
    let bar = terminal::bar(batch.case_numbers().len() as u64, "{wide_bar} {pos} of {len} cases, {eta} left");
    let counts = batch.run(&args.search.options(&args.replay), args.reports, jobs, || bar.inc(1))?;
    bar.finish_and_clear();
    terminal::show(args.format, &counts, |counts| {
        let reused = if counts.reused > 0 { format!(" ({} reused)", counts.reused) } else { String::new() };
        let next = match args.shard {
            Some(_) => "When every shard is done, run again without --shard to write the summary.".into(),
            None => format!("See index.html or summary.csv in {}", printable(&args.out.display().to_string())),
        };
        format!("{}{reused}\n{next}\n", counts.in_words())
    })?;
    Ok(counts.exit_code)
}

fn parse_shard(text: &str) -> Result<Shard, &'static str> {
    let shard = text
        .split_once('/')
        .and_then(|(index, count)| Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? }));
    shard.filter(|shard| shard.index < shard.count).ok_or("expected I/N with I from 0 to N - 1, such as 0/4")
}
