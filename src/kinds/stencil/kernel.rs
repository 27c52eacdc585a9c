//! The `kernel` of a problem: a formula, or one filter by itself, which is a formula of one line.

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::formula::{self, Expression, FILTERS, Filter, Graph, Id, MAX_DEPTH, Names, Nested, Options};
use crate::{
    arrays::PerAxis,
    base::error::Result,
    input::{Count, Document},
};

macro_rules! kernel {
    ($($(#[$doc:meta])* $filter:ident,)*) => {
        /// One of `formula`, `weights`, a filter, or `depth` with `rate`.
        #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct Kernel {
            /// Lines of arithmetic and filters on whole arrays, as NumPy would read them. `u[a, b]` is `u` shifted.
            #[serde(skip_serializing_if = "Option::is_none")]
            formula: Option<String>,
            /// As `scipy.ndimage.correlate`: lists nested once for each axis, of odd lengths.
            #[serde(skip_serializing_if = "Option::is_none")]
            weights: Option<Nested>,
            $(
                $(#[$doc])*
                #[serde(skip_serializing_if = "Option::is_none")]
                $filter: Option<Box<Options>>,
            )*
            /// How far a kernel of your own reaches, in points. It is planned, but not run.
            #[serde(skip_serializing_if = "Option::is_none")]
            depth: Option<PerAxis<Count<0, MAX_DEPTH>>>,
            /// The points a second that a kernel of your own computes on the whole machine.
            #[serde(skip_serializing_if = "Option::is_none")]
            rate: Option<Count<1, { u64::MAX }>>,
        }

        impl Kernel {
            fn filters(&self) -> Vec<(&'static str, &Options)> {
                let all = [$((stringify!($filter), self.$filter.as_deref())),*];
                all.into_iter().filter_map(|(name, options)| Some((name, options?))).collect()
            }
        }
    };
}

kernel! {
    /// As `scipy.ndimage.correlate`, with `weights` of any lengths.
    correlate,
    /// As `scipy.ndimage.gaussian_filter`, with `sigma` and `order`.
    gaussian,
    /// As `scipy.ndimage.uniform_filter`, with `size`.
    mean,
    /// The sum over a window of `size`.
    sum,
    /// The standard deviation over a window of `size`, dividing by the number of points.
    std,
    /// As `scipy.ndimage.minimum_filter`, with `size` or `footprint`.
    min,
    /// As `scipy.ndimage.maximum_filter`, with `size` or `footprint`.
    max,
    /// As `scipy.ndimage.median_filter`, with `size` or `footprint`.
    median,
    /// As `scipy.ndimage.percentile_filter`, with `q`, and `size` or `footprint`.
    percentile,
    /// As `scipy.ndimage.sobel`, with `axis`.
    sobel,
    /// As `scipy.ndimage.laplace`. Write it as `{laplace: {}}`.
    laplace,
}

impl Kernel {
    /// The points a second of someone's own kernel.
    pub fn own_rate(&self) -> Option<u64> {
        self.rate.map(|rate| rate.0)
    }

    /// Adds the kernel to a graph. Returns each name that it assigns, with its value.
    pub fn build(&self, document: &Document, names: &Names, graph: &mut Graph) -> Result<IndexMap<String, Id>> {
        let (filters, has_depth) = (self.filters(), self.depth.is_some());
        let forms = filters.len()
            + [self.formula.is_some(), self.weights.is_some(), has_depth].iter().filter(|&&given| given).count();
        if forms != 1 || has_depth != self.rate.is_some() {
            let all = FILTERS.iter().map(|filter| format!("`{}`", filter.0)).join(", ");
            return Err(
                document.error("kernel", format!("give one of `weights`, `formula`, {all}, or `depth` with `rate`"))
            );
        }
        if let Some(text) = &self.formula {
            return formula::parse(text, names, graph).map_err(|why| document.error("kernel.formula", why));
        }
        let [(name, _)] = names.fields else {
            return Err(document.error("kernel", "a filter by itself takes one field: for several, write a `formula`"));
        };
        let (field, dims) = (graph.add(Expression::Field(0)), names.dims);
        let refuse = |key: &str, why: String| document.error(&format!("kernel.{key}"), why);
        let result = if let Some(depth) = &self.depth {
            let depth = depth.resolve(dims).map_err(|why| refuse("depth", why))?;
            let reach = std::array::from_fn(|axis| depth.get(axis).copied().flatten().map_or(0, |depth| depth.0));
            graph.filter(field, Filter::Unknown(reach))
        } else if let Some(weights) = &self.weights {
            let options = Options { weights: Some(weights.clone()), ..Options::default() };
            let result =
                formula::filter(graph, "correlate", field, &options, dims).map_err(|(key, why)| refuse(key, why))?;
            if let Some(side) = weights.sides().iter().find(|&&side| side % 2 == 0) {
                let why = format!("every axis needs an odd number of weights, so that it has a centre, not {side}");
                return Err(refuse("weights", why));
            }
            result
        } else {
            let (filter, options) = filters[0];
            formula::filter(graph, filter, field, options, dims)
                .map_err(|(key, why)| refuse(&format!("{filter}.{key}"), why))?
        };
        Ok(IndexMap::from([(name.clone(), result)]))
    }
}
