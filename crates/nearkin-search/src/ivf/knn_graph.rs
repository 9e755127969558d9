//! The k nearest points of every point at a recall, by tiles between the points of one list and the visitors from others.
//!
//! Each point visits its nearest few lists, and then every list whose *remoteness* is under one threshold.
//! The queries are the points themselves, so a sample of them tells what recall a threshold gives.

use nearkin_kernels::exact::{Form, sum};
use nearkin_kernels::memory::{collected, or_unwind, zeroed};
use nearkin_kernels::tile::query_step;
use nearkin_kernels::{Isa, vectorized};

use super::calibration::mean_and_floor;
use super::calibration_queries::search_exactly;
use super::features::rough_log;
use super::inverted_file::preprocessed;
use super::kmeans;
use super::preprocessing::{Preprocessing, Vector};
use super::probe_order::Stop;
use crate::collect::{Collector, Hit, tied_up_to};
use crate::exec::ranges;
use crate::flat::parts::Task;
use crate::flat::{ByteLists, Visitors, shuffled};
use crate::metric::Space;
use crate::planner::Planner;
use crate::request::Request;
use crate::tuning::knn_graph::*;
use crate::{Exec, Result, cost};

/// The hits of every point.
pub(crate) struct KnnGraph {
    /// `k` for each point, in the order in which they were searched.
    blocks: Vec<Vec<Hit>>,
    block_size: usize,
    k: usize,
    /// Each point's place in that order.
    places: Vec<u32>,
}

/// The hits of a point that is left to exact search.
const UNANSWERED: Hit = Hit { distance: 0.0, point: u32::MAX };

impl KnnGraph {
    /// `None` where exact search is about as fast, unless this is `forced`, or where the recall is not reached.
    pub fn find(request: Request, recall: f64, forced: bool, exec: &Exec) -> Result<Option<Self>> {
        let (space, k, isa) = (request.space, request.k(), exec.isa());
        let lists = ((LISTS_PER_ROOT * (space.len() as f64).sqrt()) as usize).min(space.len() / (2 * k).max(24));
        let budget = if forced { f64::INFINITY } else { cost::paired_query(request, isa) / LEAST_GAIN };
        let is_possible = space.form() == Some(Form::Euclidean) && request.allowed.is_none() && lists > FIRST_LISTS;
        let fits = (1..=MOST_NEIGHBORS).contains(&k) && (forced || COLUMNS.contains(&space.dimensions()));
        if !is_possible || !fits || cost::visiting_point(request, lists, 0.0, isa) > budget {
            return Ok(None);
        }
        space.verify(exec)?;
        let order = shuffled(0..space.len() as u32);
        let first_lists = first_lists(space, &order, lists, exec)?;
        let homes = collected(first_lists.iter().map(|lists| lists[0]));
        let Some(lists) = ByteLists::new(space, &order, (&homes, lists), exec)? else { return Ok(None) };
        let search = ListSearch { request, lists, first_lists };

        let sample = &order[order.len().saturating_sub(SAMPLE)..];
        let Some((threshold, scanned)) = search.calibrate(sample, recall, &exec.silent())? else { return Ok(None) };
        let count = search.lists.spreads.len();
        if cost::visiting_point(request, count, scanned, isa) > budget {
            return Ok(None);
        }
        let points = collected((0..count as u32).flat_map(|list| search.lists.members(list)).copied());
        let visits = scanned * count as f64 / space.len() as f64;
        let most = ((MOST_VISITS / visits) as usize).min(MOST_VISITORS);
        let block_size = cost::block_size(points.len(), most, f64::MAX, exec);
        exec.begin("pairing", points.len());
        let blocks = exec.map(points.chunks(block_size), |points| {
            search.run(points, threshold, exec).inspect(|_| exec.advance(points.len()))
        })?;
        let mut places = zeroed(points.len());
        points.iter().zip(0..).for_each(|(&point, place)| places[point as usize] = place);
        Ok(Some(Self { blocks, block_size, k, places }))
    }

    /// Nothing if the point is left to exact search.
    pub fn hits(&self, point: u32) -> Option<&[Hit]> {
        let place = self.places[point as usize] as usize;
        let hits = &self.blocks[place / self.block_size][place % self.block_size * self.k..][..self.k];
        (hits[0] != UNANSWERED).then_some(hits)
    }
}

