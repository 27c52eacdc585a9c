//! A whole dataset as one problem: a problem for each of its arrays, run one after another into one Zarr group.
//!
//! [`WholeDataset`] is a kind itself, so every command works on it as on any other. Times and bytes add up, and memory
//! and scratch are the largest of any array's.

mod fields;
mod load;
mod roles;
mod selection;

use indexmap::IndexMap;
use itertools::Itertools;
pub use load::{open_input, schema};
use serde::{Deserialize, Serialize};

use super::jobs;
use crate::{
    arrays::{
        self, ArrayJob, ArrayKind, DatasetKind, Divisible, Runnable,
        execute::group::{GroupOutput, Member, merge_notes},
        replay::SIMULATED,
    },
    base::{
        budget::Budget,
        error::Result,
        exact::{Exact, PICOS_PER_SECOND, approx, whole},
        format,
        metrics::{Claim, Metrics},
    },
    engine::{Answer, Reason},
    input::{Choice, Document},
    kind::{Caps, Execution, Kind, MemoryCapped, Objective, RunOptions, Verified},
    kinds::rechunk,
    report::{Figure, Line, Plot},
    sim::{Halt, Log},
};

const SUMMED: [&str; 5] = ["time_seconds", "bytes_read", "bytes_written", "requests", "passes"];
const LARGEST: [&str; 2] = ["peak_memory_bytes", "scratch_bytes"];
/// The most arrays that a summary, a picture or a list of reasons shows.
const SHOWN: usize = 8;

type Copy = rechunk::Problem;

#[derive(Clone)]
pub struct WholeDataset<K> {
    /// The variables that the kind works on, and those that are carried along.
    arrays: IndexMap<String, K>,
    copies: IndexMap<String, Copy>,
    output: GroupOutput,
    resolved: serde_json::Value,
    notes: Vec<String>,
    host_fields: Option<serde_json::Value>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields, bound(deserialize = "S: Deserialize<'de>"))]
pub struct Scheme<S> {
    arrays: IndexMap<String, S>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    copies: IndexMap<String, <Copy as Kind>::Scheme>,
}

/// One array's problem with its scheme, whatever its kind.
trait Planned {
    fn claim(&self) -> Claim;
    fn replay(&self, log: &mut Log) -> Result<Metrics, Halt>;
    fn admit(&self, document: &Document) -> Result<()>;
    fn headline(&self) -> String;
}

impl<K: Kind> Planned for (&K, &K::Scheme) {
    fn claim(&self) -> Claim {
        self.0.claim(self.1)
    }

    fn replay(&self, log: &mut Log) -> Result<Metrics, Halt> {
        self.0.replay(self.1, log)
    }

    fn admit(&self, document: &Document) -> Result<()> {
        self.0.admit(self.1, document)
    }

    fn headline(&self) -> String {
        self.0.describe(self.1, &Metrics::default()).into_iter().map(|line| line.text).take(2).join("; ")
    }
}

impl<K: DatasetKind> WholeDataset<K> {
    fn planned<'a>(&'a self, scheme: &'a Scheme<K::Scheme>) -> Vec<(&'a str, Box<dyn Planned + 'a>)> {
        let mut all = Vec::<(&str, Box<dyn Planned>)>::new();
        for (name, problem) in &self.arrays {
            all.push((name, Box::new((problem, &scheme.arrays[name]))));
        }
        for (name, problem) in &self.copies {
            all.push((name, Box::new((problem, &scheme.copies[name]))));
        }
        all
    }

    pub fn arrays(&self) -> jobs::Arrays {
        fn member<K: Divisible>(list: &str, (name, problem): (&String, &K)) -> jobs::Member {
            jobs::Member { keys: vec![list.into(), name.clone()], array: Box::new(problem.clone()) }
        }
        let own = self.arrays.iter().map(|array| member("arrays", array));
        let members = own.chain(self.copies.iter().map(|array| member("copies", array)));
        jobs::Arrays::new(self, members.collect(), Some(self.output.clone()))
    }

    fn jobs(&self) -> Vec<&ArrayJob> {
        self.arrays.values().map(K::job).chain(self.copies.values().map(Copy::job)).collect()
    }

    /// The arrays that write the most, first.
    fn largest(&self) -> Vec<(&str, u64)> {
        let sizes = self.arrays.keys().chain(self.copies.keys()).zip(self.jobs());
        let sizes = sizes.map(|(name, job)| (name.as_str(), job.output.layout.bytes()));
        sizes.sorted_by_key(|&(_, bytes)| std::cmp::Reverse(bytes)).take(SHOWN).collect()
    }
}

/// What the searches of the arrays add up to.
#[derive(Default)]
struct Searches {
    bound: Exact,
    is_unproved: bool,
    is_unknown: bool,
    reasons: Vec<Reason>,
}

