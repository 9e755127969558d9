//! What the user should look into after a fit.

use super::summarize::FitParts;
use super::{FitOptions, Summary, leaks};
use crate::encode::{CellKind, FeatureEncoder, Scale};
use crate::learn::Labels;
use crate::statistics::quantile;
use crate::table::{Label, Labelled, Role, Targets};
use crate::text::{listed, quoted};
use crate::{Exec, Message, MetricKind, Result, Setting, message};

const SAMPLE: usize = 4000;
const SAMPLED_CELLS: usize = 1 << 19;

pub(super) fn warnings(fit: &FitParts, labelled: &Labelled, options: &FitOptions, exec: &Exec) -> Result<Vec<Message>> {
    let mut names = fit.schema.column_names();
    names.truncate(fit.schema.features().map(|field| field.role.width()).sum());
    let leak = |column: usize| {
        let cause = format!("column {} alone nearly gives away the target; ", quoted(&names[column]));
        message![cause, "if it is not known at the time of prediction, leave it out with ", Setting::named("drop")]
    };
    let rows = fit.problem.splitter.sample(fit.train, (SAMPLED_CELLS / fit.problem.kinds.len()).clamp(200, SAMPLE));
    let mut warnings = Vec::from_iter(placeholder(fit, &names, &rows, exec)?);
    warnings.extend(leaks::suspects(fit.problem, fit.train, names.len(), exec)?.into_iter().take(5).map(leak));
    let is_declared =
        options.task.is_some() || labelled.table.column(&options.target).is_ok_and(|column| column.categorical);
    if !is_declared && behaves_as_a_quantity(fit, &rows, exec)? {
        let cause = format!(
            "the whole numbers of {} were taken as classes, but they behave as a quantity; ",
            quoted(&options.target)
        );
        let [regress, classify] = ["regress", "classify"].map(|task| Setting::to("task", task));
        warnings.push(message![cause, "for amounts that add up, pass ", regress, ", and for classes, ", classify]);
    }
    warnings.extend(signatures(fit, &names));
    Ok(warnings)
}

/// One of two classes that is too rare to be the likelier, although the model ranks its rows well.
pub(super) fn unpredicted_class(summary: &Summary, options: &FitOptions) -> Option<Message> {
    let scores = &summary.estimate.as_ref().filter(|_| options.class_weight.is_none())?.scores;
    let rare = scores.classes.iter().min_by_key(|class| class.rows)?;
    let is_missed = rare.rows >= 10 && 5 * rare.rows <= scores.rows && rare.recall < 0.25;
    (is_missed && scores.auc? >= 0.7).then(|| {
        let (class, share) = (quoted(&rare.class.to_string()), 100.0 * rare.recall);
        let cause = format!("the class {class} is so rare that only {share:.0}% of its rows are predicted as it; ");
        message![cause, "rank rows by their probability, or pass ", Setting::to("class_weight", "balanced")]
    })
}

/// The textbook method promises indicators.
fn signatures(fit: &FitParts, names: &[String]) -> Option<Message> {
    let (problem, distance) = (fit.problem, fit.selection.ingredients[0].distance);
    let most = FeatureEncoder::most_indicators(problem.kinds, problem.cells.rows());
    let has_many = |(_, kind): &(&String, &CellKind)| matches!(kind, CellKind::Category { levels } if *levels > most);
    let columns: Vec<&String> = names.iter().zip(problem.kinds).filter(has_many).map(|(name, _)| name).collect();
    let is_affected =
        problem.search_space.plain && distance.scale != Scale::Curves && distance.metric != MetricKind::Hamming;
    (is_affected && !columns.is_empty()).then(|| {
        let columns = listed(columns.into_iter());
        format!("there are too many categories for indicators, so different ones are only about equally far apart in {columns}").into()
    })
}

/// A whole number at one end of a column that is common, and far from all the other values.
fn far_end(values: &mut Vec<f64>) -> Option<f64> {
    values.retain(|value| !value.is_nan());
    values.sort_unstable_by(f64::total_cmp);
    let (first, last) = (values.chunk_by(|a, b| a == b).next()?, values.chunk_by(|a, b| a == b).next_back()?);
    [(first, &values[first.len()..]), (last, &values[..values.len() - last.len()])].into_iter().find_map(
        |(end, rest)| {
            let is_common = end.len() >= 3.max(values.len() / 100) && end[0] != 0.0 && end[0].fract() == 0.0;
            let rest = &mut Some(rest).filter(|rest| is_common && rest.chunk_by(|a, b| a == b).count() >= 8)?.to_vec();
            let gap = (end[0] - rest[0]).abs().min((end[0] - rest[rest.len() - 1]).abs());
            (gap > quantile(rest, 0.9) - quantile(rest, 0.1)).then_some(end[0])
        },
    )
}

