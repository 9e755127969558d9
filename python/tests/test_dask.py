"""On a cluster of worker processes, the results are those of one machine."""

import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Event, secede
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import nearkin
import nearkin.dask as spread
from nearkin import neighbors

RANDOM = np.random.default_rng(0)
# Few distinct rows, so that ties cross the shards.
GRID, GRID_QUERIES = RANDOM.integers(0, 4, (400, 4)), RANDOM.integers(0, 4, (50, 4))
LABELS, VALUES = RANDOM.choice(["ant", "bee", "cat"], 400), RANDOM.normal(size=(400, 2))
UNEVEN = ((0, 2, 250, 0, 1, 147), (4,))


@pytest.mark.parametrize(("chunks", "shard_bytes", "shards"), [(UNEVEN, 1, 4), ((20, 3), 1, 20), ((20, 4), None, 2)])
def test_neighbours_are_those_of_one_machine(client, chunks, shard_bytes, shards):
    search = spread.NearestNeighbors(7, shard_bytes=shard_bytes).fit(da.from_array(GRID, chunks))
    assert len(search._collection.shards) == shards
    expected = neighbors.NearestNeighbors(n_neighbors=7).fit(GRID)
    distances, positions = search.kneighbors(da.from_array(GRID_QUERIES, ((20, 0, 30), (4,))))
    assert isinstance(positions, da.Array)
    assert_array_equal(dask.compute(distances, positions), expected.kneighbors(GRID_QUERIES))
    if chunks is UNEVEN:
        assert_array_equal(dask.compute(*search.kneighbors()), expected.kneighbors())


@pytest.mark.parametrize(("k", "weights"), [(7, "uniform"), (30, "distance")])
def test_votes_are_those_of_one_machine(client, k, weights):
    X, queries = da.from_array(GRID, UNEVEN), da.from_array(GRID_QUERIES + np.array([0, 0, 0, 0.5]), (30, 4))
    classifier = spread.KNeighborsClassifier(k, weights=weights, shard_bytes=1).fit(X, da.from_array(LABELS, 90))
    expected = neighbors.KNeighborsClassifier(k, weights=weights).fit(GRID, LABELS)
    assert_allclose(classifier.predict_proba(queries).compute(), expected.predict_proba(queries.compute()), rtol=1e-13)
    assert_array_equal(classifier.predict(None).compute(), expected.predict(None))
    regressor = spread.KNeighborsRegressor(k, weights=weights, shard_bytes=1).fit(X, VALUES)
    expected = neighbors.KNeighborsRegressor(k, weights=weights).fit(GRID, VALUES)
    assert_allclose(regressor.predict(queries).compute(), expected.predict(queries.compute()), atol=1e-14)
    assert regressor.score(queries, VALUES[:50]) == pytest.approx(expected.score(queries.compute(), VALUES[:50]))


@pytest.mark.parametrize(
    ("scale", "scaler", "metric"),
    [
        ("zscore", StandardScaler(), "euclidean"),
        ("minmax", MinMaxScaler(), "mahalanobis"),
        ("minmax", MinMaxScaler(), "seuclidean"),
    ],
)
def test_statistics_cover_all_shards(client, scale, scaler, metric):
    rows = np.sort(np.random.default_rng(1).normal(size=(400, 4)), axis=None).reshape(400, 4) * [1, 10, 100, 0]
    rows[:, :3] += np.random.default_rng(2).normal(size=(400, 3)) + 1e4
    search = spread.NearestNeighbors(metric=metric, scale=scale).fit(da.from_array(rows, UNEVEN))
    expected = neighbors.NearestNeighbors(metric=metric).fit(scaler.fit_transform(rows))
    assert_allclose(
        dask.compute(*search.kneighbors(rows[::9])), expected.kneighbors(scaler.transform(rows[::9])), atol=1e-7
    )


