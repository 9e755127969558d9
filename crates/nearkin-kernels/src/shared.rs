//! An array that its copies share, and that still grows in place.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::Pod;

use crate::memory::{OutOfMemory, try_zeroed};

const CACHE_LINE: usize = 64;

/// An array whose values never change. A clone costs nothing, and neither sees what is appended to the other.
///
/// The first clone to append takes the room after the shared values, so a line of versions grows in constant time for
/// each value. Any other moves to a buffer of its own, which starts on a cache line.
pub struct Shared<T> {
    start: NonNull<T>,
    len: usize,
    buffer: Arc<Buffer>,
}

/// Counts bytes from the array's start.
struct Buffer {
    _allocation: Box<dyn Send + Sync>,
    capacity: usize,
    /// It only rises, so each byte has one writer, and is written before any array covers it.
    claimed: AtomicUsize,
    /// Whether the bytes that are not claimed are zeros, and not uninitialised.
    is_zeroed: bool,
}

// SAFETY: an array only reads the values that it covers, and those are never written again.
unsafe impl<T: Send + Sync> Send for Shared<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Shared<T> {}

impl<T: Pod + Send + Sync> Shared<T> {
    /// Appends `count` zeros, after `fill` has written them. On a failure, the array is as it was.
    pub fn extend_with<E: From<OutOfMemory>>(
        &mut self,
        count: usize,
        fill: impl FnOnce(&mut [T]) -> Result<(), E>,
    ) -> Result<(), E> {
        let len = self.len.saturating_add(count);
        if count > 0 && !self.claim(len) {
            let roomy = if self.len == 0 { len } else { len.saturating_add(len / 2) };
            let mut moved = Self::with_room(roomy).or_else(|_| Self::with_room(len))?;
            moved.extend_from_slice(self)?;
            moved.extend_with(count, fill)?;
            *self = moved;
            return Ok(());
        }
        // SAFETY: the claim lies inside the buffer, and is this call's alone. Zeros are values of `T`.
        fill(unsafe {
            let end = self.start.add(self.len);
            if !self.buffer.is_zeroed {
                end.write_bytes(0, count);
            }
            std::slice::from_raw_parts_mut(end.as_ptr(), count)
        })?;
        self.len = len;
        Ok(())
    }

    /// Appends a copy of `values`.
    pub fn extend_from_slice(&mut self, values: &[T]) -> Result<(), OutOfMemory> {
        self.extend_with(values.len(), |room| {
            room.copy_from_slice(values);
            Ok(())
        })
    }

    /// Appends what `values` gives.
    pub fn extend(&mut self, values: impl ExactSizeIterator<Item = T>) -> Result<(), OutOfMemory> {
        self.extend_with(values.len(), |room| {
            room.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
            Ok(())
        })
    }

    /// An array of what `values` gives.
    pub fn collect(values: impl ExactSizeIterator<Item = T>) -> Result<Self, OutOfMemory> {
        let mut array = Self::default();
        array.extend(values).map(|()| array)
    }

    /// Keeps at most the first `len` values.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// The same array as bytes. It stays aligned for `T`, also when it moves.
    pub fn into_bytes(self) -> Shared<u8> {
        Shared { start: self.start.cast(), len: size_of_val(&self[..]), buffer: self.buffer }
    }

    fn claim(&self, len: usize) -> bool {
        let (end, wanted) = (self.len * size_of::<T>(), len.saturating_mul(size_of::<T>()));
        wanted <= self.buffer.capacity && self.buffer.claimed.compare_exchange(end, wanted, Relaxed, Relaxed).is_ok()
    }

    fn with_room(len: usize) -> Result<Self, OutOfMemory> {
        const { assert!(align_of::<T>() <= CACHE_LINE) };
        let capacity = len.saturating_mul(size_of::<T>());
        let mut bytes: Vec<u8> = try_zeroed(capacity.saturating_add(CACHE_LINE))?;
        let first = bytes.as_mut_ptr();
        let start = first.wrapping_add(first.addr().wrapping_neg() % CACHE_LINE);
        let buffer = Buffer { _allocation: Box::new(bytes), capacity, claimed: 0.into(), is_zeroed: true };
        Ok(Self {
            start: NonNull::new(start.cast()).expect("an allocation is not null"),
            len: 0,
            buffer: buffer.into(),
        })
    }
}

impl<T: Pod + Send + Sync> From<Vec<T>> for Shared<T> {
    /// Copies nothing, and grows into the vector's spare capacity.
    fn from(mut values: Vec<T>) -> Self {
        let start = NonNull::new(values.as_mut_ptr()).expect("a vector's pointer is not null");
        let (len, capacity) = (values.len(), values.capacity() * size_of::<T>());
        let claimed = (len * size_of::<T>()).into();
        Self {
            start,
            len,
            buffer: Buffer { _allocation: Box::new(values), capacity, claimed, is_zeroed: false }.into(),
        }
    }
}

impl<T: Pod + Send + Sync> Default for Shared<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self { start: self.start, len: self.len, buffer: self.buffer.clone() }
    }
}

impl<T> std::ops::Deref for Shared<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: `buffer` keeps the values alive, and they have been written for the last time.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl<T: std::fmt::Debug> std::fmt::Debug for Shared<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self[..].fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clones_grow_apart_and_only_one_in_place() {
        let mut first = Shared::from(vec![1u32, 2]);
        first.extend_from_slice(&[3, 4]).unwrap();
        let (earlier, mut second) = (first.clone(), first.clone());
        first.extend_from_slice(&[5]).unwrap();
        second.extend_from_slice(&[6]).unwrap();
        assert_eq!([&earlier[..], &first, &second], [&[1, 2, 3, 4][..], &[1, 2, 3, 4, 5], &[1, 2, 3, 4, 6]]);
        assert!(first.as_ptr() == earlier.as_ptr() && second.as_ptr().addr().is_multiple_of(CACHE_LINE));
    }

    #[test]
    fn a_failed_extension_leaves_nothing() {
        let mut array = Shared::from(Vec::<u8>::with_capacity(8));
        let failing = |room: &mut [u8]| {
            room.fill(7);
            Err(OutOfMemory)
        };
        assert!(array.extend_with(2, failing).is_err() && array.extend_with(usize::MAX, failing).is_err());
        array.extend_with(2, |_| Ok::<_, OutOfMemory>(())).unwrap();
        assert_eq!(array[..], [0, 0]);
    }
}
