//! Outputs that are several arrays of one shape: a series along a new first axis, or the members of a group.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Map, Value};

use super::{Array, Dims, OutputFields, PerAxis, Target, TargetSpec, chunking::Side, locate_output};
use crate::{
    base::error::Result,
    input::{Count, Document, Shaped},
    storage::{Layout, Metadata, Zarr},
};

impl Array {
    /// A pattern for an output, never to be read: this array with further axes in front, or longer ones.
    pub fn broadcast_to(&self, shape: &[u64], dims: &Dims) -> Self {
        let added = shape.len() - self.layout.shape.len();
        let widened = |layout: &Layout| Layout {
            shape: shape.into(),
            chunks: after_ones(added, &layout.chunks),
            shards: after_ones(added, &layout.shards),
            ..layout.clone()
        };
        let mut pattern = self.clone();
        (pattern.layout, pattern.dims) = (widened(&self.layout), dims.clone());
        if let Some(stored) = &mut pattern.stored {
            stored.layout = widened(&stored.layout);
            if *dims != self.dims {
                stored.metadata =
                    Arc::new(Metadata { dimension_names: Some(dims.0.clone()), ..Metadata::clone(&stored.metadata) });
            }
        }
        pattern
    }
}

impl Dims {
    /// Arrays that belong together share their axes only if those have names.
    pub fn all_named(&self) -> Self {
        Self(
            self.0
                .iter()
                .enumerate()
                .map(|(axis, name)| name.clone().or_else(|| Some(format!("dim_{axis}"))))
                .collect(),
        )
    }
}

fn after_ones(count: usize, sides: &Option<Vec<u64>>) -> Option<Vec<u64>> {
    sides.as_ref().map(|sides| [vec![1; count], sides.clone()].concat())
}

pub(super) fn as_field(sides: Option<Vec<u64>>) -> Option<PerAxis<Side>> {
    sides.map(|sides| PerAxis(Shaped::List(sides.into_iter().map(Side::of).collect())))
}

impl Target {
    /// `count` arrays as they are wanted, along a new first axis. Its chunks are one of them thick.
    pub fn plan_series(document: &Document, wanted: TargetSpec, name: &str, count: u64) -> Result<Self> {
        let TargetSpec { fields, like, values, .. } = wanted;
        if like.dims.0.iter().flatten().any(|dim| dim == name) {
            return Err(
                document.error(&like.key, format!("the output gets a new dimension `{name}`, and this array has one"))
            );
        }
        let (shape, dtype) = ([&[count], &wanted.shape[..]].concat(), wanted.dtype.clone());
        let one = Self::plan(document, wanted)?;
        let (chunks, shards) =
            (as_field(after_ones(1, &one.layout.chunks)), as_field(after_ones(1, &one.layout.shards)));
        let like = like.broadcast_to(&shape, &Dims([vec![Some(name.into())], like.dims.all_named().0].concat()));
        let fields = OutputFields { chunks, shards, ..fields.clone() };
        let series =
            Self::plan(document, TargetSpec { fields: &fields, shape, dtype, like: &like, axes: None, values })?;
        Ok(Self { added_axes: 1, axes: one.axes, ..series })
    }

    /// A Zarr group, which a job sees as one array whose first axis runs over the members. `plan` gets a member's
    /// fields and number. All must have one shape and type, and all get the chunks of the first.
    pub fn plan_group(
        document: &Document,
        fields: &OutputFields,
        names: &[&str],
        plan: impl Fn(&OutputFields, usize) -> Result<Self>,
    ) -> Result<Self> {
        let written = Self::group_name(document, fields)?;
        let (mut members, mut own) = (Vec::<Self>::new(), fields.clone());
        for (index, name) in names.iter().enumerate() {
            own.output = Some(format!("{written}/{name}"));
            members.push(plan(&own, index)?);
            let Self { layout, planned, added_axes, .. } = &members[0];
            [own.chunks, own.shards] = [&layout.chunks, &layout.shards]
                .map(|sides| as_field(sides.as_ref().map(|sides| sides[*added_axes..].into())));
            own.zarr_format = planned.zarr().map(|zarr| Count(zarr.format()));
        }
        Self::group(document, fields, names, &members, Map::new())
    }

    /// The `output` of a group, as it was written.
    pub(super) fn group_name<'a>(document: &Document, fields: &'a OutputFields) -> Result<&'a str> {
        let written = fields.output.as_deref().unwrap_or("planned.zarr");
        let path = locate_output(document, written)?;
        if !path.extension().is_some_and(|end| end.eq_ignore_ascii_case("zarr"))
            || path.parent().is_some_and(|folder| Zarr::is_group(&folder))
        {
            let why =
                "several arrays make a Zarr group, whose name must end in .zarr and which cannot be inside another";
            return Err(document.error("output", why));
        }
        Ok(written)
    }

    /// The group of these members, the first of which is the largest.
    pub(super) fn group(
        document: &Document,
        fields: &OutputFields,
        names: &[&str],
        members: &[Self],
        attributes: Map<String, Value>,
    ) -> Result<Self> {
        let path = locate_output(document, Self::group_name(document, fields)?)?;
        let stacked = |layout: &Layout| Layout {
            shape: [&[names.len() as u64], &layout.shape[..]].concat(),
            chunks: after_ones(1, &layout.chunks),
            shards: after_ones(1, &layout.shards),
            compressed: members.iter().any(|member| member.layout.compressed),
            ..layout.clone()
        };
        let layout = stacked(&members[0].layout).checked().map_err(|why| document.error("output", why))?;
        let parts = names.iter().zip(members).map(|(&name, member)| (name.into(), member.planned.clone())).collect();
        Ok(Self {
            layout,
            fields: fields.clone(),
            planned: Zarr::plan_stack(path, stacked(&members[0].planned.layout), parts, attributes)
                .map_err(|why| document.error("output", why))?,
            notes: members.iter().flat_map(|member| member.notes.clone()).unique().collect(),
            added_axes: members[0].added_axes + 1,
            members: Vec::new(),
            ..members[0].clone()
        })
    }
}
