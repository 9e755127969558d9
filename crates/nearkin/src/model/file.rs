//! A model in the file format.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use nearkin_search::with_values;

use super::{ConformalScores, Model, Recipe, RowWeights, Summary, TrainingRows};
use crate::encode::{CellKind, Cells, UNSEEN};
use crate::select::{Calibrator, Method, Predictor, Tempering, Term};
use crate::store::{self, Destination, Reader, Writer};
use crate::table::{Role, Schema, Targets, Task};
use crate::{Error, Exec, Index, Result, ensure};

/// Indexing a loaded model takes no more coordinates than this, however small its file.
const MOST_COORDINATES: usize = 1 << 36;

impl Model {
    /// Saves the model, which includes the used columns of its training rows. On any failure, whatever was at `path` stays
    /// whole.
    pub fn save(&self, path: &Path) -> Result<()> {
        self.save_with(path, &Exec::default())
    }

    /// As [`save`](Self::save), with these threads and this interrupt.
    pub fn save_with<'a>(&self, destination: impl Into<Destination<'a>>, exec: &Exec) -> Result<()> {
        self.writer(exec)?.save(destination, exec)
    }

    /// The bytes that [`save`](Self::save) would write.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let exec = &Exec::default();
        self.writer(exec)?.to_bytes(exec)
    }

    fn writer(&self, exec: &Exec) -> Result<Writer<'_>> {
        let mut writer = Writer::new(store::Kind::Model);
        let TrainingRows { cells, texts, targets, weights, names } = &*self.rows;
        writer.entry("model.schema", self.schema());
        writer.entry("model.members", &&self.recipes[..]);
        writer.entry("model.tempering", &self.calibrator.tempering);
        self.conformal.write(&mut writer);
        writer.entry("model.novelty", &*self.novelty);
        writer.entry("model.summary", self.summary());
        writer.entry("model.notes", &self.notes);
        writer.entry("model.names", names);
        writer.entry("model.texts", texts);
        if let Some(of_rows) = &weights.of_rows {
            writer.entry("model.weighing", weights);
            writer.array("model.weights", &of_rows[..]);
        }
        match targets {
            Targets::Classes(codes) => writer.array("model.targets", &codes[..]),
            Targets::Values(values) => writer.array("model.targets", &values[..]),
        }
        cells.iter().for_each(|cells| writer.matrix("model.cells", cells.view()));
        // An exact index is quick to build again, and would make the file several times as large.
        if cells.is_none() || self.summary.recall.is_some() {
            self.predictor().index().write(&mut writer, exec)?;
        }
        Ok(writer)
    }

    /// Opens and verifies a saved model. Its rows are indexed by its first prediction, or by [`prepare`](Self::prepare).
    pub fn load(path: &Path, exec: &Exec) -> Result<Self> {
        Self::from_reader(&Reader::open(path)?, exec)
    }

    /// As [`load`](Self::load), from a file that is already open or from bytes.
    pub fn from_reader(reader: &Reader, exec: &Exec) -> Result<Self> {
        reader.expect(store::Kind::Model)?;
        Self::read(&reader.using(exec), &exec.silent()).map_err(|error| reader.blame(error))
    }

    fn read(reader: &Reader, exec: &Exec) -> Result<Self> {
        let (schema, summary): (Schema, Summary) = (reader.entry("model.schema")?, reader.entry("model.summary")?);
        schema.validate()?;
        let (targets, classes) = read_targets(reader, &schema)?;
        let cells =
            reader.has("model.cells").then(|| Cells::new(reader.matrix("model.cells")?.into(), exec)).transpose()?;
        let index = (cells.is_none() || summary.recall.is_some()).then(|| Index::read(reader, exec)).transpose()?;
        let columns = cells.as_ref().map(|cells| cells.matrix.columns()).or(index.as_ref().map(Index::columns));
        let kinds = checked_kinds(&schema, columns.unwrap_or(0))?;
        ensure!(cells.is_some() || kinds.iter().all(|&kind| kind == CellKind::Number), "the categories are absent");
        cells.iter().try_for_each(|cells| check_cells(cells, &kinds, targets.len()))?;

        let (stored, tempering, texts) = match reader.entry::<serde::de::IgnoredAny>("model.mapping").is_err() {
            true => (reader.entry("model.members")?, reader.entry("model.tempering")?, reader.entry("model.texts")?),
            // Format version 1.
            false => {
                let terms = vec![Term { decision: reader.entry("model.decision")?, share: 1.0 }];
                (vec![Recipe { mapping: reader.entry("model.mapping")?, terms }], None::<Tempering>, Vec::new())
            }
        };
        let rows = TrainingRows {
            cells,
            texts,
            weights: read_weights(reader, targets.len())?,
            targets,
            names: reader.entry("model.names")?,
        };
        let (count, text_columns) =
            (rows.targets.len(), schema.features().filter(|field| field.role == Role::Text).count());
        let has_texts = rows.texts.len() == text_columns && rows.texts.iter().all(|texts| texts.len() == count);
        ensure!(summary.rows == count && rows.names.fit(count) && has_texts, "the numbers of rows disagree");
        ensure!(
            tempering.is_none_or(|tempering| tempering.is_sound() && classes > 0),
            "the calibration is out of range"
        );
        check_members(&stored, &kinds, count, index.is_some())?;
        let members = match index {
            None => OnceLock::new(),
            Some(index) => {
                let Recipe { mapping, terms } = &stored[0];
                let is_whole = index.rows() == count && terms[0].decision.method == Method::Knn;
                let fits = is_whole && mapping.outputs() == index.columns() && *index.metric() == mapping.metric;
                ensure!(fits, "the index is not that of the model");
                vec![stored[0].with(Predictor::on(index, rows.labelling(classes))?)].into()
            }
        };
        Ok(Self {
            recipes: stored.into(),
            members: members.into(),
            calibrator: Calibrator::new(tempering, rows.labelling(classes)).into(),
            conformal: ConformalScores::read(reader)?.into(),
            novelty: Arc::new(reader.entry("model.novelty")?),
            notes: reader.entry("model.notes")?,
            schema: schema.into(),
            rows: rows.into(),
            summary: summary.into(),
        })
    }
}

