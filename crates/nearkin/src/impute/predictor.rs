//! Predicting one column of a row from the columns that the row has.
//!
//! The prediction is a linear trend in just those columns, plus a weighted sum of the nearest donors' residuals from
//! that trend. The weights come from kriging, under a distance with one learned weight for each column.

use nearkin_kernels::exact::sum;
use nearkin_kernels::kriging::{Coordinate, Covariance, Kriging, POINTS, Points, QUERY};
use nearkin_kernels::masked::{self, BLOCK_ROWS, Cell, Lanes, Query};
use nearkin_kernels::tile::Candidate;
use nearkin_kernels::{Isa, vectorized};

use super::gaussian::Conditional;
use super::panel::Panel;
use super::variables::{Coding, Variable};

/// What is learned for one column, or the gradient for it.
#[derive(Clone, Debug)]
pub(super) struct Parameters {
    /// Each column's weight in the squared distance.
    pub weights: Vec<f64>,
    /// What each column adds to the nugget when the query lacks it.
    pub noise_without: Vec<f64>,
    pub covariance: Covariance,
    /// The share of the linear trend that is believed.
    pub trend: f64,
}

/// The rows that may give a column's value, packed for the scan.
pub(super) struct Donors<'a> {
    pub panel: &'a Panel<'a>,
    pub target: usize,
    /// In a random order, since ties go to the first.
    pub rows: Vec<u32>,
    blocks: Vec<Lanes>,
    variances: Vec<Lanes>,
    /// The pull of a known value on its own trend, for each feature that the trend uses.
    leverage: f64,
}

impl<'a> Donors<'a> {
    pub fn new(panel: &'a Panel<'a>, target: usize, rows: Vec<u32>) -> Self {
        let pack = |part: usize| {
            let columns = |block: &'_ [u32]| -> Vec<Lanes> {
                let value =
                    |column: usize, lane| block.get(lane).map_or(0.0, |&row| panel.coordinates(row)[column][part]);
                (0..panel.variables.len()).map(|column| std::array::from_fn(|lane| value(column, lane))).collect()
            };
            rows.chunks(BLOCK_ROWS).flat_map(columns).collect()
        };
        let leverage = panel.gaussian.freedom()
            / panel.sample.iter().filter(|&&row| panel.variables[target].has(row)).count().max(1) as f64;
        Self { panel, target, blocks: pack(0), variances: pack(1), rows, leverage }
    }

    pub fn variable(&self) -> &Variable {
        self.panel.variables[self.target]
    }

    pub fn predictor<'b>(&'b self, parameters: &'b Parameters, isa: Isa) -> Predictor<'b> {
        // A donor is as much farther from every query as its own estimated cells are uncertain.
        let mut starts = vec![[0.0; BLOCK_ROWS]; self.rows.len().div_ceil(BLOCK_ROWS)];
        for (start, block) in starts.iter_mut().zip(self.variances.chunks(parameters.weights.len())) {
            for (variances, &weight) in block.iter().zip(&parameters.weights) {
                start.iter_mut().zip(variances).for_each(|(start, variance)| *start += weight as f32 * variance);
            }
        }
        starts.as_flattened_mut()[self.rows.len()..].fill(f32::INFINITY);
        Predictor { donors: self, parameters, starts, isa }
    }
}

pub(super) struct Predictor<'a> {
    donors: &'a Donors<'a>,
    parameters: &'a Parameters,
    starts: Vec<Lanes>,
    isa: Isa,
}

/// One number that is predicted: a z-score, or the centred indicator of a category.
struct Output {
    /// The category's code and share.
    code: f64,
    share: f64,
    /// The neighbours' values, and then the query's if it has one.
    values: Points,
    trends: Points,
    predicted: f64,
}

/// The last prediction. Reuse one for many rows.
#[derive(Default)]
pub(super) struct Work {
    query: Query,
    found: Vec<Candidate>,
    /// The neighbours, and the query in every other place.
    rows: [u32; POINTS],
    columns: Vec<usize>,
    coordinates: Vec<Coordinate>,
    kriging: Kriging,
    conditional: Conditional,
    slopes: Vec<f64>,
    outputs: Vec<Output>,
}

