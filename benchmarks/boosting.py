"""Automatic fitting against default CatBoost: `python -m benchmarks.boosting [tuning | final | noise] [TABLE ...]`.

The constants of the learning were tuned on `tuning`, and never on `final`. Both sides run on one thread and are timed
in CPU seconds. CatBoost is told the categories, has ids and free text removed by hand, and its results are cached.
"""

import json
import os
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from statistics import fmean, geometric_mean

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from benchmarks.data import CACHE
from benchmarks.tables import MAIN, NOISY, OTHERS, Task, penn
from benchmarks.timing import duration, print_header, print_row

# A larger table is sampled down to this many training rows, and as many test rows, for both sides alike.
MOST_ROWS = int(os.environ.get("NEARKIN_BENCHMARK_ROWS", 6000))
# A small table is scored on further quarters until this many rows are, unless its width makes CatBoost slow.
ENOUGH_TEST_ROWS = 500
MOST_COLUMNS_TIMES_CLASSES = 100


@dataclass
class Result:
    # The log loss or the RMSE.
    loss: float
    # The error rate or the RMSE.
    error: float
    seconds: float


def splits(task: Task) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    table = task.read().drop(columns=list(task.withheld)).sample(frac=1, random_state=0)
    if len(table) * 3 / 4 > MOST_ROWS:
        return [(table[:MOST_ROWS], table[MOST_ROWS : 2 * MOST_ROWS])]
    classes = table[task.target].nunique() if task.classify else 1
    is_wide = table.shape[1] * (classes if classes > 2 else 1) > MOST_COLUMNS_TIMES_CLASSES
    wanted = 1 if is_wide else -(-4 * ENOUGH_TEST_ROWS // len(table))
    return [(table.iloc[train], table.iloc[test]) for train, test in KFold(4).split(table)][:wanted]


def scored(task: Task, truth: pd.Series, model, rows: pd.DataFrame, classes, seconds: float) -> Result:
    error = task.error(truth, np.ravel(model.predict(rows)))
    if not task.classify:
        return Result(error, error, seconds)
    is_true = truth.to_numpy()[:, None] == np.asarray(classes)[None, :]
    # A class that the training rows lack has no probability on either side.
    return Result(float(-np.log(np.maximum(model.predict_proba(rows)[is_true], 1e-15)).mean()), error, seconds)


def ours(task: Task, train: pd.DataFrame, test: pd.DataFrame) -> Result:
    import nearkin

    start = time.process_time()
    model = nearkin.fit(train, target=task.target, task="classify" if task.classify else "regress", threads=1)
    return scored(task, test[task.target], model, test, model.classes, time.process_time() - start)


def for_catboost(task: Task, table: pd.DataFrame) -> pd.DataFrame:
    rows = table.drop(columns=[task.target, *task.identifying])
    for name, dates in rows.select_dtypes("datetime").items():
        parts = {name: dates.astype("int64"), f"{name} weekday": dates.dt.weekday, f"{name} day": dates.dt.dayofyear}
        rows = rows.assign(**parts)
    return rows.assign(**{name: text.map(str) for name, text in rows.select_dtypes(exclude="number").items()})


def catboost(task: Task, train: pd.DataFrame, test: pd.DataFrame) -> Result:
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostClassifier if task.classify else CatBoostRegressor
    model, rows = kind(thread_count=1, verbose=False, allow_writing_files=False), for_catboost(task, train)
    start = time.process_time()
    model.fit(rows, train[task.target], cat_features=list(rows.select_dtypes(exclude="number")))
    return scored(task, test[task.target], model, for_catboost(task, test), model.classes_, time.process_time() - start)


def mean_result(learner: Callable[[Task, pd.DataFrame, pd.DataFrame], Result], task: Task) -> Result:
    results = [asdict(learner(task, train, test)).values() for train, test in splits(task)]
    return Result(*map(fmean, zip(*results, strict=True)))


def cached_catboost(name: str, task: Task) -> Result:
    path = CACHE / "catboost" / f"{name}-{MOST_ROWS}.json"
    if not path.exists():
        result = mean_result(catboost, task)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(result)))
    return Result(**json.loads(path.read_text()))


def compare(tasks: dict[str, Task]) -> None:
    print_header("Table", "Log loss or RMSE", "Of CatBoost's", "Error, of CatBoost's", "Time", "Of CatBoost's")
    shares = []
    for name, task in tasks.items():
        own, peer = mean_result(ours, task), cached_catboost(name, task)
        # Half a mistake keeps a ratio finite where a side makes none.
        least = 0.5 / sum(len(test) for _, test in splits(task)) if task.classify else 0
        loss, error = own.loss / peer.loss, max(own.error, least) / max(peer.error, least)
        shares.append((loss, error, own.seconds / peer.seconds))
        print_row(
            name, f"{own.loss:,.4g}", f"{loss:.2f}", f"{error:.2f}", duration(own.seconds), f"{shares[-1][2]:.2f}"
        )
    loss, error, seconds = (f"{geometric_mean(column):.3f}" for column in zip(*shares, strict=True))
    print_row("Geometric mean", "", loss, error, "", seconds)
    print_row("Target", "", "0.95", "0.98", "", "0.333")


SETS: dict[str, Callable[[], dict[str, Task]]] = {
    "tuning": lambda: MAIN | OTHERS | penn("tune"),
    "final": lambda: penn("final"),
    "noise": lambda: NOISY,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    chosen, *names = sys.argv[1:] or ["final"]
    compare({name: task for name, task in SETS[chosen]().items() if name in names or not names})
