//! The rows of an index, as the command line names them: by id, or by a condition.

use clap::Args;
use nearkin::index::{Condition, Id, Ids};
use nearkin::{Error, Index, Result};
use nearkin_io::{Cell, Kind};

#[derive(Args)]
pub struct Where {
    /// Only rows whose attribute meets this, such as 'year>=2020' or 'tenant=a,b'. Several must all hold
    #[arg(long = "where", id = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
}

impl Where {
    pub fn parse(&self, index: &Index) -> Result<Vec<Condition>> {
        self.conditions.iter().map(|text| nearkin_app::parse_condition(text, index)).collect()
    }
}

/// Typed ids, of the index's own kind.
pub fn parse_ids(index: &Index, ids: &[String]) -> Result<Ids> {
    if index.has_names() {
        return Ok(Ids::Names(ids.to_vec()));
    }
    ids.iter().map(|id| id.trim().parse::<i64>().map_err(|_| Error::UnknownId(format!("{id:?}")))).collect()
}

pub fn id_kind(index: &Index) -> Kind {
    if index.has_names() { Kind::Text } else { Kind::Integer }
}

pub fn id_cell(id: Id) -> Cell {
    match id {
        Id::Integer(id) => Cell::Integer(id),
        Id::Name(name) => Cell::Text(name),
    }
}
