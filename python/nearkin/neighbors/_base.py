"""What every estimator that searches has in common: its metric and its training rows."""

from functools import cache
from typing import Any

import numpy as np
import sklearn.neighbors
from joblib import cpu_count
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin.neighbors._inputs import ROW_FORMAT, check_distances, check_queries, check_sample_weight
from nearkin.neighbors._metrics import Metric, MetricLike, resolve_metric
from nearkin.neighbors._mixed import MixedRows
from nearkin.neighbors._parameters import check_parameters
from nearkin.neighbors._space import Space
from nearkin.neighbors._training import Batch, Settings, Training


@cache
def _usable_cores() -> int:
    """Those that the process's affinity and its container's quota allow."""
    return int(cpu_count())


def threads_for(n_jobs: int | None) -> int | None:
    if n_jobs is None or n_jobs == -1:
        return None
    return min(n_jobs, _usable_cores()) if n_jobs > 0 else max(1, _usable_cores() + 1 + n_jobs)


def can_add_rows(estimator: "NeighborsBase") -> bool:
    if estimator.metric == "precomputed":
        raise AttributeError("Rows cannot be added to precomputed distances. Fit on the whole matrix.")
    return True


class NeighborsBase(BaseEstimator):
    """It comes before scikit-learn's class among an estimator's bases, so that no search of theirs is inherited."""

    # scikit-learn reads these of a fitted estimator that it is given in place of rows.
    _fit_method, _tree = "brute", None
    _mixed: MixedRows | None = None

    def __init__(
        self,
        algorithm: str,
        leaf_size: int,
        metric: MetricLike,
        p: float,
        metric_params: dict[str, Any] | None,
        n_jobs: int | None,
        recall: float | None,
    ) -> None:
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.recall = recall

    def _fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        append: bool = False,
        for_graph: bool = False,
    ) -> None:
        if self.__sklearn_is_fitted__() and not append:
            del self._training
        append = self.__sklearn_is_fitted__()
        self._check_parameters()
        if isinstance(X, BaseEstimator | sklearn.neighbors.KDTree | sklearn.neighbors.BallTree):
            X = X._fit_X if isinstance(X, BaseEstimator) else np.asarray(X.data)
        if self.metric == "precomputed":
            X = check_distances(X)
        if not append:
            self._mixed = MixedRows(X, self.metric_params) if self.metric == "gower" else None
        X, targets = self._check_data(self._as_numbers(X), y, reset=not append)
        if self.metric == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(f"Precomputed matrix must be square. Input is a {X.shape[0]}x{X.shape[1]} matrix.")
        weights = None if sample_weight is None else check_sample_weight(sample_weight, X.shape[0], may_vanish=append)
        batch = Batch(X, targets, weights)

        if append:
            self._training.add(batch, self._settings_for(batch, self._training.settings))
            self.n_samples_fit_ += X.shape[0]
            return
        categories = {} if self._mixed is None else {"categorical": self._mixed.categories}
        metric = self._resolve_metric({**(self.metric_params or {}), **categories})
        self._training: Training = Training(
            batch, self._settings_for(batch, Settings(metric, self.recall, self._threads, for_graph=for_graph))
        )
        self.n_samples_fit_: int = X.shape[0]
        self.effective_metric_ = metric.name
        self.effective_metric_params_ = dict(metric.parameters)

    def _resolve_metric(self, parameters: dict[str, Any]) -> Metric:
        return resolve_metric(self.metric, self.p, parameters)

    def _as_numbers(self, X: Any) -> Any:
        return X if self._mixed is None else self._mixed.as_numbers(X)

    def _check_parameters(self) -> None:
        check_parameters(self)

    def _check_data(self, X: Any, y: Any, reset: bool) -> tuple[Any, Any]:
        """The rows, and the targets with a column for each output. The extension finds NaN and infinity in X."""
        return validate_data(self, X, reset=reset, ensure_all_finite=False, **ROW_FORMAT), None

    def _settings_for(self, batch: Batch, settings: Settings) -> Settings:
        return settings

    @property
    def _threads(self) -> int | None:
        return threads_for(self.n_jobs)

    @property
    def _space(self) -> Space:
        return self._training.fitted().space

    @property
    def _fit_X(self) -> Any:
        self._check_fitted()
        return self._space.rows

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _check_queries(self, X: Any) -> Any:
        self._check_fitted()
        if X is None:
            return None
        if self.effective_metric_ != "precomputed":
            return check_queries(self, self._as_numbers(X))
        X = check_distances(X)
        if X.shape[1] != self.n_samples_fit_:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {self.n_samples_fit_} features "
                "as input: the distance to each training row."
            )
        return X

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_training")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric in ("gower", "nan_euclidean")
        return tags
