"""How many shards there are, which partitions make up each, and which worker it is suggested for."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from distributed import get_client, get_worker

# Every shard finds its own k nearest rows, which costs little beside the scan once it is this large.
_LARGE_SHARD = 256 << 20
# Building or spilling a shard takes a few times its size, on each of a worker's threads.
_SHARDS_IN_MEMORY = 20
# A partition is not cut into pieces smaller than this.
_SMALLEST_PIECE = 4096
# What a worker takes before it holds any data, mostly for pandas and scikit-learn.
_LIBRARY_BYTES = 250 << 20
# By default Dask spills as soon as its data weigh the first share of a worker's limit. It means to keep the whole
# process under the second, but looks at that too seldom to keep up with shards that are built in milliseconds.
_DATA_SHARE, _PROCESS_SHARE = 0.6, 0.7


class Room(NamedTuple):
    # The address of the worker of each thread of the cluster. None stands for any, while there are no workers.
    slots: Sequence[str | None]
    shard_rows: int

    def shards_for(self, rows: int) -> int:
        """As many for each thread."""
        return len(self.slots) * max(1, math.ceil(rows / self.shard_rows / len(self.slots) - 0.01))

    def cuts(self, size: int, total: int) -> list[int]:
        """Where to cut a partition that is too large for one shard, from 0 to its `size`."""
        largest = max(_SMALLEST_PIECE, min(self.shard_rows, total / len(self.slots)))
        count = math.ceil(size / largest) if size > 1.25 * largest else 1
        return [size * number // count for number in range(count + 1)]

    def slot_of_each(self, sizes: Sequence[int]) -> list[int]:
        """Runs of about equal size. Dask would balance the time that shards take to build, but their cost lies in the
        searches to come.
        """
        middles = (np.cumsum(sizes) - np.divide(sizes, 2)) / (sum(sizes) + 1)
        return list((middles * len(self.slots)).astype(int).tolist())

    def runs(self, sizes: Sequence[int]) -> list[tuple[str | None, list[int]]]:
        """Each shard, as its worker and a run of partitions."""
        runs: list[tuple[str | None, list[int]]] = []
        current, filled = -1, 0
        for number, (size, slot) in enumerate(zip(sizes, self.slot_of_each(sizes), strict=True)):
            if slot != current or filled + size > self.shard_rows:
                runs.append((self.slots[slot], []))
                current, filled = slot, 0
            runs[-1][1].append(number)
            filled += size
        return runs

    def submit(self, number: int, make_shard: Callable[..., Any], *arguments: Any) -> Any:
        """Shards with neighbouring numbers hold neighbouring cells, so a query's shards go to different workers."""
        worker = self.slots[number % len(self.slots)]
        return get_client().submit(make_shard, *arguments, pure=False, workers=worker, allow_other_workers=bool(worker))


def room_for(row_bytes: int, shard_bytes: int | None) -> Room:
    workers = get_client().scheduler_info(n_workers=-1)["workers"]
    slots = [address for address, worker in sorted(workers.items()) for _ in range(worker["nthreads"])] or [None]
    if shard_bytes is None:
        limits = [(worker["memory_limit"], worker["nthreads"]) for worker in workers.values() if worker["memory_limit"]]
        rooms = (max(limit - _LIBRARY_BYTES, limit // 4) // threads for limit, threads in limits)
        shard_bytes = min([_LARGE_SHARD, *(room // _SHARDS_IN_MEMORY for room in rooms)])
    return Room(slots, max(1, shard_bytes // row_bytes))


def weight_on_worker(held: float) -> int:
    """The size to give Dask for so many bytes. On a small worker, they also answer for their share of its libraries."""
    try:
        limit = get_worker().memory_manager.memory_limit or math.inf
    except ValueError:
        limit = math.inf
    room = max(_PROCESS_SHARE - _LIBRARY_BYTES / limit, 0.1)
    return int(held * max(1, _DATA_SHARE / room))
