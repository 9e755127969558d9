//! Passes that test every value: whether it is finite, and which types hold it.

use nearkin_kernels::{Element, F16, vectorized};

use super::rows::{Matrix, MatrixView};
use super::values::Width;
use crate::exec::ranges;
use crate::{Error, Exec, Result, with_values};

/// About how many values one thread takes at a time in a pass over a matrix.
#[doc(hidden)]
pub const PASS_VALUES: usize = 1 << 18;

impl Width {
    /// This type if it also holds `rows`, and otherwise one that holds both.
    pub fn widened_for(self, rows: MatrixView, exec: &Exec) -> Result<Self> {
        let both = self.holding(rows.width());
        Ok(if both == self || rows.fits(self, exec)? { self } else { both })
    }
}

impl Matrix {
    /// The same values in the narrowest type that holds them all.
    pub fn narrowed(self, exec: &Exec) -> Result<Self> {
        let width = self.view().narrowest_width(exec)?;
        if width == self.view().width() { Ok(self) } else { self.view().to_width(width, exec) }
    }
}

impl MatrixView<'_> {
    /// A copy in the narrowest of u8, f32 and the values' own type that holds them all.
    pub fn to_matrix(self, exec: &Exec) -> Result<Matrix> {
        self.to_width(self.narrowest_width(exec)?, exec)
    }

    /// Fails at the first infinity, and at the first NaN unless those are allowed.
    #[doc(hidden)]
    pub fn check_finite(self, allow_nan: bool, exec: &Exec) -> Result<()> {
        self.check_cells(exec, |value| value.is_finite() | (allow_nan & value.is_nan()), "is not a finite number")
    }

    /// Fails at the first value that is not `acceptable`.
    pub(crate) fn check_cells(self, exec: &Exec, acceptable: impl Fn(f64) -> bool + Sync, problem: &str) -> Result<()> {
        #[inline(always)]
        fn first_bad<T: Element>(values: &[T], acceptable: impl Fn(f64) -> bool) -> Option<(usize, f64)> {
            if all(values, &acceptable) {
                return None;
            }
            values.iter().map(|&value| value.into()).enumerate().find(|&(_, value)| !acceptable(value))
        }
        exec.for_each(ranges(self.len(), PASS_VALUES), |span| {
            let start = span.start;
            match with_values!(self.values(), |values| vectorized!(exec.isa(), first_bad(&values[span], &acceptable))) {
                None => Ok(()),
                Some((offset, value)) => Err(Error::Cell {
                    row: (start + offset) / self.columns(),
                    column: (start + offset) % self.columns(),
                    problem: format!("{value:?} {problem}"),
                }),
            }
        })
    }

    pub(crate) fn narrowest_width(self, exec: &Exec) -> Result<Width> {
        Ok(match self.width() {
            own @ (Width::U8 | Width::I8) => own,
            _ if self.fits(Width::U8, exec)? => Width::U8,
            Width::F64 if self.fits(Width::F32, exec)? => Width::F32,
            own => own,
        })
    }

    pub(crate) fn fits(self, width: Width, exec: &Exec) -> Result<bool> {
        match width {
            Width::U8 => self.holds_everywhere(exec, is_byte),
            Width::I8 => self.holds_everywhere(exec, |value| f64::from(value as i8) == value),
            Width::F16 => self.holds_everywhere(exec, survives::<F16>),
            Width::F32 => self.holds_everywhere(exec, survives::<f32>),
            Width::F64 => Ok(true),
        }
    }

    fn holds_everywhere(self, exec: &Exec, test: impl Fn(f64) -> bool + Sync + Copy) -> Result<bool> {
        // Most matrices fail in their first row, which needs no threads.
        if !with_values!(self.values(), |values| all(&values[..values.len().min(64)], test)) {
            return Ok(false);
        }
        match self.check_cells(exec, test, "") {
            Err(Error::Cell { .. }) => Ok(false),
            other => other.map(|()| true),
        }
    }
}

#[inline(always)]
pub(crate) fn is_byte(value: f64) -> bool {
    // Adding 2⁵² rounds to a whole number, and unlike a cast it vectorises.
    const WHOLE: f64 = (1u64 << 52) as f64;
    (0.0..=255.0).contains(&value) & (value + WHOLE - WHOLE == value)
}

#[inline(always)]
fn survives<T: Element>(value: f64) -> bool {
    (T::from_f64(value).into() == value) | value.is_nan()
}

/// Without an early exit, so that it vectorises.
#[inline(always)]
fn all<T: Element>(values: &[T], test: impl Fn(f64) -> bool) -> bool {
    let mut holds = true;
    for &value in values {
        holds &= test(value.into());
    }
    holds
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_loses_nothing() {
        let narrowed = |values: &[f64]| MatrixView::new(values, 1).unwrap().to_matrix(&Exec::default()).unwrap();
        for (values, name) in [
            ([0.0, 5.0, 200.0], "u8"),
            ([0.0, 5.0, 256.0], "f32"),
            ([0.0, -1.0, 0.5], "f32"),
            ([0.0, 5.0, 0.1], "f64"),
            ([0.0, 5.0, 16_777_217.0], "f64"),
        ] {
            let matrix = narrowed(&values);
            assert_eq!((matrix.view().width().name(), matrix.view().to_f64()), (name, values.to_vec()));
        }
    }
}
