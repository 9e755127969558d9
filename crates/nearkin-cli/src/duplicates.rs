//! `nearkin duplicates`

use std::path::PathBuf;

use clap::Args;
use nearkin::store::Reader;
use nearkin::table::TableIndex;
use nearkin::{Index, Result, ensure};
use nearkin_image::Album;
use nearkin_io::{Cell, Kind};

use crate::console::Console;
use crate::index::IndexArguments;
use crate::output::Output;
use crate::rows::{id_cell, id_kind};
use crate::text::count;

/// Find groups of rows or pictures that are near copies of one another
#[derive(Args)]
#[command(after_help = "Examples:
  nearkin duplicates vectors.nk --radius 0.05 -o groups.csv
  nearkin duplicates photos/ --radius 0.05")]
pub struct Duplicates {
    /// A saved index, or anything that `nearkin index` takes
    data: PathBuf,
    /// Rows are in one group if a chain of pairs at this distance or less joins them
    #[arg(long, value_name = "R", default_value_t = 0.0, allow_negative_numbers = true)]
    radius: f64,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    arguments: IndexArguments,
}

impl Duplicates {
    pub fn run(self, console: &Console) -> Result<()> {
        self.output.check([self.data.as_path()].into_iter().chain(self.arguments.inputs()))?;
        ensure!(self.output.page().is_none(), "only a search by picture makes a web page; write a .csv file");
        let index = self.index(console)?;
        nearkin_app::partial_framing(&index).into_iter().for_each(|warning| console.warn(warning));
        let groups = index.duplicates(self.radius, &console.exec)?;
        console.end_progress();
        let columns = [("group".to_owned(), Kind::Integer), ("id".to_owned(), id_kind(&index))];
        self.output.write(&columns, console, |out| {
            let mut rows = (0..).zip(&groups).flat_map(|(group, rows)| rows.iter().map(move |&row| (group, row)));
            rows.try_for_each(|(group, row)| {
                out.row(&[Cell::Integer(group), index.id(row).map_or(Cell::Empty, id_cell)])
            })
        })?;
        let rows = groups.iter().map(Vec::len).sum();
        console.note(format!("{} in {}, within {}", count(rows, "row"), count(groups.len(), "group"), self.radius));
        if self.radius == 0.0 && nearkin_app::are_pictures(&self.data) {
            console.note("only exact copies count without --radius; for resized or recompressed pictures, try 0.05");
        }
        Ok(())
    }

    fn index(&self, console: &Console) -> Result<Index> {
        let exec = &console.exec;
        if nearkin_app::are_pictures(&self.data) {
            self.arguments.check_for_pictures()?;
            let (index, update) = Album::build(&self.data, console.image_model.as_deref(), exec)?;
            update.skipped.iter().for_each(|file| console.warn(file.to_string()));
            return self.arguments.approximate(index, console);
        }
        if !Reader::is_saved_at(&self.data) {
            return Ok(self.arguments.build(&self.data, console)?.index);
        }
        ensure!(!self.arguments.are_given(), "{}: this is an index already, so its settings stay", self.data.display());
        Ok(TableIndex::load(&self.data, exec)?.index)
    }
}
