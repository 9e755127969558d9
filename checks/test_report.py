"""The report on real tables, in a real browser."""

import re

import numpy as np
import pandas as pd
import pytest


def test_the_bayes_range_holds_that_of_the_mixture(command, data):
    means, random = pd.read_csv(data / "esl/mixture_means.csv"), np.random.default_rng(0)
    sample = means.sample(20_000, replace=True, random_state=0)
    sample[["x1", "x2"]] += random.normal(0, 0.2**0.5, (20_000, 2))
    sample.to_csv(command.folder / "mixture.csv", index=False)
    low, high = command.json("report", "mixture.csv", "--target", "y")["bayes_error"]
    assert low <= 0.21 <= high <= low + 0.12


def open_on_a_phone(browser, path):
    """Returns the page's text, once it has loaded with no message, no other request and nothing sticking out."""
    page, events = browser.new_page(viewport={"width": 360, "height": 740}), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happened: events.append(str(happened)))
    page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
    page.goto(path.as_uri(), timeout=120_000)
    assert events == [path.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("script").count() == 0
    return page.inner_text("body")


@pytest.mark.parametrize(
    ("table", "target"),
    [("penguins", "species"), ("watermelon_zh", "好瓜"), ("titanic", "Survived"), ("winequality-red", "alcohol")],
)
def test_a_report_opens_cleanly(browser, command, data, table, target):
    command("report", data / f"tables/{table}.csv", "--target", target)
    text = open_on_a_phone(browser, command.folder / f"{table}.html")
    for phrase in (target, "chosen k", "a projection", "estimated at", "TwoNN", "Rows to check"):
        assert phrase in text


def test_a_script_as_a_label_is_shown_and_not_run(browser, command):
    labels = ["<script>alert(1)</script>", "<img src=x onerror=alert(2)>" + "x" * 200]
    rows = np.random.default_rng(0).normal(size=(60, 3))
    table = pd.DataFrame(rows, columns=["</style>", "</title>", "</svg>"]).assign(y=labels * 30)
    table.to_csv(command.folder / "markup.csv", index=False)
    command("report", "markup.csv", "--target", "y")
    assert labels[0] in open_on_a_phone(browser, command.folder / "markup.html")


def report_on(browser, command, table, target, *options):
    """The numbers of a report on a file or a frame, its page, and the page's text."""
    if isinstance(table, pd.DataFrame):
        table.to_csv(command.folder / "table.csv", index=False)
        table = "table.csv"
    found = command.json("report", table, "--target", target, "-o", "page.html", *options)
    page = browser.new_page()
    page.goto((command.folder / "page.html").as_uri())
    return found, page, page.inner_text("body")


def test_values_keep_the_digits_that_tell_them_apart(browser, command, data):
    wine = pd.read_csv(data / "tables/winequality-red.csv", sep=None, engine="python")
    wine.loc[7, "density"] = 1.04369
    _, page, text = report_on(browser, command, wine, "density", "--plain")
    legend = [label for label in page.locator(".legend span").all_inner_texts() if label.startswith("from")]
    assert len(set(legend)) == len(legend) == 7
    assert "1.04369" in text


def test_years_have_no_comma_and_days_have_several_ticks(browser, command):
    days = pd.date_range("2023-03-07", periods=400)
    table = pd.DataFrame({"day": days, "year": 1990.5 + np.arange(400) % 97 // 4})
    _, page, text = report_on(browser, command, table, "year", "--plain")
    assert not re.search(r"\b[12],[09]\d\d\b", text)
    assert len(page.locator(".trio svg").first.locator("text", has_text=re.compile(r"^202\d-")).all()) >= 3


@pytest.mark.parametrize("options", [(), ("--plain",), ("--drop", "duration")])
def test_rows_that_are_too_few_are_not_also_enough(browser, command, data, options):
    text = report_on(browser, command, data / "tables/bank-additional.csv", "y", *options)[2]
    assert "too few" not in text.lower()


def test_a_rare_class_is_in_the_headline_and_on_the_map(browser, command):
    rows = np.random.default_rng(0).normal(size=(60_000, 3))
    rows[:80] += 4
    table = pd.DataFrame(rows, columns=list("abc")).assign(y=["fraud"] * 100 + ["honest"] * 59_900)
    found, page, text = report_on(browser, command, table, "y", "--plain")
    fraud = found["summary"]["estimate"]["classes"][0]
    assert f"found {round(fraud['recall'] * fraud['rows'])} of the {fraud['rows']} " in page.inner_text(".verdict")
    assert "fraud" in page.inner_text(".tiles")
    assert fraud["recall"] < 1
    assert "100.0%" not in page.inner_text(".tiles")
    marks = (
        page.locator(".trio svg")
        .first.locator("path[transform]")
        .evaluate_all("all => all.map(path => path.outerHTML)")
    )
    assert len(marks) == 2
    assert min(path.count("M") for path in marks) >= 20
    assert "calibration plot" in text


def test_the_typical_error_is_the_median_wherever_it_is_given(browser, command, data):
    found, _, text = report_on(
        browser, command, data / "tables/california_housing.csv", "median_house_value", "--plain"
    )
    median, scores = found["absolute_errors"]["median"], found["summary"]["estimate"]
    assert median < scores["mae"] < scores["rmse"]
    assert f"typically off by {median:,.0f} " in text
    assert f"Half the predictions are within {median:,.0f} " in text


def test_a_list_says_that_it_is_cut_short(browser, command):
    x = np.linspace(0, 1, 3000)
    table = pd.DataFrame({"x": x, "y": np.where((x > 0.5) ^ (np.arange(3000) % 25 == 0), "high", "low")})
    found, _, text = report_on(browser, command, table, "y", "--plain")
    assert f"The first 8 of {found['mislabelled_rows']}." in text


def test_a_second_estimate_stands_under_the_first(browser, command):
    random, person = np.random.default_rng(0), np.repeat(np.arange(60), 10)
    table = pd.DataFrame(random.normal(size=(60, 4))[person] + random.normal(0, 0.05, (600, 4)), columns=list("abcd"))
    table = table.assign(person=[f"p{number}" for number in person], y=random.choice(["no", "yes"], 60)[person])
    found, page, _ = report_on(browser, command, table, "y", "--plain")
    second = found["summary"]["second_estimate"]
    assert f"Expect worse on {second['applies_to']}" in page.locator(".verdict").nth(1).inner_text()
    assert f"{second['accuracy']:.1%}" in page.inner_text(".tiles")
