//! Writes objects, in memory that is bounded by the session's permits: each covers [`UPLOAD_BYTES`] at most.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use futures_util::{TryStreamExt, stream};
use object_store::{MultipartId, PutMode, PutPayload, multipart::PartId, path::Path as Key};
use tokio::sync::RwLock;

use super::{bucket::Bucket, download::Download, session::Failure};
use crate::{
    base::error::{Error, Result},
    storage::bytes::{Growing, UPLOAD_BYTES, WriteAt, WriteStore, local::Folder},
};

/// S3's limit.
const MOST_PARTS: u64 = 10_000;

impl Bucket {
    async fn put_payload(&self, name: &Path, payload: PutPayload) -> Result<(), Failure> {
        let (cloud, key) = (self.cloud()?, self.key(name)?);
        let put = self.session.request(&key, || cloud.put_opts(&key, payload.clone(), PutMode::Overwrite.into())).await;
        self.session.cache.forget(name);
        put.map(drop)
    }

    pub(super) async fn put_new(&self, name: &Path, bytes: &[u8]) -> Result<bool, Failure> {
        let (cloud, key, payload) = (self.cloud()?, self.key(name)?, PutPayload::from(bytes.to_vec()));
        let mut attempts = 0;
        let attempt = || {
            attempts += 1;
            cloud.put_opts(&key, payload.clone(), PutMode::Create.into())
        };
        let put = self.session.request(&key, attempt).await;
        self.session.cache.forget(name);
        match put {
            Ok(_) => Ok(true),
            // An earlier attempt may have got through, and only its answer been lost.
            Err(Failure::Exists) => {
                Ok(attempts > 1 && self.read_whole(name).await?.is_some_and(|found| found == bytes))
            }
            Err(failure) => Err(failure),
        }
    }

    pub(super) async fn read_whole(&self, name: &Path) -> Result<Option<Vec<u8>>, Failure> {
        let Some(download) = Download::start(self, name).await? else { return Ok(None) };
        let mut bytes = vec![0; download.version.size as usize];
        download.read(0, &mut bytes).await.map(|()| Some(bytes))
    }

    /// Stores an object of any size, which appears in one step.
    pub(super) async fn upload(&self, name: &Path, size: u64, from: &mut dyn Read) -> io::Result<()> {
        if size <= UPLOAD_BYTES {
            let _permit = self.session.upload_permit().await;
            return Ok(self.put_payload(name, read_payload(from, size)?).await?);
        } else if size > MOST_PARTS * UPLOAD_BYTES {
            return Err(io::Error::other("an object in a store is past the limit of 78 GiB"));
        }
        let (cloud, key) = (self.cloud()?, self.key(name)?);
        let id = self.session.request(&key, || cloud.create_multipart(&key)).await?;
        let uploaded = async {
            let parts = self.upload_parts(&key, &id, size, from).await?;
            Ok(self.session.request(&key, || cloud.complete_multipart(&key, &id, parts.clone())).await?)
        };
        let uploaded: io::Result<_> = uploaded.await;
        if uploaded.is_err() {
            // The parts would otherwise be kept, unseen and paid for.
            self.session.attempt(&key, cloud.abort_multipart(&key, &id)).await.ok();
        }
        self.session.cache.forget(name);
        uploaded.map(drop)
    }

    async fn upload_parts(
        &self,
        key: &Key,
        id: &MultipartId,
        size: u64,
        from: &mut dyn Read,
    ) -> io::Result<Vec<PartId>> {
        let cloud = self.cloud()?;
        let parts = stream::try_unfold((0, from), |(number, from)| async move {
            let Some(left) = size.checked_sub(number * UPLOAD_BYTES).filter(|&left| left > 0) else { return Ok(None) };
            let permit = self.session.upload_permit().await;
            let payload = read_payload(from, left.min(UPLOAD_BYTES))?;
            let put = async move {
                let part =
                    self.session.request(key, || cloud.put_part(key, id, number as usize, payload.clone())).await;
                drop((payload, permit));
                io::Result::Ok(part?)
            };
            io::Result::Ok(Some((put, (number + 1, from))))
        });
        parts.try_buffered(MOST_PARTS as usize).try_collect().await
    }
}

fn read_payload(from: &mut dyn Read, size: u64) -> io::Result<PutPayload> {
    let mut bytes = vec![0; size as usize];
    from.read_exact(&mut bytes).map(|()| bytes.into())
}

/// An array on its way to a bucket. Chunks go to their places at once, and the rest waits in a local folder.
///
/// A put returns as soon as it has its copy of the bytes, so that neither a thread nor a buffer waits for the answer.
pub struct ArrayUpload {
    bucket: Bucket,
    name: PathBuf,
    staged: Folder,
    staged_path: PathBuf,
    /// Each put that is under way holds it for reading.
    under_way: Arc<RwLock<()>>,
    /// Of the first put that failed, with its object's name.
    failure: Arc<OnceLock<(PathBuf, String)>>,
    objects: AtomicU64,
    bytes: AtomicU64,
}

