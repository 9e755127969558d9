"""The learners that automatic fitting is compared with. Their errors are slow to compute, so they are cached."""

import json
import math
import time

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, check_cv
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.data import CACHE
from benchmarks.tables import Task

GRID = {"n_neighbors": [1, 3, 5, 9, 15, 25, 45], "weights": ["uniform", "distance"], "p": [1, 2]}
FOLDS = 5


def features(task: Task, table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=[task.target, *task.identifying])


def encoder():
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer((numbers, make_column_selector(dtype_include="number")), remainder=categories)


def neighbours(task: Task, **settings: object):
    return (KNeighborsClassifier if task.classify else KNeighborsRegressor)(**settings)


def boosting(task: Task, train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    rows = features(task, pd.concat([train, test]))
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    model = (HistGradientBoostingClassifier if task.classify else HistGradientBoostingRegressor)(random_state=0)
    return model.fit(rows[: len(train)], train[task.target]).predict(rows[len(train) :])


def grid_search(task: Task, train: pd.DataFrame, deadline: float = math.inf) -> bool:
    """Runs the search as users do, on all cores. Says whether it ended before `time.time()` passed the deadline."""

    def score(model, rows: np.ndarray, labels: np.ndarray) -> float:
        if time.time() > deadline:
            raise TimeoutError
        return model.score(rows, labels)

    search = GridSearchCV(neighbours(task), GRID, scoring=score, error_score="raise", cv=FOLDS, n_jobs=-1)
    try:
        search.fit(encoder().fit_transform(features(task, train)), train[task.target].to_numpy())
    except TimeoutError:
        return False
    return True


def grid_searched(task: Task, train: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    """The predictions of `grid_search`, from one search for each fold and p instead of fourteen."""
    encode = encoder()
    rows, labels = encode.fit_transform(features(task, train)), train[task.target].to_numpy()
    scores: dict[tuple[int, int, str], float] = {}
    for inside, outside in check_cv(FOLDS, labels, classifier=task.classify).split(rows, labels):
        for p in GRID["p"]:
            search = KNeighborsTransformer(n_neighbors=max(GRID["n_neighbors"]), p=p, n_jobs=-1).fit(rows[inside])
            graph = search.transform(rows[outside])
            unused = sparse.eye_array(len(inside), format="csr")
            for k in GRID["n_neighbors"]:
                for weights in GRID["weights"]:
                    model = neighbours(task, n_neighbors=k, weights=weights, metric="precomputed")
                    score = model.fit(unused, labels[inside]).score(graph, labels[outside])
                    scores[k, p, weights] = scores.get((k, p, weights), 0) + score
    k, p, weights = max(sorted(scores), key=scores.__getitem__)
    model = neighbours(task, n_neighbors=k, weights=weights, p=p, n_jobs=-1).fit(rows, labels)
    return model.predict(encode.transform(features(task, test)))


def errors(name: str, task: Task) -> dict[str, float]:
    """Each peer's mean error over the splits."""
    path = CACHE / "peer-errors" / f"{name}.json"
    if not path.exists():
        splits = task.splits()
        found = {
            peer.__name__: np.mean([task.error(test[task.target], peer(task, train, test)) for train, test in splits])
            for peer in (boosting, grid_searched)
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(found))
    return json.loads(path.read_text())
