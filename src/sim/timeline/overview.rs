//! A whole replay at low resolution: how busy each lane and how high each gauge was, period by period.

use std::ops::Range;

use indexmap::IndexMap;

use super::{Activity, Mark, Tick};

/// When a replay outgrows this many periods, they double in length.
const PERIODS: usize = 256;
const MOST_LANES: usize = 2048;
const MOST_GAUGES: usize = 1024;

#[derive(Debug, Default)]
pub struct Overview {
    /// When the last mark ends.
    pub end: Tick,
    pub lanes: IndexMap<String, Lane>,
    pub gauges: IndexMap<String, Gauge>,
    /// Whether there were more lanes or gauges than these.
    pub partial: bool,
    /// The base-2 logarithm of a period's length in ticks.
    doublings: u32,
}

/// The ticks spent on each activity in each period.
#[derive(Debug)]
pub struct Lane(pub Vec<[f64; Activity::ALL.len()]>);

#[derive(Debug)]
pub struct Gauge {
    pub unit: &'static str,
    periods: Vec<Option<Changes>>,
}

/// The changes to a gauge within a period.
#[derive(Clone, Copy, Debug)]
struct Changes {
    peak: u128,
    last: (Tick, u128),
}

impl Overview {
    /// The periods up to the end of the replay, the last of which may be short.
    pub fn periods(&self) -> impl Iterator<Item = Range<Tick>> {
        (0..=self.end >> self.doublings)
            .map(|index| period(index, self.doublings))
            .map(|p| p.start..p.end.min(self.end))
    }

    pub(super) fn add(&mut self, mark: &Mark) {
        let Range { start, end } = mark.during();
        self.end = self.end.max(end);
        while self.end >> self.doublings >= PERIODS as Tick {
            self.double();
        }
        let doublings = self.doublings;
        match mark {
            Mark::Span { lane, activity, .. } => {
                let fresh = || Lane(vec![Default::default(); PERIODS]);
                let Some(lane) = entry(&mut self.lanes, lane, MOST_LANES, fresh) else { return self.partial = true };
                for index in start >> doublings..=end >> doublings {
                    let period = period(index, doublings);
                    lane.0[index as usize][*activity as usize] +=
                        (end.min(period.end) - start.max(period.start)) as f64;
                }
            }
            &Mark::Level { ref gauge, unit, at, value } => {
                let fresh = || Gauge { unit, periods: vec![None; PERIODS] };
                let Some(gauge) = entry(&mut self.gauges, gauge, MOST_GAUGES, fresh) else {
                    return self.partial = true;
                };
                let changes = &mut gauge.periods[(at >> doublings) as usize];
                *changes = merge(*changes, Some(Changes { peak: value, last: (at, value) }));
            }
            Mark::Message { .. } => {}
        }
    }

    fn double(&mut self) {
        self.doublings += 1;
        for lane in self.lanes.values_mut() {
            pair_up(&mut lane.0, |first, second| std::array::from_fn(|index| first[index] + second[index]));
        }
        for gauge in self.gauges.values_mut() {
            pair_up(&mut gauge.periods, merge);
        }
    }
}

impl Lane {
    /// The ticks spent on an activity in all.
    pub fn busy(&self, activity: Activity) -> f64 {
        self.0.iter().map(|period| period[activity as usize]).sum()
    }
}

impl Gauge {
    /// The highest value in each period.
    pub fn peaks(&self) -> impl Iterator<Item = u128> {
        self.periods.iter().scan(0, |held, changes| {
            Some(changes.map_or(*held, |changes| changes.peak.max(std::mem::replace(held, changes.last.1))))
        })
    }

    pub fn peak(&self) -> u128 {
        self.peaks().max().unwrap_or(0)
    }
}

fn period(index: Tick, doublings: u32) -> Range<Tick> {
    index << doublings..(index << doublings).saturating_add(1 << doublings)
}

fn merge(first: Option<Changes>, second: Option<Changes>) -> Option<Changes> {
    first.into_iter().chain(second).reduce(|first, second| Changes {
        peak: first.peak.max(second.peak),
        last: if second.last.0 >= first.last.0 { second.last } else { first.last },
    })
}

fn pair_up<T: Copy + Default>(periods: &mut [T], join: impl Fn(T, T) -> T) {
    for index in 0..PERIODS / 2 {
        periods[index] = join(periods[2 * index], periods[2 * index + 1]);
    }
    periods[PERIODS / 2..].fill(T::default());
}

/// The entry of this name, made if there is room for it.
fn entry<'a, T>(map: &'a mut IndexMap<String, T>, name: &str, most: usize, fresh: impl Fn() -> T) -> Option<&'a mut T> {
    let index =
        map.get_index_of(name).or_else(|| (map.len() < most).then(|| map.insert_full(name.into(), fresh()).0))?;
    Some(&mut map[index])
}
