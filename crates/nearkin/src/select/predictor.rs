//! Indexed training rows, ready to predict by any decision.

use super::{Decision, Method};
use crate::collect::{KOrRadius, Neighborhood};
use crate::index::Approximation;
use crate::predict::{
    Centroids, ClassVoters, LocalFit, NeighborWeights, Rule, SplitVote, Tally, ValueVoters, for_each_query,
};
use crate::statistics::range;
use crate::table::Targets;
use crate::{Error, Exec, Index, Matrix, MatrixView, Metric, Result};

pub(crate) enum Predictor {
    Classes(Index, ClassVoters),
    /// With the range of the targets, which no prediction leaves.
    Values(Index, ValueVoters, [f64; 2]),
    Centroids(Centroids),
}

/// One query's prediction by one decision.
pub(crate) struct Prediction<'a> {
    predictor: &'a Predictor,
    /// A value, or the code of a class.
    pub value: f64,
    /// The distance of the nearest row or centroid.
    pub nearest: f64,
    pub neighbors: &'a NeighborWeights,
    /// Empty for a regression.
    pub tally: &'a Tally,
}

impl Prediction<'_> {
    /// The root mean square of the neighbours' targets about the prediction. 0 for classes.
    pub fn spread(&self) -> f64 {
        self.spread_of_nearest(1.0)
    }

    /// As [`spread`](Self::spread), over this share of the neighbours.
    pub fn spread_of_nearest(&self, share: f64) -> f64 {
        let Predictor::Values(_, voters, _) = self.predictor else { return 0.0 };
        let mut unweighted = self.neighbors.clone();
        unweighted.votes.truncate(((share * unweighted.votes.len() as f64).round() as usize).max(1));
        unweighted.votes.iter_mut().for_each(|vote| vote.weight = vote.share);
        voters.spread(&unweighted, 0, self.value)
    }

    /// The squared error, or half the Brier score, which is 1 for a confident mistake.
    pub fn loss(&self, truth: f64) -> f64 {
        if let Predictor::Values(..) = self.predictor {
            return (self.value - truth).powi(2);
        }
        let squares: f64 = self.tally.probabilities().map(|(_, probability)| probability * probability).sum();
        0.5 * (1.0 + squares) - self.tally.probability(truth as u32)
    }
}

#[derive(Default)]
struct Scratch {
    neighbors: NeighborWeights,
    tally: Tally,
    local: LocalFit,
    /// The query whose neighbours `local` holds, and the rule that it and the weights were last prepared for.
    loaded: Option<usize>,
    prepared: Option<(usize, Rule)>,
}

impl Predictor {
    pub fn new(
        points: Matrix,
        metric: &Metric,
        targets: &Targets,
        classes: usize,
        method: Method,
        exec: &Exec,
    ) -> Result<Self> {
        match (method, targets) {
            (Method::Knn, _) => Self::on(Index::new(points, metric.clone(), exec)?, targets, classes),
            (Method::Centroid, Targets::Classes(codes)) => {
                Centroids::fit(points.view(), codes, classes, metric.clone(), exec).map(Self::Centroids)
            }
            (Method::Centroid, Targets::Values(_)) => Err(Error::Invalid("the centroid method needs classes".into())),
        }
    }

    /// Nearest neighbours among rows that are already indexed.
    pub fn on(index: Index, targets: &Targets, classes: usize) -> Result<Self> {
        Ok(match targets {
            Targets::Classes(codes) => {
                let voters = ClassVoters::new(index.groups(), codes, classes, None)?;
                Self::Classes(index, voters)
            }
            Targets::Values(values) => {
                let voters = ValueVoters::new(index.groups(), MatrixView::new(&values[..], 1)?, None)?;
                Self::Values(index, voters, range(values))
            }
        })
    }

    /// Adds rows to those that vote. `targets` are those of all the rows, the new ones last.
    pub fn add(&mut self, points: MatrixView, targets: &Targets, classes: usize, exec: &Exec) -> Result<()> {
        match (self, targets) {
            (Self::Classes(index, voters), Targets::Classes(codes)) => {
                index.add(points, None, exec)?;
                *voters = ClassVoters::new(index.groups(), codes, classes, None)?;
            }
            (Self::Values(index, voters, limits), Targets::Values(values)) => {
                index.add(points, None, exec)?;
                *voters = ValueVoters::new(index.groups(), MatrixView::new(&values[..], 1)?, None)?;
                *limits = range(values);
            }
            _ => unreachable!("centroids are fitted again, and a model has one task"),
        }
        Ok(())
    }

