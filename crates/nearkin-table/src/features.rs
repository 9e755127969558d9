//! The used columns of a table, read by the roles that they had in training.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;

use super::cells::ColumnView;
use super::derived::word_count;
use super::geography::latitude_and_longitude;
use super::lists::read_lists;
use super::spelling::{Matcher, are_codes};
use super::{Column, Field, Label, Role, Schema, Table, Values};
use nearkin_search::exec::ranges;
use nearkin_search::text::{count, quoted};
use nearkin_search::{Exec, Matrix, Result};

/// One used column.
#[derive(Clone, Debug)]
pub enum Feature<'a> {
    /// Finite numbers or days, with NaN for a missing one.
    Numbers(Cow<'a, [f64]>),
    /// Positions in the role's categories, or [`MISSING`](Self::MISSING) or [`UNSEEN`](Self::UNSEEN).
    Categories(Vec<u32>),
    /// Vectors as they came, not yet checked for NaN or infinity.
    Vectors(Arc<Matrix>),
}

impl Feature<'_> {
    /// The code of a missing category.
    pub const MISSING: u32 = u32::MAX;
    /// The code of a category that the training data did not have.
    pub const UNSEEN: u32 = u32::MAX - 1;
}

/// The used columns of a table.
#[derive(Clone, Debug)]
pub struct Features<'a> {
    /// The number of rows.
    pub rows: usize,
    /// One for each of [`Schema::features`].
    pub columns: Vec<Feature<'a>>,
    /// The categories that the training data did not have.
    pub unseen: Unseen,
}

impl Features<'_> {
    /// The columns side by side. `category_cell` gives the number for a code. A table that is one matrix shares it.
    #[doc(hidden)]
    pub fn to_matrix(&self, category_cell: fn(u32) -> f64, exec: &Exec) -> Result<Arc<Matrix>> {
        const BLOCK: usize = 1024;
        if let [Feature::Vectors(matrix)] = &self.columns[..] {
            return Ok(Arc::clone(matrix));
        }
        let width = |feature: &Feature| if let Feature::Vectors(matrix) = feature { matrix.columns() } else { 1 };
        let columns = self.columns.iter().map(width).sum();
        let mut values = nearkin_kernels::memory::zeroed::<f64>(self.rows * columns);
        let step = BLOCK.max((1 << 14) / columns);
        exec.for_each(ranges(self.rows, step).zip(values.chunks_mut(step * columns)), |(rows, values)| {
            let mut first = 0;
            for feature in &self.columns {
                let cells = rows.clone().zip(values.chunks_mut(columns));
                match feature {
                    Feature::Numbers(numbers) => cells.for_each(|(row, cells)| cells[first] = numbers[row] + 0.0),
                    Feature::Categories(codes) => {
                        cells.for_each(|(row, cells)| cells[first] = category_cell(codes[row]))
                    }
                    Feature::Vectors(matrix) => {
                        cells.for_each(|(row, cells)| matrix.view().read_row(row, &mut cells[first..]))
                    }
                }
                first += width(feature);
            }
            Ok(())
        })?;
        Ok(Arc::new(Matrix::new(values, columns)?))
    }
}

/// Counts of cells whose category the training data did not have. It displays as one warning.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unseen {
    /// For each column, the number of cells and the first value.
    columns: BTreeMap<String, (usize, String)>,
    /// The entries of sparse vectors that lay outside those of the training data.
    entries: usize,
}

impl Unseen {
    /// Whether every category was known.
    pub fn is_empty(&self) -> bool {
        self.columns.is_empty() && self.entries == 0
    }

    /// Adds the counts of another batch.
    pub fn merge(&mut self, other: Self) {
        self.entries += other.entries;
        for (column, (cells, example)) in other.columns {
            self.columns.entry(column).or_insert((0, example)).0 += cells;
        }
    }
}

