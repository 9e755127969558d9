//! Averaging the neighbours' targets.

use std::borrow::Cow;

use super::targets::check_rows;
use super::{NeighborWeights, Vote};
use crate::collect::Groups;
use crate::statistics::Sum;
use crate::{MatrixView, Result, Search};

/// The numeric targets of each stored row, totalled for each point.
#[derive(Clone, Debug)]
pub struct ValueVoters {
    outputs: usize,
    values: Vec<f64>,
    weights: Option<Vec<f64>>,
    /// For each point and output. Empty while every row is its own point.
    totals: Vec<Total>,
}

/// One output of the rows of one point.
#[derive(Clone, Copy, Debug, Default)]
struct Total {
    weight: f64,
    /// Σ weight · value.
    sum: f64,
    /// Σ weight · (value − mean)².
    scatter: f64,
}

impl Total {
    fn mean(&self) -> f64 {
        if self.weight > 0.0 { self.sum / self.weight } else { 0.0 }
    }

    fn without(self, weight: f64, value: f64) -> Self {
        let rest = Self { weight: self.weight - weight, sum: self.sum - weight * value, scatter: 0.0 };
        Self { scatter: (self.scatter - weight * (value - self.mean()) * (value - rest.mean())).max(0.0), ..rest }
    }
}

impl ValueVoters {
    /// `values` has a row for each stored row and a column for each output. A row's weight multiplies its vote; the row
    /// is still one of the k.
    pub fn new(groups: &Groups, values: MatrixView, weights: Option<&[f64]>) -> Result<Self> {
        check_rows(groups, values.rows(), weights)?;
        let weights = weights.map(<[f64]>::to_vec);
        let mut voters = Self { outputs: values.columns(), values: values.to_f64(), weights, totals: Vec::new() };
        if !groups.are_distinct() {
            let cells =
                (0..groups.points() as u32).flat_map(|point| (0..values.columns()).map(move |output| (point, output)));
            voters.totals = cells.map(|(point, output)| voters.total_of(groups.members(&point), output)).collect();
        }
        Ok(voters)
    }

    /// These voters for a search whose filter may leave a point fewer rows.
    pub(super) fn for_search(&self, search: &dyn Search) -> Result<Cow<'_, Self>> {
        let regrouped =
            || Self::new(search.groups(), MatrixView::new(&self.values[..], self.outputs)?, self.weights.as_deref());
        Ok(if search.is_filtered() { Cow::Owned(regrouped()?) } else { Cow::Borrowed(self) })
    }

    /// The number of outputs.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.values.len() / self.outputs
    }

    #[inline(always)]
    fn row(&self, row: usize, output: usize) -> (f64, f64) {
        (self.weights.as_ref().map_or(1.0, |weights| weights[row]), self.values[row * self.outputs + output])
    }

    fn total_of(&self, members: &[u32], output: usize) -> Total {
        let rows = || members.iter().map(|&row| self.row(row as usize, output));
        let weight = Sum::of(rows().map(|(weight, _)| weight));
        let total = Total { weight, sum: Sum::of(rows().map(|(weight, value)| weight * value)), scatter: 0.0 };
        Total { scatter: Sum::of(rows().map(|(weight, value)| weight * (value - total.mean()).powi(2))), ..total }
    }

    #[inline(always)]
    fn total(&self, neighbors: &NeighborWeights, vote: &Vote, output: usize) -> Total {
        if self.totals.is_empty() {
            let (weight, value) = self.row(vote.point as usize, output);
            return Total { weight, sum: weight * value, scatter: 0.0 };
        }
        let total = self.totals[vote.point as usize * self.outputs + output];
        neighbors.own_row_at(vote.point).map_or(total, |own| {
            let (weight, value) = self.row(own, output);
            total.without(weight, value)
        })
    }

    /// Σ w.
    pub(crate) fn weight(&self, neighbors: &NeighborWeights) -> f64 {
        Sum::of(neighbors.votes.iter().map(|vote| vote.weight * self.total(neighbors, vote, 0).weight))
    }

    /// Σ w·y / Σ w for one output. NaN if nothing had any weight.
    pub fn mean(&self, neighbors: &NeighborWeights, output: usize) -> f64 {
        self.average(neighbors, output, |total| total.sum)
    }

    /// The weighted standard deviation of one output about its [`mean`](Self::mean).
    pub fn spread(&self, neighbors: &NeighborWeights, output: usize, mean: f64) -> f64 {
        self.average(neighbors, output, |total| total.scatter + total.weight * (total.mean() - mean).powi(2)).sqrt()
    }

    #[inline(always)]
    fn average(&self, neighbors: &NeighborWeights, output: usize, term: impl Fn(Total) -> f64) -> f64 {
        let (mut sum, mut weight) = (Sum::default(), Sum::default());
        for vote in &neighbors.votes {
            let total = self.total(neighbors, vote, output);
            sum += vote.weight * term(total);
            weight += vote.weight * total.weight;
        }
        sum.value() / weight.value()
    }
}
