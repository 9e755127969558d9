//! Predicting by an average over distances and decisions.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Calibrator, Decision, Distance, Forecast, Mapping, Predictor, Wanted};
use crate::encode::Cells;
use crate::{Exec, Result};

/// A decision, and its share of the whole average.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Term {
    pub decision: Decision,
    pub share: f64,
}

/// One distance of an average.
#[derive(Clone)]
pub(crate) struct Ingredient {
    /// Its position among the finalists.
    pub trial: usize,
    pub distance: Distance,
    pub replica: usize,
    /// The largest share first.
    pub terms: Vec<Term>,
}

/// The training rows under one distance, and the decisions that one search of them serves.
#[derive(Clone)]
pub(crate) struct Member {
    pub mapping: Arc<Mapping>,
    pub predictor: Arc<Predictor>,
    pub terms: Vec<Term>,
}

impl Member {
    pub fn decisions(&self) -> Vec<Decision> {
        self.terms.iter().map(|term| term.decision).collect()
    }
}

/// The forecast of each of these rows. The shares of the members add up to 1.
pub(crate) fn average(
    members: &[Member],
    (cells, rows): (&Cells, &[u32]),
    wanted: Wanted,
    calibrator: &Calibrator,
    exec: &Exec,
) -> Result<Vec<Forecast>> {
    let mut forecasts = vec![Forecast::default(); rows.len()];
    for (position, member) in members.iter().enumerate() {
        let queries = member.mapping.apply(cells, rows, exec)?;
        member.predictor.decide(
            queries.view(),
            &member.decisions(),
            &mut forecasts,
            exec,
            |forecast, _, at, prediction| {
                forecast.add(member.terms[at].share, prediction, wanted);
                if (position + 1, at + 1) == (members.len(), member.terms.len()) {
                    if (position, at) != (0, 0) {
                        forecast.total();
                    }
                    if wanted.probabilities {
                        calibrator.apply(forecast);
                    }
                }
            },
        )?;
    }
    Ok(forecasts)
}
