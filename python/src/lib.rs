//! The extension module. It passes JSON and bytes between the package and the engine, and decides nothing.

mod allocator;
mod callbacks;

use std::{
    ffi::OsString,
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use callbacks::{Callback, Session};
use outcore::{
    Error, Options, Progress,
    embed::{self, Call, Function, Reply, Supplied},
};
use pyo3::prelude::*;

/// How often signals are looked for and progress is shown.
const POLL: Duration = Duration::from_millis(40);

/// The key that some arrays stand at, their listing, their files, and the function that reads them.
type Arrays = (String, String, Vec<PathBuf>, Py<PyAny>);

/// Makes one call, with the interpreter's lock released. Returns the result as JSON, text and HTML, and its output.
#[pyfunction]
fn call(
    py: Python,
    request: &str,
    arrays: Vec<Arrays>,
    prepare: Option<Py<PyAny>>,
    show: &Bound<PyAny>,
) -> PyResult<(String, String, String, Option<OsString>)> {
    let (cancel, session) = (Arc::new(AtomicBool::new(false)), Session::new(py)?);
    let supplied = arrays.into_iter().map(|(key, listing, files, read)| Supplied {
        key,
        listing,
        files,
        owner: Arc::new(Callback::new(read, &session)),
    });
    let function = prepare.map(|prepare| Arc::new(Callback::new(prepare, &session)) as Arc<dyn Function>);
    let call = Call::new(request, supplied.collect(), function).map_err(|error| exception(py, &error))?;

    let latest = Arc::new(Mutex::new(None));
    let mut options = Options::default();
    options.cancel_on(cancel.clone());
    let listener = latest.clone();
    options.on_progress(move |progress| *listener.lock().expect("no holder panics") = Some(progress));

    let show = show.as_unbound();
    let tick = |py: Python| {
        let progress = *latest.lock().expect("no holder panics");
        py.check_signals()?;
        show.call1(py, activity(progress)).map(drop)
    };
    let reply = py.detach(|| {
        call.make(options, |has_ended| {
            while !has_ended(POLL) {
                if let Err(error) = Python::attach(tick) {
                    session.keep(error);
                    return cancel.store(true, Ordering::Relaxed);
                }
            }
        })
    });
    session.end()?;
    let Reply { json, text, html, output } = reply.map_err(|error| exception(py, &error))?;
    Ok((json, text, html, output))
}

/// What is going on, and for a run the share that is done.
fn activity(progress: Option<Progress>) -> (&'static str, Option<f64>) {
    match progress {
        Some(Progress::Run { done, .. }) => ("running", Some(done)),
        Some(Progress::Replay) => ("replaying", None),
        _ => ("searching", None),
    }
}

fn exception(py: Python, error: &Error) -> PyErr {
    let (kind, errno) = match error {
        Error::Input(_) => ("input", None),
        Error::Io { source, .. } => ("stopped", source.raw_os_error()),
        Error::Stopped(_) | Error::Cancelled => ("stopped", None),
        _ => ("bug", None),
    };
    let arguments = (kind, error.to_string(), errno);
    let made = py.import("outcore._errors").and_then(|errors| errors.call_method1("from_engine", arguments));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

/// The whole of the `outcore` command. Returns its exit code.
#[pyfunction]
fn command_line(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| embed::command_line_in_host(arguments))
}

/// This host's cores, and the default cap in bytes.
#[pyfunction]
fn host() -> (usize, u64) {
    embed::host()
}

#[pymodule]
fn _outcore(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(host, module)?)?;
    module.add_function(wrap_pyfunction!(call, module)?)?;
    module.add_function(wrap_pyfunction!(command_line, module)?)
}
