//! Changing a saved file without losing another process's change.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::Path;

use super::atomic::Destination;
use crate::{Error, Exec, Result};

/// The right to replace a file. Take it before reading the file, and keep it until the new one is saved.
#[derive(Debug)]
pub struct Rewrite<'a> {
    destination: Destination<'a>,
    _lock: Option<File>,
}

impl<'a> Rewrite<'a> {
    /// Waits until nothing else is rewriting `output`, which is to be made from `input` and may be the same file.
    pub fn begin(input: &Path, output: &'a Path, exec: &Exec) -> Result<Self> {
        let lock = exec.wait_for(|| try_lock(output).map_err(Error::io(output)))?;
        let input = std::fs::metadata(input).map_err(Error::io(input))?;
        let permissions = input.is_file().then(|| input.permissions());
        Ok(Self { destination: Destination { path: output, permissions }, _lock: lock })
    }

    /// Where to save. The file holds the input's rows, so it is no more public than the input.
    pub fn destination(&self) -> Destination<'a> {
        self.destination.clone()
    }
}

/// `None` while another holds the lock, and `Some(None)` where there is nothing to lock.
fn try_lock(path: &Path) -> std::io::Result<Option<Option<File>>> {
    if !path.is_file() {
        return Ok(Some(None));
    }
    let file = open_lock(path)?;
    match file.try_lock() {
        Ok(()) => Ok(is_current(&file, path)?.then_some(Some(file))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) if cause.kind() == ErrorKind::Unsupported => Ok(Some(None)),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}

/// The file itself. NFS locks only what is open for writing.
#[cfg(unix)]
fn open_lock(path: &Path) -> std::io::Result<File> {
    File::options().read(true).write(true).open(path).or_else(|_| File::open(path))
}

/// The last holder may have replaced the file since it was opened.
#[cfg(unix)]
fn is_current(file: &File, path: &Path) -> std::io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    let (open, named) = (file.metadata()?, std::fs::metadata(path)?);
    Ok((open.dev(), open.ino()) == (named.dev(), named.ino()))
}

/// A file beside it, since a lock on Windows also keeps readers out.
#[cfg(not(unix))]
fn open_lock(path: &Path) -> std::io::Result<File> {
    let mut name = std::fs::canonicalize(path)?.into_os_string();
    name.push(".lock");
    File::options().create(true).truncate(false).write(true).open(name)
}

#[cfg(not(unix))]
fn is_current(_: &File, _: &Path) -> std::io::Result<bool> {
    Ok(true)
}
