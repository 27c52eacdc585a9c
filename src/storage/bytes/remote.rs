//! Object stores and web servers, through the `object_store` crate.
//!
//! | File | Job |
//! |---|---|
//! | [`connect`] | each cloud's client, and where its credentials come from |
//! | [`transport`] | HTTP, and what is kept of an answer that is not a success |
//! | [`session`] | the threads, the retries and the room for uploads that all of a problem's requests share |
//! | [`bucket`] | the [`Store`](super::Store) |
//! | [`download`], [`upload`] | the bytes of one object |
//! | [`cache`] | what is remembered of metadata |

mod bucket;
mod cache;
mod connect;
mod download;
mod session;
mod transport;
mod upload;

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex, atomic::AtomicBool},
};

use bucket::Bucket;
use session::Session;

use crate::storage::{Location, StoreSettings, Url};

/// The clients of one problem. Nothing is shared between problems, so a process may fork between them.
pub struct Clients {
    session: Arc<Session>,
    /// By their roots, queries and settings.
    buckets: Mutex<HashMap<(String, String, StoreSettings), Bucket>>,
}

impl Clients {
    pub fn new(interrupt: Arc<AtomicBool>) -> Result<Self, String> {
        Ok(Self { session: Session::new(interrupt, transport::READ_TIMEOUT)?.into(), buckets: Mutex::default() })
    }

    /// Makes no request.
    pub fn locate(&self, url: &Url, settings: &StoreSettings) -> Result<Location, String> {
        use object_store::path::Path as Key;

        let root = format!("{}://{}", url.scheme, url.bucket);
        let key = if url.is_web() { Key::from_url_path(url.key) } else { Key::parse(url.key) };
        let name = Path::new(&root).join(key.map_err(|cause| cause.to_string())?.as_ref());

        let mut buckets = self.buckets.lock().expect("no holder panics");
        let identity = (root.clone(), url.query.into(), settings.clone());
        if !buckets.contains_key(&identity) {
            let server = connect::server(url, settings, &connect::Environment::of_process(), &self.session.transport)?;
            buckets.insert(identity.clone(), Bucket::new(root.into(), server, self.session.clone()));
        }
        Ok(Location::remote(name, Arc::new(buckets[&identity].clone())))
    }
}
