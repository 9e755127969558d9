//! What each of Arrow's types means.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, UInt64Array, downcast_run_array};
use arrow_schema::{DataType, TimeUnit};
use arrow_select::take::take;
use nearkin_search::Exec;
use nearkin_table::{ColumnKind, Values, days_of_microseconds, days_since_1970, seconds};

use super::lists::{append_lists, item_type};
use super::text::{append_text, is_text};
use crate::growing::{Fault, Growing};

const MILLISECONDS_A_DAY: i64 = 86_400_000;

pub(super) fn kind_of(data_type: &DataType) -> ColumnKind {
    use DataType::*;
    match data_type {
        Dictionary(_, values) => kind_of(values),
        RunEndEncoded(_, values) => kind_of(values.data_type()),
        Duration(unit) | Time32(unit) | Time64(unit) => {
            ColumnKind::Seconds { stored_per_second: per_second(unit) as f64 }
        }
        Struct(_) | Map(..) | Union(..) | Interval(_) => ColumnKind::Nested,
        _ if item_type(data_type).is_some_and(|item| !item.is_numeric() && !matches!(item, Boolean | Null)) => {
            ColumnKind::Nested
        }
        _ => ColumnKind::Plain,
    }
}

fn per_second(unit: &TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

/// Adds the rows of an array whose kind is not [`ColumnKind::Nested`].
pub(super) fn append(column: &mut Growing, array: &ArrayRef, exec: &Exec) -> Result<(), Fault> {
    match array.data_type() {
        data_type if is_text(data_type) => append_text(column, array),
        data_type if item_type(data_type).is_some() => append_lists(column, array, scalars, exec),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            append_picked(column, dictionary.values(), dictionary.keys(), exec)
        }
        DataType::RunEndEncoded(..) => {
            let rows: Vec<_> = (0..array.len() as u64).collect();
            let runs = downcast_run_array!(array => array.get_physical_indices(&rows)?, _ => Vec::new());
            let runs = UInt64Array::from_iter_values(runs.into_iter().map(|run| run as u64));
            append_picked(column, array.as_any_ree().values(), &runs, exec)
        }
        _ => column.append(scalars(array)?, exec),
    }
}

/// Adds the `values` at `positions`, a few at a time, since one value may be long and stand in every row.
fn append_picked(column: &mut Growing, values: &ArrayRef, positions: &dyn Array, exec: &Exec) -> Result<(), Fault> {
    if is_text(values.data_type()) {
        return super::text::append_picked_text(column, values, positions);
    }
    let step = if item_type(values.data_type()).is_some() { 64 } else { 1 << 14 };
    for start in (0..positions.len()).step_by(step) {
        let picked = take(values, &positions.slice(start, step.min(positions.len() - start)), None)?;
        append(column, &picked, exec).map_err(|fault| Fault { row: fault.row.map(|row| start + row), ..fault })?;
    }
    Ok(())
}

