//! `nearkin add`

use std::path::PathBuf;

use clap::Args;
use nearkin::store::{Destination, Kind, Reader, Rewrite};
use nearkin::table::TableIndex;
use nearkin::{Model, Result, ensure};
use nearkin_app::Addition;
use nearkin_image::Album;
use serde_json::json;

use crate::console::Console;
use crate::data;
use crate::options::Reading;
use crate::output::check_saved;
use crate::text::count;

/// Add rows to an index, or labelled rows or pictures to a model without fitting again
#[derive(Args)]
#[command(after_help = "Examples:
  nearkin add birds.nk more_birds/
  nearkin add papers.nk revised.parquet --upsert")]
pub struct Add {
    /// A saved model or index
    file: PathBuf,
    /// A table with its columns, a .npy matrix, or for a model a folder with a sub-folder for each class
    data: PathBuf,
    /// For a model: a file with one label for each row of DATA
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// For an index: the column that names the rows [default: the index's id column]
    #[arg(long, value_name = "COL")]
    id: Option<String>,
    /// For an index: let each row take the place of any that has its id
    #[arg(long)]
    upsert: bool,
    /// Where to save the result [default: in its own place]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl Add {
    pub fn run(self, console: &Console) -> Result<()> {
        let output = self.output.as_ref().unwrap_or(&self.file);
        check_saved(output, [&self.data].into_iter().chain(&self.labels).map(PathBuf::as_path), console)?;
        let rewrite = Rewrite::begin(&self.file, output, &console.exec)?;
        let reader = Reader::open(&self.file)?;
        match reader.kind() {
            Kind::Model => self.add_to_model(&reader, rewrite.destination(), console)?,
            Kind::Index => self.add_to_index(&reader, rewrite.destination(), console)?,
        }
        console.note(format!("saved {}", output.display()));
        Ok(())
    }

    fn add_to_model(&self, reader: &Reader, destination: Destination, console: &Console) -> Result<()> {
        ensure!(self.id.is_none() && !self.upsert, "--id and --upsert are for an index, and this is a model");
        let mut model = Model::from_reader(reader, &console.exec)?;
        let before = (model.summary().rows, model.classes().len());
        let table = data::read_for(&model, &self.data, self.labels.as_deref(), &self.reading, console)?;
        let unseen = model.add_rows(&table, &console.exec)?;
        model.save_with(destination, &console.exec)?;
        let (rows, classes) = (model.summary().rows - before.0, model.classes().len() - before.1);
        console.show(json!({"added_rows": rows, "added_classes": classes}), || {
            format!("added {} and {}", count(rows, "row"), count(classes, "new class"))
        })?;
        if !unseen.is_empty() {
            console.warn(unseen.to_string());
        }
        Ok(())
    }

    fn add_to_index(&self, reader: &Reader, destination: Destination, console: &Console) -> Result<()> {
        ensure!(self.labels.is_none(), "--labels is for a model, and this is an index");
        let mut stored = TableIndex::from_reader(reader, &console.exec)?;
        ensure!(
            !nearkin_app::are_pictures(&self.data) && Album::of(&stored.index).is_none(),
            "an index of pictures follows its folder: put them there and run `nearkin index` again, which embeds only those"
        );
        let (before, addition) =
            (stored.index.rows(), Addition { id: self.id.clone(), upsert: self.upsert, ..Addition::default() });
        let table = data::read(&self.data, &addition.reading(&stored, self.reading.options()), console)?;
        let added = addition.of_table(&mut stored, table, &console.exec)?.len();
        stored.save(destination, &console.exec)?;
        let rows = stored.index.rows();
        let replaced = before + added - rows;
        console.show(json!({"added_rows": added, "replaced_rows": replaced, "rows": rows}), || {
            let replacing = if self.upsert { format!(", in place of {replaced}") } else { String::new() };
            format!("added {}{replacing}; the index has {}", count(added, "row"), count(rows, "row"))
        })
    }
}
