//! Rows that deserve a second look.

use std::collections::BTreeMap;

use serde::Serialize;

use super::geometry::Cloud;
use super::median;
use crate::collect::Groups;
use crate::model::Study;
use crate::select::Predictor;
use crate::table::{Label, Role, Targets};
use crate::{Exec, Result, Search};

/// The length of each list.
const LISTED: usize = 20;
const NEIGHBORS: usize = 20;
const MOST_CHECKED: usize = 20_000;
/// A class is doubted if this share of the neighbours have one other class.
const CONSENSUS: f64 = 0.8;
/// A value is doubted if it is this many times the usual gap from its neighbours' median.
const GAPS: f64 = 8.0;
/// A row is an outlier if it is this many times as far from its neighbours as is usual.
const ISOLATION: f64 = 3.0;

/// The worst few rows of each kind. A row goes by its id, or else by its position from 0.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Suspects {
    /// How many rows had their target compared with their neighbours': all, or a sample.
    pub checked_rows: usize,
    /// How many of those are at odds with them.
    pub mislabelled_rows: usize,
    /// The most striking.
    pub mislabelled: Vec<Mislabelled>,
    /// How many rows are identical to an earlier one in every used column.
    pub duplicate_rows: usize,
    /// How many sets of identical rows differ in their target.
    pub conflicting_sets: usize,
    /// The largest.
    pub conflicts: Vec<Conflict>,
    /// How many of the rows that were checked for it are far from all others.
    pub outlying_rows: usize,
    /// The farthest.
    pub outliers: Vec<Outlier>,
}

/// A row whose neighbours agree on another target.
#[derive(Clone, Debug, Serialize)]
pub struct Mislabelled {
    /// The row.
    pub row: Label,
    /// Its target.
    pub given: Label,
    /// The neighbours' commonest class, or their median.
    pub suggested: Label,
    /// The share of the neighbours in that class; or the gap to their median, in usual gaps.
    pub score: f64,
}

/// Identical rows with different targets.
#[derive(Clone, Debug, Serialize)]
pub struct Conflict {
    /// How many rows.
    pub size: usize,
    /// The first few, taking each target in turn, with their targets.
    pub rows: Vec<(Label, Label)>,
}

/// A row far from all others.
#[derive(Clone, Debug, Serialize)]
pub struct Outlier {
    /// The row.
    pub row: Label,
    /// The distance to its fifth neighbour, as a multiple of the median such distance.
    pub isolation: f64,
    /// Its most unusual number, if it has numbers.
    pub cell: Option<(String, f64)>,
}

impl Suspects {
    pub(super) fn find(study: &Study, neighbors: &Predictor, cloud: &Cloud, exec: &Exec) -> Result<Self> {
        let (cells, rows) = (study.problem.cells.view(), study.model.summary().rows);
        let groups = Groups::of_rows(cells.slice(0..rows), exec)?;
        // More neighbours than a class has rows would outvote every row of it.
        let k = NEIGHBORS.min(rows / study.problem.classes.max(2) / 2);
        let most = if k < 3 { 0 } else { (4 * study.held_out.len()).clamp(2000, MOST_CHECKED) };
        let checked = study.problem.splitter.sample(study.rows, most);
        let (mislabelled_rows, mislabelled) = mislabelled(study, neighbors, &checked, k, exec)?;
        let (conflicting_sets, conflicts) = conflicts(study, &groups);
        let (duplicate_rows, (outlying_rows, outliers)) = (rows - groups.points(), outliers(study, cloud, exec)?);
        Ok(Self {
            checked_rows: checked.len(),
            mislabelled_rows,
            mislabelled,
            duplicate_rows,
            conflicting_sets,
            conflicts,
            outlying_rows,
            outliers,
        })
    }
}

