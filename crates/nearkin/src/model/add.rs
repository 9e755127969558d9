//! Adding labelled rows to a fitted model.

use std::collections::HashMap;

use super::{Method, Model, RowNames};
use crate::encode::Cells;
use crate::select::Predictor;
use crate::table::{Label, Table, Targets, Unseen};
use crate::text::quoted;
use crate::{Exec, Result};

impl Model {
    /// Adds labelled rows, which may have new classes, without fitting again: the scaling, the learned distance and the
    /// other settings stay as they are. The summary's scores still describe the model before.
    ///
    /// Returns the categories that the training data did not have. Those cells get a neutral value, as a query's would.
    pub fn add_rows(&mut self, table: &Table, exec: &Exec) -> Result<Unseen> {
        let schema = self.schema.with_classes_of(table)?;
        let labelled = schema.labelled(table)?;
        let ids = schema.ids(&labelled.table)?;
        if let (RowNames::Ids(_), Some(column), None) = (&self.names, schema.id(), &ids) {
            let cause =
                format!("the model's rows are known by {}, so new rows need that column too", quoted(&column.name));
            return Err(table.origin().error(None, None, cause));
        }
        let (added, unseen) = Cells::read(&schema, &labelled.table, exec)?;
        let mut targets = self.targets_among(schema.classes());
        targets.append(labelled.targets);
        self.take_in(&added, &targets, schema.classes().len(), exec)
            .map_err(|error| self.locate_in_coordinates(error, &labelled.table, 0))?;

        if let RowNames::Ids(known) = &mut self.names {
            known.extend(ids.into_iter().flatten());
        }
        self.novelty.admit(&added);
        self.summary.rows = targets.len();
        self.summary.classes = self.summary.classes.map(|_| schema.classes().len());
        (self.schema, self.targets) = (schema, targets);
        Ok(unseen)
    }

    /// The model's targets, with each class numbered by its place among `classes`.
    fn targets_among(&self, classes: &[Label]) -> Targets {
        match &self.targets {
            Targets::Classes(codes) if classes != self.classes() => {
                let places: HashMap<String, u32> = classes.iter().map(Label::to_string).zip(0..).collect();
                let renumbered: Vec<u32> = self.classes().iter().map(|class| places[&class.to_string()]).collect();
                Targets::Classes(codes.iter().map(|&code| renumbered[code as usize]).collect())
            }
            targets => targets.clone(),
        }
    }

    /// Extends the cells and the predictor, or on a failure neither.
    fn take_in(&mut self, added: &Cells, targets: &Targets, classes: usize, exec: &Exec) -> Result<()> {
        let (points, method) = (self.mapping.apply_to_all(added, exec)?, self.decision.method);
        self.mapping.metric.check(points.view(), exec)?;
        // An index that stands in for the cells cannot show which were missing.
        if method == Method::Knn && (self.cells.is_some() || !added.has_missing) {
            self.predictor.add(points.view(), targets, classes, exec)?;
            return self.cells.iter_mut().try_for_each(|cells| cells.append(added, &exec.uninterrupted()));
        }
        let mut cells = self.training_cells(0..self.summary.rows)?;
        cells.append(added, exec)?;
        let points = self.mapping.apply_to_all(&cells, exec)?;
        let predictor = Predictor::new(points, &self.mapping.metric, targets, classes, method, exec)?;
        self.predictor = predictor.approximate(self.summary.recall, self.summary.seed, exec)?;
        self.cells = Some(cells);
        Ok(())
    }
}
