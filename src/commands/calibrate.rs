//! Measures this machine for the array kinds, with the code that a run uses, in about 20 s.
//! It also notes the cache, for `padding`.

mod cache;
mod codec;

use std::path::Path;

use serde_json::json;

use crate::{
    arrays::host::{Effort, Figures, cores::on_each_of},
    base::{
        budget::{Budget, Progress},
        error::{Error, Result},
        format::number,
    },
    input::FORMAT_VERSION,
    kinds::{matmul, stencil},
};

/// The share of the time that the disk takes.
const DISK_SHARE: f64 = 0.65;

/// The text of a machine file for this machine and the storage under `folder`.
pub fn calibrate(folder: &Path, budget: &Budget) -> Result<String> {
    if !folder.is_dir() {
        return Err(Error::Input(format!("{}: there is no such folder", folder.display())));
    }
    let figures = Figures::measure(folder, Effort::THOROUGH, budget, DISK_SHARE)?;
    let mut machine = figures.layer(1.0);
    let kernels = [
        ("stencil", stencil::kernel_rate as fn() -> f64),
        ("matmul", matmul::kernel_rate),
        ("decode", codec::decode_rate),
        ("encode", codec::encode_rate),
    ];
    for (done, (name, kernel)) in (1..).zip(kernels) {
        let rate = on_each_of(figures.cores, &|| Ok(kernel()))?;
        let unit = if name == "matmul" { "e6" } else { " MB/s" };
        machine["core"][name] = json!(format!("{}{unit}", number(rate / 1e6, 3)));
        budget.report(Progress::Run { done: DISK_SHARE + (1.0 - DISK_SHARE) * f64::from(done) / kernels.len() as f64 });
        budget.check_interrupt()?;
    }
    // Every figure is text that needs no quotes.
    let figures = serde_yaml::to_string(&machine).expect("JSON values are YAML values").replace('\'', "");
    let cache = cache::describe(Path::new(cache::FIRST_PROCESSOR));
    Ok(format!("version: {FORMAT_VERSION}\ndescription: Measured by outcore calibrate\n{figures}{cache}"))
}
