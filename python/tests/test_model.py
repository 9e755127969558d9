"""`nearkin.fit` and `Model`, on every form of data, and beside the command line."""

import datetime
import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_wine

import nearkin
from nearkin.neighbors import KNeighborsClassifier

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
FRAME = pd.read_csv(PENGUINS)
X, Y = load_wine(return_X_y=True)


@pytest.fixture(scope="module")
def model():
    return nearkin.fit(PENGUINS, target="species")


def test_the_main_job(model):
    assert model.classes.tolist() == ["Adelie", "Chinstrap", "Gentoo"]
    assert model.summary["estimate"]["accuracy"] > 0.97
    assert model.evaluate(FRAME)["accuracy"] == np.mean(model.predict(FRAME) == FRAME["species"]) > 0.97
    assert_allclose(model.predict_proba(FRAME).sum(axis=1), 1)
    (explanation,) = model.explain(FRAME[:1])
    assert explanation["prediction"] == "Adelie"
    assert sum(neighbor["share"] for neighbor in explanation["neighbors"]) == pytest.approx(1)
    assert model.predict_set(FRAME[:1], 0.99)[0][0] == "Adelie"
    assert model.is_far(FRAME[:2].assign(bill_length_mm=[39, 900])).tolist() == [False, True]
    assert "'species' from 344 rows" in repr(model)


FORMS = {
    "pandas": lambda: FRAME,
    "nullable": FRAME.convert_dtypes,
    "arrow-backed": lambda: FRAME.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda: FRAME.astype({"species": "category", "sex": "category"}),
    "objects": lambda: FRAME.astype(object),
    "all text": lambda: pd.read_csv(PENGUINS, dtype=str),
    "polars": lambda: pl.read_csv(PENGUINS, null_values="NA"),
    "lazy polars": lambda: pl.scan_csv(PENGUINS, null_values="NA").cast({"island": pl.Categorical}),
    "arrow": lambda: pa.Table.from_pandas(FRAME),
    "columns": lambda: FRAME.to_dict("list"),
    "records": lambda: FRAME.to_dict("records"),
    "structured": lambda: FRAME.to_records(index=False),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_a_table_equals_its_file(model, form):
    expected = model.predict_proba(PENGUINS)
    assert_array_equal(model.predict_proba(form()), expected)
    assert_array_equal(nearkin.fit(form(), target="species").predict_proba(PENGUINS), expected)


def test_one_row_in_any_form(model):
    row, expected = FRAME.iloc[200], model.predict_proba(FRAME[200:201])
    for form in row, row.to_dict(), row.iloc[::-1], row.tolist(), [row.drop("species").tolist()]:
        assert_array_equal(model.predict_proba(form), expected)


def test_a_plain_fit_of_a_matrix_is_the_textbook_method():
    model = nearkin.fit(X, Y, plain=True, k=np.int64(5), scale="none")
    expected = KNeighborsClassifier().fit(X, Y).predict_proba(X + 1)
    for queries in X + 1, np.asfortranarray(X + 1), (X + 1).tolist(), pd.DataFrame(X + 1):
        assert_allclose(model.predict_proba(queries), expected)
    assert model.evaluate(X, Y)["rows"] == len(X)


@pytest.mark.parametrize(
    "labels", [[False, True], [3, 10], [2**60, 2**60 + 1], [0.5, 1.5], ["007", "7"], ["1", "2"], [" a", "b "]], ids=str
)
@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series, lambda labels: np.array(labels)[:, None]])
def test_labels_keep_their_type_and_spelling(labels, form):
    model = nearkin.fit([[0], [1], [8], [9]], form([labels[0]] * 2 + [labels[1]] * 2), k=1, task="classify")
    for copy in model, pickle.loads(pickle.dumps(model)):
        predicted = copy.predict([[0], [9]]).tolist()
        assert (predicted, type(predicted[0])) == (labels, type(labels[0]))


def test_a_target_that_is_still_in_the_frame_is_not_a_feature(model):
    assert_array_equal(nearkin.fit(FRAME, FRAME["species"]).predict_proba(FRAME), model.predict_proba(FRAME))


def test_regression_with_intervals():
    model = nearkin.fit(FRAME.dropna(), target="body_mass_g", plain=True)
    (low, high), predicted = model.predict_interval(FRAME).T, model.predict(FRAME)
    assert model.classes is None
    assert ((low < predicted) & (predicted < high)).all()


