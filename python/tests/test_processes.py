"""Searches beside the caller's own arrays, threads, forks and signals."""

import multiprocessing
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import nearkin
from nearkin.neighbors import KNeighborsRegressor

ROWS = np.random.default_rng(0).random((3000, 32))
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


@pytest.mark.parametrize(
    ("metric", "form"),
    [
        ("euclidean", np.array),
        ("cosine", sparse.csr_array),
        ("correlation", np.array),
        ("precomputed", np.array),
        (lambda a, b: abs(a - b).sum(), np.array),
    ],
)
def test_overwriting_the_callers_arrays_changes_nothing(metric, form):
    rows, targets, weights = form(ROWS[:32]), ROWS[:32, 0].copy(), np.ones(32)
    expected = KNeighborsRegressor(metric=metric).fit(form(ROWS[:32]), targets.copy()).predict(None)
    regressor = KNeighborsRegressor(metric=metric).fit(rows, targets, weights)
    for array in rows, targets, weights:
        array *= 0
    assert_array_equal(regressor.predict(None), expected)


def test_an_index_owns_its_rows():
    rows = ROWS.copy()
    index = nearkin.Index(rows)
    rows[:] = 0
    assert index.search(ROWS[:3], k=1)[1].tolist() == [[0], [1], [2]]


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_searches_with_threads():
    index = nearkin.Index(ROWS, threads=2)
    expected = index.search(ROWS)
    child = multiprocessing.get_context("fork").Process(target=lambda: assert_array_equal(index.search(ROWS), expected))
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0


def test_threads_share_an_index():
    index, batches = nearkin.Index(ROWS), np.array_split(ROWS, 16)
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(np.vstack([ids for _, ids in pool.map(index.search, batches)]), index.search(ROWS)[1])


def test_a_short_search_does_not_wait_for_a_long_one():
    index = nearkin.Index(ROWS, "minkowski", p=1.5, threads=1)
    long_search = threading.Thread(target=index.search, args=(ROWS[:300], 1000))
    long_search.start()
    answered = 0
    while long_search.is_alive():
        answered += index.search(ROWS[0], k=1)[1].item() == 0
    assert answered >= 10


ENDLESS = """
import time, numpy as np, nearkin
rows = np.random.default_rng(0).random((100_000, 64))
{prepare}
try:
    print(flush=True)
    {call}
except KeyboardInterrupt:
    print(time.time())
"""
SPARSE = "from scipy.sparse import csr_array; from nearkin.neighbors import KNeighborsRegressor as K; "


@posix_only
@pytest.mark.parametrize(
    ("prepare", "call"),
    [
        ("index = nearkin.Index(rows, 'minkowski', p=1.5)", "index.search(rows)"),
        (SPARSE + "model = K(metric='chebyshev').fit(csr_array(rows), rows[:, 0])", "model.predict(None)"),
    ],
    ids=["dense", "sparse"],
)
def test_ctrl_c_stops_a_long_call(prepare, call):
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + ENDLESS
    command = [sys.executable, "-c", script.format(prepare=prepare, call=call)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            time.sleep(0.3)
            child.send_signal(signal.SIGINT)
            sent = time.time()
            assert float(child.communicate(timeout=30)[0]) - sent < 0.5
        finally:
            child.kill()
