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


@pytest.fixture(scope="module")
def client():
    """Two Dask workers, each a process with one thread."""
    from distributed import Client, LocalCluster

    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=no_dashboard)
    with cluster, Client(cluster) as client:
        yield client
