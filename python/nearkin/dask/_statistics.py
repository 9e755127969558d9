"""Column statistics that are taken for each partition and then combined."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nearkin._arrays import Floats, Matrix


class Moments(NamedTuple):
    rows: int
    mean: Floats
    # The sums of products of deviations from the mean: for every pair of columns, or only each with itself.
    scatter: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, rows: Matrix, pairwise: bool) -> "Moments | None":
        if not len(rows):
            return None
        mean = rows.mean(axis=0, dtype=np.float64)
        low, high = (np.asarray(extreme(rows, axis=0), dtype=np.float64) for extreme in (np.min, np.max))
        return cls(len(rows), mean, _products(rows - mean, pairwise), low, high)

    @classmethod
    def combined(cls, parts: Sequence["Moments | None"]) -> "Moments | None":
        filled = [part for part in parts if part is not None]
        if not filled:
            return None
        counts, means, scatters, lows, highs = map(np.array, zip(*filled, strict=True))
        mean = counts @ means / counts.sum()
        between = _products((means - mean) * np.sqrt(counts)[:, None], scatters.ndim == 3)
        return cls(int(counts.sum()), mean, scatters.sum(axis=0) + between, lows.min(axis=0), highs.max(axis=0))

    @property
    def varies(self) -> Any:
        """A constant column's scatter is rounding, which need not be zero."""
        return self.high > self.low

    @property
    def squares(self) -> Floats:
        return np.where(self.varies, np.diag(self.scatter) if self.scatter.ndim == 2 else self.scatter, 0)


def _products(deviations: Any, pairwise: bool) -> Floats:
    return np.asarray(deviations.T @ deviations if pairwise else np.einsum("ij,ij->j", deviations, deviations))


class Scaling(NamedTuple):
    """(x − centre) × factor. A constant column has the factor 0."""

    centre: Floats
    factor: Floats

    @classmethod
    def named(cls, name: str, moments: Moments) -> "Scaling":
        if name == "zscore":
            return cls(moments.mean, _inverse(np.sqrt(moments.squares / moments.rows)))
        return cls(moments.low, _inverse(moments.high - moments.low))

    def apply(self, rows: Matrix) -> Matrix:
        scaled = rows - self.centre
        scaled *= self.factor
        return np.asarray(scaled, dtype=np.float32 if rows.dtype == np.float32 else np.float64)


def estimated_parameters(metric: Any, moments: Moments, scaling: Scaling | None) -> dict[str, Floats]:
    """What one machine would estimate for "seuclidean" or "mahalanobis" on the scaled rows."""
    factor = np.ones(len(moments.mean)) if scaling is None else scaling.factor
    freedom = max(1, moments.rows - 1)
    deviations = np.sqrt(moments.squares / freedom) * factor
    if metric == "seuclidean":
        # The largest variance there is stands for a column that contributes nothing.
        return {"V": np.where(deviations > 0, deviations**2, np.finfo(np.float64).max)}
    # Inverting the correlations instead of the covariances keeps columns in small units from being cut off.
    to_unit = _inverse(deviations)
    correlations = moments.scatter / freedom * np.outer(factor * to_unit, factor * to_unit)
    return {"VI": np.linalg.pinv(correlations, rcond=1e-12, hermitian=True) * np.outer(to_unit, to_unit)}


def _inverse(values: Floats) -> Floats:
    return np.asarray(np.divide(1, values, out=np.zeros(len(values)), where=values > 0))
