//! Reads one version of an object. Bodies are streamed into the caller's buffer, and go on where they were cut.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use bytes::{Buf, Bytes};
use futures_util::{TryStreamExt, stream::BoxStream};
use object_store::{Attribute, GetOptions, GetResult, path::Path as Key};

use super::{
    bucket::Bucket,
    cache::{BLOCK_BYTES, Version},
    session::{Failure, if_found},
};
use crate::storage::bytes::{Object, ReadAt};

pub struct Download {
    bucket: Bucket,
    name: PathBuf,
    key: Key,
    pub version: Version,
    /// The answer to the request that found the object, so that reading it in order takes no other.
    whole: Mutex<Option<Body>>,
    /// Web servers answer for a folder with such a page.
    pub is_web_page: bool,
}

/// What is yet to be read of an answer.
struct Body {
    offset: u64,
    received: Bytes,
    rest: BoxStream<'static, object_store::Result<Bytes>>,
}

impl From<GetResult> for Body {
    fn from(answer: GetResult) -> Self {
        Self { offset: answer.range.start, received: Bytes::new(), rest: answer.into_stream() }
    }
}

impl Download {
    pub fn of(bucket: &Bucket, name: &Path, version: Version) -> Result<Self, Failure> {
        let key = bucket.key(name)?;
        Ok(Self {
            bucket: bucket.clone(),
            name: name.into(),
            key,
            version,
            whole: Mutex::default(),
            is_web_page: false,
        })
    }

    /// Asks for all of an object.
    pub async fn start(bucket: &Bucket, name: &Path) -> Result<Option<Self>, Failure> {
        let key = bucket.key(name)?;
        let answer = bucket.session.request(&key, || bucket.objects().get_opts(&key, GetOptions::default())).await;
        let Some(answer) = if_found(answer)? else { return Ok(None) };
        let is_web_page =
            answer.attributes.get(&Attribute::ContentType).is_some_and(|kind| kind.starts_with("text/html"));
        let download = Self::of(bucket, name, Version::from(&answer.meta))?;
        Ok(Some(Self { whole: Mutex::new(Some(answer.into())), is_web_page, ..download }))
    }

    pub fn into_object(self) -> Object {
        Object { path: self.name.clone(), size: self.version.size, bytes: Arc::new(self) }
    }

    pub async fn read(&self, mut offset: u64, mut into: &mut [u8]) -> Result<(), Failure> {
        let session = &self.bucket.session;
        let whole = || self.whole.lock().expect("no holder panics");
        let mut body = whole().take().filter(|body| body.offset == offset);
        let mut failures = 0;
        while !into.is_empty() {
            match self.read_some(&mut body, offset, into).await {
                Ok(length) => {
                    (offset, into) = (offset + length as u64, &mut into[length..]);
                    failures = 0;
                }
                Err(failure) => {
                    body = None;
                    session.back_off(failure, &mut failures).await?;
                }
            }
        }
        if offset < self.version.size {
            *whole() = body;
        }
        Ok(())
    }

    /// Reads at least a byte, with a new request if there is no body or it has ended.
    async fn read_some(&self, body: &mut Option<Body>, offset: u64, into: &mut [u8]) -> Result<usize, Failure> {
        let mut is_new = false;
        loop {
            let open = match body {
                Some(open) => open,
                None => {
                    is_new = true;
                    body.insert(self.request(offset, into.len() as u64).await?)
                }
            };
            if !open.received.is_empty() {
                let length = open.received.len().min(into.len());
                open.received.copy_to_slice(&mut into[..length]);
                open.offset += length as u64;
                return Ok(length);
            }
            match self.bucket.session.attempt(&self.key, open.rest.try_next()).await? {
                Some(bytes) => open.received = bytes,
                None if is_new => return Err(Failure::Transient("the server's answer ended early".into())),
                None => *body = None,
            }
        }
    }

    async fn request(&self, offset: u64, length: u64) -> Result<Body, Failure> {
        // A web server that sends no ranges can still send it all.
        let range = (length < self.version.size).then(|| (offset..offset + length).into());
        let request = self.bucket.objects().get_opts(&self.key, GetOptions { range, ..GetOptions::default() });
        match if_found(self.bucket.session.attempt(&self.key, request).await)? {
            Some(answer) if Version::from(&answer.meta) == self.version => Ok(answer.into()),
            _ => Err(Failure::Changed),
        }
    }

    pub async fn block(&self, number: u64) -> Result<Bytes, Failure> {
        let (cache, id) = (&self.bucket.session.cache, (self.name.clone(), self.version.clone(), number));
        if let Some(block) = cache.block(&id) {
            return Ok(block);
        }
        let start = number * BLOCK_BYTES;
        let mut block = vec![0; BLOCK_BYTES.min(self.version.size - start) as usize];
        self.read(start, &mut block).await?;
        let block = Bytes::from(block);
        cache.keep_block(id, block.clone());
        Ok(block)
    }

    fn check_range(&self, offset: u64, into: &[u8]) -> io::Result<()> {
        if offset.saturating_add(into.len() as u64) <= self.version.size {
            Ok(())
        } else {
            Err(io::ErrorKind::UnexpectedEof.into())
        }
    }
}

impl ReadAt for Download {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        self.check_range(offset, into)?;
        Ok(self.bucket.wait(self.read(offset, into))?)
    }

    fn read_index_at(&self, mut offset: u64, mut into: &mut [u8]) -> io::Result<()> {
        if into.len() as u64 > BLOCK_BYTES / 2 {
            return self.read_at(offset, into);
        }
        self.check_range(offset, into)?;
        while !into.is_empty() {
            let block = self.bucket.wait(self.block(offset / BLOCK_BYTES))?;
            let rest = &block[(offset % BLOCK_BYTES) as usize..];
            let length = rest.len().min(into.len());
            into[..length].copy_from_slice(&rest[..length]);
            (offset, into) = (offset + length as u64, &mut into[length..]);
        }
        Ok(())
    }
}
