"""The arrays and numbers that pass to and from the extension."""

import operator
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Positions: TypeAlias = NDArray[np.int64]
Matrix: TypeAlias = NDArray[np.uint8 | np.float32 | np.float64]

_NATIVE = frozenset(map(np.dtype, (np.uint8, np.float32, np.float64)))
_NARROW = frozenset(map(np.dtype, (np.int8, np.float16)))
_EXACT_UP_TO = 2**53


def as_matrix(data: Any, name: str = "X", *, vector_is_row: bool = False) -> Matrix:
    """`data` as C-ordered rows of uint8, float32 or float64. An array that is already so is not copied."""
    if type(data) is not np.ndarray:
        data = _as_array(data, name)
    if data.ndim != 2:
        data = _two_dimensional(data, name, vector_is_row)
    flags = data.flags
    if data.dtype in _NATIVE and flags.c_contiguous and flags.aligned:
        matrix: Matrix = data
        return matrix
    try:
        matrix = np.array(data, dtype=_lossless_type(data.dtype), order="C")
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must hold real numbers: {error}") from None
    if data.dtype.kind in "iuO" and data.itemsize == 8:
        _check_whole_numbers(data, matrix, name)
    return matrix


def as_rows(data: Any, name: str, *, vector_is_row: bool = False) -> NDArray[Any]:
    """As `as_matrix`, but int8 stays as it is, and float16 comes as its bits in uint16."""
    if not (isinstance(data, np.ndarray) and data.dtype in _NARROW) or isinstance(data, np.ma.MaskedArray):
        return as_matrix(data, name, vector_is_row=vector_is_row)
    rows = aligned(_two_dimensional(np.asarray(data), name, vector_is_row))
    return rows.view(np.uint16) if rows.dtype == np.float16 else rows


def _two_dimensional(data: NDArray[Any], name: str, vector_is_row: bool) -> NDArray[Any]:
    if data.ndim == 1 and vector_is_row:
        return data[None]
    if data.ndim != 2:
        raise ValueError(f"{name} must have two dimensions (rows, columns), but its shape is {data.shape}")
    return data


def _check_whole_numbers(data: NDArray[Any], matrix: Matrix, name: str) -> None:
    """Rounding a large one would put distinct rows at distance 0."""
    if matrix.size == 0 or (matrix.min() > -_EXACT_UP_TO and matrix.max() < _EXACT_UP_TO):
        return
    # Python compares an int with a float exactly.
    suspects = np.abs(matrix) >= _EXACT_UP_TO
    is_rounded = data[suspects].astype(object) != matrix[suspects].astype(object)
    if is_rounded.any():
        row, column = np.argwhere(suspects)[is_rounded.argmax()]
        raise ValueError(
            f"{name}, row {row}, column {column}: {data[row, column]} is too large to be measured exactly; "
            "subtract an offset from the column, or convert it to float to accept the rounding"
        )


def _as_array(data: Any, name: str) -> NDArray[Any]:
    if hasattr(data, "tocsr"):
        raise TypeError(f"{name} is a sparse matrix. Use nearkin.neighbors, which searches those as they are")
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(np.float64), np.nan)
    return np.asarray(data)


def _lossless_type(dtype: np.dtype[Any]) -> type[np.uint8 | np.float32 | np.float64]:
    if dtype.kind not in "biufO":
        raise TypeError(f"its type is {dtype}")
    if np.can_cast(dtype, np.uint8):
        return np.uint8
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def aligned(array: NDArray[Any], dtype: Any = None) -> NDArray[Any]:
    """An array that came over a network, or out of a pickle, can start at any byte."""
    return np.require(array, dtype, ["C", "A"])


def split_rows(values: NDArray[Any], offsets: Positions) -> list[NDArray[Any]]:
    """A view of each query's part of `values`."""
    return [values[start:end] for start, end in pairwise(offsets.tolist())]


def check_count(value: Any, name: str) -> int:
    try:
        count = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not 1 <= count < 2**63:
        raise ValueError(f"{name} is {count}, but it must be {'at least 1' if count < 1 else 'below 2**63'}")
    return count


def check_threads(threads: int | None) -> int | None:
    return None if threads is None else check_count(threads, "threads")
