//! From what the user gave to a fit.

use std::path::PathBuf;

use nearkin::table::{Roles, Table};
use nearkin::{Error, Exec, FitOptions, Message, Model, Result};
use nearkin_image::{Examples, Listing, Recipe, Skipped};

use crate::Data;

/// Rows with their labels.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "a fit has one or two")]
pub enum LabelledRows {
    /// A table or a matrix.
    Table(Data),
    /// Pictures.
    Pictures(ClassFolders),
}

/// A folder of pictures with a sub-folder for each class.
#[derive(Debug)]
pub struct ClassFolders {
    /// The folder.
    pub folder: PathBuf,
    /// The encoder's folder or name, unless it is the default one.
    pub encoder: Option<String>,
    /// Whether the pictures are line drawings, where the user says.
    pub drawings: Option<bool>,
}

/// What a fit, a report or few-shot episodes work on.
pub struct FitInput {
    /// The training rows.
    pub table: Table,
    /// The user's options, with the validation rows, and completed for pictures.
    pub options: FitOptions,
    /// What the readers assumed.
    pub notes: Vec<Message>,
    /// The pictures that gave no row.
    pub skipped: Vec<Skipped>,
    pub(crate) recipe: Option<Recipe>,
}

impl FitInput {
    /// Reads the training rows, and any validation rows in the same way.
    pub fn read(
        rows: LabelledRows,
        validation: Option<LabelledRows>,
        options: FitOptions,
        exec: &Exec,
    ) -> Result<Self> {
        let roles = options.roles();
        let mut input = match rows {
            LabelledRows::Table(data) => {
                let (table, notes) = data.for_roles(&roles).read(exec)?;
                Self { table, options, notes, skipped: Vec::new(), recipe: None }
            }
            LabelledRows::Pictures(pictures) => Self::of_pictures(&pictures, options, exec)?,
        };
        input.options.validation = validation.map(|rows| input.read_alike(rows, &roles, exec)).transpose()?;
        Ok(input)
    }

    fn of_pictures(pictures: &ClassFolders, options: FitOptions, exec: &Exec) -> Result<Self> {
        let examples = Examples::of_folder(&pictures.folder, pictures.encoder.as_deref(), pictures.drawings, exec)?;
        let (options, Examples { table, recipe, skipped, .. }) = (examples.options(options), examples);
        let guess = (recipe.drawings && pictures.drawings.is_none())
            .then(|| "these look like line drawings, so the layout of their strokes is compared too".into());
        Ok(Self { table, options, notes: Vec::from_iter(guess), skipped, recipe: Some(recipe) })
    }

    fn read_alike(&mut self, rows: LabelledRows, roles: &Roles, exec: &Exec) -> Result<Table> {
        match (rows, &self.recipe) {
            (LabelledRows::Table(data), _) => {
                let (table, notes) = data.for_roles(roles).read(exec)?;
                self.notes.extend(notes);
                Ok(table)
            }
            (LabelledRows::Pictures(pictures), Some(recipe)) => {
                let listing = Listing::of(&pictures.folder, exec)?.with_classes()?;
                let examples = recipe.read(listing, pictures.encoder.as_deref(), exec)?;
                self.skipped.extend(examples.skipped);
                Ok(examples.table)
            }
            (LabelledRows::Pictures(_), None) => {
                Err(Error::Invalid("the validation rows are pictures, but the training rows are a table".into()))
            }
        }
    }

    /// Fits a model, which remembers how its pictures became rows.
    pub fn fit(&self, exec: &Exec) -> Result<Model> {
        let mut model = Model::fit(&self.table, &self.options, exec)?;
        self.recipe.iter().for_each(|recipe| recipe.record(&mut model));
        Ok(model)
    }
}
