//! The centre of each class, and the spread around it.

use nearkin_kernels::memory::{prefetch, zeroed};
use nearkin_kernels::vectorized;

use super::targets::check_rows;
use crate::collect::Groups;
use crate::matrix::PASS_VALUES;
use crate::statistics::quantile;
use crate::{Exec, Matrix, MatrixView, Result, ensure};

/// What stands for the rows of a class, column by column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Centre {
    Mean,
    Median,
}

/// One centre for each class. A row of weight w counts as w copies.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Centres {
    /// A row for each class. A class without rows has zeros.
    pub centres: Matrix,
    /// The total weight of each class.
    pub sizes: Vec<f64>,
    /// For each column, the weighted sum over all the rows.
    pub sums: Vec<f64>,
    /// For each column, the weighted sum of the squared gaps between the rows and their own centres.
    pub scatter: Vec<f64>,
}

impl Centres {
    /// `codes` are below `classes`, one for each row.
    pub fn new(
        rows: MatrixView,
        codes: &[u32],
        classes: usize,
        weights: Option<&[f64]>,
        centre: Centre,
        exec: &Exec,
    ) -> Result<Self> {
        check_rows(&Groups::distinct(rows.rows()), codes.len(), weights)?;
        ensure!(codes.iter().all(|&code| (code as usize) < classes), "a row's class is not one of the {classes}");
        rows.check_finite(false, exec)?;
        let (columns, weighted) = (rows.columns(), Weighted { rows, weights });
        let members = Groups::from_points(codes.to_vec(), classes)?;
        let (mut centres, mut sizes) = (zeroed(classes * columns), vec![0.0; classes]);
        // The classes are shared out by the shape of the data alone, so that the threads change no sum.
        let step = (PASS_VALUES * classes / (rows.rows() * columns).max(1)).max(1);
        let parts = centres.chunks_mut(step * columns).zip(sizes.chunks_mut(step)).zip((0..).step_by(step));
        let parts = exec.map(parts, |((centres, sizes), first)| {
            let (mut sums, mut scatter) = (vec![0.0; columns], vec![0.0; columns]);
            for ((own, size), class) in centres.chunks_mut(columns).zip(sizes).zip(first..) {
                let members = members.members(&class);
                *size = members.iter().map(|&row| weighted.weight(row)).sum();
                weighted.add_up(members, own, exec, |_, value| value);
                sums.iter_mut().zip(&*own).for_each(|(sum, own)| *sum += own);
                match centre {
                    _ if *size == 0.0 => continue,
                    Centre::Mean => own.iter_mut().for_each(|sum| *sum /= *size),
                    Centre::Median => own.copy_from_slice(&weighted.medians(members, exec)?),
                }
                let own = &own[..columns];
                weighted.add_up(members, &mut scatter, exec, |column, value| (value - own[column]).powi(2));
            }
            Ok([sums, scatter])
        })?;
        let total = |which: usize| (0..columns).map(|at| parts.iter().map(|part| part[which][at]).sum()).collect();
        Ok(Self { centres: Matrix::new(centres, columns)?, sizes, sums: total(0), scatter: total(1) })
    }
}

struct Weighted<'a> {
    rows: MatrixView<'a>,
    weights: Option<&'a [f64]>,
}

impl Weighted<'_> {
    fn weight(&self, row: u32) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row as usize])
    }

    /// Adds a weighted `term` of each column and value of these rows to `sums`.
    #[inline(always)]
    fn add_up(&self, members: &[u32], sums: &mut [f64], exec: &Exec, term: impl Fn(usize, f64) -> f64) {
        const AHEAD: usize = 4;
        let mut values = vec![0.0; sums.len()];
        vectorized!(exec.isa(), {
            for (position, &row) in members.iter().enumerate() {
                if let Some(&later) = members.get(position + AHEAD) {
                    prefetch(self.rows.slice(later as usize..later as usize + 1).bytes());
                }
                self.rows.read_row(row as usize, &mut values);
                let weight = self.weight(row);
                for (column, (sum, &value)) in sums.iter_mut().zip(&values).enumerate() {
                    *sum += weight * term(column, value);
                }
            }
        });
    }

    fn medians(&self, members: &[u32], exec: &Exec) -> Result<Vec<f64>> {
        let weights: Vec<f64> = members.iter().map(|&row| self.weight(row)).collect();
        let are_equal = weights.iter().all(|&weight| weight == weights[0]);
        self.rows.map_columns(members, exec, |_, values| match are_equal {
            true => quantile(values, 0.5),
            false => weighted_median(values, &weights),
        })
    }
}

/// Where exactly half of the weight lies to each side of a gap, its middle.
fn weighted_median(values: &[f64], weights: &[f64]) -> f64 {
    fn halfway<'a>(pairs: impl Iterator<Item = &'a (f64, f64)> + Clone) -> f64 {
        let (half, mut passed) = (pairs.clone().map(|pair| pair.1).sum::<f64>() / 2.0, 0.0);
        let has_reached_half = |pair: &&(f64, f64)| {
            passed += pair.1;
            passed >= half
        };
        pairs.into_iter().find(has_reached_half).map_or(0.0, |pair| pair.0)
    }
    let mut pairs: Vec<(f64, f64)> = values.iter().copied().zip(weights.iter().copied()).collect();
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    halfway(pairs.iter()).midpoint(halfway(pairs.iter().rev()))
}
