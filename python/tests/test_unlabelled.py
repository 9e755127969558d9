"""`nearkin.impute` and `nearkin.outliers`."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearkin


def whole_table(rows=400):
    random = np.random.default_rng(0)
    x, kind = random.uniform(-3, 3, rows), random.choice(["ant", "bee", "cat"], rows)
    wave = np.sin(2 * x) + 2 * (kind == "bee") + 4 * (kind == "cat")
    return pd.DataFrame({"x": x, "noise": random.normal(size=rows) * 1e4, "wave": wave, "kind": kind})


def with_gaps(table):
    turn = np.arange(len(table)) % 10
    return table.assign(wave=table["wave"].mask(turn == 1), kind=table["kind"].mask(turn == 2))


WHOLE = whole_table()
GAPPED = with_gaps(WHOLE)


def test_each_column_is_filled_under_its_own_distance():
    filled, errors = nearkin.impute(GAPPED, return_errors=True)
    pd.testing.assert_frame_equal(filled.mask(GAPPED.isna()), GAPPED)
    assert np.sqrt(np.mean((filled["wave"] - WHOLE["wave"])[1::10] ** 2)) < 0.1
    assert (filled["kind"] == WHOLE["kind"])[2::10].mean() >= 0.95
    assert [(name, found["filled"], found["measure"]) for name, found in errors.items()] == [
        ("wave", 40, "rmse"),
        ("kind", 40, "error_rate"),
    ]
    pd.testing.assert_frame_equal(nearkin.impute(GAPPED, threads=1), filled, check_exact=True)


@pytest.mark.parametrize(("rows", "columns"), [(1500, 3), (250, 90)])
def test_the_expected_error_is_the_one_that_comes_true(rows, columns):
    random = np.random.default_rng(0)
    whole = random.normal(size=(rows, columns))
    whole[:, 0] = whole[:, -1] + 0.5 * whole[:, 0]
    gapped = whole.copy()
    gapped[::3, :2] = np.nan
    filled, errors = nearkin.impute(gapped, return_errors=True)
    true = np.sqrt(np.mean((filled - whole)[::3, :2] ** 2, axis=0))
    assert_allclose([found["error"] for found in errors.values()], true, rtol=0.3)
    assert (true < [0.65, 1.15]).all()


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.set_axis(frame.index[::-1] // 2).astype({"kind": "category", "wave": "Float32"}),
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).cast({"kind": pl.Categorical, "wave": pl.Float32}),
        pa.Table.from_pandas,
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_numpy(),
        lambda frame: frame.to_numpy().tolist(),
        lambda frame: frame.to_records(index=False),
    ],
)
def test_the_same_kind_of_table_comes_back(convert):
    given = convert(GAPPED[:100])
    before, filled = repr(given), nearkin.impute(given)
    assert type(filled) is type(given)
    assert repr(given) == before
    assert repr(getattr(filled, "dtypes", None)) == repr(getattr(given, "dtypes", None))
    frame = filled.to_pandas() if hasattr(filled, "to_pandas") else pd.DataFrame(filled)
    expected = nearkin.impute(GAPPED[:100])
    assert_allclose(frame.iloc[:, 2].astype(float), expected["wave"], atol=0.15)
    assert (frame.iloc[:, 3].to_numpy() == expected["kind"]).mean() > 0.97


def test_new_cells_have_the_type_and_spelling_of_their_column():
    x = np.arange(40) % 13
    frame = pd.DataFrame(
        {
            "x": x,
            "count": pd.array(x // 2, "Int8"),
            "flag": pd.array(x > 6, "boolean"),
            "price": [Decimal(int(value)) / 4 for value in x],
            "length": [f"{value},5 mm" for value in x],
        }
    )
    gapped = frame.copy()
    gapped.iloc[3, 1:] = None
    filled = nearkin.impute(gapped)
    assert filled.dtypes.equals(frame.dtypes)
    assert filled.iloc[3, :3].tolist() == [3, 1, False]
    assert abs(filled["price"][3] - Decimal("0.75")) < Decimal("0.05")
    assert filled["length"][3].startswith("3,")
    assert filled["length"][3].endswith(" mm")


def test_records_durations_and_the_index_stay_as_they_are():
    table = GAPPED[:60].set_axis(pd.Index([f"row {n}" for n in range(60)], name="key"))
    table.insert(0, "nested", [{"a": n % 7, "b": None if n == 4 else n % 5} for n in range(60)])
    table["wait"] = pd.to_timedelta(table["wave"], "s")
    with pytest.warns(UserWarning, match='"(nested.b|wait)": is not filled'):
        filled = nearkin.impute(table)
    pd.testing.assert_frame_equal(filled.mask(table.isna()), table)
    assert filled.isna().any().to_dict() == dict.fromkeys(table, False) | {"wait": True}


def test_a_file_comes_back_as_columns():
    filled = pd.DataFrame(nearkin.impute("examples/penguins.csv"))
    given = pd.read_csv("examples/penguins.csv")
    assert filled.notna().all(axis=None)
    assert (given.isna() | (filled == given)).all(axis=None)


def test_columns_that_cannot_be_filled_are_named():
    with pytest.warns(UserWarning, match='column "empty": is not filled: it has no value'):
        assert nearkin.impute(GAPPED[:50].assign(empty=np.nan))["empty"].isna().all()
    assert nearkin.impute(np.array([[1, np.nan], [np.nan, 2], [np.nan, np.nan]])).tolist() == [[1, 2]] * 3
    for call in (nearkin.impute, nearkin.outliers):
        with pytest.raises(ValueError, match="no column has a value"):
            call({"a": [None] * 5, "b": [np.nan] * 5})
        with pytest.raises(ValueError, match="no column is left"):
            call({"a": [1, 2, 3]}, drop="a")


def test_odd_rows_score_highest_and_name_their_columns():
    table = GAPPED.copy()
    table.loc[5, "noise"], table.loc[11, "x"] = 9e4, 15
    scores, columns = nearkin.outliers(table, return_columns=True)
    assert set(np.argsort(scores)[-2:]) == {5, 11}
    assert (columns[5], columns[11]) == (["noise"], ["x"])
    assert scores.mean() == pytest.approx(1)
    assert_allclose(nearkin.outliers(table.assign(x=table["x"] * 1e6 + 1e9)), scores, rtol=1e-6)
    assert_array_equal(nearkin.outliers(table, threads=1), scores)
    assert_allclose(nearkin.outliers(table.reindex(range(-9, len(table)))), [*[0] * 9, *scores])


def test_duplicates_do_not_blow_scores_up():
    table = pd.concat([WHOLE, WHOLE.iloc[[0] * 3000]])
    assert nearkin.outliers(table).max() < 2 * nearkin.outliers(WHOLE).max()
    assert nearkin.outliers(np.ones((30, 2))).tolist() == [0] * 30
