"""What the hardest kinds of query cost at a recall of 0.95, beside exact search.

`python -m benchmarks.approximate_hard [set ...]`
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import nearkin
from benchmarks.approximate_recall import Trial
from benchmarks.approximate_sweep import COSINE_SETS
from benchmarks.timing import hardware, print_header, print_row, race

MOST = 1.2
BATCH, LONE = 1000, 20


def one_by_one(index: nearkin.Index, queries: np.ndarray) -> list[Any]:
    return [index.search(query) for query in queries[:LONE]]


def worst(trial: Trial, exact: nearkin.Index, search: Callable[[nearkin.Index, np.ndarray], Any]) -> str:
    ratios = {}
    for label, queries in (*trial.familiar(), *trial.unfamiliar(), ("noise", trial.mean + trial.noise())):
        indexes = {"approximate": trial.index, "exact": exact}
        runs = race({name: partial(search, index, queries.astype(np.float32)) for name, index in indexes.items()}, 2)
        ratios[label] = runs["approximate"].seconds / runs["exact"].seconds
    label, over = max(ratios, key=ratios.__getitem__), sum(ratio > MOST for ratio in ratios.values())
    return f"{ratios[label]:.2f}× ({label})" + f", **missed** by {over} of {len(ratios)} kinds" * (over > 0)


if __name__ == "__main__":
    print(hardware())
    print_header(f"Time over exact search's, at most {MOST}×", "Worst kind, in batches", "Worst kind, one query")
    for name in sys.argv[1:] or ("minilm", "fashion", "sift", "words"):
        metric = "cosine" if name in COSINE_SETS else "euclidean"
        trial = Trial(name, metric, None, BATCH)
        exact = nearkin.Index(trial.rows, metric)
        exact.prepare()
        trial.index.prepare()
        print_row(name, worst(trial, exact, nearkin.Index.search), worst(trial, exact, one_by_one))
