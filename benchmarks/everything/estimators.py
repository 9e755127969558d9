"""`nearkin.neighbors` beside `sklearn.neighbors` and others. Each call includes its fit, on embeddings by default."""

from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import sklearn.neighbors
from pykdtree import kdtree
from scipy import sparse, spatial

import nearkin.neighbors
from benchmarks.everything.inputs import Case, Inputs

# Takes either module and the inputs, and returns the call to time.
Prepare = Callable[[ModuleType, Inputs], Callable[[], Any]]


def points(data: Inputs) -> tuple[np.ndarray, np.ndarray]:
    """Rows and queries of four columns, for the calls that people make on few."""
    return data.X[:, :4].astype(float), data.Q[:, :4].astype(float)


def estimator(name: str, method: str, labels: Callable[[Inputs], Any] = lambda data: data.y, **options: Any) -> Prepare:
    def prepare(module: ModuleType, data: Inputs) -> Callable[[], Any]:
        y, radius = labels(data), {"radius": 1.2 * data.radius(data.X)} if name.startswith("Radius") else {}
        return lambda: getattr(getattr(module, name)(**radius, **options).fit(data.X, y), method)(data.Q)

    return prepare


def on_points(work: Callable[[ModuleType, np.ndarray, np.ndarray, float], Any]) -> Prepare:
    return lambda module, data: partial(work, module, *points(data), data.radius(points(data)[0]))


def on_sparse(module: ModuleType, data: Inputs) -> Callable[[], Any]:
    X, Q = (sparse.random_array((len(part), 20_000), density=0.001, format="csr", rng=1) for part in (data.X, data.Q))
    return lambda: module.KNeighborsClassifier(metric="cosine").fit(X, data.y).predict(Q)


def streaming(module: ModuleType, data: Inputs) -> Callable[[], Any]:
    """scikit-learn has no `partial_fit`, so it fits again."""
    classifier = module.KNeighborsClassifier().fit(data.X, data.y)
    classifier.predict(data.Q)
    if module is sklearn.neighbors:
        return lambda: [classifier.fit(data.X, data.y).predict(row) for row in data.Q[:20, None]]
    return lambda: [classifier.partial_fit(row, [0]).predict(row) for row in data.Q[:20, None]]


def shared() -> dict[str, Prepare]:
    def values(data: Inputs) -> np.ndarray:
        return data.y / 2

    return {
        "`KNeighborsClassifier.predict`": estimator("KNeighborsClassifier", "predict"),
        "The same, text labels": estimator("KNeighborsClassifier", "predict", lambda data: data.y.astype(str)),
        "The same, sparse": on_sparse,
        "`partial_fit` and `predict`, 20 times": streaming,
        "`KNeighborsRegressor.predict`": estimator("KNeighborsRegressor", "predict", values, weights="distance"),
        "`RadiusNeighborsClassifier.predict_proba`": estimator(
            "RadiusNeighborsClassifier", "predict_proba", outlier_label=0
        ),
        "`RadiusNeighborsRegressor.predict`": estimator("RadiusNeighborsRegressor", "predict", values),
        "`NearestNeighbors.kneighbors`": estimator("NearestNeighbors", "kneighbors"),
        "`KNeighborsTransformer`": estimator("KNeighborsTransformer", "transform"),
        "`RadiusNeighborsTransformer`": estimator("RadiusNeighborsTransformer", "transform"),
        "`NearestCentroid.predict`": estimator("NearestCentroid", "predict"),
        "`NearestCentroid.predict_proba`": estimator("NearestCentroid", "predict_proba"),
        "`NearestCentroid`, Manhattan": estimator("NearestCentroid", "predict", metric="manhattan"),
        "`LocalOutlierFactor`, 4 columns": on_points(lambda m, X, Q, r: m.LocalOutlierFactor().fit_predict(X)),
        "`kneighbors_graph`, 4 columns": on_points(lambda m, X, Q, r: m.kneighbors_graph(X, 10)),
        "`radius_neighbors_graph`, 4 columns": on_points(lambda m, X, Q, r: m.radius_neighbors_graph(X, r)),
        "`radius_neighbors`, 4 columns": on_points(
            lambda m, X, Q, r: m.NearestNeighbors(radius=r).fit(X).radius_neighbors(X)
        ),
        "`KDTree.query`, 4 columns": on_points(lambda m, X, Q, r: m.KDTree(X).query(Q, 10)),
        "`BallTree.query_radius`, 4 columns": on_points(lambda m, X, Q, r: m.BallTree(X).query_radius(Q, r)),
        "The same, counts in a wide radius": on_points(
            lambda m, X, Q, r: m.KDTree(X).query_radius(Q, 5 * r, count_only=True)
        ),
        "`two_point_correlation`, 4 columns": on_points(
            lambda m, X, Q, r: m.KDTree(X).two_point_correlation(Q, r * np.arange(1, 6))
        ),
    }


def rivals(name: str, prepare: Prepare) -> dict[str, Callable[[Inputs], Callable[[], Any]]]:
    """The libraries other than scikit-learn that can make a call."""

    def on_tree(work: Callable[[Any, np.ndarray, float], Any]) -> Callable[[Inputs], Callable[[], Any]]:
        return partial(on_points(lambda m, X, Q, r: work(m.KDTree(X), Q, r)), spatial)

    def with_sklearnex(data: Inputs) -> Callable[[], Any]:
        import sklearnex.neighbors

        return prepare(sklearnex.neighbors, data)

    if name.startswith(("`KNeighborsClassifier", "`KNeighborsRegressor", "`NearestNeighbors", "`LocalOutlierFactor")):
        return {"sklearnex": with_sklearnex}
    return {
        "`KDTree.query`, 4 columns": {
            "SciPy": on_tree(lambda tree, Q, r: tree.query(Q, 10, workers=-1)),
            "pykdtree": partial(on_points(lambda m, X, Q, r: m.KDTree(X).query(Q, 10)), kdtree),
        },
        "`BallTree.query_radius`, 4 columns": {
            "SciPy": on_tree(lambda tree, Q, r: tree.query_ball_point(Q, r, workers=-1))
        },
        "The same, counts in a wide radius": {
            "SciPy": on_tree(lambda tree, Q, r: tree.query_ball_point(Q, 5 * r, workers=-1, return_length=True))
        },
        "`two_point_correlation`, 4 columns": {
            "SciPy": on_tree(lambda tree, Q, r: tree.count_neighbors(spatial.KDTree(Q), r * np.arange(1, 6)))
        },
    }.get(name, {})


def cases() -> Iterator[Case]:
    ours = nearkin.neighbors
    for name, prepare in shared().items():
        yield Case(
            name, partial(prepare, ours), "scikit-learn", partial(prepare, sklearn.neighbors), rivals(name, prepare)
        )
    # `benchmarks.estimators` and `benchmarks.learning` have the peers of these, which take minutes at this size.
    for name in "KNeighborsClassifierCV", "KNeighborsRegressorCV":
        yield Case(
            f"`{name}`, 4 columns", lambda data, name=name: partial(getattr(ours, name)().fit, points(data)[0], data.y)
        )
    for name in "FeatureWeights", "NeighborhoodComponentsAnalysis", "LargeMarginNearestNeighbor":
        yield Case(f"`{name}`", lambda data, name=name: partial(getattr(ours, name)().fit_transform, data.X, data.y))
