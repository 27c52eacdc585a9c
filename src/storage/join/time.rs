//! Times as the CF conventions count them: `hours since 2001-02-01`, in some calendar.

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;
/// From the longest to the shortest, each with its other spellings and its nanoseconds.
const UNITS: [(&str, &[&str], i128); 7] = [
    ("days", &["day", "d"], DAY),
    ("hours", &["hour", "hrs", "hr", "h"], 3600 * SECOND),
    ("minutes", &["minute", "mins", "min"], 60 * SECOND),
    ("seconds", &["second", "secs", "sec", "s"], SECOND),
    ("milliseconds", &["millisecond", "msecs", "msec", "ms"], 1_000_000),
    ("microseconds", &["microsecond", "usecs", "usec", "us"], 1000),
    ("nanoseconds", &["nanosecond", "ns"], 1),
];
const MONTHS: [i128; 12] = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Calendar {
    /// Julian until October 1582, and then Gregorian.
    Standard,
    Gregorian,
    Julian,
    /// Every year has this many days.
    Fixed(i128),
}

impl Calendar {
    pub fn parse(name: Option<&str>) -> Option<Self> {
        Some(match name.unwrap_or("standard").trim().to_ascii_lowercase().as_str() {
            "standard" | "gregorian" => Self::Standard,
            "proleptic_gregorian" => Self::Gregorian,
            "julian" => Self::Julian,
            "360_day" => Self::Fixed(360),
            "noleap" | "365_day" => Self::Fixed(365),
            "all_leap" | "366_day" => Self::Fixed(366),
            _ => return None,
        })
    }

    /// Whether both give the same names to the days of recent centuries.
    pub fn agrees_with(self, other: Self) -> bool {
        self == other || [self, other].iter().all(|calendar| matches!(calendar, Self::Standard | Self::Gregorian))
    }

    /// The number of a day, on one scale for the calendars of the real world.
    fn day(self, year: i128, month: usize, day: i128) -> Option<i128> {
        let before = year - 1;
        let julian = 365 * before + before.div_euclid(4);
        let (start, is_leap) = match self {
            Self::Standard if (year, month, day) < (1582, 10, 15) => return Self::Julian.day(year, month, day),
            Self::Standard | Self::Gregorian => {
                let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
                (julian - before.div_euclid(100) + before.div_euclid(400) + 2, is_leap)
            }
            Self::Julian if year < 1 => return None,
            Self::Julian => (julian, year % 4 == 0),
            Self::Fixed(days) => (before * days, days == 366),
        };
        let length = |month: usize| match self {
            Self::Fixed(360) => 30,
            _ => MONTHS[month - 1] + i128::from(is_leap && month == 2),
        };
        let exists = (1..=12).contains(&month) && (1..=length(month)).contains(&day);
        exists.then(|| start + (1..month).map(length).sum::<i128>() + day)
    }
}

/// A unit and the instant that it counts from, both in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeUnits {
    unit: i128,
    origin: i128,
}

/// A count becomes `count * factor + offset`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shift {
    pub factor: i128,
    pub offset: i128,
}

impl TimeUnits {
    pub fn parse(units: &str, calendar: Calendar) -> Option<Self> {
        let (unit, date) = units.split_once(" since ")?;
        let unit = unit.trim().to_ascii_lowercase();
        let (.., unit) = UNITS.into_iter().find(|(name, others, _)| *name == unit || others.contains(&&*unit))?;
        Some(Self { unit, origin: instant(date.trim(), calendar)? })
    }

    /// Units from the first's date into which all convert by whole numbers, and their name if it is not the first's.
    pub fn common(all: &[Self]) -> (Self, Option<&'static str>) {
        let first = all[0];
        let divides =
            |unit: i128| all.iter().all(|own| own.unit % unit == 0 && (own.origin - first.origin) % unit == 0);
        let (name, _, unit) = UNITS.into_iter().find(|&(.., unit)| divides(unit)).expect("1 divides all");
        (Self { unit, ..first }, (unit != first.unit).then_some(name))
    }

