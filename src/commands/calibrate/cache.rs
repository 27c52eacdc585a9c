//! The first-level data cache, as Linux reports it.

use std::{fs, path::Path};

pub const FIRST_PROCESSOR: &str = "/sys/devices/system/cpu/cpu0/cache";

/// The `cache` of a machine file, from a processor's folder of caches. It is empty if the system does not say.
pub fn describe(folder: &Path) -> String {
    let caches = fs::read_dir(folder).into_iter().flatten().flatten();
    caches.filter_map(|cache| first_level_data(&cache.path())).next().unwrap_or_default()
}

fn first_level_data(cache: &Path) -> Option<String> {
    let read = |name| fs::read_to_string(cache.join(name)).ok();
    let count = |name| read(name)?.trim().parse::<u64>().ok().filter(|&count| count > 0);
    if count("level")? != 1 || read("type")?.trim() == "Instruction" {
        return None;
    }
    let (sets, ways, line) = (count("number_of_sets")?, count("ways_of_associativity")?, count("coherency_line_size")?);
    let size = (sets * ways * line) as f64 / 1024.0;
    Some(format!("cache:  # first level, for data\n  size: {size} KiB\n  ways: {ways}\n  line: {line} B\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_level_data_cache_is_described() {
        let folder = tempfile::tempdir().unwrap();
        let add = |index: &str, values: [&str; 5]| {
            let names = ["level", "type", "number_of_sets", "ways_of_associativity", "coherency_line_size"];
            fs::create_dir(folder.path().join(index)).unwrap();
            for (name, value) in names.into_iter().zip(values) {
                fs::write(folder.path().join(index).join(name), format!("{value}\n")).unwrap();
            }
        };
        add("index0", ["1", "Instruction", "64", "8", "64"]);
        add("index1", ["2", "Unified", "1024", "16", "64"]);
        add("index2", ["1", "Data", "0", "0", "64"]);
        assert_eq!(describe(folder.path()), "");
        add("index3", ["1", "Data", "64", "12", "64"]);
        assert!(describe(folder.path()).ends_with("size: 48 KiB\n  ways: 12\n  line: 64 B\n"));
        assert_eq!(describe(&folder.path().join("missing")), "");
    }
}
