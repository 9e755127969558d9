import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import nearkin

ROWS = np.random.default_rng(0).integers(0, 100, (60, 6))


@pytest.mark.parametrize(
    ("metric", "scipy_name", "options"),
    [
        ("euclidean", "euclidean", {}),
        ("manhattan", "cityblock", {}),
        ("chebyshev", "chebyshev", {}),
        ("minkowski", "minkowski", {"p": 3}),
        ("cosine", "cosine", {}),
        ("hamming", "hamming", {}),
    ],
)
def test_distances_are_scipys(metric, scipy_name, options):
    queries = ROWS[:7] + np.eye(7, 6)
    expected = cdist(queries, ROWS, scipy_name, **options)
    distances, ids = nearkin.Index(ROWS, metric, **options).search(queries, k=4)
    assert_allclose(distances, np.sort(expected)[:, :4], atol=1e-14)
    assert_allclose(distances, np.take_along_axis(expected, ids, axis=1), atol=1e-14)


def misaligned(rows):
    array = np.ndarray(rows.shape, np.float64, bytearray(rows.size * 8 + 1), offset=1)
    array[:] = rows
    return array


FORMS = {
    **{
        name: lambda rows, name=name: rows.astype(name)
        for name in ("u1", "i1", "u2", "i8", "f2", "f4", ">f8", "g", "O")
    },
    "fortran": lambda rows: np.asfortranarray(rows, np.float32),
    "strided": lambda rows: np.repeat(rows.astype(float), 2, axis=1)[:, ::2],
    "reversed": lambda rows: rows[::-1].astype(float)[::-1],
    "misaligned": misaligned,
    "list": np.ndarray.tolist,
    "pandas": pd.DataFrame,
    "nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "polars": pl.DataFrame,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_matrix_gives_one_result(form):
    expected = nearkin.Index(ROWS.astype(float)).search(ROWS[:9].astype(float), k=3)
    assert_array_equal(nearkin.Index(form(ROWS)).search(form(ROWS[:9]), k=3), expected)


def test_a_row_leaves_itself_out_by_position():
    distances, ids = nearkin.Index([[4], [4], [4], [4], [9]]).search(None, k=2)
    assert ids.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]
    assert distances[:, 0].tolist() == [0, 0, 0, 0, 5]


def test_a_vector_is_one_query_and_no_queries_give_no_rows():
    index = nearkin.Index(ROWS)
    assert index.search(ROWS[3], k=1)[1].tolist() == [[3]]
    assert index.search(ROWS[:0], k=2)[1].shape == (0, 2)


def test_within_includes_the_boundary():
    distances, ids = nearkin.Index([[0], [3], [1]], ids=["a", "b", "c"]).within([[0], [9]], 1)
    assert [part.tolist() for part in distances] == [[0, 1], []]
    assert [part.tolist() for part in ids] == [["a", "c"], []]
    assert (len(ids), ids[-2].tolist(), len(ids[1:]), ids.offsets.tolist()) == (2, ["a", "c"], 1, [0, 2, 2])
    assert np.concatenate(distances).tolist() == distances.values.tolist() == [0, 1]


@pytest.mark.parametrize("ids", [None, range(100, 160), [f"row {number}" for number in range(60)]])
def test_files_and_pickles_keep_everything(tmp_path, ids):
    index = nearkin.Index(ROWS, "cosine", ids=ids)
    index.save(tmp_path / "index.nk")
    for copy in nearkin.load(tmp_path / "index.nk"), pickle.loads(pickle.dumps(index)):
        assert repr(copy) == "<nearkin.Index of 60 rows and 6 columns, cosine>"
        for found, expected in zip(copy.search(ROWS[:5]), index.search(ROWS[:5]), strict=True):
            assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nearkin.Index([[1, 2], [3, np.nan]]), ValueError, "row 1, column 1"),
        (lambda: nearkin.Index(np.ma.masked_equal([[1, 2]], 2)), ValueError, "row 0, column 1"),
        (lambda: nearkin.Index(ROWS).search(np.full(6, np.inf)), ValueError, "row 0, column 0"),
        (lambda: nearkin.Index(ROWS[:3]).search(ROWS, k=5), ValueError, "5.* 3 "),
        (lambda: nearkin.Index(ROWS).search(ROWS, k=-1), ValueError, "at least 1"),
        (lambda: nearkin.Index(ROWS).search(ROWS, k=2.5), TypeError, "integer"),
        (lambda: nearkin.Index(ROWS).search(ROWS[:, :2]), ValueError, "2 columns"),
        (lambda: nearkin.Index(ROWS[0]), ValueError, "two dimensions"),
        (lambda: nearkin.Index(ROWS[:, :0]), ValueError, "column"),
        (lambda: nearkin.Index(ROWS * 1j), TypeError, "real numbers"),
        (lambda: nearkin.Index([["a"]]), TypeError, "real numbers"),
        (lambda: nearkin.Index(sparse.eye(3)), TypeError, "nearkin.neighbors"),
        (lambda: nearkin.Index(ROWS, "nearest"), ValueError, "unknown metric"),
        (lambda: nearkin.Index(ROWS[:2], ids=[1, "a"]), TypeError, "all strings"),
        (lambda: nearkin.Index(ROWS[:2], ids=[1, 1]), ValueError, "more than one row"),
        (lambda: nearkin.load("no such file.nk"), FileNotFoundError, "no such file.nk"),
        (lambda: nearkin.load(__file__), ValueError, "test_index.py"),
    ],
)
def test_bad_input_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_import_needs_only_numpy():
    script = "import sys, nearkin; assert not {'sklearn', 'scipy', 'pandas', 'polars', 'dask'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_ids_survive_adding_removing_and_saving(tmp_path):
    index = nearkin.Index([[10.0], [20.0], [30.0]])
    index.remove(0)
    assert index.add([[31.5]]).tolist() == [3]
    index.save(tmp_path / "edited.nk")
    for same in (index, nearkin.load(tmp_path / "edited.nk")):
        assert same.search([30.0], 3)[1].tolist() == [[2, 3, 1]]
        assert same.ids.tolist() == [1, 2, 3]


