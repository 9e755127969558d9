//! Allocation and prefetching for large arrays.

use bytemuck::Zeroable;

/// A zeroed vector, on huge pages where it is large and the system offers them.
///
/// Filling a fresh array is otherwise dominated by page faults, and reading it at random by TLB misses.
pub fn zeroed<T: Zeroable>(len: usize) -> Vec<T> {
    let values: Vec<T> = bytemuck::zeroed_vec(len);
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
    values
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
