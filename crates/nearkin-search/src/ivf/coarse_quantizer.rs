//! The centroids, and the choice of lists for a point.
//!
//! A query misses a point's list mostly when it lies along the point's offset from that centroid. So the point is spilled
//! into a second list whose offset points another way (SOAR: Sun, Simcha, Dopson, Guo and Kumar, 2023).

use nearkin_kernels::order::{PADDING, extremes, limit_for_at_least, positions_at_most};
use nearkin_kernels::rabitq::{Format, Query, Terms, squared_distance};
use nearkin_kernels::{Isa, vectorized};

use super::list::List;
use crate::tuning::ivf::{LISTS_FOR_A_LANDMARK, ROUTING_ERRORS, SOAR_CHOICES, SOAR_WEIGHT, WIDE_COLUMNS};

pub(super) struct CoarseQuantizer {
    /// Row after row, with the origin as the last.
    centroids: Vec<f32>,
    format: Format,
    codes: List,
    /// The scale of each code.
    scales: Vec<f32>,
}

/// The squared distances from one vector to every centroid.
#[derive(Default)]
pub(super) struct Routing {
    /// The bits of floats, padded for [`nearkin_kernels::order`].
    pub distances: Vec<i32>,
    /// One bit for each that is no estimate.
    known: Vec<u64>,
    /// The standard error of the others, for each unit of a centroid's scale.
    error: f32,
    /// The vector's own squared length.
    pub squares: f32,
}

/// What routing takes, whichever the vector.
#[derive(Default)]
pub(super) struct Router {
    query: Query,
    pub values: Vec<f32>,
    near: Vec<u32>,
}

impl Routing {
    /// Replaces an estimate with the squared distance itself.
    #[inline]
    fn know(&mut self, list: u32, squares: f32) {
        if let Some(distance) = self.distances.get_mut(list as usize).filter(|distance| **distance != i32::MAX) {
            *distance = squares.min(f32::MAX).to_bits() as i32;
            self.known[list as usize / 64] |= 1 << (list % 64);
        }
    }

    fn nearest(&self, isa: Isa, near: &mut Vec<u32>) -> u32 {
        near.clear();
        positions_at_most(isa, &self.distances, extremes(isa, &self.distances).0, near);
        near[0]
    }
}

/// The lists of a point.
#[derive(Clone, Copy, Default)]
pub(super) struct Assignment {
    pub nearest: u32,
    pub spilled: Option<u32>,
}

impl CoarseQuantizer {
    pub fn new(isa: Isa, mut centroids: Vec<f32>, dimensions: usize) -> Self {
        let format = Format::new(dimensions, if dimensions >= WIDE_COLUMNS { 4 } else { 8 }).expect("padded vectors");
        let (origin, mut scratch, mut record) = (vec![0.0; dimensions], Vec::new(), vec![0; format.record_words()]);
        let codes = List::alone(format, centroids.len() / dimensions, |blocks| {
            for (row, centroid) in centroids.chunks(dimensions).enumerate() {
                format.encode(isa, (centroid, &origin), &mut scratch, &mut record).write(&mut record);
                format.put(blocks, row, &record);
            }
        });
        centroids.extend(origin);
        Self { centroids, format, scales: codes.headers(format).map(|header| header.scale).collect(), codes }
    }

    /// A quantizer of some of the centroids, in an order in which each lies near the one before.
    pub fn landmarks(&self, isa: Isa) -> Self {
        let mut lists: Vec<u32> = (0..self.len() as u32).step_by(LISTS_FOR_A_LANDMARK).collect();
        for next in 1..lists.len() {
            let distance = |at: &usize| self.distance(isa, self.centroid(lists[next - 1]), lists[*at]).to_bits();
            let nearest = (next..lists.len()).min_by_key(distance).unwrap_or(next);
            lists.swap(next, nearest);
        }
        Self::new(isa, lists.iter().flat_map(|&list| self.centroid(list)).copied().collect(), self.format.dimensions())
    }

    pub fn len(&self) -> usize {
        self.codes.len()
    }

    /// The centroid of a list. The one after the last is the origin.
    #[inline]
    pub fn centroid(&self, list: u32) -> &[f32] {
        &self.centroids[list as usize * self.format.dimensions()..][..self.format.dimensions()]
    }

