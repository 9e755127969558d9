"""An index as a live collection: `python -m benchmarks.collection [part ...]`."""

import ctypes
import re
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import nearkin
from benchmarks import approximate_sweep as sweep
from benchmarks import data
from benchmarks.approximate_peers import FaissFastScan, RabitqIvfSmall
from benchmarks.approximate_sweep import Condition
from benchmarks.timing import THREADS, against, duration, hardware, in_new_process, print_header, print_row, race, timed

RECALL = 0.95
SHARES = (0.5, 0.1, 0.01, 0.001, 0.0001)


@cache
def words() -> tuple[np.ndarray, np.ndarray]:
    """200,000 rows in a random order, and 1,000 queries."""
    rows = data.words()
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:201_000]]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows[1000:], rows[:1000]


def each_time(work: Callable[[Any], Any], items: Iterable[Any]) -> list[float]:
    times = []
    for item in items:
        start = time.perf_counter()
        work(item)
        times.append(time.perf_counter() - start)
    return times


def limit(ratio: float, most: float) -> tuple[str, str]:
    return f"{ratio:.2f}×", f"at most {most:g}×" + ("" if ratio <= most else ", **missed**")


def writer() -> None:
    """One thread searches while another doubles the index, 100 rows at a time."""
    rows, queries = words()
    index = nearkin.Index(rows[:100_000], recall=RECALL, threads=1)
    alone = each_time(index.search, np.tile(queries, (3, 1)))
    thread = threading.Thread(target=lambda: [index.add(batch) for batch in np.split(rows[100_000:], 1000)])
    thread.start()
    beside = []
    while thread.is_alive():
        beside += each_time(index.search, queries[len(beside) % 1000 :][:10])
    after = each_time(index.search, np.tile(queries, (3, 1)))
    print_header("One query", "Median", "Slowest")
    for label, times in ("100,000 rows", alone), ("Beside the writer", beside), ("200,000 rows, afterwards", after):
        print_row(label, duration(statistics.median(times)), duration(max(times)))


def add() -> None:
    rows, _ = words()
    print_header("Adding one row to 100,000", "Mean of 3,000", "Median")
    for recall in None, RECALL:
        for names in None, [f"row-{number}" for number in range(103_000)]:
            index = nearkin.Index(rows[:100_000], recall=recall, ids=names and names[:100_000])
            index.search(rows[:200])

            def add_one(row: int, index: Any = index, names: Any = names) -> None:
                index.add(rows[row], names and [names[row]])

            times = each_time(add_one, range(100_000, 103_000))
            label = ("Exact" if recall is None else "Approximate") + (", string ids" if names else "")
            print_row(label, duration(statistics.mean(times)), duration(statistics.median(times)))


def churn() -> None:
    """1,000 live rows, all replaced 1,000 times."""
    rows = data.gaussian(2000, 32).reshape(2, 1000, 32)
    index = nearkin.Index(rows[0], ids=[f"0-{row}" for row in range(1000)])

    def replace(step: int) -> None:
        gone = index.ids
        index.add(rows[step % 2], [f"{step}-{row}" for row in range(1000)])
        index.remove(gone)
        index.search(rows[0, :10])

    print_header("After", "One replacement", "Memory", "File")
    with tempfile.TemporaryDirectory() as folder:
        for steps in range(1, 11), range(11, 990), range(990, 1001):
            median, path = statistics.median(each_time(replace, steps)), Path(folder, "index.nk")
            index.save(path)
            print_row(steps[-1], duration(median), f"{index.info['bytes']:,}", f"{path.stat().st_size:,}")


def where() -> None:
    rows, queries = words()
    years = np.random.default_rng(0).integers(0, 1000, len(rows))
    print_header(
        "One query, 200,000 rows", "Unfiltered", "Half allowed", "Ratio", "Target", "A new condition each time"
    )
    for recall in None, RECALL:
        index = nearkin.Index(rows, recall=recall, attributes={"year": years})
        index.search(queries)
        plain, half = (
            statistics.median(each_time(partial(index.search, where=condition), queries))
            for condition in (None, {"year": {">=": 500}})
        )
        anew = each_time(
            lambda at, index=index: index.search(queries[at], where={"year": {">=": 450 + at % 100}}), range(1000)
        )
        cells = duration(plain), duration(half), *limit(half / plain, 2), duration(statistics.median(anew))
        print_row("Exact" if recall is None else "Approximate", *cells)


