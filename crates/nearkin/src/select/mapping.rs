//! The way from a row's cells to the coordinates that are searched.

use nearkin_kernels::memory::zeroed;
use nearkin_kernels::{Element, vectorized};
use serde::{Deserialize, Serialize};

use crate::encode::{CellKind, Cells, FeatureEncoder};
use crate::exec::ranges;
use crate::learn::{Curves, Network};
use crate::metric::LinearMap;
use crate::{Exec, Matrix, Metric, Result, ensure};

/// Everything that was fitted before the index.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mapping {
    pub columns: Columns,
    pub head: Option<Head>,
    pub metric: Metric,
    /// The coordinates are rounded to f32.
    pub single: bool,
}

/// The first step, which takes each column on its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Columns {
    Encoded(FeatureEncoder),
    Curves(Curves),
}

/// The second step, which is learned.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Head {
    Factors(Vec<f64>),
    Linear(LinearMap),
    Network(Network),
}

impl Columns {
    /// The column that each output comes from, ascending.
    pub fn sources(&self) -> Vec<usize> {
        match self {
            Self::Encoded(encoder) => {
                encoder.widths().enumerate().flat_map(|(column, width)| std::iter::repeat_n(column, width)).collect()
            }
            Self::Curves(curves) => curves.columns().collect(),
        }
    }

    fn outputs(&self) -> usize {
        match self {
            Self::Encoded(encoder) => encoder.widths().sum(),
            Self::Curves(curves) => curves.columns().len(),
        }
    }

    #[inline(always)]
    pub fn apply(&self, cells: &[f64], outputs: &mut [f64]) {
        match self {
            Self::Encoded(encoder) => encoder.apply(cells, outputs),
            Self::Curves(curves) => curves.apply(cells, outputs),
        }
    }
}

impl Head {
    pub fn outputs(&self) -> usize {
        match self {
            Self::Factors(factors) => factors.len(),
            Self::Linear(map) => map.outputs(),
            Self::Network(network) => network.outputs,
        }
    }

    #[inline(always)]
    pub fn apply(&self, inputs: &[f64], scratch: &mut Vec<f32>, outputs: &mut [f64]) {
        match self {
            Self::Factors(factors) => (0..factors.len()).for_each(|at| outputs[at] = inputs[at] * factors[at]),
            Self::Linear(map) => map.apply(inputs, outputs),
            Self::Network(network) => network.apply(inputs, scratch, outputs),
        }
    }
}

impl Mapping {
    pub fn outputs(&self) -> usize {
        self.head.as_ref().map_or_else(|| self.columns.outputs(), Head::outputs)
    }

    /// Whether the coordinates of these cells are the cells themselves.
    pub fn leaves_unchanged(&self, cells: &Cells) -> bool {
        !cells.has_missing
            && self.head.is_none()
            && matches!(&self.columns, Columns::Encoded(encoder) if encoder.is_identity())
    }

    /// The coordinates of every row.
    pub fn apply_to_all(&self, cells: &Cells, exec: &Exec) -> Result<Matrix> {
        self.apply(cells, &(0..cells.rows() as u32).collect::<Vec<_>>(), exec)
    }

    /// The coordinates of these rows.
    pub fn apply(&self, cells: &Cells, rows: &[u32], exec: &Exec) -> Result<Matrix> {
        if self.leaves_unchanged(cells) {
            Ok(cells.view().select(rows.iter().map(|&row| row as usize)))
        } else if self.single {
            Matrix::new(self.apply_as::<f32>(cells, rows, exec)?, self.outputs())
        } else {
            Matrix::new(self.apply_as::<f64>(cells, rows, exec)?, self.outputs())
        }
    }

    fn apply_as<T: Element>(&self, cells: &Cells, rows: &[u32], exec: &Exec) -> Result<Vec<T>> {
        let (source, middle, width) = (cells.view(), self.columns.outputs(), self.outputs());
        let (mut mapped, step) = (zeroed(rows.len() * width), ((1 << 16) / middle).max(1));
        exec.for_each(ranges(rows.len(), step).zip(mapped.chunks_mut(step * width)), |(block, mapped)| {
            let (mut row, mut first, mut second) = (vec![0.0; source.columns()], vec![0.0; middle], vec![0.0; width]);
            let mut scratch = Vec::new();
            vectorized!(exec.isa(), {
                for (&position, mapped) in rows[block].iter().zip(mapped.chunks_exact_mut(width)) {
                    source.read_row(position as usize, &mut row);
                    self.columns.apply(&row, &mut first);
                    if let Some(head) = &self.head {
                        head.apply(&first, &mut scratch, &mut second);
                    }
                    let last = if self.head.is_some() { &second } else { &first };
                    mapped.iter_mut().zip(last).for_each(|(mapped, &value)| *mapped = T::from_f64(value));
                }
            });
            Ok(())
        })?;
        Ok(mapped)
    }

    /// Checks a mapping that was read from a file.
    pub fn validate(&self, kinds: &[CellKind]) -> Result<()> {
        match &self.columns {
            Columns::Encoded(encoder) => encoder.validate(kinds)?,
            Columns::Curves(curves) => curves.validate(kinds)?,
        }
        let inputs = match &self.head {
            None => self.columns.outputs(),
            Some(Head::Factors(factors)) => factors.len(),
            Some(Head::Linear(map)) => map.inputs(),
            Some(Head::Network(network)) => return network.validate(self.columns.outputs()),
        };
        ensure!(inputs == self.columns.outputs(), "the learned map has the wrong size");
        Ok(())
    }
}
