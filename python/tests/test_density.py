"""`KernelDensity` and the trees' `kernel_density`."""

import pickle

import numpy as np
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from nearkin.neighbors import BallTree, KDTree, KernelDensity

KERNELS = ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"]
RANDOM = np.random.default_rng(0)
ROWS, QUERIES, WEIGHTS = RANDOM.normal(size=(700, 6)) / 2, RANDOM.normal(size=(30, 6)) / 3, RANDOM.random(700)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("columns", [1, 2, 3, 6])
def test_densities_are_those_of_scikit_learn(kernel, columns):
    ours, theirs = (
        kind(kernel=kernel, bandwidth=1.1).fit(ROWS[:, :columns], sample_weight=WEIGHTS)
        for kind in (KernelDensity, sklearn.neighbors.KernelDensity)
    )
    expected = theirs.score_samples(QUERIES[:, :columns])
    assert_allclose(ours.score_samples(QUERIES[:, :columns]), expected, atol=1e-9)
    assert_allclose(pickle.loads(pickle.dumps(ours)).score_samples(QUERIES[:, :columns]), expected, atol=1e-9)
    if kernel in ("gaussian", "tophat"):
        assert_array_equal(ours.sample(9, random_state=0), theirs.sample(9, random_state=0))


@pytest.mark.parametrize(
    ("metric", "parameters"),
    [
        ("manhattan", {}),
        ("chebyshev", {}),
        ("minkowski", {"p": 3}),
        ("haversine", {}),
        ("canberra", {}),
        ("seuclidean", {"V": np.array([0.5, 2])}),
        ("mahalanobis", {"VI": np.array([[2, 0.5], [0.5, 1]])}),
        ("pyfunc", {"func": lambda a, b: np.abs(a - b).sum()}),
    ],
)
@pytest.mark.parametrize("kernel", ["gaussian", "linear"])
def test_every_metric(metric, parameters, kernel):
    ours, theirs = (
        kind(ROWS[:200, :2], metric=metric, **parameters).kernel_density(QUERIES[:9, :2], 0.7, kernel, rtol=0)
        for kind in (BallTree, sklearn.neighbors.BallTree)
    )
    assert_allclose(ours, theirs, rtol=1e-9)


@pytest.mark.parametrize("bandwidth", [1e-3, 0.05, 30])
def test_a_far_query_keeps_its_digits(bandwidth):
    rows, queries = ROWS[:, :2], np.array([[0, 0], [9, -4], [1e3, 0]])
    terms = -cdist(queries, rows, "sqeuclidean") / (2 * bandwidth**2)
    expected = logsumexp(terms, axis=1) - np.log(700 * 2 * np.pi * bandwidth**2)
    assert_allclose(KernelDensity(bandwidth=bandwidth).fit(rows).score_samples(queries), expected, rtol=1e-12)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("atol", "rtol"), [(0, 0.2), (0.02, 0), (1e-4, 1e-4)])
def test_rows_are_skipped_only_within_the_tolerance(kernel, atol, rtol):
    rows, queries = ROWS.reshape(-1, 1), np.linspace(-3, 3, 50)[:, None]
    exact, rough = (
        np.exp(KernelDensity(kernel=kernel, bandwidth=0.3, **options).fit(rows).score_samples(queries))
        for options in ({}, {"atol": atol, "rtol": rtol})
    )
    assert_allclose(rough, exact, atol=atol, rtol=rtol)


def test_a_row_at_exactly_one_bandwidth_is_outside():
    assert KDTree(np.arange(300.0)[:, None]).kernel_density([[100]], 49, "tophat") == pytest.approx(97 / 98)


def test_the_cosine_kernel_is_a_density_where_scikit_learn_has_none():
    radii = (np.arange(2000) + 0.5) / 2000
    density = KDTree(np.zeros((1, 4))).kernel_density(np.outer(radii, [1, 0, 0, 0]), 1, "cosine")
    assert np.mean(density * 2 * np.pi**2 * radii**3) == pytest.approx(1, abs=1e-5)


def test_bad_input_names_its_cause():
    with pytest.raises(ValueError, match="'bandwidth' parameter"):
        KernelDensity(bandwidth=0).fit(ROWS)
    with pytest.raises(ValueError, match="row 0, column 1: NaN"):
        KDTree(ROWS[:, :2]).kernel_density([[0, np.nan]], 1)
    with pytest.raises(ValueError, match="have 3 columns"):
        KDTree(ROWS[:, :2]).kernel_density([[0, 1, 2]], 1)
