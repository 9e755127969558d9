//! From a labelled table to a model.

use super::conformal::Calibration;
use super::estimate::{baseline, estimate, pairs};
use super::novelty::Novelty;
use super::shares::{Apportioner, normalized};
use super::{Candidate, ColumnShare, ColumnSummary, CurvePoint, FitOptions, Model, Score, Summary};
use super::{RowNames, column_names, gather, leaks, locate};
use crate::encode::{Cells, Encoder, Kind, Scale};
use crate::learn::Learn;
use crate::select::{
    Decision, Design, Fold, Kinship, Mapping, Menu, Method, Outcome, Predictor, Problem, Selection, Splitter, Trial,
    copies,
};
use crate::table::{Labelled, Role, Schema, Table, Targets, Task, quoted};
use crate::{Exec, Metric, Result, ensure};

/// Squared errors of larger targets would overflow.
const LARGEST_TARGET: f64 = 1e70;
const CURVE_SAMPLE: usize = 300;

/// A model, and what it was fitted and scored on. Given validation rows are numbered after the training rows.
pub(crate) struct Study<'a> {
    pub model: &'a Model,
    pub problem: &'a Problem<'a>,
    pub mapping: &'a Mapping,
    pub predictor: &'a Predictor,
    pub folds: &'a [Fold],
    /// The outcomes of all the folds.
    pub held_out: &'a [Outcome],
    /// Every training row.
    pub rows: &'a [u32],
}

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
        let (labelled, kinds) = (schema.labelled(table)?, Kind::of(&schema));
        let (training, _) = gather(&schema, &labelled.table, exec)?;
        let training = Cells { matrix: narrowed(training.matrix, exec)?, ..training };
        let (metric, task) = (options.metric_name(), schema.target().map(|target| target.task));
        let FitOptions { plain, method, k, weights, scale, p, learn, .. } = *options;
        let (matrix, classify) = (options.matrix.as_ref().map(crate::Matrix::view), task == Some(Task::Classify));
        let (columns, rows, metric) = (kinds.len(), training.rows(), metric.as_deref());
        let approximate = options.recall.is_some();
        let menu =
            Menu { plain, approximate, method, k, weights, scale, metric, p, matrix, learn, classify, columns, rows };
        check(&menu, options, &schema, &labelled, &training, exec)?;

        let mut labels = schema.target().map(|target| target.classes.clone()).unwrap_or_default();
        let (classes, mut cells, mut targets) = (labels.len(), training.clone(), labelled.targets.clone());
        if let Some(validation) = &options.validation {
            let given = schema.labelled(validation)?;
            cells = cells.followed_by(&gather(&schema, &given.table, exec)?.0, exec)?;
            super::append(&mut targets, given.targets);
            labels.extend(given.new_classes);
        }
        let splitter = splitter(options, &labelled.table, &cells, &targets, exec)?;
        let problem = Problem { cells: &cells, kinds: &kinds, targets: &targets, classes, menu, splitter };
        let selection = problem.select(exec)?;

        exec.begin("indexing", 1);
        let (train, silent): (Vec<u32>, _) = ((0..rows as u32).collect(), exec.silent());
        let predictor = problem.predictor(&selection.mapping, selection.choice.decision.method, &train, &silent)?;
        let predictor = predictor.approximate(options.recall, options.seed, exec)?;
        let fitted =
            Fitted { problem: &problem, selection: &selection, predictor: &predictor, schema: &schema, train: &train };
        let summary = fitted.summary(options, labelled.skipped, &labels, &silent)?;
        let novelty = Novelty::new(&problem, &train, &selection.mapping, &predictor, &silent)?;
        exec.advance(1);

        let (calibration, held_out) = (Calibration::new(&selection.validated, &targets), selection.held_out());
        let names = RowNames::new(&schema, &labelled)?;
        let (mapping, decision, notes) = (selection.mapping, selection.choice.decision, Default::default());
        let cells = Self::cells_to_keep(training, &mapping, &predictor);
        let targets = labelled.targets;
        let model =
            Self { schema, cells, targets, names, mapping, decision, predictor, calibration, novelty, summary, notes };
        let (mapping, predictor, folds) = (&model.mapping, &model.predictor, &selection.folds[..]);
        let found = examine(&Study {
            model: &model,
            problem: &problem,
            mapping,
            predictor,
            folds,
            held_out: &held_out,
            rows: &train,
        })?;
        Ok((model, found))
    }
}

fn narrowed(matrix: std::sync::Arc<crate::Matrix>, exec: &Exec) -> Result<std::sync::Arc<crate::Matrix>> {
    std::sync::Arc::try_unwrap(matrix).map_or_else(Ok, |own| own.narrowed(exec).map(Into::into))
}

