"""Search without labels."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin import _core
from nearkin._arrays import Floats, Matrix, Positions, as_matrix, check_count, check_threads
from nearkin._coordinates import is_table, rows_for
from nearkin._ragged import Ragged
from nearkin._tables import Reading, as_data, names, warn_of


class Settings(NamedTuple):
    metric: str
    p: float | None
    matrix: Matrix | None
    ids: Positions | list[str] | None
    # The recall, whether the index is compact, and the seed.
    approximation: tuple[float, bool, int] | None


class Index:
    """Rows that can be searched for their nearest neighbours. Any number of threads may search at once.

    Parameters
    ----------
    X
        The rows, which are copied: a matrix, or the numbers of a frame or a file. Later frames and files are matched
        to it by column name.
    metric
        "euclidean", "manhattan", "chebyshev", "minkowski" (with `p`), "cosine", "dot", "hamming", "haversine"
        (degrees in, kilometres out) or "mahalanobis" (with `matrix`, which is otherwise estimated).
    recall
        Makes `search` approximate: it finds this share of the true nearest rows on average, such as 0.95. The index
        measures its own recall, and still searches exactly where that is as fast. None is exact.
    ids
        A distinct integer or string for each row. Without them, a row's id is its position.
    id, columns, drop
        For a frame or a file: the column that holds the ids, which may repeat; the only columns to use; and those to
        leave out.
    compact
        With `recall`, keeps about a third of the rows' float32 bytes in memory, and the rows themselves in a file.
    seed
        With `recall`, the same seed builds the same index.
    threads
        The most threads that a call uses. None is every core.
    """

    def __init__(
        self,
        X: Any,
        metric: str = "euclidean",
        recall: float | None = None,
        ids: ArrayLike | None = None,
        *,
        p: float | None = None,
        matrix: ArrayLike | None = None,
        id: str | None = None,
        columns: Sequence[str] = (),
        drop: Sequence[str] = (),
        compact: bool = False,
        seed: int = 0,
        threads: int | None = None,
        **reading: Unpack[Reading],
    ) -> None:
        if recall is None and compact:
            raise ValueError("compact belongs to approximate search, so it needs a recall")
        if not 0 <= seed < 2**64:
            raise ValueError(f"seed is {seed}, but it must be from 0 to 2**64 - 1")
        self.threads = check_threads(threads)
        settings = Settings(
            metric,
            p,
            None if matrix is None else as_matrix(matrix, "matrix"),
            None if ids is None else _as_ids(ids),
            None if recall is None else (recall, bool(compact), seed),
        )
        columns, drop = names(columns), names(drop)
        if not (is_table(X) or id is not None or columns or drop or reading):
            self._core = _core.Index(as_matrix(X), settings, self.threads)
            return
        roles = None if id is None else str(id), columns, drop
        self._core, warnings = _core.index_table(as_data(X, reading), roles, settings, self.threads)
        left_out = _core.left_out_columns(self._core) or []
        if not columns and len(left_out) > len(drop):
            warnings.append(f"these columns are not indexed: {', '.join(left_out)}")
        warn_of(warnings)

    @classmethod
    def _around(cls, core: _core.Index) -> Self:
        index = cls.__new__(cls)
        index.threads, index._core = None, core
        return index

    def search(self, Q: Any, k: int = 10, allow: Any = None) -> tuple[Floats, NDArray[Any]]:
        """The distances and ids of each query's k nearest rows, nearest first, as two (queries, k) arrays.

        A single vector is one query. With `Q=None` every stored row is a query, and leaves itself out. `allow` limits
        the search to some ids, or to the rows marked in a boolean array that runs beside `ids`.
        """
        k = check_count(k, "k")
        distances, ids = self._core.search(self._queries(Q), k, self._allowed(allow), self.threads)
        return distances.reshape(-1, k), _as_array(ids).reshape(-1, k)

    def within(self, Q: Any, radius: float, allow: Any = None) -> tuple[Ragged, Ragged]:
        """The distances and ids of the rows at `radius` or less, nearest first, as one array for each query.

        It is always exact.
        """
        distances, ids, offsets = self._core.within(self._queries(Q), radius, self._allowed(allow), self.threads)
        return Ragged(distances, offsets), Ragged(_as_array(ids), offsets)

    def add(self, X: Any, ids: ArrayLike | None = None) -> NDArray[Any]:
        """Adds rows, and returns their ids. An index that was given ids needs them for new rows too."""
        rows, own_ids = rows_for(self._core, X, "X", self.threads)
        ids = own_ids if ids is None else ids
        return _as_array(self._core.add(rows, None if ids is None else _as_ids(_listed(ids)), self.threads))

    def remove(self, ids: Any) -> None:
        """Removes the rows with these ids. No other id changes. If one is unknown, nothing is removed."""
        self._core.remove(_as_ids(_listed(ids)), self.threads)

    def calibrate(self, Q: Any) -> None:
        """Measures the recall on these sample queries instead of held-out rows, for queries that are unlike the rows.

        The index keeps up to 2,000 of them, also in its file, to measure again after it has changed.
        """
        self._core.calibrate(rows_for(self._core, Q, "Q", self.threads).rows, self.threads)

    @property
    def ids(self) -> NDArray[Any]:
        """The ids of all the rows, in the order in which they were added."""
        return _as_array(self._core.ids())

    def _queries(self, Q: Any) -> Matrix | None:
        if type(Q) is np.ndarray:
            return as_matrix(Q, "Q", vector_is_row=True)
        return None if Q is None else rows_for(self._core, Q, "Q", self.threads).rows

    def _allowed(self, allow: Any) -> NDArray[np.bool_] | Positions | list[str] | None:
        if allow is None:
            return None
        allow = _listed(allow)
        if len(allow) and isinstance(next(iter(allow)), bool | np.bool_):
            return np.asarray(allow, dtype=bool)
        return _as_ids(allow)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file that `nearkin.load` and the command line open."""
        self._core.save(path)

    @property
    def info(self) -> dict[str, Any]:
        """What the index holds, as `nearkin info --json` gives it."""
        return dict(json.loads(self._core.info()))

    def __len__(self) -> int:
        return len(self._core)

    def __repr__(self) -> str:
        return "<nearkin.Index of {rows} rows and {columns} columns, {metric}>".format_map(self.info)


def _as_array(ids: Positions | list[str]) -> NDArray[Any]:
    return np.array(ids, dtype=object) if isinstance(ids, list) else ids


def _listed(ids: Any) -> Any:
    """One id, or a set of them, as a list."""
    if isinstance(ids, str | int | np.integer):
        return [ids]
    return ids if hasattr(ids, "__array__") else list(ids)


def _as_ids(ids: ArrayLike) -> Positions | list[str]:
    # A list goes through objects, because NumPy would turn the integers among strings into strings.
    array = np.asarray(ids, dtype=None if hasattr(ids, "dtype") else object)
    if array.ndim != 1:
        raise ValueError(f"ids must be a list with one id for each row, but its shape is {array.shape}")
    if np.can_cast(array.dtype, np.int64) and array.dtype != bool:
        return array.astype(np.int64, copy=False)
    values = array.tolist()
    kinds = set(map(type, values))
    if all(issubclass(kind, int | np.integer) and kind is not bool for kind in kinds):
        with suppress(OverflowError):
            return np.array(list(map(int, values)), dtype=np.int64)
    if all(issubclass(kind, str) for kind in kinds):
        return list(values)
    raise TypeError("ids must be all strings, or all integers that fit in 64 signed bits")