impl fmt::Display for Unseen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |(column, (cells, example)): (&String, &(usize, String))| {
            format!("{cells} in {} (such as {})", quoted(column), quoted(example))
        };
        let columns: Vec<_> = self.columns.iter().map(describe).collect();
        let categories = (!columns.is_empty()).then(|| {
            format!("categories that the training data did not have got a neutral value: {}", columns.join(", "))
        });
        let entries = (self.entries > 0).then(|| {
            format!("ignored {} of features that the training data did not have", count(self.entries, "value"))
        });
        f.write_str(&Vec::from_iter(categories.into_iter().chain(entries)).join("; "))
    }
}

impl Schema {
    /// The used columns of `table`, matched by name, or by position where either table has no names.
    pub fn extract<'a>(&self, table: &'a Table) -> Result<Features<'a>> {
        let mut features = Features { rows: table.rows(), columns: Vec::new(), unseen: Unseen::default() };
        let positions = self.locate(table);
        if self.features.iter().any(|&field| positions[field].is_none()) {
            return self.extract_reshaped(table, &positions);
        }
        if let Some(converted) = self.in_own_units(table, &positions) {
            let Features { rows, columns, unseen } = self.extract(&converted)?;
            return Ok(Features { rows, columns: columns.into_iter().map(owned).collect(), unseen });
        }
        for &field in &self.features {
            let cells = table.cells(positions[field].expect("every feature was found"));
            features.columns.push(read(cells, &self.fields[field], self.first_index, &mut features.unseen)?);
        }
        Ok(features)
    }

    /// The id of each row, if the schema has an id column and so has `table`. A missing id is empty text.
    pub fn ids(&self, table: &Table) -> Result<Option<Vec<Label>>> {
        self.id.and_then(|field| self.locate(table)[field]).map(|position| table.cells(position).ids()).transpose()
    }

    /// For each field, its position in `table`.
    pub(super) fn locate(&self, table: &Table) -> Vec<Option<usize>> {
        let is_vector = |column: &Column| matches!(column.values, Values::Vectors(_));
        let has_vector = self.features().any(|field| matches!(field.role, Role::Vector { .. }));
        let mut by_name = self.match_names(table);
        if has_vector || table.columns.iter().any(is_vector) {
            // A sole vector needs no name, but a matrix cannot stand in for a column of single values.
            let vectors: Vec<_> = (0..table.columns.len()).filter(|&at| is_vector(&table.columns[at])).collect();
            if let (&[field], &[position], true) = (&self.features[..], &vectors[..], has_vector) {
                by_name[field] = by_name[field].or(Some(position));
            }
            return by_name;
        }
        if !(self.unnamed || table.origin.unnamed) {
            return by_name;
        }
        let all: Vec<_> = (0..self.fields.len()).collect();
        let without = |fields: &[usize], unwanted: &dyn Fn(usize) -> bool| -> Vec<usize> {
            fields.iter().copied().filter(|&field| !unwanted(field)).collect()
        };
        let is_target = |field: usize| self.fields[field].role == Role::Target;
        let own = without(&all, &|field| self.asides.contains(&field));
        let layouts = [own.clone(), without(&own, &is_target), self.features.clone(), without(&all, &is_target), all];
        let columns: Vec<_> = (0..table.columns.len()).filter(|&at| !table.columns[at].kind.is_aside()).collect();
        let mut positions = vec![None; self.fields.len()];
        if let Some(layout) = layouts.iter().find(|layout| layout.len() == columns.len()) {
            layout.iter().zip(columns).for_each(|(&field, position)| positions[field] = Some(position));
        }
        if let (Some(named), &[latitude, longitude]) = (self.named_coordinates(table), &self.features[..]) {
            [positions[latitude], positions[longitude]] = named.map(Some);
        }
        positions
    }

    /// The positions of latitude and longitude in `table`, if it names them and the training table did not.
    fn named_coordinates(&self, table: &Table) -> Option<[usize; 2]> {
        (self.geographic && self.unnamed).then(|| latitude_and_longitude(&Vec::from_iter(table.names())))?
    }

    /// Reads a matrix for a model of single columns, or the reverse; otherwise says what is absent.
    fn extract_reshaped<'a>(&self, table: &'a Table, positions: &[Option<usize>]) -> Result<Features<'a>> {
        let taken: HashSet<_> = positions.iter().flatten().copied().collect();
        let others: Vec<_> =
            (0..table.columns.len()).filter(|&at| !taken.contains(&at) && !table.columns[at].kind.is_aside()).collect();
        let others = self.named_coordinates(table).map_or(others, Vec::from);
        let first = &self.fields[self.features[0]];
        let (rows, mut unseen) = (table.rows(), Unseen::default());
        if let (Role::Vector { width }, 1, true) = (&first.role, self.features.len(), self.unnamed) {
            if others.len() != *width {
                return Err(wrong_width(table, others.len(), *width));
            }
            let columns = others.iter().map(|&at| table.cells(at).numbers(None)).collect::<Result<Vec<_>>>()?;
            let values = (0..rows).flat_map(|row| columns.iter().map(move |column| column[row])).collect::<Vec<_>>();
            let columns = vec![Feature::Vectors(Arc::new(Matrix::new(values, *width)?))];
            return Ok(Features { rows, columns, unseen });
        }
        if let (Some(Values::Vectors(matrix)), true) = (table.columns.first().map(|c| &c.values), table.origin.unnamed)
        {
            let split = split(matrix, &table.origin)?;
            let features = self.extract(&split)?;
            unseen = features.unseen;
            return Ok(Features { rows, columns: features.columns.into_iter().map(owned).collect(), unseen });
        }
        if self.unnamed || table.origin.unnamed {
            let unlabelled = self.fields.len() - usize::from(self.target.is_some());
            return Err(wrong_width(table, table.columns.len(), unlabelled));
        }
        let absent = self.features.iter().find(|&&field| positions[field].is_none()).expect("a feature is absent");
        Err(table.no_column(&self.fields[*absent].name))
    }
}

