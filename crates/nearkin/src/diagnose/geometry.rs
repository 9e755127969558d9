//! The curse of dimensionality, measured on the rows themselves.

use serde::Serialize;

use super::theory::median_nearest_distance;
use super::{Histogram, mean, median};
use crate::collect::Nearest;
use crate::encode::{CellKind, Cells, FeatureEncoder, Scale};
use crate::exec::ranges;
use crate::select::{Columns, Mapping, WIDE};
use crate::table::{Roles, Schema, Table};
use crate::{Exec, FitOptions, Index, Metric, Result, Search, random};

/// The rows that are measured, and the cells that they may hold.
const MOST_ROWS: usize = 5000;
const MOST_CELLS: usize = 1 << 21;
/// Of a larger table, this many rows farthest from the centre are also looked at as outliers.
const FRINGE: usize = 200;
/// The neighbours that count towards hubness, and those that the likelihood estimate uses.
const HUB_NEIGHBORS: usize = 10;
const LIKELIHOOD_NEIGHBORS: usize = 5;
/// The rows whose every distance is measured.
const CONTRAST_QUERIES: usize = 24;
/// The share of the largest ratios that TwoNN distrusts: near-copies make them huge.
const CENSORED: f64 = 0.1;

/// How the rows fill their space. Identical rows count once.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Geometry {
    /// The number of coordinates, with each category's indicators counted.
    pub dimensions: usize,
    /// The distinct rows that were measured: all of them, or a sample.
    pub sampled_rows: usize,
    /// The TwoNN estimate (Facco et al., 2017), at most `dimensions`.
    pub intrinsic_dimension: f64,
    /// The maximum-likelihood estimate (Levina and Bickel, 2004), at most `dimensions`.
    pub intrinsic_dimension_mle: f64,
    /// The median ratio of a row's nearest distance to its farthest. Near 1, "nearest" means little.
    pub nearest_to_farthest: f64,
    /// Distances to the nearest row, as shares of the typical farthest distance.
    pub nearest_distances: Histogram,
    /// Distances to every row, on the same scale.
    pub all_distances: Histogram,
    /// The skewness of how often each row is among another's 10 nearest.
    pub hubness: f64,
    /// How many rows are among the 10 nearest of 0, 1, 2, … others.
    pub occurrences: Vec<usize>,
    /// [`median_nearest_distance`] for the number of rows and `dimensions`.
    pub median_distance: f64,
    /// The same at the intrinsic dimension.
    pub median_distance_intrinsic: f64,
}

impl Geometry {
    /// Measures a table without a target. Of `options`, only the column roles and the scale count. `None` if it has too
    /// few distinct rows to say anything.
    pub fn of_table(table: &Table, options: &FitOptions, exec: &Exec) -> Result<Option<Self>> {
        let schema = Schema::infer(table, &Roles { target: None, ..options.roles() })?;
        let (cells, kinds) = (Cells::read(&schema, table, exec)?.0, CellKind::of(&schema));
        let scale = plain_scale(options.scale, None, kinds.len());
        Cloud::plain(&cells, &kinds, cells.rows(), scale, options.seed, exec)?.geometry(exec)
    }
}

/// The scaling that was asked for; else none or unit length where validation chose it for pixels or embeddings; else
/// z-scores.
pub(super) fn plain_scale(asked: Option<Scale>, chosen: Option<Scale>, columns: usize) -> Scale {
    let chosen = chosen.filter(|scale| columns >= WIDE && matches!(scale, Scale::None | Scale::Unit));
    asked.filter(|&scale| scale != Scale::Curves).or(chosen).unwrap_or(Scale::Zscore)
}

/// A sample of distinct points, with each one's nearest others by Euclidean distance.
pub(super) struct Cloud {
    pub mapping: Mapping,
    pub centre: Vec<f64>,
    index: Index,
    /// `None` if the points are too few.
    nearest: Option<Nearest>,
    /// The table's row of each point, ascending, and the number of its rows.
    sample: Vec<u32>,
    rows: usize,
    seed: u64,
}

impl Cloud {
    /// The first `rows` of `cells` under the textbook encoding.
    pub fn plain(cells: &Cells, kinds: &[CellKind], rows: usize, scale: Scale, seed: u64, exec: &Exec) -> Result<Self> {
        let sample = random::positions(rows, (4 * MOST_CELLS / kinds.len()).max(1000), seed);
        let encoder = FeatureEncoder::fit(cells, kinds, &sample, scale, true, exec)?;
        let mapping =
            Mapping { columns: Columns::Encoded(encoder), head: None, metric: Metric::Euclidean, single: false };
        Self::new(cells, mapping, rows, seed, exec)
    }

    pub fn new(cells: &Cells, mapping: Mapping, rows: usize, seed: u64, exec: &Exec) -> Result<Self> {
        let mut sample = random::positions(rows, (MOST_CELLS / mapping.outputs()).clamp(500, MOST_ROWS), seed);
        let mut index = Index::new(mapping.apply(cells, &sample, exec)?, Metric::Euclidean, exec)?;
        if !index.groups().are_distinct() {
            sample = index.groups().first_rows().map(|first| sample[first]).collect();
            index =
                Index::new(index.select(index.groups().first_rows().map(|row| row as u32))?, Metric::Euclidean, exec)?;
        }
        let nearest =
            (index.rows() > HUB_NEIGHBORS).then(|| index.query_self().nearest(HUB_NEIGHBORS, exec)).transpose()?;
        let some = random::positions(index.rows(), 500, seed);
        let (points, width) = (index.select(some)?.view().to_f64(), index.columns());
        let centre = (0..width).map(|axis| mean(points[axis..].iter().step_by(width).copied())).collect();
        Ok(Self { mapping, centre, index, nearest, sample, rows, seed })
    }

