"""A recall holds through every interface, on enough rows that the search really is approximate."""

import pickle

import numpy as np
import pytest

import nearkin
from nearkin import neighbors

RANDOM = np.random.default_rng(0)
BASIS = RANDOM.normal(size=(14, 96))
ROWS = (RANDOM.normal(size=(120_000, 14)) @ BASIS).astype(np.float32)
QUERIES = (RANDOM.normal(size=(600, 14)) @ BASIS).astype(np.float32)


@pytest.fixture(scope="module")
def truth():
    return nearkin.Index(ROWS).search(QUERIES, 10)[1]


def share_found(found, truth):
    return (found[:, :, None] == truth[:, None, :]).any(axis=2).mean()


def test_each_call_can_ask_for_its_own_recall(truth):
    index = nearkin.Index(ROWS, recall=0.9)
    found = {recall: share_found(index.search(QUERIES, recall=recall)[1], truth) for recall in (0.7, None, 0.98, 1)}
    assert 0.69 <= found[0.7] < 0.89 <= found[None] < 0.975 <= found[0.98] <= found[1] == 1
    assert index.measure_recall(QUERIES, 10) == pytest.approx(found[None])
    with pytest.raises(ValueError, match="recall is 95"):
        index.search(QUERIES, recall=95)


def test_an_estimator_keeps_a_recall(truth):
    found = neighbors.NearestNeighbors(n_neighbors=10, recall=0.9).fit(ROWS).kneighbors(QUERIES)[1]
    assert 0.89 <= share_found(found, truth) < 0.99


def test_a_model_keeps_a_recall_also_once_saved(truth, tmp_path):
    # With one neighbour, the prediction is that neighbour's position.
    model = nearkin.fit(ROWS, np.arange(len(ROWS), dtype=float), plain=True, k=1, scale="none", recall=0.8)
    model.save(tmp_path / "model.nk")
    predicted = model.predict(QUERIES)
    assert 0.79 <= np.mean(predicted == truth[:, 0]) < 0.99
    assert np.array_equal(nearkin.load(tmp_path / "model.nk").predict(QUERIES), predicted)


def test_the_graph_of_the_rows_keeps_a_recall_and_needs_no_lists(truth):
    wide = np.tile(ROWS, 2)
    exact = nearkin.Index(wide)
    true = exact.search(wide[:2000], 11)[1]
    assert 0.89 <= share_found(exact.search(None, recall=0.9)[1][:2000], true[:, 1:]) < 0.97

    transformer = neighbors.KNeighborsTransformer(n_neighbors=10, recall=0.9)
    graph = transformer.fit_transform(wide)
    assert 0.89 <= share_found(graph.indices.reshape(-1, 11)[:2000], true) < 0.97
    assert np.array_equal(graph.indices[::11], np.arange(len(wide)))
    found = pickle.loads(pickle.dumps(transformer)).kneighbors(np.tile(QUERIES, 2))[1]
    assert 0.89 <= share_found(found, truth) < 0.99
    with pytest.raises(ValueError, match="leave out the recall"):
        neighbors.kneighbors_graph(ROWS[:50], 3, p=1, recall=0.9)
