"""An index as a live collection, beside FAISS's flat index with ids, whose user keeps the attributes in NumPy."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import faiss
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import radius_neighbors_graph

import nearkin
from benchmarks.everything.indexes import K, flat_file
from benchmarks.everything.inputs import Case, Inputs

WHERE = {"cluster": {"<": 10}}
SOME = np.arange(0, 200, 10)


def ours(data: Inputs, **options: Any) -> nearkin.Index:
    return nearkin.Index(data.X, ids=np.arange(data.rows), attributes={"cluster": data.y}, **options)


def theirs(data: Inputs) -> Any:
    index = faiss.IndexIDMap2(faiss.IndexFlatL2(data.X.shape[1]))
    index.add_with_ids(data.X, np.arange(data.rows))
    return index


def our_where(queries: slice, **options: Any) -> Callable[[Inputs], Callable[[], Any]]:
    return lambda data: partial(ours(data, **options).search, data.Q[queries], K, where=WHERE)


def their_where(queries: slice) -> dict[str, Callable[[Inputs], Callable[[], Any]]]:
    def by_bitmap(data: Inputs) -> Callable[[], Any]:
        def search() -> Any:
            allowed = np.packbits(data.y < 10, bitorder="little")
            return data.flat.search(
                data.Q[queries], K, params=faiss.SearchParameters(sel=faiss.IDSelectorBitmap(allowed))
            )

        return search

    def on_a_copy(data: Inputs) -> Callable[[], Any]:
        return lambda: faiss.knn(data.Q[queries], data.X[data.y < 10], K)

    return {"FAISS, a bitmap": by_bitmap, "FAISS, a copy": on_a_copy}


def their_upsert(data: Inputs) -> Callable[[], Any]:
    index = theirs(data)
    return lambda: (index.remove_ids(SOME), index.add_with_ids(data.Q[:20], SOME))


def their_search_by_id(data: Inputs) -> Callable[[], Any]:
    index = theirs(data)
    return lambda: index.search(index.reconstruct_batch(SOME), K + 1)


def our_removal(data: Inputs) -> Callable[[], Any]:
    index = ours(data)
    return lambda: copy.copy(index).remove(where={"cluster": 3})


def their_removal(data: Inputs) -> Callable[[], Any]:
    """Each needs a copy to remove from. FAISS's is made beforehand, and is not timed."""
    copies = [theirs(data) for _ in range(15)]
    return lambda: copies.pop().remove_ids(np.flatnonzero(data.y == 3))


def near(data: Inputs) -> float:
    """About a tenth of the rows have another this near."""
    return float(np.quantile(data.index.search(data.X[:200], 2)[0][:, 1], 0.1))


def faiss_duplicates(data: Inputs) -> Callable[[], Any]:
    def groups(radius: float) -> Any:
        offsets, _, found = data.flat.range_search(data.X, radius**2)
        pairs = sparse.csr_array((np.ones(len(found), bool), found, offsets.astype(np.int64)), (data.rows,) * 2)
        return connected_components(pairs, directed=False)

    return partial(groups, near(data))


def sklearn_duplicates(data: Inputs) -> Callable[[], Any]:
    radius = near(data)
    return lambda: connected_components(radius_neighbors_graph(data.X, radius, n_jobs=-1), directed=False)


def bits(rows: np.ndarray) -> np.ndarray:
    return np.packbits(rows > 0, axis=1)


def their_bits(data: Inputs) -> Callable[[], Any]:
    index = faiss.IndexBinaryFlat(data.X.shape[1])
    index.add(bits(data.X))
    return partial(index.search, bits(data.Q), K)


def their_mapping(data: Inputs) -> Callable[[], Any]:
    path = flat_file(data)
    return lambda: faiss.read_index(path, faiss.IO_FLAG_MMAP_IFC).search(data.Q[:1], K)


def our_mapping(data: Inputs) -> Callable[[], Any]:
    path = data.nk("index")
    return lambda: nearkin.load(path, mmap=True).search(data.Q[:1], K)


def cases() -> Iterator[Case]:
    everyone, one = slice(None), slice(1)
    yield Case(
        "`Index`, ids and attributes", lambda data: partial(ours, data), "FAISS", lambda data: partial(theirs, data)
    )
    yield Case("`search` with `where`", our_where(everyone), rivals=their_where(everyone))
    yield Case("`search` with `where`, one query", our_where(one), rivals=their_where(one))
    yield Case("`search` with `where`, a recall", our_where(everyone, recall=0.95), rivals=their_where(everyone))
    yield Case(
        "`search` with `at_most`",
        lambda data: partial(data.index.search, data.Q, K, at_most=True),
        "FAISS",
        lambda data: partial(data.flat.search, data.Q, K),
    )
    yield Case(
        "`search_by_id`, 20 rows", lambda data: partial(ours(data).search_by_id, SOME, K), "FAISS", their_search_by_id
    )
    yield Case(
        "`search`, packed bits",
        lambda data: partial(nearkin.Index(bits(data.X), "hamming", packed=True).search, bits(data.Q), K),
        "FAISS",
        their_bits,
    )
    yield Case(
        "`upsert`, 20 rows",
        lambda data: partial(ours(data).upsert, data.Q[:20], SOME, {"cluster": 0}),
        "FAISS",
        their_upsert,
    )
    yield Case("`remove` with `where`, a twentieth", our_removal, "FAISS", their_removal)
    yield Case(
        "`get`, 20 rows",
        lambda data: partial(ours(data).get, SOME),
        "FAISS",
        lambda data: partial(theirs(data).reconstruct_batch, SOME),
    )
    yield Case("`attributes`, 20 rows", lambda data: partial(ours(data).attributes, SOME))
    yield Case("`in`", lambda data: partial(ours(data).__contains__, 7))
    yield Case(
        "`duplicates`",
        lambda data: partial(data.index.duplicates, near(data)),
        rivals={"FAISS": faiss_duplicates, "scikit-learn": sklearn_duplicates},
    )
    yield Case("`measure_recall`", lambda data: partial(data.approximate.measure_recall, data.Q, K))
    yield Case("`load` with `mmap`, and one query", our_mapping, "FAISS", their_mapping)
