//! The facts that solver and replay share: the problem, the cache and the scheme.

use indexmap::IndexMap;
use itertools::izip;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    base::{error::Result, format::plural},
    input::{Bytes, Count, Document, ElementType},
};

pub const MAX_AXES: usize = 4;
/// No layout ends past this address, so addresses fit in 64 bits.
pub const MAX_ADDRESS: u64 = 1 << 62;
const MAX_ARRAYS: usize = 64;
const MAX_NAME_BYTES: usize = 60;
const MAX_SIDE: u64 = 1 << 40;
const MAX_ARRAY_BYTES: u64 = 1 << 44;
const MAX_LINE_BYTES: u64 = 4096;
const MAX_WAY_BYTES: u64 = 1 << 20;
const MAX_CACHE_BYTES: u64 = 16 << 20;

/// Arrays of one shape, and the box of each that a loop keeps using.
#[derive(Clone, Debug)]
pub struct Problem {
    pub shape: Vec<u64>,
    pub dtype: ElementType,
    pub order: Order,
    /// The elements that the loop moves at a time along the fastest axis.
    pub step: u64,
    /// In the order of their addresses. Never empty.
    pub arrays: Vec<Array>,
    pub cache: Cache,
}

#[derive(Clone, Debug)]
pub struct Array {
    pub name: String,
    /// The lengths of the box, and its first corner.
    pub keep: Vec<u64>,
    pub at: Vec<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Order {
    /// The last axis is the fastest.
    #[default]
    #[serde(alias = "c")]
    C,
    /// The first axis is the fastest.
    #[serde(alias = "f")]
    F,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Machine {
    cache: Cache,
}

/// A set-associative cache that evicts the least recently used line of a set.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cache {
    /// A whole number of sets.
    pub size: Bytes,
    /// The lines of a set.
    pub ways: Count<1, 1024>,
    /// A power of two.
    pub line: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Scheme {
    /// The padded shape of every array.
    pub shape: Vec<u64>,
    /// The bytes between each array and the next. Empty stands for all 0.
    #[serde(default)]
    pub gaps: Vec<u64>,
}

/// Arrays to pad, so that the parts that a loop keeps using do not evict each other from the cache.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    /// The elements along each axis, of every array.
    #[schemars(length(min = 1, max = MAX_AXES))]
    shape: Vec<Count<1, MAX_SIDE>>,
    dtype: ElementType,
    #[serde(default)]
    order: Order,
    /// The elements that the loop moves at a time along the fastest axis. Default: 1.
    step: Option<Count<1, MAX_SIDE>>,
    /// The arrays by name, in the order in which they lie in one allocation.
    arrays: IndexMap<String, Kept>,
    #[serde(default)]
    objective: Goal,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Kept {
    /// The lengths of the box that must stay in the cache.
    keep: Vec<Count<1, MAX_SIDE>>,
    /// The box's first corner. Default: all 0.
    at: Option<Vec<Count<0, MAX_SIDE>>>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Goal {
    /// The bytes of padding and gaps.
    #[default]
    ExtraBytes,
}

impl Problem {
    pub fn read(document: &Document) -> Result<Self> {
        let fields: Fields = document.fields()?;
        let Machine { cache } = document.machine("l1-cache")?;
        cache.check(fields.dtype, document)?;
        let shape = values(&fields.shape);
        if !(1..=MAX_AXES).contains(&shape.len()) {
            return Err(document.error("shape", format!("expected 1 to {MAX_AXES} axes, found {}", shape.len())));
        }
        if shape.iter().copied().fold(fields.dtype.itemsize(), u64::saturating_mul) > MAX_ARRAY_BYTES {
            return Err(document.error("shape", "an array is past the limit of 16 TiB"));
        }
        if !(1..=MAX_ARRAYS).contains(&fields.arrays.len()) {
            let why = format!("expected 1 to {MAX_ARRAYS} arrays, found {}", fields.arrays.len());
            return Err(document.error("arrays", why));
        }
        let arrays = fields.arrays.into_iter().map(|(name, kept)| Array::read(name, kept, &shape, document));
        Ok(Self {
            arrays: arrays.collect::<Result<_>>()?,
            shape,
            dtype: fields.dtype,
            order: fields.order,
            step: fields.step.map_or(1, |step| step.0),
            cache,
        })
    }

    pub fn fields(&self) -> Fields {
        let kept = |array: &Array| Kept { keep: counts(&array.keep), at: Some(counts(&array.at)) };
        Fields {
            shape: counts(&self.shape),
            dtype: self.dtype,
            order: self.order,
            step: Some(Count(self.step)),
            arrays: self.arrays.iter().map(|array| (array.name.clone(), kept(array))).collect(),
            objective: Goal::ExtraBytes,
        }
    }

    /// The numbers of the axes, from the fastest to the slowest.
    pub fn axes_fastest_first(&self) -> Vec<usize> {
        match self.order {
            Order::C => (0..self.shape.len()).rev().collect(),
            Order::F => (0..self.shape.len()).collect(),
        }
    }
}

impl Array {
    fn read(name: String, kept: Kept, shape: &[u64], document: &Document) -> Result<Self> {
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            return Err(document.error_at(&["arrays", &name], format!("a name has 1 to {MAX_NAME_BYTES} bytes")));
        }
        let error = |key, why| document.error_at(&["arrays", &name, key], why);
        let keep = values(&kept.keep);
        let at = kept.at.map_or(vec![0; shape.len()], |at| values(&at));
        for (key, found) in [("keep", keep.len()), ("at", at.len())] {
            if found != shape.len() {
                let expected = plural(shape.len() as u64, "number");
                return Err(error(key, format!("expected {expected}, one for each axis of `shape`, found {found}")));
            }
        }
        for (axis, (length, first, side)) in izip!(&keep, &at, shape).enumerate() {
            if first + length > *side {
                let why = format!(
                    "the box is outside the array: on axis {axis} it takes {length} from {first}, and `shape` has {side}"
                );
                return Err(error(if length > side { "keep" } else { "at" }, why));
            }
        }
        Ok(Self { name, keep, at })
    }
}

impl Cache {
    pub fn sets(&self) -> u64 {
        self.size.0 / (self.ways.0 * self.line.0)
    }

    fn check(&self, dtype: ElementType, document: &Document) -> Result<()> {
        let (size, ways, line, itemsize) = (self.size.0, self.ways.0, self.line.0, dtype.itemsize());
        if !line.is_power_of_two() || !(itemsize..=MAX_LINE_BYTES).contains(&line) {
            let why =
                format!("must be a power of two from one element ({itemsize} B) to {MAX_LINE_BYTES} B, not {line} B");
            return Err(document.error("machine.cache.line", why));
        }
        let why = if size == 0 || !size.is_multiple_of(ways * line) {
            format!("{size} B is not a whole number of sets, each of {} of {line} B", plural(ways, "line"))
        } else if size > MAX_CACHE_BYTES {
            "this cache is past the limit of 16 MiB".into()
        } else if size / ways > MAX_WAY_BYTES {
            "one way of this cache is past the limit of 1 MiB".into()
        } else {
            return Ok(());
        };
        Err(document.error("machine.cache.size", why))
    }
}

impl Scheme {
    /// The bytes between array number `array` and the next.
    pub fn gap_after(&self, array: usize) -> u64 {
        self.gaps.get(array).copied().unwrap_or(0)
    }

    pub fn admit(&self, problem: &Problem, document: &Document) -> Result<()> {
        let (axes, arrays) = (problem.shape.len(), problem.arrays.len());
        if self.shape.len() != axes {
            let expected = plural(axes as u64, "length");
            let why = format!("expected {expected}, one for each axis of `shape`, found {}", self.shape.len());
            return Err(document.error("scheme.shape", why));
        }
        if !self.gaps.is_empty() && self.gaps.len() != arrays - 1 {
            let expected = plural(arrays as u64 - 1, "gap");
            let why = format!("expected {expected}, one fewer than `arrays`, found {}", self.gaps.len());
            return Err(document.error("scheme.gaps", why));
        }
        let in_arrays = self.shape.iter().copied().fold(arrays as u64 * problem.dtype.itemsize(), u64::saturating_mul);
        if self.gaps.iter().copied().fold(in_arrays, u64::saturating_add) > MAX_ADDRESS {
            return Err(document.error("scheme", "this layout ends past the limit of 4 EiB"));
        }
        Ok(())
    }
}

fn values<const LEAST: u64>(counts: &[Count<LEAST, MAX_SIDE>]) -> Vec<u64> {
    counts.iter().map(|count| count.0).collect()
}

fn counts<const LEAST: u64>(values: &[u64]) -> Vec<Count<LEAST, MAX_SIDE>> {
    values.iter().copied().map(Count).collect()
}
