"""The estimators. They run on the client, where they only build task graphs."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from dask.base import compute
from dask.delayed import delayed
from distributed import get_client
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils.validation import check_is_fitted

from nearkin._arrays import check_count
from nearkin.dask import _tasks
from nearkin.dask._blocks import (
    Blocks,
    as_array,
    as_collection,
    blocks_of,
    column_names,
    count_columns,
    labelled_blocks,
)
from nearkin.dask._placement import plan_shards
from nearkin.dask._statistics import estimated_parameters, merged
from nearkin.neighbors._boundary import Rule, Scaling
from nearkin.neighbors._metrics import Metric, resolve_metric
from nearkin.neighbors._parameters import COUNT, WEIGHTING, check_parameters, list_of, listed, one_of
from nearkin.neighbors._scores import accuracy, r2
from nearkin.neighbors._supervised import weighted
from nearkin.neighbors._training import Settings

# One task merges the results of this many others, which bounds what a worker has to hold.
_FAN_IN = 16
# Enough to tell accuracies about a percentage point apart.
_VALIDATION_ROWS = 10_000


class _Placed(NamedTuple):
    """A shard on the cluster."""

    future: Any
    rows: int
    first: int
    classes: NDArray[Any] | None


def _task(function: Any, *arguments: Any) -> Any:
    return delayed(function, pure=False)(*arguments)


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

    def _build(self, X: Any, pairs: Sequence[Any], names: list[Any] | None) -> None:
        """Waits until the pairs of rows and targets are in shards. Only counts, classes and moments come back."""
        client = get_client()
        metric, scaling = self._estimate(resolve_metric(self.metric, self.p, self.metric_params), pairs)
        settings = Settings(metric, self.recall, self.n_jobs)
        futures = []
        for worker, runs in plan_shards(client, _bytes_of(X, pairs), self.shard_bytes).items():
            arguments = settings, scaling, is_classifier(self)
            built = [_task(_tasks.build_shard, [pairs[number] for number in run], run[0], *arguments) for run in runs]
            futures += client.compute(built, workers=worker, allow_other_workers=worker is not None)
        shards, rows = [], 0
        for future, (size, classes) in zip(futures, client.gather(client.map(_tasks.describe, futures)), strict=True):
            shards += [_Placed(future, size, rows, classes)] if size else []
            rows += size
        if not shards:
            raise ValueError("X has no rows")
        self._shards, self._scaling, self._names = shards, scaling, names
        self.n_samples_fit_, self.n_features_in_ = rows, count_columns(X)

    def _check_parameters(self, **rules: Any) -> None:
        check_parameters(
            self, scale=one_of("none", "zscore", "minmax"), n_jobs=COUNT, shard_bytes=COUNT.or_none(), **rules
        )
        if self.metric == "gower":
            raise ValueError("On Dask, rows are numbers without gaps, so the metric cannot be 'gower'.")
        if not isinstance(self.metric, str) or self.metric in ("precomputed", "pyfunc"):
            raise ValueError(f"On Dask, the metric must be a built-in one. Got {self.metric!r} instead.")

    def _estimate(self, metric: Metric, pairs: Sequence[Any]) -> tuple[Metric, Scaling | None]:
        if self.scale == "none" and not metric.needs_estimate:
            return metric, None
        pairwise = metric.needs_estimate and metric.name == "mahalanobis"
        parts = [_task(_tasks.partition_moments, pair, number, pairwise) for number, pair in enumerate(pairs)]
        moments = _reduce(merged, parts).compute()
        if moments is None:
            raise ValueError("X has no rows")
        scaling = None if self.scale == "none" else moments.scaling(self.scale)
        if metric.needs_estimate:
            metric = Metric(metric.name, estimated_parameters(metric.name, moments, scaling))
        return metric, scaling

    def _queries(self, X: Any, k: int) -> Blocks:
        check_is_fitted(self)
        if k + (X is None) > self.n_samples_fit_:
            other = " other" if X is None else ""
            raise ValueError(f"n_neighbors is {k}, but there are only {self.n_samples_fit_ - (X is None)}{other} rows")
        if X is None:
            parts = [_task(_tasks.own_block, shard.future, number) for number, shard in enumerate(self._shards)]
            return Blocks(parts, [shard.rows for shard in self._shards])
        parts, sizes = blocks_of(self._fitted_columns(X), keep_partitions=True)
        return Blocks([_task(_tasks.query_block, part, self._scaling) for part in parts], sizes)

    def _fitted_columns(self, X: Any) -> Any:
        names = column_names(X)
        if self._names is not None and names is not None and names != self._names:
            if missing := [name for name in self._names if name not in names]:
                raise ValueError(f"X lacks the columns {missing}")
            X = X[self._names]
        X = as_collection(X, queries=True)
        if count_columns(X) != self.n_features_in_:
            raise ValueError(f"X has {count_columns(X)} columns, but the training rows have {self.n_features_in_}")
        return X

    def _search(self, block: Any, k: int, *, positions: bool) -> Any:
        """The delayed result of all shards for one block."""
        parts = []
        for number, shard in enumerate(self._shards):
            codes = None if positions or shard.classes is None else np.searchsorted(self.classes_, shard.classes)
            parts.append(_task(_tasks.find, shard.future, number, block, k, shard.first if positions else None, codes))
        return _reduce(_tasks.merge, parts, k)

    def _default_count(self) -> Any:
        return self.n_neighbors

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Lazy arrays of the distances and positions of each query's nearest training rows.

        Compute the two together, with `dask.compute`, so that they share one search. With `X=None` every training row
        is a query, and leaves itself out.
        """
        check_is_fitted(self)
        k = check_count(self._default_count() if n_neighbors is None else n_neighbors, "n_neighbors")
        blocks, sizes = self._queries(X, k)
        pairs = [_task(_tasks.neighbours, self._search(block, k, positions=True), k) for block in blocks]
        positions = as_array([pair["positions"] for pair in pairs], sizes, (k,), np.int64)
        return (
            (as_array([pair["distances"] for pair in pairs], sizes, (k,), np.float64), positions)
            if return_distance
            else positions
        )


