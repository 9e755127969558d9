"""What routing passes to the extension, and what it gets back. It reads and writes each field by name."""

from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from nearkin._arrays import Floats, aligned
from nearkin.dask._graphs import received


class Cells(TypedDict):
    """The k-means clusters by which rows are placed, many to a shard."""

    # The origin and the unit of the centroids' coordinates.
    centre: Floats
    unit: float
    centroids: NDArray[np.float32]
    spreads: NDArray[np.float32]


class Layout(NamedTuple):
    # An index of the extension, for its metric.
    prototype: Any
    cells: Cells
    # The rows and the shard of each cell.
    sizes: NDArray[np.uint32]
    owners: NDArray[np.uint32]
    shards: int
    threads: int

    def received(self) -> "Layout":
        return self._replace(cells=received(self.cells), sizes=aligned(self.sizes), owners=aligned(self.owners))


class Calibration(TypedDict):
    cosine: float
    sharpness: float
    thresholds: NDArray[np.float32]