impl Predictor<'_> {
    /// The number or the category's code. A row that has one is predicted as if it had not.
    pub fn predict(&self, row: u32, work: &mut Work) -> f64 {
        let neighbors = self.search(row, work);
        let lacks = |&(column, _): &(usize, _)| !work.columns.contains(&column);
        let noise: f64 = self.parameters.noise_without.iter().enumerate().filter(lacks).map(|(_, noise)| noise).sum();
        let covariance = Covariance { nugget: self.parameters.covariance.nugget + noise, ..self.parameters.covariance };
        work.kriging.solve(self.isa, &work.coordinates, neighbors, covariance);
        vectorized!(self.isa, self.load_outputs(row, work));
        for Output { values, trends, predicted, .. } in &mut work.outputs {
            let along = |points: &Points| sum(&work.kriging.weights, points, |weight, value| weight * value);
            *predicted = along(values) + self.parameters.trend * (trends[QUERY] - along(trends));
        }
        match self.donors.variable().coding {
            Coding::Number { scaling, limits: [low, high], .. } => {
                (scaling.center + scaling.spread * work.outputs[0].predicted).clamp(low, high)
            }
            Coding::Category { .. } => {
                let chance = |output: &Output| output.share + output.predicted;
                work.outputs.iter().rev().max_by(|a, b| chance(a).total_cmp(&chance(b))).map_or(0.0, |best| best.code)
            }
        }
    }

    /// Finds the neighbours, loads their coordinates, and counts them.
    fn search(&self, row: u32, work: &mut Work) -> usize {
        let Donors { panel, target, rows, blocks, .. } = self.donors;
        work.columns.clear();
        work.columns.extend((0..panel.variables.len()).filter(|at| at != target && panel.variables[*at].has(row)));
        work.query.numbers.clear();
        work.query.categories.clear();
        work.coordinates.clear();
        for &column in &work.columns {
            let (is_category, weight) = (panel.variables[column].is_category(), self.parameters.weights[column] as f32);
            let cells = if is_category { &mut work.query.categories } else { &mut work.query.numbers };
            cells.push(Cell { column, value: panel.coordinates(row)[column][0], weight });
            work.coordinates.push(Coordinate { values: [0.0; POINTS], variances: [0.0; POINTS], weight, is_category });
        }
        masked::nearest(self.isa, blocks, &self.starts, &work.query, POINTS, &mut work.found);
        work.rows.fill(row);
        let others = work.found.iter().map(|found| rows[found.position() as usize]).filter(|&other| other != row);
        let neighbors = work.rows[..QUERY].iter_mut().zip(others).map(|(slot, other)| *slot = other).count();
        for (point, &row) in work.rows.iter().enumerate() {
            let of_row = panel.coordinates(row);
            for (coordinate, &column) in work.coordinates.iter_mut().zip(&work.columns) {
                [coordinate.values[point], coordinate.variances[point]] = of_row[column];
            }
        }
        neighbors
    }

    #[inline(always)]
    fn load_outputs(&self, row: u32, work: &mut Work) {
        let (Donors { panel, target, leverage, .. }, variable) = (self.donors, self.donors.variable());
        let Work { conditional, slopes, outputs, rows, .. } = work;
        let lacking = (0..panel.variables.len()).filter(|at| at != target && !panel.variables[*at].has(row));
        conditional.missing.clear();
        conditional.missing.extend(lacking.chain([*target]).flat_map(|column| panel.spans[column].clone()));
        panel.gaussian.condition(conditional);
        let (span, missing) = (&panel.spans[*target], conditional.missing.len());
        let levels = if let Coding::Category { commonest } = &variable.coding { &commonest[..] } else { &[] };
        slopes.resize(panel.width(), 0.0);
        outputs.clear();
        for at in 0..variable.outputs() {
            let intercept = panel.gaussian.regression(conditional, missing - span.len() + at, slopes);
            let (mut values, mut trends) = ([0.0; POINTS], [0.0; POINTS]);
            for (point, &row) in rows.iter().enumerate() {
                values[point] = panel.features(row)[span.start + at].into();
                trends[point] = intercept + sum(slopes, panel.features(row), |slope, feature| slope * feature);
            }
            if variable.has(row) && panel.sample.binary_search(&row).is_ok() {
                // The trend was fitted on this very value, so its error is taken as that of leaving the row out.
                let pull = (leverage * (panel.width() - missing + 1) as f64).min(0.75);
                trends[QUERY] = values[QUERY] - (values[QUERY] - trends[QUERY]) / (1.0 - pull);
            }
            let (code, share) = levels.get(at).map_or((0.0, 0.0), |level| (level.code, level.share));
            outputs.push(Output { code, share, values, trends, predicted: 0.0 });
        }
        if variable.is_category() {
            let codes = rows.map(|row| variable.cells[row as usize]);
            for (&code, _) in codes.iter().zip(&*rows).filter(|(_, other)| **other != row) {
                if outputs.iter().all(|output| output.code != code) {
                    let values = codes.map(|own| f64::from(own == code));
                    outputs.push(Output { code, share: 0.0, values, trends: [0.0; POINTS], predicted: 0.0 });
                }
            }
        }
    }

    /// Adds the gradient of half the squared error of the last prediction, which was for a row with a value. An error
    /// beyond `clip` pulls no harder. Returns the squared error.
    pub fn add_gradient(&self, work: &mut Work, clip: f64, gradient: &mut Parameters) -> f64 {
        let (mut residuals, mut loss) = ([0.0; POINTS], 0.0);
        for Output { values, trends, predicted, .. } in &work.outputs {
            let error = (predicted - values[QUERY]).clamp(-clip, clip);
            for point in 0..POINTS {
                residuals[point] += error * (values[point] - self.parameters.trend * trends[point]);
            }
            gradient.trend +=
                error * (trends[QUERY] - sum(&work.kriging.weights, trends, |weight, trend| weight * trend));
            loss += error * error;
        }
        let by = work.kriging.gradient(self.isa, &work.coordinates, residuals, &mut work.slopes);
        work.columns.iter().zip(&work.slopes).for_each(|(&column, slope)| gradient.weights[column] += slope);
        for (_, noise) in gradient.noise_without.iter_mut().enumerate().filter(|(at, _)| !work.columns.contains(at)) {
            *noise += by.nugget;
        }
        gradient.covariance.smoothness += by.smoothness;
        gradient.covariance.constant += by.constant;
        gradient.covariance.nugget += by.nugget;
        loss
    }
}
