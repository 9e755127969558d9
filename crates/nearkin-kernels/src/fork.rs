//! Telling a forked process from its parent, without a system call.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static GENERATION: AtomicU32 = AtomicU32::new(1);

/// A number above 0 that no ancestor of this process had.
///
/// A child has none of its parent's other threads, so whatever they hold under another number is free.
#[inline]
pub fn generation() -> u32 {
    #[cfg(unix)]
    {
        use std::sync::atomic::AtomicBool;
        static IS_WATCHING: AtomicBool = AtomicBool::new(false);
        extern "C" fn in_child() {
            GENERATION.fetch_add(1, Relaxed);
        }
        // Two threads may both register, which only makes the steps larger.
        if !IS_WATCHING.load(Relaxed) {
            // SAFETY: the handler only changes an atomic.
            unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
            IS_WATCHING.store(true, Relaxed);
        }
    }
    GENERATION.load(Relaxed)
}
