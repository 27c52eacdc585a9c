//! `compressor: auto`: of the settings that come near the best size on a sample, the one that makes the job quickest.
//!
//! Only sizes are taken from the sample, and no times, so the same problem always gets the same choice.

use itertools::{Itertools, izip};
use serde_json::json;

use super::{ArrayJob, per_second};
use crate::{
    base::error::{Error, Result},
    input::{Choice, Document, WrittenChoices, from_tree},
    storage::Compression,
};

const KEY: &str = "compressor";
/// How much larger than the smallest a candidate's sample may be.
const SIZE_SLACK: f64 = 1.1;

struct Candidate {
    compression: Compression,
    /// Its usual speed, in multiples of zstd's at the default level, which is what a machine's `core.encode` gives.
    speed: f64,
}

/// The first is the choice where there is no sample.
fn candidates() -> [Candidate; 6] {
    let lz4 = |shuffle| json!({"blosc": {"cname": "lz4", "clevel": "5", "shuffle": shuffle}});
    // Blosc's own blocks are 32 KiB here. In larger ones, each byte of the elements gets a Huffman code of its own.
    let shuffled =
        |shuffle| json!({"blosc": {"cname": "zstd", "clevel": "1", "shuffle": shuffle, "blocksize": "524288"}});
    let zstd = |level| json!({"zstd": {"level": level}});
    [
        (shuffled("shuffle"), 7.0),
        (shuffled("bitshuffle"), 5.0),
        (lz4("shuffle"), 14.0),
        (lz4("bitshuffle"), 9.0),
        (zstd("1"), 3.0),
        (zstd("3"), 1.0),
    ]
    .map(|(setting, speed)| Candidate { compression: from_tree(&setting).expect("it is valid"), speed })
}

impl ArrayJob {
    /// Gives the output its compressor, if the problem left that open. A scheme that names one has the last word.
    pub(super) fn choose_compressor(&mut self, document: &Document) -> Result<()> {
        if !self.output.fields.compressor.as_ref().is_some_and(Compression::is_auto) {
            return Ok(());
        }
        let given = WrittenChoices::supplied_to(document);
        let written = given.map_or(Ok(None), |given| given.get::<Compression>(KEY))?;
        let refuse = |why: String| given.map_or_else(|| document.error(KEY, &why), |given| given.error(KEY, &why));
        let chosen = match written {
            Some(written) => written,
            None => self.best_candidate()?,
        };
        self.output.planned = self.output.planned.recompressed(&chosen).map_err(refuse)?;
        self.output.chosen_compressor = Some(chosen);
        Ok(())
    }

    fn best_candidate(&self) -> Result<Compression> {
        let usable = candidates().into_iter().filter_map(|candidate| {
            self.output.planned.recompressed(&candidate.compression).ok().map(|planned| (candidate, planned))
        });
        let (candidates, planned): (Vec<_>, Vec<_>) = usable.unzip();
        let (_, works) = self.sample(&planned.iter().filter_map(|planned| planned.target.codecs()).collect_vec())?;
        let sizes = works.iter().map(|work| work.stored_bytes as f64 / work.decoded_bytes.max(1) as f64).collect_vec();
        let smallest = sizes.iter().copied().fold(f64::INFINITY, f64::min);
        let cost = |(candidate, size): &(Candidate, f64)| (self.one_pass_seconds(candidate.speed, *size), *size);
        let mut near_best = izip!(candidates, sizes).filter(|&(_, size)| size <= SIZE_SLACK * smallest);
        let best = if smallest == 0.0 {
            near_best.next()
        } else {
            near_best.min_by(|one, other| cost(one).partial_cmp(&cost(other)).expect("rates are positive"))
        };
        best.map(|(candidate, _)| candidate.compression).ok_or_else(|| Error::Bug("zstd takes any chunk".into()))
    }

    /// The time to read, decode, encode and write everything once, if the output shrinks to `size` of itself.
    fn one_pass_seconds(&self, speed: f64, size: f64) -> f64 {
        let (disk, core) = (&self.machine.disk, &self.machine.core);
        let [read, write, decode, encode] = [&disk.read, &disk.write, &core.decode, &core.encode].map(per_second);
        let output_bytes = self.output.planned.layout.bytes() as f64;
        let mut disk_seconds = output_bytes * size / write as f64;
        let mut core_seconds = output_bytes / (encode as f64 * speed);
        for layout in self.inputs.iter().map(|input| &input.layout) {
            // A compressed input is taken to have shrunk as much.
            disk_seconds += layout.bytes() as f64 * if layout.compressed { size } else { 1.0 } / read as f64;
            core_seconds += if layout.compressed { layout.bytes() as f64 / decode as f64 } else { 0.0 };
        }
        disk_seconds.max(core_seconds / self.cores() as f64)
    }

    pub fn choices(&self) -> Vec<Choice> {
        let chosen = self.output.chosen_compressor.iter();
        let compressor = chosen.map(|chosen| Choice { part: Vec::new(), key: KEY, value: json!(chosen) });
        compressor.chain(self.in_flight_choice()).collect()
    }
}
