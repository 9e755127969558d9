//! One query's result, read as rows or as votes.

use super::groups::Groups;
use super::hit::{Hit, Position, tied_up_to};

/// The points found for one query.
#[derive(Clone, Copy, Debug)]
pub struct Neighborhood<'a> {
    /// Ordered by distance and then by point. A k-nearest search may give more than it was asked for.
    pub hits: &'a [Hit],
    /// The rows of each point.
    pub groups: &'a Groups,
    /// The row to leave out because it is the query. Its point is still among the hits.
    pub own_row: Option<u32>,
    /// How many rows each point stands for, where they lie on other machines and `groups` cannot list them.
    pub counts: Option<&'a [u32]>,
}

/// A neighbourhood cut at the k-th row.
#[derive(Clone, Copy, Debug)]
pub struct Cutoff<'a> {
    /// The points nearer than the k-th row and not tied with it. Each of their rows has a whole vote.
    pub inside: &'a [Hit],
    /// The points tied with the k-th row.
    pub tied: &'a [Hit],
    /// The share of a vote that each row of a tied point has.
    pub share: f64,
    /// The distance of the k-th row.
    pub distance: f64,
}

impl<'a> Neighborhood<'a> {
    /// How many rows a hit stands for, the query's own aside.
    #[inline]
    pub fn count(&self, hit: &Hit) -> usize {
        if let Some(counts) = self.counts {
            return counts[hit.point as usize] as usize;
        }
        let is_own = self.own_row.is_some_and(|row| self.groups.point_of(row as usize) == hit.point);
        let members = self.groups.members(&hit.point);
        // A filter may have kept the own row out.
        members.len() - usize::from(is_own && self.own_row.is_some_and(|own| members.binary_search(&own).is_ok()))
    }

    /// How many rows all the hits stand for.
    pub fn rows(&self) -> usize {
        self.hits.iter().map(|hit| self.count(hit)).sum()
    }

    /// Cuts at the k-th row, or before the rows that are infinitely far unless all are. `None` if there are fewer rows.
    pub fn split(&self, k: usize) -> Option<Cutoff<'a>> {
        let mut through = 0;
        let kth = self.hits.iter().position(|hit| {
            through += self.count(hit);
            through >= k
        })?;
        let distance = self.hits[kth].distance;
        let start = kth - self.hits[..kth].iter().rev().take_while(|hit| tied_up_to(hit.distance) >= distance).count();
        let end = kth + self.hits[kth..].iter().take_while(|hit| hit.distance <= tied_up_to(distance)).count();
        let rows_in = |hits: &[Hit]| hits.iter().map(|hit| self.count(hit)).sum::<usize>();
        let rows_inside = through - rows_in(&self.hits[start..=kth]);
        if distance == f64::INFINITY && rows_inside > 0 {
            let inside = &self.hits[..start];
            return Some(Cutoff { inside, tied: &[], share: 0.0, distance: inside[start - 1].distance });
        }
        let tied = &self.hits[start..end];
        let share = (k - rows_inside) as f64 / rows_in(tied) as f64;
        Some(Cutoff { inside: &self.hits[..start], tied, share, distance })
    }

    /// Gives `each` the distance and position of up to `limit` rows, ordered by distance and then by position.
    #[inline]
    pub fn for_each_row(&self, limit: usize, mut each: impl FnMut(f64, Position)) {
        let position = self.groups.positioner();
        self.for_each_slot(limit, |distance, slot| each(distance, position(slot)));
    }

    #[inline]
    pub(crate) fn for_each_slot(&self, limit: usize, mut each: impl FnMut(f64, u32)) {
        if self.groups.are_distinct() && self.own_row.is_none() {
            return self.hits[..limit.min(self.hits.len())].iter().for_each(|hit| each(hit.distance, hit.point));
        }
        let is_other = |row: &u32| Some(*row) != self.own_row;
        let (mut hits, mut left, are_distinct) = (self.hits, limit, self.groups.are_distinct());
        // Most points have one row, and no other point at their distance.
        while let [hit, rest @ ..] = hits
            && left > 0
            && let Some(row) = self.groups.lone_row(hit.point)
            && (are_distinct || rest.first().is_none_or(|next| next.distance != hit.distance))
        {
            if is_other(&row) {
                each(hit.distance, row);
                left -= 1;
            }
            hits = rest;
        }
        let mut emit = |distance: f64, rows: &[u32], left: &mut usize| {
            for &row in rows.iter().filter(|row| is_other(row)).take(*left) {
                each(distance, row);
                *left -= 1;
            }
        };
        let mut merged = Vec::new();
        for equal in hits.chunk_by(|a, b| a.distance == b.distance) {
            if left == 0 {
                break;
            }
            if let [hit] = equal {
                emit(hit.distance, self.groups.members(&hit.point), &mut left);
                continue;
            }
            // The rows of equally distant points interleave.
            merged.clear();
            for hit in equal {
                merged.extend(self.groups.members(&hit.point).iter().take(left.saturating_add(1)));
            }
            merged.sort_unstable();
            emit(equal[0].distance, &merged, &mut left);
        }
    }
}
