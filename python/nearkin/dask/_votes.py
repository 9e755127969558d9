"""Asking shards for their neighbours' targets, and the predictions that follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin import _core
from nearkin._arrays import Positions, aligned, as_matrix
from nearkin.dask._graphs import received
from nearkin.dask._rows import Rows
from nearkin.dask._shard import Shard
from nearkin.dask._statistics import moments_of
from nearkin.neighbors._boundary import Output, PartialTopK, Query, Rule


@dataclass(frozen=True)
class Votes:
    k: int
    # Their number, or None for a regression.
    classes: int | None
    squared: bool

    def of_rows(self, shard: Shard, queries: Rows) -> PartialTopK:
        return self._find(shard, as_matrix(queries.values))

    def of_own_rows(self, shard: Shard, queries: Rows, positions: Positions) -> PartialTopK:
        return self._find(shard, positions.astype(np.uint32))

    def _find(self, shard: Shard, queries: Any) -> PartialTopK:
        query = Query(shard.index._core, queries, squared=self.squared, threads=shard.index.threads)
        return _core.shard_targets(query, self.k, shard.voters(self.classes))

    def merge(self, answers: Sequence[PartialTopK]) -> PartialTopK:
        return _core.merge_shards([received(answer) for answer in answers], self.k)


def _as_search(found: PartialTopK, classes: int | None) -> tuple[Any, Query]:
    """The targets and the search, in which an entry is one row with the weight of all its rows."""
    found = received(found)
    query, weights = Query(found, threads=1), found["weights"]
    if classes is None:
        return _core.ValueTargets(query, found["targets"], weights), query
    return _core.ClassTargets(query, [Output(found["targets"][:, 0].astype(np.uint32), classes)], weights), query


def probabilities(found: PartialTopK, rule: Rule, classes: int) -> Any:
    targets, query = _as_search(found, classes)
    return targets.scores(query, [rule])


def prediction(found: PartialTopK, rule: Rule, classes: NDArray[Any] | None, shape: tuple[int, ...]) -> Any:
    targets, query = _as_search(found, None if classes is None else len(classes))
    predicted = targets.predictions(query, [rule]).reshape(-1, *shape)
    return predicted if classes is None else classes[predicted]


def losses(found: PartialTopK, block: Rows, rules: list[Rule], classes: int | None) -> Any:
    """For each rule, the weight of the wrong classes or each output's weighted sum of squared errors."""
    targets, query = _as_search(found, classes)
    weights = None if block.weights is None else aligned(block.weights)
    return targets.losses(query, rules, aligned(block.targets), weights)


def target_moments(block: Rows) -> _core.Moments | None:
    return moments_of(block.targets)
