//! One case: reused if nothing that it depends on has changed, and otherwise solved and stored.

use std::{
    fs::{self, File},
    io::{self, Read},
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    time::Instant,
};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    details::{self, Details},
    folder::{Folder, digest, digest_of, file_digest, not_ours},
    study::Case,
};
use crate::{
    base::{
        error::{Error, Result},
        output,
    },
    commands::{AnyProblem, kinds},
    input::{Document, FORMAT_VERSION},
    kind::Options,
    report::{Outcome, html, text},
};

/// The status of a case that has no result.
pub const ERROR: &str = "error";
/// How much of an input file is hashed. A change past that is noticed by the file's length and modification time.
const HASHED_BYTES: u64 = 4 << 20;

/// What the summary says of a case.
#[derive(Default, Deserialize, Serialize)]
pub struct Row {
    pub name: String,
    pub kind: String,
    pub status: String,
    pub objective_name: String,
    pub objective: Option<serde_json::Number>,
    pub unit: String,
    pub verdict: String,
    pub seconds: f64,
    pub message: String,
    pub exit_code: u8,
    /// The `scheme.KEY` and `metrics.KEY` cells. A receipt of release 0.1.0 lacks them.
    #[serde(default)]
    pub details: Option<Details>,
}

/// The record of a finished case: what it depended on, which files it wrote, and its row of the summary.
#[derive(Default, Deserialize, Serialize)]
pub struct Receipt {
    version: u64,
    /// The digest of all that the result depends on. An error has none, and so is tried again.
    inputs: Option<String>,
    /// The digest of the result, if that file is ours.
    pub result: Option<String>,
    /// The digest of the page, if that file is ours.
    pub page: Option<String>,
    pub row: Row,
}

impl Receipt {
    pub fn read(folder: &Folder, name: &str) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(folder.state(name))?)?)
    }
}

/// Brings a case's files up to date. Returns its row, and whether it was reused.
pub fn update(case: &Case, folder: &Folder, options: &Options, reports: bool) -> Result<(Row, bool)> {
    let start = Instant::now();
    let [result_path, page_path] = ["json", "html"].map(|extension| folder.case_file(&case.name, extension));
    // Looked for before the receipt is read. Another run stores its receipt before its result, so in the
    // opposite order a result that it wrote in between would seem to be someone else's.
    let [result_existed, page_existed] = [&result_path, &page_path].map(|path| path.symlink_metadata().is_ok());
    let mut earlier = match Receipt::read(folder, &case.name) {
        Ok(receipt) => receipt,
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Receipt::default(),
        // A receipt that a crash has damaged still shows that the case's files are ours.
        Err(_) => Receipt { result: Some(String::new()), page: Some(String::new()), ..Receipt::default() },
    };
    let document = case.document();
    let labels = document.as_ref().map(labels).unwrap_or_default();
    let loaded = catching_panics(|| load(&document?, options));

    let store = |receipt: &Receipt| folder.put(&folder.state(&case.name), json!(receipt).to_string().as_bytes());
    let is_intact = |path: &Path, digest: &Option<String>| digest.is_some() && file_digest(path) == *digest;
    if loaded.as_ref().is_ok_and(|(_, inputs)| earlier.inputs.as_ref() == Some(inputs))
        && is_intact(&result_path, &earlier.result)
        && (!reports || is_intact(&page_path, &earlier.page))
    {
        if earlier.row.details.is_none() {
            let stored = fs::read(&result_path).and_then(|result| Ok(serde_json::from_slice(&result)?));
            let stored: Value = stored.map_err(|cause| Error::io(&result_path, cause))?;
            earlier.row.details = Some(details::of(&stored["scheme"], &stored["metrics"]));
            store(&earlier)?;
        }
        return Ok((earlier.row, true));
    }

    let page_is_ours = earlier.page.is_some() || folder.wrote_page(&case.name);
    let in_the_way = if result_existed && earlier.result.is_none() {
        Some(&result_path)
    } else {
        (reports && page_existed && !page_is_ours).then_some(&page_path)
    };
    if let Some(path) = in_the_way {
        let receipt = Receipt { inputs: None, row: labels.failed(&not_ours(path)), ..earlier };
        return store(&receipt).map(|()| (receipt.row, false));
    }

    let options = Options { timeline_marks: reports.then_some(html::TIMELINE_MARKS), ..options.clone() };
    let (inputs, row, result, page) =
        match loaded.and_then(|(problem, inputs)| Ok((catching_panics(|| problem.solve(&options))?, inputs))) {
            Ok((outcome, inputs)) => {
                (Some(inputs), Row::of(&outcome), output::json(&outcome), reports.then(|| html::outcome(&outcome)))
            }
            Err(error) => {
                let result =
                    output::json(&json!({"version": FORMAT_VERSION, "status": ERROR, "message": error.to_string()}));
                (None, labels.failed(&error), result, None)
            }
        };
    if page_is_ours && page.is_none() {
        // The old page would describe a result that is about to be replaced.
        fs::remove_file(&page_path).ok();
    }
    let receipt = Receipt {
        version: FORMAT_VERSION,
        inputs,
        result: Some(digest(result.as_bytes())),
        page: page.as_ref().map(|page| digest(page.as_bytes())),
        row: Row { seconds: start.elapsed().as_secs_f64(), ..row },
    };
    store(&receipt)?;
    folder.put(&result_path, result.as_bytes())?;
    page.iter().try_for_each(|page| folder.put_page(&case.name, page.as_bytes()))?;
    Ok((receipt.row, false))
}

