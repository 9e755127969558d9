//! Made-up queries of several kinds, with their exact answers.
//!
//! Real queries are often unlike the rows: questions against passages, the mean of a user's items, a noisy copy. The stop
//! rule learns from all of these kinds, and has to reach the recall on each.

use nearkin_kernels::exact::length;
use rand::{RngExt, SeedableRng};

use super::inverted_file::InvertedFile;
use super::preprocessing::Vector;
use crate::collect::{Collector, Hit, KOrRadius, Mask, tied_up_to};
use crate::flat::parts::{self, Task};
use crate::metric::Space;
use crate::planner::Planner;
use crate::random::Random;
use crate::request::{Request, Workload};
use crate::tuning::ivf::{CLOSED_LISTS_ONE_IN, QUERIES_OF_A_KIND, queries_at};
use crate::{Exec, Metric, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum QueryKind {
    HeldOut,
    /// Held out from among the rows that were added last.
    Recent,
    /// A row whose whole list is hidden, and with it the row's near duplicates.
    OutOfCluster,
    /// Almost midway between two rows that can be found, so that either may be the nearest.
    Blend,
    /// The mean of a few rows that can be found, each of which is a neighbour.
    MeanOfFew,
    /// The mean of many rows.
    MeanOfMany,
    Noisy,
    /// Nearer to the centre.
    Shrunk,
    /// Further from it.
    Grown,
    /// A row less some of what it shares with its cluster, so that its neighbours are scattered over others.
    Residual,
    /// The user's own.
    Samples,
}

impl QueryKind {
    /// Whether these are rows or a user's queries as they came.
    pub fn is_real(self) -> bool {
        matches!(self, Self::HeldOut | Self::Recent | Self::OutOfCluster | Self::Samples)
    }
}

/// Queries of one kind.
pub(super) struct CalibrationQueries {
    pub kind: QueryKind,
    /// Reduced.
    queries: Vec<f64>,
    dimensions: usize,
    /// The points that they may find, and the lists that they may not scan.
    pub allowed: Mask,
    pub closed: Vec<u32>,
    /// Each query's nearest points, for the largest k at which it is measured.
    truth: Vec<Vec<Hit>>,
}

/// What calibration queries are made from.
pub(super) struct Ingredients<'a> {
    pub space: &'a Space,
    pub file: &'a InvertedFile,
    /// Points that the centroids have not seen, and that no query may find.
    pub held_out: &'a [u32],
    pub recent: &'a [u32],
    /// All the other points, in a random order.
    pub others: &'a [u32],
    /// Reduced.
    pub samples: Option<Vec<f64>>,
}

