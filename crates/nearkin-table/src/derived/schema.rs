//! Adding derived columns to a schema, and reading them from a table.

use std::sync::Arc;

use nearkin_search::{Exec, Matrix, Result};

use super::{Derivation, Derived, Texts, WordMap, word_count};
use crate::infer::{is_named_code, is_named_name};
use crate::{Feature, Features, Role, Schema, Table};

/// The mean number of words from which a column is prose: where its values rarely repeat; where they are categories
/// too; and where it is called a name, since the words of a person's name only pick out the row.
const WORDS_OF_FREE_TEXT: f64 = 2.0;
const WORDS_OF_A_CATEGORY: f64 = 4.0;
const WORDS_OF_A_NAME: f64 = 6.0;
const FEWEST_TEXTS: usize = 20;

impl Schema {
    /// The derivations, in the order of their columns.
    #[doc(hidden)]
    pub fn derivations(&self) -> impl Iterator<Item = &Derivation> {
        self.derived.iter().map(|derived| &derived.derivation)
    }

    /// The position among the fields of each feature.
    #[doc(hidden)]
    pub fn feature_fields(&self) -> &[usize] {
        &self.features
    }

    /// For each column of the cells, the one that it is derived from, or else itself.
    #[doc(hidden)]
    pub fn column_sources(&self) -> Vec<usize> {
        let (mut firsts, mut columns) = (vec![0; self.fields.len()], 0);
        for &field in &self.features {
            firsts[field] = columns;
            columns += self.fields[field].role.width();
        }
        let derived =
            self.derived.iter().flat_map(|one| std::iter::repeat_n(firsts[one.field], one.derivation.width()));
        (0..columns).chain(derived).collect()
    }

    /// Whether any column is derived from a field.
    #[doc(hidden)]
    pub fn is_derived_from(&self, field: usize) -> bool {
        self.derived.iter().any(|derived| derived.field == field)
    }

    /// Whether a field's name says that its numbers are codes.
    #[doc(hidden)]
    pub fn is_named_code(&self, field: usize) -> bool {
        is_named_code(&self.fields[field].name)
    }

    /// Adds columns that are derived from a date or a number, and says so in its reason.
    #[doc(hidden)]
    pub fn derive(&mut self, field: usize, derivations: impl IntoIterator<Item = Derivation>) {
        let first = self.derived.len();
        self.derived.extend(derivations.into_iter().map(|derivation| Derived { field, derivation }));
        let mut names: Vec<_> = self.derived[first..].iter().map(|derived| derived.derivation.name()).collect();
        names.dedup();
        if !names.is_empty() {
            let reason = &mut self.fields[field].reason;
            *reason = reason.clone().and(format!("; also as {}", names.join(", ")));
        }
    }

    /// The fields of the training table that hold prose, with their texts.
    #[doc(hidden)]
    pub fn prose(&self, table: &Table) -> Result<Vec<(usize, Texts)>> {
        let mut found = Vec::new();
        for (position, field) in self.fields.iter().enumerate() {
            let fewest_words = match &field.role {
                Role::FreeText if is_named_name(&field.name) => WORDS_OF_A_NAME,
                Role::FreeText => WORDS_OF_FREE_TEXT,
                Role::Category { categories } if rarely_repeat(categories, table.rows()) => WORDS_OF_FREE_TEXT,
                Role::Category { categories } if categories.len() >= FEWEST_TEXTS => WORDS_OF_A_CATEGORY,
                _ => continue,
            };
            let texts = texts(table, Some(position))?;
            let words: usize = texts.distinct.iter().map(|text| word_count(text)).sum();
            found.extend((words as f64 >= fewest_words * texts.distinct.len() as f64).then_some((position, texts)));
        }
        Ok(found)
    }

    /// Makes the words of a field part of the distance. Values that repeat stay categories too.
    #[doc(hidden)]
    pub fn use_words(&mut self, field: usize, map: WordMap, rows: usize) {
        if matches!(&self.fields[field].role, Role::Category { categories } if !rarely_repeat(categories, rows)) {
            return self.derive(field, [Derivation::Words(map)]);
        }
        if !self.fields[field].role.is_feature() {
            self.features.insert(self.features.partition_point(|&other| other < field), field);
        }
        self.fields[field].role = Role::Text;
        self.fields[field].reason = self.fields[field].reason.clone().and("; its words are used");
        self.derived.push(Derived { field, derivation: Derivation::Words(map) });
    }

