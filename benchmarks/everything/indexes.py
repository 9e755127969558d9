"""`nearkin.Index`, beside FAISS's flat index."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import faiss
import numpy as np

import nearkin
from benchmarks.everything.inputs import Case, Inputs, prepared

K = 10


def search(data: Inputs) -> Callable[[], Any]:
    return partial(data.index.search, data.Q, K)


def flat_search(data: Inputs) -> Callable[[], Any]:
    return partial(data.flat.search, data.Q, K)


def flat_build(data: Inputs) -> Any:
    flat = faiss.IndexFlatL2(data.X.shape[1])
    flat.add(data.X)
    return flat


def flat_filtered(data: Inputs) -> Callable[[], Any]:
    allowed = np.arange(0, data.rows, 2)
    return lambda: data.flat.search(data.Q, K, params=faiss.SearchParameters(sel=faiss.IDSelectorBatch(allowed)))


def add_and_search(build: Callable[[Inputs], Any]) -> Callable[[Inputs], Callable[[], Any]]:
    def prepare(data: Inputs) -> Callable[[], Any]:
        index, rows = build(data), data.Q[:20, None]
        index.search(data.Q, K)
        return lambda: [(index.add(row), index.search(row, K)) for row in rows]

    return prepare


def remove(build: Callable[[Inputs], Any], method: str) -> Callable[[Inputs], Callable[[], Any]]:
    def prepare(data: Inputs) -> Callable[[], Any]:
        call, starts = getattr(build(data), method), itertools.count(0, 10)
        return lambda: call(next(starts) + np.arange(10))

    return prepare


def flat_file(data: Inputs) -> str:
    return str(data.saved("faiss", lambda path: faiss.write_index(data.flat, str(path))))


def cases() -> Iterator[Case]:
    def exact(data: Inputs) -> nearkin.Index:
        return nearkin.Index(data.X)

    yield Case("`Index`", lambda data: partial(exact, data), "FAISS", lambda data: partial(flat_build, data))
    yield Case(
        "`Index` and `search`",
        lambda data: lambda: exact(data).search(data.Q, K),
        "FAISS",
        lambda data: lambda: flat_build(data).search(data.Q, K),
    )
    yield Case(
        "`Index`, text ids",
        lambda data: partial(nearkin.Index, data.X, ids=data.names),
        "no ids",
        lambda data: partial(exact, data),
    )
    yield Case("`Index`, a frame", lambda data: partial(nearkin.Index, data.table.select_dtypes("number")))
    yield Case("`Index`, a recall", lambda data: partial(nearkin.Index, data.X, recall=0.95))
    yield Case("`Index`, compact", lambda data: partial(nearkin.Index, data.X, recall=0.95, compact=True))
    yield Case("`search`", search, "FAISS", flat_search)
    yield Case(
        "`search`, one query",
        lambda data: partial(data.index.search, data.Q[:1], K),
        "FAISS",
        lambda data: partial(data.flat.search, data.Q[:1], K),
    )
    yield Case(
        "`search`, text ids",
        lambda data: partial(prepared(nearkin.Index(data.X, ids=data.names)).search, data.Q, K),
        "no ids",
        search,
    )
    yield Case("`search`, a recall", lambda data: partial(data.approximate.search, data.Q, K), "exact", search)
    yield Case(
        "`search`, half allowed",
        lambda data: partial(data.index.search, data.Q, K, allow=np.arange(0, data.rows, 2)),
        "FAISS",
        flat_filtered,
    )
    yield Case(
        "`search`, one query and a mask",
        lambda data: partial(data.index.search, data.Q[:1], K, allow=data.y < 10),
        "no mask",
        lambda data: partial(data.index.search, data.Q[:1], K),
    )
    yield Case(
        "`search`, one query, a mask and text ids",
        lambda data: partial(prepared(nearkin.Index(data.X, ids=data.names)).search, data.Q[:1], K, allow=data.y < 10),
        "no mask",
        lambda data: partial(data.index.search, data.Q[:1], K),
    )
    yield Case(
        "`within`",
        lambda data: partial(data.index.within, data.Q, data.radius(data.X)),
        "FAISS",
        lambda data: partial(data.flat.range_search, data.Q, data.radius(data.X) ** 2),
    )
    yield Case("`add` and `search`, 20 times", add_and_search(exact), "FAISS", add_and_search(flat_build))
    yield Case("The same, a recall", add_and_search(lambda data: nearkin.Index(data.X, recall=0.95)))
    yield Case("The same, compact", add_and_search(lambda data: nearkin.Index(data.X, recall=0.95, compact=True)))
    yield Case("`remove`, 10 rows", remove(exact, "remove"), "FAISS", remove(flat_build, "remove_ids"))
    yield Case("`calibrate`", lambda data: partial(nearkin.Index(data.X, recall=0.95).calibrate, data.X[:2000] + 1))
    yield Case("`ids`, `info` and `len`", lambda data: lambda: (data.index.ids, data.index.info, len(data.index)))
    yield Case(
        "`Index.save`",
        lambda data: partial(data.index.save, data.out),
        "FAISS",
        lambda data: partial(faiss.write_index, data.flat, str(data.out)),
    )
    yield Case(
        "`load` and one query",
        lambda data: partial(lambda path: nearkin.load(path).search(data.Q[:1], K), data.nk("index")),
        "FAISS",
        lambda data: partial(lambda path: faiss.read_index(path).search(data.Q[:1], K), flat_file(data)),
    )
