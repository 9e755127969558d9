//! An inverted list: coded points in blocks. It never changes, so versions of an index share it.

use nearkin_kernels::Shared;
use nearkin_kernels::memory::{OutOfMemory, or_unwind};
use nearkin_kernels::rabitq::{Format, Header};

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
        format: Format,
        lengths: &[usize],
        exec: &Exec,
        fill: impl Fn(usize, &mut [u32]) + Sync,
    ) -> Result<Vec<Self>> {
        const WORDS_FOR_A_TASK: usize = 1 << 18;
        let (mut storage, words) = (Shared::default(), lengths.iter().map(|&len| format.words_for(len)).sum::<usize>());
        let step = (lengths.len() * WORDS_FOR_A_TASK / words.max(1)).max(1);
        storage.extend_with(words, |mut rest| {
            let split = |&len: &usize| rest.split_off_mut(..format.words_for(len)).unwrap_or_default();
            let mut shares: Vec<(usize, &mut [u32])> = lengths.iter().map(split).enumerate().collect();
            exec.for_each(shares.chunks_mut(step), |shares| {
                shares.iter_mut().for_each(|(list, blocks)| fill(*list, blocks));
                Ok(())
            })
        })?;
        Ok(Self::in_storage(format, lengths, storage))
    }

    /// Lists of these lengths, which lie one after the other in `storage`.
    pub fn in_storage(format: Format, lengths: &[usize], storage: Shared<u32>) -> Vec<Self> {
        let place = |end: &mut usize, &len: &usize| {
            let start = std::mem::replace(end, *end + format.words_for(len));
            Some(Self { storage: storage.clone(), start, len })
        };
        lengths.iter().scan(0, place).collect()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn blocks(&self, format: Format) -> &[u32] {
        &self.storage[self.start..][..format.words_for(self.len)]
    }

    pub fn headers(&self, format: Format) -> impl Iterator<Item = Header> {
        let blocks = self.blocks(format);
        (0..self.len).map(move |row| format.header(blocks, row))
    }

    /// A list of these records and then `records`.
    pub fn extended<'a>(&self, format: Format, records: impl ExactSizeIterator<Item = &'a [u32]>) -> Self {
        let old = self.blocks(format);
        Self::alone(format, self.len + records.len(), |blocks| {
            blocks[..old.len()].copy_from_slice(old);
            (self.len..).zip(records).for_each(|(row, record)| format.put(blocks, row, record));
        })
    }

    /// A list of its own allocation, whose blocks `fill` writes.
    pub fn alone(format: Format, len: usize, fill: impl FnOnce(&mut [u32])) -> Self {
        let mut storage = Shared::default();
        or_unwind(storage.extend_with(format.words_for(len), |blocks| {
            fill(blocks);
            Ok::<_, OutOfMemory>(())
        }));
        Self { storage, start: 0, len }
    }

    /// Writes the records that `number` gives a new id, in order.
    pub fn copy_renumbered(&self, format: Format, number: impl Fn(u32) -> Option<u32>, into: &mut [u32]) {
        let mut record = vec![0; format.record_words()];
        let kept = self.headers(format).enumerate().filter_map(|(row, header)| Some((row, header, number(header.id)?)));
        for (place, (row, header, id)) in kept.enumerate() {
            format.get(self.blocks(format), row, &mut record);
            Header { id, ..header }.write(&mut record);
            format.put(into, place, &record);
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
