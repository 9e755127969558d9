//! Points in bytes, grouped into lists, and the best of some lists for each of many points. Nothing here is proven.

use std::ops::Range;

use nearkin_kernels::memory::{collected, zeroed};
use nearkin_kernels::order::{limit_for_best, retain};
use nearkin_kernels::tile::{self, ActiveQuery, Aligned, BLOCK_ROWS, Candidate, Rows, block_words, put_row};
use nearkin_kernels::{Isa, vectorized};

use super::bytes::ByteEncoder;
use super::codes::Codes;
use super::encoder::{Encoder, QueryTerms};
use crate::buckets::by_bucket;
use crate::exec::ranges;
use crate::metric::Space;
use crate::tuning::flat::PAIRED_QUERIES;
use crate::{Exec, Result};

const NOBODY: Candidate = Candidate::new(i32::MAX, u32::MAX);

/// Distances here are squared, and in the steps of the bytes.
pub(crate) struct ByteLists {
    encoder: ByteEncoder,
    codes: Codes,
    /// The point at each position. Each list starts a block, and its last block is filled up with point 0.
    order: Vec<u32>,
    spans: Vec<Range<usize>>,
    /// The mean of each list, packed as rows, and its members' mean distance from it.
    centroids: Aligned,
    pub spreads: Vec<f32>,
}

impl ByteLists {
    /// `homes` has the list of each point, which is below `count`. The bytes suit the first of the shuffled `sample`.
    pub fn new(space: &Space, sample: &[u32], (homes, count): (&[u32], usize), exec: &Exec) -> Result<Option<Self>> {
        let Some(encoder) = ByteEncoder::new(space, sample) else { return Ok(None) };
        let (mut order, mut spans) = (Vec::new(), vec![0..0; count]);
        order.try_reserve(homes.len() + count * BLOCK_ROWS)?;
        let home = |point: u32| homes[point as usize] as usize;
        for members in by_bucket(0..homes.len() as u32, count, home).chunk_by(|&a, &b| home(a) == home(b)) {
            spans[home(members[0])] = order.len()..order.len() + members.len();
            order.extend_from_slice(members);
            order.resize(order.len().next_multiple_of(BLOCK_ROWS), 0);
        }
        let codes = Codes::new(Box::new(encoder.clone()), space, &order, exec)?;
        let mut lists = Self { encoder, codes, order, spans, centroids: Aligned::default(), spreads: Vec::new() };
        let means = exec.map(0..count as u32, |list| Ok(vectorized!(exec.isa(), mean_and_spread(lists.rows(list)))))?;
        let stride = block_words(lists.encoder.words());
        lists.centroids.resize(count.div_ceil(BLOCK_ROWS) * stride);
        for (list, (mean, spread)) in means.into_iter().enumerate() {
            let bias = lists.encoder.norm.bias(&bytemuck::cast_slice(&mean)[..space.dimensions()]);
            put_row(&mut lists.centroids[list / BLOCK_ROWS * stride..][..stride], list, bias, &mean);
            lists.spreads.push(spread);
        }
        Ok(Some(lists))
    }

    pub fn members(&self, list: u32) -> &[u32] {
        &self.order[self.spans[list as usize].clone()]
    }

    /// A reduced distance in the steps of the bytes.
    pub fn steps(&self, distance: f64) -> f64 {
        distance * self.encoder.quantizer.scale
    }

    fn rows(&self, list: u32) -> Rows<'_> {
        let (span, words) = (&self.spans[list as usize], self.encoder.words());
        let blocks = &self.codes.blocks()[span.start / BLOCK_ROWS * block_words(words)..];
        Rows { blocks, words, first: span.start as u32, count: span.len() }
    }
}

#[inline(always)]
fn mean_and_spread(Rows { blocks, words, count, .. }: Rows) -> (Vec<u32>, f32) {
    let (mut totals, mut squares) = (vec![[0u64; 4]; words], 0u64);
    for (block, lanes) in blocks.chunks(block_words(words)).zip(ranges(count, BLOCK_ROWS)) {
        for (column, totals) in block[BLOCK_ROWS..].chunks(BLOCK_ROWS).zip(&mut totals) {
            for (byte, total) in totals.iter_mut().enumerate() {
                let values = column[..lanes.len()].iter().map(|word| word >> (8 * byte) & 255);
                let (sum, squared) =
                    values.fold((0, 0), |(sum, squared), value| (sum + value, squared + value * value));
                (*total, squares) = (*total + u64::from(sum), squares + u64::from(squared));
            }
        }
    }
    if count == 0 {
        return (vec![0x8080_8080; words], 1.0);
    }
    let mean = |total: u64| total as f64 / count as f64;
    let spread = mean(squares) - totals.iter().flatten().map(|&total| mean(total).powi(2)).sum::<f64>();
    let word = |totals: &[u64; 4]| u32::from_le_bytes(totals.map(|total| mean(total).round() as u8));
    (totals.iter().map(word).collect(), spread.max(1.0) as f32)
}

