"""A scheduler and two workers, each in a network namespace of its own, and one worker's cables pulled in mid-query.

Each namespace belongs to a process of this check, and the veth pairs lie wholly inside them. So all of it ends with
those processes, which have a time limit, and the machine's own network is never touched. Run as a script, this is the
client.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from itertools import combinations
from pathlib import Path

import pytest

SECONDS = 300
# From the range that is kept for documentation. The first is the scheduler's and the client's.
ADDRESSES = ["192.0.2.1", "192.0.2.2", "192.0.2.3"]
SCHEDULER = f"tcp://{ADDRESSES[0]}:8786"
PATIENCE = {
    "DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "15s",
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "10s",
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "11s",
}


def inside(namespace, *command):
    return ["nsenter", "--target", str(namespace), "--net", *map(str, command)]


def ip(namespace, arguments):
    subprocess.run(inside(namespace, "ip", *arguments.split()), check=True, capture_output=True, text=True, timeout=30)


def start(stack, command, **options):
    def stop():
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    limited = ["timeout", "--signal=KILL", str(SECONDS), *command]
    process = stack.enter_context(subprocess.Popen(limited, start_new_session=True, text=True, **options))
    stack.callback(stop)
    return process


def new_namespace(stack):
    """The id of a process that holds it. That is only printed once the process has left the machine's namespace."""
    command = ["unshare", "--net", "sh", "-c", f"echo $$; exec sleep {SECONDS}"]
    said = start(stack, command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout.readline().strip()
    if not said.isdigit():
        raise OSError(said)
    return int(said)


@pytest.fixture
def network():
    with ExitStack() as stack:
        try:
            namespaces = [new_namespace(stack) for _ in ADDRESSES]
            for one, other in combinations(range(len(ADDRESSES)), 2):
                ip(namespaces[one], f"link add to{other} type veth peer name to{one} netns {namespaces[other]}")
                for near, far in (one, other), (other, one):
                    ip(namespaces[near], f"address add {ADDRESSES[near]} peer {ADDRESSES[far]} dev to{far}")
                    ip(namespaces[near], f"link set to{far} up")
            for namespace in namespaces:
                ip(namespace, "link set lo up")
        except (OSError, subprocess.CalledProcessError) as error:
            pytest.skip(f"network namespaces cannot be made here: {getattr(error, 'stderr', None) or error}")
        yield stack, namespaces


def test_a_search_survives_a_dropped_link(network, tmp_path):
    (stack, namespaces), options = network, {"env": os.environ | PATIENCE, "cwd": tmp_path}
    dask, own = [sys.executable, "-m", "dask"], ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    start(stack, inside(namespaces[0], *dask, "scheduler", "--host", ADDRESSES[0], *own), **options)
    for namespace, address in zip(namespaces[1:], ADDRESSES[1:], strict=True):
        worker = ["worker", SCHEDULER, "--host", address, "--nthreads", 1, "--no-nanny", "--death-timeout", SECONDS]
        start(stack, inside(namespace, *dask, *worker, *own), **options)
    script = inside(namespaces[0], sys.executable, Path(__file__).resolve(), namespaces[2], tmp_path / "index")
    assert start(stack, script, **options).wait() == 0


def search_through_a_dropped_link(doomed, folder):
    import dask.array as da
    import numpy as np
    from distributed import Client, Event, secede

    import nearkin.dask

    def held_back(rows):
        secede()
        Event("resume").wait(SECONDS)
        return rows

    random, where = np.random.default_rng(0), {"year": {">=": 2010}}
    rows, queries = random.integers(0, 4, (20_000, 6)), random.integers(0, 4, (200, 6))
    given = {"ids": [f"row-{at}" for at in range(20_000)], "attributes": {"year": random.integers(2000, 2030, 20_000)}}
    distances, ids = nearkin.Index(rows, **given).search(queries, where=where)
    with Client(SCHEDULER, timeout=60) as client:
        client.wait_for_workers(2, timeout=60)
        index = nearkin.dask.Index(da.from_array(rows, (2500, 6)), **given)
        index.save(folder)
        np.testing.assert_equal(index.search(queries[:5], where=where, compute=True), (distances[:5], ids[:5]))
        assert any(keys for worker, keys in client.has_what().items() if ADDRESSES[2] in worker)

        lazy = da.from_array(queries)
        lazy = index.search(da.concatenate([lazy, lazy.map_blocks(held_back, meta=queries[:0])]), where=where)[1]
        early, whole = client.compute([lazy.blocks[0], lazy], optimize_graph=False)
        np.testing.assert_equal(early.result(), ids)
        for peer in 0, 1:
            ip(doomed, f"link set to{peer} down")
        cut = time.monotonic()
        Event("resume").set()
        np.testing.assert_equal(index.search(queries[:5], where=where, compute=True), (distances[:5], ids[:5]))
        np.testing.assert_equal(whole.result(), np.vstack([ids, ids]))
        print(f"The answers came {time.monotonic() - cut:.0f} s after the link dropped.")

        assert [ADDRESSES[1] in worker for worker in client.nthreads()] == [True]
        np.testing.assert_equal(nearkin.dask.load(folder).search(queries, where=where, compute=True), (distances, ids))


if __name__ == "__main__":
    search_through_a_dropped_link(*sys.argv[1:])
