//! Counting the rows within a radius, without holding them.

use super::{KOrRadius, Search, check_results};
use crate::{Exec, Result, ensure};

/// The hits of `search` may come in any order.
pub(crate) fn count_within(search: &(impl Search + ?Sized), radii: &[f64], exec: &Exec) -> Result<Vec<usize>> {
    ensure!(!radii.is_empty() && radii.is_sorted(), "the radii must be numbers in ascending order");
    let width = radii.len();
    check_results(search.queries().saturating_mul(width))?;
    let mut counts = vec![0; search.queries() * width];
    let mut left = &mut counts[..];
    search.visit(KOrRadius::Within(radii[width - 1]), exec, &mut |block| {
        let counts = left.split_off_mut(..block.len() * width).unwrap_or_default();
        Box::new(move |query, hits| {
            let counts = &mut counts[(query - block.start) * width..][..width];
            let neighborhood = search.neighborhood(query, hits);
            for hit in hits {
                counts[radii[..width - 1].partition_point(|&radius| radius < hit.distance)] += neighborhood.count(hit);
            }
            (1..width).for_each(|radius| counts[radius] += counts[radius - 1]);
        })
    })?;
    Ok(counts)
}
