//! Taking a block of queries through clustered points.
//!
//! The blocks nearest to a query give it a bound that is almost final. With that, most other blocks end at their first
//! levels.

use std::ops::Range;

use nearkin_kernels::Isa;
use nearkin_kernels::order::{limit_for_best, retain};
use nearkin_kernels::tile::{ActiveQuery, BLOCK_ROWS, Candidate, Rows, block_words};

use super::clusters::Clusters;
use super::scan::FlatScan;
use super::shortlist::Shortlist;
use crate::collect::Collector;
use crate::exec::ranges;
use crate::request::Request;
use crate::tuning::flat::{SPAN, seeds};
use crate::tuning::projection::near_blocks;
use crate::{Exec, Result};

/// One block of queries on a projected stage.
struct NearFirst<'a> {
    scan: &'a FlatScan<'a>,
    clusters: &'a Clusters,
    isa: Isa,
    /// The words of the queries, laid out in levels.
    queries: Vec<u32>,
}

impl Clusters {
    /// As [`FlatScan::search`], with the points shared among this many threads.
    pub fn search(
        &self,
        (scan, parts): (&FlatScan, usize),
        request: Request,
        queries: &[f64],
        exec: &Exec,
    ) -> Result<Vec<Option<Collector>>> {
        let (plain, mut lists) = scan.start(request, queries, exec.isa());
        let queries = self.levels.lay_out_queries(exec.isa(), &plain);
        let search = NearFirst { scan, clusters: self, isa: exec.isa(), queries };
        let blocks = scan.order.len().div_ceil(BLOCK_ROWS);
        for guess in [true, false] {
            if !lists.iter().any(Shortlist::is_open) {
                break;
            }
            if request.k() > 0 {
                let count = near_blocks(blocks, request.k() * scan.order.len() / request.count().max(1));
                let nearest = self.nearest_blocks(exec.isa(), (scan.encoder, &plain), count);
                search.seed(&mut lists, &nearest, (request, guess), exec)?;
            }
            if parts <= 1 {
                search.pass(&mut lists, 0..blocks, guess, exec)?;
            } else {
                let shares = exec.map(ranges(blocks, blocks.div_ceil(parts)), |share| {
                    let mut forks: Vec<Shortlist> = lists.iter().map(Shortlist::fork).collect();
                    search.pass(&mut forks, share, guess, exec).map(|()| forks)
                })?;
                for forks in shares {
                    lists.iter_mut().zip(forks).for_each(|(list, fork)| list.join(fork));
                }
            }
            lists.iter_mut().for_each(Shortlist::conclude);
        }
        Ok(lists.into_iter().map(Shortlist::into_result).collect())
    }
}

impl NearFirst<'_> {
    /// Bounds each open list by the best scores in its `nearest` blocks.
    fn seed(
        &self,
        lists: &mut [Shortlist],
        nearest: &[Vec<u32>],
        (request, guess): (Request, bool),
        exec: &Exec,
    ) -> Result<()> {
        let open = (0..).zip(nearest).filter(|&(query, _)| lists[query as usize].is_open());
        let mut visits: Vec<u64> =
            open.flat_map(|(query, blocks)| blocks.iter().map(move |&block| u64::from(block) << 32 | query)).collect();
        visits.sort_unstable();
        let (wanted, mut limits) = (seeds(request.k()), vec![i32::MAX; lists.len()]);
        let (mut found, mut active) = (vec![Vec::new(); lists.len()], Vec::new());
        let mut visits = visits.chunk_by(|a, b| a >> 32 == b >> 32).peekable();
        while let Some(visitors) = visits.next() {
            exec.check()?;
            let queries = visitors.iter().map(|&visit| visit as u32);
            active.clear();
            active.extend(queries.map(|query| ActiveQuery { query, list: query, limit: limits[query as usize] }));
            let block = |visitors: &[u64]| (visitors[0] >> 32) as usize..(visitors[0] >> 32) as usize + 1;
            let after = visits.peek().map_or(&[][..], |next| self.words_of(block(next)));
            self.scan_blocks(block(visitors), after, &active, &mut found);
            for one in &active {
                let (found, limit) = (&mut found[one.list as usize], &mut limits[one.list as usize]);
                if found.len() >= 3 * wanted {
                    lists[one.list as usize].drop_unwanted(found);
                    *limit = limit_for_best(self.isa, found, wanted, wanted / 4).min(*limit);
                    retain(found, |candidate| candidate.score() <= *limit);
                }
            }
        }
        for (list, found) in lists.iter_mut().zip(&mut found).filter(|(list, _)| list.is_open()) {
            list.improve(found, guess);
        }
        Ok(())
    }

    /// Takes every open list over these blocks, and measures what is left of their candidates.
    fn pass(&self, lists: &mut [Shortlist], blocks: Range<usize>, guess: bool, exec: &Exec) -> Result<()> {
        let (mut found, mut active) = (vec![Vec::new(); lists.len()], Vec::new());
        for span in ranges(blocks.len(), SPAN / BLOCK_ROWS) {
            exec.check()?;
            active.clear();
            for (query, (list, found)) in (0..).zip(lists.iter_mut().zip(&mut found)) {
                if list.is_due(found) {
                    list.improve(found, guess);
                }
                list.relieve(found);
                if list.is_open() {
                    active.push(ActiveQuery { query, list: query, limit: list.limit() });
                }
            }
            if active.is_empty() {
                return Ok(());
            }
            self.scan_blocks(blocks.start + span.start..blocks.start + span.end, &[], &active, &mut found);
        }
        Shortlist::resolve_all(lists, &mut found, exec)
    }

    fn words_of(&self, blocks: Range<usize>) -> &[u32] {
        let stride = block_words(self.clusters.levels.row_words());
        self.scan.packed.map_or(&[], |(words, _)| &words[blocks.start * stride..blocks.end * stride])
    }

    fn scan_blocks(&self, blocks: Range<usize>, after: &[u32], active: &[ActiveQuery], found: &mut [Vec<Candidate>]) {
        let (levels, first) = (&self.clusters.levels, blocks.start * BLOCK_ROWS);
        let count = self.scan.order.len().min(blocks.end * BLOCK_ROWS) - first;
        let rows = Rows { blocks: self.words_of(blocks), words: levels.row_words(), first: first as u32, count };
        levels.scan(self.isa, (rows, after), &self.queries, active, found);
    }
}