impl Searches {
    fn of<K: Kind>(&mut self, problems: &IndexMap<String, K>, budget: &Budget) -> Result<IndexMap<String, K::Scheme>> {
        let mut schemes = IndexMap::new();
        for (name, problem) in problems {
            match problem.search(budget)? {
                Answer::Optimal(scheme) => {
                    self.bound += problem.claimed_objective(&scheme);
                    schemes.insert(name.clone(), scheme);
                }
                Answer::Feasible { scheme, bound } => {
                    self.bound += bound;
                    self.is_unproved = true;
                    schemes.insert(name.clone(), scheme);
                }
                Answer::Infeasible(reasons) => {
                    self.reasons.extend(reasons.into_iter().map(|reason| about(name, reason)))
                }
                Answer::Unknown => self.is_unknown = true,
            }
        }
        Ok(schemes)
    }
}

fn about(array: &str, reason: Reason) -> Reason {
    Reason { message: format!("`{array}`: {}", reason.message), ..reason }
}

impl<K: DatasetKind> Kind for WholeDataset<K> {
    const NAME: &'static str = K::NAME;
    const STARTER: &'static str = K::STARTER;

    type Fields = K::Fields;
    type Machine = K::Machine;
    type Scheme = Scheme<K::Scheme>;

    fn load(document: &Document) -> Result<Self> {
        Self::read(document)
    }

    fn resolved(&self) -> serde_json::Value {
        self.resolved.clone()
    }

    fn objective(&self) -> Objective {
        arrays::OBJECTIVE
    }

    fn family(&self) -> String {
        let families = self.arrays.values().map(K::family).chain(self.copies.values().map(Copy::family));
        format!("One array after another, each the best of its own family. {}", families.unique().join(" "))
    }

    fn notes(&self) -> Vec<String> {
        let own = self.arrays.iter().map(|(name, problem)| (name, problem.notes()));
        let each = own.chain(self.copies.iter().map(|(name, problem)| (name, problem.notes())));
        let each = each.flat_map(|(name, notes)| notes.into_iter().map(|note| (name.as_str(), note)));
        [self.notes.clone(), merge_notes(each)].concat()
    }

    fn host_fields(&self) -> Option<serde_json::Value> {
        self.host_fields.clone()
    }

    fn choices(&self) -> Vec<Choice> {
        let own = self.arrays.iter().map(|(name, problem)| ("arrays", name, problem.choices()));
        let each = own.chain(self.copies.iter().map(|(name, problem)| ("copies", name, problem.choices())));
        let mut all = Vec::new();
        for (list, name, choices) in each {
            all.extend(choices.into_iter().map(|choice| Choice { part: vec![list.into(), name.clone()], ..choice }));
        }
        all
    }

    fn search(&self, budget: &Budget) -> Result<Answer<Self::Scheme>> {
        let mut searches = Searches::default();
        let scheme = Scheme { arrays: searches.of(&self.arrays, budget)?, copies: searches.of(&self.copies, budget)? };
        let Searches { bound, is_unproved, is_unknown, mut reasons } = searches;
        // The largest need comes first, since it is the one that is enough for all.
        reasons.sort_by_key(|reason| std::cmp::Reverse(reason.need.as_ref().and_then(|need| need.as_u128())));
        reasons.truncate(SHOWN);
        Ok(if !reasons.is_empty() {
            Answer::Infeasible(reasons)
        } else if is_unknown {
            Answer::Unknown
        } else if is_unproved {
            Answer::Feasible { scheme, bound }
        } else {
            Answer::Optimal(scheme)
        })
    }

    fn claim(&self, scheme: &Self::Scheme) -> Claim {
        let claims = self.planned(scheme).iter().map(|(_, array)| array.claim()).collect_vec();
        let each = |metric| claims.iter().filter_map(move |claim| claim.metrics.get(metric).cloned());
        let sums = SUMMED.map(|metric| (metric, each(metric).sum()));
        let largest = LARGEST.map(|metric| (metric, each(metric).max().unwrap_or_default()));
        sums.into_iter().chain(largest).fold(Claim::default(), |all, (metric, value)| {
            let is_bound = claims.iter().any(|claim| claim.is_upper_bound(metric));
            if is_bound { all.at_most(metric, value) } else { all.exactly(metric, value) }
        })
    }

    fn admit(&self, scheme: &Self::Scheme, document: &Document) -> Result<()> {
        check_names(document, "scheme.arrays", &self.arrays, &scheme.arrays)?;
        check_names(document, "scheme.copies", &self.copies, &scheme.copies)?;
        let mut part = document.variant();
        for (name, array) in self.planned(scheme) {
            let list = if self.arrays.contains_key(name) { "arrays" } else { "copies" };
            part.scheme_part = vec![list.into(), name.into()];
            array.admit(&part)?;
        }
        Ok(())
    }

