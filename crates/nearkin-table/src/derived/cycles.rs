//! Where a moment lies in its day, week, month and year.

use std::f64::consts::TAU;

use jiff::civil::Date;
use jiff::{SignedDuration, civil};
use nearkin_search::statistics::range;
use serde::{Deserialize, Serialize};

/// One reading of a moment. A sine and a cosine join the ends of their cycle, and the plain number keeps its detail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cycle {
    Hour,
    HourSine,
    HourCosine,
    Weekday,
    DayOfMonth,
    Season,
    SeasonSine,
    SeasonCosine,
    /// Each day of the calendar as a category, for holidays.
    Anniversary,
}

impl Cycle {
    /// The cycles that these days since 1970 go round often enough to be told from their position.
    pub fn shown_by(days: &[f64]) -> Vec<Self> {
        let [first, last] = range(days);
        let varies = |cycle: Self| {
            let mut readings = days.iter().map(|&day| cycle.at(day)).filter(|reading| !reading.is_nan());
            readings.next().is_some_and(|first| readings.any(|reading| (reading - first).abs() > 1e-6))
        };
        let families: [(&[Self], f64); 5] = [
            (&[Self::Hour, Self::HourSine, Self::HourCosine], 1.0),
            (&[Self::Weekday], 10.0),
            (&[Self::DayOfMonth], 90.0),
            (&[Self::Season, Self::SeasonSine, Self::SeasonCosine], 330.0),
            (&[Self::Anniversary], 1000.0),
        ];
        // Months and years start on a weekday by chance.
        let is_daily = varies(Self::DayOfMonth) || last - first < 28.0;
        let is_shown = |&(family, span): &(&[Self], f64)| {
            last - first >= span
                && varies(family[0])
                && (is_daily || !matches!(family[0], Self::Weekday | Self::Anniversary))
        };
        families.into_iter().filter(is_shown).flat_map(|(family, _)| family).copied().collect()
    }

    /// The name of its cycle.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hour | Self::HourSine | Self::HourCosine => "hour",
            Self::Weekday => "weekday",
            Self::DayOfMonth => "day of the month",
            Self::Season | Self::SeasonSine | Self::SeasonCosine | Self::Anniversary => "season",
        }
    }

    /// How many categories it has, unless it is a number.
    pub(super) fn levels(self) -> Option<usize> {
        match self {
            Self::Weekday => Some(7),
            Self::Anniversary => Some(366),
            _ => None,
        }
    }

    /// Its number or its category's code, for days since 1970. NaN for a missing date.
    pub(super) fn at(self, days: f64) -> f64 {
        let Some(date) = date(days) else { return f64::NAN };
        let of_day = days - days.floor();
        // As if each year were a leap year, so that a date keeps its number.
        let of_year = || f64::from(date.day_of_year() - i16::from(date.in_leap_year() || date.month() <= 2));
        match self {
            // To the millisecond, since days hold one time of day a little differently on each date.
            Self::Hour => (of_day * 86_400_000.0).round() / 3_600_000.0,
            Self::HourSine => libm::sin(TAU * Self::Hour.at(days) / 24.0),
            Self::HourCosine => libm::cos(TAU * Self::Hour.at(days) / 24.0),
            Self::Weekday => date.weekday().to_monday_zero_offset().into(),
            Self::DayOfMonth => date.day().into(),
            Self::Season | Self::Anniversary => of_year(),
            Self::SeasonSine => libm::sin(TAU * of_year() / 366.0),
            Self::SeasonCosine => libm::cos(TAU * of_year() / 366.0),
        }
    }
}

fn date(days: f64) -> Option<Date> {
    let hours = (days.abs() < 1e7).then(|| 24 * days.floor() as i64)?;
    civil::date(1970, 1, 1).checked_add(SignedDuration::from_hours(hours)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_read_by_the_calendar() {
        // 18:00 on Friday 1 March 2024; 1 March 2023; and 06:00 on Wednesday 31 December 1969.
        let read = |days| [Cycle::Hour, Cycle::Weekday, Cycle::DayOfMonth, Cycle::Season].map(|cycle| cycle.at(days));
        assert_eq!(read(19_783.75), [18.0, 4.0, 1.0, 60.0]);
        assert_eq!(read(19_417.0), [0.0, 2.0, 1.0, 60.0]);
        assert_eq!(read(-0.75), [6.0, 2.0, 31.0, 365.0]);
        assert!(Cycle::Weekday.at(f64::NAN).is_nan());
    }

    #[test]
    fn only_cycles_that_the_dates_go_round_are_used() {
        let shown = |count: u32, step: f64| Cycle::shown_by(&Vec::from_iter((0..count).map(|at| f64::from(at) * step)));
        assert_eq!(shown(30, 1.0), [Cycle::Weekday]);
        assert_eq!(shown(72, 1.0 / 24.0), [Cycle::Hour, Cycle::HourSine, Cycle::HourCosine]);
        assert!(!shown(100, 7.0).contains(&Cycle::Weekday) && shown(100, 7.0).contains(&Cycle::Season));
    }
}
