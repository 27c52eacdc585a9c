//! One pool of HTTP connections for all of a problem's clients.
//!
//! `object_store` would take any 404 for a missing key, and would put a refusal's body, which can repeat a session
//! token, in its message. So an answer that is not a success ends here, as a [`Rejection`].

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{FutureExt, StreamExt, future::BoxFuture};
use object_store::{
    ClientOptions, HeaderValue,
    client::{
        HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
    },
};

/// A request has timed out when nothing has come for this long. One that makes progress may take any time.
pub const READ_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How much of a refusal's body is searched for its code.
const EXPLANATION_BYTES: usize = 4 << 10;

#[derive(Clone, Debug)]
pub struct Transport {
    client: Arc<Mutex<HttpClient>>,
    options: Arc<ClientOptions>,
}

#[derive(Debug, thiserror::Error)]
#[error("the server answered {answer}{}", code.iter().map(|code| format!(" ({code})")).collect::<String>())]
pub struct Rejection {
    pub status: u16,
    /// Such as `403 Forbidden`.
    answer: String,
    /// The store's own word, such as `NoSuchKey`.
    pub code: Option<String>,
    /// Where S3 says that the bucket is.
    pub region: Option<String>,
    /// The path of the request's URL.
    pub path: String,
}

impl Transport {
    pub fn new(read_timeout: Duration) -> Result<Self, String> {
        // It fails only if the program has a provider already, which will do.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but the provider that has needs CMake")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let options = ClientOptions::new()
            .with_user_agent(HeaderValue::from_static(concat!("outcore/", env!("CARGO_PKG_VERSION"))))
            .with_allow_http(true)
            .with_timeout_disabled()
            .with_connect_timeout(CONNECT_TIMEOUT)
            .with_read_timeout(read_timeout);
        let client = ReqwestConnector::default().connect(&options).map_err(|cause| cause.to_string())?;
        Ok(Self { client: Mutex::new(client).into(), options: options.into() })
    }

    /// Closes the idle connections, each of which keeps its buffers.
    pub fn reconnect(&self) {
        if let Ok(client) = ReqwestConnector::default().connect(&self.options) {
            *self.client.lock().expect("no holder panics") = client;
        }
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let path = request.uri().path().to_owned();
        let client = self.client.lock().expect("no holder panics").clone();
        let response = client.execute(request).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let header = |name: &str| word(response.headers().get(name)?.to_str().ok()?);
        let (code, region) = (header("x-ms-error-code"), header("x-amz-bucket-region"));
        let (mut body, mut explanation) = (response.into_body().bytes_stream(), Vec::new());
        while explanation.len() < EXPLANATION_BYTES
            && let Some(piece) = body.next().await
        {
            explanation.extend_from_slice(&piece?);
        }
        let code =
            code.or_else(|| word(String::from_utf8_lossy(&explanation).split_once("<Code>")?.1.split_once('<')?.0));
        let rejection = Rejection { status: status.as_u16(), answer: status.to_string(), code, region, path };
        Err(HttpError::new(HttpErrorKind::Unknown, rejection))
    }
}

/// A server's text, if it is fit for a message.
fn word(text: &str) -> Option<String> {
    (text.len() <= 64 && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')).then(|| text.into())
}

impl HttpService for Transport {
    fn call<'this: 'call, 'call>(
        &'this self,
        request: HttpRequest,
    ) -> BoxFuture<'call, Result<HttpResponse, HttpError>> {
        self.send(request).boxed()
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}
