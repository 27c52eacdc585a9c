//! A job's scheme, laid out as stages and parts.
//!
//! Each array has its kind's scheme, with one more key: `parts`, the sides of the parts of each of its stages. Stage
//! `s` of a dataset has the parts of stage `s` of each array in turn.

use itertools::{Itertools, izip};
use serde_json::{Map, Value, json};

use super::{Job, Member};
use crate::{
    arrays::{
        Grid,
        parts::{
            MAX_PARTS, MAX_STAGES,
            model::{Estimate, claimed_seconds, stage_seconds},
        },
        steps::Part,
    },
    base::{error::Result, format::plural},
    input::{Document, from_tree},
};

const PARTS: &str = "parts";

pub struct Schedule<'a> {
    pub arrays: Vec<ArraySchedule<'a>>,
}

pub struct ArraySchedule<'a> {
    pub member: &'a Member,
    /// The kind's own scheme.
    pub scheme: Value,
    pub grids: Vec<Grid>,
    pub sides: Vec<Vec<u64>>,
}

impl<'a> Schedule<'a> {
    pub fn new(job: &'a Job, scheme: &Value) -> Self {
        let array = |member: &'a Member| {
            let mut scheme = member.keys.iter().fold(scheme, |part, key| &part[key]).clone();
            let sides = scheme.as_object_mut().and_then(|own| own.shift_remove(PARTS));
            let sides = serde_json::from_value(sides.unwrap_or_default()).expect("a job's scheme has its parts");
            ArraySchedule { member, grids: member.array.grids(&scheme), scheme, sides }
        };
        Self { arrays: job.arrays.members.iter().map(array).collect() }
    }

    /// A dataset of strings alone has none.
    pub fn stages(&self) -> usize {
        self.arrays.iter().map(|array| array.grids.len()).max().unwrap_or(0)
    }

    /// The parts of a stage in order, each with the number of its array.
    pub fn parts(&self, stage: usize) -> impl Iterator<Item = (usize, Part)> {
        self.arrays.iter().enumerate().flat_map(move |(index, array)| array.parts(stage).map(move |part| (index, part)))
    }

    /// For each stage, the estimate of each array that has it.
    pub fn estimates(&self) -> Vec<Vec<Estimate>> {
        let mut stages = vec![Vec::new(); self.stages()];
        for array in &self.arrays {
            izip!(&mut stages, array.estimates()).for_each(|(stage, estimate)| stage.push(estimate));
        }
        stages
    }
}

impl ArraySchedule<'_> {
    pub fn parts(&self, stage: usize) -> impl Iterator<Item = Part> {
        let regions = self.grids.get(stage).into_iter().flat_map(move |grid| grid.regions(&self.sides[stage]));
        regions.map(move |region| Part { stage, region })
    }

    pub fn estimates(&self) -> Vec<Estimate> {
        let seconds = stage_seconds(&self.grids, claimed_seconds(&self.member.array.claim(&self.scheme)));
        izip!(&self.grids, &self.sides, seconds)
            .map(|(grid, sides, seconds)| Estimate::new(grid, sides, seconds))
            .collect()
    }
}

/// Puts an array's scheme and its parts into a job's scheme.
pub fn add(job_scheme: &mut Value, member: &Member, mut scheme: Value, sides: &[Vec<u64>]) {
    scheme[PARTS] = json!(sides);
    *member.keys.iter().fold(job_scheme, |part, key| &mut part[key]) = scheme;
}

/// Reads a written scheme, and refuses one whose parts are not made of whole blocks, chunks and shards.
pub fn read(job: &Job, file: &Document) -> Result<Value> {
    let mut bare = file.variant();
    let mut written = bare.take("scheme");
    let (mut scheme, mut parts) = (Value::Object(Map::new()), 0u64);
    for member in &job.arrays.members {
        let refuse =
            |why: String| file.error_at(&[&["scheme".into()], &member.keys[..], &[PARTS.into()]].concat(), why);
        let own = member.keys.iter().try_fold(&mut written, |part, key| part.get_mut(key)).map(Value::take);
        let mut own = own.unwrap_or_default();
        let Some(sides) = own.as_object_mut().and_then(|own| own.shift_remove(PARTS)) else {
            return Err(refuse(
                "a job's scheme needs this key, as `solve` writes it for a problem with `workers`".into(),
            ));
        };
        let sides: Vec<Vec<u64>> = from_tree(&sides).map_err(|(_, why)| refuse(why))?;
        bare.fields_mut().insert("scheme".into(), own);
        bare.scheme_part = member.keys.clone();
        let own = member.array.read_scheme(&bare)?;
        let grids = member.array.grids(&own);
        check_sides(&grids, &sides).map_err(refuse)?;
        parts = izip!(&grids, &sides).map(|(grid, sides)| grid.boxes(sides)).fold(parts, u64::saturating_add);
        if parts > MAX_PARTS {
            return Err(refuse(format!("these are past the limit of {MAX_PARTS} parts")));
        }
        add(&mut scheme, member, own, &sides);
    }
    match first_value(&written) {
        Some(keys) => Err(file.error_at(&[vec!["scheme"], keys].concat(), "the problem has no such array")),
        None => Ok(scheme),
    }
}

/// The keys that lead to something in a scheme that no array has taken.
fn first_value(left: &Value) -> Option<Vec<&str>> {
    match left {
        Value::Null => None,
        Value::Object(entries) => {
            entries.iter().find_map(|(key, inner)| Some([vec![key.as_str()], first_value(inner)?].concat()))
        }
        _ => Some(Vec::new()),
    }
}

fn check_sides(grids: &[Grid], sides: &[Vec<u64>]) -> Result<(), String> {
    if grids.len() > MAX_STAGES {
        return Err(format!("the scheme is past the limit of {MAX_STAGES} stages"));
    }
    if sides.len() != grids.len() {
        return Err(format!(
            "give the sides of a part for each of the scheme's {}",
            plural(grids.len() as u64, "stage")
        ));
    }
    for (stage, (grid, sides)) in izip!(grids, sides).enumerate() {
        let fits = |(&side, &unit, &length): (&u64, &u64, &u64)| side > 0 && (side % unit == 0 || side >= length);
        if sides.len() != grid.shape.len() || !izip!(sides, &grid.unit, &grid.shape).all(fits) {
            let unit = grid.unit.iter().join(", ");
            return Err(format!("in stage {stage}, a part's sides are multiples of [{unit}], or whole axes"));
        }
    }
    Ok(())
}