    /// For the sample and the table's outermost rows, the distance to the fifth neighbour over the median such distance.
    pub fn isolation(&self, cells: &Cells, exec: &Exec) -> Result<Vec<(u32, f64)>> {
        let Some(nearest) = &self.nearest else { return Ok(Vec::new()) };
        let fifth = |nearest: &Nearest| {
            nearest.distances.chunks(nearest.k).map(|list| list[LIKELIHOOD_NEIGHBORS - 1]).collect::<Vec<_>>()
        };
        let (fringe, mut gaps) = (self.fringe(cells, exec)?, fifth(nearest));
        let usual = median(gaps.iter().copied());
        let queries = self.mapping.apply(cells, &fringe, exec)?;
        gaps.extend(fifth(&self.index.query(queries.view())?.nearest(LIKELIHOOD_NEIGHBORS, exec)?));
        Ok(self
            .sample
            .iter()
            .chain(&fringe)
            .zip(gaps)
            .map(|(&row, gap)| (row, gap / usual))
            .filter(|row| row.1.is_finite())
            .collect())
    }

    /// The rows outside the sample that are farthest from its centre.
    fn fringe(&self, cells: &Cells, exec: &Exec) -> Result<Vec<u32>> {
        let others: Vec<u32> = (0..self.rows as u32).filter(|row| self.sample.binary_search(row).is_err()).collect();
        let blocks = exec.map(ranges(others.len(), (1 << 17) / self.centre.len()), |block| {
            let points = self.mapping.apply(cells, &others[block], exec)?.view().to_f64();
            let reach = |point| {
                nearkin_kernels::exact::sum(point, &self.centre, |value, centre| (value - centre) * (value - centre))
            };
            Ok(points.chunks(self.centre.len()).map(reach).collect::<Vec<f64>>())
        })?;
        let mut ranked: Vec<(f64, u32)> = blocks.concat().into_iter().zip(others).collect();
        if ranked.len() > FRINGE {
            ranked.select_nth_unstable_by(FRINGE, |a, b| b.0.total_cmp(&a.0));
        }
        Ok(ranked.iter().take(FRINGE).map(|&(_, row)| row).collect())
    }

    pub fn geometry(&self, exec: &Exec) -> Result<Option<Geometry>> {
        let Self { index, nearest: Some(nearest), rows, .. } = self else { return Ok(None) };
        let (rows, sampled_rows, dimensions) = (*rows, index.rows(), index.columns());
        // Distinct rows can still be at distance 0, as 0 and −0 are.
        let lists: Vec<&[f64]> = nearest.distances.chunks(nearest.k).filter(|list| list[0] > 0.0).collect();
        if lists.is_empty() {
            return Ok(None);
        }
        let probes = random::positions(sampled_rows, CONTRAST_QUERIES, self.seed);
        let everything = index.query_rows(&probes)?.nearest(sampled_rows - 1, exec)?;
        let farthest = median(everything.distances.chunks(everything.k).map(|list| list[everything.k - 1]));
        let on_scale =
            |distances: &mut dyn Iterator<Item = f64>| Histogram::new(0.0, 1.25, 40, distances.map(|d| d / farthest));
        // Rows on a lattice have equally distant neighbours, which both estimates read as endless dimensions.
        let bounded = |estimate: f64| estimate.min(dimensions as f64);
        let intrinsic_dimension = bounded(two_nn(&lists));
        let (hubness, occurrences) = hubness(nearest);
        Ok(Some(Geometry {
            dimensions,
            sampled_rows,
            intrinsic_dimension,
            intrinsic_dimension_mle: bounded(maximum_likelihood(&lists)),
            nearest_to_farthest: median(lists.iter().map(|list| list[0])) / farthest,
            nearest_distances: on_scale(&mut lists.iter().map(|list| list[0])),
            all_distances: on_scale(&mut everything.distances.iter().copied()),
            hubness,
            occurrences,
            median_distance: median_nearest_distance(rows, dimensions as f64),
            median_distance_intrinsic: median_nearest_distance(rows, intrinsic_dimension),
        }))
    }
}

/// In d dimensions ln(r₂/r₁) is exponential with rate d. This is the rate's estimate with the largest values censored.
fn two_nn(lists: &[&[f64]]) -> f64 {
    let mut logs: Vec<f64> = lists.iter().map(|list| (list[1] / list[0]).ln()).collect();
    let kept = logs.len() - (CENSORED * logs.len() as f64) as usize;
    let cutoff = *logs.select_nth_unstable_by(kept - 1, f64::total_cmp).1;
    kept as f64 / logs.iter().map(|log| log.min(cutoff)).sum::<f64>()
}

/// The inverse of the mean of ln(rₖ/rⱼ) over all rows and j < k.
fn maximum_likelihood(lists: &[&[f64]]) -> f64 {
    let last = LIKELIHOOD_NEIGHBORS - 1;
    mean(lists.iter().flat_map(|list| list[..last].iter().map(move |distance| (list[last] / distance).ln()))).recip()
}

fn hubness(nearest: &Nearest) -> (f64, Vec<usize>) {
    let mut counts = vec![0; nearest.rows.len() / nearest.k];
    nearest.rows.iter().for_each(|&row| counts[row as usize] += 1);
    let mut occurrences = vec![0; counts.iter().max().map_or(0, |most| most + 1)];
    counts.iter().for_each(|&count| occurrences[count] += 1);
    let moment = |power| mean(counts.iter().map(|&count| (count as f64 - nearest.k as f64).powi(power)));
    (if moment(2) > 0.0 { moment(3) / moment(2).powf(1.5) } else { 0.0 }, occurrences)
}
