//! Sums of a kernel over blocks of rows, in f64 and in an order that is the same on every instruction set.

use std::f64::consts::FRAC_PI_2;

use crate::exact::{Form, sum};
use crate::precise_exponential::precise_exp_of_negative;
use crate::{Isa, vectorized};

/// The rows of one block.
pub const BLOCK_ROWS: usize = 64;

/// One column of one block, or one value for each of its rows.
pub type Lanes = [f64; BLOCK_ROWS];

/// How a row's part in a density falls with u, its distance in bandwidths. Each is 1 at u = 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    /// exp(−u²/2).
    Gaussian,
    /// exp(−u).
    Exponential,
    /// 1, while u < 1.
    Tophat,
    /// 1 − u², while u < 1.
    Epanechnikov,
    /// 1 − u, while u < 1.
    Linear,
    /// cos(πu/2), while u < 1.
    Cosine,
}

impl Kernel {
    /// Whether it is 0 from one bandwidth on.
    pub fn is_compact(self) -> bool {
        !matches!(self, Self::Gaussian | Self::Exponential)
    }

    /// The logarithm of a kernel that is not compact, and otherwise 0.
    #[inline(always)]
    fn exponent(self, u: f64) -> f64 {
        match self {
            Self::Gaussian => -0.5 * u * u,
            Self::Exponential => -u,
            _ => 0.0,
        }
    }

    /// The kernel divided by exp(`shift`), which is at least the [`exponent`](Self::exponent).
    #[inline(always)]
    fn shifted(self, u: f64, shift: f64) -> f64 {
        let inside = match self {
            Self::Gaussian | Self::Exponential => return precise_exp_of_negative(self.exponent(u) - shift),
            Self::Tophat => 1.0,
            Self::Epanechnikov => 1.0 - u * u,
            Self::Linear => 1.0 - u,
            Self::Cosine => sine(FRAC_PI_2 * (1.0 - u)),
        };
        if u < 1.0 { inside } else { 0.0 }
    }
}

/// sin x for x from 0 to π/2, by its series.
#[inline(always)]
fn sine(x: f64) -> f64 {
    let mut series = 1.0;
    for term in (1..10).rev() {
        series = 1.0 - series * (x * x * (1.0 / f64::from(2 * term * (2 * term + 1))));
    }
    x * series
}

/// The distance from `query` to each row of a block. `form` is Euclidean, Manhattan, Chebyshev or Minkowski.
pub fn distances(isa: Isa, form: Form, block: &[Lanes], query: &[f64], distances: &mut Lanes) {
    #[inline(always)]
    fn fold(block: &[Lanes], query: &[f64], join: impl Fn(f64, f64) -> f64, finish: impl Fn(f64) -> f64) -> Lanes {
        let mut totals = [0.0; BLOCK_ROWS];
        for (column, value) in block.iter().zip(query) {
            for lane in 0..BLOCK_ROWS {
                totals[lane] = join(totals[lane], (column[lane] - value).abs());
            }
        }
        for total in &mut totals {
            *total = finish(*total);
        }
        totals
    }
    vectorized!(isa, {
        *distances = match form {
            _ if query.len() == 1 => fold(block, query, |_, gap| gap, |gap| gap),
            Form::Manhattan => fold(block, query, |total, gap| total + gap, |total| total),
            Form::Chebyshev => fold(block, query, |total, gap| if gap > total { gap } else { total }, |total| total),
            Form::Minkowski(3.0) => fold(block, query, |total, gap| total + gap * gap * gap, f64::cbrt),
            Form::Minkowski(p) => fold(block, query, |total, gap| total + gap.powf(p), |total| total.powf(1.0 / p)),
            _ => fold(block, query, |total, gap| total + gap * gap, f64::sqrt),
        }
    })
}

/// Σ weight · kernel, kept as `scaled` · exp(`shift`), so that the density of a far query does not vanish.
#[derive(Clone, Copy, Debug)]
pub struct KernelSum {
    kernel: Kernel,
    bandwidth: f64,
    /// The greatest exponent so far.
    pub shift: f64,
    /// The sum, divided by exp(`shift`).
    pub scaled: f64,
}

impl KernelSum {
    /// An empty sum.
    pub fn new(kernel: Kernel, bandwidth: f64) -> Self {
        Self { kernel, bandwidth, shift: if kernel.is_compact() { 0.0 } else { f64::MIN }, scaled: 0.0 }
    }

    /// The kernel at this distance, in the units of `scaled`. `None` if a nearer row than any so far would change them.
    #[inline]
    pub fn term(&self, distance: f64) -> Option<f64> {
        let u = distance / self.bandwidth;
        (self.kernel.exponent(u) <= self.shift).then(|| self.kernel.shifted(u, self.shift))
    }

    /// Adds a block of rows. A lane that holds no row has the weight 0 and the distance of another.
    pub fn add(&mut self, isa: Isa, distances: &Lanes, weights: &Lanes) {
        macro_rules! compiled_for {
            ($($kernel:ident),*) => {
                match self.kernel {
                    $(Kernel::$kernel => vectorized!(isa, self.add_as(Kernel::$kernel, distances, weights)),)*
                }
            };
        }
        compiled_for!(Gaussian, Exponential, Tophat, Epanechnikov, Linear, Cosine)
    }

    #[inline(always)]
    fn add_as(&mut self, kernel: Kernel, distances: &Lanes, weights: &Lanes) {
        let mut terms = [0.0; BLOCK_ROWS];
        if kernel.is_compact() {
            // Dividing keeps a row at exactly one bandwidth outside.
            for lane in 0..BLOCK_ROWS {
                terms[lane] = kernel.shifted(distances[lane] / self.bandwidth, 0.0);
            }
        } else {
            // Distances are not negative, so they order as their bits do.
            let nearest = distances.iter().fold(i64::MAX, |least, distance| least.min(distance.to_bits() as i64));
            let inverse = 1.0 / self.bandwidth;
            let greatest = kernel.exponent(f64::from_bits(nearest as u64) * inverse);
            if greatest > self.shift {
                self.scaled *= precise_exp_of_negative(self.shift - greatest);
                self.shift = greatest;
            }
            for lane in 0..BLOCK_ROWS {
                terms[lane] = kernel.shifted(distances[lane] * inverse, self.shift);
            }
        }
        self.scaled += sum(&terms, weights, |term, weight| term * weight);
    }
}
