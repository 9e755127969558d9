//! Scores as text.

use nearkin::model::{ClassScore, Score, Scores};

use crate::text::{count, number, percent, row, table};

/// With more classes than this, only the worst are listed.
const MOST_CLASSES: usize = 30;
const WORST_CLASSES: usize = 10;
/// Where one class has this share of the rows, accuracy says little, and the other scores come first.
const DOMINANT_SHARE: f64 = 0.8;

pub fn skipped(rows: usize) -> String {
    if rows == 0 { String::new() } else { format!("; skipped {} without a target", count(rows, "row")) }
}

/// The main score beside those of simpler methods, and then the other scores.
pub fn headline(scores: &Scores, interval: Option<[f64; 2]>, plain: Option<Score>, baseline: Option<Score>) -> String {
    let (name, shown, constant): (_, fn(f64) -> String, _) = match scores.headline() {
        Score::Accuracy(_) => ("accuracy", percent, "majority class"),
        Score::Rmse(_) => ("RMSE", number, "mean"),
    };
    let interval = interval.map(|[low, high]| format!("95% interval {} to {}", shown(low), shown(high)));
    let line = |name: &str, value: Option<f64>, shown: fn(f64) -> String| Some(row![name, shown(value?)]);
    let decimals: fn(f64) -> String = |value| format!("{value:.4}");
    let main = [
        Some(row![name, shown(scores.headline().value()), interval.unwrap_or_default()]),
        line("  plain k-NN", plain.map(Score::value), shown),
        line(&format!("  {constant} baseline"), baseline.map(Score::value), shown),
    ];
    let (rows, sizes) = (scores.rows as f64, || scores.classes.iter().map(|class| class.rows as f64));
    let of_base_rates = scores.log_loss.map(|_| sizes().map(|size| size / rows * (rows / size).ln()).sum());
    let others = [
        line("AUC", scores.auc, decimals),
        line("average precision", scores.average_precision, decimals),
        line("balanced accuracy", scores.balanced_accuracy, percent),
        line("log loss", scores.log_loss, decimals),
        line("  base rates", of_base_rates, decimals),
        line("MAE", scores.mae, number),
        line("R²", scores.r2, decimals),
    ];
    let has_a_rare_class = scores.classes.len() > 1 && sizes().any(|size| size >= DOMINANT_SHARE * rows);
    let (first, second) = if has_a_rare_class { (&others[..], &main[..]) } else { (&main[..], &others[..]) };
    table("<><", first.iter().chain(second).flatten().cloned())
}

pub fn by_class(scores: &Scores) -> String {
    let mut classes: Vec<_> = scores.classes.iter().collect();
    let title = match classes.len() {
        0 => return String::new(),
        1..=MOST_CLASSES => "class",
        _ => {
            classes.sort_by(|a, b| a.recall.total_cmp(&b.recall).then(b.rows.cmp(&a.rows)));
            classes.truncate(WORST_CLASSES);
            "worst classes"
        }
    };
    let line = |score: &ClassScore| {
        row![score.class, score.rows, percent(score.recall), score.precision.map_or("-".to_owned(), percent)]
    };
    table("<>", [row![title, "rows", "recall", "precision"]].into_iter().chain(classes.into_iter().map(line)))
}

pub fn confusions(scores: &Scores) -> String {
    if let Some(matrix) = &scores.confusion {
        let header = ["true \\ predicted".to_owned()].into_iter().chain(matrix.classes.iter().map(ToString::to_string));
        let lines = matrix.classes.iter().zip(&matrix.counts);
        let lines = lines.map(|(class, counts)| {
            [class.to_string()].into_iter().chain(counts.iter().map(ToString::to_string)).collect()
        });
        return table("<>", [header.collect()].into_iter().chain(lines));
    }
    let header = scores.confusions.first().map(|_| row!["commonest confusions", "taken for", "rows"]);
    table("<<>", header.into_iter().chain(scores.confusions.iter().map(|one| row![one.class, one.predicted, one.rows])))
}
