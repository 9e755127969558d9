//! An inverted list: coded points in blocks. It never changes, so versions of an index share it.

use nearkin_kernels::Shared;
use nearkin_kernels::memory::{OutOfMemory, or_unwind};
use nearkin_kernels::rabitq::Header;

use super::codec::Codec;
use crate::{Exec, Result};

#[derive(Clone, Default)]
pub(super) struct List {
    /// Lists that were made together lie in one allocation, which can then have huge pages.
    storage: Shared<u32>,
    start: usize,
    len: usize,
}

impl List {
    /// Lists of these lengths. `fill` writes the blocks of the list that it is given the number of.
    pub fn together(
        codec: Codec,
        lengths: &[usize],
        exec: &Exec,
        fill: impl Fn(usize, &mut [u32]) + Sync,
    ) -> Result<Vec<Self>> {
        const WORDS_FOR_A_TASK: usize = 1 << 18;
        let (mut storage, words) = (Shared::default(), lengths.iter().map(|&len| codec.words_for(len)).sum::<usize>());
        let step = (lengths.len() * WORDS_FOR_A_TASK / words.max(1)).max(1);
        storage.extend_with(words, |mut rest| {
            let split = |&len: &usize| rest.split_off_mut(..codec.words_for(len)).unwrap_or_default();
            let mut shares: Vec<(usize, &mut [u32])> = lengths.iter().map(split).enumerate().collect();
            exec.for_each(shares.chunks_mut(step), |shares| {
                shares.iter_mut().for_each(|(list, blocks)| fill(*list, blocks));
                Ok(())
            })
        })?;
        Ok(Self::in_storage(codec, lengths, storage))
    }

    /// Lists of these lengths, which lie one after the other in `storage`.
    pub fn in_storage(codec: Codec, lengths: &[usize], storage: Shared<u32>) -> Vec<Self> {
        let place = |end: &mut usize, &len: &usize| {
            let start = std::mem::replace(end, *end + codec.words_for(len));
            Some(Self { storage: storage.clone(), start, len })
        };
        lengths.iter().scan(0, place).collect()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn words(&self, codec: Codec) -> &[u32] {
        &self.storage[self.start..][..codec.words_for(self.len)]
    }

    /// The short codes, and the long ones.
    #[inline]
    pub fn codes(&self, codec: Codec) -> (&[u32], &[u32]) {
        self.words(codec).split_at(codec.short.words_for(self.len))
    }

    pub fn headers(&self, codec: Codec) -> impl Iterator<Item = Header> {
        let blocks = self.words(codec);
        (0..self.len).map(move |row| codec.short.header(blocks, row))
    }

    /// A list of these records and then `records`.
    pub fn extended<'a>(&self, codec: Codec, records: impl ExactSizeIterator<Item = &'a [u32]>) -> Self {
        let (len, (short, long)) = (self.len + records.len(), self.codes(codec));
        Self::alone(codec, len, |words| {
            words[..short.len()].copy_from_slice(short);
            words[codec.short.words_for(len)..][..long.len()].copy_from_slice(long);
            (self.len..).zip(records).for_each(|(row, record)| codec.put((words, len), row, record));
        })
    }

    /// A list of its own allocation, whose blocks `fill` writes.
    pub fn alone(codec: Codec, len: usize, fill: impl FnOnce(&mut [u32])) -> Self {
        let mut storage = Shared::default();
        or_unwind(storage.extend_with(codec.words_for(len), |blocks| {
            fill(blocks);
            Ok::<_, OutOfMemory>(())
        }));
        Self { storage, start: 0, len }
    }

    /// Writes the records that `number` gives a new id, in order.
    pub fn copy_renumbered(&self, codec: Codec, number: impl Fn(u32) -> Option<u32>, (into, len): (&mut [u32], usize)) {
        let mut record = vec![0; codec.record_words()];
        let kept = self.headers(codec).enumerate().filter_map(|(row, header)| Some((row, header, number(header.id)?)));
        for (place, (row, header, id)) in kept.enumerate() {
            codec.get((self.words(codec), self.len), row, &mut record);
            Header { id, ..header }.write(&mut record);
            codec.put((into, len), place, &record);
        }
    }

    /// The memory of these lists, with that of any list that has since been replaced but shares an allocation.
    pub fn bytes(lists: &[Self]) -> usize {
        let mut allocations: Vec<_> = lists.iter().map(|list| (list.storage.as_ptr(), list.storage.len())).collect();
        allocations.sort_unstable();
        allocations.dedup();
        allocations.iter().map(|(_, words)| 4 * words).sum::<usize>() + size_of_val(lists)
    }
}
