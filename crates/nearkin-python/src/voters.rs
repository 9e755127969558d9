//! The estimators' targets, and predictions from them.

use nearkin::collect::KOrRadius;
use nearkin::predict::{self, Rule, SplitVote};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyFloat;

use crate::arrays::{Grid, Rows};
use crate::ballots::{Ballots, Weights};
use crate::call::exception;
use crate::query::Query;

/// An integer is a number of neighbours, and a float is a radius.
pub fn k_or_radius(size: &Bound<PyAny>) -> PyResult<KOrRadius> {
    Ok(if size.is_instance_of::<PyFloat>() {
        KOrRadius::Within(size.extract()?)
    } else {
        KOrRadius::Nearest(size.extract()?)
    })
}

type GivenRules<'py> = Vec<(Bound<'py, PyAny>, PyBackedStr)>;

fn parse(rules: GivenRules) -> PyResult<Vec<Rule>> {
    rules
        .iter()
        .map(|(size, weights)| {
            Ok(Rule { k_or_radius: k_or_radius(size)?, weights: weights.parse().map_err(exception)? })
        })
        .collect()
}

/// Results have a row for each query. Its columns go by rule, then by output, then by class.
#[pyclass(frozen, module = "nearkin._core")]
pub struct ClassVoters(pub Vec<predict::ClassVoters>);

impl ClassVoters {
    fn outputs(&self) -> Vec<&predict::ClassVoters> {
        self.0.iter().collect()
    }

    fn classes(&self) -> usize {
        self.0.iter().map(predict::ClassVoters::classes).sum()
    }
}

#[pymethods]
impl ClassVoters {
    /// Each output is the codes of the rows and the number of classes.
    #[new]
    fn new(
        query: Query,
        outputs: Vec<(PyReadonlyArray1<u32>, usize)>,
        weights: Option<PyReadonlyArray1<f64>>,
    ) -> PyResult<Self> {
        let outputs = outputs.iter().map(|(codes, classes)| Ok((codes.as_slice()?, *classes)));
        let outputs = outputs.collect::<PyResult<Vec<_>>>()?;
        let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        query.run(|search, _| {
            let voters = |(codes, classes)| predict::ClassVoters::new(search.groups(), codes, classes, weights);
            outputs.into_iter().map(voters).collect::<nearkin::Result<_>>().map(Self)
        })
    }

    fn winners(&self, query: Query, rules: GivenRules) -> PyResult<Grid<u32>> {
        let rules = parse(rules)?;
        let winners =
            query.run(|search, exec| predict::classify(search, &self.outputs(), &rules, SplitVote::First, exec))?;
        Ok(Grid::new(winners, rules.len() * self.0.len()))
    }

    fn scores(&self, query: Query, rules: GivenRules) -> PyResult<Grid<f64>> {
        let rules = parse(rules)?;
        let probabilities = query.run(|search, exec| predict::probabilities(search, &self.outputs(), &rules, exec))?;
        Ok(Grid::new(probabilities, rules.len() * self.classes()))
    }

    fn weighted_scores(&self, ballots: &Ballots, weights: Weights) -> PyResult<Grid<f64>> {
        ballots.count(weights, self.classes(), |ballot, tally, mut results| {
            for voters in &self.0 {
                voters.count(ballot, tally);
                tally.probabilities().for_each(|(class, probability)| results[class as usize] = probability);
                results = &mut results[voters.classes()..];
            }
        })
    }
}

/// Results have a row for each query. Its columns go by rule, then by output; scores are a mean and then its spread.
#[pyclass(frozen, module = "nearkin._core")]
pub struct ValueVoters(pub predict::ValueVoters);

#[pymethods]
impl ValueVoters {
    #[new]
    fn new(query: Query, values: Rows, weights: Option<PyReadonlyArray1<f64>>) -> PyResult<Self> {
        let (values, weights) = (values.view()?, weights.as_ref().map(|weights| weights.as_slice()).transpose()?);
        query.run(|search, _| predict::ValueVoters::new(search.groups(), values, weights).map(Self))
    }

    fn means(&self, query: Query, rules: GivenRules) -> PyResult<Grid<f64>> {
        let rules = parse(rules)?;
        let means = query.run(|search, exec| predict::average(search, &self.0, &rules, exec))?;
        Ok(Grid::new(means, rules.len() * self.0.outputs()))
    }

    fn scores(&self, query: Query, rules: GivenRules) -> PyResult<Grid<f64>> {
        let rules = parse(rules)?;
        let pairs = query.run(|search, exec| predict::average_with_spread(search, &self.0, &rules, exec))?;
        Ok(Grid::new(pairs.into_flattened(), 2 * rules.len() * self.0.outputs()))
    }

    fn weighted_scores(&self, ballots: &Ballots, weights: Weights) -> PyResult<Grid<f64>> {
        ballots.count(weights, 2 * self.0.outputs(), |ballot, _, results| {
            for (output, pair) in results.as_chunks_mut().0.iter_mut().enumerate() {
                let mean = self.0.mean(ballot, output);
                *pair = [mean, self.0.spread(ballot, output, mean)];
            }
        })
    }
}
