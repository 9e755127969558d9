//! A local linear fit and local kriging, each as a change to the neighbours' weights.
//!
//! A vote predicts the target at the neighbours' mean position, which is rarely where the query is. A ridge regression on
//! the neighbours corrects for that. Its prediction is still a weighted mean of their targets, with weights that do not
//! depend on the targets, so it serves any number of classes at once.

use nearkin_kernels::learning::{LANES, dot, gram, solve_shifted};
use nearkin_kernels::{Isa, vectorized};

use super::{NeighborWeights, Vote};
use crate::MatrixView;
use nearkin_search::with_values;

/// A larger system is left unsolved. Only a flood of ties in many columns makes one.
const MOST_UNKNOWNS: usize = 512;
const MOST_KRIGED: usize = 128;
/// The correction is cut back where it would move more than this much weight, as for a query far outside the data.
const MOST_MOVED_WEIGHT: f32 = 6.0;

/// The buffers of a fit. Reuse one for many queries.
#[derive(Default)]
pub(crate) struct LocalFit {
    /// The padded length of a row of `offsets` and `design`.
    stride: usize,
    columns: usize,
    /// Each neighbour minus the query.
    offsets: Vec<f32>,
    /// The weights before the fit, and the root of each one's share.
    weights: Vec<f64>,
    roots: Vec<f32>,
    /// B: the centred neighbours, each times its root.
    design: Vec<f32>,
    /// The smaller of BᵀB and BBᵀ, and the right-hand side that goes with it.
    gram: Vec<f32>,
    right: Vec<f32>,
    /// The mean squared distance of the neighbours from their centre, over their number.
    unit_ridge: f32,
    work: Vec<f32>,
    solution: Vec<f32>,
    moves: Vec<f32>,
}

impl LocalFit {
    /// Takes the coordinates of a query and of its nearest points, in the order of any later weights.
    pub fn load(&mut self, isa: Isa, query: &[f64], points: MatrixView) {
        (self.columns, self.stride) = (query.len(), query.len().next_multiple_of(LANES));
        self.offsets.clear();
        self.offsets.resize(points.rows() * self.stride, 0.0);
        // Any unit gives the same fit. This one keeps f32 from overflowing, and is exact.
        let farthest = points.slice(points.rows() - 1..points.rows()).to_f64();
        let gap =
            farthest.iter().zip(query).map(|(point, query)| (point - query).abs()).fold(f64::MIN_POSITIVE, f64::max);
        let unit = 1.0 / f64::from_bits(gap.to_bits() & f64::INFINITY.to_bits());
        with_values!(points.values(), |values| {
            vectorized!(isa, {
                for (point, offsets) in values.chunks_exact(query.len()).zip(self.offsets.chunks_exact_mut(self.stride))
                {
                    subtract(point, query, unit, offsets);
                }
            })
        });
    }

    /// Sets up the regression on the points of `neighbors`, under their weights. `mass` gives what a point's rows weigh.
    pub fn prepare(&mut self, isa: Isa, neighbors: &NeighborWeights, mass: impl Fn(&Vote) -> f64) {
        let (count, stride) = (neighbors.votes.len(), self.stride);
        let total: f64 = neighbors.votes.iter().map(|vote| vote.weight * mass(vote)).sum();
        self.weights.clear();
        self.weights.extend(neighbors.votes.iter().map(|vote| vote.weight));
        self.roots.clear();
        self.roots.extend(neighbors.votes.iter().map(|vote| ((vote.weight * mass(vote) / total) as f32).sqrt()));
        self.unit_ridge = 0.0;
        if count.min(self.columns) > MOST_UNKNOWNS || count < 2 || self.offsets.len() < count * stride.max(1) {
            return;
        }
        self.design.resize(count * stride, 0.0);
        self.right.clear();
        self.right.resize(stride, 0.0);
        vectorized!(isa, self.center());
        let unknowns = if self.is_primal() { stride } else { count.next_multiple_of(LANES) };
        self.gram.resize(unknowns * unknowns, 0.0);
        if self.is_primal() {
            gram(isa, &self.design, stride, &mut self.gram);
        } else {
            self.transpose(unknowns);
            gram(isa, &self.work, unknowns, &mut self.gram);
            self.right = vectorized!(isa, self.design.chunks_exact(stride).map(|row| dot(row, &self.right)).collect());
        }
        let rows: f64 = neighbors.votes.iter().map(|vote| vote.share * f64::from(vote.rows)).sum();
        self.unit_ridge = self.gram.iter().step_by(unknowns + 1).sum::<f32>() / rows as f32;
    }

    /// Leaves the way from the neighbours' centre to the query in `right`.
    #[inline(always)]
    fn center(&mut self) {
        for (offsets, root) in self.offsets.chunks_exact(self.stride).zip(&self.roots) {
            self.right.iter_mut().zip(offsets).for_each(|(right, offset)| *right -= root * root * offset);
        }
        let rows = self.design.chunks_exact_mut(self.stride).zip(self.offsets.chunks_exact(self.stride));
        for ((design, offsets), root) in rows.zip(&self.roots) {
            for ((design, offset), right) in design.iter_mut().zip(offsets).zip(&self.right) {
                *design = root * (offset + right);
            }
        }
    }

