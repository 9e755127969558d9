//! Taking a block of queries through the rounds of one scan.

use nearkin_kernels::tile::{self, ActiveQuery, Aligned, BLOCK_ROWS};

use super::rounds::{self, ScanRound};
use super::scan::FlatScan;
use super::shortlist::Shortlist;
use crate::collect::Collector;
use crate::exec::ranges;
use crate::metric::Space;
use crate::request::Request;
use crate::tuning::flat::{FIRST_ROOM, SCRATCH_WORDS, SPAN};
use crate::{Exec, Result};

impl FlatScan<'_> {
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
                tile::scan(exec.isa(), self.encoder.score(), rows, queries, &active, &mut found);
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
}
