//! Search by picture.

use std::collections::HashSet;

use nearkin::collect::{KOrRadius, Within};
use nearkin::{Exec, Index, Matrix, Metric, Result, Search};

use crate::album::Album;
use crate::encoder::{Described, ImageEncoder, describe};
use crate::listing::{Listing, Skipped, nothing_readable};

/// The indexed pictures that are nearest to one query.
#[derive(Debug)]
pub struct Matches {
    /// The query's position in its [`Listing`].
    pub query: usize,
    /// Each picture's distance and row, nearest first.
    pub nearest: Vec<(f64, u32)>,
}

/// Finds the pictures of `index` that are nearest to each readable query. `model` says where its encoder is now.
///
/// A query may be a crop of a stored picture. So it is framed in several ways, and compared with the parts of a long
/// picture as well as with the whole. A picture's distance is the least of these.
pub fn search(
    index: &Index,
    queries: &Listing,
    k_or_radius: KOrRadius,
    model: Option<&str>,
    exec: &Exec,
) -> Result<(Vec<Matches>, Vec<Skipped>)> {
    let (album, names) = Album::with_names(index)?;
    let encoder = ImageEncoder::reopen(&album.encoder, model, exec)?;
    let none = Matrix::new(Vec::<f32>::new(), encoder.columns())?;
    index.query(none.view())?.checked(k_or_radius)?;
    let Described { positions, results: vectors, skipped } =
        describe(queries, exec, |picture, space| encoder.embed_query(picture, space))?;
    let Some(each) = vectors.first().map(Vec::len) else { return Err(nothing_readable(&skipped)) };
    let vectors = Matrix::new(vectors.concat().concat(), encoder.columns())?;
    let wholes = index.query(vectors.view())?.reaching(k_or_radius, exec)?;
    let parts = search_parts(&album, names, &vectors, k_or_radius, exec)?;
    let most = if let KOrRadius::Nearest(k) = k_or_radius { k } else { usize::MAX };
    let matches = positions.into_iter().enumerate().map(|(number, query)| {
        let hits = [&wholes].into_iter().chain(&parts).flat_map(|Within { offsets, distances, rows }| {
            (offsets[number * each]..offsets[(number + 1) * each]).map(|hit| (distances[hit], rows[hit]))
        });
        Matches { query, nearest: least(hits.collect(), most) }
    });
    Ok((matches.collect(), skipped))
}

/// The hits among the parts of long pictures, each given as its picture's row.
fn search_parts(
    album: &Album,
    names: &[String],
    queries: &Matrix,
    k_or_radius: KOrRadius,
    exec: &Exec,
) -> Result<Option<Within>> {
    let (mut values, mut owners, mut most_parts) = (Vec::new(), Vec::new(), 0);
    for (row, record) in (0..).zip(album.files.records(names)) {
        let parts = record.iter().flat_map(|record| record.parts.chunks_exact(queries.columns()));
        values.extend(parts.clone().flatten().map(|&value| f32::from(value)));
        most_parts = most_parts.max(parts.clone().count());
        owners.extend(parts.map(|_| row));
    }
    if owners.is_empty() {
        return Ok(None);
    }
    let k_or_radius = match k_or_radius {
        KOrRadius::Nearest(k) => KOrRadius::Nearest((k * most_parts).min(owners.len())),
        radius => radius,
    };
    let parts = Index::new(Matrix::new(values, queries.columns())?, Metric::Cosine, exec)?;
    let mut hits = parts.query(queries.view())?.reaching(k_or_radius, exec)?;
    hits.rows.iter_mut().for_each(|row| *row = owners[*row as usize]);
    Ok(Some(hits))
}

/// The `most` nearest rows, each at its least distance.
fn least(mut hits: Vec<(f64, u32)>, most: usize) -> Vec<(f64, u32)> {
    hits.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let mut seen = HashSet::new();
    hits.into_iter().filter(|hit| seen.insert(hit.1)).take(most).collect()
}