/// Clusters the points, and gives about the nearest lists of each. `order` is random.
fn first_lists(space: &Space, order: &[u32], count: usize, exec: &Exec) -> Result<Vec<[u32; FIRST_LISTS]>> {
    const STEP: usize = 512;
    let (isa, preprocessing) = (exec.isa(), Preprocessing::new(space, order, 0));
    let sample = preprocessed(&preprocessing, space, &order[..order.len().min(count * SAMPLE_FOR_A_LIST)], exec)?;
    let quantizer = kmeans::train(&sample, preprocessing.dimensions(), count, exec)?;
    let mut nearest: Vec<[u32; FIRST_LISTS]> = zeroed(space.len());
    let scratch = || (vec![0.0; space.dimensions()], Vector::default(), Default::default());
    exec.begin("assigning", space.len());
    let steps = ranges(space.len(), STEP).zip(nearest.chunks_mut(STEP));
    exec.for_each_with(steps, scratch, |(row, vector, routing), (points, nearest)| {
        for (point, nearest) in points.clone().zip(nearest) {
            vectorized!(isa, space.read_point(point, row));
            preprocessing.point(isa, space, row, vector);
            quantizer.nearest_few(isa, &vector.values, routing, nearest);
        }
        exec.advance(points.len());
        Ok(())
    })?;
    Ok(nearest)
}

struct ListSearch<'a> {
    request: Request<'a>,
    lists: ByteLists,
    /// The first of each point's is its own.
    first_lists: Vec<[u32; FIRST_LISTS]>,
}

