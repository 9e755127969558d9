"""Files as people really have them."""

import os
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nearkin

EXACT = {"target": "y", "plain": True, "k": 1}


def write(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    "names", [("longitude", "latitude"), ("LNG", "Lat (deg)"), ("decimalLongitude", "north"), ("经度", "纬度")]
)
def test_latitude_and_longitude_are_found_by_name(tmp_path, command, names):
    header = ",".join(names)
    places = write(tmp_path, "places.csv", f"{header},y\n10,60,A\n14,57,B\n")
    query = write(tmp_path, "query.csv", f"{header}\n14,60\n")
    assert nearkin.fit(places, metric="haversine", **EXACT).predict(query).tolist() == ["A"]
    for index in (
        nearkin.Index(places, "haversine", id="y"),
        nearkin.Index(places, "haversine", id="y", columns=names),
    ):
        distances, ids = index.search(query, k=1)
        assert (distances.item(), ids.item()) == (pytest.approx(222.356, abs=5e-4), "A")
    of_matrix = nearkin.Index([[60.0, 10], [57, 14]], "haversine")
    assert of_matrix.search(pd.read_csv(query), k=1)[1].item() == 0
    np.save(tmp_path / "places.npy", [[60.0, 10], [57, 14]])
    command("index", tmp_path / "places.npy", "--metric", "haversine", "-o", tmp_path / "i.nk")
    assert ",0,222.35" in command("search", tmp_path / "i.nk", query, "-k", 1)


def test_other_columns_do_not_hide_the_coordinates():
    places = pd.DataFrame({"people": [5, 9], "lon": [10, 14], "lat": [60, 57], "y": ["A", "B"]})
    assert nearkin.fit(places, metric="haversine", **EXACT).predict({"lat": 60, "lon": 14}).tolist() == ["A"]
    unnamed = places.set_axis(["people", "second", "first", "y"], axis=1)
    model = nearkin.fit(unnamed, metric="haversine", columns=["first", "second"], **EXACT)
    assert model.predict({"first": 60, "second": 14}).tolist() == ["A"]


@pytest.mark.parametrize("cells", [("119.78-", "3.50-"), ("$119.78-", "3.50"), ("119,78 €-", "3,50- €")])
def test_a_minus_may_follow_its_number(cells):
    index = nearkin.Index(pd.DataFrame({"amount": [cells[0], *[cells[1]] * 7], "other": 0}))
    assert index.search([[-119.78, 0]], k=1)[0].item() == 0


@pytest.fixture
def sales():
    rows = np.random.default_rng(0).normal(size=24)
    return pd.DataFrame(
        {
            "x": rows,
            "y": rows * 2,
            "year": np.repeat([2023, 2024], 12),
            "shop": np.tile(np.repeat(["a/b", "c d"], 6), 2),
        }
    )


@pytest.mark.filterwarnings("ignore:.*as one table")
def test_parts_are_one_table(tmp_path, command, sales):
    sales.to_parquet(tmp_path / "hive", partition_cols=["year", "shop"], index=False)
    (tmp_path / "hive/_SUCCESS").touch()
    (tmp_path / "dask").mkdir()
    for part in range(12):
        sales[2 * part : 2 * part + 2].to_parquet(tmp_path / f"dask/part.{part}.parquet", index=False)
    sales[:0].to_parquet(tmp_path / "dask/part.12.parquet", index=False)
    sales[:9].to_csv(tmp_path / "a.csv", index=False)
    sales[9:].iloc[:, ::-1].to_csv(tmp_path / "b.csv", index=False, sep=";", decimal=",")
    whole = nearkin.fit(sales, **EXACT)
    lists = [sorted((tmp_path / "hive").rglob("*.parquet")), [str(tmp_path / "a.csv"), str(tmp_path / "b.csv")]]
    for data in (tmp_path / "hive", tmp_path / "dask", *lists):
        assert nearkin.fit(data, **EXACT).summary == whole.summary
        assert whole.predict(data).tolist() == sales.y.tolist()
    command("fit", tmp_path / "hive", "--target", "y", "--plain", "-k", 1, "-o", tmp_path / "m.nk")
    assert list(map(float, command("predict", tmp_path / "m.nk", tmp_path / "hive").split()[1:])) == sales.y.tolist()
    command("fit", *lists[1], "--target", "y", "--plain", "-k", 1, "-o", tmp_path / "m.nk")
    assert list(map(float, command("predict", tmp_path / "m.nk", *lists[1]).split()[1:])) == sales.y.tolist()
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        command("predict", tmp_path / "m.nk", tmp_path / "dask", "-o", tmp_path / "dask/part.3.parquet")
    assert "would replace an input" in refusal.value.stderr


def test_an_error_names_its_part(tmp_path):
    first = write(tmp_path, "a.csv", "x,y\n1.5,a\n2.5,b\n3.5,a\n")
    with pytest.raises(ValueError, match=r'b\.csv, line 3, column "x": "4o" is not a number'):
        nearkin.fit([first, write(tmp_path, "b.csv", "x,y\n7.5,a\n4o,b\n")], **EXACT)
    with pytest.raises(ValueError, match=r'b\.csv: has a column "z" that .*a\.csv lacks'):
        nearkin.fit([first, write(tmp_path, "b.csv", "z,y\n7,a\n")], **EXACT)


