//! An id for each slot, and the way back. A clone shares nearly all of it with the directory that it grows into.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use nearkin_kernels::Shared;
use nearkin_kernels::memory::{collected, prefetch, with_capacity};
use once_cell::race::OnceBox;

use super::ids::{Id, IdList, Ids};
use crate::store::{Reader, Writer};
use crate::{Error, Result, ensure};

#[derive(Clone)]
pub(super) struct Directory {
    keys: Keys,
    /// They cover the slots in order, each more than twice as many as the next.
    runs: Arc<[Arc<Run>]>,
}

#[derive(Clone)]
enum Keys {
    Integers(Shared<i64>),
    /// Name `n` lies between the offsets `n` and `n + 1` of the text.
    Names {
        offsets: Shared<u64>,
        text: Shared<u8>,
    },
}

/// Some consecutive slots, with a table that is made when an id is first looked up.
struct Run {
    slots: Range<u32>,
    table: OnceBox<Table>,
}

#[derive(Default)]
struct Table {
    hasher: DefaultHashBuilder,
    /// The last slot of each id.
    last: HashTable<u32>,
    /// For a slot whose id came before, that earlier slot.
    earlier: HashMap<u32, u32>,
}

impl Keys {
    fn len(&self) -> usize {
        match self {
            Self::Integers(ids) => ids.len(),
            Self::Names { offsets, .. } => offsets.len() - 1,
        }
    }

    #[inline]
    fn bytes(&self, slot: u32) -> &[u8] {
        match self {
            Self::Integers(ids) => bytemuck::bytes_of(&ids[slot as usize]),
            Self::Names { offsets, text } => {
                &text[offsets[slot as usize] as usize..offsets[slot as usize + 1] as usize]
            }
        }
    }

    fn extend_names<'a>(&mut self, names: impl ExactSizeIterator<Item = &'a [u8]> + Clone) -> Result<()> {
        let Self::Names { offsets, text } = self else { unreachable!("the kind of the ids has been checked") };
        let mut end = text.len();
        offsets.extend(names.clone().map(|name| {
            end += name.len();
            end as u64
        }))?;
        text.extend_with(end - text.len(), |mut room| {
            names.for_each(|name| room.split_off_mut(..name.len()).unwrap_or_default().copy_from_slice(name));
            Ok(())
        })
    }
}

impl Table {
    fn new(keys: &Keys, slots: Range<u32>, is_live: impl Fn(u32) -> bool) -> Result<Box<Self>> {
        let mut table = Box::<Self>::default();
        let Self { hasher, last, earlier } = &mut *table;
        let hash = |slot: &u32| hasher.hash_one(keys.bytes(*slot));
        last.try_reserve(slots.len(), hash).map_err(|_| Error::OutOfMemory)?;
        for slot in slots.filter(|&slot| is_live(slot)) {
            match last.entry(hash(&slot), |&other| keys.bytes(other) == keys.bytes(slot), hash) {
                Entry::Vacant(entry) => _ = entry.insert(slot),
                Entry::Occupied(mut entry) => {
                    earlier.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
                    earlier.insert(slot, std::mem::replace(entry.get_mut(), slot));
                }
            }
        }
        Ok(table)
    }
}

impl Directory {
    pub fn new(ids: &Ids) -> Result<Self> {
        let mut directory =
            if let Ids::Names(_) = ids { Self::of_names() } else { Self::of_integers(Shared::default()) };
        directory.extend_keys(ids)?;
        Ok(Self::of(directory.keys))
    }

    /// An empty directory of names.
    pub fn of_names() -> Self {
        Self::of(Keys::Names { offsets: vec![0].into(), text: Shared::default() })
    }

    pub fn of_integers(ids: Shared<i64>) -> Self {
        Self::of(Keys::Integers(ids))
    }

    fn of(keys: Keys) -> Self {
        Self { runs: [Arc::new(Run { slots: 0..keys.len() as u32, table: OnceBox::new() })].into(), keys }
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn has_names(&self) -> bool {
        matches!(self.keys, Keys::Names { .. })
    }

    /// The id in each slot, if the ids are integers.
    pub fn integers(&self) -> Option<&[i64]> {
        if let Keys::Integers(ids) = &self.keys { Some(ids) } else { None }
    }

    pub fn get(&self, slot: u32) -> Id<'_> {
        self.integers().map_or_else(|| Id::Name(self.name(slot)), |ids| Id::Integer(ids[slot as usize]))
    }

    #[inline]
    pub fn name(&self, slot: u32) -> &str {
        std::str::from_utf8(self.keys.bytes(slot)).unwrap_or_default()
    }

