//! Writing the summary of a fit.

use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::estimate::{baseline, estimate};
use super::shares::{Apportioner, normalized};
use super::{AveragedRule, Candidate, ColumnShare, ColumnSummary, CurvePoint, FitOptions, Score, Summary};
use crate::learn::Learn;
use crate::predict::Weights;
use crate::random::Random;
use crate::select::{Decision, DistanceTrial, Ingredient, Mapping, Method, Problem, Selection, Term};
use crate::table::{Field, Label, Role, Schema, Task};
use crate::{Exec, Metric, Result};

const CURVE_SAMPLE: usize = 300;

/// Everything that the summary is written from.
pub(super) struct FitParts<'a> {
    pub problem: &'a Problem<'a>,
    pub selection: &'a Selection,
    pub schema: &'a Schema,
    pub train: &'a [u32],
}

impl FitParts<'_> {
    /// `labels` are the classes of the training rows, and then any others of the validation rows.
    pub fn summary(&self, options: &FitOptions, skipped: usize, labels: &[Label], exec: &Exec) -> Result<Summary> {
        let Self { problem, selection: selection @ Selection { trials, ingredients, members, .. }, .. } = *self;
        let (decision, mapping) = (members[0].terms[0].decision, &members[0].mapping);
        let (distance, task, is_knn) = (ingredients[0].distance, problem.task(), decision.method == Method::Knn);
        let shares = self.importance();
        let share = |(column, &share)| ColumnShare { column, share };
        let mut importance: Vec<_> = self.schema.column_names().into_iter().zip(&shares).map(share).collect();
        importance.sort_by(|a, b| b.share.total_cmp(&a.share));
        let candidate = |trial: &DistanceTrial| {
            let validation_error =
                (0..trial.decisions.len()).filter_map(|at| trial.error(at, task)).reduce(f64::min)?;
            let (scale, metric, learn) =
                (trial.distance.scale, trial.distance.metric.to_string(), trial.distance.learn);
            Some(Candidate { scale, metric, learn, validation_error })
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
            local_linear: decision.is_local_fit(),
            exact_matches: decision.exact_matches,
            scale: distance.scale,
            metric: mapping.metric.name().to_owned(),
            p: if let Metric::Minkowski { p } = mapping.metric { Some(p) } else { None },
            learn: distance.learn,
            recall: options.recall.filter(|_| is_knn),
            seed: options.seed,
            distances: members.len(),
            average: self.average(),
            second_estimate: None,
            estimate: estimate(problem, &selection.held_out, selection.folds.len(), labels),
            plain: selection.textbook_loss.map(|loss| match task {
                Task::Classify => Score::Accuracy(1.0 - loss),
                Task::Regress => Score::Rmse(loss.sqrt()),
            }),
            baseline: baseline(problem, selection),
            importance,
            curve: self.curve(exec)?,
            candidates: trials.eliminated.iter().chain(&trials.finalists).filter_map(candidate).collect(),
            warnings: Vec::new(),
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

    fn average(&self) -> Vec<AveragedRule> {
        let mut rules = Vec::new();
        for replicas in self.selection.ingredients.chunk_by(|a, b| a.trial == b.trial) {
            let Ingredient { distance, terms, .. } = &replicas[0];
            rules.extend(terms.iter().map(|Term { decision, share }| AveragedRule {
                share: share * replicas.len() as f64,
                scale: distance.scale,
                metric: distance.metric.to_string(),
                learn: distance.learn,
                distances: replicas.len(),
                k: decision.k,
                rule: decision.name().to_owned(),
            }));
        }
        if rules.len() + self.selection.members.len() > 2 { rules } else { Vec::new() }
    }

    /// Each column's share of the learned distances, with that of the columns derived from it. Empty if none is learned.
    fn importance(&self) -> Vec<f64> {
        let (sources, mut shares) = (self.schema.column_sources(), Vec::new());
        let members = self.selection.ingredients.iter().zip(&self.selection.members);
        for (_, member) in members.filter(|(ingredient, _)| ingredient.distance.learn != Learn::None) {
            shares.resize(self.schema.features().map(|field| field.role.width()).sum(), 0.0);
            let weight: f64 = member.terms.iter().map(|term| term.share).sum();
            sources
                .iter()
                .zip(self.shares(&member.mapping))
                .for_each(|(&source, share)| shares[source] += weight * share);
        }
        normalized(shares)
    }

    /// Each column's share of the distances between random pairs of rows.
    fn shares(&self, mapping: &Mapping) -> Vec<f64> {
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
        let Selection { trials, ingredients, members, .. } = self.selection;
        let (problem, trial, chosen) =
            (self.problem, &trials.finalists[ingredients[0].trial], ingredients[0].terms[0].decision);
        // A local fit is tried at too few values of k for a curve, so the Gaussian vote stands for it.
        let weights = if chosen.is_local_fit() { Weights::Gaussian } else { chosen.weights };
        let is_alike = |decision: &Decision| {
            *decision == Decision::vote(decision.k, if decision.k == 1 { decision.weights } else { weights })
        };
        let tried = trial.decisions.iter().enumerate().filter(|(_, decision)| is_alike(decision));
        let (decisions, errors): (Vec<Decision>, Vec<f64>) =
            tried.filter_map(|(at, &decision)| Some((decision, trial.error(at, problem.task())?))).unzip();
        if decisions.is_empty() || chosen.method != Method::Knn {
            return Ok(Vec::new());
        }
        let sample = problem.splitter.sample(self.train, CURVE_SAMPLE);
        let training = problem.errors(&members[0].predictor, &members[0].mapping, &decisions, &sample, exec)?;
        let point =
            |at: usize| CurvePoint { k: decisions[at].k, training_error: training[at], validation_error: errors[at] };
        Ok((0..decisions.len()).map(point).collect())
    }
}
