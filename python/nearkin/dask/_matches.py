"""Asking shards for rows: the nearest, or those within a radius."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from nearkin import _core
from nearkin._arrays import Floats, Positions, aligned, as_matrix
from nearkin._attributes import Condition
from nearkin._ids import as_ids
from nearkin._index import Scope
from nearkin.dask._graphs import received
from nearkin.dask._rows import Rows
from nearkin.dask._shard import Shard
from nearkin.neighbors._space import ragged


class Matches(TypedDict):
    # Where each query's rows start.
    offsets: Positions
    distances: Floats
    positions: Positions
    ids: NDArray[Any]


@dataclass(frozen=True)
class Search:
    # The k nearest rows, or else those within the radius.
    k: int | None
    radius: float = 0
    has_ids: bool = False
    allow: NDArray[Any] | None = None
    conditions: Sequence[Condition] = ()
    recall: float | None = None

    def of_rows(self, shard: Shard, queries: Rows) -> Matches:
        return self._find(shard, as_matrix(queries.values), None)

    def of_own_rows(self, shard: Shard, queries: Rows, positions: Positions) -> Matches:
        return self._find(shard, None, as_ids(queries.ids))

    def _find(self, shard: Shard, queries: Any, like: Any) -> Matches:
        core, threads = shard.index._core, shard.index.threads
        scope = Scope(like, None if self.allow is None else as_ids(self.allow), list(self.conditions), self.recall)
        if self.k is None:
            found = core.within(queries, self.radius, scope, threads)
        else:
            found = core.at_most(queries, self.k, scope, threads)
        ids = found["ids"]
        positions = shard.details.positions[shard.locate(ids)] if self.has_ids else ids
        return Matches(offsets=found["offsets"], distances=found["distances"], positions=positions, ids=ids)

    def merge(self, answers: Sequence[Matches]) -> Matches:
        offsets, entries = _core.merge_matches([received(answer) for answer in answers], self.k)

        def kept(name: Any) -> Any:
            return np.concatenate([answer[name] for answer in answers])[entries]  # type: ignore[literal-required]

        positions = kept("positions")
        ids = kept("ids") if self.has_ids else positions
        return Matches(offsets=offsets, distances=kept("distances"), positions=positions, ids=ids)


class CellSearch(Search):
    """Gives each row's cell in place of its id. It needs `has_ids`."""

    def of_rows(self, shard: Shard, queries: Rows) -> Matches:
        found = super().of_rows(shard, queries)
        found["ids"] = shard.details.cells[np.searchsorted(shard.details.positions, found["positions"])]
        return found


def as_matrices(found: Matches, k: int, own: bool, squared: bool = False) -> tuple[Floats, NDArray[Any]]:
    """The distances and the ids, a row for each query. `own` says that the queries left themselves out."""
    if (fewest := np.diff(found["offsets"]).min(initial=k)) < k:
        raise too_few_rows(k, fewest, own)
    distances = found["distances"].reshape(-1, k)
    return distances**2 if squared else distances, found["ids"].reshape(-1, k)


def as_ragged(found: Matches) -> tuple[NDArray[np.object_], NDArray[np.object_]]:
    offsets = aligned(found["offsets"])
    return ragged(found["distances"], offsets), ragged(found["ids"], offsets)


def too_few_rows(k: int, rows: int, own: bool) -> ValueError:
    return ValueError(f"k is {k}, but there are only {rows} {'other ' if own else ''}rows to choose from")


def count_as_near(found: Matches, truth: Matches, k: int) -> NDArray[np.int64]:
    """How many of the rows that were found are as near as the true k-th, and of how many."""
    distances, exact = as_matrices(found, k, False)[0], as_matrices(truth, k, False)[0]
    return np.array([np.count_nonzero(distances <= exact[:, -1:]), distances.size])
