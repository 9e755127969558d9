"""A path, a data frame, a matrix or plain Python rows, as a table for the extension."""

import os
import warnings
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

import numpy as np

from nearkin._arrays import as_matrix
from nearkin._columns import Column, columns_of, distinct_text
from nearkin._pictures import Picture, are_pictures, as_pictures, is_path

_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq", ".feather", ".arrow", ".jsonl", ".xlsx", ".npy", ".arff", ".gz")


class Columns(NamedTuple):
    columns: list[Column]
    # Whether they are matched by position, for want of names.
    unnamed: bool


# Paths, or columns.
Source: TypeAlias = list[str] | Columns


class Reading(TypedDict, total=False):
    """The command line's options for reading a file. `decimal`, `dates` and `missing` also apply to a frame."""

    encoding: str
    delimiter: str
    decimal: Literal["point", "comma"]
    dates: Literal["day-first", "month-first"]
    header: bool
    skip: int
    missing: Sequence[str]
    sheet: str
    # For pictures: the encoder's folder or name on the hub, and whether they are line drawings.
    model: str | os.PathLike[str]
    drawings: bool


class Pictures(TypedDict):
    pictures: str | list[Picture]
    model: str | None
    drawings: bool | None


class Labels(NamedTuple):
    name: str
    source: Source


class ReadOptions(NamedTuple):
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    dates: str | None = None
    header: bool | None = None
    skip: int | None = None
    missing: Sequence[str] = ()
    sheet: str | None = None


class Data(NamedTuple):
    source: Source | Pictures
    # Labels that came separately.
    labels: Labels | None = None
    reading: ReadOptions = ReadOptions()


def are_files(data: Any) -> bool:
    """Whether this is a path or a list of them. Any other list of text is one row."""
    if not isinstance(data, list | tuple) or not data or not all(map(is_path, data)):
        return is_path(data)
    return all(
        not isinstance(path, str) or path.lower().endswith(_TABLE_SUFFIXES) or os.path.isfile(path) for path in data
    )


def is_arrow_table(data: Any) -> bool:
    """Whether this is best read whole, by the Arrow C stream. pandas and polars hand over one column at a time."""
    others = ("dtype", "chunks", "iloc", "collect_schema")
    return hasattr(type(data), "__arrow_c_stream__") and not any(hasattr(type(data), name) for name in others)


def _picture_data(pictures: Any, reading: Mapping[str, Any], labels: Any) -> Data:
    if labels is not None:
        raise TypeError("pictures take their classes from their sub-folders. For other labels, use embed_images first")
    if unused := reading.keys() - {"model", "drawings"}:
        raise TypeError(f"there is no option {', '.join(map(repr, sorted(unused)))} for pictures")
    model = reading.get("model") and os.fsdecode(reading["model"])
    return Data(Pictures(pictures=as_pictures(pictures), model=model, drawings=reading.get("drawings")))


def as_data(
    rows: Any, reading: Mapping[str, Any], labels: Any = None, target: str = "", unused: Container[str] = ()
) -> Data:
    """With `labels`, they become the column `target`, in place of any that `rows` has. `unused` ones are not read."""
    if are_pictures(rows):
        return _picture_data(rows, reading, labels)
    source = as_source(rows, unused)
    if unknown := reading.keys() - set(ReadOptions._fields):
        raise TypeError(f"there is no option {', '.join(map(repr, sorted(unknown)))}")
    if isinstance(source, Columns) and (unused := reading.keys() - {"decimal", "dates", "missing"}):
        raise TypeError(f"{', '.join(sorted(unused))} can only be used when the data is a file")
    options = ReadOptions(**{**reading, "missing": names(reading.get("missing", ()))})
    return Data(source, None if labels is None else Labels(target, _labels(labels, target)), options)


def spellings_of(data: Data, target: str) -> list[str]:
    """The distinct labels that are text, as the user spelled them, if they are in memory."""
    source = data.source if data.labels is None else data.labels.source
    key = target.strip().casefold()
    for column in source.columns if isinstance(source, Columns) else ():
        names = getattr(column.values, "column_names", []) if column.kind == "table" else [column.name]
        for position in (at for at, name in enumerate(names) if name.strip().casefold() == key):
            return distinct_text(
                Column(target, "arrow", column.values.column(position)) if column.kind == "table" else column
            )
    return []


