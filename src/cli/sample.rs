//! `sample`: an array to try `run` on.

use std::{
    f64::consts::PI,
    io::{self, Write},
    path::PathBuf,
};

use clap::Args;

use super::{signals, terminal};
use crate::base::{
    error::{Error, Result},
    format,
    output::draft_in,
};

const MAX_SIDE: i64 = 1 << 17;

#[derive(Args)]
pub struct Sample {
    /// The .npy file to make, which must not exist
    file: PathBuf,
    /// The length of both axes: 8192 gives 512 MiB, and 16384 gives 2 GiB
    #[arg(long, value_name = "N", default_value_t = 8192, value_parser = clap::value_parser!(u32).range(1..=MAX_SIDE))]
    side: u32,
}

pub fn run(&Sample { ref file, side }: &Sample) -> Result<u8> {
    let refuse = |why| Err(Error::Input(format!("{}: {why}", file.display())));
    if !file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("npy")) {
        return refuse("the name must end in .npy; a `rechunk` can then turn the file into Zarr");
    } else if file.symlink_metadata().is_ok() {
        return refuse("this exists, and a sample replaces nothing");
    }
    signals::never_exit_early();
    let folder = file.parent().expect("it has a name");
    match draft_in(folder, |out| write_plate(out, side)).and_then(|draft| Ok(draft.persist_noclobber(file)?)) {
        Err(_) if signals::is_interrupted() => return Err(Error::Cancelled),
        Err(cause) => return Err(Error::io(file, cause)),
        Ok(_) => {}
    }
    let (name, size) = (format::printable(&file.display().to_string()), format::bytes(8.0 * f64::from(side).powi(2)));
    terminal::print(&format!("{name}: {side} × {side} float64, {size}\n")).map(|()| 0)
}

/// The temperatures of a plate: 20 degrees, with 16 spots of up to 100, and noise of up to 1.
fn write_plate(out: &mut impl Write, side: u32) -> io::Result<()> {
    // Version 1 of the format, with a header of 0x76 bytes.
    out.write_all(b"\x93NUMPY\x01\x00\x76\x00")?;
    writeln!(out, "{:117}", format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({side}, {side}), }}"))?;

    let wave: Vec<f64> = (0..side).map(|at| (f64::from(at) / f64::from(side) * 4.0 * PI).sin().powi(8)).collect();
    let mut noise = fastrand::Rng::with_seed(0);
    for down in &wave {
        if signals::is_interrupted() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let row = wave.iter().map(|across| (20.0 + 80.0 * down * across + noise.f64()).to_le_bytes());
        out.write_all(row.collect::<Vec<_>>().as_flattened())?;
    }
    Ok(())
}