/// A number that seems to stand for a missing value: it is the far end of several columns, or of one and looks the part.
fn placeholder(fit: &FitParts, names: &[String], rows: &[u32], exec: &Exec) -> Result<Option<Message>> {
    let roles = fit.schema.column_roles();
    let is_number =
        |column: usize| column < names.len() && matches!(roles[column], Role::Number { .. } | Role::Vector { .. });
    let ends =
        fit.problem.cells.view().map_columns(rows, exec, |column, values| {
            is_number(column).then(|| far_end(&mut values.to_vec())).flatten()
        })?;
    let of_target =
        if let Targets::Values(mut values) = fit.problem.targets.select(rows) { far_end(&mut values) } else { None };
    let target = fit.schema.target().map(|target| &target.name).zip(of_target);
    let mut ends: Vec<(&String, f64)> =
        names.iter().zip(ends).filter_map(|(name, end)| Some((name, end?))).chain(target).collect();
    ends.sort_by(|a, b| a.1.total_cmp(&b.1));
    let is_telling = |same: &&[(&String, f64)]| {
        let (value, is_nines) = (same[0].1, same[0].1.abs().to_string().bytes().all(|digit| digit == b'9'));
        // A large value can be a cap, and 1 or 255 the top of a scale.
        (value < 0.0 && (same.len() > 1 || value <= -99.0))
            || (is_nines && value >= 99.0 && (same.len() > 1 || value <= 9999.0))
    };
    Ok(ends.chunk_by(|a, b| a.1 == b.1).filter(is_telling).max_by_key(|same| same.len()).map(|same| {
        let (value, columns) = (same[0].1.to_string(), listed(same.iter().map(|(name, _)| name)));
        let cause = format!(
            "{value} is common and far from every other value in {columns}; if it marks a missing value, pass "
        );
        message![cause, Setting::to("missing", value)]
    }))
}

/// Whether classes that are whole numbers have the sizes of counts or ratings, or lie along a line in their order.
fn behaves_as_a_quantity(fit: &FitParts, rows: &[u32], exec: &Exec) -> Result<bool> {
    const FEWEST_CLASSES: usize = 4;
    /// Of the variance between the classes. In no order, they would have one over their number less 1.
    const SHARE_ALONG_A_LINE: f64 = 0.75;
    let classes = fit.schema.classes();
    let is_whole = |class: &Label| matches!(class, Label::Integer(_) | Label::Float(_));
    if classes.len() < FEWEST_CLASSES || !classes.iter().all(is_whole) || rows.len() < 10 * classes.len() {
        return Ok(false);
    }
    let members = Labels::from(&fit.problem.targets.select(rows)).members();
    let sizes: Vec<f64> = members.iter().map(|rows| rows.len() as f64).collect();
    if classes.len() > FEWEST_CLASSES && has_one_peak(&sizes) {
        return Ok(true);
    }
    // A large class must not pass for a trend alone, so none counts for more than the median one.
    let median = quantile(&mut sizes.clone(), 0.5);
    let weights: Vec<f64> = sizes.iter().map(|size| size.min(median)).collect();
    let centred = |values: Vec<f64>| {
        let mean = values.iter().zip(&weights).map(|(value, weight)| value * weight).sum::<f64>()
            / weights.iter().sum::<f64>();
        Vec::from_iter(values.iter().zip(&weights).map(|(value, weight)| (value - mean) * weight.sqrt()))
    };
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let ranks = centred((0..sizes.len()).map(|rank| rank as f64).collect());
    let points = fit.selection.members[0].mapping.apply(fit.problem.cells, rows, exec)?;
    let sums = points.view().map_columns(&Vec::from_iter(0..rows.len() as u32), exec, |_, values| {
        let mean =
            |rows: &Vec<u32>| rows.iter().map(|&row| values[row as usize]).sum::<f64>() / rows.len().max(1) as f64;
        let means = centred(members.iter().map(mean).collect());
        [dot(&means, &ranks).powi(2) / dot(&ranks, &ranks), dot(&means, &means)]
    })?;
    let [along, between] = [0, 1].map(|at| sums.iter().map(|sums| sums[at]).sum::<f64>());
    Ok(along > SHARE_ALONG_A_LINE * between)
}

/// Whether sizes fall away from the largest to a tenth of it, rising on the way by no more than chance.
fn has_one_peak(sizes: &[f64]) -> bool {
    let peak = (0..sizes.len()).max_by(|&a, &b| sizes[a].total_cmp(&sizes[b])).unwrap_or(0);
    let falls = |from: f64, to: f64| to <= from + 2.0 * (from + to).sqrt();
    let is_shaped = sizes
        .windows(2)
        .enumerate()
        .all(|(at, pair)| if at < peak { falls(pair[1], pair[0]) } else { falls(pair[0], pair[1]) });
    is_shaped && 10.0 * sizes[0].min(sizes[sizes.len() - 1]) < sizes[peak]
}
