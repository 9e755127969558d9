//! Folders of pictures, in every command.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use nearkin::collect::KOrRadius;
use nearkin::table::Table;
use nearkin::{Error, Index, Result, ensure};
use nearkin_image::{Album, Listing, Matches, Recipe, Skipped, thumbnails};
use nearkin_io::{Cell, Kind};
use nearkin_report::{Picture, Strip, contact_sheet};
use serde_json::json;

use crate::console::Console;
use crate::output::{Output, result_columns, save_page, write_results};
use crate::text::count;

const THUMBNAIL_SIDE: u32 = 256;
/// About 50 MB of page.
const MOST_THUMBNAILS: usize = 5000;

/// An option that would do nothing is more likely a mistake.
pub fn refuse_table_options(are_given: bool) -> Result<()> {
    ensure!(
        !are_given,
        "the options for targets, labels, columns and file formats are for tables; pictures take their classes from \
         their sub-folders"
    );
    Ok(())
}

fn warn_of(skipped: &[Skipped], console: &Console) {
    skipped.iter().for_each(|file| console.warn(file.to_string()));
}

pub fn index(
    folder: &Path,
    output: &Path,
    console: &Console,
    finish: impl FnOnce(Index) -> Result<Index>,
) -> Result<()> {
    let (index, update) = Album::update(folder, output, console.image_model.as_deref(), &console.exec, finish)?;
    warn_of(&update.skipped, console);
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
    let (album, names) = Album::with_names(index)?;
    let queries = Listing::of(queries, &console.exec)?;
    let check_size = |pictures: usize| {
        let fits = output.page().is_none() || pictures <= MOST_THUMBNAILS;
        ensure!(fits, "a contact sheet holds at most {MOST_THUMBNAILS} matches; ask for fewer, or write a .csv file");
        Ok::<_, Error>(())
    };
    check_size(if let KOrRadius::Nearest(k) = k_or_radius { k.saturating_mul(queries.paths.len()) } else { 0 })?;
    let (matches, skipped) =
        album.search(index, &queries, k_or_radius, console.image_model.as_deref(), &console.exec)?;
    warn_of(&skipped, console);
    check_size(matches.iter().map(|found| found.nearest.len()).sum())?;
    if let Some(page) = output.page() {
        return save_page(page, &sheet(&album, names, &queries, &matches, console)?, console);
    }
    console.end_progress();
    output.write(&result_columns(Kind::Text, Kind::Text), console, |out| {
        matches.iter().try_for_each(|found| {
            let (distances, rows): (Vec<f64>, Vec<u32>) = found.nearest.iter().copied().unzip();
            let ids = rows.iter().map(|&row| Cell::Text(&names[row as usize]));
            write_results(out, Cell::Text(&queries.names[found.query]), ids, &distances)
        })
    })
}

fn sheet(album: &Album, names: &[String], queries: &Listing, matches: &[Matches], console: &Console) -> Result<String> {
    let stored = matches.iter().flat_map(|found| &found.nearest).map(|&(_, row)| album.path(&names[row as usize]));
    let paths: BTreeSet<PathBuf> =
        stored.chain(matches.iter().map(|found| queries.paths[found.query].clone())).collect();
    let paths = Vec::from_iter(paths);
    let jpegs: HashMap<_, _> = paths.iter().zip(thumbnails(&paths, THUMBNAIL_SIDE, &console.exec)?).collect();
    if let absent @ 1.. = jpegs.values().filter(|jpeg| jpeg.is_none()).count() {
        console.warn(format!("{} no longer in {}; index the folder again", count(absent, "picture"), album.folder));
    }
    let picture = |name, path: &PathBuf| Picture { name, jpeg: jpegs[path].as_deref() };
    let stored = |row: u32| picture(names[row as usize].as_str(), &album.path(&names[row as usize]));
    let strip = |found: &Matches| Strip {
        query: picture(&queries.names[found.query], &queries.paths[found.query]),
        matches: found.nearest.iter().map(|&(distance, row)| (stored(row), distance)).collect(),
    };
    Ok(contact_sheet(&matches.iter().map(strip).collect::<Vec<_>>()))
}

/// More pictures for a model.
pub fn read(recipe: &Recipe, path: &Path, with_classes: bool, console: &Console) -> Result<Table> {
    let listing = Listing::of(path, &console.exec)?;
    let listing = if with_classes { listing.with_classes()? } else { listing };
    let examples = recipe.read(listing, console.image_model.as_deref(), &console.exec)?;
    warn_of(&examples.skipped, console);
    Ok(examples.table)
}
