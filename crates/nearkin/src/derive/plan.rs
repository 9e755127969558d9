//! The derived columns of one table.

use super::codes::as_codes;
use super::words;
use crate::encode::Cells;
use crate::learn::Labels;
use crate::table::derived::{Cycle, Derivation, Texts};
use crate::table::{Feature, Labelled, Role, Schema};
use crate::tuning::{codes, words::MOST_SCORES, words::PARTS};
use crate::{Exec, Matrix, Result};

/// What the training rows hold in place of the scores that the schema gives their texts.
#[derive(Default)]
pub(crate) struct CrossFitted {
    /// For each text, the position of its derivation, and each row's scores.
    scores: Vec<(usize, Vec<f32>)>,
}

impl CrossFitted {
    /// `cells` are the training rows.
    pub fn put_into(&self, cells: Cells, schema: &Schema) -> Result<Cells> {
        if self.scores.is_empty() {
            return Ok(cells);
        }
        let (mut values, columns) = (cells.view().to_f64(), cells.matrix.columns());
        for (derivation, scores) in &self.scores {
            let first = columns - schema.derivations().skip(*derivation).map(Derivation::width).sum::<usize>();
            for (row, scores) in values.chunks_exact_mut(columns).zip(scores.chunks_exact(scores.len() / cells.rows()))
            {
                row[first..].iter_mut().zip(scores).for_each(|(cell, &score)| *cell = score.into());
            }
        }
        Ok(Cells { matrix: Matrix::new(values, columns)?.into(), ..cells })
    }
}

/// Adds derived columns to `schema`. The textbook method gets only the topics of a text that it has to use.
///
/// Rows with one value of `kin` go into one part when texts are scored. Without it, the rows with one text do.
pub(crate) fn derive_columns(
    schema: &mut Schema,
    labelled: &Labelled,
    kin: Option<&[u32]>,
    plain: bool,
    seed: u64,
    exec: &Exec,
) -> Result<CrossFitted> {
    let labels = Labels::from(&labelled.targets);
    if !plain {
        of_numbers(schema, labelled, labels, exec)?;
    }
    let mut cross_fitted = CrossFitted::default();
    for (field, texts) in schema.prose(&labelled.table)? {
        let is_used = schema.fields()[field].role.is_feature();
        let has_no_categories = is_used && 2 * texts.distinct.len() > texts.codes.len();
        if plain && !has_no_categories {
            continue;
        }
        let signals = if plain { Vec::new() } else { labels.signals(MOST_SCORES) };
        let fitted = words::fit(&texts, &signals, &parts(&texts, kin), seed, exec)?;
        if let Some(fitted) = fitted.filter(|fitted| fitted.predicts || has_no_categories) {
            cross_fitted.scores.extend((!signals.is_empty()).then(|| (schema.derivations().count(), fitted.scores)));
            schema.use_words(field, fitted.map, texts.codes.len());
        }
    }
    Ok(cross_fitted)
}

fn parts(texts: &Texts, kin: Option<&[u32]>) -> Vec<u8> {
    let of_text = |row: usize| xxhash_rust::xxh3::xxh3_64(texts.get(row).unwrap_or_default().as_bytes());
    (0..texts.codes.len())
        .map(|row| (kin.map_or_else(|| of_text(row), |kin| kin[row].into()) % u64::from(PARTS)) as u8)
        .collect()
}

fn of_numbers(schema: &mut Schema, labelled: &Labelled, labels: Labels, exec: &Exec) -> Result<()> {
    let (features, signals) = (schema.extract(&labelled.table)?, labels.signals(codes::MOST_SIGNALS));
    let fields = schema.feature_fields().to_vec();
    let found = exec.map(fields.iter().zip(&features.columns), |(&field, feature)| {
        Ok(match (&schema.fields()[field].role, feature) {
            (Role::Date { .. }, Feature::Numbers(days)) => {
                Cycle::shown_by(days).into_iter().map(Derivation::Cycle).collect()
            }
            (Role::Number { unit: None, .. }, Feature::Numbers(numbers)) => {
                Vec::from_iter(as_codes(numbers, &signals, schema.is_named_code(field)).map(Derivation::Codes))
            }
            _ => Vec::new(),
        })
    })?;
    fields.into_iter().zip(found).for_each(|(field, derivations)| schema.derive(field, derivations));
    Ok(())
}