fn check(
    menu: &Menu,
    options: &FitOptions,
    schema: &Schema,
    labelled: &Labelled,
    cells: &Cells,
    exec: &Exec,
) -> Result<()> {
    menu.check()?;
    let designs = usize::from(options.validation.is_some()) + options.group.iter().chain(&options.time).count();
    ensure!(designs <= 1, "validation, group and time each say how rows are held out; give only one");
    ensure!(
        options.recall.is_none_or(|recall| recall > 0.0 && recall <= 1.0),
        "the recall must be above 0 and at most 1"
    );
    if let Targets::Values(values) = &labelled.targets
        && let Some(row) = values.iter().position(|value| value.abs() > LARGEST_TARGET)
    {
        let cause = format!("{:e} is past the limit of {LARGEST_TARGET:e} for a target", values[row]);
        return Err(labelled.table.origin().error(Some(row), Some(&options.target), cause));
    }
    let Some(name) = menu.metric.filter(|&name| name != "mahalanobis") else { return Ok(()) };
    if Metric::named(name, menu.p, menu.matrix, cells.view())? == Metric::Haversine {
        let is_number = |role: &Role| matches!(role, Role::Number { .. } | Role::Vector { .. });
        ensure!(
            schema.features().all(|field| is_number(&field.role)),
            "haversine needs 2 columns of numbers; name them with --columns"
        );
        let degrees: Vec<f64> =
            cells.view().to_f64().into_iter().map(|cell| if cell.is_nan() { 0.0 } else { cell }).collect();
        let checked = Metric::Haversine.check(crate::MatrixView::new(&degrees[..], menu.columns)?, exec);
        checked.map_err(|error| locate(error, &labelled.table, &column_names(schema), 0))?;
    }
    Ok(())
}

fn splitter(options: &FitOptions, table: &Table, cells: &Cells, targets: &Targets, exec: &Exec) -> Result<Splitter> {
    let design = match &options.time {
        Some(time) => Design::Time(table.moments(time)?),
        None if options.validation.is_some() => Design::Given(table.rows()),
        None => Design::Folds,
    };
    let (units, kinship) = match &options.group {
        Some(group) => (table.codes(group)?, Kinship::Group),
        None => copies(cells, targets, exec)?,
    };
    Ok(Splitter { design, units, kinship, seed: options.seed })
}

/// Everything that the summary is written from.
struct Fitted<'a> {
    problem: &'a Problem<'a>,
    selection: &'a Selection<'a>,
    predictor: &'a Predictor,
    schema: &'a Schema,
    train: &'a [u32],
}

