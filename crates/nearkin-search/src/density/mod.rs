//! Kernel density: for each query, the logarithm of Σ weight · kernel over the rows. The caller normalises it.

mod tree;

pub use nearkin_kernels::density::Kernel;
use nearkin_kernels::density::{BLOCK_ROWS, KernelSum};
pub use tree::{DensityTree, Tolerance};

use crate::collect::KOrRadius;
use crate::{Exec, Result, Search, ensure};

/// The sums under any metric, from a search. [`DensityTree`] is much faster, where it serves the metric.
pub fn log_sums(
    search: &dyn Search,
    weights: Option<&[f64]>,
    kernel: Kernel,
    bandwidth: f64,
    exec: &Exec,
) -> Result<Vec<f64>> {
    ensure!(bandwidth > 0.0, "the bandwidth is {bandwidth}, but it must be positive");
    ensure!(weights.is_none_or(|all| all.len() == search.groups().rows()), "there is not one weight for each row");
    let radius = KOrRadius::Within(if kernel.is_compact() { bandwidth } else { f64::INFINITY });
    let mut sums = vec![0.0; search.queries()];
    let mut left = &mut sums[..];
    search.visit(radius, exec, &mut |block| {
        let (sums, mut rows) = (left.split_off_mut(..block.len()).unwrap_or_default(), Vec::new());
        Box::new(move |query, hits| {
            rows.clear();
            search.neighborhood(query, hits).for_each_row(usize::MAX, |distance, row| {
                rows.push((distance, weights.map_or(1.0, |weights| weights[row as usize])));
            });
            rows.retain(|&(_, weight)| weight > 0.0);
            let mut sum = KernelSum::new(kernel, bandwidth);
            for rows in rows.chunks(BLOCK_ROWS) {
                let row = |lane: usize| rows.get(lane).copied().unwrap_or((rows[0].0, 0.0));
                let [distances, weights] = [|row: (f64, f64)| row.0, |row: (f64, f64)| row.1]
                    .map(|part: fn((f64, f64)) -> f64| std::array::from_fn(|lane| part(row(lane))));
                sum.add(exec.isa(), &distances, &weights);
            }
            sums[query - block.start] = libm::log(sum.scaled) + sum.shift;
        })
    })?;
    Ok(sums)
}
