//! Sums that do not depend on the order of their terms.

use std::ops::AddAssign;

/// A sum that keeps its rounding errors, which makes it correctly rounded in all but contrived cases.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sum {
    rounded: f64,
    lost: f64,
}

impl Sum {
    pub fn of(terms: impl IntoIterator<Item = f64>) -> f64 {
        let mut sum = Self::default();
        terms.into_iter().for_each(|term| sum += term);
        sum.value()
    }

    #[inline(always)]
    pub fn value(self) -> f64 {
        if self.rounded.is_finite() { self.rounded + self.lost } else { self.rounded }
    }
}

impl AddAssign<f64> for Sum {
    #[inline(always)]
    fn add_assign(&mut self, term: f64) {
        let rounded = self.rounded + term;
        let kept = rounded - self.rounded;
        self.lost += (self.rounded - (rounded - kept)) + (term - kept);
        self.rounded = rounded;
    }
}
