//! An index in the file format.

use std::path::Path;

use super::Index;
use super::approximate::Approximate;
use super::ids::Directory;
use crate::collect::Groups;
use crate::metric::Space;
use crate::store::{Kind, Reader, Writer};
use crate::{Error, Exec, Result, ensure};

/// A smaller file is simply read, and so is verified whole.
const MAPPED_FROM_BYTES: usize = 32 << 20;

impl Index {
    /// Saves the index. On any failure, whatever was at `path` stays whole.
    pub fn save(&self, path: &Path) -> Result<()> {
        let mut writer = Writer::new(Kind::Index);
        self.write(&mut writer)?;
        writer.save(path)
    }

    /// Opens a saved index, as [`open`](Self::open) does.
    pub fn load(path: &Path, exec: &Exec) -> Result<Self> {
        Self::open(&Reader::open(path)?, exec)
    }

    /// Opens the index that a file holds. A large or compact one is mapped and not read, and each part of it is verified
    /// when a search first needs it. Its file may be replaced or deleted meanwhile, but not changed in place.
    pub fn open(reader: &Reader, exec: &Exec) -> Result<Self> {
        reader.expect(Kind::Index)?;
        let is_compact = Approximate::read_options(reader)?.is_some_and(|options| options.compact);
        Self::read_checked(reader, is_compact || reader.len() >= MAPPED_FROM_BYTES, exec)
    }

    /// Adds the index to a file, under names that start with `index.`.
    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) -> Result<()> {
        let exec = Exec::default();
        if self.removed == 0 {
            return self.write_parts(writer, &exec);
        }
        let (cleaned, mut parts) = (self.without_removed(&exec)?, Writer::new(Kind::Index));
        cleaned.write_parts(&mut parts, &exec)?;
        writer.absorb(parts);
        Ok(())
    }

    /// Reads and verifies all that [`write`](Self::write) added.
    pub fn read(reader: &Reader, exec: &Exec) -> Result<Self> {
        Self::read_checked(reader, false, exec)
    }

    fn write_parts<'a>(&'a self, writer: &mut Writer<'a>, exec: &Exec) -> Result<()> {
        writer.entry("index.notes", &self.notes);
        self.space.write(writer, exec)?;
        if let Some(point_of_row) = self.groups.point_of_each_row() {
            writer.array("index.point-of-row", point_of_row);
        }
        self.ids.iter().for_each(|ids| ids.write(writer));
        self.approximate.iter().try_for_each(|approximate| approximate.write(writer, exec))
    }

    fn read_checked(reader: &Reader, map: bool, exec: &Exec) -> Result<Self> {
        Self::read_parts(reader, map, exec).map_err(|error| match error {
            Error::Invalid(_) | Error::Cell { .. } => reader.damaged(error),
            _ => error,
        })
    }

    fn read_parts(reader: &Reader, map: bool, exec: &Exec) -> Result<Self> {
        let options = Approximate::read_options(reader)?;
        let space = Space::read(reader, map.then(|| options.is_some_and(|options| options.compact)), exec)?;
        let groups = match reader.has("index.point-of-row") {
            true => Groups::from_points(reader.array("index.point-of-row")?, space.len())?,
            false => Groups::distinct(space.len()),
        };
        let ids = Directory::read(reader)?;
        ensure!(ids.as_ref().is_none_or(|ids| ids.ids.len() == groups.rows()), "the ids do not match the rows");
        let approximate = options.map(|_| Approximate::read(reader, map, &space, exec)).transpose()?;
        let mut index = Self { ids, approximate, notes: reader.entry("index.notes")?, ..Self::of_parts(space, groups) };
        index.spill_if_compact()?;
        Ok(index)
    }
}
