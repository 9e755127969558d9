//! Lists of numbers as vectors, in the narrowest type that holds them.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type, Int8Type, UInt8Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, ListLikeArray};
use arrow_schema::DataType;
use half::f16;
use nearkin_search::matrix::{F16, Storage};
use nearkin_search::{Exec, Matrix};
use nearkin_table::Values;

use crate::cells::exact_number;
use crate::growing::{Fault, Growing, ragged};

/// Where each row's items are, or `None` for a row that has none.
type Spans = Vec<Option<Range<usize>>>;
/// The conversion of an array that has one value a row.
type Scalars = fn(&dyn Array) -> Result<Values, Fault>;

/// The type of the items, if this is a list.
pub(super) fn item_type(data_type: &DataType) -> Option<&DataType> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
            Some(item.data_type())
        }
        _ => None,
    }
}

pub(super) fn append_lists(column: &mut Growing, array: &ArrayRef, scalars: Scalars, exec: &Exec) -> Result<(), Fault> {
    let lists: &dyn ListLikeArray = match array.data_type() {
        DataType::List(_) => array.as_list::<i32>(),
        DataType::LargeList(_) => array.as_list::<i64>(),
        DataType::ListView(_) => array.as_list_view::<i32>(),
        DataType::LargeListView(_) => array.as_list_view::<i64>(),
        _ => array.as_fixed_size_list(),
    };
    let span = |row| array.is_valid(row).then(|| lists.element_range(row)).filter(|span| !span.is_empty());
    let spans: Spans = (0..array.len()).map(span).collect();
    let Some(width) = column.width().or(spans.iter().flatten().map(Range::len).next()) else {
        return column.append(Values::Numbers(vec![f64::NAN; spans.len()]), exec);
    };
    let length = |row: usize| spans[row].as_ref().map_or(width, Range::len);
    if let Some(row) = (0..spans.len()).find(|&row| length(row) != width) {
        return Err(Fault { row: Some(row), cause: ragged(length(row), width) });
    }
    column.check_vectors(spans.len(), width)?;
    let values = storage(lists.values(), &spans, width, scalars)?;
    column.append(Values::Vectors(Matrix::new(values, width)?.into()), exec)
}

fn storage(items: &ArrayRef, spans: &Spans, width: usize, scalars: Scalars) -> Result<Storage, Fault> {
    // The array may be a slice of a far longer one.
    let start = spans.iter().flatten().map(|span| span.start).min().unwrap_or(0);
    let items = &items.slice(start, spans.iter().flatten().map(|span| span.end - start).max().unwrap_or(0));
    let rows = Rows { spans, start, width, items };
    let is_whole = items.null_count() == 0 && spans.iter().all(Option::is_some);
    Ok(match items.data_type() {
        DataType::UInt8 if is_whole => rows.gather(rows.native::<UInt8Type>(), 0, |value| value).into(),
        DataType::Int8 if is_whole => rows.gather(rows.native::<Int8Type>(), 0, |value| value).into(),
        DataType::Float16 => {
            let same = |value: f16| F16::from_bits(value.to_bits());
            rows.gather(rows.native::<Float16Type>(), same(f16::NAN), same).into()
        }
        DataType::Float32 => rows.gather(rows.native::<Float32Type>(), f32::NAN, |value| value).into(),
        DataType::Float64 => rows.gather(rows.native::<Float64Type>(), f64::NAN, |value| value).into(),
        data_type => {
            let numbers = match scalars(items)? {
                Values::Numbers(numbers) => numbers,
                Values::Bools(bools) => bools.iter().map(|&truth| f64::from(truth == Some(true))).collect(),
                Values::Integers(integers) => integers
                    .iter()
                    .map(|integer| exact_number(integer.unwrap_or(0).into()))
                    .collect::<Result<_, _>>()?,
                _ => return Err("a number of a list is beyond 2^63, so it has no exact float".into()),
            };
            match data_type {
                DataType::Boolean if is_whole => rows.gather(&numbers, 0, |value| value as u8).into(),
                DataType::Boolean | DataType::UInt8 | DataType::Int8 | DataType::Int16 | DataType::UInt16 => {
                    rows.gather(&numbers, f32::NAN, |value| value as f32).into()
                }
                _ => rows.gather(&numbers, f64::NAN, |value| value).into(),
            }
        }
    })
}

struct Rows<'a> {
    spans: &'a Spans,
    /// The position that `items` start at.
    start: usize,
    width: usize,
    items: &'a ArrayRef,
}

impl Rows<'_> {
    fn native<T: ArrowPrimitiveType>(&self) -> &[T::Native] {
        self.items.as_primitive::<T>().values()
    }

    /// The rows one after another, from the `values` of the items.
    fn gather<T: Copy, U: Copy + bytemuck::Zeroable>(
        &self,
        values: &[T],
        missing: U,
        convert: impl Fn(T) -> U,
    ) -> Vec<U> {
        let mut matrix = nearkin_kernels::memory::zeroed(self.spans.len() * self.width);
        let nulls = self.items.nulls().filter(|nulls| nulls.null_count() > 0);
        for (row, span) in matrix.chunks_exact_mut(self.width).zip(self.spans) {
            let Some(first) = span.as_ref().map(|span| span.start - self.start) else {
                row.fill(missing);
                continue;
            };
            row.iter_mut().zip(&values[first..]).for_each(|(cell, &value)| *cell = convert(value));
            if let Some(nulls) = nulls {
                (0..self.width).filter(|at| nulls.is_null(first + at)).for_each(|at| row[at] = missing);
            }
        }
        matrix
    }
}
