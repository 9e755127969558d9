//! Phrases about a fit.

use maud::{Markup, html};
use nearkin::model::{Estimate, Learn, Method, Scale, Score, Summary, Weights};
use nearkin::table::Task;

use crate::numbers::{number, percent, whole};
use crate::scale::Unit;

/// Says that a list is longer than it looks, if it is.
pub(crate) fn first_of(shown: usize, all: usize) -> Markup {
    html! { @if all > shown { p.aside { "The first " (shown) " of " (whole(all)) "." } } }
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

    /// The 95% interval of an estimate's accuracy or RMSE.
    pub(crate) fn interval(self, estimate: &Estimate) -> String {
        format!("95% interval {} to {}", self.show(estimate.interval[0]), self.show(estimate.interval[1]))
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
