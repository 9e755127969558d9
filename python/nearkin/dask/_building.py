"""Making shards of rows: by runs of partitions or, at a recall, by cluster."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
from distributed import get_client
from numpy.typing import NDArray

from nearkin import _core
from nearkin._arrays import aligned, as_matrix, as_rows
from nearkin.dask._boundary import Calibration, Cells, Layout
from nearkin.dask._collection import Collection, Placed, placed, recall_in_shards
from nearkin.dask._encoder import Encoder
from nearkin.dask._graphs import constant, received, task
from nearkin.dask._matches import CellSearch, Matches
from nearkin.dask._placement import Room, room_for
from nearkin.dask._rows import Rows, concatenated, shuffled, taken
from nearkin.dask._search import answer
from nearkin.dask._shard import build_shard

# With fewer shards or rows than these, a query would save too little by skipping some.
_FEWEST_SHARDS = 4
_FEWEST_ROWS = 4096
_FEWEST_ROWS_OF_A_SHARD = 128
# More cells trace the shards more closely, but each query is compared with them all. `benchmarks.cluster` retunes them.
_CELLS_OF_A_SHARD = 64
_MOST_CELLS = 16_384
_SAMPLE_OF_A_CELL = 32
# The sample is clustered by one task. It may be this large, or as large as four shards.
_SAMPLE_BYTES = 128 << 20
# Rows that the centroids do not see, to make calibration queries from.
_HELD_OUT = 1000


def room_of(collection: Collection) -> Room:
    return room_for(collection.encoder.row_bytes, collection.options.shard_bytes)


def count_clustered_shards(collection: Collection, rows: int, room: Room) -> int:
    """0 if the rows are not to be placed by cluster."""
    count = min(room.shards_for(rows), rows // _FEWEST_ROWS_OF_A_SHARD)
    is_approximate = collection.options.recall not in (None, 1)
    return count if is_approximate and count >= _FEWEST_SHARDS and rows >= _FEWEST_ROWS else 0


def arranged(collection: Collection, pieces: list[Any], sizes: Sequence[int]) -> Collection:
    """The collection with these delayed rows in place of any that it had."""
    collection, room = replace(collection, cells=None, calibration=None), room_of(collection)
    if count := count_clustered_shards(collection, sum(sizes), room):
        return _by_cluster(collection, *_cut(pieces, sizes, room), count, room)
    collection = replace(collection, shards=shards_by_run(collection, pieces, sizes, room))
    return replace(collection, placed_rows=collection.rows)


def shards_by_run(collection: Collection, pieces: list[Any], sizes: Sequence[int], room: Room) -> list[Placed]:
    (pieces, sizes), build, futures = _cut(pieces, sizes, room), _builder(collection), []
    for worker, runs in groupby(room.runs(sizes), itemgetter(0)):
        built = [task(build, [pieces[number] for number in run]) for _, run in runs]
        futures += get_client().compute(built, workers=worker, allow_other_workers=worker is not None)
    return [shard for shard in placed(futures) if shard]


def _cut(pieces: list[Any], sizes: Sequence[int], room: Room) -> tuple[list[Any], list[int]]:
    cut, lengths, total = [], [], sum(sizes)
    for piece, size in zip(pieces, sizes, strict=True):
        for start, end in pairwise(room.cuts(size, total)):
            cut.append(piece if end - start == size else task(taken, piece, slice(start, end)))
            lengths.append(end - start)
    return cut, lengths


def _builder(collection: Collection) -> Callable[[Sequence[Rows]], Any]:
    recall, compact, seed, threads, _ = collection.options
    if recall is not None and collection.cells is not None:
        recall = recall_in_shards(recall)
    approximation = None if recall is None else (recall, compact, seed)
    return partial(build_shard, encoder=collection.encoder, approximation=approximation, threads=threads)


def _by_cluster(collection: Collection, pieces: list[Any], sizes: list[int], count: int, room: Room) -> Collection:
    client, rows, (_, _, seed, threads, _) = get_client(), sum(sizes), collection.options
    encoder = constant(collection.encoder)
    affordable = max(_SAMPLE_BYTES // collection.encoder.row_bytes, 4 * room.shard_rows) // _SAMPLE_OF_A_CELL
    cell_count = max(count, min(count * _CELLS_OF_A_SHARD, _MOST_CELLS, affordable, rows // 16))
    share = min(1, (cell_count * _SAMPLE_OF_A_CELL + _HELD_OUT) / rows)
    samples = [task(_sample, piece, share, (seed, number)) for number, piece in enumerate(pieces)]
    cells, owners, held_out = task(_cluster, samples, encoder, (cell_count, count), seed, threads).compute()
    collection, sent = replace(collection, cells=cells), constant(cells)

    # Small partitions are joined first, since a shuffle's tasks go with the number of its pieces.
    joined = [task(_with_cells, [pieces[at] for at in run], encoder, sent, threads) for _, run in room.runs(sizes)]
    gathered = client.compute(shuffled(joined, constant(lambda rows: owners[rows.cells]), count))
    build = _builder(collection)
    futures = [room.submit(number, build, [rows]) for number, rows in enumerate(gathered)]
    del gathered
    collection = replace(collection, shards=[shard for shard in placed(futures) if shard])
    return replace(collection, placed_rows=collection.rows, calibration=_calibration(collection, held_out))


def _sample(rows: Rows, share: float, seed: tuple[int, int]) -> Any:
    return rows.values[np.random.default_rng(seed).random(rows.size) < share]


def _cluster(
    samples: list[NDArray[Any]], encoder: Encoder, counts: tuple[int, int], seed: int, threads: int
) -> tuple[Cells, NDArray[np.uint32], NDArray[Any]]:
    sample = np.random.default_rng(seed).permutation(np.concatenate(samples))
    held_out, rest = np.split(sample, [min(_HELD_OUT, len(sample) // 4)])
    return *_core.place_cells(encoder.prototype._core, as_rows(rest, "X"), counts, seed, threads), held_out.copy()


def _with_cells(pieces: list[Rows], encoder: Encoder, cells: Cells, threads: int) -> Rows:
    rows = concatenated(pieces)
    found = _core.cells_of(encoder.prototype._core, received(cells), as_rows(rows.values, "X"), threads)
    return rows._replace(cells=found)


def _calibration(collection: Collection, held_out: NDArray[Any]) -> Calibration | None:
    """Searches exactly for made-up queries, to see which shards their neighbours are in."""
    recall, seed, k = collection.options.recall, collection.options.seed, _core.CALIBRATION_K
    if recall is None or collection.rows < k:
        return None
    block = task(_made_up, constant(held_out), constant(collection.encoder), seed)
    truth = answer(collection, block, CellSearch(k, has_ids=True, recall=1), None)
    layout, recall = constant(collection.layout), collection.recall_of_routes(recall)
    calibration: Calibration = task(_calibrate, truth, block, layout, recall).compute()
    return calibration


def _made_up(held_out: NDArray[Any], encoder: Encoder, seed: int) -> Rows:
    return Rows(_core.calibration_queries(encoder.prototype._core, as_matrix(held_out), seed))


def _calibrate(truth: Matches, queries: Rows, layout: Layout, recall: float) -> Calibration:
    return _core.calibrate_router(layout.received(), as_matrix(queries.values), aligned(truth["ids"]), recall)
