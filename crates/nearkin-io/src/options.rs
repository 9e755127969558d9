//! What the user, or an earlier table, says about a source.

use std::collections::HashSet;

use nearkin_table::{DateOrder, DecimalMark, Field, Matcher, Origin, Role, Roles, Schema, Task};

/// What the user says about a file. The rest is worked out from its contents.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadOptions {
    /// The encoding of text without a byte-order mark, such as `windows-1252` or `gbk`. UTF-8 if absent.
    pub encoding: Option<String>,
    /// The character between the cells of a row.
    pub delimiter: Option<char>,
    /// The decimal mark.
    pub decimal: Option<DecimalMark>,
    /// The order of day and month.
    pub dates: Option<DateOrder>,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// How many lines come before the table.
    pub skip: Option<usize>,
    /// More spellings of a missing value, such as `-999`.
    pub missing: Vec<String>,
    /// The sheet of a workbook, by name.
    pub sheet: Option<String>,
    /// Columns that are expected, which helps to find the header.
    pub expected: Vec<String>,
    /// Columns to leave as text even if they hold numbers.
    pub text: Vec<String>,
    /// Leave every column of delimited text as it is written.
    pub all_text: bool,
    /// Keep a row of delimited text that has all its cells and none filled, so that an output lines up with the file.
    pub keep_empty_rows: bool,
    /// Columns that nothing will use, so that they need not be converted.
    pub unused: Vec<String>,
    /// If the source has all of these, the columns that are not expected need not be converted either.
    pub required: Vec<String>,
}

impl ReadOptions {
    /// These options, for a training table whose columns have the given roles.
    pub fn for_roles(self, roles: &Roles) -> Self {
        let classes = roles.target.iter().filter(|_| roles.task == Some(Task::Classify));
        let text: Vec<_> = classes.chain(&roles.id).chain(&roles.categorical).cloned().collect();
        let others =
            roles.target.iter().chain(&roles.columns).chain(&roles.drop).chain(&roles.group).chain(&roles.time);
        let expected = text.iter().chain(others).cloned().collect();
        Self { expected, text, ..self }
    }

    /// The same, where nothing will use the columns that the roles leave out.
    pub fn for_training(self, roles: &Roles) -> Self {
        let options = self.for_roles(roles);
        let needed = [&roles.target, &roles.group, &roles.time, &roles.weight].into_iter().flatten().chain(&roles.keep);
        let expected = options.expected.iter().chain(needed.clone()).cloned().collect();
        let needed = Matcher::new(needed.map(String::as_str));
        let unused = roles.drop.iter().filter(|name| needed.find(name).is_none()).cloned().collect();
        Self { expected, unused, required: roles.columns.clone(), ..options }
    }

    /// These options, for a table that `schema` will read.
    pub fn for_schema(self, schema: &Schema) -> Self {
        let expected = schema.fields().iter().map(|field| field.name.clone()).collect();
        let required = schema.features().map(|field| field.name.clone()).filter(|_| schema.has_names()).collect();
        Self { expected, required, text: schema.text_columns(), ..self }
    }

    /// The same, for a table of which only the features, the id and the target are used.
    pub fn for_prediction(self, schema: &Schema) -> Self {
        let is_left_out = |field: &&Field| !field.role.is_feature() && !matches!(field.role, Role::Id | Role::Target);
        let left_out = schema.fields().iter().filter(is_left_out).filter(|_| schema.has_names());
        Self { unused: left_out.map(|field| field.name.clone()).collect(), ..self.for_schema(schema) }
    }

    /// Whether each of a source's columns has to be converted.
    pub(crate) fn uses(&self, names: &[&str]) -> Vec<bool> {
        // A command cuts its lists at commas before it knows the names.
        if names.iter().any(|name| name.contains(',')) {
            return vec![true; names.len()];
        }
        let matcher = Matcher::new(names.iter().copied());
        if self.required.is_empty() {
            let mut used = vec![true; names.len()];
            self.unused.iter().filter_map(|name| matcher.find(name)).for_each(|position| used[position] = false);
            // A nested column's name stands for its members.
            for owner in self.unused.iter().filter(|name| matcher.find(name).is_none()) {
                let is_member = |name: &str| name.strip_prefix(owner).is_some_and(|rest| rest.starts_with('.'));
                used.iter_mut().zip(names).for_each(|(used, name)| *used &= !is_member(name));
            }
            let wanted = self.expected.iter().filter(|name| !self.unused.contains(name)).chain(&self.text);
            wanted.filter_map(|name| matcher.find(name)).for_each(|position| used[position] = true);
            return used;
        }
        // Without one of them, the columns may be matched by position or by type.
        let mut used = vec![self.required.iter().any(|name| matcher.find(name).is_none()); names.len()];
        let unused: HashSet<_> = self.unused.iter().collect();
        let wanted = self.expected.iter().filter(|name| !unused.contains(name)).chain(&self.text);
        wanted.filter_map(|name| matcher.find(name)).for_each(|position| used[position] = true);
        used
    }

    /// The origin of a table, as far as these options say.
    pub(crate) fn origin(&self) -> Origin {
        Origin { decimal: self.decimal, dates: self.dates, ..Origin::default() }
    }
}