/// An array that has a number, a truth value, a date or a duration in each row.
fn scalars(array: &dyn Array) -> Result<Values, Fault> {
    use DataType::*;
    use TimeUnit::*;
    let durations =
        |counts: Vec<Option<i64>>, unit| Values::Numbers(or_nan(counts, |count| seconds(count, per_second(unit))));
    Ok(match array.data_type() {
        Null => Values::Numbers(vec![f64::NAN; array.len()]),
        Boolean => Values::Bools(array.as_boolean().iter().collect()),
        Int8 => Values::Integers(integers::<Int8Type>(array)),
        Int16 => Values::Integers(integers::<Int16Type>(array)),
        Int32 => Values::Integers(integers::<Int32Type>(array)),
        Int64 => Values::Integers(integers::<Int64Type>(array)),
        UInt8 => Values::Integers(integers::<UInt8Type>(array)),
        UInt16 => Values::Integers(integers::<UInt16Type>(array)),
        UInt32 => Values::Integers(integers::<UInt32Type>(array)),
        UInt64 => wide_integers::<UInt64Type>(array, |value| value.try_into().ok()),
        Float16 => Values::Numbers(each::<Float16Type, _>(array, f64::NAN, |value| value.to_f64())),
        Float32 => Values::Numbers(each::<Float32Type, _>(array, f64::NAN, f64::from)),
        Float64 => Values::Numbers(each::<Float64Type, _>(array, f64::NAN, |value| value)),
        &Decimal32(_, scale) => decimals::<Decimal32Type>(array, scale, |value| Some(value.into())),
        &Decimal64(_, scale) => decimals::<Decimal64Type>(array, scale, Some),
        &Decimal128(_, scale) => decimals::<Decimal128Type>(array, scale, |value| value.try_into().ok()),
        &Decimal256(_, scale) => decimals::<Decimal256Type>(array, scale, |value| value.to_i128()?.try_into().ok()),
        Date32 => dates::<Date32Type>(array, |days| days_since_1970(days * MILLISECONDS_A_DAY)),
        Date64 => dates::<Date64Type>(array, days_since_1970),
        // With a time zone, these count from midnight in UTC, which is what a text with an offset is turned into.
        Timestamp(Second, _) => {
            dates::<TimestampSecondType>(array, |count| days_since_1970(count.saturating_mul(1_000)))
        }
        Timestamp(Millisecond, _) => dates::<TimestampMillisecondType>(array, days_since_1970),
        Timestamp(Microsecond, _) => dates::<TimestampMicrosecondType>(array, days_of_microseconds),
        Timestamp(Nanosecond, _) => {
            dates::<TimestampNanosecondType>(array, |count| days_of_microseconds(count.div_euclid(1_000)))
        }
        Time32(unit @ Second) => durations(integers::<Time32SecondType>(array), unit),
        Time32(unit @ Millisecond) => durations(integers::<Time32MillisecondType>(array), unit),
        Time64(unit @ Microsecond) => durations(integers::<Time64MicrosecondType>(array), unit),
        Time64(unit @ Nanosecond) => durations(integers::<Time64NanosecondType>(array), unit),
        Duration(unit @ Second) => durations(integers::<DurationSecondType>(array), unit),
        Duration(unit @ Millisecond) => durations(integers::<DurationMillisecondType>(array), unit),
        Duration(unit @ Microsecond) => durations(integers::<DurationMicrosecondType>(array), unit),
        Duration(unit @ Nanosecond) => durations(integers::<DurationNanosecondType>(array), unit),
        other => return Err(format!("values of the type {other} cannot be read").into()),
    })
}

/// Converts every slot, which is faster than asking about each, and then puts `missing` in place of the nulls.
fn each<T: ArrowPrimitiveType, U: Copy>(array: &dyn Array, missing: U, convert: impl Fn(T::Native) -> U) -> Vec<U> {
    let mut cells: Vec<U> = array.as_primitive::<T>().values().iter().map(|&value| convert(value)).collect();
    if let Some(nulls) = array.nulls() {
        (!nulls.inner()).set_indices().for_each(|row| cells[row] = missing);
    }
    cells
}

fn integers<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array) -> Vec<Option<i64>> {
    each::<T, _>(array, None, |value| Some(value.into()))
}

fn or_nan(counts: Vec<Option<i64>>, convert: impl Fn(i64) -> f64) -> Vec<f64> {
    counts.iter().map(|count| count.map_or(f64::NAN, &convert)).collect()
}

fn dates<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array, days: impl Fn(i64) -> f64) -> Values {
    Values::Dates(each::<T, _>(array, f64::NAN, |value| days(value.into())))
}

/// Text if any is beyond 64 bits, since such numbers are hashes or ids that must not be rounded.
fn wide_integers<T: ArrowPrimitiveType<Native: ToString>>(
    array: &dyn Array,
    narrow: fn(T::Native) -> Option<i64>,
) -> Values {
    let cells = || array.as_primitive::<T>().iter();
    let narrowed = cells().map(|cell| cell.map_or(Some(None), |value| narrow(value).map(Some))).collect::<Option<_>>();
    narrowed.map_or_else(
        || Values::Text(cells().map(|cell| cell.map(|value| value.to_string())).collect()),
        Values::Integers,
    )
}

/// Each is the float that its digits would give as text.
fn decimals<T: ArrowPrimitiveType<Native: ToString>>(
    array: &dyn Array,
    scale: i8,
    narrow: fn(T::Native) -> Option<i64>,
) -> Values {
    if scale == 0 {
        return wide_integers::<T>(array, narrow);
    }
    // A division of two exact floats is rounded once.
    let divisor = (1..=18).contains(&scale).then(|| 10i64.pow(scale as u32) as f64);
    let number = |value: T::Native| match narrow(value).filter(|digits| digits.unsigned_abs() <= 1 << 53).zip(divisor) {
        Some((digits, divisor)) => digits as f64 / divisor,
        None => format!("{}e{}", value.to_string(), -i32::from(scale)).parse().unwrap_or(f64::NAN),
    };
    Values::Numbers(each::<T, _>(array, f64::NAN, number))
}
