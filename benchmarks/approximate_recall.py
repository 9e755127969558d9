"""Whether a recall of 0.95 holds for queries unlike the rows, under filters, and after the rows have drifted.

    python -m benchmarks.approximate_recall [set ...] [--metrics METRIC ...] [--rows N] [--parts PART ...]

The engine was tuned on the `familiar` kinds of query and on the drifts. Keep the `unfamiliar` kinds and the filters
out of any tuning.
"""

import argparse
import copy
from collections.abc import Iterator

import numpy as np

import nearkin
from benchmarks import data
from benchmarks.timing import print_header, print_row

KS = (1, 10, 100)
METRICS = ("euclidean", "cosine", "dot")
PARTS = ("familiar", "unfamiliar", "filters", "drift")
SPARE = 8000

Kinds = Iterator[tuple[str, np.ndarray]]


class Trial:
    """An approximate index of some rows, and spare rows of the same kind to make queries from."""

    def __init__(self, name: str, metric: str, most_rows: int | None, queries: int) -> None:
        self.name, self.queries, self.random = name, queries, np.random.default_rng(0)
        vectors = SETS[name]()
        if most_rows and len(vectors) > most_rows + SPARE:
            vectors = vectors[np.sort(self.random.choice(len(vectors), most_rows + SPARE, replace=False))]
        self.rows, spare = data.split(vectors, SPARE)
        self.spare = self.random.permutation(spare)
        self.mean, self.deviations = spare.mean(axis=0), spare.std(axis=0)
        self.index = nearkin.Index(self.rows, metric, recall=0.95)

    def some(self, rows: np.ndarray | None = None) -> np.ndarray:
        rows = self.spare if rows is None else rows
        return rows[self.random.integers(len(rows), size=self.queries)]

    def noise(self) -> np.ndarray:
        return self.random.normal(size=(self.queries, len(self.mean))) * self.deviations

    def familiar(self) -> Kinds:
        yield "unseen rows", self.some()
        for count in (2, 5, 20):
            yield f"means of {count} rows", np.mean([self.some(self.rows) for _ in range(count)], axis=0)
        yield "noisy rows", self.some() + self.noise()
        yield "offset rows", self.some() + self.noise()[0]
        if self.name in TEXT_SETS:
            yield '"what is X?"', self.some(data.what_is())

    def unfamiliar(self) -> Kinds:
        columns, centred = len(self.mean), self.some() - self.mean
        yield "signs of rows", self.mean + np.sign(centred) * self.deviations
        yield "largest tenth of each row", centred * (abs(centred) >= np.quantile(abs(centred), 0.9, axis=1)[:, None])
        yield "greater of two rows", np.maximum(self.some(self.rows), self.some(self.rows))
        yield "one row less half another", self.some(self.rows) - 0.5 * (self.some() - self.mean)
        yield "columns reweighted", self.some() * self.random.lognormal(0, 0.7, columns)
        yield "a third of the columns swapped", self.some()[:, shuffled_part(columns, self.random)]
        axes = np.linalg.eigh(np.cov(self.spare.T))[1][:, -columns // 16 :]
        yield "leading components alone", self.mean + centred @ axes @ axes.T
        yield "leading components removed", self.mean + centred - centred @ axes @ axes.T
        if self.name in TEXT_SETS:
            yield "real questions", self.some(data.questions())

    def filters(self) -> Iterator[tuple[str, np.ndarray]]:
        for share in (0.5, 0.1, 0.001):
            yield f"{share:.1%} allowed at random", self.random.random(len(self.rows)) < share
        along = self.rows @ (self.spare[0] - self.mean)
        for share in (0.5, 0.1):
            yield f"{share:.0%} allowed, beyond a plane", along > np.quantile(along, 1 - share)

    def drift(self) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Rows to add, and queries like them."""
        order, count = self.random.permutation(len(self.mean)), min(len(self.rows) // 50, SPARE - self.queries)
        changes = {
            "shifted a little": lambda rows: rows + 0.5 * self.deviations,
            "mirrored": lambda rows: 2 * self.mean - rows,
            "columns shuffled": lambda rows: rows[:, order],
            "pulled to one row": lambda rows: 0.8 * self.rows[0] + 0.2 * rows,
        }
        for label, change in changes.items():
            yield f"2% added, {label}", change(self.spare[:count]), change(self.spare[-self.queries :])


def shuffled_part(columns: int, random: np.random.Generator) -> np.ndarray:
    order, moved = np.arange(columns), random.choice(columns, columns // 3, replace=False)
    order[moved] = np.roll(moved, 1)
    return order


def near_duplicates() -> np.ndarray:
    """Twenty near copies of each of 5,000 sentence vectors, as the chunks of a document are."""
    vectors, random = data.minilm(), np.random.default_rng(0)
    return random.choice(vectors, 5000).repeat(20, axis=0) + 0.3 * random.choice(vectors, 100_000)


def recalls(index: nearkin.Index, queries: np.ndarray, allow: np.ndarray | None = None) -> list[float]:
    queries = queries.astype(np.float32)
    ks = [k for k in KS if allow is None or k <= allow.sum()]
    truth = index.search(queries, ks[-1], allow, recall=1)[0]
    found = [float(np.mean(index.search(queries, k, allow)[0] <= truth[:, k - 1 : k])) for k in ks]
    return found + [1.0] * (len(KS) - len(ks))


def results(trial: Trial, part: str) -> Iterator[tuple[str, list[float]]]:
    if part == "filters":
        yield from ((label, recalls(trial.index, trial.some(), allow)) for label, allow in trial.filters())
    elif part == "drift":
        for label, rows, queries in trial.drift():
            index = copy.copy(trial.index)
            index.add(rows.astype(np.float32))
            yield label, recalls(index, queries)
    else:
        yield from ((label, recalls(trial.index, queries)) for label, queries in getattr(trial, part)())


SETS = {**data.VECTOR_SETS, "near_duplicates": near_duplicates}
TEXT_SETS = ("minilm", "tokens", "near_duplicates")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--metrics", nargs="+", default=METRICS, choices=METRICS)
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--rows", type=int, help="take at most this many of each set")
    parser.add_argument("--queries", type=int, default=1000, help="of each kind")
    arguments = parser.parse_args()
    print_header("Set", "Metric", "Queries", "Ordinary recall@10", *(f"Lowest recall@{k}" for k in KS))
    for name in arguments.sets or SETS:
        for metric in arguments.metrics:
            trial = Trial(name, metric, arguments.rows, arguments.queries)
            ordinary = f"{trial.index.measure_recall(trial.some(), 10):.3f}"
            for part in arguments.parts:
                found = dict(results(trial, part))
                worst = (min(found, key=lambda label, at=at: found[label][at]) for at in range(len(KS)))
                print_row(name, metric, part, ordinary, *(f"{found[w][at]:.3f} ({w})" for at, w in enumerate(worst)))
