//! Searching distances that the caller supplies.

use crate::collect::{Collector, Groups, KOrRadius, Visitors, for_each_block};
use crate::{Exec, MatrixView, Result, Search, ensure};

/// Writes the distance from one query to every row.
type Measure<'a> = dyn Fn(usize, &mut [f64]) -> Result<()> + Sync + 'a;

enum Source<'a> {
    Measured(Box<Measure<'a>>),
    Graph { offsets: &'a [i64], rows: &'a [i64], distances: &'a [f64] },
}

/// Queries whose distances to the rows are given. Run them with the methods of [`Search`].
pub struct Precomputed<'a> {
    source: Source<'a>,
    queries: usize,
    groups: Groups,
    queries_are_rows: bool,
}

impl<'a> Precomputed<'a> {
    /// From a matrix with a row for each query and a column for each stored row.
    pub fn dense(distances: MatrixView<'a>) -> Result<Self> {
        Self::measured(distances.rows(), distances.columns(), move |query, into| {
            distances.read_row(query, into);
            Ok(())
        })
    }

    /// From a function that is called once for each query, so that no matrix of all distances exists.
    pub fn measured(
        queries: usize,
        rows: usize,
        measure: impl Fn(usize, &mut [f64]) -> Result<()> + Sync + 'a,
    ) -> Result<Self> {
        Self::new(Source::Measured(Box::new(measure)), queries, rows)
    }

    /// From a graph in compressed sparse rows over `count` stored rows. A query finds only the rows that it lists.
    pub fn graph(offsets: &'a [i64], rows: &'a [i64], distances: &'a [f64], count: usize) -> Result<Self> {
        super::sparse::check_layout(offsets, rows, distances, count)?;
        let mut listed = Vec::new();
        for (query, span) in offsets.windows(2).enumerate() {
            rows[span[0] as usize..span[1] as usize].clone_into(&mut listed);
            listed.sort_unstable();
            ensure!(listed.is_sorted_by(|a, b| a < b), "row {query} of the graph lists a neighbour twice");
        }
        Self::new(Source::Graph { offsets, rows, distances }, offsets.len() - 1, count)
    }

    fn new(source: Source<'a>, queries: usize, rows: usize) -> Result<Self> {
        ensure!(rows <= Groups::MOST_ROWS, "{rows} rows are more than the limit of {}", Groups::MOST_ROWS);
        Ok(Self { source, queries, groups: Groups::distinct(rows), queries_are_rows: false })
    }

    /// Takes the queries to be the stored rows, each leaving itself out.
    pub fn of_own_rows(self) -> Result<Self> {
        let (queries, rows) = (self.queries, self.groups.rows());
        ensure!(queries == rows, "the distances between {rows} rows must be square, but have {queries} rows");
        Ok(Self { queries_are_rows: true, ..self })
    }

    /// Gives `each` the distance and position of every row that the query can find.
    fn for_each_row(&self, query: usize, scratch: &mut Vec<f64>, mut each: impl FnMut(f64, u32)) -> Result<()> {
        let distances = match &self.source {
            Source::Measured(measure) => {
                scratch.resize(self.groups.rows(), 0.0);
                measure(query, scratch)?;
                scratch.iter().zip(0..).for_each(|(&distance, row)| each(distance, row));
                &scratch[..]
            }
            Source::Graph { offsets, rows, distances } => {
                let span = offsets[query] as usize..offsets[query + 1] as usize;
                let distances = &distances[span.clone()];
                distances.iter().zip(&rows[span]).for_each(|(&distance, &row)| each(distance, row as u32));
                distances
            }
        };
        let are_sound = distances.iter().fold(true, |sound, &distance| sound & (distance > f64::NEG_INFINITY));
        ensure!(are_sound, "a distance from query {query} is NaN or minus infinity");
        Ok(())
    }
}

impl Search for Precomputed<'_> {
    fn queries(&self) -> usize {
        self.queries
    }

    fn groups(&self) -> &Groups {
        &self.groups
    }

    fn own_row(&self, query: usize) -> Option<u32> {
        self.queries_are_rows.then_some(query as u32)
    }

    fn visit_unchecked<'v>(&self, k_or_radius: KOrRadius, exec: &Exec, visitors: Visitors<'_, 'v>) -> Result<()> {
        const DISTANCES_PER_BLOCK: usize = 1 << 17;
        let per_query = match self.source {
            Source::Measured(_) => self.groups.rows(),
            Source::Graph { rows, .. } => rows.len() / self.queries.max(1),
        };
        let size = DISTANCES_PER_BLOCK / per_query.max(8);
        let scratch = || (Collector::new(k_or_radius), Vec::new());
        for_each_block(self.queries, size, visitors, exec, scratch, |(collector, scratch), block, visitor| {
            for query in block {
                collector.clear();
                self.for_each_row(query, scratch, |distance, row| collector.offer(distance, row))?;
                let (hits, needed) = (collector.finish(), if let KOrRadius::Nearest(k) = k_or_radius { k } else { 0 });
                ensure!(
                    hits.len() >= needed,
                    "{needed} neighbors per samples are required, but some samples have only {} in the graph, such as \
                     row {query}; ask for fewer, or compute the graph with more",
                    hits.len()
                );
                visitor(query, hits);
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_leaves_itself_out_by_position() {
        let distances = MatrixView::new(&[0.0, 0.0, 2.0, 0.0, 0.0, 2.0, 2.0, 2.0, 0.0][..], 3).unwrap();
        let search = Precomputed::dense(distances).unwrap().of_own_rows().unwrap();
        assert_eq!(search.nearest(1, &Exec::default()).unwrap().rows, [1, 0, 0]);
    }

    #[test]
    fn a_graph_offers_only_what_it_lists() {
        let search = Precomputed::graph(&[0, 2, 3], &[4, 1, 2], &[3.0, 0.0, 1.0], 5).unwrap();
        assert_eq!(search.within(9.0, &Exec::default()).unwrap().rows, [1, 4, 2]);
        assert!(search.nearest(2, &Exec::default()).unwrap_err().to_string().contains("only 1"));
        assert!(Precomputed::graph(&[0, 1], &[5], &[1.0], 5).is_err());
        assert!(Precomputed::graph(&[0, 2], &[1, 1], &[1.0, 2.0], 5).is_err());
    }
}
