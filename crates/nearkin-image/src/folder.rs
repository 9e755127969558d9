//! Finding the pictures under a folder.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use nearkin::{Error, Exec, Result, ensure};
use walkdir::WalkDir;

use crate::Skipped;
use crate::picture::is_picture;

/// Picture files and the names that they go by.
#[derive(Default)]
pub struct Listing {
    /// Each file.
    pub paths: Vec<PathBuf>,
    /// Each file's path inside the folder, with `/` between its parts on every system.
    pub names: Vec<String>,
    /// What could not be looked into.
    pub skipped: Vec<Skipped>,
}

impl Listing {
    /// The pictures under a folder at any depth, in order of name; or, given a file, that file.
    pub fn of(path: &Path, exec: &Exec) -> Result<Self> {
        if !path.metadata().map_err(Error::io(path))?.is_dir() {
            return Ok(Self { paths: vec![path.into()], names: vec![path.display().to_string()], skipped: Vec::new() });
        }
        let mut listing = Self::default();
        let walk = WalkDir::new(path).min_depth(1).follow_links(true).sort_by_file_name();
        // Hidden names are thumbnail caches, trash and macOS's `._` companions.
        for entry in walk.into_iter().filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
            exec.check()?;
            match entry {
                Ok(entry) if entry.file_type().is_file() && is_picture(entry.path()) => {
                    listing.names.push(name(entry.path().strip_prefix(path).unwrap_or(entry.path())));
                    listing.paths.push(entry.into_path());
                }
                Ok(_) => {}
                Err(error) => {
                    let reason = error.io_error().map_or("a link to a folder above it".into(), ToString::to_string);
                    listing.skipped.push(Skipped::new(error.path().unwrap_or(path), reason));
                }
            }
        }
        if listing.paths.is_empty() {
            return Err(nothing_readable(path, &listing.skipped));
        }
        Ok(listing)
    }

    /// The class of each picture: the sub-folder that holds it, as a path inside the folder.
    pub fn classes(&self) -> Result<Vec<Option<&str>>> {
        let classes: Vec<_> = self.names.iter().map(|name| Some(name.rsplit_once('/')?.0)).collect();
        ensure!(classes.iter().any(Option::is_some), "the pictures have no classes: give each class a sub-folder");
        Ok(classes)
    }
}

/// The error for a folder or file that gave no vector at all.
pub(crate) fn nothing_readable(path: &Path, skipped: &[Skipped]) -> Error {
    Error::Invalid(match skipped {
        [] => format!("{} holds no JPEG, PNG, WebP, GIF, BMP or TIFF picture", path.display()),
        [only] => format!("{}: {}", only.path, only.reason),
        [first, rest @ ..] => format!("{} holds no readable picture: {first}, and {} more", path.display(), rest.len()),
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
