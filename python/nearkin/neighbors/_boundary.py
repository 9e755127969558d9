"""What the estimators pass to the extension, and what they get back. It reads and writes each field by name."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from nearkin._arrays import Floats, Matrix, Positions


class Csr(NamedTuple):
    """Compressed sparse rows."""

    values: Floats
    indices: Positions
    offsets: Positions
    columns: int


class DenseMetric(NamedTuple):
    """A metric that the extension knows."""

    name: str
    p: float | None
    matrix: Matrix | None
    # Under "gower", the columns that hold the codes of categories.
    categories: Sequence[int]


class Measured(NamedTuple):
    """Distances that a Python function makes, for one query at a time."""

    distances_from: Callable[[int], Floats]
    queries: int
    rows: int


class PartialTopK(TypedDict):
    """What some shards find. An entry stands for equally distant rows with one target."""

    # Where each query's entries start.
    offsets: NDArray[np.uint64]
    distances: Floats
    rows: NDArray[np.uint32]
    # The sum of their weights.
    weights: Floats
    # For each entry: a class, or the mean of each output.
    targets: Floats


class Query(NamedTuple):
    """A search for the extension to run."""

    # An index; distances, as a matrix, a `Csr` graph or `Measured`; or a `PartialTopK`.
    source: Any
    # For an index: rows; or, each leaving itself out, its own rows at these uint32 positions, or None for all.
    queries: Any = None
    # For distances: whether the queries are the rows, each leaving itself out.
    of_own_rows: bool = False
    squared: bool = False
    threads: int | None = None
    # For all of an index's own rows: whether each may find itself after all, and a recall in place of the index's.
    finds_itself: bool = False
    recall: float | None = None


class Rule(NamedTuple):
    """Which neighbours count: the `k` nearest, or else those within `radius`."""

    k: int | None = None
    radius: float | None = None
    # The extension's name for a weighting.
    weights: str = "uniform"


class Output(NamedTuple):
    """One column of classes."""

    codes: NDArray[np.uint32]
    classes: int


class Nearest(TypedDict):
    """A row for each query."""

    distances: Floats
    positions: Positions


class Within(TypedDict):
    """The three arrays of a CSR matrix."""

    distances: Floats
    positions: Positions
    offsets: Positions


class Centres(TypedDict):
    # A row for each class.
    centres: Matrix
    # For each feature, the weighted sum of the rows, and that of their squared gaps from their own centres.
    sums: Floats
    scatter: Floats


class Scaling(TypedDict):
    """(x − center) / spread. A constant column has the spread 0, and becomes 0."""

    center: Floats
    spread: Floats


class Smoothing(NamedTuple):
    """A kernel, and how far each sum of it may be off."""

    kernel: str
    bandwidth: float
    absolute: float
    relative: float


class Run(NamedTuple):
    """How a distance is learned."""

    iterations: int
    tolerance: float
    seed: int
    observer: Callable[[int, float, Floats], None] | None
    threads: int | None = None


class Start(NamedTuple):
    """Where a learned map starts: at `map`, or else at the principal axes."""

    components: int
    map: Floats | None = None
    # Whether to go on from the map exactly, instead of taking only its shape.
    resume: bool = False


class Learned(TypedDict):
    weights: Floats
    iterations: int
    converged: bool
