"""An index as the store behind a service, from Python and from the command line."""

import copy
import datetime
import io
import json
import pickle
import subprocess

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import nearkin

PAPERS = pd.DataFrame(
    {
        "doi": ["a", "b", "c", "d"],
        "x": [0.0, 1.0, 2.0, 3.5],
        "tenant": ["acme", "b,c", "acme", None],
        "year": [2019, 2020, 2021, 2022],
        "seen": pd.to_datetime(["2024-01-01 00:00:00", "2024-02-01 12:30:07", None, "2024-04-01 00:00:00"]),
        "open": [True, False, True, True],
    }
)
NAMES = ["tenant", "year", "seen", "open"]


def from_columns():
    return nearkin.Index(PAPERS[["x"]].to_numpy(), ids=PAPERS["doi"], attributes={name: PAPERS[name] for name in NAMES})


def row_by_row():
    index = nearkin.Index()
    for row in PAPERS.to_dict("records"):
        index.add([row["x"]], row["doi"], {name: row[name] for name in NAMES})
    return index


def from_an_empty_start():
    index = nearkin.Index()
    index.add(PAPERS[:1], id="doi", attributes=NAMES)
    index.add(PAPERS[1:].iloc[:, ::-1])
    return index


BUILDS = {
    "columns": from_columns,
    "frame": lambda: nearkin.Index(PAPERS, id="doi", attributes=NAMES),
    "polars": lambda: nearkin.Index(
        PAPERS[["x"]].to_numpy(), ids=list("abcd"), attributes=pl.from_pandas(PAPERS[NAMES])
    ),
    "rows": row_by_row,
    "empty": from_an_empty_start,
    "pickle": lambda: pickle.loads(pickle.dumps(from_columns())),
}


@pytest.mark.parametrize("build", BUILDS.values(), ids=BUILDS)
def test_where_takes_values_lists_and_comparisons(build):
    index = build()
    for where, expected in [
        ({}, "abcd"),
        ({"tenant": "acme"}, "ac"),
        ({"tenant": {"b,c", "nobody"}}, "b"),
        ({"tenant": None}, "d"),
        ({"tenant": {"!=": "acme"}}, "b"),
        ({"tenant": []}, ""),
        ({"year": np.array([2019, 2022])}, "ad"),
        ({"year": {">=": 2020, "<": np.int32(2022)}}, "bc"),
        ({"year": {">": 2019.5}, "open": True}, "cd"),
        ({"seen": {">=": "2024-02-01 12:30:07"}}, "bd"),
        ({"seen": datetime.date(2024, 1, 1)}, "a"),
        ({"seen": {"<=": pd.Timestamp("2024-02-01 13:30:07", tz="Europe/Oslo")}}, "ab"),
    ]:
        assert "".join(index.search([0], 9, where=where, at_most=True)[1][0]) == expected, where
        assert "".join(index.within([0], 9, where=where)[1][0]) == expected, where
    stored = pd.DataFrame(index.attributes(["a", "b", "c", "d"]))
    pd.testing.assert_frame_equal(stored, PAPERS[NAMES].astype(stored.dtypes))
    assert index.info["attributes"] == {"tenant": "category", "year": "integer", "seen": "date", "open": "boolean"}
    assert index.info["columns"] == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index: index.search([0], 1, where={"yaer": 1}), '"yaer": the index has only .*"year"'),
        (lambda index: index.search([0], 1, where={"year": "2020"}), '"year": it holds numbers, not the text "2020"'),
        (lambda index: index.search([0], 1, where={"tenant": 1}), '"tenant": it holds text'),
        (lambda index: index.search([0], 1, where={"open": 1}), '"open": it holds true or false'),
        (lambda index: index.search([0], 1, where={"tenant": {">": "a"}}), '"tenant": its values have no order'),
        (lambda index: index.search([0], 1, where={"year": {"~": 1}}), '"year": unknown comparison'),
        (lambda index: index.search([0], 1, where={"year": {">": [1, 2]}}), '"year": > takes one value'),
        (lambda index: index.search([0], 1, where={"year": lambda year: True}), '"year": a value must be'),
        (lambda index: index.search([0], 1, where={"seen": "03/04/2024"}), '"seen": .* is not a date'),
        (lambda index: index.search([0], 1, where="year > 1"), "where must be a dict"),
        (lambda index: index.search([0], 3, where={"tenant": "acme"}), "only 2 rows"),
        (lambda index: index.add([9], "e"), '"tenant": every row'),
        (lambda index: index.upsert([9], "a", dict.fromkeys(NAMES) | {"year": "x"}), '"year": it holds numbers'),
        (lambda index: index.upsert([9], "a", dict.fromkeys(NAMES) | {"year": [1, 2]}), '"year": it has 2 values'),
        (lambda index: index.upsert([9], "a", dict.fromkeys(NAMES) | {"year": 2**70}), "year.*64 signed bits"),
        (lambda index: index.upsert([9], attributes=dict.fromkeys(NAMES)), "needs ids"),
        (lambda index: index.remove(where={}), "every row would be removed"),
        (lambda index: index.get(["a", "z"]), 'no row has the id "z"'),
        (lambda index: index.search_by_id("z"), 'no row has the id "z"'),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(call, message):
    index = from_columns()
    before = pickle.dumps(index)
    with pytest.raises((ValueError, TypeError), match=message):
        call(index)
    assert pickle.dumps(index) == before


