//! Choosing settings by validation, and scoring that whole procedure on rows that it never saw.
//!
//! The *procedure* takes some rows, chooses settings on splits of them, and fits those settings to them all. It runs once
//! on every row, to make the model, and once on the training side of each outer split, to make the estimate.

mod mapping;
mod menu;
mod predictor;
mod problem;
mod splits;
mod trials;

pub(crate) use mapping::{Columns, Head, Mapping};
pub use menu::Method;
pub(crate) use menu::{Distance, Menu};
pub(crate) use predictor::{Decision, Predictor, Verdict};
pub(crate) use problem::{Losses, Outcome, Problem};
use splits::Amount;
pub(crate) use splits::{Design, Kinship, Split, Splitter, copies};
pub(crate) use trials::Trial;
use trials::{Entry, winner};

use crate::learn::Labels;
use crate::table::Targets;
use crate::{Exec, Result};

/// No fold holds out many more rows than this.
const MOST_HELD_OUT: usize = 4000;
/// Settings are chosen on a sample of at most this many training rows and cells, and screened on a smaller one.
const MOST_CHOOSING: (usize, usize) = (200_000, 1 << 26);
const MOST_SCREENING: (usize, usize) = (10_000, 1 << 22);

/// A row's value, or the code of its class.
pub(crate) fn target(targets: &Targets, row: u32) -> f64 {
    match targets {
        Targets::Classes(codes) => codes[row as usize].into(),
        Targets::Values(values) => values[row as usize],
    }
}

/// What one run of the procedure chose.
pub(crate) struct Choice<'a> {
    pub decision: Decision,
    pub winner: Trial<'a>,
    /// Every distance that was tried.
    pub trials: Vec<Trial<'a>>,
    /// What the textbook method would have chosen, unless it is the one in use.
    textbook: Option<(Distance<'a>, Decision)>,
    splits: Vec<Split>,
}

/// One run of the procedure that was scored on rows that it never saw.
pub(crate) struct Fold {
    pub split: Split,
    pub mapping: Mapping,
    /// One for each held-out row.
    pub outcomes: Vec<Outcome>,
}

/// The model's settings, and how well the procedure did.
pub(crate) struct Selection<'a> {
    pub choice: Choice<'a>,
    pub mapping: Mapping,
    pub folds: Vec<Fold>,
    /// The folds' held-out rows as the textbook method predicted them.
    pub textbook: Vec<Outcome>,
    /// Rows as the model's own settings predicted them, fitted without them. A fold may have chosen others.
    pub validated: Vec<Outcome>,
}

impl Selection<'_> {
    pub fn held_out(&self) -> Vec<Outcome> {
        self.folds.iter().flat_map(|fold| &fold.outcomes).copied().collect()
    }
}

