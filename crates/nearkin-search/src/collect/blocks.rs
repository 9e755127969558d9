//! Sharing the queries of a batch among threads.

use std::ops::Range;

use super::hit::Hit;
use crate::exec::ranges;
use crate::{Exec, Result};

/// Receives the hits of each query of one block: once each, in any order, with the query's position in the batch.
pub type Visitor<'v, T = Hit> = Box<dyn FnMut(usize, &[T]) + Send + 'v>;

/// Makes the [`Visitor`] of each block. It is called with consecutive ranges of queries, in order, so it can hand each
/// block its own part of an output. Where the blocks are cut depends on the number of threads.
pub type Visitors<'a, 'v, T = Hit> = &'a mut (dyn FnMut(Range<usize>) -> Visitor<'v, T> + Send);

/// Shares the queries among the threads, `size` at a time. Each thread has one `scratch` value.
pub(crate) fn for_each_block<'v, S, T>(
    queries: usize,
    size: usize,
    visitors: Visitors<'_, 'v, T>,
    exec: &Exec,
    scratch: impl Fn() -> S + Sync,
    search: impl Fn(&mut S, Range<usize>, &mut Visitor<'v, T>) -> Result<()> + Sync,
) -> Result<()> {
    exec.begin("searching", queries);
    let blocks = ranges(queries, size).map(|block| (visitors(block.clone()), block));
    exec.for_each_with(blocks, scratch, |scratch, (mut visitor, block)| {
        search(scratch, block.clone(), &mut visitor).inspect(|()| exec.advance(block.len()))
    })
}
