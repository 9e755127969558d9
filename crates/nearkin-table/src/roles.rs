//! What the user says about the columns.

use std::collections::{HashMap, HashSet};

use super::cells::NESTED;
use super::infer::{as_category, as_feature, as_used, infer};
use super::lists::refuse_cut_lists;
use super::{ColumnKind, Field, Role, Table, Task};
use nearkin_search::text::quoted;
use nearkin_search::{Error, Message, Result, Setting, message};

/// What the user says about the columns. The rest is inferred.
#[derive(Clone, Debug, Default)]
pub struct Roles {
    /// The column to predict. A table for an index has none.
    pub target: Option<String>,
    /// Whether the target holds classes or quantities.
    pub task: Option<Task>,
    /// The column that names the rows.
    pub id: Option<String>,
    /// Use these columns, in this order, and no others. Empty for no such limit.
    pub columns: Vec<String>,
    /// Leave these columns out.
    pub drop: Vec<String>,
    /// Use these columns even if they look like ids, free text or constants.
    pub keep: Vec<String>,
    /// Use these columns as categories even if they hold numbers.
    pub categorical: Vec<String>,
    /// The column that says which rows belong together. It is left out unless it is asked for.
    pub group: Option<String>,
    /// The column that says when each row came. It is left out unless it is asked for.
    pub time: Option<String>,
    /// The column that says what each row counts for. It is left out unless it is asked for.
    pub weight: Option<String>,
    /// Use numbers that are constant or count the rows too, as coordinates and cosines need.
    pub every_number: bool,
    /// The rows are places, so use the columns that are named like latitude and longitude, in that order.
    pub geographic: bool,
}

/// [`Roles`] as positions in a table.
pub(super) struct Given {
    target: Option<usize>,
    pub id: Option<usize>,
    pub columns: Vec<usize>,
    /// With the option that leaves each out.
    drop: HashMap<usize, &'static str>,
    /// Those of `columns`, `keep` and `categorical`.
    used: HashSet<usize>,
    categorical: HashSet<usize>,
}

/// `names`, where that of a nested column stands for its members: `owner` for `owner.age`.
fn with_members(table: &Table, names: &[String]) -> Vec<String> {
    let expand = |name: &String| {
        let is_member = |other: &&str| other.strip_prefix(name.as_str()).is_some_and(|rest| rest.starts_with('.'));
        let members: Vec<_> = table.names().filter(is_member).map(str::to_owned).collect();
        if members.is_empty() || table.column(name).is_ok() { vec![name.clone()] } else { members }
    };
    names.iter().flat_map(expand).collect()
}

impl Given {
    pub fn new(table: &Table, roles: &Roles, target: Option<usize>) -> Result<Self> {
        let set = |names: &[String]| table.positions(names).map(HashSet::<usize>::from_iter);
        let id = table.positions(roles.id.as_slice())?.pop();
        let mut drop: HashMap<_, _> =
            set(&with_members(table, &roles.drop))?.into_iter().map(|position| (position, "drop")).collect();
        let categorical = set(&roles.categorical)?;
        let mut used = &set(&roles.keep)? | &categorical;
        let mut columns = table.positions(&roles.columns)?;
        if !columns.is_empty() {
            let mut others: Vec<_> = used.iter().copied().collect();
            others.sort_unstable();
            columns.extend(others);
            used.clear();
            columns.retain(|&position| Some(position) != target && used.insert(position));
        }
        for (name, option) in [(&roles.group, "group"), (&roles.time, "time"), (&roles.weight, "sample_weight")] {
            let is_free = |position: &usize| !used.contains(position) && id != Some(*position);
            drop.extend(table.positions(name.as_slice())?.pop().filter(is_free).map(|position| (position, option)));
        }
        let conflict = |position: usize, cause| Err(table.cells(position).error(None, cause));
        if let Some(target) = target.filter(|target| drop.contains_key(target) || id == Some(*target)) {
            return conflict(target, "is the target, so it cannot be dropped or be the id");
        }
        if let Some(&position) = drop.keys().filter(|&&position| used.contains(&position) || id == Some(position)).min()
        {
            return conflict(position, "is both dropped and asked for");
        }
        if !roles.columns.is_empty() && columns.is_empty() {
            return Err(table.origin.error(None, None, message![Setting::named("columns"), " names only the target"]));
        }
        Ok(Self { target, id, columns, drop, used, categorical })
    }

    pub fn is_used(&self, position: usize) -> bool {
        self.used.contains(&position)
    }

    pub fn role(&self, table: &Table, position: usize, every_number: bool) -> Result<(Role, Message)> {
        let cells = table.cells(position);
        let is_asked = self.used.contains(&position) || self.id == Some(position);
        if is_asked {
            cells.check_read().and_then(|()| refuse_cut_lists(cells))?;
        }
        let (role, reason) = if self.categorical.contains(&position) {
            as_category(cells)?
        } else if self.used.contains(&position) {
            as_used(cells, every_number)?
        } else if self.id == Some(position) {
            (Role::Id, "names the rows".to_owned())
        } else if let Some(option) = self.drop.get(&position) {
            return Ok((Role::Dropped, message!["given by ", Setting::named(option)]));
        } else if !self.columns.is_empty() {
            return Ok((Role::Dropped, message!["not in ", Setting::named("columns")]));
        } else if cells.column.kind == ColumnKind::Nested {
            (Role::Dropped, NESTED.to_owned())
        } else if cells.column.kind == ColumnKind::RowNames {
            (Role::Id, "names the rows".to_owned())
        } else {
            let hint = |error: Error| message![error.message(), "; ", Setting::named("drop"), " leaves the column out"];
            cells.check_read().and_then(|()| refuse_cut_lists(cells)).map_err(hint)?;
            infer(cells, every_number)?
        };
        Ok((role, reason.into()))
    }

    /// Where inference has left nothing to measure a distance on, uses the columns that it ruled out.
    pub fn ensure_a_feature(&self, table: &Table, fields: &mut [Field]) -> Result<()> {
        let none = |fields: &[Field]| !fields.iter().any(|field| field.role.is_feature());
        let free = |position: &usize| Some(*position) != self.id && Some(*position) != self.target;
        for ruled_out in [Role::Id, Role::FreeText, Role::Constant] {
            if none(fields) {
                for position in (0..fields.len()).filter(free) {
                    if fields[position].role == ruled_out {
                        let (role, reason) = as_feature(table.cells(position))?;
                        (fields[position].role, fields[position].reason) = (role, reason.into());
                    }
                }
            }
        }
        if none(fields) {
            let besides = self.target.map(|target| format!(" besides {}", quoted(&fields[target].name)));
            let cause = format!("no column is left{} to compare rows by", besides.unwrap_or_default());
            return Err(table.origin.error(None, None, cause));
        }
        Ok(())
    }
}
