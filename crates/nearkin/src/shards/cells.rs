//! The k-means cells by which rows are placed. A shard holds many, since their centroids trace its shape far better than
//! one could.

use std::borrow::Cow;

use nearkin_kernels::exact::length;
use nearkin_kernels::rabitq::PADDING;
use rand::{RngExt, SeedableRng};

use super::grouping::{LINKED_CELLS, group};
use crate::collect::Nearest;
use crate::exec::ranges;
use crate::random::Random;
use crate::statistics::quantile;
use crate::{Exec, Index, Matrix, MatrixView, Metric, Result, Search, ensure};

const ITERATIONS: usize = 6;
/// A cell's spread is taken as if it had this many more rows, at the typical spread.
const PRIOR_ROWS: f64 = 2.0;
/// Rows that are converted at once.
const STEP: usize = 4096;
/// The square of a coordinate this large still fits in an f32, also in a long sum.
const LARGEST: f64 = 1e15;

/// Centroids, in coordinates where the metric is Euclidean distance or the dot product.
#[derive(Clone, Debug)]
pub struct Cells<'a> {
    /// The origin of the coordinates.
    pub centre: Cow<'a, [f64]>,
    /// Their unit.
    pub unit: f64,
    /// Row after row, each padded with zeros to [`width`](Self::width).
    pub centroids: Cow<'a, [f32]>,
    /// The root mean squared distance of each cell's rows from its centroid.
    pub spreads: Cow<'a, [f32]>,
}

/// Where rows go.
#[derive(Debug)]
pub struct Placement {
    /// A row belongs to the cell of its nearest centroid.
    pub cells: Cells<'static>,
    /// The shard of each cell.
    pub shards: Vec<u32>,
}

/// Turns rows into the coordinates of some cells.
pub(super) struct Coordinates<'a> {
    /// It knows how to reduce the metric.
    index: Index,
    cells: &'a Cells<'a>,
}

impl Placement {
    /// Finds `count` cells of a sample whose rows are in a random order, and divides them among `shards`.
    pub fn new(
        metric: &Metric,
        sample: MatrixView,
        (count, shards): (usize, usize),
        seed: u64,
        exec: &Exec,
    ) -> Result<Self> {
        ensure!(LINKED_CELLS <= count && count <= sample.rows() && shards > 0, "there are too few rows to cluster");
        let mut cells = Cells::around(metric, sample, exec)?;
        let (rows, width) =
            (Coordinates::new(&cells, metric, sample.columns(), exec)?.of_rows(sample, exec)?, cells.width());
        let mut random = Random::seed_from_u64(seed);
        cells.centroids = rows[..count * width].to_vec().into();
        for iteration in 0..ITERATIONS {
            // Early iterations only need to be roughly right.
            let skipped = if iteration < ITERATIONS / 2 { sample.rows() * 2 / 3 } else { 0 };
            cells.move_centroids(&rows[skipped * width..], &mut random, exec)?;
        }
        let nearest = cells.index(exec)?.query(MatrixView::new(&rows[..], width)?)?.nearest(LINKED_CELLS, exec)?;
        cells.spreads = spreads(&nearest, count).into();
        Ok(Self { shards: group((&cells.centroids, width), &nearest.rows, shards, seed, exec)?, cells })
    }
}

