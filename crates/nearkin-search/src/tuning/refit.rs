//! Fits the cost model to timings on one thread of this machine. `scripts/refit-costs` runs it.
//!
//! Each formula of `cost` is a sum of coefficients times counts. The work that it stands for is timed at several sizes, and
//! the coefficients are those with the least squared relative error.

use std::hint::black_box;
use std::time::Instant;

use nearkin_kernels::tile::{self, ActiveQuery, Aligned, BLOCK_ROWS, Rows, Score, block_words};
use nearkin_kernels::tree::LEAF;
use rand::{RngExt, SeedableRng};

use super::cost::*;
use super::projection::{KEPT_SHARE, SURVEYED, sample};
use crate::collect::{Collector, KOrRadius, Mask};
use crate::flat::{ScanChoice, exhaustive, shuffled};
use crate::kdtree::Tree;
use crate::metric::{BruteForceMetric, Space};
use crate::random::Random;
use crate::request::{Engine, Request};
use crate::{Exec, Matrix, Metric, cost};

/// One timing.
struct Observation<const N: usize> {
    /// How often the work incurs each coefficient.
    counts: [f64; N],
    /// What `cost` says, which proves that the counts are its own.
    modelled: f64,
    measured: f64,
}

/// Prints the fitted values of the named constants, from a list of observations.
macro_rules! fit {
    ($($name:ident),+; $observations:expr) => {
        print_fit([$((stringify!($name), $name)),+], &$observations.into_iter().collect::<Vec<_>>())
    };
}

fn print_fit<const N: usize>(present: [(&str, f64); N], observations: &[Observation<N>]) {
    let predict = |values: &[f64; N], counts: &[f64; N]| values.iter().zip(counts).map(|(a, b)| a * b).sum::<f64>();
    let values = present.map(|(_, value)| value);
    for Observation { counts, modelled, .. } in observations {
        assert!((predict(&values, counts) / modelled - 1.0).abs() < 1e-9, "the formula of {present:?} has changed");
    }
    // Coordinate descent keeps every coefficient at 0 or above, and leaves alone one that nothing here incurs.
    let shares: Vec<_> = observations.iter().map(|seen| seen.counts.map(|count| count / seen.measured)).collect();
    let mut fitted = values;
    for at in (0..N).cycle().take(20_000 * N) {
        let slope: f64 = shares.iter().map(|shares| shares[at] * (predict(&fitted, shares) - 1.0)).sum();
        let curvature: f64 = shares.iter().map(|shares| shares[at].powi(2)).sum();
        fitted[at] = (fitted[at] - slope / curvature.max(f64::MIN_POSITIVE)).max(0.0);
    }
    let error = |values| {
        let squares: f64 = shares.iter().map(|shares| (predict(values, shares) - 1.0).powi(2)).sum();
        100.0 * (squares / shares.len() as f64).sqrt()
    };
    for (at, (name, value)) in present.iter().enumerate() {
        let errors = if at == 0 { format!("{:.0}% | {:.0}%", error(&values), error(&fitted)) } else { "|".into() };
        println!("| {name} | {value:.3} | {:.3} | {errors} |", fitted[at]);
    }
}

struct Machine {
    exec: Exec,
    cycles_per_second: f64,
}

fn seconds<T>(mut work: impl FnMut() -> T) -> f64 {
    let once = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64()
    };
    (0..3).map(once).fold(f64::INFINITY, f64::min)
}

fn uniform(count: usize, seed: u64) -> Vec<f32> {
    let mut random = Random::seed_from_u64(seed);
    (0..count).map(|_| random.random()).collect()
}

fn queries(count: usize, space: &Space) -> Vec<f64> {
    uniform(count * space.dimensions(), 1).into_iter().map(f64::from).collect()
}

fn nearest(space: &Space, k: usize) -> Request<'_> {
    Request::new(space, KOrRadius::Nearest(k), None)
}

fn pairs<A: Copy, B: Copy, const N: usize>(
    first: impl IntoIterator<Item = A>,
    second: [B; N],
) -> impl Iterator<Item = (A, B)> {
    first.into_iter().flat_map(move |a| second.map(|b| (a, b)))
}

impl Machine {
    /// The clock is that of a chain of instructions that take one cycle each.
    fn new() -> Self {
        const LINKS: u32 = 100_000_000;
        let (a, b) = black_box((3u64, 5u64));
        let chain = || (0..LINKS).fold(black_box(1), |x: u64, _| x.wrapping_add(a) ^ b);
        Self { exec: Exec::default().with_threads(1), cycles_per_second: 2.0 * f64::from(LINKS) / seconds(chain) }
    }

