"""Neighbour searches as an estimator, as transformers and as functions that return graphs."""

from copy import copy
from typing import Any, Self

import sklearn.neighbors
from sklearn.utils.metaestimators import available_if

from nearkin.neighbors._base import NeighborsBase, can_add_rows
from nearkin.neighbors._metrics import Metric, MetricLike
from nearkin.neighbors._parameters import check_parameters, number
from nearkin.neighbors._queries import KNeighborsMixin, RadiusNeighborsMixin


class NearestNeighbors(KNeighborsMixin, RadiusNeighborsMixin, sklearn.neighbors.NearestNeighbors):
    """Finds the training rows nearest to each query, or those within a radius.

    Parameters
    ----------
    n_neighbors, radius
        The defaults of `kneighbors` and `radius_neighbors`.
    algorithm, leaf_size
        Accepted as hints. The index is chosen from the data, and no choice changes a result.
    metric, p, metric_params
        Any of `VALID_METRICS`, "precomputed", or a function of two rows. `p` is the exponent of "minkowski".
        "dot" is minus the product of two rows, so that the largest comes first, and a radius may be negative.
    n_jobs
        The number of threads. None uses every core.
    recall
        The share of the true neighbours to find, for a faster, approximate search. None is exact.
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: MetricLike = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        recall: float | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, recall)
        self.n_neighbors = n_neighbors
        self.radius = radius

    def fit(self, X: Any, y: Any = None) -> Self:
        """Indexes a copy of the rows of X."""
        self._fit(X)
        return self

    @available_if(can_add_rows)
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Adds the rows of X after those already fitted."""
        self._fit(X, append=True)
        return self

    def _check_parameters(self) -> None:
        any_radius = {"radius": number("other than NaN", lambda value: value == value).or_none()}
        check_parameters(self, **(any_radius if self.metric == "dot" else {}))

    def _resolve_metric(self, parameters: dict[str, Any]) -> Metric:
        if self.metric == "dot" and parameters:
            raise ValueError("Metric 'dot' takes no parameter.")
        return Metric("dot") if self.metric == "dot" else super()._resolve_metric(parameters)


class _GraphTransformer(NeighborsBase):
    def fit(self, X: Any, y: Any = None) -> Self:
        """Indexes a copy of the rows of X. Each becomes a column of the output."""
        self._fit(X)
        self._n_features_out = self.n_samples_fit_
        return self


class KNeighborsTransformer(KNeighborsMixin, _GraphTransformer, sklearn.neighbors.KNeighborsTransformer):
    """Turns rows into a sparse graph of their nearest training rows, for estimators with metric="precomputed".

    `mode` is "distance" or "connectivity". The other parameters are those of `NearestNeighbors`.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: MetricLike = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        recall: float | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, recall)
        self.mode = mode
        self.n_neighbors = n_neighbors

    def transform(self, X: Any) -> Any:
        """The graph. A row of distances has one more entry, since a training row's first neighbour is itself."""
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """The graph of the rows of X among themselves, in less time than `fit` and `transform` take."""
        self._fit(X, for_graph=True)
        self._n_features_out = self.n_samples_fit_
        return self._graph_of_rows(self.n_neighbors + (self.mode == "distance"), self.mode)


class RadiusNeighborsTransformer(RadiusNeighborsMixin, _GraphTransformer, sklearn.neighbors.RadiusNeighborsTransformer):
    """Turns rows into a sparse graph of the training rows within a radius, for estimators with metric="precomputed".

    `mode` is "distance" or "connectivity". The other parameters are those of `NearestNeighbors`.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: MetricLike = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs, None)
        self.mode = mode
        self.radius = radius

    def transform(self, X: Any) -> Any:
        """The graph, each row sorted by distance."""
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: MetricLike = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
    recall: float | None = None,
) -> Any:
    """The sparse graph that links each row of X, a matrix or a fitted estimator, to its nearest rows."""
    search = _fitted(X, {"metric": metric, "p": p, "metric_params": metric_params}, n_jobs, recall)
    if _includes_self(include_self, mode):
        return search._graph_of_rows(n_neighbors, mode)
    return search.kneighbors_graph(None, n_neighbors, mode)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: MetricLike = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """The sparse graph that links each row of X, a matrix or a fitted estimator, to the rows within a radius."""
    search = _fitted(X, {"metric": metric, "p": p, "metric_params": metric_params}, n_jobs, None)
    rows = search._fit_X if _includes_self(include_self, mode) else None
    return _on_own_rows(search).radius_neighbors_graph(rows, radius, mode)


def _fitted(X: Any, metric: dict[str, Any], n_jobs: int | None, recall: float | None) -> Any:
    if not isinstance(X, NeighborsBase):
        search = NearestNeighbors(**metric, n_jobs=n_jobs, recall=recall)
        search._fit(X, for_graph=True)
        return search
    for name, value in metric.items():
        if value is not getattr(X, name) and value != getattr(X, name):
            raise ValueError(f"Got {name}={value!r}, but the estimator was fitted with {getattr(X, name)!r}.")
    return X


def _on_own_rows(search: NeighborsBase) -> Any:
    """The estimator, for queries that it has already checked and turned into numbers."""
    unchecked: Any = copy(search)
    unchecked._check_queries = lambda X: X
    return unchecked


def _includes_self(include_self: bool | str, mode: str) -> bool:
    if include_self not in (True, False, "auto"):
        raise ValueError(f"include_self must be True, False or 'auto'. Got {include_self!r} instead.")
    return mode == "connectivity" if include_self == "auto" else bool(include_self)
