//! Taking a block of queries through the rounds of one scan.

use nearkin_kernels::Isa;
use nearkin_kernels::memory::zeroed;
use nearkin_kernels::tile::{self, ActiveQuery, Aligned, BLOCK_ROWS};

use super::rounds::{self, ScanRound};
use super::scan::FlatScan;
use super::shortlist::Shortlist;
use crate::collect::Collector;
use crate::exec::ranges;
use crate::metric::Space;
use crate::request::Request;
use crate::tuning::flat::{FIRST_ROOM, SCRATCH_WORDS, SPAN, is_worth_tightening};
use crate::{Exec, Result};

impl FlatScan<'_> {
    /// The words and the shortlist of each of the reduced `queries`.
    pub(super) fn start<'a>(
        &'a self,
        request: Request<'a>,
        queries: &'a [f64],
        isa: Isa,
    ) -> (Vec<u32>, Vec<Shortlist<'a>>) {
        let dimensions = request.space.dimensions();
        let mut words = zeroed(queries.len() / dimensions * self.encoder.words());
        let all_terms = self.encoder.encode_queries(isa, queries, &mut words);
        let start = |(query, terms)| Shortlist::new(self, request, isa, query, terms);
        (words, queries.chunks_exact(dimensions).zip(all_terms).map(start).collect())
    }

    /// Searches for each of the reduced `queries`. `None` stands for a query on which the score is too weak to pay.
    pub fn search(&self, request: Request, queries: &[f64], exec: &Exec) -> Result<Vec<Option<Collector>>> {
        let measurement = crate::cost::measurement(request.space);
        let (words, mut lists) = self.start(request, queries, exec.isa());
        let words = self.encoder.levels().map(|levels| levels.lay_out_queries(exec.isa(), &words)).unwrap_or(words);
        for guess in [true, false] {
            if lists.iter().any(Shortlist::is_open) {
                let mut rounds = rounds::plan(self.order.len(), request.k_or_radius, guess);
                rounds.retain(|round| round.rank.is_none_or(|rank| is_worth_tightening(round.end, rank, measurement)));
                self.pass(request.space, &words, &mut lists, &rounds, exec)?;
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
        rounds: &[ScanRound],
        exec: &Exec,
    ) -> Result<()> {
        let room = rounds[0].end.min(FIRST_ROOM) + BLOCK_ROWS;
        let mut found: Vec<_> =
            lists.iter().map(|list| Vec::with_capacity(if list.is_open() { room } else { 0 })).collect();
        let (mut active, mut scratch, mut start) = (Vec::new(), Aligned::default(), 0);
        let span_len = match self.packed {
            Some(_) => SPAN,
            None => (BLOCK_ROWS * (SCRATCH_WORDS / self.encoder.words()).max(1)).min(SPAN),
        };
        for round in rounds {
            for span in ranges(round.end - start, span_len).map(|span| start + span.start..start + span.end) {
                exec.check()?;
                active.clear();
                for (query, (list, found)) in lists.iter_mut().zip(&mut found).enumerate() {
                    list.relieve(found);
                    if list.is_open() {
                        active.push(ActiveQuery { query: query as u32, list: query as u32, limit: list.limit() });
                    }
                }
                if active.is_empty() {
                    return Ok(());
                }
                let rows = self.rows(space, span, exec.isa(), &mut scratch);
                match self.encoder.levels() {
                    Some(levels) => levels.scan(exec.isa(), (rows, &[]), queries, &active, &mut found),
                    None => tile::scan(exec.isa(), self.encoder.score(), rows, queries, &active, &mut found),
                }
            }
            if let Some(rank) = round.rank {
                let open = lists.iter_mut().zip(&mut found).filter(|(list, _)| list.is_open());
                open.for_each(|(list, found)| list.tighten(found, rank, round.end));
            }
            start = round.end;
        }
        Shortlist::resolve_all(lists, &mut found, exec)?;
        lists.iter_mut().for_each(Shortlist::conclude);
        Ok(())
    }
}
