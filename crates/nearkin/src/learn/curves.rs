//! The learned coordinates of every column, as a layer.

use std::ops::Range;

use nearkin_kernels::learning::{Pieces, Spot};
use nearkin_kernels::memory::prefetch;
use rand::{RngExt, SeedableRng};

use super::Labels;
use super::coordinates::{Coordinate, of_category, of_number, standardize};
use super::layers::weights;
use super::maps::Curves;
use super::train::{Layer, Parameters, Prior};
use crate::encode::{CellKind, Cells};
use crate::random::Random;
use crate::tuning::curves::MOST_MEANS;
use crate::{Exec, Result};

pub(super) struct CurveLayer {
    coordinates: Vec<Coordinate>,
    /// Where each coordinate lies in `shapes` and in `levels`.
    spans: Vec<Range<usize>>,
    pub shapes: Parameters,
    /// Of each coordinate's weight.
    pub logarithms: Parameters,
    /// The chance that a step leaves a coordinate out, so that no few of them are relied on too much.
    pub dropout: f32,
    seed: u64,
    random: Random,
    /// For each training row and coordinate; and the same for the rows of the last batch.
    spots: Vec<Spot>,
    batch: Vec<Spot>,
    pieces: Pieces,
    levels: Vec<f32>,
    /// For each coordinate, what brought its levels to variance 1, and the weight that they were then given.
    factors: Vec<(f32, f32)>,
    slopes: Vec<f32>,
}

impl CurveLayer {
    /// Rows are then known by their positions in `rows`. There is no output if no column varies.
    pub fn new(
        cells: &Cells,
        kinds: &[CellKind],
        rows: &[u32],
        labels: Labels,
        groups: &[u32],
        seed: u64,
        exec: &Exec,
    ) -> Result<Self> {
        let has_categories = kinds.iter().any(|&kind| kind != CellKind::Number);
        let signals = if has_categories { labels.signals(MOST_MEANS) } else { Vec::new() };
        let coordinates = cells.view().map_columns(rows, exec, |column, values| match kinds[column] {
            CellKind::Number => of_number(column, values, seed),
            CellKind::Category { levels } => of_category(column, values, levels, &signals, groups),
        })?;
        Ok(Self::of(coordinates.into_iter().flatten().collect(), seed))
    }

    fn of(coordinates: Vec<Coordinate>, seed: u64) -> Self {
        let mut end = 0;
        let span = |coordinate: &Coordinate| {
            end += coordinate.start.len();
            end - coordinate.start.len()..end
        };
        let spans: Vec<_> = coordinates.iter().map(span).collect();
        let rows = coordinates.first().map_or(0, |coordinate| coordinate.spots.len());
        let mut spots = Vec::with_capacity(rows * spans.len());
        (0..rows).for_each(|row| spots.extend(coordinates.iter().map(|coordinate| coordinate.spots[row])));
        let fixed = |values| Parameters::new(values, 0.0, Prior::Start(0.0));
        Self {
            shapes: fixed(coordinates.iter().flat_map(|coordinate| coordinate.start.clone()).collect()),
            logarithms: fixed(vec![0.0; spans.len()]),
            pieces: Pieces::new(spans.iter().map(|span| span.start as u32).collect()),
            coordinates,
            spans,
            dropout: 0.0,
            seed,
            random: Random::seed_from_u64(seed),
            spots,
            batch: Vec::new(),
            // One level more, so that the last has a next.
            levels: vec![0.0; end + 1],
            factors: Vec::new(),
            slopes: vec![0.0; end + 1],
        }
    }

    /// Only these coordinates, as they are now.
    pub fn keep(&self, kept: &[usize]) -> Self {
        let mut layer = Self::of(kept.iter().map(|&at| self.coordinates[at].clone()).collect(), self.seed);
        layer.shapes.values =
            kept.iter().flat_map(|&at| &self.shapes.values[self.spans[at].clone()]).copied().collect();
        layer.logarithms.values = kept.iter().map(|&at| self.logarithms.values[at]).collect();
        layer
    }

    fn refresh(&mut self, dropout: f32) {
        self.factors.clear();
        for ((coordinate, span), weight) in self.coordinates.iter().zip(&self.spans).zip(weights(&self.logarithms)) {
            coordinate.levels(&self.shapes.values[span.clone()], &mut self.levels[span.clone()]);
            let weight = if self.random.random::<f32>() < dropout { 0.0 } else { weight };
            self.factors.push((standardize(&mut self.levels[span.clone()], &coordinate.masses), weight));
            self.levels[span.clone()].iter_mut().for_each(|level| *level *= weight);
        }
    }

    /// The coordinates as they are now.
    pub fn export(&mut self) -> Curves {
        self.refresh(0.0);
        let export = |(coordinate, span): (&Coordinate, &Range<usize>)| coordinate.export(&self.levels[span.clone()]);
        Curves(self.coordinates.iter().zip(&self.spans).map(export).collect())
    }
}

impl Layer for CurveLayer {
    fn outputs(&self) -> usize {
        self.coordinates.len()
    }

    fn forward(&mut self, rows: &[u32], outputs: &mut Vec<f32>, _: &Exec) -> Result<()> {
        self.refresh(self.dropout);
        let width = self.outputs();
        outputs.resize(rows.len() * width, 0.0);
        const AHEAD: usize = 8;
        let spots_of = |row: u32| &self.spots[row as usize * width..][..width];
        self.batch.clear();
        for (position, &row) in rows.iter().enumerate() {
            rows.get(position + AHEAD).into_iter().for_each(|&later| prefetch(spots_of(later)));
            self.batch.extend_from_slice(spots_of(row));
        }
        self.pieces.interpolate(&self.levels, &self.batch, outputs);
        Ok(())
    }

    fn backward(&mut self, _: &[u32], gradient: &mut [f32], _: &Exec) -> Result<()> {
        self.pieces.distribute(gradient, &self.batch, &mut self.slopes);
        for (at, (coordinate, span)) in self.coordinates.iter().zip(&self.spans).enumerate() {
            let (factor, weight) = self.factors[at];
            let (slopes, levels) = (&mut self.slopes[span.clone()], &self.levels[span.clone()]);
            // Standardising undoes any shift or stretch of the levels.
            let shift: f32 = slopes.iter().sum();
            let stretch: f32 = slopes.iter().zip(levels).map(|(slope, level)| slope * level).sum();
            for ((slope, level), mass) in slopes.iter_mut().zip(levels).zip(&coordinate.masses) {
                *slope = factor
                    * (weight * (*slope - mass * shift) - mass * level * stretch / weight.max(f32::MIN_POSITIVE));
            }
            self.logarithms.gradient[at] = stretch;
            coordinate.differentiate(slopes, &mut self.shapes.gradient[span.clone()]);
        }
        Ok(())
    }

    fn parameters(&mut self) -> Vec<&mut Parameters> {
        vec![&mut self.shapes, &mut self.logarithms]
    }
}