impl Cells<'_> {
    /// The values of a centroid.
    pub fn width(&self) -> usize {
        self.centre.len().next_multiple_of(PADDING)
    }

    /// The cell of each row.
    pub fn of_rows(&self, metric: &Metric, rows: MatrixView, exec: &Exec) -> Result<Vec<u32>> {
        let (coordinates, index) = (Coordinates::new(self, metric, rows.columns(), exec)?, self.index(exec)?);
        let mut cells = Vec::with_capacity(rows.rows());
        for step in ranges(rows.rows(), STEP) {
            let values = coordinates.of_rows(rows.slice(step), exec)?;
            cells.extend(index.query(MatrixView::new(&values[..], self.width())?)?.nearest(1, exec)?.rows);
        }
        Ok(cells)
    }

    /// No cells yet, in coordinates that put the sample around the origin at about length 1. Medians keep a few outliers
    /// from costing the rest their precision.
    fn around(metric: &Metric, sample: MatrixView, exec: &Exec) -> Result<Self> {
        let sample = sample.slice(0..sample.rows().min(STEP / 4));
        let mut reduced = reducer(metric, sample.columns(), exec)?.reduced(sample, exec)?;
        let dimensions = reduced.len() / sample.rows();
        let column = |at: usize| reduced[at..].iter().step_by(dimensions).copied().collect::<Vec<_>>();
        let centre: Vec<f64> = (0..dimensions).map(|at| quantile(&mut column(at), 0.5)).collect();
        reduced.iter_mut().zip(centre.iter().cycle()).for_each(|(value, centre)| *value -= centre);
        let unit = quantile(&mut reduced.chunks(dimensions).map(length).collect::<Vec<_>>(), 0.75);
        let unit = if unit.is_normal() { unit } else { 1.0 };
        Ok(Self { centre: centre.into(), unit, centroids: Cow::default(), spreads: Cow::default() })
    }

    fn index(&self, exec: &Exec) -> Result<Index> {
        Index::new(Matrix::new(self.centroids.to_vec(), self.width())?, Metric::Euclidean, exec)
    }

    /// One step of Lloyd's algorithm. A centroid without rows starts again at a random one.
    fn move_centroids(&mut self, rows: &[f32], random: &mut Random, exec: &Exec) -> Result<()> {
        let width = self.width();
        let nearest = self.index(exec)?.query(MatrixView::new(rows, width)?)?.nearest(1, exec)?.rows;
        let (mut sums, mut counts) = (vec![0.0; self.centroids.len()], vec![0.0; self.centroids.len() / width]);
        for (row, &cell) in rows.chunks(width).zip(&nearest) {
            counts[cell as usize] += 1.0;
            sums[cell as usize * width..].iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
        }
        for (sum, count) in sums.chunks_mut(width).zip(counts) {
            match count > 0.0 {
                true => sum.iter_mut().for_each(|sum| *sum /= count),
                false => sum.copy_from_slice(&rows[random.random_range(..nearest.len()) * width..][..width]),
            }
        }
        self.centroids = sums.into();
        Ok(())
    }
}

impl<'a> Coordinates<'a> {
    pub fn new(cells: &'a Cells, metric: &Metric, columns: usize, exec: &Exec) -> Result<Self> {
        Ok(Self { index: reducer(metric, columns, exec)?, cells })
    }

    pub fn is_dot(&self) -> bool {
        *self.index.metric() == Metric::Dot
    }

    fn of_rows(&self, rows: MatrixView, exec: &Exec) -> Result<Vec<f32>> {
        self.converted(rows, exec, |row| {
            row.iter_mut()
                .zip(&*self.cells.centre)
                .for_each(|(value, centre)| *value = (*value - centre) / self.cells.unit);
        })
    }

    /// Under the dot product only a query's direction counts.
    pub fn of_queries(&self, queries: MatrixView, exec: &Exec) -> Result<Vec<f32>> {
        if !self.is_dot() {
            return self.of_rows(queries, exec);
        }
        self.converted(queries, exec, |query| {
            let length = length(query).max(f64::MIN_POSITIVE);
            query.iter_mut().for_each(|value| *value /= length);
        })
    }

    fn converted(&self, rows: MatrixView, exec: &Exec, convert: impl Fn(&mut [f64])) -> Result<Vec<f32>> {
        let (dimensions, width) = (self.cells.centre.len(), self.cells.width());
        let mut values = Vec::with_capacity(rows.rows() * width);
        for step in ranges(rows.rows(), STEP) {
            let mut reduced = self.index.reduced(rows.slice(step.clone()), exec)?;
            ensure!(reduced.len() == step.len() * dimensions, "the cells are for other columns");
            for row in reduced.chunks_mut(dimensions) {
                convert(row);
                values.extend(row.iter().map(|value| value.clamp(-LARGEST, LARGEST) as f32));
                values.resize(values.len() + width - dimensions, 0.0);
            }
        }
        Ok(values)
    }
}

fn reducer(metric: &Metric, columns: usize, exec: &Exec) -> Result<Index> {
    Index::new(Matrix::new(vec![0u8; columns], columns)?, metric.clone(), exec)
}

fn spreads(nearest: &Nearest, count: usize) -> Vec<f32> {
    let mut squares: Vec<f64> =
        nearest.distances.iter().step_by(nearest.k).map(|distance| distance * distance).collect();
    let mut totals = vec![(0.0, PRIOR_ROWS); count];
    for (&cell, square) in nearest.rows.iter().step_by(nearest.k).zip(&squares) {
        let (sum, rows) = &mut totals[cell as usize];
        (*sum, *rows) = (*sum + square, *rows + 1.0);
    }
    let typical = quantile(&mut squares, 0.5).max(1e-12);
    totals.iter().map(|(sum, rows)| ((sum + PRIOR_ROWS * typical) / rows).sqrt() as f32).collect()
}
