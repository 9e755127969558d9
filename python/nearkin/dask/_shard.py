"""One shard: an index on a worker, and what the cluster knows of its rows. It never changes."""

import os
from collections.abc import Sequence
from copy import copy, deepcopy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin import _core
from nearkin._arrays import Positions, aligned, as_rows
from nearkin._attributes import Condition, as_attributes
from nearkin._files import load
from nearkin._ids import as_ids
from nearkin._index import Addition, Index
from nearkin.dask._encoder import Encoder
from nearkin.dask._npz import read_arrays, write_arrays
from nearkin.dask._placement import weight_on_worker
from nearkin.dask._rows import Rows, concatenated, in_order, taken, without_values
from nearkin.neighbors._boundary import Output, Query

# The start of an index's file, whose checksum covers those of all the rest.
_HEADER_BYTES = 32
# About the most that the engines of exact search add to the rows.
_ENGINE_SHARE = 0.4


class Summary(NamedTuple):
    """What the client knows of a shard."""

    # The rows that can be found; and those that it has ever held.
    rows: int
    slots: int
    # The least and the greatest position.
    span: tuple[int, int]
    # Its cells and the rows in each, unless every query visits it.
    cells: tuple[NDArray[Any], NDArray[Any]] | None
    has_names: bool
    info: dict[str, Any]


class Shard:
    def __init__(self, index: Index, details: Rows, aside: Rows | None = None, weight: int | None = None) -> None:
        self.index = index
        # The global position, the cell and the target of each position in the index.
        self.details = details
        # Rows of weight 0. They cannot be found, but are still queries when all the rows are.
        self.aside = aside
        self._weight = weight or self._weigh()

    def __sizeof__(self) -> int:
        """Dask places and spills data by this size."""
        return self._weight

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.index, self.details, self.aside, self._weight)

    def _weigh(self) -> int:
        arrays = [one for rows in (self.details, self.aside or ()) for one in rows if isinstance(one, np.ndarray)]
        info = self.index.info
        # Dask asks only once, before any search has built an exact engine.
        engines = 0 if info["recall"] and info["recall"]["engine"] != "exact" else _ENGINE_SHARE * info["bytes"]
        # The extension keeps a second copy of the targets.
        return weight_on_worker(info["bytes"] + engines + sum(one.nbytes for one in [*arrays, *self._targets]))

    @property
    def _targets(self) -> list[NDArray[Any]]:
        return [] if self.details.targets is None else [self.details.targets]

    def locate(self, ids: Any) -> Positions:
        """The position in the index of the row with each id, or -1."""
        return _core.locate(self.index._core, as_ids(ids))

    def voters(self, classes: int | None) -> _core.ClassTargets | _core.ValueTargets:
        if "_voters" not in vars(self):
            query, targets = Query(self.index._core), aligned(self.details.targets)
            weights = None if self.details.weights is None else aligned(self.details.weights)
            self._voters = (
                _core.ValueTargets(query, targets, weights)
                if classes is None
                else _core.ClassTargets(query, [Output(targets.ravel(), classes)], weights)
            )
        return self._voters


def _restored(index: Index, details: Rows, aside: Rows | None, weight: int) -> Shard:
    """Dask gives arrays as views of all the bytes that it has read, which would keep the index's in memory twice."""
    return Shard(index, deepcopy(details), deepcopy(aside), weight)


class SavedShard(Shard):
    """A shard that Dask spills or moves by dropping it, since it can be read from its files again."""

    def __init__(self, stem: str, header: str, threads: int, weight: int | None = None) -> None:
        self._stem, self._header, self._threads = stem, header, threads
        self._weight = weight or self._weigh()

    def __reduce__(self) -> tuple[Any, ...]:
        return SavedShard, (self._stem, self._header, self._threads, self._weight)

    @cached_property
    def index(self) -> Index:  # type: ignore[override]
        index: Index = load(f"{self._stem}.nk", threads=self._threads)
        self._check(f"{self._stem}.nk", _header_of(self._stem))
        return index

    @cached_property
    def _arrays(self) -> dict[str, NDArray[Any]]:
        arrays = read_arrays(f"{self._stem}.npz")
        self._check(f"{self._stem}.npz", str(arrays.get("header")))
        return arrays

    @cached_property
    def details(self) -> Rows:  # type: ignore[override]
        return Rows(**{name: self._arrays.get(name) for name in Rows._fields})  # type: ignore[arg-type]

    @cached_property
    def aside(self) -> Rows | None:  # type: ignore[override]
        fields: dict[str, Any] = {name: self._arrays.get(f"aside.{name}") for name in Rows._fields}
        return None if fields["values"] is None else Rows(**fields)

    def _check(self, path: str, header: str) -> None:
        if header != self._header:
            raise ValueError(f"{path}: this is not the file that was saved here")


