"""The estimators behave as scikit-learn and its users expect."""

import pickle

import numpy as np
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.cluster import DBSCAN
from sklearn.datasets import load_wine, make_blobs
from sklearn.manifold import TSNE, Isomap
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearkin import neighbors

ESTIMATORS = [
    neighbors.KNeighborsClassifier(),
    neighbors.KNeighborsClassifier(metric="precomputed"),
    neighbors.KNeighborsClassifierCV(cv=3),
    neighbors.KNeighborsRegressor(),
    neighbors.KNeighborsRegressor(metric="precomputed"),
    neighbors.KNeighborsRegressorCV(cv=3),
    neighbors.KNeighborsTransformer(),
    neighbors.KNNImputer(),
    neighbors.KernelDensity(),
    neighbors.LocalOutlierFactor(),
    neighbors.LocalOutlierFactor(novelty=True),
    neighbors.NearestCentroid(),
    neighbors.NearestNeighbors(),
    neighbors.RadiusNeighborsClassifier(),
    neighbors.RadiusNeighborsRegressor(),
    neighbors.RadiusNeighborsTransformer(),
]


def expected_failures(estimator):
    name = type(estimator).__name__
    if name.endswith("Transformer"):
        return {"check_methods_sample_order_invariance": "scikit-learn's own transformers fail it too"}
    if name.endswith("CV"):
        reason = "a weight multiplies the vote of a row, but does not repeat the row"
        return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    return {}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_check_estimator(estimator, check):
    check(estimator)


def test_a_pipeline_in_a_parallel_grid_search():
    X, y = load_wine(return_X_y=True)
    grid = {"kneighborsclassifier__n_neighbors": [1, 5], "kneighborsclassifier__weights": ["uniform", "distance"]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), module.KNeighborsClassifier()), grid, n_jobs=jobs).fit(X, y)
        for module, jobs in [(neighbors, 2), (sklearn.neighbors, 1)]
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    ("transformer", "options", "consumer"),
    [
        ("RadiusNeighborsTransformer", {"radius": 1.5}, DBSCAN(eps=1.5, metric="precomputed")),
        ("KNeighborsTransformer", {"n_neighbors": 30}, Isomap(n_neighbors=30, metric="precomputed")),
        (
            "KNeighborsTransformer",
            {"n_neighbors": 16},
            TSNE(perplexity=5, metric="precomputed", init="random", max_iter=250, random_state=0),
        ),
    ],
)
def test_graphs_feed_other_estimators(transformer, options, consumer):
    X = make_blobs(60, random_state=0)[0]

    def result(module):
        pipeline = make_pipeline(getattr(module, transformer)(**options), clone(consumer))
        return pipeline.fit_predict(X) if isinstance(consumer, DBSCAN) else np.abs(pipeline.fit_transform(X))

    assert_allclose(result(neighbors), result(sklearn.neighbors), atol=1e-6)
