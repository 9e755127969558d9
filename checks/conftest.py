"""Checks on public data that is too large or not ours to commit. NEARKIN_TEST_DATA names its folder."""

import csv
import io
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

BINARY = Path(os.environ.get("NEARKIN_BINARY", Path(__file__).parent.parent / "target/release/nearkin"))


@pytest.fixture(scope="session")
def data():
    return Path(os.environ["NEARKIN_TEST_DATA"])


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


class Command:
    """Runs the nearkin command in a scratch folder."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, status=0):
        done = subprocess.run([BINARY, *map(str, arguments)], cwd=self.folder, capture_output=True, encoding="utf-8")
        assert done.returncode == status, done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def fit(self, table, target, *options):
        """Saves a plain model as model.nk, and returns its summary."""
        return self.json("fit", table, "--target", target, "--plain", "-o", "model.nk", *options)

    def evaluate(self, table):
        return self.json("eval", "model.nk", table)

    def predict(self, table, *options):
        return list(csv.DictReader(io.StringIO(self("predict", "model.nk", table, *options).stdout)))


@pytest.fixture
def command(tmp_path):
    return Command(tmp_path)