def test_shards_keep_a_recall(client):
    random = np.random.default_rng(0)
    points = (random.normal(size=(200_500, 14)) @ random.normal(size=(14, 96))).astype(np.float32)
    rows, queries = points[500:], points[:500]
    search = spread.NearestNeighbors(recall=0.9, shard_bytes=rows.nbytes // 2).fit(da.from_array(rows, (100_000, 96)))
    found, exact = search.kneighbors(queries)[1].compute(), nearkin.Index(rows).search(queries, 5)[1]
    assert 0.89 <= (found[:, :, None] == exact[:, None, :]).any(axis=2).mean() < 0.995


def test_k_is_chosen_by_leaving_one_out_across_shards(client):
    y, counts = GRID.sum(axis=1) + 2 * VALUES[:, 0], [1, 9, 300]
    regressor = spread.KNeighborsRegressor(counts, shard_bytes=1).fit(da.from_array(GRID, UNEVEN), y)
    errors = [np.mean((neighbors.KNeighborsRegressor(k).fit(GRID, y).predict(None) - y) ** 2) for k in counts]
    assert_allclose(-regressor.cv_results_["mean_test_score"], errors)
    assert regressor.n_neighbors_ == 9


@pytest.fixture
def parquet_folder(tmp_path):
    frame = pd.DataFrame(GRID, columns=list("abcd")).assign(label=LABELS)
    for number, start in enumerate([0, 100, 200, 300]):
        frame[start : start + 100].to_parquet(tmp_path / f"{number}.parquet", index=False)
    return frame, dd.read_parquet(tmp_path)


def test_a_parquet_folder(client, parquet_folder):
    frame, lazy = parquet_folder
    classifier = spread.KNeighborsClassifier().fit(lazy[list("abcd")], lazy["label"])
    expected = neighbors.KNeighborsClassifier().fit(GRID, LABELS).predict(GRID)
    result = lazy.assign(predicted=classifier.predict(lazy[["label", *"dcba"]])).compute()
    assert result["predicted"].tolist() == expected.tolist()
    assert classifier.score(lazy, lazy["label"]) == np.mean(expected == frame["label"])


def test_a_model_goes_to_the_rows(client, parquet_folder):
    frame, lazy = parquet_folder
    model = nearkin.fit(frame, target="label", plain=True, k=5)
    assert lazy.assign(predicted=model.predict(lazy)).compute()["predicted"].tolist() == model.predict(frame).tolist()
    assert_array_equal(model.predict_proba(lazy)["bee"].compute(), model.predict_proba(frame)[:, 1])
    rows = da.from_array(GRID, UNEVEN)
    assert_array_equal(model.predict(rows).compute(), model.predict(frame))
    assert_array_equal(model.predict_proba(rows).compute(), model.predict_proba(frame))


@pytest.mark.parametrize("metric", ["sqeuclidean", "correlation", "canberra"])
def test_scikit_learns_other_metrics(client, metric):
    regressor = spread.KNeighborsRegressor(weights="distance", metric=metric).fit(da.from_array(GRID, UNEVEN), VALUES)
    expected = neighbors.KNeighborsRegressor(weights="distance", metric=metric).fit(GRID, VALUES)
    assert_array_equal(dask.compute(*regressor.kneighbors(GRID_QUERIES[:9])), expected.kneighbors(GRID_QUERIES[:9]))
    assert_allclose(regressor.predict(GRID_QUERIES[:9]).compute(), expected.predict(GRID_QUERIES[:9]), atol=1e-14)


def test_weights_multiply_votes_and_survive_saving(client, tmp_path):
    weights, X = np.arange(400) % 4 * 0.7, da.from_array(GRID, UNEVEN)
    weights[:2] = 0
    classifier = spread.KNeighborsClassifier([3, 9], scale="minmax", shard_bytes=1)
    classifier.fit(X, LABELS.astype(object), da.from_array(weights, 70)).save(tmp_path / "classifier")
    loaded = spread.load(tmp_path / "classifier")
    assert (type(loaded), loaded.get_params()) == (type(classifier), classifier.get_params())
    expected = neighbors.KNeighborsClassifier(classifier.n_neighbors_).fit(GRID, LABELS, weights)
    assert_allclose(loaded.predict_proba(None).compute(), expected.predict_proba(None), rtol=1e-13)
    assert_array_equal(loaded.predict(GRID_QUERIES).compute(), expected.predict(GRID_QUERIES))

    spread.KNeighborsRegressor(7).fit(X, VALUES, weights).save(tmp_path / "regressor")
    expected = neighbors.KNeighborsRegressor(7).fit(GRID, VALUES, weights)
    assert_allclose(spread.load(tmp_path / "regressor").predict(GRID[:9]).compute(), expected.predict(GRID[:9]))
    with pytest.raises(ValueError, match="Every sample weight is zero"):
        spread.KNeighborsRegressor().fit(X, VALUES, 0)


def test_rows_placed_by_cluster_are_still_predicted_in_order(client):
    rows = np.random.default_rng(0).normal(size=(5000, 3))
    regressor = spread.KNeighborsRegressor(recall=0.95, shard_bytes=rows.nbytes // 4).fit(rows, rows[:, 0])
    assert regressor._collection.router is not None
    expected = neighbors.KNeighborsRegressor().fit(rows, rows[:, 0]).predict(None)
    assert np.isclose(regressor.predict(None).compute(), expected).mean() > 0.85


def test_bad_input_names_its_cause(client):
    X = da.from_array(np.where(np.arange(400)[:, None] == 3, np.nan, GRID), UNEVEN)
    with pytest.raises(ValueError, match="partition 2: row 1, column 0: NaN"):
        spread.NearestNeighbors().fit(X)
    with pytest.raises(ValueError, match="400 rows, but y has 9"):
        spread.KNeighborsClassifier().fit(X, LABELS[:9])
    with pytest.raises(ValueError, match="is 5, but there are only 3 rows"):
        spread.NearestNeighbors().fit(GRID[:3]).kneighbors(GRID)


def test_killing_a_worker_in_a_query_changes_nothing(client):
    def held_back(rows):
        secede()
        Event("resume").wait(60)
        return rows

    classifier = spread.KNeighborsClassifier().fit(da.from_array(GRID, (50, 4)), LABELS)
    first, second = da.from_array(GRID_QUERIES), da.from_array(GRID_QUERIES).map_blocks(held_back, meta=GRID[:0])
    lazy = classifier.predict_proba(da.concatenate([first, second]))
    early, whole = client.compute([lazy.blocks[0], lazy], optimize_graph=False)
    early.result(60)
    holder = next(iter(client.who_has([classifier._collection.shards[0].future]).values()))[0]
    os.kill(client.run(os.getpid, workers=[holder])[holder], signal.SIGKILL)
    assert not whole.done()
    Event("resume").set()
    expected = neighbors.KNeighborsClassifier().fit(GRID, LABELS).predict_proba(GRID_QUERIES)
    assert_allclose(whole.result(60), np.vstack([expected, expected]), rtol=1e-13)
    assert holder not in client.scheduler_info()["workers"]
