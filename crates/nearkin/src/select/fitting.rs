//! Fitting a distance to some of the rows.

use std::sync::Arc;

use super::finalists::Trials;
use super::{Columns, Design, Distance, Head, Ingredient, Mapping, Method, Predictor, Problem};
use crate::encode::{FeatureEncoder, Scale};
use crate::learn::{self, Labels, Learn, LmnnOptions, Start, TableLearner, Training};
use crate::matrix::Values;
use crate::{Exec, Metric, MetricKind, Result};

/// A distance is learned from a sample of at most this many rows and cells.
const MOST_LEARNING_ROWS: usize = 100_000;
const MOST_LEARNING_CELLS: usize = 1 << 23;
/// A table this large, whose cells have no more precision than f32, is searched in f32.
const SINGLE_FROM_CELLS: usize = 1 << 24;
/// A linear map of more columns than this has this rank.
const HIGHEST_RANK: usize = 64;
/// A distance that was learned from this many rows, and this share of them all, gains next to nothing from the rest.
const AMPLE_ROWS: usize = 25_000;
const AMPLE_SHARE: f64 = 0.79;

impl Problem<'_> {
    /// A distance for these ascending rows. Learning takes most of a fit's time, so a mapping that a trial learned from
    /// the same rows, or from enough of them, serves again.
    pub(super) fn final_mapping(
        &self,
        ingredient: &Ingredient,
        rows: &[u32],
        trials: &Trials,
        exec: &Exec,
    ) -> Result<Arc<Mapping>> {
        let ample = (AMPLE_SHARE * rows.len().min(self.most_learning_rows(self.kinds.len())) as f64) as usize;
        let serves = |seen: &[u32]| match self.splitter.design {
            _ if seen.len() == rows.len() => true,
            // The rows that were held out are the latest, which matter most.
            Design::Time(_) => false,
            _ => seen.len() >= ample.max(AMPLE_ROWS) && ingredient.distance.learn != Learn::None,
        };
        match trials.finalists[ingredient.trial]
            .mappings
            .iter()
            .zip(&trials.splits)
            .find(|(_, split)| serves(&split.train))
        {
            Some((replicas, _)) => Ok(replicas[ingredient.replica].clone()),
            None => self.replica(ingredient, rows, exec),
        }
    }

    pub(super) fn replica(&self, ingredient: &Ingredient, rows: &[u32], exec: &Exec) -> Result<Arc<Mapping>> {
        Ok(self.mappings(&[ingredient.distance], rows, ingredient.replica, exec)?.remove(0).into())
    }

    pub fn mapping(&self, distance: Distance, rows: &[u32], exec: &Exec) -> Result<Mapping> {
        Ok(self.mappings(&[distance], rows, 0, exec)?.remove(0))
    }

    /// Fits a group of distances that share their training. Each replica has a seed of its own.
    pub(super) fn mappings(
        &self,
        distances: &[Distance],
        rows: &[u32],
        replica: usize,
        exec: &Exec,
    ) -> Result<Vec<Mapping>> {
        if distances.iter().any(|distance| distance.scale != Scale::Curves) {
            return distances.iter().map(|&distance| self.scaled(distance, rows, exec)).collect();
        }
        let sample = self.learning_sample(rows, self.kinds.len());
        let (targets, groups) = (self.targets.select(&sample), self.groups_of(&sample));
        let seed = self.splitter.seed ^ (replica as u64) << 56;
        let learner = TableLearner::new(self.cells, self.kinds, &sample, (&targets).into(), &groups, seed, exec)?;
        let Some(mut learner) = learner else {
            return Ok(vec![
                self.scaled(Distance { learn: Learn::None, ..distances[0] }, rows, exec)?;
                distances.len()
            ]);
        };
        self.weights_of(&sample).iter().for_each(|weights| learner.weigh_rows(weights));
        let weighted = learner.weigh(exec)?;
        let mapping = |distance: &Distance| {
            let (curves, head) = match distance.learn {
                Learn::Weights => (weighted.clone(), None),
                learn => learner
                    .mix(learn == Learn::Network, exec)
                    .map(|(curves, network)| (curves, Some(Head::Network(network))))?,
            };
            let metric = distance.metric.with(self.search_space.p, None, self.cells.view(), exec)?;
            Ok(Mapping { columns: Columns::Curves(curves), head, metric, single: true })
        };
        distances.iter().map(mapping).collect()
    }

    fn learning_sample(&self, rows: &[u32], columns: usize) -> Vec<u32> {
        self.splitter.sample(rows, self.most_learning_rows(columns))
    }

    fn most_learning_rows(&self, columns: usize) -> usize {
        (MOST_LEARNING_CELLS / columns).clamp(1000, MOST_LEARNING_ROWS)
    }

    fn groups_of(&self, rows: &[u32]) -> Vec<u32> {
        rows.iter().map(|&row| self.splitter.groups[row as usize]).collect()
    }

    fn scaled(&self, distance: Distance, rows: &[u32], exec: &Exec) -> Result<Mapping> {
        let encoder = FeatureEncoder::fit(
            self.cells,
            self.kinds,
            rows,
            distance.scale,
            distance.metric != MetricKind::Hamming,
            exec,
        )?;
        let is_large = self.cells.rows() * self.kinds.len() >= SINGLE_FROM_CELLS
            || FeatureEncoder::signatures(self.kinds, self.cells.rows()) > 0;
        let single = is_large && !matches!(self.cells.view().values(), Values::F64(_));
        let mut mapping = Mapping { columns: Columns::Encoded(encoder), head: None, metric: Metric::Euclidean, single };
        if distance.learn != Learn::None {
            mapping.head = Some(self.head(&mapping, distance.learn, rows, exec)?);
        }
        let estimates_covariance = distance.metric == MetricKind::Mahalanobis && self.search_space.matrix.is_none();
        let points = mapping.apply(self.cells, if estimates_covariance { rows } else { &[] }, exec)?;
        mapping.metric = distance.metric.with(self.search_space.p, self.search_space.matrix, points.view(), exec)?;
        Ok(mapping)
    }

    fn head(&self, mapping: &Mapping, learn: Learn, rows: &[u32], exec: &Exec) -> Result<Head> {
        let sample = self.learning_sample(rows, mapping.outputs());
        let (points, targets, groups) =
            (mapping.apply(self.cells, &sample, exec)?, self.targets.select(&sample), self.groups_of(&sample));
        let training = Training { seed: self.splitter.seed, groups: Some(&groups), ..Training::default() };
        let start = Start::Principal(points.columns().min(HIGHEST_RANK));
        Ok(match (learn, Labels::from(&targets)) {
            (Learn::Weights, labels) => {
                Head::Factors(learn::feature_weights(points.view(), labels, 1.0, training, exec)?.map)
            }
            (Learn::Lmnn, Labels::Classes(codes)) => {
                Head::Linear(learn::lmnn(points.view(), codes, LmnnOptions::default(), start, training, exec)?.map)
            }
            (_, labels) => Head::Linear(learn::nca(points.view(), labels, start, training, exec)?.map),
        })
    }

    pub fn predictor(&self, mapping: &Mapping, method: Method, rows: &[u32], exec: &Exec) -> Result<Predictor> {
        let points = mapping.apply(self.cells, rows, exec)?;
        self.with_labelling(rows, |labelling| Predictor::new(points, &mapping.metric, labelling, method, exec))
    }
}
