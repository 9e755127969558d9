//! Running a batch: it is cut into blocks, reduced, and given to an engine.

use super::batch::{Batch, Queries};
use super::filter::Filter;
use super::version::Index;
use crate::collect::{Collector, Hit, KOrRadius, Visitors, for_each_block};
use crate::flat::AllPairs;
use crate::ivf::{IvfSearch, KnnGraph, Subject};
use crate::planner::{Plan, Planner};
use crate::request::{Engine, Request, Workload};
use crate::{Exec, Result, Search};

impl Batch<'_> {
    /// The radius to search again, if rounding under a linear map may have spoilt these hits.
    #[inline]
    fn radius_in_doubt(&self, query: usize, request: Request, hits: &[Hit]) -> Option<f64> {
        let given = request.space.rounds_points().then(|| self.given(query))?;
        request.space.mapped_query(given).radius_in_doubt(request.k_or_radius, hits)
    }

    /// Answers the `reduced` queries, which `query_at` places in the batch.
    fn search_exactly(
        &self,
        (plan, request): (&Plan, Request),
        (reduced, query_at): (&[f64], impl Fn(usize) -> usize),
        exec: &Exec,
        visit: &mut dyn FnMut(usize, &[Hit]),
    ) -> Result<()> {
        let mut doubtful = Vec::new();
        plan.search(request, reduced, exec, &mut |at, hits| match self.radius_in_doubt(query_at(at), request, hits) {
            None => visit(query_at(at), hits),
            Some(radius) => doubtful.push((query_at(at), radius)),
        })?;
        for (query, radius) in doubtful {
            let (given, mut collector) = (self.given(query), Collector::new(request.k_or_radius));
            let (mapped, wider) = (request.space.mapped_query(given), KOrRadius::Within(radius));
            plan.search(
                Request { k_or_radius: wider, in_order: false, ..request },
                &self.reduced(query, exec),
                exec,
                &mut |_, hits| {
                    hits.iter().for_each(|hit| collector.offer(mapped.true_distance(hit), hit.point));
                },
            )?;
            visit(query, collector.finish());
        }
        Ok(())
    }

    fn visit_approximately(&self, search: &IvfSearch, request: Request, exec: &Exec, visitors: Visitors) -> Result<()> {
        let queries = self.queries();
        for_each_block(
            queries,
            search.block_size(queries, exec),
            visitors,
            exec,
            || (),
            |(), block, visitor| {
                let reduce = |at: usize, reduced: &mut Vec<f64>| {
                    self.reduce(block.start + at..block.start + at + 1, exec, reduced);
                    self.slot(block.start + at).map(|slot| self.index.groups.point_of(slot as usize))
                };
                let mut left = Vec::new();
                let unanswered = search.run(block.len(), &reduce, exec, &mut |at, hits| match self.radius_in_doubt(
                    block.start + at,
                    request,
                    hits,
                ) {
                    None => visitor(block.start + at, hits),
                    Some(_) => left.push(block.start + at),
                })?;
                left.extend(unanswered.iter().map(|at| block.start + at));
                self.finish_exactly(&left, request, exec, visitor)
            },
        )
    }

    /// The approximate neighbours of all the rows, where it pays to find them together.
    pub(super) fn knn_graph(&self, request: Request, exec: &Exec) -> Result<Option<KnnGraph>> {
        let Index { space, approximate, planner, .. } = self.index;
        let recall = self.recall.or(approximate.as_ref().map(|approximate| approximate.options().recall));
        let is_possible =
            matches!(self.queries, Queries::AllSlots) && !self.index.is_compact() && !space.rounds_points();
        match recall.filter(|&recall| is_possible && recall < 1.0) {
            Some(recall) => KnnGraph::find(request, recall, planner.forced == Some(Engine::KnnGraph), exec),
            None => Ok(None),
        }
    }

    fn visit_graph(&self, graph: &KnnGraph, request: Request, exec: &Exec, visitors: Visitors) -> Result<()> {
        let size = self.queries().div_ceil(exec.threads());
        for_each_block(self.queries(), size, visitors, exec, Vec::new, |left, block, visitor| {
            left.clear();
            for query in block {
                match graph.hits(self.index.groups.point_of(query)) {
                    Some(hits) => visitor(query, hits),
                    None => left.push(query),
                }
            }
            self.finish_exactly(left, request, exec, visitor)
        })
    }

    /// Searches exactly for the queries of a block that an approximate search has left.
    fn finish_exactly(
        &self,
        left: &[usize],
        request: Request,
        exec: &Exec,
        visit: &mut dyn FnMut(usize, &[Hit]),
    ) -> Result<()> {
        if left.is_empty() {
            return Ok(());
        }
        let workload = Workload { queries: left.len(), query: &|at| self.reduced(left[at], exec) };
        let plan = match self.index.keeps_no_engine() {
            true => Planner::plan_frugally(request, workload, exec),
            false => self.index.planner.plan_promptly(request, workload, exec),
        }?;
        left.chunks(plan.block_size(request, left.len(), exec)).try_for_each(|queries| {
            let reduced: Vec<f64> = queries.iter().flat_map(|&query| self.reduced(query, exec)).collect();
            self.search_exactly((&plan, request), (&reduced, |at| queries[at]), exec, visit)
        })
    }

    fn plan(&self, request: Request, workload: Workload, exec: &Exec) -> Result<Plan> {
        match self.index.keeps_no_engine() {
            true => Planner::plan_frugally(request, workload, exec),
            false => self.index.planner.plan(request, workload, exec),
        }
    }

    fn approximately<'r>(&'r self, request: Request<'r>, exec: &Exec) -> Option<IvfSearch<'r>> {
        let request = Request { allowed: self.filter.as_deref().map(Filter::points), ..request };
        let (subject, are_stored_rows) =
            (Subject { request, ..self.index.subject() }, !matches!(self.queries, Queries::Given(_)));
        self.index.approximate.as_ref()?.search((subject, self.index.live_points()), self.recall, are_stored_rows, exec)
    }

    pub(super) fn run(
        &self,
        k_or_radius: KOrRadius,
        [in_order, with_ties]: [bool; 2],
        exec: &Exec,
        visitors: Visitors,
    ) -> Result<()> {
        let (Index { space, groups, .. }, queries) = (self.index, self.queries());
        match &self.queries {
            Queries::Given(_) => self.check_queries(exec)?,
            Queries::Slots(slots) if slots.len() < space.len() / 64 => {
                let points: Vec<u32> = slots.iter().map(|&slot| groups.point_of(slot as usize)).collect();
                if let Some(rows) = space.rows_out_of_reach(&points)? {
                    let given = Batch { queries: Queries::Given(rows.view()), ..self.clone() };
                    return given.run(k_or_radius, [in_order, with_ties], exec, visitors);
                }
            }
            _ => space.verify(exec)?,
        }
        if self.reachable() == 0 {
            let mut visitor = visitors(0..queries);
            (0..queries).for_each(|query| visitor(query, &[]));
            return Ok(());
        }
        let request = Request { space, k_or_radius, allowed: self.allowed(), in_order, with_ties };
        if let Some(graph) = self.knn_graph(request, exec)? {
            return self.visit_graph(&graph, request, exec, visitors);
        }
        if let Some(search) = self.approximately(request, exec) {
            return self.visit_approximately(&search, request, exec, visitors);
        }
        let plan = self.plan(request, Workload { queries, query: &|query| self.reduced(query, exec) }, exec)?;
        let size = plan.block_size(request, queries, exec);
        if let (Queries::AllSlots, Plan::Scan(cascade), false) = (&self.queries, &plan, space.rounds_points())
            && let Some(pairs) = AllPairs::find(cascade, request, exec)?
        {
            return for_each_block(queries, size, visitors, exec, Vec::new, |reduced, block, visitor| {
                self.reduce(block.clone(), exec, reduced);
                let point_at = |at| groups.point_of(block.start + at);
                pairs.search((reduced, point_at), exec, &mut |at, hits| visitor(block.start + at, hits))
            });
        }
        for_each_block(queries, size, visitors, exec, Vec::new, |reduced, block, visitor| {
            self.reduce(block.clone(), exec, reduced);
            match space.rounds_points() {
                true => self.search_exactly((&plan, request), (reduced, |at| block.start + at), exec, visitor),
                false => plan.search(request, reduced, exec, &mut |at, hits| visitor(block.start + at, hits)),
            }
        })
    }
}
