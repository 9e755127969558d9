"""Building task graphs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from nearkin._arrays import aligned

# One task takes the results of this many others, which bounds what a worker has to hold.
FAN_IN = 16

Arrays = TypeVar("Arrays", bound=Mapping[str, Any])


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    return delayed(function, pure=False)(*arguments)


def constant(value: Any) -> Any:
    """One node of a graph. It goes to each worker once, and Dask does not look inside it."""
    return delayed(value, pure=False, traverse=False)


def then(function: Callable[..., Any], first: Any, *arguments: Any) -> Any:
    """A task if `first` is one, and otherwise the result."""
    return task(function, first, *arguments) if isinstance(first, Delayed) else function(first, *arguments)


def reduced(function: Callable[..., Any], parts: list[Any], *arguments: Any) -> Any:
    """Applies `function` to lists of neighbouring parts, and then to its results, until one is left."""
    while True:
        parts = [task(function, parts[start : start + FAN_IN], *arguments) for start in range(0, len(parts), FAN_IN)]
        if len(parts) == 1:
            return parts[0]


def as_array(parts: Sequence[Any], sizes: Sequence[float], shape: tuple[int, ...], dtype: Any) -> Any:
    """The Dask array of these blocks, which are delayed or at hand. Each row has this `shape`."""
    blocks = [
        da.from_delayed(part, (size, *shape), dtype)
        if isinstance(part, Delayed)
        else da.from_array(part, part.shape, name=False)
        for part, size in zip(parts, sizes, strict=True)
    ]
    return blocks[0] if len(blocks) == 1 else da.concatenate(blocks, allow_unknown_chunksizes=True)


def received(fields: Arrays) -> Arrays:
    """The same arrays, as the extension can read them after they have crossed a network."""
    return cast(Arrays, {name: aligned(one) if isinstance(one, np.ndarray) else one for name, one in fields.items()})


@contextmanager
def naming(partition: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"partition {partition}: {error}") from None
