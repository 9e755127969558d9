//! Indexed training rows, ready to predict by any decision.

use super::{Decision, Method};
use crate::collect::{KOrRadius, Neighborhood};
use crate::index::Approximation;
use crate::predict::{
    Centroids, ClassVoters, LocalFit, NeighborWeights, Rule, SplitVote, Tally, ValueVoters, Vote, Weights,
    for_each_query,
};
use crate::statistics::range;
use crate::table::Targets;
use crate::{Error, Exec, Index, Matrix, MatrixView, Metric, Result};

/// The targets of some rows.
#[derive(Clone, Copy)]
pub(crate) struct Labelling<'a> {
    pub targets: &'a Targets,
    pub classes: usize,
    /// What each row's vote counts for. All are above 0.
    pub weights: Option<&'a [f64]>,
}

#[derive(Clone)]
pub(crate) struct Predictor {
    pub voters: Voters,
    /// For each point, the weight of its rows, in units of the mean row's. Empty if all rows weigh the same.
    masses: Vec<f64>,
}

#[derive(Clone)]
pub(crate) enum Voters {
    Classes(Index, ClassVoters),
    /// With the range of the targets, which no prediction leaves.
    Values(Index, ValueVoters, [f64; 2]),
    Centroids(Centroids),
}

/// One query's prediction by one decision.
pub(crate) struct Prediction<'a> {
    predictor: &'a Predictor,
    decision: &'a Decision,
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
        /// Under exponential weights and kriging, k only says where the weights have long vanished.
        const MOST_THAT_COUNT: usize = 24;
        let Voters::Values(_, voters, _) = &self.predictor.voters else { return 0.0 };
        let fades = self.decision.weights == Weights::Exponential || self.decision.nugget.is_some();
        let mut unweighted = self.neighbors.clone();
        let count = unweighted.votes.len().min(if fades { MOST_THAT_COUNT } else { usize::MAX });
        unweighted.votes.truncate(((share * count as f64).round() as usize).max(1));
        unweighted.votes.iter_mut().for_each(|vote| vote.weight = vote.share);
        voters.spread(&unweighted, 0, self.value)
    }

    /// The squared error, or half the Brier score, which is 1 for a confident mistake.
    pub fn loss(&self, truth: f64) -> f64 {
        if let Voters::Values(..) = self.predictor.voters {
            return (self.value - truth).powi(2);
        }
        let squares: f64 = self.tally.probabilities().map(|(_, probability)| probability * probability).sum();
        0.5 * (1.0 + squares) - self.tally.probability(truth as u32)
    }

    /// What all the votes weigh, in units of the mean row.
    pub fn total_weight(&self) -> f64 {
        self.neighbors.votes.iter().map(|vote| vote.weight * self.predictor.mass(vote)).sum()
    }
}

#[derive(Default)]
struct Scratch {
    neighbors: NeighborWeights,
    tally: Tally,
    local: LocalFit,
    /// The query whose neighbours `local` holds; and the decision, less its ridge, that it was last prepared for.
    loaded: Option<usize>,
    prepared: Option<(usize, Decision)>,
}

impl Predictor {
    pub fn new(points: Matrix, metric: &Metric, labelling: Labelling, method: Method, exec: &Exec) -> Result<Self> {
        match (method, labelling.targets) {
            (Method::Knn, _) => Self::on(Index::new(points, metric.clone(), exec)?, labelling),
            (Method::Centroid, Targets::Classes(codes)) => {
                let Labelling { classes, weights, .. } = labelling;
                let centroids = Centroids::fit(points.view(), codes, classes, weights, metric.clone(), exec)?;
                Ok(Self { voters: Voters::Centroids(centroids), masses: Vec::new() })
            }
            (Method::Centroid, Targets::Values(_)) => Err(Error::Invalid("the centroid method needs classes".into())),
        }
    }

