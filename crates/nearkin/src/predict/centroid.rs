//! Nearest centroid.

use super::{Centre, Centres, ClassVoters, NeighborWeights, Tally};
use crate::collect::Neighborhood;
use crate::{Exec, Index, Matrix, MatrixView, Metric, Result, Search, random};

/// How many classes, and rows of each, show the spread under a metric other than the Euclidean.
const SPREAD_SAMPLE: usize = 256;

/// One mean for each class, in an index of their own.
#[derive(Clone)]
pub(crate) struct Centroids {
    index: Index,
    voters: ClassVoters,
    /// The class of each row of the index. A class with no rows has no centroid.
    present: Vec<u32>,
    /// The pooled within-class variance of one column, or 1 where that is zero or undefined.
    variance: f64,
}

impl Centroids {
    /// Averages the rows of each class. `codes` are below `classes`, one for each row.
    pub fn fit(
        rows: MatrixView,
        codes: &[u32],
        classes: usize,
        weights: Option<&[f64]>,
        metric: Metric,
        exec: &Exec,
    ) -> Result<Self> {
        metric.check(rows, exec)?;
        let Centres { centres, sizes, scatter, .. } = Centres::new(rows, codes, classes, weights, Centre::Mean, exec)?;
        let present: Vec<u32> = (0..classes as u32).filter(|&class| sizes[class as usize] > 0.0).collect();
        let (squares, freedom) = match metric {
            Metric::Euclidean => (
                scatter.iter().sum::<f64>() * (rows.rows() as f64 / sizes.iter().sum::<f64>()),
                rows.rows() - present.len(),
            ),
            _ => sampled_scatter(rows, codes, centres.view(), &metric, &exec.silent())?,
        };
        let variance = Some(squares / (freedom * rows.columns()) as f64).filter(|variance| variance.is_normal());
        let means: Matrix = match present.len() == classes {
            true => centres,
            false => centres.view().select(present.iter().map(|&class| class as usize)),
        };
        let index = Index::new(means, metric, exec)?;
        let voters = ClassVoters::new(index.groups(), &present, classes, None)?;
        Ok(Self { index, voters, present, variance: variance.unwrap_or(1.0) })
    }

    /// The centroids.
    pub fn index(&self) -> &Index {
        &self.index
    }

    /// The class of each row of the [`index`](Self::index).
    pub fn classes(&self) -> &[u32] {
        &self.present
    }

    /// Scores the centroids that a search of the index found, by softmax(−D²/2s²).
    pub fn count(&self, neighborhood: &Neighborhood, neighbors: &mut NeighborWeights, tally: &mut Tally) {
        neighbors.cast_softmax(neighborhood, self.variance);
        self.voters.count(neighbors, tally);
    }
}

/// The sum of squared distances from a sample of rows to their own centroids, and its degrees of freedom.
fn sampled_scatter(
    rows: MatrixView,
    codes: &[u32],
    means: MatrixView,
    metric: &Metric,
    exec: &Exec,
) -> Result<(f64, usize)> {
    let mut by_class: Vec<usize> = (0..codes.len()).collect();
    by_class.sort_by_key(|&row| codes[row]);
    let (mut squares, mut freedom) = (0.0, 0);
    for members in
        by_class.chunk_by(|&a, &b| codes[a] == codes[b]).filter(|members| members.len() > 1).take(SPREAD_SAMPLE)
    {
        let centroid = Index::new(means.select([codes[members[0]] as usize]), metric.clone(), exec)?;
        let sample = rows.select(random::sample(members, SPREAD_SAMPLE, 0));
        squares += centroid
            .query(sample.view())?
            .nearest(1, exec)?
            .distances
            .iter()
            .map(|distance| distance * distance)
            .sum::<f64>();
        freedom += sample.rows() - 1;
    }
    Ok((squares, freedom))
}