fn mislabelled(
    study: &Study,
    neighbors: &Predictor,
    rows: &[u32],
    k: usize,
    exec: &Exec,
) -> Result<(usize, Vec<Mislabelled>)> {
    let (problem, index) = (study.problem, neighbors.index());
    if rows.is_empty() {
        return Ok((0, Vec::new()));
    }
    let mut sizes = vec![0usize; problem.classes];
    if let Targets::Classes(codes) = problem.targets {
        codes[..index.rows()].iter().for_each(|&code| sizes[code as usize] += 1);
    }
    let nearest = index.query_rows(rows)?.nearest(k, exec)?;
    let judge = |(&row, others): (&u32, &[u32])| {
        let given = problem.targets.get(row);
        let others = &others[..sizes.get(given as usize).map_or(k, |&size| size.clamp(3, k))];
        let mut targets: Vec<f64> = others.iter().map(|&other| problem.targets.get(other)).collect();
        targets.sort_unstable_by(f64::total_cmp);
        // A class that nearly all of them have is their median too.
        let suggested = targets[targets.len() / 2];
        let score = match problem.search_space.classify {
            true => {
                targets.iter().filter(|&&class| class == suggested && class != given).count() as f64
                    / targets.len() as f64
            }
            false => (given - suggested).abs(),
        };
        (row, suggested, score)
    };
    let mut judged: Vec<_> =
        rows.iter().zip(nearest.rows.chunks(k)).map(judge).zip(nearest.distances.chunks(k)).collect();
    let (usual, least) = match problem.search_space.classify {
        true => (1.0, CONSENSUS),
        false => (median(judged.iter().map(|((.., gap), _)| *gap).filter(|&gap| gap > 0.0)), GAPS),
    };
    judged.retain(|((.., score), _)| *score > 0.0 && score / usual >= least);
    // Of equally unanimous neighbours, the nearer are the more convincing.
    judged.sort_by(|(a, a_distances), (b, b_distances)| {
        b.2.total_cmp(&a.2).then(a_distances[k - 1].total_cmp(&b_distances[k - 1]))
    });
    let describe = |&((row, suggested, score), _): &((u32, f64, f64), _)| Mislabelled {
        row: study.model.id(row as usize),
        given: study.model.label(problem.targets.get(row)),
        suggested: study.model.label(suggested),
        score: score / usual,
    };
    Ok((judged.len(), judged.iter().take(LISTED).map(describe).collect()))
}

fn conflicts(study: &Study, groups: &Groups) -> (usize, Vec<Conflict>) {
    const SHOWN: usize = 6;
    let target = |row: u32| study.problem.targets.get(row);
    let differ = |point: &u32| groups.members(point).windows(2).any(|pair| target(pair[0]) != target(pair[1]));
    let mut points: Vec<u32> = (0..groups.points() as u32).filter(differ).collect();
    points.sort_by_key(|point| std::cmp::Reverse(groups.members(point).len()));
    let describe = |point: &u32| {
        let (mut rows, mut turns) = (groups.members(point).to_vec(), BTreeMap::new());
        rows.sort_by_cached_key(|&row| *turns.entry(target(row).to_bits()).and_modify(|turn| *turn += 1).or_insert(0));
        let shown = rows.iter().take(SHOWN).map(|&row| (study.model.id(row as usize), study.model.label(target(row))));
        Conflict { size: rows.len(), rows: shown.collect() }
    };
    (points.len(), points.iter().take(LISTED).map(describe).collect())
}

fn outliers(study: &Study, cloud: &Cloud, exec: &Exec) -> Result<(usize, Vec<Outlier>)> {
    let (cells, names) = (study.problem.cells, study.model.schema().column_names());
    let mut isolated = cloud.isolation(cells, exec)?;
    isolated.retain(|&(_, isolation)| isolation >= ISOLATION);
    isolated.sort_by(|a, b| b.1.total_cmp(&a.1));
    let sources = cloud.mapping.columns.sources();
    let roles = study.model.schema().column_roles();
    let is_plain_number = |column: usize| matches!(roles[column], Role::Number { .. } | Role::Vector { .. });
    let describe = |&(row, isolation): &(u32, f64)| {
        let point = cloud.mapping.apply(cells, &[row], exec)?.view().to_f64();
        let gaps = point.iter().zip(&cloud.centre).map(|(value, centre)| (value - centre).abs());
        let column = sources.iter().zip(gaps).max_by(|a, b| a.1.total_cmp(&b.1)).map(|(&column, _)| column);
        let value = |column: usize| {
            (names[column].clone(), cells.view().slice(row as usize..row as usize + 1).to_f64()[column])
        };
        let cell = column.filter(|&column| is_plain_number(column)).map(value).filter(|cell| cell.1.is_finite());
        Ok(Outlier { row: study.model.id(row as usize), isolation, cell })
    };
    Ok((isolated.len(), isolated.iter().take(LISTED).map(describe).collect::<Result<_>>()?))
}