def _bytes_of(X: Any, pairs: Sequence[Any]) -> list[int]:
    """The size of each partition as a matrix. Where Dask does not know the rows, they are counted."""
    known = hasattr(X, "chunks") and not np.isnan(X.shape[0])
    counts = X.chunks[0] if known else compute(*(_task(_tasks.count_rows, pair) for pair in pairs))
    return [count * count_columns(X) * (X.itemsize if known else 8) for count in counts]


def _reduce(function: Any, parts: list[Any], *arguments: Any) -> Any:
    """Applies `function` to lists of neighbouring parts, and then to its results, until one is left."""
    while True:
        parts = [_task(function, parts[start : start + _FAN_IN], *arguments) for start in range(0, len(parts), _FAN_IN)]
        if len(parts) == 1:
            return parts[0]


class NearestNeighbors(_Distributed):
    """`nearkin.neighbors.NearestNeighbors` over a Dask array or data frame.

    `scale` is "none", "zscore" or "minmax", with statistics of all the rows. `n_jobs` is the number of threads that
    one task uses; Dask already runs a task on each of a worker's threads. Neighbouring partitions are joined into
    shards of up to `shard_bytes`, which by default suits the workers' memory.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Indexes the partitions on the workers of the current `distributed` client, and waits for that."""
        self._check_parameters()
        names, X = column_names(X), as_collection(X)
        self._build(X, [delayed((part, None)) for part in blocks_of(X).parts], names)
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

    def fit(self, X: Any, y: Any) -> Self:
        """Indexes the partitions on the workers of the current `distributed` client, and waits for that.

        Given lists for `n_neighbors` or `weights`, it chooses `n_neighbors_` and `weights_` by leave-one-out.
        """
        self._check_parameters(n_neighbors=list_of(COUNT), weights=list_of(WEIGHTING))
        names, X = column_names(X), as_collection(X)
        pairs, self._target_shape = labelled_blocks(X, y)
        if is_classifier(self):
            if self._target_shape not in ((), (1,)):
                raise ValueError("On Dask, a classifier takes one column of labels.")
            self._target_shape = ()
        self._build(X, pairs, names)
        if is_classifier(self):
            self.classes_ = np.unique(np.concatenate([np.asarray(shard.classes) for shard in self._shards]))
        self._choose([(int(k), weights) for k, weights in product(listed(self.n_neighbors), listed(self.weights))])
        return self

    def _choose(self, candidates: list[tuple[int, str]]) -> None:
        best = 0
        if len(candidates) > 1:
            largest = max(k for k, _ in candidates)
            if largest >= self.n_samples_fit_:
                raise ValueError(f"n_neighbors is up to {largest}, but there are only {self.n_samples_fit_} rows")
            block, rules = self._sample(), [weighted(Rule(k), weights) for k, weights in candidates]
            found = self._search(block, largest, positions=False)
            losses = _task(_tasks.losses, found, block, rules, self._classes).compute()
            rows = min(self.n_samples_fit_, _VALIDATION_ROWS)
            scores = accuracy(losses, rows) if is_classifier(self) else -losses.mean(axis=1) / rows
            params = [{"n_neighbors": k, "weights": weights} for k, weights in candidates]
            self.cv_results_, best = {"params": params, "mean_test_score": scores}, int(scores.argmax())
        self.n_neighbors_, self.weights_ = candidates[best]

    def _sample(self) -> Any:
        """Training rows as one delayed block of queries. Which rows they are does not depend on the partitions."""
        rows = self.n_samples_fit_
        drawn = np.sort(np.random.default_rng(0).choice(rows, min(rows, _VALIDATION_ROWS), replace=False))
        each = np.split(drawn, np.searchsorted(drawn, [shard.first for shard in self._shards[1:]]))
        blocks = [
            _task(_tasks.own_block, shard.future, number, (positions - shard.first).astype(np.uint32))
            for number, (shard, positions) in enumerate(zip(self._shards, each, strict=True))
            if len(positions)
        ]
        return _task(_tasks.joined, blocks)

    @property
    def _classes(self) -> NDArray[Any] | None:
        return self.classes_ if is_classifier(self) else None

    def _default_count(self) -> int:
        return self.n_neighbors_

    def _searches(self, X: Any) -> tuple[list[Any], Sequence[float], Rule]:
        check_is_fitted(self)
        blocks, sizes = self._queries(X, self.n_neighbors_)
        rule = weighted(Rule(self.n_neighbors_), self.weights_)
        return [self._search(block, self.n_neighbors_, positions=False) for block in blocks], sizes, rule

    def predict(self, X: Any) -> Any:
        """A lazy array with a block for each partition of X. With `X=None`, each training row without itself."""
        searches, sizes, rule = self._searches(X)
        classes, shape = delayed(self._classes, traverse=False), self._target_shape
        parts = [_task(_tasks.prediction, found, rule, classes, shape) for found in searches]
        return as_array(parts, sizes, shape, np.float64 if self._classes is None else self._classes.dtype)

    def score(self, X: Any, y: Any) -> float:
        """The accuracy of a classifier or the R² of a regressor, computed on the cluster."""
        check_is_fitted(self)
        k, pairs = self.n_neighbors_, labelled_blocks(self._fitted_columns(X), y)[0]
        blocks = [_task(_tasks.labelled_block, pair, self._scaling) for pair in pairs]
        rules, classes = [weighted(Rule(k), self.weights_)], delayed(self._classes, traverse=False)
        totals = [_task(_tasks.losses, self._search(b, k, positions=False), b, rules, classes) for b in blocks]
        each = [_task(_tasks.target_moments, block, is_classifier(self)) for block in blocks]
        total, moments = compute(_reduce(sum, totals), _reduce(merged, each))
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
        parts = [_task(_tasks.probabilities, found, rule, len(self.classes_)) for found in searches]
        return as_array(parts, sizes, (len(self.classes_),), np.float64)


class KNeighborsRegressor(RegressorMixin, _Supervised):
    """`nearkin.neighbors.KNeighborsRegressor` over Dask collections, with the parameters of `NearestNeighbors`."""

    score = _Supervised.score
