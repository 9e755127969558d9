"""`nearkin.dask.Index` answers as `nearkin.Index` does, whatever becomes of its workers and files."""

import os
import pickle
import re
import signal
from unittest.mock import Mock

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Event, secede
from numpy.testing import assert_allclose, assert_array_equal

import nearkin
import nearkin.dask as spread

RANDOM = np.random.default_rng(0)
# Few distinct rows, so that ties cross the shards.
GRID, QUERIES = RANDOM.integers(0, 4, (400, 4)).astype(np.float32), RANDOM.integers(0, 4, (40, 4)).astype(np.float32)
NAMES = np.array([f"row-{number}" for number in RANDOM.permutation(400)], object)
ATTRIBUTES = {"tenant": RANDOM.choice(["a", "b", "c"], 400), "year": RANDOM.integers(2000, 2030, 400)}
WHERE = {"tenant": ["a", "b"], "year": {">=": 2020}}
UNEVEN = ((0, 2, 250, 0, 1, 147), (4,))


def assert_same(found, expected):
    for lazy, own in zip(dask.compute(*found), expected, strict=True):
        assert [row.tolist() for row in lazy] == [row.tolist() for row in own]


def pair():
    options = {"ids": NAMES, "attributes": ATTRIBUTES}
    return spread.Index(da.from_array(GRID, UNEVEN), **options, shard_bytes=1), nearkin.Index(GRID, **options)


def assert_alike(index, single):
    assert len(index) == len(single)
    assert_same(index.search(QUERIES, 7), single.search(QUERIES, 7))
    assert_same(index.search(QUERIES[:3], 7, where=WHERE, compute=True), single.search(QUERIES[:3], 7, where=WHERE))


@pytest.mark.parametrize(
    "options",
    [{"metric": name} for name in ("manhattan", "chebyshev", "cosine", "dot", "hamming", "haversine", "gower")]
    + [{"metric": "minkowski", "p": 3}, {"metric": "hamming", "packed": True}],
    ids=str,
)
def test_every_metric(client, options):
    rows = np.sort(GRID, axis=0)[:, :2] if options["metric"] in ("haversine", "gower") else GRID
    queries = QUERIES[:20, : rows.shape[1]]
    index = spread.Index(da.from_array(rows, (90, -1)), **options)
    assert_same(index.search(queries, 7, compute=True), nearkin.Index(rows, **options).search(queries, 7))


def test_mahalanobis_is_estimated_from_all_the_shards(client):
    rows = np.sort(np.random.default_rng(1).normal(size=(400, 3)), axis=0) + GRID[:, :3]
    found = spread.Index(da.from_array(rows, (90, -1)), "mahalanobis").search(rows[:9] + 1, compute=True)
    assert_allclose(found, nearkin.Index(rows, "mahalanobis").search(rows[:9] + 1), rtol=1e-10)


def test_ids_and_filters(client):
    index, single = pair()
    assert index.info["shards"] == 4
    assert_alike(index, single)
    lazy = da.from_array(QUERIES, ((20, 0, 20), (4,)))
    assert index.search(lazy, 3)[1].chunks == ((20, 20), (3,))
    assert_same(index.search(lazy, 3, NAMES[::7], where=WHERE), single.search(QUERIES, 3, NAMES[::7], where=WHERE))
    assert_same(index.search(None, 3), single.search(None, 3))
    assert_same(index.search_by_id(NAMES[[399, 0, 0]], 5), single.search_by_id(NAMES[[399, 0, 0]], 5))
    assert_same(index.within(lazy, 1, where=WHERE), single.within(QUERIES, 1, where=WHERE))
    few = np.arange(400) % 150 == 1
    assert_same(index.search(QUERIES[0], 5, few, at_most=True), single.search(QUERIES[0], 5, few, at_most=True))
    with pytest.raises(ValueError, match="k is 5, but there are only 3 rows"):
        index.search(QUERIES[0], 5, few)
    assert_array_equal(index.get(NAMES[[300, 1]]), GRID[[300, 1]])
    assert index.attributes(NAMES[[300, 1]])["year"].tolist() == ATTRIBUTES["year"][[300, 1]].tolist()
    assert ("row-5" in index, "row-400" in index, 5 in index) == (True, False, False)


