//! What several sections must agree on.

use std::fmt::Display;

use maud::Markup;
use nearkin::diagnose::{Diagnosis, Step};
use nearkin::model::ClassScore;

use crate::names::Names;
use crate::words::Errors;

/// Fewer held-out rows than this, or for classes fewer outside the commonest, give only rough figures.
const FEW_ROWS: f64 = 50.0;
/// A class is rare if the commonest has this many times its rows.
const RARITY: usize = 5;
/// A class with fewer rows than this is more likely a stray label than one that matters.
const LEAST_ROWS: usize = 5;

pub(super) struct Context<'a> {
    pub diagnosis: &'a Diagnosis,
    pub errors: Errors,
    pub names: Names,
}

/// The answer to the question in the page's title.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    OneAnswer,
    TooFewRows,
    WithinChance,
    NoBetter,
    Partly,
    NotForRareClass,
    Yes,
    VeryWell,
}

impl<'a> Context<'a> {
    pub(super) fn new(diagnosis: &'a Diagnosis) -> Self {
        let Diagnosis { summary, suspects, .. } = diagnosis;
        let columns = summary.columns.iter().map(|column| column.name.clone());
        let columns = columns.chain(diagnosis.importance.iter().map(|column| column.column.clone()));
        let scored = summary.estimate.iter().flat_map(|estimate| &estimate.scores.classes).map(|score| &score.class);
        let rows = suspects.mislabelled.iter().map(|suspect| &suspect.row);
        let rows = rows.chain(suspects.outliers.iter().map(|outlier| &outlier.row));
        let rows = rows.chain(suspects.conflicts.iter().flat_map(|conflict| &conflict.rows).map(|(row, _)| row));
        let classes = diagnosis.classes.iter().chain(scored).map(ToString::to_string);
        let names = Names::new(rows.map(ToString::to_string)).and(classes).and(columns);
        Self { diagnosis, errors: Errors::of(summary), names }
    }

    pub(super) fn name(&self, name: impl Display) -> Markup {
        self.names.show(name)
    }

    pub(super) fn error_at(&self, step: Step) -> Option<f64> {
        self.diagnosis.stages.iter().find(|stage| stage.step == step).map(|stage| stage.error)
    }

    pub(super) fn held_out(&self) -> usize {
        self.diagnosis.summary.estimate.as_ref().map_or(0, |estimate| estimate.scores.rows)
    }

    pub(super) fn has_few_rows(&self) -> bool {
        (self.held_out() as f64) < FEW_ROWS
    }

    pub(super) fn has_few_rare_rows(&self) -> bool {
        self.rare_class().is_some() && self.rare_score().is_none_or(|score| (score.rows as f64) < FEW_ROWS)
    }

    /// The position of the rarest class, if it is so rare that the accuracy would hide its fate.
    pub(super) fn rare_class(&self) -> Option<usize> {
        let sizes = &self.diagnosis.class_rows;
        let rarest = (0..sizes.len()).filter(|&class| sizes[class] >= LEAST_ROWS).min_by_key(|&class| sizes[class])?;
        sizes.iter().any(|&size| size >= RARITY * sizes[rarest]).then_some(rarest)
    }

    /// How the rare class fared, if any of its rows were held out.
    pub(super) fn rare_score(&self) -> Option<&'a ClassScore> {
        let (class, estimate) =
            (&self.diagnosis.classes[self.rare_class()?], self.diagnosis.summary.estimate.as_ref()?);
        estimate.scores.classes.iter().find(|score| score.class == *class)
    }

    /// `None` if no rows were held out.
    pub(super) fn verdict(&self) -> Option<Verdict> {
        let [low, high] = self.diagnosis.summary.estimate.as_ref()?.interval;
        let (model, constant) = (self.error_at(Step::Model)?, self.error_at(Step::Constant)?);
        let (best, worst) = if self.errors.classify { (1.0 - high, 1.0 - low) } else { (low, high) };
        let telling_rows = self.held_out() as f64 * if self.errors.classify { constant } else { 1.0 };
        let misses_rare_class = self.rare_score().is_some_and(|score| score.recall < 0.5);
        Some(match model / constant {
            _ if constant == 0.0 => Verdict::OneAnswer,
            _ if worst >= constant && best < 0.7 * constant && telling_rows < FEW_ROWS => Verdict::TooFewRows,
            ..0.9 if worst >= constant => Verdict::WithinChance,
            _ if worst >= constant => Verdict::NoBetter,
            ..0.7 if misses_rare_class => Verdict::NotForRareClass,
            ..0.25 => Verdict::VeryWell,
            ..0.7 => Verdict::Yes,
            _ => Verdict::Partly,
        })
    }
}
