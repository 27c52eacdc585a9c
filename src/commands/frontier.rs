//! What more memory buys: the best objective at each cap, with its scheme, replayed.

use itertools::Itertools;

use crate::{
    base::{error::Result, exact::Exact},
    engine::Answer,
    input::FORMAT_VERSION,
    kind::{Caps, MemoryCapped, Options, verify},
    report::{Frontier, Point, Score, Subject},
};

pub fn trace<K: MemoryCapped>(subject: Subject, problem: &K, samples: usize, options: &Options) -> Result<Frontier> {
    let (exact, steps, reasons) = match problem.caps()? {
        Caps::Steps(steps) => (true, steps, Vec::new()),
        Caps::Infeasible(reasons) => (true, Vec::new(), reasons),
        Caps::Between { least, most } => {
            let mut steps = Vec::new();
            for cap in spaced_by_ratio(least, most, samples) {
                if let Answer::Optimal(scheme) = problem.with_memory(cap).search(&options.budget(problem))? {
                    steps.push((cap, scheme));
                }
                options.check_interrupt()?;
            }
            (false, steps, Vec::new())
        }
    };

    let (mut points, mut best) = (Vec::new(), None::<Exact>);
    for (memory_bytes, scheme) in steps {
        let problem = problem.with_memory(memory_bytes);
        let value = problem.claimed_objective(&scheme);
        if best.as_ref().is_some_and(|best| *best <= value) {
            continue;
        }
        let claim = problem.claim(&scheme);
        let (verification, _) = verify::replay(&problem, &scheme, options)?;
        verify::confirm(&scheme, &claim, &verification)?;
        best = Some(value);
        let objective = Score { value: best.clone(), bound: best.clone(), ..Score::new(problem.objective()) };
        points.push(Point {
            memory_bytes,
            objective,
            scheme: serde_json::json!(scheme),
            metrics: claim.metrics,
            verification,
        });
    }
    Ok(Frontier { version: FORMAT_VERSION, subject, family: problem.family(), exact, points, reasons })
}

fn spaced_by_ratio(least: u64, most: u64, samples: usize) -> impl Iterator<Item = u64> {
    let most = most.max(least);
    let growth = most as f64 / least.max(1) as f64;
    let cap = move |index| (least as f64 * growth.powf(index as f64 / (samples - 1) as f64)) as u64;
    let between = (1..samples.saturating_sub(1)).map(move |index| cap(index).clamp(least, most));
    [least].into_iter().chain(between).chain((samples > 1).then_some(most)).dedup()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_span_the_range_by_equal_ratios() {
        assert_eq!(spaced_by_ratio(16, 4096, 3).collect_vec(), [16, 256, 4096]);
        assert_eq!(spaced_by_ratio(16, 17, 20).collect_vec(), [16, 17]);
        assert_eq!(spaced_by_ratio(16, 4096, 1).collect_vec(), [16]);
    }
}