    /// The ids in these slots.
    pub fn list(&self, slots: &[u32]) -> IdList<'_> {
        const AHEAD: usize = 12;
        let Keys::Names { offsets, .. } = &self.keys else {
            let ids = self.integers().unwrap_or_default();
            return IdList::Integers(collected(slots.iter().map(|&slot| ids[slot as usize])));
        };
        let mut names = with_capacity(slots.len());
        for (at, &slot) in slots.iter().enumerate() {
            slots.get(at + 2 * AHEAD).inspect(|&&later| prefetch(&offsets[later as usize..][..2]));
            slots.get(at + AHEAD).inspect(|&&later| prefetch(self.keys.bytes(later)));
            names.push(self.name(slot));
        }
        IdList::Names(names)
    }

    /// Fails unless `ids` are of this directory's kind.
    pub fn check_kind(&self, ids: &Ids) -> Result<()> {
        let own = if self.has_names() { "strings" } else { "integers" };
        let is_alike = self.has_names() == matches!(ids, Ids::Names(_));
        ensure!(is_alike || ids.is_empty(), "the ids of this index are {own}, and the given ones are not");
        Ok(())
    }

    /// Gives `each` every slot that has this id, the last first. Those of removed rows may be among them.
    #[inline]
    pub fn find(&self, id: Id, mut each: impl FnMut(u32)) -> Result<()> {
        let wanted = match (&id, self.has_names()) {
            (Id::Integer(id), false) => bytemuck::bytes_of(id),
            (Id::Name(name), true) => name.as_bytes(),
            _ => return Ok(()),
        };
        for run in self.runs.iter().rev() {
            let table = self.table(run)?;
            let last = table.last.find(table.hasher.hash_one(wanted), |&slot| self.keys.bytes(slot) == wanted);
            std::iter::successors(last, |&slot| table.earlier.get(slot)).for_each(|&slot| each(slot));
        }
        Ok(())
    }

    /// Makes the tables that the first lookup would.
    pub fn prepare(&self) -> Result<()> {
        self.runs.iter().try_for_each(|run| self.table(run).map(drop))
    }

    #[inline]
    fn table<'a>(&self, run: &'a Run) -> Result<&'a Table> {
        // Older versions share the run, so a table that is made this late leaves out no slot.
        run.table.get_or_try_init(|| Table::new(&self.keys, run.slots.clone(), |_| true))
    }

    /// Appends ids of this directory's kind. Earlier slots that are not `is_live` need never be found again.
    pub fn extend(&mut self, added: &Ids, is_live: impl Fn(u32) -> bool) -> Result<()> {
        if added.is_empty() {
            return Ok(());
        }
        let first = self.len() as u32;
        self.extend_keys(added)?;
        let (mut runs, mut slots) = (self.runs.to_vec(), first..self.len() as u32);
        while let Some(merged) = runs.pop_if(|run| run.slots.len() <= 2 * slots.len()) {
            slots.start = merged.slots.start;
        }
        let table = Table::new(&self.keys, slots.clone(), |slot| slot >= first || is_live(slot))?;
        runs.push(Arc::new(Run { slots, table: OnceBox::with_value(table) }));
        self.runs = runs.into();
        Ok(())
    }

    fn extend_keys(&mut self, added: &Ids) -> Result<()> {
        match (&mut self.keys, added) {
            (Keys::Integers(ids), Ids::Integers(added)) => Ok(ids.extend_from_slice(added)?),
            (keys, Ids::Names(added)) => keys.extend_names(added.iter().map(String::as_bytes)),
            _ => unreachable!("the kind of the ids has been checked"),
        }
    }

    /// A directory of only these slots, which holds nothing of the others.
    pub fn only(&self, slots: &[u32]) -> Result<Self> {
        if let Some(ids) = self.integers() {
            return Ok(Self::of_integers(Shared::collect(slots.iter().map(|&slot| ids[slot as usize]))?));
        }
        let mut keys = Self::of_names().keys;
        keys.extend_names(slots.iter().map(|&slot| self.keys.bytes(slot)))?;
        Ok(Self::of(keys))
    }

    /// The memory of the ids, and of the tables that have been made.
    pub fn bytes(&self) -> usize {
        let tables = self.runs.iter().filter_map(|run| run.table.get());
        let tables: usize = tables.map(|table| table.last.allocation_size() + table.earlier.allocation_size()).sum();
        tables + 8 * self.len() + if let Keys::Names { text, .. } = &self.keys { text.len() } else { 0 }
    }

    /// Writes integers as the array `name`, and names as `name.offsets` and `name.text`.
    pub fn write<'a>(&'a self, writer: &mut Writer<'a>, name: &str) {
        match &self.keys {
            Keys::Integers(ids) => writer.array(name, &ids[..]),
            Keys::Names { offsets, text } => {
                writer.array(&format!("{name}.offsets"), &offsets[..]);
                writer.array(&format!("{name}.text"), &text[..]);
            }
        }
    }

    pub fn read_names(reader: &Reader, name: &str) -> Result<Self> {
        let offsets: Shared<u64> = reader.shared(&format!("{name}.offsets"))?;
        let text: Shared<u8> = reader.shared(&format!("{name}.text"))?;
        let are_bounds = |text: &str| offsets.iter().all(|&offset| text.is_char_boundary(offset as usize));
        let cover_text = offsets.first() == Some(&0) && offsets.last() == Some(&(text.len() as u64));
        ensure!(
            cover_text && offsets.is_sorted() && std::str::from_utf8(&text).is_ok_and(are_bounds),
            "{name} is not text"
        );
        Ok(Self::of(Keys::Names { offsets, text }))
    }
}
