//! Indexing pictures, searching by picture, and its contact sheet.

use std::collections::BTreeSet;
use std::path::Path;

use nearkin::collect::KOrRadius;
use nearkin::text::count;
use nearkin::{Exec, Index, Result, ensure};
use nearkin_image::{Album, Framing, Listing, Matches, Picture, Skipped, Update, thumbnails};
use nearkin_report::{Strip, Thumbnail, contact_sheet};

use crate::page::{check_page_name, save_page};

const THUMBNAIL_SIDE: u32 = 256;
/// About 50 MB of page.
const MOST_THUMBNAILS: usize = 5000;

/// As [`Album::update`]. What the user should know is added to `warnings`.
pub fn index_pictures(
    folder: &Path,
    output: &Path,
    model: Option<&str>,
    finish: impl FnOnce(Index) -> Result<Index>,
    warnings: &mut Vec<String>,
    exec: &Exec,
) -> Result<(Index, Update)> {
    let (index, update) = Album::update(folder, output, model, exec, finish)?;
    warnings.extend(update.skipped.iter().map(Skipped::to_string).chain(partial_framing(&index)));
    Ok((index, update))
}

/// A search of an index of pictures.
pub struct PictureSearch<'a> {
    /// What is looked for.
    pub queries: &'a Listing,
    /// How many matches, or how near.
    pub k_or_radius: KOrRadius,
    /// Where the index's encoder is now.
    pub model: Option<&'a str>,
    /// Where to save a contact sheet.
    pub sheet: Option<&'a Path>,
}

/// The indexed pictures that are nearest to one query, nearest first.
pub struct NamedMatches {
    /// The query's position in its listing.
    pub query: usize,
    /// The name of each picture.
    pub names: Vec<String>,
    /// Its distance.
    pub distances: Vec<f64>,
}

impl PictureSearch<'_> {
    /// The matches of each query that can be read. What the user should know is added to `warnings`.
    pub fn run(&self, index: &Index, warnings: &mut Vec<String>, exec: &Exec) -> Result<Vec<NamedMatches>> {
        let (album, names) = Album::with_names(index)?;
        self.sheet.map(check_page_name).transpose()?;
        if let KOrRadius::Nearest(k) = self.k_or_radius {
            self.check_size(k.saturating_mul(self.queries.pictures.len()))?;
        }
        let (matches, skipped) = nearkin_image::search(index, self.queries, self.k_or_radius, self.model, exec)?;
        warnings.extend(skipped.iter().map(Skipped::to_string));
        self.check_size(matches.iter().map(|found| found.nearest.len()).sum())?;
        if let Some(path) = self.sheet {
            save_page(path, &self.draw(&album, names, &matches, warnings, exec)?)?;
        }
        let name = |Matches { query, nearest }| {
            let (distances, names) =
                nearest.iter().map(|&(distance, row)| (distance, names[row as usize].clone())).unzip();
            NamedMatches { query, names, distances }
        };
        Ok(matches.into_iter().map(name).collect())
    }

    fn check_size(&self, matches: usize) -> Result<()> {
        let fits = self.sheet.is_none() || matches <= MOST_THUMBNAILS;
        ensure!(fits, "a contact sheet holds at most {MOST_THUMBNAILS} matches; ask for fewer, or for no sheet");
        Ok(())
    }

    fn draw(
        &self,
        album: &Album,
        names: &[String],
        matches: &[Matches],
        warnings: &mut Vec<String>,
        exec: &Exec,
    ) -> Result<String> {
        let rows: BTreeSet<u32> = matches.iter().flat_map(|found| &found.nearest).map(|&(_, row)| row).collect();
        let rows = Vec::from_iter(rows);
        let files: Vec<_> = rows.iter().map(|&row| Picture::File(album.path(&names[row as usize]))).collect();
        let queries = matches.iter().map(|found| &self.queries.pictures[found.query]);
        let jpegs = thumbnails(&Vec::from_iter(files.iter().chain(queries)), THUMBNAIL_SIDE, exec)?;
        let ((stored, queries), changed) = (jpegs.split_at(rows.len()), album.have_changed(names, &rows, exec)?);

        let absent = stored.iter().zip(&changed).filter(|&(jpeg, &changed)| jpeg.is_none() && !changed).count();
        for (pictures, fate) in [(absent, "no longer"), (changed.iter().filter(|&&changed| changed).count(), "changed")]
        {
            let warning = format!("{} {fate} in {}; index the folder again", count(pictures, "picture"), album.folder);
            warnings.extend((pictures > 0).then_some(warning));
        }
        let thumbnail = |&(distance, row): &(f64, u32)| {
            let at = rows.partition_point(|&other| other < row);
            (Thumbnail { name: &names[row as usize], jpeg: stored[at].as_deref(), has_changed: changed[at] }, distance)
        };
        let strips = matches.iter().zip(queries).map(|(found, jpeg)| Strip {
            query: Thumbnail { name: &self.queries.names[found.query], jpeg: jpeg.as_deref(), has_changed: false },
            matches: found.nearest.iter().map(thumbnail).collect(),
        });
        let radius = if let KOrRadius::Within(radius) = self.k_or_radius { Some(radius) } else { None };
        Ok(contact_sheet(&Vec::from_iter(strips), radius))
    }
}

/// A warning for an index that saw only the middle of its pictures, so that different ones can be at distance 0.
pub fn partial_framing(index: &Index) -> Option<String> {
    let warning = "this index was made by an earlier nearkin, which saw only the central square of each picture; \
                   index the folder into a new file to make the whole picture count";
    Album::of(index).filter(|album| album.encoder.framing == Framing::Centre).map(|_| warning.to_owned())
}
