//! The files that a pattern matches, in the order in which a person would list them.

use std::{
    cmp::Ordering,
    path::{Path, PathBuf},
};

use glob::{MatchOptions, Pattern};

use crate::storage::Location;

const OPTIONS: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: false, require_literal_leading_dot: true };

/// `pattern` is relative to `folder`. As in a shell, `*` skips hidden files, such as the `._a.tif` of macOS.
pub fn expand(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, String> {
    let whole = Path::new(&Pattern::escape(&folder.to_string_lossy())).join(pattern);
    let matches = glob::glob_with(&whole.to_string_lossy(), OPTIONS)
        .map_err(|cause| format!("`{pattern}` is not a pattern: {}", cause.msg))?;
    let mut paths: Vec<PathBuf> = matches.collect::<Result<_, _>>().map_err(|cause| cause.to_string())?;
    if paths.is_empty() {
        return Err(format!("no file matches {}", folder.join(pattern).display()));
    }
    paths.sort_by(|a, b| naturally(a, b));
    Ok(paths)
}

/// The same for a pattern in a bucket, which is listed one level at a time from the first wildcard on.
pub fn expand_url(pattern: &Location) -> Result<Vec<Location>, String> {
    let has_wildcard = |name: &Location| name.to_string_lossy().contains(['*', '?', '[']);
    let top = pattern.ancestors().find(|above| !has_wildcard(above)).filter(|top| top.store().can_list());
    let top = top.ok_or("a web server cannot be listed: give `files` as a list")?;
    let levels: Vec<_> = pattern.strip_prefix(&*top).expect("it is an ancestor").iter().collect();
    let mut found = vec![top];
    for (depth, level) in levels.iter().enumerate() {
        let level = Pattern::new(&level.to_string_lossy())
            .map_err(|cause| format!("`{}` is not a pattern: {}", pattern.display(), cause.msg))?;
        let is_any_depth = level.as_str() == "**";
        let mut pending = std::mem::take(&mut found);
        while let Some(folder) = pending.pop() {
            let with_files = depth + 1 == levels.len() && !is_any_depth;
            let names = folder.store().children(&folder, with_files).map_err(|cause| cause.to_string())?;
            let matches = names.iter().filter(|name| level.matches_with(&name.to_string_lossy(), OPTIONS));
            if is_any_depth { &mut pending } else { &mut found }.extend(matches.map(|name| folder.join(name)));
            found.extend(is_any_depth.then_some(folder));
        }
    }
    if found.is_empty() {
        return Err(format!("no object matches {}", pattern.display()));
    }
    found.sort_by(|a, b| naturally(a, b));
    found.dedup();
    Ok(found)
}

fn naturally(a: &Path, b: &Path) -> Ordering {
    pieces(a).cmp(pieces(b)).then_with(|| a.cmp(b))
}

/// Each number and each other byte of a path, in a form that sorts numbers by their values.
fn pieces(path: &Path) -> impl Iterator<Item = (u8, usize, &[u8])> {
    let pieces = path.as_os_str().as_encoded_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    pieces.map(|piece| {
        let digits = &piece[piece.iter().take_while(|&&digit| digit == b'0').count()..];
        (if piece[0].is_ascii_digit() { b'0' } else { piece[0] }, digits.len(), digits)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_sort_as_numbers_and_hidden_files_are_skipped() {
        let folder = tempfile::Builder::new().prefix("[odd]*").tempdir().unwrap();
        let names = ["t1_z0.tif", "t1_z2.tif", "t01_z10.tif", "t2.tif", "t2_z1.tif", "t10_z1.tif", "u.tif"];
        for name in names.iter().chain(&["._t1_z2.tif", "t3.txt"]) {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        assert_eq!(expand(folder.path(), "*.tif").unwrap(), names.map(|name| folder.path().join(name)));
        assert!(expand(folder.path(), "*.nc").unwrap_err().starts_with("no file matches"));
    }
}