def test_an_empty_index_takes_its_width_from_its_first_rows(tmp_path):
    nearkin.Index(metric="cosine", recall=0.95).save(tmp_path / "empty.nk")
    index = nearkin.load(tmp_path / "empty.nk")
    assert (len(index), index.ids.tolist(), "a" in index, index.duplicates(1)) == (0, [], False, [])
    assert [part.tolist() for part in index.search([1, 2, 3], where={"any": 1}, at_most=True)[1]] == [[]]
    with pytest.raises(ValueError, match="only 0 rows"):
        index.search([1, 2, 3], 1)
    index.upsert([[1, 0, 0], [0, 1, 0]], ids=["a", "b"])
    assert (index.search([0, 2, 0], 1)[1].item(), index.info["recall"]["requested"]) == ("b", 0.95)
    with pytest.raises(ValueError, match="2 columns"):
        index.add([1, 2], "c")


def test_rows_are_found_replaced_and_given_back_by_id():
    index = nearkin.Index([[0], [1], [5]], ids=[10, 11, 12])
    snapshot = copy.copy(index)
    assert index.upsert([[4.5], [9]], [10, 13]).tolist() == [10, 13]
    assert (index.ids.tolist(), index.get([13, 10]).tolist()) == ([11, 12, 10, 13], [[9], [4.5]])
    assert [id in index for id in (10, np.int8(13), 14, "10", True, 2**70, None)] == [True] * 2 + [False] * 5
    assert index.search_by_id([12, 11], 2)[1].tolist() == [[10, 11], [10, 12]]
    assert index.search_by_id(12, 9, allow=[12, 13], at_most=True)[1][0].tolist() == [13]
    assert (index.duplicates(0.5), index.duplicates(3.5)) == ([[12, 10]], [[11, 12, 10]])
    assert snapshot.get([10]).tolist() == [[0]]


def test_a_change_keeps_nothing_for_rows_that_are_long_gone():
    rows = np.random.default_rng(0).normal(size=(100, 4))
    index, sizes = nearkin.Index(rows, ids=[f"000-{row}" for row in range(100)]), []
    for step in range(1, 200):
        gone = index.ids
        index.add(rows + step, [f"{step:03}-{row}" for row in range(100)])
        index.remove(gone)
        sizes.append(index.info["bytes"])
    assert max(sizes[-10:]) <= max(sizes[:10])


@pytest.mark.parametrize(("dtype", "storage"), [("f2", "f16"), ("i1", "i8"), ("u1", "u8"), ("f4", "f32")])
def test_rows_stay_as_narrow_as_they_came(dtype, storage):
    rows = (np.random.default_rng(0).normal(size=(500, 32)) * 20).clip(0 if dtype == "u1" else -99, 99).astype(dtype)
    index = nearkin.Index(rows[:400])
    index.add(rows[400:])
    assert (index.info["storage"], index.info["bytes"]) == (storage, rows.nbytes)
    assert_array_equal(index.get(range(500)), rows, strict=True)
    assert_array_equal(index.search(rows), nearkin.Index(rows.astype(float)).search(rows.astype(float)))


def test_packed_bits_answer_as_unpacked_ones():
    bits = np.random.default_rng(0).random((500, 72)) < 0.5
    packed = np.packbits(bits, axis=1)
    index = nearkin.Index(packed, "hamming", packed=True)
    assert (index.info["columns"], index.info["bytes"]) == (72, packed.nbytes)
    assert_array_equal(index.search(packed), nearkin.Index(bits, "hamming").search(bits))
    with pytest.raises(ValueError, match='packed= needs metric="hamming"'):
        nearkin.Index(packed, packed=True)


@pytest.mark.parametrize("form", [np.uint8, np.int64, list])
@pytest.mark.parametrize("ids", [None, list("abcd")])
def test_zeros_and_ones_are_not_taken_for_ids(form, ids):
    marks = [0, 0, 1, 1] if form is list else np.array([0, 0, 1, 1], form)
    with pytest.raises(ValueError, match="give booleans"):
        nearkin.Index(np.eye(4), ids=ids).search(np.eye(4), 1, allow=marks)
    assert nearkin.Index(np.eye(2)).search([0, 1], 2, allow=[0, 1])[1].tolist() == [[1, 0]]


