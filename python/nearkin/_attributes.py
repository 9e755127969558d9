"""Attributes and conditions on them, as users give them."""

import datetime
import decimal
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from nearkin._arrays import Positions


class Moment(NamedTuple):
    # Since the start of 1970, in UTC.
    microseconds: int


Scalar: TypeAlias = str | bool | int | float | Moment | None


class Attribute(NamedTuple):
    name: str
    # An array holds dates, in microseconds.
    values: list[Scalar] | Positions


class Condition(NamedTuple):
    attribute: str
    comparison: str
    values: list[Scalar]


class StoredAttribute(TypedDict):
    name: str
    kind: str | None
    values: list[Any]


_PLAIN = frozenset({str, bool, int, float, type(None)})
_SYNONYMS = {"=": "==", "in": "==", "not in": "!="}
_DTYPES: dict[str, Any] = {"boolean": bool, "integer": np.int64, "number": np.float64, "date": "datetime64[us]"}


def as_attributes(given: Any, rows: int | None) -> list[Attribute]:
    """If the number of `rows` is known, one value can stand for them all."""
    return [Attribute(str(name), _column(name, values, rows)) for name, values in by_name(given).items()]


def are_records(given: Any) -> bool:
    return isinstance(given, list | tuple) and len(given) > 0 and isinstance(given[0], Mapping)


def by_name(given: Any) -> Mapping[Any, Any]:
    """The columns of a dict, of a frame, or of a dict for each row."""
    if are_records(given):
        names = dict.fromkeys(name for record in given for name in record)
        return {name: [record.get(name) for record in given] for name in names}
    return given if isinstance(given, Mapping) else {name: given[name] for name in given.columns}


def as_conditions(where: Any) -> list[Condition]:
    if not isinstance(where, dict | Mapping):
        raise TypeError(f"where must be a dict such as {{'year': {{'>=': 2020}}}}, not {type(where).__name__}")
    conditions = []
    for name, wanted in where.items():
        if type(wanted) in _PLAIN:
            conditions.append(Condition(str(name), "==", [wanted]))
            continue
        tests = wanted if isinstance(wanted, dict | Mapping) else {"==": wanted}
        if not tests:
            raise ValueError(f'attribute "{name}": there is no comparison, such as {{">=": 2020}}')
        for comparison, values in tests.items():
            listed = _scalars(name, values if _is_collection(values) else [values])
            conditions.append(Condition(str(name), _SYNONYMS.get(comparison, str(comparison)), listed))
    return conditions


def as_array(stored: StoredAttribute) -> NDArray[Any]:
    """NaN and NaT stand for missing numbers and dates, and None for any other missing value."""
    kind, values = stored["kind"], stored["values"]
    is_typed = kind in ("number", "date") or None not in values
    return np.array(values, dtype=_DTYPES.get(kind or "", object) if is_typed else object)


def _is_collection(values: Any) -> bool:
    return type(values) not in _PLAIN and isinstance(values, Iterable) and not isinstance(values, str | bytes)


def _column(name: Any, values: Any, rows: int | None) -> list[Scalar] | Positions:
    if not _is_collection(values):
        if rows is None:
            raise TypeError(f'attribute "{name}": give a value for each row of the table')
        return [_scalar(name, values)] * rows
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind == "M" and np.ndim(values) == 1:
        return np.asarray(values).astype("datetime64[us]").view(np.int64)
    return _scalars(name, values)


def _scalars(name: Any, values: Any) -> list[Scalar]:
    if isinstance(values, np.ndarray):
        values = list(values) if values.dtype.kind in "Mm" else values.tolist()
    elif hasattr(values, "to_pylist"):
        values = values.to_pylist()
    listed = list(values)
    return listed if _PLAIN.issuperset(map(type, listed)) else [_scalar(name, value) for value in listed]


def _scalar(name: Any, value: Any) -> Scalar:
    # The missing values of pandas are known by name, so that it need not be imported.
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(value, datetime.date | np.datetime64):
        moment = np.datetime64(value).astype("datetime64[us]")
        return None if np.isnat(moment) else Moment(int(moment.view(np.int64)))
    if isinstance(value, np.bool_ | np.integer | np.floating | np.str_) and not isinstance(value, np.timedelta64):
        value = value.item()
    if isinstance(value, str | int | float | decimal.Decimal):
        return float(value) if isinstance(value, decimal.Decimal) else value
    raise TypeError(f'attribute "{name}": a value must be text, a number, a truth value or a date, not {value!r:.60}')