    fn replay(&self, scheme: &Self::Scheme, log: &mut Log) -> Result<Metrics, Halt> {
        let mut totals = Metrics::default();
        for metric in SUMMED.into_iter().chain([SIMULATED]).chain(LARGEST) {
            totals = totals.with(metric, whole(0));
        }
        for (name, array) in self.planned(scheme) {
            let elapsed = totals.get(SIMULATED).expect("it was set") * whole(PICOS_PER_SECOND);
            log.begin_part(name, elapsed.to_integer().try_into().unwrap_or(u128::MAX));
            for (metric, counted) in array.replay(log)?.iter() {
                let Some(so_far) = totals.get(metric) else { continue };
                let now = if LARGEST.contains(&metric) { so_far.max(counted).clone() } else { so_far + counted };
                totals = totals.with(metric, now);
            }
        }
        Ok(totals)
    }

    fn describe(&self, scheme: &Self::Scheme, metrics: &Metrics) -> Vec<Line> {
        let planned: IndexMap<_, _> = self.planned(scheme).into_iter().collect();
        let mut lines =
            vec![Line::new("dataset", format!("{}, one after another", format::plural(planned.len() as u64, "array")))];
        for (name, bytes) in self.largest() {
            lines.push(Line::new("", format!("{name}, {}: {}", format::bytes(bytes as f64), planned[name].headline())));
        }
        let neediest = self.jobs().into_iter().max_by_key(|job| job.reserve());
        lines.extend(neediest.into_iter().flat_map(|job| job.describe(metrics)));
        lines
    }

    fn figures(&self, scheme: &Self::Scheme, metrics: &Metrics) -> Vec<Figure> {
        // A written scheme that was rejected may be one that the solver's formulas cannot price.
        if metrics.get(arrays::OBJECTIVE.metric).is_none() {
            return Vec::new();
        }
        let planned: IndexMap<_, _> = self.planned(scheme).into_iter().collect();
        let seconds = |name: &str| planned[name].claim().metrics.get(arrays::OBJECTIVE.metric).map_or(0.0, approx);
        let bars = self.largest().into_iter().map(|(name, _)| (name.to_owned(), seconds(name))).collect();
        vec![Figure { title: "The time of the largest arrays".into(), plot: Plot::Bars { unit: "seconds", bars } }]
    }
}

fn check_names<P, S>(
    document: &Document,
    key: &str,
    needed: &IndexMap<String, P>,
    given: &IndexMap<String, S>,
) -> Result<()> {
    if let Some(name) = needed.keys().find(|name| !given.contains_key(*name)) {
        return Err(document.error(key, format!("there is no scheme for `{name}`")));
    }
    match given.keys().find(|name| !needed.contains_key(*name)) {
        Some(name) => Err(document.error(key, format!("the problem has no array `{name}` here"))),
        None => Ok(()),
    }
}

impl<K: DatasetKind> MemoryCapped for WholeDataset<K> {
    fn caps(&self) -> Result<Caps<Self::Scheme>> {
        fn range<K: MemoryCapped>((name, problem): (&String, &K)) -> Result<Result<[u64; 2], Vec<Reason>>> {
            Ok(match problem.caps()? {
                Caps::Between { least, most } => Ok([least, most]),
                Caps::Steps(steps) => Ok([steps.first(), steps.last()].map(|step| step.map_or(0, |(cap, _)| *cap))),
                Caps::Infeasible(reasons) => Err(reasons.into_iter().map(|reason| about(name, reason)).collect()),
            })
        }
        let (mut least, mut most) = (0, 0);
        for found in self.arrays.iter().map(range).chain(self.copies.iter().map(range)) {
            match found? {
                Ok([own_least, own_most]) => (least, most) = (least.max(own_least), most.max(own_most)),
                Err(reasons) => return Ok(Caps::Infeasible(reasons)),
            }
        }
        Ok(Caps::Between { least, most })
    }

    fn with_memory(&self, bytes: u64) -> Self {
        let mut capped = self.clone();
        capped.arrays.values_mut().for_each(|problem| *problem = problem.with_memory(bytes));
        capped.copies.values_mut().for_each(|problem| *problem = problem.with_memory(bytes));
        capped
    }
}

impl<K: DatasetKind> Runnable for WholeDataset<K> {
    fn check_runnable(&self, options: &RunOptions, budget: &Budget) -> Result<()> {
        self.output.check_runnable(&self.jobs(), options, budget)
    }

    fn run(verified: Verified<'_, Self>, options: &RunOptions, budget: &Budget) -> Result<Execution> {
        fn member<'a, K: DatasetKind>(name: &'a str, job: &'a ArrayJob, part: Verified<'a, K>) -> Member<'a> {
            Member { name, job, execute: Box::new(|options, budget| K::run(part, options, budget)) }
        }
        let dataset = verified.problem();
        let arrays = dataset.arrays.iter().map(|(name, problem)| {
            member(name, problem.job(), verified.part(|dataset, scheme| (&dataset.arrays[name], &scheme.arrays[name])))
        });
        let copies = dataset.copies.iter().map(|(name, problem)| {
            member(name, problem.job(), verified.part(|dataset, scheme| (&dataset.copies[name], &scheme.copies[name])))
        });
        dataset.output.run(arrays.chain(copies).collect(), options, budget)
    }
}
