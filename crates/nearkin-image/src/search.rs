//! Search by picture.

use nearkin::collect::{KOrRadius, Within};
use nearkin::{Exec, Index, Matrix, Result, Search};

use crate::dinov2::Workspace;
use crate::folder::nothing_readable;
use crate::{Album, ImageEncoder, Listing, Skipped};

/// The indexed pictures that are nearest to one query.
pub struct Matches {
    /// The query's position in its [`Listing`].
    pub query: usize,
    /// Each picture's distance and row, nearest first.
    pub nearest: Vec<(f64, u32)>,
}

impl Album {
    /// Finds the pictures within `reach` of each readable query. `model` says where the index's encoder is now.
    ///
    /// A query may be a crop of a stored picture, of which the index saw only the middle. So it is framed in three ways,
    /// and a picture's distance is the least of the three.
    pub fn search(
        &self,
        index: &Index,
        queries: &Listing,
        k_or_radius: KOrRadius,
        model: Option<&str>,
        exec: &Exec,
    ) -> Result<(Vec<Matches>, Vec<Skipped>)> {
        let encoder = ImageEncoder::reopen(&self.encoder, model, exec)?;
        let none = Matrix::new(Vec::<f32>::new(), encoder.columns())?;
        index.query(none.view())?.checked(k_or_radius)?;
        let (framings, mut skipped) = (encoder.query_framings(), queries.skipped.clone());
        let (positions, vectors) = encoder.describe(&queries.paths, &mut skipped, exec, |path, space| {
            let frames = encoder.frames(path, framings)?;
            // A lone query shares its framings among the threads.
            Ok(match queries.paths.len() {
                1 => exec.map(frames, |pixels| Ok(encoder.embed_pixels(&pixels, &mut Workspace::default()))),
                _ => Ok(frames.iter().map(|pixels| encoder.embed_pixels(pixels, space)).collect()),
            })
        })?;
        let vectors = vectors.into_iter().collect::<Result<Vec<_>>>()?.concat();
        if positions.is_empty() {
            return Err(nothing_readable(&skipped));
        }
        let vectors = Matrix::new(vectors.concat(), encoder.columns())?;
        let Within { offsets, distances, rows } = index.query(vectors.view())?.reaching(k_or_radius, exec)?;
        let most = if let KOrRadius::Nearest(k) = k_or_radius { k } else { usize::MAX };
        let matches = positions.into_iter().enumerate().map(|(number, query)| {
            let found = offsets[number * framings.len()]..offsets[(number + 1) * framings.len()];
            Matches { query, nearest: least(found.map(|hit| (distances[hit], rows[hit])).collect(), most) }
        });
        Ok((matches.collect(), skipped))
    }
}

/// The `most` nearest rows, each at its least distance.
fn least(mut hits: Vec<(f64, u32)>, most: usize) -> Vec<(f64, u32)> {
    hits.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let mut seen = std::collections::HashSet::new();
    hits.into_iter().filter(|hit| seen.insert(hit.1)).take(most).collect()
}
