"""`nearkin.dask` on two workers of one thread. The index is beside FAISS on each partition, merged by NumPy; the
estimators, whose calls include the fit, are beside `nearkin.neighbors` in one process.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import dask
import dask.array as da
import faiss
import numpy as np
from distributed import Client, futures_of, wait

import nearkin.dask
import nearkin.neighbors
from benchmarks.everything.indexes import K
from benchmarks.everything.inputs import Case, Inputs

Prepare = Callable[[Inputs], Callable[[], Any]]


@cache
def client() -> Client:
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return Client(n_workers=2, threads_per_worker=1, scheduler_kwargs=no_dashboard)


def spread(rows: np.ndarray) -> da.Array:
    lazy = client().persist(da.from_array(rows, chunks={0: len(rows) // 2}))
    wait(lazy)
    return lazy


def warmed(call: Callable[[], Any]) -> Callable[[], Any]:
    """The workers import their modules."""
    call()
    return call


def on_cluster(name: str, method: str, data: Inputs) -> Callable[[], Any]:
    X, y, Q = map(spread, (data.X, data.y, data.Q))
    return warmed(lambda: dask.compute(getattr(getattr(nearkin.dask, name)().fit(X, y), method)(Q)))


def in_process(name: str, method: str, data: Inputs) -> Callable[[], Any]:
    return lambda: getattr(getattr(nearkin.neighbors, name)().fit(data.X, data.y), method)(data.Q)


def on_index(call: Callable[[nearkin.dask.Index, Inputs], Any], **options: Any) -> Prepare:
    def prepare(data: Inputs) -> Callable[[], Any]:
        index = nearkin.dask.Index(spread(data.X), ids=np.arange(data.rows), attributes={"cluster": data.y}, **options)
        return warmed(partial(call, index, data))

    return prepare


def building(**options: Any) -> Prepare:
    return lambda data: warmed(partial(nearkin.dask.Index, spread(data.X), **options))


def loading(data: Inputs) -> Callable[[], Any]:
    return partial(nearkin.dask.load, data.saved("shards", nearkin.dask.Index(spread(data.X)).save))


def faiss_on_partitions(queries: slice) -> Prepare:
    def search(rows: da.Array, Q: np.ndarray) -> Any:
        found = client().gather([client().submit(faiss.knn, Q, part, K, pure=False) for part in futures_of(rows)])
        squares = np.hstack([squares for squares, _ in found])
        positions = np.hstack([positions + number * rows.chunksize[0] for number, (_, positions) in enumerate(found)])
        return np.take_along_axis(positions, squares.argsort(axis=1)[:, :K], axis=1)

    return lambda data: warmed(partial(search, spread(data.X), data.Q[queries]))


def cases() -> Iterator[Case]:
    peer, batch, one = "FAISS on Dask", faiss_on_partitions(slice(None)), faiss_on_partitions(slice(1))
    yield Case("`dask.Index`", building())
    yield Case(
        "`dask.Index`, a recall, 8 shards", lambda data: building(recall=0.95, shard_bytes=data.X.nbytes // 8)(data)
    )
    yield Case("`dask.Index.search`", on_index(lambda index, data: index.search(data.Q, K, compute=True)), peer, batch)
    yield Case(
        "`dask.Index.search`, one query",
        on_index(lambda index, data: index.search(data.Q[0], K, compute=True)),
        peer,
        one,
    )
    where = {"cluster": {"<": 10}}
    yield Case(
        "`dask.Index.search` with `where`",
        on_index(lambda index, data: index.search(data.Q, K, where=where, compute=True)),
    )
    yield Case(
        "`dask.Index.upsert`, 20 rows",
        on_index(lambda index, data: index.upsert(data.Q[:20], range(20), {"cluster": 0})),
    )
    yield Case("`dask.Index.save`", on_index(lambda index, data: index.save(data.folder / "saved shards")))
    yield Case("`dask.load`", loading)
    calls = {"NearestNeighbors": "kneighbors", "KNeighborsClassifier": "predict", "KNeighborsRegressor": "predict"}
    for call in calls.items():
        yield Case(f"`dask.{'.'.join(call)}`", partial(on_cluster, *call), "one process", partial(in_process, *call))
