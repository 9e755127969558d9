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


def as_matrix(data: Any, name: str = "X", *, vector_is_row: bool = False) -> Matrix:
    """`data` as C-ordered rows of uint8, float32 or float64. An array that is already so is not copied."""
    if type(data) is not np.ndarray:
        data = _as_array(data, name)
    if data.ndim == 1 and vector_is_row:
        data = data[None]
    if data.ndim != 2:
        raise ValueError(f"{name} must have two dimensions (rows, columns), but its shape is {data.shape}")
    flags = data.flags
    if data.dtype in _NATIVE and flags.c_contiguous and flags.aligned:
        matrix: Matrix = data
        return matrix
    try:
        return np.array(data, dtype=_lossless_type(data.dtype), order="C")
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must hold real numbers: {error}") from None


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