@pytest.mark.parametrize("form", [np.array, list, lambda rows: pd.DataFrame(rows, columns=["t"]), np.uint64])
def test_whole_numbers_are_never_rounded(form):
    with pytest.raises(ValueError, match=r"row 1.*too large to be measured exactly"):
        nearkin.Index(form([[2**53], [2**53 + 1]]))
    assert nearkin.Index(form([[2**53], [2**60]])).search(None, 1)[0][0] == 2**60 - 2**53


def test_the_command_line_keeps_a_collection(command, tmp_path):
    def table(*arguments):
        return pd.read_csv(io.StringIO(command(*arguments)), dtype=str)

    def ids(*arguments):
        return "".join(table("search", saved, *arguments)["id"])

    saved, query = tmp_path / "papers.nk", tmp_path / "query.csv"
    PAPERS.to_csv(tmp_path / "papers.csv", index=False)
    query.write_text("x\n0\n")
    command("index", tmp_path / "papers.csv", "--id", "doi", "--attributes", ",".join(NAMES), "-o", saved)
    assert nearkin.load(saved).info["attributes"] == from_columns().info["attributes"]
    assert ids(query, "--where", "year >= 2020", "--where", "open=true") == "cd"
    assert ids(query, "--where", 'tenant="b,c",nobody') == ids(query, "--where", "seen=2024-02-01T12:30:07") == "b"
    assert ids("--like", "c", "-k", 2) == "bd"
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        ids(query, "--where", "year=recent")
    assert 'attribute "year": "recent" is not a number' in refusal.value.stderr

    (tmp_path / "new.csv").write_text("year,doi,x,tenant,seen,open\n2030,a,3.4,007,,false\n2031,5,9,7,,true\n")
    report = json.loads(command("add", saved, tmp_path / "new.csv", "--upsert", "--json"))
    assert report == {"added_rows": 2, "replaced_rows": 1, "rows": 5}
    assert ids(query, "--where", "tenant=007") == "a"
    assert table("duplicates", saved, "--radius", 1).to_numpy().tolist() == [
        ["0", "b"],
        ["0", "c"],
        ["1", "d"],
        ["1", "a"],
    ]
    assert table("duplicates", tmp_path / "papers.csv", "--id", "doi", "--columns", "x", "--radius", 1).size == 6

    (tmp_path / "gone.txt").write_text("b\n5\n")
    command("remove", saved, "--ids", tmp_path / "gone.txt")
    command("remove", saved, "d")
    command("remove", saved, "--where", "year>2025")
    assert ids(query) == "c"
    assert b"007" not in saved.read_bytes()[-2000:]


@pytest.mark.parametrize("source", ["batches", "frames", "mapped", "npy", "parts"])
def test_a_compact_index_is_built_from_pieces(source, tmp_path, monkeypatch):
    monkeypatch.setattr("nearkin._index._SLICE_VALUES", 20_000)
    rows = np.random.default_rng(0).normal(size=(3000, 32)).astype(np.float32)
    np.save(tmp_path / "rows.npy", rows)
    frame = pd.DataFrame({"id": np.arange(3000), "vector": list(rows), "tenant": np.arange(3000) // 1000})
    frames = [frame[start : start + 1000] for start in (0, 1000, 2000)]
    (tmp_path / "parts").mkdir()
    for number, part in enumerate(frames):
        part.to_parquet(tmp_path / f"parts/part-{number}.parquet", index=False)
    named, given = {"id": "id", "attributes": ["tenant"]}, {"attributes": frame[["tenant"]]}
    X, options = {
        "batches": (iter(np.split(rows, [0, 7, 2000])), given),
        "frames": (iter(frames), named),
        "mapped": (np.load(tmp_path / "rows.npy", mmap_mode="r"), given),
        "npy": (tmp_path / "rows.npy", given),
        "parts": (tmp_path / "parts", named),
    }[source]
    index = nearkin.Index(X, "cosine", recall=0.9, compact=True, **options)
    assert index.info["bytes"] < rows.nbytes / 2
    assert_array_equal(index.get(range(3000)), rows)
    assert index.search(rows[[5, 2005]], 1, where={"tenant": [0, 2]})[1].tolist() == [[5], [2005]]


def test_a_bad_value_in_a_later_batch_is_named_by_its_row():
    with pytest.raises(ValueError, match="row 3, column 1"):
        nearkin.Index(iter([np.ones((2, 2)), [[1, 2], [3, np.nan]]]))


def test_attributes_come_as_a_dict_for_each_row_and_go_in_the_shape_of_a_result():
    index = nearkin.Index(np.eye(3), ids=list("abc"), attributes=[{"year": 1}, {"year": 2, "tag": "x"}, {"year": 3}])
    ids = index.search(np.eye(3)[1:], 2)[1]
    assert {name: values.tolist() for name, values in index.attributes(ids).items()} == {
        "year": [[2, 1], [3, 1]],
        "tag": [["x", None], [None, None]],
    }
    assert index.get(ids).tolist() == np.eye(3)[[[1, 0], [2, 0]]].tolist()
