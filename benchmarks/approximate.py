"""Approximate search against every peer, each tuned by a sweep to the same recall.

    python -m benchmarks.approximate [set ...] [--peers PEER ...] [--conditions K:RECALL ...] [--plot FILE]

The name `graph` among the sets stands for the k-NN graph. The peers' indexes, settings and build times are cached (see
`approximate_sweep`), and every search is timed afresh. Each set's figures are kept, so sets can be run one at a time
and then put in one table with --again. Beside requirements.txt, it needs hnswlib, lorann, matplotlib, pyglass-portable,
pynndescent, rabitqlib and scann.
"""

import functools
import pickle
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import nearkin
from benchmarks import approximate_graph, data
from benchmarks.approximate_graph import GraphRun
from benchmarks.approximate_peers import GRAPHS, PEERS, Peer, SymphonyQg
from benchmarks.approximate_sweep import (
    CONDITIONS,
    FOLDER,
    Condition,
    Setting,
    Work,
    choices,
    facts,
    fill,
    loaded,
    work,
)
from benchmarks.timing import THREADS, against, hardware, print_header, print_row, processor_timed, race, timed

HEADLINE = CONDITIONS[0]
CURVE = [Condition(10, recall) for recall in (0.8, 0.9, 0.95, 0.99)]
LONE_QUERIES = 2000
# A setting is not raced if its sweep found it this many times as slow as the best graph, whose speed needs no batch.
HOPELESS = 2.5
MILLION = 1_000_000

Searcher = Callable[[np.ndarray], np.ndarray]


class Targets(NamedTuple):
    """The least ratios to the best peer."""

    each: float
    at_a_million: float
    mean: float


BATCH_TARGETS, LONE_TARGETS = Targets(2, 3, 4), Targets(1, 1.2, 1.3)
BUILD_TARGET, GRAPH_TARGET, MOST_MEMORY = 5, 4, 1.6


class Speed(NamedTuple):
    name: str
    seconds: float
    recall: float


@dataclass
class Figures:
    """What was measured on one set. In each list of speeds nearkin comes first, and then the peers, fastest first."""

    rows: int
    batch: dict[Condition, list[Speed]] = field(default_factory=dict)
    lone: list[Speed] = field(default_factory=list)
    build_seconds: float = 0.0
    build_processor_seconds: float = 0.0
    memory: dict[str, float] = field(default_factory=dict)


def build(task: Work, recall: float, **options: Any) -> nearkin.Index:
    return nearkin.Index(task.rows, "cosine" if task.cosine else "euclidean", recall, **options)


def settings(name: str, kind: type[Peer], condition: Condition) -> list[Setting]:
    return [Setting(*setting) for setting in facts(name, kind).get(str(condition), [])]


def contenders(name: str, kinds: list[type[Peer]], condition: Condition) -> list[tuple[type[Peer], Setting]]:
    swept = [(kind, setting) for kind in kinds for setting in settings(name, kind, condition)]
    best_graph = min((setting.seconds for kind, setting in swept if kind in GRAPHS), default=np.inf)
    return [(kind, setting) for kind, setting in swept if setting.seconds < HOPELESS * best_graph]


def one_by_one(search: Searcher, queries: np.ndarray) -> list[np.ndarray]:
    return [search(queries[row : row + 1]) for row in range(len(queries))]


def measure(name: str, kinds: list[type[Peer]], conditions: list[Condition], compact: bool) -> Figures:
    task = work(name)
    figures, peer_of = Figures(len(task.rows)), functools.cache(partial(loaded, name))

    @functools.cache
    def tuned(kind: type[Peer], variant: int) -> Peer:
        peer_of(kind).tune(variant)
        return peer_of(kind)

    def speeds(index: nearkin.Index, condition: Condition, lone: bool) -> list[Speed]:
        queries, threads = (task.queries[:LONE_QUERIES], 1) if lone else (task.queries, THREADS)
        index.threads = threads
        # A peer's settings share its state, so each is applied just before it runs.
        searchers = {"nearkin": lambda: lambda queries: index.search(queries, condition.k)[1]}
        for kind, (effort, variant, _) in contenders(name, kinds, condition):
            searchers[kind.label(variant)] = partial(
                tuned(kind, variant).searcher, condition.k, effort, variant, threads
            )

        def run(searcher: Callable[[], Searcher]) -> Any:
            return one_by_one(searcher(), queries) if lone else [searcher()(queries)]

        runs = race({label: partial(run, searcher) for label, searcher in searchers.items()}, budget=4.0)
        ours, *theirs = (
            Speed(label, run.seconds / len(queries), task.recall(np.vstack(run.result))) for label, run in runs.items()
        )
        return [ours, *sorted(theirs, key=lambda speed: speed.seconds)]

    for recall in dict.fromkeys(condition.recall for condition in [HEADLINE, *conditions]):
        built = timed(partial(processor_timed, partial(build, task, recall)))
        index = built.result.result
        for condition in (condition for condition in conditions if condition.recall == recall):
            figures.batch[condition] = speeds(index, condition, lone=False)
        if recall == HEADLINE.recall:
            figures.lone = speeds(index, HEADLINE, lone=True)
            figures.build_seconds, figures.build_processor_seconds = built.seconds, built.result.seconds
            figures.memory["nearkin"] = index.info["bytes"] / task.rows.nbytes
    if compact:
        figures.memory["Compact"] = build(task, HEADLINE.recall, compact=True).info["bytes"] / task.rows.nbytes
    figures.memory[SymphonyQg.name] = facts(name, SymphonyQg)["memory"] / task.rows.nbytes
    return figures