    fn cycles<T>(&self, work: impl FnMut() -> T) -> f64 {
        seconds(work) * self.cycles_per_second
    }

    fn space(&self, points: usize, columns: usize, metric: Metric) -> Space {
        Space::new(Matrix::new(uniform(points * columns, 0), columns).unwrap(), metric, &self.exec).unwrap()
    }

    fn measuring(&self) {
        let metrics = [
            Metric::Euclidean,
            Metric::BruteForce { metric: BruteForceMetric::Canberra },
            Metric::Minkowski { p: 1.5 },
        ];
        let observe = |(kind, columns): (usize, usize)| {
            let space = self.space(2000, columns, metrics[kind].clone());
            let (request, queries) = (nearest(&space, 1), queries(8, &space));
            let cycles = self.cycles(|| exhaustive::search(request, &queries, &self.exec, &mut |_, _| {}));
            let mut counts = [2000.0, 0.0, 0.0, 0.0];
            counts[1 + kind] = 2000.0 * columns as f64;
            Observation { counts, modelled: cost::exhaustive(request), measured: cycles / 8.0 }
        };
        fit!(MEASUREMENT, VECTOR_COLUMN, SCALAR_COLUMN, POWER_COLUMN; pairs(0..3, [4, 16, 64, 256]).map(observe));
    }

    /// Against the same number of measurements of points that are in the cache.
    fn fetching(&self) {
        let observe = |columns: usize| {
            let space = self.space((1 << 25) / columns, columns, Metric::Euclidean);
            let (order, query) = (shuffled(0..space.len() as u32), queries(1, &space));
            let cycles = |points: u32| {
                let points = || order.iter().map(|point| point % points);
                let mut collector = Collector::new(KOrRadius::Nearest(1));
                self.cycles(|| space.offer(self.exec.isa(), &query, points(), &mut collector)) / order.len() as f64
            };
            Observation {
                counts: [1.0, space.point_bytes() as f64],
                modelled: cost::measurement(&space) - cost::sequential_measurement(&space),
                measured: cycles(u32::MAX) - cycles(64),
            }
        };
        fit!(FETCH, FETCHED_BYTE; [16, 64, 256, 768].map(observe));
    }

    fn scoring(&self) {
        let (isa, count) = (self.exec.isa(), 64 * BLOCK_ROWS);
        let active: Vec<_> = (0..96).map(|query| ActiveQuery { query, list: 0, limit: i32::MIN }).collect();
        let observe = |((kind, score), words): ((usize, Score), usize)| {
            let (mut blocks, queries) = (Aligned::default(), vec![0; active.len() * words]);
            blocks.resize(count / BLOCK_ROWS * block_words(words));
            blocks.fill(0);
            let rows = Rows { blocks: &blocks, words, first: 0, count };
            let cycles = self.cycles(|| tile::scan(isa, score, rows, &queries, &active, &mut [Vec::new()]));
            let share = 1.0 / (2 * isa.lanes()) as f64;
            let mut counts = [0.0, 0.0, 0.0, 0.0, share];
            counts[kind] = words as f64 * share;
            let measured = cycles / (count * active.len()) as f64;
            Observation { counts, modelled: cost::tile_cycles(isa, score, words), measured }
        };
        let scores = [
            (usize::from(tile::query_step(isa) > 1), Score::ByteProducts),
            (2, Score::Squares),
            (2, Score::ByteOverlap),
            (3, Score::ByteLargestGap),
            (3, Score::ByteMismatches),
        ];
        let observations = pairs(scores, [2, 8, 32, 96]).map(observe);
        fit!(BYTE_DOT_WORD, WIDENED_BYTE_DOT_WORD, SIMPLE_WORD, COMPOUND_WORD, TILE_ROW; observations);
    }

