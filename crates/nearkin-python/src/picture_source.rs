//! Pictures as Python gives them.

use std::path::PathBuf;

use nearkin::table::Table;
use nearkin::{Error, Exec};
use nearkin_cli::with_progress_bar;
use nearkin_image::{Listing, Picture, Pixels, Recipe, Samples, Skipped};
use numpy::{Element, PyArray3, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

/// What `nearkin._pictures.as_pictures` returns.
pub enum Pictures {
    /// A folder or a file.
    At(PathBuf),
    Several(Vec<Picture>),
}

impl<'py> FromPyObject<'_, 'py> for Pictures {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyString>() {
            return object.extract().map(Self::At);
        }
        object.try_iter()?.map(|item| picture(&item?)).collect::<PyResult<_>>().map(Self::Several)
    }
}

fn picture(object: &Bound<PyAny>) -> PyResult<Picture> {
    fn pixels<T: Element + Copy>(array: &Bound<PyArray3<T>>, samples: fn(Vec<T>) -> Samples) -> PyResult<Picture> {
        let shape = std::array::from_fn(|axis| array.shape()[axis]);
        Ok(Picture::Pixels(Pixels { shape, samples: samples(array.try_readonly()?.as_slice()?.to_vec()) }))
    }
    if object.is_instance_of::<PyString>() {
        object.extract().map(Picture::File)
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        Ok(Picture::Encoded(bytes.as_bytes().to_vec()))
    } else if let Ok(array) = object.cast::<PyArray3<u8>>() {
        pixels(array, Samples::Bytes)
    } else {
        pixels(object.cast()?, Samples::Words)
    }
}

impl Pictures {
    /// Pictures in memory are counted from `first`.
    pub fn list(self, first: usize, exec: &Exec) -> nearkin::Result<Listing> {
        match self {
            Self::At(path) => Listing::of(&path, exec),
            Self::Several(pictures) => Ok(Listing::of_pictures(pictures, first)),
        }
    }
}

/// `nearkin._tables.Pictures`
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct PictureSource {
    pictures: Pictures,
    model: Option<String>,
    drawings: Option<bool>,
}

impl PictureSource {
    pub fn into_classes(self) -> nearkin::Result<nearkin_app::ClassFolders> {
        let Pictures::At(folder) = self.pictures else {
            return Err(Error::Invalid("give a folder with a sub-folder for each class, or use embed_images".into()));
        };
        Ok(nearkin_app::ClassFolders { folder, encoder: self.model, drawings: self.drawings })
    }

    pub fn read(self, recipe: &Recipe, labelled: bool, exec: &Exec) -> nearkin::Result<(Table, Vec<String>)> {
        let is_list = matches!(self.pictures, Pictures::Several(_));
        let listing = self.pictures.list(0, exec)?;
        let listing = if labelled { listing.with_classes()? } else { listing };
        let examples = with_progress_bar(exec, |exec| recipe.read(listing, self.model.as_deref(), exec))?;
        match examples.skipped.first().filter(|_| is_list) {
            // Skipping one of a list would pair every later answer with the wrong picture.
            Some(file) => Err(Error::Invalid(format!("{}: {}", file.path, file.reason))),
            None => Ok((examples.table, examples.skipped.iter().map(Skipped::to_string).collect())),
        }
    }
}

#[pyfunction]
pub fn are_pictures(pictures: Pictures) -> bool {
    let is_picture = |picture: &Picture| !matches!(picture, Picture::File(path) if !nearkin_image::is_picture(path));
    match pictures {
        Pictures::At(path) => nearkin_app::are_pictures(&path),
        Pictures::Several(pictures) => pictures.iter().all(is_picture),
    }
}
