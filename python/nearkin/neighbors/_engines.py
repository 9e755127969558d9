"""The four ways in which rows are searched. Each turns a batch of queries into a `Query` for the extension."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy import sparse
from sklearn.metrics import DistanceMetric
from sklearn.utils import assert_all_finite

from nearkin import _core
from nearkin._arrays import Floats, aligned, as_matrix
from nearkin.neighbors._boundary import Csr, DenseMetric, Measured, Query
from nearkin.neighbors._metrics import Metric, Reduction, reduce_metric


class Engine(Protocol):
    @property
    def rows(self) -> Any:
        """The rows as they were given."""

    def query(self, X: Any, threads: int | None) -> Query:
        """The search for the rows of X or, if that is None, for the engine's own."""


def build_engine(rows: Any, metric: Metric, recall: float | None, threads: int | None, for_graph: bool) -> Engine:
    if metric.name == "precomputed":
        return Distances(rows)
    if not isinstance(metric.name, str):
        return Function(rows, metric)
    if sparse.issparse(rows):
        metric.check_sparse()
        return SparseRows(rows, reduce_metric(metric, rows), threads)
    return DenseRows(as_matrix(rows), metric, recall, threads, for_graph)


class DenseRows:
    """The graph of an index's own rows needs none of its lists, so `for_graph` they wait for other queries."""

    _deferred_recall: float | None = None

    def __init__(self, rows: Any, metric: Metric, recall: float | None, threads: int | None, for_graph: bool) -> None:
        if for_graph and recall is not None:
            self._deferred_recall, recall = recall, 1
        self._reduction = reduction = reduce_metric(metric, rows)
        self._originals = rows.copy() if reduction.changes_rows else None
        matrix = None if reduction.matrix is None else as_matrix(reduction.matrix)
        reduced = as_matrix(reduction.apply(rows))
        known = DenseMetric(reduction.metric, reduction.p, matrix, reduction.categories)
        self.index = _core.dense_index(reduced, known, recall, threads)
        # The index holds the rows as they are, under a metric that does not depend on them.
        self.is_direct = not (reduction.changes_rows or metric.needs_estimate)

    def add(self, rows: Any, threads: int | None) -> None:
        self.index.add(as_matrix(self._reduction.apply(as_matrix(rows))), None, threads)

    @property
    def rows(self) -> Any:
        return self.index.rows() if self._originals is None else self._originals

    @property
    def nbytes(self) -> int:
        return _core.index_bytes(self.index) + (0 if self._originals is None else self._originals.nbytes)

    def query(self, X: Any, threads: int | None) -> Query:
        queries = None if X is None else as_matrix(self._reduction.apply(X))
        if queries is not None and (recall := self._deferred_recall) is not None:
            self.index, self._deferred_recall = _core.index_at_recall(self.index, recall, threads), None
        return Query(self.index, queries, False, self._reduction.squared, threads, False, self._deferred_recall)


class SparseRows:
    def __init__(self, rows: Any, reduction: Reduction, threads: int | None) -> None:
        self.rows = rows.copy()
        self._reduction = reduction
        self._index = self._build(threads)

    def _build(self, threads: int | None) -> _core.SparseIndex:
        reduction = self._reduction
        return _core.sparse_index(as_csr(reduction.apply(self.rows)), reduction.metric, reduction.p, threads)

    def query(self, X: Any, threads: int | None) -> Query:
        if X is not None and not sparse.issparse(X):
            X = sparse.csr_array(as_matrix(X))
        queries = None if X is None else as_csr(self._reduction.apply(X))
        return Query(self._index, queries, False, self._reduction.squared, threads)

    def __reduce__(self) -> tuple[Any, ...]:
        return SparseRows, (self.rows, self._reduction, None)


class Distances:
    def __init__(self, rows: Any) -> None:
        self.rows = rows.copy()

    def query(self, X: Any, threads: int | None) -> Query:
        distances = self.rows if X is None else X
        source = as_csr(distances) if sparse.issparse(distances) else as_matrix(distances)
        return Query(source, of_own_rows=X is None, threads=threads)


class Function:
    """A metric that the user wrote, or a `DistanceMetric`. It measures one query at a time."""

    def __init__(self, rows: Any, metric: Metric) -> None:
        self.rows = _as_floats(rows).copy()
        self._metric = metric

    def query(self, X: Any, threads: int | None) -> Query:
        queries = self.rows if X is None else _as_floats(X)
        return Query(Measured(self._measurer(queries), queries.shape[0], self.rows.shape[0]), of_own_rows=X is None)

    def _measurer(self, queries: Any) -> Callable[[int], Floats]:
        function: Any = self._metric.name
        if isinstance(function, DistanceMetric):
            return lambda query: np.array(function.pairwise(queries[[query]], self.rows)[0], dtype=np.float64)
        rows = [_row(self.rows, row) for row in range(self.rows.shape[0])]

        def measure(query: int) -> Floats:
            own = _row(queries, query)
            return np.fromiter((function(own, row, **self._metric.parameters) for row in rows), np.float64, len(rows))

        return measure


def _row(rows: Any, row: int) -> Any:
    return rows[[row], :] if sparse.issparse(rows) else rows[row]


def _as_floats(rows: Any) -> Any:
    """A function that subtracts rows would wrap round on unsigned integers."""
    assert_all_finite(rows, input_name="X")
    return rows if rows.dtype.kind == "f" else rows.astype(np.float64)


def as_csr(rows: Any) -> Csr:
    rows = rows.tocsr()
    return Csr(
        aligned(rows.data, np.float64),
        aligned(rows.indices, np.int64),
        aligned(rows.indptr, np.int64),
        rows.shape[1],
    )
