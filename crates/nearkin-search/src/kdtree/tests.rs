use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::search::Work;
use super::{Tree, TreeChoice};
use crate::collect::{Hit, KOrRadius};
use crate::exec::Isa;
use crate::flat::exhaustive;
use crate::metric::Space;
use crate::request::{Request, Workload};
use crate::{Exec, Matrix, MatrixView, Metric};

/// Makes a value from its column and two uniform numbers.
type Law = fn(usize, f64, f64) -> f64;

const LAWS: [(&str, Law); 11] = [
    ("uniform", |_, a, _| a),
    ("grid", |_, a, _| (a * 9.0).floor() - 4.0),
    ("offset", |_, a, _| 1.8e9 + a * 1e-3),
    ("far clusters", |_, a, b| a + if b < 0.5 { 0.0 } else { 1e12 }),
    ("heavy tails", |_, a, b| (a - 0.5) / b.powi(4)),
    ("one large column", |column, a, _| if column == 1 { a * 1e6 } else { a }),
    ("one constant column", |column, a, _| if column == 0 { 0.1 } else { a }),
    ("huge", |_, a, _| (a - 0.5) * 2.0 * f64::MAX),
    ("tiny", |_, a, _| a * 1e-320),
    ("every magnitude", |_, a, b| (a - 0.5) * 10f64.powf(b * 600.0 - 300.0)),
    ("outliers", |_, a, b| if b < 0.01 { a * 1e200 } else { a }),
];

fn draw(law: Law, rows: usize, columns: usize, random: &mut Xoshiro256PlusPlus) -> Vec<f64> {
    (0..rows * columns).map(|at| law(at % columns, random.random(), random.random())).collect()
}

fn space_of(values: Vec<f64>, columns: usize, metric: Metric) -> Space {
    let exec = Exec::default();
    Space::new(Matrix::new(values, columns).unwrap().narrowed(&exec).unwrap(), metric, &exec).unwrap()
}

fn reduced(space: &Space, queries: &[f64]) -> Vec<f64> {
    let queries = MatrixView::new(queries, space.points().columns()).unwrap();
    let mut reduced = vec![0.0; queries.rows() * space.dimensions()];
    space.reduce(Isa::preferred(), queries, &mut reduced);
    reduced
}

/// Fails unless the tree finds what the exhaustive engine does.
fn compare(tree: &Tree, request: Request, queries: &[f64], exec: &Exec, context: &str) -> (Work, Vec<Vec<Hit>>) {
    let mut expected = Vec::new();
    exhaustive::search(request, queries, exec, &mut |_, hits| expected.push(hits.to_vec())).unwrap();
    let mut found = vec![None; expected.len()];
    let work = tree.search(request, queries, exec, &mut |query, hits| found[query] = Some(hits.to_vec())).unwrap();
    for (found, expected) in found.iter().zip(&expected) {
        assert_eq!(found.as_ref(), Some(expected), "{context}, {:?}, {}", request.k_or_radius, exec.isa().name());
    }
    (work, expected)
}

#[test]
fn the_tree_finds_what_measuring_every_point_does() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let metrics = [1.0, 1.2, 1.5, 2.0, 3.0, 4.0, 100.0, f64::INFINITY].map(|p| Metric::minkowski(p).unwrap());
    for metric in metrics.into_iter().chain([Metric::Cosine]) {
        for ((name, law), isa) in
            LAWS.into_iter().flat_map(|law| Isa::available().into_iter().map(move |isa| (law, isa)))
        {
            let rows = [1, 31, 33, 260, 513, 1500, 3000][random.random_range(0..7)];
            let columns = [1, 2, 2, 3, 3, 5, 17, 33, 90][random.random_range(0..9)];
            let mut values = draw(law, rows, columns, &mut random);
            values[..columns * usize::from(rows > 1)].fill(0.0);
            let queries = [&draw(law, 4, columns, &mut random)[..], &values[..columns * rows.min(2)]].concat();
            let space = space_of(values, columns, metric.clone());
            let (exec, queries) = (Exec::default().with_isa(isa), reduced(&space, &queries));
            let Some(tree) = Tree::new(&space, &exec).unwrap() else { continue };
            let some = crate::collect::Mask::of(rows, (0..rows as u32).filter(|_| random.random_ratio(1, 4)));
            let context = format!("{name}, {rows} x {columns}, {metric:?}");
            for (k, allowed) in [(1, None), (10, None), (10, Some(&some)), (200, None), (rows, None)] {
                let request = Request::new(&space, KOrRadius::Nearest(k.min(rows)), allowed);
                if let Some(last) = compare(&tree, request, &queries, &exec, &context).1[0].last() {
                    compare(
                        &tree,
                        Request { k_or_radius: KOrRadius::Within(last.distance), ..request },
                        &queries,
                        &exec,
                        &context,
                    );
                }
            }
        }
    }
}

