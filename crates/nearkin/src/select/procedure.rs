//! From a problem to the members of its model, and to held-out predictions that no choice has flattered.

use std::sync::Arc;

use super::calibration::TemperingLosses;
use super::choice::{Judge, Pick};
use super::finalists::{Trials, held_out_rows};
use super::splits::Amount;
use super::{
    Calibrator, Forecast, Ingredient, Mapping, Member, Outcome, Problem, Split, Tempering, Term, Wanted, average,
};
use crate::learn::{Labels, Learn};
use crate::table::Task;
use crate::tuning::selection::ENOUGH_HELD_OUT;
use crate::{Exec, Result};

/// No fold holds out many more rows than this.
const MOST_HELD_OUT: usize = 4000;
/// The held-out rows are cut into this many parts, and each is scored by what the others chose.
const PARTS: usize = 5;

/// One split, as the estimate used it.
pub(crate) struct Fold {
    pub split: Split,
    /// The model's first distance, as it was fitted to the split's training rows.
    pub mapping: Mapping,
}

/// The model's settings, and how well choosing them so does.
pub(crate) struct Selection {
    pub trials: Trials,
    /// Learned distances come first, and among them the one that counts most.
    pub ingredients: Vec<Ingredient>,
    /// One for each ingredient, on all the training rows.
    pub members: Vec<Member>,
    pub tempering: Option<Tempering>,
    pub folds: Vec<Fold>,
    /// The held-out rows, by settings that were chosen and calibrated without them.
    pub held_out: Vec<Outcome>,
    /// The same rows by the model's own settings.
    pub validated: Vec<Outcome>,
    /// The mean loss of the textbook method, chosen as `held_out` was, unless it is the one in use.
    pub textbook_loss: Option<f64>,
}

/// The held-out rows of one split, by the model's settings and by those of each row's part.
struct Forecasts {
    fold: Fold,
    by_model: Vec<(u32, Forecast)>,
    by_parts: Vec<(u32, Forecast)>,
}

