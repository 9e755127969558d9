//! The names that users give to rows.

use std::fmt::Debug;
use std::hash::Hash;
use std::sync::OnceLock;

use hashbrown::{HashMap, HashSet};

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
        fn check<T: Copy + Eq + Hash + Debug>(mut ids: impl Iterator<Item = T>, count: usize) -> Result<()> {
            let mut seen = HashSet::with_capacity(count);
            let repeated = ids.find(|&id| !seen.insert(id));
            repeated.map_or(Ok(()), |id| Err(Error::Invalid(format!("the id {id:?} is given to more than one row"))))
        }
        match self {
            Self::Integers(ids) if ids.is_sorted_by(|a, b| a < b) => Ok(()),
            Self::Integers(ids) => check(positions.map(|position| ids[position]), ids.len()),
            Self::Names(ids) => check(positions.map(|position| ids[position].as_str()), ids.len()),
        }
    }
}

/// The id at each position, and the way back.
pub(super) struct Directory {
    pub ids: Ids,
    /// Made when an id is first looked up. It also knows removed rows.
    positions: OnceLock<Positions>,
}

/// The last position of each id.
#[derive(Default)]
struct Positions {
    of_integer: HashMap<i64, u32>,
    of_name: HashMap<String, u32>,
    /// For a position whose id came before, that earlier position.
    earlier: HashMap<u32, u32>,
}

impl Positions {
    fn record(&mut self, ids: &Ids, first: usize) {
        fn record<T: Clone + Eq + Hash>(last: &mut HashMap<T, u32>, ids: &[T], first: u32) -> Vec<(u32, u32)> {
            last.reserve(ids.len());
            (first..).zip(ids).filter_map(|(at, id)| Some((at, last.insert(id.clone(), at)?))).collect()
        }
        self.earlier.extend(match ids {
            Ids::Integers(ids) => record(&mut self.of_integer, ids, first as u32),
            Ids::Names(ids) => record(&mut self.of_name, ids, first as u32),
        });
    }
}

impl Directory {
    pub fn new(ids: Ids) -> Self {
        Self { ids, positions: OnceLock::new() }
    }

    /// Gives `each` the place in `wanted` and the position of every row that has had one of those ids.
    pub fn find(&self, wanted: &Ids, mut each: impl FnMut(usize, u32)) -> Result<()> {
        let kinds =
            matches!((&self.ids, wanted), (Ids::Integers(_), Ids::Integers(_)) | (Ids::Names(_), Ids::Names(_)));
        let own = if matches!(self.ids, Ids::Names(_)) { "strings" } else { "integers" };
        ensure!(kinds || wanted.is_empty(), "the ids of this index are {own}, and the given ones are not");
        let positions = self.positions.get_or_init(|| {
            let mut positions = Positions::default();
            positions.record(&self.ids, 0);
            positions
        });
        for place in 0..wanted.len() {
            let last = match wanted {
                Ids::Integers(ids) => positions.of_integer.get(&ids[place]),
                Ids::Names(ids) => positions.of_name.get(&ids[place]),
            };
            std::iter::successors(last, |&at| positions.earlier.get(at)).for_each(|&at| each(place, at));
        }
        Ok(())
    }

    /// Appends ids that [`find`](Self::find) has accepted.
    pub fn extend(&mut self, added: Ids) {
        if let Some(positions) = self.positions.get_mut() {
            positions.record(&added, self.ids.len());
        }
        match (&mut self.ids, added) {
            (Ids::Integers(ids), Ids::Integers(added)) => ids.extend(added),
            (Ids::Names(ids), Ids::Names(added)) => ids.extend(added),
            _ => unreachable!("`find` refuses ids of another kind"),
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
