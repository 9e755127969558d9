//! An allocator that outlives the end of memory.
//!
//! Large allocations can fail, and are checked. Rust ends the process when a small one does, so some memory is set
//! aside for those, and work stops once it has been drawn on.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr};

/// It is never touched, so it takes address space and no memory. The size makes the C library map it by itself.
const CUSHION: Layout = Layout::new::<[u8; 48 << 20]>();

static HELD: AtomicPtr<u8> = AtomicPtr::new(null_mut());
static IS_SPENT: AtomicBool = AtomicBool::new(false);

/// The system's allocator, with memory set aside for when it refuses.
pub struct Cushioned;

impl Cushioned {
    /// Sets the memory aside, if it can be had, and lets work go on. Call it before each job.
    #[inline]
    pub fn restore() {
        if HELD.load(Relaxed).is_null() {
            // SAFETY: the layout is not empty, and a cushion that is not kept is freed with it.
            unsafe {
                let fresh = System.alloc(CUSHION);
                if !fresh.is_null() && HELD.compare_exchange(null_mut(), fresh, AcqRel, Acquire).is_err() {
                    System.dealloc(fresh, CUSHION);
                }
            }
        }
        if Self::is_spent() {
            IS_SPENT.store(false, Relaxed);
        }
    }

    /// Whether the system has refused memory, so that work should stop.
    #[inline]
    pub fn is_spent() -> bool {
        IS_SPENT.load(Relaxed)
    }
}

#[inline(always)]
fn or_again(bytes: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let memory = allocate();
    if memory.is_null() && bytes <= CUSHION.size() { retry(&allocate) } else { memory }
}

#[cold]
fn retry(allocate: &dyn Fn() -> *mut u8) -> *mut u8 {
    IS_SPENT.store(true, Relaxed);
    match HELD.swap(null_mut(), AcqRel) {
        // Another thread may be freeing it just now.
        held if held.is_null() => std::thread::sleep(std::time::Duration::from_millis(2)),
        // SAFETY: `restore` allocated it with this layout, and the swap made it this call's alone.
        held => unsafe { System.dealloc(held, CUSHION) },
    }
    allocate()
}

// SAFETY: every call goes to the system's allocator with the caller's own arguments. A failed one changes nothing, so
// it can be made again.
unsafe impl GlobalAlloc for Cushioned {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        or_again(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        or_again(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        or_again(size, || unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}
