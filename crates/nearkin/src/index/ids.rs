//! The names that users give to rows.

use std::collections::HashMap;
use std::fmt::Debug;
use std::hash::Hash;
use std::sync::OnceLock;

use crate::store::{Reader, Writer};
use crate::{Error, Result, ensure};

/// Some ids, all of one kind.
#[derive(Clone, Debug, PartialEq)]
pub enum Ids {
    /// Whole numbers.
    Integers(Vec<i64>),
    /// Text.
    Names(Vec<String>),
}

impl Ids {
    /// The number of ids.
    pub fn len(&self) -> usize {
        match self {
            Self::Integers(ids) => ids.len(),
            Self::Names(ids) => ids.len(),
        }
    }

    /// Whether there are no ids.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The ids at these positions.
    pub fn select(&self, positions: impl Iterator<Item = usize>) -> Self {
        match self {
            Self::Integers(ids) => Self::Integers(positions.map(|position| ids[position]).collect()),
            Self::Names(ids) => Self::Names(positions.map(|position| ids[position].clone()).collect()),
        }
    }

    /// One id, as a message shows it.
    pub(super) fn describe(&self, position: usize) -> String {
        match self {
            Self::Integers(ids) => ids[position].to_string(),
            Self::Names(ids) => format!("{:?}", ids[position]),
        }
    }

    /// Fails if two of the ids at these positions are the same.
    pub(super) fn check_distinct(&self, positions: impl Iterator<Item = usize>) -> Result<()> {
        fn check<T: Ord + Debug>(mut ids: Vec<T>) -> Result<()> {
            ids.sort_unstable();
            let repeated = ids.windows(2).find(|pair| pair[0] == pair[1]);
            repeated.map_or(Ok(()), |pair| {
                Err(Error::Invalid(format!("the id {:?} is given to more than one row", pair[0])))
            })
        }
        match self {
            Self::Integers(ids) => check(positions.map(|position| ids[position]).collect()),
            Self::Names(ids) => check(positions.map(|position| &ids[position]).collect()),
        }
    }
}

/// The id at each position, and the way back.
pub(super) struct Directory {
    pub ids: Ids,
    /// Made when an id is first looked up. It may still name a removed row.
    positions: OnceLock<Positions>,
}

#[derive(Default)]
struct Positions {
    of_integer: HashMap<i64, u32>,
    of_name: HashMap<String, u32>,
}

impl Positions {
    fn record(&mut self, ids: &Ids, first: usize, is_present: impl Fn(usize) -> bool) {
        fn record<T: Clone + Eq + Hash>(
            map: &mut HashMap<T, u32>,
            ids: &[T],
            first: usize,
            is_present: impl Fn(usize) -> bool,
        ) {
            map.reserve(ids.len());
            map.extend(
                ids.iter().zip(first..).filter(|(_, at)| is_present(*at)).map(|(id, at)| (id.clone(), at as u32)),
            );
        }
        match ids {
            Ids::Integers(ids) => record(&mut self.of_integer, ids, first, is_present),
            Ids::Names(ids) => record(&mut self.of_name, ids, first, is_present),
        }
    }
}

impl Directory {
    pub fn new(ids: Ids) -> Self {
        Self { ids, positions: OnceLock::new() }
    }

    /// The position of each of `wanted`, if a present row has it.
    pub fn find(&self, wanted: &Ids, is_present: impl Fn(usize) -> bool) -> Result<Vec<Option<u32>>> {
        let kinds =
            matches!((&self.ids, wanted), (Ids::Integers(_), Ids::Integers(_)) | (Ids::Names(_), Ids::Names(_)));
        let own = if matches!(self.ids, Ids::Names(_)) { "strings" } else { "integers" };
        ensure!(kinds || wanted.is_empty(), "the ids of this index are {own}, and the given ones are not");
        let positions = self.positions.get_or_init(|| {
            let mut positions = Positions::default();
            positions.record(&self.ids, 0, &is_present);
            positions
        });
        let present = |position: Option<&u32>| position.copied().filter(|&position| is_present(position as usize));
        Ok(match wanted {
            Ids::Integers(ids) => ids.iter().map(|id| present(positions.of_integer.get(id))).collect(),
            Ids::Names(ids) => ids.iter().map(|id| present(positions.of_name.get(id))).collect(),
        })
    }

    /// Appends ids that [`find`](Self::find) has accepted.
    pub fn extend(&mut self, added: Ids) {
        if let Some(positions) = self.positions.get_mut() {
            positions.record(&added, self.ids.len(), |_| true);
        }
        match (&mut self.ids, added) {
            (Ids::Integers(ids), Ids::Integers(added)) => ids.extend(added),
            (Ids::Names(ids), Ids::Names(added)) => ids.extend(added),
            _ => {}
        }
    }

    /// A copy in which the ids of removed rows are blank.
    pub fn blanked(&self, is_present: impl Fn(usize) -> bool) -> Self {
        fn blank<T: Clone + Default>(ids: &[T], is_present: impl Fn(usize) -> bool) -> Vec<T> {
            ids.iter().enumerate().map(|(at, id)| if is_present(at) { id.clone() } else { T::default() }).collect()
        }
        Self::new(match &self.ids {
            Ids::Integers(ids) => Ids::Integers(blank(ids, is_present)),
            Ids::Names(ids) => Ids::Names(blank(ids, is_present)),
        })
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) {
        match &self.ids {
            Ids::Integers(ids) => writer.array("index.integer-ids", &ids[..]),
            Ids::Names(ids) => writer.entry("index.names", ids),
        }
    }

    pub fn read(reader: &Reader) -> Result<Option<Self>> {
        Ok(if reader.has("index.integer-ids") {
            Some(Self::new(Ids::Integers(reader.array("index.integer-ids")?)))
        } else if reader.has("index.names") {
            Some(Self::new(Ids::Names(reader.entry("index.names")?)))
        } else {
            None
        })
    }
}