@pytest.mark.parametrize("allow", [["c", "b", "gone"], {"b", "c"}, np.array([False, True, True])])
def test_allow_takes_ids_or_marks(allow):
    index = nearkin.Index([[1.0], [2.0], [3.0]], ids=["a", "b", "c"])
    assert index.search([0.0], 2, allow=allow)[1].tolist() == [["b", "c"]]
    assert index.within([0.0], 2.5, allow=allow)[1][0].tolist() == ["b"]
    with pytest.raises(ValueError, match="only 2 rows"):
        index.search([0.0], 3, allow=allow)


def test_marks_run_beside_the_ids_that_are_left():
    index = nearkin.Index([[1.0], [2.0], [3.0]])
    index.remove(0)
    assert index.search([0.0], 1, allow=index.ids == 2)[1].tolist() == [[2]]
    with pytest.raises(ValueError, match="3"):
        index.search([0.0], 1, allow=[False, False, True])


@pytest.mark.parametrize("compact", [False, True])
def test_a_recall_is_kept_on_unseen_queries(compact, tmp_path):
    random = np.random.default_rng(0)
    points = random.normal(size=(61_000, 14)) @ random.normal(size=(14, 128)) + random.normal(size=(61_000, 128))
    rows, queries = points[1000:].astype(np.float32), points[:1000]
    index = nearkin.Index(rows, "cosine", recall=0.9, compact=compact)
    assert index.info["recall"]["engine"] == "partitions"
    assert index.info["bytes"] <= (0.35 if compact else 1.6) * rows.nbytes
    found, truth = index.search(queries)[1], nearkin.Index(rows, "cosine").search(queries)[1]
    assert 0.89 <= (found[:, :, None] == truth[:, None]).sum() / found.size < 0.99
    index.save(tmp_path / "large.nk")
    assert np.array_equal(nearkin.load(tmp_path / "large.nk").search(queries)[1], found)


def test_one_call_can_ask_for_another_recall():
    random = np.random.default_rng(0)
    points = random.normal(size=(30_500, 14)) @ random.normal(size=(14, 128)) + random.normal(size=(30_500, 128))
    rows, queries = points[500:].astype(np.float32), points[:500]
    index, exact = nearkin.Index(rows, recall=0.8), nearkin.Index(rows)
    before, truth = index.info["recall"], exact.search(queries)
    assert_array_equal(index.search(queries, recall=1), truth)
    assert_array_equal(index.search_by_id(range(50), recall=1), exact.search_by_id(range(50)))
    found = (index.search(queries)[1][:, :, None] == truth[1][:, None]).sum() / truth[1].size
    assert 0.79 <= index.measure_recall(queries) == pytest.approx(found)
    assert found < 1
    assert index.measure_recall(queries, recall=0.99) >= 0.98
    assert (exact.measure_recall(queries, 3), index.info["recall"]) == (1, before)
    with pytest.raises(ValueError, match="at most 1"):
        index.search(queries, recall=95)


def test_prepare_builds_the_engines_and_changes_no_result():
    rows = np.random.default_rng(0).normal(size=(5000, 40))
    index = nearkin.Index(rows)
    before = index.info["bytes"]
    index.prepare(k=5)
    assert index.info["bytes"] > before
    assert np.array_equal(index.search(rows[:3], 5), nearkin.Index(rows).search(rows[:3], 5))
    with pytest.raises(ValueError, match="k is 0"):
        index.prepare(0)
