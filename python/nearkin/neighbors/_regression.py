"""Regressors that average the neighbours' targets."""

import warnings
from typing import Any, Self

import numpy as np
import sklearn.neighbors
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import assert_all_finite
from sklearn.utils.metaestimators import available_if

from nearkin._arrays import as_matrix
from nearkin.neighbors._base import can_add_rows
from nearkin.neighbors._boundary import Rule
from nearkin.neighbors._metrics import MetricLike
from nearkin.neighbors._queries import KNeighborsMixin, RadiusNeighborsMixin
from nearkin.neighbors._supervised import SupervisedBase, Weights


class RegressorBase(SupervisedBase):
    def _check_targets(self, y: NDArray[Any]) -> NDArray[Any]:
        values = as_matrix(y.reshape(len(y), -1), "y").reshape(y.shape)
        assert_all_finite(values, input_name="y")
        return values

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The weighted mean of the neighbours' targets and, with `return_std`, their weighted standard deviation.

        With `X=None`, each training row is predicted without itself.
        """
        X = self._check_queries(X)
        shape = (-1, *self._target_shape)
        if return_std or callable(self._weighting()):
            scores = self._tally(X, "scores")
            means, spreads = scores[:, 0::2].reshape(shape).copy(), scores[:, 1::2].reshape(shape).copy()
        else:
            means = self._tally(X, "predictions").reshape(shape)
        if np.count_nonzero(np.isnan(means)):
            self._report_unanswered()
        return (means, spreads) if return_std else means

    def _report_unanswered(self) -> None:
        raise self._no_votes()


class _GrowingRegressor(RegressorBase):
    @available_if(can_add_rows)
    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Adds rows after those already fitted."""
        self._fit(X, y, sample_weight, append=True)
        return self


class KNeighborsRegressor(KNeighborsMixin, _GrowingRegressor, sklearn.neighbors.KNeighborsRegressor):
    """Predicts the mean target of the nearest training rows. Rows tied with the last of them share its weight.

    `weights` is "uniform", "distance" (1/D), "inverse-square", "gaussian" or a function of the distances. The other
    parameters are those of `NearestNeighbors`.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: MetricLike = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        recall: float | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, recall)
        self.n_neighbors = n_neighbors
        self.weights = weights


class RadiusNeighborsRegressor(RadiusNeighborsMixin, _GrowingRegressor, sklearn.neighbors.RadiusNeighborsRegressor):
    """Predicts the mean target of the training rows within a radius, and NaN where there are none.

    The other parameters are those of `KNeighborsRegressor`.
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: MetricLike = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, None)
        self.radius = radius
        self.weights = weights

    def _rule(self, X: Any) -> Rule:
        return Rule(radius=self.radius)

    def _report_unanswered(self) -> None:
        warnings.warn("One or more samples have no neighbors within specified radius; predicting NaN.", stacklevel=3)
