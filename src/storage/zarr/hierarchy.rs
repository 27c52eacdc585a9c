//! A whole Zarr hierarchy as an output: its groups, its strings, its consolidated metadata, and a record of its files.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use itertools::Itertools;
use serde_json::{Map, Value, json};
use walkdir::WalkDir;

use super::{
    DIMENSIONS, Node, Version, node, ome,
    record::{RECORD, Record},
    v2, v3,
};
use crate::{
    base::error::{Error, Result},
    storage::{Contents, Dataset, Variable, dataset::split, json, packing::FILL_VALUE, system},
};

const EMPTY_LISTING: &str = r#""consolidated_metadata":{"kind":"inline","must_understand":false,"metadata":{"#;

/// All of an output but its arrays of fixed-size elements, which jobs write.
#[derive(Clone, Debug)]
pub struct Hierarchy {
    version: Version,
    groups: Vec<(String, Map<String, Value>)>,
    strings: Vec<(String, Variable)>,
}

impl Hierarchy {
    /// The groups and the strings of a dataset, in Zarr 2 or 3.
    pub fn plan(dataset: &Dataset, zarr_format: u64) -> Result<Self, String> {
        let version = if zarr_format == 2 { Version::Two } else { Version::Three };
        let mut groups = dataset.groups.clone();
        if ome::is_ome(dataset) {
            groups.values_mut().try_for_each(|attributes| ome::convert(attributes, version))?;
        }
        let reserved = [v3::FILE, v2::FILE, v2::GROUP, v2::ATTRIBUTES, v2::CONSOLIDATED, RECORD, ".", "..", ""];
        let members = dataset.variables.keys().chain(groups.keys().filter(|path| !path.is_empty()));
        if let Some(path) = members.into_iter().find(|path| path.split('/').any(|name| reserved.contains(&name))) {
            return Err(format!("no member of a Zarr group can be called `{path}`"));
        }
        let strings = dataset.variables.iter().filter(|(_, found)| matches!(found.contents, Contents::Strings(_)));
        let strings = strings.map(|(path, variable)| (path.clone(), variable.clone())).collect();
        Ok(Self { version, groups: groups.into_iter().collect(), strings })
    }

    /// A group with nothing of its own but attributes.
    pub(super) fn one_group(version: Version, mut attributes: Map<String, Value>) -> Result<Self, String> {
        ome::convert(&mut attributes, version)?;
        Ok(Self { version, groups: vec![(String::new(), attributes)], strings: Vec::new() })
    }

    /// An upper estimate of the memory that it holds, with the dataset that it came from.
    pub fn resident_bytes(&self) -> u64 {
        let attributes = self.groups.iter().flat_map(|(_, attributes)| attributes.values()).map(json::weight);
        let strings = self.strings.iter().flat_map(|(_, variable)| texts(variable));
        attributes.chain(strings.map(|text| 3 * (text.len() + 2 * size_of::<String>()))).sum::<usize>() as u64
    }

    /// Makes the folder of each group, for the arrays to go into.
    pub fn begin(&self, top: &Path) -> Result<()> {
        let make = |folder: &Path| fs::create_dir_all(folder).map_err(|cause| Error::io(folder, cause));
        self.groups.iter().try_for_each(|(path, _)| make(&top.join(path)))
    }

    /// Writes the rest once the arrays are there, and syncs it all.
    pub fn finish(&self, top: &Path) -> Result<()> {
        let write = || {
            for (path, variable) in &self.strings {
                self.write_strings(&top.join(path), variable)?;
            }
            for (path, attributes) in &self.groups {
                self.write_group(&top.join(path), attributes)?;
            }
            self.consolidate(top)?;
            fs::write(top.join(RECORD), Record::of_folder(top)?.text())?;
            system::sync_folder(top)
        };
        write().map_err(|cause| Error::io(top, cause))
    }

    fn write_group(&self, folder: &Path, attributes: &Map<String, Value>) -> io::Result<()> {
        match self.version {
            Version::Two => {
                put(folder, v2::ATTRIBUTES, &attributes.clone().into())?;
                put(folder, v2::GROUP, &json!({"zarr_format": 2}))
            }
            Version::Three => {
                put(folder, v3::FILE, &json!({"attributes": attributes, "zarr_format": 3, "node_type": "group"}))
            }
        }
    }

