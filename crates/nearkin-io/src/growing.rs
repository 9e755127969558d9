//! A column that arrives in pieces, whose types may differ.

use std::sync::Arc;

use nearkin_search::{Exec, Matrix};
use nearkin_table::{Label, TextBuilder, Values};

use crate::limits;

/// Why a column cannot be read.
pub(crate) struct Fault {
    /// Counted from the start of the piece.
    pub row: Option<usize>,
    pub cause: String,
}

impl<S: ToString> From<S> for Fault {
    fn from(cause: S) -> Self {
        Self { row: None, cause: cause.to_string() }
    }
}

pub(crate) struct Growing {
    state: State,
    /// The size of the file, which limits what its missing vectors may take.
    pub file_bytes: Option<u64>,
}

enum State {
    Text(TextBuilder),
    Other(Values),
}

impl Default for State {
    fn default() -> Self {
        Self::Other(Values::Numbers(Vec::new()))
    }
}

impl Growing {
    pub fn new(file_bytes: Option<u64>) -> Self {
        Self { state: State::default(), file_bytes }
    }

    /// Hands over the rows so far.
    pub fn take(&mut self) -> Values {
        match std::mem::take(&mut self.state) {
            State::Text(text) => Values::Text(text.finish()),
            State::Other(values) => values,
        }
    }

    /// The column as text, to add cells to.
    pub fn text(&mut self) -> &mut TextBuilder {
        if let State::Other(values) = &self.state {
            let mut text = TextBuilder::default();
            append_text(&mut text, values);
            self.state = State::Text(text);
        }
        match &mut self.state {
            State::Text(text) => text,
            State::Other(_) => unreachable!("the column has just become text"),
        }
    }

    /// The length of the vectors so far, if there are any.
    pub fn width(&self) -> Option<usize> {
        if let State::Other(Values::Vectors(matrix)) = &self.state { Some(matrix.columns()) } else { None }
    }

    pub fn check_vectors(&self, rows: usize, width: usize) -> Result<(), Fault> {
        limits::check_columns(width)?;
        let known = if let State::Other(values) = &self.state { values.len() } else { 0 };
        let cells = ((known + rows) as u64).saturating_mul(width as u64);
        Ok(self.file_bytes.map_or(Ok(()), |bytes| limits::check_cells(cells, bytes))?)
    }

    /// Adds rows. The column takes the narrowest type that holds all of them, which is text at worst.
    pub fn append(&mut self, mut piece: Values, exec: &Exec) -> Result<(), Fault> {
        if let Values::Vectors(matrix) = &piece {
            self.check_vectors(matrix.rows(), matrix.columns())?;
        } else if let Some(width) = self.width() {
            self.check_vectors(piece.len(), width)?;
        }
        if let State::Other(values) = &mut self.state {
            if values.is_empty() && !matches!(piece, Values::Text(_)) {
                *values = piece;
                return Ok(());
            }
            if std::mem::discriminant(values) != std::mem::discriminant(&piece) {
                make_alike(values, &mut piece)?;
            }
            match (values, &piece) {
                (Values::Numbers(all), Values::Numbers(more)) | (Values::Dates(all), Values::Dates(more)) => {
                    all.extend_from_slice(more)
                }
                (Values::Integers(all), Values::Integers(more)) => all.extend_from_slice(more),
                (Values::Bools(all), Values::Bools(more)) => all.extend_from_slice(more),
                (Values::Vectors(all), Values::Vectors(more)) if all.columns() == more.columns() => {
                    Arc::make_mut(all).append(more.view(), exec)?
                }
                (Values::Vectors(all), Values::Vectors(more)) => {
                    return Err(ragged(more.columns(), all.columns()).into());
                }
                (Values::Vectors(_), _) | (_, Values::Vectors(_)) => return Err(MIXED.into()),
                _ => append_text(self.text(), &piece),
            }
        } else if let Values::Vectors(_) = piece {
            return Err(MIXED.into());
        } else {
            append_text(self.text(), &piece);
        }
        Ok(())
    }
}

pub(crate) const MIXED: &str = "some rows have a list of numbers here, and others a single value";

pub(crate) fn ragged(length: usize, width: usize) -> String {
    format!("the list has {length} numbers, where earlier ones have {width}")
}

fn append_text(text: &mut TextBuilder, values: &Values) {
    match values {
        Values::Text(more) => text.append(more),
        _ => (0..values.len())
            .for_each(|row| text.push(&values.get(row).as_ref().map(Label::to_string).unwrap_or_default())),
    }
}

/// Gives a piece without values the other's type, and makes whole numbers plain ones beside plain ones.
fn make_alike(one: &mut Values, other: &mut Values) -> Result<(), Fault> {
    let is_blank = |values: &Values| {
        !matches!(values, Values::Vectors(_)) && (0..values.len()).all(|row| values.get(row).is_none())
    };
    let gaps = |like: &Values, rows: usize| -> Result<Values, Fault> {
        Ok(match like {
            Values::Integers(_) => Values::Integers(vec![None; rows]),
            Values::Bools(_) => Values::Bools(vec![None; rows]),
            Values::Dates(_) => Values::Dates(vec![f64::NAN; rows]),
            Values::Vectors(like) => {
                Values::Vectors(Matrix::new(vec![f32::NAN; rows * like.columns()], like.columns())?.into())
            }
            Values::Numbers(_) | Values::Text(_) => Values::Numbers(vec![f64::NAN; rows]),
        })
    };
    if is_blank(other) {
        *other = gaps(one, other.len())?;
    } else if is_blank(one) {
        *one = gaps(other, one.len())?;
    } else if let (whole @ Values::Integers(_), Values::Numbers(_))
    | (Values::Numbers(_), whole @ Values::Integers(_)) = (one, other)
    {
        let number = |row| if let Some(Label::Integer(number)) = whole.get(row) { number as f64 } else { f64::NAN };
        *whole = Values::Numbers((0..whole.len()).map(number).collect());
    }
    Ok(())
}