def recall_of(found: np.ndarray, truth: np.ndarray) -> float:
    return float((found[:, :, None] == truth[:, None]).any(axis=2).mean())


def filters() -> None:
    """FAISS gets its best of three: an IVF index swept to nearkin's recall, a flat one, and both with a bitmap."""
    import faiss

    rows, queries = words()
    flat, lists = faiss.IndexFlatL2(rows.shape[1]), faiss.index_factory(rows.shape[1], "IVF1024,Flat")
    lists.cp.niter = 5
    lists.train(rows[:50_000])
    flat.add(rows)
    lists.add(rows)
    random = np.random.default_rng(0)
    clusters = lists.quantizer.search(rows, 1)[1][:, 0]
    # Each attribute ranks the rows, so that a share of them is a range.
    ranks = {
        "random": random.permutation(len(rows)),
        "clusters": np.argsort(np.argsort(random.permutation(1024)[clusters], kind="stable")),
    }
    index, exact = nearkin.Index(rows, recall=RECALL, attributes=ranks), nearkin.Index(rows, attributes=ranks)
    print_header("Filter", "Allowed", "nearkin (recall)", "FAISS with an `IDSelector`", "Ratio", "Target")
    for name, rank in ranks.items():
        for share in SHARES:
            condition = {name: {"<": int(share * len(rows))}}
            truth = exact.search(queries, where=condition)[1]
            bitmap = np.packbits(rank < share * len(rows), bitorder="little")
            selector = faiss.IDSelectorBitmap(len(rows), faiss.swig_ptr(bitmap))
            ours = race({"": partial(index.search, queries, where=condition)}, 3)[""]
            recall = recall_of(ours.result[1], truth)
            peers = {"Flat": partial(flat.search, k=10, params=faiss.SearchParameters(sel=selector))}
            for probes in (8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024):
                search = partial(lists.search, k=10, params=faiss.SearchParametersIVF(sel=selector, nprobe=probes))
                if recall_of(search(queries[:100])[1], truth[:100]) >= min(recall, RECALL):
                    peers[f"IVF, {probes} probes"] = search
                    break
            times = {label: 10 * timed(partial(search, queries[:100])).seconds for label, search in peers.items()}
            best = min(times, key=times.__getitem__)
            theirs = timed(partial(peers[best], queries)).seconds
            cells = f"{duration(ours.seconds)} ({recall:.3f})", f"{duration(theirs)} ({best})"
            print_row(name, f"{share:.2%}", *cells, *against(theirs / ours.seconds, 3))


def duplicates() -> None:
    """A million low-rank rows, of which 5% are near copies of others. Exact search gets fewer columns."""
    print_header("1,000,000 rows", "`duplicates`", "Their 10-NN graph", "Ratio", "Target", "Copies found")
    random = np.random.default_rng(0)
    for rank, columns, recall in (4, 8, None), (12, 64, RECALL):
        rows = (random.normal(size=(1_000_000, rank)) @ random.normal(size=(rank, columns))).astype(np.float32)
        rows[:50_000] = rows[-50_000:] + random.normal(scale=1e-4, size=(50_000, columns))
        index = nearkin.Index(rows, recall=recall)
        graph, groups = timed(partial(index.search, None)), timed(partial(index.duplicates, 2e-3))
        found = sum(group[0] + 950_000 in group for group in groups.result) / 50_000
        cells = duration(groups.seconds), duration(graph.seconds), *against(graph.seconds / groups.seconds, 1)
        print_row(f"{columns} columns, {'exact' if recall is None else 'approximate'}", *cells, f"{found:.2%}")


