//! The settings that validation may choose among.

use super::{Decision, Method};
use crate::encode::Scale;
use crate::learn::Learn;
use crate::predict::Weights;
use crate::tuning::selection::{
    FEWEST_ROWS_TO_LEARN, KRIGING, KS, PLAIN_KS, REPLICAS, RIDGES, ROWS_FOR_THE_LARGEST_K, SCREENING_KS, SHARPNESSES,
};
use crate::{MatrixView, MetricKind, Result, ensure};

/// Validation and conformal sets score this many nearest centroids.
const CENTROIDS: usize = 64;
/// From this many columns, the rows may well be pixels or embeddings.
pub(crate) const WIDE: usize = 64;
/// From this many, learning a network several times would take too long.
const VERY_WIDE: usize = 256;

/// One way to measure distance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Distance {
    pub scale: Scale,
    pub metric: MetricKind,
    pub learn: Learn,
}

/// What the user fixed. Validation chooses the rest.
#[derive(Clone, Copy)]
pub(crate) struct SearchSpace<'a> {
    pub plain: bool,
    /// Only metrics that an approximate index can serve are tried.
    pub approximate: bool,
    pub method: Option<Method>,
    pub k: Option<usize>,
    pub weights: Option<Weights>,
    pub scale: Option<Scale>,
    pub metric: Option<MetricKind>,
    pub p: Option<f64>,
    pub matrix: Option<MatrixView<'a>>,
    pub learn: Option<Learn>,
    pub classify: bool,
    pub columns: usize,
    pub rows: usize,
}