def test_changes_happen_whole_or_not_at_all(client):
    index, single = pair()
    before = index.search(QUERIES, 7), single.search(QUERIES, 7)
    new = {"attributes": {"tenant": "a", "year": [2025, None]}}
    for one in index, single:
        one.upsert(QUERIES[:2], ["row-3", "new"], **new)
        one.remove(NAMES[5:300:3])
    with pytest.raises(ValueError, match='no row has the id "gone"'):
        index.remove([NAMES[0], "gone"])
    with pytest.raises(ValueError, match='"new" is already in the index'):
        index.add(QUERIES[:2], ["newer", "new"], **new)
    with pytest.raises(ValueError, match='attribute "year"'):
        index.upsert(QUERIES[:1], NAMES[:1], {"tenant": "a", "year": "recent"})
    assert_alike(index, single)
    assert_same(*before)
    for one in index, single:
        one.remove(where={"year": {"<": 2015}})
    assert_alike(index, single)
    assert index.ids.compute().tolist() == single.ids.tolist()


def test_an_index_can_start_empty_and_be_emptied(client):
    index = spread.Index(metric="cosine")
    assert (len(index), index.add(GRID[:5]).compute().tolist()) == (0, [0, 1, 2, 3, 4])
    index.remove(range(5))
    assert index.search(GRID[0], at_most=True, compute=True)[1][0].tolist() == []
    index.add(GRID[:1])
    assert index.search(GRID[0], 1, compute=True)[1].tolist() == [[5]]


@pytest.fixture
def parquet_folder(tmp_path):
    table = pa.table({"id": NAMES, "embedding": list(GRID), **ATTRIBUTES})
    for number in range(4):
        pq.write_table(table.slice(100 * number, 100), tmp_path / f"part-{number}.parquet")
    return tmp_path


def test_parquet_with_a_column_of_vectors(client, parquet_folder):
    single, frame = pair()[1], dd.read_parquet(parquet_folder)
    assert_alike(spread.Index(parquet_folder, attributes=["tenant", "year"]), single)
    index = spread.Index(frame["embedding"], ids=frame["id"], attributes=frame[["tenant", "year"]])
    assert_alike(index, single)
    assert_same(index.search(frame, 2), single.search(GRID, 2))


def test_frames_in_memory(client, parquet_folder):
    table, single = pq.read_table(parquet_folder), pair()[1]
    for frame in table, table.to_pandas().set_index("id"), pl.from_arrow(table):
        index = spread.Index(frame, attributes=["tenant", "year"])
        assert_same(index.search(frame[:5], where=WHERE, compute=True), single.search(GRID[:5], where=WHERE))
    with pytest.warns(UserWarning, match='"embedding" holds its vectors as text'):
        spread.Index(dd.from_pandas(table.to_pandas(), npartitions=2))


def test_gower_knows_the_categories_and_ranges_of_every_partition(client):
    birds = pd.read_csv("examples/penguins.csv")
    index = spread.Index(dd.from_pandas(birds, npartitions=5), "gower")
    assert_same(index.search(birds[::20], 5), nearkin.Index(birds, "gower").search(birds[::20], 5))


def test_bad_input_names_its_cause(client):
    with pytest.raises(ValueError, match="partition 5: row 3, column 0: NaN"):
        spread.Index(da.from_array(np.where(np.arange(400)[:, None] == 256, np.nan, GRID), UNEVEN))
    with pytest.raises(ValueError, match="the id 0 is given to more than one row"):
        spread.Index(da.from_array(GRID, UNEVEN), ids=np.arange(400) % 399)
    with pytest.raises(ValueError, match="400 rows, but ids has 3"):
        spread.Index(da.from_array(GRID, UNEVEN), ids=[1, 2, 3])
    with pytest.raises(ValueError, match="leave out the recall"):
        spread.Index(GRID, "manhattan", recall=0.9)


def test_a_folder_appears_whole_or_not_at_all(client, tmp_path, monkeypatch):
    (index, single), folder = pair(), tmp_path / "index"

    def fail_to_save():
        with monkeypatch.context() as patch:
            patch.setattr("nearkin.dask._folder._write_state", Mock(side_effect=KeyboardInterrupt))
            with pytest.raises(KeyboardInterrupt):
                index.save(folder)

    fail_to_save()
    assert list(tmp_path.iterdir()) == []
    index.save(folder)
    index.remove(NAMES[:9])
    fail_to_save()
    assert_alike(spread.load(folder), single)
    index.save(folder)
    single.remove(NAMES[:9])
    assert_alike(spread.load(folder), single)
    assert len(list(folder.iterdir())) == 2
    with pytest.raises(FileExistsError, match="something other than a saved index"):
        index.save(tmp_path)


