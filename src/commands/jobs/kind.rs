//! A problem for several workers, or for one that may be killed, as a kind of its own.

use itertools::Itertools;
use serde_json::{Map, Value};

use super::{
    Arrays, Status,
    schedule::{self, Schedule},
};
use crate::{
    arrays::{
        Machine, OBJECTIVE,
        parts::{
            MAX_PARTS, MAX_STAGES,
            model::{Estimate, claimed_seconds, shared_seconds},
            replay::{self, ArrayParts},
            search::{Aim, search},
        },
    },
    base::{
        budget::Budget,
        error::{Error, Result},
        exact::{Exact, whole},
        format,
        metrics::{Claim, Metrics},
    },
    engine::{Answer, Reason},
    input::{Choice, Document},
    kind::{Kind, Objective},
    report::{Figure, Line, Table},
    sim::{Halt, Log},
};

/// A kill should lose at most one part in this many of a job's time, or these seconds if that is more.
const LOSS_SHARE: f64 = 20.0;
const LEAST_LOSS_SECONDS: f64 = 0.2;

pub struct Job {
    pub workers: u64,
    pub arrays: Arrays,
}

fn allowed_loss(job_seconds: f64) -> f64 {
    (job_seconds / LOSS_SHARE).max(LEAST_LOSS_SECONDS)
}

impl Job {
    /// The stages one after another, each as long as its workers or the shared storage need.
    fn estimated_seconds(&self, schedule: &Schedule, claims: &[Claim]) -> f64 {
        let workers = self.workers as f64;
        let stage = |arrays: &Vec<Estimate>| {
            let even_share = arrays.iter().map(|array| array.work).sum::<f64>() / workers;
            arrays.iter().map(|array| array.time(workers)).fold(even_share, f64::max)
        };
        let moving = self.arrays.jobs().into_iter().zip(claims).map(|(job, claim)| shared_seconds(job, claim)).sum();
        schedule.estimates().iter().map(stage).sum::<f64>().max(moving)
    }
}

fn exact(value: f64) -> Exact {
    Exact::from_float(value).unwrap_or_default()
}

impl Kind for Job {
    const NAME: &'static str = "job";
    const STARTER: &'static str = "";

    type Fields = Map<String, Value>;
    type Machine = Machine;
    type Scheme = Value;

