"""Gower's distance, on tables of numbers, dates and categories with missing cells."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearkin
from nearkin import neighbors


def customers(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": random.lognormal(10, 1, rows),
            "town": random.choice(["Oslo", "Rome", "Lima", f"New {seed}"], rows),
            "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 999, rows), "D"),
            "plan": pd.Categorical(random.integers(1, 4, rows)),
            "age": random.uniform(18, 80, rows),
        }
    )
    return table.mask(random.random(table.shape) < 0.15)


def gower(queries, rows, training=None):
    terms = []
    for name in rows:
        own, other = (table[name].to_numpy() for table in (queries, rows))
        if name in ("town", "plan"):
            term = own[:, None] != other
        else:
            known = (rows if training is None else training)[name]
            term = np.abs(own[:, None] - other) / np.array(known.max() - known.min(), dtype=(own - own).dtype)
        terms.append(np.where(pd.isna(own)[:, None] | pd.isna(other), np.nan, term))
    shared = np.sum(~np.isnan(terms), axis=0)
    return np.where(shared > 0, np.nansum(terms, axis=0) / np.maximum(shared, 1), np.inf)


ROWS, QUERIES = customers(300, 0), customers(25, 1)
EXPECTED = gower(QUERIES, ROWS)


def assert_nearest(found, expected=EXPECTED):
    distances, positions = found
    assert_allclose(distances, np.sort(expected)[:, : distances.shape[1]], atol=1e-12)
    assert_allclose(distances, np.take_along_axis(expected, positions, axis=1), atol=1e-12)


@pytest.mark.parametrize(
    "convert",
    [pd.DataFrame, lambda table: pl.from_pandas(table.astype({"plan": float})), lambda table: table.to_numpy()],
)
def test_an_estimator_takes_a_mixed_table(convert):
    search = neighbors.NearestNeighbors(metric="gower", metric_params={"categorical": [3]}).fit(convert(ROWS))
    assert_nearest(search.kneighbors(convert(QUERIES)))
    assert_nearest(pickle.loads(pickle.dumps(search)).kneighbors(convert(QUERIES)))


def test_a_matrix_names_its_categories():
    rows = np.array([[0, 1, 5], [10, 2, np.nan], [5, 3, 5], [np.nan, np.nan, 5]])
    search = neighbors.NearestNeighbors(n_neighbors=4, metric="gower", metric_params={"categorical": [1]}).fit(rows)
    assert_array_equal(search.kneighbors([[15, 2, np.nan]]), [[[0.25, 1, 1.25, np.inf]], [[1, 2, 0, 3]]])
    with pytest.raises(ValueError, match="'categorical' has 'town'"):
        search.set_params(metric_params={"categorical": "town"}).fit(rows)


def test_batches_and_graphs_follow_one_fit():
    both = pd.concat([ROWS, QUERIES], ignore_index=True)
    search = neighbors.NearestNeighbors(metric="gower").partial_fit(ROWS).partial_fit(QUERIES)
    assert_nearest(search.kneighbors(both[280:]), gower(both[280:], both))
    graph = neighbors.kneighbors_graph(ROWS, 3, metric="gower", mode="distance", include_self=True)
    assert_allclose(graph.data.reshape(-1, 3), np.sort(gower(ROWS, ROWS))[:, :3], atol=1e-12)


def test_a_classifier_chooses_k_on_a_mixed_table():
    known = ROWS.dropna(subset="town")
    classifier = neighbors.KNeighborsClassifierCV([1, 9], metric="gower").fit(known, known["town"] == "Oslo")
    assert classifier.best_score_ > 0.9
    assert classifier.feature_names_in_.tolist() == list(ROWS)
    assert classifier.predict(ROWS[:1].assign(town="Oslo"))[0]


def test_an_index_takes_a_mixed_table(tmp_path):
    index = nearkin.Index(ROWS, "gower", categorical="plan")
    assert_nearest(index.search(QUERIES, 5))
    assert_nearest(index.search(QUERIES[QUERIES.columns[::-1]], 5))
    index.save(tmp_path / "index.nk")
    assert_nearest(nearkin.load(tmp_path / "index.nk").search(QUERIES, 5))

    # New towns equal themselves and no other, and the ranges stay those of the first rows.
    index.add(QUERIES)
    both, later = pd.concat([ROWS, QUERIES], ignore_index=True), pd.concat([QUERIES, customers(9, 2)])
    assert_nearest(index.search(later, 5), gower(later, both, training=ROWS))


def test_an_index_takes_a_matrix_with_or_without_categories():
    rows, query = np.array([[0, 10], [8, 20], [4, 40], [np.nan, 40]]), np.array([[0, 40]])
    assert_nearest(nearkin.Index(rows, "gower").search(query, 4), np.array([[1 / 2, 5 / 6, 1 / 4, 0]]))
    assert_nearest(nearkin.Index(rows, "gower", categorical=[1]).search(query, 4), np.array([[1 / 2, 1, 1 / 4, 0]]))
    assert nearkin.Index([[0, "a"], [1, "b"], [2, "a"]], "gower").search([1.5, "a"], 1)[1] == [[2]]


def test_other_metrics_point_to_gower():
    complete = ROWS.dropna()
    with pytest.warns(UserWarning, match="not indexed: town, since.*gower"):
        nearkin.Index(complete[["town", "since", "age"]])
    with pytest.warns(UserWarning, match='"income" varies so much.*gower'):
        nearkin.Index(complete[["income", "age"]])
    with pytest.raises(ValueError, match=r"missing.*gower"):
        nearkin.Index(ROWS[["income", "age"]])
    with pytest.raises(ValueError, match="no column has a value"):
        nearkin.Index(ROWS[["income", "age"]] * np.nan, "gower")


def test_an_index_that_starts_empty_has_the_ranges_and_categories_of_all_its_rows():
    index = nearkin.Index(metric="gower")
    for rows in ROWS[:1], ROWS[1:3], ROWS[3:200], ROWS[200:]:
        index = pickle.loads(pickle.dumps(index))
        index.add(rows)
    assert_nearest(index.search(QUERIES), gower(QUERIES, ROWS))
    index = nearkin.Index(metric="gower")
    for row in [0, np.nan], [4, 5], [2, 25]:
        index.add(np.array([row]))
    assert index.search([1, 10], 3)[0].tolist() == [[0.25, 0.5, 0.5]]
    index = nearkin.Index(metric="gower")
    index.add(np.array([[0, 10, 0], [4, 30, np.nan]]))
    assert index.search([1, 10, 0], 2)[0].tolist() == [[0.25 / 3, 1.75 / 2]]