impl ListSearch<'_> {
    /// The least threshold that reaches the recall on these points, and how many points each then scans.
    fn calibrate(&self, sample: &[u32], recall: f64, exec: &Exec) -> Result<Option<(f32, f64)>> {
        let (space, k) = (self.request.space, self.request.k());
        let task = Task { request: self.request, queries: &space.gather(sample), most_hits: k };
        let mut truths = search_exactly(&task, &Planner::default(), exec)?;
        let truths: Vec<&[Hit]> = truths.iter_mut().map(Collector::finish).collect();

        // The remoteness of the list of each neighbour, and of every list with its length.
        let (mut needed, mut visits) = (Vec::new(), Vec::new());
        self.start(sample, exec)?.route(k, |visitor, bound, lists| {
            self.remoteness(exec.isa(), bound, lists);
            self.first_lists[sample[visitor] as usize].iter().for_each(|&list| lists[list as usize] = f32::MIN);
            let of_hit = |hit: &Hit| lists[self.first_lists[hit.point as usize][0] as usize];
            needed.extend(truths[visitor][..k].iter().map(of_hit));
            visits.extend(
                lists.iter().zip(0..).map(|(&remoteness, list)| (remoteness, self.lists.members(list).len() as u32)),
            );
        });
        // A point finds itself, which says nothing.
        let floor = |misses: &mut dyn Iterator<Item = usize>| {
            mean_and_floor(&Vec::from_iter(misses.map(|misses| 1.0 - misses as f64 / (k - 1).max(1) as f64)), k).1
        };
        let expected = |threshold: f32| {
            floor(&mut needed.chunks(k).map(|own| own.iter().filter(|&&needed| needed > threshold).count()))
        };
        let (mut thresholds, mut aim) = (needed.clone(), recall);
        thresholds.sort_unstable_by(f32::total_cmp);
        for _ in 0..ATTEMPTS {
            let least = thresholds.partition_point(|&threshold| expected(threshold) < aim);
            let Some(&threshold) = thresholds.get(least) else { break };
            // The bytes may also rank the points wrongly, which only a real search shows.
            let found = self.run(sample, threshold, exec)?;
            let misses = |(found, truth): (&[Hit], &&[Hit])| {
                found
                    .iter()
                    .filter(|&&hit| hit != UNANSWERED && hit.distance > tied_up_to(truth[k - 1].distance))
                    .count()
            };
            let shortfall = recall - floor(&mut found.chunks(k).zip(&truths).map(misses));
            if shortfall <= RANKING_LOSS * (1.0 - recall) {
                let unanswered = found.chunks(k).filter(|hits| hits[0] == UNANSWERED).count() * space.len();
                let visited = visits.iter().filter(|visit| visit.0 <= threshold).map(|visit| visit.1 as usize);
                return Ok(Some((threshold, (visited.sum::<usize>() + unanswered) as f64 / sample.len() as f64)));
            }
            aim += shortfall;
        }
        Ok(None)
    }

    /// Turns a point's distance to each list into how unlikely a member is to be within `bound`: the list's
    /// [cosine](super::probe_order), and terms for how its distance stands among the others.
    fn remoteness(&self, isa: Isa, bound: f32, lists: &mut [f32]) {
        vectorized!(isa, {
            let (count, bits) = (lists.len() as f64, lists.iter().map(|distance| distance.to_bits()));
            let nearest = rough_log(f32::from_bits(bits.min().unwrap_or(0)) + 1.0);
            let mean = sum(lists, lists, |distance, _| distance) / count;
            let deviation = (sum(lists, lists, |distance, _| (distance - mean) * (distance - mean)) / count).sqrt();
            let (mean, per_deviation) = (mean as f32, STANDING_WEIGHT / (deviation as f32).max(1.0));
            for (list, &spread) in lists.iter_mut().zip(&self.lists.spreads) {
                *list = Stop::new(0, list.to_bits() as i32, spread).cosine(bound).max(f32::MIN)
                    + per_deviation * (*list - mean)
                    + RATIO_WEIGHT * (rough_log(*list + 1.0) - nearest)
                    + SPREAD_WEIGHT * rough_log(spread);
            }
        });
    }

    /// Takes the points through their first lists.
    fn start(&self, points: &[u32], exec: &Exec) -> Result<Visitors<'_>> {
        let mut visitors = Visitors::new(&self.lists, self.request.space, points, kept(self.request.k()), exec.isa());
        for ranks in [0..1, 1..FIRST_LISTS] {
            let of_point = |(visitor, &point): (u32, &u32)| {
                self.first_lists[point as usize][ranks.clone()].iter().map(move |&list| (list, visitor))
            };
            visitors.visit((0..).zip(points).flat_map(of_point), exec)?;
        }
        Ok(visitors)
    }

    /// `k` hits for each of the points.
    fn run(&self, points: &[u32], threshold: f32, exec: &Exec) -> Result<Vec<Hit>> {
        let (space, k, isa) = (self.request.space, self.request.k(), exec.isa());
        let (mut visitors, mut visits) = (self.start(points, exec)?, Vec::new());
        visitors.route(k, |visitor, bound, lists| {
            self.remoteness(isa, bound, lists);
            self.first_lists[points[visitor] as usize].iter().for_each(|&list| lists[list as usize] = f32::INFINITY);
            or_unwind(visits.try_reserve(lists.len()));
            let near = (0..).zip(&*lists).filter(|(_, remoteness)| **remoteness <= threshold);
            visits.extend(near.map(|(list, _)| (list, visitor as u32)));
        });
        visitors.visit(visits.iter().copied(), exec)?;

        let mut hits = collected(std::iter::repeat_n(UNANSWERED, points.len() * k));
        let (mut query, mut collector) = (vec![0.0; space.dimensions()], Collector::new(self.request.k_or_radius));
        let (mut picked, mut distances) = (Vec::new(), Vec::new());
        for (visitor, (&point, hits)) in points.iter().zip(hits.chunks_mut(k)).enumerate() {
            let bound = visitors.bound(visitor, k).sqrt();
            let reach = (bound + DOUBT * query_step(isa) as f32).powi(2);
            picked.clear();
            let near = visitors.nearest(visitor).take_while(|&(_, squares)| squares <= reach);
            picked.extend(near.map(|(point, _)| point));
            distances.resize(picked.len(), 0.0);
            vectorized!(isa, space.read_point(point as usize, &mut query));
            space.measure(isa, &query, &picked, &mut distances);
            let ranked = collector.rank(&distances, &picked);
            // The bytes of a point that was clipped, or whose neighbours are within a few steps, say too little.
            let is_faithful = |kth: &&Hit| {
                let steps = self.lists.steps(space.reduced_bound(kth.distance));
                (steps - f64::from(bound)).abs() <= MOST_ERROR * steps
            };
            if ranked.get(k - 1).filter(is_faithful).is_some() {
                hits.copy_from_slice(&ranked[..k]);
            }
        }
        Ok(hits)
    }
}
