"""The calls on tables that have no target, and the estimators that take a table as it is."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import faiss
import numpy as np
import pandas as pd
import sklearn.impute
import sklearn.neighbors
from scipy.spatial import KDTree
from scipy.stats import gaussian_kde
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor, IsolationForest
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.model_selection import GridSearchCV

import nearkin
import nearkin.neighbors
from benchmarks.everything.estimators import points
from benchmarks.everything.indexes import K
from benchmarks.everything.inputs import Case, Inputs, pipeline
from benchmarks.everything.models import GRID

Prepare = Callable[[Inputs], Callable[[], Any]]


def with_gaps(table: pd.DataFrame) -> pd.DataFrame:
    """The numbers, of which a tenth are missing."""
    numbers = table.select_dtypes("number").astype(float)
    return numbers.mask(np.random.default_rng(0).random(numbers.shape) < 0.1)


def filling(imputer: Any) -> Prepare:
    return lambda data: partial(imputer.fit_transform, with_gaps(data.delays))


def filling_new(imputer: Any) -> Prepare:
    def prepare(data: Inputs) -> Callable[[], Any]:
        rows, new = with_gaps(data.delays), with_gaps(data.new_delays)
        return lambda: imputer.fit(rows).transform(new)

    return prepare


def scoring(detector: Any) -> Prepare:
    return lambda data: partial(pipeline(detector).fit_predict, data.delays)


def density(estimator: Any) -> Prepare:
    return lambda data: partial(lambda X, Q: estimator.fit(X).score_samples(Q), *points(data))


def scipy_density(data: Inputs) -> Callable[[], Any]:
    """Its kernel is Gaussian too, and its time does not depend on the bandwidth."""
    return partial(lambda X, Q: np.log(gaussian_kde(X.T)(Q.T)), *points(data))


def by_manhattan(search: Callable[[np.ndarray, np.ndarray], Any]) -> Prepare:
    """Gower's distance is Manhattan's on numbers in units of their range, and half an indicator for each category."""

    def call(data: Inputs) -> Any:
        both = pd.get_dummies(pd.concat([data.delays, data.new_delays]))
        rows = both.to_numpy(np.float32)
        rows /= np.where(both.dtypes == "bool", 2, np.ptp(rows[: data.rows], axis=0)).astype(np.float32)
        return search(np.ascontiguousarray(rows[: data.rows]), np.ascontiguousarray(rows[data.rows :]))

    return lambda data: partial(call, data)


def fit_and_predict(estimator: Any, tables: tuple[str, str], target: str) -> Prepare:
    def prepare(data: Inputs) -> Callable[[], Any]:
        rows, new = (getattr(data, name).drop(columns=target) for name in tables)
        return lambda: estimator.fit(rows, getattr(data, tables[0])[target]).predict(new)

    return prepare


def cases() -> Iterator[Case]:
    ours = nearkin.neighbors
    # `KNNImputer` takes many times as long on a whole table.
    yield Case(
        "`impute`",
        lambda data: partial(nearkin.impute, with_gaps(data.delays)),
        "`IterativeImputer`",
        filling(sklearn.impute.IterativeImputer()),
    )
    yield Case("`KNNImputer`", filling_new(ours.KNNImputer()), "scikit-learn", filling_new(sklearn.impute.KNNImputer()))
    detectors = IsolationForest(n_jobs=-1), sklearn.neighbors.LocalOutlierFactor(n_jobs=-1)
    yield Case(
        "`outliers`",
        lambda data: partial(nearkin.outliers, data.delays),
        rivals={f"`{type(detector).__name__}`": scoring(detector) for detector in detectors},
    )
    yield Case(
        "`KernelDensity`, 4 columns",
        density(ours.KernelDensity()),
        rivals={"scikit-learn": density(sklearn.neighbors.KernelDensity()), "SciPy": scipy_density},
    )
    yield Case(
        "`Index` and `search`, gower",
        lambda data: lambda: nearkin.Index(data.delays, "gower").search(data.new_delays, K),
        rivals={
            "FAISS": by_manhattan(lambda X, Q: faiss.knn(Q, X, K, faiss.METRIC_L1)),
            "SciPy": by_manhattan(lambda X, Q: KDTree(X).query(Q, K, p=1, workers=-1)),
            "scikit-learn": by_manhattan(
                lambda X, Q: sklearn.neighbors.NearestNeighbors(p=1, n_jobs=-1).fit(X).kneighbors(Q, K)
            ),
        },
    )
    for task, boosting, *problem in (
        ("Classifier", HistGradientBoostingClassifier, ("table", "new"), "late"),
        ("Regressor", HistGradientBoostingRegressor, ("delays", "new_delays"), "arr_delay"),
    ):
        grid = GridSearchCV(getattr(sklearn.neighbors, f"KNeighbors{task}")(), GRID)
        yield Case(
            f"`AutoKNeighbors{task}`, `fit` and `predict`",
            fit_and_predict(getattr(ours, f"AutoKNeighbors{task}")(), *problem),
            rivals={
                "grid search": fit_and_predict(pipeline(grid), *problem),
                "gradient boosting": fit_and_predict(pipeline(boosting()), *problem),
            },
        )
