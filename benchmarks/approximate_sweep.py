"""Builds each approximate peer and sweeps its settings. Both are slow, so both are cached beside the data.

`python -m benchmarks.approximate_sweep [set] [peer]` fills the cache. Build times are those of that run.
"""

import functools
import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import data
from benchmarks.approximate_peers import PEERS, Peer
from benchmarks.timing import THREADS, in_new_process, memory, timed

QUERIES = 10_000
SWEPT_QUERIES = 1000
COSINE_SETS = ("minilm", "words")
CONDITIONS = [(10, 0.95), (10, 0.99), (100, 0.95)]
FOLDER = data.CACHE / "approximate"


class Work(NamedTuple):
    name: str
    rows: np.ndarray
    queries: np.ndarray
    cosine: bool
    truth: np.ndarray

    def recall(self, ids: np.ndarray) -> float:
        """The recall of answers to the first queries."""
        truth = self.truth[: len(ids), : ids.shape[1]]
        return (
            float(np.mean([len(np.intersect1d(found, true)) for found, true in zip(ids, truth, strict=True)]))
            / ids.shape[1]
        )


@functools.lru_cache(1)
def work(name: str) -> Work:
    rows, cosine = data.VECTOR_SETS[name](), name in COSINE_SETS
    if cosine:
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    rows, queries = data.split(rows, QUERIES)
    queries = np.random.default_rng(0).permutation(queries)
    path = FOLDER / f"{name}-truth.npy"
    if not path.exists():
        import nearkin

        FOLDER.mkdir(parents=True, exist_ok=True)
        np.save(path, nearkin.Index(rows).search(queries, 100)[1])
    return Work(name, rows, queries, cosine, np.load(path))


def paths(name: str, kind: type[Peer]) -> tuple[Path, Path]:
    return FOLDER / f"{name}-{kind.__name__}.index", FOLDER / f"{name}-{kind.__name__}.json"


def least_effort(peer: Peer, task: Work, k: int, recall: float, variant: int) -> int | None:
    """Finds it to within 4%."""

    def reaches(effort: int, queries: int = SWEPT_QUERIES) -> bool:
        return task.recall(peer.searcher(k, effort, variant, THREADS)(task.queries[:queries])) >= recall

    high = 8
    while not reaches(high, SWEPT_QUERIES // 5 if high > 100 else SWEPT_QUERIES):
        if (high := 2 * high) > peer.most_effort():
            return None
    low, high = high // 3, min(high * 3 // 2, peer.most_effort())
    while high - low > max(1, high // 25):
        middle = (low + high) // 2
        low, high = (low, middle) if reaches(middle) else (middle, high)
    return high


def build(name: str, kind: type[Peer]) -> None:
    task, (index, record) = work(name), paths(name, kind)
    peer = kind(task.rows, task.cosine)
    built = memory(lambda: timed(peer.build).seconds)
    peer.save(index)
    record.write_text(json.dumps({"build": built.result, "memory": built.kept}))


def prepared(name: str, kind: type[Peer]) -> tuple[Peer, dict[str, Any]]:
    """The peer, with its build time, its memory, and its (effort, variant) pairs under "k recall"."""
    task, (index, record) = work(name), paths(name, kind)
    if not record.exists():
        in_new_process(build, name, kind)
    peer, facts = kind(task.rows, task.cosine), json.loads(record.read_text())
    peer.load(index)
    for k, recall in CONDITIONS:
        if f"{k} {recall}" not in facts:
            efforts = ((least_effort(peer, task, k, recall, variant), variant) for variant in kind.variants)
            facts[f"{k} {recall}"] = [pair for pair in efforts if pair[0] is not None]
            record.write_text(json.dumps(facts))
    return peer, facts


if __name__ == "__main__":
    words = set(sys.argv[1:])
    for name in [name for name in data.VECTOR_SETS if name in words] or data.VECTOR_SETS:
        for kind in [kind for kind in PEERS if kind.__name__ in words] or PEERS:
            print(name, kind.name, prepared(name, kind)[1], flush=True)
