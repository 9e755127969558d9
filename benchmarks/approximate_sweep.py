"""Builds each approximate peer and sweeps its settings. Both are slow, so both are cached beside the data.

`python -m benchmarks.approximate_sweep [set ...]` fills the cache. Costs are recorded in processor time, which depends
little on the threads and on what else is running.
"""

import argparse
import functools
import itertools
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import data
from benchmarks.approximate_peers import PEERS, Peer
from benchmarks.timing import THREADS, in_new_process, memory, processor_timed

QUERIES = 10_000
SWEPT_QUERIES = 1000
COSINE_SETS = ("minilm", "words", "tokens")
FOLDER = data.CACHE / "approximate"


class Condition(NamedTuple):
    k: int
    recall: float

    @classmethod
    def parse(cls, text: str) -> "Condition":
        k, recall = text.split(":")
        return cls(int(k), float(recall))

    def __str__(self) -> str:
        return f"recall@{self.k} {self.recall}"


CONDITIONS = [Condition(10, 0.95), Condition(10, 0.99), Condition(100, 0.95)]


class Setting(NamedTuple):
    """The cheapest search of one variant that meets a condition, with its processor seconds for a query."""

    effort: int
    variant: int
    seconds: float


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
    built = memory(lambda: processor_timed(peer.build).seconds)
    peer.save(index)
    record.write_text(json.dumps({"build": built.result, "memory": built.kept}))


def facts(name: str, kind: type[Peer]) -> dict[str, Any]:
    """What is cached: the build's processor seconds, the memory, and the settings under each condition's label."""
    record = paths(name, kind)[1]
    return json.loads(record.read_text()) if record.exists() else {}


def loaded(name: str, kind: type[Peer]) -> Peer:
    peer = kind(work(name).rows, work(name).cosine)
    peer.load(paths(name, kind)[0])
    return peer


def settings(peer: Peer, task: Work, condition: Condition) -> Iterator[Setting]:
    for variant in peer.variants:
        if effort := least_effort(peer, task, *condition, variant):
            search = partial(peer.searcher(condition.k, effort, variant, 1), task.queries[-SWEPT_QUERIES:])
            yield Setting(effort, variant, min(processor_timed(search).seconds for _ in range(2)) / SWEPT_QUERIES)


def fill(name: str, kind: type[Peer], conditions: list[Condition]) -> None:
    if not facts(name, kind):
        in_new_process(build, name, kind)
    known = facts(name, kind)
    if missing := [condition for condition in conditions if str(condition) not in known]:
        peer = loaded(name, kind)
        known |= {str(condition): list(settings(peer, work(name), condition)) for condition in missing}
        paths(name, kind)[1].write_text(json.dumps(known))


def choices(description: str | None) -> argparse.ArgumentParser:
    """The options that choose sets, peers and conditions."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", default=list(data.VECTOR_SETS), help=", ".join(data.VECTOR_SETS))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--conditions", nargs="+", type=Condition.parse, default=CONDITIONS, metavar="K:RECALL")
    return parser


if __name__ == "__main__":
    chosen = choices(__doc__).parse_args()
    for name, label in itertools.product(chosen.sets, chosen.peers):
        fill(name, PEERS[label], chosen.conditions)
        print(name, label, facts(name, PEERS[label]), flush=True)
