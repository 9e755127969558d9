"""`KNNImputer`, and the search with missing values under it."""

import numpy as np
import pandas as pd
import pytest
import sklearn.impute
from numpy.testing import assert_allclose, assert_array_equal

from nearkin.neighbors import KNNImputer, NearestNeighbors


def incomplete(rows, columns, share, seed=0):
    random = np.random.default_rng(seed)
    return np.where(random.random((rows, columns)) < share, np.nan, random.normal(size=(rows, columns)))


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda distances: 1 / (1 + distances)])
@pytest.mark.parametrize(("shares", "k"), [(0.15, 5), ([0, 0.1, 0.5, 0.7, 0.9, 0.99, 1], 8)])
def test_cells_are_those_of_scikit_learn(weights, shares, k):
    rows, queries = incomplete(500, 7, shares), incomplete(90, 7, 0.4, seed=1)
    queries[0] = np.nan
    ours, theirs = (
        kind(n_neighbors=k, weights=weights, add_indicator=True).fit(rows)
        for kind in (KNNImputer, sklearn.impute.KNNImputer)
    )
    assert_allclose(ours.transform(queries), theirs.transform(queries), atol=1e-7)
    assert_allclose(ours.transform(rows), theirs.transform(rows), atol=1e-7)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


def test_tied_donors_share_the_weight_in_any_order():
    rows = np.array([[0, np.nan], *([1, value] for value in range(40)), *([-1, 100] for _ in range(10)), [0.5, 7]])
    for order in (slice(None), slice(None, None, -1)):
        filled = KNNImputer(n_neighbors=2).fit(rows[order]).transform(rows[:1])
        assert filled[0, 1] == pytest.approx((7 + (780 + 1000) / 50) / 2)


def test_a_frame_keeps_its_names_and_its_precision():
    frame = pd.DataFrame(incomplete(50, 3, [0.2, 1, 0]), columns=list("abc"), dtype=np.float32)
    filled = KNNImputer().set_output(transform="pandas").fit_transform(frame)
    assert filled.dtypes.to_dict() == {"a": np.float32, "c": np.float32}
    assert filled.notna().all(axis=None)
    assert frame["a"].isna().any()


@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (1, 1e9), (1e-30, 0), (1e25, 0), ([1e-6, 1, 1e6] * 12, 0)])
def test_the_scan_misses_no_row_to_rounding(factor, offset):
    rows = np.round(incomplete(900, 36, 0.6), 1) * factor + offset
    rows[450:] = np.nextafter(rows[:450], np.inf)
    search = NearestNeighbors(metric="nan_euclidean").fit(rows)
    # With every row asked for, nothing can be ruled out.
    distances, positions = search.kneighbors(rows[:40], 900)
    for k in (1, 7):
        assert_array_equal(search.kneighbors(rows[:40], k), (distances[:, :k], positions[:, :k]))
    radius = distances[0, 9]
    assert list(map(len, search.radius_neighbors(rows[:40], radius)[1])) == (distances <= radius).sum(axis=1).tolist()
