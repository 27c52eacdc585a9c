//! A bucket or a web server as a [`Store`]. A folder there is only the start of some objects' names.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, Seek, Write},
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
};

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{
    ListResult, ObjectMeta, ObjectStore, ObjectStoreExt, list::PaginatedListOptions, path::Path as Key,
};

use super::{
    cache::{BLOCK_BYTES, Version},
    connect::{Cloud, Server},
    download::Download,
    session::{Failure, Session, if_found},
    upload::ArrayUpload,
};
use crate::{
    base::error::{Error, Result},
    storage::{
        Stamp,
        bytes::{Listed, Object, ReadStore, Store, WriteStore},
        stamp::METADATA_FILES,
    },
};

/// How many requests for metadata are in flight at once.
const LOOK_UPS: usize = 8;

#[derive(Clone)]
pub struct Bucket {
    root: Arc<Path>,
    server: Server,
    pub session: Arc<Session>,
}

impl Bucket {
    pub fn new(root: PathBuf, server: Server, session: Arc<Session>) -> Self {
        Self { root: root.into(), server, session }
    }

    pub fn objects(&self) -> &dyn ObjectStore {
        match &self.server {
            Server::Cloud(cloud) => &**cloud,
            Server::Web(web) => &**web,
        }
    }

    pub fn cloud(&self) -> Result<&dyn Cloud, Failure> {
        match &self.server {
            Server::Cloud(cloud) => Ok(&**cloud),
            Server::Web(_) => Err(Failure::Permanent("a web server can be neither listed nor written to".into())),
        }
    }

    pub fn key(&self, name: &Path) -> Result<Key, Failure> {
        let key = name.strip_prefix(&self.root).expect("every name starts at the root");
        Key::parse(key.to_string_lossy()).map_err(|cause| Failure::Permanent(cause.to_string()))
    }

    pub fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.session.runtime().block_on(work)
    }

    /// The object's version as it was last seen. With `and_start`, its first block comes in the same request.
    async fn version(&self, name: &Path, and_start: bool) -> Result<Option<Version>, Failure> {
        if let Some(known) = self.session.cache.version(name) {
            return Ok(known);
        }
        let key = self.key(name)?;
        let version = if key.as_ref().is_empty() {
            None
        } else if self.can_list() && !and_start {
            if_found(self.session.request(&key, || self.objects().head(&key)).await)?.as_ref().map(Version::from)
        } else {
            // A signed URL is good for GET only.
            match Download::start(self, name).await? {
                Some(download) if download.is_web_page && !self.can_list() => Some(Version::default()),
                Some(download) => download.block(0).await.map(|_| Some(download.version))?,
                None => None,
            }
        };
        self.session.cache.keep_version(name, version.clone());
        Ok(version)
    }

    async fn stamp(&self, name: &Path) -> Result<(Stamp, bool), Failure> {
        // Those who may not list a bucket are refused each name that it does not have.
        let version = async |name: &Path, and_start| match self.version(name, and_start).await {
            Err(Failure::Refused(_)) => Ok(None),
            other => other,
        };
        if let Some(found) = version(name, false).await?.filter(Version::is_file) {
            return Ok((Stamp::of_object(name, found.size, &found.tag), true));
        }
        let metadata = stream::iter(METADATA_FILES).map(|file| async move { version(&name.join(file), true).await });
        let versions: Vec<Option<Version>> = metadata.buffered(LOOK_UPS).try_collect().await?;
        let stamps = METADATA_FILES
            .into_iter()
            .zip(versions)
            .filter_map(|(file, found)| found.map(|found| Stamp::of_object(&name.join(file), found.size, &found.tag)));
        Ok((stamps.sum(), false))
    }

    /// Visits each object under a folder, with its name from the folder on.
    fn walk(&self, folder: &Path, visit: &mut dyn FnMut(&str, &ObjectMeta) -> Result<()>) -> Result<()> {
        self.pages(folder, true, &mut |prefix, page| {
            for object in &page.objects {
                // A console marks a folder with an empty object of the folder's own name.
                let Some(key) = object.location.as_ref().strip_prefix(prefix) else { continue };
                visit(key, object)?;
            }
            Ok(())
        })
    }

    /// Visits each page of a listing, with the prefix that its keys share.
    fn pages(&self, folder: &Path, is_deep: bool, visit: &mut dyn FnMut(&str, ListResult) -> Result<()>) -> Result<()> {
        let failed = |failure: Failure| Error::io(folder, failure);
        let (cloud, key) = (self.cloud().map_err(failed)?, self.key(folder).map_err(failed)?);
        let prefix = if key.as_ref().is_empty() { String::new() } else { format!("{key}/") };
        let mut options = PaginatedListOptions { delimiter: (!is_deep).then(|| "/".into()), ..Default::default() };
        loop {
            let page = self.wait(self.session.request(&key, || cloud.list_paginated(Some(&prefix), options.clone())));
            let page = page.map_err(failed)?;
            visit(&prefix, page.result)?;
            options.page_token = page.page_token.filter(|token| !token.is_empty());
            if options.page_token.is_none() {
                return Ok(());
            }
        }
    }

    fn upload_file(&self, name: &Path, mut file: &File) -> io::Result<()> {
        file.rewind()?;
        self.wait(self.upload(name, file.metadata()?.len(), &mut file))
    }
}

impl Store for Bucket {
    fn root(&self) -> &Path {
        &self.root
    }

    fn can_list(&self) -> bool {
        matches!(self.server, Server::Cloud(_))
    }

    fn start_run(&self, interrupt: Arc<AtomicBool>, in_flight: usize) {
        self.session.start_run(interrupt, in_flight);
    }

