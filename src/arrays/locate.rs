//! Turns what a problem says into a [`Location`].

use std::path::Path;

use crate::{
    base::error::Result,
    input::Document,
    storage::{Location, StoreSettings, Url},
};

/// The path, which is relative to the problem's file, or the URL that is written at `key`.
pub fn locate(document: &Document, key: &str, written: &str) -> Result<Location> {
    let Some(url) = Url::parse(written).map_err(|why| document.error(key, why))? else {
        return Ok(document.path(written).into());
    };
    connect(document, &url, &store_settings(document)?).map_err(|why| document.error(key, why))
}

/// A URL, or a path that is not relative to the problem's file.
pub fn locate_name(document: &Document, key: &str, name: &Path) -> Result<Location> {
    match name.to_str().filter(|name| !matches!(Url::parse(name), Ok(None))) {
        Some(url) => locate(document, key, url),
        None => Ok(name.into()),
    }
}

/// The same as [`locate`] for an `output`.
pub fn locate_output(document: &Document, written: &str) -> Result<Location> {
    if Url::names_a_web_server(written) {
        return Err(document.error("output", "a web server is only read: write to s3://, gs://, az:// or a path"));
    }
    Ok(locate(document, "output", written)?.normalized())
}

pub(super) fn store_settings(document: &Document) -> Result<StoreSettings> {
    let settings = document.field::<Option<StoreSettings>>("storage")?.unwrap_or_default();
    settings.check().map_err(|(key, why)| document.error(&format!("storage.{key}"), why))?;
    Ok(settings)
}

#[cfg(feature = "object-stores")]
fn connect(document: &Document, url: &Url, settings: &StoreSettings) -> Result<Location, String> {
    use crate::storage::Clients;

    let clients = document.clients.get_or_init(|| Box::new(Clients::new(document.interrupt.clone())));
    let clients: &Result<Clients, String> = clients.downcast_ref().expect("nothing else is kept there");
    clients.as_ref()?.locate(url, settings)
}

#[cfg(not(feature = "object-stores"))]
use without_the_feature as connect;

#[cfg(any(test, not(feature = "object-stores")))]
fn without_the_feature(_: &Document, url: &Url, _: &StoreSettings) -> Result<Location, String> {
    let Url { scheme, bucket, key, .. } = url;
    Err(format!(
        "{scheme}://{bucket}/{key} needs the cargo feature `object-stores`, which this build lacks: add \
         `--features object-stores` to `cargo install`, or use the Python package"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_without_the_feature_names_it() {
        let document = Document::from_text("problem", "kind: rechunk").unwrap();
        let url = Url::parse("https://host/a.nc?sig=secret").unwrap().unwrap();
        let why = without_the_feature(&document, &url, &StoreSettings::default()).unwrap_err();
        assert!(why.starts_with("https://host/a.nc needs the cargo feature `object-stores`"), "{why}");
    }
}
