//! What many candidates lose on labelled queries. One search, at the largest k, serves them all.

use std::slice::ChunksMut;

use crate::predict::{self, ClassVoters, Rule, SplitVote, ValueVoters};
use crate::table::Task;
use crate::{Exec, Result, Search, ensure};

/// Sums `width` losses over the queries, in their order, so that threads change no bit. `score` fills each query's.
pub(crate) fn total_losses(
    queries: usize,
    width: usize,
    weights: Option<&[f64]>,
    score: impl FnOnce(ChunksMut<f64>) -> Result<()>,
) -> Result<Vec<f64>> {
    ensure!(weights.is_none_or(|weights| weights.len() == queries), "there is not one weight for each query");
    let (mut losses, mut totals) = (vec![0.0; queries * width], vec![0.0; width]);
    score(losses.chunks_mut(width))?;
    for (query, losses) in losses.chunks(width).enumerate() {
        let weight = weights.map_or(1.0, |weights| weights[query]);
        totals.iter_mut().zip(losses).for_each(|(total, loss)| *total += weight * loss);
    }
    Ok(totals)
}

/// The right answers to a batch of queries.
#[derive(Clone, Copy, Debug)]
pub struct Truth<'a, T> {
    /// For each query and output.
    pub targets: &'a [T],
    /// What each query counts for.
    pub weights: Option<&'a [f64]>,
}

impl<T> Truth<'_, T> {
    /// `score` gets a query's predictions, its targets, and its `width` losses to fill.
    fn losses(
        self,
        predictions: &[T],
        (queries, outputs): (usize, usize),
        width: usize,
        score: impl Fn(&[T], &[T], &mut [f64]),
    ) -> Result<Vec<f64>> {
        ensure!(self.targets.len() == queries * outputs, "there are not {outputs} targets for each query");
        total_losses(queries, width, self.weights, |losses| {
            let each = predictions.chunks(predictions.len().checked_div(queries).unwrap_or(1));
            each.zip(self.targets.chunks(outputs)).zip(losses).for_each(|((own, right), into)| score(own, right, into));
            Ok(())
        })
    }
}

/// For each rule, the weight of the queries that have a wrong class in any output. Split votes go as in scikit-learn.
pub fn mistakes(
    search: &dyn Search,
    outputs: &[&ClassVoters],
    rules: &[Rule],
    truth: Truth<u32>,
    exec: &Exec,
) -> Result<Vec<f64>> {
    let classes = predict::classify(search, outputs, rules, SplitVote::First, exec)?;
    truth.losses(&classes, (search.queries(), outputs.len()), rules.len(), |classes, right, losses| {
        classes.chunks(right.len()).zip(losses).for_each(|(classes, loss)| *loss = f64::from(classes != right));
    })
}

/// For each rule and output, the weighted sum of the squared errors.
pub fn squared_errors(
    search: &dyn Search,
    values: &ValueVoters,
    rules: &[Rule],
    truth: Truth<f64>,
    exec: &Exec,
) -> Result<Vec<f64>> {
    let (means, outputs) = (predict::average(search, values, rules, exec)?, values.outputs());
    truth.losses(&means, (search.queries(), outputs), rules.len() * outputs, |means, right, losses| {
        let pairs = means.iter().zip(right.iter().cycle());
        pairs.zip(losses).for_each(|((&mean, &right), loss)| *loss = Task::Regress.loss(right, mean));
    })
}
