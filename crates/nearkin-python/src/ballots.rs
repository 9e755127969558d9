//! Votes that wait for a Python function to weigh them.

use nearkin::collect::KOrRadius;
use nearkin::ensure;
use nearkin::predict::{NeighborWeights, Rule, Tally, for_each_query};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::arrays::{Grid, Line};
use crate::call::run;
use crate::query::Query;
use crate::voters::k_or_radius;

/// One weight for each of [`Ballots::distances`].
pub type Weights<'py> = PyReadonlyArray1<'py, f64>;

#[pyclass(frozen, module = "nearkin._core")]
pub struct Ballots {
    ballots: Vec<NeighborWeights>,
    /// The function sees this many rows of a ballot at most. Rows tied with the last of them take its weight.
    shown: usize,
}

#[pymethods]
impl Ballots {
    #[new]
    fn new(query: Query, size: &Bound<PyAny>) -> PyResult<Self> {
        let rule = Rule { k_or_radius: k_or_radius(size)?, weights: Default::default() };
        query.run(|search, exec| {
            let mut ballots = vec![NeighborWeights::default(); search.queries()];
            for_each_query(search, rule.k_or_radius, exec, &mut ballots, |(): &mut (), _, neighborhood, ballot| {
                ballot.cast(neighborhood, rule);
            })?;
            Ok(Self { ballots, shown: if let KOrRadius::Nearest(k) = rule.k_or_radius { k } else { usize::MAX } })
        })
    }

    /// The distance of each row on each ballot, and where each ballot starts.
    fn distances(&self) -> (Line<f64>, Line<i64>) {
        let (mut distances, mut offsets) = (Vec::new(), vec![0]);
        for ballot in &self.ballots {
            let rows = ballot.votes.iter().flat_map(|vote| std::iter::repeat_n(vote.distance, vote.rows as usize));
            distances.extend(rows.take(self.shown));
            offsets.push(distances.len() as i64);
        }
        (Line(distances), Line(offsets))
    }
}

impl Ballots {
    /// Fills `width` results for each ballot, once it has these weights.
    pub fn count(
        &self,
        weights: Weights,
        width: usize,
        count: impl Fn(&NeighborWeights, &mut Tally, &mut [f64]) + Sync,
    ) -> PyResult<Grid<f64>> {
        let (py, mut left) = (weights.py(), weights.as_slice()?);
        run(py, None, |exec| {
            ensure!(!left.iter().any(|weight| weight.is_nan()), "the weights function returned NaN");
            let (mut results, mut tally) = (vec![0.0; self.ballots.len() * width], Tally::default());
            for (ballot, results) in self.ballots.iter().zip(results.chunks_mut(width)) {
                exec.check()?;
                let rows = ballot.votes.iter().map(|vote| vote.rows as usize).sum::<usize>().min(self.shown);
                ensure!(rows <= left.len(), "the weights function returned too few weights");
                count(&weighed(ballot, left.split_off(..rows).unwrap_or_default()), &mut tally, results);
            }
            Ok(Grid::new(results, width))
        })
    }
}

/// Equally distant rows share the mean of their weights, so that their order cannot matter. Infinite weights, as 1/D
/// gives at distance 0, take all the weight.
fn weighed(ballot: &NeighborWeights, weights: &[f64]) -> NeighborWeights {
    let (mut ballot, mut first) = (ballot.clone(), 0);
    let any_infinite = weights.contains(&f64::INFINITY);
    let finite = |&weight: &f64| if any_infinite { f64::from(weight == f64::INFINITY) } else { weight };
    for equal in ballot.votes.chunk_by_mut(|a, b| a.distance == b.distance) {
        let end = first + equal.iter().map(|vote| vote.rows as usize).sum::<usize>();
        let own = &weights[first.min(weights.len() - 1)..end.min(weights.len())];
        let mean = own.iter().map(finite).sum::<f64>() / own.len() as f64;
        equal.iter_mut().for_each(|vote| vote.weight = vote.share * mean);
        first = end;
    }
    ballot
}
