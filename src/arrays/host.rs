//! `machine: host`: the figures of this machine and its file system, of this input's codecs, and of this kernel.
//!
//! The first are measured once and kept in the [`cache`]. The others take a moment for each problem. All of them lie
//! under the figures that the problem or its machine files give.

mod cache;
pub mod cores;
mod disk;
mod figures;
mod trial;

use std::path::{Path, PathBuf};

pub use figures::{Effort, Figures};
use serde_json::{Value, json};

use super::{Array, ArrayJob, DEFAULT_MACHINE, Layout, Machine, Target};
use crate::{
    base::{error::Result, exact::ratio},
    input::{Decimal, Document, overlay},
};

/// Supplied to a [`Document`] as its `machine`: a large job that names no machine then takes `host`.
pub struct HostByDefault;

/// The inputs, or the output, of a job that is large enough for that.
const LARGE_JOB_BYTES: u128 = 1 << 30;

/// The figures that were measured for a job, as a machine file has them.
#[derive(Clone, Debug)]
pub(super) struct Measured {
    layer: Value,
    figures: Figures,
}

/// Reads a problem's machine, and measures this one if the problem builds on `host`.
pub(super) fn machine(
    document: &Document,
    inputs: &[Array],
    output: &Target,
    memory: u64,
) -> Result<(Machine, Option<Measured>)> {
    let is_large = input_bytes(inputs, |_| true).max(output_bytes(output, |_| true)) > LARGE_JOB_BYTES;
    let by_default = is_large && document.supplied::<HostByDefault>("machine").is_some();
    let mut measured = None;
    let machine = document.machine_or_host(DEFAULT_MACHINE, by_default, &mut || {
        let figures = cache::figures(&folder_to_measure(document, output), Effort::within(memory))?;
        let layer = figures.layer(1.0);
        measured = Some(Measured { layer: layer.clone(), figures });
        Ok(layer)
    })?;
    Ok((machine, measured))
}

/// The nearest folder that exists above the output, or the problem's own. Only scratch is local if the output is not.
fn folder_to_measure(document: &Document, output: &Target) -> PathBuf {
    let Some(path) = output.planned.path.local() else { return std::env::temp_dir() };
    let folder = if output.fields.output.is_some() { path.with_file_name("") } else { document.path("") };
    folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(".")).into()
}

fn input_bytes(inputs: &[Array], counts: fn(&Layout) -> bool) -> u128 {
    bytes(inputs.iter().map(|input| &input.layout), counts)
}

fn output_bytes(output: &Target, counts: fn(&Layout) -> bool) -> u128 {
    bytes(output.arrays().iter(), counts)
}

fn bytes<'a>(layouts: impl Iterator<Item = &'a Layout>, counts: fn(&Layout) -> bool) -> u128 {
    let each = layouts.filter(|layout| counts(layout));
    each.map(|layout| u128::from(layout.elements()) * u128::from(layout.disk_itemsize())).sum()
}

impl ArrayJob {
    /// Whether the machine is `host`, or builds on it.
    pub fn is_on_host(&self) -> bool {
        self.measured.is_some()
    }

    /// The fields that give this job again without measuring, if anything was measured.
    pub fn host_fields(&self) -> Option<Value> {
        self.is_on_host().then(|| json!({"machine": self.machine, "compression_ratio": self.compression_ratio}))
    }

    /// Takes a figure that was measured for this job, unless the problem gives its own. `key` is as in `core.copy`.
    pub fn set_measured(&mut self, document: &Document, key: &str, value: f64) -> Result<()> {
        if !(value.is_finite() && value > 0.0) {
            return Ok(());
        }
        let text = if value < 1e6 { format!("{value:.3}") } else { format!("{value:.0}") };
        self.lay_over_host(document, key.rsplit('.').fold(json!(text), |inner, key| json!({key: inner})))
    }

    fn lay_over_host(&mut self, document: &Document, figures: Value) -> Result<()> {
        let Some(Measured { layer, .. }) = &mut self.measured else { return Ok(()) };
        overlay(layer, figures);
        self.machine = document.machine_or_host(DEFAULT_MACHINE, true, &mut || Ok(layer.clone()))?;
        Ok(())
    }

    /// Fits the host's figures to these arrays: to their codecs, and to how much reading and writing go on at once.
    pub(super) fn fit_host(&mut self, document: &Document, has_own_ratio: bool) -> Result<()> {
        let Some(Measured { figures, .. }) = self.measured.clone() else { return Ok(()) };
        let sample = self.sample_codecs()?;
        let coded = [input_bytes(&self.inputs, |it| it.compressed), output_bytes(&self.output, |it| it.compressed)];
        let plain = [input_bytes(&self.inputs, |it| !it.compressed), output_bytes(&self.output, |it| !it.compressed)];
        let ratios = [sample.decode, sample.encode].map(|codec| codec.map_or(1.0, |codec| codec.ratio));
        let shrunk = [0, 1].map(|way| coded[way] as f64 / ratios[way]);

        let [read, written] = [0, 1].map(|way| plain[way] as f64 + shrunk[way]);
        self.lay_over_host(document, figures.layer(read.min(written) / read.max(written).max(1.0)))?;
        for (key, codec) in [("core.decode", sample.decode), ("core.encode", sample.encode)] {
            codec.map_or(Ok(()), |codec| self.set_measured(document, key, codec.bytes_per_second))?;
        }
        if !has_own_ratio && coded != [0, 0] {
            let thousandths = 1000.0 * (coded[0] + coded[1]) as f64 / (shrunk[0] + shrunk[1]);
            self.compression_ratio = Decimal(ratio(thousandths.round().clamp(1.0, 1e9) as u64, 1000));
        }
        Ok(())
    }
}