    pub fn shift_to(self, common: Self) -> Option<Shift> {
        let shift = Shift { factor: self.unit / common.unit, offset: (self.origin - common.origin) / common.unit };
        (self != common).then_some(shift)
    }
}

/// Reads `2001-2-1`, `2001-02-01 06:30:00.5 +01:00`, `2001-02-01T06Z` and the like.
fn instant(text: &str, calendar: Calendar) -> Option<i128> {
    let text = text.trim_end_matches("UTC").trim_end_matches('Z');
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, ""));
    let mut date = date.split('-').map(|field| field.parse::<u16>().ok());
    let (year, month, day) = (date.next()??, date.next().unwrap_or(Some(1))?, date.next().unwrap_or(Some(1))?);
    let day = calendar.day(year.into(), month.into(), day.into()).filter(|_| date.next().is_none())?;

    let (clock, zone) = time.trim().split_at(time.trim().find(['+', '-', ' ']).unwrap_or(time.trim().len()));
    let digits = zone.trim_start_matches(['+', '-', ' ']);
    let ahead = match digits.split_at_checked(2) {
        Some((hours, minutes)) if digits.len() == 4 && !digits.contains(':') => duration(&format!("{hours}:{minutes}")),
        _ => duration(digits),
    }?;
    Some(day * DAY + duration(clock)? + if zone.contains('-') { ahead } else { -ahead })
}

/// Hours, minutes and seconds, of which the later ones may be absent.
fn duration(text: &str) -> Option<i128> {
    let field = |(field, unit): (&str, i128)| {
        let count = field.parse::<f64>().ok().filter(|count| (0.0..=60.0).contains(count))?;
        Some((count * unit as f64).round() as i128)
    };
    text.split_terminator(':').zip([3600 * SECOND, 60 * SECOND, SECOND]).map(field).sum()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("standard", "days since 1582-10-04", "days since 1582-10-15", 1, 1, None)]
    #[case("proleptic_gregorian", "days since 1582-10-04", "d since 1582-10-15", 1, 11, None)]
    #[case("standard", "hours since 1-1-1 00:00:0.0", "hours since 1900-01-01", 1, 16_646_328, None)]
    #[case("julian", "days since 1900-2-1", "days since 1900-3", 1, 29, None)]
    #[case("noleap", "days since 0000-02-01", "days since 0004-03-01", 1, 4 * 365 + 28, None)]
    #[case("360_day", "Days since 2000-02-30", "days since 2000-03-01T00:00:00Z", 1, 1, None)]
    #[case("standard", "days since 2000-01-01", "days since 2000-01-01 06", 24, 6, Some("hours"))]
    #[case("standard", "minutes since 2000-01-01 0:0 UTC", "hours since 2000-01-01 00:00+0530", 60, -330, None)]
    #[case(
        "standard",
        "s since 2000-01-01",
        "s since 2000-01-01 0:0:0.25 -1:00",
        1000,
        3_600_250,
        Some("milliseconds")
    )]
    fn a_count_moves_to_the_first_date(
        #[case] calendar: &str,
        #[case] first: &str,
        #[case] second: &str,
        #[case] factor: i128,
        #[case] offset: i128,
        #[case] renamed: Option<&str>,
    ) {
        let all =
            [first, second].map(|units| TimeUnits::parse(units, Calendar::parse(Some(calendar)).unwrap()).unwrap());
        let (common, name) = TimeUnits::common(&all);
        assert_eq!((all[1].shift_to(common), name), (Some(Shift { factor, offset }), renamed));
    }

    #[test]
    fn what_is_no_date_or_no_fixed_unit_is_not_read() {
        for units in
            ["months since 2000-01-01", "days since 2001-02-29", "days since 20000101", "s since 2000-1-1 0 EST"]
        {
            assert_eq!(TimeUnits::parse(units, Calendar::Standard), None, "{units}");
        }
    }
}
