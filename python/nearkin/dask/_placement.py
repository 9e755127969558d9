"""Which partitions make up a shard, and which worker it is suggested for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

# Every shard finds its own k nearest rows, which costs little beside the scan once it is this large.
_LARGE_SHARD = 256 << 20
# Building or spilling a shard takes a few times its size, on each of a worker's threads.
_SHARDS_IN_MEMORY = 20


def plan_shards(client: Any, sizes: Sequence[int], shard_bytes: int | None) -> dict[str | None, list[list[int]]]:
    """For each worker, its shards, each a run of partitions. All are in order. `sizes` are in bytes.

    Dask would balance the time that the shards take to build, but their cost lies in the searches to come.
    """
    workers = client.scheduler_info(n_workers=-1)["workers"]
    slots = [address for address, worker in sorted(workers.items()) for _ in range(worker["nthreads"])] or [None]
    if shard_bytes is None:
        limits = [worker["memory_limit"] // worker["nthreads"] for worker in workers.values() if worker["memory_limit"]]
        shard_bytes = min([_LARGE_SHARD, *(limit // _SHARDS_IN_MEMORY for limit in limits)])
    middles = (np.cumsum(sizes) - np.divide(sizes, 2)) / (sum(sizes) + 1)
    plan: dict[str | None, list[list[int]]] = {}
    current, filled = -1, 0
    for number, (size, slot) in enumerate(zip(sizes, (middles * len(slots)).astype(int).tolist(), strict=True)):
        shards = plan.setdefault(slots[slot], [])
        if slot != current or filled + size > shard_bytes:
            shards.append([])
            current, filled = slot, 0
        shards[-1].append(number)
        filled += size
    return plan
