//! Calls into libraries that panic on some damaged files.

use std::panic::{AssertUnwindSafe, catch_unwind};

use nearkin_kernels::memory::fallibly;
use nearkin_search::Error;
use nearkin_search::text::printable;

pub(crate) type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(crate) fn guarded<T>(call: impl FnOnce() -> Result<T, Failure>) -> Result<T, String> {
    let outcome = catch_unwind(AssertUnwindSafe(|| fallibly(|| Ok::<_, Error>(call())))).map_or_else(
        |_| Err("the data is damaged".into()),
        |outcome| outcome.unwrap_or_else(|out_of_memory| Err(out_of_memory.into())),
    );
    outcome.map_err(|cause| printable(&cause.to_string()).into_owned())
}
