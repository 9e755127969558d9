//! Measuring how many shards a recall needs, on made-up queries of several kinds. The worst kind decides.

use rand::{RngExt, SeedableRng};

use super::router::{Kernel, Router};
use crate::random::Random;
use crate::{Exec, Matrix, MatrixView, Metric, Result, ensure};

/// A search for more neighbours than this visits every shard.
pub const LARGEST_K: usize = 100;
const MEASURED_KS: [usize; 5] = [1, 3, 10, 30, LARGEST_K];
/// The kernel is chosen for this k.
const USUAL_K: usize = 10;
/// A threshold is kept for each multiple of `1 / STEPS` of the neighbours that may be missed, up to a half.
const STEPS: usize = 400;
/// With this many, the recall of one kind is known to about 0.005.
const QUERIES_OF_A_KIND: usize = 400;
/// Real queries can look like stored rows and yet miss twice as many neighbours, as questions among sentences do. So
/// stored rows get only this share of the misses. `benchmarks.cluster` retunes it.
const STORED_ROWS_MISSES: f64 = 0.5;
const COSINES: [f32; 4] = [0.1, 0.35, 0.6, 0.8];
const SHARPNESSES: [f32; 5] = [10.0, 20.0, 40.0, 80.0, 160.0];

#[derive(Clone, Copy)]
enum QueryKind {
    /// It is not its own neighbour.
    StoredRow,
    MeanOfTwo,
    MeanOfFew,
    MeanOfMany,
    Noisy,
    /// Nearer to the centre, or further from it.
    Scaled,
    /// One row less a part of another.
    Difference,
}

const KINDS: [QueryKind; 7] = {
    use QueryKind::*;
    [StoredRow, MeanOfTwo, MeanOfFew, MeanOfMany, Noisy, Scaled, Difference]
};

/// Queries of each kind in turn, made from stored rows that the centroids have not seen.
pub fn calibration_queries(metric: &Metric, rows: MatrixView, seed: u64) -> Result<Matrix> {
    ensure!(rows.rows() > 0, "there are no rows to make queries from");
    let (values, columns) = (rows.to_f64(), rows.columns());
    let column = |at: usize| values[at..].iter().step_by(columns);
    let centre: Vec<f64> = (0..columns).map(|at| column(at).map(|value| value / rows.rows() as f64).sum()).collect();
    let mut maker = Maker { rows: values.chunks(columns).collect(), centre, random: Random::seed_from_u64(seed) };
    let limits = match metric {
        Metric::Haversine => [90.0, 180.0],
        Metric::HaversineRadians => [std::f64::consts::FRAC_PI_2, std::f64::consts::PI],
        // What the metric takes in a row, it takes in a query.
        _ => [values.iter().fold(0.0, |largest, value| value.abs().max(largest)).max(1e100); 2],
    };
    let mut queries = Vec::new();
    for (kind, number) in KINDS.into_iter().flat_map(|kind| (0..QUERIES_OF_A_KIND).map(move |number| (kind, number))) {
        let clamped = |(value, limit): (f64, &f64)| value.max(-limit).min(*limit);
        queries.extend(maker.make(kind, number).into_iter().zip(limits.iter().cycle()).map(clamped));
    }
    Matrix::new(queries, columns)
}

struct Maker<'a> {
    rows: Vec<&'a [f64]>,
    centre: Vec<f64>,
    random: Random,
}

