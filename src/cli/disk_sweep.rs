//! `disk-sweep table` and `disk-sweep survey`: the 1969 report's own results.

use std::ops::RangeInclusive;

use clap::{Subcommand, value_parser};
use itertools::Itertools;
use serde_json::json;

use super::{flags::Format, terminal};
use crate::{
    base::{error::Result, format},
    input::parse_count,
    kinds::disk_sweep::{
        MAX_GROUP_EDGES, MAX_PERIOD_SLOTS,
        survey::{self, Acceptability, MEMORY_CLASSES, Mesh, REPORT_MESHES, Solution},
    },
    report::text::columns,
};

const MAX_TILES: u64 = 1_000_000;

#[derive(Subcommand)]
pub enum Command {
    /// List the numbers of groups that never collide, for each period
    #[command(after_help = "Example:\n  outcore disk-sweep table --periods 5-8 --group-edges 4")]
    Table {
        /// The periods T, in slots
        #[arg(long, value_name = "LEAST-MOST", default_value = "5-13", value_parser = parse_periods)]
        periods: RangeInclusive<u64>,
        /// The edges in a group, k
        #[arg(long, value_name = "K", default_value_t = 5, value_parser = value_parser!(u64).range(4..=MAX_GROUP_EDGES))]
        group_edges: u64,
        /// The most groups in a line, l
        #[arg(long, value_name = "L", default_value_t = 10, value_parser = value_parser!(u64).range(1..=2 * MAX_PERIOD_SLOTS))]
        max_groups: u64,
        #[command(flatten)]
        format: Format,
    },
    /// Run the report's program, which counts the schemes for a mesh
    #[command(after_help = "Example:\n  outcore disk-sweep survey --tiles 90x110 --tiles 64x64")]
    Survey {
        /// A mesh in tiles of 8 × 8 points [default: the report's eleven]
        #[arg(long, value_name = "MxN", value_parser = parse_tiles)]
        tiles: Vec<[u64; 2]>,
        /// Print each solution as a scheme that `verify` takes, with the flags that give its problem
        #[arg(long)]
        list: bool,
        #[command(flatten)]
        format: Format,
    },
}

pub fn run(command: Command) -> Result<u8> {
    match command {
        Command::Table { periods, group_edges, max_groups, format } => {
            terminal::show(format, &survey::table(periods, group_edges, max_groups), table_text)?;
        }
        Command::Survey { tiles, list, format } => {
            let tiles = if tiles.is_empty() { REPORT_MESHES.to_vec() } else { tiles };
            if list {
                let solutions: Vec<_> = tiles.into_iter().map(survey::solutions).flatten_ok().try_collect()?;
                terminal::show(format, &json!({ "solutions": solutions }), |_| {
                    solutions.iter().map(solution_text).join("")
                })?;
            } else {
                let meshes: Vec<_> = tiles.into_iter().map(survey::survey).try_collect()?;
                terminal::show(format, &json!({ "meshes": meshes }), |_| survey_text(&meshes))?;
            }
        }
    }
    Ok(0)
}

fn table_text(table: &Acceptability) -> String {
    let heading = ["T", "l, normal", "l, transposed"].map(String::from).to_vec();
    let row = |(period, normal): (&u64, &Vec<u64>)| {
        vec![period.to_string(), normal.iter().join(" "), table.transposed[period].iter().join(" ")]
    };
    columns([heading].into_iter().chain(table.normal.iter().map(row)).collect())
}

fn survey_text(meshes: &[Mesh]) -> String {
    let memory = format!("% with memory ≤ {} quadrant words (512 B each)", MEMORY_CLASSES.iter().join(", "));
    let heading = ["tiles", "solutions", "real period", &memory, "collisions"].map(String::from).to_vec();
    let row = |mesh: &Mesh| {
        vec![
            format::shape(&mesh.tiles),
            mesh.solutions.to_string(),
            mesh.real_period.map_or(String::new(), |[least, most]| format!("{least:.2}–{most:.2}")),
            mesh.memory_percent.values().flatten().map(|percent| percent.round()).join(", "),
            mesh.collisions.to_string(),
        ]
    };
    columns([heading].into_iter().chain(meshes.iter().map(row)).collect())
}

/// A whole scheme file on one line. Its comment has the flags for the problem, and then a note.
fn solution_text(solution: &Solution) -> String {
    let Solution { shape: [rows, columns], variables, sweeps, scheme, groups, collides, .. } = solution;
    let file = json!({"kind": "disk-sweep", "scheme": scheme});
    let flags =
        format!("--set shape.0={rows} --set shape.1={columns} --set variables={variables} --set sweeps={sweeps}");
    format!("{file}  # {flags}  # l = {groups}{}\n", if *collides { ", collides" } else { "" })
}

fn parse_periods(text: &str) -> Result<RangeInclusive<u64>, String> {
    let (least, most) = text.split_once(['-', '–']).unwrap_or((text, text));
    match (parse_count(least)?, parse_count(most)?) {
        (least, most) if 5 <= least && least <= most && most <= MAX_PERIOD_SLOTS => Ok(least..=most),
        _ => Err(format!("expected a rising range within 5-{MAX_PERIOD_SLOTS}")),
    }
}

fn parse_tiles(text: &str) -> Result<[u64; 2], String> {
    let (rows, columns) = text.split_once(['x', 'X', '×']).ok_or("expected rows x columns, such as 90x110")?;
    let tiles = [parse_count(rows)?, parse_count(columns)?];
    let within_limits = tiles.iter().all(|tiles| (1..=MAX_TILES).contains(tiles));
    within_limits.then_some(tiles).ok_or_else(|| format!("each side has from 1 to {MAX_TILES} tiles"))
}
