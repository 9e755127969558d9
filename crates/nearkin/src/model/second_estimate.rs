//! Telling when random held-out rows are easier than the rows to come: those of new people, or later ones.

use super::estimate::estimate;
use super::summarize::FitParts;
use super::{Score, Scores, SecondEstimate, Summary};
use crate::select::{Design, Grouping, Method, Problem, Splitter};
use crate::table::{Feature, Role, Table};
use crate::text::quoted;
use crate::{Exec, Message, Result, Search, Setting, message};

/// The rows whose neighbours are looked at, and the neighbours of each.
const SAMPLE: usize = 300;
const NEIGHBORS: usize = 3;
const FEWEST_ROWS: usize = 100;
const ENOUGH_HELD_OUT: usize = 400;
/// Rows are related if this share of neighbours are related, and this many times the share of all pairs.
const LEAST_SHARE: f64 = 0.1;
const LEAST_LIFT: f64 = 4.0;
/// A column with fewer than about 12 values has no new ones to come.
const MOST_CHANCE: f64 = 0.08;
/// Rows this near in the table may be overlapping windows.
const WINDOW: u32 = 5;
/// An error is much worse at this many times the estimate's.
const MUCH_WORSE: f64 = 1.15;

/// A harder way to hold rows out.
struct Doubt {
    splitter: Splitter,
    applies_to: String,
    column: Option<String>,
    /// The option that makes it the fit's own.
    option: &'static str,
}

/// The worst estimate that is much worse than the summary's, and a warning of it. Users who say how to hold rows out
/// get none.
pub(super) fn second_estimate(
    fit: &FitParts,
    table: &Table,
    summary: &Summary,
    exec: &Exec,
) -> Result<Option<(SecondEstimate, Message)>> {
    let (problem, splitter) = (fit.problem, &fit.problem.splitter);
    let is_random = matches!(splitter.design, Design::Folds) && splitter.grouping != Grouping::Group;
    let is_open = is_random && summary.method == Method::Knn && summary.rows >= FEWEST_ROWS;
    let Some(first) = summary.estimate.as_ref().filter(|_| is_open) else { return Ok(None) };
    let rows = splitter.sample(fit.train, SAMPLE);
    let nearest = fit.selection.members[0].predictor.index().query_rows(&rows)?.nearest(NEIGHBORS, exec)?.rows;
    let pairs = nearest.iter().enumerate().map(|(at, &other)| (rows[at / NEIGHBORS], other));
    // Copies are held out together already.
    let pairs: Vec<(u32, u32)> =
        pairs.filter(|&(row, other)| splitter.groups[row as usize] != splitter.groups[other as usize]).collect();

    let (mut worst, mut least_error) = (None, MUCH_WORSE * first.scores.headline().error());
    for doubt in new_groups(fit, table, &pairs)?.into_iter().chain(later_rows(fit, table, &pairs)?) {
        let harder = Problem { splitter: doubt.splitter, ..*problem };
        let (outcomes, splits) = harder.rescore(fit.selection, ENOUGH_HELD_OUT, exec)?;
        let Some(second) = estimate(&harder, &outcomes, splits, fit.schema.classes()) else { continue };
        let (error, [low, high]) = (second.scores.headline().error(), second.interval);
        if error > least_error && !(low..=high).contains(&first.scores.headline().value()) {
            let (own, usual) = (described(&second.scores), described(&first.scores));
            let cause = format!("for {}, expect {own}, not {usual}; to fit for those, ", doubt.applies_to);
            let warning = match &doubt.column {
                Some(column) => message![cause, "pass ", Setting::to(doubt.option, column.as_str())],
                None => message![cause, "number the rows in a column and name it with ", Setting::named(doubt.option)],
            };
            least_error = error;
            worst = Some((
                SecondEstimate { applies_to: doubt.applies_to, column: doubt.column, estimate: second },
                warning,
            ));
        }
    }
    Ok(worst)
}

