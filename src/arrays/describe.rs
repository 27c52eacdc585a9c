//! The lines of a summary that every array kind shows.

use super::{ArrayJob, OBJECTIVE, per_second};
use crate::{
    base::{format, metrics::Metrics},
    report::Line,
};

impl ArrayJob {
    /// Time, memory and traffic, or nothing if the replay did not get far enough to count them.
    pub fn describe(&self, metrics: &Metrics) -> Vec<Line> {
        let size = |name| metrics.approx(name).map(format::bytes);
        let [cap, reserve] = [self.memory, self.reserve()].map(|bytes| format::bytes(bytes as f64));
        let scratch = metrics.approx("scratch_bytes").filter(|&bytes| bytes > 0.0);
        let scratch = scratch.map_or(String::new(), |bytes| format!(", with {} of scratch", format::bytes(bytes)));
        let lines = || {
            let (read, written) = (size("bytes_read")?, size("bytes_written")?);
            let requests = format::quantity(metrics.approx("requests")?, "requests");
            Some(vec![
                Line::new("time", format::quantity(metrics.approx(OBJECTIVE.metric)?, "seconds")),
                Line::new("memory", format!("{} of {cap}, with {reserve} in reserve", size("peak_memory_bytes")?)),
                Line::new("disk", format!("{read} read and {written} written in {requests}{scratch}")),
            ])
        };
        let chosen = self.output.chosen_compressor.iter().map(|chosen| Line::new("compressor", chosen.to_string()));
        let store = self
            .uses_a_store()
            .then(|| Line::new("store", format!("{} in flight", format::plural(self.in_flight, "request"))));
        chosen
            .chain(self.is_on_host().then(|| self.describe_host()))
            .chain(store)
            .chain(lines().unwrap_or_default())
            .collect()
    }

    fn describe_host(&self) -> Line {
        let disk = &self.machine.disk;
        let [read, write] = [&disk.read, &disk.write].map(|rate| format::bytes(per_second(rate) as f64));
        let (cores, ratio) = (format::plural(self.cores(), "core"), format::number(self.compression_ratio(), 3));
        Line::new(
            "host",
            format!("{cores}, {read}/s to read and {write}/s to write, and a compression ratio of {ratio}"),
        )
    }
}
