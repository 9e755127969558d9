//! Lloyd's k-means, with clusters kept to similar sizes.

use nearkin_kernels::vectorized;

use super::coarse_quantizer::CoarseQuantizer;
use crate::tuning::ivf::KMEANS_ITERATIONS;
use crate::{Exec, Result};

/// Finds `count` centroids of `sample`, whose rows are in a random order.
pub(super) fn train(sample: &[f32], dimensions: usize, count: usize, exec: &Exec) -> Result<CoarseQuantizer> {
    const STEP: usize = 256;
    let (isa, total) = (exec.isa(), sample.len() / dimensions);
    let mut centroids = sample[..count * dimensions].to_vec();
    // Early iterations only need to be roughly right.
    let share = |iteration| if iteration < KMEANS_ITERATIONS / 2 { total / 3 } else { total }.max(count);
    exec.begin("clustering", (0..KMEANS_ITERATIONS).map(share).sum());
    for iteration in 0..KMEANS_ITERATIONS {
        let rows = &sample[(total - share(iteration)) * dimensions..];
        let (quantizer, mut nearest) =
            (CoarseQuantizer::new(isa, centroids.clone(), dimensions), vec![0; share(iteration)]);
        let steps = rows.chunks(STEP * dimensions).zip(nearest.chunks_mut(STEP));
        exec.for_each_with(steps, Default::default, |routing, (rows, nearest)| {
            rows.chunks(dimensions)
                .zip(&mut *nearest)
                .for_each(|(row, list)| *list = quantizer.nearest(isa, row, routing));
            exec.advance(nearest.len());
            Ok(())
        })?;
        let mut members = vec![Vec::new(); count];
        rows.chunks(dimensions).zip(nearest).for_each(|(row, centroid)| members[centroid as usize].push(row));
        if iteration + 1 < KMEANS_ITERATIONS {
            even_out(&mut members);
        }
        exec.for_each(centroids.chunks_mut(STEP * dimensions).zip(members.chunks(STEP)), |(centroids, members)| {
            for (centroid, rows) in centroids.chunks_mut(dimensions).zip(members).filter(|(_, rows)| !rows.is_empty()) {
                vectorized!(isa, mean(rows, centroid));
            }
            Ok(())
        })?;
    }
    Ok(CoarseQuantizer::new(isa, centroids, dimensions))
}

/// Gives up the smallest clusters, to split the largest.
fn even_out(members: &mut [Vec<&[f32]>]) {
    let average = members.iter().map(Vec::len).sum::<usize>() / members.len();
    let mut by_size: Vec<usize> = (0..members.len()).collect();
    by_size.sort_by_key(|&cluster| members[cluster].len());
    for (&small, &large) in by_size.iter().zip(by_size.iter().rev()) {
        let size = members[large].len();
        if 4 * members[small].len() > average || 2 * size < 3 * average.max(2) {
            break;
        }
        members[small] = members[large].split_off(size / 2);
    }
}

#[inline(always)]
fn mean(rows: &[&[f32]], centroid: &mut [f32]) {
    let share = 1.0 / rows.len() as f32;
    centroid.fill(0.0);
    for row in rows {
        centroid.iter_mut().zip(*row).for_each(|(total, value)| *total += value * share);
    }
}