    pub fn centroids(&self) -> &[f32] {
        &self.centroids[..self.len() * self.format.dimensions()]
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.centroids[..]) + size_of_val(self.blocks())
    }

    #[inline]
    fn blocks(&self) -> &[u32] {
        self.codes.blocks(self.format)
    }

    /// Estimates the distance to every centroid, and returns the nearest.
    pub fn route(&self, isa: Isa, vector: &[f32], (routing, router): (&mut Routing, &mut Router)) -> u32 {
        let (Routing { distances, known, error, squares }, Router { query, values, near }) = (&mut *routing, router);
        *squares = self.distance(isa, vector, self.len() as u32);
        query.set(isa, self.format, (vector, f32::INFINITY), values);
        distances.clear();
        distances.reserve(self.len().next_multiple_of(PADDING));
        self.format.estimate(
            isa,
            (self.blocks(), self.len()),
            (query, Terms { squares: *squares, margin: 0.0 }),
            &[],
            distances,
        );
        distances.resize(self.len().next_multiple_of(PADDING), i32::MAX);
        *error = query.error(*squares);
        known.clear();
        known.resize(self.len().div_ceil(64), 0);
        let first = routing.nearest(isa, near);
        // In a tight cluster far from the centre, the codes cannot tell the centroids apart.
        let (distance, error) = self.estimate(routing, first);
        let vague = (ROUTING_ERRORS * error).min(f32::MAX);
        if distance >= vague {
            return first;
        }
        self.measure_within(isa, vector, vague, routing);
        routing.nearest(isa, near)
    }

    /// Measures the centroids whose squared distances seem to be within `limit`.
    pub fn measure_within(&self, isa: Isa, vector: &[f32], limit: f32, routing: &mut Routing) {
        let mut close = Vec::new();
        positions_at_most(isa, &routing.distances, limit.min(f32::MAX).to_bits() as i32, &mut close);
        close.into_iter().for_each(|list| _ = self.measure(isa, vector, list, routing));
    }

    /// The squared distance to a centroid or the origin, and its standard error.
    #[inline(always)]
    pub fn estimate(&self, routing: &Routing, list: u32) -> (f32, f32) {
        let Some(&scale) = self.scales.get(list as usize) else { return (routing.squares, 0.0) };
        let is_estimate = !routing.known[list as usize / 64] >> (list % 64) & 1;
        (f32::from_bits(routing.distances[list as usize] as u32), routing.error * scale * is_estimate as u32 as f32)
    }

    /// The squared distance to a centroid, which replaces its estimate.
    #[inline]
    pub fn measure(&self, isa: Isa, vector: &[f32], list: u32, routing: &mut Routing) -> f32 {
        let squares = self.distance(isa, vector, list);
        routing.know(list, squares);
        squares
    }

    /// The nearest list to a vector.
    pub fn nearest(&self, isa: Isa, vector: &[f32], (routing, router): &mut (Routing, Router)) -> u32 {
        self.route(isa, vector, (routing, router))
    }

    /// Fills `lists` with about the nearest to a vector, in order. There are more lists than that.
    pub fn nearest_few(&self, isa: Isa, vector: &[f32], (routing, router): &mut (Routing, Router), lists: &mut [u32]) {
        self.route(isa, vector, (routing, router));
        let (distances, near) = (&routing.distances, &mut router.near);
        near.clear();
        positions_at_most(isa, distances, limit_for_at_least(isa, distances, lists.len()), near);
        near.sort_by_key(|&list| distances[list as usize]);
        lists.copy_from_slice(&near[..lists.len()]);
    }

    /// The list nearest to a point, and the one that it would be spilled into.
    pub fn assign(&self, isa: Isa, vector: &[f32], (routing, router): &mut (Routing, Router)) -> Assignment {
        self.route(isa, vector, (routing, router));
        let (distances, near) = (&routing.distances, &mut router.near);
        near.clear();
        let limit = limit_for_at_least(isa, distances, SOAR_CHOICES);
        positions_at_most(isa, distances, limit, near);
        let mut choices = [(f32::INFINITY, 0); 2 * SOAR_CHOICES];
        choices.iter_mut().zip(&*near).for_each(|(choice, &list)| *choice = (self.distance(isa, vector, list), list));
        let choices = &choices[..near.len().min(choices.len())];
        let least = |a: &(f32, u32), b: &(f32, u32)| a.0.total_cmp(&b.0);
        let (squares, nearest) = choices.iter().copied().min_by(least).unwrap_or_default();
        let soar_loss = |&(distance, list): &(f32, u32)| {
            let along = (distance + squares - self.distance(isa, self.centroid(nearest), list)) / 2.0;
            (distance + SOAR_WEIGHT * along * along / squares.max(1e-30), list)
        };
        let spilled = choices.iter().filter(|choice| choice.1 != nearest).map(soar_loss).min_by(least);
        Assignment { nearest, spilled: spilled.map(|(_, list)| list) }
    }

    #[inline]
    pub fn distance(&self, isa: Isa, vector: &[f32], list: u32) -> f32 {
        vectorized!(isa, squared_distance(vector, self.centroid(list)))
    }
}
