//! From a labelled table to a model.

use super::conformal::ConformalScores;
use super::novelty::Novelty;
use super::summarize::FitParts;
use super::{FitOptions, Model, RowNames, Study};
use crate::encode::{CellKind, Cells};
use crate::select::{Design, Grouping, Problem, SearchSpace, Splitter, copies};
use crate::table::{Role, Schema, Table, Targets, Unseen};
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
        let schema = Schema::infer(table, &options.roles())?;
        let labelled = schema.labelled(table)?;
        let training = Cells::read(&schema, &labelled.table, exec)?.0.narrowed(exec)?;
        let search_space = options.search_space(labelled.targets.task(), &training)?;
        check_metric(&search_space, &schema, &labelled.table, &training, exec)?;

        let (mut cells, mut targets) = (training.clone(), labelled.targets.clone());
        let (mut labels, mut unseen) = (schema.classes().to_vec(), Unseen::default());
        if let Some(validation) = &options.validation {
            let given = schema.labelled(validation)?;
            let given_cells;
            (given_cells, unseen) = Cells::read(&schema, &given.table, exec)?;
            cells.append(&given_cells, exec)?;
            targets.append(given.targets);
            labels.extend(given.new_classes);
        }
        let problem = Problem {
            splitter: splitter(options, &labelled.table, &cells, &targets, exec)?,
            cells: &cells,
            kinds: &CellKind::of(&schema),
            targets: &targets,
            classes: schema.classes().len(),
            search_space,
        };
        let selection = problem.select(exec)?;

        exec.begin("indexing", 1);
        let silent = exec.silent();
        let train: Vec<u32> = (0..training.rows() as u32).collect();
        let predictor = problem.predictor(&selection.mapping, selection.choice.decision.method, &train, &silent)?;
        let predictor = predictor.approximate(options.recall, options.seed, exec)?;
        let fitted = FitParts {
            problem: &problem,
            selection: &selection,
            predictor: &predictor,
            schema: &schema,
            train: &train,
        };
        let mut summary = fitted.summary(options, labelled.skipped.len(), &labels, &silent)?;
        summary.warnings.extend((!unseen.is_empty()).then(|| format!("in the validation rows, {unseen}").into()));
        let held_out = selection.held_out();
        let model = Self {
            cells: Self::cells_to_keep(training, &selection.mapping, &predictor),
            names: RowNames::new(&schema, &labelled)?,
            novelty: Novelty::new(&problem, &train, &selection.mapping, &predictor, &silent)?,
            calibration: ConformalScores::new(&selection.validated, &targets),
            targets: labelled.targets,
            mapping: selection.mapping,
            decision: selection.choice.decision,
            schema,
            predictor,
            summary,
            notes: Default::default(),
        };
        exec.advance(1);

        let (distance, folds) = (selection.choice.winner.distance, &selection.folds);
        let found =
            examine(&Study { model: &model, problem: &problem, distance, folds, held_out: &held_out, rows: &train })?;
        Ok((model, found))
    }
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

fn splitter(options: &FitOptions, table: &Table, cells: &Cells, targets: &Targets, exec: &Exec) -> Result<Splitter> {
    let design = match &options.time {
        Some(time) => Design::Time(table.moments(time)?),
        None if options.validation.is_some() => Design::Given(table.rows()),
        None => Design::Folds,
    };
    let (groups, grouping) = match &options.group {
        Some(group) => (table.codes(group)?, Grouping::Group),
        None => copies(cells, targets, exec)?,
    };
    Ok(Splitter { design, groups, grouping, seed: options.seed })
}