impl Maker<'_> {
    fn make(&mut self, kind: QueryKind, number: usize) -> Vec<f64> {
        match kind {
            QueryKind::StoredRow => self.rows[number % self.rows.len()].to_vec(),
            QueryKind::MeanOfTwo => self.combined(&[0.5; 2]),
            QueryKind::MeanOfFew => self.mean(3 + number % 5),
            QueryKind::MeanOfMany => self.mean(8 + number % 32),
            QueryKind::Scaled => self.combined(&[[0.25, 0.5, 2.0, 4.0][number % 4]]),
            QueryKind::Difference => self.combined(&[1.0, -0.25 * (1 + number % 3) as f64]),
            QueryKind::Noisy => {
                let (size, mut row) = (0.5 * (1 + number % 3) as f64, self.combined(&[1.0]));
                for (at, value) in row.iter_mut().enumerate() {
                    // Each column's noise comes from another row, so it has that column's own deviation.
                    *value += size * (self.rows[self.random.random_range(..self.rows.len())][at] - self.centre[at]);
                }
                row
            }
        }
    }

    fn mean(&mut self, count: usize) -> Vec<f64> {
        self.combined(&vec![1.0 / count as f64; count])
    }

    /// The centre, plus these multiples of random rows' offsets from it.
    fn combined(&mut self, weights: &[f64]) -> Vec<f64> {
        let mut query = self.centre.clone();
        for weight in weights {
            let offsets = self.rows[self.random.random_range(..self.rows.len())].iter().zip(&self.centre);
            query.iter_mut().zip(offsets).for_each(|(query, (value, centre))| *query += weight * (value - centre));
        }
        query
    }
}

/// What a [`Router`] needs to keep a recall.
#[derive(Clone, Debug)]
pub struct Calibration {
    /// The one under which stored rows visit the fewest shards.
    pub kernel: Kernel,
    /// For each measured k, the log share from which a shard is visited, at each step of misses.
    pub thresholds: Vec<f32>,
}

impl Calibration {
    /// `truth` has the cells of the [`LARGEST_K`] + 1 nearest rows of each of the [`calibration_queries`].
    pub fn new(router: Router, (queries, truth): (MatrixView, &[u32]), recall: f64, exec: &Exec) -> Result<Self> {
        router.check()?;
        let is_whole =
            queries.rows() == KINDS.len() * QUERIES_OF_A_KIND && truth.len() == queries.rows() * (LARGEST_K + 1);
        ensure!(
            is_whole && truth.iter().all(|&cell| (cell as usize) < router.owners.len()),
            "the answers do not match"
        );
        let kernels: Vec<Kernel> =
            COSINES.iter().flat_map(|&cosine| SHARPNESSES.map(|sharpness| Kernel { cosine, sharpness })).collect();
        let outcomes = router.map(queries, exec, |query, prospects| {
            let is_stored = query < QUERIES_OF_A_KIND;
            let cells = &truth[query * (LARGEST_K + 1) + usize::from(is_stored)..][..LARGEST_K];
            let outcome = |&kernel: &Kernel| {
                let shares = router.log_shares(prospects, kernel);
                let needed = cells.iter().map(|&cell| shares[router.owners[cell as usize] as usize]).collect();
                Outcome { needed, shares: if is_stored { shares } else { Vec::new() } }
            };
            kernels.iter().map(outcome).collect::<Vec<_>>()
        })?;
        let visits = |kernel: usize| {
            let threshold = thresholds(&outcomes, kernel, USUAL_K)[step(recall)];
            outcomes.iter().flat_map(|query| &query[kernel].shares).filter(|&&share| share >= threshold).count()
        };
        let best = (0..kernels.len()).min_by_key(|&kernel| visits(kernel)).unwrap_or(0);
        let thresholds = MEASURED_KS.iter().flat_map(|&k| thresholds(&outcomes, best, k)).collect();
        Ok(Self { kernel: kernels[best], thresholds })
    }

    /// The threshold that keeps a recall at every k in a range. It is minus infinity if every shard is needed.
    pub fn threshold(&self, ks: std::ops::RangeInclusive<usize>, recall: f64) -> f32 {
        let first = MEASURED_KS.partition_point(|k| k <= ks.start()).saturating_sub(1);
        let last = MEASURED_KS.partition_point(|k| k < ks.end());
        let at = |measured: usize| self.thresholds.get(measured * (STEPS / 2 + 1) + step(recall));
        (first..=last).map(|measured| at(measured).copied().unwrap_or(f32::NEG_INFINITY)).fold(0.0, f32::min)
    }
}

/// One query under one kernel.
struct Outcome {
    /// The log share of the shard of each true neighbour, nearest first.
    needed: Vec<f32>,
    /// That of every shard, if the query is a stored row.
    shares: Vec<f32>,
}

