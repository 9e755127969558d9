"""An index over a frame or a file reads it as the command line does."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearkin

PLACES = pd.DataFrame({"name": ["Oslo", "Rome", "Lima"], "lat": [59.9, 41.9, -12.0], "lon": [10.8, 12.5, -77.0]})
PARIS = pd.DataFrame({"lon": [2.4], "note": ["a capital"], "lat": [48.9]})


def test_columns_are_matched_by_name():
    index = nearkin.Index(PLACES, "haversine", id="name")
    for query in PARIS, PARIS.iloc[0], PARIS.iloc[0].to_dict(), [48.9, 2.4]:
        assert index.search(query, k=3)[1].tolist() == [["Rome", "Oslo", "Lima"]]
    assert index.add(PARIS.assign(name="Paris")).tolist() == ["Paris"]
    with pytest.raises(ValueError, match='no column "lat"'):
        index.search(PARIS.drop(columns="lat"), k=1)


def test_a_frame_of_numbers_is_indexed_whole():
    rows = np.column_stack([np.arange(50), np.ones(50), np.arange(50) % 7])
    frame = pd.DataFrame(rows.astype(int), columns=["a", "b", "c"])
    assert_array_equal(nearkin.Index(frame).search(rows + 0.25), nearkin.Index(rows).search(rows + 0.25))


def test_a_column_that_is_left_out_is_named():
    with pytest.warns(UserWarning, match="not indexed: kind"):
        nearkin.Index(PLACES.assign(kind=["north", "south", "south"]), id="name")


def test_files_move_between_python_and_the_command_line(command, tmp_path):
    PLACES.to_csv(tmp_path / "places.csv", index=False)
    PARIS.to_csv(tmp_path / "paris.csv", index=False)
    nearkin.Index(tmp_path / "places.csv", "haversine", id="name").save(tmp_path / "python.nk")
    command("index", tmp_path / "places.csv", "--metric", "haversine", "--id", "name", "-o", tmp_path / "command.nk")
    printed = pd.read_csv(io.StringIO(command("search", tmp_path / "python.nk", tmp_path / "paris.csv", "-k", 3)))
    distances, ids = nearkin.load(tmp_path / "command.nk").search(tmp_path / "paris.csv", k=3)
    assert printed["id"].tolist() == ids[0].tolist() == ["Rome", "Oslo", "Lima"]
    assert_allclose(printed["distance"], distances[0])
    assert distances[0, 0] == pytest.approx(1108, abs=5)


def test_a_matrix_file(tmp_path):
    rows = np.random.default_rng(0).random((20, 5), np.float32)
    np.save(tmp_path / "rows.npy", rows)
    expected = nearkin.Index(rows).search(rows)
    assert_array_equal(nearkin.Index(tmp_path / "rows.npy").search(rows), expected)
    assert_array_equal(nearkin.Index(rows).search(tmp_path / "rows.npy"), expected)


def test_ids_of_a_table_may_repeat(tmp_path):
    with pytest.warns(UserWarning, match="same id"):
        nearkin.Index(PLACES.assign(name=["north", "south", "south"]), id="name").save(tmp_path / "places.nk")
    index = nearkin.load(tmp_path / "places.nk")
    assert index.search(PARIS, k=2, allow=["south"])[1].tolist() == [["south", "south"]]
    index.remove("south")
    assert index.ids.tolist() == ["north"]
