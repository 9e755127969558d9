//! Seeded randomness.

use rand::SeedableRng;

/// A generator whose stream is the same on every platform and in every release.
pub type Random = rand::rngs::Xoshiro256PlusPlus;

/// At most `most` of the positions below `count`, at random, ascending.
///
/// Every nth position would not do: rows often alternate, as the arms of a trial or the hours of a day do.
pub fn positions(count: usize, most: usize, seed: u64) -> Vec<u32> {
    if count <= most {
        return (0..count as u32).collect();
    }
    let drawn = rand::seq::index::sample(&mut Random::seed_from_u64(seed), count, most);
    let mut drawn: Vec<u32> = drawn.into_iter().map(|position| position as u32).collect();
    drawn.sort_unstable();
    drawn
}

/// At most `most` of `items`, at random, in their order.
pub fn sample<T: Copy>(items: &[T], most: usize, seed: u64) -> Vec<T> {
    if items.len() <= most {
        return items.to_vec();
    }
    positions(items.len(), most, seed).into_iter().map(|position| items[position as usize]).collect()
}

/// `items` in a random order.
pub fn shuffled<T: Copy>(items: &[T], seed: u64) -> Vec<T> {
    let mut items = items.to_vec();
    rand::seq::SliceRandom::shuffle(&mut items[..], &mut Random::seed_from_u64(seed));
    items
}