def ids() -> None:
    rows, queries = data.split(data.minilm(), 10_000)
    numbers = np.arange(len(rows)) * 7
    print_header("Approximate search", "Integer ids", "String ids", "Ratio", "Target")
    indexes = {
        "integers": nearkin.Index(rows, "cosine", RECALL, numbers),
        "strings": nearkin.Index(rows, "cosine", RECALL, [f"document-{number}" for number in numbers]),
    }
    works: dict[str, Callable[[Any], Any]] = {
        "10,000 queries, k = 10": lambda index: len(index.search(queries)[1]),
        "10,000 queries, k = 100": lambda index: len(index.search(queries, 100)[1]),
        "2,000 queries, one at a time": lambda index: each_time(index.search, queries[:2000]),
    }
    for label, work in works.items():
        times = race({name: partial(work, index) for name, index in indexes.items()})
        integers, strings = times["integers"].seconds, times["strings"].seconds
        print_row(label, duration(integers), duration(strings), *limit(strings / integers, 1.2))


def private_bytes() -> int:
    sizes = re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * sum(map(int, sizes))


def build_compact(rows: int, columns: int) -> tuple[float, int, int, int, float]:
    """The time, the most private memory, the index's own count of its memory, what stays, and the recall."""
    random, peak, done = np.random.default_rng(0), [0], threading.Event()
    basis = random.normal(size=(16, columns)).astype(np.float32)

    def batch(count: int) -> np.ndarray:
        return np.asarray(random.standard_normal((count, 16), np.float32) @ basis)

    def watch() -> None:
        while not done.wait(0.01):
            peak[0] = max(peak[0], private_bytes())

    threading.Thread(target=watch, daemon=True).start()
    before, batches = private_bytes(), (batch(10_000) for _ in range(rows // 10_000))
    seconds, index = timed(partial(nearkin.Index, batches, recall=RECALL, compact=True))
    done.set()
    ctypes.CDLL(None).malloc_trim(0)
    kept = private_bytes() - before
    return seconds, peak[0], index.info["bytes"], kept, index.measure_recall(batch(200), 10)


def compact() -> None:
    """Low-rank rows from an iterator. The temporary folder needs room for them, on a disk."""
    print_header("Compact build", "f32 bytes", "Time", "Most private memory", "`info`", "Growth", "Recall")
    for rows, columns in (500_000, 384), (2_000_000, 1024):
        seconds, peak, counted, kept, recall = in_new_process(build_compact, rows, columns)
        whole = 4 * rows * columns
        sizes = f"{peak / 1e9:.2f} GB", f"1/{whole / counted:.1f}", f"1/{whole / kept:.1f}"
        print_row(f"{rows:,} × {columns}", f"{whole / 1e9:.1f} GB", duration(seconds), *sizes, f"{recall:.3f}")


def compact_speed() -> None:
    """A compact index that was saved and opened, with its file in the page cache. The peers hold all that they read."""
    peers, condition = (RabitqIvfSmall, FaissFastScan), Condition(10, RECALL)
    print_header("Compact batches", "nearkin, queries/s (recall)", "Peer", "Its queries/s (recall)", "Ratio", "Target")
    for name in "minilm", "fashion":
        task = sweep.work(name)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "index.nk")
            nearkin.Index(task.rows, "cosine" if task.cosine else "euclidean", RECALL, compact=True).save(path)
            indexes = {"": nearkin.load(path), ", `mmap=True`": nearkin.load(path, mmap=True)}
            entrants = {
                label: lambda index=index, Q=task.queries: index.search(Q)[1] for label, index in indexes.items()
            }
            for kind in peers:
                sweep.fill(name, kind, [condition])
                effort, variant, _ = min(sweep.facts(name, kind)[str(condition)], key=lambda setting: setting[2])
                entrants[kind.name] = partial(
                    sweep.loaded(name, kind).searcher(10, effort, variant, THREADS), task.queries
                )
            runs = race(entrants, budget=3.0)
        cells = {
            label: f"{len(task.queries) / run.seconds:,.0f} ({task.recall(run.result):.3f})"
            for label, run in runs.items()
        }
        for label, kind in product(indexes, peers):
            ratio = against(runs[kind.name].seconds / runs[label].seconds, 2)
            print_row(name + label, cells[label], kind.name, cells[kind.name], *ratio)


PARTS = {part.__name__: part for part in (writer, add, churn, where, filters, duplicates, ids, compact, compact_speed)}

if __name__ == "__main__":
    print(hardware())
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