/// Turns a panic into an error, so that the other cases go on.
fn catching_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}

/// The problem, and the digest of all that its result depends on.
fn load(document: &Document, options: &Options) -> Result<(Box<dyn AnyProblem>, String)> {
    let problem = kinds::load(document)?;
    let files: Vec<_> =
        document.named_files().iter().flat_map(|path| parts(path)).map(|path| fingerprint(&path)).try_collect()?;
    #[cfg(feature = "arrays")]
    let files = [files, remote_stamps(document, &*problem)].concat();
    let Options { engine, time_limit, max_steps, seed, max_events, .. } = options;
    let flags = json!([engine, time_limit, max_steps, seed, max_events]);
    let inputs = json!([env!("CARGO_PKG_VERSION"), problem.subject().resolved, files, flags]);
    Ok((problem, digest(inputs.to_string().as_bytes())))
}

/// The state of the metadata of each input that is in an object store.
#[cfg(feature = "arrays")]
fn remote_stamps(document: &Document, problem: &dyn AnyProblem) -> Vec<Value> {
    let alone = document.clients.get().and_then(|_| problem.arrays());
    let arrays = alone.as_ref().or(problem.job().map(|job| &job.arrays));
    let jobs = arrays.into_iter().flat_map(|arrays| arrays.jobs());
    jobs.flat_map(|job| job.remote_stamps()).map(|stamp| format!("{stamp:?}").into()).collect()
}

/// The files to hash for an input: the file itself, or the metadata of a Zarr array, whose chunks planning never reads.
fn parts(path: &Path) -> Vec<PathBuf> {
    let metadata = ["zarr.json", ".zarray", ".zattrs"].map(|name| path.join(name));
    [path.to_owned()].into_iter().chain(metadata).filter(|path| path.is_file()).collect()
}

fn fingerprint(path: &Path) -> Result<Value> {
    let read = || {
        let file = File::open(path)?;
        let found = file.metadata()?;
        let modified = (found.len() > HASHED_BYTES).then_some(format!("{:?}", found.modified()?));
        io::Result::Ok(json!([found.len(), modified, digest_of(file.take(HASHED_BYTES))?]))
    };
    read().map_err(|cause| Error::io(path, cause))
}

/// A row with only the name and the kind, which can be read even if the problem is invalid.
fn labels(document: &Document) -> Row {
    let [name, kind] =
        ["name", "kind"].map(|key| document.raw(key).and_then(|text| text.as_str()).unwrap_or_default().to_owned());
    Row { name, kind, ..Row::default() }
}

impl Row {
    fn of(outcome: &Outcome) -> Self {
        let verification = outcome.verification.as_ref();
        let reason = outcome.reasons.first().map(|reason| format!("{}: {}", reason.rule, reason.message));
        let unproved = outcome.proved_by.is_empty().then(|| text::headline(outcome));
        Self {
            name: outcome.subject.name.clone().unwrap_or_default(),
            kind: outcome.subject.kind.into(),
            status: text::name(&outcome.status),
            objective_name: outcome.objective.name.into(),
            objective: outcome
                .objective
                .value
                .as_ref()
                .and_then(|value| crate::base::exact::json(value).as_number().cloned()),
            unit: outcome.objective.unit.into(),
            verdict: verification.map(|verification| text::name(&verification.verdict)).unwrap_or_default(),
            seconds: 0.0,
            details: Some(details::of(&outcome.scheme, &json!(outcome.claim.metrics))),
            message: reason
                .or(unproved)
                .or(verification.and_then(|verification| verification.reason.clone()))
                .unwrap_or_default(),
            // An infeasible case does not make the batch fail.
            exit_code: if outcome.exit_code() == 1 { 0 } else { outcome.exit_code() },
        }
    }

    fn failed(self, error: &Error) -> Self {
        Self { status: ERROR.into(), message: error.to_string(), exit_code: error.exit_code(), ..self }
    }
}
