"""Dask collections as lists of delayed blocks of rows, and back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.base import compute
from dask.delayed import delayed

from nearkin._arrays import as_matrix

# Queries that are in memory are cut into blocks of this many rows.
_QUERY_ROWS = 10_000


class Blocks(NamedTuple):
    parts: list[Any]
    # The rows in each part, or NaN where Dask does not know.
    sizes: Sequence[float]


def as_collection(X: Any, *, queries: bool = False) -> Any:
    """A Dask data frame, or a Dask array whose blocks hold whole rows."""
    if isinstance(X, dd.DataFrame):
        return X
    if not isinstance(X, da.Array):
        X = da.from_array(as_matrix(X), chunks=(_QUERY_ROWS if queries else "auto", -1))
    if X.ndim != 2 or not X.shape[1] >= 1:
        raise ValueError(f"X must have rows and a known number of columns, but its shape is {X.shape}")
    return X.rechunk({1: -1})


def column_names(X: Any) -> list[Any] | None:
    return list(X.columns) if hasattr(X, "columns") else None


def count_columns(X: Any) -> int:
    return len(X.columns) if isinstance(X, dd.DataFrame) else int(X.shape[1])


def blocks_of(X: Any, *, keep_partitions: bool = False) -> Blocks:
    """Optimising a frame may merge its partitions, after which a result would no longer line up with it."""
    if isinstance(X, da.Array):
        return Blocks(list(X.to_delayed().ravel()), X.chunks[0])
    parts = X.to_delayed(optimize_graph=not keep_partitions)
    return Blocks(parts, [np.nan] * len(parts))


def labelled_blocks(X: Any, y: Any) -> tuple[list[Any], tuple[int, ...]]:
    """Delayed pairs of rows and their targets, and the shape of one target."""
    if isinstance(y, dd.Series | dd.DataFrame):
        shape = () if isinstance(y, dd.Series) else (len(y.columns),)
        if isinstance(X, dd.DataFrame):
            return _split_joined(X, y), shape
    else:
        y = da.asarray(y)
        shape = y.shape[1:]
        if y.ndim not in (1, 2):
            raise ValueError(f"y must have one or two dimensions, but its shape is {y.shape}")
        y = y.rechunk({1: -1}) if shape else y
    rows = blocks_of(X, keep_partitions=True)
    if isinstance(y, da.Array) and not np.isnan(y.shape[0]):
        sizes = compute(*map(delayed(len), rows.parts)) if np.isnan(sum(rows.sizes)) else rows.sizes
        if sum(sizes) != y.shape[0]:
            raise ValueError(f"X has {sum(sizes)} rows, but y has {y.shape[0]}")
        y = y.rechunk({0: tuple(sizes)})
    targets = blocks_of(y, keep_partitions=True).parts
    if len(targets) != len(rows.parts):
        raise ValueError(
            f"X has {len(rows.parts)} partitions, but y has {len(targets)}. Take both from one collection."
        )
    return [delayed(pair) for pair in zip(rows.parts, targets, strict=True)], shape


def _split_joined(X: Any, y: Any) -> list[Any]:
    """Joining first lets Dask line the two up, and read their source once."""
    outputs = [y] if isinstance(y, dd.Series) else [y[name] for name in y.columns]
    joined = X.assign(**{f"nearkin target {number}": output for number, output in enumerate(outputs)})
    return [delayed(_split, pure=True)(part, len(X.columns)) for part in joined.to_delayed()]


def _split(frame: Any, columns: int) -> tuple[Any, Any]:
    return frame.iloc[:, :columns], frame.iloc[:, columns:]


def as_array(parts: Sequence[Any], sizes: Sequence[float], shape: tuple[int, ...], dtype: Any) -> Any:
    """The lazy array of these blocks, each row of this `shape`."""
    blocks = [da.from_delayed(part, (size, *shape), dtype) for part, size in zip(parts, sizes, strict=True)]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)