impl Problem<'_> {
    pub fn select(&self, exec: &Exec) -> Result<Selection> {
        let all: Vec<u32> = (0..self.cells.rows() as u32).collect();
        let learns = !self.search_space.plain || !self.search_space.learned().is_empty();
        let splits = self.splits(&all, ENOUGH_HELD_OUT[usize::from(learns)]);
        let trials = self.try_all(&splits, exec)?;
        let marked = held_out_rows(&trials.splits);
        let judge = |without: Option<usize>| Judge::new(self, &marked, |row| Some(self.part_of(row)) != without);
        // The model's choice, and then that for each part.
        let choices =
            exec.map([None].into_iter().chain((0..PARTS).map(Some)), |part| Ok(self.choose(&trials, &judge(part))))?;
        let textbook_loss = trials.textbook.as_ref().filter(|_| !marked.is_empty()).map(|trial| {
            let picks: Vec<Pick> =
                (0..PARTS).map(|part| judge(Some(part)).best_vote(std::slice::from_ref(trial))).collect();
            let error = |(at, &row): (usize, &u32)| trial.marks[picks[self.part_of(row)].decision][at].error;
            marked.iter().enumerate().map(error).sum::<f64>() / marked.len() as f64
        });

        exec.begin("fitting", choices[0].len() + splits.len());
        let (train, silent) = (self.splitter.trainable(&all), &exec.silent());
        let mut members = exec.map(&choices[0], |ingredient| {
            let mapping = self.final_mapping(ingredient, train, &trials, silent)?;
            self.member(mapping, ingredient, train, silent).inspect(|_| exec.advance(1))
        })?;
        let forecasts = exec.map(splits.into_iter().enumerate(), |(position, split)| {
            self.forecasts(&choices, &trials, position, split, silent).inspect(|_| exec.advance(1))
        })?;

        let losses = self.tempering_losses(&forecasts, train);
        let calibrator = |without| self.calibrator(losses.as_ref().map(|losses| losses.best(without)), train);
        let (own, of_parts) = (calibrator(None), Vec::from_iter((0..PARTS).map(Some).map(calibrator)));
        let (mut folds, mut validated, mut held_out) = (Vec::new(), Vec::new(), Vec::new());
        for Forecasts { fold, by_model, by_parts } in forecasts {
            folds.push(fold);
            validated.extend(by_model.into_iter().map(|(row, forecast)| self.outcome(row, forecast, &own)));
            held_out.extend(
                by_parts.into_iter().map(|(row, forecast)| self.outcome(row, forecast, &of_parts[self.part_of(row)])),
            );
        }
        if self.prefers_exact_matches(&members[0], train, &validated) {
            members.iter_mut().flat_map(|member| &mut member.terms).for_each(|term| term.decision.exact_matches = true);
        }
        let ingredients = choices.into_iter().next().expect("the first choice is the model's");
        Ok(Selection {
            trials,
            ingredients,
            members,
            tempering: own.tempering,
            folds,
            held_out,
            validated,
            textbook_loss,
        })
    }

    /// The held-out rows of this problem's splits, by settings that another splitting of the same rows chose.
    pub fn rescore(&self, selection: &Selection, enough: usize, exec: &Exec) -> Result<(Vec<Outcome>, usize)> {
        let splits = self.splits(&Vec::from_iter(0..self.cells.rows() as u32), enough);
        // One replica stands for all, which costs far less than the losses that this looks for.
        let alone = |replicas: &[Ingredient]| {
            let mut first = replicas[0].clone();
            first.terms.iter_mut().for_each(|term| term.share *= replicas.len() as f64);
            first
        };
        let ingredients: Vec<Ingredient> =
            selection.ingredients.chunk_by(|a, b| a.trial == b.trial).map(alone).collect();
        let mut outcomes = Vec::new();
        for split in &splits {
            let members = exec.map(&ingredients, |ingredient| {
                self.member(self.replica(ingredient, &split.train, exec)?, ingredient, &split.train, exec)
            })?;
            let calibrator = self.calibrator(selection.tempering, &split.train);
            let forecasts = self.held_out_forecasts(&members, split, split.test.clone(), exec)?;
            outcomes.extend(forecasts.into_iter().map(|(row, forecast)| self.outcome(row, forecast, &calibrator)));
        }
        Ok((outcomes, splits.len()))
    }

    /// No split is of use if a class never repeats, or if k exceeds its training rows.
    fn splits(&self, rows: &[u32], enough: usize) -> Vec<Split> {
        let splits = self.splitter.splits(rows, self.targets, Amount { enough, most: MOST_HELD_OUT });
        let fits = |split: &Split| split.train.len() >= self.search_space.k.unwrap_or(1);
        let repeats = self.task() == Task::Regress || self.classes == 1 || Labels::from(self.targets).can_teach();
        if repeats && splits.iter().all(fits) { splits } else { Vec::new() }
    }

    fn part_of(&self, row: u32) -> usize {
        (self.splitter.groups[row as usize].wrapping_mul(0x9e37_79b1) >> 16) as usize % PARTS
    }

    fn choose(&self, trials: &Trials, judge: &Judge) -> Vec<Ingredient> {
        let finalists = &trials.finalists;
        let is_average = self.search_space.averages() && !trials.splits.is_empty();
        let mut picks = if is_average { judge.best_average(finalists) } else { vec![judge.best_vote(finalists)] };
        let mut ingredients = Vec::new();
        picks.sort_unstable();
        let mut by_trial: Vec<&[Pick]> = picks.chunk_by(|a, b| a.trial == b.trial).collect();
        by_trial.sort_by_key(|own| {
            std::cmp::Reverse((finalists[own[0].trial].distance.learn != Learn::None, own.len(), own[0].trial))
        });
        let others = by_trial.len() - 1;
        for own in by_trial {
            let (trial, finalist) = (own[0].trial, &finalists[own[0].trial]);
            // Each other distance takes the place of a replica.
            let replicas = self.search_space.replicas(finalist.distance).saturating_sub(others).max(1);
            let term = |same: &[Pick]| Term {
                decision: finalist.decisions[same[0].decision],
                share: same.len() as f64 / (picks.len() * replicas) as f64,
            };
            let mut terms: Vec<Term> = own.chunk_by(|a, b| a == b).map(term).collect();
            terms.sort_by(|a, b| b.share.total_cmp(&a.share));
            ingredients.extend((0..replicas).map(|replica| Ingredient {
                trial,
                distance: finalist.distance,
                replica,
                terms: terms.clone(),
            }));
        }
        ingredients
    }

    fn member(&self, mapping: Arc<Mapping>, ingredient: &Ingredient, rows: &[u32], exec: &Exec) -> Result<Member> {
        let predictor = self.predictor(&mapping, ingredient.terms[0].decision.method, rows, exec)?.into();
        Ok(Member { mapping, predictor, terms: ingredient.terms.clone() })
    }

    fn forecasts(
        &self,
        choices: &[Vec<Ingredient>],
        trials: &Trials,
        position: usize,
        split: Split,
        exec: &Exec,
    ) -> Result<Forecasts> {
        // The choices mostly share their distances, and so their indexes.
        let key = |one: &Ingredient| (one.trial, one.replica, one.terms[0].decision.method);
        let mut distinct: Vec<&Ingredient> = Vec::new();
        for ingredient in choices.iter().flatten() {
            distinct.extend(distinct.iter().all(|other| key(other) != key(ingredient)).then_some(ingredient));
        }
        let built = exec.map(&distinct, |ingredient| {
            let mapping = match trials.finalists[ingredient.trial].mappings.get(position) {
                Some(replicas) => replicas[ingredient.replica].clone(),
                None => self.replica(ingredient, &split.train, exec)?,
            };
            self.member(mapping, ingredient, &split.train, exec)
        })?;
        let members = |choice: &[Ingredient]| -> Vec<Member> {
            let own =
                |one: &Ingredient| distinct.iter().position(|other| key(other) == key(one)).expect("each was built");
            choice.iter().map(|one| Member { terms: one.terms.clone(), ..built[own(one)].clone() }).collect()
        };
        let by_model = self.held_out_forecasts(&members(&choices[0]), &split, split.test.clone(), exec)?;
        let mut by_parts = Vec::new();
        for (part, choice) in choices[1..].iter().enumerate() {
            let own = by_model.iter().filter(|(row, _)| self.part_of(*row) == part);
            let settings =
                |choice: &[Ingredient]| Vec::from_iter(choice.iter().map(|one| (key(one), one.terms.clone())));
            if settings(choice) == settings(&choices[0]) {
                by_parts.extend(own.cloned());
            } else {
                by_parts.extend(self.held_out_forecasts(
                    &members(choice),
                    &split,
                    own.map(|(row, _)| *row).collect(),
                    exec,
                )?);
            }
        }
        Ok(Forecasts { fold: Fold { mapping: Mapping::clone(&built[0].mapping), split }, by_model, by_parts })
    }

    fn held_out_forecasts(
        &self,
        members: &[Member],
        split: &Split,
        rows: Vec<u32>,
        exec: &Exec,
    ) -> Result<Vec<(u32, Forecast)>> {
        // The model has more rows than a split, so its k neighbours lie within the reach of fewer here.
        let wanted =
            Wanted { probabilities: true, spread: Some(split.train.len() as f64 / self.search_space.rows as f64) };
        let forecasts = average(members, (self.cells, &rows), wanted, &Calibrator::default(), exec)?;
        Ok(rows.into_iter().zip(forecasts).collect())
    }

    /// The textbook method keeps the shares of its vote.
    fn tempering_losses(&self, forecasts: &[Forecasts], train: &[u32]) -> Option<TemperingLosses> {
        if self.search_space.plain || self.classes < 2 {
            return None;
        }
        let mut losses = self.with_labelling(train, |training| TemperingLosses::new(training, PARTS));
        let mean = self.weights.map_or(1.0, |weights| weights.iter().sum::<f64>() / weights.len() as f64);
        for (row, forecast) in forecasts.iter().flat_map(|own| &own.by_model) {
            let weight = self.weights.map_or(1.0, |weights| weights[*row as usize] / mean);
            losses.add(self.part_of(*row), forecast, self.targets.get(*row) as u32, weight);
        }
        Some(losses)
    }

    fn calibrator(&self, tempering: Option<Tempering>, train: &[u32]) -> Calibrator {
        tempering.map_or_else(Calibrator::default, |_| {
            self.with_labelling(train, |training| Calibrator::new(tempering, training))
        })
    }

    fn outcome(&self, row: u32, mut forecast: Forecast, calibrator: &Calibrator) -> Outcome {
        calibrator.apply(&mut forecast);
        Outcome::new(row, self.targets, &forecast, calibrator)
    }
}
