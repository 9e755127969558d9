//! A column built from cells that each have their own type, as in a workbook or JSON.

use nearkin_table::{Label, Values, format_date, seconds_of_days};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Typed {
    Empty,
    Integer(i64),
    Number(f64),
    Bool(bool),
    Date(f64),
    /// A duration or a time of day.
    Days(f64),
    /// A formula whose value was not saved.
    Uncomputed,
    Text(String),
}

impl Typed {
    pub fn text(&self) -> Option<String> {
        match self {
            Self::Empty | Self::Uncomputed => None,
            Self::Integer(value) => Some(value.to_string()),
            Self::Number(value) | Self::Days(value) => Some(Label::Float(*value).to_string()),
            Self::Bool(value) => Some(value.to_string()),
            Self::Date(days) => format_date(*days),
            Self::Text(text) => Some(text.clone()),
        }
    }
}

/// A cell as a number, whether it is stored or spelled as one.
pub(crate) fn number_at(values: &Values, row: usize) -> Option<f64> {
    match values.get(row)? {
        Label::Float(value) => Some(value),
        other => crate::layout::number(&other.to_string()),
    }
}

/// A whole number of a vector as a float. Beyond 2^53 different ones would become the same.
pub(crate) fn exact_number(integer: i128) -> Result<f64, String> {
    match i64::try_from(integer).ok().filter(|integer| integer.unsigned_abs() <= 1 << 53) {
        Some(integer) => Ok(integer as f64),
        None => {
            Err(format!("{integer} is beyond 2^53, so it has no exact float; subtract an offset, or convert to floats"))
        }
    }
}

/// The cells as seconds, if they are durations, among which a plain number counts days too.
pub(crate) fn to_seconds(cells: &[Typed]) -> Option<Values> {
    let seconds = |cell: &Typed| match cell {
        Typed::Days(days) | Typed::Number(days) => Some(seconds_of_days(*days)),
        Typed::Text(text) => nearkin_table::is_missing_number(text.trim()).then_some(f64::NAN),
        other => (*other == Typed::Empty).then_some(f64::NAN),
    };
    let has_durations = cells.iter().any(|cell| matches!(cell, Typed::Days(_)));
    has_durations.then(|| cells.iter().map(seconds).collect::<Option<_>>().map(Values::Numbers))?
}

/// The cells in the one type that holds them all, which is text at worst.
pub(crate) fn to_values(cells: &[Typed]) -> Values {
    fn all<T>(cells: &[Typed], convert: impl Fn(&Typed) -> Option<T>) -> Option<Vec<Option<T>>> {
        cells.iter().map(|cell| if *cell == Typed::Empty { Some(None) } else { convert(cell).map(Some) }).collect()
    }
    let or_nan = |values: Vec<Option<f64>>| values.into_iter().map(|value| value.unwrap_or(f64::NAN)).collect();
    let number = |cell: &Typed| match *cell {
        Typed::Number(value) => Some(value),
        Typed::Integer(value) => Some(value as f64),
        _ => None,
    };
    all(cells, |cell| if let Typed::Integer(value) = *cell { Some(value) } else { None })
        .map(Values::Integers)
        .or_else(|| all(cells, number).map(or_nan).map(Values::Numbers))
        .or_else(|| {
            all(cells, |cell| if let Typed::Bool(value) = *cell { Some(value) } else { None }).map(Values::Bools)
        })
        .or_else(|| {
            all(cells, |cell| if let Typed::Date(days) = *cell { Some(days) } else { None })
                .map(or_nan)
                .map(Values::Dates)
        })
        .unwrap_or_else(|| Values::Text(cells.iter().map(Typed::text).collect()))
}

/// Lists of numbers, one a row, on their way to a matrix. A row without a list is all NaN.
#[derive(Default)]
pub(crate) struct Lists<T> {
    pub values: Vec<T>,
    pub width: usize,
    pub rows: usize,
}

impl<T: Copy + From<f32>> Lists<T> {
    pub fn push(&mut self, list: &[T]) -> Result<(), String> {
        crate::limits::check_columns(list.len())?;
        if self.width == 0 {
            self.width = list.len();
            crate::limits::check_cells((self.rows * self.width) as u64, 0)?;
        } else if !list.is_empty() && list.len() != self.width {
            return Err(crate::growing::ragged(list.len(), self.width));
        }
        crate::limits::check_cells((self.rows * self.width - self.values.len()) as u64, 0)?;
        self.values.resize(self.rows * self.width, T::from(f32::NAN));
        self.values.extend_from_slice(list);
        self.rows += 1;
        Ok(())
    }

    /// Hands over the first `rows` rows, and keeps the width for those that follow.
    pub fn take(&mut self, rows: usize) -> Values
    where
        Vec<T>: Into<nearkin_search::matrix::Storage>,
    {
        self.values.resize(rows * self.width, T::from(f32::NAN));
        self.rows = 0;
        match nearkin_search::Matrix::new(std::mem::take(&mut self.values), self.width) {
            Ok(matrix) => Values::Vectors(matrix.into()),
            Err(_) => Values::Numbers(vec![f64::NAN; rows]),
        }
    }
}
