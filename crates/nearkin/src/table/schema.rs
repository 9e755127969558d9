//! The role of each column of a training table.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::infer::{as_category, as_feature, infer};
use super::spelling::{Matcher, quoted};
use super::target::with_target;
use super::{DateOrder, DecimalMark, Table, Target, Task};
use crate::Result;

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
    /// Use numbers that are constant or count the rows too, as coordinates and cosines need.
    pub every_number: bool,
}

/// What a column is to a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Role {
    /// A quantity.
    Number {
        /// The decimal mark of the training data, for later cells that could be read both ways.
        decimal: Option<DecimalMark>,
        /// What followed each number in the training data, such as `mm`.
        unit: Option<String>,
    },
    /// A moment, used as a number of days.
    Date {
        /// The order of day and month in the training data, if it had one.
        order: Option<DateOrder>,
    },
    /// One of a set of values.
    Category {
        /// The values of the training data, sorted. A category's code is its position here.
        categories: Vec<String>,
    },
    /// A row of a matrix, or a list of numbers.
    Vector {
        /// How many numbers.
        width: usize,
    },
    /// What is predicted.
    Target,
    /// Names rows, and is left out of the distance.
    Id,
    /// Text that rarely repeats, left out.
    FreeText,
    /// The same in every row, left out.
    Constant,
    /// Left out for another reason.
    Dropped,
}

impl Role {
    /// Whether the column is part of the distance.
    pub fn is_feature(&self) -> bool {
        matches!(self, Self::Number { .. } | Self::Date { .. } | Self::Category { .. } | Self::Vector { .. })
    }

    /// The role in a word or two.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Number { .. } => "number",
            Self::Date { .. } => "date",
            Self::Category { .. } => "category",
            Self::Vector { .. } => "vector",
            Self::Target => "target",
            Self::Id => "id",
            Self::FreeText => "free text",
            Self::Constant => "constant",
            Self::Dropped => "dropped",
        }
    }
}

/// A column of the training table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its role.
    #[serde(flatten)]
    pub role: Role,
    /// Why it has that role. This never shows a value of a column that is left out.
    pub reason: String,
}

impl Field {
    /// The option that gives the column another role.
    pub fn overriding_flag(&self) -> &'static str {
        match self.role {
            Role::Number { .. } => "--categorical, --drop",
            Role::Target => "--task",
            _ if self.role.is_feature() => "--drop",
            _ => "--keep",
        }
    }
}

/// The columns of a training table with their roles, by which any later table is read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub(super) fields: Vec<Field>,
    /// Positions in `fields`, in the order in which the features are used.
    pub(super) features: Vec<usize>,
    pub(super) id: Option<usize>,
    pub(super) target: Option<Target>,
    /// The training table had no column names.
    pub(super) unnamed: bool,
}

impl Schema {
    /// Gives each column a role, judging by the rows that have a target.
    pub fn infer(table: &Table, roles: &Roles) -> Result<Self> {
        if table.rows() == 0 {
            return Err(table.origin.error(None, None, "there are no rows"));
        }
        let target = table.positions(roles.target.as_slice())?.pop();
        let target_type = target.map(|position| Target::infer(table.cells(position), roles.task)).transpose()?;
        let table = match target.zip(target_type.as_ref()) {
            Some((position, (target, _))) => with_target(table, position, target)?.table,
            None => std::borrow::Cow::Borrowed(table),
        };
        let given = Given::new(&table, roles, target)?;
        let mut fields = Vec::new();
        for (position, column) in table.columns.iter().enumerate() {
            let (role, reason) = match &target_type {
                Some((_, reason)) if target == Some(position) => (Role::Target, reason.clone()),
                _ => given.role(&table, position, roles.every_number)?,
            };
            fields.push(Field { name: column.name.clone(), role, reason });
        }
        given.ensure_a_feature(&table, &mut fields)?;
        let order = if given.columns.is_empty() { (0..fields.len()).collect() } else { given.columns.clone() };
        let features = order.into_iter().filter(|&position| fields[position].role.is_feature()).collect();
        let id = given.id.or_else(|| inferred_id(&fields));
        let target = target_type.map(|(target, _)| target);
        Ok(Self { fields, features, id, target, unnamed: table.origin.unnamed })
    }

    /// Every column of the training table, in order.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The columns that are part of the distance, in the order that [`extract`](Self::extract) gives them.
    pub fn features(&self) -> impl ExactSizeIterator<Item = &Field> {
        self.features.iter().map(|&position| &self.fields[position])
    }

    /// The column that names the rows.
    pub fn id(&self) -> Option<&Field> {
        self.id.map(|position| &self.fields[position])
    }

    /// What is predicted.
    pub fn target(&self) -> Option<&Target> {
        self.target.as_ref()
    }

