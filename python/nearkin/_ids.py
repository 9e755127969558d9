"""Ids as users give them."""

from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin._arrays import Positions

Ids: TypeAlias = Positions | list[str]


def as_ids(ids: Any) -> Ids:
    """One id, or any collection of them."""
    ids = _listed(ids)
    # A list goes through objects, because NumPy would turn the integers among strings into strings.
    array = np.asarray(ids, dtype=None if hasattr(ids, "dtype") else object)
    if array.ndim != 1:
        raise ValueError(f"ids must be a list with one id for each row, but its shape is {array.shape}")
    if np.can_cast(array.dtype, np.int64) and array.dtype != bool:
        return array.astype(np.int64, copy=False)
    values = array.tolist()
    kinds = set(map(type, values))
    if all(issubclass(kind, int | np.integer) and kind is not bool for kind in kinds):
        with suppress(OverflowError):
            return np.array(list(map(int, values)), dtype=np.int64)
    if all(issubclass(kind, str) for kind in kinds):
        return list(values)
    raise TypeError("ids must be all strings, or all integers that fit in 64 signed bits")


def flattened(ids: Any) -> Any:
    """The ids that a search gives have a row for each query."""
    return ids.ravel() if isinstance(ids, np.ndarray) and ids.ndim == 2 else ids


def shaped_like(ids: Any, values: NDArray[Any]) -> NDArray[Any]:
    """`values` has an entry for each of the `flattened` ids."""
    if flattened(ids) is ids:
        return values
    if len(values) != ids.size:
        raise ValueError("some of these ids stand for several rows, so give them as one list")
    return values.reshape(*ids.shape, *values.shape[1:])


def as_allowed(allow: Any, rows: int) -> NDArray[np.bool_] | Ids:
    """Ids, or a mark for each of an index's `rows`."""
    allow = _listed(allow)
    if len(allow) and isinstance(next(iter(allow)), bool | np.bool_):
        return np.asarray(allow, dtype=bool)
    ids = as_ids(allow)
    if len(ids) == rows > 0 and not isinstance(ids, list) and ids.min() >= 0 and ids.max() <= 1:
        # The ids of one or two rows can be just these, but nobody keeps ids in single bytes.
        are_bytes = isinstance(allow, np.ndarray) and allow.itemsize == 1
        if are_bytes or len(np.unique(ids[:3])) < len(ids):
            raise ValueError("allow has a 0 or a 1 for each row, which would be read as ids; give booleans, as a != 0")
    return ids


def _listed(ids: Any) -> Any:
    if isinstance(ids, str | int | np.integer):
        return [ids]
    return ids if hasattr(ids, "__array__") else list(ids)
