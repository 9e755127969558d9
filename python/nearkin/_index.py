"""Search without labels."""

import json
import os
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin import _core
from nearkin._arrays import Floats, Matrix, Positions, as_matrix, check_count, check_threads, split_rows


class Index:
    """Rows that can be searched for their nearest neighbours. Any number of threads may search at once.

    Parameters
    ----------
    X
        The rows, which are copied.
    metric
        "euclidean", "manhattan", "chebyshev", "minkowski" (with `p`), "cosine", "dot", "hamming", "haversine"
        (degrees in, kilometres out) or "mahalanobis" (with `matrix`, which is otherwise estimated).
    ids
        A distinct integer or string for each row. Without them, a row is known by its position.
    threads
        The most threads that a call uses. None is every core.
    """

    def __init__(
        self,
        X: Any,
        metric: str = "euclidean",
        *,
        ids: ArrayLike | None = None,
        p: float | None = None,
        matrix: ArrayLike | None = None,
        threads: int | None = None,
    ) -> None:
        self.threads = check_threads(threads)
        weights = None if matrix is None else as_matrix(matrix, "matrix")
        self._wrap(_core.Index(as_matrix(X), metric, p, weights, _as_ids(ids), self.threads))

    @classmethod
    def _around(cls, core: _core.Index) -> Self:
        index = cls.__new__(cls)
        index.threads = None
        index._wrap(core)
        return index

    def _wrap(self, core: _core.Index) -> None:
        self._core = core
        ids = core.ids()
        self._ids = np.array(ids, dtype=object) if isinstance(ids, list) else ids

    def search(self, Q: Any, k: int = 10) -> tuple[Floats, NDArray[Any]]:
        """The distances and ids of each query's k nearest rows, nearest first, as two (queries, k) arrays.

        A single vector is one query. With `Q=None` every stored row is a query, and leaves itself out.
        """
        distances, positions = self._core.search(_as_queries(Q), check_count(k, "k"), self.threads)
        return distances, self._named(positions)

    def within(self, Q: Any, radius: float) -> tuple[list[Floats], list[NDArray[Any]]]:
        """The distances and ids of the rows at `radius` or less, nearest first, as one array for each query."""
        distances, positions, offsets = self._core.within(_as_queries(Q), radius, self.threads)
        return split_rows(distances, offsets), split_rows(self._named(positions), offsets)

    def _named(self, positions: Positions) -> NDArray[Any]:
        return positions if self._ids is None else self._ids[positions]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file that `nearkin.load` and the command line open."""
        self._core.save(path)

    @property
    def info(self) -> dict[str, Any]:
        """What the index holds, as `nearkin info --json` gives it."""
        return dict(json.loads(self._core.info()))

    def __len__(self) -> int:
        return int(self.info["rows"])

    def __repr__(self) -> str:
        return "<nearkin.Index of {rows} rows and {columns} columns, {metric}>".format_map(self.info)


def _as_queries(Q: Any) -> Matrix | None:
    return None if Q is None else as_matrix(Q, "Q", vector_is_row=True)


def _as_ids(ids: ArrayLike | None) -> Positions | list[str] | None:
    if ids is None:
        return None
    # A list goes through objects, because NumPy would turn the integers among strings into strings.
    array = np.asarray(ids, dtype=None if hasattr(ids, "dtype") else object)
    if array.ndim != 1:
        raise ValueError(f"ids must be a list with one id for each row, but its shape is {array.shape}")
    if np.can_cast(array.dtype, np.int64) and array.dtype != bool:
        return array.astype(np.int64, copy=False)
    values = array.tolist()
    if all(isinstance(value, int | np.integer) and -(2**63) <= value < 2**63 for value in values):
        return np.array(values, dtype=np.int64)
    if all(isinstance(value, str) for value in values):
        return list(values)
    raise TypeError("ids must be all strings, or all integers that fit in 64 signed bits")
