"""The local outlier factor of Breunig, Kriegel, Ng and Sander (2000)."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import sklearn.neighbors
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from nearkin._arrays import Floats, Positions
from nearkin.neighbors._metrics import MetricLike
from nearkin.neighbors._queries import KNeighborsMixin

# Keeps the density finite where more than k rows are identical.
_SMALLEST_REACH = 1e-10
# Only a row beside such a heap gets a factor this large.
_ABSURD_FACTOR = 1e7


def _needs_novelty(method: str, novelty: bool) -> Callable[["LocalOutlierFactor"], bool]:
    def check(estimator: "LocalOutlierFactor") -> bool:
        if bool(estimator.novelty) != novelty:
            purpose = "to score new rows" if novelty else "to label the training rows"
            raise AttributeError(
                f"{method} is not available when novelty={not novelty}. Use novelty={novelty} {purpose}."
            )
        return True

    return check


class LocalOutlierFactor(KNeighborsMixin, sklearn.neighbors.LocalOutlierFactor):
    """Finds rows whose surroundings are much sparser than their neighbours' surroundings.

    `contamination` is the expected share of outliers; "auto" flags factors above 1.5. With `novelty=True` the
    estimator scores new rows instead of its training rows. The other parameters are those of `NearestNeighbors`.
    """

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: MetricLike = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        contamination: str | float = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
        recall: float | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, recall)
        self.n_neighbors = n_neighbors
        self.contamination = contamination
        self.novelty = novelty

    def fit(self, X: Any, y: Any = None) -> Self:
        """Scores the rows of X into `negative_outlier_factor_`."""
        self._fit(X)
        rows = self.n_samples_fit_
        if self.n_neighbors > rows:
            warnings.warn(
                f"n_neighbors ({self.n_neighbors}) is more than the {rows} samples, "
                "so n_neighbors will be set to (n_samples - 1).",
                stacklevel=2,
            )
        self.n_neighbors_ = max(1, min(self.n_neighbors, rows - 1))
        distances, neighbors = self._nearest(None, self.n_neighbors_)
        self._k_distance = distances[:, -1].copy()
        self._density = self._reachability_density(distances, neighbors)
        factors = self._density[neighbors].mean(axis=1) / self._density
        self.negative_outlier_factor_ = _in_precision_of(X, -factors)
        if isinstance(self.contamination, str):
            self.offset_ = -1.5
        else:
            self.offset_ = float(np.percentile(self.negative_outlier_factor_, 100 * self.contamination))
        _warn_of_duplicates(factors, stacklevel=3)
        return self

    @available_if(_needs_novelty("fit_predict", novelty=False))
    def fit_predict(self, X: Any, y: Any = None) -> Positions:
        """-1 for each outlier among the rows of X, and 1 for the others."""
        return self.fit(X)._predict()

    @available_if(_needs_novelty("predict", novelty=True))
    def predict(self, X: Any = None) -> Positions:
        """-1 for each new row that is an outlier, and 1 for the others."""
        return self._predict(X)

    @available_if(_needs_novelty("decision_function", novelty=True))
    def decision_function(self, X: Any) -> NDArray[np.floating[Any]]:
        """`score_samples`, shifted so that outliers are negative."""
        return self._scores(X) - self.offset_

    @available_if(_needs_novelty("score_samples", novelty=True))
    def score_samples(self, X: Any) -> NDArray[np.floating[Any]]:
        """Minus the outlier factor of each new row: near -1 for an ordinary row, lower for an outlier."""
        return self._scores(X)

    def _predict(self, X: Any = None) -> Positions:
        self._check_fitted()
        scores = self.negative_outlier_factor_ if X is None else self._scores(X)
        return np.where(scores < self.offset_, -1, 1)

    def _scores(self, X: Any) -> NDArray[np.floating[Any]]:
        self._check_fitted()
        distances, neighbors = self._nearest(X, self.n_neighbors_)
        factors = self._density[neighbors].mean(axis=1) / self._reachability_density(distances, neighbors)
        _warn_of_duplicates(factors, stacklevel=4)
        return _in_precision_of(X, -factors)

    def _reachability_density(self, distances: Floats, neighbors: Positions) -> Floats:
        reach: Floats = np.maximum(distances, self._k_distance[neighbors]).mean(axis=1)
        return 1 / (reach + _SMALLEST_REACH)


def _warn_of_duplicates(factors: Floats, stacklevel: int) -> None:
    if factors.max() > _ABSURD_FACTOR:
        warnings.warn(
            "Duplicate values are leading to incorrect results. "
            "Increase the number of neighbors for more accurate results. Or use nearkin.outliers.",
            stacklevel=stacklevel,
        )


def _in_precision_of(X: Any, scores: Floats) -> NDArray[np.floating[Any]]:
    return scores.astype(np.float32) if getattr(X, "dtype", None) is np.dtype(np.float32) else scores
