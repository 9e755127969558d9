//! Writing the summary of a fit.

use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::estimate::{baseline, estimate, pairs};
use super::shares::{Apportioner, normalized};
use super::{Candidate, ColumnShare, ColumnSummary, CurvePoint, FitOptions, Score, Summary, leaks};
use crate::encode::{CellKind, FeatureEncoder, Scale};
use crate::learn::Learn;
use crate::random::Random;
use crate::select::{Decision, DistanceTrial, Losses, Mapping, Method, Outcome, Predictor, Problem, Selection};
use crate::table::{Field, Label, Role, Schema, Task};
use crate::text::quoted;
use crate::{Exec, Message, Metric, MetricKind, Result, Setting, message};

const CURVE_SAMPLE: usize = 300;

/// Everything that the summary is written from.
pub(super) struct FitParts<'a> {
    pub problem: &'a Problem<'a>,
    pub selection: &'a Selection,
    pub predictor: &'a Predictor,
    pub schema: &'a Schema,
    pub train: &'a [u32],
}

impl FitParts<'_> {
    /// `labels` are the classes of the training rows, and then any others of the validation rows.
    pub fn summary(&self, options: &FitOptions, skipped: usize, labels: &[Label], exec: &Exec) -> Result<Summary> {
        let Self { problem, selection: selection @ Selection { choice, mapping, folds, .. }, .. } = *self;
        let (decision, distance, task) = (choice.decision, choice.winner.distance, problem.task());
        let (names, is_knn) = (self.schema.column_names(), decision.method == Method::Knn);
        let textbook: Vec<Outcome> = folds.iter().flat_map(|fold| &fold.textbook).copied().collect();
        let tried = choice.eliminated.iter().chain(&choice.finalists).filter(|trial| !trial.mappings.is_empty());
        let shares = if distance.learn == Learn::None { Vec::new() } else { self.importance(mapping) };
        let mut importance: Vec<_> =
            names.iter().zip(&shares).map(|(name, &share)| ColumnShare { column: name.clone(), share }).collect();
        importance.sort_by(|a, b| b.share.total_cmp(&a.share));
        let candidate = |trial: &DistanceTrial| {
            let (distance, validation_error) = (trial.distance, trial.losses[trial.best()].error(task));
            Candidate {
                scale: distance.scale,
                metric: distance.metric.to_string(),
                learn: distance.learn,
                validation_error,
            }
        };
        Ok(Summary {
            task,
            target: self.schema.target().map(|target| target.name.clone()).unwrap_or_default(),
            rows: self.train.len(),
            skipped,
            classes: (task == Task::Classify).then_some(problem.classes),
            columns: self.columns(&shares),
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
            distances: 1,
            second_estimate: None,
            estimate: estimate(problem, selection, labels),
            plain: (!textbook.is_empty()).then(|| Score::of(pairs(&textbook, problem.targets), task)),
            baseline: baseline(problem, selection),
            importance,
            curve: self.curve(exec)?,
            candidates: tried.map(candidate).collect(),
            warnings: self.warnings(&names, exec)?,
        })
    }

    fn columns(&self, shares: &[f64]) -> Vec<ColumnSummary> {
        let mut shares = shares.iter();
        let mut share_of = |role: &Role| shares.by_ref().take(role.width()).copied().reduce(|a, b| a + b);
        let importance: std::collections::HashMap<_, _> =
            self.schema.features().map(|field| (&field.name, share_of(&field.role))).collect();
        let summary = |field: &Field| ColumnSummary {
            name: field.name.clone(),
            role: field.role.name().to_owned(),
            reason: field.reason.clone(),
            flag: field.overriding_flag(),
            importance: importance.get(&field.name).copied().flatten(),
        };
        self.schema.fields().iter().map(summary).collect()
    }

    /// Each column's share of the distances between random pairs of rows.
    fn importance(&self, mapping: &Mapping) -> Vec<f64> {
        let (apportioner, columns) = (Apportioner::new(mapping), self.problem.kinds.len());
        let mut rows = self.problem.splitter.sample(self.train, ((1 << 13) / columns).clamp(16, 400));
        rows.shuffle(&mut Random::seed_from_u64(self.problem.splitter.seed));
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
        let error = |losses: Losses| losses.error(problem.task());
        let point = |at: usize| CurvePoint {
            k: decisions[at].k,
            training_error: error(training[at]),
            validation_error: error(losses[at]),
        };
        Ok((0..decisions.len()).map(point).collect())
    }

    fn warnings(&self, names: &[String], exec: &Exec) -> Result<Vec<Message>> {
        let leak = |column: usize| {
            let name = quoted(&names[column]);
            let cause = format!("column {name} alone nearly gives away the target; ");
            message![cause, "if it is not known at the time of prediction, leave it out with ", Setting::named("drop")]
        };
        let mut warnings: Vec<_> =
            leaks::suspects(self.problem, self.train, exec)?.into_iter().take(5).map(leak).collect();
        let (limit, distance) =
            (FeatureEncoder::indicator_limit(self.train.len()), self.selection.choice.winner.distance);
        for (name, kind) in names
            .iter()
            .zip(self.problem.kinds)
            .filter(|_| distance.scale != Scale::Curves && distance.metric != MetricKind::Hamming)
        {
            if let CellKind::Category { levels } = *kind
                && levels > limit
            {
                warnings.push(
                    format!(
                        "column {} has {levels} categories; all but the commonest {limit} count as one",
                        quoted(name)
                    )
                    .into(),
                );
            }
        }
        Ok(warnings)
    }
}
