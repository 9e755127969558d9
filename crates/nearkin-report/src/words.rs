//! Numbers and names as a reader wants them.

use std::fmt::Display;

use maud::{Markup, html};
use nearkin::model::{Learn, Method, Scale, Score, Summary, Weights};
use nearkin::table::Task;
pub(crate) use nearkin::text::count;
use nearkin::text::{grouped, printable};

use crate::chart::Unit;

const LONGEST_NAME: usize = 48;

/// A user's text, cut if it is long, and isolated so that right-to-left writing cannot reorder what surrounds it.
pub(crate) fn name(text: impl Display) -> Markup {
    let text = printable(&text.to_string()).into_owned();
    html! {
        @match text.char_indices().nth(LONGEST_NAME) {
            Some((end, _)) => bdi title=(text) { (text[..end]) "…" },
            None => bdi { (text) },
        }
    }
}

/// Three significant digits, or every whole digit with commas.
pub(crate) fn number(value: f64) -> String {
    let digits = match value.abs() {
        0.0 => return "0".to_owned(),
        size @ 100.0..1e13 => grouped(&format!("{size:.0}")),
        size @ 1e-4..100.0 => {
            let digits = format!("{size:.*}", (2.0 - size.log10().floor()) as usize);
            digits.trim_end_matches('0').trim_end_matches('.').to_owned()
        }
        size => format!("{size:.2e}"),
    };
    if value < 0.0 { format!("−{digits}") } else { digits }
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// How a task's errors are spoken of.
#[derive(Clone, Copy)]
pub(crate) struct Errors {
    pub classify: bool,
}

impl Errors {
    pub(crate) fn of(summary: &Summary) -> Self {
        Self { classify: summary.task == Task::Classify }
    }

    pub(crate) fn show(self, error: f64) -> String {
        if self.classify { percent(error) } else { number(error) }
    }

    pub(crate) fn unit(self) -> Unit {
        if self.classify { Unit::Share } else { Unit::Number }
    }

    pub(crate) fn title(self) -> &'static str {
        if self.classify { "Share of rows predicted wrongly" } else { "Root mean squared error (RMSE)" }
    }
}

pub(crate) fn score(score: Score) -> String {
    match score {
        Score::Accuracy(accuracy) => percent(accuracy),
        Score::Rmse(rmse) => number(rmse),
    }
}

/// How the model predicts, as a phrase.
pub(crate) fn rule(summary: &Summary) -> String {
    let (Method::Knn, Some(k)) = (summary.method, summary.k) else { return "the nearest class centroid".to_owned() };
    let how = match (summary.local_linear, summary.task) {
        _ if k == 1 => return "the single nearest row".to_owned(),
        (true, _) => "a linear fit to",
        (false, Task::Classify) => "a vote of",
        (false, Task::Regress) => "the mean of",
    };
    let weighted = if summary.weights == Some(Weights::Uniform) { "" } else { ", nearer ones counting more" };
    format!("{how} the {k} nearest rows{weighted}")
}

/// How the model measures distance, as a phrase.
pub(crate) fn distance(summary: &Summary) -> String {
    let columns = match summary.scale {
        Scale::None => "the columns as they are",
        Scale::Zscore => "z-scored columns",
        Scale::Minmax => "columns scaled to their range",
        Scale::Robust => "columns scaled by their quartiles",
        Scale::Unit => "centred rows of unit length",
        Scale::Curves => "a learned curve for each column",
    };
    let learned = match summary.learn {
        Learn::None => "",
        Learn::Weights => ", with learned column weights",
        Learn::Nca => ", mixed by a learned linear map (NCA)",
        Learn::Lmnn => ", mixed by a learned linear map (LMNN)",
        Learn::Network => ", mixed by a small learned network",
    };
    let (initial, rest) = summary.metric.split_at_checked(1).unwrap_or_default();
    let is_eponym = !matches!(&*summary.metric, "cosine" | "haversine");
    format!(
        "{}{rest} distance on {columns}{learned}",
        if is_eponym { initial.to_uppercase() } else { initial.to_owned() }
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits_or_all_whole_ones() {
        let shown = [0.0, 0.012_345, -2.5, 10.0, 99.96, 47_805.4, 1e20].map(number);
        assert_eq!(shown, ["0", "0.0123", "−2.5", "10", "100", "47,805", "1.00e20"]);
    }
}
