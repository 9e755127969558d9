//! Bytes that are kept out of memory, in a temporary file that can grow.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memmap2::Mmap;
use nearkin_kernels::fork;
use nearkin_kernels::memory::zeroed;

use super::body::read_at;
use super::layout::STEP_BYTES;
use crate::exec::ranges;
use crate::{Error, Exec, Result};

/// Bytes that never change. Clones share them as those of a [`Shared`](nearkin_kernels::Shared) do.
#[derive(Clone)]
pub(crate) struct Scratch {
    file: Arc<SharedFile>,
    written: Option<Arc<Mmap>>,
}

/// It has no name, so no other program changes it, and the system deletes it once it is closed.
struct SharedFile {
    file: File,
    claimed: AtomicUsize,
    /// A forked child shares the file but not `claimed`, so only the process that made it appends.
    generation: u32,
}

/// Writes the bytes that start at an offset.
pub(crate) type ReadAt<'a> = dyn Fn(usize, &mut [u8]) -> Result<()> + Sync + 'a;

fn failed(cause: std::io::Error) -> Error {
    Error::io(std::env::temp_dir())(cause)
}

impl Scratch {
    /// A file of `len` bytes, which `read` gives in whole `unit`s. They are aligned for any number.
    pub fn new(len: usize, unit: usize, read: &ReadAt, exec: &Exec) -> Result<Self> {
        let file = tempfile::tempfile().map_err(failed)?;
        let step = STEP_BYTES.next_multiple_of(unit).min(len);
        let mut room: Vec<u64> = zeroed(step.div_ceil(8));
        for span in ranges(len, step) {
            exec.check()?;
            let bytes = &mut bytemuck::cast_slice_mut(&mut room)[..span.len()];
            read(span.start, bytes)?;
            (&file).write_all(bytes).map_err(failed)?;
        }
        Self::mapped(Arc::new(SharedFile { file, claimed: len.into(), generation: fork::generation() }), len)
    }

    /// These bytes, and then `added`.
    pub fn appended(&self, added: &[u8], exec: &Exec) -> Result<Self> {
        let (SharedFile { file, claimed, generation }, len) = (&*self.file, self.bytes().len());
        let Range { start, end } = len..len + added.len();
        if *generation != fork::generation() || claimed.compare_exchange(start, end, Relaxed, Relaxed).is_err() {
            return Self::new(len, 1, &|offset, into| self.read(offset, into), exec)?.appended(added, exec);
        }
        write_at(file, start, added).map_err(failed)?;
        Self::mapped(self.file.clone(), end)
    }

    #[allow(unsafe_code, reason = "mapping a file")]
    fn mapped(file: Arc<SharedFile>, len: usize) -> Result<Self> {
        // SAFETY: these bytes have been written, and nothing writes them again.
        let map = || unsafe { memmap2::MmapOptions::new().len(len).map(&file.file) };
        Ok(Self { written: (len > 0).then(map).transpose().map_err(failed)?.map(Arc::new), file })
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.written.as_deref().map_or(&[], |map| map)
    }

    /// Copies some bytes, without mapping them in.
    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        read_at(&self.file.file, offset, into).map_err(failed)
    }
}

/// Uses no cursor, which a read moves on Windows.
fn write_at(file: &File, offset: usize, bytes: &[u8]) -> std::io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::write_all_at(file, bytes, offset as u64);
    #[cfg(windows)]
    {
        let mut done = 0;
        while done < bytes.len() {
            match std::os::windows::fs::FileExt::seek_write(file, &bytes[done..], (offset + done) as u64)? {
                0 => return Err(std::io::ErrorKind::WriteZero.into()),
                count => done += count,
            }
        }
        Ok(())
    }
}
