"""Frames of numbers, dates and categories, as rows of numbers under Gower's distance."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from nearkin import _core
from nearkin._tables import as_data
from nearkin.neighbors._parameters import listed


class MixedRows:
    """Reads later tables as it did the training table. A matrix of numbers is taken as it is."""

    def __init__(self, X: Any, metric_params: Mapping[str, Any] | None) -> None:
        given = (metric_params or {}).get("categorical")
        self.categories = _positions([] if given is None else listed(given), X)
        self._columns = None
        if hasattr(X, "columns") or (not sparse.issparse(X) and np.asarray(X).dtype.kind in "OSTU"):
            self._columns = _core.MixedColumns.of(as_data(X, {}), self.categories)
            self.categories = self._columns.categories()

    def as_numbers(self, X: Any) -> Any:
        """A frame stays one, so that its names can be checked."""
        if self._columns is None or sparse.issparse(X):
            return X
        cells = self._columns.cells(as_data(X, {}))
        if not hasattr(X, "columns") or cells.shape[1] != len(X.columns):
            return cells
        if hasattr(X, "collect_schema"):
            return type(X)(cells, X.columns, orient="row")
        return type(X)(cells, columns=X.columns) if hasattr(X, "iloc") else cells


def _positions(columns: list[Any], X: Any) -> list[int]:
    """Of columns that are given by name, by position or by a mask."""
    names, count = list(getattr(X, "columns", ())), np.shape(X)[-1]
    if columns and all(isinstance(column, bool | np.bool_) for column in columns):
        columns = np.flatnonzero(columns).tolist()
    positions = [names.index(column) if isinstance(column, str) and column in names else column for column in columns]
    if unknown := [column for column in positions if column not in range(-count, count)]:
        raise ValueError(f"'categorical' has {unknown[0]!r}, which is not the name or the position of a column.")
    return [int(position) % count for position in positions]