/// The nearest that some points have found so far. They depend on the lists that each has visited, and on nothing else.
pub(crate) struct Visitors<'a> {
    lists: &'a ByteLists,
    isa: Isa,
    words: Vec<u32>,
    terms: Vec<QueryTerms>,
    /// `kept` for each, ascending.
    best: Vec<Candidate>,
    kept: usize,
    found: Vec<Vec<Candidate>>,
}

impl<'a> Visitors<'a> {
    pub fn new(lists: &'a ByteLists, space: &Space, points: &[u32], kept: usize, isa: Isa) -> Self {
        const STEP: usize = 16;
        let stride = lists.encoder.words();
        let (mut words, mut terms) = (zeroed(points.len() * stride), Vec::new());
        for (points, words) in points.chunks(STEP).zip(words.chunks_mut(STEP * stride)) {
            space.prefetch_all(points);
            terms.extend(lists.encoder.encode_queries(isa, &vectorized!(isa, space.gather(points)), words));
        }
        let best = collected(std::iter::repeat_n(NOBODY, points.len() * kept));
        Self { lists, isa, words, terms, best, kept, found: vec![Vec::new(); PAIRED_QUERIES] }
    }

    /// Scans each list once for all its visitors. A visit is a list and a visitor.
    pub fn visit(&mut self, visits: impl Iterator<Item = (u32, u32)> + Clone, exec: &Exec) -> Result<()> {
        let (Self { lists, isa, words, best, kept, found, .. }, mut active) = (self, Vec::new());
        let visits = by_bucket(visits, lists.spans.len(), |(list, _)| list as usize);
        for visits in visits.chunk_by(|a, b| a.0 == b.0).flat_map(|visits| visits.chunks(PAIRED_QUERIES)) {
            exec.check()?;
            active.clear();
            active.extend((0..).zip(visits).map(|(list, &(_, query))| ActiveQuery {
                query,
                list,
                limit: best[(query as usize + 1) * *kept - 1].score(),
            }));
            tile::scan(*isa, lists.encoder.score(), lists.rows(visits[0].0), words, &active, found);
            for (one, found) in active.iter().zip(&mut *found).filter(|(_, found)| !found.is_empty()) {
                keep_best(*isa, found, &mut best[one.query as usize * *kept..][..*kept]);
            }
        }
        Ok(())
    }

    /// The points that a visitor has found and their distances, nearest first.
    pub fn nearest(&self, visitor: usize) -> impl Iterator<Item = (u32, f32)> {
        let best = self.best[visitor * self.kept..][..self.kept].iter().take_while(|&&best| best != NOBODY);
        best.map(move |best| (self.lists.order[best.position() as usize], self.squares(visitor, best.score())))
    }

    /// The distance of a visitor's k-th nearest, or infinity.
    pub fn bound(&self, visitor: usize, k: usize) -> f32 {
        match self.best[visitor * self.kept + k - 1] {
            NOBODY => f32::INFINITY,
            kth => self.squares(visitor, kth.score()),
        }
    }

    /// Gives `each` every visitor, with its bound for `k` and its distance to the mean of each list.
    pub fn route(&mut self, k: usize, mut each: impl FnMut(usize, f32, &mut [f32])) {
        const STEP: usize = 24;
        let ByteLists { encoder, centroids, spans, .. } = self.lists;
        let (rows, mut distances) =
            (Rows { blocks: centroids, words: encoder.words(), first: 0, count: spans.len() }, vec![0.0; spans.len()]);
        for visitors in ranges(self.terms.len(), STEP) {
            let active =
                (0..).zip(visitors.clone()).map(|(list, at)| ActiveQuery { query: at as u32, list, limit: i32::MAX });
            tile::scan(self.isa, encoder.score(), rows, &self.words, &active.collect::<Vec<_>>(), &mut self.found);
            for (at, visitor) in visitors.enumerate() {
                vectorized!(self.isa, {
                    let terms = self.terms[visitor];
                    for (distance, list) in distances.iter_mut().zip(&self.found[at]) {
                        *distance = encoder.squared_distance(&terms, list.score()) as f32;
                    }
                });
                self.found[at].clear();
                each(visitor, self.bound(visitor, k), &mut distances);
            }
        }
    }

    #[inline]
    fn squares(&self, visitor: usize, score: i32) -> f32 {
        self.lists.encoder.squared_distance(&self.terms[visitor], score) as f32
    }
}

/// Moves the best of `found` into the ascending `best`, and drops the others.
fn keep_best(isa: Isa, found: &mut Vec<Candidate>, best: &mut [Candidate]) {
    let limit = limit_for_best(isa, found, best.len(), best.len() / 4);
    retain(found, |candidate| candidate.score() <= limit);
    let last = best.len() - 1;
    if best[0] == NOBODY {
        found.sort_unstable();
        return best.iter_mut().zip(found.drain(..)).for_each(|(slot, candidate)| *slot = candidate);
    }
    for candidate in found.drain(..) {
        if candidate < best[last] {
            let mut at = last;
            while at > 0 && candidate < best[at - 1] {
                (best[at], at) = (best[at - 1], at - 1);
            }
            best[at] = candidate;
        }
    }
}
