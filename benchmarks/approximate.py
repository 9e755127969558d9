"""Approximate search against every peer, each tuned by a sweep to the same recall.

    python -m benchmarks.approximate [set ...] [--plot FILE]

The peers' indexes and settings are cached (see `approximate_sweep`); every speed is measured in this run.
"""

import argparse
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import nearkin
from benchmarks import data
from benchmarks.approximate_peers import PEERS, FaissHnsw, Peer, SymphonyQg
from benchmarks.approximate_sweep import CONDITIONS, Work, prepared, work
from benchmarks.timing import THREADS, against, hardware, print_header, print_row, race, timed

SCREENED_QUERIES = 400
LONE_QUERIES = 2000
CURVE_RECALLS = (0.8, 0.9, 0.95, 0.99)

Searcher = Callable[[np.ndarray], np.ndarray]


def build(task: Work, recall: float, **options: Any) -> nearkin.Index:
    return nearkin.Index(task.rows, "cosine" if task.cosine else "euclidean", recall, **options)


def fastest(peer: Peer, settings: list[tuple[int, int]], task: Work, k: int) -> tuple[float, tuple[int, int]]:
    """The peer's best setting, and its queries a second on a few queries."""
    queries = task.queries[:SCREENED_QUERIES]

    def rate(setting: tuple[int, int]) -> float:
        search = partial(peer.searcher(k, *setting, THREADS), queries)
        return len(queries) / race({"": search}, rounds=2, budget=0.2)[""].seconds

    return max(((rate(setting), setting) for setting in settings), default=(0.0, (0, 0)))


def one_by_one(search: Searcher, queries: np.ndarray) -> np.ndarray:
    return np.vstack([search(queries[row : row + 1]) for row in range(len(queries))])


def measure(name: str) -> dict[str, Any]:
    task = work(name)
    peers = {kind: prepared(name, kind) for kind in PEERS}
    built = {recall: timed(partial(build, task, recall)) for recall in CURVE_RECALLS}
    result: dict[str, Any] = {"batch": {}, "curves": {kind.name: [] for kind in PEERS}}
    for k, recall in CONDITIONS:
        screened = {peer: fastest(peer, facts[f"{k} {recall}"], task, k) for peer, facts in peers.values()}
        entrants = {"nearkin": lambda index=built[recall].result, k=k: index.search(task.queries, k)[1]}
        for peer, (rate, setting) in screened.items():
            if rate > 0.6 * max(screened.values())[0]:
                entrants[peer.name] = partial(peer.searcher(k, *setting, THREADS), task.queries)
            if k == 10 and rate > 0:
                result["curves"][peer.name].append((recall, rate))
        runs = race(entrants, rounds=3, budget=1.0)
        ours, best = runs.pop("nearkin"), min(runs, key=lambda peer: runs[peer].seconds)
        result["batch"][k, recall] = [
            (label, len(task.queries) / run.seconds, task.recall(run.result))
            for label, run in [("", ours), (best, runs[best])]
        ]
    curve = (race({"": partial(index.result.search, task.queries)}, rounds=3)[""] for index in built.values())
    result["curves"]["nearkin"] = [(task.recall(run.result[1]), len(task.queries) / run.seconds) for run in curve]

    queries, index = task.queries[:LONE_QUERIES], built[0.95].result
    index.threads = 1
    lone: dict[str, Searcher] = {"nearkin": lambda query: index.search(query)[1]}
    for kind in (SymphonyQg, FaissHnsw):
        peer, facts = peers[kind]
        lone[kind.name] = peer.searcher(10, *facts["10 0.95"][0], 1)
    runs = race({label: partial(one_by_one, search, queries) for label, search in lone.items()}, rounds=3)
    result["lone"] = {label: (1e6 * run.seconds / len(queries), task.recall(run.result)) for label, run in runs.items()}
    result["build"] = [built[0.95].seconds, *(peers[kind][1]["build"] for kind in (SymphonyQg, FaissHnsw))]
    sizes = index.info["bytes"], build(task, 0.95, compact=True).info["bytes"]
    result["memory"] = [size / task.rows.nbytes for size in (*sizes, peers[SymphonyQg][1]["memory"])]
    return result


def print_tables(results: dict[str, dict[str, Any]]) -> None:
    print_header(
        "Batch", "Set", "nearkin, queries/s (recall)", "Best peer", "Its queries/s (recall)", "Ratio", "Target"
    )
    for k, recall in CONDITIONS:
        condition, ratios = f"recall@{k} {recall}", []
        for name, result in results.items():
            (_, ours, our_recall), (peer, theirs, their_recall) = result["batch"][k, recall]
            ratios.append(ours / theirs)
            cells = f"{ours:,.0f} ({our_recall:.3f})", peer, f"{theirs:,.0f} ({their_recall:.3f})"
            print_row(condition, name, *cells, *against(ratios[-1], 1.3))
        target = 2.5 if (k, recall) == CONDITIONS[0] else 2
        print_row(condition, "geometric mean", "", "", "", *against(statistics.geometric_mean(ratios), target))

    print_header("One query, µs (recall)", "nearkin", "SymphonyQG", "FAISS HNSW", "To SymphonyQG", "To HNSW")
    for name, result in results.items():
        ours, *theirs = (time for time, _ in result["lone"].values())
        cells = (f"{time:.1f} ({recall:.3f})" for time, recall in result["lone"].values())
        print_row(name, *cells, *(f"{time / ours:.1f}×" for time in theirs))

    print_header("Build, s", "nearkin", "SymphonyQG", "FAISS HNSW", "To the faster peer")
    for name, result in results.items():
        times = result["build"]
        print_row(name, *(f"{time:.2f}" for time in times), f"{min(times[1:]) / times[0]:.1f}×")

    print_header("Memory ÷ f32 bytes", "nearkin", "Compact", "SymphonyQG")
    for name, result in results.items():
        print_row(name, *(f"{share:.2f}" for share in result["memory"]))


def plot(results: dict[str, dict[str, Any]], path: str) -> None:
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, len(results), figsize=(11, 3.4), sharey=True, squeeze=False, layout="constrained")
    for panel, (name, result) in zip(panels[0], results.items(), strict=True):
        for label, points in sorted(result["curves"].items(), key=lambda curve: curve[0] != "nearkin"):
            style = {"color": "black", "linewidth": 2.5} if label == "nearkin" else {"linewidth": 1.2}
            panel.semilogy(
                [point[0] for point in points], [point[1] for point in points], "o-", markersize=4, label=label, **style
            )
        panel.set(title=name, xlabel="recall@10")
        panel.grid(alpha=0.3)
    panels[0][0].set_ylabel("queries a second")
    figure.legend(*panels[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=7, frameon=False)
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--plot")
    arguments = parser.parse_args()
    print(hardware())
    measured = {name: measure(name) for name in arguments.sets or data.VECTOR_SETS}
    print_tables(measured)
    if arguments.plot:
        plot(measured, arguments.plot)
