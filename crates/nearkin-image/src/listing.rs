//! Finding the pictures under a folder.

use std::fmt::Write;
use std::path::Path;

use nearkin::{Error, Exec, Result, ensure};
use serde::Serialize;
use walkdir::WalkDir;

use crate::picture::{Picture, is_picture};

/// A picture that gave no vector.
#[derive(Clone, Debug, Serialize)]
pub struct Skipped {
    /// Its file, or for a picture in memory its position.
    pub path: String,
    /// What is wrong with it.
    pub reason: String,
}

impl Skipped {
    fn new(path: &Path, reason: impl ToString) -> Self {
        Self { path: path.display().to_string(), reason: reason.to_string() }
    }
}

impl std::fmt::Display for Skipped {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "skipped {}: {}", self.path, self.reason)
    }
}

/// Pictures and the names that they go by.
#[derive(Debug, Default)]
pub struct Listing {
    /// Each picture.
    pub pictures: Vec<Picture>,
    /// Each file's path inside the folder, with `/` between its parts on every system.
    pub names: Vec<String>,
    /// The class of each file, after [`with_classes`](Self::with_classes).
    pub classes: Option<Vec<String>>,
    /// What could not be looked into.
    pub skipped: Vec<Skipped>,
}

impl Listing {
    /// Whether a path names pictures rather than a table.
    pub fn is_at(path: &Path) -> bool {
        path.is_dir() || is_picture(path)
    }

    /// The pictures under a folder at any depth, in order of name; or, given a file, that file.
    pub fn of(path: &Path, exec: &Exec) -> Result<Self> {
        if !path.metadata().map_err(Error::io(path))?.is_dir() {
            return Ok(Self::of_pictures(vec![Picture::File(path.into())], 0));
        }
        let mut listing = Self::default();
        let walk = WalkDir::new(path).min_depth(1).follow_links(true).sort_by_file_name();
        // Hidden names are thumbnail caches, trash and macOS's `._` companions.
        for entry in walk.into_iter().filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
            exec.check()?;
            match entry {
                Ok(entry) if entry.file_type().is_file() && is_picture(entry.path()) => {
                    listing.names.push(name(entry.path().strip_prefix(path).unwrap_or(entry.path())));
                    listing.pictures.push(Picture::File(entry.into_path()));
                }
                Ok(_) => {}
                Err(error) => {
                    let reason = error.io_error().map_or("a link to a folder above it".into(), ToString::to_string);
                    listing.skipped.push(Skipped::new(error.path().unwrap_or(path), reason));
                }
            }
        }
        let is_bare = listing.pictures.is_empty() && listing.skipped.is_empty();
        ensure!(!is_bare, "{} holds no JPEG, PNG, WebP, GIF, BMP or TIFF picture", path.display());
        if listing.pictures.is_empty() {
            return Err(nothing_readable(&listing.skipped));
        }
        Ok(listing)
    }

    /// Files go by their paths, and other pictures by their positions, counted from `first`.
    pub fn of_pictures(pictures: Vec<Picture>, first: usize) -> Self {
        let name = |(position, picture): (usize, &Picture)| match picture {
            Picture::File(path) => path.display().to_string(),
            _ => format!("picture {position}"),
        };
        Self { names: (first..).zip(&pictures).map(name).collect(), pictures, ..Self::default() }
    }

    /// Why the picture at `position` gave no vector.
    pub(crate) fn skip(&self, position: usize, reason: impl ToString) -> Skipped {
        match &self.pictures[position] {
            Picture::File(path) => Skipped::new(path, reason),
            _ => Skipped { path: self.names[position].clone(), reason: reason.to_string() },
        }
    }

    /// Gives each picture the sub-folder that holds it as its class, and skips those in none.
    pub fn with_classes(self) -> Result<Self> {
        let (mut classes, mut sorted) = (Vec::new(), Self { skipped: self.skipped, ..Self::default() });
        for (picture, name) in self.pictures.into_iter().zip(self.names) {
            let Picture::File(path) = picture else { continue };
            // A file that was named by its path is in no sub-folder.
            let Some((class, _)) = name.rsplit_once('/').filter(|_| path != Path::new(&name)) else {
                sorted.skipped.push(Skipped::new(&path, "it is in no class's sub-folder"));
                continue;
            };
            classes.push(class.to_owned());
            sorted.pictures.push(Picture::File(path));
            sorted.names.push(name);
        }
        ensure!(!classes.is_empty(), "the pictures have no classes: give a folder with a sub-folder for each class");
        Ok(Self { classes: Some(classes), ..sorted })
    }
}

/// The error for files that gave no vector at all.
pub(crate) fn nothing_readable(skipped: &[Skipped]) -> Error {
    Error::Invalid(match skipped {
        [] => "there are no pictures".to_owned(),
        [only] => format!("{}: {}", only.path, only.reason),
        [first, ..] => format!("none of the {} files could be read; {}: {}", skipped.len(), first.path, first.reason),
    })
}

/// Bytes that are not text are spelt out, so that different files keep different names.
fn name(relative: &Path) -> String {
    let mut name = String::new();
    for chunk in relative.as_os_str().as_encoded_bytes().utf8_chunks() {
        name += &chunk.valid().replace(std::path::MAIN_SEPARATOR, "/");
        chunk.invalid().iter().for_each(|byte| _ = write!(name, "\\x{byte:02x}"));
    }
    name
}
