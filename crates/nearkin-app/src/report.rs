//! Summaries and reports, worded for their reader.

use std::path::Path;

use nearkin::diagnose::Diagnosis;
use nearkin::model::Summary;
use nearkin::{Exec, Model, Result};
use nearkin_image::Recipe;

use crate::fit::FitInput;
use crate::page::save_page;
use crate::wording::Wording;

/// A model's summary, ready for JSON or a page.
pub fn summary_of(model: &Model, wording: Wording) -> Summary {
    worded(model.summary(), Recipe::of(model).ok().as_ref(), wording)
}

/// Fits a model and examines it.
pub fn diagnose(input: &FitInput, wording: Wording, exec: &Exec) -> Result<Diagnosis> {
    let mut diagnosis = Diagnosis::new(&input.table, &input.options, exec)?;
    diagnosis.summary = worded(&diagnosis.summary, input.recipe.as_ref(), wording);
    Ok(diagnosis)
}

/// Saves the report on the data that came from `source`, if that was a file or a folder.
pub fn save_report(path: &Path, source: Option<&Path>, diagnosis: &Diagnosis) -> Result<()> {
    // The page may be passed on, so it names the file and not where it is kept.
    let source = source.filter(|&source| source != Path::new("-")).and_then(|source| std::path::absolute(source).ok());
    let name = source.as_deref().and_then(Path::file_name).map_or("the table".into(), |name| name.to_string_lossy());
    save_page(path, &nearkin_report::report(&name, diagnosis))
}

fn worded(summary: &Summary, recipe: Option<&Recipe>, wording: Wording) -> Summary {
    let mut summary = wording.summary(summary);
    recipe.into_iter().for_each(|recipe| recipe.explain(&mut summary));
    summary
}