#[test]
fn a_query_measures_few_points_whatever_the_scales() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    let exec = Exec::default().with_threads(3);
    for (name, columns) in [
        ("uniform", 3),
        ("offset", 3),
        ("far clusters", 3),
        ("heavy tails", 2),
        ("one constant column", 3),
        ("one large column", 40),
    ] {
        let law = LAWS.iter().find(|law| law.0 == name).unwrap().1;
        let space = space_of(draw(law, 40_000, columns, &mut random), columns, Metric::Euclidean);
        let tree = Tree::new(&space, &exec).unwrap().unwrap();
        let request = Request::new(&space, KOrRadius::Nearest(10), None);
        let (work, _) = compare(&tree, request, &draw(law, 40, columns, &mut random), &exec, name);
        assert!(work.opened < 40 * tree.shape.leaves / 8 && work.measured < 40 * 40, "{name}: {work:?}");
    }
}

#[test]
fn copies_of_one_point_are_measured_once() {
    let (exec, mut random) = (Exec::default(), Xoshiro256PlusPlus::seed_from_u64(3));
    let values = [vec![0.5; 300_000 * 2], draw(LAWS[0].1, 5000, 2, &mut random)].concat();
    let mut points = Matrix::new(values, 2).unwrap();
    let groups = crate::collect::Groups::of_rows(points.view(), &exec).unwrap();
    points.keep_rows(groups.first_rows());
    let space = Space::new(points, Metric::Euclidean, &exec).unwrap();
    let request = Request::new(&space, KOrRadius::Nearest(10), None);
    let (tree, _) =
        TreeChoice::new(&space, &exec).unwrap().tree(request, Workload::NONE, (1e4, 1e4), &exec).unwrap().unwrap();
    let (work, hits) = compare(&tree, request, &[0.5, 0.5], &exec, "copies");
    assert!(work.opened < 20 && work.measured < 20, "{work:?}");
    assert_eq!(groups.members(&hits[0][0].point).len(), 300_000);
}

#[test]
fn points_added_after_the_build_are_found() {
    let (exec, mut random) = (Exec::default(), Xoshiro256PlusPlus::seed_from_u64(4));
    let values = draw(LAWS[0].1, 600, 2, &mut random);
    let tree = Tree::new(&space_of(values[..1000].to_vec(), 2, Metric::Euclidean), &exec).unwrap().unwrap();
    let space = space_of(values.clone(), 2, Metric::Euclidean);
    compare(&tree, Request::new(&space, KOrRadius::Nearest(5), None), &values[990..1010], &exec, "added");
}

#[test]
fn the_tree_is_chosen_by_the_dimensions_that_the_points_fill() {
    let (exec, mut random) = (Exec::default(), Xoshiro256PlusPlus::seed_from_u64(5));
    let mut is_chosen = |law: Law, columns: usize, queries: f64| {
        let space = space_of(draw(law, 20_000, columns, &mut random), columns, Metric::Euclidean);
        let request = Request::new(&space, KOrRadius::Nearest(10), None);
        let scan = 20_000.0 * columns as f64 / 32.0 + 5000.0;
        let workload = Workload { queries: queries as usize, query: &|at| space.gather(&[at as u32 % 20_000]) };
        TreeChoice::new(&space, &exec)
            .unwrap()
            .tree(request, workload, (scan, scan * queries), &exec)
            .unwrap()
            .is_some()
    };
    let (uniform, one_large_column) = (LAWS[0].1, LAWS[5].1);
    assert!(is_chosen(uniform, 3, 1.0));
    assert!(!is_chosen(uniform, 5, 1.0) && is_chosen(uniform, 5, 1e4));
    assert!(!is_chosen(uniform, 24, 1e6) && !is_chosen(uniform, 64, 1e6));
    assert!(is_chosen(one_large_column, 64, 1e4));
}

#[test]
fn the_tree_is_left_while_queries_lie_far_from_every_cluster() {
    let (exec, mut random) = (Exec::default(), Xoshiro256PlusPlus::seed_from_u64(6));
    let [centres, noise, far_queries] = [400, 20_000, 1000].map(|count| draw(LAWS[0].1, count, 96, &mut random));
    let values = noise.iter().zip(centres.iter().cycle()).map(|(noise, centre)| centre + noise / 1000.0).collect();
    let (space, scan) = (space_of(values, 96, Metric::Euclidean), 60_000.0);
    let mut choice = TreeChoice::new(&space, &exec).unwrap();
    let mut is_chosen = |query: &dyn Fn(usize) -> Vec<f64>| {
        let (request, workload) =
            (Request::new(&space, KOrRadius::Nearest(5), None), Workload { queries: 1000, query });
        choice.tree(request, workload, (scan, scan * 1e6), &exec).unwrap().is_some()
    };
    let stored = |at: usize| space.gather(&[at as u32]);
    assert!(is_chosen(&stored));
    assert!(!is_chosen(&|at| far_queries[at * 96..][..96].to_vec()));
    assert!((0..20).any(|_| is_chosen(&stored)));
}
