//! Neighbours that wait for a Python function to weigh them.

use nearkin::collect::KOrRadius;
use nearkin::ensure;
use nearkin::predict::{NeighborWeights, Tally, for_each_query};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::arrays::{Grid, Line};
use crate::call::run;
use crate::query::{Query, Rule};

/// One weight for each row, or for each of [`Neighborhoods::distances`].
pub type Weights<'py> = PyReadonlyArray1<'py, f64>;

pub fn slice<'a>(weights: &'a Option<Weights>) -> PyResult<Option<&'a [f64]>> {
    Ok(weights.as_ref().map(|weights| weights.as_slice()).transpose()?)
}

#[pyclass(frozen, module = "nearkin._core")]
pub struct Neighborhoods {
    each: Vec<NeighborWeights>,
    /// The function sees just this many rows of each. Rows tied with the last of them take its weight.
    k: Option<usize>,
}

#[pymethods]
impl Neighborhoods {
    #[new]
    fn new(query: Query, rule: Rule) -> PyResult<Self> {
        let Rule(rule) = rule;
        query.run(|search, exec| {
            let mut each = vec![NeighborWeights::default(); search.queries()];
            for_each_query(search, rule.k_or_radius, exec, &mut each, |(): &mut (), _, neighborhood, weights| {
                weights.cast(neighborhood, rule);
            })?;
            Ok(Self { each, k: if let KOrRadius::Nearest(k) = rule.k_or_radius { Some(k) } else { None } })
        })
    }

    /// The distance of each row, query after query. Rows that are infinitely far are shown, and get no weight.
    fn distances(&self) -> Line<f64> {
        let mut distances = Vec::new();
        for neighbors in &self.each {
            let rows = neighbors.votes.iter().flat_map(|vote| std::iter::repeat_n(vote.distance, vote.rows as usize));
            distances.extend(rows.chain(std::iter::repeat(f64::INFINITY)).take(self.shown(neighbors)));
        }
        Line(distances)
    }

    /// How many of the distances each query has.
    fn sizes(&self) -> Line<i64> {
        Line(self.each.iter().map(|neighbors| self.shown(neighbors) as i64).collect())
    }
}

impl Neighborhoods {
    fn shown(&self, neighbors: &NeighborWeights) -> usize {
        self.k.unwrap_or_else(|| neighbors.votes.iter().map(|vote| vote.rows as usize).sum())
    }

    /// Fills `width` results for each query, once its neighbours have these weights.
    pub fn count(
        &self,
        weights: Weights,
        width: usize,
        count: impl Fn(&NeighborWeights, &mut Tally, &mut [f64]) + Sync,
    ) -> PyResult<Grid<f64>> {
        let (py, mut left) = (weights.py(), weights.as_slice()?);
        run(py, None, |exec| {
            ensure!(!left.iter().any(|weight| weight.is_nan()), "the weights function returned NaN");
            let (mut results, mut tally) = (vec![0.0; self.each.len() * width], Tally::default());
            for (neighbors, results) in self.each.iter().zip(results.chunks_mut(width)) {
                exec.check()?;
                let rows = self.shown(neighbors);
                ensure!(rows <= left.len(), "the weights function returned too few weights");
                count(&weighed(neighbors, left.split_off(..rows).unwrap_or_default()), &mut tally, results);
            }
            Ok(Grid::new(results, width))
        })
    }
}

/// Equally distant rows share the mean of their weights, so that their order cannot matter. Infinite weights, as 1/D
/// gives at distance 0, take all the weight.
fn weighed(neighbors: &NeighborWeights, weights: &[f64]) -> NeighborWeights {
    let (mut neighbors, mut first) = (neighbors.clone(), 0);
    let any_infinite = weights.contains(&f64::INFINITY);
    let finite = |&weight: &f64| if any_infinite { f64::from(weight == f64::INFINITY) } else { weight };
    for equal in neighbors.votes.chunk_by_mut(|a, b| a.distance == b.distance) {
        let end = first + equal.iter().map(|vote| vote.rows as usize).sum::<usize>();
        let own = &weights[first.min(weights.len() - 1)..end.min(weights.len())];
        let mean = own.iter().map(finite).sum::<f64>() / own.len() as f64;
        equal.iter_mut().for_each(|vote| vote.weight = vote.share * mean);
        first = end;
    }
    neighbors
}
