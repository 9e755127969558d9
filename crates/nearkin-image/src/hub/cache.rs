//! One model's folder in the cache.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::settings::{CONFIG, PREPROCESSING, TENSORS};

/// A model's files at one commit.
pub(crate) struct Snapshot {
    pub folder: PathBuf,
    pub commit: String,
}

impl Snapshot {
    pub(super) fn has_network(&self) -> bool {
        [CONFIG, TENSORS].iter().all(|file| self.folder.join(file).exists())
    }
}

pub(super) struct Cache {
    root: PathBuf,
    locks: PathBuf,
}

impl Cache {
    pub(super) fn new(cache: &Path, model: &str) -> Self {
        let name = format!("models--{}", model.replace('/', "--"));
        Self { root: cache.join(&name), locks: cache.join(".locks").join(name) }
    }

    /// The commit that the main branch had when it was last asked for.
    pub(super) fn main(&self) -> Option<String> {
        fs::read_to_string(self.root.join("refs/main")).ok().map(|commit| commit.trim().to_owned())
    }

    pub(super) fn set_main(&self, commit: &str) -> io::Result<()> {
        let folder = self.root.join("refs");
        fs::create_dir_all(&folder)?;
        // With ordinary permissions, since several users may share a cache.
        let mut reference = tempfile::Builder::new().make_in(&folder, |path| File::create_new(path))?;
        reference.write_all(commit.as_bytes())?;
        reference.persist(folder.join("main"))?;
        Ok(())
    }

    pub(super) fn snapshot(&self, commit: &str) -> Snapshot {
        Snapshot { folder: self.root.join("snapshots").join(commit), commit: commit.to_owned() }
    }

    pub(super) fn snapshots(&self) -> impl Iterator<Item = Snapshot> {
        let entries = fs::read_dir(self.root.join("snapshots")).into_iter().flatten().flatten();
        entries.filter_map(|entry| Some(self.snapshot(entry.file_name().to_str()?)))
    }

    /// Whether the snapshot has this file, or the hub is known to lack it.
    pub(super) fn knows(&self, commit: &str, file: &str) -> bool {
        self.snapshot(commit).folder.join(file).exists()
            || (file == PREPROCESSING && self.absence(commit, file).exists())
    }

    pub(super) fn mark_absent(&self, commit: &str, file: &str) -> io::Result<()> {
        create(&self.absence(commit, file)).map(drop)
    }

    fn absence(&self, commit: &str, file: &str) -> PathBuf {
        self.root.join(".no_exist").join(commit).join(file)
    }

    pub(super) fn blob(&self, etag: &str) -> PathBuf {
        self.root.join("blobs").join(etag)
    }

    /// The file that is locked while a blob is written.
    pub(super) fn lock_file(&self, etag: &str) -> io::Result<File> {
        create(&self.locks.join(format!("{etag}.lock")))
    }

    /// Puts a blob in a snapshot: as a relative link, or the file itself where there are no links.
    pub(super) fn link(&self, etag: &str, commit: &str, file: &str) -> io::Result<()> {
        let folder = self.snapshot(commit).folder;
        fs::create_dir_all(&folder)?;
        let name = folder.join(file);
        #[cfg(unix)]
        if std::os::unix::fs::symlink(Path::new("../../blobs").join(etag), &name).is_ok() {
            return Ok(());
        }
        if name.exists() { Ok(()) } else { fs::rename(self.blob(etag), name) }
    }
}

/// Opens a file at its end, and makes it and its folder if need be.
pub(super) fn create(path: &Path) -> io::Result<File> {
    path.parent().map(fs::create_dir_all).transpose()?;
    File::options().append(true).create(true).open(path)
}
