//! Durations and times of day, which are numbers of seconds.

pub(crate) const SECONDS_A_DAY: f64 = 86_400.0;

/// `count` parts of a second, of which `per_second` make one. The result is the same to the last bit in every unit.
pub fn seconds(count: i64, per_second: i64) -> f64 {
    count.div_euclid(per_second) as f64 + count.rem_euclid(per_second) as f64 / per_second as f64
}

/// A spreadsheet's days, to the microsecond.
pub fn seconds_of_days(days: f64) -> f64 {
    if days.abs() < 1e8 {
        seconds((days * SECONDS_A_DAY * 1e6).round() as i64, 1_000_000)
    } else {
        days * SECONDS_A_DAY
    }
}

/// Reads `8:05:00` or `08:05:00.25`, also after days as pandas and Python write them: `-1 days +23:00:00`,
/// `1 day, 8:05:00` and `3 days`. Two parts alone could be minutes and seconds, so they need `has_hours`.
pub(crate) fn parse_duration(cell: &str, has_hours: bool) -> Option<f64> {
    let (days, clock) = match cell.split_once(" day") {
        Some((days, rest)) => (Some(days.parse::<i32>().ok()?), rest.trim_start_matches(['s', ',', ' ', '+'])),
        None => (None, cell),
    };
    let of_days = i64::from(days.unwrap_or(0)) * SECONDS_A_DAY as i64;
    if days.is_some() && clock.is_empty() {
        return has_hours.then_some(of_days as f64);
    }
    let (sign, clock) = clock.strip_prefix('-').filter(|_| days.is_none()).map_or((1, clock), |rest| (-1, rest));
    let (clock, half) = match clock.split_once(' ') {
        Some((clock, half)) => (clock, Some(["AM", "PM"].iter().position(|known| half.eq_ignore_ascii_case(known))?)),
        None => (clock, None),
    };
    let (clock, fraction) = clock.split_once(['.', ',']).unwrap_or((clock, "0"));
    let digits = |text: &str| text.parse::<u32>().ok().filter(|_| !text.starts_with('+')).map(i64::from);
    let sixtieths = |text: &str| digits(text).filter(|&number| text.len() == 2 && number < 60);
    let (hours, rest) = clock.split_once(':')?;
    let (minutes, whole) = rest.split_once(':').or((has_hours || half.is_some()).then_some((rest, "00")))?;
    let hours = digits(hours).map(|hours| half.map_or(hours, |half| hours % 12 + 12 * half as i64))?;
    let whole = 3600 * hours + 60 * sixtieths(minutes)? + sixtieths(whole)?;
    let nanoseconds = digits(fraction)? * 10i64.pow(9u32.checked_sub(fraction.len() as u32)?);
    Some((of_days + sign * whole) as f64 + (sign * nanoseconds) as f64 / 1e9)
}
