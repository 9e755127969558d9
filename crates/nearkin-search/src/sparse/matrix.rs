//! Rows that are mostly zeros.

use nearkin_kernels::exact;

use crate::{Error, Exec, Result, ensure};

/// A value other than zero.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Entry {
    pub column: u64,
    pub value: f64,
}

/// A matrix that stores only its values other than zero.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseMatrix {
    offsets: Vec<usize>,
    /// Each row's columns ascend.
    entries: Vec<Entry>,
    columns: usize,
}

impl SparseMatrix {
    /// Copies compressed sparse rows, as SciPy keeps them. A row may list its columns in any order, and the values of
    /// a repeated column add up.
    pub fn new(offsets: &[i64], indices: &[i64], values: &[f64], columns: usize, exec: &Exec) -> Result<Self> {
        check_layout(offsets, indices, values, columns)?;
        let mut matrix = Self { offsets: vec![0], entries: Vec::with_capacity(values.len()), columns };
        let mut given = Vec::new();
        for (row, span) in offsets.windows(2).enumerate() {
            if row % 1024 == 0 {
                exec.check()?;
            }
            given.clear();
            given.extend((span[0] as usize..span[1] as usize).map(|at| (indices[at], values[at])));
            given.sort_by_key(|&(column, _)| column);
            for repeats in given.chunk_by(|a, b| a.0 == b.0) {
                let (column, value) = (repeats[0].0 as usize, repeats.iter().map(|repeat| repeat.1).sum::<f64>());
                if !value.is_finite() {
                    return Err(Error::Cell { row, column, problem: format!("{value:?} is not a finite number") });
                }
                matrix.entries.extend((value != 0.0).then_some(Entry { column: column as u64, value }));
            }
            matrix.offsets.push(matrix.entries.len());
        }
        Ok(matrix)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    pub(super) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> &[Entry] {
        &self.entries[self.offsets[row]..self.offsets[row + 1]]
    }

    /// Keeps these rows, which ascend.
    pub(super) fn keep_rows(&mut self, rows: impl Iterator<Item = usize>) {
        let (mut offsets, mut end) = (vec![0], 0);
        for row in rows {
            let span = self.offsets[row]..self.offsets[row + 1];
            self.entries.copy_within(span.clone(), end);
            end += span.len();
            offsets.push(end);
        }
        self.entries.truncate(end);
        self.offsets = offsets;
    }

    pub(super) fn scale_to_unit_length(&mut self) {
        let mut values = Vec::new();
        for span in self.offsets.windows(2) {
            let row = &mut self.entries[span[0]..span[1]];
            // Dividing by the largest value first keeps the length in range.
            let largest = row.iter().fold(0.0f64, |largest, entry| largest.max(entry.value.abs()));
            values.clear();
            values.extend(row.iter().map(|entry| entry.value / largest));
            let length = exact::length(&values);
            row.iter_mut().zip(&values).for_each(|(entry, value)| entry.value = value / length);
        }
    }
}

/// Fails unless the three arrays describe compressed sparse rows of this many columns.
pub(crate) fn check_layout(offsets: &[i64], indices: &[i64], values: &[f64], columns: usize) -> Result<()> {
    let stored = indices.len().min(values.len()) as i64;
    let offsets_fit = offsets.first() == Some(&0) && offsets.is_sorted() && offsets[offsets.len() - 1] <= stored;
    ensure!(offsets_fit, "the row offsets of the sparse matrix do not match its values");
    let indices_fit = indices.iter().all(|&index| usize::try_from(index).is_ok_and(|index| index < columns));
    ensure!(indices_fit, "the sparse matrix has an index outside its {columns} columns");
    Ok(())
}
