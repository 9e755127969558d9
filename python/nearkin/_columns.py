"""One column of a data frame, an array or a list, in a form that the extension reads.

A column in Arrow's layout is handed over as it is. Any other is only sorted by type here, and needs no pyarrow.
"""

import datetime
import sys
from collections.abc import Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin._arrays import Positions, aligned, as_matrix

# Dicts with more keys among them than this are maps, not records.
_MOST_MEMBERS = 1000
_LISTS = (list, tuple, np.ndarray)


class Column(NamedTuple):
    name: str
    # table or arrow: an object with `__arrow_c_stream__`, for all the columns or for one
    # numbers: floats, with NaN for a missing one
    # integers or bools: the values, and which are missing
    # datetime64[us] or timedelta64[any of s, ms, us, ns]: NumPy's own integers
    # text: a code for each row, -1 if missing, and the text of each code
    # vectors: a matrix
    # nested, which is neither one value a row nor a list of numbers: the number of rows
    # faulty: the number of rows, and the error for whoever uses the column
    kind: str
    values: Any
    categorical: bool = False
    names_rows: bool = False


class _Cells(NamedTuple):
    # As in `Column`, or records: the cells under each key
    kind: str
    values: Any


def columns_of(name: str, column: Any, is_unused: bool = False) -> list[Column]:
    """The column, or one for each key if it holds dicts."""
    if not hasattr(column, "__len__"):
        column = list(column)
    if is_unused:
        return [Column(name, "faulty", (len(column), "was left out when the table was read"))]
    try:
        kind, values = _cells_of(column)
    except (TypeError, ValueError, OverflowError) as error:
        return [Column(name, "faulty", (len(column), str(error)))]
    if kind == "records":
        return [member for key, cells in values.items() for member in columns_of(f"{name}.{key}", cells)]
    return [Column(name, kind, values, getattr(getattr(column, "dtype", None), "name", None) == "category")]


def distinct_text(column: Column) -> list[str]:
    if column.kind != "arrow":
        return list(column.values[1]) if column.kind == "text" else []
    values = column.values
    if (
        not str(values.type if hasattr(values, "chunks") else values.dtype)
        .lower()
        .startswith(("str", "large_str", "dictionary", "categorical", "enum"))
    ):
        return []
    distinct = values.unique().to_pylist() if hasattr(values, "chunks") else values.unique(maintain_order=True)
    return [value for value in distinct if isinstance(value, str)]


def _cells_of(column: Any) -> _Cells:
    library = type(column).__module__.partition(".")[0]
    if library == "pandas":
        return _of_pandas(sys.modules["pandas"].Series(column, copy=False) if not hasattr(column, "iloc") else column)
    if library == "polars":
        # These types are polars' own.
        is_arrow = str(column.dtype) not in ("Object", "Null", "Int128", "UInt128")
        return _Cells("arrow", column) if is_arrow else _of_objects(column.to_list())
    if library == "pyarrow":
        chunks = column if hasattr(column, "chunks") else sys.modules["pyarrow"].chunked_array([column])
        return _Cells("arrow", chunks) if hasattr(chunks, "__arrow_c_stream__") else _of_objects(column.to_pylist())
    if isinstance(column, np.ma.MaskedArray):
        return _of_objects(column.tolist())
    # NumPy would turn the numbers of a mixed list into text.
    return _of_array(np.asarray(column)) if hasattr(column, "__array__") else _of_objects(list(column))


def _of_pandas(column: Any) -> _Cells:
    pandas, dtype = sys.modules["pandas"], column.dtype
    if isinstance(column.array, pandas.arrays.ArrowExtensionArray):
        return _cells_of(column.array.__arrow_array__())
    if isinstance(dtype, pandas.SparseDtype) or (isinstance(dtype, np.dtype) and dtype.kind != "O"):
        return _of_array(np.asarray(column))
    if dtype.kind == "M":
        return _of_array(column.to_numpy(dtype="datetime64[us]", na_value=np.datetime64("NaT")))
    if dtype.kind == "f":
        return _of_array(column.to_numpy(dtype=np.float64, na_value=np.nan))
    if dtype.kind in "biu":
        return _of_array(column.to_numpy(dtype=dtype.numpy_dtype, na_value=0), column.isna().to_numpy())
    try:
        codes, distinct = column.factorize()
    except (TypeError, NotImplementedError):
        # Lists and dicts cannot be hashed.
        return _of_objects(column.tolist())
    values = distinct.tolist()
    has_tuples = any(isinstance(value, tuple) for value in values[:1])
    return _of_objects(column.tolist()) if has_tuples else _of_distinct(codes, values)


