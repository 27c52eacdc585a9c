//! An unfinished output in a bucket. There is no rename there, so chunks are written in place, under a marker that
//! says whose they are, and the metadata comes last.

use std::{cmp::Reverse, path::Path};

use itertools::Itertools;
use rayon::prelude::*;

use crate::{
    base::{
        error::{Error, Result},
        threads,
    },
    storage::{Location, Place, zarr},
};

pub const MARKER: &str = ".outcore-claim";
/// How many of an output's last files are uploaded at once, at most.
const UPLOADERS: usize = 8;

pub struct OutputClaim {
    output: Location,
    /// The marker's text, which is unique to one run or job.
    token: String,
}

impl OutputClaim {
    /// One that was taken before, perhaps by another process. Makes no request.
    pub fn held(output: &Location, token: &str) -> Self {
        Self { output: output.clone(), token: token.into() }
    }

    /// Claims a place, and removes what it may replace there.
    pub fn take(place: &Place, token: &str) -> Result<Self> {
        let claim = Self::held(&place.path, token);
        if place.taken {
            // The marker first, so that whatever a crash leaves can be taken over again.
            claim.marker().put(token.as_bytes())?;
            claim.clear()?;
            return Ok(claim);
        }
        let too_late = || Error::Stopped(format!("{}: another run has just taken this output", place.path.display()));
        if !claim.marker().put_if_absent(token.as_bytes())? {
            return Err(too_late());
        }
        // A whole run may have come and gone since the place was found empty.
        let is_empty = place.path.list(&mut |found| if found.key == MARKER { Ok(()) } else { Err(too_late()) });
        is_empty.inspect_err(|_| drop(claim.release())).map(|()| claim)
    }

    fn marker(&self) -> Location {
        self.output.join(MARKER)
    }

    /// Whether any run holds one there.
    pub fn is_taken(output: &Location) -> Result<bool> {
        Ok(output.join(MARKER).read()?.is_some())
    }

    pub fn is_held(&self) -> Result<bool> {
        Ok(self.marker().read()?.is_some_and(|text| text == self.token.as_bytes()))
    }

    pub fn check(&self) -> Result<()> {
        if self.is_held()? {
            return Ok(());
        }
        let output = self.output.display();
        Err(Error::Stopped(format!("{output}: another run has taken over or removed the unfinished output")))
    }

    /// Uploads what is left in the local folder `staged`, which has the metadata, and ends the claim.
    pub fn publish(&self, staged: &Path, place: &Place) -> Result<()> {
        self.check()?;
        zarr::complete_record(staged, &self.output)?;
        place.group.iter().try_for_each(|group| group.establish())?;
        put_tree(&self.output, staged)?;
        place.group.iter().try_for_each(|group| group.list(&self.output))?;
        self.release()
    }

    /// Removes the unfinished output, unless it is another's by now.
    pub fn abandon(&self) -> Result<()> {
        if self.is_held()? { self.clear().and_then(|()| self.release()) } else { Ok(()) }
    }

    /// Removes all but the marker, and first what makes a reader take it for Zarr.
    fn clear(&self) -> Result<()> {
        let (store, metadata) = (self.output.store(), zarr::NODE_FILES.map(|name| Path::join(&self.output, name)));
        store.delete(&metadata).map_err(|cause| Error::io(&self.output, cause))?;
        self.output.delete_where(|key| rank(key).is_some())?;
        self.output.delete_where(|key| key != MARKER)
    }

    pub fn release(&self) -> Result<()> {
        self.marker().delete()
    }
}

/// Moves the files under a local folder to a store. A node's metadata follows all that it describes.
pub fn put_tree(to: &Location, folder: &Path) -> Result<()> {
    let (local, pool) = (Location::from(folder), threads::pool(UPLOADERS)?);
    let put =
        |keys: &[String]| pool.install(|| keys.par_iter().try_for_each(|key| to.join(key).put_file(&folder.join(key))));
    let (mut data, mut metadata) = (Vec::new(), Vec::new());
    local.list(&mut |found| {
        if rank(found.key).is_some() { &mut metadata } else { &mut data }.push(found.key.to_owned());
        if data.len() == 16 * UPLOADERS { put(&std::mem::take(&mut data)) } else { Ok(()) }
    })?;
    put(&data)?;
    let turn = |key: &String| (Reverse(key.matches('/').count()), rank(key));
    let metadata = metadata.into_iter().sorted_by_key(turn).collect_vec();
    metadata.chunk_by(|one, other| turn(one) == turn(other)).try_for_each(put)
}

/// If a key is that of Zarr metadata, its place in the order in which a node's files are written.
fn rank(key: &str) -> Option<usize> {
    zarr::NODE_FILES.iter().position(|&name| key.rsplit('/').next() == Some(name))
}
