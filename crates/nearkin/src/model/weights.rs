//! What each training row counts for.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::table::{Label, Labelled, Matcher, Table, Targets};
use crate::text::{listed, quoted};
use crate::{Error, Result, Setting, ensure, message};

/// Weights outside this range, other than 0, would overflow or vanish in a sum.
const RANGE: std::ops::RangeInclusive<f64> = 1e-30..=1e30;

/// What the rows of each class count for.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub enum ClassWeight {
    /// As much in all as those of any other class.
    Balanced,
    /// These weights, which are above 0. A class that is not named has 1.
    Given(BTreeMap<String, f64>),
}

impl FromStr for ClassWeight {
    type Err = Error;

    /// `balanced`, or pairs such as `yes=5,no=1`.
    fn from_str(text: &str) -> Result<Self> {
        let pair = |pair: &str| {
            pair.rsplit_once('=')
                .and_then(|(class, weight)| Some((class.trim().to_owned(), weight.trim().parse().ok()?)))
        };
        let given = text.split(',').map(pair).collect::<Option<_>>().map(Self::Given);
        given
            .or((text == "balanced").then_some(Self::Balanced))
            .ok_or_else(|| Error::Invalid("give balanced, or a weight for each class".into()))
    }
}

impl TryFrom<serde_json::Value> for ClassWeight {
    type Error = Error;

    fn try_from(value: serde_json::Value) -> Result<Self> {
        BTreeMap::deserialize(&value).map(Self::Given).or_else(|_| value.as_str().unwrap_or_default().parse())
    }
}

/// What each row counts for. A row of weight 0 is left out.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged)]
pub enum SampleWeight {
    /// The numbers in this column, which is not part of the distance.
    Column(String),
    /// One number for each row of the table.
    Values(Vec<f64>),
}

impl From<&str> for SampleWeight {
    fn from(column: &str) -> Self {
        Self::Column(column.into())
    }
}

impl SampleWeight {
    pub(super) fn column(&self) -> Option<&String> {
        if let Self::Column(name) = self { Some(name) } else { None }
    }

    /// The weight of each row of `table`.
    pub(super) fn read(&self, table: &Table) -> Result<Vec<f64>> {
        let weights = match self {
            Self::Column(name) => table.numbers(name)?,
            Self::Values(values) => values.clone(),
        };
        ensure!(weights.len() == table.rows(), "there are {} weights for {} rows", weights.len(), table.rows());
        if let Some(row) = weights.iter().position(|&weight| weight != 0.0 && !RANGE.contains(&weight)) {
            let cause = format!("the weight is {}, but it must be 0, or from 1e-30 to 1e30", weights[row]);
            return Err(table.origin().error(Some(row), self.column().map(String::as_str), cause));
        }
        ensure!(weights.iter().any(|&weight| weight > 0.0), "every weight is zero");
        Ok(weights)
    }
}

/// The weights of a model's rows, and how to weigh later ones.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct RowWeights {
    /// The column of the sample weights.
    pub column: Option<String>,
    /// By the name of the class.
    of_classes: BTreeMap<String, f64>,
    /// The product of both. Absent if there are neither.
    #[serde(skip)]
    pub of_rows: Option<Vec<f64>>,
}

impl RowWeights {
    /// `samples` has one weight for each row of the table that `labelled` was taken from.
    pub fn new(
        column: Option<String>,
        samples: Option<Vec<f64>>,
        by_class: Option<&ClassWeight>,
        labelled: &Labelled,
        classes: &[Label],
    ) -> Result<Self> {
        let samples = samples.map(|samples| of_labelled(samples, labelled));
        let of_classes =
            by_class.map(|given| class_weights(given, samples.as_deref(), &labelled.targets, classes)).transpose()?;
        let weights = Self { column, of_classes: of_classes.unwrap_or_default(), of_rows: None };
        let is_weighted = samples.is_some() || by_class.is_some();
        Ok(Self { of_rows: is_weighted.then(|| weights.products(samples, &labelled.targets, classes)), ..weights })
    }

    /// The weights of more rows, unless the model has none. Without the model's column, a row's sample weight is 1.
    pub fn of_later(&self, labelled: &Labelled, classes: &[Label]) -> Result<Option<Vec<f64>>> {
        let column = self.column.as_ref().filter(|name| labelled.table.column(name).is_ok());
        let samples = column.map(|name| SampleWeight::Column(name.clone()).read(&labelled.table)).transpose()?;
        // Such a row has no say, but keeps its place among the ids.
        let samples = samples.map(|samples| samples.into_iter().map(|weight| weight.max(*RANGE.start())).collect());
        Ok(self.of_rows.as_ref().map(|_| self.products(samples, &labelled.targets, classes)))
    }

    fn products(&self, samples: Option<Vec<f64>>, targets: &Targets, classes: &[Label]) -> Vec<f64> {
        let mut weights = samples.unwrap_or_else(|| vec![1.0; targets.len()]);
        if let Targets::Classes(codes) = targets {
            let factors: Vec<f64> =
                classes.iter().map(|class| self.of_classes.get(&class.to_string()).copied().unwrap_or(1.0)).collect();
            weights
                .iter_mut()
                .zip(codes)
                .for_each(|(weight, &code)| *weight *= factors.get(code as usize).unwrap_or(&1.0));
        }
        weights
    }
}

fn of_labelled(samples: Vec<f64>, labelled: &Labelled) -> Vec<f64> {
    let kept = samples.into_iter().enumerate().filter(|(row, _)| labelled.skipped.binary_search(row).is_err());
    kept.map(|(_, weight)| weight).collect()
}

fn class_weights(
    given: &ClassWeight,
    samples: Option<&[f64]>,
    targets: &Targets,
    classes: &[Label],
) -> Result<BTreeMap<String, f64>> {
    let Targets::Classes(codes) = targets else {
        return Err(message![Setting::named("class_weight"), " needs classes, but the task is regression"].into());
    };
    let names: Vec<String> = classes.iter().map(Label::to_string).collect();
    let ClassWeight::Given(given) = given else {
        let mut totals = vec![0.0; classes.len()];
        codes
            .iter()
            .enumerate()
            .for_each(|(row, &code)| totals[code as usize] += samples.map_or(1.0, |samples| samples[row]));
        let mean = totals.iter().sum::<f64>() / totals.len() as f64;
        return Ok(names.into_iter().zip(totals.into_iter().map(|total| mean / total)).collect());
    };
    let matcher = Matcher::new(names.iter().map(String::as_str));
    let known = |(class, &weight): (&String, &f64)| {
        ensure!(RANGE.contains(&weight), "the weight of class {} is {weight}, but it must be above 0", quoted(class));
        let unknown = || {
            Error::Invalid(format!(
                "there is no class {} to weigh; the classes are {}",
                quoted(class),
                listed(names.iter())
            ))
        };
        Ok((names[matcher.find_category(class).ok_or_else(unknown)?].clone(), weight))
    };
    given.iter().map(known).collect()
}