def _of_array(array: NDArray[Any], missing: NDArray[np.bool_] | None = None) -> _Cells:
    if array.ndim != 1:
        return _Cells("vectors", as_matrix(array))
    missing = np.zeros(len(array), bool) if missing is None else aligned(missing)
    match array.dtype.kind:
        case "b":
            return _Cells("bools", (aligned(array), missing))
        case "u" if array.max(initial=0) >= 2**63:
            return _of_objects(np.where(missing, np.array(None), array.astype(object)).tolist())
        case "i" | "u":
            return _Cells("integers", (aligned(array, np.int64), missing))
        case "f":
            return _Cells("numbers", aligned(array, np.float64))
        case "M":
            return _Cells("datetime64[us]", aligned(array, "datetime64[us]").view(np.int64))
        case "m":
            unit, _ = np.datetime_data(array.dtype)
            kind = f"timedelta64[{unit if unit in ('ms', 'us', 'ns') else 's'}]"
            return _Cells(kind, aligned(array, kind).view(np.int64))
        case "O" | "S" | "T" | "U":
            return _of_objects(array.tolist())
    raise TypeError(f"a column cannot hold values of type {array.dtype}")


def _of_objects(values: list[Any]) -> _Cells:
    kinds = set(map(type, values))
    if any(issubclass(kind, _LISTS) for kind in kinds):
        return _of_lists(values)
    if any(issubclass(kind, Mapping | set | frozenset) for kind in kinds):
        return _of_dicts(values)
    known = {value: code for code, value in enumerate(dict.fromkeys(values))}
    return _of_distinct(np.fromiter(map(known.__getitem__, values), np.int64, len(values)), list(known))


def _of_lists(values: list[Any]) -> _Cells:
    """An empty list is a missing vector."""
    rows = [row for row, value in enumerate(values) if isinstance(value, _LISTS) and len(value)]
    first = next((item for row in rows for item in values[row] if item is not None), 0)
    if not isinstance(first, Real | Decimal | np.bool_):
        return _Cells("nested", len(values))
    if not all(isinstance(value, _LISTS) or _is_missing(value) for value in values):
        raise ValueError("some rows have a list of numbers here, and others a single value")
    if not rows:
        return _Cells("numbers", np.full(len(values), np.nan))
    width = len(values[rows[0]])
    if (odd := next((row for row in rows if len(values[row]) != width), None)) is not None:
        raise ValueError(f"the list in row {odd} has {len(values[odd])} numbers, where earlier ones have {width}")
    present = as_matrix([values[row] for row in rows])
    if len(rows) == len(values):
        return _Cells("vectors", present)
    matrix = np.full((len(values), width), np.nan, np.result_type(present.dtype, np.float32))
    matrix[rows] = present
    return _Cells("vectors", matrix)


def _of_dicts(values: list[Any]) -> _Cells:
    records = [value if isinstance(value, Mapping) else {} for value in values]
    keys = dict.fromkeys(key for record in records for key in record)
    if not 0 < len(keys) <= _MOST_MEMBERS or not all(isinstance(one, Mapping) or _is_missing(one) for one in values):
        return _Cells("nested", len(values))
    return _Cells("records", {key: [record.get(key) for record in records] for key in keys})


def _of_distinct(codes: Positions, distinct: list[Any]) -> _Cells:
    """The narrowest kind that holds every value. Anything mixed is text, which is then read as a file's would be."""
    present = np.array([*(not _is_missing(value) for value in distinct), False])
    values = [value for value, wanted in zip(distinct, present, strict=False) if wanted]
    codes = np.where(present, present.cumsum() - 1, -1)[codes].astype(np.int64, copy=False)
    kinds = set(map(type, values))

    def all_are(*bases: type) -> bool:
        return all(issubclass(kind, bases) for kind in kinds)

    def spread(each: list[Any], missing: Any, dtype: Any) -> _Cells:
        return _of_array(np.array([*each, missing], dtype)[codes], codes < 0)

    if values and all_are(bool, np.bool_):
        return spread(values, False, bool)
    if values and all_are(datetime.timedelta, datetime.time, np.timedelta64):
        # NumPy 2.0 turns a NaT of another unit into 0.
        durations = np.array(list(map(_as_duration, values)))
        return spread(list(durations), "NaT", durations.dtype)
    if values and (all_are(Integral) or (all_are(Decimal) and all(map(_has_no_decimals, values)))):
        # Ids beyond 64 bits must not be rounded.
        if max(map(abs, values)) < 2**63:
            return spread(list(map(int, values)), 0, np.int64)
    elif all_are(Real, Decimal):
        return spread(values, np.nan, np.float64)
    elif all_are(datetime.date, np.datetime64):
        return spread(list(map(_in_utc, values)), "NaT", "datetime64[us]")
    return _Cells("text", (codes, list(map(_as_text, values))))


def _is_missing(value: Any) -> bool:
    # pandas' NA refuses to say whether it equals itself.
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _has_no_decimals(number: Decimal) -> bool:
    return number.as_tuple().exponent == 0


def _in_utc(moment: Any) -> Any:
    return moment.astimezone(datetime.UTC).replace(tzinfo=None) if getattr(moment, "tzinfo", None) else moment


def _as_duration(value: Any) -> Any:
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value, None) - datetime.datetime.min
    return value.to_timedelta64() if hasattr(value, "to_timedelta64") else np.timedelta64(value)


def _as_text(value: Any) -> str:
    if not isinstance(value, bytes):
        return str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.hex()