    /// The texts of `table` for each feature whose role is [`Role::Text`].
    #[doc(hidden)]
    pub fn texts(&self, table: &Table) -> Result<Vec<Vec<Option<String>>>> {
        let fields = self.features.iter().filter(|&&field| self.fields[field].role == Role::Text);
        let of_rows = |texts: Texts| (0..table.rows()).map(|row| texts.get(row).map(str::to_owned)).collect();
        fields.map(|&field| texts(table, self.locate(table)[field]).map(of_rows)).collect()
    }

    /// Appends the derived columns to the `features` that were extracted from `table`.
    pub(crate) fn extend(&self, features: &mut Features, table: &Table, exec: &Exec) -> Result<()> {
        for Derived { field, derivation } in &self.derived {
            let source = self.features.iter().position(|other| other == field).map(|at| &features.columns[at]);
            let numbers = if let Some(Feature::Numbers(numbers)) = source { numbers.iter() } else { [].iter() };
            let code = |reading: f64| if reading.is_nan() { Feature::MISSING } else { reading as u32 };
            let column = match derivation {
                Derivation::Cycle(cycle) if cycle.levels().is_some() => {
                    Feature::Categories(numbers.map(|&days| code(cycle.at(days))).collect())
                }
                Derivation::Cycle(cycle) => Feature::Numbers(numbers.map(|&days| cycle.at(days)).collect()),
                Derivation::Codes(values) => {
                    let find = |&number: &f64| match values.binary_search_by(|value| value.total_cmp(&(number + 0.0))) {
                        Ok(position) => position as u32,
                        Err(_) if number.is_nan() => Feature::MISSING,
                        Err(_) => Feature::UNSEEN,
                    };
                    Feature::Categories(numbers.map(find).collect())
                }
                Derivation::Words(map) => {
                    Feature::Vectors(mapped(map, &texts(table, self.locate(table)[*field])?, exec)?)
                }
            };
            features.columns.push(column);
        }
        Ok(())
    }

    /// Whether each derivation of a schema that was read from a file suits its field.
    pub(crate) fn derivations_are_sound(&self) -> bool {
        self.derived.iter().all(|Derived { field, derivation }| {
            self.features.contains(field)
                && match (derivation, &self.fields[*field].role) {
                    (Derivation::Cycle(_), Role::Date { .. }) | (Derivation::Codes(_), Role::Number { .. }) => true,
                    (Derivation::Words(map), Role::Text | Role::Category { .. }) => map.is_sound(),
                    _ => false,
                }
        })
    }
}

fn rarely_repeat(categories: &[String], rows: usize) -> bool {
    categories.len() >= FEWEST_TEXTS && 2 * categories.len() > rows
}

/// A matrix that stands in for a table has no such column, and then every text is missing.
fn texts(table: &Table, position: Option<usize>) -> Result<Texts> {
    let Some(position) = position else { return Ok(Texts { distinct: Vec::new(), codes: vec![0; table.rows()] }) };
    let levels = table.cells(position).levels(Some(false))?;
    let distinct: Vec<String> = levels.values.iter().map(ToString::to_string).collect();
    Ok(Texts { codes: levels.codes.iter().map(|&code| code.min(distinct.len() as u32)).collect(), distinct })
}

fn mapped(map: &WordMap, texts: &Texts, exec: &Exec) -> Result<Arc<Matrix>> {
    const BLOCK: usize = 256;
    let width = map.outputs();
    let mut numbers = nearkin_kernels::memory::zeroed::<f64>((texts.distinct.len() + 1) * width);
    exec.for_each(texts.distinct.chunks(BLOCK).zip(numbers.chunks_mut(BLOCK * width)), |(texts, numbers)| {
        texts.iter().zip(numbers.chunks_mut(width)).for_each(|(text, numbers)| map.apply(text, numbers));
        Ok(())
    })?;
    Ok(Matrix::new(numbers, width)?.view().select(texts.codes.iter().map(|&code| code as usize)).into())
}