    /// As one uncompressed chunk: the count of the strings, and then each after its length.
    fn write_strings(&self, folder: &Path, variable: &Variable) -> io::Result<()> {
        let (shape, names) = (&variable.shape, &variable.metadata.dimension_names);
        let chunks = shape.iter().map(|&length| length.max(1)).collect_vec();
        let mut attributes = variable.metadata.attributes.clone();
        attributes.shift_remove(DIMENSIONS);
        let fill = attributes.shift_remove(FILL_VALUE).filter(Value::is_string);
        let mut key = vec!["0"; shape.len()];
        fs::create_dir_all(folder)?;
        if self.version == Version::Two {
            attributes.extend(names.clone().map(|names| (DIMENSIONS.into(), names.into())));
            put(folder, v2::ATTRIBUTES, &attributes.into())?;
            let array = json!({
                "zarr_format": 2, "shape": shape, "chunks": chunks, "dtype": "|O", "fill_value": fill, "order": "C",
                "compressor": null, "filters": [{"id": "vlen-utf8"}], "dimension_separator": ".",
            });
            put(folder, v2::FILE, &array)?;
            key.resize(shape.len().max(1), "0");
        } else {
            attributes.extend(fill.map(|fill| (FILL_VALUE.into(), fill)));
            let array = json!({
                "zarr_format": 3, "node_type": "array", "shape": shape, "data_type": "string", "fill_value": "",
                "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunks}},
                "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
                "codecs": [{"name": "vlen-utf8", "configuration": {}}],
                "attributes": attributes, "dimension_names": names,
            });
            put(folder, v3::FILE, &array)?;
            key.insert(0, "c");
        }
        let texts = texts(variable);
        if texts.is_empty() {
            return Ok(());
        }
        let mut chunk = (texts.len() as u32).to_le_bytes().to_vec();
        for text in texts {
            chunk.extend((text.len() as u32).to_le_bytes());
            chunk.extend(text.as_bytes());
        }
        fs::write(folder.join(key.join(".")), chunk)
    }

    /// Copies each member's metadata into one file, as text, so that only one member's is in memory at a time.
    fn consolidate(&self, top: &Path) -> io::Result<()> {
        let quoted = |key: &str| json::text(&key.into());
        // All but the closing brace, so that more can be added to the object.
        let opened = |text: &str| format!("{},{EMPTY_LISTING}", &text[..text.len() - 1]);
        let (name, opening, closing) = match self.version {
            Version::Two => (v2::CONSOLIDATED, r#"{"zarr_consolidated_format":1,"metadata":{"#.into(), "}}"),
            Version::Three => (v3::FILE, opened(&fs::read_to_string(top.join(v3::FILE))?), "}}}"),
        };
        let mut entries = Vec::new();
        for (path, is_group) in members(top)? {
            let files: &[&str] = match (self.version, is_group) {
                (Version::Two, true) => &[v2::GROUP, v2::ATTRIBUTES],
                (Version::Two, false) => &[v2::FILE, v2::ATTRIBUTES],
                (Version::Three, _) if path.is_empty() => &[],
                (Version::Three, _) => &[v3::FILE],
            };
            entries.extend(files.iter().map(|file| (path.clone(), *file, is_group)));
        }
        let mut out = io::BufWriter::new(fs::File::create(top.join(name))?);
        out.write_all(opening.as_bytes())?;
        for (index, (path, file, is_group)) in entries.into_iter().enumerate() {
            let text = fs::read_to_string(top.join(&path).join(file))?;
            let (key, text) = match self.version {
                Version::Two => (crate::storage::dataset::child(&path, file), text),
                Version::Three if is_group => (path, opened(&text) + "}}}"),
                Version::Three => (path, text),
            };
            write!(out, "{}{}:{text}", if index > 0 { "," } else { "" }, quoted(&key))?;
        }
        out.write_all(closing.as_bytes())?;
        out.flush()
    }
}

fn texts(variable: &Variable) -> &[String] {
    match &variable.contents {
        Contents::Strings(texts) => texts,
        _ => &[],
    }
}

fn put(folder: &Path, name: &str, contents: &Value) -> io::Result<()> {
    fs::write(folder.join(name), json::text(contents))
}

/// The path of each group and array, and whether it is a group. zarr-python expects those of a group to be together.
fn members(top: &Path) -> io::Result<Vec<(String, bool)>> {
    let mut found = Vec::new();
    let mut walk = WalkDir::new(top).sort_by_file_name().into_iter().filter_entry(|entry| entry.file_type().is_dir());
    while let Some(entry) = walk.next().transpose()? {
        let path = entry.path().strip_prefix(top).expect("the walk starts there").to_string_lossy().into_owned();
        let is_group = matches!(node(&entry.path().into()), Node::Group(_));
        found.push((path, is_group));
        if !is_group {
            walk.skip_current_dir();
        }
    }
    found.sort_by_cached_key(|(path, _)| (path.matches('/').count(), split(path).0.to_owned()));
    Ok(found)
}
