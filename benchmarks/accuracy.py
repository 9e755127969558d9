"""Automatic fitting against its peers: `python -m benchmarks.accuracy [SECTION ...]`.

NEARKIN_TEST_DATA names the folder of tables. With no section, all of them run.
"""

import sys
import time
import warnings
from collections.abc import Callable, Mapping
from statistics import fmean, geometric_mean
from typing import Any

import numpy as np
import pandas as pd

import nearkin
from benchmarks import tabular_peers
from benchmarks.data import fashion_mnist
from benchmarks.tables import MAIN, OTHERS, Task, read
from benchmarks.timing import against, duration, in_new_process, memory, print_header, print_row, race, timed

# A grid search is stopped once it has taken this many times as long as the automatic fit.
PATIENCE = 6


def fit(task: Task, train: pd.DataFrame) -> nearkin.Model:
    return nearkin.fit(train, target=task.target)


def compare_errors(tasks: Mapping[str, Task]) -> None:
    print_header("Table", "nearkin", "Gradient boosting", "Grid-searched k-NN")
    rows = []
    for name, task in tasks.items():
        ours = fmean(task.error(test[task.target], fit(task, train).predict(test)) for train, test in task.splits())
        peers = tabular_peers.errors(name, task)
        rows.append((ours, peers["boosting"], peers["grid_searched"]))
        print_row(name, *(f"{1 - error:.1%}" if task.classify else f"{error:,.5g}" for error in rows[-1]))
    ours, *peers = map(geometric_mean, zip(*rows, strict=True))
    print_row("Our error as a share of theirs", "", *(f"{ours / peer:.3f}" for peer in peers))


def errors() -> None:
    compare_errors(MAIN)


def other_errors() -> None:
    compare_errors(OTHERS)


def pictures() -> None:
    digits = [read(f"esl/zip_{part}.csv.gz") for part in ("train", "test")]
    sets = {
        "Zip digits": [(part.drop(columns="digit").to_numpy(), part["digit"].to_numpy()) for part in digits],
        "Fashion-MNIST": [fashion_mnist(part) for part in ("train", "t10k")],
    }
    print_header("Pictures", "Automatic", "Time to fit", "Unscaled 1-NN")
    for name, (train, (rows, labels)) in sets.items():
        automatic = timed(lambda train=train: nearkin.fit(*train))
        models = automatic.result, nearkin.fit(*train, plain=True, k=1, scale="none")
        ours, nearest = (f"{np.mean(model.predict(rows) == labels):.2%}" for model in models)
        print_row(name, ours, duration(automatic.seconds), nearest)


def speed() -> None:
    print_header("Table", "Rows", "Automatic fit", "Grid search", "Ratio", "Target")
    for name, task in MAIN.items():
        train = task.splits()[0][0]
        ours = race({"": lambda task=task, train=train: fit(task, train)}, rounds=2)[""].seconds
        # A search that is stopped loses its workers, and starting them is not counted against the next.
        tabular_peers.grid_search(MAIN["titanic"], MAIN["titanic"].splits()[0][0])
        deadline = time.time() + PATIENCE * ours
        theirs = timed(lambda task=task, train=train, end=deadline: tabular_peers.grid_search(task, train, end))
        ratio, target = against(theirs.seconds / ours, 5 if len(train) >= 10_000 else 1)
        bound = "" if theirs.result else "over "
        print_row(name, f"{len(train):,}", duration(ours), bound + duration(theirs.seconds), bound + ratio, target)


def synthetic(seed: int) -> tuple[Callable[[int], tuple[np.ndarray, np.ndarray]], int]:
    """A source of rows with up to 100 noise columns, and a number of them to train on. Odd seeds give classes."""
    random = np.random.default_rng(seed)
    useful, useless = random.integers(2, 7), random.choice([0, 5, 20, 100])
    slopes, bends = random.standard_normal((2, useful))
    noise, cuts = random.uniform(0.2, 1), np.sort(random.uniform(-0.7, 0.7, random.integers(1, 4)))

    def draw(rows: int) -> tuple[np.ndarray, np.ndarray]:
        X = random.standard_normal((rows, useful + useless))
        signal = X[:, :useful] @ slopes + np.sin(2 * X[:, :useful]) @ bends + X[:, 0] * X[:, 1]
        y = signal / np.sqrt(useful) + noise * random.standard_normal(rows)
        return X, np.digitize(y, cuts) if seed % 2 else y

    return draw, int(random.choice([100, 200, 500, 1000]))


