"""What follows from the column statistics, which the extension takes for each partition and then merges."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from nearkin._arrays import Floats, Matrix, aligned, as_matrix
from nearkin._core import Moments, scaled
from nearkin.neighbors._boundary import Scaling


def moments_of(rows: Any, pairwise: bool = False) -> Moments | None:
    return Moments.of(as_matrix(rows), pairwise) if len(rows) else None


def merged(parts: Sequence[Moments | None]) -> Moments | None:
    filled = [part for part in parts if part is not None]
    return reduce(Moments.merged, filled) if filled else None


def scaled_rows(X: Any, scaling: Scaling | None) -> Matrix:
    if scaling is None:
        return as_matrix(X)
    return scaled(as_matrix(X), Scaling(center=aligned(scaling["center"]), spread=aligned(scaling["spread"])))


def estimated_parameters(metric: Any, moments: Moments, scaling: Scaling | None) -> dict[str, Floats]:
    """What one machine would estimate for "seuclidean" or "mahalanobis" on the scaled rows."""
    deviations = moments.deviations
    spread = np.ones(len(deviations)) if scaling is None else scaling["spread"]
    if metric == "mahalanobis":
        whitening = moments.whitening() * spread
        return {"VI": whitening.T @ whitening}
    # The largest variance there is stands for a column that contributes nothing.
    variances, varies = np.full(len(spread), np.finfo(np.float64).max), deviations > 0
    variances[varies] = (deviations[varies] / spread[varies]) ** 2 * moments.rows / max(1, moments.rows - 1)
    return {"V": variances}
