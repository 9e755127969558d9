//! Counting the rows within radii by whole boxes of a tree, where that beats listing them.

use std::sync::Arc;

use super::batch::Batch;
use crate::collect::{Hit, KOrRadius, Visitors, for_each_block};
use crate::kdtree::CountingTree;
use crate::request::Request;
use crate::tuning::kdtree::{CALIBRATION_QUERIES, CHECKED_ONE_IN, SOME_DIMENSIONS};
use crate::{Exec, Result, Search, cost};

impl Batch<'_> {
    /// As [`Search::visit_counts`], unless listing is faster. Tells whether it has counted.
    pub(super) fn count_boxes(&self, radii: &[f64], exec: &Exec, visitors: Visitors<usize>) -> Result<bool> {
        let (space, queries) = (&self.index.space, self.queries());
        if space.rounds_points() || self.index.is_compact() || self.reachable() == 0 || queries == 0 {
            return Ok(false);
        }
        let request = Request::new(space, KOrRadius::Within(radii[radii.len() - 1]), self.allowed());
        let Some(counting) = self.counting_tree(request, exec)? else { return Ok(false) };
        self.check_queries(exec)?;

        let (tried, mut rows) = ((queries / CHECKED_ONE_IN as usize).min(CALIBRATION_QUERIES), 0);
        let sample: Vec<f64> = (0..tried).flat_map(|at| self.reduced(at * queries / tried, exec)).collect();
        let work = counting.count((request, self.groups()), (&sample, radii), exec, &mut |_, counts| {
            rows += counts[counts.len() - 1];
        })?;
        let cycles = counting.tree.cycles(space, exec.isa(), work) / tried.max(1) as f64;
        let listing = cost::scan(request, space.len(), cost::byte_point(space, exec.isa()))
            + cost::candidate(space) * rows as f64 / tried.max(1) as f64;
        if space.dimensions() > SOME_DIMENSIONS && cycles > listing {
            return Ok(false);
        }

        let size = counting.tree.block_size(request, queries, cycles, exec);
        for_each_block(queries, size, visitors, exec, Vec::new, |reduced, block, visitor| {
            self.reduce(block.clone(), exec, reduced);
            let mut visit = |at: usize, counts: &mut [usize]| {
                let query = &reduced[at * space.dimensions()..][..space.dimensions()];
                if let Some(distance) = self.distance_to_own_row(block.start + at, query, request, exec) {
                    counts[radii.partition_point(|&radius| radius < distance)..]
                        .iter_mut()
                        .for_each(|count| *count -= 1);
                }
                visitor(block.start + at, counts);
            };
            counting.count((request, self.groups()), (reduced, radii), exec, &mut visit).map(drop)
        })?;
        Ok(true)
    }

    fn counting_tree(&self, request: Request, exec: &Exec) -> Result<Option<Arc<CountingTree>>> {
        let Some(tree) = self.index.planner.tree_for_counts(request, self.queries(), exec)? else { return Ok(None) };
        let kept = Some(&self.index.derived.counting).filter(|_| !self.is_filtered());
        if let Some(known) = kept.and_then(|kept| kept.load_full()).filter(|known| Arc::ptr_eq(&known.tree, &tree)) {
            return Ok(Some(known));
        }
        let counting = Arc::new(CountingTree::new(tree, request, self.groups()));
        kept.inspect(|kept| kept.store(Some(counting.clone())));
        Ok(Some(counting))
    }

    /// Present if the query is a stored row that has been counted among its own neighbours.
    fn distance_to_own_row(&self, query: usize, reduced: &[f64], request: Request, exec: &Exec) -> Option<f64> {
        let point = self.index.groups.point_of(self.own_row(query)? as usize);
        let others = self.neighborhood(query, &[]).count(&Hit { distance: 0.0, point });
        (request.allows(point) && others < self.groups().members(&point).len()).then(|| {
            let mut distance = [0.0];
            request.space.measure(exec.isa(), reduced, &[point], &mut distance);
            distance[0]
        })
    }
}
