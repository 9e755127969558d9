"""What the estimators add to scikit-learn's, and where they differ on purpose."""

import copy
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.preprocessing import normalize, scale

from nearkin import neighbors
from nearkin.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestCentroid

X, Y = load_wine(return_X_y=True)
X = scale(X)
QUERIES = X[::7] + np.random.default_rng(0).normal(size=X[::7].shape)


def inverse(distances):
    return 1 / distances


@pytest.mark.parametrize("weights", ["uniform", "distance", "inverse-square", "gaussian", inverse])
def test_tied_rows_share_the_last_vote(weights):
    for rows, labels in ([[-2], [2]], ["a", "b"]), ([[2], [-2]], ["b", "a"]):
        classifier = KNeighborsClassifier(1, weights=weights).fit(rows, labels)
        assert classifier.predict_proba([[0]]).tolist() == [[0.5, 0.5]]
        assert classifier.predict([[0]]).tolist() == ["a"]


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda distances: np.exp(-distances)])
def test_the_order_and_form_of_the_rows_never_matter(weights):
    random = np.random.default_rng(1)
    rows, labels, queries = random.integers(0, 4, (600, 5)), random.integers(0, 3, 600), random.integers(0, 4, (200, 5))
    order, columns = random.permutation(600), random.permutation(5)
    expected = KNeighborsClassifier(weights=weights).fit(rows, labels)
    for form in np.asarray, sparse.csr_array:
        shuffled = KNeighborsClassifier(weights=weights).fit(form(rows[order][:, columns]), labels[order])
        assert_allclose(shuffled.predict_proba(queries[:, columns]), expected.predict_proba(queries))
        assert_array_equal(shuffled.predict(queries[:, columns]), expected.predict(queries))
    assert_array_equal(expected.predict(queries), expected.predict_proba(queries).argmax(axis=1))


def test_inverse_square_weights_and_the_spread():
    regressor = KNeighborsRegressor(2, weights="inverse-square").fit([[1], [2], [9]], [10, 20, 99])
    assert_allclose(regressor.predict([[0], [2]], return_std=True), [[12, 20], [4, 0]])
    regressor.set_params(weights=lambda distances: np.broadcast_to([4, 1], distances.shape))
    assert_allclose(regressor.predict([[0]], return_std=True), [[12], [4]])


def test_weights_multiply_votes():
    rows, labels = [[0], [1], [2], [9]], ["a", "a", "b", "a"]
    assert_allclose(KNeighborsClassifier(3).fit(rows, labels, [1, 1, 6, 1]).predict_proba([[0]]), [[0.25, 0.75]])
    for class_weight in "balanced", {"b": 3}:
        assert_allclose(
            KNeighborsClassifier(3, class_weight=class_weight).fit(rows, labels).predict_proba([[0]]), [[0.4, 0.6]]
        )


@pytest.mark.parametrize("metric", ["euclidean", "mahalanobis", "precomputed"])
def test_a_weight_of_zero_removes_the_row_but_not_its_position(metric):
    kept = np.arange(len(X)) % 3 > 0
    rows = cdist(X, X) if metric == "precomputed" else X
    fewer = rows[:, kept] if metric == "precomputed" else rows
    weighted = KNeighborsClassifier(metric=metric).fit(rows, Y, sample_weight=kept)
    expected = KNeighborsClassifier(metric=metric).fit(fewer[kept], Y[kept])
    assert_array_equal(weighted.kneighbors(rows)[1], np.flatnonzero(kept)[expected.kneighbors(fewer)[1]])
    assert_array_equal(weighted.predict_proba(None)[kept], expected.predict_proba(None))
    assert_array_equal(weighted.predict_proba(None)[~kept], expected.predict_proba(fewer[~kept]))


@pytest.mark.parametrize(
    ("options", "form"),
    [
        ({}, np.array),
        ({"metric": "cosine", "weights": "distance"}, np.array),
        ({"metric": "mahalanobis"}, np.array),
        ({"metric": "seuclidean", "class_weight": "balanced"}, np.array),
        ({"metric": "cosine"}, sparse.csr_array),
    ],
)
def test_partial_fits_equal_one_fit(options, form):
    grown = KNeighborsClassifier(**options)
    for start in range(0, len(X), 25):
        batch = form(X[start : start + 25])
        grown.partial_fit(batch, Y[start : start + 25])
        batch *= 0
        if start % 50:
            grown.predict(QUERIES)
    with pytest.raises(ValueError, match="NaN"):
        grown.partial_fit(X[:1] * np.nan, [7])
    assert grown.n_samples_fit_ == len(X)
    assert_allclose(
        grown.predict_proba(QUERIES), KNeighborsClassifier(**options).fit(form(X), Y).predict_proba(QUERIES)
    )


def test_partial_fit_keeps_every_digit_and_leaves_a_copy_alone():
    first = KNeighborsRegressor(1).fit(np.array([[0], [5]], np.float32), [0, 5])
    grown = copy.deepcopy(first).partial_fit([[1 + 1e-12]], [0.5])
    assert grown.kneighbors([[1]])[0][0, 0] == pytest.approx(1e-12, rel=1e-3, abs=0)
    assert (grown.predict([[1]]), first.predict([[1]])) == (0.5, 0)


