//! The column to predict.

use std::borrow::Cow;
use std::mem::discriminant;

use super::cells::ColumnView;
use super::infer::mostly_numbers;
use super::number::is_number;
use super::spelling::{Matcher, is_missing_number, loose_key};
use super::values::{EMPTY, pick};
use super::variants::distinct;
use super::{DecimalMark, Label, Role, Schema, Table, Target, Targets, Task, Values};
use nearkin_search::text::{count, listed};
use nearkin_search::{Message, Result, Setting, message};

/// Whole numbers with more distinct values than this are quantities.
const MOST_NUMBERED_CLASSES: usize = 20;
/// Squared errors of larger targets would overflow.
const LARGEST_TARGET: f64 = 1e70;

/// The rows of a table that have a target.
#[derive(Clone, Debug)]
pub struct Labelled<'a> {
    /// Those rows.
    pub table: Cow<'a, Table>,
    /// Their targets.
    pub targets: Targets,
    /// The positions of the rows that had none, ascending.
    pub skipped: Vec<usize>,
    /// The classes that the training data did not have, sorted. Their codes follow those of the known classes.
    pub new_classes: Vec<Label>,
}

impl Target {
    /// The target that a training column holds, and the reason for its task.
    pub(super) fn infer(cells: ColumnView, task: Option<Task>) -> Result<(Self, Message)> {
        let name = cells.column.name.clone();
        let (task, why) = match task {
            Some(task) => (task, message!["given by ", Setting::named("task")]),
            None => infer_task(cells).map(|(task, why)| (task, why.into()))?,
        };
        if task == Task::Regress {
            let target = Self { name, task, classes: Vec::new(), decimal: cells.decimal_mark(None)? };
            return Ok((target, message!["regression: ", why]));
        }
        let levels = cells.levels(None)?;
        let (classes, remark) = distinct(numbered(cells, levels.typed(cells.origin)), &levels.counts());
        let reason = message![count(classes.len(), "class"), ": ", why, remark];
        Ok((Self { name, task, classes, decimal: None }, reason))
    }
}

/// Classes that an untyped source spells as `1.0` or `2,0` are numbers, so that `1` and `1.0` are one class.
fn numbered(cells: ColumnView, classes: Vec<Label>) -> Vec<Label> {
    // By the same key that later labels are matched by, so that each spelling finds its class.
    let integer = |class: &Label| {
        let key = loose_key(&class.to_string());
        key.parse().ok().map(Label::Integer).filter(|integer| loose_key(&integer.to_string()) == key)
    };
    let has_zero_fraction = |class: &Label| class.to_string().trim_end_matches('0').ends_with(['.', ',']);
    let has_comma = matches!(cells.decimal_mark(None), Ok(Some(DecimalMark::Comma)));
    let is_grouped = |class: &Label| has_comma && class.to_string().contains('.');
    let convert = cells.origin.untyped && classes.iter().any(has_zero_fraction) && !classes.iter().any(is_grouped);
    convert.then(|| classes.iter().map(integer).collect()).flatten().unwrap_or(classes)
}

fn infer_task(cells: ColumnView) -> Result<(Task, String)> {
    if cells.column.categorical {
        return Ok((Task::Classify, "declared as categories".to_owned()));
    }
    let is_text = match &cells.column.values {
        Values::Text(text) => {
            let digits = |cell: &String| cell.bytes().all(|byte| byte.is_ascii_digit());
            let padded = |cell: &String| cell.len() > 1 && cell.starts_with('0') && digits(cell);
            let codes = text.distinct.iter().any(padded) || !cells.origin.untyped && text.distinct.iter().all(digits);
            // One odd value among a few whole numbers is a class like any other.
            let has_fraction = |cell: &String| cell.contains(['.', ',']) && is_number(cell);
            let is_word = |cell: &String| !is_number(cell) && !is_missing_number(cell);
            let odd = text.distinct.len() <= MOST_NUMBERED_CLASSES
                && text.distinct.iter().any(is_word)
                && !text.distinct.iter().any(has_fraction);
            codes || odd || !mostly_numbers(text)
        }
        Values::Bools(_) => return Ok((Task::Classify, "true or false".to_owned())),
        _ => false,
    };
    if is_text {
        return Ok((Task::Classify, "the values are text".to_owned()));
    }
    let mut numbers: Vec<_> = cells.numbers(None)?.iter().copied().filter(|number| !number.is_nan()).collect();
    if numbers.iter().any(|number| number.fract() != 0.0) {
        return Ok((Task::Regress, "the values have fractions".to_owned()));
    }
    numbers.sort_unstable_by(f64::total_cmp);
    numbers.dedup();
    Ok(match numbers.len() {
        ..=MOST_NUMBERED_CLASSES => (Task::Classify, format!("at most {MOST_NUMBERED_CLASSES} whole numbers")),
        distinct => (Task::Regress, format!("{distinct} different whole numbers")),
    })
}