    /// The columns that a reader should leave as text, since `007` and `7` may differ in them.
    pub fn text_columns(&self) -> Vec<String> {
        let classes = self.target.as_ref().is_some_and(|target| target.task == Task::Classify);
        let is_text =
            |role: &Role| matches!(role, Role::Category { .. } | Role::Id) || classes && *role == Role::Target;
        self.fields.iter().filter(|field| is_text(&field.role)).map(|field| field.name.clone()).collect()
    }

    /// Checks a schema that was read from a file, so that using it cannot panic.
    pub fn validate(&self) -> Result<()> {
        let has = |position: usize, test: fn(&Role) -> bool| self.fields.get(position).is_some_and(|f| test(&f.role));
        let sound = !self.features.is_empty()
            && self.features.iter().all(|&position| has(position, Role::is_feature))
            && self.id.is_none_or(|position| has(position, |_| true))
            && self.target.is_some() == self.fields.iter().any(|field| field.role == Role::Target);
        if sound { Ok(()) } else { Err(crate::Error::Invalid("the description of the columns is damaged".to_owned())) }
    }

    /// For each field, its position in `table` by name.
    pub(super) fn match_names(&self, table: &Table) -> Vec<Option<usize>> {
        let ours = Matcher::new(self.fields.iter().map(|field| field.name.as_str()));
        let theirs = Matcher::new(table.names());
        // Matching both ways keeps `Skew.Maxis` from standing in for an absent `Skew.maxis`.
        let mutual = |(position, field): (usize, &Field)| {
            theirs.find(&field.name).filter(|&found| ours.find(&table.columns[found].name) == Some(position))
        };
        self.fields.iter().enumerate().map(mutual).collect()
    }
}

/// The first column that is named like an id, or else the first that looks like one.
fn inferred_id(fields: &[Field]) -> Option<usize> {
    let ids = || (0..fields.len()).filter(|&position| fields[position].role == Role::Id);
    ids().find(|&position| super::infer::is_named_id(&fields[position].name)).or_else(|| ids().next())
}

/// [`Roles`] as positions in a table.
struct Given {
    target: Option<usize>,
    id: Option<usize>,
    columns: Vec<usize>,
    drop: HashSet<usize>,
    /// Those of `columns`, `keep` and `categorical`.
    used: HashSet<usize>,
    categorical: HashSet<usize>,
}

impl Given {
    fn new(table: &Table, roles: &Roles, target: Option<usize>) -> Result<Self> {
        let set = |names: &[String]| table.positions(names).map(HashSet::<usize>::from_iter);
        let id = table.positions(roles.id.as_slice())?.pop();
        let (drop, categorical) = (set(&roles.drop)?, set(&roles.categorical)?);
        let mut used = &set(&roles.keep)? | &categorical;
        let mut columns = table.positions(&roles.columns)?;
        if !columns.is_empty() {
            let mut others: Vec<_> = used.iter().copied().collect();
            others.sort_unstable();
            columns.extend(others);
            used.clear();
            columns.retain(|&position| Some(position) != target && used.insert(position));
        }
        let conflict = |position: usize, cause| Err(table.cells(position).error(None, cause));
        if let Some(target) = target.filter(|target| drop.contains(target) || id == Some(*target)) {
            return conflict(target, "is the target, so it cannot be dropped or be the id");
        }
        if let Some(&position) = drop.iter().filter(|&&position| used.contains(&position) || id == Some(position)).min()
        {
            return conflict(position, "is both dropped and asked for");
        }
        if !roles.columns.is_empty() && columns.is_empty() {
            return Err(table.origin.error(None, None, "--columns names only the target"));
        }
        Ok(Self { target, id, columns, drop, used, categorical })
    }

    fn role(&self, table: &Table, position: usize, every_number: bool) -> Result<(Role, String)> {
        let cells = table.cells(position);
        if self.categorical.contains(&position) {
            as_category(cells)
        } else if self.used.contains(&position) {
            as_feature(cells)
        } else if self.id == Some(position) {
            Ok((Role::Id, "given by --id".to_owned()))
        } else if self.drop.contains(&position) {
            Ok((Role::Dropped, "given by --drop".to_owned()))
        } else if !self.columns.is_empty() {
            Ok((Role::Dropped, "not in --columns".to_owned()))
        } else {
            infer(cells, every_number)
        }
    }

    /// Where inference has left nothing to measure a distance on, uses the columns that it ruled out.
    fn ensure_a_feature(&self, table: &Table, fields: &mut [Field]) -> Result<()> {
        let none = |fields: &[Field]| !fields.iter().any(|field| field.role.is_feature());
        let free = |position: &usize| Some(*position) != self.id && Some(*position) != self.target;
        for ruled_out in [Role::Id, Role::FreeText, Role::Constant] {
            if none(fields) {
                for position in (0..fields.len()).filter(free) {
                    if fields[position].role == ruled_out {
                        (fields[position].role, fields[position].reason) = as_feature(table.cells(position))?;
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
