"""Arrays of unequal lengths."""

from collections.abc import Iterator, Sequence
from typing import Any, overload

from numpy.typing import NDArray

from nearkin._arrays import Positions, split_rows


class Ragged(Sequence[NDArray[Any]]):
    """One array for each query, read as a list is.

    The array of query `q` is `values[offsets[q] : offsets[q + 1]]`. It is made when it is asked for, since making them
    all can take longer than the search.
    """

    def __init__(self, values: NDArray[Any], offsets: Positions) -> None:
        self.values = values
        self.offsets = offsets

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, query: int) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, query: slice) -> list[NDArray[Any]]: ...
    def __getitem__(self, query: int | slice) -> NDArray[Any] | list[NDArray[Any]]:
        if isinstance(query, slice):
            return [self[position] for position in range(len(self))[query]]
        position = range(len(self))[query]
        return self.values[self.offsets[position] : self.offsets[position + 1]]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter(split_rows(self.values, self.offsets))

    def __repr__(self) -> str:
        return repr(self[:]) if len(self) <= 6 else f"{repr(self[:3])[:-1]}, ..., {repr(self[-3:])[1:]}"
