//! Copying a caller's rows in one pass. Each piece is narrowed, checked and hashed while it is in the cache.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nearkin_kernels::memory::zeroed;

use crate::collect::Groups;
use crate::exec::ranges;
use crate::matrix::{BYTES_FOR_A_THREAD, Width};
use crate::{Exec, Matrix, MatrixView, Metric, Result};

/// The values of one piece.
const PIECE: usize = 1 << 14;

/// A copy of `rows` in the narrowest type, and which of them are identical. Fails unless the metric is defined on them.
pub(super) fn take_in(rows: MatrixView, metric: &Metric, exec: &Exec) -> Result<(Matrix, Groups)> {
    let likely = rows.slice(0..rows.rows().min(PIECE.div_ceil(rows.columns()))).narrowest_width(exec)?;
    let (copy, hashes) = match copy_as(likely, rows, metric, exec)? {
        Some(copied) => copied,
        None => {
            metric.check(rows, exec)?;
            copy_as(rows.narrowest_width(exec)?, rows, metric, exec)?.expect("every piece is valid, and fits")
        }
    };
    let groups = Groups::of_hashed_rows(copy.view(), &hashes, exec)?;
    Ok((copy, groups))
}

/// The copy and the hash of each row, unless some piece is not valid or does not fit.
fn copy_as(width: Width, rows: MatrixView, metric: &Metric, exec: &Exec) -> Result<Option<(Matrix, Vec<u64>)>> {
    let (row_bytes, mut hashes) = (rows.columns() * width.bytes(), zeroed(rows.rows()));
    let (share, piece, has_failed) =
        (BYTES_FOR_A_THREAD.div_ceil(row_bytes), PIECE.div_ceil(rows.columns()), AtomicBool::new(false));
    let alone = exec.clone().with_threads(1);
    let copy = Matrix::from_bytes(width, rows.rows(), rows.columns(), |bytes| {
        let shares = ranges(rows.rows(), share).zip(bytes.chunks_mut(share * row_bytes)).zip(hashes.chunks_mut(share));
        exec.for_each(shares, |((span, bytes), hashes)| {
            let (rows, into) = (rows.slice(span), bytes.chunks_mut(piece * row_bytes).zip(hashes.chunks_mut(piece)));
            for (rows, (bytes, hashes)) in ranges(rows.rows(), piece).map(|span| rows.slice(span)).zip(into) {
                rows.write_as(width, exec.isa(), bytes);
                let fits = width == rows.width() || rows.fits(width, &alone)?;
                let copied = MatrixView::of_checked_shape(width.cast(bytes), rows.columns());
                if has_failed.load(Relaxed) || !fits || is_refused(metric.check(copied, &alone))? {
                    has_failed.store(true, Relaxed);
                    break;
                }
                bytes.chunks(row_bytes).zip(hashes).for_each(|(row, hash)| *hash = Groups::hash(row));
            }
            Ok(())
        })
    })?;
    Ok((!has_failed.into_inner()).then_some((copy, hashes)))
}

/// A bad cell is reported later, with its place among all the rows.
fn is_refused(checked: Result<()>) -> Result<bool> {
    match checked {
        Err(crate::Error::Cell { .. }) => Ok(true),
        other => other.map(|()| false),
    }
}