impl CalibrationQueries {
    /// Makes every kind, and searches exactly for each of `ks`, which ascend.
    pub fn all(ingredients: Ingredients, ks: &[usize], seed: u64, exact: &Planner, exec: &Exec) -> Result<Vec<Self>> {
        use QueryKind::*;
        let Ingredients { space, held_out, recent, others, .. } = ingredients;
        let is_compact = ingredients.file.trained.is_compact;
        let (dimensions, allowed) = (space.dimensions(), Mask::of(space.len(), others.iter().copied()));
        let of = |kind, queries| Self {
            kind,
            queries,
            dimensions,
            allowed: allowed.clone(),
            closed: Vec::new(),
            truth: Vec::new(),
        };
        let mut maker = Maker { ingredients: &ingredients, random: Random::seed_from_u64(seed), exec };
        let first = |points: &[u32], count: usize| space.gather(&points[..points.len().min(count)]);
        let mut kinds = vec![of(HeldOut, space.gather(held_out)), of(Recent, first(recent, QUERIES_OF_A_KIND))];
        for kind in [Blend, MeanOfFew, MeanOfMany, Noisy, Shrunk, Grown, Residual] {
            kinds.push(of(
                kind,
                (0..QUERIES_OF_A_KIND.min(2 * held_out.len())).flat_map(|_| maker.make(kind)).collect(),
            ));
        }
        let (closed, strangers, mut allowed) = (maker.closed_lists(), &mut Vec::new(), allowed.clone());
        for &list in &closed {
            let members = ingredients.file.lists[list as usize].headers(ingredients.file.trained.format);
            strangers.extend(members.map(|header| header.id));
        }
        strangers.iter().for_each(|&point| allowed.remove(point));
        let drawn = crate::random::sample(strangers, 3 * QUERIES_OF_A_KIND, seed);
        let mut drawn: Vec<u32> =
            drawn.into_iter().filter(|&point| closed.contains(&maker.nearest_list(point))).collect();
        rand::seq::SliceRandom::shuffle(&mut drawn[..], &mut maker.random);
        if ks.last().is_some_and(|&k| allowed.count() > k) {
            kinds.push(Self { allowed, closed, ..of(OutOfCluster, first(&drawn, QUERIES_OF_A_KIND)) });
        }
        kinds.extend(ingredients.samples.map(|samples| of(Samples, samples)));
        kinds.retain(|kind| !kind.queries.is_empty());

        let parts = if is_compact { parts::count(space) } else { 1 };
        exec.begin("measuring recall", parts * kinds.iter().map(Self::len).sum::<usize>());
        let tasks: Vec<Task> = kinds.iter().flat_map(|kind| kind.tasks(space, ks)).collect();
        let found = match parts {
            1 => tasks.iter().map(|task| search_exactly(task, exact, exec)).collect::<Result<_>>()?,
            _ => parts::search(space, parts, &tasks, exec)?,
        };
        let mut truths = found.into_iter().flatten().map(|mut hits| hits.finish().to_vec());
        kinds.iter_mut().for_each(|kind| kind.truth = truths.by_ref().take(kind.len()).collect());
        Ok(kinds)
    }

    fn len(&self) -> usize {
        self.queries.len() / self.dimensions
    }

    /// How many of the queries know their k nearest. A larger k needs fewer, since each says more.
    pub fn count(&self, k: usize) -> usize {
        queries_at(k, self.len())
    }

    pub fn query(&self, position: usize) -> &[f64] {
        &self.queries[position * self.dimensions..][..self.dimensions]
    }

    /// The k nearest points to a query with those that tie with the last, and the distance of the one after the k-th.
    pub fn truth(&self, position: usize, k: usize) -> (&[Hit], f64) {
        let hits = &self.truth[position];
        (&hits[..hits.partition_point(|hit| hit.distance <= tied_up_to(hits[k - 1].distance))], hits[k].distance)
    }

    /// The first queries are searched at the largest k, the next at the one before, and so on.
    fn tasks<'a>(&'a self, space: &'a Space, ks: &[usize]) -> impl Iterator<Item = Task<'a>> {
        let task = |start: &mut usize, &k: &usize| {
            let end = self.count(k) * self.dimensions;
            let queries = &self.queries[std::mem::replace(start, end)..end];
            let request = Request::new(space, KOrRadius::Nearest(k + 1), Some(&self.allowed));
            Some(Task { request, queries, most_hits: 4 * k + 100 })
        };
        ks.iter().rev().scan(0, task).filter(|task| !task.queries.is_empty())
    }
}

pub(super) fn search_exactly(
    &Task { request, queries, most_hits }: &Task,
    exact: &Planner,
    exec: &Exec,
) -> Result<Vec<Collector>> {
    let dimensions = request.space.dimensions();
    let (count, query) = (queries.len() / dimensions, |at: usize| queries[at * dimensions..][..dimensions].to_vec());
    let plan = exact.plan(request, Workload { queries: count, query: &query }, exec)?;
    let (size, mut found) = (plan.block_size(request, count, exec), vec![Collector::new(request.k_or_radius); count]);
    exec.for_each(queries.chunks(size * dimensions).zip(found.chunks_mut(size)), |(queries, found)| {
        plan.search(request, queries, exec, &mut |query, hits| {
            hits.iter().take(most_hits).for_each(|hit| found[query].offer(hit.distance, hit.point));
        })?;
        exec.advance(found.len());
        Ok(())
    })?;
    Ok(found)
}

