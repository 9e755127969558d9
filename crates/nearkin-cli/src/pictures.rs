//! Folders of pictures, in every command.

use std::path::Path;

use nearkin::collect::KOrRadius;
use nearkin::table::Table;
use nearkin::{Index, Result, ensure};
use nearkin_app::{PictureSearch, index_pictures};
use nearkin_image::{Listing, Recipe};
use nearkin_io::{Cell, Kind};
use serde_json::json;

use crate::console::Console;
use crate::output::{Output, note_page, result_columns, write_results};
use crate::text::count;

/// An option that would do nothing is more likely a mistake.
pub fn refuse_table_options(are_given: bool) -> Result<()> {
    ensure!(
        !are_given,
        "the options for targets, labels, columns and file formats are for tables; pictures take their classes from \
         their sub-folders"
    );
    Ok(())
}

fn warn_of(warnings: &[impl ToString], console: &Console) {
    warnings.iter().for_each(|warning| console.warn(warning.to_string()));
}

pub fn index(
    folder: &Path,
    output: &Path,
    console: &Console,
    finish: impl FnOnce(Index) -> Result<Index>,
) -> Result<()> {
    let (model, mut warnings) = (console.image_model.as_deref(), Vec::new());
    let (index, update) = index_pictures(folder, output, model, finish, &mut warnings, &console.exec)?;
    warn_of(&warnings, console);
    let mut facts = json!(index.info());
    facts["pictures"] = json!(update);
    console.show(facts, || {
        let changes = [(update.embedded, "embedded"), (update.reused, "already known")];
        let changes = changes.map(|(number, what)| format!("{number} {what}")).join(", ");
        format!(
            "{}: {changes}; {} removed, {} skipped",
            count(index.rows(), "picture"),
            update.removed,
            update.skipped.len()
        )
    })?;
    console.note(format!("saved {}", output.display()));
    Ok(())
}

pub fn search(index: &Index, queries: &Path, k_or_radius: KOrRadius, output: &Output, console: &Console) -> Result<()> {
    let (queries, mut warnings) = (&Listing::of(queries, &console.exec)?, Vec::new());
    let search = PictureSearch { queries, k_or_radius, model: console.image_model.as_deref(), sheet: output.page() };
    let matches = search.run(index, &mut warnings, &console.exec)?;
    warn_of(&warnings, console);
    if let Some(page) = search.sheet {
        note_page(page, console);
        return Ok(());
    }
    console.end_progress();
    output.write(&result_columns(Kind::Text, Kind::Text), console, |out| {
        matches.iter().try_for_each(|found| {
            let ids = found.names.iter().map(|name| Cell::Text(name));
            write_results(out, Cell::Text(&queries.names[found.query]), ids, &found.distances)
        })
    })
}

/// More pictures for a model.
pub fn read(recipe: &Recipe, path: &Path, with_classes: bool, console: &Console) -> Result<Table> {
    let listing = Listing::of(path, &console.exec)?;
    let listing = if with_classes { listing.with_classes()? } else { listing };
    let examples = recipe.read(listing, console.image_model.as_deref(), &console.exec)?;
    warn_of(&examples.skipped, console);
    Ok(examples.table)
}
