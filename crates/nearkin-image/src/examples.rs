//! Folders of pictures as tables, for models to fit on and to predict.

use std::path::Path;
use std::sync::Arc;

use nearkin::model::{Learn, Method, Scale, Summary};
use nearkin::table::{Column, Origin, Table, Task, Values};
use nearkin::{Error, Exec, FitOptions, Matrix, Message, MetricKind, Model, Result};
use serde::{Deserialize, Serialize};

use crate::encoder::{DEFAULT_MODEL, Described, EncoderId, ImageEncoder, describe};
use crate::framing::Framing;
use crate::listing::{Listing, Skipped, nothing_readable};
use crate::outline::{self, Outline};
use crate::view::View;

/// The column of a picture's name.
const ID_COLUMN: &str = "picture";
/// The column of its class.
const CLASS_COLUMN: &str = "class";

/// With no more pictures than this in the median class, a centroid is steadier than anything tuned.
const FEW: usize = 20;
/// Seen from the centre of fewer classes than this, all other pictures lie one way, so a class that is added would win.
const CLASSES_FOR_A_CENTRE: usize = 5;
/// The length of a drawing's outline features, beside deep features of length 1.
const OUTLINE_WEIGHT: f32 = 2.0;

/// How a model's pictures become rows. The model stores it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recipe {
    /// What makes the deep features.
    pub encoder: EncoderId,
    /// The pictures are line drawings, so the layout of their strokes follows the deep features.
    pub drawings: bool,
}

/// Pictures as a table of names, features and, where they were asked for, classes.
pub struct Examples {
    /// One row for each readable picture.
    pub table: Table,
    /// How the rows were made.
    pub recipe: Recipe,
    /// The files that gave no row.
    pub skipped: Vec<Skipped>,
    has_few: bool,
    classes: usize,
}

impl Recipe {
    const NOTE: &str = "pictures";

    /// The recipe of a model. Fails unless it is a model of pictures.
    pub fn of(model: &Model) -> Result<Self> {
        let recipe = model.notes.get(Self::NOTE).and_then(|note| Self::deserialize(note).ok());
        recipe.ok_or_else(|| {
            Error::Invalid("these are pictures, but the model was not fitted on a folder of them".into())
        })
    }

    /// Fails if `table` is meant for a model of pictures, and is not a table of their features.
    pub fn refuse_table(model: &Model, table: &Table) -> Result<()> {
        let has_vectors = table.columns().iter().any(|column| matches!(column.values, Values::Vectors(_)));
        if has_vectors || Self::of(model).is_err() {
            return Ok(());
        }
        Err(table.origin().error(None, None, "this is a table, but the model takes pictures"))
    }

    /// Stores the recipe in a model that was fitted on its rows.
    pub fn record(&self, model: &mut Model) {
        model.notes.insert(Self::NOTE.into(), serde_json::json!(self));
    }

    /// Says where the columns in a model's summary came from. They are nearkin's own, and no option changes them.
    pub fn explain(&self, summary: &mut Summary) {
        for column in &mut summary.columns {
            let reason = match &*column.name {
                ID_COLUMN => "the picture's path in the folder".to_owned(),
                CLASS_COLUMN => "the picture's sub-folder".to_owned(),
                _ => format!("the picture, encoded by {}", self.encoder.model),
            };
            (column.reason, column.flag) = (reason.into(), Message::default());
        }
    }

    /// Reads more pictures as the model's own were read. `model` says where the same encoder is now.
    pub fn read(&self, listing: Listing, model: Option<&str>, exec: &Exec) -> Result<Examples> {
        Examples::read(listing, &ImageEncoder::reopen(&self.encoder, model, exec)?, Some(self.drawings), exec)
    }
}

impl Examples {
    /// Reads a folder with a sub-folder for each class. Unless `drawings` says, the pictures show whether they are.
    pub fn of_folder(folder: &Path, model: Option<&str>, drawings: Option<bool>, exec: &Exec) -> Result<Self> {
        let listing = Listing::of(folder, exec)?.with_classes()?;
        Self::read(listing, &ImageEncoder::open(model.unwrap_or(DEFAULT_MODEL), Framing::Whole, exec)?, drawings, exec)
    }

    /// The user's `options`, completed for this table. With few pictures in a class they are the few-shot ones, unless the
    /// user asked for something that belongs to nearest neighbours.
    pub fn options(&self, options: FitOptions) -> FitOptions {
        let (target, id, task) = (CLASS_COLUMN.into(), Some(ID_COLUMN.into()), Some(Task::Classify));
        let learns = options.learn.is_some_and(|learn| learn != Learn::None);
        let is_open = options.k.is_none() && options.weights.is_none() && !learns;
        let is_few_shot = options.method.map_or(self.has_few && is_open, |method| method == Method::Centroid);
        FitOptions { target, id, task, ..if is_few_shot { self.few_shot(options) } else { options } }
    }

    /// The mean of several unit vectors is short, and so near to everything. By cosine it has no edge over a lone picture.
    fn few_shot(&self, options: FitOptions) -> FitOptions {
        if options.scale.is_some() || options.metric.is_some() || options.matrix.is_some() || options.p.is_some() {
            return options.few_shot();
        }
        let scale = if self.classes < CLASSES_FOR_A_CENTRE { Scale::None } else { Scale::Unit };
        FitOptions { metric: Some(MetricKind::Cosine), scale: Some(scale), ..options }.few_shot()
    }

    fn read(listing: Listing, encoder: &ImageEncoder, drawings: Option<bool>, exec: &Exec) -> Result<Self> {
        let Described { positions, results: described, skipped } = describe(&listing, exec, |picture, space| {
            let views = encoder.look_at(picture, &[View::Fitted { side: outline::SIDE }])?;
            let (own, small) = views.split_at(views.len() - 1);
            Ok((encoder.embed_views(own, space).vector, Outline::of(&small[0])))
        })?;
        let Listing { names, classes, .. } = listing;
        if positions.is_empty() {
            return Err(nothing_readable(&skipped));
        }
        let drawn = described.iter().filter(|(_, outline)| outline.is_drawing).count();
        let drawings = drawings.unwrap_or(10 * drawn >= 9 * described.len());
        let mut values = Vec::new();
        for (deep, outline) in described {
            if drawings {
                let length = deep.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
                values.extend(deep.iter().map(|value| value / length));
                values.extend(outline.features.iter().map(|value| OUTLINE_WEIGHT * value));
            } else {
                values.extend(deep);
            }
        }
        let features = Matrix::new(values, encoder.columns() + if drawings { outline::COLUMNS } else { 0 })?;
        let text = |all: &[String]| Values::Text(positions.iter().map(|&position| Some(&*all[position])).collect());
        let mut columns =
            vec![Column::new(ID_COLUMN, text(&names)), Column::new("features", Values::Vectors(Arc::new(features)))];
        let mut sorted = Vec::from_iter(classes.iter().flatten());
        sorted.sort_unstable();
        let sizes = Vec::from_iter(sorted.chunk_by(|a, b| a == b).map(<[_]>::len));
        let has_few = 2 * sizes.iter().filter(|&&size| size <= FEW).count() >= sizes.len();
        columns.extend(classes.map(|classes| Column::new(CLASS_COLUMN, text(&classes))));
        let recipe = Recipe { encoder: encoder.id().clone(), drawings };
        Ok(Self {
            table: Table::new(columns, Origin { literal: true, ..Origin::default() })?,
            recipe,
            skipped,
            has_few,
            classes: sizes.len(),
        })
    }
}
