"""Every metric and every kind of input gives scikit-learn's distances."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric, pairwise_distances

from nearkin.neighbors import VALID_METRICS, VALID_METRICS_SPARSE, BallTree, KDTree, NearestNeighbors

RANDOM = np.random.default_rng(0)
ROWS, QUERIES = np.split(RANDOM.random((50, 8)) * (RANDOM.random((50, 8)) < 0.7), [44])
WEIGHTS = RANDOM.random(8)
SCIPY_NAMES = {"infinity": "chebyshev", "p": "minkowski", "sokalmichener": "rogerstanimoto"}
NAMES = sorted(
    set(VALID_METRICS["brute"]) - {"gower", "precomputed", "pyfunc", "seuclidean", "mahalanobis", "haversine"}
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")


def assert_distances(search, expected, queries=QUERIES):
    for copy in search, pickle.loads(pickle.dumps(search)):
        distances, positions = copy.kneighbors(queries, 6)
        assert_allclose(distances, np.sort(expected)[:, :6], atol=1e-12)
        assert_allclose(distances, np.take_along_axis(expected, positions, axis=1), atol=1e-12)
    radius = distances[0, 3]
    assert len(search.radius_neighbors(queries, radius)[0][0]) >= 4


@pytest.mark.parametrize("name", NAMES)
def test_named_metrics(name):
    expected = pairwise_distances(QUERIES, ROWS, SCIPY_NAMES.get(name, name))
    assert_distances(NearestNeighbors(metric=name).fit(ROWS), expected)
    if name in VALID_METRICS_SPARSE["brute"]:
        for rows, queries in [
            (sparse.csr_array, sparse.coo_matrix),
            (sparse.csc_matrix, list),
            (list, sparse.lil_array),
        ]:
            assert_distances(NearestNeighbors(metric=name).fit(rows(ROWS)), expected, queries(QUERIES))


@pytest.mark.filterwarnings("ignore:Mind that")
@pytest.mark.parametrize("p", [0.5, 1, 2, 3, np.inf])
@pytest.mark.parametrize("w", [None, WEIGHTS])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_minkowski(p, w, form):
    search = NearestNeighbors(p=p, metric_params={"w": w}).fit(form(ROWS))
    assert_distances(search, cdist(QUERIES, ROWS, "minkowski", p=p, w=w))


def test_variances_are_given_or_estimated_from_the_training_rows():
    covariance = np.cov(ROWS.T)
    expected = cdist(QUERIES, ROWS, "mahalanobis", VI=np.linalg.inv(covariance))
    for given in {"VI": np.linalg.inv(covariance)}, {"V": covariance}, None:
        assert_distances(NearestNeighbors(metric="mahalanobis", metric_params=given).fit(ROWS), expected)
    expected = cdist(QUERIES, ROWS, "seuclidean", V=np.diag(covariance))
    for given in {"V": np.diag(covariance)}, None:
        assert_distances(NearestNeighbors(metric="seuclidean", metric_params=given).fit(ROWS), expected)


def test_haversine_is_in_radians():
    search = NearestNeighbors(metric="haversine").fit(ROWS[:, :2])
    assert_distances(search, pairwise_distances(QUERIES[:, :2], ROWS[:, :2], "haversine"), QUERIES[:, :2])
    with pytest.raises(ValueError, match="in radians"):
        search.kneighbors([[39.9, 116.4]])


def test_missing_values_need_nan_euclidean():
    rows = np.where(ROWS > 0.9, np.nan, ROWS)
    assert_distances(
        NearestNeighbors(metric="nan_euclidean").fit(rows), pairwise_distances(QUERIES, rows, "nan_euclidean")
    )
    for form in np.asarray, sparse.csr_array:
        with pytest.raises(ValueError, match="row 1, column 0: NaN"):
            NearestNeighbors().fit(form([[1, 2], [np.nan, 3]]))


def scaled_gap(a, b, scale):
    return scale * np.abs(a - b).sum()


def test_functions_and_precomputed_distances():
    expected = 2 * cdist(QUERIES, ROWS, "cityblock")
    assert_distances(NearestNeighbors(metric=scaled_gap, metric_params={"scale": 2}).fit(ROWS), expected)
    assert_distances(NearestNeighbors(metric=DistanceMetric.get_metric("manhattan")).fit(ROWS), expected / 2)
    for form in np.asarray, sparse.csr_array:
        assert_distances(NearestNeighbors(metric="precomputed").fit(cdist(ROWS, ROWS)), expected, form(expected))


def test_a_failing_function_keeps_its_exception():
    with pytest.raises(ZeroDivisionError):
        NearestNeighbors(metric=lambda a, b: 1 / 0).fit(ROWS).kneighbors()
    with pytest.raises(ValueError, match="NaN"):
        NearestNeighbors(metric=lambda a, b: np.nan).fit(ROWS).kneighbors()


def test_a_squared_radius_includes_its_boundary():
    distances, positions = NearestNeighbors(metric="sqeuclidean").fit([[1, 1], [1, 2]]).radius_neighbors([[0, 0]], 2)
    assert (distances[0].tolist(), positions[0].tolist()) == ([2], [0])


def test_sparse_rows_are_never_made_dense():
    rows = sparse.csr_array(([1.0, 3.0, 4.0, 1.0], [0, 0, 2**40, 7], [0, 1, 3, 4]), shape=(3, 2**41))
    distances, positions = NearestNeighbors(n_neighbors=2, metric="cosine").fit(rows).kneighbors()
    assert_allclose(distances, [[0.4, 1], [0.4, 1], [1, 1]])
    assert_array_equal(positions, [[1, 2], [0, 2], [0, 1]])


@pytest.mark.parametrize("Tree", [KDTree, BallTree])
def test_trees(Tree):
    tree, expected = pickle.loads(pickle.dumps(Tree(ROWS, p=3))), cdist(QUERIES, ROWS, "minkowski", p=3)
    assert_array_equal(tree.data, ROWS)
    assert_array_equal(tree.query(QUERIES, k=3)[1], np.argsort(expected)[:, :3])
    radii = np.array([0.7, 0, 0.71, 0.9, np.inf, 0.7])
    assert_array_equal(tree.query_radius(QUERIES, radii, count_only=True), (expected <= radii[:, None]).sum(axis=1))
    positions, distances = tree.query_radius(QUERIES, radii, return_distance=True, sort_results=True)
    for query, row in enumerate(expected):
        assert_array_equal(positions[query], np.argsort(row)[: (row <= radii[query]).sum()])
        assert_allclose(distances[query], row[positions[query]])
    assert_array_equal(tree.two_point_correlation(QUERIES, [0.6, 0.8]), [(expected <= r).sum() for r in (0.6, 0.8)])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_dot_puts_the_largest_product_first(form):
    search, expected = NearestNeighbors(metric="dot", radius=-1.5).fit(form(ROWS)), -QUERIES @ ROWS.T
    assert_distances(search, expected, form(QUERIES))
    for radius in None, np.linspace(-2, 0.5, 6):
        within = expected <= np.reshape(-1.5 if radius is None else radius, (-1, 1))
        assert_array_equal(search.radius_neighbors_graph(form(QUERIES), radius).toarray(), within)
    with pytest.raises(ValueError, match="only NearestNeighbors"):
        KDTree(ROWS, metric="dot")


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "sqeuclidean", "canberra"])
def test_counts_and_pairs(metric):
    rows = np.random.default_rng(1).integers(0, 30, (2000, 2))
    tree, radii = KDTree(rows, metric=metric), [7.5, 0, 0.3, 1000, 2.5, 7.5]
    within = cdist(rows[:500], rows, metric)[..., None] <= np.add(radii, 1e-9)
    assert_array_equal(tree.query_radius(rows[:500], 7.5, count_only=True), within[..., 0].sum(axis=1))
    assert_array_equal(tree.two_point_correlation(rows[:500], np.add(radii, 1e-9)), within.sum(axis=(0, 1)))