    fn transpose(&mut self, stride: usize) {
        self.work.clear();
        self.work.resize(self.columns * stride, 0.0);
        for (neighbor, row) in self.design.chunks_exact(self.stride).enumerate() {
            self.work.chunks_exact_mut(stride).zip(row).for_each(|(column, &value)| column[neighbor] = value);
        }
    }

    /// Replaces equal weights by those of ordinary kriging, under which rows that lie together count for less than rows
    /// apart. The variance of the difference between two targets is taken as their distance, plus `nugget` for each
    /// row's noise. The weights w that predict best, with Σw = 1, then solve (C + nugget·I)w ∝ 1, where C is the
    /// covariance of the neighbours' differences from the query. Some may be negative.
    pub fn krige(&mut self, isa: Isa, nugget: f64, neighbors: &mut NeighborWeights, mass: impl Fn(&Vote) -> f64) {
        let (count, size) = (neighbors.votes.len(), neighbors.votes.len().next_multiple_of(LANES));
        if !(2..=MOST_KRIGED).contains(&count) || self.offsets.len() < count * self.stride.max(1) {
            return;
        }
        self.design.clear();
        self.design.extend_from_slice(&self.offsets[..count * self.stride]);
        self.transpose(size);
        self.gram.resize(size * size, 0.0);
        gram(isa, &self.work, size, &mut self.gram);
        self.roots.clear();
        self.roots.extend(self.gram.iter().step_by(size + 1).map(|square| square.sqrt()));
        // Each row of the symmetric matrix is needed from its diagonal on.
        vectorized!(isa, {
            for (at, row) in self.gram.chunks_exact_mut(size).take(count).enumerate() {
                let (own, first) = (self.roots[at], at - at % LANES);
                for (cell, other) in row[first..].iter_mut().zip(&self.roots[first..]) {
                    let square = own * own + other * other - 2.0 * *cell;
                    *cell = 0.5 * (own + other - (if square > 0.0 { square } else { 0.0 }).sqrt());
                }
            }
        });
        // The offsets have a unit of their own.
        let nugget = nugget * f64::from(self.roots[count - 1]) / neighbors.votes[count - 1].distance;
        for (at, vote) in neighbors.votes.iter().enumerate() {
            self.gram[at * (size + 1)] = self.roots[at] + (nugget / (vote.share * mass(vote))) as f32;
        }
        self.solution.clear();
        self.solution.resize(count, 1.0);
        solve_shifted(isa, &mut self.gram, 1e-6, &mut self.solution);
        let total: f32 = self.solution.iter().sum();
        if total.is_normal() && total > 0.0 {
            neighbors
                .votes
                .iter_mut()
                .zip(&self.solution)
                .for_each(|(vote, &own)| vote.weight = f64::from(own) / mass(vote));
        }
    }

    fn is_primal(&self) -> bool {
        self.columns <= self.roots.len()
    }

    /// Gives the prepared neighbours the weights of the fit under this ridge penalty. Some may be negative.
    pub fn adjust(&mut self, isa: Isa, ridge: f64, neighbors: &mut NeighborWeights) {
        neighbors.votes.iter_mut().zip(&self.weights).for_each(|(vote, &weight)| vote.weight = weight);
        if !self.unit_ridge.is_normal() {
            return;
        }
        self.work.clone_from(&self.gram);
        self.solution.clone_from(&self.right);
        let unknowns = self.columns.min(self.roots.len());
        solve_shifted(isa, &mut self.work, ridge as f32 * self.unit_ridge, &mut self.solution[..unknowns]);
        if self.is_primal() {
            self.moves.resize(self.roots.len(), 0.0);
            vectorized!(isa, {
                for (row, step) in self.design.chunks_exact(self.stride).zip(&mut self.moves) {
                    *step = dot(row, &self.solution);
                }
            });
        } else {
            self.moves.clone_from(&self.solution);
        }
        let moved: f32 = self.moves.iter().zip(&self.roots).map(|(step, root)| (step * root).abs()).sum();
        if !moved.is_finite() {
            return;
        }
        let restraint = (MOST_MOVED_WEIGHT / moved).min(1.0);
        for ((vote, step), &root) in neighbors.votes.iter_mut().zip(&self.moves).zip(&self.roots) {
            if root > 0.0 {
                vote.weight *= f64::from(1.0 + restraint * step / root);
            }
        }
    }
}

#[inline(always)]
fn subtract<T: Copy + Into<f64>>(point: &[T], query: &[f64], unit: f64, offsets: &mut [f32]) {
    for ((&point, query), offset) in point.iter().zip(query).zip(offsets) {
        *offset = ((point.into() - query) * unit) as f32;
    }
}