fn check_members(members: &[Recipe], kinds: &[CellKind], rows: usize, has_index: bool) -> Result<()> {
    members.iter().try_for_each(|member| member.mapping.validate(kinds))?;
    let outputs: usize = members.iter().map(|member| member.mapping.outputs()).sum();
    ensure!(rows > 0 && rows.saturating_mul(outputs) <= MOST_COORDINATES, "the rows are too few or too many");
    let terms: Vec<&Term> = members.iter().flat_map(|member| &member.terms).collect();
    let is_whole = (terms.iter().map(|term| term.share).sum::<f64>() - 1.0).abs() < 1e-9
        && members.iter().all(|member| !member.terms.is_empty());
    ensure!(is_whole && (members.len() == 1 || !has_index), "the parts of the average do not add up");
    for Term { decision, share } in &terms {
        let is_centroid = decision.method == Method::Centroid && terms.len() == 1;
        ensure!(
            decision.k >= 1 && (decision.k <= rows && decision.method == Method::Knn || is_centroid),
            "k is out of range"
        );
        let mut sizes = [decision.ridge, decision.nugget, decision.sharpness, Some(*share)].into_iter().flatten();
        ensure!(sizes.all(|size| size > 0.0), "a setting is out of range");
    }
    Ok(())
}

fn read_weights(reader: &Reader, rows: usize) -> Result<RowWeights> {
    if !reader.has("model.weights") {
        return Ok(RowWeights::default());
    }
    let (mut weights, of_rows): (RowWeights, Vec<f64>) =
        (reader.entry("model.weighing")?, reader.array("model.weights")?);
    ensure!(
        of_rows.len() == rows && of_rows.iter().all(|weight| (1e-100..1e100).contains(weight)),
        "the weights are out of range"
    );
    weights.of_rows = Some(of_rows);
    Ok(weights)
}

fn read_targets(reader: &Reader, schema: &Schema) -> Result<(Targets, usize)> {
    let target = schema.target().ok_or_else(|| Error::Invalid("the model has no target".into()))?;
    ensure!(target.classes.is_empty() == (target.task == Task::Regress), "the classes do not suit the task");
    let targets = match target.task {
        Task::Classify => Targets::Classes(reader.array("model.targets")?),
        Task::Regress => Targets::Values(reader.array("model.targets")?),
    };
    ensure!(
        !matches!(&targets, Targets::Values(values) if values.iter().any(|value| !value.is_finite())),
        "a target is not finite"
    );
    ensure!(
        !matches!(&targets, Targets::Classes(codes) if codes.iter().any(|&code| code as usize >= target.classes.len())),
        "a class is unknown"
    );
    Ok((targets, target.classes.len()))
}

/// The kinds of the columns, once it is known that there are as many as the stored rows have.
fn checked_kinds(schema: &Schema, columns: usize) -> Result<Vec<CellKind>> {
    let described = schema
        .features()
        .map(|field| field.role.width())
        .chain(schema.derivations().map(|derivation| derivation.width()))
        .try_fold(0, usize::checked_add);
    ensure!(described == Some(columns) && columns <= 1 << 24, "the rows do not have the described columns");
    Ok(CellKind::of(schema))
}

fn check_cells(cells: &Cells, kinds: &[CellKind], rows: usize) -> Result<()> {
    ensure!(cells.rows() == rows, "there are {} rows for {rows} targets", cells.rows());
    for (column, kind) in kinds.iter().enumerate() {
        let CellKind::Category { levels } = *kind else { continue };
        let is_sound = |cell: f64| cell.is_nan() | (cell == UNSEEN) | (cell >= 0.0) & (cell < levels as f64);
        let unsound = with_values!(cells.view().values(), |values| {
            values.chunks_exact(kinds.len()).position(|row| !is_sound(Into::into(row[column])))
        });
        unsound.map_or(Ok(()), |row| Err(Error::Invalid(format!("row {row} has an unknown category"))))?;
    }
    Ok(())
}