def _labels(labels: Any, name: str) -> Source:
    if is_path(labels):
        return [os.fsdecode(labels)]
    if hasattr(labels, "columns"):
        columns = _named_columns(labels) or []
        if len(columns) != 1:
            raise ValueError(f"y must be one column, but it has {len(columns)}")
        labels = columns[0][1]
    elif len(getattr(labels, "shape", ())) > 1 or (isinstance(labels, list) and np.ndim(labels[:1]) > 1):
        labels = np.asarray(labels)
        if labels.shape[1:] != (1,):
            raise ValueError(f"y must be one column, but its shape is {labels.shape}")
        labels = labels[:, 0]
    return Columns(columns_of(name, labels), False)


def as_source(rows: Any, unused: Container[str] = ()) -> Source:
    if are_files(rows):
        return [os.fsdecode(path) for path in ([rows] if is_path(rows) else rows)]
    if is_arrow_table(rows):
        return Columns([Column("", "table", rows)], False)
    if (columns := _named_columns(rows)) is not None:
        numbered = [name for name, _ in columns] == list(range(len(columns)))
        own = [column for name, values in columns for column in columns_of(str(name), values, str(name) in unused)]
        return Columns(own + _index_columns(rows, {column.name for column in own}), numbered)
    if not hasattr(rows, "tocsr") and not isinstance(rows, np.ma.MaskedArray):
        array = np.asarray(rows)
        if array.dtype.kind in "OSTU" and array.ndim in (1, 2):
            mixed = np.atleast_2d(np.asarray(rows, dtype=object))
            return Columns([one for at, values in enumerate(mixed.T) for one in columns_of(str(at), values)], True)
        rows = array
    return Columns([Column("features", "vectors", as_matrix(rows, vector_is_row=True))], True)


def _named_columns(rows: Any) -> list[tuple[Any, Any]] | None:
    if hasattr(rows, "__dask_graph__"):
        raise TypeError("this call does not take a Dask collection. Use nearkin.dask, or compute it first")
    if hasattr(rows, "collect_schema"):
        return [(column.name, column) for column in rows.lazy().collect().get_columns()]
    if hasattr(rows, "column_names"):
        return list(zip(rows.column_names, rows.columns, strict=True))
    if hasattr(rows, "items") and not hasattr(rows, "tocsr"):
        # A frame, a dict of columns, or one row as a dict or a series.
        columns = list(rows.items())
        is_one_row = any(isinstance(values, str | bytes) or not isinstance(values, Iterable) for _, values in columns)
        return [(name, [value]) for name, value in columns] if is_one_row else columns
    if isinstance(rows, np.ndarray) and rows.dtype.names:
        return [(name, rows[name]) for name in rows.dtype.names]
    if isinstance(rows, list | tuple) and rows and isinstance(rows[0], Mapping):
        keys = dict.fromkeys(key for row in rows for key in row)
        return [(key, [row.get(key) for row in rows]) for key in keys]
    return None


def _index_columns(frame: Any, taken: set[str]) -> list[Column]:
    """The levels of a pandas frame's index that have a name or hold text. They name the rows."""
    columns: list[Column] = []
    for level, name in enumerate(frame.index.names if hasattr(frame, "iloc") and frame.ndim == 2 else ()):
        values = frame.index.get_level_values(level)
        if (name is not None or values.inferred_type == "string") and str(name) not in taken:
            columns += columns_of(f"__index_level_{level}__" if name is None else str(name), values)
    return [column._replace(names_rows=True) for column in columns]


def names(given: Any) -> list[str]:
    """One name or several, as a list of text."""
    if type(given) is tuple:
        return list(map(str, given))
    return [str(name) for name in given] if isinstance(given, Iterable) and not isinstance(given, str) else [str(given)]


def warn_of(messages: Iterable[str], stacklevel: int = 3) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=stacklevel)
