"""`nearkin.diagnose` on data whose answers are known."""

import math
import re

import numpy as np
import pytest

import nearkin


def gaussians(rows, gap, columns=2, seed=0):
    random = np.random.default_rng(seed)
    classes = random.integers(2, size=rows)
    points = random.normal(size=(rows, columns))
    points[:, 0] += gap * classes
    return points, classes


@pytest.mark.parametrize(("gap", "columns"), [(0.5, 2), (1, 5), (2, 2), (4, 1)])
def test_the_bayes_range_is_narrow_and_holds_the_closed_form(gap, columns):
    low, high = nearkin.diagnose(*gaussians(20_000, gap, columns), plain=True)["bayes_error"]
    assert low <= 0.5 * math.erfc(gap / 2 / math.sqrt(2)) <= high
    assert high - low <= 0.12


@pytest.mark.parametrize("dimension", [2, 5, 10])
@pytest.mark.parametrize("shape", ["cube", "curved gaussian"])
def test_the_intrinsic_dimension_of_a_manifold_in_100_columns(dimension, shape):
    random = np.random.default_rng(dimension)
    mixing = random.normal(size=(dimension, 100))
    if shape == "cube":
        rows = random.random((5000, dimension)) @ mixing
    else:
        rows = np.sin(0.2 * random.normal(size=(5000, dimension)) @ mixing + random.uniform(0, 6, 100))
    found = nearkin.diagnose(np.vstack([rows, rows[:50]]))
    assert found["intrinsic_dimension"] == pytest.approx(dimension, rel=0.15)
    assert found["intrinsic_dimension_mle"] == pytest.approx(dimension, rel=0.15)
    assert (found["dimensions"], found["bayes_error"]) == (100, None)


def test_a_simulation_agrees_with_the_median_distance():
    random = np.random.default_rng(0)

    def ball():
        directions = random.normal(size=(500, 10))
        return directions / np.linalg.norm(directions, axis=1, keepdims=True) * random.random((500, 1)) ** 0.1

    nearest = [nearkin.Index(ball()).search(np.zeros(10), k=1)[0].item() for _ in range(1000)]
    assert round(nearkin.diagnose(ball())["median_distance"], 3) == 0.518
    assert np.median(nearest) == pytest.approx(0.518, abs=0.008)


def test_many_dimensions_bring_hubs_and_take_away_contrast():
    few, many = (nearkin.diagnose(gaussians(1000, 0, columns)[0]) for columns in (2, 100))
    assert few["hubness"] < 0.5 < 2 < many["hubness"]
    assert few["nearest_to_farthest"] < 0.05 < 0.6 < many["nearest_to_farthest"]


@pytest.mark.filterwarnings("ignore:.*gives away the target")
def test_planted_faults_are_listed():
    rows, classes = gaussians(600, 10, columns=3)
    classes[[7, 70]] ^= 1
    rows[200], classes[200] = rows[100], 1 - classes[100]
    rows[300, 2] = 40
    found = nearkin.diagnose(rows, classes, plain=True)
    assert {suspect["row"] for suspect in found["mislabelled"]} == {7, 70, 200}
    assert [[row for row, _ in conflict["rows"]] for conflict in found["conflicts"]] == [[100, 200]]
    assert (found["outliers"][0]["row"], found["outliers"][0]["cell"]) == (300, ["features[2]", 40])


def test_the_noise_of_a_regression_and_the_gain_of_scaling():
    random = np.random.default_rng(0)
    rows = random.random((4000, 2)) * [1, 1000]
    found = nearkin.diagnose(rows, np.sin(6 * rows[:, 0]) + random.normal(0, 0.1, 4000), plain=True)
    errors = {stage["step"]: stage["error"] for stage in found["stages"]}
    assert found["floor"]["low"] == pytest.approx(0.1, rel=0.15)
    assert errors["constant"] > errors["unscaled"] > 2 * errors["scaled"]
    assert found["learning_curve"][0]["error"] > found["learning_curve"][-1]["error"]
    assert found["importance"][0]["column"] == "features[0]"


def test_learning_on_noise_does_not_pass_for_a_low_bayes_error():
    assert nearkin.diagnose(*gaussians(300, 0, columns=30))["bayes_error"][1] == 0.5


ODD_TABLES = {
    "two rows": {"x": [1.5, 2.5], "y": ["a", "b"]},
    "one class": {"x": np.arange(40) % 7 / 3, "y": ["a"] * 40},
    "one category": {"x": ["p", "q", "r", "q"] * 10, "y": ["a", "b", "a", "b"] * 10},
    "constant target": {"x": np.sin(np.arange(40)), "z": np.cos(np.arange(40)), "y": [0.5] * 40},
    "gaps": {"x": [1.5, None, 0.2, 7.1] * 10, "z": np.sin(np.arange(40)), "y": np.arange(40) / 3},
    "huge": {"x": 1e150 * np.sin(np.arange(40)), "z": np.cos(np.arange(40)), "y": 1e60 * np.arange(40)},
    "no class twice": {"x": np.sin(np.arange(40)), "y": [f"class {row}" for row in range(40)]},
}


@pytest.mark.parametrize("table", ODD_TABLES)
def test_an_odd_table_gives_a_page_without_nonsense(table, tmp_path):
    nearkin.diagnose(ODD_TABLES[table], target="y", report=tmp_path / "report.html")
    assert not re.search(r"NaN|\binf\b", (tmp_path / "report.html").read_text(encoding="utf-8"))


def test_markup_in_labels_and_names_stays_text(tmp_path):
    rows, classes = gaussians(100, 1)
    table = {"<img src=x>": rows[:, 0], '"><b': rows[:, 1], "<i>y": np.array(["<script>", "</svg>"])[classes]}
    nearkin.diagnose(table, target="<i>y", report=tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in report
    for page in (report, nearkin.fit(table, target="<i>y")._repr_html_()):
        assert "&lt;img src=x&gt;" in page
        assert not re.search("<script|<img|<i>y", page)


def test_episodes_find_the_accuracy_of_known_classes():
    classes = np.repeat(np.arange(10), 30)
    noise = np.random.default_rng(0).normal(size=(300, 10))
    apart, alike = (
        nearkin.few_shot_accuracy(gap * np.eye(10)[classes] + noise, classes, episodes=100) for gap in (50, 0)
    )
    assert (apart["accuracy"], apart["interval"], apart["classes"]) == (1, [1, 1], 10)
    assert alike["accuracy"] == pytest.approx(0.2, abs=0.02)
    assert alike["interval"][0] < alike["accuracy"] < alike["interval"][1] < alike["accuracy"] + 0.02
    with pytest.raises(ValueError, match="11 ways need"):
        nearkin.few_shot_accuracy(noise, classes, ways=11)