    /// Against a scan that lists nothing.
    fn shortlisting(&self) {
        let space = self.space(200_000, 64, Metric::Euclidean);
        let (queries, measurement) = (queries(96, &space), cost::measurement(&space));
        let cascade = ScanChoice::forced(nearest(&space, 1), Engine::Bytes, &self.exec).unwrap();
        let cycles = |request| self.cycles(|| cascade.search(request, &queries, &self.exec, &mut |_, _| {})) / 96.0;
        let within = |radius| Request::new(&space, KOrRadius::Within(radius), None);
        let (bare, modelled) = (cycles(within(0.0)), |request| cost::scan(request, space.len(), 0.0));

        let observe = |k: usize| Observation {
            counts: [k as f64, 1.0].map(|count| count * (measurement + LISTING)),
            modelled: modelled(nearest(&space, k)),
            measured: cycles(nearest(&space, k)) - bare,
        };
        fit!(SHORTLIST_PER_NEIGHBOR, SHORTLIST_BASE; [1, 10, 30, 100, 300].map(observe));

        let all = nearest(&space, 30);
        let observe = |one_in: usize| {
            let mask = Mask::of(space.len(), (0..space.len() as u32).step_by(one_in));
            let some = Request { allowed: Some(&mask), ..all };
            let cycles =
                self.cycles(|| cascade.search(some, &queries, &self.exec, &mut |_, _| {})) / 96.0 - cycles(all);
            Observation {
                counts: [(30.0 * SHORTLIST_PER_NEIGHBOR + SHORTLIST_BASE) * (one_in - 1) as f64],
                modelled: cost::scan(some, space.len(), 0.0) - modelled(all),
                measured: cycles,
            }
        };
        fit!(LISTING; [4, 10, 20].map(observe));
    }

    fn packing(&self) {
        let build = |space: &Space, engine| self.cycles(|| ScanChoice::forced(nearest(space, 1), engine, &self.exec));
        let (mut bytes, mut projected) = (Vec::new(), Vec::new());
        for (points, columns) in pairs([SURVEYED, 15_000, 50_000], [32, 128, 384, 768]) {
            let space = self.space(points, columns, Metric::Euclidean);
            let (packing, modelled) = (build(&space, Engine::Bytes), cost::packing(&space, points));
            let (points, columns, sample) = (points as f64, columns as f64, sample(points) as f64);
            bytes.push(Observation { counts: [points, points * columns, columns], modelled, measured: packing });
            let (sampled, values) = (sample * columns, points * columns);
            projected.push(Observation {
                counts: [columns.powi(3), sampled, sampled * columns, values, values * columns * KEPT_SHARE, points],
                modelled: cost::projection(&space),
                measured: build(&space, Engine::Projected) - packing,
            });
        }
        fit!(PACKED_POINT, PACKED_VALUE, QUANTIZED_COLUMN; bytes);
        fit!(EIGEN_CUBE, SAMPLED_VALUE, COVARIANCE_PRODUCT, PROJECTED_VALUE, PROJECTION_PRODUCT, CLUSTERED_POINT; projected);
    }

    fn tree(&self) {
        let (mut builds, mut walks) = (Vec::new(), Vec::new());
        for (points, columns) in pairs([20_000, 200_000], [2, 3, 5, 8, 12, 16]) {
            let space = self.space(points, columns, Metric::Euclidean);
            let build = || Tree::new(&space, &self.exec).unwrap().unwrap();
            let counts = [points as f64, (points * columns) as f64];
            builds.push(Observation {
                counts,
                modelled: cost::tree_build(points, columns),
                measured: self.cycles(build),
            });

            let (tree, queries) = (build(), queries(500, &space));
            let search = || tree.search(nearest(&space, 1), &queries, &self.exec, &mut |_, _| {}).unwrap();
            let (work, registers) = (search(), (LEAF / self.exec.isa().lanes()) as f64);
            let opened = (work.opened / 500) as f64;
            walks.push(Observation {
                counts: [1.0, opened, opened * registers, opened * registers * columns as f64],
                modelled: cost::tree_walk(work.opened / 500, registers, columns),
                measured: (self.cycles(search) - work.measured as f64 * cost::measurement(&space)) / 500.0,
            });
        }
        fit!(TREE_POINT, TREE_VALUE; builds);
        fit!(TREE_QUERY, OPENING, OPENED_REGISTER, OPENED_VALUES; walks);
    }
}

#[test]
#[ignore = "it times the machine, and checks no result"]
fn refit_costs() {
    let machine = Machine::new();
    println!(
        "{:.2} GHz, {}. Errors are the root mean square.\n",
        machine.cycles_per_second / 1e9,
        machine.exec.isa().name()
    );
    println!(
        "| Coefficient | Present | Fitted | Its formula's error at present | Once fitted |\n|---|---|---|---|---|"
    );
    machine.measuring();
    machine.fetching();
    machine.scoring();
    machine.shortlisting();
    machine.packing();
    machine.tree();
}
