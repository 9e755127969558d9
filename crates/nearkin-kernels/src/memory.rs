//! Allocation and prefetching for large arrays.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use bytemuck::Zeroable;

/// The system has refused memory.
#[derive(Clone, Copy, Debug)]
pub struct OutOfMemory;

impl From<std::collections::TryReserveError> for OutOfMemory {
    fn from(_: std::collections::TryReserveError) -> Self {
        Self
    }
}

/// Runs `work`, in which [`zeroed`] and [`with_capacity`] may fail.
#[inline]
pub fn fallibly<T, E: From<OutOfMemory>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| match payload.is::<OutOfMemory>() {
        true => Err(OutOfMemory.into()),
        false => resume_unwind(payload),
    })
}

/// For code that returns no errors: a failure unwinds to the nearest [`fallibly`].
#[inline]
pub fn or_unwind<T>(allocated: Result<T, impl Into<OutOfMemory>>) -> T {
    allocated.unwrap_or_else(|_| resume_unwind(Box::new(OutOfMemory)))
}

/// An empty vector with room for `len` values. A failure [unwinds](or_unwind).
pub fn with_capacity<T>(len: usize) -> Vec<T> {
    let mut values = Vec::new();
    or_unwind(values.try_reserve_exact(len));
    values
}

/// A vector of what `values` gives. A failure [unwinds](or_unwind).
pub fn collected<T>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let values = values.into_iter();
    let mut all = with_capacity(values.size_hint().0);
    values.for_each(|value| {
        or_unwind(all.try_reserve(1));
        all.push(value);
    });
    all
}

/// As [`try_zeroed`], but a failure [unwinds](or_unwind).
pub fn zeroed<T: Zeroable>(len: usize) -> Vec<T> {
    or_unwind(try_zeroed(len))
}

/// A zeroed vector, on huge pages where it is large and the system offers them.
///
/// Filling a fresh array is otherwise dominated by page faults, and reading it at random by TLB misses.
pub fn try_zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>, OutOfMemory> {
    let values: Vec<T> = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| OutOfMemory)?;
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let address = values.as_ptr() as usize;
        let start = address.next_multiple_of(HUGE_PAGE);
        let end = (address + size_of_val(values.as_slice())) / HUGE_PAGE * HUGE_PAGE;
        if start < end {
            // SAFETY: the range lies inside `values`, and this advice changes no contents.
            unsafe { libc::madvise(start as *mut libc::c_void, end - start, libc::MADV_HUGEPAGE) };
        }
    }
    Ok(values)
}

/// Asks for `values` to be brought into the cache.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    let start = values.as_ptr().cast::<u8>();
    let skew = start as usize % 64;
    for offset in (0..skew + size_of_val(values)).step_by(64) {
        prefetch_line(start.wrapping_sub(skew).wrapping_add(offset));
    }
}

/// Asks for the cache line at any address.
#[inline(always)]
#[allow(clippy::not_unsafe_ptr_arg_deref, reason = "nothing is read")]
pub fn prefetch_line<T>(address: *const T) {
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    // SAFETY: a prefetch never faults.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
    let _ = address;
}
