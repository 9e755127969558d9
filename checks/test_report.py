"""The report on real tables, in a real browser."""

import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright


def test_the_bayes_range_holds_that_of_the_mixture(command, data):
    means, random = pd.read_csv(data / "esl/mixture_means.csv"), np.random.default_rng(0)
    sample = means.sample(20_000, replace=True, random_state=0)
    sample[["x1", "x2"]] += random.normal(0, 0.2**0.5, (20_000, 2))
    sample.to_csv(command.folder / "mixture.csv", index=False)
    low, high = command.json("report", "mixture.csv", "--target", "y")["bayes_error"]
    assert low <= 0.21 <= high <= low + 0.12


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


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
