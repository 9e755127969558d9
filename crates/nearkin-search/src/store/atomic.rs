//! Files that appear whole or not at all.

use std::fs::{File, Permissions};
use std::io::{BufWriter, ErrorKind, Write};
use std::path::Path;

use crate::Error;

/// Where a file is saved. Any path is one, and [`Rewrite`](super::Rewrite) gives another.
#[derive(Clone, Debug)]
pub struct Destination<'a> {
    pub(super) path: &'a Path,
    /// The most that the file may allow.
    pub(super) permissions: Option<Permissions>,
}

impl<'a, P: AsRef<Path> + ?Sized> From<&'a P> for Destination<'a> {
    fn from(path: &'a P) -> Self {
        Self { path: path.as_ref(), permissions: None }
    }
}

/// Lets `write` fill a temporary file beside the destination, and renames it once it is safely on disk.
///
/// An existing file keeps its permissions, and a symbolic link keeps pointing at it. A pipe, a device or an open
/// descriptor such as `/dev/stdout` cannot be replaced, so it is written directly.
pub fn write_atomically<'a, T, E: From<Error>>(
    destination: impl Into<Destination<'a>>,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<T, E>,
) -> Result<T, E> {
    let Destination { path, permissions } = destination.into();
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
        let kept = existing.as_ref().map(|existing| existing.permissions());
        restrict(file, kept, permissions).map_err(failed)?;
        let outcome = fill(file)?;
        sync(file).map_err(failed)?;
        Ok(outcome)
    };
    let (outcome, mut temporary) = match nameless::create(folder) {
        Some(file) => (
            fill_safely(&file)?,
            hidden.make_in(folder, |path| nameless::link(&file, path)).map_err(failed)?.into_temp_path(),
        ),
        None => {
            let named = hidden.make_in(folder, |path| File::create_new(path)).map_err(failed)?;
            (fill_safely(named.as_file())?, named.into_temp_path())
        }
    };
    // Unlike `persist`, this replaces a file that is open on Windows too.
    std::fs::rename(&temporary, &target).map_err(failed)?;
    temporary.disable_cleanup(true);
    // The new name lasts only once the folder is on disk. Not every folder can be opened, and none on Windows.
    File::open(folder).iter().try_for_each(sync).map_err(failed)?;
    Ok(outcome)
}

/// Some file systems cannot sync, which is no reason not to save.
fn sync(file: &File) -> std::io::Result<()> {
    match file.sync_all() {
        Err(cause) if matches!(cause.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput) => Ok(()),
        outcome => outcome,
    }
}

/// Gives a new file the permissions of the one that it replaces, but allows others no more than `most` does.
fn restrict(file: &File, kept: Option<Permissions>, most: Option<Permissions>) -> std::io::Result<()> {
    #[cfg(unix)]
    if let Some(most) = &most {
        use std::os::unix::fs::PermissionsExt;
        let own = kept.map_or_else(|| file.metadata().map(|new| new.permissions()), Ok)?;
        return file.set_permissions(Permissions::from_mode(own.mode() & (most.mode() | 0o700)));
    }
    let _ = most;
    kept.map_or(Ok(()), |kept| file.set_permissions(kept))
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
