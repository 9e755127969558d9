"""Search without labels, on a cluster."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any, Self

import dask.array as da
import numpy as np
import pandas as pd
from dask.base import compute as computed
from dask.base import is_dask_collection
from numpy.typing import ArrayLike, NDArray

import nearkin._index as local
from nearkin._arrays import Floats, check_count
from nearkin._attributes import as_conditions, by_name
from nearkin._ids import as_allowed, flattened, shaped_like
from nearkin._index import Where
from nearkin._tables import names
from nearkin.dask import _changes, _folder
from nearkin.dask._collection import Collection, Options, Router, recall_in_shards
from nearkin.dask._encoder import ATTRIBUTE, id_array
from nearkin.dask._graphs import as_array, constant, reduced, task, then
from nearkin.dask._matches import Search, as_matrices, as_ragged, count_as_near, too_few_rows
from nearkin.dask._partitions import opened, partitions_of
from nearkin.dask._prototype import encoder_for, warn_of_rounding
from nearkin.dask._rows import Rows, concatenated, taken
from nearkin.dask._search import Blocks, Route, answer, block_of, own_blocks, query_blocks, route_for
from nearkin.dask._shard import held_ids, ids_of, rows_of, rows_with_ids


class Index:
    """`nearkin.Index`, in shards on the workers of the current `distributed` client. It waits until they are built.

    Searches return Dask arrays. Exact results are those of one machine, whatever the partitions and the workers.

    Parameters
    ----------
    X
        A Dask array or frame, a folder or a list of Parquet files, or a matrix or a frame in memory. A frame's vector
        column is indexed, or else its numbers. Without rows the index starts empty.
    metric, packed, p, matrix, columns, drop, keep, categorical, compact, seed
        As for `nearkin.Index`.
    recall
        Makes `search` approximate. From four shards up, rows are then placed by cluster, and a query visits only the
        shards that this recall needs.
    ids, id
        A distinct integer or string for each row, in a Dask collection or in memory; or the column that holds them.
    attributes
        Values for `where`: a frame, a dict of columns, or the names of columns of X.
    shard_bytes
        The size of a shard's rows. By default it suits the workers' memory.
    threads
        The threads of one task. Dask already runs a task on each thread of a worker.
    """

    def __init__(
        self,
        X: Any = None,
        metric: str = "euclidean",
        recall: float | None = None,
        ids: Any = None,
        *,
        attributes: Any = None,
        packed: bool = False,
        p: float | None = None,
        matrix: ArrayLike | None = None,
        id: str | None = None,
        columns: Sequence[str] = (),
        drop: Sequence[str] = (),
        keep: Sequence[str] = (),
        categorical: Sequence[str | int] = (),
        compact: bool = False,
        seed: int = 0,
        shard_bytes: int | None = None,
        threads: int = 1,
    ) -> None:
        shard_bytes = None if shard_bytes is None else check_count(shard_bytes, "shard_bytes")
        self._options = Options(recall, bool(compact), seed, check_count(threads, "threads"), shard_bytes)
        roles = {"columns": names(columns), "drop": names(drop), "keep": names(keep), "categorical": names(categorical)}
        self._settings = {"metric": metric, "packed": packed, "p": p, "matrix": matrix, **roles}
        # One machine's checks of these options. They need no rows, unless the metric's parameters come from those.
        sample = np.eye(2, dtype=np.uint8) if matrix is None else np.eye(*np.shape(matrix)[:1])
        local.Index(sample, metric, recall, packed=packed, p=p, matrix=matrix, compact=compact, seed=seed, threads=1)
        self._collection: Collection | None = None
        self._changing = threading.Lock()
        if X is not None:
            self.add(X, ids, attributes, id=id)

    @classmethod
    def _around(cls, collection: Collection, saved: Mapping[str, Any]) -> Self:
        index = cls()
        index._collection, index._options = collection, collection.options
        return index

    def search(
        self,
        Q: Any,
        k: int = 10,
        allow: Any = None,
        *,
        where: Where | None = None,
        recall: float | None = None,
        at_most: bool = False,
        compute: bool = False,
    ) -> tuple[Any, Any]:
        """The distances and ids of each query's k nearest rows, with the options of `nearkin.Index.search`.

        They are Dask arrays with a block for each partition of Q. Compute the two together, with `dask.compute`, so
        that they share one search; or pass `compute=True` for NumPy arrays. Up to 32 queries in memory are searched
        at once, without the scheduler. With `at_most`, each array holds one array for each query.
        """
        collection = self._version()
        blocks = own_blocks(collection, rows_of) if Q is None else query_blocks(collection, opened(Q))
        return self._nearest(collection, blocks, Q is None, (k, allow, where, recall), at_most, compute)

    def search_by_id(
        self,
        ids: Any,
        k: int = 10,
        allow: Any = None,
        *,
        where: Where | None = None,
        recall: float | None = None,
        at_most: bool = False,
        compute: bool = False,
    ) -> tuple[Any, Any]:
        """As `search`, with the stored rows that have these ids as the queries. Each leaves itself out."""
        collection = self._version()
        blocks = block_of(_rows_with(collection, ids)._replace(attributes=None))
        return self._nearest(collection, blocks, True, (k, allow, where, recall), at_most, compute)

    def _nearest(
        self, collection: Collection, blocks: Blocks, own: bool, asked: tuple[Any, ...], at_most: bool, compute: bool
    ) -> tuple[Any, Any]:
        (search, route), k = _nearest(collection, *asked), check_count(asked[0], "k")
        if not at_most and k > collection.rows - own:
            raise too_few_rows(k, collection.rows - own, own)
        found = [answer(collection, block, search, route) for block in blocks.parts]
        if at_most:
            return _results([then(as_ragged, one) for one in found], blocks, (), (object, object), compute)
        pairs = [then(as_matrices, one, k, own) for one in found]
        return _results(pairs, blocks, (k,), (np.float64, collection.id_type), compute)

    def within(
        self, Q: Any, radius: float, allow: Any = None, *, where: Where | None = None, compute: bool = False
    ) -> tuple[Any, Any]:
        """The distances and ids of the rows at `radius` or less, nearest first. Each holds one array for each query.

        It is always exact, and as lazy as `search`.
        """
        collection = self._version()
        blocks = own_blocks(collection, rows_of) if Q is None else query_blocks(collection, opened(Q))
        search = replace(_filtered(collection, allow, where), radius=radius)
        pairs = [then(as_ragged, answer(collection, block, search, None)) for block in blocks.parts]
        return _results(pairs, blocks, (), (object, object), compute)

    def measure_recall(
        self, Q: Any, k: int = 10, allow: Any = None, *, where: Where | None = None, recall: float | None = None
    ) -> float:
        """The share of the true k nearest rows of the whole collection that `search` finds with these arguments."""
        collection, k = self._version(), check_count(k, "k")
        given, exact = _nearest(collection, k, allow, where, recall), _nearest(collection, k, allow, where, 1)
        counts = [
            then(count_as_near, answer(collection, block, *given), answer(collection, block, *exact), k)
            for block in query_blocks(collection, opened(Q)).parts
        ]
        found, wanted = np.sum(computed(*counts), axis=0)
        if not wanted:
            raise ValueError("measuring the recall needs at least one query")
        return float(found / wanted)

    def measure_visits(self, Q: Any, k: int = 10, *, recall: float | None = None) -> float:
        """How many shards a query visits on average, without a filter."""
        collection = self._version()
        route = _nearest(collection, k, None, None, recall)[1]
        if route is None:
            return float(len(collection.shards))
        blocks, router = query_blocks(collection, opened(Q)).parts, collection.router
        counts = [
            then(_count_visits, block, router if isinstance(block, Rows) else collection.sent_router, route)
            for block in blocks
        ]
        visits, queries = np.sum(computed(*counts), axis=0)
        return float(visits / max(1, queries))

    def add(self, X: Any, ids: Any = None, attributes: Any = None, *, id: str | None = None) -> Any:
        """Adds rows, waits until they can be found, and returns their ids as a Dask array.

        A frame has its ids and attributes in the index's own columns, unless they are given or named here.
        """
        return self._add(X, ids, attributes, id, upsert=False)

    def upsert(self, X: Any, ids: Any = None, attributes: Any = None, *, id: str | None = None) -> Any:
        """As `add`, but each row takes the place of any that has its id. No search sees both, or neither."""
        return self._add(X, ids, attributes, id, upsert=True)

    def _add(self, X: Any, ids: Any, attributes: Any, id: str | None, *, upsert: bool) -> Any:
        X, are_names = opened(X), local._are_names(attributes)
        partitions = partitions_of(X, _beside(ids, None if are_names else attributes))
        if not sum(partitions.sizes):
            return da.empty(0, dtype=np.int64)
        with self._changing:
            named = {"id": id, "attributes": names(attributes) if are_names else None}
            collection = self._collection or Collection(encoder_for(partitions, self._settings | named), self._options)
            encoder = collection.encoder
            encoder = replace(
                encoder,
                id_column=id or encoder.id_column,
                attribute_columns=named["attributes"] or encoder.attribute_columns,
            )
            warn_of_rounding(X, encoder)
            pieces = _changes.pieces_of(partitions, encoder, collection.next_position)
            has_ids = ids is not None or encoder.id_column is not None
            self._collection = _changes.added(collection, pieces, partitions.sizes, has_ids=has_ids, upsert=upsert)
            added = [task(attrgetter("ids"), piece) for piece in pieces]
            return as_array(added, partitions.sizes, (), self._collection.id_type)

    def remove(self, ids: Any = None, *, where: Where | None = None) -> None:
        """Removes the rows with these ids, or else those that meet `where`. If an id is unknown, nothing is removed."""
        if (ids is None) == (where is None):
            raise TypeError("remove takes either ids or where")
        with self._changing:
            if where is None:
                self._collection = _changes.removed(self._version(), id_array(ids))
            else:
                self._collection = _changes.removed_matching(self._version(), as_conditions(where))

    def get(self, ids: Any) -> NDArray[Any]:
        """The rows that have these ids, as a NumPy matrix."""
        return shaped_like(ids, _rows_with(self._version(), flattened(ids)).values)

    def attributes(self, ids: Any) -> dict[str, NDArray[Any]]:
        """Each attribute's values for the rows that have these ids."""
        found = _rows_with(self._version(), flattened(ids)).attributes or {}
        return {name: shaped_like(ids, values) for name, values in found.items()}

    @property
    def ids(self) -> Any:
        """The ids of all the rows, in the order in which they were added, as a Dask array."""
        return _all_ids(self._version()) if len(self) else da.empty(0, dtype=np.int64)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a folder that `nearkin.dask.load` opens. The client and the workers must all see it under this path.

        It appears whole or not at all. From then on, a shard that is lost or spilled comes back from its file.
        """
        with self._changing:
            self._collection = _folder.save(self._version(), {"class": "Index"}, folder)

    @property
    def info(self) -> dict[str, Any]:
        """The rows, columns, metric, attributes and recall, and the number of shards and their bytes."""
        collection = self._version()
        each, own = [shard.summary.info for shard in collection.shards], collection.encoder.prototype.info
        kinds = {name: kind for info in each for name, kind in info["attributes"].items() if kind}
        return {
            "rows": collection.rows,
            "columns": own["columns"],
            "metric": own["metric"],
            "attributes": {name: kinds.get(name) for info in each for name in info["attributes"]},
            "recall": collection.options.recall,
            "shards": len(each),
            "bytes": sum(info["bytes"] for info in each),
        }

    def __len__(self) -> int:
        return 0 if self._collection is None else self._collection.rows

    def __contains__(self, id: object) -> bool:
        if not len(self) or isinstance(id, bool):
            return False
        collection = self._version()
        is_name = collection.id_type is object and isinstance(id, str)
        is_integer = collection.id_type is not object and isinstance(id, int | np.integer) and abs(int(id)) < 2**63
        if not (is_name or is_integer):
            return False
        return any(map(len, computed(*(task(held_ids, shard.future, id_array(id)) for shard in collection.shards))))

    def __repr__(self) -> str:
        if self._collection is None:
            return "<nearkin.dask.Index without rows>"
        return "<nearkin.dask.Index of {rows} rows and {columns} columns in {shards} shards, {metric}>".format_map(
            self.info
        )

    def _version(self) -> Collection:
        if self._collection is None:
            raise ValueError("this index has had no rows yet; add some first")
        return self._collection


def _beside(ids: Any, attributes: Any) -> dict[str, Any]:
    beside = {} if ids is None else {"ids": ids if is_dask_collection(ids) else id_array(ids)}
    if attributes is not None:
        beside |= {f"{ATTRIBUTE}{name}": values for name, values in by_name(attributes).items()}
    return beside


def _all_ids(collection: Collection) -> Any:
    parts, sizes = own_blocks(collection, ids_of)
    return as_array([task(attrgetter("ids"), part) for part in parts], sizes, (), collection.id_type)


def _rows_with(collection: Collection, ids: Any) -> Rows:
    ids = id_array(ids)
    sent = constant(pd.unique(ids))
    rows = reduced(concatenated, [task(rows_with_ids, shard.future, sent) for shard in collection.shards]).compute()
    _changes.check_known(ids, rows.ids)
    return taken(rows, pd.Index(rows.ids).get_indexer(pd.Index(ids)))


def _filtered(collection: Collection, allow: Any, where: Where | None) -> Search:
    if allow is not None:
        allow = as_allowed(np.asarray(allow) if is_dask_collection(allow) else allow, collection.rows)
        if isinstance(allow, np.ndarray) and allow.dtype == bool:
            if len(allow) != collection.rows:
                raise ValueError(f"allow has {len(allow)} booleans, but the index has {collection.rows} rows")
            allow = _all_ids(collection).compute()[allow]
    allowed, conditions = None if allow is None else id_array(allow), [] if where is None else as_conditions(where)
    return Search(None, has_ids=collection.has_ids, allow=allowed, conditions=conditions)


def _nearest(
    collection: Collection, k: Any, allow: Any, where: Where | None, recall: float | None
) -> tuple[Search, Route | None]:
    k, search = check_count(k, "k"), _filtered(collection, allow, where)
    if recall is not None and not 0 < recall <= 1:
        raise ValueError(f"recall is {recall}, but it must be above 0 and at most 1, such as 0.95")
    recall = collection.options.recall if recall is None else recall
    # The cells say nothing of where the rows that a filter allows lie.
    route = route_for(collection, k, recall) if search.allow is None and not search.conditions else None
    return replace(search, k=k, recall=recall if route is None or recall is None else recall_in_shards(recall)), route


def _count_visits(block: Rows, router: Router, route: Route) -> Floats:
    return np.array([sum(block.size if own is None else len(own) for own in router.routes(block, *route)), block.size])


def _results(
    pairs: list[Any], blocks: Blocks, shape: tuple[int, ...], dtypes: tuple[Any, Any], compute: bool
) -> tuple[Any, Any]:
    if compute and isinstance(blocks.parts[0], Rows):
        return pairs[0][0], pairs[0][1]
    lazy = (as_array([pair[at] for pair in pairs], blocks.sizes, shape, dtypes[at]) for at in (0, 1))
    distances, ids = computed(*lazy) if compute else lazy
    return distances, ids
