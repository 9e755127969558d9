"""Rows on their way to a shard, out of one, or to a search; and moving them between partitions."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.dask._graphs import task

# Each stage of a shuffle cuts a piece in this many. More would take fewer stages, but more tasks in each.
_FAN_OUT = 32


class Rows(NamedTuple):
    """Each field has an entry for every row, unless it is None."""

    values: Any
    # In the whole collection. They decide between equally distant rows.
    positions: Any = None
    # int64 or strings. Queries that have ids are stored rows, and leave themselves out.
    ids: Any = None
    attributes: dict[str, NDArray[Any]] | None = None
    # A column for each output, or one with the codes of classes.
    targets: Any = None
    weights: Any = None
    cells: Any = None

    @property
    def size(self) -> int:
        return len(self.values)


def without_values(rows: int) -> NDArray[np.uint8]:
    return np.empty((rows, 0), np.uint8)


def taken(rows: Rows, chosen: Any) -> Rows:
    def take(field: Any) -> Any:
        return {name: one[chosen] for name, one in field.items()} if isinstance(field, dict) else field[chosen]

    return Rows(*(None if field is None else take(field) for field in rows))


def concatenated(pieces: Sequence[Rows]) -> Rows:
    def join(fields: Sequence[Any]) -> Any:
        if isinstance(fields[0], dict):
            return {name: _joined([field[name] for field in fields]) for name in fields[0]}
        return None if fields[0] is None else np.concatenate(fields)

    filled = [piece for piece in pieces if piece.size] or pieces[:1]
    return filled[0] if len(filled) == 1 else Rows(*map(join, zip(*filled, strict=True)))


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """An attribute's type can differ between partitions, and NumPy's common one could change its values."""
    return np.concatenate(parts if len({part.dtype for part in parts}) == 1 else [one.astype(object) for one in parts])


def in_order(rows: Rows) -> Rows:
    is_sorted = (rows.positions[1:] > rows.positions[:-1]).all()
    return rows if is_sorted else taken(rows, np.argsort(rows.positions, kind="stable"))


def shuffled(pieces: list[Any], destination: Callable[[Rows], NDArray[Any]] | Any, count: int) -> list[Any]:
    """Delayed rows for each of `count` destinations. `destination`, which may be delayed, gives that of each row."""

    def spread(pieces: list[Any], first: int, last: int) -> list[Any]:
        if last - first == 1:
            return [task(concatenated, pieces)]
        ends = np.linspace(first, last, min(_FAN_OUT, last - first) + 1).astype(int).tolist()
        marks, results = [task(_apply, destination, piece) for piece in pieces], []
        for start, end in pairwise(ends):
            own = [task(_between, piece, mark, start, end) for piece, mark in zip(pieces, marks, strict=True)]
            if end - start > 1:
                own = [task(concatenated, own[at : at + _FAN_OUT]) for at in range(0, len(own), _FAN_OUT)]
            results += spread(own, start, end)
        return results

    return spread(pieces, 0, count)


def _apply(destination: Callable[[Rows], NDArray[Any]], rows: Rows) -> NDArray[Any]:
    return destination(rows)


def _between(rows: Rows, destinations: NDArray[Any], start: int, end: int) -> Rows:
    return taken(rows, np.flatnonzero((destinations >= start) & (destinations < end)))
