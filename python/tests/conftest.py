import subprocess
import sys

import pytest


@pytest.fixture
def command():
    """Runs the `nearkin` command of the package, and returns what it printed."""

    def run(*arguments):
        line = [sys.executable, "-m", "nearkin", *map(str, arguments)]
        return subprocess.run(line, check=True, capture_output=True, text=True).stdout

    return run
