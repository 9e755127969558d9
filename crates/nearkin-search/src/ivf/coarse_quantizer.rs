//! The centroids, and the choice of lists for a point.
//!
//! A query misses a point's list mostly when it lies along the point's offset from that centroid. So the point is spilled
//! into a second list whose offset points another way (SOAR: Sun, Simcha, Dopson, Guo and Kumar, 2023).

use nearkin_kernels::order::{PADDING, extremes, limit_for_rank, positions_at_most};
use nearkin_kernels::rabitq::{Format, Query, squared_distance};
use nearkin_kernels::{Isa, vectorized};

use super::codec::Codec;
use super::list::List;
use crate::tuning::ivf::{LISTS_FOR_A_LANDMARK, ROUTING_ERRORS, SOAR_CHOICES, SOAR_WEIGHT, WIDE_COLUMNS};

pub(super) struct CoarseQuantizer {
    /// Row after row, with the origin as the last.
    centroids: Vec<f32>,
    format: Format,
    codes: List,
}

/// The squared distances from one vector to every centroid, and the scratch that finding them takes.
#[derive(Default)]
pub(super) struct Routing {
    /// The bits of floats, padded for [`nearkin_kernels::order`].
    pub distances: Vec<i32>,
    bytes: Vec<u32>,
    near: Vec<u32>,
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
        let codes = List::alone(Codec { short: format, long: None }, centroids.len() / dimensions, |blocks| {
            for (row, centroid) in centroids.chunks(dimensions).enumerate() {
                format.encode(isa, (centroid, &origin), &mut scratch, &mut record).write(&mut record);
                format.put(blocks, row, &record);
            }
        });
        centroids.extend(origin);
        Self { centroids, format, codes }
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
        self.codes.words(Codec { short: self.format, long: None })
    }

    /// Estimates the distance to every centroid, and returns the nearest.
    pub fn route(&self, isa: Isa, vector: &[f32], Routing { distances, bytes, near }: &mut Routing) -> u32 {
        bytes.resize(vector.len() / 4, 0);
        let (blocks, query) = (self.blocks(), Query::new(isa, (vector, self.centroid(self.len() as u32)), bytes));
        distances.clear();
        self.format.estimate(isa, (blocks, self.len()), (query, bytes, 0.0), &[], distances);
        distances.resize(self.len().next_multiple_of(PADDING), i32::MAX);
        let mut nearest = |distances: &[i32]| {
            near.clear();
            positions_at_most(isa, distances, extremes(isa, distances).0, near);
            near[0]
        };
        let first = nearest(distances);
        // In a tight cluster far from the centre, the codes cannot tell the centroids apart.
        let vague = (ROUTING_ERRORS * self.format.error(query) * self.format.header(blocks, first as usize).scale)
            .min(f32::MAX);
        if f32::from_bits(distances[first as usize] as u32) >= vague {
            return first;
        }
        let mut close = Vec::new();
        positions_at_most(isa, distances, vague.to_bits() as i32, &mut close);
        for list in close {
            distances[list as usize] = self.distance(isa, vector, list).min(f32::MAX).to_bits() as i32;
        }
        nearest(distances)
    }

    /// The list nearest to a point, and the one that it would be spilled into.
    pub fn assign(&self, isa: Isa, vector: &[f32], routing: &mut Routing) -> Assignment {
        self.route(isa, vector, routing);
        let Routing { distances, near, .. } = routing;
        near.clear();
        let limit = limit_for_rank(isa, distances, SOAR_CHOICES.min(self.len()), SOAR_CHOICES / 2);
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
