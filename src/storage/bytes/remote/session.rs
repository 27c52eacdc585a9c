//! What all of a problem's requests share: the threads that serve the connections, and the rule for trying again.

use std::{
    error::Error,
    io,
    pin::pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use object_store::path::Path as Key;
use tokio::{
    runtime::{self, Runtime},
    sync::{OwnedSemaphorePermit, Semaphore},
    time,
};

use super::{
    cache::Cache,
    transport::{Rejection, Transport},
};
use crate::base::{memory, secrets::without_secrets, threads};

const MOST_THREADS: usize = 4;
/// The pauses between attempts start at about this, and double. All of them come to 6 to 13 seconds.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const ATTEMPTS: u32 = 8;
/// A 401 or 403 is seldom transient, and some stores answer so for each name that they do not have.
const ATTEMPTS_IF_REFUSED: u32 = 3;
/// After an interrupt a request still has this long, so that a store which answers can be cleaned up.
const GRACE: Duration = Duration::from_secs(2);

pub struct Session {
    /// Taken only when it is dropped.
    runtime: Option<Runtime>,
    pub transport: Transport,
    pub cache: Cache,
    run: Mutex<RunState>,
    /// Whether the last request to end ran out of attempts. If so, the next gets only one.
    is_down: AtomicBool,
}

struct RunState {
    interrupt: Arc<AtomicBool>,
    /// Each upload holds one of these, and a copy of its bytes.
    uploads: Arc<Semaphore>,
    in_flight: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("there is no such object")]
    Missing,
    #[error("the object exists")]
    Exists,
    #[error("the object was changed while it was read")]
    Changed,
    #[error("{0}; check the keys in the environment, and `storage`")]
    Refused(String),
    /// Another attempt may succeed.
    #[error("{0}")]
    Transient(String),
    #[error("{0}")]
    Permanent(String),
}

impl Failure {
    /// Of a request for `key`.
    pub fn of(error: &object_store::Error, key: &Key) -> Self {
        let causes = || std::iter::successors(Some(error as &dyn Error), |&cause| cause.source());
        let Some(rejection) = causes().find_map(|cause| cause.downcast_ref::<Rejection>()) else {
            let why = without_secrets(&causes().last().expect("it starts with the error").to_string());
            return match error {
                object_store::Error::NotSupported { .. } => Self::Permanent("the server does not send ranges".into()),
                _ => Self::Transient(why),
            };
        };
        // Otherwise it was a request for credentials.
        let is_own = Key::from_url_path(&rejection.path).is_ok_and(|path| path.as_ref().ends_with(key.as_ref()));
        match (rejection.status, rejection.code.as_deref(), &rejection.region) {
            (404, None | Some("NoSuchKey" | "BlobNotFound"), _) if is_own => Self::Missing,
            (304 | 412, ..) | (409, Some("BlobAlreadyExists"), _) => Self::Exists,
            (416, ..) => Self::Changed,
            (401 | 403, ..) => Self::Refused(rejection.to_string()),
            (408 | 409 | 429 | 500.., ..) | (400, Some("RequestTimeout"), _) => Self::Transient(rejection.to_string()),
            (301 | 400, _, Some(region)) => {
                Self::Permanent(format!("{rejection}; set `storage: {{region: {region}}}`"))
            }
            _ => Self::Permanent(rejection.to_string()),
        }
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        let kind = match failure {
            Failure::Missing => io::ErrorKind::NotFound,
            Failure::Refused(_) => io::ErrorKind::PermissionDenied,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, failure)
    }
}

pub fn if_found<T>(result: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match result {
        Err(Failure::Missing) => Ok(None),
        other => other.map(Some),
    }
}

impl Session {
    pub fn new(interrupt: Arc<AtomicBool>, read_timeout: Duration) -> Result<Self, String> {
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(threads::host_cores().min(MOST_THREADS))
            .max_blocking_threads(MOST_THREADS)
            .enable_all()
            .build();
        Ok(Self {
            runtime: Some(runtime.map_err(|cause| cause.to_string())?),
            transport: Transport::new(read_timeout)?,
            cache: Cache::default(),
            run: Mutex::new(RunState { interrupt, uploads: Semaphore::new(1).into(), in_flight: 1 }),
            is_down: AtomicBool::new(false),
        })
    }

