"""Adding and removing rows. Each function waits for its shards, and returns the next version."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
from dask.base import compute
from distributed import get_client
from numpy.typing import NDArray

from nearkin._attributes import Condition
from nearkin._ids import as_ids
from nearkin.dask._building import arranged, count_clustered_shards, room_of, shards_by_run
from nearkin.dask._collection import Collection, placed
from nearkin.dask._encoder import Encoder, stored_rows
from nearkin.dask._graphs import constant, task
from nearkin.dask._partitions import Partitions
from nearkin.dask._rows import Rows, shuffled, without_values
from nearkin.dask._shard import held_ids, ids_of, rows_of, with_rows, without_ids, without_matching

# One task compares this many ids.
_IDS_AT_ONCE = 1 << 22
# Every query visits the rows that were added since the others were placed by cluster, up to this share of those.
_UNPLACED_SHARE = 0.25


def pieces_of(partitions: Partitions, encoder: Encoder, first: int) -> list[Any]:
    """Delayed rows, whose positions start at `first`."""
    # The encoder is part of each task. While a worker waited for it as a node of its own, partitions would pile up.
    encode, starts = partial(stored_rows, encoder), accumulate(partitions.sizes, initial=first)
    each = enumerate(zip(partitions.parts, partitions.beside, starts, strict=False))
    return [task(encode, part, beside, number, start) for number, (part, beside, start) in each]


def added(
    collection: Collection, pieces: list[Any], sizes: Sequence[int], *, has_ids: bool, upsert: bool
) -> Collection:
    count = sum(sizes)
    if not has_ids and upsert:
        raise ValueError("upsert needs ids, to know which rows to replace")
    if not has_ids and collection.has_ids:
        raise ValueError("the rows of this index have ids, so new rows need them too")
    if has_ids and collection.shards:
        ids = [task(_only_ids, piece) for piece in pieces]
        _check_distinct(ids, count)
        collection = _without_taken(collection, get_client().compute(task(_all_ids, ids)), upsert)
    collection = replace(collection, next_position=collection.next_position + count, has_ids=has_ids)
    if collection.shards:
        return _tidied(_with_same_attributes(_appended(collection, pieces, sizes)))
    collection = _with_same_attributes(arranged(collection, pieces, sizes))
    if has_ids:
        _check_distinct([task(ids_of, shard.future) for shard in collection.shards], count)
    return collection


def removed(collection: Collection, ids: NDArray[Any]) -> Collection:
    sent = constant(ids)
    held = compute(*(task(held_ids, shard.future, sent) for shard in collection.shards))
    check_known(ids, np.concatenate([ids[:0], *held]))
    return _tidied(_changed(collection, without_ids, [own if len(own) else None for own in held]))


def removed_matching(collection: Collection, conditions: list[Condition]) -> Collection:
    return _tidied(_changed(collection, without_matching, [conditions] * len(collection.shards)))


def check_known(ids: NDArray[Any], known: NDArray[Any]) -> None:
    if len(unknown := ids[~pd.Index(ids).isin(known)]):
        raise ValueError(f"no row has the id {_shown(unknown)}")


def _shown(ids: NDArray[Any]) -> str:
    return f'"{ids[0]}"' if ids.dtype == object else str(ids[0])


def _changed(collection: Collection, change: Callable[..., Any], arguments: Sequence[Any]) -> Collection:
    """Each shard has its own argument, and stays as it is if that is None."""
    shards, numbers = list(collection.shards), [at for at, argument in enumerate(arguments) if argument is not None]
    futures = get_client().compute([task(change, shards[at].future, constant(arguments[at])) for at in numbers])
    new = dict(zip(numbers, placed(futures), strict=True))
    return replace(collection, shards=[new.get(at) or shard for at, shard in enumerate(shards)])


def _without_taken(collection: Collection, ids: Any, upsert: bool) -> Collection:
    held = compute(*(task(held_ids, shard.future, ids) for shard in collection.shards))
    if not upsert and len(taken := np.concatenate(held)):
        raise ValueError(f"the id {_shown(taken)} is already in the index")
    return _changed(collection, without_ids, [own if len(own) else None for own in held])


def _appended(collection: Collection, pieces: list[Any], sizes: Sequence[int]) -> Collection:
    room, (*others, last) = room_of(collection), collection.shards
    if last.summary.cells is None and last.summary.slots + sum(sizes) <= room.shard_rows:
        grown = placed([get_client().compute(task(with_rows, last.future, pieces))])
        return replace(collection, shards=[*others, *filter(None, grown)])
    # A few rows make one shard, and not one for each thread.
    count = min(len(room.slots), -(-sum(sizes) // room.shard_rows))
    slots = [room.slots[(len(collection.shards) + at) % len(room.slots)] for at in range(count)]
    new = shards_by_run(collection, pieces, sizes, room._replace(slots=slots))
    return replace(collection, shards=[*collection.shards, *new])


def _tidied(collection: Collection) -> Collection:
    """Places all the rows again once a share of them have changed, which costs a constant for each change."""
    room, rows, summaries = room_of(collection), collection.rows, [shard.summary for shard in collection.shards]
    if not rows:
        return collection
    is_sparse = 2 * rows < max(sum(one.slots for one in summaries), collection.placed_rows)
    is_uneven = rows > 2 * collection.placed_rows and len(room.slots) * max(one.rows for one in summaries) > 1.5 * rows
    is_unplaced = rows - collection.rows_in_cells > _UNPLACED_SHARE * collection.rows_in_cells
    if not (is_sparse or is_uneven or (is_unplaced and count_clustered_shards(collection, rows, room))):
        return collection
    pieces = [task(rows_of, shard.future, True) for shard in collection.shards]
    return arranged(collection, pieces, [one.rows for one in summaries])


def _with_same_attributes(collection: Collection) -> Collection:
    """Each shard has checked its own."""
    each = [shard.summary.info["attributes"] for shard in collection.shards]
    for name in sorted({name for kinds in each for name in kinds}):
        if not all(name in kinds for kinds in each):
            raise ValueError(f'attribute "{name}": all the rows of an index need the same attributes')
        if len(found := {"number" if kinds[name] == "integer" else kinds[name] for kinds in each} - {None}) > 1:
            raise ValueError(f'attribute "{name}": its values are of more than one kind: {", ".join(sorted(found))}')
    return collection


def _only_ids(rows: Rows) -> Rows:
    return Rows(without_values(rows.size), ids=rows.ids)


def _all_ids(pieces: list[Rows]) -> NDArray[Any]:
    return np.concatenate([piece.ids for piece in pieces if piece.size])


def _check_distinct(pieces: list[Any], count: int) -> None:
    buckets = -(-count // _IDS_AT_ONCE)
    bucket_of = constant(lambda rows: pd.util.hash_array(rows.ids) % buckets)
    compute(*(task(_check_bucket, bucket) for bucket in shuffled(pieces, bucket_of, buckets)))


def _check_bucket(rows: Rows) -> None:
    if len(repeated := rows.ids[pd.Index(as_ids(rows.ids)).duplicated()]):
        raise ValueError(f"the id {_shown(repeated)} is given to more than one row")