@pytest.mark.filterwarnings("ignore:.*below a title")
def test_merged_cells_and_formulas_without_values(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Our pets"], ["y", "x", "twice"], ["cat", 1, "=B3*2"], [None, 2, "=B4*2"], ["dog", 9, "=B5*2"]]:
        book.active.append(row)
    book.active.merge_cells("A1:C1")
    book.active.merge_cells("A3:A4")
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match='line 3, column "twice": the formula has no stored value'):
        nearkin.fit(tmp_path / "t.xlsx", **EXACT)
    assert nearkin.fit(tmp_path / "t.xlsx", drop="twice", **EXACT).summary["rows"] == 3


@pytest.mark.parametrize("name", ["id", "paper_id"])
@pytest.mark.parametrize("ids", [["12e3", "7", "15"], ["2101.00010", "2101.00011", "2102.1"]])
def test_ids_stay_as_they_are_written(tmp_path, name, ids):
    path = write(tmp_path, "t.csv", f"{name},x\n" + "".join(f"{one},{row}\n" for row, one in enumerate(ids)))
    assert nearkin.Index(path).search([[0]], k=3)[1].tolist() == [ids]


def test_vectors_that_were_cut_short_are_an_error(tmp_path):
    vectors = list(np.random.default_rng(0).normal(size=(3, 1536)))
    pd.DataFrame({"x": [1, 5, 2], "embedding": vectors}).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(ValueError, match='line 2, column "embedding": the vector was cut short'):
        nearkin.Index(tmp_path / "t.csv")
    assert len(nearkin.Index(tmp_path / "t.csv", drop=["embedding"])) == 3


def test_messages_name_options_as_python_does(tmp_path):
    with pytest.raises(ValueError, match=r'"--drop": .*pass decimal="comma" or decimal="point"'):
        nearkin.fit({"--drop": ["1,234", "2,345"], "y": ["a", "b"]}, **EXACT)
    summary = nearkin.fit({"x": [1, 2], "z": [3, 4], "y": ["a", "b"]}, drop="z", **EXACT).summary
    assert (summary["columns"][1]["reason"], summary["columns"][1]["flag"]) == ("given by drop=", "keep=")


def test_missing_applies_to_frames_and_matrices():
    rows = np.array([[-200.0, 1], [1, 1], [3, 5], [2, 9]])
    for data in (rows, pd.DataFrame(rows, columns=["a", "b"])):
        model = nearkin.fit(data, list("abcd"), plain=True, k=1, scale="none", missing=[-200])
        assert model.predict([[2.0, 1]]).tolist() == ["a"]


def test_whole_numbers_that_no_float_holds_are_refused_in_vectors(tmp_path):
    rows = np.array([[2**53 + 1, 0], [2**53, 0]])
    np.save(tmp_path / "t.npy", rows)
    pq.write_table(pa.table({"v": rows.tolist()}), tmp_path / "t.parquet")
    write(tmp_path, "t.jsonl", f'{{"v": {rows[0].tolist()}}}')
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=r"beyond 2\^53"):
            nearkin.Index(path)


def arrow_file(column):
    def write(path):
        table = pa.table({"x": column()})
        if path.suffix == ".parquet":
            return pq.write_table(table, path, compression="brotli", compression_level=1, row_group_size=1 << 26)
        with pa.ipc.new_file(path, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as file:
            file.write_table(table)

    return write


def one_vector_among_gaps():
    return pa.ListArray.from_arrays([0, *[100_000] * 100_000], np.zeros(100_000))


def repeated_text(length, rows):
    return lambda: pa.DictionaryArray.from_arrays(np.zeros(rows, np.int8), ["x" * length])


WIDE_HEADER = "@relation r\n" + "".join(f"@attribute a{number} numeric\n" for number in range(5000)) + "@data\n"
TOO_LARGE = {
    "nulls.arrow": (arrow_file(lambda: pa.Array.from_buffers(pa.null(), 2 * 10**9, [None])), "cells a byte"),
    "zeros.arrow": (arrow_file(lambda: np.zeros(9_000_000)), "400 times its size"),
    "cell.arrow": (arrow_file(repeated_text(17 << 20, 2)), "16 MiB"),
    "cell.parquet": (arrow_file(repeated_text(17 << 20, 2)), "16 MiB"),
    "gaps.arrow": (arrow_file(one_vector_among_gaps), "cells a byte"),
    "gaps.parquet": (arrow_file(one_vector_among_gaps), "cells a byte"),
    # These are within the limits, as long as the text is not copied for each row.
    "shared.arrow": (arrow_file(repeated_text(1 << 20, 100_000)), "no column of numbers"),
    "shared.parquet": (arrow_file(repeated_text(1 << 16, 50_000)), "no column of numbers"),
    "sparse.arff": (lambda path: path.write_text(WIDE_HEADER + "{}\n" * 10**6), "10 a byte"),
    "sparse.svm": (lambda path: path.write_text("1 250000:1\n" * 10**5), "10 a byte"),
    "line.vec": (lambda path: path.write_text("word" + " 1" * (33 << 20)), "64 MiB"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not cap the address space")
@pytest.mark.parametrize("name", TOO_LARGE)
def test_the_limits_hold_with_little_memory_and_time(tmp_path, name):
    write, words = TOO_LARGE[name]
    write(tmp_path / name)
    capped = f'ulimit -v 1500000 -t 20; exec "$0" -m nearkin index {name} -o t.nk --threads 2'
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(["bash", "-c", capped, sys.executable], cwd=tmp_path, env=environment, capture_output=True)
    assert (done.returncode, words in done.stderr.decode()) == (1, True), done.stderr