def test_partial_fit_takes_classes_in_advance():
    classifier = KNeighborsClassifier(1).partial_fit([[0]], ["b"], classes=["a", "b"])
    assert classifier.predict_proba([[0]]).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("name", "scoring", "metric"),
    [
        ("KNeighborsClassifier", None, "euclidean"),
        ("KNeighborsClassifier", "neg_log_loss", "precomputed"),
        ("KNeighborsRegressor", None, "cosine"),
        ("KNeighborsRegressor", "neg_mean_absolute_error", "euclidean"),
    ],
)
def test_cross_validation_equals_a_grid_search(name, scoring, metric):
    rows = cdist(X, X) if metric == "precomputed" else X
    grid = {"n_neighbors": [1, 4, 15], "weights": ["uniform", "distance", inverse]}
    options, groups = {"cv": GroupKFold(3), "scoring": scoring}, np.arange(len(X)) % 7
    ours = getattr(neighbors, f"{name}CV")(**grid, **options, metric=metric).fit(rows, Y, groups=groups)
    theirs = GridSearchCV(getattr(sklearn.neighbors, name)(metric=metric), grid, **options).fit(rows, Y, groups=groups)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    best = getattr(neighbors, name)(**ours.best_params_, metric=metric).fit(rows, Y)
    assert_array_equal(ours.predict(None), best.predict(None))


def test_frames_are_checked_by_name():
    frame = pd.DataFrame(X).add_prefix("x")
    classifier = KNeighborsClassifier().fit(frame, Y)
    assert_array_equal(classifier.predict(frame), KNeighborsClassifier().fit(X, Y).predict(X))
    with pytest.raises(ValueError, match="same order"):
        classifier.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("options", [{}, {"shrink_threshold": 0.5, "priors": "empirical"}, {"metric": "manhattan"}])
def test_centroids_equal_scikit_learns(form, options):
    rows = np.maximum(X, -0.3) + 0.3
    ours, theirs = (
        NearestCentroid(**options).fit(form(rows), Y),
        sklearn.neighbors.NearestCentroid(**options).fit(rows, Y),
    )
    for name in "centroids_", "deviations_", "within_class_std_dev_", "class_prior_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-12)
    assert_array_equal(ours.predict(form(QUERIES)), theirs.predict(QUERIES))
    if "metric" not in options:
        assert_allclose(ours.decision_function(form(QUERIES)), theirs.decision_function(QUERIES))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_centroid_weights_repeat_rows(metric):
    counts = np.arange(len(X)) % 3
    repeated = NearestCentroid(metric).fit(X.repeat(counts, axis=0), Y.repeat(counts))
    assert_allclose(NearestCentroid(metric).fit(X, Y, counts).centroids_, repeated.centroids_)


def test_cosine_centroids_ignore_length():
    lengths = np.arange(1, len(X) + 1)[:, None]
    classifier = NearestCentroid("cosine").fit(X * lengths, Y)
    means = [normalize(X)[label == Y].mean(axis=0) for label in range(3)]
    assert_array_equal(classifier.predict(QUERIES), cdist(QUERIES, means, "cosine").argmin(axis=1))
    assert_array_equal(classifier.predict(QUERIES), classifier.predict_proba(QUERIES).argmax(axis=1))


def test_one_example_a_class_is_enough():
    classifier = NearestCentroid().fit([[0, 0], [10, 10]], ["a", "b"])
    assert classifier.predict([[9, 9]]).tolist() == ["b"]
    assert_allclose(classifier.predict_proba([[9, 9]]), [[0, 1]], atol=1e-9)


def test_outlier_factors_equal_scikit_learns():
    ours, theirs = (module.LocalOutlierFactor(novelty=True).fit(X) for module in (neighbors, sklearn.neighbors))
    assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_)
    assert_allclose(ours.decision_function(QUERIES), theirs.decision_function(QUERIES))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_neighbors": 0}, "n_neighbors"),
        ({"weights": "near"}, "weights"),
        ({"metric": "near"}, "not valid"),
        ({"metric_params": {"VI": 1}}, "no parameter 'VI'"),
        ({"metric": "mahalanobis", "metric_params": {"VI": -np.eye(13)}}, "semidefinite"),
        ({"class_weight": {0: -1}}, "not negative"),
        ({"weights": lambda distances: distances[:, 0]}, "same shape"),
    ],
)
def test_bad_parameters_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsClassifier(**options).fit(X, Y).predict(X)


@pytest.mark.parametrize("weights", ["uniform", "distance", "gaussian", np.ones_like])
def test_a_row_with_no_column_in_common_has_no_vote(weights):
    X, query = [[1, 1], [np.nan, 2]], [[0, np.nan]]
    regressor = neighbors.KNeighborsRegressor(2, weights=weights, metric="nan_euclidean").fit(X, [10, 1000])
    assert regressor.predict(query) == [10]
    classifier = neighbors.KNeighborsClassifier(2, weights=weights, metric="nan_euclidean").fit(X, ["b", "a"])
    assert classifier.predict_proba(query).tolist() == [[0, 1]]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux limits a process to some cores")
def test_n_jobs_counts_only_the_cores_that_the_process_may_use():
    code = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); os.cpu_count = lambda: 64;"
        "from nearkin.neighbors import NearestNeighbors as N; assert N(n_jobs=-2)._threads == N(n_jobs=8)._threads == 1"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
