//! The textbook encoding: numbers filled and scaled, categories as 0/1 indicators.

use serde::{Deserialize, Serialize};

use super::{Affine, CellKind, Cells, Scale, UNSEEN};
use nearkin_search::statistics::quantile;
use nearkin_search::{Exec, Result, ensure, random};

/// A column with more categories than this gets indicators only while those of the whole table are few and small.
const FEW_CATEGORIES: usize = 64;
const MOST_INDICATORS: usize = 1024;
const MOST_INDICATOR_CELLS: usize = 1 << 22;
/// The length of the signature that a category gets instead. The distance between two is within 20% of that between
/// indicators 19 times in 20.
const SIGNS: usize = 24;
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
    /// For each code, a row of pseudorandom signs of length 1. An unseen category is all zeros.
    Signatures,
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
        let most_levels = Self::most_indicators(kinds, cells.rows());
        let columns = cells.view().map_columns(rows, exec, |column, values| match kinds[column] {
            CellKind::Number => number(values, scale, if is_large { MEDIAN_SAMPLE } else { usize::MAX }),
            CellKind::Category { levels } if indicators && levels > most_levels => Encoding::Signatures,
            CellKind::Category { .. } if indicators => Encoding::Indicators(distinct_codes(values)),
            CellKind::Category { .. } => Encoding::Number { fill: MISSING as f64, scaling: Affine::IDENTITY },
        })?;
        Ok(Self { columns, unit_length: scale == Scale::Unit })
    }

    /// How many outputs each column has.
    pub fn widths(&self) -> impl Iterator<Item = usize> {
        self.columns.iter().map(|column| match column {
            Encoding::Number { .. } => 1,
            Encoding::Indicators(codes) => codes.len(),
            Encoding::Signatures => SIGNS,
        })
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

    /// How many columns of this table get signatures in place of indicators.
    pub fn signatures(kinds: &[CellKind], rows: usize) -> usize {
        let most = Self::most_indicators(kinds, rows);
        kinds.iter().filter(|kind| matches!(kind, CellKind::Category { levels } if *levels > most)).count()
    }

    /// The most categories that a column of this table can have and still get indicators.
    pub fn most_indicators(kinds: &[CellKind], rows: usize) -> usize {
        let all: usize =
            kinds.iter().map(|kind| if let CellKind::Category { levels } = kind { *levels } else { 0 }).sum();
        if all <= MOST_INDICATORS && all * rows <= MOST_INDICATOR_CELLS { all } else { FEW_CATEGORIES }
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
                Encoding::Signatures => {
                    let signs = xxhash_rust::xxh3::xxh3_64(&code(cell).to_le_bytes());
                    let size = if cell == UNSEEN { 0.0 } else { (SIGNS as f64).sqrt().recip() };
                    for (bit, output) in outputs[next..][..SIGNS].iter_mut().enumerate() {
                        *output = if signs >> bit & 1 == 0 { size } else { -size };
                    }
                    next += SIGNS;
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
            CellKind::Category { levels } => (1..=SIGNS.max(levels + 1)).contains(&width),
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

fn distinct_codes(values: &[f64]) -> Vec<i64> {
    let mut codes: Vec<i64> = values.iter().map(|&cell| code(cell)).collect();
    codes.sort_unstable();
    codes.dedup();
    codes
}
