"""Two one-thread Dask workers against one two-thread process, on a million rows of 128 columns.

python -m benchmarks.cluster [QUERIES]
"""

import sys
from functools import partial

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import nearkin.dask
import nearkin.neighbors
from benchmarks import timing
from nearkin import _core

ROWS, COLUMNS, K, BLOCK = 1_000_000, 128, 10, 10_000
TARGET = 1.25


def draw(rows: int, block_id: tuple[int, int]) -> np.ndarray:
    """Gaussian rows, which each worker can make for itself."""
    return np.random.default_rng(block_id[0]).standard_normal((rows, COLUMNS), np.float32)


def lazy_rows(partitions: int) -> da.Array:
    size = ROWS // partitions
    return da.map_blocks(partial(draw, size), chunks=((size,) * partitions, (COLUMNS,)), dtype=np.float32)


def compare(partitions: int, queries: np.ndarray) -> None:
    rows = lazy_rows(partitions)
    single = nearkin.neighbors.NearestNeighbors(n_neighbors=K, n_jobs=2).fit(rows.compute(scheduler="threads"))
    spread = nearkin.dask.NearestNeighbors(K).fit(rows)
    entrants = {
        "single": lambda: single.kneighbors(queries),
        "spread": lambda: dask.compute(*spread.kneighbors(queries)),
    }
    one, two = timing.race(entrants, rounds=3, budget=5).values()
    np.testing.assert_array_equal(two.result, one.result)
    ratio = two.seconds / one.seconds
    verdict = f"{TARGET}×" if ratio <= TARGET else f"{TARGET}×, **missed**"
    timing.print_row(partitions, timing.duration(one.seconds), timing.duration(two.seconds), f"{ratio:.2f}×", verdict)


def merge_cost(shards: int = 16) -> None:
    """What one shard's answer to one block weighs, and what merging it costs."""
    random = np.random.default_rng(0)
    offsets, rows = np.arange(BLOCK + 1, dtype=np.uint64) * K, np.ones(BLOCK * K, np.uint32)
    parts = [
        {"offsets": offsets, "distances": distances.ravel(), "rows": rows, "targets": np.zeros((BLOCK * K, 1))}
        for distances in np.sort(random.random((shards, BLOCK, K)))
    ]
    seconds = timing.race({"merge": lambda: _core.merge_shards(parts, K)})["merge"].seconds
    megabytes = sum(array.nbytes for array in parts[0].values()) / 1e6
    print(
        f"\nOne shard's answer to {BLOCK:,} queries: {megabytes:.2f} MB, merged in {timing.duration(seconds / shards)}"
    )


def main(count: int = BLOCK) -> None:
    print(f"{timing.hardware()}, {count:,} queries, k = {K}")
    queries = np.random.default_rng(1000).standard_normal((count, COLUMNS), np.float32)
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=no_dashboard)
    with cluster, Client(cluster):
        timing.print_header("Partitions", "One process", "Two workers", "Ratio", "At most")
        for partitions in 2, 40:
            compare(partitions, queries)
    merge_cost()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
