//! The scale of an axis, and its ticks.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use nearkin::table::days_since_1970;

use crate::numbers::significant;

/// What an axis holds, which decides its ticks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    Number,
    Share,
    /// Counts on a logarithmic scale.
    Count,
    /// Days since 1970.
    Date,
    /// No ticks: the values mean nothing to a reader.
    Arbitrary,
}

#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub range: [f64; 2],
    pub unit: Unit,
}

pub(crate) struct Tick {
    pub value: f64,
    pub label: String,
}

const MOST_TICKS: usize = 7;
const SECONDS_A_DAY: f64 = 86_400.0;
/// In seconds, from one to a fortnight.
const CLOCK_STEPS: [u32; 22] = [
    1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 14_400, 21_600, 43_200, 86_400, 172_800, 345_600,
    604_800, 1_209_600,
];
/// In months, from one to two thousand years.
const CALENDAR_STEPS: [i32; 16] = [1, 2, 3, 4, 6, 12, 24, 60, 120, 240, 600, 1200, 2400, 6000, 12_000, 24_000];

impl Scale {
    pub(crate) fn new([low, high]: [f64; 2], unit: Unit) -> Self {
        Self { range: [low, if high > low { high } else { low + low.abs().max(1.0) }], unit }
    }

    /// A scale from zero that leaves some room above `values`.
    pub(crate) fn above_zero(values: impl Iterator<Item = f64>, unit: Unit) -> Self {
        Self::new([0.0, 1.12 * span(values)[1]], unit)
    }

    /// From 0 at the low end to 1 at the high.
    pub(crate) fn fraction(self, value: f64) -> f64 {
        let [low, high, value] =
            [self.range[0], self.range[1], value].map(|v| if self.unit == Unit::Count { v.ln() } else { v });
        ((value - low) / (high - low)).clamp(0.0, 1.0)
    }

    /// The closest round values whose labels have room. `room` is the share of the axis that so many characters need.
    pub(crate) fn ticks(self, room: &dyn Fn(usize) -> f64) -> Vec<Tick> {
        let [low, high] = self.range;
        let mut candidates = match self.unit {
            Unit::Arbitrary => Vec::new(),
            Unit::Count if high / low >= 5.0 => {
                [&[1.0, 2.0, 5.0][..], &[1.0, 3.0], &[1.0]].map(|multiples| self.decades(multiples)).into()
            }
            Unit::Date => {
                let by_clock = CLOCK_STEPS.map(|seconds| self.clock(seconds));
                by_clock.into_iter().chain(CALENDAR_STEPS.map(|months| self.calendar(months))).collect()
            }
            _ => {
                let power = 10f64.powf(((high - low) / MOST_TICKS as f64).log10().floor());
                let steps = [1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0].map(|multiple| multiple * power);
                steps.map(|step| self.evenly(if self.unit == Unit::Count { step.max(1.0) } else { step })).into()
            }
        };
        candidates.iter_mut().for_each(|ticks| ticks.retain(|tick| (low..=high).contains(&tick.value)));
        candidates.retain(|ticks| (1..=MOST_TICKS).contains(&ticks.len()));
        let have_room = |ticks: &Vec<Tick>| {
            let needed = room(widest(ticks));
            ticks.windows(2).all(|pair| self.fraction(pair[1].value) - self.fraction(pair[0].value) >= needed)
        };
        let chosen = candidates.iter().position(|ticks| ticks.len() > 1 && have_room(ticks));
        // Labels so long that no round step suits them stand at the two ends.
        let mut ticks = candidates.into_iter().nth(chosen.unwrap_or(0)).unwrap_or_default();
        if chosen.is_none() && ticks.len() > 1 {
            ticks.drain(1..ticks.len() - 1);
            ticks.truncate(if have_room(&ticks) { 2 } else { 1 });
        }
        ticks
    }

    /// The multiples of `step` from the low end up: enough of them to tell whether the range holds too many.
    fn multiples(self, step: f64) -> impl Iterator<Item = f64> {
        (0..=MOST_TICKS).map(move |tick| ((self.range[0] / step).ceil() + tick as f64) * step)
    }

