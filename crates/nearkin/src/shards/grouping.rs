//! Dividing cells among shards of similar size, so that neighbouring cells share one.

use nearkin_kernels::rabitq::sum;

use crate::{Exec, Result, random};

/// A row links its own cell to the next nearest ones, up to this many in all.
pub(super) const LINKED_CELLS: usize = 4;
/// No cell moves to a shard that would then be this many times the average.
const LARGEST_LOAD: f32 = 1.15;
/// The share of its links that a cell would give up to be in an empty shard instead of an average one.
const BALANCE: f32 = 0.1;
const ROUNDS: u64 = 8;

/// The shard of each cell. `nearest` has the [`LINKED_CELLS`] nearest cells of each row of a sample.
pub(super) fn group(
    (centroids, width): (&[f32], usize),
    nearest: &[u32],
    shards: usize,
    seed: u64,
    exec: &Exec,
) -> Result<Vec<u32>> {
    let count = centroids.len() / width;
    let (mut weights, mut links) = (vec![0.0; count], vec![Vec::new(); count]);
    for [own, others @ ..] in nearest.as_chunks::<LINKED_CELLS>().0 {
        weights[*own as usize] += 1.0;
        links[*own as usize].extend(others);
        others.iter().for_each(|&other| links[other as usize].push(*own));
    }
    let mut cells: Vec<Cell> = (centroids.chunks(width).zip(&weights).enumerate())
        .map(|(number, (centroid, &weight))| Cell { number, centroid, weight, along: 0.0 })
        .collect();
    let mut owners = vec![0; count];
    bisect(&mut cells, 0..shards as u32, &mut owners, exec)?;
    for round in 0..ROUNDS {
        exec.check()?;
        let order = random::shuffled(&Vec::from_iter(0..count), seed.wrapping_add(round));
        propagate_labels(&order, (&weights, &links), shards, &mut owners);
    }
    Ok(owners)
}

struct Cell<'a> {
    number: usize,
    centroid: &'a [f32],
    weight: f32,
    /// Its place along the axis that is being cut.
    along: f32,
}

/// Cuts across the principal axis, again and again.
fn bisect(cells: &mut [Cell], shards: std::ops::Range<u32>, owners: &mut [u32], exec: &Exec) -> Result<()> {
    exec.check()?;
    if shards.len() == 1 || cells.is_empty() {
        cells.iter().for_each(|cell| owners[cell.number] = shards.start);
        return Ok(());
    }
    let total: f32 = cells.iter().map(|cell| cell.weight).sum();
    let mut axis: Vec<f32> =
        cells[0].centroid.iter().zip(cells[cells.len() - 1].centroid).map(|(a, b)| a - b).collect();
    for _ in 0..ROUNDS {
        let largest = axis.iter().fold(f32::MIN_POSITIVE, |largest, value| value.abs().max(largest));
        axis.iter_mut().for_each(|value| *value /= largest);
        cells.iter_mut().for_each(|cell| cell.along = sum(cell.centroid, &axis, |a, b| a * b));
        let middle = cells.iter().map(|cell| cell.weight * cell.along).sum::<f32>() / total.max(1.0);
        axis.fill(0.0);
        for cell in &*cells {
            let pull = cell.weight * (cell.along - middle);
            axis.iter_mut().zip(cell.centroid).for_each(|(axis, value)| *axis += pull * value);
        }
    }
    cells.sort_by(|a, b| a.along.total_cmp(&b.along));
    let half = shards.len() as u32 / 2;
    let mut left = total * half as f32 / shards.len() as f32;
    let is_before = |cell: &&Cell| {
        left -= cell.weight;
        left + cell.weight / 2.0 > 0.0
    };
    let (before, after) = cells.split_at_mut(cells.iter().take_while(is_before).count());
    bisect(before, shards.start..shards.start + half, owners, exec)?;
    bisect(after, shards.start + half..shards.end, owners, exec)
}

/// Moves each cell in turn to the shard that has most of its links, if that has room.
fn propagate_labels(order: &[usize], (weights, links): (&[f32], &[Vec<u32>]), shards: usize, owners: &mut [u32]) {
    let per_load = shards as f32 / weights.iter().sum::<f32>();
    let (mut loads, mut shares) = (vec![0.0; shards], vec![0.0; shards]);
    owners.iter().zip(weights).for_each(|(&owner, weight)| loads[owner as usize] += weight * per_load);
    for &cell in order {
        let (own, load, links) = (owners[cell] as usize, weights[cell] * per_load, &links[cell]);
        loads[own] -= load;
        let linked: Vec<usize> = links.iter().map(|&other| owners[other as usize] as usize).collect();
        linked.iter().for_each(|&shard| shares[shard] += 1.0 / links.len() as f32);
        let merit = |shard: usize| shares[shard] - BALANCE * loads[shard] * loads[shard];
        let open = linked.iter().copied().filter(|&shard| loads[shard] + load <= LARGEST_LOAD);
        let best = open.fold(own, |best, shard| if merit(shard) > merit(best) { shard } else { best });
        linked.iter().for_each(|&shard| shares[shard] = 0.0);
        loads[best] += load;
        owners[cell] = best as u32;
    }
}
