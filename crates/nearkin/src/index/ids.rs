//! The names that users give to rows.

use std::collections::HashSet;
use std::hash::Hash;

use crate::store::{Reader, Writer};
use crate::{Error, Result};

/// One id for each row.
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

    pub(super) fn check_unique(&self) -> Result<()> {
        fn check<T: Hash + Eq + std::fmt::Debug>(ids: &[T]) -> Result<()> {
            let mut seen = HashSet::with_capacity(ids.len());
            let repeated = ids.iter().find(|id| !seen.insert(*id));
            repeated.map_or(Ok(()), |id| Err(Error::Invalid(format!("the id {id:?} is given to more than one row"))))
        }
        match self {
            Self::Integers(ids) => check(ids),
            Self::Names(ids) => check(ids),
        }
    }

    pub(super) fn write<'a>(&'a self, writer: &mut Writer<'a>) {
        match self {
            Self::Integers(ids) => writer.array("index.integer-ids", &ids[..]),
            Self::Names(ids) => writer.entry("index.names", ids),
        }
    }

    pub(super) fn read(reader: &Reader) -> Result<Option<Self>> {
        Ok(if reader.has("index.integer-ids") {
            Some(Self::Integers(reader.array("index.integer-ids")?))
        } else if reader.has("index.names") {
            Some(Self::Names(reader.entry("index.names")?))
        } else {
            None
        })
    }
}
