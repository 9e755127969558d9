//! Files that appear whole or not at all.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use crate::Error;

/// Lets `write` fill a temporary file beside `path`, and renames it once it is safely on disk.
///
/// An existing file keeps its permissions, and a symbolic link keeps pointing at it. A pipe, a device or an open
/// descriptor such as `/dev/stdout` cannot be replaced, so it is written directly.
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
    let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|place| path.starts_with(place));
    if is_descriptor || existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return fill(&File::options().append(true).open(path).map_err(failed)?);
    }
    // A link may point at a file that does not exist yet.
    let linked = || std::fs::read_link(path).map(|link| path.with_file_name(link));
    let target = std::fs::canonicalize(path).or_else(|_| linked()).unwrap_or_else(|_| path.into());
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut hidden = tempfile::Builder::new();
    hidden.prefix(".nearkin-");
    let fill_safely = |file: &File| -> Result<T, E> {
        existing.iter().try_for_each(|existing| file.set_permissions(existing.permissions())).map_err(failed)?;
        let outcome = fill(file)?;
        file.sync_all().map_err(failed)?;
        Ok(outcome)
    };
    let (outcome, temporary) = match nameless::create(folder) {
        Some(file) => (
            fill_safely(&file)?,
            hidden.make_in(folder, |path| nameless::link(&file, path)).map_err(failed)?.into_temp_path(),
        ),
        None => {
            let named = hidden.make_in(folder, |path| File::create_new(path)).map_err(failed)?;
            (fill_safely(named.as_file())?, named.into_temp_path())
        }
    };
    temporary.persist(&target).map_err(|error| failed(error.error))?;
    Ok(outcome)
}

/// A file that has no name until it is whole leaves nothing behind when its process is killed.
#[cfg(target_os = "linux")]
mod nameless {
    use std::fs::File;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, OFlags};

    /// `None` where the file system has no such files.
    pub fn create(folder: &Path) -> Option<File> {
        let file = rustix::fs::open(folder, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, 0o666.into()).ok()?;
        Path::new("/proc/self/fd").exists().then(|| file.into())
    }

    pub fn link(file: &File, path: &Path) -> std::io::Result<()> {
        Ok(rustix::fs::linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use std::fs::File;
    use std::path::Path;

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}