    /// Nearest neighbours among rows that are already indexed.
    pub fn on(index: Index, Labelling { targets, classes, weights }: Labelling) -> Result<Self> {
        let groups = index.groups();
        let masses = |weights: &[f64]| {
            let mean = weights.iter().sum::<f64>() / weights.len() as f64;
            let mass = |point: u32| groups.members(&point).iter().map(|&row| weights[row as usize] / mean).sum();
            (0..groups.points() as u32).map(mass).collect()
        };
        let masses = weights.map(masses).unwrap_or_default();
        let voters = match targets {
            Targets::Classes(codes) => {
                let voters = ClassVoters::new(groups, codes, classes, weights)?;
                Voters::Classes(index, voters)
            }
            Targets::Values(values) => {
                let voters = ValueVoters::new(groups, MatrixView::new(&values[..], 1)?, weights)?;
                Voters::Values(index, voters, range(values))
            }
        };
        Ok(Self { voters, masses })
    }

    fn mass(&self, vote: &Vote) -> f64 {
        self.masses.get(vote.point as usize).copied().unwrap_or(vote.rows.into())
    }

    /// Searches approximately from now on. Centroids are too few to gain from that.
    pub fn approximate(&self, recall: Option<f64>, seed: u64, exec: &Exec) -> Result<Self> {
        let mut predictor = self.clone();
        if let (Some(recall), Voters::Classes(index, _) | Voters::Values(index, ..)) = (recall, &mut predictor.voters) {
            *index = index.approximate(Approximation { seed, ..Approximation::new(recall) }, exec)?;
        }
        Ok(predictor)
    }

    pub fn index(&self) -> &Index {
        match &self.voters {
            Voters::Classes(index, _) | Voters::Values(index, ..) => index,
            Voters::Centroids(centroids) => centroids.index(),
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
        decision: &'a Decision,
        query: (MatrixView, usize),
        neighborhood: &Neighborhood,
        scratch: &'a mut Scratch,
        exec: &Exec,
    ) -> Prediction<'a> {
        let winner = |tally: &Tally| tally.winner(SplitVote::Nearer).map_or(0.0, f64::from);
        let value = match &self.voters {
            Voters::Centroids(centroids) => {
                centroids.count(neighborhood, &mut scratch.neighbors, &mut scratch.tally);
                winner(&scratch.tally)
            }
            Voters::Classes(_, voters) => {
                self.cast(decision, query, neighborhood, scratch, exec);
                voters.count(&scratch.neighbors, &mut scratch.tally);
                winner(&scratch.tally)
            }
            Voters::Values(_, voters, [low, high]) => {
                self.cast(decision, query, neighborhood, scratch, exec);
                voters.mean(&scratch.neighbors, 0).max(*low).min(*high)
            }
        };
        let nearest = neighborhood.hits.first().map_or(f64::INFINITY, |hit| hit.distance);
        Prediction { predictor: self, decision, value, nearest, neighbors: &scratch.neighbors, tally: &scratch.tally }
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
        let matched = decision.exact_matches && neighborhood.hits.first().is_some_and(|hit| hit.distance == 0.0);
        let weigh = |neighbors: &mut NeighborWeights| match decision.sharpness {
            None => neighbors.cast(neighborhood, Rule::nearest(decision.k, decision.weights)),
            Some(sharpness) => {
                neighbors.cast(neighborhood, Rule::nearest(decision.k, Weights::Uniform));
                neighbors.decay(sharpness);
            }
        };
        if matched || !decision.is_local_fit() {
            *prepared = None;
            weigh(neighbors);
            if matched {
                neighbors.prefer_exact_matches();
            }
            return;
        }
        if loaded.replace(query) != Some(query) {
            let rows = neighborhood.hits.iter().map(|hit| neighborhood.groups.members(&hit.point)[0]);
            // Only a damaged file can fail to give its rows; the fit then changes no weight.
            if let Ok(points) = self.index().select(rows) {
                local.load(exec.isa(), &queries.slice(query..query + 1).to_f64(), points.view());
            }
        }
        if let Some(nugget) = decision.nugget {
            *prepared = None;
            weigh(neighbors);
            return local.krige(exec.isa(), nugget, neighbors, |vote| self.mass(vote));
        }
        let wanted = (query, Decision { ridge: None, ..*decision });
        if prepared.replace(wanted) != Some(wanted) {
            weigh(neighbors);
            local.prepare(exec.isa(), neighbors, |vote| self.mass(vote));
        }
        decision.ridge.into_iter().for_each(|ridge| local.adjust(exec.isa(), ridge, neighbors));
    }
}
