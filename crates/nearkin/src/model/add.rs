//! Adding labelled rows to a fitted model.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Method, Model, RowNames, TrainingRows};
use crate::encode::Cells;
use crate::select::{Calibrator, Member, Predictor};
use crate::table::{Label, Table, Targets, Unseen};
use crate::text::quoted;
use crate::{Exec, Result};

impl Model {
    /// Adds labelled rows, which may have new classes, without fitting again: the scaling, the learned distance and the
    /// other settings stay as they are. The summary's scores still describe the model before. A failure or an interrupt
    /// changes nothing.
    ///
    /// Returns the categories that the training data did not have. Those cells get a neutral value, as a query's would.
    pub fn add_rows(&mut self, table: &Table, exec: &Exec) -> Result<Unseen> {
        let schema = self.schema.with_classes_of(table)?;
        let (labelled, classes) = (schema.labelled(table)?, schema.classes());
        let (ids, codes) = (schema.ids(&labelled.table)?, self.codes_among(classes));
        let mut rows = TrainingRows::clone(&self.rows);
        match (&mut rows.names, schema.id(), ids) {
            (RowNames::Ids(known), _, Some(ids)) => known.extend(ids),
            (RowNames::Ids(_), Some(column), None) => {
                let cause =
                    format!("the model's rows are known by {}, so new rows need that column too", quoted(&column.name));
                return Err(table.origin().error(None, None, cause));
            }
            _ => {}
        }
        let (added, unseen) = Cells::read(&schema, &labelled.table, exec)?;
        let weights = rows.weights.of_later(&labelled, classes)?;
        rows.weights.of_rows.iter_mut().zip(weights).for_each(|(known, more)| known.extend(more));
        rows.texts.iter_mut().zip(schema.texts(&labelled.table)?).for_each(|(known, more)| known.extend(more));
        if let Targets::Classes(known) = &mut rows.targets {
            known.iter_mut().for_each(|code| *code = codes[*code as usize]);
        }
        rows.targets.append(labelled.targets);
        // An index that stands in for the cells cannot show which were missing.
        if rows.cells.is_none() && added.has_missing {
            rows.cells = Some(self.training_cells(0..self.summary.rows)?);
        }
        rows.cells.iter_mut().try_for_each(|cells| cells.append(&added, exec))?;
        let members = self.members(exec)?.iter().map(|member| grown(member, &added, &rows, classes.len(), exec));
        let members = members
            .collect::<Result<Vec<_>>>()
            .map_err(|error| self.locate_in_coordinates(error, &labelled.table, 0))?;

        // Nothing can fail from here on.
        self.calibrator = Calibrator::new(self.calibrator.tempering, rows.labelling(classes.len())).into();
        Arc::make_mut(&mut self.conformal).renumber(&codes);
        Arc::make_mut(&mut self.novelty).admit(&added);
        let summary = Arc::make_mut(&mut self.summary);
        (summary.rows, summary.classes) = (rows.targets.len(), summary.classes.map(|_| classes.len()));
        (self.schema, self.rows, self.members) = (schema.into(), rows.into(), Arc::new(members.into()));
        Ok(unseen)
    }

    /// The place of each of the model's classes among `classes`.
    fn codes_among(&self, classes: &[Label]) -> Vec<u32> {
        let places: HashMap<String, u32> = classes.iter().map(Label::to_string).zip(0..).collect();
        self.classes().iter().map(|class| places[&class.to_string()]).collect()
    }
}

/// `rows` end with the `added` ones.
fn grown(member: &Member, added: &Cells, rows: &TrainingRows, classes: usize, exec: &Exec) -> Result<Member> {
    let (mapping, points) = (&member.mapping, member.mapping.apply_to_all(added, exec)?);
    mapping.metric.check(points.view(), exec)?;
    let predictor = match (member.terms[0].decision.method, &rows.cells) {
        (method @ Method::Centroid, Some(cells)) => {
            Predictor::new(mapping.apply_to_all(cells, exec)?, &mapping.metric, rows.labelling(classes), method, exec)?
        }
        _ => {
            let mut index = member.predictor.index().clone();
            index.add(points.view(), None, exec)?;
            Predictor::on(index, rows.labelling(classes))?
        }
    };
    Ok(Member { predictor: predictor.into(), ..member.clone() })
}
