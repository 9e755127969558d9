"""`nearkin.dask.Index` on two workers of one thread.

    python -m benchmarks.cluster [--parts batches latency routing costs] [--sets SET ...] [--rows N]

`batches` races them against one process of two threads. `routing` counts the shards that a query visits, and measures
the recall over the whole collection. The router was tuned on `words`, `sift` and `minilm`,
but not on the real questions.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import nearkin.dask
from benchmarks import data
from benchmarks.approximate_recall import SETS, TEXT_SETS
from benchmarks.timing import duration, hardware, print_header, print_row, race, timed
from nearkin.dask._matches import Search

ROWS, COLUMNS, K, BLOCK, SHARDS, RECALL = 1_000_000, 128, 10, 10_000, 32, 0.95
PARTS = ("batches", "latency", "routing", "costs")
METRICS = {"tokens": "cosine", "sift": "euclidean", "fashion": "euclidean", "minilm": "cosine", "words": "cosine"}


def at_most(value: float, target: float, shown: Callable[[float], str]) -> tuple[str, str]:
    return shown(value), shown(target) + ("" if value <= target else ", **missed**")


def draw(rows: int, block_id: tuple[int, int]) -> np.ndarray:
    """Gaussian rows, which each worker can make for itself."""
    return np.random.default_rng(block_id[0]).standard_normal((rows, COLUMNS), np.float32)


def lazy_rows(partitions: int = 40) -> da.Array:
    size = ROWS // partitions
    return da.map_blocks(partial(draw, size), chunks=((size,) * partitions, (COLUMNS,)), dtype=np.float32)


def batches(counts: list[int]) -> None:
    print_header("Queries", "One process", "Two workers", "Ratio", "At most")
    single, spread = nearkin.Index(lazy_rows().compute(scheduler="threads"), threads=2), nearkin.dask.Index(lazy_rows())
    for count in counts:
        queries = data.gaussian(count, COLUMNS)
        entrants = {"one": partial(single.search, queries, K), "two": partial(spread.search, queries, K, compute=True)}
        one, two = race(entrants, rounds=4, budget=8).values()
        np.testing.assert_array_equal(two.result, one.result)
        ratio = at_most(two.seconds / one.seconds, 1.15, "{:.2f}×".format)
        print_row(f"{count:,}", duration(one.seconds), duration(two.seconds), *ratio)


def one_query(index: nearkin.dask.Index, queries: np.ndarray) -> list[str]:
    """The median of calls in a row, with `compute=True` and with `dask.compute`."""

    def median(search: Callable[[np.ndarray], Any]) -> float:
        ends = [time.perf_counter()] + [(search(query), time.perf_counter())[1] for query in queries[:60]]
        return statistics.median(np.diff(ends))

    # The first searches build the engines.
    index.search(queries, K, compute=True)
    direct = median(lambda query: index.search(query, K, compute=True))
    return [duration(direct), *at_most(median(lambda query: dask.compute(*index.search(query, K))), 0.03, duration)]


def latency() -> None:
    print_header("Shards, exact", "One query, `compute=True`", "With `dask.compute`", "At most")
    for shards in 2, SHARDS:
        index = nearkin.dask.Index(lazy_rows(shards), shard_bytes=4 * ROWS * COLUMNS // shards)
        print_row(index.info["shards"], *one_query(index, data.gaussian(500, COLUMNS)))


def unlike_the_rows(name: str, rows: np.ndarray, unseen: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    random = np.random.default_rng(1)
    for count in 2, 5, 20:
        yield f"means of {count}", rows[random.integers(len(rows), size=(len(unseen), count))].mean(axis=1)
    noise = (random.normal(size=unseen.shape) * unseen.std(axis=0)).astype(np.float32)
    yield from (("noise", unseen + noise), ("offset", unseen + noise[0]))
    if name in TEXT_SETS:
        yield '"what is X?"', data.what_is()[: len(unseen)]
        yield "real questions", data.questions()[: len(unseen)]


def mapped(folder: str, rows: np.ndarray) -> da.Array:
    """Rows that the workers read for themselves."""
    da.to_npy_stack(folder, da.from_array(rows, (25_000, -1), name=False))
    return da.from_npy_stack(folder, mmap_mode=None)


def routing(sets: list[str], most_rows: int | None, shard_counts: list[int]) -> None:
    titles = "Set", "Rows", "Shards", "Visited", "At most", "Recall", "Lowest of other kinds, k = 1 or 10"
    print_header(*titles, "Build", "Queries a second", "One query, `compute=True`", "With `dask.compute`", "At most")
    for name in sets:
        vectors = SETS[name]()
        if most_rows and most_rows + BLOCK < len(vectors):
            vectors = data.split(vectors, most_rows + BLOCK)[1]
        rows, unseen = data.split(vectors, BLOCK)
        unseen, metric = np.random.default_rng(0).permutation(unseen), METRICS.get(name, "cosine")
        kinds = dict(unlike_the_rows(name, rows, unseen[:1000])) | {"unseen": unseen[:1000]}
        queries = np.concatenate(list(kinds.values()))
        truth = nearkin.Index(rows, metric).search(queries, K)[0]
        for shards in shard_counts:
            with tempfile.TemporaryDirectory() as folder:
                with dask.config.set(scheduler="sync"):
                    lazy = mapped(folder, rows)
                build = timed(partial(nearkin.dask.Index, lazy, metric, RECALL, shard_bytes=rows.nbytes // shards))
                index, recalls = build.result, {}
                for k in 1, K:
                    is_near = index.search(queries, k, compute=True)[0] <= truth[:, k - 1 : k]
                    recalls |= zip(((kind, k) for kind in kinds), is_near.reshape(len(kinds), -1).mean(1), strict=True)
                worst = min((key for key in recalls if key[0] != "unseen"), key=recalls.get)
                visits = at_most(index.measure_visits(unseen, K), index.info["shards"] / 4, "{:.1f}".format)
                speed = BLOCK / timed(partial(index.search, unseen, K, compute=True)).seconds
                print_row(
                    *(name, f"{len(rows):,}", index.info["shards"], *visits, f"{recalls['unseen', K]:.3f}"),
                    f"{recalls[worst]:.3f} ({worst[0]}, k = {worst[1]})",
                    *(duration(build.seconds), f"{speed:,.0f}", *one_query(index, unseen[:500])),
                )


def costs(shards: int = 16) -> None:
    """What one shard's answer to one block weighs, and what merging it costs."""
    offsets, positions = np.arange(BLOCK + 1) * K, np.arange(BLOCK * K)
    parts = [
        {"offsets": offsets, "distances": distances.ravel(), "positions": positions, "ids": positions}
        for distances in np.sort(np.random.default_rng(0).random((shards, BLOCK, K)))
    ]
    seconds = race({"merge": lambda: Search(K, has_ids=True).merge(parts)})["merge"].seconds
    megabytes = sum(array.nbytes for array in parts[0].values()) / 1e6
    print(f"\nOne shard's answer to {BLOCK:,} queries: {megabytes:.2f} MB, merged in {duration(seconds / shards)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--sets", nargs="+", default=list(METRICS), choices=SETS)
    parser.add_argument("--rows", type=int, help="take at most this many of each set")
    parser.add_argument("--shards", nargs="+", type=int, default=[SHARDS])
    parser.add_argument("--queries", nargs="+", type=int, default=[BLOCK], help="in a batch")
    arguments = parser.parse_args()
    print(f"{hardware()}, k = {K}")
    each = {"batches": partial(batches, arguments.queries), "latency": latency, "costs": costs}
    each["routing"] = partial(routing, arguments.sets, arguments.rows, arguments.shards)
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=no_dashboard)
    with cluster, Client(cluster):
        for part in arguments.parts:
            each[part]()
