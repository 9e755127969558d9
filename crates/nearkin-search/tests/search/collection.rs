//! Any sequence of calls leaves an index equal to a plain list of rows, and leaves its earlier clones as they were.

use nearkin_search::index::{Approximation, Attributes, Comparison, Condition, Extent, Id, Ids, Value};
use nearkin_search::store::Reader;
use nearkin_search::{Error, Exec, Index, Matrix, Metric, Position, Search};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

type Random = Xoshiro256PlusPlus;

#[derive(Clone, Debug)]
struct Row {
    position: Position,
    id: i64,
    values: Vec<f64>,
    tenant: Option<String>,
    year: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Naming {
    Positions,
    Integers,
    Names,
}

#[derive(Clone)]
struct Pair {
    index: Index,
    list: Vec<Row>,
    next: Position,
    naming: Naming,
    columns: usize,
    /// How many values a cell takes. With few, many rows are identical.
    levels: u32,
    largest_batch: usize,
}

fn attributes(rows: &[Row]) -> Attributes {
    vec![
        ("tenant".into(), rows.iter().map(|row| row.tenant.clone().into()).collect()),
        ("year".into(), rows.iter().map(|row| row.year.into()).collect()),
    ]
}

/// Whole numbers come back as integers until the first fraction.
fn as_numbers(mut attributes: Attributes) -> Attributes {
    for value in attributes.iter_mut().flat_map(|(_, values)| values) {
        if let Value::Integer(whole) = *value {
            *value = Value::Number(whole as f64);
        }
    }
    attributes
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt()
}

impl Pair {
    fn ids<'a>(&self, rows: impl IntoIterator<Item = &'a Row>) -> Ids {
        let ids = rows.into_iter().map(|row| row.id);
        if self.naming == Naming::Names { ids.map(|id| format!("é{id}")).collect() } else { ids.collect() }
    }

    fn number(id: Id) -> i64 {
        id.to_string().trim_start_matches('é').parse().unwrap()
    }

    fn matrix(&self, rows: &[Row]) -> Matrix {
        Matrix::new(rows.iter().flat_map(|row| row.values.clone()).collect::<Vec<_>>(), self.columns).unwrap()
    }

    /// Sums of these values are exact in any order, so distances can be compared to the last bit.
    fn new_rows(&self, count: usize, random: &mut Random) -> Vec<Row> {
        let step = *[1.0, 1.0, 1.0, -0.25].choose(random).unwrap();
        let new = |position| Row {
            position,
            id: if self.naming == Naming::Positions { position.into() } else { 1000 - 7 * i64::from(position) },
            values: (0..self.columns).map(|_| step * f64::from(random.random_range(0..self.levels))).collect(),
            tenant: random.random_ratio(9, 10).then(|| format!("t{}", random.random_range(0..4))),
            year: random.random_ratio(9, 10).then(|| step * f64::from(random.random_range(0..20))),
        };
        (self.next..).take(count).map(new).collect()
    }

    fn some(&self, share: f64, random: &mut Random) -> Vec<Row> {
        self.list.iter().filter(|_| random.random_bool(share)).cloned().collect()
    }

