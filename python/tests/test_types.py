"""A type means the same in every file and every frame."""

import datetime
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tables import TARGETS, durations

import nearkin

ROWS = 40
SAVED = Path(__file__).parent / "saved"


def every_type(nulls):
    random = np.random.default_rng(0)

    def column(value, kind):
        numbers = random.integers(0, 6, ROWS).tolist()
        return pa.array([None if nulls and row % 7 == 3 else value(n) for row, n in enumerate(numbers)], kind)

    def moment(n):
        return datetime.datetime(1969, 12, 28, 23, 5, 7, tzinfo=datetime.UTC) + datetime.timedelta(days=n)

    def word(n):
        return f"a rather long wörd {n}"

    integers = [pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()]
    decimals = [pa.decimal32(7, 2), pa.decimal64(12, 2), pa.decimal128(30, 2), pa.decimal256(60, 30)]
    lists = [pa.list_(pa.float32()), pa.large_list(pa.float64()), pa.list_(pa.float32(), 2), pa.list_(pa.int8())]
    kinds = [
        (lambda n: n > 2, [pa.bool_()]),
        (lambda n: 20 * n, integers),
        (lambda n: n / 4, [pa.float16(), pa.float32(), pa.float64()]),
        (lambda n: Decimal(n * 1237 - 2001) / 100, decimals),
        (lambda n: moment(n).date(), [pa.date32(), pa.date64()]),
        (moment, [pa.timestamp(unit, zone) for unit in ("s", "ms", "us", "ns") for zone in (None, "Asia/Tokyo")]),
        (lambda n: datetime.time(3 * n, 1, 2), [pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")]),
        (lambda n: datetime.timedelta(days=50 * n - 60, seconds=n), [pa.duration(u) for u in ("s", "ms", "us", "ns")]),
        (word, [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())]),
        (lambda n: bytes([255, n]), [pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(2)]),
        (lambda n: [n, 3 - n], [*lists, pa.list_view(pa.float64())]),
        (lambda n: {"age": n, "town": word(n)}, [pa.struct({"age": pa.int64(), "town": pa.string()})]),
        (lambda n: [word(n)], [pa.list_(pa.string())]),
        (lambda n: [("key", n)], [pa.map_(pa.string(), pa.int64())]),
        (lambda n: None, [pa.null()]),
    ]
    columns = {str(kind): column(value, kind) for value, some in kinds for kind in some}
    return pa.table({**columns, "y": random.normal(size=ROWS)})


def every_form(table, folder):
    pq.write_table(table, folder / "t.parquet", row_group_size=17)
    pq.write_table(table, folder / "brotli.parquet", compression="brotli")
    for name, writer in [("t.feather", pa.ipc.new_file), ("t.arrows", pa.ipc.new_stream)]:
        with writer(folder / name, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as file:
            file.write_table(table, max_chunksize=17)
    # polars has neither of these types.
    plainer = {"decimal256(60, 30)": pa.decimal128(38, 30), "list_view<item: double>": pa.list_(pa.float64())}
    polars = pl.DataFrame(
        {
            name: pa.array(table[name].to_pylist(), plainer[name]) if name in plainer else table[name]
            for name in table.column_names
        }
    )
    polars.write_ipc(folder / "polars.arrow")
    polars.write_parquet(folder / "polars.parquet")
    frames = {"pandas": table.to_pandas(), "pandas on Arrow": table.to_pandas(types_mapper=pd.ArrowDtype)}
    return {"arrow": table, "polars": polars, **frames, **{path.name: path for path in folder.iterdir()}}


@pytest.mark.filterwarnings("ignore:.*neither one value")
@pytest.mark.parametrize("nulls", [False, True])
def test_every_type_gives_one_model_in_every_form(tmp_path, nulls):
    table = every_type(nulls)
    forms = every_form(table, tmp_path)
    first = nearkin.fit(table, target="y", plain=True, k=3)
    left_out = [column["name"][:4] for column in first.summary["columns"] if column["role"] in ("dropped", "constant")]
    assert left_out == ["list", "map<", "null"]
    distances = [[neighbor["distance"] for neighbor in row["neighbors"]] for row in first.explain(table)]
    for name, data in forms.items():
        model = nearkin.fit(data, target="y", plain=True, k=3)
        assert model.summary["columns"] == first.summary["columns"], name
        assert model.summary == first.summary, name
        for explained in (model.explain(table), first.explain(data)):
            assert [[neighbor["distance"] for neighbor in row["neighbors"]] for row in explained] == distances, name


FORMS = ["ns", "us", "ms", "arrow", "pandas", "pandas.csv", "pandas.xlsx", "typed.xlsx"]


@pytest.mark.parametrize("trained", FORMS)
def test_durations_and_times_mean_the_same_in_every_unit(tmp_path, trained):
    model = nearkin.fit(durations(trained, tmp_path), target="y", plain=True, k=1)
    # pandas writes a duration to a workbook as a plain number, so a model of that knows nothing of durations as text.
    for form in [form for form in FORMS if (trained, form) != ("pandas.xlsx", "pandas.csv")]:
        assert model.predict(durations(form, tmp_path)).tolist() == TARGETS, form


@pytest.mark.parametrize("form", ["ns", "ms", "typed.xlsx", "pandas", "arrow"])
def test_a_model_of_format_1_keeps_its_units(tmp_path, form):
    model = nearkin.load(SAVED / f"durations-{form.removeprefix('typed.')}.nk")
    assert model.predict(durations(form, tmp_path)).tolist() == TARGETS


def roles(model):
    return {column["name"]: column["role"] for column in model.summary["columns"]}


def test_parquet_keeps_dotted_names_and_wide_decimals_and_old_dates(tmp_path):
    wide = pa.array([Decimal(f"{sign}1{'0' * 50}.5") for sign in "+-"], pa.decimal256(60, 1))
    old = pa.array([datetime.datetime(1500, 1, 1), datetime.datetime(2500, 1, 1)])
    table = pa.table({"mailing.list.size": [3, 9], "wide": wide, "old": old, "y": ["a", "b"]})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    columns = nearkin.fit(tmp_path / "t.parquet", target="y", plain=True, k=1).summary["columns"]
    assert columns[0]["name"] == "mailing.list.size"
    assert [one["reason"] for one in columns[:3]] == [
        "from 3 to 9",
        "from -1e50 to 1e50",
        "from 1500-01-01 to 2500-01-01",
    ]


@pytest.mark.parametrize("index", [pd.Index([70, 10, 40], name="patient"), pd.RangeIndex(70, 55, -5, name="patient")])
def test_a_named_pandas_index_is_the_id(tmp_path, index):
    frame = pd.DataFrame({"x": [1.0, 2, 4], "same": 1, "y": list("aab")}, index=index)
    frame.to_parquet(tmp_path / "t.parquet")
    for data in (frame, pa.table(frame), tmp_path / "t.parquet"):
        model = nearkin.fit(data, target="y", plain=True, k=1)
        assert roles(model) == {"x": "number", "same": "constant", "y": "target", "patient": "id"}
        assert model.explain({"x": 2.1})[0]["neighbors"][0]["id"] == index[1]
        assert model.predict(np.array([[3.9, 1]])).tolist() == ["b"]
    assert nearkin.fit(frame.to_numpy()[:, :2].astype(float), frame.y, plain=True, k=1).predict(
        frame[["x", "same"]]
    ).tolist() == list("aab")


AWKWARD = {
    "ragged": [[1.0], [1.0, 2.0], [3.0]],
    "dicts": [{"a": [1]}, {"a": [1, 2]}, None],
    "hashes": np.array([2**64 - 1, 2**63, 5], np.uint64),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_a_column_that_is_not_used_cannot_fail(tmp_path, name):
    plain = pd.DataFrame({"x": [1.0, 2, 4], "y": list("aab")})
    frame = plain.assign(**{name: AWKWARD[name]})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_feather(tmp_path / "t.feather")
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    model = nearkin.fit(plain, target="y", plain=True, k=1)
    for data in (frame, pl.from_pandas(frame), *tmp_path.iterdir()):
        assert model.predict(data).tolist() == list("aab")
        for options in ({"drop": [name]}, {"columns": ["x"]}):
            assert nearkin.fit(data, target="y", plain=True, k=1, **options).predict(data).tolist() == list("aab")
        if name == "ragged":
            with pytest.raises(ValueError, match=r'column "ragged".* has 2 numbers, where earlier ones have 1; drop='):
                nearkin.fit(data, target="y")


def test_nulls_in_arrow_backed_frames_sparse_dummies_and_missing_vectors(tmp_path):
    (tmp_path / "t.csv").write_text("ok,day,y\ntrue,2024-01-01,a\n,,b\nfalse,2024-03-01,c\n")
    backed = pd.read_csv(tmp_path / "t.csv", dtype_backend="pyarrow", engine="pyarrow")
    dummies = pd.get_dummies(pd.Series(list("pqr")), sparse=True).assign(y=list("abc"))
    vectors = pd.DataFrame({"v": [np.zeros(2), None, np.ones(2)], "y": list("abc")})
    for frame in (backed, dummies, vectors):
        assert nearkin.fit(frame, target="y", plain=True, k=1).predict(frame).tolist() == list("abc")
    assert roles(nearkin.fit(backed, target="y", plain=True, k=1)) == {"ok": "category", "day": "date", "y": "target"}
    assert nearkin.fit(vectors, target="y", plain=True, k=1).predict(vectors[1:2]).tolist() == ["b"]


def test_pandas_needs_no_pyarrow():
    program = """
import sys
sys.modules["pyarrow"] = None
import nearkin
assert "pandas" not in sys.modules
import pandas as pd
frame = pd.DataFrame({"kind": ["p", "q"], "wait": pd.to_timedelta([1, 2], "h"), "y": ["a", "b"]})
assert nearkin.fit(frame, target="y", plain=True, k=1).predict(frame).tolist() == ["a", "b"]
"""
    subprocess.run([sys.executable, "-c", program], check=True)