impl Fitted<'_> {
    fn summary(
        &self,
        options: &FitOptions,
        skipped: usize,
        labels: &[crate::table::Label],
        exec: &Exec,
    ) -> Result<Summary> {
        let Self { problem, selection: selection @ Selection { choice, mapping, textbook, .. }, .. } = *self;
        let (decision, distance, classify) = (choice.decision, choice.winner.distance, problem.menu.classify);
        let (names, is_knn) = (column_names(self.schema), decision.method == Method::Knn);
        let shares = if distance.learn == Learn::None { Vec::new() } else { self.importance(mapping) };
        let mut importance: Vec<_> =
            names.iter().zip(&shares).map(|(name, &share)| ColumnShare { column: name.clone(), share }).collect();
        importance.sort_by(|a, b| b.share.total_cmp(&a.share));
        let candidate = |trial: &Trial| {
            let (distance, validation_error) = (trial.distance, trial.losses[trial.best()].error(classify));
            Candidate {
                scale: distance.scale,
                metric: distance.metric.to_owned(),
                learn: distance.learn,
                validation_error,
            }
        };
        Ok(Summary {
            task: if classify { Task::Classify } else { Task::Regress },
            target: self.schema.target().map(|target| target.name.clone()).unwrap_or_default(),
            rows: self.train.len(),
            skipped,
            classes: classify.then_some(problem.classes),
            columns: self.columns(options, &shares),
            method: decision.method,
            k: is_knn.then_some(decision.k),
            weights: is_knn.then_some(decision.weights),
            local_linear: decision.ridge.is_some(),
            exact_matches: decision.exact_matches,
            scale: distance.scale,
            metric: mapping.metric.name().to_owned(),
            p: if let Metric::Minkowski { p } = mapping.metric { Some(p) } else { None },
            learn: distance.learn,
            recall: options.recall.filter(|_| is_knn),
            seed: options.seed,
            estimate: estimate(problem, selection, labels),
            plain: (!textbook.is_empty()).then(|| Score::of(pairs(textbook, problem.targets), classify)),
            baseline: baseline(problem, selection),
            importance,
            curve: self.curve(exec)?,
            candidates: choice.trials.iter().filter(|trial| !trial.mappings.is_empty()).map(candidate).collect(),
            warnings: self.warnings(&names, exec)?,
        })
    }

    fn columns(&self, options: &FitOptions, shares: &[f64]) -> Vec<ColumnSummary> {
        let mut shares = shares.iter();
        let mut share_of = |role: &Role| shares.by_ref().take(Kind::width(role)).copied().reduce(|a, b| a + b);
        let importance: std::collections::HashMap<_, _> =
            self.schema.features().map(|field| (&field.name, share_of(&field.role))).collect();
        let summary = |field: &crate::table::Field| {
            let is = |name: &Option<String>| {
                field.role == Role::Dropped
                    && name.as_ref().is_some_and(|name| name.trim().eq_ignore_ascii_case(&field.name))
            };
            let splitting =
                [(&options.group, "--group"), (&options.time, "--time")].into_iter().find(|(name, _)| is(name));
            ColumnSummary {
                name: field.name.clone(),
                role: field.role.name().to_owned(),
                reason: splitting.map_or_else(|| field.reason.clone(), |(_, flag)| format!("given by {flag}")),
                flag: field.overriding_flag().to_owned(),
                importance: importance.get(&field.name).copied().flatten(),
            }
        };
        self.schema.fields().iter().map(summary).collect()
    }

    /// Each column's share of the distances between random pairs of rows.
    fn importance(&self, mapping: &Mapping) -> Vec<f64> {
        let (apportioner, columns) = (Apportioner::new(mapping), self.problem.kinds.len());
        let mut rows = self.problem.splitter.sample(self.train, ((1 << 13) / columns).clamp(16, 400));
        rows.sort_by_key(|row| row.wrapping_mul(0x9e37_79b1).rotate_left(16).wrapping_mul(0x9e37_79b1));
        let encode =
            |&row: &u32| apportioner.encode(&self.problem.cells.view().slice(row as usize..row as usize + 1).to_f64());
        let (encoded, mut parts): (Vec<_>, _) = (rows.iter().map(encode).collect(), vec![0.0; columns]);
        encoded.windows(2).for_each(|pair| apportioner.add(&pair[0], &pair[1], &mut parts));
        normalized(parts)
    }

    fn curve(&self, exec: &Exec) -> Result<Vec<CurvePoint>> {
        let (problem, chosen, trial) = (self.problem, self.selection.choice.decision, &self.selection.choice.winner);
        let is_alike = |decision: &Decision| {
            decision.k == 1 || (decision.weights, decision.ridge) == (chosen.weights, chosen.ridge)
        };
        let tried = trial
            .decisions
            .iter()
            .zip(&trial.losses)
            .filter(|(decision, losses)| decision.method == Method::Knn && is_alike(decision) && losses.rows > 0);
        let (decisions, losses): (Vec<Decision>, Vec<_>) = tried.map(|(&decision, &losses)| (decision, losses)).unzip();
        if decisions.is_empty() || chosen.method != Method::Knn {
            return Ok(Vec::new());
        }
        let sample = problem.splitter.sample(self.train, CURVE_SAMPLE);
        let training = problem.losses_of(self.predictor, &self.selection.mapping, &decisions, &sample, exec)?;
        let error = |losses: crate::select::Losses| losses.error(problem.menu.classify);
        let point = |at: usize| CurvePoint {
            k: decisions[at].k,
            training_error: error(training[at]),
            validation_error: error(losses[at]),
        };
        Ok((0..decisions.len()).map(point).collect())
    }

    fn warnings(&self, names: &[String], exec: &Exec) -> Result<Vec<String>> {
        let leak = |column: usize| {
            let name = quoted(&names[column]);
            format!(
                "column {name} alone nearly gives away the target; if it is not known at the time of prediction, --drop it"
            )
        };
        let mut warnings: Vec<_> =
            leaks::suspects(self.problem, self.train, exec)?.into_iter().take(5).map(leak).collect();
        let (limit, distance) = (Encoder::indicator_limit(self.train.len()), self.selection.choice.winner.distance);
        for (name, kind) in names
            .iter()
            .zip(self.problem.kinds)
            .filter(|_| distance.scale != Scale::Curves && distance.metric != "hamming")
        {
            if let Kind::Category { levels } = *kind
                && levels > limit
            {
                warnings.push(format!(
                    "column {} has {levels} categories; all but the commonest {limit} count as one",
                    quoted(name)
                ));
            }
        }
        Ok(warnings)
    }
}
