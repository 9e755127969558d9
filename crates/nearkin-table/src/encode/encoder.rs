//! The textbook encoding: numbers filled and scaled, categories as 0/1 indicators.

use serde::{Deserialize, Serialize};

use super::{Affine, CellKind, Cells, Scale};
use nearkin_search::statistics::quantile;
use nearkin_search::{Exec, Result, ensure, random};

/// The indicators of one column take at most about this many cells, but a column always gets its commonest few.
const MOST_INDICATOR_CELLS: usize = 1 << 25;
const FEWEST_INDICATORS: usize = 32;
/// In a larger table with nothing missing, the median that would fill a later gap comes from a sample.
const MOST_CELLS_FOR_MEDIANS: usize = 1 << 23;
const MEDIAN_SAMPLE: usize = 2048;

/// Turns rows of [`Cells`] into rows of finite numbers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FeatureEncoder {
    columns: Vec<Encoding>,
    unit_length: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Encoding {
    Number {
        fill: f64,
        scaling: Affine,
    },
    /// One indicator for each of these ascending codes. Any other category is all zeros.
    Indicators(Vec<i64>),
}

/// The code under which a missing category is a category of its own.
const MISSING: i64 = -2;

fn code(cell: f64) -> i64 {
    if cell.is_nan() { MISSING } else { cell as i64 }
}

impl FeatureEncoder {
    /// Without `indicators`, a category stays one column of codes, as the Hamming distance needs.
    pub fn fit(
        cells: &Cells,
        kinds: &[CellKind],
        rows: &[u32],
        scale: Scale,
        indicators: bool,
        exec: &Exec,
    ) -> Result<Self> {
        let is_large = rows.len() * kinds.len() > MOST_CELLS_FOR_MEDIANS && !cells.has_missing;
        let sample: Vec<u32>;
        let rows = if is_large && scale == Scale::None && kinds.iter().all(|&kind| kind == CellKind::Number) {
            sample = random::sample(rows, MEDIAN_SAMPLE, 0);
            &sample
        } else {
            rows
        };
        let columns = cells.view().map_columns(rows, exec, |column, values| match kinds[column] {
            CellKind::Number => number(values, scale, if is_large { MEDIAN_SAMPLE } else { usize::MAX }),
            CellKind::Category { .. } if indicators => Encoding::Indicators(commonest_codes(values)),
            CellKind::Category { .. } => Encoding::Number { fill: MISSING as f64, scaling: Affine::IDENTITY },
        })?;
        Ok(Self { columns, unit_length: scale == Scale::Unit })
    }

    /// How many outputs each column has.
    pub fn widths(&self) -> impl Iterator<Item = usize> {
        self.columns.iter().map(|column| if let Encoding::Indicators(codes) = column { codes.len() } else { 1 })
    }

    /// Whether a row with nothing missing comes out as it went in.
    pub fn is_identity(&self) -> bool {
        !self.unit_length
            && self.columns.iter().all(|column| matches!(column, Encoding::Number { scaling: Affine::IDENTITY, .. }))
    }

    /// What stands in for a missing number in this column.
    pub fn fill(&self, column: usize) -> Option<f64> {
        if let Encoding::Number { fill, .. } = self.columns[column] { Some(fill) } else { None }
    }

    /// How many categories of a column get indicators of their own, if the column is large enough to be refused more.
    pub fn indicator_limit(rows: usize) -> usize {
        (MOST_INDICATOR_CELLS / rows.max(1)).max(FEWEST_INDICATORS)
    }

    #[inline(always)]
    pub fn apply(&self, cells: &[f64], outputs: &mut [f64]) {
        let mut next = 0;
        for (column, &cell) in self.columns.iter().zip(cells) {
            match column {
                Encoding::Number { fill, scaling } => {
                    outputs[next] = scaling.apply(if cell.is_nan() { *fill } else { cell });
                    next += 1;
                }
                Encoding::Indicators(codes) => {
                    outputs[next..][..codes.len()].fill(0.0);
                    if let Ok(position) = codes.binary_search(&code(cell)) {
                        outputs[next + position] = 1.0;
                    }
                    next += codes.len();
                }
            }
        }
        if self.unit_length {
            let length = nearkin_kernels::exact::length(outputs);
            outputs.iter_mut().for_each(|output| *output = if length > 0.0 { *output / length } else { 0.0 });
        }
    }

    /// Checks an encoder that was read from a file.
    pub fn validate(&self, kinds: &[CellKind]) -> Result<()> {
        let fits = |(width, kind): (usize, &CellKind)| match *kind {
            CellKind::Number => width == 1,
            CellKind::Category { levels } => (1..=levels + 1).contains(&width),
        };
        ensure!(
            self.columns.len() == kinds.len() && self.widths().zip(kinds).all(fits),
            "the encoding is not that of the columns"
        );
        Ok(())
    }
}

fn number(values: &mut [f64], scale: Scale, median_sample: usize) -> Encoding {
    let mut present = random::sample(values, median_sample, 0);
    present.retain(|value| !value.is_nan());
    let fill = quantile(&mut present, 0.5);
    values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = fill);
    Encoding::Number { fill, scaling: Affine::fit(scale, values) }
}

fn commonest_codes(values: &[f64]) -> Vec<i64> {
    let mut codes: Vec<i64> = values.iter().map(|&cell| code(cell)).collect();
    codes.sort_unstable();
    let mut runs: Vec<&[i64]> = codes.chunk_by(|a, b| a == b).collect();
    runs.sort_by_key(|run| std::cmp::Reverse(run.len()));
    let mut kept: Vec<i64> =
        runs.iter().take(FeatureEncoder::indicator_limit(values.len())).map(|run| run[0]).collect();
    kept.sort_unstable();
    kept
}
