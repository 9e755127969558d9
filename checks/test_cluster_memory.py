"""A cluster searches more rows than any one of its workers may hold."""

import tracemalloc

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from distributed.spill import SpillBuffer

import nearkin
from nearkin.dask import NearestNeighbors
from nearkin.dask._rows import Rows
from nearkin.dask._shard import Shard

LIMIT = 600e6


def test_more_rows_than_a_worker_may_hold():
    rows = da.random.default_rng(0).random((1_300_000, 128), np.float32, chunks=(26_000, 128))
    assert rows.nbytes > LIMIT
    positions = [5, 700_000, 1_299_999]
    options = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=LIMIT, **options)
    with cluster, Client(cluster) as client:
        workers = client.nthreads()
        distances, found = dask.compute(*NearestNeighbors(1).fit(rows).kneighbors(rows[positions].rechunk(-1)))
        assert sum(client.run(lambda dask_worker: dask_worker.data.spilled_total.memory).values()) > 0
        assert client.nthreads() == workers, "a worker ran out of memory and was restarted"
    assert (found.ravel().tolist(), distances.max()) == (positions, 0)


def test_a_shard_that_was_spilled_does_not_keep_the_bytes_that_it_was_read_from(tmp_path):
    rows = np.random.default_rng(0).random((10_000, 128), np.float32)
    memory = SpillBuffer(str(tmp_path), target=0)
    memory["shard"] = Shard(nearkin.Index(rows), Rows(rows[:, :0], np.arange(len(rows))))
    tracemalloc.start()
    shard = memory["shard"]
    kept, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(shard.index) == len(rows)
    assert kept < rows.nbytes / 10 < most
