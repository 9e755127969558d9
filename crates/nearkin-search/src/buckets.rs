//! Bringing together the items that have one small key.

/// The items in order of `bucket`, which is below `buckets`. Those of one bucket keep their order.
pub(crate) fn by_bucket<T: Copy + Default>(
    items: impl Iterator<Item = T> + Clone,
    buckets: usize,
    bucket: impl Fn(T) -> usize,
) -> Vec<T> {
    let mut next = vec![0; buckets + 1];
    items.clone().for_each(|item| next[bucket(item) + 1] += 1);
    (1..=buckets).for_each(|at| next[at] += next[at - 1]);
    let mut sorted = vec![T::default(); next[buckets]];
    for item in items {
        let slot = &mut next[bucket(item)];
        sorted[*slot] = item;
        *slot += 1;
    }
    sorted
}
