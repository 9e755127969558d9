//! The numbers that stand for a text: ridge regressions of the target on its terms, and then its topics, by latent
//! semantic analysis.

use hashbrown::HashMap;
use rand::{RngExt, SeedableRng};

use super::sparse::SparseRows;
use crate::random::{self, Random};
use crate::table::derived::{Texts, WordMap, terms};
use crate::tuning::words::{
    MOST_TERMS, MOST_WEIGHTS, MOST_WORK, PARTS, PENALTY, SIGNIFICANCE, STEPS, TOPICS, TOPICS_ALONE,
};
use crate::{Exec, Result};

pub(super) struct FittedWords {
    pub map: WordMap,
    /// For each row and signal, its score by a regression that never saw the row's part. The map's own scores would
    /// make the training rows look easier than any later ones.
    pub scores: Vec<f32>,
    /// Whether those scores follow a signal more closely than by chance.
    pub predicts: bool,
}

/// The terms that several texts have, ascending, and their inverse document frequencies.
fn vocabulary(documents: &[Vec<u32>], most: usize) -> (Vec<u32>, Vec<f32>) {
    let mut counts = HashMap::new();
    documents.iter().flatten().for_each(|&term| *counts.entry(term).or_insert(0u32) += 1);
    let mut counts: Vec<(u32, u32)> = counts.into_iter().filter(|&(_, count)| count > 1).collect();
    counts.sort_unstable_by_key(|&(term, count)| (std::cmp::Reverse(count), term));
    counts.truncate(most);
    counts.sort_unstable();
    let rarity = |count: u32| (100.0 + 100.0 * libm::logf(documents.len() as f32 / count as f32)).round() / 100.0;
    counts.into_iter().map(|(term, count)| (term, rarity(count))).unzip()
}

/// `signals` are what the words should predict, and `parts` cut the rows for cross-fitting. `None` if no word repeats.
pub(super) fn fit(
    texts: &Texts,
    signals: &[Vec<f32>],
    parts: &[u8],
    seed: u64,
    exec: &Exec,
) -> Result<Option<FittedWords>> {
    let (width, topics) = (signals.len(), if signals.is_empty() { TOPICS_ALONE } else { TOPICS });
    let documents = exec.map(&texts.distinct, |text| Ok(terms(text)))?;
    let (known, rarities) = vocabulary(&documents, MOST_TERMS.min(MOST_WEIGHTS / (width + topics)));
    if known.is_empty() {
        return Ok(None);
    }
    let vectors = exec.map(documents.into_iter().chain([Vec::new()]), |terms| {
        let found = terms.iter().filter_map(|term| known.binary_search(term).ok());
        let mut vector: Vec<(u32, f32)> = found.map(|term| (term as u32, rarities[term])).collect();
        let length = vector.iter().map(|(_, value)| value * value).sum::<f32>().sqrt();
        vector.iter_mut().for_each(|(_, value)| *value /= length);
        Ok(vector)
    })?;
    let matrix = |rows: &[u32]| SparseRows {
        rows: rows.iter().map(|&row| &vectors[texts.codes[row as usize] as usize][..]).collect(),
        columns: known.len(),
    };
    let length = vectors.iter().map(Vec::len).sum::<usize>() / vectors.len() + 1;
    let sample = random::positions(parts.len(), MOST_WORK / (length * width.max(4)), seed);

    let (mut scores, mut weights) = (vec![0.0; parts.len() * width], vec![0.0; known.len() * width]);
    let of_parts = exec.map(0..if width == 0 { 0 } else { PARTS }, |part| {
        let train: Vec<u32> = sample.iter().copied().filter(|&row| parts[row as usize] != part).collect();
        let targets: Vec<f32> =
            train.iter().flat_map(|&row| signals.iter().map(move |signal| signal[row as usize])).collect();
        matrix(&train).ridge(&targets, width, PENALTY, STEPS, exec)
    })?;
    for (part, own) in (0..).zip(&of_parts) {
        let rows: Vec<u32> = (0..parts.len() as u32).filter(|&row| parts[row as usize] == part).collect();
        for (&row, found) in rows.iter().zip(matrix(&rows).times(own, width).chunks_exact(width)) {
            scores[row as usize * width..][..width].copy_from_slice(found);
        }
        weights.iter_mut().zip(own).for_each(|(mean, own)| *mean += own / f32::from(PARTS));
    }

    let mut random = Random::seed_from_u64(seed);
    let start = (0..known.len() * topics).map(|_| random.random_range(-1.0..1.0)).collect();
    let axes = matrix(&sample).singular_vectors(start, topics, exec)?;
    let of_term =
        |term: usize| weights[term * width..][..width].iter().chain(&axes[term * topics..][..topics]).copied();
    let all: Vec<f32> = (0..known.len()).flat_map(of_term).collect();
    let predicts = signals.iter().enumerate().any(|(at, signal)| follows(scores[at..].iter().step_by(width), signal));
    Ok(Some(FittedWords { map: WordMap::new(known, rarities, &all), scores, predicts }))
}

/// Whether scores rise with a signal of mean 0 and variance 1.
fn follows<'a>(scores: impl Iterator<Item = &'a f32>, signal: &[f32]) -> bool {
    let (product, square) = scores.zip(signal).fold((0.0, 0.0), |(product, square), (&score, &value)| {
        (product + f64::from(score * value), square + f64::from(score * score))
    });
    product > SIGNIFICANCE * square.sqrt()
}