impl SearchSpace<'_> {
    /// Fails if the fixed settings contradict each other.
    pub fn check(&self) -> Result<()> {
        let (metric, rows) = (self.metric.unwrap_or_default(), self.rows);
        if let Some(k) = self.k {
            ensure!(k >= 1, "k must be at least 1");
            ensure!(k <= rows, "k is {k}, but there are only {rows} training rows");
        }
        if self.method == Some(Method::Centroid) {
            ensure!(self.classify, "the centroid method needs classes, but the task is regression");
            ensure!(
                self.k.is_none() && self.weights.is_none(),
                "k and weights belong to the knn method, not to centroid"
            );
        }
        ensure!(
            metric != MetricKind::Gower,
            "gower is for search only; a fit handles categories and missing cells itself"
        );
        ensure!(metric != MetricKind::Dot, "dot is for search only, as it is not a distance; use cosine");
        ensure!(
            metric != MetricKind::Haversine || self.scale.is_none_or(|scale| scale == Scale::None),
            "haversine takes degrees, which cannot be scaled"
        );
        ensure!(
            self.classify || self.learn != Some(Learn::Lmnn),
            "lmnn needs classes; use nca or weights for regression"
        );
        let learns = self.learn.is_some_and(|learn| learn != Learn::None) || self.scale == Some(Scale::Curves);
        ensure!(!learns || self.is_minkowski(), "a learned distance cannot be combined with the {metric} metric");
        match (self.scale, self.learn) {
            (Some(Scale::Curves), Some(learn)) => {
                ensure!(
                    !matches!(learn, Learn::None | Learn::Lmnn),
                    "curves are learned with weights, nca or network, not {learn}"
                );
            }
            (Some(scale), Some(Learn::Network)) => {
                ensure!(scale == Scale::Curves, "a network is learned on curves, not on {scale}");
            }
            _ => {}
        }
        Ok(())
    }

    fn is_minkowski(&self) -> bool {
        self.metric.is_none_or(MetricKind::is_minkowski)
    }

    /// Whether several distances and decisions may be averaged. A given k is the number of rows behind a prediction,
    /// and an approximate index is too costly to build several times.
    pub fn averages(&self) -> bool {
        !self.plain && !self.approximate && self.k.is_none() && self.method != Some(Method::Centroid)
    }

    /// How many times a distance is learned, each from a seed of its own.
    pub fn replicas(&self, distance: Distance) -> usize {
        let mixes = distance.scale == Scale::Curves && matches!(distance.learn, Learn::Nca | Learn::Network);
        if mixes && self.averages() && self.columns < VERY_WIDE { REPLICAS } else { 1 }
    }

    /// The textbook method, under the same fixed settings but with nothing learned.
    pub fn textbook(&self) -> Self {
        Self { plain: true, learn: None, scale: self.scale.filter(|&scale| scale != Scale::Curves), ..*self }
    }

    fn distance(&self, scale: Scale, learn: Learn) -> Distance {
        Distance { scale, metric: self.metric.unwrap_or_default(), learn }
    }

    fn default_scale(&self) -> Scale {
        let has_own_units = self.metric.is_some_and(MetricKind::has_own_units) || self.matrix.is_some();
        self.scale.unwrap_or(if has_own_units { Scale::None } else { Scale::Zscore })
    }

    /// The distances that learn nothing. The first is the default.
    pub fn unlearned(&self) -> Vec<Distance> {
        if self.learn.is_some_and(|learn| learn != Learn::None) || self.scale == Some(Scale::Curves) {
            return Vec::new();
        }
        let first = self.distance(self.default_scale(), Learn::None);
        let (mut distances, is_wide) = (vec![first], self.columns >= WIDE);
        if self.plain {
            return distances;
        }
        let scales: &[Scale] = match self.metric {
            _ if self.scale.is_some() => &[],
            Some(MetricKind::Cosine) => &[Scale::Zscore],
            _ if !self.is_minkowski() => &[],
            _ if is_wide => &[Scale::None, Scale::Unit],
            _ => &[Scale::Minmax, Scale::Robust, Scale::None],
        };
        distances.extend(scales.iter().map(|&scale| Distance { scale, ..first }));
        if self.metric.is_none() {
            distances.extend((!self.approximate).then_some(Distance { metric: MetricKind::Manhattan, ..first }));
            distances.extend(is_wide.then_some(Distance {
                metric: MetricKind::Cosine,
                scale: self.scale.unwrap_or(Scale::None),
                ..first
            }));
        }
        distances
    }

    /// The learned distances, in groups that share their training.
    pub fn learned(&self) -> Vec<Vec<Distance>> {
        let on_curves =
            |learns: &[Learn]| learns.iter().map(|&learn| self.distance(Scale::Curves, learn)).collect::<Vec<_>>();
        let on_scale = |learn| vec![self.distance(self.default_scale(), learn)];
        let stages = on_curves(&[Learn::Weights, Learn::Network]);
        match (self.learn, self.scale) {
            (Some(Learn::None), _) => Vec::new(),
            (Some(learn @ Learn::Network), _) | (Some(learn), Some(Scale::Curves)) => vec![on_curves(&[learn])],
            (Some(learn), scale) if self.plain || scale.is_some() || learn == Learn::Lmnn => vec![on_scale(learn)],
            (Some(learn), _) => vec![on_curves(&[learn]), on_scale(learn)],
            (None, Some(Scale::Curves)) => vec![if self.plain { on_curves(&[Learn::Weights]) } else { stages }],
            _ if self.plain || !self.is_minkowski() || self.rows < FEWEST_ROWS_TO_LEARN => Vec::new(),
            (None, Some(_)) => vec![on_scale(Learn::Weights), on_scale(Learn::Nca)],
            (None, None) => vec![stages],
        }
    }

    /// The values of k to try on this many training rows.
    fn ks(&self, all: &[usize], rows: usize) -> Vec<usize> {
        let most = (rows / 2).min(5 * rows.isqrt()).max(all[0]).min(rows);
        self.k.map_or_else(|| all.iter().copied().filter(|&k| k <= most).collect(), |k| vec![k])
    }

    fn votes(&self, ks: &[usize], weights: &[Weights], ridges: &[Option<f64>]) -> Vec<Decision> {
        let mut decisions = Vec::new();
        for &k in ks {
            // One neighbour gives the same under every weighting.
            for &weights in
                self.weights.as_slice().iter().chain(weights).take(if k == 1 || self.weights.is_some() { 1 } else { 4 })
            {
                decisions.extend(ridges.iter().map(|&ridge| Decision { ridge, ..Decision::vote(k, weights) }));
            }
        }
        decisions
    }

    fn centroid() -> Decision {
        Decision { method: Method::Centroid, ..Decision::vote(CENTROIDS, Weights::Uniform) }
    }

    /// A few cheap decisions, enough to tell distances apart.
    pub fn screening(&self, rows: usize) -> Vec<Decision> {
        match self.method {
            Some(Method::Centroid) => vec![Self::centroid()],
            _ if rows < SCREENING_KS[0] => self.decisions(self.distance(Scale::None, Learn::None), rows),
            _ => self.votes(&self.ks(&SCREENING_KS, rows), &[Weights::InverseSquare], &[None]),
        }
    }

    /// The decisions that need a distance whose unit means something, for some ascending values of k.
    fn by_learned_scale(&self, ks: &[usize]) -> Vec<Decision> {
        let Some(&largest) = ks.last() else { return Vec::new() };
        let mut decisions = self.votes(ks, &[Weights::Exponential], &[None]);
        let sharpened =
            |&sharpness: &f64| Decision { sharpness: Some(sharpness), ..Decision::vote(largest, Weights::Exponential) };
        decisions.extend(SHARPNESSES.iter().map(sharpened));
        decisions.push(Decision { ridge: Some(RIDGES[1]), ..sharpened(&SHARPNESSES[0]) });
        let kriged = |(k, nugget): (usize, f64)| Decision {
            nugget: Some(nugget),
            ..Decision::vote(self.k.unwrap_or(k.min(largest)), Weights::Uniform)
        };
        decisions.extend(KRIGING.map(kriged));
        decisions
    }

    /// Every decision to try under a distance, on this many training rows. The first is the default.
    pub fn decisions(&self, distance: Distance, rows: usize) -> Vec<Decision> {
        if self.method == Some(Method::Centroid) {
            return vec![Self::centroid()];
        }
        if self.plain {
            return self.votes(&self.ks(&PLAIN_KS, rows), &[Weights::Uniform], &[None]);
        }
        let ks = self.ks(&KS[..KS.len() - usize::from(rows < ROWS_FOR_THE_LARGEST_K)], rows);
        let mut decisions =
            self.votes(&ks, &[Weights::Uniform, Weights::Inverse, Weights::InverseSquare, Weights::Gaussian], &[None]);
        if self.weights.is_none() && distance.metric.is_minkowski() {
            let large: Vec<usize> = ks[ks.len().saturating_sub(3)..].iter().copied().filter(|&k| k >= KS[2]).collect();
            if let Some((&largest, others)) = large.split_last() {
                decisions.extend(self.votes(others, &[Weights::Gaussian], &[Some(RIDGES[1])]));
                decisions.extend(self.votes(&[largest], &[Weights::Gaussian], &RIDGES.map(Some)));
            }
            if distance.scale == Scale::Curves && distance.metric == MetricKind::Euclidean {
                decisions.extend(self.by_learned_scale(&large));
            }
        }
        if self.classify && distance.learn == Learn::None && (self.method, self.k, self.weights) == (None, None, None) {
            decisions.push(Self::centroid());
        }
        decisions
    }
}
