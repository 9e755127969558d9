//! What voters ask of their targets and weights.

use crate::collect::Groups;
use crate::{Result, ensure};

/// Fails unless there is a target, and if given a usable weight, for each row.
pub(super) fn check_rows(groups: &Groups, targets: usize, weights: Option<&[f64]>) -> Result<()> {
    let rows = groups.rows();
    ensure!(targets == rows, "there are {targets} targets for {rows} rows");
    let Some(weights) = weights else { return Ok(()) };
    ensure!(weights.len() == rows, "there are {} weights for {rows} rows", weights.len());
    ensure!(weights.iter().all(|weight| (0.0..1e300).contains(weight)), "row weights must be finite and not negative");
    Ok(())
}
