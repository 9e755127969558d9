"""The estimators. They run on the client, where they only build task graphs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, Self

import numpy as np
from dask.base import compute
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils.validation import check_is_fitted

from nearkin import _core
from nearkin._arrays import as_matrix, check_count
from nearkin._index import Index
from nearkin.dask import _changes, _folder, _votes
from nearkin.dask._collection import Collection, Options
from nearkin.dask._encoder import Encoder, labels_of, query_rows
from nearkin.dask._graphs import as_array, constant, naming, reduced, task, then
from nearkin.dask._matches import Search, as_matrices
from nearkin.dask._partitions import Partitions, column_names, count_columns, opened, partitions_of
from nearkin.dask._rows import Rows, concatenated
from nearkin.dask._search import Blocks, answer, own_blocks, query_blocks, route_for
from nearkin.dask._shard import rows_of, rows_with_ids
from nearkin.dask._statistics import estimated_parameters, merged, moments_of, scaled_rows
from nearkin.neighbors._boundary import DenseMetric, Rule
from nearkin.neighbors._labels import classes_of
from nearkin.neighbors._metrics import Metric, reduce_metric, resolve_metric
from nearkin.neighbors._parameters import COUNT, WEIGHTING, check_parameters, list_of, listed, one_of
from nearkin.neighbors._scores import accuracy, r2
from nearkin.neighbors._supervised import weighted

# Enough to tell accuracies about a percentage point apart.
_VALIDATION_ROWS = 10_000


class _Distributed(BaseEstimator):
    def __init__(
        self,
        n_neighbors: Any = 5,
        *,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        scale: str = "none",
        recall: float | None = None,
        n_jobs: int = 1,
        shard_bytes: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.scale = scale
        self.recall = recall
        self.n_jobs = n_jobs
        self.shard_bytes = shard_bytes

    def _build(self, X: Any, beside: Mapping[str, Any]) -> None:
        """Waits until the rows are in shards. Only counts, classes and column statistics come back."""
        partitions = partitions_of(X, beside)
        if not sum(partitions.sizes):
            raise ValueError("X has no rows")
        encoder = replace(
            self._encoder(X, partitions), classes=_classes_in(partitions) if is_classifier(self) else None
        )
        empty = Collection(encoder, Options(self.recall, False, 0, self.n_jobs, self.shard_bytes))
        pieces = _changes.pieces_of(partitions, encoder, 0)
        collection = _changes.added(empty, pieces, partitions.sizes, has_ids=False, upsert=False)
        if not collection.rows:
            raise ValueError("Every sample weight is zero, which removes all the rows")
        self._collection, self._names = collection, column_names(X)
        self.n_samples_fit_, self.n_features_in_ = collection.next_position, encoder.columns

    def _check_parameters(self, **rules: Any) -> None:
        check_parameters(
            self, scale=one_of("none", "zscore", "minmax"), n_jobs=COUNT, shard_bytes=COUNT.or_none(), **rules
        )
        if self.metric == "gower":
            raise ValueError("On Dask, rows are numbers without gaps, so the metric cannot be 'gower'.")
        if not isinstance(self.metric, str) or self.metric in ("precomputed", "pyfunc"):
            raise ValueError(f"On Dask, the metric must be a built-in one. Got {self.metric!r} instead.")

    def _encoder(self, X: Any, partitions: Partitions) -> Encoder:
        metric, scaling, least = resolve_metric(self.metric, self.p, self.metric_params), None, None
        if self.scale != "none" or metric.needs_estimate or metric.name in ("minkowski", "seuclidean"):
            pairwise = metric.needs_estimate and metric.name == "mahalanobis"
            each = enumerate(zip(partitions.parts, partitions.beside, strict=True))
            parts = [task(_moments, part, beside.get("sample_weight"), at, pairwise) for at, (part, beside) in each]
            if (moments := reduced(merged, parts).compute()) is None:
                raise ValueError("Every sample weight is zero, which removes all the rows")
            scaling = None if self.scale == "none" else moments.scaling(self.scale)
            least = scaled_rows(moments.scaling("minmax")["center"][None], scaling)
            if metric.needs_estimate:
                metric = Metric(metric.name, estimated_parameters(metric.name, moments, scaling))
        origin = np.zeros((1, count_columns(X)))
        reduction = reduce_metric(metric, origin if least is None else least)
        matrix = None if reduction.matrix is None else as_matrix(reduction.matrix)
        known = DenseMetric(reduction.metric, reduction.p, matrix, ())
        prototype = Index._around(_core.dense_index(origin, known, self.recall, 1), 1)
        prototype.remove([0])
        row_bytes = origin.shape[1] * getattr(X, "dtype", origin.dtype).itemsize
        return Encoder(prototype, origin.shape[1], row_bytes, scaling=scaling, reduction=reduction)

    def _queries(self, X: Any, k: int) -> Blocks:
        check_is_fitted(self)
        if k > (rows := self._collection.rows - (X is None)):
            raise ValueError(f"n_neighbors is {k}, but there are only {rows}{' other' if X is None else ''} rows")
        if X is None:
            return own_blocks(self._collection, rows_of)
        return query_blocks(self._collection, self._fitted_columns(X))

    def _fitted_columns(self, X: Any) -> Any:
        X = opened(X)
        names = column_names(X)
        if self._names is not None and names is not None and names != self._names:
            if missing := [name for name in self._names if name not in names]:
                raise ValueError(f"X lacks the columns {missing}")
            X = X[self._names]
        if count_columns(X) != self.n_features_in_:
            raise ValueError(f"X has {count_columns(X)} columns, but the training rows have {self.n_features_in_}")
        return X

    @property
    def _is_squared(self) -> bool:
        reduction = self._collection.encoder.reduction
        return reduction is not None and reduction.squared

    def _default_count(self) -> Any:
        return self.n_neighbors

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Lazy arrays of the distances and positions of each query's nearest training rows.

        Compute the two together, with `dask.compute`, so that they share one search. With `X=None` every training row
        is a query, and leaves itself out.
        """
        check_is_fitted(self)
        k = check_count(self._default_count() if n_neighbors is None else n_neighbors, "n_neighbors")
        (blocks, sizes), route = self._queries(X, k), route_for(self._collection, k, None)
        found = [answer(self._collection, block, Search(k), route) for block in blocks]
        pairs = [then(as_matrices, one, k, X is None, self._is_squared) for one in found]
        positions = as_array([pair[1] for pair in pairs], sizes, (k,), np.int64)
        return (
            (as_array([pair[0] for pair in pairs], sizes, (k,), np.float64), positions)
            if return_distance
            else positions
        )

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a folder that `nearkin.dask.load` opens, as `Index.save` does."""
        check_is_fitted(self)
        name = next(one.__name__ for one in type(self).__mro__ if one.__module__ == __name__)
        fitted = {key: value for key, value in vars(self).items() if key.endswith("_") or key in _SAVED}
        saved = {"class": name, "parameters": self.get_params(), "fitted": fitted}
        self._collection = _folder.save(self._collection, saved, folder)

    @classmethod
    def _around(cls, collection: Collection, saved: Mapping[str, Any]) -> Self:
        estimator = cls()
        estimator.__dict__.update(saved["parameters"] | saved["fitted"], _collection=collection)
        return estimator


_SAVED = ("_names", "_target_shape")


def _moments(X: Any, weights: Any, number: int, pairwise: bool) -> _core.Moments | None:
    with naming(number):
        return moments_of(X if weights is None else as_matrix(X)[np.asarray(weights) > 0], pairwise)


def _classes_in(partitions: Partitions) -> NDArray[Any]:
    each = compute(*(task(_classes_of, beside["y"], number) for number, beside in enumerate(partitions.beside)))
    return np.unique(np.concatenate([classes for classes in each if len(classes)]))


def _classes_of(y: Any, number: int) -> NDArray[Any]:
    with naming(number):
        labels = labels_of(y)
        if labels.dtype.kind == "f" and (labels % 1).any():
            raise ValueError("y has fractions, so it holds no classes. Use KNeighborsRegressor.")
        return classes_of(labels)


def _as_column(y: Any) -> Any:
    return y if hasattr(y, "ndim") else np.asarray(y)


def _weight_of(rows: Rows) -> float:
    return float(rows.size if rows.weights is None else rows.weights.sum())


class NearestNeighbors(_Distributed):
    """`nearkin.neighbors.NearestNeighbors` over a Dask array or data frame.

    `scale` is "none", "zscore" or "minmax", with statistics of all the rows. `n_jobs` is the number of threads that
    one task uses; Dask already runs a task on each of a worker's threads. Neighbouring partitions are joined into
    shards of up to `shard_bytes`, which by default suits the workers' memory.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Indexes the partitions on the workers of the current `distributed` client, and waits for that."""
        self._check_parameters()
        self._build(opened(X), {})
        return self