def save_shard(shard: Shard, stem: str) -> str:
    """Returns what tells its files from any others."""
    shard.index.save(f"{stem}.nk")
    aside = {} if shard.aside is None else {f"aside.{name}": one for name, one in shard.aside._asdict().items()}
    arrays = {name: one for name, one in (shard.details._asdict() | aside).items() if isinstance(one, np.ndarray)}
    header = _header_of(stem)
    write_arrays(f"{stem}.npz", arrays | {"header": np.array(header)})
    return header


def _header_of(stem: str) -> str:
    with open(f"{stem}.nk", "rb") as file:
        return file.read(_HEADER_BYTES).hex() + f"-{os.fstat(file.fileno()).st_size}"


def build_shard(
    pieces: Sequence[Rows], encoder: Encoder, approximation: tuple[float, bool, int] | None, threads: int
) -> Shard | None:
    """None if there are no rows."""
    rows, aside = in_order(concatenated(pieces)), None
    if not rows.size:
        return None
    if rows.weights is not None and not rows.weights.all():
        rows, aside = taken(rows, rows.weights > 0), taken(rows, rows.weights == 0)
    prototype, values = encoder.prototype._core, as_rows(rows.values, "X")
    core = _core.shard_index(prototype, values, _addition(rows), approximation, threads)
    return Shard(Index._around(core, threads), _details(rows), aside)


def _addition(rows: Rows) -> Addition:
    return Addition(as_ids(rows.ids), as_attributes(rows.attributes or {}, rows.size), None, [], upsert=False)


def _details(rows: Rows) -> Rows:
    return rows._replace(values=without_values(rows.size), ids=None, attributes=None)


def with_rows(shard: Shard, pieces: Sequence[Rows]) -> Shard:
    rows, index = concatenated(pieces), copy(shard.index)
    index._core.add(as_rows(rows.values, "X"), _addition(rows), index.threads)
    return Shard(index, concatenated([shard.details, _details(rows)]))


def without_ids(shard: Shard, ids: NDArray[Any]) -> Shard:
    """It need not have them all."""
    index = copy(shard.index)
    index.remove(held_ids(shard, ids))
    return Shard(index, shard.details)


def without_matching(shard: Shard, conditions: list[Condition]) -> Shard:
    index = copy(shard.index)
    index._core.remove_matching(conditions, index.threads)
    return shard if len(index) == len(shard.index) else Shard(index, shard.details)


def held_ids(shard: Shard, ids: NDArray[Any]) -> NDArray[Any]:
    held: NDArray[Any] = ids[shard.locate(ids) >= 0]
    return held


def _live(shard: Shard) -> Rows:
    is_whole = len(shard.index) == shard.details.size
    return shard.details if is_whole else taken(shard.details, shard.locate(shard.index.ids))


def ids_of(shard: Shard) -> Rows:
    live = _live(shard)
    return Rows(live.values, live.positions, shard.index.ids)


def rows_of(shard: Shard, attributes: bool = False) -> Rows:
    ids = shard.index.ids
    kept = shard.index.attributes(ids) if attributes else None
    rows = _live(shard)._replace(values=shard.index.get(ids), ids=ids, attributes=kept, cells=None)
    if shard.aside is None:
        return rows
    return in_order(concatenated([rows, shard.aside._replace(attributes=kept, cells=None)]))


def rows_with_ids(shard: Shard, ids: NDArray[Any]) -> Rows:
    """Those that it has."""
    ids = held_ids(shard, ids)
    rows = taken(shard.details, shard.locate(ids))
    return rows._replace(values=shard.index.get(ids), ids=ids, attributes=shard.index.attributes(ids), cells=None)


def summarised(shard: Shard | None) -> Summary | None:
    if shard is None:
        return None
    positions = np.concatenate([shard.details.positions, *([] if shard.aside is None else [shard.aside.positions])])
    cells = None if shard.details.cells is None else np.unique(_live(shard).cells, return_counts=True)
    has_names = _core.has_names(shard.index._core)
    span = int(positions.min()), int(positions.max())
    return Summary(len(shard.index), len(positions), span, cells, has_names, shard.index.info)
