//! What equal votes predict over a plane, at three values of k.

use super::association::{Binned, bins};
use super::curves::equal_votes;
use super::directions::{Layout, layouts};
use super::mean;
use crate::encode::{CellKind, Cells};
use crate::model::Study;
use crate::select::{Labelling, Method, Predictor};
use crate::statistics::quantile;
use crate::table::{Role, Targets};
use crate::{Exec, Matrix, Metric, Result, Search};

/// The rows that a projection is found on and that vote in it, and the cells that they may hold.
const MOST_VOTERS: usize = 2000;
const MOST_CELLS: usize = 1 << 19;
const MOST_DRAWN: usize = 400;
/// A class has this many rows in a sample, however rare it is, while all classes together need no more than half of it.
const LEAST_OF_A_CLASS: usize = 40;
const LARGEST_K: usize = 400;

/// Predictions on a square grid, and some rows to draw over them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Regions {
    /// Across and, unless the table has one column, up.
    pub axes: Vec<Axis>,
    /// The axes are directions through more columns, and neighbours were found in the plane alone.
    pub is_projection: bool,
    /// Each row's position on the axes, and its value or the position of its class.
    pub points: Vec<([f64; 2], f64)>,
    /// In order of k.
    pub panels: Vec<Panel>,
}

/// One side of the plane.
#[derive(Clone, Debug)]
pub struct Axis {
    /// Its column, or the columns that a direction follows most closely.
    pub columns: Vec<String>,
    /// The values are days since 1970.
    pub is_date: bool,
    /// The values at its two ends.
    pub range: [f64; 2],
}

/// The predictions at one k.
#[derive(Clone, Debug)]
pub struct Panel {
    /// The number of neighbours.
    pub k: usize,
    /// A value or the position of a class for each cell, line by line from the lowest.
    pub cells: Vec<f64>,
}

impl Regions {
    /// The cells along each axis.
    pub const SIDE: usize = 60;

    /// `None` if the rows do not spread over a plane.
    pub(super) fn new(study: &Study, neighbors: &Predictor, k: usize, exec: &Exec) -> Result<Option<Self>> {
        let problem = study.problem;
        let width = problem.kinds.len().max(study.model.mapping().outputs());
        let rows = sample(study, study.rows, &|row| row, (MOST_CELLS / width).clamp(200, MOST_VOTERS));
        let is_projection = problem.kinds.len() > 2 || problem.kinds.iter().any(|&kind| kind != CellKind::Number);
        if rows.len() < 3 {
            return Ok(None);
        }
        let (layout, axes) = if is_projection { projected(study, &rows, exec)? } else { as_given(study, &rows) };
        if axes.is_empty() {
            return Ok(None);
        }
        let grid = grid(&axes)?;
        let panels = if is_projection {
            let voters = Matrix::new(
                layout.iter().flat_map(|point| point[..axes.len()].to_vec()).collect::<Vec<_>>(),
                axes.len(),
            )?;
            let voters = Predictor::new(
                voters,
                &Metric::Euclidean,
                Labelling { targets: &problem.targets.select(&rows), classes: problem.classes, weights: None },
                Method::Knn,
                exec,
            )?;
            panels(&voters, &grid, k, exec)?
        } else {
            panels(neighbors, &study.model.mapping().apply_to_all(&Cells::new(grid.into(), exec)?, exec)?, k, exec)?
        };
        let is_inside =
            |point: &[f64; 2]| axes.iter().zip(point).all(|(axis, at)| (axis.range[0]..=axis.range[1]).contains(at));
        let inside: Vec<u32> = (0..rows.len() as u32).filter(|&at| is_inside(&layout[at as usize])).collect();
        let drawn = sample(study, &inside, &|at| rows[at as usize], MOST_DRAWN).into_iter().map(|at| at as usize);
        let points = drawn.map(|at| (layout[at], problem.targets.get(rows[at]))).collect();
        Ok(Some(Self { axes, is_projection, points, panels }))
    }
}

/// About `most` of `items` at random, and then more of each class that has too few.
fn sample(study: &Study, items: &[u32], row_of: &dyn Fn(u32) -> u32, most: usize) -> Vec<u32> {
    let problem = study.problem;
    let mut sample = problem.splitter.sample(items, most);
    let least = LEAST_OF_A_CLASS.min(most / 2 / problem.classes.max(1));
    if !problem.search_space.classify || least == 0 {
        return sample;
    }
    let class_of = |item: u32| problem.targets.get(row_of(item)) as usize;
    let mut members = vec![Vec::new(); problem.classes];
    items.iter().for_each(|&item| members[class_of(item)].push(item));
    for (class, members) in members.iter().enumerate() {
        if sample.iter().filter(|&&item| class_of(item) == class).count() < least {
            sample.retain(|&item| class_of(item) != class);
            sample.extend(problem.splitter.sample(members, least));
        }
    }
    sample.sort_unstable();
    sample
}

fn as_given(study: &Study, rows: &[u32]) -> (Layout, Vec<Axis>) {
    let (cells, schema) = (study.problem.cells.view(), study.model.schema());
    let mut layout = vec![[0.0; 2]; rows.len()];
    rows.iter().zip(&mut layout).for_each(|(&row, point)| cells.read_row(row as usize, &mut point[..cells.columns()]));
    let axis = |(column, name): (usize, String)| {
        let is_date = schema.features().any(|field| field.name == name && matches!(field.role, Role::Date { .. }));
        let mut range = extent(&layout, column)?;
        if study.model.mapping().metric == Metric::Haversine {
            let limit = [90.0, 180.0][column];
            range = range.map(|degrees| degrees.clamp(-limit, limit));
        }
        Some(Axis { columns: vec![name], is_date, range })
    };
    let axes = schema.column_names().into_iter().enumerate().map(axis).collect::<Option<_>>().unwrap_or_default();
    (layout, axes)
}

