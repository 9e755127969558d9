"""A copy of the user's own kind of table, with new cells put in and every other cell as it was."""

import sys
from collections.abc import Mapping, Sequence
from copy import copy
from itertools import groupby
from typing import Any

import numpy as np

from nearkin._unlabelled_types import Fill


def filled_copy(table: Any, fills: list[Fill]) -> Any:
    by_position = {position: list(own) for position, own in groupby(fills, lambda fill: fill["position"])}
    if hasattr(table, "collect_schema"):
        frame = table.lazy().collect()
        frame = frame.with_columns(_column(frame.to_series(at), own) for at, own in by_position.items())
        return frame if hasattr(table, "to_series") else frame.lazy()
    if hasattr(table, "column_names"):
        for at, own in by_position.items():
            table = table.set_column(at, table.field(at), _column(table.column(at), own))
        return table
    if hasattr(table, "isetitem"):
        table = table.copy()
        for at, own in by_position.items():
            table.isetitem(at, _column(table.iloc[:, at], own))
        return table
    if isinstance(table, Mapping):
        columns = enumerate(table.items())
        return {
            name: _column(cells, by_position[at]) if at in by_position else copy(cells) for at, (name, cells) in columns
        }
    if isinstance(table, np.ndarray):
        return _array(table.copy(), by_position)
    if table and isinstance(table[0], Mapping):
        keys, rows = list(dict.fromkeys(key for row in table for key in row)), [dict(row) for row in table]
        for at, own in by_position.items():
            for row, cell in zip(rows, _column([row.get(keys[at]) for row in rows], own), strict=True):
                row[keys[at]] = cell
        return rows
    return _array(np.array(table, dtype=object), by_position).tolist()


def _array(array: Any, by_position: Mapping[int, Sequence[Fill]]) -> Any:
    if array.dtype.kind == "U":
        array = array.astype(object)
    for at, own in by_position.items():
        if array.dtype.names:
            _put(array[array.dtype.names[at]], own)
        else:
            _put(array if own[0]["element"] is not None else array[:, at], own)
    return array


def _put(cells: Any, fills: Sequence[Fill]) -> None:
    for fill in fills:
        rows = fill["rows"] if fill["element"] is None else (fill["rows"], fill["element"])
        cells[rows] = cells[fill["values"]] if fill["are_copies"] else fill["values"]


def _column(cells: Any, fills: Sequence[Fill]) -> Any:
    library, fill = type(cells).__module__.partition(".")[0], fills[0]
    if isinstance(cells, np.ndarray) and cells.dtype != object:
        cells = cells.astype(object) if cells.dtype.kind == "U" else cells.copy()
        _put(cells, fills)
        return cells
    if fill["are_copies"] and library in ("pandas", "polars", "pyarrow"):
        sources = np.arange(len(cells))
        sources[fill["rows"]] = fill["values"]
        if library == "pandas":
            return cells.take(sources).set_axis(cells.index)
        return cells.gather(sources) if library == "polars" else cells.take(sources)
    if library == "pandas" and cells.dtype.kind in "fiu":
        cells = cells.copy()
        cells.iloc[fill["rows"]] = fill["values"].astype(getattr(cells.dtype, "numpy_dtype", cells.dtype))
        return cells
    if library == "polars" and (cells.dtype.is_float() or cells.dtype.is_integer()):
        return cells.clone().scatter(fill["rows"], sys.modules["polars"].Series(fill["values"]).cast(cells.dtype))

    values = _list(cells.to_pylist() if library == "pyarrow" else list(cells), fills)
    match library:
        case "pandas":
            return type(cells)(values, cells.index, cells.dtype, cells.name)
        case "polars":
            return type(cells)(cells.name, values, strict=False).cast(cells.dtype)
        case "pyarrow":
            return sys.modules["pyarrow"].array(values, cells.type)
    return np.fromiter(values, object) if isinstance(cells, np.ndarray) else values


def _list(cells: list[Any], fills: Sequence[Fill]) -> list[Any]:
    """A number takes the type of those around it, such as `int` or `Decimal`."""
    if fills[0]["element"] is not None:
        vectors = np.array(cells, dtype=np.float64)
        _put(vectors, fills)
        return list(vectors.tolist())
    (fill,), rows = fills, fills[0]["rows"].tolist()
    kinds = set(map(type, np.delete(np.fromiter(cells, object), rows)))
    kind = kinds.pop() if len(kinds) == 1 else float
    for row, value in zip(rows, fill["values"], strict=True):
        if fill["are_copies"]:
            cells[row] = cells[value]
        else:
            cells[row] = value if isinstance(value, str) else kind(np.format_float_positional(value, trim="-"))
    return cells