impl ArrayUpload {
    pub fn new(bucket: &Bucket, name: &Path, staged: &Path) -> Result<Self> {
        Ok(Self {
            bucket: bucket.clone(),
            name: name.into(),
            staged: Folder::create(staged)?,
            staged_path: staged.into(),
            under_way: Arc::default(),
            failure: Arc::default(),
            objects: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
        })
    }

    fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |(name, why)| Err(Error::io(name, io::Error::other(why.clone()))))
    }

    fn count(&self, size: u64) {
        self.objects.fetch_add(1, Ordering::Relaxed);
        self.bytes.fetch_add(size, Ordering::Relaxed);
    }

    /// `bytes` is called once there is room for them.
    fn start_put(&self, key: &str, bytes: impl FnOnce() -> io::Result<Vec<u8>>) -> Result<()> {
        let (bucket, name, failure) = (self.bucket.clone(), self.name.join(key), self.failure.clone());
        let permit = bucket.wait(bucket.session.upload_permit());
        self.check()?;
        let bytes = bytes().map_err(|cause| Error::io(&name, cause))?;
        self.count(bytes.len() as u64);
        let under_way = bucket.wait(self.under_way.clone().read_owned());
        self.bucket.session.runtime().spawn(async move {
            if let Err(why) = bucket.put_payload(&name, bytes.into()).await {
                failure.get_or_init(|| (name, why.to_string()));
            }
            drop((permit, under_way));
        });
        Ok(())
    }
}

impl WriteStore for ArrayUpload {
    fn put(&self, key: &str, mut bytes: &[u8]) -> Result<()> {
        let (name, size) = (self.name.join(key), bytes.len() as u64);
        if size <= UPLOAD_BYTES {
            return self.start_put(key, || Ok(bytes.to_vec()));
        }
        self.count(size);
        self.bucket.wait(self.bucket.upload(&name, size, &mut bytes)).map_err(|cause| Error::io(&name, cause))
    }

    fn put_metadata(&self, key: &str, bytes: &[u8]) -> Result<()> {
        self.staged.put(key, bytes)
    }

    fn put_in_parts(&self, key: &str, size: u64, fill: &mut dyn FnMut(&dyn WriteAt) -> io::Result<()>) -> Result<()> {
        if size > UPLOAD_BYTES {
            self.staged.put_in_parts(key, size, fill)?;
            return self.close(key);
        }
        self.start_put(key, || {
            let bytes = InMemory(Mutex::new(vec![0; size as usize]));
            fill(&bytes).map(|()| bytes.0.into_inner().expect("no holder panics"))
        })
    }

    fn open_growing(&self, key: &str) -> Result<(PathBuf, Arc<dyn Growing>)> {
        self.staged.open_growing(key)
    }

    fn close(&self, key: &str) -> Result<()> {
        let (path, name) = (self.staged_path.join(key), self.name.join(key));
        let local = |cause| Error::io(&path, cause);
        let mut file = File::open(&path).map_err(local)?;
        let size = file.metadata().map_err(local)?.len();
        fs::remove_file(&path).map_err(local)?;
        if size <= UPLOAD_BYTES {
            return self.start_put(key, || {
                let mut bytes = Vec::with_capacity(size as usize);
                file.read_to_end(&mut bytes).map(|_| bytes)
            });
        }
        self.count(size);
        self.bucket.wait(self.bucket.upload(&name, size, &mut file)).map_err(|cause| Error::io(&name, cause))
    }

    fn list(&self, visit: &mut dyn FnMut(&str, u64)) -> Result<()> {
        self.staged.list(visit)
    }

    fn sent(&self) -> (u64, u64) {
        (self.objects.load(Ordering::Relaxed), self.bytes.load(Ordering::Relaxed))
    }

    fn flush(&self) -> Result<()> {
        drop(self.bucket.wait(self.under_way.write()));
        self.check()
    }

    fn sync(&self) -> Result<()> {
        self.flush()
    }
}

impl Drop for ArrayUpload {
    /// No put may land after a failed run has cleared its prefix.
    fn drop(&mut self) {
        self.flush().ok();
    }
}

struct InMemory(Mutex<Vec<u8>>);

impl WriteAt for InMemory {
    fn write_at(&self, offset: u64, from: &[u8]) -> io::Result<()> {
        self.0.lock().expect("no holder panics")[offset as usize..][..from.len()].copy_from_slice(from);
        Ok(())
    }
}
