//! What a job's codecs do with a sample of its own input.

use bytemuck::{Pod, cast_slice_mut};
use itertools::Itertools;
use num_traits::Float;

use super::{Array, ArrayJob, Buffer, Number, Values, View, tiles};
use crate::{
    base::{error::Result, memory},
    storage::{CodecWork, Codecs, Conversion, Stored, volume},
};

/// The size of a box of the sample. The few buffers that it passes through are freed before a run takes their room.
const BOX_BYTES: u64 = 512 << 10;

/// Each is absent where nothing is compressed, or there is no sample.
#[derive(Clone, Copy, Debug, Default)]
pub struct CodecSample {
    pub decode: Option<CodecFigures>,
    pub encode: Option<CodecFigures>,
}

#[derive(Clone, Copy, Debug)]
pub struct CodecFigures {
    /// Decoded bytes, on one core.
    pub bytes_per_second: f64,
    /// Decoded bytes over stored bytes.
    pub ratio: f64,
}

impl CodecFigures {
    fn of(CodecWork { decoded_bytes, stored_bytes, time }: CodecWork) -> Option<Self> {
        (stored_bytes > 0 && !time.is_zero()).then(|| Self {
            bytes_per_second: decoded_bytes as f64 / time.as_secs_f64(),
            ratio: decoded_bytes as f64 / stored_bytes as f64,
        })
    }
}

impl ArrayJob {
    /// Times the largest input's codecs, and the output's.
    pub fn sample_codecs(&self) -> Result<CodecSample> {
        let own = self.output.planned.target.codecs().filter(|codecs| !codecs.is_empty());
        let is_decoded = self.sampled_input().is_some_and(|input| input.layout.compressed);
        if own.is_none() && !is_decoded {
            return Ok(CodecSample::default());
        }
        let (decoding, encodings) = self.sample(own.as_slice())?;
        Ok(CodecSample {
            decode: CodecFigures::of(decoding).filter(|_| is_decoded),
            encode: encodings.into_iter().next().and_then(CodecFigures::of),
        })
    }

    /// The work of reading the sample, and of writing it with each of these codecs. It is none without a sample.
    pub(super) fn sample(&self, codecs: &[&Codecs]) -> Result<(CodecWork, Vec<CodecWork>)> {
        let mut encodings = vec![CodecWork::default(); codecs.len()];
        let Some(input) = self.sampled_input() else { return Ok((CodecWork::default(), encodings)) };
        let output = &self.output.planned;
        let elements = (BOX_BYTES / input.dtype.size().max(output.dtype.size())).max(1);
        let decoding = input.sample(elements, &mut |view| {
            let bytes = self.as_output(input, view)?;
            for (total, codecs) in encodings.iter_mut().zip(codecs) {
                *total += codecs.try_on(&bytes, output.layout.grain_bytes())?;
            }
            Ok(())
        })?;
        memory::release_freed();
        Ok((decoding, encodings))
    }

    /// The largest input that is not a description, unless even one of its chunks is too much for the cap.
    fn sampled_input(&self) -> Option<&Stored> {
        let fits = |Array { needs, .. }: &&Array| {
            needs.workspace_buffer.saturating_mul(2).saturating_add(needs.library) <= self.memory
        };
        let stored = self.inputs.iter().filter(fits).filter_map(|input| input.stored.as_ref());
        stored.rev().max_by_key(|stored| stored.layout.bytes())
    }

    /// Stands in for the output's elements: those of a box of the input, in the output's order and type.
    fn as_output(&self, input: &Stored, view: View) -> Result<Buffer> {
        let (elements, dtype) = (volume(view.region()), &self.output.planned.dtype);
        let mut arranged = self.in_output_order(view)?;
        let mut converted = if input.dtype == *dtype || input.dtype.number().is_none() || dtype.number().is_none() {
            arranged
        } else {
            let mut converted = Buffer::new(elements * dtype.size())?;
            Conversion::new(input.dtype.clone(), dtype.clone()).apply(&mut arranged, &mut converted);
            converted
        };
        match dtype.number().filter(|_| self.output.values != Values::Copied && dtype.is_native()) {
            Some(Number::F32) => smooth::<f32>(&mut converted),
            Some(Number::F64) => smooth::<f64>(&mut converted),
            _ => {}
        }
        Ok(converted)
    }

    /// Cuts a box into pieces no wider than the output's chunks, and puts them one after another.
    fn in_output_order(&self, view: View) -> Result<Buffer> {
        let (axes, chunk) = (&self.output.axes, self.output.layout.grain());
        let (rank, itemsize) = (view.region().len(), view.itemsize());
        let (view, piece) = if axes.iter().copied().sorted().eq(0..rank) {
            (view.permuted(axes), chunk[chunk.len() - rank..].to_vec())
        } else {
            let whole = super::lengths(view.region());
            (view, whole)
        };
        let mut arranged = Buffer::new(volume(view.region()) * itemsize)?;
        let mut rest = &mut arranged[..];
        for piece in tiles(view.region().clone(), piece) {
            let bytes = rest.split_off_mut(..(volume(&piece) * itemsize) as usize).expect("the pieces tile the box");
            view.copy_to(&piece, bytes, &[]);
        }
        Ok(arranged)
    }
}

/// A running mean. Like most computed values, its results use all their digits, even where the input was rounded.
fn smooth<T: Float + Pod>(bytes: &mut [u8]) {
    let (mut mean, share) = (T::nan(), T::from(0.3).expect("it is a float"));
    for value in cast_slice_mut::<u8, T>(bytes) {
        mean = if mean.is_finite() { mean + (*value - mean) * share } else { *value };
        *value = mean;
    }
}