class _Supervised(_Distributed):
    def __init__(
        self,
        n_neighbors: int | Sequence[int] = 5,
        *,
        weights: str | Sequence[str] = "uniform",
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        scale: str = "none",
        recall: float | None = None,
        n_jobs: int = 1,
        shard_bytes: int | None = None,
    ) -> None:
        super().__init__(
            n_neighbors,
            metric=metric,
            p=p,
            metric_params=metric_params,
            scale=scale,
            recall=recall,
            n_jobs=n_jobs,
            shard_bytes=shard_bytes,
        )
        self.weights = weights

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Indexes the partitions on the workers of the current `distributed` client, and waits for that.

        A row's weight multiplies its vote, and zero removes the row. Given lists for `n_neighbors` or `weights`, it
        chooses `n_neighbors_` and `weights_` by leave-one-out.
        """
        self._check_parameters(n_neighbors=list_of(COUNT), weights=list_of(WEIGHTING))
        y = _as_column(y)
        if y.ndim not in (1, 2):
            raise ValueError(f"y must have one or two dimensions, but its shape is {y.shape}")
        shape = () if y.ndim == 1 else (count_columns(y),)
        if is_classifier(self) and shape not in ((), (1,)):
            raise ValueError("On Dask, a classifier takes one column of labels.")
        self._build(opened(X), {"y": y} | ({} if sample_weight is None else {"sample_weight": sample_weight}))
        self._target_shape = () if is_classifier(self) else shape
        if is_classifier(self):
            self.classes_ = np.asarray(self._classes)
        self._choose([(int(k), weights) for k, weights in product(listed(self.n_neighbors), listed(self.weights))])
        return self

    def _choose(self, candidates: list[tuple[int, str]]) -> None:
        best = 0
        if len(candidates) > 1:
            largest = max(k for k, _ in candidates)
            if largest >= self._collection.rows:
                raise ValueError(f"n_neighbors is up to {largest}, but there are only {self._collection.rows} rows")
            block, rules = self._sample(), [weighted(Rule(k), weights) for k, weights in candidates]
            losses, weight = compute(self._losses(block, rules, largest), task(_weight_of, block))
            scores = accuracy(losses, weight) if is_classifier(self) else -losses.mean(axis=1) / weight
            params = [{"n_neighbors": k, "weights": weights} for k, weights in candidates]
            self.cv_results_, best = {"params": params, "mean_test_score": scores}, int(scores.argmax())
        self.n_neighbors_, self.weights_ = candidates[best]

    def _sample(self) -> Any:
        """Training rows as one delayed block of queries. Which rows they are does not depend on the partitions."""
        rows = self.n_samples_fit_
        count = min(rows, _VALIDATION_ROWS * rows // self._collection.rows)
        drawn = constant(np.sort(np.random.default_rng(0).choice(rows, count, replace=False)))
        return reduced(concatenated, [task(rows_with_ids, shard.future, drawn) for shard in self._collection.shards])

    @property
    def _classes(self) -> NDArray[Any] | None:
        return self._collection.encoder.classes

    @property
    def _class_count(self) -> int | None:
        return None if self._classes is None else len(self._classes)

    def _default_count(self) -> int:
        return self.n_neighbors_

    def _ask(self, block: Any, k: int) -> Any:
        votes = _votes.Votes(k, self._class_count, self._is_squared)
        return answer(self._collection, block, votes, route_for(self._collection, k, None))

    def _losses(self, block: Any, rules: list[Rule], k: int) -> Any:
        return task(_votes.losses, self._ask(block, k), block, rules, self._class_count)

    def _searches(self, X: Any) -> tuple[list[Any], Sequence[float], Rule]:
        check_is_fitted(self)
        blocks, sizes = self._queries(X, self.n_neighbors_)
        rule = weighted(Rule(self.n_neighbors_), self.weights_)
        return [self._ask(block, self.n_neighbors_) for block in blocks], sizes, rule

    def predict(self, X: Any) -> Any:
        """A lazy array with a block for each partition of X. With `X=None`, each training row without itself."""
        searches, sizes, rule = self._searches(X)
        classes, shape = self._classes, tuple(self._target_shape)
        parts = [then(_votes.prediction, found, rule, classes, shape) for found in searches]
        return as_array(parts, sizes, shape, np.float64 if classes is None else classes.dtype)

    def score(self, X: Any, y: Any) -> float:
        """The accuracy of a classifier or the R² of a regressor, computed on the cluster."""
        check_is_fitted(self)
        k, encoder = self.n_neighbors_, constant(self._collection.encoder)
        parts, beside, _ = partitions_of(self._fitted_columns(X), {"y": _as_column(y)}, counted=False)
        blocks = [task(query_rows, part, own, encoder) for part, own in zip(parts, beside, strict=True)]
        totals = [self._losses(block, [weighted(Rule(k), self.weights_)], k) for block in blocks]
        each = [task(_votes.target_moments, block) for block in blocks]
        total, moments = compute(reduced(sum, totals), reduced(merged, each))
        if moments is None:
            raise ValueError("X has no rows")
        scatter = moments.deviations**2 * moments.rows
        return float((accuracy(total, moments.rows) if is_classifier(self) else r2(total, scatter)).item())


class KNeighborsClassifier(ClassifierMixin, _Supervised):
    """`nearkin.neighbors.KNeighborsClassifier` over Dask collections, with the parameters of `NearestNeighbors`."""

    score = _Supervised.score

    def predict_proba(self, X: Any) -> Any:
        """A lazy array of each class's share of the vote, in the order of `classes_`."""
        searches, sizes, rule = self._searches(X)
        parts = [then(_votes.probabilities, found, rule, len(self.classes_)) for found in searches]
        return as_array(parts, sizes, (len(self.classes_),), np.float64)


class KNeighborsRegressor(RegressorMixin, _Supervised):
    """`nearkin.neighbors.KNeighborsRegressor` over Dask collections, with the parameters of `NearestNeighbors`."""

    score = _Supervised.score