def intervals() -> None:
    covered = 0
    for seed in range(100):
        draw, rows = synthetic(seed)
        model, (X, y) = nearkin.fit(*draw(rows)), draw(4000)
        score = np.mean(model.predict(X) == y) if seed % 2 else np.sqrt(np.mean((model.predict(X) - y) ** 2))
        low, high = model.summary["estimate"]["interval"]
        covered += low <= score <= high
    print(f"\n{covered} of 100 intervals cover the score on fresh rows (target: 88).")


def conformal() -> None:
    coverages = 0.8, 0.9, 0.95
    print_header("Table", *(f"{coverage:.0%}" for coverage in coverages))
    for name in ("adult", "bank", "vehicle", "california"):
        task, found = MAIN[name], []
        for train, test in task.splits():
            model, truth = fit(task, train), test[task.target].to_numpy()
            found.append([covered_share(model, test, truth, coverage) for coverage in coverages])
        print_row(name, *(f"{share:.1%}" for share in np.mean(found, axis=0)))


def covered_share(model: nearkin.Model, rows: pd.DataFrame, truth: np.ndarray, coverage: float) -> float:
    if model.summary["task"] == "classify":
        return fmean(label in labels for label, labels in zip(truth, model.predict_set(rows, coverage), strict=True))
    low, high = model.predict_interval(rows, coverage).T
    return float(np.mean((low <= truth) & (truth <= high)))


def fit_a_million_rows() -> tuple[float, int]:
    def make_and_fit() -> float:
        X = np.random.default_rng(0).standard_normal((1_000_000, 20))
        return timed(lambda: nearkin.fit(X, X[:, 0] * X[:, 1] + X[:, 2] > 0)).seconds

    used = memory(make_and_fit)
    return used.result, used.peak


def million() -> None:
    seconds, peak = in_new_process(fit_a_million_rows)
    print(f"\nA million rows of 20 columns: {duration(seconds)}, {peak / 1e6:,.0f} MB with the rows (target: 2,000).")


def shapes() -> None:
    random = np.random.default_rng(0)
    wide, codes = random.standard_normal((200, 5000)), random.integers(1000, size=(30_000, 20))
    tables = {
        "Penguins": read("tables/penguins.csv").rename(columns={"species": "y"}),
        "200 rows of 5,000 columns": pd.DataFrame(wide).add_prefix("x").assign(y=wide[:, :5].sum(axis=1) > 0),
        "30,000 rows, 20 columns of 1,000 categories": pd.DataFrame(codes).map("c{}".format).assign(y=codes[:, 0] % 2),
    }
    print_header("Table", "Time to fit")
    for name, table in tables.items():
        print_row(name, duration(timed(lambda table=table: nearkin.fit(table, target="y")).seconds))


def predicting() -> None:
    print_header("Table", "Rows", "Time to predict")
    for name, task in MAIN.items():
        train, test = task.splits()[0]
        model, rows = fit(task, train), test.sample(10_000, replace=True, random_state=0)
        seconds = race({"": lambda model=model, rows=rows: model.predict(rows)}, rounds=2)[""].seconds
        print_row(name, f"{len(train):,}", duration(seconds))


SECTIONS: list[Callable[[], Any]] = [
    errors,
    other_errors,
    pictures,
    speed,
    shapes,
    predicting,
    intervals,
    conformal,
    million,
]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sections = {section.__name__: section for section in SECTIONS}
    for chosen in sys.argv[1:] or sections:
        sections[chosen]()
