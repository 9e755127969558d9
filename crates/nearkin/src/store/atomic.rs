//! Files that appear whole or not at all.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use crate::Error;

/// Lets `write` fill a temporary file beside `path`, and renames it once it is safely on disk.
///
/// An existing file keeps its permissions, and a symbolic link keeps pointing at it. A pipe or a device cannot be
/// replaced, so it is written directly.
pub fn write_atomically<T, E: From<Error>>(
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<T, E>,
) -> Result<T, E> {
    let failed = |cause| Error::Io { path: path.into(), cause };
    let fill = |file: &File| -> Result<T, E> {
        let mut buffered = BufWriter::with_capacity(1 << 16, file);
        let outcome = write(&mut buffered)?;
        buffered.flush().map_err(failed)?;
        Ok(outcome)
    };
    let existing = std::fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return fill(&File::options().write(true).open(path).map_err(failed)?);
    }
    let target = std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let temporary =
        tempfile::Builder::new().prefix(".nearkin-").make_in(folder, |path| File::create_new(path)).map_err(failed)?;
    if let Some(existing) = existing {
        temporary.as_file().set_permissions(existing.permissions()).map_err(failed)?;
    }
    let outcome = fill(temporary.as_file())?;
    temporary.as_file().sync_all().map_err(failed)?;
    temporary.persist(&target).map_err(|error| failed(error.error))?;
    Ok(outcome)
}