    /// Searches approximately from now on. Centroids are too few to gain from that.
    pub fn approximate(self, recall: Option<f64>, seed: u64, exec: &Exec) -> Result<Self> {
        let Some(recall) = recall else { return Ok(self) };
        let approximate = |index: Index| index.approximate(Approximation { seed, ..Approximation::new(recall) }, exec);
        Ok(match self {
            Self::Classes(index, voters) => Self::Classes(approximate(index)?, voters),
            Self::Values(index, voters, range) => Self::Values(approximate(index)?, voters, range),
            Self::Centroids(_) => self,
        })
    }

    pub fn index(&self) -> &Index {
        match self {
            Self::Classes(index, _) | Self::Values(index, ..) => index,
            Self::Centroids(centroids) => centroids.index(),
        }
    }

    /// Searches once, and gives `each` a query's slot, its position, a decision's position and that decision's prediction.
    /// Decisions that differ only in their ridge share their work if they are adjacent.
    pub fn decide<T: Send>(
        &self,
        queries: MatrixView,
        decisions: &[Decision],
        slots: impl IntoIterator<Item = T, IntoIter: Send>,
        exec: &Exec,
        each: impl Fn(&mut T, usize, usize, &Prediction) + Sync,
    ) -> Result<()> {
        let widest = decisions.iter().map(|decision| decision.k).max().unwrap_or(1);
        let k_or_radius = KOrRadius::Nearest(widest.min(self.index().rows()));
        for_each_query(
            &self.index().query(queries)?,
            k_or_radius,
            exec,
            slots,
            |scratch: &mut Scratch, query, neighborhood, slot| {
                for (position, decision) in decisions.iter().enumerate() {
                    each(
                        slot,
                        query,
                        position,
                        &self.prediction(decision, (queries, query), neighborhood, scratch, exec),
                    );
                }
            },
        )
    }

    fn prediction<'a>(
        &'a self,
        decision: &Decision,
        query: (MatrixView, usize),
        neighborhood: &Neighborhood,
        scratch: &'a mut Scratch,
        exec: &Exec,
    ) -> Prediction<'a> {
        let winner = |tally: &Tally| tally.winner(SplitVote::Nearer).map_or(0.0, f64::from);
        let value = match self {
            Self::Centroids(centroids) => {
                centroids.count(neighborhood, &mut scratch.neighbors, &mut scratch.tally);
                winner(&scratch.tally)
            }
            Self::Classes(_, voters) => {
                self.cast(decision, query, neighborhood, scratch, exec);
                voters.count(&scratch.neighbors, &mut scratch.tally);
                winner(&scratch.tally)
            }
            Self::Values(_, voters, [low, high]) => {
                self.cast(decision, query, neighborhood, scratch, exec);
                voters.mean(&scratch.neighbors, 0).max(*low).min(*high)
            }
        };
        let nearest = neighborhood.hits.first().map_or(f64::INFINITY, |hit| hit.distance);
        Prediction { predictor: self, value, nearest, neighbors: &scratch.neighbors, tally: &scratch.tally }
    }

    fn cast(
        &self,
        decision: &Decision,
        (queries, query): (MatrixView, usize),
        neighborhood: &Neighborhood,
        scratch: &mut Scratch,
        exec: &Exec,
    ) {
        let Scratch { neighbors, local, loaded, prepared, .. } = scratch;
        let rule = Rule::nearest(decision.k, decision.weights);
        let matched = decision.exact_matches && neighborhood.hits.first().is_some_and(|hit| hit.distance == 0.0);
        let Some(ridge) = decision.ridge.filter(|_| !matched) else {
            *prepared = None;
            neighbors.cast(neighborhood, rule);
            if matched {
                neighbors.prefer_exact_matches();
            }
            return;
        };
        if loaded.replace(query) != Some(query) {
            let rows = neighborhood.hits.iter().map(|hit| neighborhood.groups.members(&hit.point)[0]);
            // Only a damaged file can fail to give its rows; the fit then changes no weight.
            if let Ok(points) = self.index().select(rows) {
                local.load(exec.isa(), &queries.slice(query..query + 1).to_f64(), points.view());
            }
        }
        if prepared.replace((query, rule)) != Some((query, rule)) {
            neighbors.cast(neighborhood, rule);
            local.prepare(exec.isa(), neighbors);
        }
        local.adjust(exec.isa(), ridge, neighbors);
    }
}
