//! The names that users give to rows.

use hashbrown::HashSet;

use crate::{Error, Result};

/// The id of one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Id<'a> {
    /// A whole number. In an index without ids, it is the row's position.
    Integer(i64),
    /// Text.
    Name(&'a str),
}

impl Id<'_> {
    /// As a message shows it.
    pub(super) fn describe(self) -> String {
        match self {
            Self::Integer(id) => id.to_string(),
            Self::Name(id) => format!("{id:?}"),
        }
    }
}

impl std::fmt::Display for Id<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Integer(id) => id.fmt(formatter),
            Self::Name(id) => id.fmt(formatter),
        }
    }
}

impl From<i64> for Id<'_> {
    fn from(id: i64) -> Self {
        Self::Integer(id)
    }
}

impl<'a> From<&'a str> for Id<'a> {
    fn from(id: &'a str) -> Self {
        Self::Name(id)
    }
}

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

    /// Each id, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Id<'_>> {
        (0..self.len()).map(move |at| match self {
            Self::Integers(ids) => Id::Integer(ids[at]),
            Self::Names(ids) => Id::Name(&ids[at]),
        })
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Integers(ids) => size_of_val(&ids[..]),
            Self::Names(ids) => size_of_val(&ids[..]) + ids.iter().map(String::len).sum::<usize>(),
        }
    }

    /// Fails if two of the ids are the same.
    pub(super) fn check_distinct(&self) -> Result<()> {
        fn repeated<T: Copy + Eq + std::hash::Hash>(mut ids: impl ExactSizeIterator<Item = T>) -> Result<Option<T>> {
            let mut seen = HashSet::new();
            seen.try_reserve(ids.len()).map_err(|_| Error::OutOfMemory)?;
            Ok(ids.find(|&id| !seen.insert(id)))
        }
        let repeated = match self {
            Self::Integers(ids) if ids.is_sorted_by(|a, b| a < b) => None,
            Self::Integers(ids) => repeated(ids.iter().copied())?.map(Id::Integer),
            Self::Names(ids) => repeated(ids.iter().map(String::as_str))?.map(Id::Name),
        };
        repeated.map_or(Ok(()), |id| Err(Error::RepeatedId(id.describe())))
    }
}

impl FromIterator<i64> for Ids {
    fn from_iter<I: IntoIterator<Item = i64>>(ids: I) -> Self {
        Self::Integers(ids.into_iter().collect())
    }
}

impl FromIterator<String> for Ids {
    fn from_iter<I: IntoIterator<Item = String>>(ids: I) -> Self {
        Self::Names(ids.into_iter().collect())
    }
}

impl<'a> FromIterator<&'a str> for Ids {
    fn from_iter<I: IntoIterator<Item = &'a str>>(ids: I) -> Self {
        ids.into_iter().map(str::to_owned).collect()
    }
}

/// Ids whose text stays in their index.
#[derive(Clone, Debug, PartialEq)]
pub enum IdList<'a> {
    /// Whole numbers.
    Integers(Vec<i64>),
    /// Text.
    Names(Vec<&'a str>),
}

impl<'a> IdList<'a> {
    /// The id at a place in the list.
    pub fn at(&self, place: usize) -> Id<'a> {
        match self {
            Self::Integers(ids) => Id::Integer(ids[place]),
            Self::Names(ids) => Id::Name(ids[place]),
        }
    }
}
