//! The list of kinds, with the commands that each one has.

use super::{
    AnyProblem, frontier,
    problem::Loaded,
    solve::{self, Solved},
};
#[cfg(feature = "arrays")]
use crate::{
    arrays::{DatasetKind, Runnable},
    commands::{
        dataset::{self, WholeDataset},
        jobs::{self, Arrays, Job},
    },
};
use crate::{
    base::{
        budget::Budget,
        error::{Error, Result},
    },
    engine::program::Program,
    input::Document,
    kind::{Execution, IntegerProgram, Kind, MemoryCapped, Options, RunOptions, Verified, schema},
    kinds,
    report::{Frontier, Subject},
};

pub const KINDS: &[&dyn Entry] = &[
    &Commands::<kinds::disk_sweep::Problem>::BASIC.with_milp().with_frontier(),
    &Commands::<kinds::placement::Problem>::BASIC.with_milp(),
    #[cfg(feature = "arrays")]
    &Commands::<kinds::stencil::Problem>::BASIC.with_frontier().with_run().with_jobs(Arrays::one).with_datasets(),
    #[cfg(feature = "arrays")]
    &Commands::<kinds::rechunk::Problem>::BASIC.with_frontier().with_run().with_jobs(Arrays::one).with_datasets(),
    #[cfg(feature = "arrays")]
    &Commands::<kinds::reduce::Problem>::BASIC.with_frontier().with_run().with_jobs(Arrays::one).with_datasets(),
    #[cfg(feature = "arrays")]
    &Commands::<kinds::matmul::Problem>::BASIC.with_frontier().with_run().with_jobs(Arrays::one),
    &Commands::<kinds::pipeline::Problem>::BASIC.with_frontier(),
    &Commands::<kinds::halo::Problem>::BASIC.with_frontier(),
    &Commands::<kinds::padding::Problem>::BASIC.with_milp(),
    &Commands::<kinds::gang::Problem>::BASIC.with_milp(),
];

/// The commands of a problem that has `workers`, whatever its kind.
#[cfg(feature = "arrays")]
pub static JOB: Commands<Job> = Commands::BASIC;

/// Reads a problem of the kind that it names.
pub fn load(document: &Document) -> Result<Box<dyn AnyProblem>> {
    document.choice("kind", KINDS, |kind| kind.name())?.load(document)
}

/// Reads a problem that is supplied with a function. It has no name in the list, since no file can hold one.
#[cfg(feature = "arrays")]
pub fn load_function(document: &Document, takes_datasets: bool) -> Result<Box<dyn AnyProblem>> {
    const ON_ARRAYS: Commands<kinds::apply::Problem> = Commands::BASIC.with_run().with_jobs(Arrays::one);
    let commands = if takes_datasets { const { &ON_ARRAYS.with_datasets() } } else { &ON_ARRAYS };
    commands.load(document)
}

/// A kind, as found by its name.
pub trait Entry {
    fn name(&self) -> &'static str;
    fn starter(&self) -> &'static str;
    fn schema(&self) -> serde_json::Value;
    fn load(&'static self, document: &Document) -> Result<Box<dyn AnyProblem>>;
}

impl<K: Kind> Entry for Commands<K> {
    fn name(&self) -> &'static str {
        K::NAME
    }

    fn starter(&self) -> &'static str {
        K::STARTER
    }

    fn schema(&self) -> serde_json::Value {
        #[cfg(feature = "arrays")]
        if self.arrays.is_some() {
            return jobs::with_workers((self.schema)());
        }
        (self.schema)()
    }

    fn load(&'static self, document: &Document) -> Result<Box<dyn AnyProblem>> {
        #[cfg(feature = "arrays")]
        if self.arrays.is_some() && jobs::is_wanted(document) {
            return jobs::load(document, std::sync::Arc::new(|document| self.load_alone(document)));
        }
        self.load_alone(document)
    }
}

/// The parts of the commands that need more of a kind than [`Kind`] has.
pub struct Commands<K: Kind> {
    load: Load<K>,
    schema: fn() -> serde_json::Value,
    pub solve: fn(&K, &Options) -> Result<Solved<K::Scheme>>,
    pub program: fn(&K) -> Result<Program>,
    pub frontier: fn(Subject, &K, usize, &Options) -> Result<Frontier>,
    pub check_runnable: fn(&K, &RunOptions, &Budget) -> Result<()>,
    pub execute: fn(Verified<K>, &RunOptions, &Budget) -> Result<Execution>,
    #[cfg(feature = "arrays")]
    pub arrays: Option<fn(&K) -> Arrays>,
}

type Load<K> = fn(&Document, &'static Commands<K>) -> Result<Box<dyn AnyProblem>>;

impl<K: Kind> Commands<K> {
    /// `solve` by search, and `verify`. The other commands are refused.
    const BASIC: Self = Self {
        load: |document, commands| Ok(Box::new(Loaded::read(document, commands)?)),
        schema: schema::of::<K>,
        solve: solve::by_search,
        program: |_| Self::lacks("integer program to export"),
        frontier: |_, _, _, _| Self::lacks("memory limit, and so no frontier"),
        check_runnable: |_, _, _| Self::lacks(NO_RUN),
        execute: |_, _, _| Self::lacks(NO_RUN),
        #[cfg(feature = "arrays")]
        arrays: None,
    };

    /// Reads a problem for one process.
    fn load_alone(&'static self, document: &Document) -> Result<Box<dyn AnyProblem>> {
        (self.load)(document, self)
    }

    fn lacks<T>(what: &str) -> Result<T> {
        Err(Error::Input(format!("`{}` has no {what}", K::NAME)))
    }

    const fn with_milp(self) -> Self
    where
        K: IntegerProgram,
    {
        Self { solve: solve::by_chosen_engine, program: K::program, ..self }
    }

    const fn with_frontier(self) -> Self
    where
        K: MemoryCapped,
    {
        Self { frontier: frontier::trace, ..self }
    }

    #[cfg(feature = "arrays")]
    const fn with_run(self) -> Self
    where
        K: Runnable,
    {
        Self { check_runnable: K::check_runnable, execute: K::run, ..self }
    }

    #[cfg(feature = "arrays")]
    const fn with_jobs(self, arrays: fn(&K) -> Arrays) -> Self {
        Self { arrays: Some(arrays), ..self }
    }

    #[cfg(feature = "arrays")]
    const fn with_datasets(self) -> Self
    where
        K: DatasetKind,
    {
        let load: Load<K> = |document, commands| {
            let (document, is_dataset) = dataset::open_input::<K>(document)?;
            if is_dataset {
                const { &Commands::<WholeDataset<K>>::BASIC.with_frontier().with_run().with_jobs(WholeDataset::arrays) }
                    .load_alone(&document)
            } else {
                Ok(Box::new(Loaded::read(&document, commands)?))
            }
        };
        Self { load, schema: dataset::schema::<K>, ..self }
    }
}

const NO_RUN: &str = "`run`: it is planned and replayed only";
