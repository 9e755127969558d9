"""Whether a recall of 0.95 holds under filters and replacement: `python -m benchmarks.approximate_changes [set]`."""

import sys
from typing import Any

import numpy as np

import nearkin
from benchmarks import data
from benchmarks.timing import print_header, print_row

ROWS, QUERIES = 70_000, 1000


def main(name: str) -> None:
    # The rows keep their order, so that the later ones are of somewhat other kinds than the first.
    rows, queries = data.split(data.VECTOR_SETS[name]()[: ROWS * 3 // 2 + QUERIES], QUERIES)
    first, later = np.split(rows, [len(rows) * 2 // 3])
    random = np.random.default_rng(0)
    print_header(name, "Search", "Engine", "Recall@10")
    for metric in ("euclidean", "dot"):
        index, exact = nearkin.Index(first, metric, recall=0.95), nearkin.Index(first, metric)

        def report(label: str, allow: Any = None, index: Any = index, exact: Any = exact, metric: str = metric) -> None:
            found, truth = (side.search(queries, allow=allow)[0] for side in (index, exact))
            print_row(metric, label, index.info["recall"]["engine"], f"{np.mean(found <= truth[:, -1:]):.3f}")

        report("all rows")
        for share in (0.5, 0.1, 0.01, 0.001):
            report(f"{share:.1%} allowed, at random", random.random(len(first)) < share)
        report("half allowed, on one side of a plane", first[:, 0] > np.median(first[:, 0]))
        for part in np.array_split(np.arange(len(later)), 5):
            for side in (index, exact):
                side.remove(part)
                side.add(later[part])
        report("after half the rows were replaced")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "words")
