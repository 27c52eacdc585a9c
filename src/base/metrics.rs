//! Named quantities: what a solver claims and what a replay counts.

use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use crate::base::exact::{self, Exact};

/// Quantities in the order in which they are shown. A name ends in its unit, where it has one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metrics(IndexMap<&'static str, Exact>);

impl Metrics {
    pub fn with(mut self, name: &'static str, value: Exact) -> Self {
        self.0.insert(name, value);
        self
    }

    pub fn get(&self, name: &str) -> Option<&Exact> {
        self.0.get(name)
    }

    /// The nearest float, for display.
    pub fn approx(&self, name: &str) -> Option<f64> {
        self.get(name).map(exact::approx)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Exact)> {
        self.0.iter().map(|(&name, value)| (name, value))
    }
}

impl Serialize for Metrics {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(name, value)| (name, exact::json(value))))
    }
}

/// What the solver's formulas say of a scheme. The replay must count every one of these metrics.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    pub metrics: Metrics,
    upper_bounds: Vec<&'static str>,
    estimates: Vec<&'static str>,
}

impl Claim {
    /// The replay must count exactly this.
    pub fn exactly(mut self, name: &'static str, value: Exact) -> Self {
        self.metrics = self.metrics.with(name, value);
        self
    }

    /// The replay must count this or less.
    pub fn at_most(mut self, name: &'static str, value: Exact) -> Self {
        self.upper_bounds.push(name);
        self.exactly(name, value)
    }

    /// The solver has only an estimate, which [`Self::settle`] replaces by the replay's count.
    pub fn about(mut self, name: &'static str, value: Exact) -> Self {
        self.estimates.push(name);
        self.exactly(name, value)
    }

    pub fn has_estimates(&self) -> bool {
        !self.estimates.is_empty()
    }

    pub fn settle(mut self, counted: &Metrics) -> Self {
        for &name in &self.estimates {
            if let Some(value) = counted.get(name) {
                self.metrics = self.metrics.with(name, value.clone());
            }
        }
        self
    }

    pub fn is_upper_bound(&self, name: &str) -> bool {
        self.upper_bounds.contains(&name)
    }
}
