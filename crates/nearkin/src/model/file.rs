//! A model in the file format.

use std::path::Path;

use super::{Model, RowNames, Summary};
use crate::encode::{CellKind, Cells, UNSEEN};
use crate::select::{Decision, Mapping, Method, Predictor};
use crate::store::{self, Destination, Reader, Writer};
use crate::table::{Schema, Targets, Task};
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
        writer.entry("model.schema", &self.schema);
        writer.entry("model.mapping", &self.mapping);
        writer.entry("model.decision", &self.decision);
        writer.entry("model.calibration", &self.calibration);
        writer.entry("model.novelty", &self.novelty);
        writer.entry("model.summary", &self.summary);
        writer.entry("model.notes", &self.notes);
        writer.entry("model.names", &self.names);
        match &self.targets {
            Targets::Classes(codes) => writer.array("model.targets", &codes[..]),
            Targets::Values(values) => writer.array("model.targets", &values[..]),
        }
        self.cells.iter().for_each(|cells| writer.matrix("model.cells", cells.view()));
        // An exact index is quicker to build again than to read.
        if self.cells.is_none() || self.summary.recall.is_some() {
            self.predictor.index().write(&mut writer, exec)?;
        }
        Ok(writer)
    }

    /// Opens a saved model.
    pub fn load(path: &Path, exec: &Exec) -> Result<Self> {
        Self::from_reader(&Reader::open(path)?, exec)
    }

    /// As [`load`](Self::load), from a file that is already open or from bytes.
    pub fn from_reader(reader: &Reader, exec: &Exec) -> Result<Self> {
        reader.expect(store::Kind::Model)?;
        Self::read(&reader.using(exec), &exec.silent()).map_err(|error| reader.blame(error))
    }

    fn read(reader: &Reader, exec: &Exec) -> Result<Self> {
        let (schema, mapping): (Schema, Mapping) = (reader.entry("model.schema")?, reader.entry("model.mapping")?);
        let (decision, names): (Decision, RowNames) = (reader.entry("model.decision")?, reader.entry("model.names")?);
        let summary: Summary = reader.entry("model.summary")?;
        schema.validate()?;
        let (targets, classes) = read_targets(reader, &schema)?;
        let cells =
            reader.has("model.cells").then(|| Cells::new(reader.matrix("model.cells")?.into(), exec)).transpose()?;
        let index = (cells.is_none() || summary.recall.is_some()).then(|| Index::read(reader, exec)).transpose()?;
        let columns = cells.as_ref().map(|cells| cells.matrix.columns()).or(index.as_ref().map(Index::columns));
        let (kinds, rows) = (checked_kinds(&schema, &mapping, columns.unwrap_or(0))?, targets.len());
        ensure!(
            rows > 0 && rows.saturating_mul(mapping.outputs()) <= MOST_COORDINATES,
            "the rows are too few or too many"
        );
        let predictor = match (&cells, index) {
            (_, Some(index)) => {
                let is_whole = index.rows() == rows && index.ids().is_none() && decision.method == Method::Knn;
                ensure!(
                    is_whole && mapping.outputs() == index.columns() && *index.metric() == mapping.metric,
                    "the index is not that of the model"
                );
                ensure!(
                    cells.is_some() || kinds.iter().all(|&kind| kind == CellKind::Number),
                    "the categories are absent"
                );
                cells.iter().try_for_each(|cells| check_cells(cells, &kinds, rows))?;
                Predictor::on(index, &targets, classes)?
            }
            (Some(cells), None) => {
                check_cells(cells, &kinds, rows)?;
                Predictor::new(
                    mapping.apply_to_all(cells, exec)?,
                    &mapping.metric,
                    &targets,
                    classes,
                    decision.method,
                    exec,
                )?
            }
            (None, None) => unreachable!("the index is read if there are no cells"),
        };
        ensure!(summary.rows == rows && names.fit(rows), "the numbers of rows disagree");
        ensure!(decision.k >= 1 && (decision.k <= rows || decision.method == Method::Centroid), "k is out of range");
        ensure!(decision.ridge.is_none_or(|ridge| ridge > 0.0), "the ridge penalty is out of range");
        let (calibration, novelty, notes) =
            (reader.entry("model.calibration")?, reader.entry("model.novelty")?, reader.entry("model.notes")?);
        Ok(Self { schema, cells, targets, names, mapping, decision, predictor, calibration, novelty, summary, notes })
    }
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
    Ok((targets, target.classes.len()))
}

/// The kinds of the columns, once it is known that there are as many as the stored rows have.
fn checked_kinds(schema: &Schema, mapping: &Mapping, columns: usize) -> Result<Vec<CellKind>> {
    let described = schema.features().try_fold(0usize, |sum, field| sum.checked_add(field.role.width()));
    ensure!(described == Some(columns) && columns <= 1 << 24, "the rows do not have the described columns");
    let kinds = CellKind::of(schema);
    mapping.validate(&kinds)?;
    Ok(kinds)
}

fn check_cells(cells: &Cells, kinds: &[CellKind], rows: usize) -> Result<()> {
    ensure!(cells.rows() == rows, "there are {} rows for {rows} targets", cells.rows());
    let is_sound = |(&cell, kind): (&f64, &CellKind)| match *kind {
        CellKind::Number => true,
        CellKind::Category { levels } => cell.is_nan() || cell == UNSEEN || (0.0..levels as f64).contains(&cell),
    };
    let mut row = vec![0.0; kinds.len()];
    for position in (0..cells.rows()).filter(|_| kinds.iter().any(|&kind| kind != CellKind::Number)) {
        cells.view().read_row(position, &mut row);
        ensure!(row.iter().zip(kinds).all(is_sound), "row {position} has an unknown category");
    }
    Ok(())
}
