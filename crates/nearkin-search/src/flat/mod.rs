//! The certified scan: a cheap score rules out most points with a proof, and the scorer measures the rest.
//!
//! A [`Encoder`] turns points and queries into the tile's words, and a distance into a *limit* that the score of no point
//! within that distance exceeds. Nothing else about a score is trusted, so a weak encoder costs time and never a result.

mod bytes;
pub(crate) mod cascade;
mod centering;
mod codes;
pub(crate) mod exhaustive;
mod floats;
mod mismatches;
mod products;
mod projection;
mod rounds;
mod scalar_quantizer;
pub(crate) mod scans;
mod shortlist;

use std::ops::Range;

pub(crate) use codes::{Codes, byte_encoder, shuffled};
pub(crate) use floats::FloatEncoder;
use nearkin_kernels::Isa;
use nearkin_kernels::tile::{self, Aligned, BLOCK_ROWS, Probe, Rows, Score, block_words};

pub(crate) use projection::Components;
use rounds::Round;

use shortlist::Shortlist;

use crate::collect::Collector;
use crate::cost::tile_cycles;
use crate::exec::ranges;
use crate::metric::Space;
use crate::request::Request;
use crate::{Exec, Result};

/// What a encoder remembers of a query, to work out its limits.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct QueryTerms {
    /// The part of the score that is the same for every point.
    pub offset: f64,
    /// How far coding moved the query.
    error: f64,
    /// The query's length, where rounding grows with it.
    pub length: f64,
    /// The factor that the query was scaled by, where each has its own.
    scale: f64,
}

/// One way to score points cheaply, with a proof of how wrong the score can be.
pub(crate) trait Encoder: Send + Sync {
    fn score(&self) -> Score;

    /// The words of one point or query.
    fn words(&self) -> usize;

    /// Packs `points` into blocks, and returns the furthest that coding moved any of them.
    fn encode_points(&self, isa: Isa, space: &Space, points: &[u32], blocks: &mut [u32]) -> f64;

    /// Writes the words of the reduced `queries`.
    fn encode_queries(&self, isa: Isa, queries: &[f64], words: &mut [u32]) -> Vec<QueryTerms>;

    /// A score that no point within the reduced distance `bound` of the query exceeds.
    fn limit(&self, query: &QueryTerms, point_error: f64, bound: f64) -> i32;

    /// About how many cycles it takes to score one point.
    fn cycles(&self, isa: Isa) -> f64 {
        tile_cycles(isa, self.score(), self.words())
    }
}

/// A encoder together with the points that it scans.
#[derive(Clone, Copy)]
pub(crate) struct Scan<'a> {
    pub encoder: &'a dyn Encoder,
    /// The point at each position. Any prefix should be a fair sample, or guesses fail and queries are scanned twice.
    pub order: &'a [u32],
    /// The packed points and their largest error. Without them, points are packed as they are needed.
    pub packed: Option<(&'a [u32], f64)>,
    /// A query gives up once this share of the points has been measured in vain.
    pub patience: f64,
}

