"""The k-NN graph of 300,000 token vectors, against pynndescent at its defaults, at the recall that it gets.

`python -m benchmarks.approximate_graph` runs pynndescent and caches the result, for `benchmarks.approximate graph`.
"""

import functools
import json
from typing import NamedTuple

import numpy as np

import nearkin
from benchmarks import data
from benchmarks.approximate_sweep import FOLDER, Work
from benchmarks.timing import THREADS, processor_timed
from nearkin.neighbors import KNeighborsTransformer

ROWS, K, CHECKED = 300_000, 15, 3000


class GraphRun(NamedTuple):
    processor_seconds: float
    recall: float


@functools.cache
def work() -> Work:
    """The rows are in a random order, and the first few are checked."""
    rows = data.tokens()
    rows = rows[np.random.default_rng(0).choice(len(rows), ROWS, replace=False)]
    path = FOLDER / "graph-truth.npy"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        np.save(path, without_self(nearkin.Index(rows, "cosine").search(rows[:CHECKED], K + 1)[1]))
    return Work("graph", rows, rows[:CHECKED], True, np.load(path))


def without_self(ids: np.ndarray) -> np.ndarray:
    return np.array([found[found != row][:K] for row, found in enumerate(ids[:CHECKED])])


def pynndescent_run() -> GraphRun:
    path = FOLDER / "graph-pynndescent.json"
    if not path.exists():
        from pynndescent import NNDescent

        def graph(rows: np.ndarray) -> np.ndarray:
            return NNDescent(rows, "cosine", n_neighbors=K + 1, random_state=0, n_jobs=THREADS).neighbor_graph[0]

        rows = work().rows
        # The first call compiles its functions.
        graph(rows[:5000])
        run = processor_timed(lambda: graph(rows))
        path.write_text(json.dumps([run.seconds, work().recall(without_self(run.result))]))
    return GraphRun(*json.loads(path.read_text()))


def nearkin_runs(recall: float) -> dict[str, GraphRun]:
    """Each includes all that it builds."""
    rows = work().rows
    transformer = KNeighborsTransformer(n_neighbors=K, metric="cosine", recall=recall)
    calls = {
        "`search(None, recall=)`": lambda: nearkin.Index(rows, "cosine").search(None, K, recall=recall)[1],
        "`KNeighborsTransformer`": lambda: without_self(transformer.fit_transform(rows).indices.reshape(-1, K + 1)),
        "`Index(recall=)` and `search(None)`": lambda: nearkin.Index(rows, "cosine", recall).search(None, K)[1],
    }
    runs = {label: processor_timed(call) for label, call in calls.items()}
    return {label: GraphRun(run.seconds, work().recall(run.result[:CHECKED])) for label, run in runs.items()}


if __name__ == "__main__":
    print(pynndescent_run())
