"""Training rows under a metric, whatever engine searches them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from nearkin import _core
from nearkin._arrays import Floats, Positions, split_rows
from nearkin.neighbors._boundary import Query
from nearkin.neighbors._engines import DenseRows, build_engine
from nearkin.neighbors._metrics import Metric

# Sparse queries on dense rows are made dense this many values at a time.
_DENSE_VALUES = 1 << 23
# Queries whose radii are within this factor share a search.
_RADIUS_STEP = 1.05


class Space:
    """Rows that are not `kept` cannot be found, but the others keep their positions."""

    def __init__(
        self,
        rows: Any,
        metric: Metric,
        kept: NDArray[np.bool_] | None = None,
        recall: float | None = None,
        threads: int | None = None,
        for_graph: bool = False,
    ) -> None:
        self.metric = metric
        self.size: int = rows.shape[0]
        self._kept = None if kept is None or kept.all() else np.flatnonzero(kept)
        self._all_rows = None
        if self._kept is not None:
            self._all_rows = rows.copy()
            rows = self._kept_columns(rows[self._kept])
        self.findable: int = rows.shape[0]
        self.engine = build_engine(rows, metric, recall, threads, for_graph)

    @property
    def rows(self) -> Any:
        return self.engine.rows if self._all_rows is None else self._all_rows

    @property
    def can_grow(self) -> bool:
        """Whether `add` gives the space that all the rows would have made."""
        return isinstance(self.engine, DenseRows) and self.engine.is_direct and self._kept is None

    def add(self, rows: Any, threads: int | None) -> None:
        assert isinstance(self.engine, DenseRows)
        self.engine.add(rows, threads)
        self.size = self.findable = self.size + rows.shape[0]

    def _kept_columns(self, X: Any) -> Any:
        return X[:, self._kept] if self._kept is not None and self.metric.name == "precomputed" else X

    def map(self, X: Any, work: Callable[[Query], Sequence[Any]], threads: int | None = None) -> Sequence[Any]:
        """Searches for X, or for each row without itself. `work` returns matrices with a row for each query."""
        if X is None and self._kept is not None:
            removed = np.setdiff1d(np.arange(self.size), self._kept)
            parts = [work(self.engine.query(None, threads)), self.map(self.rows[removed], work, threads)]
            order = np.argsort(np.concatenate([self._kept, removed]))
            return [stack(matrices)[order] for matrices in zip(*parts, strict=True)]
        if type(X) is not np.ndarray and sparse.issparse(X) and isinstance(self.engine, DenseRows):
            step = max(1, _DENSE_VALUES // X.shape[1])
            parts = [self.map(X[start : start + step].toarray(), work, threads) for start in range(0, X.shape[0], step)]
            return [stack(matrices) for matrices in zip(*parts, strict=True)]
        return work(self.query(X, threads))

    def query(self, X: Any, threads: int | None = None) -> Query:
        """One search for all of X, which is sparse only if the rows are."""
        return self.engine.query(self._kept_columns(X), threads)

    def nearest(self, X: Any, k: int, threads: int | None = None) -> tuple[Floats, Positions]:
        def work(query: Query) -> list[Any]:
            found = _core.nearest(query, k)
            return [found["distances"], found["positions"]]

        distances, positions = self.map(X, work, threads)
        return distances, positions if self._kept is None else self._kept[positions]

    def nearest_to_rows(self, k: int, threads: int | None) -> tuple[Floats, Positions]:
        """`nearest` for the space's own rows, each of which may find itself."""
        if self._kept is not None or not isinstance(self.engine, DenseRows):
            return self.nearest(self.rows, k, threads)
        found = _core.nearest(self.engine.query(None, threads)._replace(finds_itself=True), k)
        return found["distances"], found["positions"]

    def within(self, X: Any, radius: Any, threads: int | None = None) -> Any:
        """The distances as a CSR array, each row nearest first. `radius` is a number, or one for each query."""
        radii = np.asarray(radius, dtype=np.float64) if self.metric.name == "dot" else as_radii(radius)
        if radii.size != 1:
            return self._within_each(X, radii.ravel(), threads)

        def work(query: Query) -> list[Any]:
            found = _core.within(query, radii.item())
            positions = found["positions"] if self._kept is None else self._kept[found["positions"]]
            shape = len(found["offsets"]) - 1, self.size
            return [sparse.csr_array((found["distances"], positions, found["offsets"]), shape=shape)]

        return self.map(X, work, threads)[0]

    def count_within(self, X: Any, radii: Floats) -> Positions:
        """For each query and each of the ascending radii, the number of rows at that distance or less."""
        counts: Positions = self.map(X, lambda query: [_core.count_within(query, radii.tolist())])[0].astype(np.intp)
        return counts

    def _within_each(self, X: Any, radii: Floats, threads: int | None) -> Any:
        queries = self.size if X is None else X.shape[0]
        if len(radii) != queries:
            raise ValueError(f"There are {len(radii)} radii for {queries} queries.")
        rows, order = self.rows if X is None else X, np.argsort(radii)
        with np.errstate(divide="ignore"):
            steps = np.floor(np.log(np.abs(radii[order])) / np.log(_RADIUS_STEP))
        graphs = []
        for group in np.split(order, np.flatnonzero(steps[1:] != steps[:-1]) + 1):
            graph = self.within(rows[group], radii[group[-1]], threads)
            query = np.repeat(group, np.diff(graph.indptr))
            wanted = (graph.data <= radii[query]) & ((X is not None) | (graph.indices != query))
            offsets = np.concatenate([[0], np.cumsum(wanted)])[graph.indptr]
            graphs.append(sparse.csr_array((graph.data[wanted], graph.indices[wanted], offsets), shape=graph.shape))
        return stack(graphs)[np.argsort(order)]

    def distances(self, X: Any) -> Floats:
        """The distance from each query to every row. For a few rows only, such as centroids."""
        distances, positions = self.nearest(X, self.size)
        np.put_along_axis(distances, positions, distances.copy(), axis=1)
        return distances


def as_radii(radius: Any) -> Floats:
    radii = np.asarray(radius, dtype=np.float64)
    if not (radii >= 0).all():
        raise ValueError(f"The radius must be a number of at least 0. Got {radius!r} instead.")
    return radii


def stack(matrices: Sequence[Any]) -> Any:
    if len(matrices) == 1:
        return matrices[0]
    if any(map(sparse.issparse, matrices)):
        return sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")
    return np.concatenate(matrices)


def ragged(values: NDArray[Any], offsets: Positions) -> NDArray[np.object_]:
    """An array of each query's part of `values`."""
    return np.fromiter(split_rows(values, offsets), dtype=object, count=len(offsets) - 1)