impl<'a> Problem<'a> {
    pub fn select(&self, exec: &Exec) -> Result<Selection<'a>> {
        let (all, silent): (Vec<u32>, _) = ((0..self.cells.rows() as u32).collect(), exec.silent());
        let splits = self.usable(self.splitter.for_scoring(&all, self.targets, self.amount(all.len())));
        let runs: Vec<&[u32]> = [&all[..]].into_iter().chain(splits.iter().map(|split| &split.train[..])).collect();
        let mut choices = self.choose(&runs, exec)?;
        exec.begin("fitting", runs.len());
        let tests = [None].into_iter().chain(splits.iter().map(|split| Some(&split.test)));
        let mut fitted = exec.map(choices.iter_mut().zip(&runs).zip(tests), |((choice, rows), test)| {
            let split =
                Split { train: self.splitter.trainable(rows).to_vec(), test: test.cloned().unwrap_or_default() };
            self.finish(choice, split, &silent).inspect(|_| exec.advance(1))
        })?;
        let (Fold { mapping, outcomes: mut validated, .. }, _) = fitted.remove(0);
        let (folds, textbook): (Vec<Fold>, Vec<_>) = fitted.into_iter().unzip();
        let choice = choices.remove(0);
        let alike = folds.iter().zip(&choices).filter(|(_, own)| own.winner.distance == choice.winner.distance);
        let more = exec.map(alike, |(fold, own)| match own.decision == choice.decision {
            true => Ok(fold.outcomes.clone()),
            false => self.outcomes(&fold.mapping, choice.decision, &fold.split, &silent),
        })?;
        validated.extend(more.concat());
        Ok(Selection { choice, mapping, folds, textbook: textbook.concat(), validated })
    }

    /// Fits a choice to all the training rows of its run, and predicts the held-out ones by it and by the textbook method.
    /// The run that makes the model has none, and gives the outcomes of its own validation instead.
    fn finish(&self, choice: &mut Choice, split: Split, exec: &Exec) -> Result<(Fold, Vec<Outcome>)> {
        let fit = |distance| self.mappings(&[distance], &split.train, exec).map(|mut mappings| mappings.remove(0));
        let mapping = fit(choice.winner.distance)?;
        let (mut outcomes, mut textbook) =
            (self.settle(choice, &mapping, &split.train, split.test.is_empty(), exec)?, Vec::new());
        if !split.test.is_empty() {
            outcomes = self.outcomes(&mapping, choice.decision, &split, exec)?;
            if let Some((distance, decision)) = choice.textbook {
                textbook = self.outcomes(&fit(distance)?, decision, &split, exec)?;
            }
        }
        Ok((Fold { split, mapping, outcomes }, textbook))
    }

    /// Learning is costly, so it is validated on fewer rows.
    fn amount(&self, rows: usize) -> Amount {
        let enough = if self.menu.plain && self.menu.learned().is_empty() { 2000 } else { (rows / 4).clamp(200, 400) };
        Amount { enough, most: MOST_HELD_OUT }
    }

    /// No split is of use if a class never repeats, or if k exceeds its training rows.
    fn usable(&self, splits: Vec<Split>) -> Vec<Split> {
        let fits = |split: &Split| self.splitter.trainable(&split.train).len() >= self.menu.k.unwrap_or(1);
        let repeats = !self.menu.classify || self.classes == 1 || Labels::from(self.targets).can_teach();
        if repeats && splits.iter().all(fits) { splits } else { Vec::new() }
    }

    fn thinned(&self, split: &Split, (rows, cells): (usize, usize), held_out: usize) -> Split {
        let most = (cells / self.kinds.len()).clamp(1000, rows).max(self.menu.k.unwrap_or(1));
        Split { train: self.splitter.sample(&split.train, most), test: self.splitter.sample(&split.test, held_out) }
    }

    /// Chooses settings for each run's rows: the best unlearned distance by a quick screening, and then among that one
    /// and the learned ones under every decision.
    fn choose(&self, runs: &[&[u32]], exec: &Exec) -> Result<Vec<Choice<'a>>> {
        let (menu, textbook) = (self.menu, self.menu.textbook());
        let (unlearned, learned) = (menu.unlearned(), menu.learned());
        let is_fixed = menu.plain && (menu.k.is_some() || menu.method == Some(Method::Centroid));
        let splits_of = |rows: &&[u32]| {
            let amount = self.amount(rows.len());
            let splits =
                if is_fixed { Vec::new() } else { self.usable(self.splitter.for_choosing(rows, self.targets, amount)) };
            splits.iter().map(|split| self.thinned(split, MOST_CHOOSING, usize::MAX)).collect()
        };
        let splits: Vec<Vec<Split>> = runs.iter().map(splits_of).collect();
        let fewest = |splits: &[Split]| splits.iter().map(|split| split.train.len()).min().unwrap_or(1);

        let small: Vec<Vec<Split>> = splits
            .iter()
            .map(|splits| splits.iter().map(|split| self.thinned(split, MOST_SCREENING, 1000)).collect())
            .collect();
        let screening = |splits: &[Split]| -> Vec<Entry> {
            unlearned
                .iter()
                .filter(|_| unlearned.len() > 1)
                .map(|&distance| vec![(distance, menu.screening(fewest(splits)))])
                .collect()
        };
        let contests: Vec<_> = small.iter().map(|splits| (&splits[..], screening(splits))).collect();
        let screened = trials::run(self, &contests, "comparing scalings", exec)?;

        let compares = !menu.plain || !learned.is_empty();
        let finalists = |splits: &[Split], screened: &[Trial<'a>]| {
            let entry = |menu: Menu<'a>, group: &[Distance<'a>]| -> Entry {
                group.iter().map(|&distance| (distance, menu.decisions(distance, fewest(splits)))).collect()
            };
            let best = if screened.is_empty() { unlearned.first().copied() } else { Some(winner(screened).distance) };
            let reference = compares.then(|| entry(textbook, &textbook.unlearned()));
            let others = best.map(|best| vec![best]).into_iter().chain(learned.iter().cloned());
            reference.into_iter().chain(others.map(|group| entry(menu, &group))).collect::<Vec<_>>()
        };
        let contests: Vec<_> =
            splits.iter().zip(&screened).map(|(splits, screened)| (&splits[..], finalists(splits, screened))).collect();
        let finals = trials::run(self, &contests, "choosing settings", exec)?;

        let choice = |((mut trials, screened), splits): ((Vec<Trial<'a>>, Vec<Trial<'a>>), _)| {
            let textbook =
                compares.then(|| trials.remove(0)).map(|trial| (trial.distance, trial.decisions[trial.best()]));
            let winner = winner(&trials).clone();
            let eliminated: Vec<_> =
                screened.into_iter().filter(|trial| trial.distance != trials[0].distance).collect();
            Choice {
                decision: winner.decisions[winner.best()],
                winner,
                trials: [eliminated, trials].concat(),
                textbook,
                splits,
            }
        };
        Ok(finals.into_iter().zip(screened).zip(splits).map(choice).collect())
    }

    /// Decides whether exact matches should outvote other neighbours. Validation keeps copies together and so never sees
    /// one, though fresh rows may. Gives the winner's held-out outcomes, if they were needed for that or are `wanted`.
    fn settle(
        &self,
        choice: &mut Choice,
        mapping: &Mapping,
        train: &[u32],
        wanted: bool,
        exec: &Exec,
    ) -> Result<Vec<Outcome>> {
        let unit = |row: u32| self.splitter.units[row as usize];
        let is_free = !self.menu.plain && self.menu.weights.is_none() && choice.decision.method == Method::Knn;
        let is_free = is_free && self.splitter.kinship == Kinship::Copies;
        let mut copies: Vec<u32> = train.iter().copied().filter(|&row| is_free && unit(row) != row).collect();
        if copies.is_empty() && !wanted {
            return Ok(Vec::new());
        }
        let splits = choice.splits.iter().zip(&choice.winner.mappings);
        let outcomes = splits
            .map(|(split, mapping)| self.outcomes(mapping, choice.decision, split, exec))
            .collect::<Result<Vec<_>>>()?
            .concat();
        copies.retain(|&row| train.binary_search(&unit(row)).is_ok());
        let (mut by_neighbors, mut by_copy) = (0.0, 0.0);
        for outcome in outcomes.iter().filter(|outcome| copies.binary_search(&outcome.row).is_ok()) {
            let gap = target(self.targets, outcome.row) - target(self.targets, unit(outcome.row));
            by_copy += if self.menu.classify { f64::from(gap != 0.0) } else { gap * gap };
            by_neighbors += outcome.loss;
        }
        if by_copy < 0.7 * by_neighbors {
            // A learned map that drops columns makes other rows match too, and those say nothing of the kind.
            let points = mapping.apply(self.cells, train, exec)?;
            choice.decision.exact_matches =
                train.len() - splits::identical(points.view(), exec)?.points() <= 2 * copies.len();
        }
        Ok(outcomes)
    }
}