    fn evenly(self, step: f64) -> Vec<Tick> {
        let size = self.range[0].abs().max(self.range[1].abs());
        let digits = ((size / step).log10() + 2.0).clamp(1.0, 17.0) as usize;
        let (unit, suffix) = match self.unit {
            Unit::Share => (0.01, "%"),
            _ if size >= 1e15 => (1.0, ""),
            _ if size >= 1e9 && step >= 1e7 => (1e9, "B"),
            _ if size >= 1e6 && step >= 1e4 => (1e6, "M"),
            _ if size >= 2e4 && step >= 1e3 => (1e3, "k"),
            _ => (1.0, ""),
        };
        let suffix = |value| if value == 0.0 && self.unit != Unit::Share { "" } else { suffix };
        self.multiples(step)
            .map(|value| Tick { value, label: significant(value / unit, digits) + suffix(value) })
            .collect()
    }

    fn decades(self, multiples: &[f64]) -> Vec<Tick> {
        let values = (0..12).flat_map(|power| multiples.iter().map(move |multiple| multiple * 10f64.powi(power)));
        let label = |value: f64| match value {
            1e6.. => format!("{}M", value / 1e6),
            1e3.. => format!("{}k", value / 1e3),
            _ => value.to_string(),
        };
        values.map(|value| Tick { value, label: label(value) }).collect()
    }

    fn clock(self, seconds: u32) -> Vec<Tick> {
        let format = match seconds {
            86_400.. => "%Y-%m-%d",
            _ if self.range[1] - self.range[0] >= 1.0 => "%m-%d %H:%M",
            60.. => "%H:%M",
            _ => "%H:%M:%S",
        };
        let tick = |value: f64| Some(Tick { value, label: moment(value)?.strftime(format).to_string() });
        self.multiples(f64::from(seconds) / SECONDS_A_DAY).filter_map(tick).collect()
    }

    /// The first days of every so many months.
    fn calendar(self, months: i32) -> Vec<Tick> {
        let Some(start) = moment(self.range[0]).map(|start| Offset::UTC.to_datetime(start)) else { return Vec::new() };
        let first = (12 * i32::from(start.year()) + i32::from(start.month()) - 1).div_euclid(months);
        let tick = |month: i32| {
            let date = Date::new(month.div_euclid(12).try_into().ok()?, month.rem_euclid(12) as i8 + 1, 1).ok()?;
            let value = days_since_1970(Offset::UTC.to_timestamp(date.into()).ok()?.as_millisecond());
            Some(Tick { value, label: date.strftime(if months < 12 { "%Y-%m" } else { "%Y" }).to_string() })
        };
        (first..=first + MOST_TICKS as i32 + 1).filter_map(|step| tick(step * months)).collect()
    }
}

fn moment(days: f64) -> Option<Timestamp> {
    Timestamp::from_second((days * SECONDS_A_DAY).round() as i64).ok()
}

/// The characters of the longest label.
pub(crate) fn widest(ticks: &[Tick]) -> usize {
    ticks.iter().map(|tick| tick.label.chars().count()).max().unwrap_or(0)
}

/// The least and the greatest.
pub(crate) fn span(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], value| [low.min(value), high.max(value)])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On an axis that is 40 characters long.
    fn labels(range: [f64; 2], unit: Unit) -> Vec<String> {
        Scale::new(range, unit).ticks(&|length| (length + 1) as f64 / 40.0).into_iter().map(|tick| tick.label).collect()
    }

    #[test]
    fn ticks_are_round() {
        assert_eq!(labels([0.0, 0.23], Unit::Share), ["0%", "5%", "10%", "15%", "20%"]);
        assert_eq!(labels([1.0, 25.0], Unit::Count), ["1", "2", "5", "10", "20"]);
        assert_eq!(labels([0.0, 150_000.0], Unit::Number), ["0", "50k", "100k", "150k"]);
        assert_eq!(labels([1998.0, 2012.0], Unit::Number), ["2000", "2005", "2010"]);
        assert_eq!(labels([39.9005, 39.9045], Unit::Number)[1], "39.902");
        assert_eq!(labels([19_700.0, 20_100.0], Unit::Date), ["2024-01", "2024-04", "2024-07", "2024-10", "2025-01"]);
    }

    #[test]
    fn any_range_has_several_ticks_that_differ() {
        let lengths = (0..70).map(|step| 1e-4 * 1.35f64.powi(step));
        for (length, (start, unit)) in lengths.flat_map(|length| {
            [(19_700.3, Unit::Date), (0.99, Unit::Number), (-1234.5, Unit::Number), (2e6, Unit::Number)]
                .map(|axis| (length, axis))
        }) {
            let labels = labels([start, start + length], unit);
            assert!(
                labels.len() > 1 && labels.windows(2).all(|pair| pair[0] != pair[1]),
                "{start} + {length}: {labels:?}"
            );
        }
    }
}