    pub fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("held until dropped")
    }

    pub fn start_run(&self, interrupt: Arc<AtomicBool>, in_flight: usize) {
        let mut run = self.run.lock().expect("no holder panics");
        // A dataset's next array may have given that memory to its buffers.
        if in_flight < run.in_flight {
            self.transport.reconnect();
            memory::release_freed();
        }
        *run = RunState { interrupt, uploads: Semaphore::new(in_flight).into(), in_flight };
    }

    /// Waits until another upload may be in flight.
    pub async fn upload_permit(&self) -> OwnedSemaphorePermit {
        let uploads = self.run.lock().expect("no holder panics").uploads.clone();
        uploads.acquire_owned().await.expect("it is never closed")
    }

    fn is_interrupted(&self) -> bool {
        self.run.lock().expect("no holder panics").interrupt.load(Ordering::Relaxed)
    }

    /// Makes a request for `key`, as often as it takes.
    pub async fn request<T, F>(&self, key: &Key, mut attempt: impl FnMut() -> F) -> Result<T, Failure>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let mut failures = 0;
        loop {
            match self.attempt(key, attempt()).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => self.back_off(failure, &mut failures).await?,
            }
        }
    }

    pub async fn attempt<T>(
        &self,
        key: &Key,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T, Failure> {
        let answer = self.unless_interrupted(request).await?.map_err(|error| Failure::of(&error, key));
        if !matches!(answer, Err(Failure::Transient(_))) {
            self.is_down.store(false, Ordering::Relaxed);
        }
        answer
    }

    /// Counts a failure, and waits before the next attempt. Returns the failure if there is to be none.
    pub async fn back_off(&self, failure: Failure, failures: &mut u32) -> Result<(), Failure> {
        *failures += 1;
        match failure {
            _ if self.is_interrupted() => return Err(failure),
            Failure::Refused(_) if *failures < ATTEMPTS_IF_REFUSED => {}
            Failure::Transient(_) if *failures < ATTEMPTS && !self.is_down.load(Ordering::Relaxed) => {}
            Failure::Transient(why) => {
                self.is_down.store(true, Ordering::Relaxed);
                return Err(Failure::Permanent(format!("{why}, and trying again did not help")));
            }
            _ => return Err(failure),
        }
        // Jitter keeps many requests from being retried at once.
        let pause = (FIRST_PAUSE * (1 << (*failures - 1))).mul_f64(0.5 + fastrand::f64() / 2.0);
        self.unless_interrupted(time::sleep(pause)).await
    }

    async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let mut work = pin!(work);
        loop {
            match time::timeout(GRACE, &mut work).await {
                Ok(done) => return Ok(done),
                Err(_) if self.is_interrupted() => return Err(Failure::Permanent("interrupted".into())),
                Err(_) => {}
            }
        }
    }
}

impl Drop for Session {
    /// Without waiting, which one of the runtime's own threads may not do.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader, Write},
        net::TcpListener,
    };

    use object_store::ObjectStoreExt;

    use super::{super::connect, *};
    use crate::storage::{StoreSettings, Url};

    #[test]
    fn a_request_that_times_out_is_made_again() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap().to_string();
        std::thread::spawn(move || {
            let _unanswered = listener.accept().unwrap();
            for mut connection in listener.incoming().flatten() {
                BufReader::new(&connection).lines().map_while(Result::ok).find(String::is_empty);
                connection.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 7\r\n\r\n").ok();
            }
        });
        let session = Session::new(Arc::default(), Duration::from_millis(300)).unwrap();
        let (url, key) = (Url { scheme: "http", bucket: &host, key: "", query: "" }, Key::from("a"));
        let server =
            connect::server(&url, &StoreSettings::default(), &connect::Environment::of_process(), &session.transport);
        let Ok(connect::Server::Web(server)) = server else { panic!("it is a web server") };
        assert_eq!(session.runtime().block_on(session.request(&key, || server.head(&key))).unwrap().size, 7);
    }
}
