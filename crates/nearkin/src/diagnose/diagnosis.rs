//! A fit, with every figure of its report.

use serde::Serialize;

use super::{AbsoluteErrors, Floor, Geometry, LearningPoint, Regions, Stage, Suspects, association, curves, geometry};
use crate::model::{ColumnShare, CurvePoint, Learn, Study, Summary};
use crate::select::{Method, Predictor};
use crate::table::{Label, Table};
use crate::{Exec, FitOptions, Model, Result, random};

const MOST_RESIDUALS: usize = 2000;

/// A fit, and everything that a report says about it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// What the fit chose and scored.
    pub summary: Summary,
    /// The classes, sorted. Empty for a regression.
    pub classes: Vec<Label>,
    /// The training rows of each.
    pub class_rows: Vec<usize>,
    /// The columns that are part of the distance.
    pub used_columns: Vec<String>,
    /// The column that names the rows.
    pub id_column: Option<String>,
    /// The errors against k, with equal votes. Like all errors, empty if the rows are too few to hold any out.
    pub error_curve: Vec<CurvePoint>,
    /// The error after each ingredient of the model is added.
    pub stages: Vec<Stage>,
    /// The error against the number of training rows.
    pub learning_curve: Vec<LearningPoint>,
    /// An estimated range for the least share of mistakes that any classifier could have.
    pub bayes_error: Option<(f64, f64)>,
    /// What that range rests on, or its like for a regression.
    pub floor: Option<Floor>,
    /// For a regression, how large the errors are.
    pub absolute_errors: Option<AbsoluteErrors>,
    /// For a regression, the true and the predicted value of some held-out rows.
    #[serde(skip)]
    pub residuals: Vec<[f64; 2]>,
    /// Each column's share of the learned distance; or with none learned, how much of the target it explains alone.
    pub importance: Vec<ColumnShare>,
    /// The shape of the rows before anything is learned.
    #[serde(flatten)]
    pub geometry: Option<Geometry>,
    /// Their shape under the learned distance, if there is one.
    pub learned_geometry: Option<Geometry>,
    /// The predictions over a plane.
    #[serde(skip)]
    pub regions: Option<Regions>,
    /// Rows that deserve a second look.
    #[serde(flatten)]
    pub suspects: Suspects,
}

impl Diagnosis {
    /// Fits a model as [`Model::fit`] does, and examines it.
    pub fn new(table: &Table, options: &FitOptions, exec: &Exec) -> Result<Self> {
        Model::fit_then(table, options, exec, |study| Self::of(study, options, exec)).map(|(_, diagnosis)| diagnosis)
    }

    fn of(study: &Study, options: &FitOptions, progress: &Exec) -> Result<Self> {
        let (&Study { model, problem, .. }, exec) = (study, &progress.silent());
        let (summary, rows) = (model.summary(), study.rows);
        progress.begin("diagnosing", 4);
        let rebuilt =
            (summary.method != Method::Knn).then(|| problem.predictor(study.model.mapping(), Method::Knn, rows, exec));
        let rebuilt: Option<Predictor> = rebuilt.transpose()?;
        let neighbors = rebuilt.as_ref().unwrap_or(study.model.predictor());

        let errors = curves::Errors::measure(study, neighbors, exec)?;
        progress.advance(1);
        let scale = geometry::plain_scale(options.scale, Some(summary.scale), problem.kinds.len());
        let cloud = geometry::Cloud::plain(problem.cells, problem.kinds, rows.len(), scale, summary.seed, exec)?;
        let learned = (summary.learn != Learn::None).then(|| {
            geometry::Cloud::new(problem.cells, study.model.mapping().clone(), rows.len(), summary.seed, exec)
        });
        progress.advance(1);
        let suspects = Suspects::find(study, neighbors, &cloud, exec)?;
        progress.advance(1);
        let usual_k = summary.k.or(errors.best_k()).unwrap_or(1);
        let outcomes = random::sample(study.held_out, MOST_RESIDUALS, summary.seed);
        let residuals = outcomes.iter().filter(|_| !problem.search_space.classify);
        let mut class_rows = vec![0; model.classes().len()];
        if problem.search_space.classify {
            rows.iter().for_each(|&row| class_rows[problem.targets.get(row) as usize] += 1);
        }
        Ok(Self {
            summary: summary.clone(),
            classes: model.classes().to_vec(),
            class_rows,
            used_columns: model.schema().features().map(|field| field.name.clone()).collect(),
            id_column: model.schema().id().map(|field| field.name.clone()),
            bayes_error: errors.floor.filter(|_| problem.search_space.classify).map(|floor| (floor.low, floor.high)),
            floor: errors.floor,
            error_curve: errors.against_k,
            stages: errors.stages,
            learning_curve: errors.against_rows,
            absolute_errors: AbsoluteErrors::new(study),
            residuals: residuals.map(|outcome| [problem.targets.get(outcome.row), outcome.prediction]).collect(),
            importance: if summary.importance.is_empty() {
                association::with_target(study)
            } else {
                summary.importance.clone()
            },
            geometry: cloud.geometry(exec)?,
            learned_geometry: learned.transpose()?.map(|cloud| cloud.geometry(exec)).transpose()?.flatten(),
            regions: Regions::new(study, neighbors, usual_k, exec)?,
            suspects,
        })
    }
}
