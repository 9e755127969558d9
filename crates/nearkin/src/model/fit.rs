//! From a labelled table to a model.

use std::borrow::Cow;
use std::sync::Arc;

use super::second_estimate::second_estimate;
use super::summarize::FitParts;
use super::warnings::{unpredicted_class, warnings};
use super::{
    ConformalScores, FitOptions, Model, Novelty, Recipe, RowNames, RowWeights, SampleWeight, Study, TrainingRows,
};
use crate::derive::derive_columns;
use crate::encode::{CellKind, Cells};
use crate::select::{Calibrator, Design, Grouping, Problem, SearchSpace, Splitter, copies};
use crate::table::{Labelled, Role, Schema, Table, Targets, Unseen};
use crate::tuning::words::PARTS;
use crate::{Exec, MatrixView, Metric, MetricKind, Result};

impl Model {
    /// Fits a model that predicts `options.target` from the other columns of `table`.
    pub fn fit(table: &Table, options: &FitOptions, exec: &Exec) -> Result<Self> {
        Ok(Self::fit_then(table, options, exec, |_| Ok(()))?.0)
    }

    /// Also lets `examine` look at the fit while its working data is at hand.
    pub(crate) fn fit_then<T>(
        table: &Table,
        options: &FitOptions,
        exec: &Exec,
        examine: impl FnOnce(&Study) -> Result<T>,
    ) -> Result<(Self, T)> {
        let given_weights = options.sample_weight.as_ref().map(|weights| weights.read(table)).transpose()?;
        let (table, samples) = without_weightless_rows(table, given_weights.as_deref());
        let mut schema = Schema::infer(&table, &options.roles_in(&table)?)?;
        let labelled = schema.labelled(&table)?;
        let (design, groups) = (
            design(options, &labelled.table)?,
            options.group.as_ref().map(|name| labelled.table.codes(name)).transpose()?,
        );
        let training = training_cells(&mut schema, &labelled, options, (&design, groups.as_deref()), exec)?;
        let search_space = options.search_space(labelled.targets.task(), &training)?;
        check_metric(&search_space, &schema, &labelled.table, &training, exec)?;
        let column = options.sample_weight.as_ref().and_then(SampleWeight::column).cloned();
        let weights = RowWeights::new(column, samples, options.class_weight.as_ref(), &labelled, schema.classes())?;

        let (mut cells, mut targets, mut all_weights) =
            (training.clone(), labelled.targets.clone(), weights.of_rows.clone());
        let (mut labels, mut unseen) = (schema.classes().to_vec(), Unseen::default());
        if let Some(validation) = &options.validation {
            let given = schema.labelled(validation)?;
            let given_cells;
            (given_cells, unseen) = Cells::read(&schema, &given.table, exec)?;
            cells.append(&given_cells, exec)?;
            all_weights
                .iter_mut()
                .zip(weights.of_later(&given, schema.classes())?)
                .for_each(|(all, more)| all.extend(more));
            targets.append(given.targets);
            labels.extend(given.new_classes);
        }
        let (groups, grouping) = match groups {
            Some(groups) => (groups, Grouping::Group),
            None => duplicates(&schema, &cells, &targets, exec)?,
        };
        let problem = Problem {
            splitter: Splitter { design, groups, grouping, seed: options.seed },
            cells: &cells,
            kinds: &CellKind::of(&schema),
            targets: &targets,
            classes: schema.classes().len(),
            weights: all_weights.as_deref(),
            search_space,
        };
        let mut selection = problem.select(exec)?;
        if options.recall.is_some() {
            let predictor = &mut selection.members[0].predictor;
            *predictor = predictor.approximate(options.recall, options.seed, exec)?.into();
        }

        exec.begin("summing up", 1);
        let (silent, train) = (&exec.silent(), &Vec::from_iter(0..training.rows() as u32));
        let parts = FitParts { problem: &problem, selection: &selection, schema: &schema, train };
        let mut summary = parts.summary(options, labelled.skipped.len(), &labels, silent)?;
        summary.warnings = warnings(&parts, &labelled, options, silent)?;
        summary.warnings.extend(unpredicted_class(&summary, options));
        summary.warnings.extend((!unseen.is_empty()).then(|| format!("in the validation rows, {unseen}").into()));
        if let Some((second, warning)) = second_estimate(&parts, &labelled.table, &summary, silent)? {
            summary.second_estimate = Some(second);
            summary.warnings.push(warning);
        }
        let rows = TrainingRows {
            cells: Self::cells_to_keep(training, &selection.members),
            texts: schema.texts(&labelled.table)?,
            names: RowNames::new(&schema, &labelled, given_weights.as_deref())?,
            targets: labelled.targets,
            weights,
        };
        let first = &selection.members[0];
        let model = Self {
            novelty: Novelty::new(&problem, train, &first.mapping, &first.predictor, silent)?.into(),
            calibrator: Calibrator::new(selection.tempering, rows.labelling(problem.classes)).into(),
            conformal: ConformalScores::new(&selection.validated, &targets, problem.classes).into(),
            recipes: selection.members.iter().map(Recipe::of).collect(),
            members: Arc::new(selection.members.into()),
            rows: Arc::new(rows),
            schema: schema.into(),
            summary: summary.into(),
            notes: Default::default(),
        };
        exec.advance(1);

        let (distance, folds, held_out) = (selection.ingredients[0].distance, &selection.folds, &selection.held_out);
        let found = examine(&Study { model: &model, problem: &problem, distance, folds, held_out, rows: train })?;
        Ok((model, found))
    }
}

