//! The estimators' targets, and the predictions and losses that follow from them.

use nearkin::predict::{self, SplitVote};
use nearkin::scoring::{self, Truth};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{Grid, Rows, row_major};
use crate::query::{Query, Rule};
use crate::weighting::{Neighborhoods, Weights, slice};

fn unwrapped(rules: Vec<Rule>) -> Vec<predict::Rule> {
    rules.into_iter().map(|rule| rule.0).collect()
}

/// `nearkin.neighbors._boundary.Output`.
#[derive(FromPyObject)]
pub struct Output<'py> {
    codes: PyReadonlyArray1<'py, u32>,
    classes: usize,
}

/// Predictions have a row for each query. Its columns go by rule, then by output, then by class.
#[pyclass(frozen, module = "nearkin._core")]
pub struct ClassTargets(pub Vec<predict::ClassVoters>);

impl ClassTargets {
    fn outputs(&self) -> Vec<&predict::ClassVoters> {
        self.0.iter().collect()
    }

    fn classes(&self) -> usize {
        self.0.iter().map(predict::ClassVoters::classes).sum()
    }
}

#[pymethods]
impl ClassTargets {
    #[new]
    fn new(query: Query, outputs: Vec<Output>, weights: Option<Weights>) -> PyResult<Self> {
        let outputs = outputs.iter().map(|output| Ok((output.codes.as_slice()?, output.classes)));
        let (outputs, weights) = (outputs.collect::<PyResult<Vec<_>>>()?, slice(&weights)?);
        query.run(|search, _| {
            let targets = |(codes, classes)| predict::ClassVoters::new(search.groups(), codes, classes, weights);
            outputs.into_iter().map(targets).collect::<nearkin::Result<_>>().map(Self)
        })
    }

    fn predictions(&self, query: Query, rules: Vec<Rule>) -> PyResult<Grid<u32>> {
        let rules = unwrapped(rules);
        let winners =
            query.run(|search, exec| predict::classify(search, &self.outputs(), &rules, SplitVote::First, exec))?;
        Ok(Grid::new(winners, rules.len() * self.0.len()))
    }

    fn scores(&self, query: Query, rules: Vec<Rule>) -> PyResult<Grid<f64>> {
        let rules = unwrapped(rules);
        let probabilities = query.run(|search, exec| predict::probabilities(search, &self.outputs(), &rules, exec))?;
        Ok(Grid::new(probabilities, rules.len() * self.classes()))
    }

    fn weighted_scores(&self, neighborhoods: &Neighborhoods, weights: Weights) -> PyResult<Grid<f64>> {
        neighborhoods.count(weights, self.classes(), |neighbors, tally, mut results| {
            for output in &self.0 {
                output.count(neighbors, tally);
                tally.probabilities().for_each(|(class, probability)| results[class as usize] = probability);
                results = &mut results[output.classes()..];
            }
        })
    }

    /// A row for each rule, with the weight of the mistakes.
    fn losses(
        &self,
        query: Query,
        rules: Vec<Rule>,
        truth: PyReadonlyArray2<u32>,
        weights: Option<Weights>,
    ) -> PyResult<Grid<f64>> {
        let (rules, truth) = (unwrapped(rules), Truth { targets: row_major(&truth)?, weights: slice(&weights)? });
        Ok(Grid::new(query.run(|search, exec| scoring::mistakes(search, &self.outputs(), &rules, truth, exec))?, 1))
    }
}

/// Predictions have a row for each query. Its columns go by rule, then by output; scores are a mean and then its spread.
#[pyclass(frozen, module = "nearkin._core")]
pub struct ValueTargets(pub predict::ValueVoters);

#[pymethods]
impl ValueTargets {
    #[new]
    fn new(query: Query, values: Rows, weights: Option<Weights>) -> PyResult<Self> {
        let (values, weights) = (values.view()?, slice(&weights)?);
        query.run(|search, _| predict::ValueVoters::new(search.groups(), values, weights).map(Self))
    }

    fn predictions(&self, query: Query, rules: Vec<Rule>) -> PyResult<Grid<f64>> {
        let rules = unwrapped(rules);
        let means = query.run(|search, exec| predict::average(search, &self.0, &rules, exec))?;
        Ok(Grid::new(means, rules.len() * self.0.outputs()))
    }

    fn scores(&self, query: Query, rules: Vec<Rule>) -> PyResult<Grid<f64>> {
        let rules = unwrapped(rules);
        let pairs = query.run(|search, exec| predict::average_with_spread(search, &self.0, &rules, exec))?;
        Ok(Grid::new(pairs.into_flattened(), 2 * rules.len() * self.0.outputs()))
    }

    fn weighted_scores(&self, neighborhoods: &Neighborhoods, weights: Weights) -> PyResult<Grid<f64>> {
        neighborhoods.count(weights, 2 * self.0.outputs(), |neighbors, _, results| {
            for (output, pair) in results.as_chunks_mut().0.iter_mut().enumerate() {
                let mean = self.0.mean(neighbors, output);
                *pair = [mean, self.0.spread(neighbors, output, mean)];
            }
        })
    }

    /// A row for each rule, with each output's sum of squared errors.
    fn losses(
        &self,
        query: Query,
        rules: Vec<Rule>,
        truth: PyReadonlyArray2<f64>,
        weights: Option<Weights>,
    ) -> PyResult<Grid<f64>> {
        let (rules, truth) = (unwrapped(rules), Truth { targets: row_major(&truth)?, weights: slice(&weights)? });
        let errors = query.run(|search, exec| scoring::squared_errors(search, &self.0, &rules, truth, exec))?;
        Ok(Grid::new(errors, self.0.outputs()))
    }
}