    fn change(&mut self, random: &mut Random, exec: &Exec) {
        let count = if random.random() { 1 } else { random.random_range(0..self.largest_batch) };
        let mut new = self.new_rows(count, random);
        match random.random_range(0..10) {
            0..4 => {
                let ids = (self.naming != Naming::Positions).then(|| self.ids(&new));
                let added = self.index.add_with(self.matrix(&new).view(), ids.as_ref(), &attributes(&new), exec);
                assert_eq!(added.unwrap(), self.next..self.next + count as Position);
            }
            4..6 if self.naming != Naming::Positions => {
                new.iter_mut().zip(self.some(0.3, random)).for_each(|(new, old)| new.id = old.id);
                self.index.upsert(self.matrix(&new).view(), &self.ids(&new), &attributes(&new), exec).unwrap();
                self.list.retain(|row| new.iter().all(|new| new.id != row.id));
            }
            6 if self.next > 0 => {
                let (conditions, meets) = condition(random);
                self.index.remove_matching(&conditions, exec).unwrap();
                return self.list.retain(|row| !meets(row));
            }
            7 => {
                let reader = Reader::from_bytes(self.index.to_bytes().unwrap()).unwrap();
                return self.index = Index::from_reader(&reader, exec).unwrap();
            }
            _ => {
                let gone = self.some(*[0.01, 0.01, 0.1, 0.6, 1.0].choose(random).unwrap(), random);
                let with_unknown = self.ids(gone.iter().chain(&self.new_rows(1, random)));
                assert!(matches!(self.index.remove(&with_unknown, exec), Err(Error::UnknownId(_))));
                self.index.remove(&self.ids(&gone), exec).unwrap();
                assert!(self.ids(&gone).iter().all(|id| !self.index.contains_id(id).unwrap()));
                return self.list.retain(|row| gone.iter().all(|gone| gone.id != row.id));
            }
        }
        self.next += count as Position;
        self.list.extend(new);
    }

    fn check_contents(&self, exec: &Exec) {
        let (index, ids) = (&self.index, self.ids(&self.list));
        assert!(index.present().eq(self.list.iter().map(|row| row.position)) && index.rows() == self.list.len());
        assert!(self.list.iter().all(|row| index.id(row.position).map(Self::number) == Some(row.id)));
        assert_eq!(index.get(&ids, exec).unwrap().view().to_f64(), self.matrix(&self.list).view().to_f64());
        if self.next > 0 {
            assert_eq!(as_numbers(index.attributes(&ids).unwrap()), attributes(&self.list));
        }
    }

    fn check_search(&self, random: &mut Random, exec: &Exec) {
        let by_id = random.random_ratio(1, 3);
        let count = *[1, 1, 40].choose(random).unwrap();
        let queries: Vec<Row> =
            if by_id { self.list.sample(random, count).cloned().collect() } else { self.new_rows(count, random) };
        let matrix = self.matrix(&queries);
        let mut batch =
            if by_id { self.index.query_ids(&self.ids(&queries)) } else { self.index.query(matrix.view()) }.unwrap();
        let mut allowed = self.list.clone();
        if random.random_ratio(1, 3) {
            allowed = self.some(0.5, random);
            batch = batch.allowing_ids(&self.ids(&allowed)).unwrap();
        }
        if random.random() {
            let (conditions, meets) = condition(random);
            allowed.retain(meets);
            batch = batch.matching(&conditions).unwrap();
        }
        let k = random.random_range(1..8);
        let (radius, most) =
            if random.random_ratio(1, 4) { (f64::from(self.levels) / 2.0, usize::MAX) } else { (1e9, k) };
        let expected = |query: &Row| {
            let others = allowed.iter().filter(|row| !by_id || row.id != query.id);
            let mut all: Vec<_> = others.map(|row| (distance(&row.values, &query.values), row.id)).collect();
            all.sort_by(|a, b| a.0.total_cmp(&b.0));
            all.into_iter().filter(|found| found.0 <= radius).take(most).collect::<Vec<_>>()
        };
        let expected: Vec<_> = queries.iter().map(expected).collect();
        let found = |extent| {
            let matches = batch.find(extent, exec)?;
            let pair = |neighbor: nearkin_search::index::Neighbor| (neighbor.distance, Self::number(neighbor.id));
            Ok::<Vec<Vec<_>>, Error>(matches.iter().map(|neighbors| neighbors.map(pair).collect()).collect())
        };
        if most != k {
            return assert_eq!(found(Extent::Within(radius)).unwrap(), expected);
        }
        assert_eq!(found(Extent::AtMost(k)).unwrap(), expected);
        match found(Extent::Nearest(k)) {
            Ok(found) => assert!(found == expected && found.iter().all(|rows| rows.len() == k)),
            Err(Error::TooFewRows { .. }) => {
                assert!(batch.queries() == 0 || expected.iter().any(|rows| rows.len() < k))
            }
            Err(other) => panic!("{other}"),
        }
    }

