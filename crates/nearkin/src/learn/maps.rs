//! Learned maps as a model keeps them. They are applied in a fixed order, so every processor gives the same rows.

use serde::{Deserialize, Serialize};

use crate::encode::CellKind;
use crate::{Result, ensure};

/// One learned coordinate of one column.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Curve {
    pub column: usize,
    /// Ascending. Empty for a category.
    pub knots: Vec<f64>,
    /// For a number, the value at each knot and then that of a missing cell. For a category, the value of each code, of a
    /// missing cell and of an unseen one.
    pub levels: Vec<f32>,
}

/// The knot at or below `value`, and the way from it to the next. Past the ends, a curve is flat.
#[inline]
pub(super) fn locate(knots: &[f64], value: f64) -> (usize, f32) {
    if value.is_nan() {
        return (knots.len(), 0.0);
    }
    match knots.partition_point(|&knot| knot <= value) {
        0 => (0, 0.0),
        above if above == knots.len() => (above - 1, 0.0),
        above => {
            let [low, high] = [knots[above - 1] / 2.0, knots[above] / 2.0];
            (above - 1, ((value / 2.0 - low) / (high - low).max(f64::MIN_POSITIVE)) as f32)
        }
    }
}

impl Curve {
    /// The position of a category's cell among the levels.
    pub(super) fn slot(cell: f64, categories: usize) -> usize {
        if cell.is_nan() {
            categories
        } else if cell < 0.0 {
            categories + 1
        } else {
            cell as usize
        }
    }

    #[inline]
    pub(super) fn at(&self, cell: f64) -> f32 {
        if self.knots.is_empty() {
            return self.levels[Self::slot(cell, self.levels.len() - 2)];
        }
        match locate(&self.knots, cell) {
            (level, 0.0) => self.levels[level],
            (level, way) => self.levels[level] + way * (self.levels[level + 1] - self.levels[level]),
        }
    }
}

/// Learned coordinates, in the order of their columns. A column that does not help has none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Curves(pub(super) Vec<Curve>);

impl Curves {
    /// The column of each coordinate.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = usize> {
        self.0.iter().map(|curve| curve.column)
    }

    #[inline(always)]
    pub fn apply(&self, cells: &[f64], outputs: &mut [f64]) {
        for (curve, output) in self.0.iter().zip(outputs) {
            *output = curve.at(cells[curve.column]).into();
        }
    }

    /// Checks curves that were read from a file.
    pub fn validate(&self, kinds: &[CellKind]) -> Result<()> {
        let fits = |curve: &Curve| match kinds.get(curve.column) {
            Some(CellKind::Number) => {
                !curve.knots.is_empty() && curve.knots.is_sorted() && curve.levels.len() == curve.knots.len() + 1
            }
            Some(CellKind::Category { levels }) => curve.knots.is_empty() && curve.levels.len() == levels + 2,
            None => false,
        };
        ensure!(
            !self.0.is_empty() && self.0.iter().all(fits) && self.columns().is_sorted(),
            "the curves are not those of the columns"
        );
        Ok(())
    }
}

/// A linear map, plus a linear map of rectified units if there are any.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Network {
    pub outputs: usize,
    /// For each input, its weight in each output.
    pub direct: Vec<f32>,
    /// For each input and then for the constant 1, its weight in each unit.
    pub into_units: Vec<f32>,
    /// For each unit, its weight in each output.
    pub from_units: Vec<f32>,
}

impl Network {
    #[inline(always)]
    pub fn apply(&self, inputs: &[f64], units: &mut Vec<f32>, outputs: &mut [f64]) {
        let count = self.from_units.len() / self.outputs;
        units.clear();
        units.resize(count + self.outputs, 0.0);
        let (units, sums) = units.split_at_mut(count);
        accumulate(inputs.iter().map(|&input| input as f32), &self.direct, sums);
        if count > 0 {
            accumulate(inputs.iter().map(|&input| input as f32).chain([1.0]), &self.into_units, units);
            accumulate(units.iter().map(|unit| unit.max(0.0)), &self.from_units, sums);
        }
        outputs.iter_mut().zip(sums).for_each(|(output, sum)| *output = (*sum).into());
    }

    /// The hidden units at these inputs, before they are rectified.
    pub fn units_at(&self, inputs: &[f64]) -> Vec<f32> {
        let mut units = vec![0.0; self.from_units.len() / self.outputs];
        if !units.is_empty() {
            accumulate(inputs.iter().map(|&input| input as f32).chain([1.0]), &self.into_units, &mut units);
        }
        units
    }

    /// How the outputs move from where the units are `units`, when the inputs from `first` on take `steps`.
    pub fn movement(&self, units: &[f32], first: usize, steps: &[f64]) -> Vec<f64> {
        let (mut moved, mut sums) = (units.to_vec(), vec![0.0; self.outputs]);
        let steps = steps.iter().map(|&step| step as f32);
        accumulate(steps.clone(), &self.direct[first * self.outputs..], &mut sums);
        if !units.is_empty() {
            accumulate(steps, &self.into_units[first * units.len()..], &mut moved);
            let rises = moved.iter().zip(units).map(|(moved, unit)| moved.max(0.0) - unit.max(0.0));
            accumulate(rises, &self.from_units, &mut sums);
        }
        sums.into_iter().map(f64::from).collect()
    }

    /// Checks a network that was read from a file.
    pub fn validate(&self, inputs: usize) -> Result<()> {
        let units = self.from_units.len().checked_div(self.outputs).unwrap_or(0);
        let sound = self.outputs > 0
            && Some(self.direct.len()) == inputs.checked_mul(self.outputs)
            && self.from_units.len() == units * self.outputs
            && Some(self.into_units.len()) == (inputs + 1).checked_mul(units);
        ensure!(sound, "the learned map has the wrong size");
        Ok(())
    }
}

/// Adds each input times its row of `weights` to `sums`.
#[inline(always)]
fn accumulate(inputs: impl Iterator<Item = f32> + Clone, weights: &[f32], sums: &mut [f32]) {
    let done = accumulate_runs::<16>(inputs.clone(), weights, sums, 0);
    let done = accumulate_runs::<8>(inputs.clone(), weights, sums, done);
    let done = accumulate_runs::<4>(inputs.clone(), weights, sums, done);
    accumulate_runs::<1>(inputs, weights, sums, done);
}

/// Does the whole runs of sums from `first`, each of which stays in registers. Gives where they end.
#[inline(always)]
fn accumulate_runs<const RUN: usize>(
    inputs: impl Iterator<Item = f32> + Clone,
    weights: &[f32],
    sums: &mut [f32],
    mut first: usize,
) -> usize {
    let width = sums.len();
    for sums in sums[first..].as_chunks_mut::<RUN>().0 {
        let (mut run, mut start) = (*sums, first);
        for input in inputs.clone() {
            let weights = &weights[start..][..RUN];
            for lane in 0..RUN {
                run[lane] += input * weights[lane];
            }
            start += width;
        }
        (*sums, first) = (run, first + RUN);
    }
    first
}
