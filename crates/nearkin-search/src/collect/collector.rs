//! Keeping the nearest of the points that an engine offers.

use nearkin_kernels::memory::or_unwind;

use super::hit::{Hit, KOrRadius, tied_up_to};

/// Keeps what one query's [`KOrRadius`] asks for. It counts points and not rows, so it may keep more than is needed.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Collector {
    k_or_radius: KOrRadius,
    hits: Vec<Hit>,
    bound: f64,
    /// Pruning waits until there are this many hits, so that its cost for each is constant.
    prune_at: usize,
}

impl Collector {
    /// An empty collector.
    pub fn new(k_or_radius: KOrRadius) -> Self {
        let mut collector = Self { k_or_radius, hits: Vec::new(), bound: 0.0, prune_at: 0 };
        collector.clear();
        collector
    }

    /// Starts on the next query.
    pub fn clear(&mut self) {
        self.hits.clear();
        (self.bound, self.prune_at) = match self.k_or_radius {
            KOrRadius::Nearest(k) => (f64::INFINITY, k.saturating_mul(2)),
            KOrRadius::Within(radius) => (radius, usize::MAX),
        };
    }

    /// No point beyond this distance is wanted.
    #[inline]
    pub fn bound(&self) -> f64 {
        self.bound
    }

    /// How many points are being kept.
    pub(crate) fn len(&self) -> usize {
        self.hits.len()
    }

    /// Keeps the point if it may be wanted. Each point is offered at most once.
    #[inline]
    pub fn offer(&mut self, distance: f64, point: u32) {
        if distance <= self.bound {
            or_unwind(self.hits.try_reserve(1));
            self.hits.push(Hit { distance, point });
            if self.hits.len() >= self.prune_at {
                self.prune();
            }
        }
    }

    /// Brings [`bound`](Self::bound) up to date, and drops what lies beyond it.
    pub fn prune(&mut self) {
        let KOrRadius::Nearest(k) = self.k_or_radius else { return };
        if let Some(distance) = self.distance_at(k) {
            let bound = tied_up_to(distance);
            self.hits.retain(|hit| hit.distance <= bound);
            (self.bound, self.prune_at) = (bound, 2 * self.hits.len());
        }
    }

    /// The distance of the hit of this rank, counted from 1, if there are that many.
    pub fn distance_at(&mut self, rank: usize) -> Option<f64> {
        (1..=self.hits.len())
            .contains(&rank)
            .then(|| self.hits.select_nth_unstable_by_key(rank - 1, |hit| sortable(hit.distance)).1.distance)
    }

    /// The result, ordered by distance and then by point.
    pub fn finish(&mut self) -> &[Hit] {
        self.hits.sort_unstable_by_key(place);
        self.cut()
    }

    /// The result of a whole query, from a shortlist that is usually in order but for a few points.
    #[inline]
    pub fn rank(&mut self, distances: &[f64], points: &[u32]) -> &[Hit] {
        self.hits.clear();
        self.hits.extend(distances.iter().zip(points).map(|(&distance, &point)| Hit { distance, point }));
        let mut moves_left = 8 * points.len();
        let ordered = distances.windows(2).take_while(|pair| pair[0] < pair[1]).count();
        for next in ordered + 1..points.len() {
            if self.hits[next - 1].distance < self.hits[next].distance {
                continue;
            }
            let (hit, mut at) = (self.hits[next], next);
            while at > 0 && place(&hit) < place(&self.hits[at - 1]) {
                (self.hits[at], at) = (self.hits[at - 1], at - 1);
            }
            self.hits[at] = hit;
            let Some(left) = moves_left.checked_sub(next - at) else {
                self.hits.sort_unstable_by_key(place);
                break;
            };
            moves_left = left;
        }
        if let KOrRadius::Within(radius) = self.k_or_radius {
            while self.hits.pop_if(|hit| hit.distance > radius).is_some() {}
        }
        self.cut()
    }

    /// The points of a shortlist that are within the radius, in no order.
    pub fn keep(&mut self, distances: &[f64], points: &[u32]) -> &[Hit] {
        self.clear();
        let hits = distances.iter().zip(points).map(|(&distance, &point)| Hit { distance, point });
        self.hits.extend(hits.filter(|hit| hit.distance <= self.bound));
        &self.hits
    }

    /// Drops the sorted hits after the k-th and its ties.
    #[inline]
    fn cut(&mut self) -> &[Hit] {
        if let KOrRadius::Nearest(k) = self.k_or_radius
            && let Some(last) = self.hits.get(k.wrapping_sub(1))
        {
            let bound = tied_up_to(last.distance);
            let tied = self.hits[k..].iter().take_while(|hit| hit.distance <= bound).count();
            self.hits.truncate(k + tied);
        }
        &self.hits
    }
}

/// An integer that orders by distance and then by point.
#[inline]
fn place(hit: &Hit) -> u128 {
    (u128::from(sortable(hit.distance)) << 32) | u128::from(hit.point)
}

/// An integer that orders as the distance does, with both zeros equal.
#[inline]
fn sortable(distance: f64) -> u64 {
    let bits = (distance + 0.0).to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}
