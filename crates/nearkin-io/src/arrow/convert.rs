//! One Arrow field as columns. A struct gives one for each member, under names such as `owner.age`.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_schema::{DataType, Field};
use nearkin_search::text::quoted;
use nearkin_search::{Exec, Message};
use nearkin_table::{Column, ColumnKind, Origin, Values};

use super::guard::guarded;
use super::values::{append, kind_of};
use crate::growing::{Fault, Growing};

pub(crate) struct Converter {
    leaves: Vec<Leaf>,
    /// The next value and the step of a column that only counts.
    counter: Option<(i64, i64)>,
}

struct Leaf {
    name: String,
    /// The position in each struct on the way to it.
    path: Vec<usize>,
    kind: ColumnKind,
    is_used: bool,
    categorical: bool,
    values: Growing,
    /// The rows since the last batch.
    rows: usize,
    fault: Option<Fault>,
}

impl Converter {
    pub fn new(field: &Field) -> Self {
        let mut leaves = Vec::new();
        add_leaves(field.name().clone(), field.data_type(), Vec::new(), &mut leaves);
        Self { leaves, counter: None }
    }

    pub fn counting(name: &str, start: i64, step: i64) -> Self {
        Self {
            counter: Some((start, step)),
            ..Self::new(&Field::new(name, DataType::Int64, false)).declared(false, true)
        }
    }

    /// With what the source says beyond the field's type.
    pub fn declared(mut self, categorical: bool, names_rows: bool) -> Self {
        for leaf in self.leaves.iter_mut().filter(|leaf| leaf.kind.is_read()) {
            leaf.categorical |= categorical;
            if names_rows {
                leaf.kind = ColumnKind::RowNames;
            }
        }
        self
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.leaves.iter().map(|leaf| leaf.name.as_str())
    }

    /// Takes from `used` whether each of its columns is.
    pub fn prepare(&mut self, used: &mut impl Iterator<Item = bool>, file_bytes: Option<u64>) {
        for (leaf, is_used) in self.leaves.iter_mut().zip(used) {
            leaf.values = Growing::new(file_bytes);
            leaf.is_used = is_used;
            // Matching by position has to know these two kinds.
            if !is_used && !matches!(leaf.kind, ColumnKind::RowNames | ColumnKind::Nested) {
                leaf.kind = ColumnKind::Unused;
            }
        }
    }

    /// Whether anything is made of the field's data.
    pub fn reads(&self) -> bool {
        self.counter.is_none() && self.leaves.iter().any(|leaf| leaf.kind.is_read())
    }

    pub fn notes(&self, origin: &Origin) -> impl Iterator<Item = Message> {
        let skipped = self.leaves.iter().filter(|leaf| leaf.is_used && leaf.kind == ColumnKind::Nested);
        let cause = |leaf: &Leaf| {
            format!("skipped {}, which is neither one value a row nor a list of numbers", quoted(&leaf.name))
        };
        skipped.map(move |leaf| origin.note(None, None, cause(leaf)))
    }

    /// Adds rows. A column that cannot be converted keeps its fault for whoever uses it.
    pub fn push(&mut self, array: &ArrayRef, exec: &Exec) {
        if !self.reads() {
            return;
        }
        for leaf in self.leaves.iter_mut().filter(|leaf| leaf.kind.is_read() && leaf.fault.is_none()) {
            let outcome = guarded(|| {
                let own = leaf.path.iter().try_fold(array.clone(), |parent, &position| member(&parent, position));
                Ok(append(&mut leaf.values, &own.ok_or("the data does not have its declared type")?, exec))
            });
            let outcome = outcome.unwrap_or_else(|cause| Err(cause.into()));
            leaf.fault = outcome.err().map(|fault| Fault { row: fault.row.map(|row| leaf.rows + row), ..fault });
            leaf.rows += array.len();
        }
    }

    /// Hands over the columns, of `rows` rows, and starts the next batch.
    pub fn take(&mut self, rows: usize, origin: &Origin) -> Vec<Column> {
        let counted = self.counter.as_mut().map(|(next, step)| {
            let count = |_| Some(std::mem::replace(next, next.wrapping_add(*step)));
            Values::Integers((0..rows).map(count).collect())
        });
        let column = |leaf: &mut Leaf| {
            let (name, values) = (leaf.name.clone(), leaf.values.take());
            leaf.rows = 0;
            match leaf.fault.take() {
                Some(Fault { row, cause }) => {
                    Column::unread(name, rows, ColumnKind::Faulty(origin.note(row, Some(&leaf.name), cause)))
                }
                None if !leaf.kind.is_read() => Column::unread(name, rows, leaf.kind.clone()),
                None => Column {
                    name,
                    values: counted.clone().unwrap_or(values),
                    categorical: leaf.categorical,
                    kind: leaf.kind.clone(),
                },
            }
        };
        self.leaves.iter_mut().map(column).collect()
    }
}

fn add_leaves(name: String, data_type: &DataType, path: Vec<usize>, leaves: &mut Vec<Leaf>) {
    match data_type {
        DataType::Struct(members) if !members.is_empty() => {
            for (position, member) in members.iter().enumerate() {
                let path = [&path[..], &[position]].concat();
                add_leaves(format!("{name}.{}", member.name()), member.data_type(), path, leaves);
            }
        }
        _ => {
            let (kind, categorical) = (kind_of(data_type), matches!(data_type, DataType::Dictionary(..)));
            leaves.push(Leaf {
                name,
                path,
                kind,
                is_used: true,
                categorical,
                values: Growing::new(None),
                rows: 0,
                fault: None,
            });
        }
    }
}

/// A member of a struct, which is missing wherever the struct is.
pub(crate) fn member(parent: &ArrayRef, position: usize) -> Option<ArrayRef> {
    let member = parent.as_struct_opt()?.columns().get(position)?;
    match parent.nulls().filter(|nulls| nulls.null_count() > 0 && *member.data_type() != DataType::Null) {
        Some(nulls) => arrow_select::nullif::nullif(member, &BooleanArray::new(!nulls.inner(), None)).ok(),
        None => Some(member.clone()),
    }
}
