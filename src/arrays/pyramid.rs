//! An output that is an OME-Zarr image: a group whose members shrink from each to the next.

use itertools::{Itertools, izip};

use super::{Array, Dims, Layout, OutputFields, Target, TargetSpec, Values, stack::as_field};
use crate::{
    base::error::Result,
    input::{Count, Document},
    storage::Multiscale,
};

/// An image that is not yet Zarr in tiles gets chunks of about this many elements, as long on each axis that shrinks.
const CHUNK_ELEMENTS: f64 = (1 << 18) as f64;

/// The levels of an image, before their number is known.
pub struct Pyramid<'a> {
    document: &'a Document,
    fields: &'a OutputFields,
    like: Array,
    image: Multiscale,
    window: &'a [u64],
}

impl<'a> Pyramid<'a> {
    pub fn new(document: &'a Document, fields: &'a OutputFields, input: &Array, window: &'a [u64]) -> Result<Self> {
        let image =
            Multiscale::of(input.stored.as_ref(), &input.dims.0).map_err(|why| document.error("levels", why))?;
        let dims = Dims(image.names().into_iter().map(|name| Some(name.into())).collect());
        let mut like = input.broadcast_to(&input.layout.shape, &dims);
        like.drop_steps();
        // A chunk that is a whole plane, say, would leave a viewer no tiles, and `levels: auto` one level.
        let has_tiles = input.layout.chunks.as_ref().is_some_and(|chunks| {
            izip!(chunks, &input.layout.shape, window).any(|(chunk, length, &side)| side > 1 && chunk < length)
        });
        if !has_tiles || input.stored.as_ref().is_some_and(|stored| stored.zarr().is_none()) {
            let shrinking = window.iter().filter(|&&side| side > 1).count().max(1);
            let side = 1 << (CHUNK_ELEMENTS.log2() / shrinking as f64) as u32;
            let sides = izip!(window, &input.layout.shape)
                .map(|(&window, &length)| if window > 1 { length.min(side) } else { 1 });
            like.layout.chunks = Some(sides.collect());
        }
        Ok(Self { document, fields, like, image, window })
    }

    /// Those of the first level. The others have the same, cut down to their shapes.
    pub fn chunks(&self) -> Result<Vec<u64>> {
        Ok(self.level(self.fields, 0, &self.like.layout.shape)?.layout.grain())
    }

    /// `is_centred` says whether an element lies in the middle of its window, and `method` names the statistic.
    pub fn plan(&self, shapes: &[Vec<u64>], is_centred: bool, method: &str) -> Result<Target> {
        let first = self.level(self.fields, 0, &shapes[0])?;
        let (own_chunks, own_shards) = (first.layout.grain(), &first.layout.shards);
        let mut levels = vec![first.clone()];
        for (index, shape) in shapes.iter().enumerate().skip(1) {
            let cut = |sides: &[u64]| izip!(sides, shape).map(|(&side, &length)| side.min(length)).collect_vec();
            let fields = OutputFields {
                chunks: as_field(Some(cut(&own_chunks))),
                shards: as_field(own_shards.as_deref().map(cut)),
                zarr_format: first.planned.zarr().map(|zarr| Count(zarr.format())),
                ..self.fields.clone()
            };
            levels.push(self.level(&fields, index, shape)?);
        }
        let factors = |level| self.window.iter().map(|&side| (side as f64).powi(level)).collect();
        let attributes =
            self.image.attributes(&(0..shapes.len() as i32).map(factors).collect_vec(), is_centred, method);
        let names = (0..levels.len()).map(|index| index.to_string()).collect_vec();
        let names = names.iter().map(String::as_str).collect_vec();
        let members: Vec<Layout> = levels.iter().map(|level| level.layout.clone()).collect();
        Ok(Target { members, ..Target::group(self.document, self.fields, &names, &levels, attributes)? })
    }

    fn level(&self, fields: &OutputFields, index: usize, shape: &[u64]) -> Result<Target> {
        let output = Some(format!("{}/{index}", Target::group_name(self.document, self.fields)?));
        let (fields, like) = (&OutputFields { output, ..fields.clone() }, &self.like);
        let wanted = TargetSpec {
            fields,
            shape: shape.into(),
            dtype: like.dtype.clone(),
            like,
            axes: None,
            values: Values::Copied,
        };
        Target::plan(self.document, wanted)
    }
}