    fn prefetch(&self, names: &[PathBuf], are_small: bool) {
        // Whoever needs a name that failed will ask again, and get the error.
        let look_up = |name: &PathBuf| {
            let name = name.clone();
            async move { drop(self.version(&name, are_small).await) }
        };
        self.wait(
            stream::iter(names.iter().filter(|name| name.starts_with(&self.root)))
                .for_each_concurrent(LOOK_UPS, look_up),
        );
    }

    fn forget(&self, name: &Path) {
        self.session.cache.forget(name);
    }

    fn is_file(&self, name: &Path) -> io::Result<bool> {
        Ok(self.wait(self.version(name, false))?.as_ref().is_some_and(Version::is_file))
    }

    fn open(&self, name: &Path) -> io::Result<Object> {
        if self.session.cache.version(name) == Some(None) {
            self.forget(name);
        }
        let version = self.wait(self.version(name, false))?.ok_or(Failure::Missing)?;
        Ok(Download::of(self, name, version)?.into_object())
    }

    fn read(&self, name: &Path) -> io::Result<Option<Vec<u8>>> {
        Ok(self.wait(self.read_whole(name))?)
    }

    fn put(&self, name: &Path, write: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let mut spool = tempfile::spooled_tempfile(BLOCK_BYTES as usize);
        let mut put = || {
            write(&mut spool)?;
            let size = spool.stream_position()?;
            spool.rewind()?;
            self.wait(self.upload(name, size, &mut spool))
        };
        put().map_err(|cause| Error::io(name, cause))
    }

    fn put_file(&self, name: &Path, file: &Path) -> Result<()> {
        let open = File::open(file).map_err(|cause| Error::io(file, cause))?;
        self.upload_file(name, &open).map_err(|cause| Error::io(name, cause))?;
        fs::remove_file(file).map_err(|cause| Error::io(file, cause))
    }

    fn put_if_absent(&self, name: &Path, bytes: &[u8]) -> io::Result<bool> {
        Ok(self.wait(self.put_new(name, bytes))?)
    }

    fn list(&self, folder: &Path, visit: &mut dyn FnMut(Listed) -> Result<()>) -> Result<()> {
        self.walk(folder, &mut |key, object| visit(Listed { key, size: object.size }))
    }

    fn children(&self, folder: &Path, with_files: bool) -> Result<Vec<OsString>> {
        let mut names = Vec::new();
        self.pages(folder, false, &mut |prefix, page| {
            let files = page.objects.iter().filter(|_| with_files).map(|object| &object.location);
            let keys = page.common_prefixes.iter().chain(files);
            names.extend(keys.filter_map(|key| key.as_ref().strip_prefix(prefix).map(OsString::from)));
            Ok(())
        })?;
        Ok(names)
    }

    fn delete(&self, names: &[PathBuf]) -> io::Result<()> {
        let (cloud, any) = (self.cloud()?, Key::default());
        let keys = names.iter().map(|name| self.key(name)).collect::<Result<Vec<_>, _>>()?;
        let attempt = || async {
            let mut answers = cloud.delete_stream(stream::iter(keys.clone()).map(Ok).boxed());
            while let Some(answer) = answers.next().await {
                if let Err(error) = answer
                    && !matches!(Failure::of(&error, &any), Failure::Missing)
                {
                    return Err(error);
                }
            }
            Ok(())
        };
        let deleted = self.wait(self.session.request(&any, attempt));
        names.iter().for_each(|name| self.forget(name));
        Ok(deleted?)
    }

    fn read_folder(&self, folder: &Path) -> Result<Box<dyn ReadStore>> {
        Ok(Box::new(Prefix { bucket: self.clone(), name: folder.into() }))
    }

    fn write_folder(&self, folder: &Path, staged: &Path) -> Result<Box<dyn WriteStore>> {
        Ok(Box::new(ArrayUpload::new(self, folder, staged)?))
    }

    fn stamp_metadata(&self, name: &Path) -> Stamp {
        self.wait(self.stamp(name)).map(|(stamp, _)| stamp).unwrap_or_default()
    }

    fn stamp_contents(&self, name: &Path, is_interrupted: &dyn Fn() -> bool) -> Result<Stamp> {
        if is_interrupted() {
            return Err(Error::Cancelled);
        }
        let (mut stamp, is_file) = self.wait(self.stamp(name)).map_err(|failure| Error::io(name, failure))?;
        if is_file || !self.can_list() {
            return Ok(stamp);
        }
        let listed = self.walk(name, &mut |key, object| {
            stamp = [stamp, Stamp::of_object(key.as_ref(), object.size, &Version::from(object).tag)].into_iter().sum();
            if is_interrupted() { Err(Error::Cancelled) } else { Ok(()) }
        });
        match listed {
            // Some public buckets can be read and not listed.
            Err(Error::Io { source, .. }) if source.kind() == io::ErrorKind::PermissionDenied => Ok(stamp),
            listed => listed.map(|()| stamp),
        }
    }
}

struct Prefix {
    bucket: Bucket,
    name: PathBuf,
}

impl ReadStore for Prefix {
    fn get(&self, key: &str) -> Result<Option<Object>> {
        let name = self.name.join(key);
        let found = self.bucket.wait(Download::start(&self.bucket, &name));
        Ok(found.map_err(|failure| Error::io(&name, failure))?.map(Download::into_object))
    }

    fn get_for_ranges(&self, key: &str) -> Result<Option<Object>> {
        let name = self.name.join(key);
        let open = || {
            let version = self.bucket.wait(self.bucket.version(&name, false))?;
            version.map(|version| Download::of(&self.bucket, &name, version).map(Download::into_object)).transpose()
        };
        open().map_err(|failure| Error::io(&name, failure))
    }
}
