"""`nearkin.dask` on two workers of one thread, beside `nearkin.neighbors` in one process. Calls include the fit."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import dask
import dask.array as da
from distributed import Client

import nearkin.dask
import nearkin.neighbors
from benchmarks.everything.inputs import Case, Inputs


@cache
def client() -> Client:
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return Client(n_workers=2, threads_per_worker=1, scheduler_kwargs=no_dashboard)


def on_cluster(name: str, method: str, data: Inputs) -> Callable[[], Any]:
    X, y, Q = client().persist([da.from_array(part, chunks={0: len(part) // 2}) for part in (data.X, data.y, data.Q)])

    def call() -> Any:
        return dask.compute(getattr(getattr(nearkin.dask, name)().fit(X, y), method)(Q))

    # The workers import their modules and receive the rows.
    call()
    return call


def in_process(name: str, method: str, data: Inputs) -> Callable[[], Any]:
    return lambda: getattr(getattr(nearkin.neighbors, name)().fit(data.X, data.y), method)(data.Q)


def cases() -> Iterator[Case]:
    calls = {"NearestNeighbors": "kneighbors", "KNeighborsClassifier": "predict", "KNeighborsRegressor": "predict"}
    for call in calls.items():
        yield Case(f"`dask.{'.'.join(call)}`", partial(on_cluster, *call), "one process", partial(in_process, *call))
