//! An index in the file format.

use std::path::Path;

use super::{Ids, Index};
use crate::collect::Groups;
use crate::store::{Kind, Reader, Writer};
use crate::{Error, Exec, Metric, Result, ensure};

impl Index {
    /// Saves the index. On any failure, whatever was at `path` stays whole.
    pub fn save(&self, path: &Path) -> Result<()> {
        let mut writer = Writer::new(Kind::Index);
        self.write(&mut writer)?;
        writer.save(path)
    }

    /// Opens a saved index.
    pub fn load(path: &Path, exec: &Exec) -> Result<Self> {
        let reader = Reader::open(path)?;
        reader.expect(Kind::Index)?;
        Self::read(&reader, exec)
    }

    /// Adds the index to a file, under names that start with `index.`.
    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) -> Result<()> {
        writer.entry("index.metric", self.metric());
        writer.entry("index.notes", &self.notes);
        writer.matrix("index.points", self.space.points());
        if let Some(point_of_row) = self.groups.point_of_each_row() {
            writer.array("index.point-of-row", point_of_row);
        }
        self.ids.iter().for_each(|ids| ids.write(writer));
        Ok(())
    }

    /// Reads what [`write`](Self::write) added.
    pub fn read(reader: &Reader, exec: &Exec) -> Result<Self> {
        Self::read_parts(reader, exec).map_err(|error| match error {
            Error::Invalid(_) | Error::Cell { .. } => reader.damaged(error),
            _ => error,
        })
    }

    fn read_parts(reader: &Reader, exec: &Exec) -> Result<Self> {
        let (metric, points): (Metric, _) = (reader.entry("index.metric")?, reader.matrix("index.points")?);
        ensure!(points.rows() > 0, "the index has no rows");
        metric.check(points.view(), exec)?;
        let groups = match reader.has("index.point-of-row") {
            true => Groups::from_points(reader.array("index.point-of-row")?, points.rows())?,
            false => Groups::distinct(points.rows()),
        };
        let index = Self { notes: reader.entry("index.notes")?, ..Self::of_points(points, groups, metric, exec)? };
        match Ids::read(reader)? {
            Some(ids) => index.with_ids(ids),
            None => Ok(index),
        }
    }
}