struct Maker<'a> {
    ingredients: &'a Ingredients<'a>,
    random: Random,
    exec: &'a Exec,
}

impl Maker<'_> {
    fn make(&mut self, kind: QueryKind) -> Vec<f64> {
        let Ingredients { space, file, held_out, others, .. } = *self.ingredients;
        let (centre, radius) = file.trained.preprocessing.centre_and_radius();
        let either = if self.random.random() { held_out } else { others };
        let mut query = match kind {
            QueryKind::Blend => {
                let weights = [1.0, self.between(0.999, 1.0)];
                self.mean(others, &weights)
            }
            QueryKind::MeanOfFew => {
                let count = self.random.random_range(3..=7);
                self.mean(others, &vec![1.0; count])
            }
            QueryKind::MeanOfMany => {
                let count = self.between(8.0, 40.0) as usize;
                self.mean(either, &vec![1.0; count])
            }
            QueryKind::Noisy => {
                let size = radius * self.between(0.05, 3.0) * (3.0 / centre.len() as f64).sqrt();
                let row = self.mean(either, &[1.0]);
                row.into_iter().map(|value| value + size * self.random.random_range(-1.0..1.0)).collect()
            }
            QueryKind::Shrunk | QueryKind::Grown => {
                let factor = if kind == QueryKind::Shrunk { self.between(0.15, 0.8) } else { self.between(2.0, 10.0) };
                let row = self.mean(held_out, &[1.0]);
                row.into_iter().zip(centre).map(|(value, centre)| centre + factor * (value - centre)).collect()
            }
            _ => {
                let (point, share) =
                    (held_out[self.random.random_range(..held_out.len())], self.random.random_range(0.3..1.0));
                let members = file.lists[self.nearest_list(point) as usize].headers(file.trained.format);
                let members: Vec<u32> = members.map(|header| header.id).chain([point]).collect();
                let (cluster, row) = (self.mean(&members, &[1.0; 32]), space.gather(&[point]));
                (0..row.len()).map(|at| row[at] - share * (cluster[at] - centre[at])).collect()
            }
        };
        if let (Metric::Cosine, length @ 1e-100..) = (space.metric(), length(&query)) {
            query.iter_mut().for_each(|value| *value /= length);
        }
        query.iter_mut().for_each(|value| *value = value.clamp(-1e300, 1e300));
        query
    }

    /// Uniform in the logarithm.
    fn between(&mut self, low: f64, high: f64) -> f64 {
        low * libm::pow(high / low, self.random.random())
    }

    /// The weighted mean of some of `points`, at random.
    fn mean(&mut self, points: &[u32], weights: &[f64]) -> Vec<f64> {
        let drawn: Vec<u32> = weights.iter().map(|_| points[self.random.random_range(..points.len())]).collect();
        let (space, total) = (self.ingredients.space, weights.iter().sum::<f64>());
        let (mut mean, mut shares) = (vec![0.0; space.dimensions()], weights.iter().map(|weight| weight / total));
        space.for_each_point(&drawn, |row| {
            let share = shares.next().unwrap_or_default();
            mean.iter_mut().zip(row).for_each(|(mean, value)| *mean += share * value);
        });
        mean
    }

    fn nearest_list(&self, point: u32) -> u32 {
        let (Ingredients { space, file, .. }, isa, mut vector) = (self.ingredients, self.exec.isa(), Vector::default());
        file.trained.preprocessing.point(isa, space, &mut space.gather(&[point]), &mut vector);
        file.trained.quantizer.nearest(isa, &vector.values, &mut Default::default())
    }

    fn closed_lists(&mut self) -> Vec<u32> {
        let lists = self.ingredients.file.trained.quantizer.len();
        crate::random::positions(lists, lists / CLOSED_LISTS_ONE_IN, self.random.random())
    }
}