fn without_weightless_rows<'a>(table: &'a Table, weights: Option<&[f64]>) -> (Cow<'a, Table>, Option<Vec<f64>>) {
    let Some(weights) = weights else { return (Cow::Borrowed(table), None) };
    let (rows, weights): (Vec<usize>, Vec<f64>) =
        weights.iter().copied().enumerate().filter(|&(_, weight)| weight > 0.0).unzip();
    (if rows.len() == table.rows() { Cow::Borrowed(table) } else { Cow::Owned(table.take(&rows)) }, Some(weights))
}

/// Gives the schema its derived columns, and reads the training rows by it.
fn training_cells(
    schema: &mut Schema,
    labelled: &Labelled,
    options: &FitOptions,
    (design, groups): (&Design, Option<&[u32]>),
    exec: &Exec,
) -> Result<Cells> {
    // A metric with units of its own is meant for the user's columns alone.
    if options.roles().every_number {
        return Cells::read(schema, &labelled.table, exec)?.0.narrowed(exec);
    }
    // What validation keeps apart must not meet in the scores of texts either.
    let periods = if let Design::Time(moments) = design { Some(periods(moments)) } else { None };
    let cross_fitted =
        derive_columns(schema, labelled, groups.or(periods.as_deref()), options.plain, options.seed, exec)?;
    cross_fitted.put_into(Cells::read(schema, &labelled.table, exec)?.0, schema)?.narrowed(exec)
}

/// Cuts the rows into a few stretches of time with equally many.
fn periods(moments: &[f64]) -> Vec<u32> {
    let mut sorted = moments.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let period = |moment: &f64| sorted.partition_point(|other| other < moment) * usize::from(PARTS) / sorted.len();
    moments.iter().map(|moment| period(moment) as u32).collect()
}

fn duplicates(schema: &Schema, cells: &Cells, targets: &Targets, exec: &Exec) -> Result<(Vec<u32>, Grouping)> {
    let (sources, roles) = (schema.column_sources(), schema.column_roles());
    let implied: Vec<bool> =
        (0..sources.len()).map(|column| sources[column] != column && *roles[column] != Role::Text).collect();
    copies(cells, &implied, targets, exec)
}

/// Fails before any work is done if the metric that the user gave cannot measure these cells.
fn check_metric(search_space: &SearchSpace, schema: &Schema, table: &Table, cells: &Cells, exec: &Exec) -> Result<()> {
    // Estimating a covariance is work.
    let Some(kind) = search_space.metric.filter(|&kind| kind != MetricKind::Mahalanobis) else { return Ok(()) };
    if kind.with(search_space.p, search_space.matrix, cells.view(), exec)? != Metric::Haversine {
        return Ok(());
    }
    let is_number = |role: &&Role| matches!(role, Role::Number { .. } | Role::Vector { .. });
    if !schema.column_roles().iter().all(is_number) {
        let columns = crate::Setting::named("columns");
        return Err(crate::message!["haversine needs 2 columns of numbers; name them with ", columns].into());
    }
    let degrees: Vec<f64> =
        cells.view().to_f64().into_iter().map(|cell| if cell.is_nan() { 0.0 } else { cell }).collect();
    let checked = Metric::Haversine.check(MatrixView::new(&degrees[..], search_space.columns)?, exec);
    checked.map_err(|error| schema.locate_error(table.origin(), error))
}

fn design(options: &FitOptions, table: &Table) -> Result<Design> {
    Ok(match &options.time {
        Some(time) => Design::Time(table.moments(time)?),
        None if options.validation.is_some() => Design::Given(table.rows()),
        None => Design::Folds,
    })
}
