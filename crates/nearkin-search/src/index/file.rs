//! An index in the file format.

use std::path::Path;

use super::Index;
use super::ids::Directory;
use crate::collect::Groups;
use crate::ivf::Approximate;
use crate::metric::{Residence, Space};
use crate::store::{Kind, Reader, Writer};
use crate::{Exec, Result, ensure};

/// A smaller file is simply read, and so is verified whole.
const MAPPED_FROM_BYTES: usize = 32 << 20;

impl Index {
    /// Saves the index. On any failure, whatever was at `path` stays whole.
    pub fn save(&self, path: &Path) -> Result<()> {
        self.written(|writer| writer.save(path))
    }

    /// The bytes that [`save`](Self::save) would write.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.written(|writer| Ok(writer.to_bytes()))
    }

    /// Opens a saved index. A large or compact one is mapped and not read, and each part of it is verified when a search
    /// first needs it. Its file may be replaced or deleted meanwhile, but not changed in place.
    pub fn load(path: &Path, exec: &Exec) -> Result<Self> {
        Self::from_reader(&Reader::open(path)?, exec)
    }

    /// As [`load`](Self::load), from a file that is already open or from bytes.
    pub fn from_reader(reader: &Reader, exec: &Exec) -> Result<Self> {
        reader.expect(Kind::Index)?;
        let residence = match Approximate::read_options(reader)? {
            Some(options) if options.compact => Residence::File,
            _ if reader.len() >= MAPPED_FROM_BYTES => Residence::Mapped,
            _ => Residence::Memory,
        };
        Self::read(reader, residence, exec).map_err(|error| reader.blame(error))
    }

    fn written<T>(&self, finish: impl FnOnce(&Writer) -> Result<T>) -> Result<T> {
        // Only an index with a mask of live points still holds anything of its removed rows.
        let cleaned = self.live.as_ref().map(|_| self.without_removed(&Exec::default())).transpose()?;
        let mut writer = Writer::new(Kind::Index);
        cleaned.as_ref().unwrap_or(self).write(&mut writer)?;
        finish(&writer)
    }

    /// Adds all that the index holds to a file, under names that start with `index.`.
    #[doc(hidden)]
    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) -> Result<()> {
        let exec = &Exec::default();
        writer.entry("index.notes", &self.notes);
        self.space.write(writer, exec)?;
        if let Some(point_of_row) = self.groups.point_of_each_row() {
            writer.array("index.point-of-row", point_of_row);
        }
        self.ids.iter().for_each(|ids| ids.write(writer));
        self.approximate.iter().try_for_each(|approximate| approximate.write(writer, exec))
    }

    #[doc(hidden)]
    pub fn read(reader: &Reader, residence: Residence, exec: &Exec) -> Result<Self> {
        let space = Space::read(reader, residence, exec)?;
        let groups = match reader.has("index.point-of-row") {
            true => Groups::from_points(reader.array("index.point-of-row")?, space.len())?,
            false => Groups::distinct(space.len()),
        };
        let ids = Directory::read(reader)?;
        ensure!(ids.as_ref().is_none_or(|ids| ids.ids.len() == groups.rows()), "the ids do not match the rows");
        let approximate = Approximate::read(reader, residence != Residence::Memory, &space, exec)?;
        let mut index = Self { ids, approximate, notes: reader.entry("index.notes")?, ..Self::of_parts(space, groups) };
        index.spill_if_compact()?;
        Ok(index)
    }
}
