//! Telling when a row is far from all the training data.

use serde::{Deserialize, Serialize};

use crate::collect::KOrRadius;
use crate::encode::{CellKind, Cells};
use crate::predict::for_each_query;
use crate::select::{Mapping, Predictor, Problem};
use crate::statistics::quantile;
use crate::{Exec, Result};

const SAMPLE: usize = 1000;

/// The limits of what the training rows are like.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Novelty {
    /// A row is far if nothing is this near. None if the training rows are too few to say.
    distance: Option<f64>,
    /// A row is also far if a number is outside its column's bounds, which a learned curve, flat past its ends, would hide.
    bounds: Vec<Option<[f64; 2]>>,
}

impl Novelty {
    pub fn new(
        problem: &Problem,
        train: &[u32],
        mapping: &Mapping,
        predictor: &Predictor,
        exec: &Exec,
    ) -> Result<Self> {
        let queries = mapping.apply(problem.cells, &problem.splitter.sample(train, SAMPLE), exec)?;
        let mut gaps = vec![None; queries.rows()];
        let (index, k_or_radius) = (predictor.index(), KOrRadius::Nearest(predictor.index().rows().min(4)));
        // A training row finds itself and its copies, which say nothing about the gaps between rows.
        for_each_query(&index.query(queries.view())?, k_or_radius, exec, &mut gaps, |(), _, neighborhood, gap| {
            **gap = neighborhood.hits.iter().map(|hit| hit.distance).find(|&distance| distance > 0.0);
        })?;
        let mut gaps: Vec<f64> = gaps.into_iter().flatten().collect();
        let [typical, large] = [0.5, 0.99].map(|share| quantile(&mut gaps, share));
        let distance =
            Some(large + (large - typical).max(0.2 * large)).filter(|distance| gaps.len() >= 2 && distance.is_finite());
        Ok(Self { distance, bounds: bounds(problem, train) })
    }

    /// Widens the bounds to hold rows that have joined the training data.
    pub fn admit(&mut self, added: &Cells) {
        let mut cells = vec![0.0; added.matrix.columns()];
        for row in 0..added.rows() {
            added.view().read_row(row, &mut cells);
            for (bounds, &cell) in self.bounds.iter_mut().zip(&cells) {
                *bounds = bounds.map(|[low, high]| [low.min(cell), high.max(cell)]);
            }
        }
    }

    pub fn is_far(&self, nearest: f64, cells: &[f64]) -> bool {
        let is_outside =
            |(cell, bounds): (&f64, &Option<[f64; 2]>)| bounds.is_some_and(|[low, high]| *cell < low || *cell > high);
        self.distance.is_some_and(|distance| nearest > distance) || cells.iter().zip(&self.bounds).any(is_outside)
    }
}

/// Each number's range, stretched by its own length to either side. Pixels and embeddings have none, since among so many
/// columns some are nearly constant.
fn bounds(problem: &Problem, train: &[u32]) -> Vec<Option<[f64; 2]>> {
    const MOST_COLUMNS: usize = 200;
    if problem.kinds.len() > MOST_COLUMNS {
        return Vec::new();
    }
    let (mut ranges, mut cells) = (vec![[f64::MAX, f64::MIN]; problem.kinds.len()], vec![0.0; problem.kinds.len()]);
    for &row in train {
        problem.cells.view().read_row(row as usize, &mut cells);
        ranges.iter_mut().zip(&cells).for_each(|([low, high], &cell)| (*low, *high) = (low.min(cell), high.max(cell)));
    }
    let stretched = |([low, high], kind): ([f64; 2], &CellKind)| {
        Some([2.0 * low - high, 2.0 * high - low])
            .filter(|bounds| *kind == CellKind::Number && low < high && bounds.iter().all(|bound| bound.is_finite()))
    };
    ranges.into_iter().zip(problem.kinds).map(stretched).collect()
}