fn described(scores: &Scores) -> String {
    match (scores.headline(), scores.r2) {
        (Score::Accuracy(accuracy), _) => format!("an accuracy of {:.1}%", 100.0 * accuracy),
        (Score::Rmse(rmse), r2) => {
            let decimals = (3.0 - rmse.log10().floor()).clamp(0.0, 12.0) as usize;
            format!("an RMSE of {rmse:.decimals$}{}", r2.map(|r2| format!(" (R² {r2:.2})")).unwrap_or_default())
        }
    }
}

fn share(pairs: &[(u32, u32)], are_related: impl Fn(u32, u32) -> bool) -> f64 {
    pairs.iter().filter(|&&(a, b)| are_related(a, b)).count() as f64 / pairs.len().max(1) as f64
}

/// The column of many values, used or not, that neighbours share most often.
fn new_groups(fit: &FitParts, table: &Table, pairs: &[(u32, u32)]) -> Result<Option<Doubt>> {
    let mut strangers = pairs.to_vec();
    strangers
        .iter_mut()
        .zip(0u64..)
        .for_each(|(pair, at)| pair.1 = (xxhash_rust::xxh3::xxh3_64(&at.to_le_bytes()) % table.rows() as u64) as u32);
    let mut found = (LEAST_SHARE, None);
    for (position, (field, column)) in fit.schema.fields().iter().zip(table.columns()).enumerate() {
        let may_name_groups = match field.role {
            Role::Category { .. } | Role::Id | Role::FreeText | Role::Dropped => true,
            Role::Number { .. } => fit.schema.is_derived_from(position),
            _ => false,
        };
        let cell = |row: u32| column.values.get(row as usize);
        let are_equal = |a: u32, b: u32| may_name_groups && cell(a).is_some_and(|own| Some(own) == cell(b));
        let (near, chance) = (share(pairs, are_equal), share(&strangers, are_equal));
        if near > found.0 && chance <= MOST_CHANCE && near >= LEAST_LIFT * chance {
            found = (near, Some(&field.name));
        }
    }
    let Some(name) = found.1 else { return Ok(None) };
    let splitter = Splitter {
        design: Design::Folds,
        groups: table.codes(name)?,
        grouping: Grouping::Group,
        ..fit.problem.splitter
    };
    let applies_to = format!("new values of {}", quoted(name));
    Ok(Some(Doubt { splitter, applies_to, column: Some(name.clone()), option: "group" }))
}

/// By the first date; or else by position, if neighbours are next to each other in a table that is not just sorted.
fn later_rows(fit: &FitParts, table: &Table, pairs: &[(u32, u32)]) -> Result<Option<Doubt>> {
    let (problem, rows) = (fit.problem, table.rows());
    let doubt = |moments: Vec<f64>, applies_to: String, column| {
        let splitter =
            Splitter { design: Design::Time(moments), groups: problem.splitter.groups.clone(), ..problem.splitter };
        Doubt { splitter, applies_to, column, option: "time" }
    };
    if let Some((at, field)) =
        fit.schema.features().enumerate().find(|(_, field)| matches!(field.role, Role::Date { .. }))
        && let Feature::Numbers(days) = &fit.schema.extract(table)?.columns[at]
    {
        // A row without a date only ever trains.
        let moments = days.iter().map(|day| day.max(f64::MIN)).collect();
        return Ok(Some(doubt(moments, format!("later values of {}", quoted(&field.name)), Some(field.name.clone()))));
    }
    let near = share(pairs, |a, b| a.abs_diff(b) <= WINDOW);
    if near < (2.0 * LEAST_SHARE).max(LEAST_LIFT * f64::from(2 * WINDOW) / rows as f64) || problem.kinds.len() < 2 {
        return Ok(None);
    }
    let targets: Vec<f64> = fit.train.iter().map(|&row| problem.targets.get(row)).collect();
    let is_sorted = targets.is_sorted()
        || targets.iter().rev().is_sorted()
        || targets.chunk_by(|a, b| a == b).count() <= 2 * problem.classes;
    let applies_to = "later rows, if the table is in the order of time".to_owned();
    Ok((!is_sorted).then(|| doubt((0..rows).map(|row| row as f64).collect(), applies_to, None)))
}
