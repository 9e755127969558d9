//! A large array of words: in memory, or left in the file of an index.

use std::ops::Range;

use nearkin_kernels::tile::Aligned;

use crate::store::{Mapped, Reader};
use crate::{Exec, Result};

pub(super) enum Words {
    Owned(Aligned),
    InFile(Mapped),
}

impl Words {
    pub fn read(reader: &Reader, name: &str, map: bool) -> Result<Self> {
        Ok(match reader.map::<u32>(name)?.filter(|_| map) {
            Some(array) => Self::InFile(array),
            None => Self::Owned(Aligned::from(reader.borrow::<u32>(name)?)),
        })
    }

    /// The words, which mean nothing until they are verified.
    #[inline]
    pub fn unverified(&self) -> &[u32] {
        match self {
            Self::Owned(words) => words,
            Self::InFile(array) => array.values(),
        }
    }

    #[inline]
    pub fn verify(&self, span: Range<usize>) -> Result<()> {
        if let Self::InFile(array) = self { array.verify(4 * span.start..4 * span.end) } else { Ok(()) }
    }

    pub fn verified(&self, exec: &Exec) -> Result<&[u32]> {
        if let Self::InFile(array) = self {
            array.verify_all(exec)?;
        }
        Ok(self.unverified())
    }

    pub fn copy(&self, exec: &Exec) -> Result<Aligned> {
        Ok(Aligned::from(bytemuck::cast_slice(self.verified(exec)?)))
    }

    /// Brings the words into memory, so that they can change.
    pub fn own(&mut self, exec: &Exec) -> Result<()> {
        if let Self::InFile(_) = self {
            *self = Self::Owned(self.copy(exec)?);
        }
        Ok(())
    }
}