fn wrong_width(table: &Table, found: usize, expected: usize) -> nearkin_search::Error {
    let cause = format!("there are {found} columns, where the training data had {expected}, to be matched by position");
    table.origin.error(None, None, cause)
}

fn split(matrix: &Matrix, origin: &super::Origin) -> Result<Table> {
    let mut columns = vec![Vec::with_capacity(matrix.rows()); matrix.columns()];
    let mut row = vec![0.0; matrix.columns()];
    for position in 0..matrix.rows() {
        matrix.view().read_row(position, &mut row);
        columns.iter_mut().zip(&row).for_each(|(column, &value)| column.push(value));
    }
    let named = |(position, values): (usize, _)| Column::new(position.to_string(), Values::Numbers(values));
    Table::new(columns.into_iter().enumerate().map(named).collect(), origin.clone())
}

fn owned(feature: Feature<'_>) -> Feature<'static> {
    match feature {
        Feature::Numbers(numbers) => Feature::Numbers(numbers.into_owned().into()),
        Feature::Categories(codes) => Feature::Categories(codes),
        Feature::Vectors(matrix) => Feature::Vectors(matrix),
    }
}

fn read<'a>(
    cells: ColumnView<'a>,
    field: &Field,
    first_index: Option<usize>,
    unseen: &mut Unseen,
) -> Result<Feature<'a>> {
    cells.check_read()?;
    match (&field.role, &cells.column.values) {
        (&Role::Vector { width }, Values::Vectors(matrix)) if cells.column.kind.first_index().is_some() => {
            let own = cells.column.kind.first_index().unwrap_or(0);
            Ok(Feature::Vectors(aligned(matrix, own, first_index.unwrap_or(own), width, unseen)?))
        }
        (Role::Number { decimal, unit }, _) => cells.measures(*decimal, unit.as_deref()).map(Feature::Numbers),
        (Role::Date { order }, _) => cells.dates(*order).map(Feature::Numbers),
        (Role::Category { categories }, _) => category_codes(cells, categories, unseen).map(Feature::Categories),
        // The words are derived columns, and the text's own cell is its length.
        (Role::Text, _) => {
            let levels = cells.levels(Some(false))?;
            let lengths: Vec<f64> = levels.values.iter().map(|text| word_count(&text.to_string()) as f64).collect();
            Ok(Feature::Numbers(
                levels.codes.iter().map(|&code| lengths.get(code as usize).copied().unwrap_or(0.0)).collect(),
            ))
        }
        (Role::Vector { width }, Values::Vectors(matrix)) if matrix.columns() == *width => {
            Ok(Feature::Vectors(Arc::clone(matrix)))
        }
        (Role::Vector { width }, Values::Vectors(matrix)) => {
            Err(cells
                .error(None, format!("has {} numbers a row, where the training data had {width}", matrix.columns())))
        }
        (&Role::Vector { width }, Values::Text(text)) => Ok(Feature::Vectors(read_lists(cells, text, width)?.into())),
        (&Role::Vector { width }, values) if (0..values.len()).all(|row| values.get(row).is_none()) => {
            Ok(Feature::Vectors(Matrix::new(vec![f32::NAN; values.len() * width], width)?.into()))
        }
        _ => Err(cells.error(None, "holds single values, where the training data had vectors")),
    }
}

