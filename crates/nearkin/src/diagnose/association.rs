//! How much one column says about something else, whatever the shape of the link.

use super::mean;
use crate::encode::CellKind;
use crate::model::{ColumnShare, Study};
use crate::table::Targets;

const MOST_CELLS: usize = 1 << 17;

/// How much of the target each column explains alone, largest first.
pub(super) fn with_target(study: &Study) -> Vec<ColumnShare> {
    let rows = study.problem.splitter.sample(study.rows, (MOST_CELLS / study.problem.kinds.len()).clamp(200, 4000));
    Binned::new(study, &rows).explain(study, &study.problem.targets.select(&rows))
}

/// For each column, the positions of some rows with their bins, in order of bin.
pub(super) struct Binned(Vec<Vec<(u32, usize)>>);

impl Binned {
    pub fn new(study: &Study, rows: &[u32]) -> Self {
        let (kinds, cells) =
            (study.problem.kinds, study.problem.cells.view().select(rows.iter().map(|&row| row as usize)));
        let cells = cells.view().to_f64();
        let column = |(column, kind): (usize, &CellKind)| {
            let values: Vec<f64> = cells[column..].iter().step_by(kinds.len()).copied().collect();
            bins(&values, if *kind == CellKind::Number { (rows.len().isqrt() / 2).clamp(2, 12) } else { rows.len() })
        };
        Self(kinds.iter().enumerate().map(column).collect())
    }

    /// The share of the variance of `targets` that each column's bins explain, largest first.
    pub fn explain(&self, study: &Study, targets: &Targets) -> Vec<ColumnShare> {
        let share = |(column, bins): (String, &Vec<_>)| ColumnShare { column, share: explained(bins, targets) };
        let mut shares: Vec<_> = study.model.schema().column_names().into_iter().zip(&self.0).map(share).collect();
        shares.sort_by(|a, b| b.share.total_cmp(&a.share));
        shares
    }
}

/// Cuts values into about `count` bins of equal size, never between equal values. Gives each bin and position, by bin.
pub(super) fn bins(values: &[f64], count: usize) -> Vec<(u32, usize)> {
    let mut order: Vec<(f64, usize)> = values.iter().copied().zip(0..).collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut binned = Vec::with_capacity(values.len());
    for equal in order.chunk_by(|a, b| a.0.total_cmp(&b.0).is_eq()) {
        let bin = ((binned.len() + equal.len() / 2) * count / values.len()) as u32;
        binned.extend(equal.iter().map(|&(_, position)| (bin, position)));
    }
    binned
}

/// The adjusted R² of predicting by each bin's mean; for classes, of their indicators.
fn explained(bins: &[(u32, usize)], targets: &Targets) -> f64 {
    let groups = || bins.chunk_by(|a, b| a.0 == b.0);
    let (freedom, total) = (bins.len() - groups().count(), scatter(bins, targets));
    if freedom == 0 || total <= 0.0 {
        return 0.0;
    }
    let within: f64 = groups().map(|group| scatter(group, targets)).sum();
    (1.0 - within / freedom as f64 / (total / (bins.len() - 1) as f64)).max(0.0)
}

fn scatter(rows: &[(u32, usize)], targets: &Targets) -> f64 {
    match targets {
        Targets::Values(values) => {
            let centre = mean(rows.iter().map(|row| values[row.1]));
            rows.iter().map(|row| (values[row.1] - centre).powi(2)).sum()
        }
        Targets::Classes(codes) => {
            let mut codes: Vec<u32> = rows.iter().map(|row| codes[row.1]).collect();
            codes.sort_unstable();
            let agreeing: usize = codes.chunk_by(|a, b| a == b).map(|class| class.len().pow(2)).sum();
            rows.len() as f64 - agreeing as f64 / rows.len() as f64
        }
    }
}
