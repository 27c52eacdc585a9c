//! The group that an output goes into, which is how xarray finds an array.

use std::{collections::HashMap, fs::File, io::Read};

use serde_json::{Value, json};

use super::{
    DIMENSIONS, Node, Version, Zarr,
    consolidated::Consolidated,
    node,
    outline::{Members, look_up},
    v2, v3,
};
use crate::{
    base::error::{Error, Result},
    storage::{Location, json},
};

pub struct Group {
    folder: Location,
    /// The nearest group at or above the folder or, if there is none yet, the one to be made first.
    anchor: Location,
    pub(super) version: Version,
}

impl Group {
    /// The group in `folder`, which may be yet to be made: below another, or because a name ends in `.zarr`.
    pub(super) fn at(folder: &Location, if_new: Version) -> Option<Self> {
        let mut found = None;
        for above in folder.ancestors() {
            let group = |version| Some(Self { folder: folder.clone(), anchor: above.clone(), version });
            match node(&above) {
                Node::Group(version) => return group(version),
                Node::Array(_) => break,
                Node::Other if above.extension().is_some_and(|end| end.eq_ignore_ascii_case("zarr")) => {
                    found = group(if_new);
                }
                Node::Other => {}
            }
            if above.local().is_some_and(|above| above.symlink_metadata().is_ok()) {
                break;
            }
        }
        found
    }

    /// The group, if any, that an array joins by going to `path`. Refuses what readers would not find there.
    pub fn to_join(path: &Location, array: &Zarr, shape: &[u64]) -> Result<Option<Self>, String> {
        let Some(folder) = path.parent() else { return Ok(None) };
        let existing = folder.ancestors().find(exists).unwrap_or_else(|| folder.clone());
        if let Node::Array(version) = node(&existing) {
            // A group whose metadata cannot be read passes for an array.
            if version == Version::Three {
                json::read(&existing.join(v3::FILE)).map_err(|why| format!("its folder's {why}"))?;
            }
            return Err("this is inside a Zarr array, not a group".into());
        }
        let Some(group) = Self::at(&folder, array.version) else { return Ok(None) };
        if group.anchor.parent().is_some_and(|above| above.local().is_some_and(|above| !above.is_dir())) {
            // Only groups are ever made, not the plain folders above them.
            return Ok(None);
        }
        if group.version != array.version {
            let (theirs, ours) = (group.version as u8, array.version as u8);
            return Err(format!(
                "the group is Zarr {theirs} and the output Zarr {ours}: `zarr_format` can change that"
            ));
        }
        group.lineage(&group.anchor).try_for_each(|folder| Consolidated::of(&folder, group.version).check())?;
        group.check_dimensions(path, array.metadata.dimension_names.as_deref().unwrap_or_default(), shape)?;
        Ok(Some(group))
    }

    /// Makes the group and those on the way to it, unless they are there.
    pub fn establish(&self) -> Result<()> {
        let (file, metadata) = match self.version {
            Version::Two => (v2::GROUP, json!({"zarr_format": 2})),
            Version::Three => (v3::FILE, json!({"zarr_format": 3, "node_type": "group"})),
        };
        let text = json::text(&metadata);
        let folders: Vec<_> = self.folder.ancestors().take_while(|above| above.starts_with(&*self.anchor)).collect();
        for folder in folders.into_iter().rev().filter(|folder| node(folder) == Node::Other) {
            // Listed first, so that another run which finds the group made also finds it listed.
            self.enter(&folder, &[(file, text.clone())])?;
            folder.join(file).put_if_absent(text.as_bytes())?;
        }
        Ok(())
    }

    /// Enters an array of this group in all the consolidated metadata that covers it.
    pub fn list(&self, member: &Location) -> Result<()> {
        let names: &[&str] = if self.version == Version::Two { &[v2::FILE, v2::ATTRIBUTES] } else { &[v3::FILE] };
        let read = |&name| {
            let mut text = String::new();
            let read = member.join(name).reader().and_then(|mut file| file.read_to_string(&mut text));
            read.map(|_| (name, text)).map_err(|cause| Error::io(member, cause))
        };
        self.enter(member, &names.iter().map(read).collect::<Result<Vec<_>>>()?)
    }

    fn enter(&self, member: &Location, files: &[(&str, String)]) -> Result<()> {
        for folder in member.parent().into_iter().flat_map(|parent| self.lineage(&parent)) {
            // Runs into one group take turns, where the file system has locks.
            let _turn = folder.local().map(|path| File::open(path).and_then(|open| open.lock().map(|()| open)));
            let path = member.strip_prefix(&*folder).expect("the member is below its groups").to_string_lossy();
            Consolidated::of(&folder, self.version).enter(&path, files)?;
        }
        Ok(())
    }

    /// The unbroken line of groups from `folder` upwards.
    fn lineage(&self, folder: &Location) -> impl Iterator<Item = Location> + use<'_> {
        folder.ancestors().take_while(|folder| node(folder) == Node::Group(self.version))
    }

    /// Refuses to give a dimension a second length, after which xarray could not open the group.
    fn check_dimensions(&self, member: &Location, names: &[Option<String>], shape: &[u64]) -> Result<(), String> {
        if self.is_image_pyramid() {
            return Ok(());
        }
        let mut lengths = HashMap::new();
        let others = self.folder.folders().into_iter().flatten();
        for other in others.filter(|other| other != member) {
            for (name, length) in self.dimensions_of(&other).unwrap_or_default() {
                if lengths.entry(name).or_insert_with(|| (length, other.clone())).0 != length {
                    // The group is no dataset as it stands.
                    return Ok(());
                }
            }
        }
        for (name, length) in names.iter().zip(shape).filter_map(|(name, length)| Some((name.as_deref()?, length))) {
            if let Some((theirs, other)) = lengths.get(name).filter(|(theirs, _)| theirs != length) {
                let other = other.file_name().unwrap_or_default().display();
                return Err(format!(
                    "the dimension `{name}` is {length} long here and {theirs} in the group's `{other}`, so xarray \
                     could no longer open the group: write to another"
                ));
            }
        }
        Ok(())
    }

    fn dimensions_of(&self, array: &Location) -> Option<Vec<(String, u64)>> {
        let (names, file) = match self.version {
            Version::Two => (look_up(&array.join(v2::ATTRIBUTES), DIMENSIONS)?, v2::FILE),
            Version::Three => (look_up(&array.join(v3::FILE), "dimension_names")?, v3::FILE),
        };
        let shape = look_up(&array.join(file), "shape")?;
        let named = |(name, length): (&Value, &Value)| Some((name.as_str()?.into(), length.as_u64()?));
        Some(names.as_array()?.iter().zip(shape.as_array()?).filter_map(named).collect())
    }

    /// The levels of an OME-Zarr image share their dimensions' names, and not their lengths.
    fn is_image_pyramid(&self) -> bool {
        let attributes = || match self.version {
            Version::Two => Members::of(&self.folder.join(v2::ATTRIBUTES), &[]),
            Version::Three => Members::of(&self.folder.join(v3::FILE), &["attributes"]),
        };
        let has = |key| attributes().ok()??.value_of(key).ok()?;
        has("multiscales").or_else(|| has("ome")).is_some()
    }
}

/// In a store, only its metadata shows that a folder is there.
fn exists(folder: &Location) -> bool {
    folder.local().map_or_else(|| node(folder) != Node::Other, |path| path.exists())
}
