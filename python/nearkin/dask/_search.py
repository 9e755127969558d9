"""Taking a block of queries to the shards, and their answers back."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
from dask.base import is_dask_collection
from distributed import get_client
from numpy.typing import NDArray

from nearkin._arrays import Positions
from nearkin.dask._collection import Collection, Router
from nearkin.dask._encoder import query_rows
from nearkin.dask._graphs import constant, reduced, task
from nearkin.dask._partitions import query_partitions
from nearkin.dask._rows import Rows, in_order, shuffled, taken
from nearkin.dask._shard import Shard

# Scheduling a graph takes tens of milliseconds, which is more than searching for this many queries usually does.
_FEW_QUERIES = 32
# For those, a worker takes this many shards at a time. If they were spilled, they must fit in its memory together.
_SHARDS_AT_ONCE = 4
# Calibration knows the recall at a smaller k than this less well, so routing then spends only that share of its misses.
_FEW_NEIGHBORS = 10
_MISSES_OF_FEW = 0.5


class Question(Protocol):
    """What is asked of each shard. An answer is a dict of arrays, whose `offsets` divide it among the queries."""

    def of_rows(self, shard: Shard, queries: Rows) -> Any: ...

    def of_own_rows(self, shard: Shard, queries: Rows, positions: Positions) -> Any:
        """For queries that the shard's index holds at these positions."""

    def merge(self, answers: Sequence[Any]) -> Any: ...


class Route(NamedTuple):
    """A query visits enough shards to have this recall at this k."""

    k: int
    recall: float


class Blocks(NamedTuple):
    # Each is `Rows`: delayed, or at hand.
    parts: list[Any]
    # NaN where Dask does not know.
    sizes: Sequence[Any]


def query_blocks(collection: Collection, Q: Any) -> Blocks:
    if not is_dask_collection(Q) and len(Q) <= _FEW_QUERIES:
        return Blocks([query_rows(Q, {}, collection.encoder)], [len(Q)])
    parts, _, sizes = query_partitions(Q)
    encoder = constant(collection.encoder)
    return Blocks([task(query_rows, part, {}, encoder) for part in parts], sizes)


def block_of(rows: Rows) -> Blocks:
    return Blocks([rows if rows.size <= _FEW_QUERIES else constant(rows)], [rows.size])


def own_blocks(collection: Collection, read: Callable[[Shard], Rows]) -> Blocks:
    """What `read` takes from the shards, in the order in which the rows were added."""
    summaries, count = [shard.summary for shard in collection.shards], collection.next_position
    pieces = [task(read, shard.future) for shard in collection.shards]
    has_gaps = collection.encoder.reduction is None and collection.rows < count
    if all(one.span[1] < other.span[0] for one, other in pairwise(summaries)):
        return Blocks(pieces, [one.rows if has_gaps else one.slots for one in summaries])
    step = -(-count // len(pieces))
    sizes = [np.nan if has_gaps else min(step, count - start) for start in range(0, count, step)]
    runs = shuffled(pieces, constant(lambda rows: rows.positions // step), len(sizes))
    return Blocks([task(in_order, run) for run in runs], sizes)


def route_for(collection: Collection, k: int, recall: float | None) -> Route | None:
    """None if every shard is to be visited."""
    recall = collection.options.recall if recall is None else recall
    if collection.router is None or recall is None or recall == 1:
        return None
    misses = 1 - collection.recall_of_routes(recall)
    return Route(k, 1 - misses * (_MISSES_OF_FEW if k < _FEW_NEIGHBORS else 1))


def answer(collection: Collection, block: Any, question: Question, route: Route | None) -> Any:
    """The answer of all the shards: delayed if the block is."""
    if isinstance(block, Rows):
        return _answer_now(collection, block, question, route)
    routes = None if route is None else task(Router.routes, collection.sent_router, block, *route)
    asked = constant(question)
    parts = [task(_ask, shard.future, block, asked, routes, number) for number, shard in enumerate(collection.shards)]
    return reduced(_merge, parts, asked)


def _answer_now(collection: Collection, block: Rows, question: Question, route: Route | None) -> Any:
    """Calls the workers that hold the shards. If any fails, the scheduler takes over, which can rebuild and wait."""
    client, shards, router = get_client(), collection.shards, collection.router
    routes = None if route is None or router is None else router.routes(block, *route)
    visited = [at for at in range(len(shards)) if routes is None or (own := routes[at]) is None or len(own)] or [0]
    holders = client.who_has([shards[number].future for number in visited])
    jobs: dict[str, dict[Any, int]] = {}
    for number in visited:
        key = shards[number].future.key
        jobs.setdefault(min(holders.get(key) or [""]), {})[key] = number
    if "" not in jobs:
        replies = client.run(_answer_here, jobs, block, question, routes, workers=list(jobs), on_error="ignore")
        if all(replies.get(worker) is not None for worker in jobs):
            return question.merge(list(replies.values()))
    sent, asked, routed = constant(block), constant(question), routes and constant(routes)
    return reduced(_merge, [task(_ask, shards[at].future, sent, asked, routed, at) for at in visited], asked).compute()


async def _answer_here(
    jobs: Mapping[str, Mapping[Any, int]], block: Rows, question: Question, routes: Any, dask_worker: Any
) -> Any:
    def ask(shards: list[tuple[Shard, int]]) -> list[Any]:
        return [_ask(shard, block, question, routes, number) for shard, number in shards]

    answers, wanted = [], list(jobs[dask_worker.address].items())
    for start in range(0, len(wanted), _SHARDS_AT_ONCE):
        some = wanted[start : start + _SHARDS_AT_ONCE]
        if not all(key in dask_worker.data for key, _ in some):
            return None
        try:
            answers += await asyncio.to_thread(ask, [(dask_worker.data[key], number) for key, number in some])
        except ValueError:
            # The scheduler's task will raise it, without the worker logging the queries.
            return None
    return question.merge(answers)


def _merge(answers: Sequence[Any], question: Question) -> Any:
    return question.merge(answers)


def _ask(shard: Shard, block: Rows, question: Question, routes: Sequence[Positions | None] | None, number: int) -> Any:
    chosen = None if routes is None else routes[number]
    if block.ids is None and chosen is None:
        return question.of_rows(shard, block)
    chosen = np.arange(block.size) if chosen is None else chosen
    positions = np.full(len(chosen), -1) if block.ids is None else shard.locate(block.ids[chosen])
    others, own = chosen[positions < 0], chosen[positions >= 0]
    found = _among(question.of_rows(shard, taken(block, others)), others, block.size)
    if not len(own):
        return found
    return question.merge(
        [found, _among(question.of_own_rows(shard, taken(block, own), positions[positions >= 0]), own, block.size)]
    )


def _among(found: Mapping[str, NDArray[Any]], chosen: Positions, queries: int) -> dict[str, NDArray[Any]]:
    """The answer for some queries, as one for them all in which the others find nothing."""
    counts = np.zeros(queries + 1, found["offsets"].dtype)
    counts[chosen + 1] = np.diff(found["offsets"])
    return {**found, "offsets": counts.cumsum()}
