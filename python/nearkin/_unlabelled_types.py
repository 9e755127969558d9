"""What `impute` and `outliers` pass to the extension, and what they get back."""

from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from nearkin._arrays import Floats


class Options(NamedTuple):
    id: str | None
    columns: list[str]
    drop: list[str]
    keep: list[str]
    categorical: list[str]
    seed: int
    threads: int | None


class Fill(TypedDict):
    """The new cells of one column, or of one element of a column of vectors."""

    column: str
    position: int
    element: int | None
    rows: NDArray[np.uint32]
    # Numbers, text, or with `are_copies` the rows whose cells are to be copied.
    values: Any
    are_copies: bool
    measure: str
    error: float | None
    baseline: float | None


class Imputed(TypedDict):
    fills: list[Fill]
    names: list[str]
    # The filled table, if it was asked for.
    columns: list[Any]
    warnings: list[str]


class Scored(TypedDict):
    scores: Floats
    columns: list[list[str]]
    warnings: list[str]
