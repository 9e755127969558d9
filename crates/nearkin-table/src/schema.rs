//! The role of each column of a training table.

use serde::{Deserialize, Serialize};

use super::derived::{Derivation, Derived};
use super::spelling::Matcher;
use super::units::{Units, as_trained, holds_durations, in_seconds};
use super::{DateOrder, DecimalMark, Label, Table, Target, Task};
use nearkin_search::{Message, Result, Setting, message};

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
    /// Prose, whose words are used.
    Text,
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
        matches!(
            self,
            Self::Number { .. } | Self::Date { .. } | Self::Category { .. } | Self::Vector { .. } | Self::Text
        )
    }

    /// How many columns of a matrix a feature takes.
    #[doc(hidden)]
    pub fn width(&self) -> usize {
        if let Self::Vector { width } = self { *width } else { 1 }
    }

    /// The role in a word or two.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Number { .. } => "number",
            Self::Date { .. } => "date",
            Self::Category { .. } => "category",
            Self::Vector { .. } => "vector",
            Self::Text => "text",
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
    pub reason: Message,
}

impl Field {
    /// The option that gives the column another role.
    pub fn overriding_flag(&self) -> Message {
        match self.role {
            Role::Number { .. } => message![Setting::named("categorical"), ", ", Setting::named("drop")],
            Role::Target => Setting::named("task").into(),
            _ if self.role.is_feature() => Setting::named("drop").into(),
            _ => Setting::named("keep").into(),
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
    /// Positions in `fields` of the columns that a table without names would not have, such as pandas' index.
    #[serde(default)]
    pub(super) asides: Vec<usize>,
    /// The number by which the training table called the first entry of its sparse vectors.
    #[serde(default)]
    pub(super) first_index: Option<usize>,
    /// The features are latitude and longitude.
    #[serde(default)]
    pub(super) geographic: bool,
    /// The coordinates are for Gower's distance, so they keep their missing cells.
    #[serde(default)]
    pub(super) mixed: bool,
    #[serde(default)]
    pub(super) units: Option<Units>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) derived: Vec<Derived>,
}

impl Schema {
    /// Whether the training table named its columns. If not, later ones are matched by position.
    pub fn has_names(&self) -> bool {
        !self.unnamed
    }

    /// Every column of the training table, in order.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The columns that are part of the distance, in the order that [`extract`](Self::extract) gives them.
    pub fn features(&self) -> impl ExactSizeIterator<Item = &Field> {
        self.features.iter().map(|&position| &self.fields[position])
    }

    /// The name of each column of a matrix of the features. A vector takes as many as it has numbers, and derived
    /// columns come last.
    #[doc(hidden)]
    pub fn column_names(&self) -> Vec<String> {
        let names = |field: &Field| match field.role {
            Role::Vector { width } => (0..width).map(|position| format!("{}[{position}]", field.name)).collect(),
            _ => vec![field.name.clone()],
        };
        let of_derived = |derived: &Derived| {
            let name = format!("{} ({})", self.fields[derived.field].name, derived.derivation.name());
            std::iter::repeat_n(name, derived.derivation.width())
        };
        self.features().flat_map(names).chain(self.derived.iter().flat_map(of_derived)).collect()
    }

    /// The role of each of those columns.
    #[doc(hidden)]
    pub fn column_roles(&self) -> Vec<&Role> {
        static CODES: Role = Role::Category { categories: Vec::new() };
        let derived = self.derived.iter().map(|Derived { field, derivation }| match derivation {
            Derivation::Codes(_) => (&CODES, 1),
            _ => (&self.fields[*field].role, derivation.width()),
        });
        let roles = self.features().map(|field| (&field.role, field.role.width())).chain(derived);
        roles.flat_map(|(role, width)| std::iter::repeat_n(role, width)).collect()
    }

    /// The classes, sorted. Empty unless classes are predicted.
    pub fn classes(&self) -> &[Label] {
        self.target.as_ref().map_or(&[], |target| &target.classes)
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
        let is_text = |role: &Role| {
            matches!(role, Role::Category { .. } | Role::Text | Role::Id) || classes && *role == Role::Target
        };
        self.fields.iter().filter(|field| is_text(&field.role)).map(|field| field.name.clone()).collect()
    }

    /// Checks a schema that was read from a file, so that using it cannot panic.
    pub fn validate(&self) -> Result<()> {
        let has = |position: usize, test: fn(&Role) -> bool| self.fields.get(position).is_some_and(|f| test(&f.role));
        let sound = !self.features.is_empty()
            && self.features.iter().all(|&position| has(position, Role::is_feature))
            && self.derivations_are_sound()
            && self.id.is_none_or(|position| has(position, |_| true))
            && self.target.is_some() == self.fields.iter().any(|field| field.role == Role::Target);
        if sound {
            Ok(())
        } else {
            Err(nearkin_search::Error::Invalid("the description of the columns is damaged".to_owned()))
        }
    }

    /// `table` with its durations as the training table had them, unless they are so. `positions` are its fields'.
    pub(super) fn in_own_units(&self, table: &Table, positions: &[Option<usize>]) -> Option<Table> {
        let convert = |(at, field): (usize, &Field)| {
            let position = positions[at].filter(|_| field.role.is_feature() || field.role == Role::Target)?;
            let (column, units) = (&table.columns[position], self.units.as_ref());
            let converted = match &field.role {
                _ if units.is_some_and(|units| units.durations.contains(&at)) => in_seconds(column, &table.origin),
                _ if !holds_durations(column, false) => None,
                Role::Category { categories } => as_trained(column, units, categories),
                Role::Target => as_trained(column, units, &Vec::from_iter(self.classes().iter().map(Label::to_string))),
                _ => as_trained(column, units, &[]),
            };
            Some((position, converted?))
        };
        table.replacing(self.fields.iter().enumerate().filter_map(convert).collect())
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
