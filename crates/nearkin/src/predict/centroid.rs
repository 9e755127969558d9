//! Nearest centroid.

use super::{Ballot, ClassVoters, NO_CLASS, SplitVote, Tally, for_each_query};
use crate::collect::{MOST_RESULTS, Neighborhood, Reach};
use crate::{Exec, Index, Matrix, MatrixView, Metric, Result, Search, ensure};

/// How many classes, and rows of each, show the spread under a metric other than the Euclidean.
const SPREAD_SAMPLE: usize = 256;

/// One mean for each class, in an index of their own.
pub struct Centroids {
    index: Index,
    voters: ClassVoters,
    /// The class of each row of the index. A class with no rows has no centroid.
    present: Vec<u32>,
    variance: f64,
}

/// The mean row of each class (zeros for a class with no rows), and the number of rows of each.
pub fn class_means(rows: MatrixView, codes: &[u32], classes: usize) -> Result<(Matrix, Vec<usize>)> {
    let columns = rows.columns();
    ensure!(codes.len() == rows.rows(), "there are {} targets for {} rows", codes.len(), rows.rows());
    ensure!(codes.iter().all(|&code| (code as usize) < classes), "a row's class is not one of the {classes}");
    let (mut means, mut counts, mut row) = (vec![0.0; classes * columns], vec![0; classes], vec![0.0; columns]);
    for (position, &code) in codes.iter().enumerate() {
        rows.read_row(position, &mut row);
        counts[code as usize] += 1;
        means[code as usize * columns..].iter_mut().zip(&row).for_each(|(sum, value)| *sum += value);
    }
    for (mean, &count) in means.chunks_mut(columns).zip(&counts) {
        mean.iter_mut().for_each(|sum| *sum /= count.max(1) as f64);
    }
    Ok((Matrix::new(means, columns)?, counts))
}

impl Centroids {
    /// Averages the rows of each class. `codes` are below `classes`, one for each row.
    pub fn fit(rows: MatrixView, codes: &[u32], classes: usize, metric: Metric, exec: &Exec) -> Result<Self> {
        metric.check(rows, exec)?;
        let (means, counts) = class_means(rows, codes, classes)?;
        let (squares, freedom) = match metric {
            Metric::Euclidean => euclidean_scatter(rows, codes, means.view(), &counts),
            _ => sampled_scatter(rows, codes, means.view(), &metric, &exec.silent())?,
        };
        let variance = Some(squares / (freedom * rows.columns()) as f64).filter(|variance| variance.is_normal());
        let present: Vec<u32> = (0..classes as u32).filter(|&class| counts[class as usize] > 0).collect();
        let means = if present.len() == classes {
            means
        } else {
            means.view().select(present.iter().map(|&class| class as usize))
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

    /// The pooled within-class variance of one column, or 1 where that is zero or undefined.
    pub fn variance(&self) -> f64 {
        self.variance
    }

    /// Scores the centroids that a search of the index found, by softmax(−D²/2s²).
    pub fn count(&self, neighborhood: &Neighborhood, ballot: &mut Ballot, tally: &mut Tally) {
        ballot.cast_softmax(neighborhood, self.variance);
        self.voters.count(ballot, tally);
    }

    /// The class of the nearest centroid for each query. Of several, the first.
    pub fn classify(&self, queries: MatrixView, exec: &Exec) -> Result<Vec<u32>> {
        let mut winners = vec![NO_CLASS; queries.rows()];
        let search = self.index.query(queries)?;
        for_each_query(&search, Reach::Nearest(1), exec, &mut winners, |(ballot, tally), _, neighborhood, winner| {
            self.count(neighborhood, ballot, tally);
            **winner = tally.winner(SplitVote::Nearer).unwrap_or(NO_CLASS);
        })?;
        Ok(winners)
    }

    /// The probability for each query and class.
    pub fn probabilities(&self, queries: MatrixView, exec: &Exec) -> Result<Vec<f64>> {
        let results = queries.rows().saturating_mul(self.voters.classes());
        ensure!(
            results <= MOST_RESULTS,
            "{results} results are more than the limit of {MOST_RESULTS}; use smaller batches"
        );
        let mut results = vec![0.0; results];
        let (search, slots) = (self.index.query(queries)?, results.chunks_mut(self.voters.classes()));
        for_each_query(
            &search,
            Reach::Nearest(self.present.len()),
            exec,
            slots,
            |(ballot, tally), _, neighborhood, slot| {
                self.count(neighborhood, ballot, tally);
                tally.probabilities().for_each(|(class, probability)| slot[class as usize] = probability);
            },
        )?;
        Ok(results)
    }
}

/// The sum of squared distances from rows to their own centroids, and its degrees of freedom.
fn euclidean_scatter(rows: MatrixView, codes: &[u32], means: MatrixView, counts: &[usize]) -> (f64, usize) {
    let (mut row, mut mean, mut squares) = (vec![0.0; rows.columns()], vec![0.0; rows.columns()], 0.0);
    for (position, &code) in codes.iter().enumerate().filter(|&(_, &code)| counts[code as usize] > 1) {
        rows.read_row(position, &mut row);
        means.read_row(code as usize, &mut mean);
        squares += nearkin_kernels::exact::sum(&row, &mean, |value, mean| (value - mean) * (value - mean));
    }
    (squares, counts.iter().map(|count| count.saturating_sub(1)).sum())
}

/// As [`euclidean_scatter`], under any metric, on a sample.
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
        let sample = rows.select(members.iter().copied().step_by(members.len().div_ceil(SPREAD_SAMPLE)));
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