    fn name(&self) -> &'static str {
        self.arrays.kind
    }

    fn load(document: &Document) -> Result<Self> {
        super::load::read(document)
    }

    fn resolved(&self) -> Value {
        let mut fields = self.arrays.resolved.clone();
        fields["workers"] = self.workers.into();
        fields
    }

    fn objective(&self) -> Objective {
        OBJECTIVE
    }

    fn family(&self) -> String {
        "The kind's best schemes under the cap and under smaller ones, with each stage cut into equal parts.".into()
    }

    fn notes(&self) -> Vec<String> {
        self.arrays.notes.clone()
    }

    fn host_fields(&self) -> Option<Value> {
        self.arrays.host_fields.clone()
    }

    fn choices(&self) -> Vec<Choice> {
        self.arrays.choices.clone()
    }

    fn search(&self, budget: &Budget) -> Result<Answer<Value>> {
        let (members, mut best, mut bound) = (&self.arrays.members, Vec::new(), whole(0));
        for member in members {
            let (scheme, least) = match member.array.search(budget)? {
                Answer::Optimal(scheme) => (scheme, None),
                Answer::Feasible { scheme, bound } => (scheme, Some(bound)),
                Answer::Unknown => return Ok(Answer::Unknown),
                Answer::Infeasible(reasons) => {
                    let about = |reason: Reason| Reason { message: member.about(&reason.message), ..reason };
                    return Ok(Answer::Infeasible(reasons.into_iter().map(about).collect()));
                }
            };
            let seconds = claimed_seconds(&member.array.claim(&scheme));
            bound += least.unwrap_or_else(|| exact(seconds));
            best.push((scheme, seconds, member));
        }

        let all_seconds: f64 = best.iter().map(|array| array.1).sum();
        let (mut job_scheme, mut parts_left) = (Value::Object(Map::new()), MAX_PARTS);
        // The small arrays go first, and leave what they do not use of the limit to the large ones.
        let by_size = best.iter().sorted_by(|a, b| a.1.total_cmp(&b.1));
        for ((scheme, seconds, member), arrays_left) in by_size.zip((1..=members.len() as u64).rev()) {
            let share = if all_seconds > 0.0 { seconds / all_seconds } else { 1.0 };
            let aim = Aim {
                workers: ((self.workers as f64 * share).ceil() as u64).clamp(1, self.workers),
                longest_part: allowed_loss(all_seconds / self.workers as f64),
                most_parts: parts_left / arrays_left,
                storage_share: share.max(f64::EPSILON),
            };
            let cut = search(&*member.array, scheme, &aim, budget)?;
            let grids = member.array.grids(&cut.scheme);
            let parts: u64 = grids.iter().zip(&cut.sides).map(|(grid, sides)| grid.boxes(sides)).sum();
            if grids.len() > MAX_STAGES || parts > parts_left {
                let why = format!("the job is past the limit of {MAX_STAGES} stages, or of {MAX_PARTS} parts");
                return Err(Error::Input(member.about(&why)));
            }
            parts_left -= parts;
            schedule::add(&mut job_scheme, member, cut.scheme, &cut.sides);
        }
        Ok(Answer::Feasible { scheme: job_scheme, bound: bound / whole(self.workers) })
    }

    fn claim(&self, scheme: &Value) -> Claim {
        let schedule = Schedule::new(self, scheme);
        let claims = schedule.arrays.iter().map(|array| array.member.array.claim(&array.scheme)).collect_vec();
        let each = |metric| claims.iter().map(move |claim| claim.metrics.get(metric).cloned().unwrap_or_default());
        let reread = |metric| {
            let rereading = schedule.arrays.iter().map(|array| {
                array.estimates().iter().map(|stage| stage.rereading).sum::<f64>() / array.grids.len() as f64
            });
            each(metric).zip(rereading).map(|(amount, times)| (amount * exact(times)).round()).sum::<Exact>()
        };

        Claim::default()
            .about(OBJECTIVE.metric, exact(self.estimated_seconds(&schedule, &claims)))
            .exactly("peak_memory_bytes", each("peak_memory_bytes").max().unwrap_or_default())
            .about("bytes_read", reread("bytes_read"))
            .exactly("bytes_written", each("bytes_written").sum())
            .about("requests", reread("requests"))
            .exactly("scratch_bytes", each("scratch_bytes").sum())
    }

    fn read_scheme(&self, file: &Document) -> Result<Value> {
        schedule::read(self, file)
    }

    fn replay(&self, scheme: &Value, log: &mut Log) -> Result<Metrics, Halt> {
        let schedule = Schedule::new(self, scheme);
        let arrays = schedule.arrays.iter().map(|array| ArrayParts {
            name: array.member.name(),
            job: array.member.array.job(),
            grids: &array.grids,
            parts: (0..array.grids.len()).flat_map(|stage| array.parts(stage)).collect(),
            replay: Box::new(|parts, log| array.member.array.replay_parts(&array.scheme, parts, log)),
        });
        replay::replay(&arrays.collect_vec(), self.workers, log)
    }

    fn describe(&self, scheme: &Value, metrics: &Metrics) -> Vec<Line> {
        let schedule = Schedule::new(self, scheme);
        let parts: usize = (0..schedule.stages()).map(|stage| schedule.parts(stage).count()).sum();
        let [parts, stages, workers] =
            [(parts as u64, "part"), (schedule.stages() as u64, "stage"), (self.workers, "worker")]
                .map(|(count, noun)| format::plural(count, noun));
        let mut lines = vec![Line::new("job", format!("{parts} in {stages}, for {workers}"))];
        match &schedule.arrays[..] {
            [only] => lines.extend(only.member.array.describe(&only.scheme, metrics)),
            arrays => {
                lines.push(Line::new("dataset", format::plural(arrays.len() as u64, "array")));
                let neediest = self.arrays.jobs().into_iter().max_by_key(|job| job.reserve());
                lines.extend(neediest.into_iter().flat_map(|job| job.describe(metrics)));
            }
        }
        lines
    }

    /// Says why, if one part is much of the work.
    fn notes_on(&self, scheme: &Value) -> Vec<String> {
        let schedule = Schedule::new(self, scheme);
        let work: f64 = schedule.estimates().iter().flatten().map(|stage| stage.work).sum();
        let fair = allowed_loss(work).min((work / self.workers as f64).max(LEAST_LOSS_SECONDS));
        let longest = schedule
            .arrays
            .iter()
            .flat_map(|array| array.estimates().into_iter().map(move |stage| (stage.longest_part, array.member)));
        let too_long = longest.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|(seconds, _)| *seconds > 2.0 * fair);
        Vec::from_iter(too_long.map(|(seconds, member)| {
            member.about(&format!(
                "one part takes about {}, of {} for all the workers together. A kill loses it, and no other worker can \
                 share it. A part writes whole chunks or shards, so smaller `chunks` or `shards` may allow more parts",
                format::quantity(seconds, "seconds"),
                format::quantity(work, "seconds"),
            ))
        }))
    }

    fn tables(&self, scheme: &Value, _budget: &Budget) -> (Vec<Table>, Vec<Figure>) {
        let schedule = Schedule::new(self, scheme);
        let parts = (0..schedule.stages()).map(|stage| schedule.parts(stage).count() as u64);
        (vec![Status::untouched(parts).table()], Vec::new())
    }
}