/// Sparse vectors whose entries count from `own`, as the `width` entries from `first` on.
fn aligned(matrix: &Arc<Matrix>, own: usize, first: usize, width: usize, unseen: &mut Unseen) -> Result<Arc<Matrix>> {
    if (own, matrix.columns()) == (first, width) {
        return Ok(Arc::clone(matrix));
    }
    let (mut values, mut row) = (nearkin_kernels::memory::zeroed(matrix.rows() * width), vec![0.0; matrix.columns()]);
    for (position, cells) in values.chunks_mut(width).enumerate() {
        matrix.view().read_row(position, &mut row);
        for (index, &value) in (own..).zip(&row).filter(|&(_, &value)| value != 0.0) {
            match index.checked_sub(first).and_then(|at| cells.get_mut(at)) {
                Some(cell) => *cell = value,
                None => unseen.entries += 1,
            }
        }
    }
    Ok(Matrix::new(values, width)?.into())
}

fn category_codes(cells: ColumnView, categories: &[String], unseen: &mut Unseen) -> Result<Vec<u32>> {
    let known = || categories.iter().map(String::as_str);
    let (matcher, levels) = (Matcher::new(known()), cells.levels(Some(are_codes(known())))?);
    let find = |name: String| matcher.find_category(&name).or_else(|| matcher.find_slip(&name));
    let code = |value: &Label| find(value.to_string()).map_or(Feature::UNSEEN, |code| code as u32);
    let found: Vec<_> = levels.values.iter().map(code).collect();
    let codes: Vec<_> =
        levels.codes.iter().map(|&at| found.get(at as usize).copied().unwrap_or(Feature::MISSING)).collect();
    if let Some(first) = found.iter().position(|&code| code == Feature::UNSEEN) {
        let count = codes.iter().filter(|&&code| code == Feature::UNSEEN).count();
        unseen.columns.insert(cells.column.name.clone(), (count, levels.values[first].to_string()));
    }
    Ok(codes)
}

impl Table {
    /// The column `name` as numbers, with NaN for a missing one.
    #[doc(hidden)]
    pub fn numbers(&self, name: &str) -> Result<Vec<f64>> {
        Ok(self.cells(self.positions(&[name])?[0]).numbers(None)?.into_owned())
    }

    /// Whether the column `name` holds dates.
    #[doc(hidden)]
    pub fn holds_dates(&self, name: &str) -> Result<bool> {
        Ok(matches!(super::infer::as_feature(self.cells(self.positions(&[name])?[0]))?.0, Role::Date { .. }))
    }
}
