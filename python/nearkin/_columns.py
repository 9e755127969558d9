"""One column of a data frame, an array or a list, in a form that the extension reads."""

import datetime
import sys
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin._arrays import Positions, aligned, as_matrix


class Cells(NamedTuple):
    # numbers or dates (days since 1970): floats, with NaN for a missing one
    # integers or bools: the values, and which are missing
    # text: a code for each row, -1 if missing, and the text of each code
    # vectors: a matrix
    kind: str
    values: Any


def cells_of(column: Any) -> Cells:
    library = type(column).__module__.partition(".")[0]
    if library == "pandas":
        return _of_pandas(sys.modules["pandas"].Series(column, copy=False) if not hasattr(column, "iloc") else column)
    if library == "polars":
        return _of_polars(column)
    if isinstance(column, np.ma.MaskedArray):
        column = column.tolist()
    if hasattr(column, "to_pylist"):
        column = column.to_pylist()
    if hasattr(column, "__array__"):
        return _of_array(np.asarray(column))
    # NumPy would turn the numbers of a mixed list into text.
    return _of_array(np.fromiter(column, dtype=object))


def _of_pandas(column: Any) -> Cells:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _of_array(column.to_numpy())
    if dtype.kind == "M":
        return _of_array(column.to_numpy(dtype="datetime64[us]", na_value=np.datetime64("NaT")))
    if dtype.kind == "f":
        return _of_array(column.to_numpy(dtype=np.float64, na_value=np.nan))
    if dtype.kind in "biu":
        return _of_array(column.to_numpy(dtype=dtype.numpy_dtype, na_value=0), column.isna().to_numpy())
    try:
        codes, distinct = column.factorize()
    except (TypeError, NotImplementedError):
        # Lists cannot be hashed.
        return _of_array(column.to_numpy())
    return _of_distinct(codes, distinct.tolist())


def _of_polars(column: Any) -> Cells:
    polars = sys.modules["polars"]
    dtype = column.dtype
    if dtype.is_integer() or dtype == polars.Boolean:
        return _of_array(column.fill_null(strategy="zero").to_numpy(), column.is_null().to_numpy())
    if dtype in (polars.String, polars.Categorical, polars.Enum):
        text = column.cast(polars.String)
        distinct = text.drop_nulls().unique(maintain_order=True)
        codes = text.cast(polars.Enum(distinct)).to_physical().cast(polars.Int64).fill_null(-1)
        return Cells("text", (aligned(codes.to_numpy()), distinct.to_list()))
    return _of_array(column.to_numpy())


def _of_array(array: NDArray[Any], missing: NDArray[np.bool_] | None = None) -> Cells:
    if array.ndim != 1:
        return Cells("vectors", as_matrix(array))
    missing = np.zeros(len(array), bool) if missing is None else aligned(missing)
    match array.dtype.kind:
        case "b":
            return Cells("bools", (aligned(array), missing))
        case "u" if array.max(initial=0) >= 2**63:
            return _of_array(np.where(missing, np.array(None), array.astype(object)))
        case "i" | "u":
            return Cells("integers", (aligned(array, np.int64), missing))
        case "f":
            return Cells("numbers", aligned(array, np.float64))
        case "M":
            return Cells("dates", (array.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D"))
        case "m":
            return Cells("numbers", array / np.timedelta64(1, "s"))
        case "O" | "S" | "T" | "U":
            return _of_objects(array.tolist())
    raise TypeError(f"a column cannot hold values of type {array.dtype}")


def _of_objects(values: list[Any]) -> Cells:
    if any(issubclass(kind, list | tuple | np.ndarray) for kind in set(map(type, values))):
        widths = [len(value) if hasattr(value, "__len__") else None for value in values]
        if odd := [row for row, width in enumerate(widths) if width != widths[0] or width is None]:
            raise ValueError(f"the vector in row {odd[0]} is missing, or differs in length from the first")
        return Cells("vectors", as_matrix(values))
    known = {value: code for code, value in enumerate(dict.fromkeys(values))}
    return _of_distinct(np.fromiter(map(known.__getitem__, values), np.int64, len(values)), list(known))


def _of_distinct(codes: Positions, distinct: list[Any]) -> Cells:
    """The narrowest kind that holds every value. Anything mixed is text, which is then read as a file's would be."""
    present = np.array([*(not _is_missing(value) for value in distinct), False])
    values = [value for value, wanted in zip(distinct, present, strict=False) if wanted]
    codes = np.where(present, present.cumsum() - 1, -1)[codes].astype(np.int64, copy=False)
    kinds = set(map(type, values))

    def all_are(*bases: type) -> bool:
        return all(issubclass(kind, bases) for kind in kinds)

    def spread(each: list[Any], missing: Any, dtype: Any) -> Cells:
        return _of_array(np.array([*each, missing], dtype)[codes], codes < 0)

    if values and all_are(bool, np.bool_):
        return spread(values, False, bool)
    if values and all_are(Integral):
        # Ids beyond 64 bits must not be rounded.
        if max(map(abs, values)) < 2**63:
            return spread(values, 0, np.int64)
    elif all_are(Real, Decimal):
        return spread(values, np.nan, np.float64)
    elif all_are(datetime.date, np.datetime64):
        return spread(list(map(_in_utc, values)), "NaT", "datetime64[us]")
    return Cells("text", (codes, [value.decode() if isinstance(value, bytes) else str(value) for value in values]))


def _is_missing(value: Any) -> bool:
    # pandas' NA refuses to say whether it equals itself.
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _in_utc(moment: Any) -> Any:
    return moment.astimezone(datetime.UTC).replace(tzinfo=None) if getattr(moment, "tzinfo", None) else moment
