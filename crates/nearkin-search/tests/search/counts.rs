//! Counts by whole boxes are those of measuring every row, and `prepare` leaves nothing for a search to build.

use nearkin_search::exec::Isa;
use nearkin_search::index::{Engine, Ids};
use nearkin_search::{Exec, Index, Matrix, Metric, Search};

use crate::ENGINES;
use crate::data::{self, DISTRIBUTIONS, Distribution};

/// For each query and radius, from the lists of rows.
fn listed(search: &impl Search, radii: &[f64], exec: &Exec) -> Vec<usize> {
    let found = search.within(radii[radii.len() - 1], exec).unwrap();
    let each = found.offsets.windows(2).map(|span| &found.distances[span[0]..span[1]]);
    each.flat_map(|own| radii.iter().map(|&radius| own.partition_point(|&distance| distance <= radius))).collect()
}

/// Radii that rows lie on exactly, the next smaller numbers, and the extremes.
fn radii(index: &Index, exec: &Exec) -> Vec<f64> {
    let distances = index.query_rows(&[3]).unwrap().nearest(index.rows() - 1, exec).unwrap().distances;
    let on_rows = [0, 9, distances.len() / 3, distances.len() - 1].map(|rank| distances[rank]);
    let mut radii = [&on_rows[..], &on_rows.map(f64::next_down), &[-1.0, 0.0, 0.0, f64::INFINITY]].concat();
    radii.sort_by(f64::total_cmp);
    radii
}

#[test]
fn whole_boxes_hold_the_rows_that_measuring_finds() {
    let exec = Exec::default();
    for (seed, shape) in (0..).zip(DISTRIBUTIONS) {
        for (count, columns) in [(1100, 2), (600, [1, 3, 6, 11][seed as usize % 4])] {
            let rows = data::rows(shape, count, columns, seed);
            let mut queries = data::rows(shape, 5, columns, seed + 1).view().to_f64();
            queries.extend(vec![0.0; columns].iter().chain(&rows.view().slice(3..4).to_f64()));
            let queries = Matrix::new(queries, columns).unwrap();
            for metric in data::metrics(&rows) {
                let mut index = Index::new(rows.clone(), metric.clone(), &exec).unwrap();
                index.force(Some(Engine::Exhaustive));
                let radii = radii(&index, &exec);
                let batches = |index| {
                    let (own, some) = ([3, 4, 5, 6], || (0..count as u32).filter(|row| row % 3 > 0));
                    let (given, own) = (Index::query(index, queries.view()).unwrap(), index.query_rows(&own).unwrap());
                    [given.clone(), own.clone(), given.allowing(some()), own.allowing(some())]
                };
                let mut boxes = index.clone();
                boxes.force(Some(Engine::Tree));
                for (naive, fast) in batches(&index).iter().zip(batches(&boxes)) {
                    let expected = listed(naive, &radii, &exec);
                    for isa in Isa::available() {
                        let counts = fast.count_within(&radii, &exec.clone().with_isa(isa)).unwrap();
                        assert_eq!(counts, expected, "{shape:?} {columns} {} {}", metric.name(), isa.name());
                    }
                }
            }
        }
    }
}

#[test]
fn counts_follow_the_changes_of_an_index() {
    let (exec, radii) = (Exec::default(), [0.0, 0.4, 0.4, 1.0, 2.5]);
    for shape in [Distribution::Bell, Distribution::Duplicates] {
        for engine in ENGINES {
            let mut index = Index::new(data::rows(shape, 700, 3, 1), Metric::Euclidean, &exec).unwrap();
            index.force(engine);
            for step in 0..3 {
                let batch = index.query_self();
                let expected = listed(&batch, &radii, &exec);
                let pairs = (0..5).map(|radius| expected[radius..].iter().step_by(5).sum::<usize>() as u64);
                assert_eq!(batch.count_within(&radii, &exec).unwrap(), expected, "{engine:?}");
                assert_eq!(batch.count_pairs(&radii, &exec).unwrap(), pairs.collect::<Vec<_>>(), "{engine:?}");
                index.add(data::rows(shape, 3, 3, 7 + step as u64).view(), None, &exec).unwrap();
                index.remove(&Ids::Integers((step..600).step_by(11).collect()), &exec).unwrap();
            }
            assert!(index.query_self().count_within(&[f64::NAN], &exec).is_err());
        }
    }
}

#[test]
fn a_prepared_index_builds_nothing_more() {
    let exec = Exec::default();
    for (shape, columns) in [(Distribution::Bell, 6), (Distribution::Bell, 40), (Distribution::LowRank, 96)] {
        let (rows, queries) = (data::rows(shape, 8000, columns, 1), data::rows(shape, 1000, columns, 2));
        let [prepared, lazy] = [(); 2].map(|()| Index::new(rows.clone(), Metric::Euclidean, &exec).unwrap());
        prepared.clone().prepare(10, &exec).unwrap();
        let bytes = prepared.info().bytes;
        assert!(bytes > lazy.info().bytes);
        let nearest = |index: &Index| index.query(queries.view()).unwrap().nearest(10, &exec).unwrap();
        let expected = nearest(&lazy);
        assert!((0..5).all(|_| nearest(&prepared) == expected));
        assert_eq!(prepared.info().bytes, bytes, "{shape:?} {columns}");
    }
    Index::empty(Metric::Cosine, &exec).unwrap().prepare(10, &exec).unwrap();
}