def test_a_missing_or_damaged_file_is_named(client, tmp_path):
    spread.Index(da.from_array(GRID, (200, 4))).save(tmp_path)
    for path in tmp_path.glob("*/*"):
        whole, other = path.read_bytes(), path.with_stem("00000")
        middle = len(whole) // 2
        damages = [None, whole[:middle], whole[:middle] + bytes(200) + whole[middle + 200 :]]
        for damaged in damages + ([other.read_bytes()] if path.stem == "00001" else []):
            path.unlink() if damaged is None else path.write_bytes(damaged)
            with pytest.raises((OSError, ValueError), match=re.escape(str(path))):
                spread.load(tmp_path)
        path.write_bytes(whole)
    assert len(spread.load(tmp_path)) == 400


@pytest.mark.parametrize("compact", [False, True])
def test_a_query_visits_few_shards_and_keeps_the_recall(client, tmp_path, compact):
    random = np.random.default_rng(0)
    centres, shards = 2 * random.normal(size=(60, 8)), 4 if compact else 16
    points = random.choice(centres, 24_400) + random.normal(size=(24_400, 8))
    points = (points @ random.normal(size=(8, 32))).astype(np.float32)
    rows, unseen = points[400:], points[:400]
    options = {"recall": 0.95, "compact": compact, "shard_bytes": rows.nbytes // shards}
    spread.Index(da.from_array(rows, (5000, -1)), **options).save(tmp_path)
    index, single = spread.load(tmp_path), nearkin.Index(rows)
    assert index.info["shards"] == shards
    assert index.measure_visits(unseen) <= (2 if compact else shards / 4)
    means = [random.choice(rows, (400, count)).mean(axis=1) for count in (2, 5, 20)]
    noise = random.normal(size=unseen.shape) * rows.std(axis=0)
    queries = np.concatenate([unseen, *means, unseen + noise, unseen + noise[0]])
    is_near = index.search(queries, compute=True)[0] <= single.search(queries)[0][:, -1:]
    assert is_near.reshape(6, -1).mean(axis=1).min() >= 0.94
    assert_same(index.search(unseen, recall=1), single.search(unseen))
    if compact:
        return
    assert_same(index.search(unseen[:5], compute=True), index.search(da.from_array(unseen[:5]), compute=True))
    region = np.flatnonzero(rows[:, 0] > 0)
    assert index.measure_recall(unseen, allow=region) >= 0.94
    index.remove(region[: len(region) * 9 // 10])
    assert index.measure_recall(unseen) >= 0.94
    for count in 1000, 4000:
        index.add(rows[:count] + 40)
        assert index.measure_recall(unseen + 40) >= 0.94
    assert index._collection.rows_in_cells == len(index)


def test_a_saved_shard_outlives_its_worker_and_its_source(client, parquet_folder):
    def held_back(rows):
        secede()
        Event("go on").wait(60)
        return rows

    index, single = spread.Index(parquet_folder, attributes=["tenant", "year"]), pair()[1]
    index.save(parquet_folder / "index")
    for path in parquet_folder.glob("*.parquet"):
        path.unlink()
    shard = index._collection.shards[0].future
    assert len(client.submit(pickle.dumps, shard).result()) < 1000, "spilling it would write its rows again"

    queries = da.concatenate([da.from_array(QUERIES), da.from_array(QUERIES).map_blocks(held_back, meta=GRID[:0])])
    lazy = index.search(queries, 7, where=WHERE)[1]
    early, whole = client.compute([lazy.blocks[0], lazy], optimize_graph=False)
    early.result(60)
    for holder in client.who_has([shard])[shard.key]:
        os.kill(client.run(os.getpid, workers=[holder])[holder], signal.SIGKILL)
    assert not whole.done()
    Event("go on").set()
    assert_array_equal(whole.result(60), np.vstack([single.search(QUERIES, 7, where=WHERE)[1]] * 2))
    assert_alike(index, single)