    fn check_duplicates(&self, radius: f64, exec: &Exec) {
        let (mut open, mut groups) = (self.list.iter().rev().collect::<Vec<_>>(), Vec::new());
        while let Some(first) = open.pop() {
            let (mut group, mut done) = (vec![first], 0);
            while let Some(&row) = group.get(done) {
                group.extend(open.extract_if(.., |other| distance(&row.values, &other.values) <= radius));
                done += 1;
            }
            group.sort_by_key(|row| row.position);
            groups.extend((group.len() > 1).then(|| group.iter().map(|row| row.position).collect::<Vec<_>>()));
        }
        assert_eq!(self.index.duplicates(radius, exec).unwrap(), groups);
    }
}

fn condition(random: &mut Random) -> (Vec<Condition>, impl Fn(&Row) -> bool + use<>) {
    let comparison = *Comparison::ALL.choose(random).unwrap();
    let bound = f64::from(random.random_range(-4..30)) / 2.0;
    let tenants: Vec<Option<String>> = vec![Some("t1".into()), Some("t2".into()), Some("nobody".into()), None];
    let tenants: Option<Vec<_>> = random.random_bool(0.5).then(|| tenants.sample(random, 2).cloned().collect());
    let mut conditions = vec![Condition::new("year", comparison, bound)];
    conditions.extend(tenants.clone().map(|tenants| Condition::one_of("tenant", tenants)));
    let holds = move |year: f64| match comparison {
        Comparison::Equal => year == bound,
        Comparison::Unequal => year != bound,
        Comparison::Below => year < bound,
        Comparison::AtMost => year <= bound,
        Comparison::Above => year > bound,
        Comparison::AtLeast => year >= bound,
    };
    (conditions, move |row| row.year.is_some_and(holds) && tenants.as_ref().is_none_or(|all| all.contains(&row.tenant)))
}

#[test]
fn an_index_is_a_list_of_rows() {
    let exec = Exec::default();
    for seed in 0..54 {
        let random = &mut Random::seed_from_u64(seed);
        let mut index = Index::empty(Metric::Euclidean, &exec).unwrap();
        // So few rows are searched exactly whatever the recall, but those of a compact index still lie in a file.
        if seed % 2 == 1 {
            index =
                index.approximate(Approximation { compact: seed % 4 == 1, ..Approximation::new(0.9) }, &exec).unwrap();
        }
        let naming = [Naming::Positions, Naming::Integers, Naming::Names][seed as usize % 3];
        let (columns, levels) = [(2, 3), (3, 40), (24, 9)][seed as usize / 3 % 3];
        let largest_batch = if seed < 36 { 12 } else { 900 };
        let mut pair = Pair { index, list: Vec::new(), next: 0, naming, columns, levels, largest_batch };
        let mut earlier = pair.clone();
        for step in 0..40 {
            pair.change(random, &exec);
            match random.random_range(0..12) {
                0 => earlier = pair.clone(),
                1 => std::mem::swap(&mut earlier, &mut pair),
                _ => {}
            }
            for pair in [&pair, &earlier] {
                pair.check_contents(&exec);
                pair.check_search(random, &exec);
            }
            if step % 10 == 0 {
                pair.check_duplicates(f64::from(random.random_range(0..levels)) / 3.0, &exec);
            }
        }
    }
}

#[test]
fn crowds_are_joined_by_a_single_pair_between_them() {
    // Five crowds on a line. The gap after the first and the third is the radius, and the others are a little wider.
    let starts = [0.0, 2.0, 4.0001, 6.0001, 8.0002];
    let values: Vec<f64> = (0..5 * 2049).map(|row| starts[row % 5] + (row / 5) as f64 / 2048.0).collect();
    let index = Index::new(Matrix::new(values, 1).unwrap(), Metric::Euclidean, &Exec::default()).unwrap();
    let rows_of = |crowds: &[u32]| (0..5 * 2049).filter(|row| crowds.contains(&(row % 5))).collect::<Vec<_>>();
    let groups = index.duplicates(1.000_001, &Exec::default()).unwrap();
    assert!(groups == [rows_of(&[0, 1]), rows_of(&[2, 3]), rows_of(&[4])]);
}