fn projected(study: &Study, rows: &[u32], exec: &Exec) -> Result<(Layout, Vec<Axis>)> {
    let (points, targets) =
        (study.model.mapping().apply(study.problem.cells, rows, exec)?, study.problem.targets.select(rows));
    let slices = match &targets {
        Targets::Classes(codes) => codes.clone(),
        Targets::Values(values) => {
            let mut slices = vec![0; values.len()];
            bins(values, 8).into_iter().for_each(|(bin, position)| slices[position] = bin);
            slices
        }
    };
    let mut scored = Vec::new();
    for layout in layouts(points.view().to_f64(), points.columns(), &slices, exec)? {
        if layout.as_flattened().iter().all(|value| value.abs() < 1e100) {
            let layout = spread_out(layout);
            scored.push((disagreement(&layout, &targets, exec)?, layout));
        }
    }
    let Some((_, layout)) = scored.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)) else {
        return Ok(Default::default());
    };
    let binned = Binned::new(study, rows);
    let axis = |direction: usize| {
        let shares = binned.explain(study, &Targets::Values(layout.iter().map(|point| point[direction]).collect()));
        let closest = shares.iter().take(2).filter(|column| column.share > 0.1f64.max(shares[0].share / 2.0));
        Some(Axis {
            columns: closest.map(|column| column.column.clone()).collect(),
            is_date: false,
            range: extent(&layout, direction)?,
        })
    };
    let axes = (0..2).map_while(axis).collect();
    Ok((layout, axes))
}

/// Moves each row most of the way to its rank on each axis, since a few extreme rows would crowd the rest into a corner.
fn spread_out(mut layout: Layout) -> Layout {
    const RANK_WEIGHT: f64 = 0.6;
    let extents = [0, 1].map(|axis| extent(&layout, axis).unwrap_or_default());
    let lengths = extents.map(|[low, high]| high - low);
    for axis in 0..2 {
        let values: Vec<f64> = layout.iter().map(|point| point[axis]).collect();
        // Rows along a line leave only rounding for a second direction.
        let is_flat = lengths[axis] <= 1e-6 * lengths[0];
        for (rank, row) in bins(&values, values.len()) {
            let place = (values[row] - extents[axis][0]) / lengths[axis];
            let blend = RANK_WEIGHT * f64::from(rank) / values.len() as f64 + (1.0 - RANK_WEIGHT) * place;
            layout[row][axis] = if is_flat { 0.0 } else { blend };
        }
    }
    layout
}

/// How unlike its neighbours in the plane a row's target is, on average.
fn disagreement(layout: &Layout, targets: &Targets, exec: &Exec) -> Result<f64> {
    let index = crate::Index::new(Matrix::new(layout.as_flattened().to_vec(), 2)?, Metric::Euclidean, exec)?;
    let nearest = index.query_self().nearest(5.min(layout.len() - 1), exec)?;
    let loss = |(at, &row): (usize, &u32)| targets.task().loss(targets.get((at / nearest.k) as u32), targets.get(row));
    Ok(mean(nearest.rows.iter().enumerate().map(loss)))
}

/// A range that holds all but the most extreme rows, with a margin.
fn extent(layout: &Layout, axis: usize) -> Option<[f64; 2]> {
    let mut values: Vec<f64> = layout.iter().map(|point| point[axis]).filter(|value| value.is_finite()).collect();
    let [least, low, high, most] = [0.0, 0.01, 0.99, 1.0].map(|share| quantile(&mut values, share));
    let slack = if high > low { 0.15 * (high - low) } else { most - least };
    let (low, high) = (least.max(low - slack), most.min(high + slack));
    Some([low - 0.05 * (high - low), high + 0.05 * (high - low)]).filter(|[low, high]| (high - low).is_normal())
}

fn grid(axes: &[Axis]) -> Result<Matrix> {
    let centre = |axis: &Axis, cell: usize| {
        axis.range[0] + (axis.range[1] - axis.range[0]) * ((cell as f64 + 0.5) / Regions::SIDE as f64)
    };
    let point = |cell: usize| {
        axes.iter().zip([cell % Regions::SIDE, cell / Regions::SIDE]).map(|(axis, cell)| centre(axis, cell))
    };
    Matrix::new((0..Regions::SIDE.pow(axes.len() as u32)).flat_map(point).collect::<Vec<_>>(), axes.len())
}

fn panels(voters: &Predictor, grid: &Matrix, k: usize, exec: &Exec) -> Result<Vec<Panel>> {
    let rows = voters.index().rows();
    let large = (5 * k).clamp(60, LARGEST_K).min(rows * 2 / 3);
    let mut ks = vec![1, if k == 1 { large.isqrt() } else { k.min(rows) }, large];
    ks.sort_unstable();
    ks.dedup();
    let (decisions, mut predictions): (Vec<_>, _) =
        (ks.iter().map(|&k| equal_votes(k)).collect(), vec![[0.0; 3]; grid.rows()]);
    voters.decide(grid.view(), &decisions, &mut predictions, exec, |cell, _, at, prediction| {
        cell[at] = prediction.value
    })?;
    Ok(ks
        .iter()
        .enumerate()
        .map(|(at, &k)| Panel { k, cells: predictions.iter().map(|cell| cell[at]).collect() })
        .collect())
}