fn step(recall: f64) -> usize {
    (((1.0 - recall) * STEPS as f64) as usize).min(STEPS / 2)
}

/// For each step of misses, the highest threshold at which no kind has more, with a standard error to spare.
fn thresholds(outcomes: &[Vec<Outcome>], kernel: usize, k: usize) -> Vec<f32> {
    let mut thresholds = vec![0.0; STEPS / 2 + 1];
    for (kind, queries) in KINDS.iter().zip(outcomes.chunks(QUERIES_OF_A_KIND)) {
        let share = if matches!(kind, QueryKind::StoredRow) { STORED_ROWS_MISSES } else { 1.0 };
        let mut needed: Vec<f32> = queries.iter().flat_map(|query| &query[kernel].needed[..k]).copied().collect();
        needed.sort_unstable_by(f32::total_cmp);
        // The misses of one query go together, so its k neighbours count as about √k.
        let independent = QUERIES_OF_A_KIND as f64 * (k as f64).sqrt();
        for (step, threshold) in thresholds.iter_mut().enumerate() {
            let misses = share * step as f64 / STEPS as f64;
            let allowed = misses - (misses / independent).sqrt();
            let lowest =
                if allowed > 0.0 { needed[(allowed * needed.len() as f64) as usize] } else { f32::NEG_INFINITY };
            *threshold = lowest.min(*threshold);
        }
    }
    thresholds
}

#[cfg(test)]
mod tests {
    use super::super::Placement;
    use super::*;
    use crate::{Index, Search};

    #[test]
    fn a_query_visits_few_shards_and_keeps_the_recall() {
        let (exec, mut random, k) = (Exec::default(), Random::seed_from_u64(0), 10);
        let values: Vec<f64> = (0..8500 * 5).map(|_| random.random_range(-1.0..1.0)).collect();
        let all = MatrixView::new(&values[..], 5).unwrap();
        let (rows, unseen) = (all.slice(0..8000), all.slice(8000..8500));
        for metric in [Metric::Euclidean, Metric::Cosine, Metric::Dot] {
            let Placement { cells, shards } =
                Placement::new(&metric, rows.slice(0..7000), (256, 16), 0, &exec).unwrap();
            let (of_rows, mut sizes) = (cells.of_rows(&metric, rows, &exec).unwrap(), [0; 256]);
            of_rows.iter().for_each(|&cell| sizes[cell as usize] += 1);
            let index = Index::from_view(rows, metric.clone(), &exec).unwrap();
            let truth = |queries: MatrixView, k| -> Vec<u32> {
                let nearest = index.query(queries).unwrap().nearest(k, &exec).unwrap();
                nearest.rows.iter().map(|&row| of_rows[row as usize]).collect()
            };
            let router = Router { metric: &metric, cells: &cells, sizes: &sizes, owners: &shards, shards: 16 };
            let made = calibration_queries(&metric, rows.slice(7000..8000), 0).unwrap();
            let answers = truth(made.view(), LARGEST_K + 1);
            let calibration = Calibration::new(router, (made.view(), &answers), 0.95, &exec).unwrap();
            let visits = |limits| router.visits(unseen, calibration.kernel, limits, &exec).unwrap();

            let few = visits((calibration.threshold(k..=k, 0.95), k as u64));
            let is_visited = |&(at, &cell): &(usize, &u32)| {
                let shard = shards[cell as usize] as usize;
                few.queries[few.offsets[shard] as usize..few.offsets[shard + 1] as usize].contains(&((at / k) as i64))
            };
            let found = truth(unseen, k).iter().enumerate().filter(is_visited).count();
            assert!(found >= 4750 && few.queries.len() <= 500 * 4, "{metric:?}: {found}, {}", few.queries.len());
            assert_eq!(visits((calibration.threshold(k..=LARGEST_K + 1, 0.95), 1)).queries.len(), 500 * 16);
            assert_eq!(visits((0.0, 8000)).queries.len(), 500 * 16);
        }
    }
}
