"""Automatic fitting as Python users meet it: frames, weights, estimators, threads and Ctrl-C."""

import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin
from nearkin.neighbors import AutoKNeighborsClassifier, AutoKNeighborsRegressor

PENGUINS = pd.read_csv(Path(__file__).parents[2] / "examples" / "penguins.csv")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = np.random.default_rng(0).random((300, 3))


def roles(model):
    return {column["name"]: column["role"] for column in model.summary["columns"]}


@parametrize_with_checks([AutoKNeighborsClassifier(), AutoKNeighborsRegressor()])
def test_the_automatic_estimators_pass_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_automatic_estimators_take_frames():
    rows, labels = PENGUINS.drop(columns="species"), PENGUINS["species"].replace("Adelie", "NA")
    halves = KFold(2, shuffle=True, random_state=0)
    assert cross_val_score(AutoKNeighborsClassifier(), rows, labels, cv=halves).mean() > 0.95
    known = PENGUINS.dropna(subset="body_mass_g")
    rows = known.drop(columns="body_mass_g")
    regressor = pickle.loads(pickle.dumps(AutoKNeighborsRegressor().fit(rows, known["body_mass_g"])))
    assert regressor.score(rows, known["body_mass_g"]) > 0.85
    assert list(regressor.feature_names_in_) == list(rows)


def test_a_column_named_like_the_labels_stays_unless_it_holds_them():
    frame = pd.DataFrame({"demand": np.sin(np.arange(300) / 9), "x": ROWS[:, 0], "kind": ["a", "b", "c"] * 100})
    ahead = nearkin.fit(frame, frame["demand"].shift(-1), plain=True)
    assert roles(ahead)["demand"] == "number"
    assert ahead.evaluate(frame, frame["demand"].shift(-1))["r2"] > 0.8
    for labels in frame["demand"], frame["kind"], frame["kind"].map({"a": 7, "b": 8, "c": 9}):
        assert roles(nearkin.fit(frame, labels, plain=True))[labels.name] == "target"


def test_a_pandas_category_of_digits_is_a_category():
    codes = pd.Series(np.arange(300) % 30, dtype="category")
    model = nearkin.fit(pd.DataFrame({"shop": codes, "x": ROWS[:, 0]}), codes.map(lambda code: 29 - code), plain=True)
    assert roles(model)["shop"] == "category"
    assert model.classes.tolist() == list(range(30))


def test_weights_are_given_as_arrays_and_dicts():
    rows, labels = np.arange(4.0)[:, None], [0, 1, 1, 2]
    model = nearkin.fit(rows, labels, plain=True, k=3, sample_weight=[0, 1, 1, 4], class_weight={1: 3})
    assert_allclose(model.predict_proba([[2.0]]), [[0.6, 0.4]])
    with pytest.raises(ValueError, match="3 weights for 4 rows"):
        nearkin.fit(rows, labels, sample_weight=[1, 1, 1])
    with pytest.raises(ValueError, match="class_weight"):
        nearkin.fit(rows, labels, class_weight="even")


def test_transform_gives_the_coordinates_that_are_searched():
    model = nearkin.fit(ROWS, ROWS[:, 0] > 0.5, plain=True)
    assert_allclose(model.transform(ROWS), (ROWS - ROWS.mean(axis=0)) / ROWS.std(axis=0))


def test_adding_classes_in_another_thread_changes_no_prediction():
    model = nearkin.fit(ROWS, np.where(ROWS[:, 0] > 0.5, "y", "z"), plain=True, k=3)
    expected = model.predict(ROWS)

    def add_far_classes():
        for number in range(200):
            model.add(ROWS[:2] + 100 + number, [f"a{number}"] * 2)

    adder = threading.Thread(target=add_far_classes)
    adder.start()
    while adder.is_alive():
        assert_array_equal(model.predict(ROWS), expected)
    assert len(model.classes) == 202


def test_a_failed_add_changes_nothing():
    model = nearkin.fit(PENGUINS, target="species", plain=True)
    before = pickle.dumps(model._core)
    with pytest.raises(ValueError, match="not a number"):
        model.add(PENGUINS[:2].assign(species=" Emperor", body_mass_g=["3000", "heavy"]))
    assert pickle.dumps(model._core) == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_at_any_moment_of_a_fit_is_a_keyboard_interrupt():
    script = """
import signal, numpy as np, nearkin
rows = np.random.default_rng(0).random((200_000, 20))
labels = rows[:, 0] > 0.5
signal.signal(signal.SIGALRM, signal.default_int_handler)
for delay in np.geomspace(1e-5, 0.1, 40):
    try:
        signal.setitimer(signal.ITIMER_REAL, delay)
        while True:
            nearkin.fit(rows, labels)
    except KeyboardInterrupt:
        pass
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