impl Scan<'_> {
    /// Positions between looks at the lists of candidates, which bounds their memory.
    const STRETCH: usize = 64 * BLOCK_ROWS;

    /// The same scan over one of `parts` equal shares of its points.
    pub fn part(self, part: usize, parts: usize) -> Self {
        let blocks = self.order.len().div_ceil(BLOCK_ROWS);
        let (first, end) = (blocks * part / parts, blocks * (part + 1) / parts);
        let order = &self.order[first * BLOCK_ROWS..self.order.len().min(end * BLOCK_ROWS)];
        let packed = self.packed.map(|(blocks, error)| (&blocks[first * block_words(self.encoder.words())..], error));
        Self { order, packed, ..self }
    }

    /// Searches for each of the reduced `queries`. `None` stands for a query on which the score is too weak to pay.
    pub fn search(&self, request: Request, queries: &[f64], exec: &Exec) -> Result<Vec<Option<Collector>>> {
        let dimensions = request.space.dimensions();
        let mut words = vec![0; queries.len() / dimensions * self.encoder.words()];
        let all_terms = self.encoder.encode_queries(exec.isa(), queries, &mut words);
        let start = |(query, terms)| Shortlist::new(self, request, exec.isa(), query, terms);
        let mut lists: Vec<Shortlist> = queries.chunks_exact(dimensions).zip(all_terms).map(start).collect();
        for guess in [true, false] {
            if lists.iter().any(Shortlist::is_open) {
                self.pass(
                    request.space,
                    &words,
                    &mut lists,
                    &rounds::plan(self.order.len(), request.k_or_radius, guess),
                    exec,
                )?;
            }
        }
        Ok(lists.into_iter().map(Shortlist::into_result).collect())
    }

    /// Takes every open shortlist over all the points.
    fn pass(
        &self,
        space: &Space,
        queries: &[u32],
        lists: &mut [Shortlist],
        rounds: &[Round],
        exec: &Exec,
    ) -> Result<()> {
        let room = rounds[0].end.min(1024) + BLOCK_ROWS;
        let mut found: Vec<_> =
            lists.iter().map(|list| Vec::with_capacity(if list.is_open() { room } else { 0 })).collect();
        let (mut probes, mut scratch, mut start) = (Vec::new(), Aligned::default(), 0);
        // Packing on the way should stay in the cache.
        let stretch = match self.packed {
            Some(_) => Self::STRETCH,
            None => (BLOCK_ROWS * (1024 / self.encoder.words()).max(1)).min(Self::STRETCH),
        };
        for round in rounds {
            for span in ranges(round.end - start, stretch).map(|span| start + span.start..start + span.end) {
                exec.check()?;
                probes.clear();
                for (query, (list, found)) in lists.iter_mut().zip(&mut found).enumerate() {
                    list.relieve(found);
                    if list.is_open() {
                        probes.push(Probe { query: query as u32, list: query as u32, limit: list.limit() });
                    }
                }
                if probes.is_empty() {
                    return Ok(());
                }
                let rows = self.rows(space, span, exec.isa(), &mut scratch);
                tile::scan(exec.isa(), self.encoder.score(), rows, queries, &probes, &mut found);
            }
            for (list, found) in lists.iter_mut().zip(&mut found).filter(|(list, _)| list.is_open()) {
                match round.rank {
                    Some(rank) => list.tighten(found, rank, round.end),
                    None => list.conclude(found),
                }
            }
            start = round.end;
        }
        Ok(())
    }

    fn rows<'a>(&'a self, space: &Space, span: Range<usize>, isa: Isa, scratch: &'a mut Aligned) -> Rows<'a> {
        let words = self.encoder.words();
        let blocks = match self.packed {
            Some((blocks, _)) => &blocks[span.start / BLOCK_ROWS * block_words(words)..],
            None => {
                scratch.resize(span.len().div_ceil(BLOCK_ROWS) * block_words(words));
                self.encoder.encode_points(isa, space, &self.order[span.clone()], scratch);
                scratch
            }
        };
        Rows { blocks, words, first: span.start as u32, count: span.len() }
    }
}

/// Packs `points` one at a time, and returns their largest error. `encode` turns reduced coordinates into words, and
/// returns the point's bias and error.
#[inline(always)]
fn pack(
    (isa, space, points): (Isa, &Space, &[u32]),
    words: usize,
    blocks: &mut [u32],
    encode: impl Fn(&mut [f64], &mut [u32]) -> (u32, f64),
) -> f64 {
    let (mut reduced, mut row, mut furthest) = (vec![0.0; space.dimensions()], vec![0; words], 0.0f64);
    nearkin_kernels::vectorized!(isa, {
        for (position, &point) in points.iter().enumerate() {
            space.prefetch_ahead(&points[position..]);
            space.read_point(point as usize, &mut reduced);
            let (bias, error) = encode(&mut reduced, &mut row);
            let block = &mut blocks[position / BLOCK_ROWS * block_words(words)..][..block_words(words)];
            tile::put_row(block, position, bias, &row);
            furthest = furthest.max(error);
        }
    });
    furthest
}