def test_dates_and_vectors_in_every_library():
    days = [datetime.datetime(2024, 1, 1, 12) + datetime.timedelta(days=9 * day) for day in range(30)]
    columns = {"day": days, "vector": X[:30, :3].tolist(), "y": X[:30, 4].tolist()}
    options = {"target": "y", "task": "regress", "plain": True, "k": 3, "weights": "gaussian"}
    model = nearkin.fit(columns, **options)
    assert [column["role"] for column in model.summary["columns"]][:2] == ["date", "vector"]
    in_tokyo = pd.DataFrame(columns).assign(day=lambda f: f["day"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    for frame in pd.DataFrame(columns), in_tokyo, pl.DataFrame(columns):
        assert_allclose(model.predict(frame), model.predict(columns))


def test_a_model_owns_its_rows_and_takes_more():
    rows = X[Y < 2].copy()
    model = nearkin.fit(rows, Y[Y < 2], plain=True, k=1)
    rows[:] = 0
    model.add(X[Y == 2], Y[Y == 2])
    assert_array_equal(model.predict(X), Y)


def test_validation_rows_and_reading_options(tmp_path):
    FRAME.fillna({"body_mass_g": -999}).to_csv(
        tmp_path / "odd.csv", sep=";", decimal=",", index=False, encoding="utf-16"
    )
    model = nearkin.fit(tmp_path / "odd.csv", target="species", plain=True, missing="-999,0", validation=FRAME[::3])
    expected = nearkin.fit(FRAME, target="species", plain=True, validation=FRAME[::3])
    assert_array_equal(model.predict_proba(FRAME), expected.predict_proba(FRAME))


def test_an_unknown_category_is_a_warning(model):
    with pytest.warns(UserWarning, match="island"):
        model.predict(FRAME[:1].assign(island="Atlantis"))


def test_files_move_between_python_and_the_command_line(model, command, tmp_path):
    model.save(tmp_path / "python.nk")
    predicted = pd.read_csv(io.StringIO(command("predict", tmp_path / "python.nk", PENGUINS)))
    assert_array_equal(predicted["prediction"], model.predict(FRAME))
    summary = json.loads(command("fit", PENGUINS, "--target", "species", "-o", tmp_path / "command.nk", "--json"))
    loaded = nearkin.load(tmp_path / "command.nk")
    assert summary["estimate"] == loaded.summary["estimate"] == model.summary["estimate"]
    assert_array_equal(loaded.predict_proba(FRAME), model.predict_proba(FRAME))


def test_the_command_reports_wrong_usage_and_starts_without_numpy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "nearkin", "--what"], capture_output=True, text=True
    )
    assert result.returncode == 2
    assert "numpy" not in result.stderr


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nearkin.fit(FRAME), TypeError, "target="),
        (lambda: nearkin.fit(FRAME, "species"), TypeError, "target='species'"),
        (lambda: nearkin.fit(FRAME, target="kind"), ValueError, 'no column "kind"'),
        (lambda: nearkin.fit(FRAME, target="species", n_neighbors=3), TypeError, "no option 'n_neighbors'"),
        (lambda: nearkin.fit(FRAME, target="species", sheet="a"), TypeError, "file"),
        (lambda: nearkin.fit(FRAME, target="species", scale="big"), ValueError, "zscore"),
        (lambda: nearkin.fit(X, Y[:5]), ValueError, "5 rows"),
        (lambda: nearkin.fit(X, X), ValueError, "one column"),
        (lambda: nearkin.fit(X, Y, k=0), ValueError, "at least 1"),
        (lambda: nearkin.fit(X * np.inf, Y), ValueError, "inf"),
        (lambda: nearkin.fit(sparse.csr_array(X), Y), TypeError, "nearkin.neighbors"),
        (lambda: nearkin.fit({"a": [1j, 2j], "b": np.array([1j, 2j])}, target="a"), ValueError, 'column "b"'),
        (lambda: nearkin.fit("no such file.csv", target="a"), FileNotFoundError, "no such file.csv"),
        (lambda: nearkin.fit(X, Y, plain=True).predict(X[:, :3]), ValueError, "3"),
    ],
)
def test_bad_input_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_loaded_model_is_the_same_before_and_after_prepare(model):
    fresh, prepared, grown = (pickle.loads(pickle.dumps(model)) for _ in range(3))
    assert pickle.dumps(fresh) == pickle.dumps(model)
    prepared.prepare()
    assert fresh.explain(FRAME[:9]) == prepared.explain(FRAME[:9]) == model.explain(FRAME[:9])
    grown.add(FRAME[:3])
    prepared.add(FRAME[:3])
    assert_array_equal(grown.predict_proba(FRAME), prepared.predict_proba(FRAME))


def test_a_dropped_column_is_not_converted():
    class Unreadable:
        def __str__(self):
            raise RuntimeError("this cell was read")

    table = FRAME.assign(junk=[Unreadable() for _ in range(len(FRAME))], note="\ud800".encode(errors="surrogatepass"))
    model = nearkin.fit(table, target="species", plain=True, drop=["junk", "note"], validation=table[:20])
    assert_array_equal(model.transform(FRAME), nearkin.fit(FRAME, target="species", plain=True).transform(FRAME))


@pytest.mark.parametrize("form", [pd.DataFrame, pa.table])
@pytest.mark.parametrize("roles", [{}, {"drop": "year"}, {"columns": ["bill_length_mm", "sex"]}])
@pytest.mark.parametrize("option", ["sample_weight", "group"])
def test_a_column_that_an_option_needs_is_read_and_says_so(form, roles, option):
    model = nearkin.fit(form(FRAME), target="species", plain=True, k=3, **roles, **{option: "year"})
    assert model.summary["columns"][-1]["reason"] == f"given by {option}="


def test_a_class_too_rare_to_be_predicted_is_a_warning_that_names_the_remedy():
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 2))
    y = random.random(1500) < 0.1 * (X[:, 0] > 0.5)
    with pytest.warns(UserWarning, match='so rare .* class_weight="balanced"'):
        nearkin.fit(X, y)
    balanced = nearkin.fit(X, y, class_weight="balanced")
    assert not balanced.summary["warnings"]
    assert balanced.predict(X[y]).mean() > 0.8