def print_race(
    titles: tuple[str, str],
    races: dict[str, tuple[int, list[Speed]]],
    cell: Callable[[float], str],
    targets: Targets | None,
) -> None:
    """One table. `races` has each set's rows and speeds."""

    def judged(ratio: float, target: float | None) -> tuple[str, ...]:
        return against(ratio, target) if target else (f"{ratio:.1f}×",)

    title, unit = titles
    peers = "Best peer", f"Its {unit} (recall)"
    print_header(title, f"nearkin, {unit} (recall)", *peers, "Ratio", *["Target"] * bool(targets))
    ratios = []
    for name, (rows, (ours, best, *_)) in races.items():
        ratios.append(best.seconds / ours.seconds)
        our_cell, their_cell = (f"{cell(speed.seconds)} ({speed.recall:.3f})" for speed in (ours, best))
        target = targets and (targets.at_a_million if rows >= MILLION else targets.each)
        print_row(name, our_cell, best.name, their_cell, *judged(ratios[-1], target))
    print_row("geometric mean", "", "", "", *judged(statistics.geometric_mean(ratios), targets and targets.mean))


def print_tables(results: dict[str, Figures]) -> None:
    for condition in CONDITIONS:
        races = {
            name: (of.rows, of.batch[condition]) for name, of in results.items() if of.batch.get(condition, [])[1:]
        }
        if races:
            targets = BATCH_TARGETS if condition == HEADLINE else None
            print_race((f"Batch, {condition}", "queries/s"), races, lambda seconds: f"{1 / seconds:,.0f}", targets)
    races = {name: (of.rows, of.lone) for name, of in results.items()}
    print_race((f"One query, {HEADLINE}", "µs"), races, lambda seconds: f"{1e6 * seconds:.1f}", LONE_TARGETS)

    print_header("Build", "nearkin, s", "Its processor s", "SymphonyQG's processor s", "Ratio", "Target")
    for name, of in results.items():
        ours, theirs = of.build_processor_seconds, facts(name, SymphonyQg)["build"]
        print_row(
            name, f"{of.build_seconds:.2f}", f"{ours:.2f}", f"{theirs:.1f}", *against(theirs / ours, BUILD_TARGET)
        )

    labels = list(dict.fromkeys(label for of in results.values() for label in of.memory))
    print_header("Memory ÷ f32 bytes", *labels, "Target")
    for name, of in results.items():
        cells = (f"{of.memory[label]:.2f}" if label in of.memory else "" for label in labels)
        print_row(name, *cells, f"{MOST_MEMORY}" + ", **missed**" * (of.memory["nearkin"] > MOST_MEMORY))


def print_graph(runs: dict[str, GraphRun], theirs: GraphRun) -> None:
    title = f"k-NN graph of {approximate_graph.ROWS:,} token vectors, k = {approximate_graph.K}"
    print_header(title, "nearkin, processor s (recall)", "pynndescent", "Ratio", "Target")
    for label, ours in runs.items():
        cells = (f"{run.processor_seconds:.1f} ({run.recall:.3f})" for run in (ours, theirs))
        print_row(label, *cells, *against(theirs.processor_seconds / ours.processor_seconds, GRAPH_TARGET))


def plot(results: dict[str, Figures], path: str) -> None:
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, len(results), figsize=(11, 3.4), sharey=True, squeeze=False, layout="constrained")
    colours, lines = {"nearkin": "black"}, {}
    for panel, (name, of) in zip(panels[0], results.items(), strict=True):
        speeds = [speed for condition in sorted(of.batch) if condition.k == 10 for speed in of.batch[condition]]
        for label in dict.fromkeys(speed.name for speed in speeds):
            points = np.array([(speed.recall, 1 / speed.seconds) for speed in speeds if speed.name == label])
            colour, width = colours.setdefault(label, f"C{len(colours) - 1}"), 2.5 if label == "nearkin" else 1.2
            (lines[label],) = panel.semilogy(*points.T, "o-", markersize=4, color=colour, linewidth=width)
        panel.set(title=name, xlabel="recall@10")
        panel.grid(alpha=0.3)
    panels[0][0].set_ylabel("queries a second")
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = choices(__doc__)
    parser.set_defaults(sets=[*data.VECTOR_SETS, "graph"])
    parser.add_argument("--cached", action="store_true", help="race only the peers and conditions in the cache")
    parser.add_argument("--compact", action="store_true", help="also build a compact index, for its memory")
    parser.add_argument("--again", action="store_true", help="print each set's last figures, and measure nothing")
    parser.add_argument("--plot", metavar="FILE", help="also measure recalls from 0.8 to 0.99, and draw them")
    chosen = parser.parse_args()
    kinds = [PEERS[label] for label in chosen.peers]
    conditions = list(dict.fromkeys([HEADLINE, *chosen.conditions, *(CURVE if chosen.plot else [])]))

    def measure_set(name: str) -> Figures:
        fill(name, SymphonyQg, [HEADLINE])
        for kind in [] if chosen.cached else kinds:
            fill(name, kind, conditions)
        return measure(name, kinds, conditions, chosen.compact)

    def measure_graph() -> tuple[dict[str, GraphRun], GraphRun]:
        theirs = approximate_graph.pynndescent_run()
        return approximate_graph.nearkin_runs(theirs.recall), theirs

    results = {}
    for name in chosen.sets:
        path = FOLDER / f"{name}-figures.pickle"
        if not chosen.again:
            path.write_bytes(pickle.dumps(measure_graph() if name == "graph" else measure_set(name)))
        results[name] = pickle.loads(path.read_bytes())
    graph = results.pop("graph", None)
    print(hardware())
    if results:
        print_tables(results)
    if graph:
        print_graph(*graph)
    if chosen.plot:
        plot(results, chosen.plot)


if __name__ == "__main__":
    main()
