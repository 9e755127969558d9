//! What a column is, judged from its name and its cells. The order of the rows plays no part.

use super::cells::ColumnView;
use super::date::is_date;
use super::levels::Levels;
use super::lists::list_width;
use super::number::is_number;
use super::spelling::is_missing_number;
use super::values::count_codes;
use super::variants::distinct;
use super::{Label, Role, Text, Values};
use nearkin_search::Result;
use nearkin_search::statistics::range;
use nearkin_search::text::quoted;

/// With fewer distinct values than this, a column of text is a category however rarely they repeat.
const FEW_VALUES: usize = 20;
/// With fewer distinct values than this, `1A` and `2A` are categories and not measures.
const FEWEST_MEASURES: usize = 6;
const ID_WORDS: &[&str] = &["id", "uuid", "guid"];
const ID_NAMES: &[&str] = &["编号", "序号", "index", "idx", "key", "no", "no.", "nr", "#", "row", "rowid", "rownames"];
const TIME_WORDS: &[&str] = &["t", "time", "timestamp", "year", "month", "week", "day", "hour", "age", "step", "epoch"];

const CODE_WORDS: &[&str] = &[
    "zip",
    "zipcode",
    "postcode",
    "postal",
    "code",
    "store",
    "shop",
    "branch",
    "sku",
    "product",
    "item",
    "brand",
    "region",
    "district",
    "county",
    "station",
    "site",
    "school",
    "dept",
    "department",
    "type",
    "category",
    "customer",
    "user",
];

/// A role, and why the column has it.
pub(super) type Inferred = (Role, String);

/// The role of a column that is used whatever it looks like.
pub(super) fn as_feature(cells: ColumnView) -> Result<Inferred> {
    match &cells.column.values {
        Values::Vectors(matrix) => Ok(as_vector(matrix.columns())),
        Values::Numbers(_) | Values::Integers(_) => as_number(cells, None),
        Values::Dates(_) => as_date(cells),
        Values::Text(text) if mostly(text, is_number) => as_number(cells, None),
        Values::Text(text) if mostly(text, is_date) => as_date(cells),
        Values::Text(text) => match (list_width(text), shared_unit(text)) {
            (Some(width), _) => Ok(as_vector(width)),
            (None, None) => as_category(cells),
            (None, unit) => as_number(cells, unit),
        },
        Values::Bools(_) => as_category(cells),
    }
}

/// As [`as_feature`], but a column that is declared or written as categories is one, unless `every_number` needs it.
pub(super) fn as_used(cells: ColumnView, every_number: bool) -> Result<Inferred> {
    let are_codes = match &cells.column.values {
        Values::Vectors(_) => false,
        Values::Text(text) => cells.column.categorical || has_leading_zeros(text) && !rarely_repeat(text),
        _ => cells.column.categorical,
    };
    if are_codes && !every_number { as_category(cells) } else { as_feature(cells) }
}

/// Whether the cells are all digits, and some start with a zero that a number would not have.
fn has_leading_zeros(text: &Text) -> bool {
    let cells = || text.distinct.iter().filter(|cell| !is_missing_number(cell));
    cells().all(|cell| cell.bytes().all(|byte| byte.is_ascii_digit()))
        && cells().any(|cell| cell.len() > 1 && cell.starts_with('0'))
}

/// Such digits are more likely amounts of a fixed width, and as categories they would say nothing.
fn rarely_repeat(text: &Text) -> bool {
    text.distinct.len() >= FEW_VALUES && 2 * text.distinct.len() > text.codes.len()
}

fn as_vector(width: usize) -> Inferred {
    (Role::Vector { width }, format!("{width} numbers"))
}

fn as_number(cells: ColumnView, unit: Option<&str>) -> Result<Inferred> {
    let decimal = cells.decimal_mark(None)?;
    let numbers = cells.measures(decimal, unit)?;
    let [low, high] = range(&numbers);
    let reason = if low <= high { format!("from {} to {}", short(low), short(high)) } else { "no values".to_owned() };
    let reason = reason + &unit.map(|unit| format!(", in {}", quoted(unit))).unwrap_or_default();
    Ok((
        Role::Number { decimal, unit: unit.map(str::to_owned) },
        with_missing(reason, numbers.iter().filter(|number| number.is_nan()).count()),
    ))
}

