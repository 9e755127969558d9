"""What users give, as delayed partitions of rows with the columns that run beside them."""

import os
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import compute, is_dask_collection

from nearkin._arrays import as_matrix
from nearkin._tables import are_files
from nearkin.dask._graphs import constant, task

# Rows that are in memory are cut into partitions of this many.
_ROWS = 10_000


class Partitions(NamedTuple):
    parts: list[Any]
    # For each part, its share of every column that was given beside the rows.
    beside: list[dict[str, Any]]
    # The rows in each part, or NaN where Dask does not know.
    sizes: Sequence[Any]


def opened(X: Any) -> Any:
    """A Dask frame, a Dask array whose blocks hold whole rows, or a frame or a matrix in memory."""
    if are_files(X):
        paths = list(map(os.fsdecode, X)) if isinstance(X, list | tuple) else os.fsdecode(X)
        # With Arrow's types, a column of vectors stays one buffer.
        return dd.read_parquet(paths, dtype_backend="pyarrow")
    if isinstance(X, da.Array):
        if X.ndim != 2 or not X.shape[1] >= 1:
            raise ValueError(f"X must have rows and a known number of columns, but its shape is {X.shape}")
        return _in_whole_rows(X)
    if isinstance(X, dd.Series):
        return X.to_frame()
    if isinstance(X, Mapping):
        return pd.DataFrame({name: list(one) if np.ndim(one) > 1 else one for name, one in X.items()})
    if hasattr(X, "columns"):
        return X
    if isinstance(X, np.ma.MaskedArray) or hasattr(X, "tocsr"):
        return as_matrix(X)
    X = np.asarray(X)
    if X.ndim not in (1, 2):
        raise ValueError(f"X must have two dimensions (rows, columns), but its shape is {X.shape}")
    return np.atleast_2d(X)


def _in_whole_rows(X: Any) -> Any:
    """Rechunking drops empty blocks, so it is done only where it must be."""
    return X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X


def column_names(X: Any) -> list[Any] | None:
    return list(getattr(X, "column_names", X.columns)) if hasattr(X, "columns") else None


def count_columns(X: Any) -> int:
    return len(X.columns) if isinstance(X, dd.DataFrame) else int(X.shape[1])


def query_partitions(X: Any) -> Partitions:
    """Optimising a frame may merge its partitions, after which a result would no longer line up with it."""
    parts, sizes = _split(X, optimize=False)
    return Partitions(parts, [{} for _ in parts], sizes)


def partitions_of(X: Any, beside: Mapping[str, Any], *, counted: bool = True) -> Partitions:
    """Unless they are `counted`, the sizes may be unknown. A value `beside` that is no column stands for every row."""
    joined = {name: one for name, one in beside.items() if isinstance(X, dd.DataFrame) and _is_frame(one)}
    others = {name: one for name, one in beside.items() if name not in joined}
    if joined:
        parts, columns = _split_joined(X, joined)
        sizes: Sequence[Any] = [np.nan] * len(parts)
    if not joined or any(map(_has_unknown_size, others.values())):
        parts, sizes = _split(X, optimize=not any(map(_has_unknown_size, beside.values())))
        columns, others = [{} for _ in parts], dict(beside)
    if np.isnan(sum(sizes)) and (counted or not all(map(_has_unknown_size, others.values()))):
        sizes = compute(*(task(len, part) for part in parts))
    for name, column in others.items():
        for own, part in zip(columns, _aligned(name, column, sizes), strict=True):
            own[name] = part
    return Partitions(parts, columns, sizes)


def _is_frame(column: Any) -> bool:
    return isinstance(column, dd.Series | dd.DataFrame)


def _has_unknown_size(column: Any) -> bool:
    return _is_frame(column) or (isinstance(column, da.Array) and bool(np.isnan(column.shape[0])))


def _split(X: Any, *, optimize: bool) -> tuple[list[Any], Sequence[Any]]:
    if isinstance(X, da.Array):
        return list(_in_whole_rows(X).to_delayed().ravel()), X.chunks[0]
    if is_dask_collection(X):
        parts = X.to_delayed(optimize_graph=optimize)
        return parts, [np.nan] * len(parts)
    sizes = [min(_ROWS, len(X) - start) for start in range(0, max(1, len(X)), _ROWS)]
    return _slices(X, sizes), sizes


def _slices(column: Any, sizes: Sequence[int]) -> list[Any]:
    rows = column.iloc if hasattr(column, "iloc") else column
    parts = (rows[start:end] for start, end in pairwise(accumulate(sizes, initial=0)))
    # A graph runs later, when the caller's array may have changed.
    return [constant(part.copy() if isinstance(part, np.ndarray) else _own(part)) for part in parts]


def _own(part: Any) -> Any:
    """A slice of an Arrow table would be pickled with all of the table."""
    return part.take(np.arange(len(part))) if hasattr(part, "num_rows") else part


def _aligned(name: str, column: Any, sizes: Sequence[Any]) -> list[Any]:
    if _has_unknown_size(column):
        parts = _split(column, optimize=False)[0]
        if len(parts) != len(sizes):
            raise ValueError(
                f"X has {len(sizes)} partitions, but {name} has {len(parts)}. Take both from one collection."
            )
        return parts
    if isinstance(column, str | bytes) or not hasattr(column, "__len__"):
        return [constant([column] * size) for size in sizes]
    if len(column) != sum(sizes):
        raise ValueError(f"X has {sum(sizes)} rows, but {name} has {len(column)}")
    if isinstance(column, da.Array):
        return _split(column.rechunk({0: tuple(sizes)}), optimize=False)[0]
    return _slices(column, sizes)


def _split_joined(X: Any, beside: Mapping[str, Any]) -> tuple[list[Any], list[dict[str, Any]]]:
    """Joining first lets Dask line them up, and read their source once."""
    places: dict[str, int | slice] = {}
    columns: list[Any] = []
    first = len(X.columns)
    for name, one in beside.items():
        start = first + len(columns)
        columns += [one] if isinstance(one, dd.Series) else [one[column] for column in one.columns]
        places[name] = start if isinstance(one, dd.Series) else slice(start, first + len(columns))
    parts = X.assign(**{f"nearkin column {number}": one for number, one in enumerate(columns)}).to_delayed()
    return (
        [task(_columns_at, part, slice(first)) for part in parts],
        [{name: task(_columns_at, part, place) for name, place in places.items()} for part in parts],
    )


def _columns_at(frame: Any, place: int | slice) -> Any:
    return frame.iloc[:, place]