impl Schema {
    /// The rows of `table` that have a target. It is an error if none has, or if no label is a known class.
    pub fn labelled<'a>(&self, table: &'a Table) -> Result<Labelled<'a>> {
        let (position, target) = self.find_target(table)?;
        let Some(converted) = self.in_own_units(table, &self.locate(table)) else {
            return with_target(table, position, target);
        };
        let Labelled { table, targets, skipped, new_classes } = with_target(&converted, position, target)?;
        Ok(Labelled { table: Cow::Owned(table.into_owned()), targets, skipped, new_classes })
    }

    /// This schema with the classes of `table` added. They stay sorted, so the codes of earlier ones may change.
    #[doc(hidden)]
    pub fn with_classes_of(&self, table: &Table) -> Result<Self> {
        let (position, target) = self.find_target(table)?;
        let converted = self.in_own_units(table, &self.locate(table));
        let (table, mut target) = (converted.as_ref().unwrap_or(table), target.clone());
        if target.task == Task::Classify {
            target.classes.extend(class_codes(table.cells(position), &target.classes)?.1);
            if target.classes.iter().any(|class| discriminant(class) != discriminant(&target.classes[0])) {
                target.classes = target.classes.iter().map(|class| Label::Text(class.to_string())).collect();
            }
            target.classes.sort_unstable();
        }
        Ok(Self { target: Some(target), ..self.clone() })
    }

    fn find_target(&self, table: &Table) -> Result<(usize, &Target)> {
        let field = self.fields.iter().position(|field| field.role == Role::Target);
        let Some((field, target)) = field.zip(self.target.as_ref()) else {
            return Err(table.origin.error(None, None, "no target was given"));
        };
        let position = self.locate(table)[field].ok_or_else(|| table.no_column(&target.name))?;
        Ok((position, target))
    }
}

pub(super) fn with_target<'a>(table: &'a Table, position: usize, target: &Target) -> Result<Labelled<'a>> {
    let cells = table.cells(position);
    let (targets, rows, new_classes) = match target.task {
        Task::Regress => {
            let values = cells.numbers(target.decimal)?;
            if let Some(row) = values.iter().position(|value| value.abs() > LARGEST_TARGET) {
                let cause = format!("{:e} is past the limit of {LARGEST_TARGET:e} for a target", values[row]);
                return Err(cells.error(Some(row), cause));
            }
            let rows: Vec<_> = (0..values.len()).filter(|&row| !values[row].is_nan()).collect();
            (Targets::Values(pick(&values, &rows)), rows, Vec::new())
        }
        Task::Classify => {
            let (codes, new_classes) = class_codes(cells, &target.classes)?;
            if !new_classes.is_empty() && codes.iter().all(|&code| code as usize >= target.classes.len()) {
                let [theirs, ours] =
                    [&new_classes, &target.classes].map(|set| listed(set.iter().map(Label::to_string)));
                let cause = format!("no label is one of the model's: here {theirs}; in the model {ours}");
                return Err(cells.error(None, cause));
            }
            let rows: Vec<_> = (0..codes.len()).filter(|&row| codes[row] != EMPTY).collect();
            (Targets::Classes(pick(&codes, &rows)), rows, new_classes)
        }
    };
    if rows.is_empty() {
        return Err(cells.error(None, "no row has a value"));
    }
    let mut kept = rows.iter().peekable();
    let skipped: Vec<_> = (0..table.rows()).filter(|row| kept.next_if_eq(&row).is_none()).collect();
    let table = if skipped.is_empty() { Cow::Borrowed(table) } else { Cow::Owned(table.take(&rows)) };
    Ok(Labelled { table, targets, skipped, new_classes })
}

fn class_codes(cells: ColumnView, classes: &[Label]) -> Result<(Vec<u32>, Vec<Label>)> {
    let names: Vec<_> = classes.iter().map(Label::to_string).collect();
    let matcher = Matcher::new(names.iter().map(String::as_str));
    let levels = cells.levels(Some(super::spelling::are_codes(names.iter().map(String::as_str))))?;
    let values = levels.typed(cells.origin);
    let find = |name: String| matcher.find_category(&name).filter(|&at| !cells.origin.literal || names[at] == name);
    let mut found: Vec<_> = values.iter().map(Label::to_string).map(find).collect();
    // Labels that all differ are no slip, and the user should hear of them.
    if !cells.origin.literal && found.iter().any(Option::is_some) {
        found
            .iter_mut()
            .zip(&values)
            .for_each(|(at, value)| *at = at.or_else(|| matcher.find_slip(&value.to_string())));
    }
    let mut new: Vec<_> =
        values.iter().zip(&found).filter(|(_, found)| found.is_none()).map(|(v, _)| v.clone()).collect();
    new.sort_unstable();
    let code = |(value, found): (&Label, &Option<usize>)| {
        found.unwrap_or_else(|| classes.len() + new.partition_point(|other| other < value)) as u32
    };
    let codes: Vec<_> = values.iter().zip(&found).map(code).collect();
    Ok((levels.codes.iter().map(|&level| codes.get(level as usize).copied().unwrap_or(EMPTY)).collect(), new))
}