fn as_date(cells: ColumnView) -> Result<Inferred> {
    let order = cells.date_order(None)?;
    let days = cells.dates(order)?;
    let [first, last] = range(&days);
    let [first, last] = [first, last].map(|day| super::format_date(day.floor()).unwrap_or_default());
    let missing = days.iter().filter(|day| day.is_nan()).count();
    Ok((Role::Date { order }, with_missing(format!("from {first} to {last}"), missing)))
}

pub(super) fn as_category(cells: ColumnView) -> Result<Inferred> {
    let levels = cells.levels(None)?;
    let missing = levels.codes.len() - levels.present();
    let (categories, remark) = distinct(levels.typed(cells.origin), &levels.counts());
    let categories: Vec<_> = categories.iter().map(Label::to_string).collect();
    let reason = with_missing(format!("{} values", categories.len()), missing) + &remark;
    Ok((Role::Category { categories }, reason))
}

/// A number to seven digits at most.
fn short(number: f64) -> String {
    let rounded: f64 = format!("{number:.6e}").parse().unwrap_or(number);
    match number.abs() {
        1e7..1e15 => format!("{number:.0}"),
        0.0 | 1e-5..1e7 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

fn with_missing(reason: String, missing: usize) -> String {
    if missing == 0 { reason } else { format!("{reason}, {missing} missing") }
}

/// The unit that follows every number in a column of measures, such as `39.1 mm`.
fn shared_unit(text: &Text) -> Option<&str> {
    let cells = || text.distinct.iter().filter(|cell| !is_missing_number(cell));
    let unit = cells().next()?.rsplit(|c: char| c.is_ascii_digit()).next()?.trim();
    let is_measure = |cell: &String| cell.strip_suffix(unit).is_some_and(|number| is_number(number.trim()));
    ((1..=12).contains(&unit.len()) && cells().count() >= FEWEST_MEASURES && cells().all(is_measure)).then_some(unit)
}

pub(super) fn mostly_numbers(text: &Text) -> bool {
    mostly(text, is_number)
}

/// Whether the cells that fail `test` are so few that they must be mistakes, as against `0, 1, 2, 3+`.
fn mostly(text: &Text, test: fn(&str) -> bool) -> bool {
    let counts = count_codes(&text.codes, text.distinct.len());
    let (mut good, mut good_values, mut bad) = (0, 0, 0);
    for (cell, count) in text.distinct.iter().zip(counts).filter(|(cell, _)| !is_missing_number(cell)) {
        if test(cell) {
            (good, good_values) = (good + count, good_values + 1);
        } else {
            bad += count;
            if bad > 1 && 10 * bad > text.codes.len() {
                return false;
            }
        }
    }
    match bad {
        0 => good > 0,
        1 => good_values >= 2,
        _ => 9 * bad <= good && good_values > 10,
    }
}

/// The role of a column that the user said nothing about. With `every_number`, only its name can rule out numbers.
pub(super) fn infer(cells: ColumnView, every_number: bool) -> Result<Inferred> {
    let name = &cells.column.name;
    if let Values::Vectors(_) = cells.column.values {
        return as_feature(cells);
    }
    if let Some(inferred) = by_name(cells)? {
        return Ok(inferred);
    }
    let (role, reason) = as_used(cells, every_number)?;
    let rows = cells.column.values.len();
    let other = match &role {
        Role::Number { decimal, unit } => {
            let numbers = cells.measures(*decimal, unit.as_deref())?;
            let [low, high] = range(&numbers);
            if low > high {
                Some((Role::Constant, "no values"))
            } else if every_number {
                None
            } else if low == high {
                Some((Role::Constant, "one value"))
            } else {
                let counts = is_counter(&numbers, low, high) && !TIME_WORDS.contains(&last_word(name).as_str());
                counts.then_some((Role::Id, "a different whole number in each row"))
            }
        }
        Role::Date { order } => {
            let [first, last] = range(&cells.dates(*order)?);
            (first >= last).then_some((Role::Constant, "one value"))
        }
        Role::Category { categories } => {
            let present = cells.levels(None)?.present();
            match categories.len() {
                0 => Some((Role::Constant, "no values")),
                1 if present == rows => Some((Role::Constant, "one value")),
                distinct if cells.column.categorical && distinct < present => None,
                distinct if distinct >= FEW_VALUES && 2 * distinct > present || distinct >= 6 && distinct == rows => {
                    return Ok(rarely_repeating(categories, present, rows));
                }
                _ => None,
            }
        }
        _ => None,
    };
    Ok(other.map_or((role, reason), |(role, reason)| (role, reason.to_owned())))
}

fn rarely_repeating(values: &[String], present: usize, rows: usize) -> Inferred {
    let words: usize = values.iter().map(|value| value.split_whitespace().count()).sum();
    let length: usize = values.iter().map(|value| value.chars().filter(|c| !c.is_ascii()).count()).sum();
    // Chinese and Japanese prose has no spaces.
    let prose = 2 * words > 5 * values.len() || length > 8 * values.len();
    if values.len() == rows && !prose {
        (Role::Id, "a different value in each row".to_owned())
    } else {
        (Role::FreeText, format!("{} different values in {present} cells", values.len()))
    }
}

/// Row indexes, and columns that are named like ids.
fn by_name(cells: ColumnView) -> Result<Option<Inferred>> {
    let name = &cells.column.name;
    let unnamed = name == "Unnamed: 0" || name.starts_with("Unnamed: 0.") || name.starts_with("__index_level_");
    let surely = is_named_id(name);
    if !(unnamed || surely || ID_NAMES.contains(&name.to_lowercase().as_str())) {
        return Ok(None);
    }
    let levels: Levels = cells.levels(None)?;
    let values = levels.typed(cells.origin);
    if values.iter().any(|value| matches!(value, Label::Float(number) if number.fract() != 0.0)) {
        return Ok(None);
    }
    let (distinct, rows) = (values.len(), levels.codes.len());
    Ok(if unnamed && !values.iter().any(|value| matches!(value, Label::Text(_))) {
        Some((Role::Dropped, "row numbers".to_owned()))
    } else if distinct == rows {
        Some((Role::Id, if unnamed { "row names" } else { "named like an id, and different in each row" }.to_owned()))
    } else if surely && 2 * distinct > levels.present() {
        Some((Role::Id, "named like an id, and rarely repeats".to_owned()))
    } else if surely && distinct > 1 {
        Some(as_category(cells)?)
    } else {
        None
    })
}

/// Whether a column is named like an id, as `id`, `customer_id` and `PassengerId` are.
pub fn is_named_id(name: &str) -> bool {
    ID_WORDS.contains(&last_word(name).as_str())
}

/// Whether a name is like `zip`, `store_nbr` or `DeptNo`.
pub(super) fn is_named_code(name: &str) -> bool {
    let last = last_word(name);
    let is_numbered = ["no", "nr", "nbr", "num", "number"].contains(&last.as_str());
    let before = name[..name.len() - last.len()].trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
    CODE_WORDS.contains(&if is_numbered { last_word(before) } else { last }.as_str())
}

/// Whether a name is like `Name` or `customer_name`, and not like `product_name`.
pub(super) fn is_named_name(name: &str) -> bool {
    const OF_PEOPLE: &[&str] =
        &["", "full", "first", "last", "sur", "customer", "client", "passenger", "patient", "employee", "user"];
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).collect();
    letters.to_ascii_lowercase().strip_suffix("name").is_some_and(|whose| OF_PEOPLE.contains(&whose))
}

/// The last word of `customer_id`, `Individual ID` or `PassengerId`, in lower case.
fn last_word(name: &str) -> String {
    let word = name.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or(name);
    let hump =
        word.as_bytes().windows(2).rposition(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    word[hump.map_or(0, |position| position + 1)..].to_ascii_lowercase()
}

/// Whether the numbers are whole, distinct, and so close together that measurements would surely have repeated.
fn is_counter(numbers: &[f64], low: f64, high: f64) -> bool {
    let (rows, span) = (numbers.len() as f64, high - low + 1.0);
    let counts_rows = span == rows && (low == 0.0 || low == 1.0) && rows >= 12.0;
    let dense = span <= 8.0 * rows && rows * rows / (2.0 * span) >= 12.0;
    if span < rows || !(counts_rows || dense) {
        return false;
    }
    let mut seen = vec![false; span as usize];
    numbers.iter().all(|number| number.fract() == 0.0)
        && numbers.iter().all(|number| !std::mem::replace(&mut seen[(number - low) as usize], true))
}
