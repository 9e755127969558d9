"""One version of a collection, as the client knows it. A change makes the next."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from distributed import get_client

from nearkin import _core
from nearkin._arrays import Positions, as_rows, split_rows
from nearkin.dask._boundary import Calibration, Cells, Layout
from nearkin.dask._encoder import Encoder
from nearkin.dask._graphs import received
from nearkin.dask._rows import Rows
from nearkin.dask._shard import Summary, summarised

# The share of the allowed misses that is left to the shards' own searches. The rest is spent on visiting fewer.
_MISSES_IN_SHARDS = 0.3


class Options(NamedTuple):
    recall: float | None
    compact: bool
    seed: int
    threads: int
    shard_bytes: int | None


class Placed(NamedTuple):
    """A shard on the cluster."""

    future: Any
    summary: Summary


def placed(futures: Sequence[Any]) -> list[Placed | None]:
    """Waits for shards. None stands for one that was given no rows."""
    client = get_client()
    summaries = client.gather(client.map(summarised, futures, pure=False))
    return [summary and Placed(future, summary) for future, summary in zip(futures, summaries, strict=True)]


def recall_in_shards(recall: float) -> float:
    return 1 - _MISSES_IN_SHARDS * (1 - recall)


class Router:
    """Says which shards a query visits."""

    def __init__(self, layout: Layout, calibration: Calibration, has_cells: list[bool], thinning: float) -> None:
        self._layout, self._calibration, self._has_cells = layout, calibration, has_cells
        # How many rows were calibrated on, for each that is left.
        self._thinning = thinning

    def routes(self, queries: Rows, k: int, recall: float) -> list[Positions | None]:
        """The queries that visit each shard. None is all of them."""
        ks, values = (k, min(round(k * self._thinning), 2**62)), as_rows(queries.values, "Q")
        offsets, visitors = _core.route(self._layout.received(), received(self._calibration), values, ks, recall)
        return [own if has else None for own, has in zip(split_rows(visitors, offsets), self._has_cells, strict=True)]


@dataclass(frozen=True, eq=False)
class Collection:
    encoder: Encoder
    options: Options
    # Rows that were added last are in the last, and no cells hold them.
    shards: Sequence[Placed] = ()
    next_position: int = 0
    # Otherwise a row's id is its position.
    has_ids: bool = False
    # How many rows there were when they were last placed.
    placed_rows: int = 0
    cells: Cells | None = None
    calibration: Calibration | None = None

    @cached_property
    def rows(self) -> int:
        return sum(shard.summary.rows for shard in self.shards)

    @cached_property
    def rows_in_cells(self) -> int:
        return sum(shard.summary.rows for shard in self.shards if shard.summary.cells is not None)

    @property
    def id_type(self) -> type:
        return object if self.shards and self.shards[0].summary.has_names else np.int64

    @cached_property
    def layout(self) -> Layout:
        assert self.cells is not None
        sizes, owners = np.zeros((2, len(self.cells["spreads"])), np.uint32)
        for number, shard in enumerate(self.shards):
            if shard.summary.cells is not None:
                cells, counts = shard.summary.cells
                sizes[cells], owners[cells] = counts, number
        prototype = self.encoder.prototype._core
        return Layout(prototype, self.cells, sizes, owners, len(self.shards), self.options.threads)

    @cached_property
    def router(self) -> Router | None:
        if self.calibration is None or not self.rows_in_cells:
            return None
        has_cells = [shard.summary.cells is not None for shard in self.shards]
        return Router(self.layout, self.calibration, has_cells, max(1, self.placed_rows / self.rows_in_cells))

    @cached_property
    def sent_router(self) -> Any:
        """As a task, which unlike scattered data survives its worker."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return get_client().submit(_itself, self.router, pure=False)

    def recall_of_routes(self, recall: float) -> float:
        """What is left for routing, once the shards have missed their share."""
        are_exact = all(shard.summary.info["recall"]["engine"] == "exact" for shard in self.shards)
        return recall if are_exact else recall / recall_in_shards(recall)


def _itself(router: Router) -> Router:
    return router
