//! An index in the file format.

use std::collections::BTreeMap;
use std::path::Path;

use nearkin_kernels::memory::fallibly;

use super::attributes::AttributeTable;
use super::directory::Directory;
use super::ids::Ids;
use super::version::Index;
use crate::collect::Groups;
use crate::ivf::Approximate;
use crate::metric::{Residence, Space};
use crate::store::{Destination, Kind, Reader, Writer};
use crate::{Exec, Metric, Result, ensure};

/// A smaller file is verified whole on opening.
const PAGED_FROM_BYTES: usize = 32 << 20;

impl Index {
    /// Saves the index. On any failure, whatever was at `path` stays whole.
    pub fn save(&self, path: &Path) -> Result<()> {
        self.save_with(path, &Exec::default())
    }

    /// As [`save`](Self::save), with these threads and this interrupt.
    pub fn save_with<'a>(&self, destination: impl Into<Destination<'a>>, exec: &Exec) -> Result<()> {
        self.written(exec, |writer| writer.save(destination, exec))
    }

    /// The bytes that [`save`](Self::save) would write.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let exec = &Exec::default();
        self.written(exec, |writer| writer.to_bytes(exec))
    }

    /// Opens a saved index. The rows of a large or compact one are read and verified when a search first needs them. So
    /// if its file is overwritten meanwhile, a search gives the old answer or an error.
    pub fn load(path: &Path, exec: &Exec) -> Result<Self> {
        Self::from_reader(&Reader::open(path)?, exec)
    }

    /// As [`load`](Self::load), from a file that is already open or from bytes.
    pub fn from_reader(reader: &Reader, exec: &Exec) -> Result<Self> {
        reader.expect(Kind::Index)?;
        let is_small = reader.len() < PAGED_FROM_BYTES;
        let residence = match Approximate::read_options(reader)? {
            Some(options) if options.compact => Residence::File,
            _ if is_small && !reader.mmap() => Residence::Memory,
            _ => Residence::Paged,
        };
        let mut index = Self::read_as(reader, residence, exec).map_err(|error| reader.blame(error))?;
        if is_small && residence == Residence::Paged {
            index.space.verify(exec)?;
        }
        let foreign = reader.entries().filter(|(name, _)| !name.starts_with("index."));
        index.foreign = foreign.map(|(name, value)| (name.clone(), value.clone())).collect::<BTreeMap<_, _>>().into();
        Ok(index)
    }

    /// Gives `finish` the whole file, to which it may add entries of its own.
    #[doc(hidden)]
    pub fn written<T>(&self, exec: &Exec, finish: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let index = self.without_removed(exec)?;
        let mut writer = Writer::new(Kind::Index);
        index.foreign.iter().for_each(|(name, value)| writer.entry(name, value));
        fallibly(|| index.write(&mut writer, exec).and_then(|()| finish(&mut writer)))
    }

    /// Adds an index that has no removed rows to a file, under names that start with `index.`.
    #[doc(hidden)]
    pub fn write<'a>(&'a self, writer: &mut Writer<'a>, _exec: &Exec) -> Result<()> {
        assert!(self.live_slots.is_none(), "removed rows must not reach a file");
        writer.entry("index.notes", &*self.notes);
        self.space.write(writer);
        writer.entry("index.given-type", &self.given);
        if !self.has_columns {
            writer.entry("index.awaits-columns", &true);
        }
        if let Some(point_of_row) = self.groups.point_of_each_row() {
            writer.array("index.point-of-row", point_of_row);
        }
        if let (positions, skipped @ 1..) = self.groups.positions() {
            writer.array("index.positions", positions);
            writer.entry("index.skipped", &skipped);
        }
        if let Some(ids) = &self.ids {
            ids.write(writer, if ids.has_names() { "index.names" } else { "index.integer-ids" });
        }
        self.attributes.write(writer);
        self.approximate.iter().for_each(|approximate| approximate.write(writer));
        Ok(())
    }

    /// Reads the index inside a model's file, whole. Its rows are known by position, and none has been removed.
    #[doc(hidden)]
    pub fn read(reader: &Reader, exec: &Exec) -> Result<Self> {
        let index = Self::read_as(reader, Residence::Memory, exec)?;
        let is_whole = index.rows() > 0 && index.rows() == index.groups.next_position() as usize;
        ensure!(is_whole && index.ids.is_none() && index.attributes.is_empty(), "the index is not that of a model");
        Ok(index)
    }

    fn read_as(reader: &Reader, residence: Residence, exec: &Exec) -> Result<Self> {
        let reader = &reader.using(exec);
        fallibly(|| {
            let space = Space::read(reader, residence, exec)?;
            let (groups, ids) = (read_groups(reader, space.len())?, read_ids(reader)?);
            ensure!(ids.as_ref().is_none_or(|ids| ids.len() == groups.rows()), "the ids do not match the rows");
            let has_columns = !reader.has("index.awaits-columns");
            ensure!(has_columns || groups.next_position() == 0, "an index with rows has no columns");
            let awaits_rows = matches!(space.metric(), Metric::Gower(gower) if gower.awaits_rows());
            ensure!(!(has_columns && awaits_rows), "the gower metric has no ranges");
            let mut index = Self {
                has_columns,
                given: if reader.has("index.given-type") {
                    reader.entry("index.given-type")?
                } else {
                    space.points().width()
                },
                ids,
                attributes: AttributeTable::read(reader, groups.rows())?,

                notes: reader.entry::<BTreeMap<_, _>>("index.notes")?.into(),
                ..Self::of_parts(space, groups)
            };
            index.approximate = Approximate::read(reader, index.subject().request, exec)?;
            index.spill_if_compact(exec)?;
            index.pack_for_hard_queries(exec)?;
            Ok(index)
        })
    }
}

fn read_groups(reader: &Reader, points: usize) -> Result<Groups> {
    let groups = match reader.has("index.point-of-row") {
        true => Groups::from_points(reader.array("index.point-of-row")?, points)?,
        false => Groups::distinct(points),
    };
    match reader.has("index.skipped") {
        true => groups.at_positions(reader.array("index.positions")?, reader.entry("index.skipped")?),
        false => Ok(groups),
    }
}

fn read_ids(reader: &Reader) -> Result<Option<Directory>> {
    Ok(if reader.has("index.integer-ids") {
        Some(Directory::of_integers(reader.shared("index.integer-ids")?))
    } else if reader.has("index.names.text") {
        Some(Directory::read_names(reader, "index.names")?)
    } else if reader.has("index.names") {
        // Version 1 keeps them in its header.
        Some(Directory::new(&Ids::Names(reader.entry("index.names")?))?)
    } else {
        None
    })
}
